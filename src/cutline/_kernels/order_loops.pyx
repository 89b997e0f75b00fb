"""Loops that sort rows without losing which is which. Each checks the sizes that it relies on."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

include "prefetch.pxi"

ctypedef long double longdouble

ctypedef fused score:
    double
    float
    int64_t
    uint64_t
    longdouble


cdef inline uint64_t ordinal(double value) noexcept nogil:
    """An unsigned integer that sorts as the float does."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | (1ULL << 63))


def pack(
    const score[::1] values, const uint8_t[::1] sides, uint64_t[::1] keys, uint64_t first,
    double low, double high, int bits,
):
    """Put the leading bits of each value's place between low and high above its tag: twice its
    row, counted from `first`, plus its side if there are sides."""
    cdef Py_ssize_t i, n = min(values.shape[0], keys.shape[0])
    cdef bint sided = sides is not None
    cdef uint64_t base = ordinal(-0.0 if low == 0 else low)
    cdef uint64_t span = ordinal(0.0 if high == 0 else high) - base
    cdef int shift = 0
    while (span >> shift) >> (64 - bits):
        shift += 1
    with nogil:
        for i in range(min(n, sides.shape[0]) if sided else n):
            # Adding 0 turns -0.0 into 0.0, so that the two tie.
            keys[i] = ((ordinal(<double>values[i] + 0.0) - base) >> shift) << bits | (
                2 * (first + i) + (sides[i] if sided else 0)
            )


def unpack(const score[::1] values, uint64_t[::1] keys, score[::1] out, int bits):
    """Leave only the tag of each key, and write the value that it stands for."""
    cdef Py_ssize_t i
    cdef uint64_t tag, rows = values.shape[0]
    with nogil:
        for i in range(min(keys.shape[0], out.shape[0])):
            keys[i] = tag = keys[i] & ((1ULL << bits) - 1)
            if tag >> 1 < rows:
                out[i] = values[tag >> 1]


def settle(score[::1] values, int64_t[::1] order):
    """Finish sorting nearly sorted values, moving `order` along. False if they are far from it."""
    cdef Py_ssize_t i, j, n = min(values.shape[0], order.shape[0]), budget = 4 * n
    cdef score value
    cdef int64_t index
    with nogil:
        for i in range(1, n):
            if values[i] < values[i - 1]:
                value, index, j = values[i], order[i], i
                while j > 0 and value < values[j - 1]:
                    values[j], order[j] = values[j - 1], order[j - 1]
                    j -= 1
                values[j], order[j] = value, index
                budget -= i - j
                if budget < 0:
                    break
    return budget >= 0


def count_levels(score[::1] ascending, int64_t[::1] tags, int32_t[::1] tp, int32_t[::1] fp):
    """Move the distinct values to the end of `ascending`, and return how many there are.

    Above each tag's 32 bits, write the row's cell: twice the rank of its value among those, the
    highest being 0, plus its side. Unless they are None, also write each side's running total.
    """
    cdef Py_ssize_t i, k = 0, negatives = 0, n = min(ascending.shape[0], tags.shape[0])
    cdef bint counted = tp is not None and fp is not None
    cdef score value, last = 0
    if counted:
        if min(tp.shape[0], fp.shape[0]) <= n:
            raise ValueError("the arrays' sizes do not match")
        tp[0] = fp[0] = 0
    with nogil:
        for i in range(n - 1, -1, -1):
            value = ascending[i]
            k += (k == 0) | (value != last)
            ascending[n - k] = value if value != 0 else 0
            last = value
            negatives += tags[i] & 1
            tags[i] |= <int64_t>(2 * (k - 1) + (tags[i] & 1)) << 32
            if counted:
                tp[k], fp[k] = n - i - negatives, negatives
    return k


def place(const int64_t[::1] tags, int32_t[::1] out):
    """Write what is above each tag to the place of the tag's row."""
    cdef Py_ssize_t i, n = tags.shape[0]
    with nogil:
        for i in range(n):
            fetch(&out[<uint32_t>tags[min(i + AHEAD, n - 1)] >> 1])
            if <uint32_t>tags[i] >> 1 < <size_t>out.shape[0]:
                out[<uint32_t>tags[i] >> 1] = tags[i] >> 32
