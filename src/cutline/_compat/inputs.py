"""Labels, scores and weights, read by scikit-learn's rules; and means under such weights."""

import math
import sys
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin, check_lengths
from cutline._columns.labels import Labels, as_labels
from cutline._compat import check
from cutline._compat.check import ParameterError, require
from cutline._errors import InputError, listing, quoted
from cutline._kernels import score_loops
from cutline._kernels.tensors import to_host
from cutline._types import Array


def is_sparse(data: object) -> bool:
    # Whoever holds a sparse matrix has imported SciPy, which is slow to import.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def as_array(data: Any, name: str) -> Array:
    """Any dense container as an array. Rows pair by position, whatever a pandas index says."""
    if type(data) is np.ndarray and data.ndim:
        return data
    require(not is_sparse(data), name, data, "a dense array")
    array = np.asarray(to_host(data))
    require(array.ndim, name, data, "an array, a list or a column")
    if array.dtype.kind == "O" and hasattr(data, "columns") and array.shape[1] > 1:
        # A frame of nullable or mixed numbers arrives as objects.
        return as_floats(array, name)
    nullable = hasattr(getattr(data, "dtype", None), "numpy_dtype")
    if nullable and array.dtype.kind in "biu" and name in ("y_true", "y_score"):
        # scikit-learn reads these as floats, which shows in a report's labels and in thresholds.
        return array.astype(np.float64)
    return array


def as_target(data: Any, name: str, *, sparse: bool = True) -> Any:
    """A column of labels, not yet encoded; or an indicator matrix, which may be sparse."""
    if sparse and type(data) is not np.ndarray and is_sparse(data):
        if data.ndim != 2 or data.shape[1] < 2:
            raise ParameterError(f"{name} is sparse, so it needs a column for each label.")
        target = sys.modules["scipy.sparse"].csr_array(data)
        values = np.append(target.data, target.dtype.type(0))
    else:
        target = values = _columns(data, name)
    if not target.shape[0]:
        raise InputError(f"{name} has no rows. Pass at least one.")
    if target.ndim > 1 and not _are_marks(values):
        raise InputError(
            f"{name} has several columns, so it must be an indicator matrix of 0 and 1."
        )
    return target


def _columns(data: Any, name: str) -> Array:
    array = as_array(data, name)
    if array.ndim > 2:
        raise InputError(f"{name} has shape {array.shape}. Pass a column or a matrix.")
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _are_marks(values: Array) -> bool:
    if values.dtype.kind not in "biuf" or not values.size:
        return False
    low, high = values.min(), values.max()
    whole = float(low).is_integer() and float(high).is_integer()
    return whole and bool(((values == low) | (values == high)).all())


def encoded(target: Array, name: str) -> Labels:
    """A column's classes, in order, and each row's code."""
    kind, origin = target.dtype.kind, Origin(name)
    if kind in "biu":
        return as_labels(target, origin)
    if kind == "S" or isinstance(target[0], bytes):
        raise ParameterError(f"{name} holds bytes. Decode them to strings.")
    if kind == "f":
        # Before encoding, which would make a class of every score.
        if (bad := np.isinf(target) | (target != np.floor(target))).any():
            fix = "Labels are whole numbers or strings: apply a threshold to scores first."
            raise origin.error(bad, f"holds {target[bad.argmax()]}", fix)
    elif kind not in "UT" and not isinstance(target[0], str):
        raise InputError(f"{name} has dtype {target.dtype}. Convert it to integers or strings.")
    labels = as_labels(target, origin)
    if kind != "f" and not all(isinstance(value, str) for value in labels.values):
        found = listing(labels.values)
        raise ParameterError(f"{name} mixes strings with other values: {found}. Use one kind.")
    return labels


def listed_labels(labels: Any) -> list[Any] | None:
    """The `labels` argument as plain values."""
    if labels is None:
        return None
    array = as_array(labels, "labels")
    require(array.ndim == 1, "labels", labels, "a flat list")
    return list(array.tolist())


def column_codes(truth: Labels, labels: list[Any] | None, columns: int) -> Array:
    """Each row's class as a column of scores, whose classes are `labels` or those present."""
    classes = truth.values if labels is None else labels
    if labels is not None:
        if labels != sorted(set(labels)):
            raise InputError(f"labels is {quoted(labels)}. List each class once, in sorted order.")
        if outside := [value for value in truth.values if value not in labels]:
            raise InputError(f"y_true holds {listing(outside)}, which labels does not. Add them.")
    if len(classes) != columns:
        raise InputError(
            f"The scores cover {columns:,} classes, but the labels are {listing(classes)}. "
            "Pass a column for each class, and labels= if y_true lacks some."
        )
    return truth.coded_as(classes)


def as_floats(array: Array, name: str) -> Array:
    """Floats as they are, and anything else as float64."""
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Pass real ones.")
    try:
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ParameterError(f"{name} must hold numbers ({error}).") from error


def scored_rows(
    y_true: Any, y_score: Any, sample_weight: Any, name: str = "y_score"
) -> tuple[Labels | Array, Array, Array | None]:
    """The truth, as `Labels` or a dense indicator matrix, with its scores and weights.

    Sorting finds a NaN among the scores for nothing, so it is not looked for here.
    """
    target = as_target(y_true, "y_true", sparse=False)
    truth = encoded(target, "y_true") if target.ndim == 1 else target
    scores = _columns(y_score, name)
    if len(scores) != len(target):
        check_lengths({"y_true": len(target), name: len(scores)})
    if scores.dtype.kind not in "fiub":
        scores = as_floats(scores, name)
    return truth, scores, as_sample_weight(sample_weight, len(target))


def as_sample_weight(data: Any, rows: int) -> Array | None:
    """Finite weights as float64. They may be negative, but not all 0."""
    if data is None:
        return None
    name = "sample_weight"
    weights = as_array(data, name)
    if weights.shape != (rows,):
        raise ParameterError(
            f"{name} has shape {weights.shape}. Give a weight for each of {rows:,} rows."
        )
    if not (weights.dtype == np.float64 and weights.flags.carray):
        weights = as_floats(weights, name).astype(np.float64, order="C")
    if math.isnan(least := score_loops.least_finite(weights)):
        check.finite(weights, name)
    if not (least or weights.any()):
        raise ParameterError(f"{name} is 0 in every row. Give some row a weight.")
    return weights


def mean(values: Array, weights: Array | None, normalize: bool = True) -> float:
    """The weighted mean or, without `normalize`, the weighted sum."""
    if weights is None:
        return float(values.mean() if normalize else values.sum())
    whole = weights.sum() if normalize else 1
    if whole == 0:
        raise ZeroDivisionError("The weights add up to 0, so there is no mean. Check their signs.")
    return float((values * weights).sum() / whole)
