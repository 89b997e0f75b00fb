"""Run the simulations and print Markdown tables. Bold figures miss their targets."""

import argparse
import re
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

from studies.cells import CELLS
from studies.claims import CLAIMS, Cell, Figure

Row = tuple[str, Figure]


def select(pattern: str) -> list[Cell]:
    """A pattern never ends within a number, so that T1 leaves out T10."""
    return [cell for cell in CELLS if re.search(rf"(?:{pattern})(?!(?<=\d)\d)", str(cell))]


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(map(str, each))} |\n" for each in lines)


def _worst(rows: Iterable[Row]) -> Row:
    return max(rows, key=lambda row: (not row[1].met, row[1].excess))


def report(rows: Sequence[Row]) -> str:
    summary, tables = [], []
    # A few worlds have a target of their own for a claim.
    for claim in dict.fromkeys([*CLAIMS, *(figure.claim for _, figure in rows)]):
        if not (own := [row for row in rows if row[1].claim == claim]):
            continue
        cell, figure = _worst(own)
        misses = f"{sum(not each.met for _, each in own)} of {len(own):,}"
        summary.append([claim.title, claim.target, figure, figure.metric, cell, misses])
        worst = (_worst(row for row in own if row[0] == name) for name in dict(own))
        lines = ([name, each.metric, each, f"{each.error:{claim.form}}"] for name, each in worst)
        heads = ["world", "worst metric", "figure", "error"]
        tables.append(_table(f"{claim.title} (target: {claim.target})", heads, lines))
    missed = [[f.claim.title, f.claim.target, f, f.metric, cell] for cell, f in rows if not f.met]
    heads = ["claim", "target", "figure", "metric", "world"]
    last = _table("Misses", heads, missed) if missed else "## Misses\n\nNone.\n"
    first = _table("The worst cell of each claim", [*heads, "misses"], summary)
    return "\n".join([first, *tables, last])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m studies", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the cells' names")
    parser.add_argument("--runs", type=int, default=400, help="for each cell; slow ones take fewer")
    parser.add_argument("--again", type=int, default=5, help="times the runs, for a doubtful cell")
    parser.add_argument("--workers", type=int, default=2, help="each takes up to 1 GB")
    args = parser.parse_args()
    if not (cells := select(args.filter)):
        parser.error(f"no cell matches {args.filter!r}")
    start = time.monotonic()
    with ProcessPoolExecutor(args.workers) as pool:
        jobs = {
            pool.submit(cell.judge, max(round(args.runs * cell.effort), 2), args.again): str(cell)
            for cell in cells
        }
        for done, job in enumerate(as_completed(jobs), 1):
            lines = [f"[{done}/{len(jobs)}, {time.monotonic() - start:.0f} s] {jobs[job]}"]
            if error := job.exception():
                lines.append(f"    failed: {error!r}")
            else:
                missed = (each for each in job.result() if not each.met)
                lines += [f"    {each.claim.title}: {each.metric} {each}" for each in missed]
            print(*lines, sep="\n", file=sys.stderr, flush=True)
    failed = [[name, repr(job.exception())] for job, name in jobs.items() if job.exception()]
    rows = [(name, f) for job, name in jobs.items() if not job.exception() for f in job.result()]
    print(report(rows))
    if failed:
        print(_table("Cells that could not run", ["world", "error"], failed))
    return int(bool(failed) or not all(figure.met for _, figure in rows))


if __name__ == "__main__":
    sys.exit(main())
