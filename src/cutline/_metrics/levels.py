"""Counts at every distinct score: the table behind each curve and ranking metric."""

import math
from bisect import bisect_left
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cutline._kernels.threads import each, parts
from cutline._types import Array

T = TypeVar("T")

POSITIVE, NEGATIVE = range(2)
"""The two sides of a two-class problem, in the order that every pair of them takes."""


class Cell(IntEnum):
    """A place in `Counts`: 2 if the row is not flagged, plus its side."""

    TP, FP, FN, TN = range(4)

    @property
    def side(self) -> int:
        return self % 2

    @property
    def flagged(self) -> bool:
        return self in (Cell.TP, Cell.FP)

    @property
    def complement(self) -> "Cell":
        """The rest of the same side."""
        return Cell(self + 2 if self.flagged else self - 2)


class Counts(NamedTuple):
    """Two-by-two tables. The four fields share any shape: one table, every threshold, a stack."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    def scaled(self, positive: Any, negative: Any) -> "Counts":
        """With each class's rows counted that many times."""
        tp, fp, fn, tn = self
        return Counts(tp * positive, fp * negative, fn * positive, tn * negative)

    def at_prevalence(self, prevalence: float | None) -> "Counts":
        """With the classes reweighted so that positives make up this share."""
        if prevalence is None:
            return self
        return self.scaled(*class_weights(self.tp + self.fn, self.fp + self.tn, prevalence))


def class_weights(positives: Any, negatives: Any, prevalence: float | None) -> tuple[Any, Any]:
    """The pair of weights that gives positives this share. An absent class stays absent."""
    if prevalence is None:
        return 1.0, 1.0
    total = positives + negatives
    return (
        prevalence * total / np.where(positives > 0, positives, np.inf),
        (1 - prevalence) * total / np.where(negatives > 0, negatives, np.inf),
    )


