"""`A@B:x`: a metric of counts at the threshold where another reaches a limit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cutline._metrics.levels import Counts, Levels
from cutline._metrics.metric import CountMetric, ScoreMetric
from cutline._metrics.noise import gradient, wilson
from cutline._types import Array

# The spread of the threshold is judged at 95%, whatever the level.
_Z = 1.96
# With no more thresholds than this within reach, the curve is a staircase there.
_STEPS = 3
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)[:, None]


class Limit(NamedTuple):
    """What is held at x, in terms of the share that is flagged of some rows."""

    sides: tuple[int, int]
    """1 for each of the positives and the negatives that are among those rows."""
    at_least: bool
    """Whether that share must reach the limit, and not stay within it."""
    complement: bool = False
    """Whether x is the share that is not flagged."""
    counted: bool = False
    """Whether x is a number of rows."""


LIMITS = {
    **dict.fromkeys(("recall", "sensitivity", "tpr"), Limit((1, 0), True)),
    "fnr": Limit((1, 0), True, complement=True),
    **dict.fromkeys(("specificity", "tnr"), Limit((0, 1), False, complement=True)),
    "fpr": Limit((0, 1), False),
    "flagged": Limit((1, 1), False),
    "top": Limit((1, 1), False, counted=True),
}


class _Point(NamedTuple):
    metric: CountMetric
    limit: Limit
    x: float

    def _shares(self, levels: Levels) -> tuple[Array, Any, Any]:
        """The share at each cut, its limit, and the rows that it is of."""
        flagged = self.limit.sides[0] * levels.tp + self.limit.sides[1] * levels.fp
        total = flagged[..., -1:].astype(np.float64)
        x = np.minimum(self.x / total, 1) if self.limit.counted else self.x
        return flagged / total, 1 - x if self.limit.complement else x, total

    def _cut(self, shares: Array, limit: Any) -> Any:
        # A share that is exactly the limit may be a rounding error off.
        if self.limit.at_least:
            return np.sum(shares < limit - 1e-13, axis=-1)
        return np.sum(shares <= limit + 1e-13, axis=-1) - 1

    def value(self, levels: Levels) -> Any:
        shares, limit, total = self._shares(levels)
        cut = np.expand_dims(self._cut(shares, limit), -1)
        tp, fp = (np.take_along_axis(each, cut, -1)[..., 0] for each in (levels.tp, levels.fp))
        found = self.metric(tp, fp, levels.positives - tp, levels.negatives - fp)
        return np.where(total[..., 0] > 0, found, np.nan)

    def gradient(self, levels: Levels, value: float, weights: Array) -> Array:
        """A row changes the table, and also moves the threshold along the curve. The curve's
        slope is that over the thresholds which other samples would give."""
        (shares, limit, total), sides = self._shares(levels), np.array(self.limit.sides)
        cut = int(self._cut(shares, limit))
        size = total**2 / (sides * weights @ [levels.positives, levels.negatives])
        ends = [int(self._cut(shares, end)) for end in wilson(limit, size, _Z)]
        ends[0] += bool(np.isnan(self.metric(*levels.counts(ends[0])))) and ends[0] < ends[1]
        rise = np.diff(self.metric(*levels.counts(np.array(ends)))) / np.diff(shares[ends])
        table = np.array(levels.counts(cut))
        own = gradient(lambda cells: self.metric(*cells), table, np.tile(weights, 2))
        held = np.outer([1 - shares[cut], -shares[cut]], sides).ravel() / total
        cells = own - np.where(np.isfinite(rise), rise, 0) * held
        return np.asarray(
            cells.reshape(2, 2).repeat([max(cut, 0), len(shares) - 1 - max(cut, 0)], 0)
        )

    def beyond_slope(self, levels: Levels, value: float, weights: Array) -> float:
        """Where the curve bends, or steps between tied scores, a slope understates what the
        threshold's error can do. So the whole curve is moved around its score ellipse."""
        last, cut = len(levels.scores), int(self._cut(*self._shares(levels)[:2]))
        near = np.geomspace(1, last, 200).astype(np.intp)
        rough = levels.coarsened(
            np.unique(np.clip([*(cut - near), cut, *(cut + near), 0, last], 0, last))
        )
        slopes, moved, variance = self.gradient(levels, value, weights).T, [], 0.0
        for flagged, totals, weight, slope, z in zip(
            (rough.tp, rough.fp),
            (levels.pos, levels.neg),
            weights,
            slopes,
            (_Z * np.cos(_ANGLES), _Z * np.sin(_ANGLES)),
            strict=True,
        ):
            total = flagged[-1]
            rates = np.nan_to_num(np.where(z < 0, *wilson(flagged / total, total / weight, z)))
            rates[:, 0], rates[:, -1] = 0, 1
            moved.append(rates.clip(0, 1) * total)
            variance += np.nan_to_num(weight * totals @ (slope - totals @ slope / total) ** 2)
        around = Levels(rough.scores, moved[0], moved[1])
        reach, cuts = self.value(around) - value, np.unique(self._cut(*self._shares(around)[:2]))
        if len(cuts) <= _STEPS:
            # Rows that tie at the limit decide the cut, and leave each cut's own table free.
            reach = self.metric(*around.counts(cuts)).ravel() - value
        down, up = (np.fmax.reduce(sign * reach, initial=0) for sign in (-1, 1))
        excess = max(max(down, up) - _Z * np.sqrt(variance), 0)
        return float(excess if down > up else -excess) if np.isfinite(excess) else 0.0

    def binning(self, levels: Levels, tops: Array) -> float:
        """The true threshold may lie anywhere in the bin that crosses the limit."""
        cut = int(self._cut(*self._shares(levels)[:2]))
        level = cut - self.limit.at_least
        if not (0 <= level < len(tops) and tops[level] > levels.scores[level]):
            return 0.0
        tp, fp = np.meshgrid(levels.tp[level : level + 2], levels.fp[level : level + 2])
        corners = self.metric(*Counts(tp, fp, levels.positives - tp, levels.negatives - fp))
        return float(np.fmax.reduce(np.abs(corners - self.value(levels)).ravel(), initial=0))


def at_limit(name: str, metric: CountMetric, limit: Limit, x: float) -> ScoreMetric:
    point = _Point(metric, limit, x)
    return ScoreMetric(
        name,
        partial(_Point.value, point),
        metric.direction,
        metric.bounds,
        undefined="the only threshold within the limit flags no row, or every row",
        gradient=point.gradient,
        optimism=point.beyond_slope,
        binning=point.binning,
    )
