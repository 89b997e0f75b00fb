"""Where to put the edges of bins, from one pass, whatever the order of the rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._kernels import bin_loops
from cutline._kernels.sorting import sort
from cutline._kernels.threads import each
from cutline._types import Array

# Scores sampled from a class for each edge taken from it. More of them make the bins more even.
_OVERSAMPLING = 4


class Drawn(NamedTuple):
    """Each has a key, which is random but fixed by the score, and is lower for a heavier row."""

    scores: Array
    weights: Array | None

    def take(self, rows: Array | slice) -> "Drawn":
        return Drawn(self.scores[rows], None if self.weights is None else self.weights[rows])

    @classmethod
    def distinct(cls, parts: Sequence["Drawn"]) -> "Drawn":
        """With each score once, as its heaviest row."""
        scores = np.concatenate([part.scores for part in parts])
        weighted = [part.weights for part in parts if part.weights is not None]
        weights = np.concatenate(weighted) if weighted else None
        return cls(scores, weights).take(slice(bin_loops.condense(scores, weights, None)))


class Sketch(NamedTuple):
    """One class's scores, in bounded memory. Sketches add up."""

    drawn: list[Drawn]
    """Once it is trimmed, one part: the distinct scores whose keys are lowest."""
    frequent: Array
    """Some scores, which include all that hold 2 / bins of the class."""
    totals: Array
    bins: int
    salt: int
    cut: float = math.inf
    """No higher key can be among the lowest."""

    @classmethod
    def of(cls, scores: Array, weights: Array | None, bins: int, seed: int) -> "Sketch":
        scores = scores.astype(np.float64, copy=False)
        drawn = Drawn(scores, weights)
        # A score loses at most 1 / bins of the class here, and less than that again by trimming.
        rare = (len(scores) if weights is None else weights.sum()) / bins
        rows = bin_loops.crowded(scores, weights, rare, 4 * bins)
        frequent = scores[rows]
        totals = np.ones(len(rows)) if weights is None else weights[rows]
        count = bin_loops.condense(frequent, None, totals)
        if count < len(rows) / 2:
            drawn = Drawn.distinct([drawn])
        kept = np.flatnonzero(totals[:count] > rare)
        salt = np.random.SeedSequence(seed).generate_state(1, np.uint64).item()
        return cls([drawn], frequent[kept], totals[kept], bins, salt)

    def __add__(self, other: "Sketch") -> "Sketch":  # type: ignore[override]
        entering = (x.take(bin_loops.keys_under(*x, self.salt, self.cut)[0]) for x in other.drawn)
        both = self._replace(
            drawn=[*self.drawn, *entering],
            frequent=np.append(self.frequent, other.frequent),
            totals=np.append(self.totals, other.totals),
            cut=min(self.cut, other.cut),
        )
        # Trimming goes over the whole sample, so it waits until that has doubled.
        held = len(both.totals) + sum(len(part.scores) + 1 for part in both.drawn)
        return both.trimmed() if held > _OVERSAMPLING * self.bins else both

    def trimmed(self) -> "Sketch":
        drawn = Drawn.distinct(self.drawn)
        rows, keys = bin_loops.keys_under(*drawn, self.salt, self.cut)
        cut, size = self.cut, _OVERSAMPLING * self.bins // 2
        if len(keys) > size:
            cut = np.partition(keys, size - 1)[size - 1]
        frequent, totals = self.frequent.copy(), self.totals.copy()
        totals = totals[: bin_loops.condense(frequent, None, totals)]
        if len(totals) > self.bins:
            # As Misra and Gries do.
            totals -= np.partition(totals, -self.bins - 1)[-self.bins - 1]
        left = np.flatnonzero(totals > 0)
        lowest = [drawn.take(rows.compress(keys <= cut))]
        return self._replace(drawn=lowest, frequent=frequent[left], totals=totals[left], cut=cut)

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
        sketches = each(Sketch.trimmed, sketches, _OVERSAMPLING * bins)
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
