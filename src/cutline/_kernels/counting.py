"""Numbering labels, and counting pairs of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._kernels import label_loops
from cutline._kernels.threads import by_parts, each, parts
from cutline._types import Array

_WORDS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}
_CACHED_CELLS = 1 << 16


def factorize(values: Array) -> tuple[Array, list[Any]]:
    """A code for each row, and the value of each code. Equal values may get several codes."""
    if values.dtype.kind in "OT" or not values.size:
        return label_loops.number_objects(values.tolist())
    if values.dtype.kind in "biu" and (small := _small_integers(values)):
        return small
    words = values.view(_WORDS[math.gcd(values.itemsize, 8)]).reshape(len(values), -1)
    codes = np.empty(len(values), np.int32)
    bits = 10
    while (firsts := label_loops.number_rows(words, codes, bits)) is None:
        bits += 4
    return codes, values[firsts].tolist()


def _small_integers(values: Array) -> tuple[Array, list[Any]] | None:
    """Integers from 0 to 255, the usual labels, are their own codes."""
    words, codes = values.view(_WORDS[values.itemsize]), np.empty(len(values), np.uint8)
    bits = max(by_parts(label_loops.narrow, words, codes))
    if bits > 255:
        return None
    if bits == 1 and np.count_nonzero(codes) < len(codes):
        return codes, [False, True] if values.dtype.kind == "b" else [0, 1]
    present = tally(codes, None, 256).nonzero()[0]
    if present[-1] >= len(present):
        codes = recode(codes, present.searchsorted(np.arange(256)))
    return codes, present.astype(values.dtype).tolist()


def recode(codes: Array, lookup: Array) -> Array:
    """`lookup[codes]`, as codes."""
    if codes.dtype == np.uint8 and lookup.max(initial=0) > 255:
        codes = codes.astype(np.int32)
    out = np.empty_like(codes)
    label_loops.recode(codes, lookup.astype(np.int32), out)
    return out


def tally(cells: Array, weights: Array | None, size: int) -> Array:
    """The total in each cell, as `np.bincount` gives it, but with no copy of the codes."""
    if size == 2 and weights is None and cells.dtype == np.uint8:
        ones = np.count_nonzero(cells)
        return np.array([len(cells) - ones, ones], np.float64)
    totals = np.zeros(size)
    label_loops.add_cells(cells, weights, totals)
    return totals


def count_pairs(
    rows: Array, columns: Array, weights: Array | None, height: int, width: int | None = None
) -> tuple[Array, Array, Array]:
    """The row, column and total of each non-zero cell of a table, by default square."""
    width = height if width is None else width
    if height * width > max(4 * len(rows), 1 << 16):
        cells, index = np.unique(rows.astype(np.int64) * width + columns, return_inverse=True)
        totals = np.bincount(index, weights, len(cells))
        cells, totals = cells[totals != 0], totals[totals != 0]
    else:
        table = dense_table(rows, columns, weights, (height, width)).ravel()
        cells = table.nonzero()[0]
        totals = table[cells]
    return cells // width, cells % width, totals.astype(np.int64 if weights is None else np.float64)


def count_small_pairs(rows: Array, columns: Array) -> tuple[Array, Array, Array, Array] | None:
    """For two columns of integers from 0 to 127, the values present and `count_pairs` of their
    codes, with no pass to encode them. None for any other columns."""
    dtype = rows.dtype
    if dtype != columns.dtype or dtype.kind not in "biu" or not dtype.isnative:
        return None
    if not (rows.flags.aligned and columns.flags.aligned):
        return None
    word = _WORDS[dtype.itemsize]
    words = np.ascontiguousarray(rows).view(word), np.ascontiguousarray(columns).view(word)
    side = 2

    def count(rows: Array, columns: Array) -> tuple[int, Array]:
        table = np.zeros((side, side), np.int64)
        return label_loops.add_small_pairs(rows, columns, table), table

    while True:
        seen, tables = zip(*by_parts(count, *words), strict=True)
        if (bits := max(seen)) < side:
            break
        if bits > 127:
            return None
        side = 1 << bits.bit_length()
    table = sum(tables[1:], tables[0])
    cells, used = np.empty((3, min(len(rows), table.size)), np.int64), np.zeros(side, np.uint8)
    found = label_loops.read_cells(table, cells, used)
    row, column, present = cells[0, :found], cells[1, :found], used.nonzero()[0]
    if found and present[-1] >= len(present):
        row, column = present.searchsorted(row), present.searchsorted(column)
    return present, row, column, cells[2, :found]


def dense_table(
    rows: Array, columns: Array, weights: Array | None, shape: tuple[int, int]
) -> Array:
    """The total in every cell of a table."""
    if not rows.dtype == columns.dtype == np.uint8:
        rows, columns = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    if shape == (2, 2) and weights is None:
        both, row, column = map(np.count_nonzero, (rows & columns, rows, columns))
        return np.array([[len(rows) - row - column + both, column - both], [row - both, both]])

    def count(rows: Array, columns: Array, weights: Array | None = None) -> Array:
        table = np.zeros(shape)
        label_loops.add_pairs(rows, columns, weights, table)
        return table

    # Each part has a table of its own, which must not outweigh its rows.
    given, most = [] if weights is None else [weights], len(rows) // (4 * math.prod(shape) + 1)
    first, *rest = by_parts(count, rows, columns, *given, most=most)
    return sum(rest, first)


def by_column(matrix: Array) -> Array:
    """The transpose, contiguous. In blocks that fit the cache, it reads the matrix only once.

    A copy is read-only, so that it can be shared.
    """
    if matrix.flags.f_contiguous:
        return matrix.T
    out = np.empty(matrix.shape, matrix.dtype, order="F")
    step = max(_CACHED_CELLS // matrix.shape[1], 64)

    def copy(part: slice) -> None:
        for start in range(part.start, part.stop, step):
            block = slice(start, min(start + step, part.stop))
            out[block] = matrix[block]

    each(copy, parts(len(matrix)), matrix.size)
    out.flags.writeable = False
    return out.T


def stacked(rows: Sequence[Array]) -> Array:
    """As `np.stack`, but without a copy where these are the columns of a read-only matrix."""
    whole = rows[0].base
    if isinstance(whole, np.ndarray) and whole.flags.owndata and not whole.flags.writeable:
        places = [row.__array_interface__ for row in rows]
        if whole.ndim == 2 and places == [column.__array_interface__ for column in whole.T]:
            return whole.T
    return np.stack(rows)


def first_highest(matrix: Array) -> Array:
    """`argmax` down each column, for which NumPy would copy the whole transpose."""
    highest, place = matrix[0].copy(), np.zeros(matrix.shape[1], np.int32)
    for number, row in enumerate(matrix):
        place[row > highest] = number
        np.maximum(highest, row, out=highest)
    return place
