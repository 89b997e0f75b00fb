"""The metrics that take scores at their word, as risks: calibration and net benefit."""

from functools import partial
from typing import Any

import numpy as np

from cutline._metrics.areas import EPSILON
from cutline._metrics.formulas import register
from cutline._metrics.levels import Levels
from cutline._metrics.metric import RiskMetric
from cutline._types import Array

_STEPS = 100
_GROUPS = 10
# The usual width of the log odds. Were a spline scaled to one knot far out, as at a risk of exactly
# 1, its columns would be so small among the other rows that a ridge would flatten them.
_SPAN = 8.0
_ANY = -np.inf, np.inf


def logit(probability: Any) -> Any:
    """Finite, as in the log loss."""
    p = np.clip(np.asarray(probability, np.float64), EPSILON, 1 - EPSILON)
    return np.log(p / (1 - p))


def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


def information(rows: Array, log_odds: Array, columns: Array) -> Array:
    spread = rows * expit(log_odds) * expit(-log_odds)
    return np.asarray((columns * spread[..., None, :]) @ columns.T)


def fit(
    pos: Array, neg: Array, columns: Array, offset: Any = 0.0, ridge: Any = 0.0, start: Any = 0.0
) -> Array:
    """The coefficient of each column, for each of a stack; NaN where they do not settle.

    `ridge` is the precision of a normal prior at 0, for each coefficient.
    """
    shape = *pos.shape[:-1], len(columns)
    found, step, least = np.zeros(shape) + start, np.zeros(shape), np.full((*shape[:-1], 1), np.inf)
    prior, rows = ridge * np.eye(len(columns)), pos + neg
    for _ in range(_STEPS):
        trial = found + step
        log_odds = offset + trial @ columns
        # One exponential serves the loss, its slope and its curvature.
        small = np.exp(-np.abs(log_odds))
        likelier, positive = 1 / (1 + small), log_odds > 0
        losses = rows * np.log1p(small) + np.where(positive, neg, -pos) * log_odds
        loss = losses.sum(axis=-1, keepdims=True) + (ridge * trial**2).sum(-1, keepdims=True) / 2
        missed = np.where(positive, pos * small - neg, pos - neg * small) * likelier
        score = missed @ columns.T - ridge * trial
        curvature = (columns * (rows * small * likelier**2)[..., None, :]) @ columns.T
        inverse = np.linalg.pinv(np.nan_to_num(curvature) + prior)
        newton = (inverse @ score[..., None])[..., 0]
        newton /= np.maximum(np.abs(newton).max(axis=-1, keepdims=True) / 10, 1)
        # A step that overshoots is halved.
        better = loss <= least * (1 + 1e-12)
        found, least = np.where(better, trial, found), np.where(better, loss, least)
        step = np.where(better, newton, step / 2)
        # What is left after one of Newton's steps is about its square.
        tolerance = np.where(better, 1e-6, 1e-9) * (1 + np.abs(found))
        if not (moving := np.abs(step) > tolerance).any():
            break
    return np.where(moving.any(axis=-1, keepdims=True), np.nan, found + step)


