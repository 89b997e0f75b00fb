"""Where to put the edges of bins, from one pass, whatever the order of the rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._kernels import bin_loops
from cutline._kernels.sorting import sort
from cutline._types import Array

# Scores sampled from a class for each edge taken from it. More of them make the bins more even.
_OVERSAMPLING = 8


class Drawn(NamedTuple):
    scores: Array
    keys: Array
    """Random, but fixed by the score itself, and lower for a heavier row."""

    def under(self, cut: float) -> "Drawn":
        kept = np.flatnonzero(self.keys <= cut)
        return Drawn(self.scores[kept], self.keys[kept])

    def condensed(self) -> "Drawn":
        """With each score once, under its lowest key. The arrays are overwritten."""
        count = bin_loops.condense(self.scores, self.keys, None)
        return Drawn(self.scores[:count], self.keys[:count])


class Sketch(NamedTuple):
    """One class's scores, in bounded memory. Sketches add up."""

    drawn: list[Drawn]
    """Once it is trimmed, one part: the distinct scores whose keys are lowest."""
    frequent: Array
    """Some scores, which include all that hold 2 / bins of the class."""
    totals: Array
    bins: int
    cut: float = math.inf
    """No higher key can be among the lowest."""

    @classmethod
    def of(cls, scores: Array, weights: Array | None, bins: int, seed: int) -> "Sketch":
        """The scores are overwritten."""
        scores = scores.astype(np.float64, copy=False)
        salt = np.random.SeedSequence(seed).generate_state(1, np.uint64).item()
        keys = bin_loops.uniforms(scores, salt)
        drawn = Drawn(scores, keys if weights is None else keys / weights)
        # A score loses at most 1 / bins of the class here, and less than that again by trimming.
        rare = (len(scores) if weights is None else weights.sum()) / bins
        rows = bin_loops.crowded(scores, weights, rare, 4 * bins)
        frequent = scores[rows]
        totals = np.ones(len(rows)) if weights is None else weights[rows]
        count = bin_loops.condense(frequent, None, totals)
        if count < len(rows) / 2:
            drawn = drawn.condensed()
        kept = np.flatnonzero(totals[:count] > rare)
        return cls([drawn], frequent[kept], totals[kept], bins)

    def __add__(self, other: "Sketch") -> "Sketch":  # type: ignore[override]
        both = Sketch(
            drawn=[*self.drawn, *(part.under(self.cut) for part in other.drawn)],
            frequent=np.append(self.frequent, other.frequent),
            totals=np.append(self.totals, other.totals),
            bins=self.bins,
            cut=min(self.cut, other.cut),
        )
        # Trimming goes over the whole sample, so it waits until that has doubled.
        held = len(both.totals) + sum(len(part.keys) + 1 for part in both.drawn)
        return both.trimmed() if held > _OVERSAMPLING * self.bins else both

    def trimmed(self) -> "Sketch":
        drawn = Drawn(*map(np.concatenate, zip(*self.drawn, strict=True))).condensed()
        cut, size = self.cut, _OVERSAMPLING * self.bins // 2
        if len(drawn.keys) > size:
            cut = np.partition(drawn.keys, size - 1)[size - 1]
        frequent, totals = self.frequent.copy(), self.totals.copy()
        totals = totals[: bin_loops.condense(frequent, None, totals)]
        if len(totals) > self.bins:
            # As Misra and Gries do.
            totals -= np.partition(totals, -self.bins - 1)[-self.bins - 1]
        left = np.flatnonzero(totals > 0)
        return Sketch([drawn.under(cut)], frequent[left], totals[left], self.bins, cut)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker sends no more than the sample."""
        return Sketch, tuple(self.trimmed())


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
        sketches = [sketch.trimmed() for sketch in sketches]
        for sample in (sort(sketch.drawn[0].scores) for sketch in sketches):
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

    @classmethod
    def of(cls, bins: Array, scores: Array, size: int) -> "Extent":
        ends = np.tile([np.inf, -np.inf], (size, 1))
        bin_loops.widen(bins, scores, ends)
        return cls(*ends.T)

    def __add__(self, other: "Extent") -> "Extent":  # type: ignore[override]
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))
