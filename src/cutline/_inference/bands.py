"""Simultaneous bands around one curve."""

import math
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import critical
from cutline._metrics.levels import Levels
from cutline._metrics.noise import wilson
from cutline._types import Array

_ANGLES = np.linspace(0, math.pi / 2, 9)[:, None]


def _simultaneous_critical(level: float, size: float) -> float:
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
    z = _simultaneous_critical((1 + level) / 2, min(sizes))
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
    odds_reach = 0 if prevalence else critical(level) ** 2 * (1 / sizes[0] + 1 / sizes[1])
    middle = np.log(np.maximum(fpr[tpr.searchsorted(recall - 1e-12)], most * 1e-3))
    ends = [
        middle + s * np.sqrt((np.log(e) - middle) ** 2 + odds_reach)
        for s, e in ((1, most), (-1, least))
    ]
    low, high = (1 / (1 + np.exp(end) * (1 - share) / (share * recall)) for end in ends)
    return {"roc": roc, "pr": Band(recall, low, high)}


def _filled(tpr: Array, fpr: Array) -> tuple[Any, Any]:
    """The curve's corners, and points along the straight stretches that ties make."""
    along = np.union1d(tpr + fpr, np.linspace(0, 2, 401))
    return np.interp(along, tpr + fpr, tpr), np.interp(along, tpr + fpr, fpr)
