"""The cost of importing, in a fresh interpreter whose own start is left out."""

import subprocess
import sys
from functools import partial

from benchmarks._harness import Row, best_of, costs, job


def import_milliseconds(module: str) -> float:
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", code]))


@job("import cutline")
def import_cutline() -> list[Row]:
    ours, theirs = best_of([partial(import_milliseconds, m) for m in ("cutline", "numpy")], 15)
    return [Row("import numpy", ours, theirs, costs(1.5))]
