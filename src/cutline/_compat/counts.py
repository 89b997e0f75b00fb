"""True and predicted labels become counts."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns import tensors
from cutline._columns.arrays import check_lengths
from cutline._compat.options import ParameterError
from cutline._compat.targets import as_sample_weight, as_target, encoded, is_sparse
from cutline._errors import InputError, listing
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

    def true_classes(self) -> set[Any]:
        """The classes in `y_true`, whatever their weight."""
        codes = self.cells.truth if self.rows is None else self.rows[0]
        return {self.classes[code] for code in np.unique(codes).tolist()}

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
            fp, fn = tally(predicted, weights, size) - tp, tally(truth, weights, size) - tp
            tables = Counts(tp, fp, fn, weights.sum() - tp - fp - fn)
        if labels is None:
            return tables
        index = {label: code for code, label in enumerate(self.classes)}
        codes = np.array([index.get(label, -1) for label in labels], np.intp)
        return Counts(*[count[codes] for count in tables])

    @property
    def count_dtype(self) -> type:
        """scikit-learn's counts are floats with weights, and also when no prediction is right."""
        whole = self.rows is None and (self.cells.truth == self.cells.prediction).any()
        return np.int64 if whole else np.float64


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


def counted(y_true: Any, y_pred: Any, sample_weight: Any) -> Pairs | Indicators:
    """Validate and count. Every metric of predicted labels starts here."""
    if type(y_pred) is not np.ndarray and (
        few := tensors.counted_pairs(y_true, y_pred, sample_weight)
    ):
        # Counted on their device. A row of weight 0 still names a class here, so it must be seen.
        if sample_weight is None:
            pairs = counted_pairs(*few)
            return pairs._replace(
                cells=pairs.cells._replace(total=pairs.cells.total.astype(np.int64)), rows=None
            )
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
    first, second = encoded(truth, "y_true"), encoded(predicted, "y_pred")
    text = isinstance(first.values[0], str)
    if text != isinstance(second.values[0], str):
        raise InputError(
            f"y_true holds {listing(first.values, 4)} but y_pred holds "
            f"{listing(second.values, 4)}. Write both the same way, as numbers or as strings."
        )
    classes = sorted({*first.values, *second.values})
    codes = first.coded_as(classes), second.coded_as(classes)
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
