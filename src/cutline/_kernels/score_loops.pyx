"""Loops over each class's scores. Callers pass contiguous arrays; each loop checks their sizes."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint64_t

ctypedef long double longdouble

ctypedef fused score:
    double
    float
    int64_t
    uint64_t
    longdouble


def split(const uint8_t[::1] flags, const score[::1] values, score[::1] on, score[::1] off):
    """Copy the flagged values to `on` and the others to `off`, in order."""
    cdef Py_ssize_t i, flag, taken = 0, n = min(flags.shape[0], values.shape[0])
    cdef score* sides[2]
    cdef Py_ssize_t room_on = on.shape[0], room_off = off.shape[0]
    sides[0] = &off[0] if room_off else NULL
    sides[1] = &on[0] if room_on else NULL
    with nogil:
        for i in range(n):
            # Arithmetic in place of a branch: labels are as unpredictable as data gets.
            flag = flags[i] != 0
            if taken + flag > room_on or i + 1 - taken - flag > room_off:
                break
            sides[flag][(i - taken) + flag * (2 * taken - i)] = values[i]
            taken += flag


def areas(const score[::1] pos, const score[::1] neg, Py_ssize_t start, Py_ssize_t stop):
    """Over pos[start:stop], of two ascending arrays: the pairs won (a tie is half), and the sum
    of the precision at each positive. `start` and `stop` must not split a tie."""
    cdef Py_ssize_t m = pos.shape[0], n = neg.shape[0]
    cdef Py_ssize_t i = max(start, 0), first, below = 0, upto, step, block
    cdef double won = 0, precision = 0, part_won, part_precision
    cdef score value
    stop = min(stop, m)
    cdef Py_ssize_t above = n if i < stop else 0
    with nogil:
        while below < above:
            step = (below + above) // 2
            below, above = (step + 1, above) if neg[step] < pos[i] else (below, step)
        while i < stop:
            # Summing in blocks keeps the rounding error near that of a pairwise sum.
            block = min(i + 4096, stop)
            part_won = part_precision = 0
            while i < block:
                first = i
                value = pos[i]
                i += 1
                while i < stop and pos[i] == value:
                    i += 1
                step = 4
                while step == 4 and below + 4 <= n:
                    step = (
                        (neg[below] < value) + (neg[below + 1] < value)
                        + (neg[below + 2] < value) + (neg[below + 3] < value)
                    )
                    below += step
                while below < n and neg[below] < value:
                    below += 1
                upto = below
                while upto < n and neg[upto] == value:
                    upto += 1
                part_won += <double>(i - first) * (below + upto)
                part_precision += <double>(i - first) * (m - first) / (m - first + n - below)
                below = upto
            won += part_won
            precision += part_precision
    return won / 2, precision


def weighted_areas(
    const score[::1] pos, const double[::1] pos_weights,
    const score[::1] neg, const double[::1] neg_weights,
):
    """AUC and average precision of two ascending arrays, whose weights are over 0."""
    cdef Py_ssize_t i = pos.shape[0] - 1, j = neg.shape[0] - 1
    cdef double here, before, above, tp = 0, fp = 0
    # Pairs are counted both ways, so that an AUC of 0 is as exact as one of 1.
    cdef long double won = 0, lost = 0, precision = 0
    cdef score value
    if pos_weights.shape[0] <= i or neg_weights.shape[0] <= j:
        raise ValueError("the arrays' sizes do not match")
    with nogil:
        while i >= 0:
            value, here, i = pos[i], pos_weights[i], i - 1
            while i >= 0 and pos[i] == value:
                here, i = here + pos_weights[i], i - 1
            before = fp
            while j >= 0 and neg[j] > value:
                fp, j = fp + neg_weights[j], j - 1
            above = fp
            while j >= 0 and neg[j] == value:
                fp, j = fp + neg_weights[j], j - 1
            won += <long double>tp * (fp - before) + <long double>here * (fp - above) / 2
            lost += <long double>here * above + <long double>here * (fp - above) / 2
            tp += here
            precision += here * (tp / (tp + fp))
        before = fp
        while j >= 0:
            fp, j = fp + neg_weights[j], j - 1
        won += <long double>tp * (fp - before)
    return <double>(won / (won + lost)), min(<double>(precision / tp), 1)


def least_finite(const double[::1] values):
    """The least value, or NaN unless all are finite."""
    cdef Py_ssize_t i, k, n = values.shape[0]
    # Several side by side, which a compiler may not make of one by itself.
    cdef double[4] least = [INFINITY, INFINITY, INFINITY, INFINITY], zero = [0, 0, 0, 0]
    with nogil:
        for i in range(n // 4):
            for k in range(4):
                least[k] = min(least[k], values[4 * i + k])
                zero[k] += values[4 * i + k] * 0
        for i in range(n - n % 4, n):
            least[0], zero[0] = min(least[0], values[i]), zero[0] + values[i] * 0
    return min(least[0], least[1], least[2], least[3]) + (zero[0] + zero[1] + zero[2] + zero[3])


def merge(
    const score[::1] pos, const double[::1] pos_weights,
    const score[::1] neg, const double[::1] neg_weights,
    score[::1] values, double[::1] tp, double[::1] fp,
):
    """Merge two ascending arrays into distinct values, descending, with each side's running
    total, from 0. Returns how many there are."""
    cdef Py_ssize_t i = pos.shape[0] - 1, j = neg.shape[0] - 1, k = -1, take
    cdef bint weighted = pos_weights is not None and neg_weights is not None
    cdef double weight = 1, on = 0, off = 0
    cdef score value, last = 0
    if min(values.shape[0], tp.shape[0] - 1, fp.shape[0] - 1) < i + j + 2 or (
        weighted and (pos_weights.shape[0] <= i or neg_weights.shape[0] <= j)
    ):
        raise ValueError("the arrays' sizes do not match")
    cdef const score* sides[2]
    cdef const double* weights[2]
    sides[0] = &neg[0] if j >= 0 else NULL
    sides[1] = &pos[0] if i >= 0 else NULL
    weights[0] = &neg_weights[0] if weighted and j >= 0 else NULL
    weights[1] = &pos_weights[0] if weighted and i >= 0 else NULL
    tp[0] = fp[0] = 0
    with nogil:
        while i >= 0 or j >= 0:
            take = (pos[i] >= neg[j]) if i >= 0 and j >= 0 else i >= 0
            value = sides[take][j + take * (i - j)]
            if weighted:
                weight = weights[take][j + take * (i - j)]
            k += k < 0 or value != last
            on += take * weight
            off += (1 - take) * weight
            # One spelling of zero, whichever came first.
            values[k] = value if value != 0 else 0
            tp[k + 1] = on
            fp[k + 1] = off
            last = value
            i -= take
            j -= 1 - take
    return k + 1


def keep_corners(score[::1] values, double[::1] tp, double[::1] fp):
    """Of what `merge` wrote, move to the front the first level, the last, and each one whose step
    differs from the next. Returns how many those are."""
    cdef Py_ssize_t i, k = 1, n = min(values.shape[0], tp.shape[0] - 1, fp.shape[0] - 1)
    if n < 3:
        return max(n, 0)
    cdef double up = tp[2] - tp[1], right = fp[2] - fp[1], next_up, next_right
    with nogil:
        for i in range(1, n - 1):
            next_up, next_right = tp[i + 2] - tp[i + 1], fp[i + 2] - fp[i + 1]
            values[k], tp[k + 1], fp[k + 1] = values[i], tp[i + 1], fp[i + 1]
            k += (next_up != up) | (next_right != right)
            up, right = next_up, next_right
        values[k], tp[k + 1], fp[k + 1] = values[n - 1], tp[n], fp[n]
    return k + 1
