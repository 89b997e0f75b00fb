"""Precision, recall, F-scores and the Jaccard index: by class, averaged, or as a report."""

from collections.abc import Collection, Mapping, Set, ValuesView
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._compat import check
from cutline._compat.bridge import warn_undefined
from cutline._compat.check import is_between, require
from cutline._compat.counts import Counted, Indicators, Pairs, counted
from cutline._compat.inputs import as_array, listed_labels, mean
from cutline._errors import InputError, quoted, warn
from cutline._metrics import formulas
from cutline._metrics.levels import Counts
from cutline._types import Array, Label

_TRIO = "precision", "recall", "f-score"
_HEADINGS = "precision", "recall", "f1-score", "support"
_FORMULAS = {
    "precision": (formulas.precision, "predicted"),
    "recall": (formulas.recall, "true"),
    "f-score": (formulas.f1, "true nor predicted"),
    "jaccard": (formulas.jaccard, "true or predicted"),
}


class _Scope:
    """The tables that an average runs over, their weights in it, and what stands for 0/0."""

    def __init__(self, counts: Counted, labels: Any, average: str | None, zero_division: Any):
        self.counts, self.average, self.zero_division = counts, average, zero_division
        if average == "samples":
            if isinstance(counts, Pairs):
                raise InputError("average='samples' needs indicator matrices. Try accuracy_score.")
            self.tables, self.weights = counts.tables(labels, by_row=True), counts.weights
        else:
            self.tables = counts.tables(labels)
            self.weights = self.tables.tp + self.tables.fn if average == "weighted" else None
        if average == "micro":
            self.tables = Counts(*(count.sum(keepdims=True) for count in self.tables))

    def support(self) -> Array:
        """The true rows of each table."""
        return np.asarray(self.tables.tp + self.tables.fn).astype(self.counts.count_dtype)

    def score(self, name: str, beta: float = 1.0, quiet: bool = False) -> Any:
        """One metric: a float, or an array when there is no average."""
        if name == "f-score" and beta in (0, np.inf):
            return self.score("recall" if beta else "precision", quiet=True)
        metric, lacking = _FORMULAS[name]
        values = metric(*self.tables, beta) if name == "f-score" else metric(*self.tables)
        if np.count_nonzero(undefined := ~np.isfinite(values)):
            values[undefined] = 0.0 if self.zero_division == "warn" else self.zero_division
            if self.zero_division == "warn" and not quiet:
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
        weights = self.weights
        if np.count_nonzero(skipped := np.isnan(values)):
            values, weights = values[~skipped], None if weights is None else weights[~skipped]
        # scikit-learn ignores weights that cancel, but for the Jaccard index it refuses them.
        if weights is not None and not (weights.any() if name == "jaccard" else weights.sum()):
            weights = None
        return mean(values, weights) if len(values) else np.nan


def _check_zero_division(value: object, *, nan: bool = True) -> None:
    if not (isinstance(value, str) and value == "warn"):
        valid = is_between(value, 0, 0, nan=nan) or is_between(value, 1, 1)
        require(valid, "zero_division", value, "'warn', 0, 1 or NaN" if nan else "'warn', 0 or 1")


