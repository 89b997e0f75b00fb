"""Errors and intervals of every metric, against perturbed weights and equivalent samples."""

from functools import cache
from math import isnan

import numpy as np
import pytest
from helpers import assert_mentions, close, refused
from scipy.special import softmax
from scipy.stats import binomtest

import cutline
from cutline._metrics.registry import METRICS, resolve

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


@cutline.metric(direction="maximize", bounds=(0, 2))
def both_values(tp, fp, fn, tn):
    return tp / (tp + fp) + tn / (tn + fn)


EVERY = [*METRICS, "f2", "partial_auc@0.3", both_values]
AVERAGES = [f"{m}_{a}" for m in ("f1", "roc_auc") for a in ("micro", "weighted")]
AVERAGES += ["roc_auc_ovo", "mcc_macro", "average_precision_weighted"]
FEW = ["roc_auc", "average_precision", "brier", "recall", "f1", "mcc"]
SHAPES = [(2, None), (2, 0.1), (3, None)]


def sample(classes, rows, signal=1.0):
    """Labels that take turns, and a probability for each class."""
    truth = np.arange(rows) % classes
    noise = np.random.default_rng(1).normal(size=(rows, classes))
    return truth, softmax(noise + signal * np.eye(classes)[truth], axis=1)


def uneven(rows):
    return np.random.default_rng(2).uniform(0.5, 3, rows)


def run(truth, p, metrics=FEW, **options):
    if p.shape[1] == 2:
        model = {"scores": {"m": p[:, 1]}, "threshold": 0.5}
    else:
        model = {"probabilities": {"m": dict(enumerate(p.T))}}
    return cutline.evaluate(truth=truth, metrics=metrics, **model, **options)


def columns(result, *names):
    """The named columns of the table of metrics, by metric, class and column."""
    table = result.table("metrics")
    labels = table.get("class", [None] * len(table["metric"]))
    return {
        (metric, label, name): table[name][row]
        for row, (metric, label) in enumerate(zip(table["metric"], labels, strict=True))
        for name in names or ("value", "se", "low", "high")
    }


def widths(result):
    table = result.table("metrics")
    return table["high"] - table["low"]


def every(classes):
    return EVERY + AVERAGES * (classes > 2)


