"""Splitting, sorting and merging scores."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cutline._kernels import order_loops, radix, radix_loops, score_loops
from cutline._kernels.threads import PARALLEL_ROWS, by_parts, each, parts, take, workers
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
    stretches = parts(rows)
    before = np.cumsum([0, *(np.count_nonzero(flags[part]) for part in stretches[:-1])])
    jobs = [
        (flags[part], values[part], on[early:], off[part.start - early :])
        for part, early in zip(stretches, before, strict=True)
    ]
    each(lambda job: score_loops.split(*job), jobs, rows)
    return on, off


def sort(values: Array) -> Array:
    """The values in ascending order, with NaN last. The array given may be overwritten."""
    if radix.pays(values):
        return radix.sort(values)
    _sort_in_place(values, workers() if len(values) >= PARALLEL_ROWS else 1)
    return values


def _sort_in_place(values: Array, threads: int) -> None:
    if threads < 2 or len(values) < PARALLEL_ROWS:
        return values.sort()
    values.partition(half := len(values) // 2)
    halves = values[:half], values[half:]
    each(lambda part: _sort_in_place(part, (threads + 1) // 2), halves, len(values))


def sorted_sides(flags: Array, scores: Array, weights: Array | None) -> list[Side]:
    """The flagged rows and the others, each in ascending order."""
    if len(scores) <= radix_loops.FEW and scores.dtype.char in "fd":
        out, shares = np.empty_like(scores), None if weights is None else np.empty_like(weights)
        if (flagged := radix_loops.sort_few(flags, scores, weights, out, shares)) >= 0:
            on, off = (None, None) if shares is None else (shares[:flagged], shares[flagged:])
            return [Side(out[:flagged], on), Side(out[flagged:], off)]
    if weights is None and radix.pays(scores):
        return [Side(side, None) for side in radix.sorted_split(flags, scores)]
    carried = (None, None) if weights is None else split(flags, weights)
    return each(sort_side, list(map(Side, split(flags, scores), carried)), len(scores))


def sort_side(side: Side) -> Side:
    """Put a side in ascending order. Its scores may be overwritten."""
    if side.weights is None:
        return Side(sort(side.scores), None)
    scores, order = sort_with_order(side.scores)
    return Side(scores, take(side.weights, order))


def sort_with_order(values: Array) -> tuple[Array, Array]:
    """The values in ascending order with NaN last, and where each was. Ties keep their order."""
    ascending, tags = _sort_with_tags(values, None)
    tags >>= 1
    return ascending, tags


def _sort_with_tags(values: Array, sides: Array | None) -> tuple[Array, Array]:
    """A value's tag is twice its row, plus its side if there are sides.

    `argsort` costs several sorts. So sort integers that hold a value's leading bits above its
    tag, and then settle the few neighbours that those bits could not tell apart.
    """
    if (rows := len(values)) < 512:
        return _by_argsort(values, sides)
    bits, keys = rows.bit_length() + 1, np.empty(rows, np.uint64)
    lows, highs = zip(*by_parts(lambda part: (part.min(), part.max()), values), strict=True)
    scale = float(np.min(lows)), float(np.max(highs)), bits
    if math.isnan(scale[0]):
        return _by_argsort(values, sides)

    def pack(part: slice) -> None:
        labels = None if sides is None else sides[part]
        order_loops.pack(values[part], labels, keys[part], part.start, *scale)

    each(pack, parts(rows), rows)
    keys = sort(keys)
    ascending, tags = np.empty_like(values), keys.view(np.int64)
    by_parts(lambda keys, out: order_loops.unpack(values, keys, out, bits), keys, ascending)
    if order_loops.settle(ascending, tags):
        return ascending, tags
    again = ascending.argsort(kind="stable")
    return ascending.take(again), tags.take(again)


def _by_argsort(values: Array, sides: Array | None) -> tuple[Array, Array]:
    order = values.argsort(kind="stable")
    return values.take(order), 2 * order + (0 if sides is None else sides.take(order))


def _placed(tags: Array) -> Array:
    """By row, the codes that were written above the tags."""
    out = np.empty(len(tags), np.int32)
    by_parts(lambda part: order_loops.place(part, out), tags)
    return out


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values, highest first, and each row's index among them."""
    ascending, tags = _sort_with_tags(values, None)
    count = order_loops.count_levels(ascending, tags, None, None)
    level = _placed(tags)
    level >>= 1
    return _highest(ascending, count), level


def counted_levels(values: Array, sides: Array) -> tuple[Array, Array, Array, Array]:
    """As `merge` gives them, but in whole numbers; and each row's cell: twice its level, plus its
    side."""
    ascending, tags = _sort_with_tags(values, sides)
    tp, fp = np.empty(len(values) + 1, np.int32), np.empty(len(values) + 1, np.int32)
    if (count := order_loops.count_levels(ascending, tags, tp, fp)) < len(values):
        tp, fp = tp[: count + 1].copy(), fp[: count + 1].copy()
    return _highest(ascending, count), tp, fp, _placed(tags)


def _highest(ascending: Array, count: int) -> Array:
    """A reversed view, since `searchsorted` would copy values that descend in memory."""
    return (ascending if count == len(ascending) else ascending[-count:].copy())[::-1]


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
    ends = [*pos.searchsorted(pos[[part.start for part in parts(len(pos))]]).tolist(), len(pos)]
    sums = each(lambda span: score_loops.areas(pos, neg, *span), list(pairwise(ends)), len(pos))
    won, precision = map(sum, zip(*sums, strict=True))
    return won, precision
