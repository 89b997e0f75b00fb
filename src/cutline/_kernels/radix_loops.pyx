"""The loops of the radix sort. Each checks the sizes that it relies on."""

from libc.stdint cimport INT32_MAX, UINT64_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

ctypedef fused number:
    double
    float
    int64_t
    uint64_t

cdef enum:
    DIGIT = 10
    DIGITS = 1 << DIGIT


cdef inline uint64_t to_key(number value) noexcept nogil:
    """An unsigned integer that sorts as the value does, with NaN last."""
    cdef uint64_t bits
    cdef double wide
    if number is uint64_t:
        return value
    elif number is int64_t:
        return <uint64_t>value ^ (1ULL << 63)
    else:
        wide = value
        memcpy(&bits, &wide, 8)
        bits ^= <uint64_t>(<int64_t>bits >> 63) | (1ULL << 63)
        return bits if wide == wide else UINT64_MAX


cdef inline void from_key(uint64_t key, number* value) noexcept nogil:
    cdef double wide
    if number is uint64_t:
        value[0] = key
    elif number is int64_t:
        value[0] = <int64_t>(key ^ (1ULL << 63))
    else:
        key ^= <uint64_t>(<int64_t>~key >> 63) | (1ULL << 63)
        memcpy(&wide, &key, 8)
        value[0] = <number>wide


cdef inline int shift_for(uint64_t span, uint64_t slots) noexcept nogil:
    cdef int shift = 0
    while shift < 63 and span >> shift >= slots:
        shift += 1
    return shift


def scale(const number[::1] sample, uint64_t slots):
    """The lowest key, and the shift that spreads the sample's keys over so many slots."""
    cdef uint64_t key, low = UINT64_MAX, high = 0
    cdef Py_ssize_t i
    for i in range(sample.shape[0]):
        key = to_key(sample[i])
        low, high = min(low, key), max(high, key)
    return low, shift_for(high - low, slots)


cdef inline size_t slot(
    uint64_t flag, uint64_t key, uint64_t low, int shift, uint64_t slots
) noexcept nogil:
    """Flagged values have the first `slots`. Keys beyond the scale go to its ends."""
    # A mask in place of a branch on the flag.
    return min((max(key, low) - low) >> shift, slots - 1) + (slots & ((flag - 1) >> 8))


def count(
    const uint8_t[::1] flags, const number[::1] values, uint64_t low, int shift,
    int64_t[::1] counts,
):
    """Add each value to its slot's count."""
    cdef uint64_t slots = counts.shape[0] // 2
    cdef Py_ssize_t i, n = min(flags.shape[0], values.shape[0]) if slots else 0
    with nogil:
        for i in range(n):
            counts[slot(flags[i], to_key(values[i]), low, shift, slots)] += 1


def deal(
    const uint8_t[::1] flags, const number[::1] values, uint64_t low, int shift,
    const uint16_t[::1] buckets, int64_t[::1] places, number[::1] out,
):
    """Copy each value to the next place in its slot's bucket."""
    cdef uint64_t slots = buckets.shape[0] // 2
    cdef Py_ssize_t i, n = min(flags.shape[0], values.shape[0]) if slots else 0
    cdef size_t bucket, place, known = places.shape[0], room = out.shape[0]
    cdef number value
    with nogil:
        for i in range(n):
            value = values[i]
            bucket = buckets[slot(flags[i], to_key(value), low, shift, slots)]
            if bucket >= known or <size_t>places[bucket] >= room:
                break
            place = places[bucket]
            places[bucket] = place + 1
            out[place] = value


cdef bint sort_bucket(number* values, Py_ssize_t n, uint64_t* keys, uint64_t* spare) noexcept nogil:
    """Order by the two leading digits, then by insertion. False, with the values unchanged, if
    those digits leave too much to do."""
    cdef uint32_t fine[DIGITS]
    cdef uint32_t coarse[DIGITS]
    cdef uint64_t key, digits, low = UINT64_MAX, high = 0
    cdef uint32_t a = 0, b = 0
    cdef Py_ssize_t i, j, budget = 4 * n
    for i in range(n):
        keys[i] = key = to_key(values[i])
        low, high = min(low, key), max(high, key)
    if low >= high:
        return True
    cdef int shift = shift_for(high - low, DIGITS * DIGITS)
    memset(fine, 0, sizeof(fine))
    memset(coarse, 0, sizeof(coarse))
    for i in range(n):
        digits = (keys[i] - low) >> shift
        fine[digits % DIGITS] += 1
        coarse[digits >> DIGIT] += 1
    for i in range(DIGITS):
        fine[i], a = a, a + fine[i]
        coarse[i], b = b, b + coarse[i]
    for i in range(n):
        key = keys[i]
        digits = ((key - low) >> shift) % DIGITS
        spare[fine[digits]] = key
        fine[digits] += 1
    for i in range(n):
        key = spare[i]
        digits = (key - low) >> shift >> DIGIT
        keys[coarse[digits]] = key
        coarse[digits] += 1
    for i in range(1, n):
        key = keys[i]
        if key < keys[i - 1]:
            j = i
            while j > 0 and key < keys[j - 1]:
                keys[j] = keys[j - 1]
                j -= 1
            keys[j] = key
            budget -= i - j
            if budget < 0:
                return False
    for i in range(n):
        from_key(keys[i], &values[i])
    return True