class Levels(NamedTuple):
    """The distinct scores, highest first, and what each cut flags of each class.

    A *cut* k flags the first k levels, so there is one more cut than there are scores. `tp` and
    `fp` may have leading axes, for a stack of resamples. Where each row counts once they may be
    32-bit integers, whose products overflow, so everything that is read off them here is a float.
    """

    scores: Array
    tp: Array
    fp: Array

    @classmethod
    def of(cls, scores: Array, pos: Array, neg: Array) -> "Levels":
        """From each class's total at each score."""
        tp, fp = each(running, (pos, neg), len(scores))
        return cls(scores, tp, fp)

    @classmethod
    def of_table(cls, counts: Counts) -> "Levels":
        """Of predicted labels, as the scores 1 and 0."""
        return cls.of(np.array([1.0, 0.0]), np.array(counts[0::2]), np.array(counts[1::2]))

    def each(self, formula: Callable[["Levels"], float]) -> Any:
        """A formula of one ranking, for each of a stack."""
        if self.tp.ndim == 1:
            return formula(self)
        rows = zip(np.ascontiguousarray(self.tp), np.ascontiguousarray(self.fp), strict=True)
        return np.array([formula(Levels(self.scores, tp, fp)) for tp, fp in rows])

    @property
    def pos(self) -> Any:
        """The positives at each score."""
        return np.subtract(self.tp[..., 1:], self.tp[..., :-1], dtype=np.float64)

    @property
    def neg(self) -> Any:
        """The negatives at each score."""
        return np.subtract(self.fp[..., 1:], self.fp[..., :-1], dtype=np.float64)

    @property
    def positives(self) -> Any:
        return _floats(self.tp[..., -1])

    @property
    def negatives(self) -> Any:
        return _floats(self.fp[..., -1])

    @property
    def first_cut(self) -> int:
        """No threshold flags nothing when a score is itself infinite."""
        return int(len(self.scores) > 0 and self.scores[0] == np.inf)

    @property
    def are_probabilities(self) -> bool:
        return bool(len(self.scores) == 0 or (self.scores[-1] >= 0 and self.scores[0] <= 1))

    def counts(self, cuts: Any = slice(None)) -> Counts:
        """The tables at a cut, or at a slice or an array of cuts."""
        tp, fp = _floats(self.tp[..., cuts]), _floats(self.fp[..., cuts])
        last = -1 if tp.ndim < self.tp.ndim else slice(-1, None)
        return Counts(tp, fp, self.tp[..., last] - tp, self.fp[..., last] - fp)

    def cut(self, threshold: Any) -> int:
        """The cut that flags `score >= threshold`."""
        return len(self.scores) - count_below(self.scores[::-1], threshold)

    def cuts(self, thresholds: Array) -> Array:
        """The cut of each threshold."""
        if self.scores.dtype.kind == thresholds.dtype.kind == "f":
            return len(self.scores) - self.scores[::-1].searchsorted(thresholds)
        return np.array([self.cut(threshold) for threshold in thresholds.tolist()], np.intp)

    def quantile_cuts(self, side: int, shares: Array) -> Any:
        """The first cuts that flag at least these shares of a side."""
        totals = self.fp if side == NEGATIVE else self.tp
        wanted = shares * totals[-1]
        # To look for fractions, NumPy would first copy all the whole numbers to floats.
        whole = totals.dtype.kind == "i"
        return np.searchsorted(totals, np.ceil(wanted).astype(totals.dtype) if whole else wanted)

    def in_parts(self, function: Callable[[slice, Array, Array], T]) -> list[T]:
        """Call it with stretches of the levels, and the running totals from before each."""

        def call(part: slice) -> T:
            cuts = slice(part.start, part.stop + 1)
            return function(part, self.tp[cuts], self.fp[cuts])

        return each(call, parts(len(self.scores)), len(self.scores))

    def threshold(self, cut: int) -> Any:
        """The highest threshold that gives this cut."""
        return self.scores[cut - 1].item() if cut else math.inf

    def thresholds(self) -> Array:
        """The threshold of each cut from the first on, in a dtype that holds them exactly."""
        kind = np.result_type(self.scores, np.float64) if self.scores.dtype.kind == "f" else object
        return np.concatenate([[math.inf], self.scores], dtype=kind)[self.first_cut :]

    def scaled(self, positive: Any, negative: Any) -> "Levels":
        """With each class's rows counted that many times."""
        if np.ndim(positive) == 0 and positive == negative == 1:
            return self
        on, off = np.expand_dims(positive, -1), np.expand_dims(negative, -1)
        return Levels(self.scores, self.tp * on, self.fp * off)

    def coarsened(self, cuts: Array) -> "Levels":
        """With only these ascending cuts, which include the first and the last."""
        return Levels(self.scores[cuts[1:] - 1], _floats(self.tp[cuts]), _floats(self.fp[cuts]))

    def at_prevalence(self, prevalence: float | None) -> "Levels":
        """With the classes reweighted so that positives make up this share."""
        if prevalence is None:
            return self
        return self.scaled(*class_weights(self.positives, self.negatives, prevalence))


def _floats(totals: Array) -> Array:
    return totals.astype(np.float64) if totals.dtype == np.int32 else totals


def running(values: Array) -> Array:
    """Running totals along the last axis, starting from 0."""
    totals = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    values.cumsum(axis=-1, out=totals[..., 1:])
    return totals


def count_below(ascending: Array, threshold: Any) -> int:
    """How many scores are under the threshold."""
    # Python compares any two numbers exactly. NumPy would round the threshold to float32 scores'
    # precision, or long integer scores to the threshold's.
    return bisect_left(range(len(ascending)), threshold, key=lambda k: ascending[k].item())


class Cells(NamedTuple):
    """The non-zero cells of a matrix: 20,000 classes would take 3 GB in full."""

    truth: Array
    prediction: Array
    total: Array

    def one_vs_rest(self, classes: int) -> Counts:
        """Each class's table against all the others."""
        hit = self.truth == self.prediction

        def tables(total: Array) -> Counts:
            tp = np.bincount(self.truth, total * hit, classes)
            fp = np.bincount(self.prediction, total * ~hit, classes)
            fn = np.bincount(self.truth, total * ~hit, classes)
            return Counts(tp, fp, fn, total.sum() - tp - fp - fn)

        tp, fp, fn, tn = tables(self.total)
        if self.total.dtype.kind == "f":
            # Subtraction leaves rounding dust where there are no true negatives at all.
            tn = np.maximum(tn, 0) * (tables(np.ones(len(hit))).tn > 0)
        return Counts(tp, fp, fn, tn)
