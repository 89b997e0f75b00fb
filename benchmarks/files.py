"""The `cutline` command on files, as a whole process."""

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

from benchmarks._data import LARGE, class_probabilities, labels_and_scores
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


def write_wide(folder: str) -> None:
    import polars  # DuckDB's writer needs gigabytes at this width.

    y, table = class_probabilities(50_000, 1000)
    frame = polars.DataFrame({"y": y} | {f"p_{k}": each for k, each in enumerate(table.T.copy())})
    frame.write_csv(f"{folder}/wide.csv")
    frame.write_parquet(f"{folder}/wide.parquet")


@job("the command on 1,000 classes from CSV, 50,000 rows")
def wide_file() -> list[Row]:
    flags = "--truth", "y", "--probabilities", "p_", "--json"
    with tempfile.TemporaryDirectory() as folder:
        run("-c", f"import benchmarks.files as f; f.write_wide({folder!r})")
        text, columns = (
            run("-m", "cutline", "evaluate", f"{folder}/wide.{kind}", *flags)
            for kind in ("csv", "parquet")
        )
    assert json.loads(text.output)["models"] == json.loads(columns.output)["models"]
    return [Row("from Parquet", text.milliseconds, columns.milliseconds, costs(3))]


@job("the command", sizes=[7000])
def small_file(rows: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        flags = written(folder, rows), "--truth", "y", "--score", "score"
        calls = ["-m", "cutline", "evaluate", *flags], ["-c", "import pandas, sklearn.metrics"]
        rounds = [[run(*call).milliseconds for call in calls] for _ in range(7)]
    return [Row("importing pandas and sklearn.metrics", *np.min(rounds, axis=0), costs(0.3))]


def write_one(path: str, rows: int) -> None:
    """One Parquet file."""
    columns = (
        "range AS id, (hash(range) % 10 < 3)::TINYINT AS y, (random() + y / 4)::FLOAT AS score"
    )
    query = f"COPY (SELECT {columns} FROM range({rows})) TO '{path}'"
    run(
        "-c", f"import duckdb; duckdb.execute('SET enable_progress_bar = false').execute({query!r})"
    )


@job("one Parquet file in bins", sizes=[270_000_000])
def one_parquet_file(rows: int) -> list[Row]:
    times, flags = [], ["--truth", "y", "--score", "score", "--bins", "65536", "--json"]
    for size in (rows, rows // 4):
        with tempfile.TemporaryDirectory() as folder:
            write_one(path := f"{folder}/rows.parquet", size)
            done = run("-m", "cutline", "evaluate", path, *flags)
        assert json.loads(done.output)["rows"] == size
        times.append(done.milliseconds)
    return [Row("a quarter of the rows", *times, costs(5))]
