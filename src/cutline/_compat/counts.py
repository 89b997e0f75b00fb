"""True and predicted labels become counts, and confusion matrices."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cutline._columns.arrays import check_lengths
from cutline._columns.tensors import counted_pairs as on_device
from cutline._compat import check
from cutline._compat.check import ParameterError
from cutline._compat.inputs import as_sample_weight, as_target, encoded, is_sparse, listed_labels
from cutline._errors import InputError, listing, warn
from cutline._kernels.counting import count_pairs, count_small_pairs, tally
from cutline._metrics.levels import Cells, Counts
from cutline._types import Array


class Pairs(NamedTuple):
    """Counts of rows with one label each."""

    classes: list[Any]
    cells: Cells
    dtype: np.dtype[Any]
    """The dtype that the two columns share, which decides how a class prints."""
    rows: tuple[Array, Array, Array] | None = None
    """With weights: each row's true code, predicted code and weight."""

    @property
    def weights(self) -> Array:
        return self.cells.total

    def mistakes(self) -> Array:
        """Which cells are wrong."""
        return np.asarray(self.cells.truth != self.cells.prediction)

    def tables(self, labels: Sequence[Any] | None = None) -> Counts:
        """Each label's table against the rest. A label need not occur."""
        # The spare class, which has no rows, stands for every label that does not occur.
        size = len(self.classes) + (labels is not None)
        if self.rows is None:
            tables = self.cells.one_vs_rest(size)
        else:
            # Added in the rows' order, because the report prints every digit of a support.
            truth, predicted, weights = self.rows
            tp = tally(truth, weights * (truth == predicted), size)
            fp = tally(predicted, weights, size) - tp
            fn = tally(truth, weights, size) - tp
            tables = Counts(tp, fp, fn, weights.sum() - tp - fp - fn)
        if labels is None:
            return tables
        places = _places(labels, self.classes)
        return Counts(*[count[places] for count in tables])

    @property
    def count_dtype(self) -> type:
        """scikit-learn's counts are floats with weights, and also when no prediction is right."""
        return np.int64 if self.rows is None and not self.mistakes().all() else np.float64


class Indicators(NamedTuple):
    """Rows with any number of labels: two matrices, both dense or both sparse."""

    truth: Any
    predicted: Any
    weights: Array | None

    @property
    def classes(self) -> list[Any]:
        return list(range(self.truth.shape[1]))

    @property
    def count_dtype(self) -> type:
        return np.int64 if self.weights is None else np.float64

    def mistakes(self) -> Array:
        """How many labels each row has wrong."""
        return np.asarray((self.truth != self.predicted).sum(axis=1))

    def tables(self, labels: Sequence[Any] | None = None, *, by_row: bool = False) -> Counts:
        """The table of each of these columns, or of each row over them."""
        truth, predicted = self.truth != 0, self.predicted != 0
        if labels is not None:
            if outside := set(labels).difference(self.classes):
                raise InputError(
                    f"labels holds {listing(outside)}, but for an indicator matrix a label is a "
                    f"column's number, from 0 to {truth.shape[1] - 1}."
                )
            columns = np.array(labels, np.intp)
            truth, predicted = truth[:, columns], predicted[:, columns]
        rows, width = truth.shape
        weights = np.ones(rows) if self.weights is None else self.weights

        def total(marks: Any) -> Any:
            if by_row:
                return marks.sum(axis=1) * weights
            if self.weights is None:
                return marks.sum(axis=0)
            # Row-major, so that NumPy adds the rows in their order.
            marks = marks if is_sparse(marks) else np.ascontiguousarray(marks)
            return (marks * weights[:, None]).sum(axis=0)

        tp = total(truth * predicted).astype(np.float64)
        fp, fn = total(predicted) - tp, total(truth) - tp
        return Counts(tp, fp, fn, (width * weights if by_row else weights.sum()) - tp - fp - fn)


Counted = Pairs | Indicators


