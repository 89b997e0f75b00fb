"""What must hold for every registered metric, and brute-force checks of the fast paths."""

from fractions import Fraction
from itertools import pairwise
from math import inf, isnan, log, sqrt

import numpy as np
import pytest
from helpers import close, counts
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cutline import Confusion, Ranking, evaluate
from cutline._metrics.metric import CountMetric
from cutline._metrics.registry import METRICS

# Small random inputs often lack a class, or look like hard labels.
pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

KAPPAS = "kappa", "kappa_linear", "kappa_quadratic"
FAMILIES = {"f2": "f1", "f0.5": "f1", "partial_auc@0.1": "roc_auc"}
FAMILIES |= {"sensitivity": "recall", "precision@fnr:0.3": "roc_auc", "recall@fpr:0.25": "roc_auc"}
ALL = {**METRICS, **{name: METRICS[like] for name, like in FAMILIES.items()}}
COUNT_METRICS = [name for name, metric in ALL.items() if isinstance(metric, CountMetric)]

tied = st.integers(0, 8).map(lambda k: k / 8)
row = st.tuples(st.integers(0, 1), tied | st.floats(0, 1), st.integers(0, 3))
tables = st.lists(row, min_size=1, max_size=20)


def both_classes(*columns):
    """Rows of (label, *columns), with at least one of each class."""
    sides = (st.lists(st.tuples(st.just(y), *columns), min_size=1, max_size=7) for y in (0, 1))
    return st.tuples(*sides).map(lambda pair: pair[0] + pair[1])


def columns(rows):
    return [np.array(column) for column in zip(*rows, strict=True)]


def build(rows, weighted=True):
    y, s, w = columns(rows)
    known = {"positive": 1, "weights": w if weighted else None}
    return Ranking.from_scores(y, s, **known), Confusion.from_labels(y, (s >= 0.5) * 1, **known)


def costs(name):
    return {"cost_fp": 2, "cost_fn": 5} if name == "cost" else {}


def measure(ranking, confusion):
    return {
        name: (confusion if name in COUNT_METRICS else ranking).metric(name, **costs(name))
        for name in ALL
    }


@given(tables, st.booleans(), st.data())
def test_row_order_changes_no_metric(rows, weighted, data):
    shuffled = data.draw(st.permutations(rows))
    assert measure(*build(shuffled, weighted)) == close(measure(*build(rows, weighted)))


@given(st.lists(st.tuples(tables, st.booleans()), min_size=1, max_size=4))
def test_merging_weighted_and_plain_batches_changes_no_metric(batches):
    merged = map(sum, zip(*(build(*batch) for batch in batches), strict=True))
    rows = [(y, s, w if weighted else 1) for part, weighted in batches for y, s, w in part]
    assert measure(*merged) == close(measure(*build(rows)))


@given(tables)
def test_weights_equal_repeated_rows_for_every_metric(rows):
    repeated = [row for row in rows for _ in range(row[2])]
    assume(repeated)
    assert measure(*build(rows)) == close(measure(*build(repeated, weighted=False)))


@given(tables, st.sampled_from([0.1, 1e-6, 1e12]))
def test_the_scale_of_the_weights_changes_no_metric(rows, scale):
    scaled = [(y, s, w * scale) for y, s, w in rows]
    # Whole weights count as rows, which can move an edge of the ECE's groups by one.
    apart = {"ece": 0, "ici": 0}
    assert measure(*build(scaled)) | apart == close(measure(*build(rows)) | apart)


@given(tables, st.booleans())
def test_every_metric_is_a_float_within_its_bounds(rows, weighted):
    for name, value in measure(*build(rows, weighted)).items():
        # The registered bounds of cost are for unit costs.
        low, high = np.multiply(ALL[name].bounds, max(costs(name).values(), default=1))
        assert type(value) is float, name
        assert isnan(value) or low - 1e-12 <= value <= high + 1e-12, name


