"""Matrices of scores, with a class's in each row."""

from collections.abc import Sequence

import numpy as np

from cutline._kernels.threads import each, parts
from cutline._types import Array

_CACHED_CELLS = 1 << 16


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