def sort_buckets(number[::1] values, const int64_t[::1] bounds, uint64_t[:, ::1] scratch):
    """Sort between each two bounds. Returns the spans left unsorted: the crowded ones, and those
    longer than a row of `scratch`."""
    cdef Py_ssize_t k, start, stop
    cdef Py_ssize_t room = min(scratch.shape[1], INT32_MAX) if scratch.shape[0] >= 2 else 0
    left = []
    with nogil:
        for k in range(bounds.shape[0] - 1):
            start, stop = bounds[k], bounds[k + 1]
            if 0 <= start < stop <= values.shape[0] and (
                stop - start > room
                or not sort_bucket(&values[start], stop - start, &scratch[0, 0], &scratch[1, 0])
            ):
                with gil:
                    left.append((start, stop))
    return left


ctypedef fused real:
    double
    float

cdef enum:
    MOST_FEW = 4096

FEW = MOST_FEW


cdef inline double along(double value, bint by_magnitude) noexcept nogil:
    """A scale for slots. Adding 0 turns -0.0 into 0.0, so that the two tie."""
    return <double><int64_t>(to_key(<double>(value + 0.0)) >> 1) if by_magnitude else value


def sort_few(
    const uint8_t[::1] flags, const real[::1] values, const double[::1] weights,
    real[::1] out, double[::1] carried,
):
    """Write the flagged values and then the others, each ascending, with their weights. Ties keep
    their order. Returns how many are flagged, or -1 if the values are not finite or too crowded.

    They are dealt into about as many slots as there are values, and then sorted by insertion.
    """
    cdef uint16_t slots[MOST_FEW]
    cdef uint16_t order[MOST_FEW]
    cdef uint16_t places[2 * MOST_FEW]
    cdef Py_ssize_t i, j, first, flagged = 0, crowding, n = values.shape[0]
    cdef bint by_magnitude, weighted = weights is not None and carried is not None
    cdef double least, most, start, stretch, zero = 0
    cdef uint16_t held, total = 0
    cdef real value
    if not 0 < n <= min(MOST_FEW, flags.shape[0], out.shape[0]) or (
        weighted and n > min(weights.shape[0], carried.shape[0])
    ):
        return -1
    least = most = values[0]
    for i in range(n):
        least, most = min(least, values[i]), max(most, values[i])
        zero += values[i] - values[i]
    # Scores may be spread evenly or, as small probabilities are, over orders of magnitude.
    for by_magnitude in range(2):
        start = along(least, by_magnitude)
        stretch = (n - 1) / (along(most, by_magnitude) - start)
        if zero != 0 or not 0 < stretch < 1e300:
            return -1
        memset(places, 0, 2 * n * sizeof(uint16_t))
        crowding = 0
        for i in range(n):
            j = <Py_ssize_t>((along(values[i], by_magnitude) - start) * stretch)
            slots[i] = j = min(<size_t>j, <size_t>n - 1) + n * (flags[i] == 0)
            crowding += places[j]
            places[j] += 1
        if crowding < 8 * n:
            break
    else:
        return -1
    for i in range(2 * n):
        places[i], total = total, total + places[i]
    flagged = places[n]
    for i in range(n):
        j = places[slots[i]]
        places[slots[i]] = j + 1
        out[j], order[j] = values[i], i
    for i in range(1, n):
        if out[i] < out[i - 1]:
            value, held, j, first = out[i], order[i], i, flagged * (i >= flagged)
            while j > first and value < out[j - 1]:
                out[j], order[j] = out[j - 1], order[j - 1]
                j -= 1
            out[j], order[j] = value, held
    for i in range(n if weighted else 0):
        carried[i] = weights[order[i]]
    return flagged
