"""Checking tensors on their device.

Each function gives None for input that it cannot vouch for. That then takes the usual path on the
host, which either copes or raises the usual error, with its place.
"""

from typing import Any

from cutline._kernels import tensors
from cutline._kernels.tensors import is_tensor
from cutline._types import Array


def _columns(y_true: Any, other: Any, weights: Any) -> tuple[Any, Any, Any] | None:
    """On `other`'s device, without NaN, and without rows of weight 0."""
    # Apple's GPUs have no float64, which exact sums need.
    if not is_tensor(other) or str(other.device).startswith("mps"):
        return None
    if not other.ndim or not (rows := len(other)):
        return None
    xp, columns = tensors.namespace(other), []
    for column in (other, y_true, *([] if weights is None else [weights])):
        if not is_tensor(column) or tensors.namespace(column) is not xp:
            return None
        column = xp.asarray(tensors.detached(column), device=other.device)
        if tuple(column.shape) not in ((rows,), (rows, 1)):
            return None
        if not xp.isdtype(column.dtype, ("bool", "signed integer", "real floating", xp.uint8)):
            return None
        columns.append(xp.reshape(column, (-1,)))
    if any(bool(xp.any(xp.isnan(column))) for column in columns):
        return None
    if weights is None:
        return columns[1], columns[0], None
    weights = xp.astype(columns[2], xp.float64)
    kept = weights > 0
    if float(xp.min(weights)) < 0 or not 0 < float(xp.max(weights)) < float("inf"):
        return None
    return columns[1][kept], columns[0][kept], weights[kept]


def _sortable(column: Any) -> Any:
    xp = tensors.namespace(column)
    return xp.astype(column, xp.int8) if column.dtype == xp.bool else column


def scored_rows(y_true: Any, y_score: Any, weights: Any) -> tuple[list[Any], Any, Any, Any] | None:
    """The one or two labels, and the truth, scores and weights, for floating scores."""
    if (columns := _columns(y_true, y_score, weights)) is None:
        return None
    truth, scores, weights = columns
    xp, numbers = tensors.namespace(scores), _sortable(truth)
    low, high = xp.min(numbers), xp.max(numbers)
    two_at_most = xp.all((numbers == low) | (numbers == high))
    if not (xp.isdtype(scores.dtype, "real floating") and two_at_most):
        return None
    labels = [bool(end) if truth.dtype == xp.bool else end.item() for end in (low, high)]
    return list(dict.fromkeys(labels)), numbers, scores, weights


def counted_pairs(y_true: Any, y_pred: Any, weights: Any) -> tuple[Array, Array, Array] | None:
    """The same labels as a few weighted rows: one for each pair that occurs."""
    if (columns := _columns(y_true, y_pred, weights)) is None:
        return None
    truth, predicted, weights = columns
    labels = truth, predicted
    xp = tensors.namespace(y_pred)
    if any(xp.isdtype(c.dtype, "real floating") and bool(xp.any(c != xp.floor(c))) for c in labels):
        return None
    *pairs, totals = tensors.count_pairs(_sortable(truth), _sortable(predicted), weights)
    first, second = (
        p.astype(bool) if c.dtype == xp.bool else p for p, c in zip(pairs, labels, strict=True)
    )
    return first, second, totals
