"""Run the benchmarks and print a Markdown table.

A missed target is only reported, since timings vary. A job that fails makes the exit status 1.
"""

import argparse
import compileall
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

import cutline
from benchmarks._harness import JOBS, Row, load_topics, run_capped

PACKAGES = ["cutline", "numpy", "scikit-learn", "scors"]
HEADER = ["job", "against", "cutline", "theirs", "ratio", "target", "result"]
WIDTHS = [45, 17, 10, 10, 14, 7, 6]


def amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def cells(row: Row) -> list[str]:
    word, sign = ("faster", "≥") if row.target.kind == "faster" else ("the cost", "≤")
    return [
        row.against,
        amount(row.ours, row.unit),
        amount(row.theirs, row.unit),
        f"{row.ratio:,.0f}× {word}" if row.ratio >= 100 else f"{row.ratio:.3g}× {word}",
        "" if row.target.limit is None else f"{sign} {row.target.limit:g}×",
        {True: "met", False: "missed", None: ""}[row.met],
    ]


def show(texts: list[str]) -> None:
    print("|", " | ".join(map(str.ljust, texts, WIDTHS)), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="run jobs whose name contains this")
    parser.add_argument("--memory", type=float, default=4, metavar="GB", help="cap for each job")
    args = parser.parse_args()

    # As installing does. Where Python writes no bytecode, each import would time the compiler.
    compileall.compile_dir(cutline.__path__[0], quiet=1)
    load_topics()
    names = [name for name in JOBS if args.filter in name]
    if not names:
        parser.error(f"no job's name contains {args.filter!r}. The jobs:\n" + "\n".join(JOBS))

    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores,", end=" ")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in PACKAGES))
    print()
    show(HEADER)
    show(["-" * width for width in WIDTHS])
    status = 0
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            outcome = process.submit(run_capped, name, args.memory)
        if error := outcome.exception():
            show([name, "", "", "", "", "", "failed"])
            print(f"{type(error).__name__}: {error}", file=sys.stderr)
            status = 1
        else:
            for row in outcome.result():
                show([name, *cells(row)])
    return status


if __name__ == "__main__":
    sys.exit(main())