@given(tables)
def test_a_curve_holds_each_metric_at_each_threshold(rows):
    ranking, confusion = build(rows)
    assert counts(ranking.at(0.5)) == counts(confusion)
    for name in set(COUNT_METRICS) - {"cost"}:
        _, curve, thresholds = ranking.curve("fpr", name)
        assert list(curve) == close([ranking.at(t).metric(name) for t in thresholds]), name


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.integers(1, 3)), min_size=2))
def test_multiclass_batches_merge_by_label(rows):
    y, p, w = columns(rows)
    whole = Confusion.from_labels(np.repeat(y, w), np.repeat(p, w))
    merged = sum(Confusion.from_labels([y], [p], weights=[w]) for y, p, w in reversed(rows))
    assert merged.labels == whole.labels
    assert merged.matrix.tolist() == whole.matrix.tolist()


@settings(max_examples=150)
@given(both_classes(tied | st.floats(allow_nan=False), st.integers(1, 4)), st.booleans())
def test_auc_is_the_share_of_pairs_in_the_right_order(rows, weighted):
    pairs = [
        (u * v if weighted else 1, (p > n) + (p == n) / 2)
        for y, p, u in rows
        for z, n, v in rows
        if y > z
    ]
    share = sum(w * won for w, won in pairs) / sum(w for w, _ in pairs)
    assert build(rows, weighted)[0].metric("roc_auc") == close(share)


def exact(name, tp, fp, fn, tn):
    """A count metric as a Fraction (its signed square if it has a root), or None if undefined."""
    pos, neg, flagged, rows = tp + fn, fp + tn, tp + fp, tp + fp + fn + tn
    det = tp * tn - fp * fn
    top, bottom = {
        "accuracy": (tp + tn, rows),
        "subset_accuracy": (tp + tn, rows),
        "hamming_loss": (fp + fn, rows),
        "balanced_accuracy": (tp * neg + tn * pos, 2 * pos * neg),
        "precision": (tp, flagged),
        "recall": (tp, pos),
        "specificity": (tn, neg),
        "npv": (tn, tn + fn),
        "fpr": (fp, neg),
        "fnr": (fn, pos),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "f2": (5 * tp, 5 * tp + fp + 4 * fn),
        "f0.5": (5 * tp, 5 * tp + 4 * fp + fn),
        "fowlkes_mallows": (tp * tp, flagged * pos),
        "g_mean": (tp * tn, pos * neg),
        "jaccard": (tp, tp + fp + fn),
        "mcc": (det * abs(det), pos * neg * flagged * (tn + fn)),
        # With two classes, every error is one step.
        **dict.fromkeys(KAPPAS, (2 * det, flagged * neg + pos * (fn + tn))),
        "youden": (det, pos * neg),
        "lift": (tp * rows, flagged * pos),
        "sensitivity": (tp, pos),
        "lr_pos": (tp * neg, fp * pos),
        "lr_neg": (fn * neg, tn * pos),
        "odds_ratio": (tp * tn, fp * fn),
        "flagged": (flagged, rows),
        "cost": (2 * fp + 5 * fn, rows),
    }[name]
    return Fraction(top, bottom) if bottom else inf if top else None


def count_at(rows, threshold):
    cells = [(1, True), (0, True), (1, False), (0, False)]
    return tuple(sum((y, s >= threshold) == cell for y, s in rows) for cell in cells)


@pytest.mark.parametrize("name", COUNT_METRICS)
@given(rows=both_classes(tied), floor=st.sampled_from([None, 0.5, 1.0]))
def test_the_chosen_threshold_is_the_highest_exact_optimum(name, rows, floor):
    sign = 1 if ALL[name].direction == "maximize" else -1
    candidates = [
        (sign * value, t)
        for t in {inf, *(s for _, s in rows)}
        if (value := exact(name, *count_at(rows, t))) is not None
        and sign * value > -inf
        and exact("recall", *count_at(rows, t)) >= (floor or 0)
    ]
    assume(candidates)
    y, s = columns(rows)
    require = floor and f"recall>={floor}"
    result = evaluate(truth=y, scores={"m": s}, optimize=name, require=require, **costs(name))
    assert result.models["m"].threshold.value == max(candidates)[1]
    assert counts(result.models["m"].counts) == count_at(rows, max(candidates)[1])


