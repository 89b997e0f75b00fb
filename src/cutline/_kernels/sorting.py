"""Splitting, sorting and merging scores."""

from typing import NamedTuple

import numpy as np

from cutline._kernels import radix, score_loops
from cutline._kernels.threads import PARALLEL_ROWS, each, take
from cutline._types import Array


class Side(NamedTuple):
    """One class's scores, with their weights if there are any."""

    scores: Array
    weights: Array | None


def split(flags: Array, values: Array) -> tuple[Array, Array]:
    """Copies of the flagged values and of the others."""
    rows, flagged = len(values), np.count_nonzero(flags)
    out = np.empty(rows, values.dtype)
    on, off = out[:flagged], out[flagged:]
    if rows < PARALLEL_ROWS:
        score_loops.split(flags, values, on, off)
        return on, off
    half = rows // 2
    early = np.count_nonzero(flags[:half])
    first = flags[:half], values[:half], on, off
    second = flags[half:], values[half:], on[early:], off[half - early :]
    each(lambda part: score_loops.split(*part), (first, second), rows)
    return on, off


def sort(values: Array) -> Array:
    """The values in ascending order, with NaN last. The array given may be overwritten."""
    if radix.pays(values):
        return radix.sort(values)
    values.sort()
    return values


def sorted_sides(flags: Array, scores: Array, weights: Array | None) -> list[Side]:
    """The flagged rows and the others, each in ascending order."""
    if weights is None and radix.pays(scores):
        return [Side(side, None) for side in radix.sorted_split(flags, scores)]
    shares = (None, None) if weights is None else split(flags, weights)
    return each(sort_side, list(map(Side, split(flags, scores), shares)), len(scores))


def sort_side(side: Side) -> Side:
    """Put a side in ascending order. Its scores may be overwritten."""
    if side.weights is None:
        return Side(sort(side.scores), None)
    scores, order = sort_with_order(side.scores)
    return Side(scores, take(side.weights, order))


def sort_with_order(values: Array) -> tuple[Array, Array]:
    """The values in ascending order, and where each came from. Ties keep their order.

    `argsort` costs several sorts. So sort integers that hold a value's leading bits above its
    index, and then settle the few neighbours that those bits could not tell apart.
    """
    if len(values) < 512:
        order = values.argsort(kind="stable")
        return values.take(order), order
    bits = len(values).bit_length()
    keys = np.empty(len(values), np.uint64)
    score_loops.pack(values, keys, float(values.min()), float(values.max()), bits)
    keys = sort(keys)
    keys &= np.uint64((1 << bits) - 1)
    order = keys.view(np.int64)
    ascending = take(values, order)
    if score_loops.settle(ascending, order):
        return ascending, order
    again = ascending.argsort(kind="stable")
    return ascending.take(again), order.take(again)


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values, highest first, and each row's index among them."""
    ascending, order = sort_with_order(values)
    level = np.empty(len(values), np.int32)
    count = score_loops.number_levels(ascending, order, level)
    return ascending[::-1][:count].copy(), level


def merge(pos: Side, neg: Side) -> tuple[Array, Array, Array]:
    """The distinct scores of two sorted sides, highest first, and their running totals."""
    rows = len(pos.scores) + len(neg.scores)
    out = np.empty(rows, pos.scores.dtype), np.empty(rows + 1), np.empty(rows + 1)
    count = score_loops.merge(*pos, *neg, *out)
    return out[0][:count], out[1][: count + 1], out[2][: count + 1]


def corners(scores: Array, tp: Array, fp: Array) -> tuple[Array, Array, Array]:
    """What `merge` gave, without the levels inside a run of equal steps. It is overwritten."""
    count = score_loops.keep_corners(scores, tp, fp)
    return scores[:count], tp[: count + 1], fp[: count + 1]


def areas(pos: Array, neg: Array) -> tuple[float, float]:
    """Of two sorted arrays: the pairs that positives win, and the sum of their precisions."""
    if len(pos) < PARALLEL_ROWS:
        return score_loops.areas(pos, neg, 0, len(pos))
    # Cut between distinct scores, so that no tie is split.
    middle = int(pos.searchsorted(pos[len(pos) // 2]))
    spans = (0, middle), (middle, len(pos))
    low, high = each(lambda span: score_loops.areas(pos, neg, *span), spans, len(pos))
    return low[0] + high[0], low[1] + high[1]
