"""Dask and Spark, on real workers on the loopback interface, against the result in memory."""

import os
import shutil
import sys

import numpy as np
import pytest
from helpers import counts, refused
from test_bins import MANY, TWO, animals, assert_agrees, assert_no_surer, patients

import cutline

FIXED = TWO | {"threshold": 0.6123}

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning", "ignore:PySpark does not")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """Makes a frame with these pandas frames as its partitions."""
    distributed = pytest.importorskip("distributed", reason="Dask is missing: run make engines")
    import dask.dataframe as dd

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    )
    with cluster, distributed.Client(cluster):
        yield lambda parts: dd.from_map(lambda k: parts[k], range(len(parts)), meta=parts[0][:0])


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """Likewise."""
    sql = pytest.importorskip("pyspark.sql", reason="PySpark is missing: run make engines")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(tmp_path_factory.mktemp("spark")),
    }

    def spread(parts):
        rows = [list(part.itertuples(index=False, name=None)) for part in parts]
        kinds = {"f": "double", "i": "long"}
        schema = [f"`{name}` {kinds.get(t.kind, 'string')}" for name, t in parts[0].dtypes.items()]
        flat = session.sparkContext.parallelize(rows, len(rows)).flatMap(lambda part: part)
        return session.createDataFrame(flat, ", ".join(schema)).cache()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with (
            sql.SparkSession.builder.master("local[2]")
            .config(map=settings)
            .getOrCreate() as session
        ):
            yield spread


@pytest.fixture(params=["dask", "spark"])
def spread(request):
    return request.getfixturevalue(request.param)


def cut(rows, *ends):
    return [rows[start:end] for start, end in zip([0, *ends], [*ends, len(rows)], strict=True)]


def test_counts_do_not_depend_on_the_partitions(spread):
    # Over 16 partitions, the first and another empty, and positives only in the last.
    rows = patients().sort_values("y", ascending=False).rename(columns={"new": "new.v2"})
    frame = spread(cut(rows, 0, 1, 1, *range(100, 1500, 100)))
    options = FIXED | {"scores": "new.v2"}

    result = cutline.evaluate(frame, **options)

    assert_agrees(result, cutline.evaluate(rows, **options))
    assert result.models["new.v2"].metrics["roc_auc"].error_bound == 0


def test_slices_weights_and_the_paired_test(spread):
    rows, options = patients(), FIXED | {"by": "site", "weights": "w", "missing": "drop"}
    rows.loc[::50, "old"] = np.nan

    result = cutline.evaluate(spread(cut(rows, 1500)), **options, bins=1024)

    exact = cutline.evaluate(rows, **options)
    assert_agrees(result, exact)
    assert result.dropped == 80
    ours, theirs = (each.comparisons[0].differences["roc_auc"].p for each in (result, exact))
    assert np.log(ours) == pytest.approx(np.log(theirs), rel=0.05)


def test_probabilities_of_many_classes(spread):
    rows = animals().sort_values("y")

    result = cutline.evaluate(spread(cut(rows, 0, 1000)), **MANY, by="site", bins=512)

    assert_no_surer(result, cutline.evaluate(rows, **MANY, by="site"))


def test_a_guarantee_gate_and_report(spread, tmp_path):
    rows = patients()
    frame, options = spread(cut(rows, 1500)), TWO | {"require": "recall>=0.9", "guarantee": True}
    checks = {"candidate": "old", "baseline": "new", "margins": {"roc_auc": 0.01}}

    result = cutline.evaluate(frame, **options)
    result.to_html(tmp_path / "report.html")

    assert result.thresholds == cutline.evaluate(rows, **options).thresholds
    assert result.models["new"].threshold.guaranteed == "exact"
    assert "new is best" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert cutline.gate(frame, truth="y", positive="ill", **checks).outcome == "fail"


def test_bad_input_gives_the_usual_errors(spread):
    rows = patients()
    rows.loc[1507, "w"] = -1
    frame = spread(cut(rows, 1500))

    with refused("'w'", "negative", "position 7 of partition 1"):
        cutline.evaluate(frame, **FIXED, weights="w")
    with refused("no column 'nwe'"):
        cutline.evaluate(frame, **FIXED | {"scores": "nwe"})
    with refused("clusters cannot be used with bins, Dask or Spark"):
        cutline.evaluate(frame, **FIXED, clusters="site")
    with refused("by name"):
        cutline.evaluate(frame, **FIXED, weights=np.ones(4000))
    with refused("no rows"):
        cutline.evaluate(spread([rows[:0]]), **FIXED)


def test_a_worker_that_dies_changes_no_count(dask, tmp_path):
    rows, visits, tester = patients(), tmp_path / "visits", os.getpid()

    def die_in_the_second_pass(part):
        if 3999 in part.index:
            with visits.open("a") as file:
                file.write("x")
            if visits.read_text() == "xx" and os.getpid() != tester:
                os._exit(1)
        return part

    frame = dask(cut(rows, *range(500, 4000, 500)))
    frame = frame.map_partitions(die_in_the_second_pass, meta=frame._meta)
    result = cutline.evaluate(frame, **FIXED | {"scores": "new"})

    exact = cutline.evaluate(rows, **FIXED)
    assert counts(result.models["new"].counts) == counts(exact.models["new"].counts)
    assert visits.read_text() == "xxx"


def test_long_format_parts_and_codings_give_the_result_in_memory(spread):
    wide = patients(600).assign(id=np.arange(600), ill=lambda d: d.y == "ill")[
        ["id", "ill", "old", "new"]
    ]
    rows = wide.melt(["id", "ill"], var_name="model").sample(frac=1, random_state=0)
    rows = rows.assign(ill=np.where(rows.ill, "yes", "no"), p=[f"[0, {-v}]" for v in rows.value])
    given = {"truth": "ill", "id": "id", "model_column": "model", "scores": "p[1]"}
    given |= {"recode": {"yes": 1, "no": 0}, "lower_is_positive": "p[1]"}

    found = cutline.evaluate(spread([rows[:500], rows[500:900], rows[900:]]), **given)

    plain = cutline.evaluate(wide, truth="ill", scores=["new", "old"], bins=65_536)
    for name, model in plain.models.items():
        assert counts(found.models[name].counts) == counts(model.counts)
        assert found.models[name].threshold.value == -model.threshold.value
    with refused("has no row for the id"):
        cutline.evaluate(spread([rows[:500], rows[501:]]), **given)


def test_an_element_of_a_spark_vector_is_a_score(spark):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array

    rows = patients(300)
    frame = spark([rows]).withColumn("probability", array_to_vector(array("old", "new")))

    found = cutline.evaluate(frame, **TWO | {"scores": {"new": "probability[1]"}})

    assert found.models == cutline.evaluate(rows, **TWO | {"scores": "new"}, bins=65_536).models
