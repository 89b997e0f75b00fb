"""Loops over a chunk of a stream, none of which sorts. Each checks the sizes that it relies on."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

include "prefetch.pxi"

cdef enum:
    # A float's sign and exponent, which are the bits above its fraction, name its binade.
    FRACTION = 52
    BINADES = 4096
    FULL = 65535
    # So many rows' hashes stay in the nearest cache.
    BLOCK = 1024

ctypedef fused score:
    double
    float

ctypedef fused code:
    uint8_t
    int32_t


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    # Adding 0 turns -0.0 into 0.0, so that the two tie.
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits


cdef inline uint64_t stirred(uint64_t bits) noexcept nogil:
    return (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t mixed(uint64_t hashed, uint64_t bits) noexcept nogil:
    bits = (hashed ^ bits) * 0x9E3779B97F4A7C15ULL
    return bits ^ (bits >> 32)


cdef check(bint matching):
    if not matching:
        raise ValueError("the arrays' sizes do not match")


cdef struct Column:
    # Numbers, or else codes of either width and the number that stands for each.
    const double* numbers
    const uint8_t* narrow
    const int32_t* wide
    const uint64_t* names
    size_t known


cdef void mix(Column column, Py_ssize_t start, Py_ssize_t rows, uint64_t* hashes) noexcept nogil:
    cdef Py_ssize_t i
    cdef size_t label
    if column.numbers:
        for i in range(rows):
            hashes[i] = mixed(hashes[i], bits_of(column.numbers[start + i]))
        return
    for i in range(rows):
        label = column.narrow[start + i] if column.narrow else column.wide[start + i]
        hashes[i] = mixed(hashes[i], column.names[label] if label < column.known else 0)


def fingerprint(list given not None, Py_ssize_t n):
    """The sum of the rows' hashes. A column is its numbers and None, or its codes and names."""
    cdef Py_ssize_t i, k, start = 0, rows, count = len(given)
    cdef uint64_t total = 0
    cdef uint64_t[BLOCK] hashes
    cdef const double[::1] numbers
    cdef const uint8_t[::1] narrow
    cdef const int32_t[::1] wide
    cdef const uint64_t[::1] names
    cdef uint8_t[::1] room = np.zeros(count * sizeof(Column), np.uint8)
    cdef Column* columns = <Column*>&room[0]
    for k, (values, named) in enumerate(given):
        check(len(values) == n)
        if named is None:
            numbers = values
            columns[k].numbers = &numbers[0]
            continue
        names = named
        columns[k].names, columns[k].known = &names[0], names.shape[0]
        if values.itemsize == 1:
            narrow = values
            columns[k].narrow = &narrow[0]
        else:
            wide = values
            columns[k].wide = &wide[0]
    with nogil:
        while start < n:
            rows = min(n - start, <Py_ssize_t>BLOCK)
            memset(hashes, 0, sizeof(hashes))
            for k in range(count):
                mix(columns[k], start, rows, hashes)
            for i in range(rows):
                total += hashes[i]
            start += rows
    return total


def first_rows(const code[:] codes, Py_ssize_t size):
    """The row at which each code first occurs, or -1."""
    cdef Py_ssize_t i, unseen = size
    firsts = np.full(size, -1, np.int64)
    cdef int64_t[::1] out = firsts
    with nogil:
        for i in range(codes.shape[0]):
            if <size_t>codes[i] < <size_t>size and out[codes[i]] < 0:
                out[codes[i]] = i
                unseen -= 1
                if not unseen:
                    break
    return firsts


cdef inline double key_of(double value, uint64_t salt) noexcept nogil:
    return <int64_t>(stirred(stirred(stirred(bits_of(value) + salt))) >> 11) * (1.0 / (1LL << 53))


def keys_under(const double[::1] scores, const double[::1] weights, uint64_t salt, double cut):
    """The rows whose keys are no higher than the cut, and those keys.

    A key is random from 0 to 1, but fixed by the score and the salt; and is divided by the weight.
    """
    cdef Py_ssize_t i, count = 0, n = scores.shape[0]
    cdef bint weighted = weights is not None
    cdef double key
    check(not weighted or weights.shape[0] == n)
    rows, keys = np.empty(n, np.int64), np.empty(n)
    cdef int64_t[::1] out_rows = rows
    cdef double[::1] out_keys = keys
    with nogil:
        for i in range(n):
            key = key_of(scores[i], salt)
            if weighted:
                key /= weights[i]
            if key <= cut:
                out_rows[count] = i
                out_keys[count] = key
                count += 1
    return rows[:count], keys[:count]


cdef int shift_for(Py_ssize_t slots):
    """What leaves of a hash a place in the smallest table that has so many slots, or more."""
    cdef int shift = 62
    while 1LL << (64 - shift) < slots:
        shift -= 1
    return shift


cdef inline int32_t units_of(double weight, double rare) noexcept nogil:
    return <int32_t>(weight / rare * FULL) + 1 if 0 <= weight < rare else FULL


