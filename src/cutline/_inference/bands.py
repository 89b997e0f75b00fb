"""Simultaneous bands: around one curve, and around the gap between two."""

import math
from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Levels
from cutline._inference.intervals import quantile, wilson
from cutline._inference.ranked import Ranked
from cutline._inference.sample import Sample
from cutline._kernels.counting import tally
from cutline._types import Array

# Two curves are compared where (fpr + tpr) / 2 takes these values. Unlike fpr alone, that rises
# along every part of a curve, so the comparison is as steady on steep parts as on flat ones.
_STATIONS = np.linspace(0, 1, 26)
_ANGLES = np.linspace(0, math.pi / 2, 9)[:, None]


class Stations(NamedTuple):
    """The rows' influences on a curve's recall at each station."""

    zone: Array
    """Each entry's row in `influence`."""
    influence: Array
    step: Array
    """The squared influence of one more row, which sets a floor under the variance."""


def stations(ranked: Ranked, sizes: Array) -> Stations:
    """Walk along a curve. `sizes` are the effective numbers of negatives and of positives."""
    levels = ranked.levels
    totals = np.array([levels.positives, levels.negatives])
    along = levels.tp * (0.5 / totals[0]) + levels.fp * (0.5 / totals[1])
    after = along.searchsorted(_STATIONS[1:-1])
    cuts = np.unique(np.concatenate([[0, len(along) - 1], after - 1, after]))
    along = along[cuts]
    tpr = np.interp(_STATIONS, along, levels.tp[cuts] / totals[0])
    rates = np.array([tpr, 2 * _STATIONS - tpr])[:, 1:-1]
    # How much of the curve's advance here is upwards decides which class's noise matters.
    steep = (tpr[2:] - tpr[:-2]) / (4 * _STATIONS[1])
    pull = np.array([1 - steep, -steep])
    # Rows that tie across a station count as flagged in part.
    width = np.maximum(np.diff(along), 1e-300)[:, None]
    flagged = np.minimum(np.maximum((_STATIONS[1:-1] - along[:-1, None]) / width, 0), 1)
    influence = (flagged[:, None] - rates) * (pull / totals[:, None])
    step = ((pull / sizes[::-1, None]) ** 2).sum(axis=0)
    return Stations(ranked.zones(cuts), influence.reshape(-1, len(step)), step)


def noise(a: Stations, b: Stations, sample: Sample, level: float) -> Array:
    """How far apart chance may put two curves at each station, at all of them at once."""
    if sample.class_units.min() < 2:
        return np.full(len(a.step), math.inf)
    level = 1 - (1 - level) / len(a.step)
    if sample.cluster is None:
        shape = len(a.influence), len(b.influence)
        joint = tally(a.zone * shape[1] + b.zone, sample.square, math.prod(shape)).reshape(shape)
        variance = joint.sum(axis=1) @ a.influence**2 + joint.sum(axis=0) @ b.influence**2
        variance -= 2 * (a.influence * (joint @ b.influence)).sum(axis=0)
    else:
        pairs = zip(a.influence.T, b.influence.T, strict=True)
        variance = np.array([sample.spread(u[a.zone] - v[b.zone]).variance for u, v in pairs])
    z = quantile(level, max(sample.sizes.min() - 1, 1))
    return np.asarray(z * np.sqrt(np.maximum(variance, 0) + (a.step + b.step) / 2))


def recalls(levels: Levels, tops: Array | None = None) -> tuple[Array, Array]:
    """The least and greatest recall at each station. They differ inside a bin of several scores,
    where the curve may take any path. `tops` are the bins' highest scores."""
    at, (positives, negatives) = 2 * _STATIONS[1:-1], (levels.positives, levels.negatives)
    after = (levels.tp / positives + levels.fp / negatives).searchsorted(at)
    ends = np.array([after - 1, after])
    (left, right), (bottom, top) = levels.fp[ends] / negatives, levels.tp[ends] / positives
    straight = bottom + (top - bottom) * (at - bottom - left) / (top + right - bottom - left)
    if tops is None:
        return straight, straight
    mixed = tops[after - 1] > levels.scores[after - 1]
    least, most = np.maximum(bottom, at - right), np.minimum(top, at - left)
    return np.where(mixed, least, straight), np.where(mixed, most, straight)


