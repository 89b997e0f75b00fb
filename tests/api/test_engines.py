"""Dask and Spark, on real workers on the loopback interface, against the result in memory."""

import os
import shutil
import sys
import uuid

import numpy as np
import pytest
from helpers import counts, refused
from test_bins import MANY, TWO, animals, assert_agrees, assert_no_surer, patients

import cutline
from cutline._data.streaming.chunks import Spark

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
def server(tmp_path_factory):
    """A classic session, which also serves Spark Connect on a free port."""
    sql = pytest.importorskip("pyspark.sql", reason="PySpark is missing: run make engines")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": "0",
        # A short run never earns back the time of Java's optimizing compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("no_grpc_proxy", "127.0.0.1")
        builder = sql.SparkSession.builder.master("local[2]").config(map=settings)
        with builder.getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def client(server):
    from pyspark.sql.connect.session import SparkSession

    service = getattr(server._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    port = getattr(service, "MODULE$").localPort()
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def classic(server):
    """Makes a frame of a classic session with these pandas frames as its partitions."""

    def spread(parts):
        rows = [list(part.itertuples(index=False, name=None)) for part in parts]
        kinds = {"f": "double", "i": "long"}
        schema = [f"`{name}` {kinds.get(t.kind, 'string')}" for name, t in parts[0].dtypes.items()]
        flat = server.sparkContext.parallelize(rows, len(rows)).flatMap(lambda part: part)
        return server.createDataFrame(flat, ", ".join(schema)).cache()

    return spread


@pytest.fixture
def connect(classic, client, monkeypatch):
    """Likewise through Spark Connect, which by itself cannot say where each row is to lie."""
    # PySpark's functions tell the kind of session from this.
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")

    def spread(parts):
        view = f"rows_{uuid.uuid4().hex}"
        with monkeypatch.context() as patch:
            patch.delenv("SPARK_CONNECT_MODE_ENABLED")
            classic(parts).createGlobalTempView(view)
        return client.table(f"global_temp.{view}")

    return spread


@pytest.fixture(params=["dask", "connect"])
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


def test_spark_connect_tells_how_many_partitions_there_are_to_merge(client):
    assert Spark(client.range(0, 100, 1, 20))._partitions == 20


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


def test_a_guarantee_gate_and_report(dask, tmp_path):
    rows = patients()
    frame, options = dask(cut(rows, 1500)), TWO | {"require": "recall>=0.9", "guarantee": True}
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


@pytest.mark.parametrize("spread", ["classic", "connect"], indirect=True)
def test_an_element_of_a_spark_vector_is_a_score(spread):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array

    rows = patients(300)
    frame = spread([rows]).withColumn("probability", array_to_vector(array("old", "new")))

    found = cutline.evaluate(frame, **TWO | {"scores": {"new": "probability[1]"}})

    expected = cutline.evaluate(rows, **TWO | {"scores": "new"}, bins=65_536)
    assert found.models == expected.models
    said = assigned(frame, found.decision.predict(frame))
    assert said == expected.decision.predict(rows).tolist()


def assigned(frame, column):
    """What the frame holds in this column, once it is assigned to it."""
    if hasattr(frame, "withColumn"):
        return [row.said for row in frame.withColumn("said", column).collect()]
    return frame.assign(said=column).compute().said.tolist()


def test_a_decision_gives_a_lazy_column_with_the_values_in_memory(spread):
    rows = patients(300).rename(columns={"new": "new.v2"})
    rows.index = rows.index % 7
    rows = rows.assign(ill=1 * (rows.y == "ill"), north=1 * (rows.site == "north"))
    rows = rows.assign(p_ill=rows["new.v2"], p_north=rows.old)
    rows = rows.assign(q_0=(1 - rows.old) / 2, q_1=0.5 - rows.old / 4, q_2=0.75 * rows.old)
    rows["grade"] = np.where(rows.n, (3 * rows.old).astype(int), rows.index % 3)
    frame = spread(cut(rows, 0, 100))

    def decide(**options):
        return cutline.evaluate(rows, **options).decision

    two = decide(**TWO | {"scores": "new.v2", "calibrate": "logistic"})
    many = decide(truth="grade", probabilities="q_", calibrate="logistic")
    several = decide(truth=["ill", "north"], scores="p_")
    band = decide(truth="ill", scores="old", threshold=(0.3, 0.7))

    for method in (two.predict_proba, many.predict, many.predict_proba, several.predict):
        assert repr(assigned(frame, method(frame))) == repr(method(rows).tolist())
    # Spark's columns have one type.
    mixed = band.predict(rows).astype(str if hasattr(frame, "withColumn") else object)
    assert len(set(mixed)) == 3
    assert assigned(frame, band.predict(frame)) == mixed.tolist()


def test_a_lazy_column_refuses_a_missing_score_when_it_is_computed(spread):
    rows = patients(300)
    decision = cutline.evaluate(rows, **FIXED | {"scores": "new"}).decision
    rows.loc[207, "new"] = np.nan
    frame = spread(cut(rows, 100))
    if hasattr(frame, "withColumn"):
        # So that the row is not in its partition's first batch.
        frame.sparkSession.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 100)

    column = decision.predict(frame)

    with pytest.raises(Exception, match="'new' has a missing value at position 107 of partition 1"):
        assigned(frame, column)
    with refused("no column 'new'"):
        decision.predict(frame[["old"]])
