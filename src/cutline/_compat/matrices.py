"""Confusion matrices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._compat.counts import Indicators, Pairs, counted, counted_pairs
from cutline._compat.options import check_choice, check_flag
from cutline._compat.targets import listed_labels
from cutline._errors import InputError, listing, warn
from cutline._metrics.levels import Cells
from cutline._types import Array

_AXES = {"true": 1, "pred": 0, "all": None}


def selected_cells(pairs: Pairs, labels: ArrayLike | None) -> tuple[Cells, int]:
    """The cells between these labels, numbered in their order, and how many labels there are."""
    cells, size = pairs.cells, len(pairs.classes)
    if (wanted := listed_labels(labels)) is not None:
        if pairs.true_classes().isdisjoint(wanted):
            raise InputError(f"labels holds {listing(wanted)}. Include a class that is in y_true.")
        index = {label: code for code, label in enumerate(wanted)}
        codes = np.array([index.get(label, -1) for label in pairs.classes])
        truth, prediction = codes[cells.truth], codes[cells.prediction]
        kept = (truth >= 0) & (prediction >= 0)
        cells, size = Cells(truth[kept], prediction[kept], cells.total[kept]), len(wanted)
    if size == 1:
        warn(
            "A single label was found in 'y_true' and 'y_pred'. "
            "The confusion matrix is 1 by 1. Is a label missing?"
        )
    return cells, size


def dense(cells: Cells, size: int) -> Array:
    matrix = np.zeros(size * size, cells.total.dtype)
    matrix[cells.truth * size + cells.prediction] = cells.total
    return matrix.reshape(size, size)


def _are_whole(sample_weight: Any) -> bool:
    return sample_weight is not None and np.asarray(sample_weight).dtype.kind in "biu"


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Count the rows by true class (down) and predicted class (across).

    `labels` picks and orders the classes. `normalize` divides by the totals of each "true" class,
    each "pred" class, or "all".

    >>> confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"]).tolist()
    [[1, 0], [1, 1]]
    """
    check_choice("normalize", normalize, (None, "true", "pred", "all"))
    matrix = dense(*selected_cells(counted_pairs(y_true, y_pred, sample_weight), labels))
    if _are_whole(sample_weight):
        matrix = matrix.astype(np.int64)
    if normalize is None:
        return matrix
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(matrix / matrix.sum(_AXES[normalize], keepdims=True)))


def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """A table `[[tn, fp], [fn, tp]]` for each class or, with `samplewise`, for each row.

    >>> multilabel_confusion_matrix([0, 1, 2], [0, 2, 2], labels=[2]).tolist()
    [[[1, 1], [0, 1]]]
    """
    check_flag("samplewise", samplewise)
    counts, wanted = counted(y_true, y_pred, sample_weight), listed_labels(labels)
    if isinstance(counts, Indicators):
        tp, fp, fn, tn = counts.tables(wanted, by_row=samplewise)
    elif samplewise:
        raise InputError("samplewise=True needs indicator matrices, not one label for each row.")
    else:
        tp, fp, fn, tn = counts.tables(wanted)
    dtype = np.int64 if samplewise and _are_whole(sample_weight) else counts.count_dtype
    return np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2).astype(dtype)
