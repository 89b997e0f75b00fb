"""Putting scores into bins. Bin k holds `edges[k - 1] <= score < edges[k]`."""

from typing import NamedTuple

import numpy as np

from cutline._kernels.sorting import sort_with_order
from cutline._types import Array


class Extent(NamedTuple):
    """The lowest and the highest score in each bin; infinity and its negative in an empty one."""

    low: Array
    high: Array

    def __add__(self, other: "Extent") -> "Extent":  # type: ignore[override]
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def locate(edges: Array, scores: Array) -> tuple[Array, Extent]:
    """Each score's bin. One sort is several times quicker than a binary search for each."""
    ascending, order = sort_with_order(scores)
    ascending = ascending.astype(np.float64, copy=False)
    ends = np.concatenate([[0], ascending.searchsorted(edges), [len(scores)]])
    sizes = np.diff(ends)
    bins = np.empty(len(scores), np.int32)
    bins[order] = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    low, high, filled = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf), sizes > 0
    low[filled], high[filled] = ascending[ends[:-1][filled]] + 0.0, ascending[ends[1:][filled] - 1]
    return bins, Extent(low, high)
