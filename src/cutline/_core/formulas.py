"""The built-in metrics. Each is one formula, elementwise over any leading shape; 0/0 is NaN."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cutline._core.levels import Levels
from cutline._core.metric import Direction, Metric, Pool, mean_terms
from cutline._types import Array

METRICS: dict[str, Metric] = {}
EPSILON = 2.0**-52


def define(
    direction: Direction = "maximize", bounds: tuple[float, float] = (0.0, 1.0), **details: Any
) -> Callable[[Callable[..., Any]], Metric]:
    """Record a formula under its function's name."""

    def record(formula: Callable[..., Any]) -> Metric:
        METRICS[formula.__name__] = Metric(formula.__name__, formula, direction, bounds, **details)
        return METRICS[formula.__name__]

    return record


def _agreement(tp: Array, fp: Array, fn: Array, tn: Array) -> tuple[Array, ...]:
    """Per class: agreement beyond chance, and the three spreads that MCC and kappa scale it by."""
    true, predicted, other_true, other_predicted = tp + fn, tp + fp, fp + tn, fn + tn
    return tp * tn - fp * fn, true * other_true, predicted * other_predicted, true * other_predicted


def _correlation(beyond: Array, true: Array, predicted: Array, _: Array) -> Any:
    return np.clip(beyond / np.sqrt(true * predicted), -1, 1)


@define(whole=Pool(lambda tp, fp, fn, tn: (tp, tp + fn), np.divide))
def accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp + tn) / (tp + tn + fp + fn)


@define(whole=Pool(lambda tp, fp, fn, tn: mean_terms(tp / (tp + fn), 1.0), np.divide))
def balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


@define()
def precision(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fp)


@define()
def recall(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fn)


@define()
def specificity(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tn / (tn + fp)


@define()
def npv(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tn / (tn + fn)


@define("minimize")
def fpr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return fp / (fp + tn)


@define("minimize")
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


@define()
def jaccard(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp / (tp + fp + fn)


@define(bounds=(-1.0, 1.0), whole=Pool(_agreement, _correlation))
def mcc(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return _correlation(*_agreement(tp, fp, fn, tn))


@define(bounds=(-1.0, 1.0), whole=Pool(_agreement, lambda beyond, t, p, chance: beyond / chance))
def kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@define(bounds=(-1.0, 1.0))
def youden(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp * tn - fp * fn) / ((tp + fn) * (fp + tn))


@define(bounds=(0.0, np.inf))
def lift(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return tp * (tp + fp + fn + tn) / ((tp + fp) * (tp + fn))


@define("minimize")
def flagged(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (tp + fp) / (tp + fp + fn + tn)


@define("minimize")
def cost(
    tp: Array, fp: Array, fn: Array, tn: Array, cost_fp: float = 1.0, cost_fn: float = 1.0
) -> Any:
    return (cost_fp * fp + cost_fn * fn) / (fp + fn + tp + tn)


def f1_gradient(precision: float, recall: float) -> tuple[float, float]:
    """dF1/dP and dF1/dR. The larger belongs to the one that holds F1 back."""
    total = (precision + recall) ** 2 or np.nan
    return 2 * recall**2 / total, 2 * precision**2 / total


def _total(values: Array, weights: Array) -> Any:
    """A weighted sum over the levels, in which a value with no weight does not count."""
    return np.sum(values * weights, axis=-1, where=weights > 0)


@define(kind="ranking")
def roc_auc(levels: Levels) -> Any:
    """The chance that a random positive outranks a random negative, a tie counting half."""
    won = np.sum(levels.neg * (levels.tp[..., :-1] + levels.tp[..., 1:]), axis=-1) / 2
    return np.minimum(won / (levels.positives * levels.negatives), 1)


@define(kind="ranking")
def average_precision(levels: Levels) -> Any:
    """The step sum over distinct scores. A trapezoid would overstate it."""
    tp, fp = levels.tp[..., 1:], levels.fp[..., 1:]
    return np.minimum(_total(tp / (tp + fp), levels.pos) / levels.positives, 1)


@define(kind="ranking")
def ks(levels: Levels) -> Any:
    """The largest gap between the two classes' score distributions, either way."""
    return np.abs(youden(*levels.counts())).max(axis=-1)


def _partial_auc(levels: Levels, limit: float) -> Any:
    width = np.diff(np.minimum(levels.fp, limit * levels.fp[..., -1:]), axis=-1)
    height = levels.tp[..., :-1] + levels.pos * width / levels.neg / 2
    area = _total(height, width) / (levels.positives * levels.negatives)
    chance = limit**2 / 2
    return np.clip((1 + (area - chance) / (limit - chance)) / 2, (1 - limit) / (2 - limit), 1)


def partial_auc(name: str, limit: float) -> Metric:
    """The ROC area up to a false-positive rate, scaled as by McClish (1989): chance is 0.5."""
    bounds = (1 - limit) / (2 - limit), 1.0
    return Metric(name, partial(_partial_auc, limit=limit), "maximize", bounds, "ranking")


def squared_error(probability: Array) -> Any:
    """The loss for giving what happened this probability."""
    return (1 - probability) ** 2


def surprise(probability: Array) -> Any:
    """Likewise. Clipped, so that one row that is certain and wrong leaves the mean finite."""
    return -np.log(np.clip(probability, EPSILON, 1 - EPSILON))


def _mean_loss(levels: Levels, loss: Callable[[Array], Array]) -> Any:
    p = levels.scores.astype(np.float64)
    total = np.sum(levels.pos * loss(p) + levels.neg * loss(1 - p), axis=-1)
    return total / (levels.positives + levels.negatives)


@define("minimize", kind="probability")
def brier(levels: Levels) -> Any:
    return _mean_loss(levels, squared_error)


@define("minimize", (0.0, np.inf), kind="probability")
def log_loss(levels: Levels) -> Any:
    return _mean_loss(levels, surprise)