def counted(y_true: Any, y_pred: Any, sample_weight: Any) -> Counted:
    """Validate and count. Every metric of predicted labels starts here."""
    if type(y_pred) is not np.ndarray and (few := on_device(y_true, y_pred, sample_weight)):
        # Counted on their device. A row of weight 0 still names a class here, so it must be seen.
        if sample_weight is None:
            pairs = counted_pairs(*few)
            cells = pairs.cells._replace(total=pairs.cells.total.astype(np.int64))
            return Pairs(pairs.classes, cells, pairs.dtype)
        if sample_weight.all():
            return counted(*few)
    truth, predicted = as_target(y_true, "y_true"), as_target(y_pred, "y_pred")
    if truth.shape != predicted.shape:
        check_lengths({"y_true": truth.shape[0], "y_pred": predicted.shape[0]})
        raise InputError(
            f"y_true has shape {truth.shape} but y_pred has {predicted.shape}. Pass two columns "
            "of labels, or two indicator matrices with the same columns."
        )
    weights = as_sample_weight(sample_weight, truth.shape[0])
    if truth.ndim == 2:
        if is_sparse(truth) or is_sparse(predicted):
            truth, predicted = map(sys.modules["scipy.sparse"].csr_array, (truth, predicted))
        return Indicators(truth, predicted, weights)
    if weights is None and (small := count_small_pairs(truth, predicted)):
        return Pairs(small[0].tolist(), Cells(*small[1:]), truth.dtype)
    true, guessed = encoded(truth, "y_true"), encoded(predicted, "y_pred")
    text = isinstance(true.values[0], str)
    if text != isinstance(guessed.values[0], str):
        raise InputError(
            f"y_true holds {listing(true.values, 4)} but y_pred holds "
            f"{listing(guessed.values, 4)}. Write both the same way, as numbers or as strings."
        )
    classes = sorted({*true.values, *guessed.values})
    codes = true.coded_as(classes), guessed.coded_as(classes)
    return Pairs(
        classes,
        Cells(*count_pairs(*codes, weights, len(classes))),
        np.dtype(object) if text else np.result_type(truth, predicted),
        None if weights is None else (*codes, weights),
    )


def counted_pairs(y_true: Any, y_pred: Any, sample_weight: Any) -> Pairs:
    """Likewise, for a metric that has no meaning for indicator matrices."""
    sparse = is_sparse(y_true) or is_sparse(y_pred)
    if sparse or isinstance(counts := counted(y_true, y_pred, sample_weight), Indicators):
        raise ParameterError("This metric needs one label for each row, not indicator matrices.")
    return counts


def selected_cells(pairs: Pairs, labels: ArrayLike | None) -> tuple[Cells, int]:
    """The cells between these labels, numbered in their order, and how many labels there are."""
    cells, size = pairs.cells, len(pairs.classes)
    if (wanted := listed_labels(labels)) is not None:
        # A class is in y_true whatever its weight.
        true = np.unique(cells.truth if pairs.rows is None else pairs.rows[0])
        codes = _places(pairs.classes, wanted)
        if codes[true].max() < 0:
            raise InputError(f"labels holds {listing(wanted)}. Include a class that is in y_true.")
        truth, prediction = codes[cells.truth], codes[cells.prediction]
        kept = (truth >= 0) & (prediction >= 0)
        cells, size = Cells(truth[kept], prediction[kept], cells.total[kept]), len(wanted)
    if size == 1:
        warn(
            "A single label was found in 'y_true' and 'y_pred'. "
            "The confusion matrix is 1 by 1. Is a label missing?"
        )
    return cells, size


def _places(labels: Sequence[Any], among: Sequence[Any]) -> Array:
    """-1 for a label that is not there."""
    index = {label: code for code, label in enumerate(among)}
    return np.array([index.get(label, -1) for label in labels], np.intp)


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

    >>> confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"]).tolist()
    [[1, 0], [1, 1]]
    """
    check.choice("normalize", normalize, (None, "true", "pred", "all"))
    matrix = dense(*selected_cells(counted_pairs(y_true, y_pred, sample_weight), labels))
    if _are_whole(sample_weight):
        matrix = matrix.astype(np.int64)
    if normalize is None:
        return matrix
    axis = {"true": 1, "pred": 0, "all": None}[normalize]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(matrix / matrix.sum(axis, keepdims=True)))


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
    check.flag("samplewise", samplewise)
    counts = counted(y_true, y_pred, sample_weight)
    if isinstance(counts, Indicators):
        tp, fp, fn, tn = counts.tables(listed_labels(labels), by_row=samplewise)
    elif samplewise:
        raise InputError("samplewise=True needs indicator matrices, not one label for each row.")
    else:
        tp, fp, fn, tn = counts.tables(listed_labels(labels))
    dtype = np.int64 if samplewise and _are_whole(sample_weight) else counts.count_dtype
    return np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2).astype(dtype)
