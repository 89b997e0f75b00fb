"""The report of three models: its size, and the time it adds to `evaluate`."""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks._data import LARGE
from benchmarks._harness import Row, best_of, costs, job
from benchmarks.decisions import three_models
from benchmarks.startup import import_milliseconds
from cutline import evaluate


@job("report of 3 models", sizes=[LARGE])
def report(rows: int) -> list[Row]:
    """One round, in a process that has made no page yet, so that its imports count."""
    y, scores = three_models(rows)
    result = evaluate(truth=y, scores=scores)
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "report.html"), time.perf_counter()
        result.to_html(path)
        added, size = 1000 * (time.perf_counter() - start), path.stat().st_size / 1e6
    [yardstick] = best_of([partial(import_milliseconds, "matplotlib")], 5)
    return [
        Row("import matplotlib", added, yardstick, costs(5)),
        Row("2 MB", size, 2, costs(1), "MB"),
    ]
