"""Precision, recall, F-scores and the Jaccard index, by class or averaged."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cutline._compat.averages import mean, mean_of_defined
from cutline._compat.counts import Indicators, Pairs, counted
from cutline._compat.options import check_choice, check_pos_label, is_between, is_nan, require
from cutline._compat.targets import listed_labels
from cutline._compat.warnings import warn_undefined
from cutline._errors import InputError, listing, quoted, warn
from cutline._metrics import formulas
from cutline._metrics.levels import Counts
from cutline._types import Array, Label

TRIO = "precision", "recall", "f-score"
_FORMULAS = {
    "precision": (formulas.precision, "predicted"),
    "recall": (formulas.recall, "true"),
    "f-score": (formulas.f1, "true nor predicted"),
    "jaccard": (formulas.jaccard, "true or predicted"),
}


class Scope(NamedTuple):
    """The tables that an average runs over, and their weights in it."""

    tables: Counts
    average: str | None
    weights: Array | None = None

    def score(self, name: str, zero_division: Any, beta: float = 1.0, quiet: bool = False) -> Any:
        """One metric: a float, or an array when there is no average."""
        if name == "f-score" and beta in (0, np.inf):
            return self.score("recall" if beta else "precision", zero_division, quiet=True)
        metric, lacking = _FORMULAS[name]
        values = metric(*self.tables, beta) if name == "f-score" else metric(*self.tables)
        if not (defined := np.isfinite(values)).all():
            values[~defined] = 0.0 if zero_division == "warn" else zero_division
            if zero_division == "warn" and not quiet:
                by_row = self.average == "samples"
                holder, held = ("samples", "labels") if by_row else ("labels", "samples")
                where = "due to" if len(values) == 1 else f"in {holder} with"
                warn_undefined(
                    f"{name.capitalize()} is ill-defined and being set to 0.0 {where} no "
                    f"{lacking} {held}. Pass zero_division= to choose the value."
                )
        if self.average is None:
            return values
        if self.average in ("binary", "micro"):
            return float(values[0])
        if name == "jaccard" and self.weights is not None and self.weights.any():
            # Here alone, scikit-learn refuses weights that cancel.
            return mean(values, self.weights)
        return mean_of_defined(values, self.weights)


def scope(counts: Pairs | Indicators, labels: list[Any] | None, average: str | None) -> Scope:
    """What an average over these labels needs."""
    if average == "samples":
        if isinstance(counts, Pairs):
            raise InputError("average='samples' needs indicator matrices. Try accuracy_score.")
        return Scope(counts.tables(labels, by_row=True), average, counts.weights)
    tables = counts.tables(labels)
    if average == "micro":
        tables = Counts(*(count.sum(keepdims=True) for count in tables))
    return Scope(tables, average, tables.tp + tables.fn if average == "weighted" else None)


def check_zero_division(value: Any, *, nan: bool = True) -> None:
    if not (isinstance(value, str) and value == "warn"):
        valid = (is_between(value, 0, 1) and value in (0, 1)) or (nan and is_nan(value))
        require(valid, "zero_division", value, "'warn', 0, 1 or NaN" if nan else "'warn', 0 or 1")


def _check_beta(beta: Any) -> None:
    require(is_between(beta, 0, np.inf), "beta", beta, "a number, 0 or more")


def _checked_scope(
    counts: Pairs | Indicators, labels: Any, pos_label: Any, average: str | None, zero_division: Any
) -> Scope:
    check_choice("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
    check_pos_label(pos_label)
    check_zero_division(zero_division)
    wanted = listed_labels(labels)
    if average != "binary":
        if pos_label not in (None, 1):
            warn(
                f"pos_label is ignored with average={average!r}. "
                f"For that class alone, pass labels=[{quoted(pos_label)}]."
            )
        return scope(counts, wanted, average)
    if isinstance(counts, Indicators) or len(counts.classes) > 2:
        raise InputError(
            "average='binary' needs one column of at most two classes. "
            "Pass average='micro', 'macro', 'weighted' or None."
        )
    if len(counts.classes) == 2 and pos_label not in counts.classes:
        raise InputError(
            f"pos_label is {quoted(pos_label)}, but the labels are {listing(counts.classes)}. "
            "Pass one of them."
        )
    require(pos_label is not None, "pos_label", pos_label, "the positive class")
    return scope(counts, [pos_label], average)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, the F-score and the true rows of each class; or the first three averaged.

    `average` is "binary" (the class `pos_label`), "micro" (pooled counts), "macro", "weighted"
    (by true rows), "samples" (over the rows of indicator matrices) or None (an array by class).
    `labels` picks and orders the classes. `zero_division` stands for 0/0; means skip NaN.

    >>> precision_recall_fscore_support([0, 1, 1, 0], [0, 1, 0, 1], average="macro")
    (0.5, 0.5, 0.5, None)
    """
    _check_beta(beta)
    require(isinstance(warn_for, list | tuple | set), "warn_for", warn_for, "a list, tuple or set")
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    precision, recall, f = (over.score(n, zero_division, beta, n not in warn_for) for n in TRIO)
    support = None if average else (over.tables.tp + over.tables.fn).astype(counts.count_dtype)
    return precision, recall, f, support


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of predicted positives that are positive.

    The options are those of `precision_recall_fscore_support`.

    >>> precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    return over.score("precision", zero_division)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of positives that are predicted positive.

    The options are those of `precision_recall_fscore_support`.

    >>> recall_score([0, 1, 1, 0], [1, 1, 1, 0])
    1.0
    """
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    return over.score("recall", zero_division)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    The options are those of `precision_recall_fscore_support`.

    >>> f1_score([0, 1, 1, 0], [1, 1, 1, 0])
    0.8
    """
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    return over.score("f-score", zero_division)


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The F-score in which recall matters `beta` times as much as precision.

    The options are those of `precision_recall_fscore_support`.

    >>> fbeta_score([1, 1, 1, 1], [1, 0, 0, 0], beta=0.5)
    0.625
    """
    _check_beta(beta)
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    return over.score("f-score", zero_division, beta)


def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of true or predicted positives that are both.

    The options are those of `precision_recall_fscore_support`, but `zero_division` cannot be NaN.

    >>> jaccard_score([0, 1, 1, 0], [0, 1, 0, 0])
    0.5
    """
    check_zero_division(zero_division, nan=False)
    counts = counted(y_true, y_pred, sample_weight)
    over = _checked_scope(counts, labels, pos_label, average, zero_division)
    return over.score("jaccard", zero_division)
