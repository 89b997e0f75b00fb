"""The built-in metrics of counts. Each is one formula, elementwise over any shape; 0/0 is NaN."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cutline._metrics.levels import Cell
from cutline._metrics.metric import (
    CountMetric,
    Direction,
    Metric,
    OrdinalKappa,
    Pool,
    Rate,
    ThresholdMetric,
    mean_terms,
)
from cutline._metrics.outcomes import ERROR_COSTS, REVIEW_COSTS, Flagging, Outcomes
from cutline._types import Array

METRICS: dict[str, Metric] = {}
TP, FP, FN, TN = Cell
M = TypeVar("M", bound=Metric)


def register(
    kind: type[M],
    direction: Direction = "maximize",
    bounds: tuple[float, float] = (0.0, 1.0),
    **details: Any,
) -> Callable[[Callable[..., Any]], M]:
    """Record a formula under its function's name."""

    def record(formula: Callable[..., Any]) -> M:
        METRICS[formula.__name__] = made = kind(
            formula.__name__, formula, direction, bounds, **details
        )
        return made

    return record


def define(*arguments: Any, **details: Any) -> Callable[[Callable[..., Any]], CountMetric]:
    """Record a formula of counts."""
    return register(CountMetric, *arguments, **details)


def _agreement(tp: Array, fp: Array, fn: Array, tn: Array) -> tuple[Array, ...]:
    """Per class: agreement beyond chance, and the three spreads that MCC and kappa scale it by."""
    true, predicted, other_true, other_predicted = tp + fn, tp + fp, fp + tn, fn + tn
    return tp * tn - fp * fn, true * other_true, predicted * other_predicted, true * other_predicted


def _correlation(beyond: Array, true: Array, predicted: Array, _: Array) -> Any:
    return np.clip(beyond / np.sqrt(true * predicted), -1, 1)


@define(whole=Pool(lambda tp, fp, fn, tn: (tp, tp + fn), np.divide), rate=Rate((TP, TN), (FP, FN)))
def accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp + tn) / (tp + tn + fp + fn)


@define(whole=accuracy.whole, rate=accuracy.rate)
def subset_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of rows with every label right. With one label to a row, that is accuracy."""
    return accuracy.formula(tp, fp, fn, tn)


@define(
    "minimize",
    whole=Pool(lambda tp, fp, fn, tn: (fn, tp + fn), np.divide),
    rate=Rate((FP, FN), (TP, TN)),
)
def hamming_loss(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (fp + fn) / (tp + tn + fp + fn)


@define(whole=Pool(lambda tp, fp, fn, tn: mean_terms(tp / (tp + fn), 1.0), np.divide))
def balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


@define(rate=Rate((TP,), (FP,)))
def precision(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fp)


@define(rate=Rate((TP,), (FN,)))
def recall(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fn)


@define(rate=Rate((TN,), (FP,)))
def specificity(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tn / (tn + fp)


@define(rate=Rate((TN,), (FN,)))
def npv(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tn / (tn + fn)


@define("minimize", rate=Rate((FP,), (TN,)))
def fpr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return fp / (fp + tn)


@define("minimize", rate=Rate((FN,), (TP,)))
def fnr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return fn / (fn + tp)


@define()
def f1(tp: Array, fp: Array, fn: Array, tn: Array, beta: float = 1.0) -> Any:
    # From counts, not from precision and recall: it stays defined when nothing is flagged.
    hits = (1 + beta**2) * tp
    return hits / (hits + beta**2 * fn + fp)


@define()
def fowlkes_mallows(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return np.sqrt(tp / (tp + fp) * (tp / (tp + fn)))


@define()
def g_mean(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return np.sqrt(tp / (tp + fn) * (tn / (tn + fp)))


@define(rate=Rate((TP,), (FP, FN)))
def jaccard(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fp + fn)


@define(bounds=(-1.0, 1.0), whole=Pool(_agreement, _correlation))
def mcc(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return _correlation(*_agreement(tp, fp, fn, tn))


@define(bounds=(-1.0, 1.0), whole=Pool(_agreement, lambda beyond, t, p, chance: beyond / chance))
def kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


# With two classes, every error has the same distance.
for _name, _power in {"kappa_linear": 1, "kappa_quadratic": 2}.items():
    METRICS[_name] = OrdinalKappa(
        _name, kappa.formula, "maximize", kappa.bounds, whole=kappa.whole, power=_power
    )


@define(bounds=(-1.0, 1.0))
def youden(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp * tn - fp * fn) / ((tp + fn) * (fp + tn))


@define(bounds=(0.0, np.inf), ratio=True)
def lift(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp * (tp + fp + fn + tn) / ((tp + fp) * (tp + fn))


@define(bounds=(0.0, np.inf), ratio=True)
def lr_pos(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp * (fp + tn) / (fp * (tp + fn))


@define("minimize", (0.0, np.inf), ratio=True)
def lr_neg(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return fn * (fp + tn) / (tn * (tp + fn))


@define(bounds=(0.0, np.inf), ratio=True)
def odds_ratio(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp * tn / (fp * fn)


@define("minimize", rate=Rate((TP, FP), (FN, TN)))
def flagged(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp + fp) / (tp + fp + fn + tn)


@define("minimize")
def cost(
    tp: Array, fp: Array, fn: Array, tn: Array, cost_fp: float = 1.0, cost_fn: float = 1.0
) -> Any:
    return (cost_fp * fp + cost_fn * fn) / (fp + fn + tp + tn)


def _mean_cost(outcomes: Outcomes) -> Any:
    paid = outcomes.table(Flagging.POSITIVE, ERROR_COSTS).fp
    paid = paid + outcomes.table(Flagging.NOT_NEGATIVE, ERROR_COSTS).fn
    if outcomes.with_review is not None:
        reviews = outcomes.table(Flagging.REVIEW, REVIEW_COSTS)
        paid = paid + reviews.tp + reviews.fp
    return paid / sum(outcomes.table())


cost_by_row = ThresholdMetric(cost.name, _mean_cost, "minimize", (0.0, np.inf))
reviewed = replace(flagged, name="reviewed", flagging=Flagging.REVIEW)
ALIASES = {
    name: replace(metric, name=name)
    for name, metric in (
        ("sensitivity", recall),
        ("tpr", recall),
        ("tnr", specificity),
        ("ppv", precision),
    )
}


def f1_gradient(precision: float, recall: float) -> tuple[float, float]:
    """dF1/dP and dF1/dR. The larger belongs to the one that holds F1 back."""
    total = (precision + recall) ** 2 or np.nan
    return 2 * recall**2 / total, 2 * precision**2 / total
