"""Counting in bins: the error bounds, and streams against the exact result in memory."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, counts, quiet, refused, strict_json, warned
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import cutline
from cutline import Ranking
from cutline._cli.cli import app
from cutline._data.streaming import chunks, sketch
from cutline._files import decoding, parquet
from cutline._inference.samples import streams
from cutline._kernels import bin_loops

AREAS = ["roc_auc", "average_precision"]
P15 = [0, 0, 1, 0, 1], [0.001, 0.002, 0.003, 0.004, 0.9]
TWO = {"truth": "y", "positive": "ill", "scores": ["old", "new"], "resamples": 50}

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def patients(rows=4000):
    rng = np.random.default_rng(0)
    ill, shared = rng.random(rows) < 0.3, rng.normal(size=rows)
    scores = {
        name: 1 / (1 + np.exp(-lead * ill - shared - rng.normal(size=rows)))
        for name, lead in [("old", 1.5), ("new", 2.0)]
    }
    others = {"w": rng.uniform(0.1, 3, rows), "n": rng.integers(0, 4, rows)}
    site = np.append(rng.choice(["north", "south"], rows - 100), ["east"] * 100)
    return pd.DataFrame({"y": np.where(ill, "ill", "ok"), "site": site, **scores, **others})


def assert_agrees(binned, exact):
    """The same counts and errors, and values within their bounds, overall and in each slice."""
    parts = zip([binned, *(binned.slices or ())], [exact, *(exact.slices or ())], strict=True)
    for ours, theirs in parts:
        assert ours.rows == theirs.rows
        for name, model in theirs.models.items():
            assert counts(ours.models[name].counts) == close(counts(model.counts))
            for metric, expected in model.metrics.items():
                found = ours.models[name].metrics[metric]
                assert abs(found.value - expected.value) <= (found.error_bound or 0) + 1e-12
                assert found.se == pytest.approx(expected.se, rel=0.05)
        for pair, expected in zip(ours.comparisons, theirs.comparisons, strict=True):
            found, expected = pair.differences["roc_auc"], expected.differences["roc_auc"]
            assert abs(found.value - expected.value) <= found.error_bound + 1e-12
            assert found.se == pytest.approx(expected.se, rel=0.05)
            assert pair.mcnemar_p is not None


@pytest.fixture(params=["csv", "parquet"])
def write(request, tmp_path, monkeypatch):
    """Writes a frame to a file that is then read in several batches."""

    monkeypatch.setattr(decoding, "BLOCK", 1 << 16)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 700)

    def written(frame):
        path = tmp_path / f"rows.{request.param}"
        options = {"na_rep": "NA"} if request.param == "csv" else {}
        getattr(frame, f"to_{request.param}")(path, index=False, **options)
        return path

    return written


def test_p15_equal_bins_state_their_error():
    ranking = Ranking.from_scores(*P15, thresholds=np.linspace(0, 1, 101))

    assert (ranking.metric("roc_auc"), ranking.error_bound("roc_auc")) == close((0.75, 0.25))
    assert Ranking.from_scores(*P15).error_bound("roc_auc") == 0


@pytest.mark.parametrize("bins", [2, 100])
def test_p15_evaluate_marks_its_result(bins):
    result = cutline.evaluate(truth=P15[0], scores={"m": P15[1]}, bins=bins).to_dict()
    auc = result["models"]["m"]["metrics"]["roc_auc"]

    assert abs(auc["value"] - 5 / 6) <= auc["error_bound"] + 1e-15


SHAPES = {
    "uniform": lambda z: z.argsort().argsort() / len(z),
    "near 0": lambda z: 1e-9 * np.exp(z),
    "near 1": lambda z: 1 - 1e-6 * np.exp(-z),
    "sorted": lambda z: z,
    "rare": lambda z: z,
    "98% shared": lambda z: np.where(np.random.default_rng(1).random(len(z)) < 0.98, 0.25, z),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_bounds_are_tight_and_hold(shape, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 300_000)
    rng = np.random.default_rng(0)
    y = rng.random(1_000_000) < (0.0002 if shape == "rare" else 0.3)
    s = SHAPES[shape](rng.normal(y * (3 if shape == "rare" else 1)))
    if shape == "sorted":
        y, s = y[s.argsort()], np.sort(s)

    result = cutline.evaluate(truth=y, scores={"m": s}, threshold=0.5, metrics=AREAS, bins=65_536)

    exact = Ranking.from_scores(y, s)
    for name, most in zip(AREAS, [2e-5, 1e-3], strict=True):
        found = result.models["m"].metrics[name]
        assert abs(found.value - exact.metric(name)) - 1e-12 <= found.error_bound <= most


SCORES = st.sampled_from([0.0, 0.1, 0.2, 0.25, 0.5, 0.7, 0.9, 1.0])
WEIGHTS = st.sampled_from([1.0, 1.0, 0.001, 0.5, 40.0])


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.booleans(), SCORES, WEIGHTS), max_size=20),
    st.lists(SCORES, min_size=1, max_size=4),
    st.booleans(),
    st.sampled_from([None, 0.01]),
)
def test_the_bound_covers_the_exact_value(rows, edges, infinite, prevalence):
    y, s, w = map(np.array, zip((True, 0.3, 1.0), (False, 0.6, 1.0), *rows, strict=True))
    names = [*AREAS, "ks", "partial_auc@0.3", *([] if infinite else ["brier", "log_loss"])]
    if infinite:
        s, edges = (np.select([v == 0, v == 1], [-np.inf, np.inf], v) for v in (s, np.array(edges)))
    with quiet():
        exact = Ranking.from_scores(y, s, weights=w)
        halves = (slice(0, None, 2), slice(1, None, 2))
        ranking = sum(
            Ranking.from_scores(y[k], s[k], weights=w[k], thresholds=edges) for k in halves
        )
        result = cutline.evaluate(
            truth=y,
            scores={"m": s},
            weights=w,
            prevalence=prevalence,
            metrics=names,
            threshold=0.5,
            bins=2,
        )

    for name in names:
        value, found = exact.metric(name, prevalence=prevalence), result.models["m"].metrics[name]
        off = abs(ranking.metric(name, prevalence=prevalence) - value)
        assert off <= ranking.error_bound(name, prevalence=prevalence) + 1e-11, name
        assert abs(found.value - value) <= found.error_bound + 1e-11, name
    for edge in edges:
        assert counts(ranking.at(edge)) == pytest.approx(counts(exact.at(edge)), abs=1e-11)


def test_a_bin_of_one_repeated_score_adds_no_error():
    y, s = [0, 1, 0, 1, 1, 0] * 50, [0.2, 0.2, 0.6, 0.6, 0.6, 0.1] * 50
    ranking = Ranking.from_scores(y, s, thresholds=[0.15, 0.5])
    model = cutline.evaluate(truth=y, scores={"m": s}, bins=16).models["m"]

    for name in AREAS:
        assert ranking.error_bound(name) == model.metrics[name].error_bound == 0
        assert model.metrics[name].value == close(Ranking.from_scores(y, s).metric(name))


def test_a_state_keeps_its_size_and_its_curve_is_exact():
    rows, edges = patients(), np.linspace(0.1, 0.9, 9)
    one = Ranking.from_scores(rows.y, rows.new, positive="ill", thresholds=edges)
    many = pickle.loads(pickle.dumps(sum([one] * 50)))
    *rates, thresholds = many.curve("fpr", "recall")
    exact = Ranking.from_scores(rows.y, rows.new, positive="ill")

    assert len(pickle.dumps(many)) < 1.1 * len(pickle.dumps(one)) < 2000
    assert thresholds.tolist() == [math.inf, *edges[::-1], -math.inf]
    assert np.array(rates) == close(
        np.array(exact.curve("fpr", "recall", thresholds=thresholds)[:2])
    )


def test_a_light_row_is_not_lost_beside_heavy_ones():
    ranking = Ranking.from_scores(
        [1, 1, 0], [0.1, 0.9, 0.2], weights=[1e20, 1, 1], thresholds=[0.5]
    )

    assert ranking.at(0.5).tp == 1


def test_unlike_states_refuse_to_merge():
    binned = Ranking.from_scores(*P15, thresholds=[0.5])
    for other in (Ranking.from_scores(*P15, thresholds=[0.4]), Ranking.from_scores(*P15)):
        for a, b in [(binned, other), (other, binned)]:
            with refused("different thresholds"):
                a + b
    with refused("positive"):
        binned + Ranking.from_scores(*P15, thresholds=[0.5], positive=0)


def test_a_threshold_inside_a_bin_is_refused():
    ranking = Ranking.from_scores(*P15, thresholds=[0.5])
    with refused("0.0025 lies inside"):
        ranking.at(0.0025)
    with refused("0.0025 lies inside"):
        ranking.curve("fpr", "recall", thresholds=[0.5, 0.0025])
    with refused("lies inside"):
        cutline.evaluate(patients(), **TWO, bins=4).table("thresholds", grid=0.01)
    assert counts(ranking.at(0.1)) == (1, 0, 1, 3)


def test_a_bin_does_not_hide_scores_that_are_not_probabilities():
    ranking = Ranking.from_scores([0, 1, 1], [0.1, 0.6, 7.0], thresholds=[0.5])
    for read in (ranking.metric, ranking.error_bound):
        with refused("needs probabilities", "7.0"):
            read("brier")


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w", "prevalence": 0.05}, {"frequency": "n"}],
    ids=["plain", "weights", "frequency"],
)
def test_files_agree_with_memory(write, options):
    rows, options = patients(), TWO | options | {"threshold": 0.6123, "by": "site"}

    result = cutline.evaluate(write(rows), **options, bins=1024)

    assert_agrees(result, cutline.evaluate(rows, **options))
    assert [part.value for part in result.slices] == ["east", "north", "south"]
    assert 0 < result.models["new"].metrics["roc_auc"].error_bound < 2e-3


def test_missing_values_are_placed_or_dropped(write):
    rows, options = patients(), TWO | {"threshold": 0.5}
    rows.loc[3500, "y"] = None
    with refused("'y'", "missing", "line 3,?502|row 3,?501"):
        cutline.evaluate(write(rows), **options, bins=256)
    rows.loc[5::7, "new"] = None

    result = cutline.evaluate(write(rows), **options, missing="drop", bins=1024)

    exact = cutline.evaluate(write(rows), **options, missing="drop")
    assert_agrees(result, exact)
    assert result.dropped == 572
    assert_mentions(result.warnings[0], "Dropped 572 of 4,000 rows", "'new' of .*: 571")


@pytest.mark.parametrize("labels", [("ok", "ill"), (0, 1), (False, True)], ids=str)
def test_a_label_may_first_come_last(write, labels):
    rows = patients().assign(y=[labels[0]] * 3990 + [labels[1]] * 10)
    options = TWO | {"positive": labels[1], "threshold": 0.5}

    result = cutline.evaluate(write(rows), **options, bins=1024)

    assert_agrees(result, cutline.evaluate(rows, **options))
    assert result.positive == labels[1]


def test_many_labels_may_be_recoded_as_two(write):
    rows, options = patients(), TWO | {"threshold": 0.5}
    detailed = rows.assign(y=rows.y + (rows.index % 10).astype(str))
    recode = {label: label[:-1] for label in detailed.y}

    result = cutline.evaluate(write(detailed), **options, recode=recode, bins=1024)

    assert_agrees(result, cutline.evaluate(rows, **options))
    assert result.models["new"].metrics["roc_auc"].error_bound < 2e-3


def test_a_third_label_in_the_last_batch_is_refused(write):
    rows = patients()
    rows.loc[3999, "y"] = "unsure"
    with refused("unsure"):
        cutline.evaluate(write(rows), **TWO, bins=256)


@pytest.mark.parametrize("classes", [["cat", "dog", "fox"], [0, 1]], ids=["three", "two"])
def test_predicted_labels_are_exact(write, classes):
    rng = np.random.default_rng(0)
    rows = patients().assign(**{name: rng.choice(classes, 4000) for name in ("y", "a", "b")})
    options = {"truth": "y", "predictions": ["a", "b"], "by": "site", "weights": "w"}

    result = cutline.evaluate(write(rows), **options, bins=64)

    exact = cutline.evaluate(rows, **options)
    for table in ("metrics", "comparisons", "slices"):
        ours, theirs = result.table(table), exact.table(table)
        assert (ours["value"], ours["se"]) == (close(theirs["value"]), close(theirs["se"]))
        # Cells keep no third powers of weights, so the skew differs slightly.
        assert ours["low"] == pytest.approx(theirs["low"], abs=1e-3)


def test_a_guarantee_gate_and_report(write, tmp_path):
    rows = patients()
    path, options = write(rows), TWO | {"require": "recall>=0.9", "guarantee": True}
    checks = {"candidate": "new", "baseline": "old", "margins": {"roc_auc": 0.01}, "by": "site"}

    result = cutline.evaluate(path, **options, optimize="precision", bins=1024)
    gate = cutline.gate(path, truth="y", positive="ill", **checks, bins=1024)
    result.to_html(tmp_path / "report.html")

    exact = cutline.evaluate(rows, **options, optimize="precision")
    for name, threshold in result.thresholds.items():
        ranking = Ranking.from_scores(rows.y, rows[name], positive="ill")
        assert counts(result.models[name].counts) == counts(ranking.at(threshold))
        assert threshold in set(rows[name])
        assert threshold == pytest.approx(exact.thresholds[name], abs=0.01)
        assert result.models[name].threshold.guaranteed == "exact"
    expected = cutline.gate(rows, truth="y", positive="ill", **checks)
    assert [c.outcome for c in gate.checks] == [c.outcome for c in expected.checks]
    assert result.verdict.best == exact.verdict.best == "new"
    assert "new is best" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_takes_bins(write):
    flags = ["--truth", "y", "--positive", "ill", "--score", "new", "--bins", "64", "--json"]
    run = CliRunner().invoke(app, ["evaluate", str(write(patients())), *flags])

    assert strict_json(run.stdout)["models"]["new"]["metrics"]["roc_auc"]["error_bound"] > 0


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[:-1],
        lambda rows: rows.assign(new=rows.new.where(rows.index != 9, 0.5)),
        lambda rows: rows.assign(y=rows.y.where(rows.index != 9, "unsure")),
    ],
    ids=["row", "score", "label"],
)
def test_a_file_that_changes_between_passes_is_an_error(write, change, monkeypatch):
    rows, choose = patients(), sketch.Edges.of

    def change_then_choose(*arguments):
        write(change(rows))
        return choose(*arguments)

    monkeypatch.setattr(sketch.Edges, "of", change_then_choose)
    with refused("changed between two passes|became shorter"):
        cutline.evaluate(write(rows), **TWO, bins=64)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clusters": "site"}, "clusters cannot be used with bins"),
        ({"bins": 1}, "bins"),
        ({"bins": 2.5}, "bins"),
    ],
)
def test_refusals_name_the_argument(options, words):
    with refused(words):
        cutline.evaluate(patients(), **TWO, **{"bins": 64} | options)


def test_no_rows_is_an_error(write):
    with refused("no rows"):
        cutline.evaluate(write(patients()[:0]), **TWO, bins=64)


@pytest.mark.parametrize("label", [0, 1])
def test_predictions_of_one_label_are_counted_as_that_label(label):
    result = cutline.evaluate(truth=[0, 1] * 100, predictions={"m": [label] * 200}, bins=16)

    assert result.models["m"].metrics["recall"].value == label


@pytest.mark.parametrize("weights", [None, "w"])
def test_all_models_counted_together_agree_with_each_pair_counted_alone(monkeypatch, weights):
    random = np.random.default_rng(0)
    y, shared = random.random(3000) < 0.3, random.normal(size=3000)
    data = {f"m{k}": shared + random.normal(y * (1 + k / 9)) for k in range(8)}
    given = {"truth": "y", "scores": list(data), "threshold": 0.5, "bins": 4096, "by": "g"}
    data |= {"y": y, "w": random.uniform(1, 3, 3000), "g": random.integers(2, size=3000)}

    def errors():
        result = cutline.evaluate(data, **given, weights=weights)
        pairs = [*result.comparisons, *result.slices[1].comparisons]
        return [gap.se for pair in pairs for gap in pair.differences.values()]

    together = errors()
    monkeypatch.setattr(streams, "_JOINT_CODES", 0)

    assert len(together) > 2 * 28
    assert together == pytest.approx(errors(), rel=1e-9)


def animals(rows=3000, classes=("cat", "dog", "fox", "owl")):
    """Two models' probabilities and a third's labels. The east has one owl and no fox."""
    rng, size = np.random.default_rng(0), len(classes)
    y = rng.choice(size, rows, p=(shares := 1 / np.arange(1, size + 1)) / shares.sum())
    y[-60:] = [size - 1, *rng.integers(2, size=59)]
    shared = rng.normal(size=(rows, size))
    frame = patients(rows)[["site", "w", "n"]].assign(y=np.take(classes, y))
    frame["site"] = np.where(frame.index < rows - 60, frame.site.replace("east", "north"), "east")
    for name, lead in [("old", 1.5), ("new", 2.0)]:
        odds = np.exp(lead * np.eye(size)[y] + shared + rng.normal(size=(rows, size)) / 2)
        frame[[f"{name}_{label}" for label in classes]] = odds / odds.sum(axis=1, keepdims=True)
    return frame.assign(said=frame.y.where(rng.random(rows) < 0.6, classes[0]))


MANY = {"truth": "y", "probabilities": {"old": "old_", "new": "new_"}}


def assert_no_surer(binned, exact):
    """In every table: counts are exact, and the rest lie within bounds and intervals that hold."""
    for table in ("metrics", "comparisons", "slices", "gaps"):
        ours, theirs = (pd.DataFrame(dict(result.table(table))) for result in (binned, exact))
        assert list(ours.metric) == list(theirs.metric)
        assert list(ours.value.isna()) == list(theirs.value.isna())
        assert list(ours.low.isna()) == list(theirs.low.isna())
        # The table of gaps does not list their bounds.
        bound = ours.get("error_bound", 0.02 * ours.metric.isin(AREAS)).fillna(0)
        assert not (abs(ours.value - theirs.value) > bound + 1e-12).any()
        assert not bound[~ours.metric.isin(AREAS)].any()
        slack = 0.03 * (theirs.high - theirs.low)
        assert not (ours.low > theirs.low + slack).any(), table
        assert not (ours.high < theirs.high - slack).any(), table
        assert not (ours.se < 0.97 * theirs.se).any(), table
        assert not (ours.se > 2.5 * theirs.se + 1e-12).any(), table


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"frequency": "n", "predictions": "said", "rank_by": "f1"}],
    ids=["plain", "weights", "frequency and labels"],
)
def test_probabilities_of_many_classes_agree_with_memory(write, options, tmp_path):
    rows, options = animals(), MANY | options | {"by": "site"}

    result = cutline.evaluate(write(rows), **options, bins=512)
    result.to_html(tmp_path / "report.html")

    exact = cutline.evaluate(rows, **options)
    assert_no_surer(result, exact)
    assert pickle.loads(pickle.dumps(result)).verdict.best == exact.verdict.best
    assert 0 < result.models["new"].metrics["roc_auc"].error_bound < 3e-3
    for name, model in exact.models.items():
        ours, theirs = (
            np.array([list(cell) for cell in x.cells], object) for x in (result.models[name], model)
        )
        assert ours[:, :2].tolist() == theirs[:, :2].tolist()
        assert ours[:, 2].tolist() == close(theirs[:, 2].tolist())


def test_each_pair_of_many_classes_may_be_counted_alone(monkeypatch):
    rows = animals()
    options = MANY | {"probabilities": {"old": "old_", "new": "new_", "same": "new_"}}
    monkeypatch.setattr(streams, "_JOINT_CODES", 0)

    result = cutline.evaluate(rows, **options, by="site", bins=512)

    assert_no_surer(result, cutline.evaluate(rows, **options, by="site"))


def test_a_mean_allows_for_a_class_of_one_row():
    truth = [0, 1] * 50 + [2]
    scores = np.eye(3)[truth] * 0.7 + 0.1
    scores[-1] = [0.5, 0.5, 0.0]
    options = {"truth": truth, "probabilities": {"m": scores}, "metrics": "roc_auc"}

    binned, exact = (cutline.evaluate(**options, bins=bins).models["m"] for bins in (64, None))

    assert binned.metrics["roc_auc"].high >= exact.metrics["roc_auc"].high - 1e-9
    assert binned.metrics["roc_auc"].low <= exact.metrics["roc_auc"].low + 1e-9


def test_a_gate_takes_many_classes(write):
    checks = MANY | {"candidate": "old", "baseline": "new", "margins": {"roc_auc": 0.01}}

    assert cutline.gate(write(animals()), **checks, bins=512).outcome == "fail"


def test_probabilities_of_two_classes_are_a_score(write):
    rows = patients().assign(p_ill=lambda x: x.new, p_ok=lambda x: 1 - x.new)
    options = {"truth": "y", "positive": "ill", "probabilities": {"m": "p_"}, "threshold": 0.5}

    result = cutline.evaluate(write(rows), **options, bins=1024)

    assert_agrees(result, cutline.evaluate(rows, **options))


def test_lists_of_probabilities_are_in_the_order_of_the_labels(tmp_path):
    rows, path = animals(classes=(2, 0, 1)), tmp_path / "lists.parquet"
    rows.assign(p=rows[["new_2", "new_0", "new_1"]].to_numpy().tolist()).to_parquet(path)
    options = {"truth": "y", "probabilities": "p", "labels": [2, 0, 1]}

    (binned,), (exact,) = (
        cutline.evaluate(path, **options, bins=bins).models.values() for bins in (256, None)
    )

    assert binned.cells == exact.cells
    with refused("get 9% of the rows right", "labels=.2, 0, 1"):
        cutline.evaluate(path, **options | {"labels": [0, 1, 2]}, bins=256)


def test_bad_probabilities_are_found_in_any_batch(write):
    rows = animals()
    rows.loc[2500:2510, "new_cat"] = 1.0
    with warned("'new' do not add up to 1 in some rows"):
        cutline.evaluate(write(rows), **MANY, bins=64)
    rows.loc[2500, "new_cat"] = 7.0
    with refused("'new_cat'", "between 0 and 1", "line 2,?502|row 2,?501"):
        cutline.evaluate(write(rows), **MANY, bins=64)


def test_batches_must_have_the_same_classes(tmp_path):
    for number, last in enumerate("cd"):
        cells = [{"a": 0.5, "b": 0.3, last: 0.2}] * 3
        pd.DataFrame({"y": ["a", "b", last], "p": cells}).to_parquet(tmp_path / f"{number}.parquet")
    with refused("'p'", "other classes in some rows"):
        cutline.evaluate(tmp_path, truth="y", probabilities="p", bins=64)


@pytest.mark.parametrize(
    ("options", "subject"),
    [
        ({"metrics": "log_loss"}, "log_loss"),
        ({"rank_by": "roc_auc_ovo"}, "roc_auc_ovo"),
        ({"metrics": "average_precision_weighted"}, "average_precision_weighted"),
        ({"interval": "bootstrap"}, "A bootstrap interval"),
        ({"runs": {"both": ["old", "new"]}}, "runs"),
    ],
)
def test_what_needs_a_whole_row_of_probabilities_is_refused(options, subject):
    with refused(f"{subject} cannot be used with probabilities of many classes in bins"):
        cutline.evaluate(animals(), **MANY, **options, bins=64)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_order_of_the_rows_and_the_threads_change_nothing(weights, monkeypatch):
    rows = patients(20_000)
    # Just over and just under the share that earns a score its own bin.
    rows.loc[:690, "new"], rows.loc[700:1300, "new"] = 0.3, 0.6
    options = TWO | {"threshold": 0.5, "weights": weights, "bins": 64}

    def table(rows, chunk, threads):
        monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk)
        monkeypatch.setenv("CUTLINE_THREADS", threads)
        found = cutline.evaluate(rows, **options).table("metrics")
        return [*found["value"], *found["error_bound"]]

    whole = table(rows, 20_000, "1")

    assert table(rows.sort_values("new"), 900, "2") == close(whole)
    assert table(rows.sample(frac=1, random_state=0), 300, "2") == close(whole)


@settings(max_examples=100)
@given(
    st.lists(st.floats(allow_nan=False) | st.floats(1 - 1e-13, 1), max_size=40),
    st.lists(st.floats(allow_nan=False, width=32), max_size=20),
)
def test_leading_bits_find_the_bin_that_a_search_does(edges, others):
    edges = np.unique(edges)
    with np.errstate(over="ignore"):
        near = np.concatenate([edges, -edges, np.nextafter(edges, -np.inf), others])
    for scores in (near, np.array(others, np.float32)):
        found = bin_loops.locate(edges, scores)
        assert found.tolist() == edges.searchsorted(scores.astype(float), "right").tolist()


def test_the_loops_refuse_arrays_of_other_sizes():
    three, four = np.ones(3), np.ones(4)
    for loop, arguments in [
        (bin_loops.fingerprint, ([(three, None)], 4)),
        (bin_loops.crowded, (four, three, 1.0, 4)),
        (bin_loops.keys_under, (four, three, 0, 1.0)),
        (bin_loops.condense, (four, three, None)),
        (bin_loops.condense, (four, None, three)),
        (bin_loops.widen, (np.zeros(4, np.int32), three, np.ones((1, 2)))),
    ]:
        with pytest.raises(ValueError, match="sizes"):
            loop(*arguments)


def test_a_slices_difference_allows_for_the_choice_of_thresholds_as_in_memory():
    random = np.random.default_rng(1)
    y = random.random(30_000) < 0.1
    # On one scale of points, the two models' cells have the same numbers.
    scores = {
        name: (100 * y + 70 * random.normal(size=len(y))).round().clip(-60, 150) for name in "ab"
    }
    given = {"truth": y, "scores": scores, "by": {"g": np.arange(len(y)) % 10 == 0}}
    given |= {"optimize": "precision", "require": "recall>=0.9", "metrics": "specificity"}

    binned, exact = (
        cutline.evaluate(**given, bins=bins).slices[0].comparisons[0].differences["specificity"].se
        for bins in (4096, None)
    )

    assert binned == pytest.approx(exact, rel=0.2)