def shown_dominance(a: tuple[Array, Array], b: tuple[Array, Array], reach: Array) -> str:
    """From `recalls` and `noise`, who is ahead somewhere: "a", "b", "cross" or "undecided"."""
    ahead, behind = (a[0] - b[1] > reach).any(), (b[0] - a[1] > reach).any()
    return "cross" if ahead and behind else "a" if ahead else "b" if behind else "undecided"


def effective_sizes(ranked: Ranked, sample: Sample) -> tuple[float, float]:
    """How many independent rows the positives, and the negatives, are worth to a curve."""
    levels, sizes = ranked.levels, []
    for k, running in enumerate((levels.tp, levels.fp)):
        if sample.cluster is None and sample.total is sample.count:
            sizes.append(float(running[-1]))
            continue
        member = ranked.cell % 2 == k
        weights = (1.0 if each is None else each for each in (sample.total, sample.square))
        total, square = (np.sum(member * each) for each in weights)
        size = total**2 / square
        if sample.cluster is not None and total:
            for cut in running.searchsorted(np.linspace(0.1, 0.9, 5) * running[-1]):
                rate = running[cut] / total
                variance = sample.spread(member * ((ranked.cell < 2 * cut) - rate) / total).variance
                size = min(size, rate * (1 - rate) / variance) if variance > 1e-20 else size
        sizes.append(float(size))
    return sizes[0], sizes[1]


def _wandering(level: float, size: float) -> float:
    """How far a standardised empirical distribution strays anywhere (Miller and Siegmund, 1982)."""
    span, z = 2 * math.log(max(size, 2)), np.linspace(1.5, 9, 1501)
    chance = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) * (4 / z + (z - 1 / z) * span)
    return float(z[np.argmax(chance <= 1 - level)])


class Band(NamedTuple):
    """The least and greatest y that the true curve takes at each x."""

    x: Array
    low: Array
    high: Array


def curve_bands(
    levels: Levels, sizes: tuple[float, float], level: float, prevalence: float | None
) -> dict[str, Band]:
    """Bands for the ROC curve (recall by fpr) and the precision-recall curve (by recall).

    Each point of the ROC curve gets an ellipse whose axes are Wilson intervals, at a critical
    value that holds for all thresholds at once. The band is what the ellipses sweep.
    """
    # Half of the allowance goes to the skew of counts as small as those at a curve's ends.
    z = _wandering((1 + level) / 2, min(sizes))
    tpr, fpr = _filled(levels.tp / levels.positives, levels.fp / levels.negatives)
    ups, rights = wilson(tpr, sizes[0], z), wilson(fpr, sizes[1], z)
    edges = []
    for side in (0, 1):
        x = (fpr + (rights[1 - side] - fpr) * np.cos(_ANGLES)).ravel().clip(0, 1)
        y = (tpr + (ups[side] - tpr) * np.sin(_ANGLES)).ravel().clip(0, 1)
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
        edges.append(
            (x, np.maximum.accumulate(y) if side else np.minimum.accumulate(y[::-1])[::-1])
        )
    grid = np.linspace(0, 1, 201)
    at = np.unique(np.concatenate([grid, np.geomspace(1e-4, 0.05, 30)]))
    roc = Band(at, np.interp(at, *edges[0], left=0), np.interp(at, *edges[1], right=1))

    recall = grid[1:]
    (x_low, y_low), (x_high, y_high) = edges
    most = np.append(x_low, 1)[y_low.searchsorted(recall, "right")]
    least = np.append(0, x_high)[y_high.searchsorted(recall - 1e-12)]
    share = prevalence or levels.positives / (levels.positives + levels.negatives)
    # Unless it is assumed, the prevalence is uncertain too. Both errors add on the log-odds scale.
    doubt = 0 if prevalence else quantile(level) ** 2 * (1 / sizes[0] + 1 / sizes[1])
    middle = np.log(np.maximum(fpr[tpr.searchsorted(recall - 1e-12)], most * 1e-3))
    ends = [
        middle + s * np.sqrt((np.log(e) - middle) ** 2 + doubt) for s, e in ((1, most), (-1, least))
    ]
    low, high = (1 / (1 + np.exp(end) * (1 - share) / (share * recall)) for end in ends)
    return {"roc": roc, "pr": Band(recall, low, high)}


def _filled(tpr: Array, fpr: Array) -> tuple[Any, Any]:
    """The curve's corners, and points along the straight stretches that ties make."""
    along = np.union1d(tpr + fpr, np.linspace(0, 2, 401))
    return np.interp(along, tpr + fpr, tpr), np.interp(along, tpr + fpr, fpr)
