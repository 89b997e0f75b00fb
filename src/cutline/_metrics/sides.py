"""An exact ranking's state: each class's sorted scores, on the host or on a device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._columns.numbers import common_dtype
from cutline._kernels import score_loops, sorting, tensors
from cutline._kernels.sorting import Side
from cutline._kernels.threads import each
from cutline._metrics import areas
from cutline._metrics.bins import Bins
from cutline._metrics.levels import Counts, Levels, count_below
from cutline._types import Array

Sides = Sequence[Side]
"""The positives, then the negatives."""


def sorted_sides(flags: Array, scores: Array, weights: Array | None) -> Sides:
    """The two sides of validated rows."""
    if type(scores) is not np.ndarray:
        return tensors.sorted_sides(flags, scores, weights)
    return sorting.sorted_sides(flags, scores, weights)


def _kernels(sides: Sides) -> Any:
    return sorting if type(sides[0].scores) is np.ndarray else tensors


def side_areas(sides: Sides) -> tuple[float, float]:
    """AUC and average precision of two sides that have rows, where it can be without a table."""
    (pos, weights), (neg, _) = sides
    if weights is not None and type(pos) is np.ndarray:
        return score_loops.weighted_areas(*sides[0], *sides[1])
    if weights is not None:
        levels = side_levels(sides)
        return float(areas.roc_auc(levels)), float(areas.average_precision(levels))
    won, precision = _kernels(sides).areas(pos, neg)
    return won / (len(pos) * len(neg)), precision / len(pos)


def side_levels(sides: Sides) -> Levels:
    return Levels(*_kernels(sides).merge(*sides))


def _on_host(sides: Sides) -> Sides:
    return [Side(*map(tensors.to_host, side)) for side in sides]


class Exact:
    """A ranking's state that keeps every score. `Bins` is the other kind."""

    __slots__ = ("_tree",)

    def __init__(self, tree: Any):
        # The two sides, or two such trees. Merging waits for the first read, so that adding up
        # any number of batches takes one sort.
        self._tree = tree

    def merged(self, other: "Exact | Bins") -> "Exact | Bins":
        return Exact((self._tree, other._tree)) if isinstance(other, Exact) else other.merged(self)

    def sides(self) -> Sides:
        if not isinstance(self._tree[0], Side):
            self._tree = _merged(self._tree)
        return self._tree  # type: ignore[no-any-return]

    def on_host(self) -> Sides:
        return _on_host(self.sides())

    def __reduce__(self) -> tuple[Any, ...]:
        # On the host, since the process that loads it may have another GPU, or none.
        return Exact, (self.on_host(),)

    def levels(self) -> Levels:
        return side_levels(self.sides())

    def counts(self, threshold: float) -> Counts:
        def above_and_below(side: Side) -> tuple[float, float]:
            below = count_below(side.scores, threshold)
            if side.weights is None:
                return len(side.scores) - below, below
            return float(side.weights[below:].sum()), float(side.weights[:below].sum())

        (tp, fn), (fp, tn) = map(above_and_below, self.sides())
        return Counts(tp, fp, fn, tn)


def _merged(tree: Any) -> Sides:
    leaves, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node[0], Side):
            leaves.append(node)
        else:
            waiting.extend(node)
    if any(type(pos.scores) is not np.ndarray for pos, _ in leaves):
        if len({(type(pos.scores), str(pos.scores.device)) for pos, _ in leaves}) == 1:
            return [tensors.joined([leaf[k] for leaf in leaves]) for k in (0, 1)]
        leaves = list(map(_on_host, leaves))
    arrays = [side.scores for leaf in leaves for side in leaf if len(side.scores)]
    dtype = common_dtype(arrays)
    weighted = any(leaf[0].weights is not None for leaf in leaves)

    def gather(k: int) -> Side:
        sides = [leaf[k] for leaf in leaves]
        scores = np.concatenate([side.scores for side in sides], dtype=dtype, casting="unsafe")
        if not weighted:
            return sorting.sort_side(Side(scores, None))
        weights = [np.ones(len(s)) if w is None else w for s, w in sides]
        return sorting.sort_side(Side(scores, np.concatenate(weights)))

    return each(gather, (0, 1), sum(map(len, arrays)))
