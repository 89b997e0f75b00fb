"""Run the simulations and print Markdown tables. Bold figures miss their targets."""

import argparse
import re
import sys
from concurrent.futures import ProcessPoolExecutor

from studies import comparisons, decisions, intervals
from studies.claims import Cell

TABLES = intervals.TABLES | comparisons.TABLES | decisions.TABLES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m studies", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for 'title: cell'")
    parser.add_argument("--runs", type=int, default=2000, help="for each cell")
    parser.add_argument("--workers", type=int, default=2, help="each takes up to 1 GB")
    args = parser.parse_args()
    missed = 0
    with ProcessPoolExecutor(args.workers) as pool:
        for title, cells in TABLES.items():
            cells = [cell for cell in cells if re.search(args.filter, f"{title}: {cell}")]
            results = pool.map(Cell.run, cells, [args.runs] * len(cells))
            for cell, figures in zip(cells, results, strict=True):
                if cell is cells[0]:
                    print(f"\n## {title}\n\n| sample | {' | '.join(f.name for f in figures)} |")
                    print("|---" * (len(figures) + 1) + "|")
                print(f"| {cell} | {' | '.join(map(str, figures))} |", flush=True)
                missed += sum(not figure.met for figure in figures)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