def spline(x: Array, knots: Array) -> Array:
    """The columns of a curve that is cubic between the knots and straight beyond them."""
    x, knots = ((each - knots[0]) / min(np.ptp(knots), _SPAN) for each in (x, knots))
    cubes = np.maximum(x - knots[:, None], 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return np.array([np.ones(len(x)), x, *(slopes[:-1] - slopes[-1])])


def _finite(levels: Levels) -> Array:
    """A regression on the log odds leaves out the risks of 0 and 1, where those are infinite."""
    return np.asarray((levels.scores > 0) & (levels.scores < 1))


def _rows(levels: Levels) -> Array:
    return np.asarray((levels.pos + levels.neg) * _finite(levels))


def _residuals(levels: Levels, log_odds: Array) -> Array:
    """Of a positive and of a negative."""
    return np.column_stack([expit(-log_odds) * _finite(levels), -expit(log_odds) * _finite(levels)])


def _ratio_gradient(levels: Levels, value: float, _: Array) -> Any:
    risks = levels.scores.astype(np.float64)
    return ([1, 0] - value * risks[:, None]) / ((levels.pos + levels.neg) @ risks)


@register(
    RiskMetric,
    "minimize",
    (0.0, np.inf),
    ideal=1.0,
    ratio=True,
    gradient=_ratio_gradient,
    undefined="every risk is 0",
)
def oe_ratio(levels: Levels) -> Any:
    """The positives observed, over those that the risks lead one to expect."""
    return levels.positives / ((levels.pos + levels.neg) @ levels.scores.astype(np.float64))


def _intercept_gradient(levels: Levels, value: float, _: Array) -> Any:
    log_odds = logit(levels.scores) + value
    ones = np.ones((1, len(log_odds)))
    return _residuals(levels, log_odds) / information(_rows(levels), log_odds, ones)


def _intercept_se(levels: Levels) -> float:
    log_odds = logit(levels.scores) + calibration_intercept(levels)
    ones = np.ones((1, len(log_odds)))
    return float(information(_rows(levels), log_odds, ones)[0, 0] ** -0.5)


@register(
    RiskMetric, "minimize", _ANY, ideal=0.0, gradient=_intercept_gradient, model_se=_intercept_se
)
def calibration_intercept(levels: Levels) -> Any:
    """What the log odds lack, with their slope held at 1."""
    pos, neg = levels.pos * _finite(levels), levels.neg * _finite(levels)
    both = pos.any(axis=-1, keepdims=True) & neg.any(axis=-1, keepdims=True)
    found = fit(pos * both, neg * both, np.ones((1, len(levels.scores))), logit(levels.scores))
    return np.where(both, found, np.nan)[..., 0]


def _line(levels: Levels, slope: float = 0.0) -> tuple[Array, Array]:
    """The columns of a regression on the log odds, and their coefficients. `slope` is a guess."""
    x, pos, neg = logit(levels.scores), levels.pos * _finite(levels), levels.neg * _finite(levels)
    highest, lowest = (
        [
            np.max(np.where(side > 0, sign * x, -np.inf), axis=-1, initial=-np.inf)
            for side in (pos, neg)
        ]
        for sign in (1, -1)
    )
    overlap = ((highest[0] > -lowest[1]) & (highest[1] > -lowest[0]))[..., None]
    columns = np.array([np.ones(len(x)), x])
    found = fit(pos * overlap, neg * overlap, columns, start=np.nan_to_num([0, slope]))
    return columns, np.where(overlap, found, np.nan)


def _slope_gradient(levels: Levels, value: float, _: Array) -> Any:
    columns, coefficients = _line(levels, value)
    log_odds = coefficients @ columns
    (total, first), (_, second) = information(_rows(levels), log_odds, columns)
    leverage = (columns[1] - first / total) / (second - first**2 / total)
    return _residuals(levels, log_odds) * leverage[:, None]


def _slope_se(levels: Levels) -> float:
    columns, coefficients = _line(levels)
    (total, first), (_, second) = information(_rows(levels), coefficients @ columns, columns)
    return float((second - first**2 / total) ** -0.5)


def _slope_shortfall(levels: Levels, value: float, weights: Array) -> float:
    """Where a few confident errors hold the slope down, it is its inverse that follows their
    number, so that fewer of them would raise it by more than their influences say."""
    pulls = _slope_gradient(levels, value, weights) * weights
    rows = np.column_stack([levels.pos, levels.neg]) / weights
    variance, third = (np.sum(rows * pulls**k) for k in (2, 3))
    reach = min(2 * np.sqrt(variance), value / 2)
    return float(-(reach**2) / (value - reach) * min(4 * third**2 / variance**3, 1) * (value > 0))


@register(
    RiskMetric,
    "minimize",
    _ANY,
    ideal=1.0,
    optimism=_slope_shortfall,
    luck=0.0,
    chance=0.0,
    model_se=_slope_se,
    gradient=_slope_gradient,
    undefined="the risks of the two classes do not overlap, or are all the same",
)
def calibration_slope(levels: Levels) -> Any:
    """Under 1, the risks are too extreme."""
    return _line(levels)[1][..., 1]


def decile_cuts(levels: Levels) -> Array:
    """The eleven cuts around the groups. Equal scores stay together, so some groups are empty."""
    rows = levels.tp + levels.fp
    total, steps = float(rows[-1]), np.arange(1, _GROUPS)
    # Where the totals count rows, an edge is the score of one of them, as in scikit-learn.
    edges = steps * total / _GROUPS * (1 - 1e-12)
    if rows.dtype.kind == "i" or not (rows % 1).any():
        edges = ((total - 1) * steps // _GROUPS).astype(rows.dtype)
    below = (rows[-1] - rows[:0:-1]).searchsorted(edges[::-1], "right")
    return np.array([0, *(len(levels.scores) - below), len(levels.scores)])


def deciles(levels: Levels) -> Array:
    """Each level's group, from 0 for the lowest risks."""
    return np.arange(_GROUPS)[::-1].repeat(np.diff(decile_cuts(levels)))


def _excess(levels: Levels) -> tuple[Array, Array]:
    """Each level's group, and each group's positives beyond those expected."""
    group, pos = deciles(levels), levels.pos
    return group, np.bincount(
        group, pos - (pos + levels.neg) * levels.scores.astype(np.float64), _GROUPS
    )


def _ece_gradient(levels: Levels, value: float, _: Array) -> Any:
    group, excess = _excess(levels)
    errors = np.where(excess < 0, -1, 1)[group, None] * (
        [1, 0] - levels.scores.astype(np.float64)[:, None]
    )
    return (errors - value) / (levels.positives + levels.negatives)


def _variances(levels: Levels, weights: Array) -> tuple[Array, Array]:
    """Of each level's positives about those expected: as it was seen, and as the risks claim."""
    p, pos, neg = levels.scores.astype(np.float64), levels.pos, levels.neg
    seen = weights[0] * pos * (1 - p) ** 2 + weights[1] * neg * p**2
    return seen, (pos + neg) * p * (1 - p) * (weights[0] * (1 - p) + weights[1] * p)


def _noise_as_error(levels: Levels, value: float, weights: Array) -> float:
    """A calibrated group is off by √(2 / π) standard errors on average, and that counts as
    error."""
    group, excess = _excess(levels)
    se = np.sqrt(np.maximum(*(np.bincount(group, x, _GROUPS) for x in _variances(levels, weights))))
    noise = np.sum(se, where=np.abs(excess) < 4 * se)
    return float(np.sqrt(2 / np.pi) * noise / (levels.positives + levels.negatives))


def _regrouping(levels: Levels, tops: Array) -> float:
    """A bin's rows may lie anywhere in it, and those of one at an edge in either group."""
    rows, group = levels.pos + levels.neg, deciles(levels)
    at_edge = (np.diff(group, prepend=_GROUPS - 1) != 0) & (tops > levels.scores)
    return float(rows @ (tops - levels.scores + 2 * at_edge) / rows.sum())


@register(
    RiskMetric,
    "minimize",
    gradient=_ece_gradient,
    optimism=_noise_as_error,
    luck=0.3,
    binning=_regrouping,
)
def ece(levels: Levels) -> Any:
    """The mean gap between the share of positives and the mean risk, in ten groups of rows."""
    errors = levels.each(lambda one: np.abs(_excess(one)[1]).sum())
    return errors / (levels.positives + levels.negatives)


def _smoothed(levels: Levels) -> tuple[Array, Array]:
    """Least squares on a spline with knots at the odd deciles: its columns, made orthonormal over
    the rows, and by level the curve's distance above the diagonal."""
    p, rows = levels.scores.astype(np.float64), levels.pos + levels.neg
    knots = np.unique(p[decile_cuts(levels)[1::2].clip(max=len(p) - 1)].round(9))
    columns = spline(p, knots if len(knots) > 1 else np.array([0.0, 1.0]))
    # Through the QR factor, since the normal equations would lose half of the digits.
    _, sizes, axes = np.linalg.svd(np.linalg.qr((columns * np.sqrt(rows)).T, "r"), False)
    kept = sizes > 1e-9 * sizes[0]
    columns = axes[kept] @ columns / sizes[kept, None]
    return columns, columns @ (levels.pos - rows * p) @ columns


def _ici_gradient(levels: Levels, value: float, _: Array) -> Any:
    (columns, distance), rows = _smoothed(levels), levels.pos + levels.neg
    pull = columns @ (rows * np.where(distance < 0, -1, 1)) @ columns
    residuals = [1, 0] - (levels.scores + distance)[:, None]
    return ((np.abs(distance) - value)[:, None] + pull[:, None] * residuals) / rows.sum()


def _noise_as_distance(levels: Levels, value: float, weights: Array) -> float:
    (columns, distance), rows = _smoothed(levels), levels.pos + levels.neg
    covariance = ((columns * each) @ columns.T for each in _variances(levels, weights))
    se = np.sqrt(np.maximum(*(np.sum(columns * (x @ columns), axis=0) for x in covariance)))
    return float(np.sqrt(2 / np.pi) * np.average(se * (np.abs(distance) < 2 * se), weights=rows))


def _refitting(levels: Levels, tops: Array) -> float:
    """A row may lie anywhere in its bin, which moves both its own risk and the knots."""
    return float(
        2 * np.average((tops - levels.scores) ** 2, weights=levels.pos + levels.neg) ** 0.5
    )


@register(
    RiskMetric,
    "minimize",
    gradient=_ici_gradient,
    optimism=_noise_as_distance,
    # One smooth curve has few pieces, so its noise does not average out as that of ten groups does.
    luck=1.0,
    binning=_refitting,
)
def ici(levels: Levels) -> Any:
    """The mean distance of the risks from the smooth calibration curve."""

    def of_one(one: Levels) -> float:
        rows = one.pos + one.neg
        return min(np.abs(_smoothed(one)[1]) @ rows / rows.sum(), 1) if rows.any() else np.nan

    return levels.each(of_one)


def _benefit(levels: Levels, risk: float) -> Any:
    tp, fp, fn, tn = levels.counts(levels.cut(risk))
    return (tp - fp * risk / (1 - risk)) / (tp + fp + fn + tn)


def _benefit_gradient(levels: Levels, value: float, _: Array, risk: float) -> Any:
    treated = np.arange(len(levels.scores)) < levels.cut(risk)
    gains = np.outer(treated, [1, -risk / (1 - risk)])
    return (gains - value) / (levels.positives + levels.negatives)


def net_benefit(name: str, risk: float) -> RiskMetric:
    """For each row: the positives treated, less the negatives treated times the risk's odds."""
    formula, gradient = partial(_benefit, risk=risk), partial(_benefit_gradient, risk=risk)
    bounds = -risk / (1 - risk), 1.0
    unseen = -bounds[0], 1.0
    return RiskMetric(
        name, formula, "maximize", bounds, gradient=gradient, unseen=unseen, takes_labels=True
    )
