"""The built-in metrics of scores, over levels with any leading shape; 0/0 is NaN.

Each comes with its gradient: how the value moves with the weight of a positive, and of a
negative, at each level.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cutline._errors import InputError
from cutline._kernels import level_loops
from cutline._metrics.formulas import register, youden
from cutline._metrics.levels import POSITIVE, Levels
from cutline._metrics.metric import RowMetric, ScoreMetric
from cutline._types import Array

EPSILON = 2.0**-52
_TINY = 1e-300


def _dot(a: Array, b: Array) -> Any:
    return (a * b).sum(axis=-1)


def _summed(loop: Callable[..., float], levels: Levels, *arguments: float) -> Any:
    """A compiled sum over the levels, for each of a stack."""
    if levels.tp.ndim == 1:
        return sum(levels.in_parts(lambda _, tp, fp: loop(tp, fp, *arguments)))
    tp, fp = np.ascontiguousarray(levels.tp), np.ascontiguousarray(levels.fp)
    return np.array([loop(*each, *arguments) for each in zip(tp, fp, strict=True)])


def _placements(levels: Levels, value: float, _: Array) -> Array:
    slopes, m, n = np.empty((len(levels.scores), 2)), levels.positives, levels.negatives
    levels.in_parts(lambda part, tp, fp: level_loops.placements(tp, fp, m, n, value, slopes[part]))
    return slopes


@register(ScoreMetric, gradient=_placements)
def roc_auc(levels: Levels) -> Any:
    """The chance that a random positive outranks a random negative, a tie counting half."""
    won = _summed(level_loops.pairs_won, levels)
    return np.minimum(won / (levels.positives * levels.negatives), 1)


def _gini_gradient(levels: Levels, value: float, weights: Array) -> Array:
    return 2 * _placements(levels, (value + 1) / 2, weights)


@register(ScoreMetric, bounds=(-1.0, 1.0), gradient=_gini_gradient)
def gini(levels: Levels) -> Any:
    return 2 * roc_auc.formula(levels) - 1


def _self_counting(levels: Levels, value: float, weights: Array) -> float:
    """Each positive counts itself among the hits, which lifts the top ranks most."""
    others = _summed(level_loops.precision_sum, levels, weights[POSITIVE])
    return float(value - others / levels.positives)


def _precision_slopes(levels: Levels, value: float, _: Array) -> Array:
    slopes = np.empty((len(levels.scores), 2))
    level_loops.precision_slopes(levels.tp, levels.fp, value, slopes)
    return slopes


@register(ScoreMetric, gradient=_precision_slopes, optimism=_self_counting)
def average_precision(levels: Levels) -> Any:
    """The step sum over distinct scores. A trapezoid would overstate it."""
    return np.minimum(_summed(level_loops.precision_sum, levels, 0) / levels.positives, 1)


def _gap_gradient(levels: Levels, value: float, _: Array) -> Array:
    gaps = youden(*levels.counts())
    cut = int(np.abs(gaps).argmax())
    flagged, sign = np.arange(len(levels.scores)) < cut, np.sign(gaps[cut]) or 1
    m, n = levels.positives, levels.negatives
    slopes = (flagged - levels.tp[cut] / m) / m, (levels.fp[cut] / n - flagged) / n
    return np.asarray(sign * np.column_stack(slopes))


def _luck_of_largest(levels: Levels, value: float, weights: Array) -> float:
    """The gap wanders over the cuts that are within a standard error of the largest, and a random
    walk's highest point is on average √(2 / π) times its final standard deviation."""
    gaps, sizes = np.abs(youden(*levels.counts())), [levels.positives, levels.negatives] / weights
    rates = np.array([levels.tp / levels.positives, levels.fp / levels.negatives])
    # Half a row more of each kind, as a small class often lies wholly on one side of the best cut.
    at_best = (rates[:, gaps.argmax()] * sizes + 0.5) / (sizes + 1)
    near = np.flatnonzero(gaps >= value - np.sqrt(np.sum(at_best * (1 - at_best) / sizes)))
    crossed = rates[:, near[-1]] - rates[:, near[0]] + 0.5 / sizes
    return float(np.sqrt(2 / np.pi * np.sum(crossed / sizes)))


@register(ScoreMetric, gradient=_gap_gradient, optimism=_luck_of_largest)
def ks(levels: Levels) -> Any:
    """The largest gap between the two classes' score distributions, either way."""
    return np.abs(youden(*levels.counts())).max(axis=-1)