def crowded(const double[::1] scores, const double[::1] weights, double rare, Py_ssize_t size):
    """Some rows, among them all those of any score whose weights add up to more than `rare`.

    Scores are totalled in about `size` slots, and one that shares a slot can only seem heavier.
    """
    cdef Py_ssize_t i, n = scores.shape[0]
    cdef bint weighted = weights is not None
    cdef int shift = shift_for(min(size, 4 * n, 1 << 30))
    check(not weighted or weights.shape[0] == n)
    # Totals are short, to stay in the cache. Weights are rounded up, and a full slot stays full.
    cdef uint16_t[::1] totals = np.zeros(1LL << (64 - shift), np.uint16)
    cdef uint16_t* total
    cdef int32_t[::1] slots = np.empty(n, np.int32)
    cdef int32_t units = units_of(1.0, rare)
    flags = np.empty(n, np.bool_)
    cdef uint8_t[::1] out = flags.view(np.uint8)
    with nogil:
        for i in range(n):
            if weighted:
                units = units_of(weights[i], rare)
            slots[i] = stirred(bits_of(scores[i])) >> shift
            total = &totals[slots[i]]
            total[0] = min(total[0] + units, <int32_t>FULL)
        for i in range(n):
            out[i] = totals[slots[i]] == FULL
    return np.flatnonzero(flags)


def condense(double[::1] scores, double[::1] most, double[::1] totals):
    """Move the distinct scores to the front, and return how many there are.

    Unless they are None, each takes along the highest of its `most` and the sum of its `totals`.
    """
    cdef Py_ssize_t i, k, count = 0, n = scores.shape[0]
    cdef bint has_most = most is not None, has_totals = totals is not None
    cdef int shift = shift_for(n + n // 2 + 1)
    cdef uint64_t slot, last = (1ULL << (64 - shift)) - 1
    check(n < 1 << 30)
    check((not has_most or most.shape[0] == n) and (not has_totals or totals.shape[0] == n))
    # One more than the place of the score that holds each slot.
    cdef int32_t[::1] table = np.zeros(last + 1, np.int32)
    with nogil:
        for i in range(n):
            fetch(&table[stirred(bits_of(scores[min(i + AHEAD, n - 1)])) >> shift])
            slot = stirred(bits_of(scores[i])) >> shift
            while table[slot] and scores[table[slot] - 1] != scores[i]:
                slot = (slot + 1) & last
            if table[slot]:
                k = table[slot] - 1
                if has_most:
                    most[k] = max(most[k], most[i])
                if has_totals:
                    totals[k] += totals[i]
                continue
            scores[count] = scores[i] + 0.0
            if has_most:
                most[count] = most[i]
            if has_totals:
                totals[count] = totals[i]
            count += 1
            table[slot] = count
    return count


cdef struct Binade:
    int32_t start
    int32_t shift


cdef inline uint64_t ordinal(double value) noexcept nogil:
    """An unsigned integer that sorts as the float does."""
    cdef uint64_t bits = bits_of(value)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | (1ULL << 63))


cdef inline Py_ssize_t slot_of(double value, const Binade* binades) noexcept nogil:
    cdef uint64_t bits = ordinal(value)
    cdef Binade binade = binades[bits >> FRACTION]
    return binade.start + ((bits & ((1ULL << FRACTION) - 1)) >> binade.shift)


def locate(const double[::1] edges, const score[:] scores):
    """For each score, how many of the ascending edges it reaches.

    Each binade is cut into more slots than it has edges. A score's leading bits then give its
    slot, which mostly leaves no more than two edges to compare it with.
    """
    cdef Py_ssize_t i, slot, at, width, half, slots = 0, n = scores.shape[0], m = edges.shape[0]
    cdef Binade[BINADES] binades
    cdef double value
    # A few edges are in the cache already.
    cdef Py_ssize_t fetching = n - 2 * AHEAD if m > 4 * BLOCK else 0
    check(m < 1 << 28)
    cdef int32_t[::1] held = np.zeros(BINADES, np.int32)
    for i in range(m):
        held[ordinal(edges[i]) >> FRACTION] += 1
    for i in range(BINADES):
        binades[i] = Binade(slots, FRACTION)
        while 1LL << (FRACTION - binades[i].shift) < 2 * held[i]:
            binades[i].shift -= 1
        slots += 1LL << (FRACTION - binades[i].shift)
    # How many edges lie in earlier slots. No score reaches the two that are added at the end.
    cdef int32_t[::1] before = np.zeros(slots + 1, np.int32)
    cdef const double[::1] padded = np.append(edges, [NAN, NAN])
    bins = np.empty(n, np.int32)
    cdef int32_t[::1] out = bins
    with nogil:
        for i in range(m):
            before[slot_of(padded[i], binades) + 1] += 1
        for i in range(slots):
            before[i + 1] += before[i]
        for i in range(n):
            out[i] = slot_of(scores[i], binades)
        for i in range(n):
            if i < fetching:
                fetch(&before[out[i + 2 * AHEAD]])
                fetch(&padded[before[out[i + AHEAD]]])
            value = scores[i]
            slot = out[i]
            at = before[slot]
            width = before[slot + 1] - at
            while width > 2:
                half = width >> 1
                at += half * (padded[at + half - 1] <= value)
                width -= half
            out[i] = at + (padded[at] <= value) + (padded[at + 1] <= value)
    return bins


def widen(const int32_t[::1] bins, const score[:] scores, double[:, ::1] ends):
    """Make the lowest and the highest score of each bin, a row of `ends`, take in these scores."""
    cdef Py_ssize_t i
    cdef double value
    cdef double* pair
    check(bins.shape[0] == scores.shape[0] and ends.shape[1] == 2)
    with nogil:
        for i in range(bins.shape[0]):
            fetch(&ends[bins[min(i + AHEAD, bins.shape[0] - 1)], 0])
            if <size_t>bins[i] < <size_t>ends.shape[0]:
                value = scores[i] + 0.0
                pair = &ends[bins[i], 0]
                pair[0] = pair[0] if pair[0] < value else value
                pair[1] = pair[1] if pair[1] > value else value