def _scope(
    counts: Counted, labels: Any, pos_label: Any, average: str | None, zero_division: Any
) -> _Scope:
    check.choice("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
    check.pos_label(pos_label, optional=average != "binary")
    _check_zero_division(zero_division)
    wanted = listed_labels(labels)
    if average == "binary":
        if isinstance(counts, Indicators) or len(counts.classes) > 2:
            raise InputError(
                "average='binary' needs one column of at most two classes. "
                "Pass average='micro', 'macro', 'weighted' or None."
            )
        check.among(pos_label, counts.classes)
        wanted = [pos_label]
    elif pos_label not in (None, 1):
        fix = f"For that class alone, pass labels=[{quoted(pos_label)}]."
        warn(f"pos_label is ignored with average={average!r}. {fix}")
    return _Scope(counts, wanted, average, zero_division)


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

    >>> precision_recall_fscore_support([0, 1, 1, 0], [0, 1, 0, 1], average="macro")
    (0.5, 0.5, 0.5, None)
    """
    require(is_between(beta, 0, np.inf), "beta", beta, "a number, 0 or more")
    require(isinstance(warn_for, list | tuple | set), "warn_for", warn_for, "a list, tuple or set")
    counts = counted(y_true, y_pred, sample_weight)
    scope = _scope(counts, labels, pos_label, average, zero_division)
    precision, recall, f = (scope.score(name, beta, name not in warn_for) for name in _TRIO)
    return precision, recall, f, None if average else scope.support()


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

    >>> precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    counts = counted(y_true, y_pred, sample_weight)
    return _scope(counts, labels, pos_label, average, zero_division).score("precision")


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

    >>> recall_score([0, 1, 1, 0], [1, 1, 1, 0])
    1.0
    """
    counts = counted(y_true, y_pred, sample_weight)
    return _scope(counts, labels, pos_label, average, zero_division).score("recall")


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

    >>> f1_score([0, 1, 1, 0], [1, 1, 1, 0])
    0.8
    """
    counts = counted(y_true, y_pred, sample_weight)
    return _scope(counts, labels, pos_label, average, zero_division).score("f-score")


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

    >>> fbeta_score([1, 1, 1, 1], [1, 0, 0, 0], beta=0.5)
    0.625
    """
    require(is_between(beta, 0, np.inf), "beta", beta, "a number, 0 or more")
    counts = counted(y_true, y_pred, sample_weight)
    return _scope(counts, labels, pos_label, average, zero_division).score("f-score", beta)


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

    >>> jaccard_score([0, 1, 1, 0], [0, 1, 0, 0])
    0.5
    """
    _check_zero_division(zero_division, nan=False)
    counts = counted(y_true, y_pred, sample_weight)
    return _scope(counts, labels, pos_label, average, zero_division).score("jaccard")


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    target_names: ArrayLike | Collection[Any] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Each class's precision, recall, F1 and true rows, then their averages: as text, or a dict.

    >>> classification_report(["a", "b", "b"], ["a", "a", "b"], output_dict=True)["b"]["recall"]
    0.5
    """
    check.whole("digits", digits, 0)
    check.flag("output_dict", output_dict)
    _check_zero_division(zero_division)
    counts = counted(y_true, y_pred, sample_weight)
    wanted = listed_labels(labels)
    classes = counts.classes
    averages = {"micro avg": "micro", "macro avg": "macro", "weighted avg": "weighted"}
    if isinstance(counts, Indicators):
        averages["samples avg"] = "samples"
    else:
        classes = np.array(classes, counts.dtype).tolist()
        if wanted is None or set(wanted) >= set(classes):
            averages = {"accuracy": averages.pop("micro avg"), **averages}
    names = _names(classes if wanted is None else wanted, target_names, wanted is not None)

    by_class = _Scope(counts, wanted, None, zero_division)
    support = by_class.support()
    rows = list(zip(names, *map(by_class.score, _TRIO), support, strict=False))
    means = [
        (title, *map(_Scope(counts, wanted, average, zero_division).score, _TRIO), support.sum())
        for title, average in averages.items()
    ]
    if not output_dict:
        return _text(rows, means, max(map(len, names), default=0), digits)
    report: dict[Any, Any] = {
        title: dict(zip(_HEADINGS, map(float, values), strict=True))
        for title, *values in rows + means
    }
    if "accuracy" in report:
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _names(labels: list[Any], target_names: Any, chosen: bool) -> list[Any]:
    if target_names is None:
        return list(map(str, labels))
    if isinstance(target_names, Mapping | Set | ValuesView):
        # NumPy takes each of these for a single object.
        target_names = list(target_names)
    if (given := len(as_array(target_names, "target_names"))) != len(labels):
        problem = f"There are {len(labels):,} classes but {given:,} target_names."
        if not chosen:
            raise InputError(f"{problem} Pass labels= to say which classes they name.")
        warn(f"{problem} The table lists only those that pair up.")
    return list(target_names)


def _text(rows: list[Any], means: list[Any], longest: int, digits: int) -> str:
    width = max(longest, len("weighted avg"), digits)

    def line(title: str, *cells: object) -> str:
        return f"{title:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    text = line("", *_HEADINGS)
    for block in (rows, means):
        text += "\n"
        for title, *values, support in block:
            cells = [f"{value:.{digits}f}" for value in values]
            if block is means and title == "accuracy":
                cells[:2] = "", ""
            text += line(title, *cells, support)
    return text
