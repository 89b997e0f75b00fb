"""Splitting, sorting and merging scores."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cutline._kernels import radix, radix_loops, score_loops
from cutline._kernels.threads import PARALLEL_ROWS, each, parts, take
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
    values.sort()
    return values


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


def order_of_hashes(hashes: Array) -> Array:
    """The order that `sort_with_order` gives, for words whose leading bits seldom agree. Only those
    that do are looked up again, which saves a scattered read of them all."""
    index = np.uint64((1 << len(hashes).bit_length()) - 1)
    keys = hashes & ~index
    keys |= np.arange(len(hashes), dtype=np.uint32)
    keys = sort(keys)
    alike = np.flatnonzero((keys[1:] ^ keys[:-1]) <= index)
    keys &= index
    order = keys.view(np.int64)
    places = np.zeros(len(order), bool)
    places[alike] = places[alike + 1] = True
    if len(alike):
        rows = order[places]
        order[places] = rows[sort_with_order(hashes[rows])[1]]
    return order


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values, highest first, and each row's index among them."""
    ascending, order = sort_with_order(values)
    level = np.empty(len(values), np.int32)
    count = score_loops.number_levels(ascending, order, level)
    return ascending[::-1][:count].copy(), level


def counted_levels(values: Array, sides: Array) -> tuple[Array, Array, Array, Array]:
    """As `merge` gives them, and each row's cell: twice its level, plus its side."""
    ascending, order = sort_with_order(values)
    cell = np.empty(len(values), np.int32)
    tp, fp = np.empty(len(values) + 1), np.empty(len(values) + 1)
    count = score_loops.count_levels(ascending, order, cell, tp, fp, take(sides, order))
    del order
    if count < len(values):
        tp, fp = tp[: count + 1].copy(), fp[: count + 1].copy()
    return ascending[::-1][:count].copy(), tp, fp, cell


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
    found = each(lambda span: score_loops.areas(pos, neg, *span), list(pairwise(ends)), len(pos))
    won, precision = map(sum, zip(*found, strict=True))
    return won, precision
