"""Counts at fixed thresholds, and how far they can leave a metric from its exact value."""

from typing import Any, NamedTuple

import numpy as np

from cutline._errors import InputError
from cutline._metrics import areas
from cutline._metrics.levels import Counts, Levels
from cutline._metrics.metric import RiskMetric, ScoreMetric
from cutline._types import Array


class Binned(NamedTuple):
    """Levels that each stand for a bin, under its lowest score, with the bins' highest scores."""

    levels: Levels
    tops: Array

    @property
    def extent(self) -> Levels:
        """With the highest score and the lowest. A bin goes by its lowest, which hides its top."""
        return self.levels._replace(scores=np.append(self.tops[:1], self.levels.scores[-1:]))

    @property
    def are_probabilities(self) -> bool:
        return self.extent.are_probabilities

    def check_exact(self, thresholds: Any) -> None:
        """Refuse a threshold that has rows of one bin on both sides of it."""
        given = np.asarray(thresholds, np.float64).ravel()
        below = self.levels.cuts(given)
        inside = given <= np.append(self.tops, np.nan)[below]
        if inside.any():
            raise InputError(
                f"The scores were counted in bins, and {given[inside.argmax()].item()!r} lies "
                "inside one, so its counts are not known. Give it as a threshold before counting."
            )

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """A range of the bins' thresholds, with the bins at its ends, which hold untried ones."""
        levels, mixed = self.levels, np.append(self.tops > self.levels.scores, False)
        bottom, top = levels.cut(low), levels.cut(high)
        bottom, top = bottom + int(mixed[bottom]), top - int(top > 1 and mixed[top - 1])
        return levels.threshold(bottom), levels.threshold(top)

    def error_bound(self, metric: ScoreMetric, scale: tuple[Any, Any] = (1.0, 1.0)) -> float:
        """The farthest that the metric of the scores themselves can be from that of the bins."""
        levels, mixed = self.levels.scaled(*scale), self.tops > self.levels.scores
        value = float(metric(levels))
        if not mixed.any() or np.isnan(value):
            return 0 * value
        if metric.binning is not None:
            ends = [value + metric.binning(levels, self.tops)]
        elif isinstance(metric, RiskMetric):
            ends = [metric(each) for each in self._extremes(metric, levels, value)]
        else:
            ends = [metric(self._split(levels, *up)) for up in ((True, ~mixed), (~mixed, True))]
        if metric.formula is areas.average_precision.formula:
            # Positives that do not tie, or that weigh little, count for less than as one group.
            before, rows = levels.tp[:-1], levels.tp[:-1] + levels.fp[1:]
            least = np.where(levels.fp[1:] > 0, before / np.where(rows > 0, rows, 1), 1)
            whole = levels.tp[1:] / (levels.tp[1:] + levels.fp[1:])
            ends.append(np.sum(levels.pos * np.where(mixed, least, whole)) / levels.positives)
        far = float(np.abs(np.array(ends) - value).max())
        # The margin is for rounding in the sums.
        return far + 1e-14 if far > 1e-15 else 0.0 * far

    def _extremes(self, metric: ScoreMetric, levels: Levels, value: float) -> list[Levels]:
        """With each class in each bin at the end that raises the metric, and that lowers it."""
        slopes = metric.gradient(self._split(levels, False, False), value, np.ones(2))
        raising = (slopes[0::2] > slopes[1::2]).T
        return [self._split(levels, *up) for up in (raising, ~raising)]

    def _split(self, levels: Levels, positives: Any, negatives: Any) -> Levels:
        """With each class at the very top of the marked bins, and the bottom of the rest."""
        tp, fp = levels.tp.repeat(2)[1:], levels.fp.repeat(2)[1:]
        for totals, up in ((tp, positives), (fp, negatives)):
            totals[1::2] = np.where(up, totals[1::2], totals[:-1:2])
        return Levels(np.column_stack([self.tops, levels.scores]).ravel(), tp, fp)


class Bins(NamedTuple):
    """A ranking's state of fixed size. `totals` has a row for the positives and the negatives."""

    edges: Array
    totals: Array
    low: Array
    high: Array

    def merged(self, other: object) -> "Bins":
        if not isinstance(other, Bins) or not np.array_equal(self.edges, other.edges):
            raise InputError(
                "These rankings were counted at different thresholds, so they cannot be added. "
                "Pass the same thresholds= to every batch."
            )
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Bins(self.edges, self.totals + other.totals, low, high)

    def binned(self) -> Binned:
        filled = np.flatnonzero(self.low <= self.high)[::-1]
        return Binned(Levels.of(self.low[filled], *self.totals[:, filled]), self.high[filled])

    def levels(self) -> Levels:
        return self.binned().levels

    def counts(self, threshold: float) -> Counts:
        levels, _ = binned = self.binned()
        binned.check_exact(threshold)
        counts = np.array(levels.counts(levels.cut(threshold)))
        whole = not (counts % 1).any() and counts.max() < 2**53
        return Counts(*(counts.astype(np.int64) if whole else counts).tolist())

    def thresholds(self) -> Array:
        """The edges from the highest down, between thresholds that flag no row and every row."""
        thresholds = self.edges
        if self.high.max() < np.inf:
            thresholds = np.append(thresholds, np.inf)
        if self.totals[:, 0].any():
            thresholds = np.append(thresholds, -np.inf)
        return np.unique(thresholds)[::-1]


def binnable(scores: Array, name: str) -> Array:
    """The scores, provided that float64 edges can tell them all apart."""
    if scores.dtype not in (np.float32, np.float64):
        raise InputError(
            f"{name} is too precise ({scores.dtype}) for bins. Round it to float64 first."
        )
    return scores
