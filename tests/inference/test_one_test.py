"""A difference's interval and p-value come from one test, in every task and design."""

import numpy as np
import pytest
from helpers import alike
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binom, norm

from cutline import evaluate, gate
from cutline._metrics.registry import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

EVERY = [*METRICS, "f2", "partial_auc@0.3", "f1_macro"]
AVERAGES = ["f1_micro", "f1_weighted", "roc_auc_micro", "roc_auc_ovo", "roc_auc_weighted"]


def arguments(seed, rows, classes, design):
    random = np.random.default_rng(seed)
    truth, shared = np.arange(rows) % classes, random.normal(size=(rows, classes))
    logits = {
        name: shared + random.normal(0, 0.7, shared.shape) + signal * np.eye(classes)[truth]
        for name, signal in zip("abc", random.uniform(0, 3, 3), strict=True)
    }
    p = {name: softmax(each, axis=1).T for name, each in logits.items()}
    given = {"truth": truth, "metrics": EVERY + AVERAGES * (classes > 2), "resamples": 60}
    if classes > 2:
        given["probabilities"] = {name: dict(enumerate(each)) for name, each in p.items()}
    else:
        given["scores"] = {name: each[1] for name, each in p.items()}
        given["threshold"] = None if design == "chosen" else 0.6
    two_classes = {"prevalence": {"prevalence": 0.002}, "bins": {"bins": 16}}
    return given | {
        "weights": {"weights": random.lognormal(size=rows)},
        "clusters": {"clusters": random.integers(max(rows // 4, 2), size=rows)},
        "wald": {"interval": "wald"},
        "standard": {"interval": "standard"},
        "folds": {"cross_validated": True},
        "bootstrap": {"interval": "bootstrap"},
        **(two_classes if classes == 2 else {}),
    }.get(design, {})


DESIGNS = ["plain", "weights", "clusters", "bootstrap", "wald", "standard", "folds"]
CASES = [(2, each) for each in (*DESIGNS, "prevalence", "bins", "chosen")]
CASES += [(3, each) for each in DESIGNS]


@pytest.mark.parametrize(("classes", "design"), CASES)
@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(6, 300), st.sampled_from([0.5, 0.9, 0.95, 0.999]))
def test_p_is_under_the_risk_exactly_when_the_interval_leaves_out_zero(
    classes, design, seed, rows, level
):
    table = evaluate(**arguments(seed, rows, classes, design), level=level).table("comparisons")

    assert ((table["p"] < 1 - level) == ((table["low"] > 0) | (table["high"] < 0))).all()
    assert (np.isnan(table["p"]) == np.isnan(table["low"])).all()


@pytest.mark.parametrize(("classes", "design"), CASES)
def test_an_interval_reaches_zero_at_the_level_that_its_p_gives(classes, design):
    """No rounding can make this hold of p-values that are wrong."""
    given = arguments(3, 60, classes, design)
    table = evaluate(**given).table("comparisons")
    telling = np.flatnonzero((table["p"] > 0.01) & (table["p"] < 0.5))

    assert len(telling) > 3
    for row in telling[:: len(telling) // 3]:
        for factor in 0.9, 1.1:
            other = evaluate(**given, level=1 - factor * table["p"][row]).table("comparisons")
            assert (other["low"][row] * other["high"][row] > 0) == (factor > 1)


@pytest.mark.parametrize("metric", ["odds_ratio", "lr_pos"])
@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_an_infinite_difference_on_few_rows_shows_nothing(metric, level):
    cells = {"truth": [1, 1, 0, 0], "frequency": [10, 5, 1, 14], "metrics": metric}
    models = {"a": [1, 0, 0, 0], "b": [1, 0, 1, 0]}

    result = evaluate(**cells, predictions=models, rank_by=metric, level=level)

    gap = result.comparisons[0].differences[metric]
    assert (gap.value, gap.p > 0.3, gap.low <= 0) == (np.inf, True, True)
    assert len(result.verdict.contenders) == 2


@pytest.mark.parametrize(("classes", "design"), CASES)
def test_p_is_the_same_at_any_level(classes, design):
    """It would not be, were it only made to agree with the interval afterwards."""
    levels, given = (0.2, 0.7, 0.95, 0.9999), arguments(1, 120, classes, design)
    first, *rest = (evaluate(**given, level=each).table("comparisons")["p"] for each in levels)

    assert 0.1 < np.mean(first < 0.3) < 0.99
    for other in rest:
        assert other == pytest.approx(first, rel=0.01, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("only_a", "only_b"), [(4, 0), (2, 0), (9, 3), (40, 25), (12, 0)])
def test_the_p_of_accuracy_is_mcnemars_chi_square_but_no_bolder_than_its_mid_p(
    classes, only_a, only_b
):
    truth = np.arange(120) % classes
    a, b = truth.copy(), truth.copy()
    b[:only_a], a[only_a : only_a + only_b] = (
        (truth[:only_a] + 1) % classes,
        (truth[only_a : only_a + only_b] + 1) % classes,
    )

    (pair,) = evaluate(truth=truth, predictions={"a": a, "b": b}).comparisons

    z = (only_a - only_b) / np.sqrt(only_a + only_b)
    mid_p = binom.cdf([only_b - 1, only_b], only_a + only_b, 0.5).sum()
    assert pair.differences["accuracy"].p == pytest.approx(max(2 * norm.sf(z), mid_p), rel=1e-3)


def test_two_rows_show_nothing():
    (pair,) = evaluate(truth=[0, 1], predictions={"a": [0, 1], "b": [1, 0]}).comparisons

    assert min(gap.p for gap in pair.differences.values() if gap.p == gap.p) > 0.05


@pytest.mark.parametrize("metric", ["accuracy", "f1", "recall", "mcc", "kappa", "f1_weighted"])
def test_identical_predictions_on_few_rows_pass_no_narrow_margin(metric):
    truth = np.arange(60) % 3
    said = np.where(np.arange(60) < 8, (truth + 1) % 3, truth)
    models = {"predictions": {"a": said, "b": said}, "candidate": "a", "baseline": "b"}

    assert gate(truth=truth, **models, margins={metric: 0.02}).outcome == "undecided"
    assert gate(truth=truth, **models, margins={metric: 0.15}).outcome == "pass"


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_a_class_against_the_rest_is_a_two_class_problem(design):
    many = arguments(2, 90, 3, design) | {"metrics": ["roc_auc", "average_precision", "f1", "npv"]}
    p = np.array(list(many["probabilities"]["a"].values()))
    two = many | {"truth": many["truth"] == 1, "probabilities": None}
    two |= {"scores": {"s": p[1]}, "predictions": {"l": p.argmax(axis=0) == 1}}

    found = evaluate(**many).models["a"].classes[1]
    # In a slice, no interval allows for having won.
    alone = evaluate(**two, threshold=0.5, by={"all": np.zeros(90)}).slices[0].models

    for name, estimate in found.items():
        expected = alone["l" if name in ("f1", "npv") else "s"].metrics[name]
        # A cluster's leverage is its share of the average class, of three or of two.
        ends = {end: pytest.approx(getattr(expected, end), abs=2e-3) for end in ("low", "high")}
        assert vars(estimate) == alike(vars(expected)) | (ends if design == "clusters" else {})


def test_models_that_differ_in_the_last_digits_keep_their_own_error():
    random = np.random.default_rng(0)
    y, a = random.random(500) < 0.4, random.uniform(0.1, 0.9, 500)
    b = a + 1e-9 * random.normal(size=500)

    (pair,) = evaluate(truth=y, scores={"a": a, "b": b}, metrics="brier").comparisons

    by_row = (y - a) ** 2 - (y - b) ** 2
    assert pair.differences["brier"].se == pytest.approx(by_row.std() / 500**0.5, rel=0.01)
