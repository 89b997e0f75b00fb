"""Loops over levels: running totals of each class, from 0, with the highest scores first."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

import numpy as np

include "prefetch.pxi"

# Rows that each count once are totalled in whole numbers, which take half the memory.
ctypedef fused total:
    double
    int32_t

cdef enum:
    # Levels are summed this many at a time, which limits rounding. Where a class is rare, most
    # blocks hold none of it and are skipped.
    BLOCK = 128


def accumulate(const double[::1] cells, double[::1] tp, double[::1] fp):
    """From each level's positives and negatives, in turn, write the running totals."""
    cdef Py_ssize_t i, k = min(cells.shape[0] // 2, tp.shape[0] - 1, fp.shape[0] - 1)
    cdef double on = 0, off = 0
    with nogil:
        for i in range(k + 1):
            tp[i], fp[i] = on, off
            if i < k:
                on += cells[2 * i]
                off += cells[2 * i + 1]


def accumulate_stack(const double[:, ::1] cells, double[:, ::1] tp, double[:, ::1] fp):
    """The same for several rankings at once, each of which is a column."""
    cdef Py_ssize_t i, j, k = min(cells.shape[0] // 2, tp.shape[0] - 1, fp.shape[0] - 1)
    cdef Py_ssize_t width = min(cells.shape[1], tp.shape[1], fp.shape[1]) if k >= 0 else 0
    with nogil:
        for j in range(width):
            tp[0, j] = fp[0, j] = 0
        for i in range(k):
            for j in range(width):
                tp[i + 1, j] = tp[i, j] + cells[2 * i, j]
            for j in range(width):
                fp[i + 1, j] = fp[i, j] + cells[2 * i + 1, j]


def coarsen(const int32_t[::1] cells, const int64_t[::1] cuts, int32_t[::1] out):
    """Write each cell's place among the coarser levels that lie between these ascending cuts.

    A lookup by level would not fit in the cache, so one by its leading bits says where to start.
    """
    cdef Py_ssize_t i, k = 0, last = cuts.shape[0] - 2
    cdef int shift = 0
    cdef int64_t level
    if last < 0:
        return
    while cuts[last + 1] >> shift >= 1 << 14:
        shift += 1
    cdef size_t size = max(cuts[last + 1] >> shift, 0) + 1
    cdef int32_t[::1] start = np.empty(size, np.int32)
    with nogil:
        for i in range(<Py_ssize_t>size):
            while k < last and cuts[k + 1] <= i << shift:
                k += 1
            start[i] = k
        for i in range(min(cells.shape[0], out.shape[0])):
            level = cells[i] >> 1
            k = start[min(<size_t>(level >> shift), size - 1)]
            while cuts[k + 1] <= level and k < last:
                k += 1
            out[i] = 2 * k + (cells[i] & 1)


def pairs_won(const total[::1] tp, const total[::1] fp):
    """How many pairs of a positive and a negative the positive wins, a tie counting half."""
    cdef Py_ssize_t i, block, k = min(tp.shape[0], fp.shape[0]) - 1
    cdef double part
    cdef long double won = 0
    with nogil:
        for block in range((k + BLOCK - 1) // BLOCK):
            part = 0
            for i in range(block * BLOCK, min((block + 1) * BLOCK, k)):
                part += (fp[i + 1] - fp[i]) * (<double>tp[i] + tp[i + 1])
            won += part
    return <double>won / 2


def precision_sum(const total[::1] tp, const total[::1] fp, double weight):
    """The sum over positives of the precision at each, with this much of its own level left out."""
    cdef Py_ssize_t i, block, stop, k = min(tp.shape[0], fp.shape[0]) - 1
    cdef double here, hits, part
    cdef long double found = 0
    with nogil:
        for block in range((k + BLOCK - 1) // BLOCK):
            part, stop = 0, min((block + 1) * BLOCK, k)
            for i in range(block * BLOCK, stop if tp[stop] != tp[block * BLOCK] else 0):
                here = tp[i + 1] - tp[i]
                hits = tp[i + 1] - min(here, weight)
                part += here * (hits / (hits + fp[i + 1]) if fp[i + 1] > 0 else 1)
            found += part
    return <double>found


def placements(
    const total[::1] tp, const total[::1] fp, double m, double n, double auc, double[:, ::1] out
):
    """Write the influence on AUC of one of m positives, and of n negatives, at each level."""
    cdef Py_ssize_t i, k = min(tp.shape[0] - 1, fp.shape[0] - 1, out.shape[0])
    if k < 1 or out.shape[1] != 2:
        return
    cdef double scale = 0.5 / (m * n), won = (1 - auc) / m, lost = auc / n
    cdef double* slopes = &out[0, 0]
    with nogil:
        for i in range(k):
            slopes[2 * i] = won - (<double>fp[i] + fp[i + 1]) * scale
            slopes[2 * i + 1] = (<double>tp[i] + tp[i + 1]) * scale - lost


def precision_slopes(const total[::1] tp, const total[::1] fp, double value, double[:, ::1] out):
    """The same for average precision. A row changes the precision at its level and all below."""
    cdef Py_ssize_t i, k = min(tp.shape[0] - 1, fp.shape[0] - 1, out.shape[0])
    if k < 1 or out.shape[1] != 2:
        return
    cdef double per_row, precision, pull, raised = 0, lowered = 0, scale = 1 / <double>tp[k]
    with nogil:
        for i in range(k - 1, -1, -1):
            per_row = 1 / (<double>tp[i + 1] + fp[i + 1] + 1e-300)
            precision, pull = tp[i + 1] * per_row, (tp[i + 1] - tp[i]) * per_row
            raised += pull
            lowered += pull * precision
            out[i, 0] = (precision + raised - lowered - value) * scale
            out[i, 1] = -lowered * scale


def look_up(
    const double[::1] by_cell, double positive, double negative, const int32_t[::1] cells,
    double[::1] out,
):
    """Write each cell's value, times its side's factor."""
    cdef Py_ssize_t i, n = min(cells.shape[0], out.shape[0])
    cdef double[2] factors = [positive, negative]
    with nogil:
        for i in range(n):
            fetch(&by_cell[cells[min(i + AHEAD, n - 1)]])
            if <size_t>cells[i] < <size_t>by_cell.shape[0]:
                out[i] = by_cell[cells[i]] * factors[cells[i] & 1]


def opposite_moves(
    const double[:, ::1] slopes, const total[::1] tp, const total[::1] fp,
    const double[::1] squares,
):
    """Over the rows of one side that would move the value, were they of the other: the sums of
    their effects to the powers 0, 1 and 2. They are by that other side, by direction (down, up) and
    by power. `squares` holds each cell's squared weights, or is None for equal rows."""
    cdef Py_ssize_t i, side, k = min(tp.shape[0] - 1, fp.shape[0] - 1, slopes.shape[0])
    cdef Py_ssize_t start = 0, stop
    cdef bint up, weighted = squares is not None
    cdef double rows, move, zeroth, first, second
    cdef const total* running
    cdef const double* slope
    if slopes.shape[1] != 2 or (weighted and squares.shape[0] < 2 * k):
        raise ValueError("the arrays' sizes do not match")
    found = np.zeros((2, 2, 3))
    cdef double[:, :, ::1] sums = found
    with nogil:
        while start < k:
            stop = min(start + BLOCK, k)
            for side in range(2):
                running, slope, i = &tp[0] if side else &fp[0], &slopes[0, side], start
                while i < stop and running[i] != running[stop]:
                    # A slope keeps its sign over long stretches, and each is summed on its own.
                    up, zeroth, first, second = slope[2 * i] > 0, 0, 0, 0
                    if slope[2 * i] == 0:
                        i += 1
                    while i < stop and (slope[2 * i] > 0 if up else not slope[2 * i] >= 0):
                        move, rows = slope[2 * i], running[i + 1] - running[i]
                        zeroth += rows
                        first += rows * move
                        second += (squares[2 * i + 1 - side] if weighted else rows) * move * move
                        i += 1
                    sums[side, <int>up, 0] += zeroth
                    sums[side, <int>up, 1] += fabs(first)
                    sums[side, <int>up, 2] += second
            start = stop
    return found


def products(const double[::1] x, const double[::1] y):
    """The sums of x y, x² y and x y²."""
    cdef Py_ssize_t i, k, n = min(x.shape[0], y.shape[0])
    cdef double both
    # Several sums side by side, which a compiler may not make of one by itself.
    cdef double[4] plain = [0, 0, 0, 0], left = [0, 0, 0, 0], right = [0, 0, 0, 0]
    with nogil:
        for i in range(n // 4):
            for k in range(4):
                both = x[4 * i + k] * y[4 * i + k]
                plain[k] += both
                left[k] += both * x[4 * i + k]
                right[k] += both * y[4 * i + k]
        for i in range(n - n % 4, n):
            plain[0] += x[i] * y[i]
            left[0] += x[i] * y[i] * x[i]
            right[0] += x[i] * y[i] * y[i]
    return sum(plain), sum(left), sum(right)


def cuts_along(const total[::1] tp, const total[::1] fp, const double[::1] at, int64_t[::1] out):
    """Write the first cut at which the mean of recall and fpr reaches each of these values."""
    cdef Py_ssize_t i, low, high, middle, k = min(tp.shape[0], fp.shape[0]) - 1
    for i in range(min(at.shape[0], out.shape[0]) if k >= 0 else 0):
        low, high = 0, k
        while low < high:
            middle = (low + high) // 2
            if tp[middle] * (0.5 / tp[k]) + fp[middle] * (0.5 / fp[k]) < at[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low


cdef inline Py_ssize_t reaching(
    const total* fp, const total* tp, double u, double v, Py_ssize_t low, Py_ssize_t size,
    double along,
) noexcept nogil:
    """From `low` on, the first point at which fpr + tpr reaches this value, or else the last."""
    cdef Py_ssize_t middle, step = 16, high = low
    while high < size - 1 and fp[high] * u + tp[high] * v < along:
        low, high, step = high + 1, min(high + step, size - 1), 4 * step
    while low < high:
        middle = (low + high) // 2
        if fp[middle] * u + tp[middle] * v < along:
            low = middle + 1
        else:
            high = middle
    return low


def lead_changes(
    const total[::1] fp_a, const total[::1] tp_a, const total[::1] fp_b, const total[::1] tp_b
):
    """Walk two ROC curves, given as running totals from 0, along fpr + tpr.

    Returns who leads first (1 for a, -1 for b, 0 for neither) and the fprs where the lead changes.
    That sum rises strictly along any ROC curve, so vertical steps need no special case.
    """
    cdef Py_ssize_t m = min(fp_a.shape[0], tp_a.shape[0]), n = min(fp_b.shape[0], tp_b.shape[0])
    cdef Py_ssize_t i = 1, j = 1
    cdef int first = 0, leader = 0, sign
    cdef double xa, xb, sa, sb, xa0 = 0, xb0 = 0, sa0 = 0, sb0 = 0
    cdef double x, gap, safe, x0 = 0, gap0 = 0
    crossings = []
    if m < 2 or n < 2:
        return first, crossings
    cdef double ua = 1.0 / fp_a[m - 1], va = 1.0 / tp_a[m - 1]
    cdef double ub = 1.0 / fp_b[n - 1], vb = 1.0 / tp_b[n - 1]
    with nogil:
        while i < m and j < n:
            xa, xb = fp_a[i] * ua, fp_b[j] * ub
            sa, sb = xa + tp_a[i] * va, xb + tp_b[j] * vb
            if sa <= sb:
                x = xa
                gap = (xb0 + (xb - xb0) * (sa - sb0) / (sb - sb0) if sb > sb0 else xb) - xa
                xa0, sa0, i = xa, sa, i + 1
            else:
                x = xa0 + (xa - xa0) * (sb - sa0) / (sa - sa0) if sa > sa0 else xa
                gap = xb - x
                xb0, sb0, j = xb, sb, j + 1
            if fabs(gap) > 1e-12:
                sign = 1 if gap > 0 else -1
                if sign == -leader:
                    with gil:
                        crossings.append(x0 + (x - x0) * gap0 / (gap0 - gap))
                leader = sign
                first = first or sign
            else:
                gap = 0
            x0, gap0 = x, gap
            # The gap changes no faster than the sum, so the lead is safe for as far as it is wide.
            safe = min(sa, sb) + fabs(gap) - 1e-9
            if i + 4 < m and j < n and fp_a[i + 4] * ua + tp_a[i + 4] * va < safe:
                i = reaching(&fp_a[0], &tp_a[0], ua, va, i + 4, m, safe) - 1
                j = reaching(&fp_b[0], &tp_b[0], ub, vb, j, n, fp_a[i] * ua + tp_a[i] * va)
                xa0, xb0 = fp_a[i - 1] * ua, fp_b[j - 1] * ub
                sa0, sb0 = xa0 + tp_a[i - 1] * va, xb0 + tp_b[j - 1] * vb
    return first, crossings


def upper_hull(const double[::1] x, const double[::1] y, int64_t[::1] out):
    """Write which points, ascending by x and then y, are corners of the upper convex hull.
    Returns how many are."""
    cdef Py_ssize_t i, k = 0, n = min(x.shape[0], y.shape[0], out.shape[0])
    cdef int64_t a, b
    with nogil:
        for i in range(n):
            while k >= 2:
                a, b = out[k - 2], out[k - 1]
                if (x[b] - x[a]) * (y[i] - y[a]) < (y[b] - y[a]) * (x[i] - x[a]) * (1 - 1e-13):
                    break
                k -= 1
            out[k] = i
            k += 1
    return k


def thin(const total[::1] tp, const total[::1] fp, double on, double off, double tolerance):
    """The cuts to keep so that, from each to the next, recall, fpr and precision stay within the
    tolerance, or else nothing lies between. `on` and `off` weigh the classes for precision."""
    cdef Py_ssize_t i, anchor = 0, n = min(tp.shape[0], fp.shape[0])
    cdef double low = 1, high = 0, precision, before = 0
    kept = [0]
    for i in range(1, n):
        precision = on * tp[i] / (on * tp[i] + off * fp[i] + 1e-300)
        if anchor < i - 1 and (
            max(high, precision) - min(low, precision) > tolerance
            or tp[i] - tp[anchor] > tolerance * tp[n - 1]
            or fp[i] - fp[anchor] > tolerance * fp[n - 1]
            or i == 2
        ):
            anchor, low, high = i - 1, before, before
            kept.append(anchor)
        low, high, before = min(low, precision), max(high, precision), precision
    return [*kept, max(n - 1, 0)]
