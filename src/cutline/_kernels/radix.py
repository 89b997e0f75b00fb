"""A radix sort, for CPUs on which NumPy's is slow.

On AMD's Zen 4, NumPy picks an AVX-512 sort that takes several times as long as its AVX2 one.
"""

from functools import cache, partial
from itertools import pairwise
from math import isqrt
from timeit import repeat

import numpy as np

from cutline._kernels import radix_loops
from cutline._kernels.threads import each, parts
from cutline._types import Array

_FEWEST, _RACED_ROWS = 1 << 14, 1 << 16
# A bucket should fit in the cache, and the places being written to in the TLB.
_BUCKET_ROWS, _BUCKETS = 8192, 512


def pays(values: Array) -> bool:
    """Whether to sort these here. Only the time depends on the answer."""
    return len(values) >= _FEWEST and values.dtype != np.longdouble and _beats_numpy()


@cache
def _beats_numpy() -> bool:
    # A race of a few milliseconds, since a list of CPUs and NumPy versions would go stale.
    values = np.random.default_rng(0).random(_RACED_ROWS)
    ours, theirs = (min(repeat(partial(f, values), number=1, repeat=3)) for f in (sort, np.sort))
    return ours < theirs


def sort(values: Array) -> Array:
    """An ascending copy, with NaN last."""
    return sorted_split(np.zeros(len(values), np.uint8), values)[1]


def sorted_split(flags: Array, values: Array) -> tuple[Array, Array]:
    """Ascending copies of the flagged values and of the others, with NaN last.

    Each side's values are counted in narrow slots. Runs of slots make buckets of about equal size,
    the values are dealt into those, and then each bucket is sorted where it lies.
    """
    rows = len(values)
    slots = 16 * isqrt(rows)
    scale = radix_loops.scale(values[:: rows // 512 + 1].copy(), slots)
    pieces = [(flags[part], values[part]) for part in parts(rows)]
    counts, numbers = np.zeros((len(pieces), 2 * slots), np.int64), range(len(pieces))
    each(lambda k: radix_loops.count(*pieces[k], *scale, counts[k]), numbers, rows)

    total = counts.sum(axis=0)
    before = total.cumsum() - total
    buckets = (before // max(_BUCKET_ROWS, rows // _BUCKETS)).astype(np.uint16)
    buckets[slots:] += 1  # so that no bucket holds both sides
    sizes = np.array([np.bincount(buckets, piece) for piece in counts], np.int64)
    bounds = np.append(0, sizes.sum(axis=0).cumsum())
    places, out = bounds[:-1] + sizes.cumsum(axis=0) - sizes, np.empty_like(values)
    each(lambda k: radix_loops.deal(*pieces[k], *scale, buckets, places[k], out), numbers, rows)

    def finish(bounds: Array) -> None:
        # NumPy takes what is too large or too crowded. It needs no scratch space.
        room = min(np.diff(bounds).max(initial=1), 4 * _BUCKET_ROWS + rows // 16)
        for start, stop in radix_loops.sort_buckets(out, bounds, np.empty((2, room), np.uint64)):
            out[start:stop].sort()

    ends = [*bounds.searchsorted([part.start for part in parts(rows)]), len(bounds)]
    each(finish, [bounds[first : last + 1] for first, last in pairwise(ends)], rows)
    return out[: before[slots]], out[before[slots] :]
