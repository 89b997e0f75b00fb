"""How often rows are positive, by the risk that a model gave them."""

import math
from typing import NamedTuple

import numpy as np

from cutline._core.levels import Levels
from cutline._core.logistic import expit, fit, information, logit
from cutline._core.noise import wilson
from cutline._core.risks import deciles
from cutline._inference.distributions import Scale, critical
from cutline._inference.ranked import ClassWeighting, Ranked
from cutline._inference.resampling import coarse_cuts
from cutline._kernels.counting import count_pairs, tally
from cutline._types import Array

_POINTS = 101
# The curve ends where this share of the rows lies beyond, with the two classes weighing alike.
_TAIL = 0.005
# Keeps a stretch that has only one class from bending the curve without end.
_RIDGE = 1e-3


class Calibration(NamedTuple):
    risk: Array
    observed: Array
    low: Array
    high: Array


def grouped(levels: Levels, sizes: tuple[float, float], level: float) -> Calibration:
    """In the ten groups of the ECE, or at each score if there are no more."""
    scores, tp, fp = levels
    group = np.arange(len(scores))[::-1] if len(scores) <= 10 else deciles(levels)
    rows, scores = levels.pos + levels.neg, scores.astype(np.float64)
    totals, positives, expected = (np.bincount(group, x) for x in (rows, levels.pos, rows * scores))
    observed, risk = (each[totals > 0] / totals[totals > 0] for each in (positives, expected))
    hit, miss = (t[-1] / size if t[-1] else 1.0 for t, size in zip((tp, fp), sizes, strict=True))
    size = totals[totals > 0] / (hit * (1 - observed) + miss * observed)
    return Calibration(risk, observed, *wilson(observed, size, critical(level)))


def smooth(ranked: Ranked, level: float, prevalence: float | None) -> Calibration:
    """Logistic regression on a natural spline of the log odds, with a band that holds all along.

    With ten scores or fewer, or no overlap to fit, it is the groups, whose intervals hold at once.
    """
    levels, sizes = ranked.levels, ranked.effective_sizes()
    balanced = (levels.tp / levels.positives + levels.fp / levels.negatives)[1:] / 2
    count = 3 if min(sizes) < 100 else 4 if min(sizes) < 500 else 5
    shares = [1 - _TAIL, *np.linspace(0.95, 0.05, count), _TAIL]
    x = logit(levels.scores)
    first, *knots, last = x[np.minimum(balanced.searchsorted(shares), len(x) - 1)]
    mixed = (
        levels.tp[levels.fp.searchsorted(0, "right") - 1] < levels.positives
        and levels.fp[levels.tp.searchsorted(0, "right") - 1] < levels.negatives
    )
    if len(x) <= 10 or not mixed or len(distinct := np.unique(knots)) < 2:
        strict = 1 - (1 - level) / min(len(x), 10)
        return grouped(levels.at_prevalence(prevalence), sizes, strict)

    rows, cuts = levels.pos + levels.neg, coarse_cuts(levels)
    rough, unit = levels.coarsened(cuts), ranked.design.effective
    pos, neg = (
        each * (scale := unit.effective_rows / unit.totals) for each in (rough.pos, rough.neg)
    )
    columns = _spline(np.add.reduceat(rows * x, cuts[:-1]) / (rough.pos + rough.neg), distinct)
    ridge = _RIDGE * (np.arange(len(columns)) > 1)
    coefficients = fit(pos, neg, columns, ridge=ridge)
    log_odds = np.nan_to_num(coefficients) @ columns
    inverse = np.linalg.pinv(information(pos + neg, log_odds, columns) + np.diag(ridge))
    residuals = np.column_stack([expit(-log_odds), -expit(log_odds)]).ravel()
    pulls = _pulls(ranked, cuts, inverse @ columns.repeat(2, axis=1) * residuals * scale)

    risks = np.linspace(expit(first), expit(last), _POINTS)
    at = _spline(logit(risks), distinct)
    # The sandwich allows for weights and clusters, and the model's own variance for few positives.
    variance = np.maximum(*(np.sum(at * (each @ at), axis=0) for each in (pulls, inverse)))
    degrees = max(min(ranked.strata.effective_units) - 1, 1)
    reach = _along(_spline(np.linspace(first, last, _POINTS), distinct), inverse, level, degrees)
    on, off = ClassWeighting(prevalence).weights(levels.positives, levels.negatives)
    middle, reach = coefficients @ at + np.log(on / off), reach * np.sqrt(variance)
    return Calibration(risks, *expit(np.array([middle, middle - reach, middle + reach])))


def _spline(x: Array, knots: Array) -> Array:
    """Cubic between the knots and straight beyond them."""
    x, knots = ((each - knots[0]) / np.ptp(knots) for each in (x, knots))
    cubes = np.maximum(x - knots[:, None], 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
    return np.array([np.ones(len(x)), x, *(slopes[:-1] - slopes[-1])])


def _pulls(ranked: Ranked, cuts: Array, influences: Array) -> Array:
    """The coefficients' covariance, from the influence on them of a row in each coarse cell."""
    design, cell, size = ranked.design, ranked.coarse_cells(cuts), influences.shape[1]
    if design.cluster is None:
        return np.asarray(influences * tally(cell, design.square, size) @ influences.T)
    cell, cluster, total = count_pairs(cell, design.cluster, design.total, size, design.units)
    sums = np.array([np.bincount(cluster, each[cell] * total) for each in influences])
    sums *= design.deletion * design.sample_correction
    return np.asarray(sums @ sums.T)


def _along(basis: Array, covariance: Array, level: float, degrees: float) -> float:
    """The critical value for a whole curve. It leaves its band either at the start or by crossing
    the edge, which it does about as often as its standardised error turns."""
    products = basis.T @ covariance @ basis
    spread = np.sqrt(products.diagonal())
    turns = np.arccos(np.clip(products.diagonal(1) / (spread[1:] * spread[:-1]), -1, 1)).sum()
    z = np.geomspace(0.1, 300, 4000)
    crossing = turns / math.pi * (1 + z**2 / degrees) ** (-degrees / 2)
    return float(z[np.argmax(Scale(degrees=degrees).p(z) + crossing <= 1 - level)])
