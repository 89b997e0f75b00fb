"""Streaming, Spark and a GPU. Most take minutes or large packages, so `make bench` runs one."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np

import cutline
from benchmarks.__main__ import HEADER, WIDTHS, cells, show
from benchmarks._harness import Peer, Row, capped, costs, faster, job, race
from benchmarks.files import run, write_one

PIECES = 20


class Unavailable(Exception):
    """What a job needs and this machine lacks."""


def write_pieces(folder: Path, rows: int, pieces: range) -> None:
    """Files of so many rows each: 30% positives, and scores with an AUC near 0.76."""
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        for piece in pieces:
            rng = np.random.default_rng(piece)
            y = (rng.random(rows) < 0.3).astype(np.int8)
            database.register("piece", {"y": y, "score": 1 / (1 + np.exp(0.5 - rng.normal(y)))})
            database.table("piece").write_parquet(str(folder / f"{piece:03}.parquet"))


def write(folder: str, rows: int, start: int, stop: int) -> None:
    """In another process, since a child's peak memory starts from its parent's."""
    arguments = f"s.Path({folder!r}), {rows}, range({start}, {stop})"
    run("-c", f"import benchmarks.scale as s; s.write_pieces({arguments})")


@job("evaluate 2 models in bins", [30_000_000])
def two_models(rows: int) -> list[Row]:
    """One Parquet file, against a count of it that is about the least that could be done."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        path = f"{folder}/scores.parquet"
        database.execute("SET enable_progress_bar = false")
        database.execute(
            f"""COPY (
                SELECT y, (y / 3 + shared + random()) / 3 a, (y / 2 + shared + random()) / 3 b
                FROM (SELECT (random() < 0.3)::TINYINT y, random() shared FROM range({rows}))
            ) TO '{path}'"""
        )
        query = f"SELECT y, floor(a * 16), floor(b * 16), count(*) FROM '{path}' GROUP BY ALL"

        def ours() -> None:
            result = cutline.evaluate(path, truth="y", scores=["a", "b"], bins=65_536)
            assert result.rows == rows

        def theirs() -> None:
            assert sum(cell[-1] for cell in database.execute(query).fetchall()) == rows

        return race(ours, Peer("DuckDB's GROUP BY", theirs, costs(8), same_value=False), rounds=3)


