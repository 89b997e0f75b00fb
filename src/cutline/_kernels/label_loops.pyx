"""Loops over labels. Callers pass contiguous arrays; each loop checks the sizes that it relies on."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

include "prefetch.pxi"

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused code:
    uint8_t
    int32_t


def narrow(const word[::1] values, uint8_t[::1] out):
    """Write each value's low byte. Returns the OR of all values: under 256, nothing was lost."""
    cdef Py_ssize_t i, n = min(values.shape[0], out.shape[0])
    cdef word bits = 0
    if n == 0:
        return 0
    cdef const word* source = &values[0]
    cdef uint8_t* target = &out[0]
    with nogil:
        for i in range(n):
            bits |= source[i]
            target[i] = <uint8_t>source[i]
    return bits


cdef inline uint64_t digest(const word* row, Py_ssize_t width) noexcept nogil:
    cdef uint64_t h = 0
    cdef Py_ssize_t k
    for k in range(width):
        h = ((h >> 29) ^ h ^ row[k]) * 0x9E3779B97F4A7C15ULL
    return (h ^ (h >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline bint same(const word* a, const word* b, Py_ssize_t width) noexcept nogil:
    cdef word different = 0
    cdef Py_ssize_t k
    for k in range(width):
        different |= a[k] ^ b[k]
    return different == 0


def number_rows(const word[:, ::1] rows, int32_t[::1] codes, int bits):
    """Number the distinct rows in order of first appearance, with a table of 2**bits slots.

    Returns where each first appears, or None if the table is too small.
    """
    cdef Py_ssize_t n = min(rows.shape[0], codes.shape[0]), width = rows.shape[1]
    cdef Py_ssize_t i, slot, found = 0, size = <Py_ssize_t>1 << bits
    firsts = np.empty(size // 2 + 1, np.int64)
    cdef int64_t[::1] first = firsts
    cdef int32_t[::1] table = np.full(size, -1, np.int32)
    with nogil:
        for i in range(n):
            slot = digest(&rows[i, 0], width) >> (64 - bits)
            while table[slot] >= 0 and not same(&rows[i, 0], &rows[first[table[slot]], 0], width):
                slot = (slot + 1) & (size - 1)
            if table[slot] < 0:
                table[slot] = found
                first[found] = i
                found += 1
                if found > size // 2:
                    break
            codes[i] = table[slot]
    return firsts[:found] if found <= size // 2 else None


def number_objects(list values):
    """Number the distinct objects in order of first appearance. Returns the codes and the objects."""
    cdef Py_ssize_t i
    cdef dict seen = {}
    result = np.zeros(len(values), np.int32)
    cdef int32_t[::1] codes = result
    for i, value in enumerate(values[:codes.shape[0]]):
        number = seen.get(value)
        if number is None:
            number = seen[value] = len(seen)
        codes[i] = number
    return result, list(seen)


def recode(const code[::1] codes, const int32_t[::1] lookup, code[::1] out):
    """out = lookup[codes], without NumPy's copy of the codes to 64 bits."""
    cdef Py_ssize_t i
    cdef size_t size = lookup.shape[0]
    with nogil:
        for i in range(min(codes.shape[0], out.shape[0])):
            out[i] = <code>lookup[codes[i]] if <size_t>codes[i] < size else 0


def add_pairs(
    const code[::1] rows, const code[::1] columns, const double[::1] weights, double[:, ::1] table
):
    """Add each weight, or 1 without weights, to table[row, column]."""
    cdef Py_ssize_t i, n = min(rows.shape[0], columns.shape[0])
    cdef size_t height = table.shape[0], width = table.shape[1]
    cdef bint weighted = weights is not None
    if weighted:
        n = min(n, weights.shape[0])
    with nogil:
        for i in range(n):
            if <size_t>rows[i] < height and <size_t>columns[i] < width:
                table[rows[i], columns[i]] += weights[i] if weighted else 1.0


def add_small_pairs(const word[::1] rows, const word[::1] columns, int64_t[:, ::1] table):
    """Add 1 to table[row, column], in one pass over labels of any width.

    Returns the OR of the values read. It stops early once that is too large for the table.
    """
    cdef Py_ssize_t i, size, start = 0, n = min(rows.shape[0], columns.shape[0])
    cdef size_t side = min(table.shape[0], table.shape[1])
    cdef word bits = 0, row, column, both
    cdef const word* a
    cdef const word* b
    with nogil:
        while start < n:
            # Short enough for a byte to hold each sum.
            a, b, size = &rows[start], &columns[start], min(n - start, 240)
            row = column = both = 0
            for i in range(size):
                bits |= a[i] | b[i]
                row += a[i]
                column += b[i]
                both += a[i] & b[i]
            if bits >= side:
                break
            if bits == 1:
                table[0, 0] += size - row - column + both
                table[0, 1] += column - both
                table[1, 0] += row - both
                table[1, 1] += both
            else:
                for i in range(size):
                    # The mask keeps this in bounds even if another thread writes to the labels.
                    table[a[i] & bits, b[i] & bits] += 1
            start += size
    return bits


def read_cells(const int64_t[:, ::1] table, int64_t[:, ::1] cells, uint8_t[::1] used):
    """Write the row, column and total of each non-zero cell, and mark those rows and columns.
    Returns how many there are."""
    cdef Py_ssize_t i, j, k = 0
    if cells.shape[0] < 3 or used.shape[0] < max(table.shape[0], table.shape[1]):
        raise ValueError("the arrays' sizes do not match")
    with nogil:
        for i in range(table.shape[0]):
            for j in range(table.shape[1]):
                if table[i, j] and k < cells.shape[1]:
                    cells[0, k], cells[1, k], cells[2, k] = i, j, table[i, j]
                    used[i] = used[j] = 1
                    k += 1
    return k


def add_cells(const code[::1] cells, const double[::1] weights, double[::1] totals):
    """Add each weight, or 1 without weights, to totals[cell]."""
    cdef Py_ssize_t i, n = cells.shape[0]
    cdef size_t size = totals.shape[0]
    cdef bint weighted = weights is not None
    if weighted:
        n = min(n, weights.shape[0])
    with nogil:
        for i in range(n):
            if <size_t>cells[i] < size:
                totals[cells[i]] += weights[i] if weighted else 1.0


def add_rows(
    const int64_t[::1] targets, const int64_t[::1] sources, const double[::1] factors,
    const double[:, ::1] rows, double[:, ::1] out,
):
    """out[target] += factor * rows[source], always in this order, so that results repeat."""
    cdef Py_ssize_t i, k, width = min(rows.shape[1], out.shape[1])
    cdef size_t height = out.shape[0], known = rows.shape[0]
    cdef const double* source
    cdef double* target
    cdef double factor
    cdef Py_ssize_t n = min(targets.shape[0], sources.shape[0], factors.shape[0])
    with nogil:
        for i in range(n):
            # Short rows are over before the CPU sees by itself where the next ones lie.
            if i + AHEAD < n and <size_t>targets[i + AHEAD] < height:
                for k in range(0, min(width, 32), 8):
                    fetch(&out[targets[i + AHEAD], k])
            if <size_t>targets[i] < height and <size_t>sources[i] < known:
                source, target, factor = &rows[sources[i], 0], &out[targets[i], 0], factors[i]
                for k in range(width):
                    target[k] += factor * source[k]
