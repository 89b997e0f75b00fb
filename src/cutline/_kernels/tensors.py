"""The array-API twins of the compiled kernels, for PyTorch and CuPy.

Rows stay on their device. Only counts, and tables of distinct scores, come back.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._kernels.sorting import Side
from cutline._types import Array


def is_tensor(data: object) -> bool:
    return type(data) is not np.ndarray and any(
        (kind.__module__, kind.__name__) in (("torch", "Tensor"), ("cupy", "ndarray"))
        for kind in type(data).__mro__
    )


def namespace(tensor: Any) -> Any:
    from array_api_compat import array_namespace

    return array_namespace(tensor)


def detached(tensor: Any) -> Any:
    """Without gradients, and with 16-bit floats widened, which loses nothing."""
    xp = namespace(tensor)
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    narrow = xp.isdtype(tensor.dtype, "real floating") and xp.finfo(tensor.dtype).bits < 32
    return xp.astype(tensor, xp.float32) if narrow else tensor


def to_host(data: Any) -> Any:
    """A tensor as a NumPy array; anything else as it is."""
    if not is_tensor(data):
        return data
    return detached(data).cpu().numpy() if hasattr(data, "cpu") else data.get()


def sort_side(side: Side) -> Side:
    xp = namespace(side.scores)
    if side.weights is None:
        return Side(xp.sort(side.scores, stable=False), None)
    order = xp.argsort(side.scores)
    return Side(side.scores[order], side.weights[order])


def sorted_sides(flags: Any, scores: Any, weights: Any) -> list[Side]:
    """The flagged rows and the others, each sorted."""
    sides = (Side(scores[m], None if weights is None else weights[m]) for m in (flags, ~flags))
    return list(map(sort_side, sides))


def joined(sides: Sequence[Side]) -> Side:
    """Sides from one device as one."""
    xp = namespace(sides[0].scores)
    scores = xp.concat([side.scores for side in sides])
    if all(side.weights is None for side in sides):
        return sort_side(Side(scores, None))
    weights = [xp.ones_like(s, dtype=xp.float64) if w is None else w for s, w in sides]
    return sort_side(Side(scores, xp.concat(weights)))


def areas(pos: Any, neg: Any) -> tuple[float, float]:
    """Of two sorted arrays: the pairs that positives win, and the sum of their precisions."""
    xp = namespace(pos)
    below = xp.searchsorted(neg, pos, side="left")
    twice_won = int(xp.sum(below)) + int(xp.sum(xp.searchsorted(neg, pos, side="right")))
    hits = xp.astype(len(pos) - xp.searchsorted(pos, pos, side="left"), xp.float64)
    return twice_won / 2, float(xp.sum(hits / (hits + (len(neg) - below))))


def merge(pos: Side, neg: Side) -> tuple[Array, Array, Array]:
    """The distinct scores of two sorted sides, highest first, and their running totals."""
    xp = namespace(pos.scores)
    values = xp.sort(xp.unique_values(xp.concat([pos.scores, neg.scores])))
    totals = (_tally(xp.searchsorted(values, s), w, len(values)) for s, w in (pos, neg))
    # On the host, since PyTorch does not promise a deterministic running sum on CUDA.
    tp, fp = (np.append(0.0, total[::-1]).cumsum() for total in totals)
    return to_host(values)[::-1] + 0, tp, fp


def bin_sides(edges: Array, sides: Sequence[Side]) -> tuple[Array, Array, Array]:
    """Each side's total in each bin, and the bins' lowest and highest scores."""
    size = len(edges) + 1
    totals, low, high = np.zeros((2, size)), np.full(size, np.inf), np.full(size, -np.inf)
    for total, (scores, weights) in zip(totals, sides, strict=True):
        if not len(scores):
            continue
        xp = namespace(scores)
        wide = xp.astype(scores, xp.float64, copy=False)
        cuts = xp.asarray(edges, device=wide.device, copy=True)
        ends = np.concatenate([[0], to_host(xp.searchsorted(wide, cuts)), [len(scores)]])
        total[:] = np.diff(ends)
        filled = total > 0
        firsts, lasts = (
            to_host(wide[xp.asarray(at[filled], device=wide.device)])
            for at in (ends[:-1], ends[1:] - 1)
        )
        low[filled], high[filled] = np.minimum(low[filled], firsts), np.maximum(high[filled], lasts)
        if weights is not None:
            total[:] = _tally(xp.searchsorted(cuts, wide, side="right"), weights, size)
    return totals, low, high


def _tally(codes: Any, weights: Any, size: int) -> Any:
    """Each code's rows or weight. Differences of a running sum would lose light rows."""
    if not len(codes):
        return np.zeros(size)
    # On CUDA, PyTorch's deterministic mode refuses a weighted bincount.
    if hasattr(weights, "index_add_"):
        return to_host(weights.new_zeros(size).index_add_(0, codes, weights))
    # Outside the array API, but PyTorch and CuPy agree on it.
    return to_host(namespace(codes).bincount(codes, weights=weights, minlength=size))


def count_pairs(truth: Any, predicted: Any, weights: Any) -> tuple[Array, Array, Array]:
    """Each pair of labels that occurs, and its rows or total weight."""
    xp = namespace(truth)
    (rows, row), (columns, column) = xp.unique_inverse(truth), xp.unique_inverse(predicted)
    cells, cell = xp.unique_inverse(row * len(columns) + column)
    row, column = np.divmod(to_host(cells), len(columns))
    return to_host(rows)[row], to_host(columns)[column], _tally(cell, weights, len(cells))
