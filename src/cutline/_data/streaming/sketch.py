"""Where to put the edges of bins, from one pass, whatever the order of the rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutline._kernels.sorting import distinct, sort, sort_with_order
from cutline._types import Array

# Scores sampled from a class for each edge taken from it. More of them make the bins more even.
_OVERSAMPLING = 8


class Sketch(NamedTuple):
    """One class's scores, in bounded memory. Sketches add up."""

    sampled: Array
    """The distinct scores whose keys are lowest."""
    keys: Array
    """Random, but fixed by the score itself, and lower for a heavier row."""
    frequent: Array
    """Some scores, which include all that hold 2 / bins of the class (Misra and Gries)."""
    totals: Array
    bins: int

    @classmethod
    def of(cls, scores: Array, weights: Array | None, bins: int, seed: int) -> "Sketch":
        scores = scores.astype(np.float64) + 0.0
        if weights is None:
            ascending = sort(scores)
            starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
            values, totals = ascending[starts], np.diff(starts, append=len(scores)).astype(float)
            return cls(values, _keys(values, seed), values, totals, bins)._trimmed()
        values, index = distinct(scores)
        heaviest = np.zeros(len(values))
        np.maximum.at(heaviest, index, weights)
        keys = _keys(values, seed) / heaviest
        return cls(values, keys, values, np.bincount(index, weights), bins)._trimmed()

    def __add__(self, other: "Sketch") -> "Sketch":  # type: ignore[override]
        sampled, index = distinct(np.append(self.sampled, other.sampled))
        keys = np.full(len(sampled), np.inf)
        np.minimum.at(keys, index, np.append(self.keys, other.keys))
        frequent, index = np.unique(np.append(self.frequent, other.frequent), return_inverse=True)
        totals = np.bincount(index, np.append(self.totals, other.totals))
        return Sketch(sampled, keys, frequent, totals, self.bins)._trimmed()

    def _trimmed(self) -> "Sketch":
        sampled, keys, frequent, totals, bins = self
        if len(keys) > (size := _OVERSAMPLING * bins // 2):
            kept = keys.argpartition(size)[:size]
            sampled, keys = sampled[kept], keys[kept]
        if len(totals) > bins:
            totals = totals - np.partition(totals, -bins - 1)[-bins - 1]
            frequent, totals = frequent[totals > 0], totals[totals > 0]
        return Sketch(sampled, keys, frequent, totals, bins)


def _keys(values: Array, seed: int) -> Array:
    """Exponential variates, from a hash of each value."""
    mixed = values.view(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for _ in range(3):
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(-np.log1p((mixed >> np.uint64(11)) * -(2.0**-53)))


class Edges(NamedTuple):
    """About `bins` thresholds, half from the quantiles of each class, so a rare one is not lost.

    The next float above a score gives that score a bin of its own, which adds no error. Every
    score of a class that has few gets one, and so does any that holds much of its class. Which
    those are is only known once the rows are counted, so all that may be are put on trial.
    """

    certain: Array
    suspects: Array
    bins: int

    @classmethod
    def of(cls, sketches: Sequence[Sketch], bins: int, fixed: Sequence[float]) -> "Edges":
        # 0 and just past 1 tell probabilities apart. Hundredths serve tables on a grid.
        parts = [np.array([0.0, 0.5, math.nextafter(1, 2), *fixed])]
        if bins >= 4096:
            parts.append(np.arange(101) / 100)
        for sample in (sort(sketch.sampled.copy()) for sketch in sketches):
            places = np.linspace(0, len(sample), bins // 2, endpoint=False).astype(np.intp)
            parts.append(sample[places] if len(sample) > bins // 4 else _alone(sample))
        suspects = _union(*(sketch.frequent for sketch in sketches))
        return cls(_union(*parts), suspects, bins)

    @property
    def trial(self) -> Array:
        return _union(self.certain, _alone(self.suspects))

    def merged_bins(self, totals: Array) -> Array:
        """From the totals by class and trial bin: the final bin of each of those."""
        trial = self.trial
        held = totals[:, trial.searchsorted(self.suspects, "right")]
        # The margin keeps rounding in sums of weights from deciding an exact tie.
        heavy = held > (1 + 1e-9) * totals.sum(axis=1, keepdims=True) / (self.bins // 2)
        final = _union(self.certain, _alone(self.suspects[heavy.any(axis=0)]))
        return np.append(0, final.searchsorted(trial, "right"))


def _union(*parts: Array) -> Array:
    ascending = sort(np.concatenate(parts))
    return ascending.compress(np.append(True, ascending[1:] != ascending[:-1])[: len(ascending)])


def _alone(scores: Array) -> Array:
    return np.append(scores, np.nextafter(scores, np.inf))


class Extent(NamedTuple):
    """The lowest and the highest score in each bin; infinity and its negative in an empty one."""

    low: Array
    high: Array

    def __add__(self, other: "Extent") -> "Extent":  # type: ignore[override]
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def locate(edges: Array, scores: Array) -> tuple[Array, Extent]:
    """Each score's bin. One sort is several times quicker than a binary search for each."""
    ascending, order = sort_with_order(scores)
    ascending = ascending.astype(np.float64, copy=False)
    ends = np.concatenate([[0], ascending.searchsorted(edges), [len(scores)]])
    sizes = np.diff(ends)
    bins = np.empty(len(scores), np.int32)
    bins[order] = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    low, high, filled = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf), sizes > 0
    low[filled], high[filled] = ascending[ends[:-1][filled]] + 0.0, ascending[ends[1:][filled] - 1]
    return bins, Extent(low, high)