def roc_heights(rows):
    """The ROC curve's exact height just inside both ends of each one-negative step."""
    points = [count_at(rows, t)[:2] for t in sorted({inf, *(s for _, s in rows)}, reverse=True)]
    return [
        tp0 + Fraction((tp1 - tp0) * (end - fp0), fp1 - fp0)
        for (tp0, fp0), (tp1, fp1) in pairwise(points)
        for step in range(fp0, fp1)
        for end in (step, step + 1)
    ]


@settings(max_examples=200)
@given(both_classes(tied, tied))
def test_dominance_agrees_with_comparing_the_curves_everywhere(rows):
    of_a, of_b = (roc_heights([(row[0], row[i]) for row in rows]) for i in (1, 2))
    leads = [a > b for a, b in zip(of_a, of_b, strict=True) if a != b]
    changes = sum(before != after for before, after in pairwise(leads))
    y, a, b = columns(rows)
    (comparison,) = evaluate(truth=y, scores={"a": a, "b": b}).comparisons
    leader = "equal" if not leads else "a" if leads[0] else "b"
    assert comparison.dominance == ("cross" if changes else leader)
    assert len(comparison.crossings or ()) == changes


KNOWN = {
    # For tp=6, fp=2, fn=4, tn=8.
    "accuracy": 0.7,
    "subset_accuracy": 0.7,
    "hamming_loss": 0.3,
    "balanced_accuracy": 0.7,
    "precision": 0.75,
    "recall": 0.6,
    "specificity": 0.8,
    "npv": 2 / 3,
    "fpr": 0.2,
    "fnr": 0.4,
    "f1": 2 / 3,
    "f2": 5 / 8,
    "f0.5": 5 / 7,
    "fowlkes_mallows": sqrt(0.45),
    "g_mean": sqrt(0.48),
    "jaccard": 0.5,
    "mcc": 1 / sqrt(6),
    **dict.fromkeys(KAPPAS, 0.4),
    "youden": 0.4,
    "lift": 1.5,
    "sensitivity": 0.6,
    "lr_pos": 3,
    "lr_neg": 0.5,
    "odds_ratio": 6,
    "flagged": 0.4,
    "cost": 1.2,
    # For positives at 0.9 and 0.4, and negatives at 0.6, 0.3 and 0.2.
    "roc_auc": 5 / 6,
    "gini": 2 / 3,
    "partial_auc@0.1": 14 / 19,
    "average_precision": 5 / 6,
    "ks": 2 / 3,
    "precision@fnr:0.3": 2 / 3,
    "recall@fpr:0.25": 0.5,
    "oe_ratio": 2 / 2.4,
    "ece": (0.1 + 0.6 + 0.6 + 0.3 + 0.2) / 5,
    # The curve is under the diagonal at all five rows, and its mean is that of the truth.
    "ici": (2.4 - 2) / 5,
    # These two from scikit-learn's unpenalised regression, and SciPy's root finder.
    "calibration_slope": 1.2426494343896854,
    "calibration_intercept": -0.43954802252188024,
    "brier": 0.172,
    "log_loss": -log(0.9 * 0.4 * 0.4 * 0.7 * 0.8) / 5,
}


@pytest.mark.parametrize("name", sorted({*ALL, *KNOWN}))
def test_every_metric_has_its_known_value(name):
    assert name in KNOWN, f"add a known value for {name}"
    ranking = Ranking.from_scores([1, 1, 0, 0, 0], [0.9, 0.4, 0.6, 0.3, 0.2])
    confusion = Confusion.from_counts(tp=6, fp=2, fn=4, tn=8)
    assert measure(ranking, confusion)[name] == close(KNOWN[name])


def test_only_errors_and_losses_are_minimised():
    minimised = {name for name, metric in METRICS.items() if metric.direction == "minimize"}
    distances = {name for name, metric in METRICS.items() if metric.ideal is not None}
    assert distances == {"oe_ratio", "calibration_slope", "calibration_intercept"}
    assert minimised - distances - {"flagged", "lr_neg", "ece", "ici"} == {
        "fpr",
        "fnr",
        "cost",
        "brier",
        "log_loss",
        "hamming_loss",
    }
