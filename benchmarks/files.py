"""The `cutline` command on a large CSV file, as a whole process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Row, costs, faster, job

SCRIPT = """
import json, sys
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

frame = pd.read_csv(sys.argv[1])
y, score = frame["y"], frame["score"]
values = roc_auc_score(y, score), average_precision_score(y, score), f1_score(y, score >= 0.5)
print(json.dumps(values))
"""


class Run(NamedTuple):
    milliseconds: float
    megabytes: float
    output: bytes


def write_csv(path: Path, rows: int) -> None:
    y, score = labels_and_scores(rows)
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("predictions", {"y": y, "score": score})
        database.table("predictions").write_csv(str(path))


def written(folder: str, rows: int) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    path = Path(folder, f"{rows}.csv")
    code = "import sys, benchmarks.files as f; f.write_csv(sys.argv[1], int(sys.argv[2]))"
    subprocess.run([sys.executable, "-c", code, path, str(rows)], check=True)
    return path


def run(*arguments: str | Path) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} ended with status {status}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(1000 * (time.perf_counter() - start), peak / 1e6, output)


def command(path: Path) -> Run:
    return run("-m", "cutline", "evaluate", path, "--truth", "y", "--score", "score", "--json")


@job("evaluate a CSV file", sizes=[LARGE])
def csv_file(rows: int) -> list[Row]:
    """The default evaluation, which also chooses a threshold and gives intervals. Best of two."""
    with tempfile.TemporaryDirectory() as folder:
        large, small = written(folder, rows), written(folder, rows // 10)
        rounds = [(command(large), run("-c", SCRIPT, large), command(small)) for _ in range(2)]
    ours, theirs, tenth = map(min, zip(*rounds, strict=True))
    metrics = json.loads(ours.output)["models"]["score"]["metrics"]
    values = [metrics[name]["value"] for name in ("roc_auc", "average_precision")]
    np.testing.assert_allclose(values, json.loads(theirs.output)[:2], rtol=1e-9)
    return [
        Row("pandas, sklearn", ours.milliseconds, theirs.milliseconds, faster(2)),
        Row("a tenth the rows", ours.milliseconds, tenth.milliseconds, costs(13)),
        Row("a tenth the rows", ours.megabytes, tenth.megabytes, costs(13), "MB"),
    ]
