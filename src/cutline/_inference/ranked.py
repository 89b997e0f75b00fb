"""Rows in order of one score: where influences on ranking metrics come from."""

from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Counts, Levels, class_weights
from cutline._core.metric import Metric
from cutline._inference.sample import Sample
from cutline._kernels.counting import tally
from cutline._kernels.sorting import distinct
from cutline._kernels.threads import take
from cutline._types import Array


class Balance(NamedTuple):
    """How the classes are reweighted: to a prevalence, or by a pair of weights fixed elsewhere."""

    prevalence: float | None = None
    fixed: tuple[float, float] | None = None

    def weights(self, positives: Any, negatives: Any) -> tuple[Any, Any]:
        return self.fixed or class_weights(positives, negatives, self.prevalence)

    def counts(self, counts: Counts) -> Counts:
        return counts.scaled(*self.fixed) if self.fixed else counts.at_prevalence(self.prevalence)

    def levels(self, levels: Levels) -> Levels:
        return levels.scaled(*self.weights(levels.positives, levels.negatives))


class Ranked(NamedTuple):
    """One score's levels, and each entry's cell: twice its level, plus 1 for a negative."""

    levels: Levels
    cell: Array

    @classmethod
    def of(cls, scores: Array, flags: Array, total: Array | None) -> "Ranked":
        values, level = distinct(scores)
        return cls.at_levels(values, level, flags, total)

    @classmethod
    def at_levels(cls, scores: Array, level: Array, flags: Array, total: Array | None) -> "Ranked":
        """From each entry's index into the scores. `level` is overwritten."""
        level *= 2
        level += flags == 0
        totals = tally(level, total, 2 * len(scores))
        return cls(Levels.of(scores, totals[0::2], totals[1::2]), level)

    def passed(self, threshold: Any) -> Array:
        """1 for the entries that this threshold does not flag."""
        passed: Array = self.cell >= 2 * self.levels.cut(threshold)
        return passed.view(np.uint8)

    def zones(self, cuts: Array) -> Array:
        """Each entry's cell among the coarser levels that lie between these ascending cuts."""
        zone = np.arange(2 * (len(cuts) - 1), dtype=np.int16).reshape(-1, 2)
        return take(zone.repeat(np.diff(cuts), axis=0).ravel(), self.cell).astype(np.int32)

    def influence(self, metric: Metric, balance: Balance, units: Any) -> tuple[float, Array]:
        """The metric's value and each entry's influence, given the units that hold each class."""
        assert metric.gradient is not None
        weights = balance.weights(self.levels.positives, self.levels.negatives)
        levels = self.levels.scaled(*weights)
        value = float(metric.formula(levels))
        table = np.empty((len(levels.scores), 2))
        for k, slope in enumerate(metric.gradient(levels, value)):
            if balance.prevalence is not None:
                # The class's share is fixed, so that only differences within it count.
                totals = levels.neg if k else levels.pos
                slope = slope - np.sum(slope * totals) / totals.sum()
            # DeLong's variance divides by one less than each class's size.
            correction = (units[k] / (units[k] - 1)) ** 0.5 if units[k] > 1 else 1.0
            np.multiply(slope, weights[k] * correction, out=table[:, k])
        return value, take(table.ravel(), self.cell)

    def cautious(self, metric: Metric, balance: Balance, sample: Sample, value: float) -> float:
        """The value without its bias in small samples, for the lower end of its interval."""
        if metric.cautious is None or np.isnan(value):
            return value
        weight = 1.0
        if sample.square is not sample.count:
            positive = (self.cell % 2 == 0).reshape(-1, len(sample.truth)).any(axis=0)
            assert sample.square is not None
            weight = sample.square[positive].sum() / self.levels.positives
        scale = balance.weights(self.levels.positives, self.levels.negatives)
        return metric.cautious(self.levels.scaled(*scale), weight * scale[0])