def _clipped(levels: Levels, limit: float) -> tuple[Array, Array, Array, Array]:
    """Up to an fpr: how far right each level's stretch of the curve ends, its width and rise,
    and the area under the curve."""
    edge = limit * levels.negatives[..., None]
    right = np.minimum(levels.fp, edge)
    width, neg = np.diff(right, axis=-1), levels.neg
    rise = levels.pos * np.where(neg > 0, width / (neg + _TINY), levels.fp[..., 1:] < edge)
    return right[..., 1:], width, rise, _dot(levels.tp[..., :-1] + rise / 2, width)


def _partial_auc(levels: Levels, limit: float) -> Any:
    area, chance = _clipped(levels, limit)[-1] / (levels.positives * levels.negatives), limit**2 / 2
    return np.clip((1 + (area - chance) / (limit - chance)) / 2, (1 - limit) / (2 - limit), 1)


def _partial_gradient(levels: Levels, value: float, _: Array, limit: float) -> Array:
    m, n = levels.positives, levels.negatives
    right, width, rise, area = _clipped(levels, limit)
    top, scale = rise.sum(), 1 / (m * n * (2 * limit - limit**2))
    pos = limit * n - right + width**2 / (2 * levels.neg + _TINY) - area / m
    later = top - rise.cumsum() + rise**2 / (2 * levels.pos + _TINY)
    return np.column_stack([pos * scale, (limit * top - area / n - later) * scale])


def partial_auc(name: str, limit: float) -> ScoreMetric:
    """The ROC area up to a false-positive rate, scaled as by McClish (1989): chance is 0.5."""
    formula, gradient = partial(_partial_auc, limit=limit), partial(_partial_gradient, limit=limit)
    bounds = (1 - limit) / (2 - limit), 1.0
    return ScoreMetric(name, formula, "maximize", bounds, gradient=gradient)


def squared_error(probability: Array) -> Any:
    """The loss for giving what happened this probability."""
    return (1 - probability) ** 2


def negative_log(probability: Array) -> Any:
    """Likewise. Clipped, so that one row that is certain and wrong leaves the mean finite."""
    return -np.log(np.clip(probability, EPSILON, 1 - EPSILON))


def _mean_loss(levels: Levels, loss: Callable[[Array], Array]) -> Any:
    p = levels.scores.astype(np.float64)
    total = _dot(levels.pos, loss(p)) + _dot(levels.neg, loss(1 - p))
    return total / (levels.positives + levels.negatives)


def _loss_gradient(levels: Levels, value: float, _: Array, loss: Callable[[Array], Array]) -> Any:
    p, total = levels.scores.astype(np.float64), levels.positives + levels.negatives
    return (loss(np.column_stack([p, 1 - p])) - value) / total


def _squared_errors(given: Array, every: Array) -> Any:
    """Added up over the classes, as in Brier's paper, so that it reaches 2."""
    return np.einsum("kn,kn->n", every, every, dtype=np.float64) - given**2 + squared_error(given)


@register(
    RowMetric,
    "minimize",
    gradient=partial(_loss_gradient, loss=squared_error),
    losses=_squared_errors,
)
def brier(levels: Levels) -> Any:
    return _mean_loss(levels, squared_error)


@register(
    RowMetric,
    "minimize",
    (0.0, np.inf),
    gradient=partial(_loss_gradient, loss=negative_log),
    losses=lambda given, every: negative_log(given),
)
def log_loss(levels: Levels) -> Any:
    return _mean_loss(levels, negative_log)


def top_k_accuracy(name: str, k: int) -> RowMetric:
    """The share of rows whose true class is among the k likeliest. Ties share the places left."""

    return RowMetric(
        name, _refused, "maximize", (0.0, 1.0), gradient=_refused, losses=partial(_in_top, k=k)
    )


def _refused(*_: Any) -> Any:
    raise InputError("top_k_accuracy is for more than two classes, from their probabilities.")


def _in_top(given: Array, every: Array, k: int) -> Any:
    last = np.partition(every, place := max(len(every) - k, 0), axis=0)[place]
    share = (k - np.sum(every > last, axis=0)) / np.sum(every == last, axis=0)
    return np.where(given == last, np.minimum(share, 1), given > last)