def parquet(rows: int) -> list[Row]:
    """The whole process, on a tenth of the files and then on all."""
    runs, flags = [], ["--truth", "y", "--score", "score", "--bins", "65536", "--json"]
    with capped(4), tempfile.TemporaryDirectory() as folder:
        for start, stop in [(0, PIECES // 10), (PIECES // 10, PIECES)]:
            write(folder, rows // PIECES, start, stop)
            runs.append(run("-m", "cutline", "evaluate", folder, *flags))
    tenth, whole = runs
    result = json.loads(whole.output)
    assert result["rows"] == rows // PIECES * PIECES
    assert result["models"]["score"]["metrics"]["roc_auc"]["error_bound"] <= 2e-5
    return [
        Row("1 GB", whole.megabytes, 1000, costs(1), "MB"),
        Row("a tenth the rows", whole.megabytes, tenth.megabytes, costs(1.2), "MB"),
        Row("a tenth the rows", whole.milliseconds, tenth.milliseconds, costs()),
    ]


def apply(rows: int) -> list[Row]:
    """One Parquet file in, and one out, by the whole process."""
    with capped(4), tempfile.TemporaryDirectory() as folder:
        source, saved, out = (
            f"{folder}/{name}" for name in ("in.parquet", "d.json", "out.parquet")
        )
        write_one(source, rows)
        cutline.evaluate(truth=[0, 1] * 2, scores={"score": [0.4, 0.6] * 2}).decision.save(saved)
        done = run("-m", "cutline", "apply", saved, source, "--out", out)
        wrong = "count(*) FILTER (decision <> (score >= 0.6)::INT)"
        assert duckdb.execute(f"SELECT count(*), {wrong} FROM '{out}'").fetchone() == (rows, 0)
    return [Row("500 MB", done.megabytes, 500, costs(1), "MB")]


def sample(rows: int) -> list[Row]:
    """A thousand rows to label, from one Parquet file, by the whole process."""
    with capped(4), tempfile.TemporaryDirectory() as folder:
        source, out = f"{folder}/in.parquet", f"{folder}/out.parquet"
        write_one(source, rows)
        flags = ["--score", "score", "--threshold", "0.9", "--budget", "1000", "--out", out]
        done = run("-m", "cutline", "sample", source, *flags)
        total = duckdb.execute(f"SELECT count(*), round(sum(cutline_weight)) FROM '{out}'")
        assert total.fetchone() == (1000, rows)
    return [Row("500 MB", done.megabytes, 500, costs(1), "MB")]


def _timed(call: Callable[[], float]) -> tuple[float, float]:
    start = time.perf_counter()
    return call(), 1000 * (time.perf_counter() - start)


def spark(rows: int) -> list[Row]:
    """One round on a cached frame, after both have warmed up on a few rows."""
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    def ours() -> float:
        result = cutline.evaluate(frame, truth="y", scores="score")
        return result.models["score"].metrics["roc_auc"].value

    def theirs() -> float:
        return BinaryClassificationEvaluator(rawPredictionCol="score", labelCol="y").evaluate(frame)

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master("local[2]").config(map=settings)
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as session:
        write(folder, rows // 2, 0, 2)
        whole = session.read.parquet(folder).cache()
        frame = whole.sample(min(1.0, 20_000 / whole.count()), seed=0)
        ours(), theirs()
        frame = whole
        (value, our_time), (their_value, their_time) = _timed(ours), _timed(theirs)
    # Spark's 1,000 bins leave its value rougher than ours.
    np.testing.assert_allclose(value, their_value, atol=1e-3)
    return [Row("Spark's evaluator", our_time, their_time, faster(5))]


def gpu(rows: int, device: str = "cuda") -> list[Row]:
    """Both return a Python float, so both have waited for the device."""
    import torch
    from torchmetrics.functional.classification import binary_auroc

    if device == "cuda" and not torch.cuda.is_available():
        raise Unavailable("needs a GPU")
    torch.manual_seed(0)
    y = (torch.rand(rows, device=device) < 0.3).long()
    score = torch.sigmoid(torch.randn(rows, device=device) + y - 0.5)

    def ours() -> float:
        return cutline.Ranking.from_scores(y, score).metric("roc_auc")

    def theirs() -> float:
        return binary_auroc(score, y).item()

    on_host = cutline.Ranking.from_scores(y.cpu().numpy(), score.cpu().numpy()).metric("roc_auc")
    np.testing.assert_allclose(ours(), on_host, rtol=1e-12)
    # It sums in float32.
    np.testing.assert_allclose(theirs(), on_host, atol=1e-3)
    return race(ours, Peer("torchmetrics", theirs, faster(2), same_value=False))


# Parquet goes first, while this process is small.
SIZES = {
    parquet: 200_000_000,
    apply: 100_000_000,
    sample: 100_000_000,
    spark: 10_000_000,
    gpu: 100_000_000,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("only", nargs="?", choices=[each.__name__ for each in SIZES])
    parser.add_argument("--rows", type=int, help="in place of each job's full size")
    args = parser.parse_args()
    show(HEADER)
    show(["-" * width for width in WIDTHS])
    for each, size in SIZES.items():
        if args.only in (None, each.__name__):
            name = f"{each.__name__}, {args.rows or size:,} rows"
            try:
                for row in each(args.rows or size):
                    show([name, *cells(row)])
            except Unavailable as reason:
                show([name, str(reason), "", "", "", "", "unrun"])


if __name__ == "__main__":
    main()
