"""How often rows are positive, by the risk that a model gave them."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.curve import Curve
from cutline._inference.distributions import Scale, critical
from cutline._inference.methods.resampling import coarse_cuts
from cutline._inference.samples.ranked import ClassWeighting, Ranked
from cutline._kernels import level_loops, threads
from cutline._kernels.counting import count_pairs
from cutline._metrics.levels import Levels
from cutline._metrics.noise import wilson
from cutline._metrics.risks import decile_cuts, expit, fit, information, logit, spline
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


def grouped(
    levels: Levels, sizes: tuple[float, float], level: float, cuts: Array | None = None
) -> Calibration:
    """By default in the ten groups of the ECE, or at each score if there are no more."""
    if cuts is None:
        count = len(levels.scores)
        cuts = np.arange(count + 1) if count <= 10 else np.unique(decile_cuts(levels))
    rough, risk = levels.coarsened(cuts), _means(levels, cuts, np.float64)[::-1]
    totals = (rough.pos + rough.neg)[::-1]
    observed, risk, totals = (x[totals > 0] for x in (rough.pos[::-1] / totals, risk, totals))
    sides = zip((levels.positives, levels.negatives), sizes, strict=True)
    hit, miss = (total / size if total else 1.0 for total, size in sides)
    size = totals / (hit * (1 - observed) + miss * observed)
    return Calibration(risk, observed, *wilson(observed, size, critical(level)))


def _means(levels: Levels, cuts: Array, function: Callable[[Array], Any]) -> Array:
    """Of a function of the score, over the rows between each two ascending cuts."""

    def mean(part: slice) -> Any:
        ends = slice(part.start, part.stop + 1)
        rows = np.diff(levels.tp[ends] + levels.fp[ends])
        return np.sum(rows * function(levels.scores[part])) / rows.sum()

    return np.array(threads.each(mean, list(starmap(slice, pairwise(cuts))), len(levels.scores)))


def smooth(curve: Curve, level: float, prevalence: float | None, inflation: float) -> Calibration:
    """Logistic regression on a natural spline of the log odds, with a band that holds all along.

    With ten scores or fewer, or no overlap to fit, it is the groups, whose intervals hold at once.
    """
    ranked, levels, sizes = curve.ranked, curve.levels, curve.deflated(inflation)
    (scores, tp, fp), cuts = levels, coarse_cuts(levels)

    def knots(count: int, tail: float) -> Array:
        places = np.empty(count, np.int64)
        level_loops.cuts_along(tp, fp, np.linspace(tail, 1 - tail, count), places)
        return np.unique(logit(scores[np.maximum(places - 1, 0)]))

    count = max(int(1.6 * min(sizes) ** 0.2), 3)
    mixed = all(a[b.searchsorted(b[0], "right") - 1] < a[-1] for a, b in ((tp, fp), (fp, tp)))
    if len(scores) <= 10 or not mixed or len(knots(count, 0.05)) < 2:
        strict = 1 - (1 - level) / min(len(scores), 10)
        return grouped(levels.at_prevalence(prevalence), sizes, strict)
    first, last = expit(knots(2, _TAIL))
    risks = np.linspace(first, last, _POINTS)
    fitted = partial(_fitted, ranked, cuts, _means(levels, cuts, logit))
    stiff, _, _ = fitted(knots(count, 0.05), logit(risks), level)
    # A curve that is smooth enough to read can miss bends, so the band is that of a suppler one.
    # Where the rows show such a bend, the supple curve is drawn in its place.
    supple, se, z = fitted(knots(2 * count, 2 * _TAIL), logit(risks), level)
    se *= inflation**0.5
    middle = supple if (np.abs(stiff - supple) > critical(level) * se).any() else stiff
    low, high = supple - z * se, supple + z * se
    on, off = ClassWeighting(prevalence).weights(levels.positives, levels.negatives)
    return Calibration(risks, *expit(np.array([middle, low, high]) + np.log(on / off)))


def _fitted(
    ranked: Ranked, cuts: Array, means: Array, knots: Array, at: Array, level: float
) -> tuple[Array, Array, float]:
    """The log odds at some points, from their means between cuts; their standard errors; and how
    many of those make a band."""
    levels, whole = ranked.levels, ranked.design.effective
    rough, scale = levels.coarsened(cuts), whole.effective_rows / whole.totals
    pos, neg, columns = rough.pos * scale, rough.neg * scale, spline(means, knots)
    ridge = _RIDGE * (np.arange(len(columns)) > 1)
    coefficients = fit(pos, neg, columns, ridge=ridge)
    log_odds = np.nan_to_num(coefficients) @ columns
    inverse = np.linalg.pinv(information(pos + neg, log_odds, columns) + np.diag(ridge))
    residuals = np.column_stack([expit(-log_odds), -expit(log_odds)]).ravel()
    pulls = _pulls(ranked, cuts, inverse @ columns.repeat(2, axis=1) * residuals * scale)
    basis, evenly = spline(at, knots), spline(np.linspace(at[0], at[-1], _POINTS), knots)
    # The sandwich allows for weights and clusters, and the model's own variance for few positives.
    variance = np.maximum(*(np.sum(basis * (each @ basis), axis=0) for each in (pulls, inverse)))
    degrees = max(min(ranked.by_class.effective_units) - 1, 1)
    return coefficients @ basis, np.sqrt(variance), _along(evenly, inverse, level, degrees)


def _pulls(ranked: Ranked, cuts: Array, influences: Array) -> Array:
    """The coefficients' covariance, from the influence on them of a row in each coarse cell."""
    if (design := ranked.design).cluster is None:
        return np.asarray(influences * ranked.coarse_squares(cuts) @ influences.T)
    cell, size = ranked.coarse_cells(cuts), influences.shape[1]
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