@cache
def perturbed(classes, prevalence, rows=24, step=1e-6):
    """Every value's derivative by the logarithm of each row's weight."""
    data = sample(classes, rows)
    weights = uneven(rows) * (1 + step * np.eye(rows + 1, rows, -1))
    results = (run(*data, every(classes), weights=w, prevalence=prevalence) for w in weights)
    found = np.array([result.table("metrics")["value"] for result in results])
    # A ratio over an empty cell is infinite, and has no error.
    found[np.isinf(found)] = np.nan
    return (found[1:] - found[0]) / step


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("classes", "prevalence"), SHAPES)
def test_errors_agree_with_perturbing_each_rows_weight(classes, prevalence, clustered):
    influence = perturbed(classes, prevalence)
    if clustered:
        design = {"clusters": np.arange(24) // 3}
        variance = (influence.reshape(8, 3, -1).sum(axis=1) ** 2).sum(axis=0) * 8 / 7
    else:
        # So many repeats that n / (n - 1) is 1, whichever n a metric uses.
        design = {"frequency": np.full(24, 1000)}
        variance = (influence**2).sum(axis=0) / 1000
    design |= {"weights": uneven(24), "prevalence": prevalence}
    found = columns(run(*sample(classes, 24), every(classes), **design), "se")
    expected = dict(zip(found, np.sqrt(variance), strict=True))
    # With 8 clusters, a weighted average's own weights go without the factor 8 / 7.
    assert found == pytest.approx(expected, rel=1e-2 if clustered else 1e-3, abs=1e-7, nan_ok=True)


@pytest.mark.filterwarnings("ignore:As they are read")
@pytest.mark.parametrize("signal", [1, 8, -8], ids=["fair", "perfect", "always wrong"])
@pytest.mark.parametrize("design", ["plain", "weights and clusters", "bootstrap"])
@pytest.mark.parametrize(("classes", "prevalence"), SHAPES)
def test_an_interval_is_in_bounds_holds_the_value_and_has_width(
    classes, prevalence, design, signal
):
    options = {
        "plain": {},
        "weights and clusters": {"weights": uneven(60), "clusters": np.arange(60) // 4},
        "bootstrap": {"interval": "bootstrap", "resamples": 100},
    }[design]
    result = run(*sample(classes, 60, signal), every(classes), prevalence=prevalence, **options)
    table, wrong = result.table("metrics"), []
    rows = zip(*(table[name] for name in ("metric", "value", "low", "high")), strict=True)
    for metric, value, low, high in rows:
        if metric == "calibration_slope" and abs(signal) > 1:
            assert isnan(value), "the classes do not overlap"
            continue
        least, most = resolve(metric).bounds
        # Brier's score adds up over the classes.
        most = 2 if metric == "brier" and classes > 2 else most
        if not (least <= low <= value <= high <= most and high - low > 1e-9):
            wrong.append((metric, value, low, high))
    assert wrong == []


@pytest.mark.parametrize("cells", [(8, 2, 1, 89), (30, 0, 0, 5), (0, 3, 4, 9), (400, 90, 70, 10)])
def test_the_interval_of_f1_is_wilsons_for_jaccard_transformed(cells):
    result = cutline.evaluate(truth=[1, 0, 1, 0], predictions={"m": [1, 1, 0, 0]}, frequency=cells)
    f1 = result.models["m"].metrics["f1"]
    ends = binomtest(cells[0], sum(cells[:3])).proportion_ci(method="wilson")
    assert [f1.low, f1.high] == pytest.approx([2 * j / (1 + j) for j in ends], abs=1e-4)


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
@pytest.mark.parametrize(("classes", "prevalence"), SHAPES)
class TestEquivalentSamples:
    @pytest.fixture
    def estimates(self, interval, prevalence):
        options = {"interval": interval, "resamples": 100, "prevalence": prevalence}
        return lambda *data, **more: columns(run(*data, **options, **more))

    def test_a_frequency_is_repeated_rows(self, classes, estimates):
        (truth, p), times, w = sample(classes, 60), np.arange(60) % 7, uneven(60)
        repeated = estimates(truth.repeat(times), p.repeat(times, 0), weights=w.repeat(times))
        assert estimates(truth, p, weights=w, frequency=times) == pytest.approx(repeated, rel=1e-6)

    def test_constant_weights_change_nothing(self, classes, estimates):
        data = sample(classes, 60)
        weighted = estimates(*data, weights=np.full(60, 0.37))
        assert weighted == pytest.approx(estimates(*data), rel=1e-6)

    @pytest.mark.parametrize("column", ["weights", "clusters"])
    def test_row_order_changes_nothing(self, classes, estimates, column):
        (truth, p), order = sample(classes, 1200), np.random.default_rng(0).permutation(1200)
        extra = uneven(1200) if column == "weights" else np.char.mod("c%d", np.arange(1200) // 5)
        shuffled = estimates(truth[order], p[order], **{column: extra[order]})
        assert shuffled == pytest.approx(estimates(truth, p, **{column: extra}), rel=1e-6)


@pytest.mark.parametrize(("classes", "prevalence"), SHAPES)
def test_copies_in_one_cluster_add_no_information(classes, prevalence):
    (truth, p), ids = sample(classes, 300), np.arange(300).repeat(5)
    once = run(truth, p, prevalence=prevalence)
    copied = run(truth[ids], p[ids], prevalence=prevalence, clusters=ids)
    assert columns(copied, "value", "se") == pytest.approx(columns(once, "value", "se"), rel=1e-3)
    assert widths(copied) == pytest.approx(widths(once), rel=0.05)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("classes", "prevalence"), SHAPES)
def test_the_bootstrap_is_close_to_the_default(classes, prevalence, clustered):
    data, options = sample(classes, 3000), {"prevalence": prevalence}
    if clustered:
        options |= {"weights": uneven(3000), "clusters": np.arange(3000) // 5}
    auto, drawn = run(*data, **options), run(*data, **options, interval="bootstrap")
    assert set(drawn.table("metrics")["method"]) == {"bootstrap"}
    assert columns(drawn, "value") == close(columns(auto, "value"))
    assert columns(drawn, "se") == pytest.approx(columns(auto, "se"), rel=0.12)
    assert widths(drawn) == pytest.approx(widths(auto), rel=0.15)


@pytest.mark.parametrize("prevalence", [None, 0.1])
@pytest.mark.parametrize("rows", [40, 5000])
def test_the_bands_hold_the_observed_curves(rows, prevalence):
    truth, p = sample(2, rows)
    result = run(truth, p, prevalence=prevalence)
    bands, curve = result.table("bands"), result.table("thresholds")
    for kind, x, y in [("roc", "fpr", "recall"), ("pr", "recall", "precision")]:
        at, low, high = (bands[name][bands["curve"] == kind] for name in ("x", "low", "high"))
        observed = curve[y][curve[x].searchsorted(at)]
        assert np.all((low >= 0) & (low <= observed + 1e-9))
        assert np.all((observed - 1e-9 <= high) & (high <= 1))
        assert 0 < np.median(high - low) < 12 / np.sqrt(rows)


def test_a_higher_level_widens_every_interval():
    data = sample(2, 200)
    assert np.all(widths(run(*data, EVERY, level=0.99)) > widths(run(*data, EVERY, level=0.8)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("level", level) for level in (0, 1, 95, -0.5, np.nan, "high")),
        *(("resamples", count) for count in (0, 1, 100.5)),
        ("interval", "exact"),
        ("seed", -1),
        ("frequency", [1, 1.5, 1, 1]),
        ("frequency", [1, -1, 1, 1]),
        ("clusters", ["a", None, "b", "b"]),
    ],
)
def test_a_bad_option_is_refused_by_name(name, value):
    with refused(name):
        run(*sample(2, 4), **{name: value})


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
@pytest.mark.parametrize("classes", [2, 3])
def test_one_cluster_gives_values_without_intervals(classes, interval):
    data = sample(classes, 30)
    result = run(*data, clusters=np.zeros(30, int), interval=interval)
    assert columns(result, "value") == close(columns(run(*data), "value"))
    assert [key for key, x in columns(result, "se", "low", "high").items() if not isnan(x)] == []
    assert_mentions(" ".join(result.warnings), "no interval.*two clusters")


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_one_row_gives_what_it_can(interval):
    result = run([1], np.array([[0.2, 0.8]]), interval=interval)
    metrics = result.to_dict()["models"]["m"]["metrics"]
    assert metrics["recall"]["value"] == 1
    assert (metrics["roc_auc"]["value"], metrics["roc_auc"]["low"]) == (None, None)
    assert_mentions(" ".join(result.warnings), "roc_auc is undefined: there are no negatives")
