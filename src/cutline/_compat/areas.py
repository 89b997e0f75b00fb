"""ROC AUC and average precision, for two classes, many classes and many labels."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._compat import check, curves
from cutline._compat.bridge import warn_undefined
from cutline._compat.check import is_between, require
from cutline._compat.curves import Ranked, flat, ranked, ranked_on_device
from cutline._compat.inputs import column_codes, listed_labels, mean, scored_rows
from cutline._errors import InputError, warn
from cutline._kernels import sorting
from cutline._kernels.counting import by_column
from cutline._metrics.rankings import side_areas
from cutline._types import Array, Label

_AVERAGES = "micro", "macro", "weighted", "samples", None


def _roc_area(sides: Ranked, max_fpr: float | None = None) -> float:
    if not (len(sides.pos.scores) and len(sides.neg.scores)):
        warn_undefined(
            "Only one class is present in y_true. ROC AUC score is not defined in that case."
        )
        return np.nan
    if not sides.signed and max_fpr is None:
        return side_areas(sides[:2])[0]
    # From the curve: negative weights can take it outside the unit square, which the core clips to.
    fpr, tpr, _ = curves.roc_points(sides.levels(), drop_intermediate=True)
    if max_fpr is None or np.isnan(fpr[0]):
        return curves.auc(fpr, tpr)
    stop = int(fpr.searchsorted(max_fpr, "right"))
    edge = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
    area = curves.auc(np.append(fpr[:stop], max_fpr), np.append(tpr[:stop], edge))
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def _precision_area(sides: Ranked) -> float:
    if not len(sides.pos.scores):
        warn(
            "No positive class found in y_true, recall is set to one for all thresholds. "
            "Average precision is taken as 0."
        )
        return 0.0
    if not sides.signed:
        return side_areas(sides[:2])[1] if len(sides.neg.scores) else 1.0
    precision, recall = curves.precision_recall_points(sides.levels())
    return max(0.0, -float(np.diff(recall) @ precision[:-1]))


def _averaged(
    area: Callable[[Ranked], float],
    marks: Array,
    scores: Array,
    weights: Array | None,
    average: str | None,
) -> Any:
    """An area over several labels. Both matrices hold one label's column in each contiguous row."""
    if marks.shape != scores.shape:
        raise InputError(
            f"y_score has shape {scores.T.shape}, but y_true needs {marks.T.shape}. "
            "Pass a column of scores for each class."
        )
    flags = marks.view(np.uint8)
    if average == "micro":
        repeated = None if weights is None else np.tile(weights, len(flags))
        return area(ranked(flags.ravel(), scores.ravel(), repeated))
    shares = None
    if average == "samples":
        flags, scores, shares, weights = flags.T.copy(), scores.T, weights, None
    elif average == "weighted":
        shares = (marks if weights is None else marks * weights).sum(axis=1)
        if abs(shares.sum()) <= 1e-8:
            check.finite(scores.T, "y_score")
            return 0
    values = np.array([area(ranked(*part, weights)) for part in zip(flags, scores, strict=True)])
    if shares is not None:
        # What has no weight cannot make the mean undefined.
        values[shares == 0] = 0
    return values if average is None else mean(values, shares)


def _one_hot(codes: Array, classes: int) -> Array:
    return np.asarray(codes == np.arange(classes, dtype=np.min_scalar_type(classes))[:, None])


def _one_vs_one(codes: Array, columns: Array, average: str) -> Any:
    rows = {code: np.flatnonzero(codes == code) for code in np.unique(codes).tolist()}

    def area(a: int, b: int) -> float:
        pos, neg = sorting.sort(columns[a][rows[a]]), sorting.sort(columns[a][rows[b]])
        return sorting.areas(pos, neg)[0] / (len(pos) * len(neg))

    if not (pairs := list(combinations(rows, 2))):
        return np.float64(np.nan)
    values = np.array([(area(a, b) + area(b, a)) / 2 for a, b in pairs])
    sizes = np.array([len(rows[a]) + len(rows[b]) for a, b in pairs])
    return np.float64(mean(values, sizes if average == "weighted" else None))


def _multiclass_roc_area(
    truth: Labels,
    scores: Array,
    weights: Array | None,
    labels: list[Any] | None,
    multi_class: str,
    average: str | None,
) -> Any:
    if multi_class == "raise":
        raise InputError("There are over two classes. Pass multi_class='ovr' or 'ovo'.")
    if scores.ndim != 2:
        raise InputError("There are over two classes, so y_score needs a column for each.")
    columns = by_column(scores)
    with np.errstate(invalid="ignore"):
        totals = columns.sum(axis=0)
    if not 1 - 1e-5 < totals.min() <= totals.max() < 1 + 1e-5:
        check.finite(scores, "y_score")
        if (bad := ~np.isclose(1, totals)).any():
            raise Origin("y_score").error(bad, "does not add up to 1", "Pass probabilities.")
    if average == "samples" or (average, multi_class) == ("micro", "ovo"):
        raise InputError(f"multi_class={multi_class!r} has no {average} average. Use 'macro'.")
    if average is None and multi_class == "ovo":
        raise NotImplementedError("multi_class='ovo' needs average='macro' or 'weighted'.")
    codes = column_codes(truth, labels, len(columns))
    if average is None or multi_class == "ovr":
        return _averaged(_roc_area, _one_hot(codes, len(columns)), columns, weights, average)
    if weights is not None:
        raise InputError("multi_class='ovo' takes no sample_weight. Use 'ovr'.")
    return _one_vs_one(codes, columns.astype(np.float64, copy=False), average)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """The chance that a positive outranks a negative. Of two labels, the greater is positive.

    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    check.choice("average", average, _AVERAGES)
    check.choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None:
        valid = is_between(max_fpr, 0, 1) and max_fpr > 0
        require(valid, "max_fpr", max_fpr, "a rate over 0 and at most 1")
        max_fpr = None if max_fpr == 1 else float(max_fpr)
    wanted = listed_labels(labels)
    if sides := ranked_on_device(y_true, y_score, sample_weight, max):
        return _roc_area(sides, max_fpr)
    truth, scores, weights = scored_rows(y_true, y_score, flat(sample_weight))
    if not isinstance(truth, Labels):
        check.default_positive(sorted({truth.min().item(), truth.max().item()}))
        area = partial(_roc_area, max_fpr=max_fpr)
        return _averaged(area, by_column(truth == 1), by_column(scores), weights, average)
    if len(truth.values) > 2 or (scores.ndim == 2 and scores.shape[1] > 2):
        if max_fpr is not None:
            raise InputError("max_fpr needs two classes or an indicator matrix. Leave it out.")
        return _multiclass_roc_area(truth, scores, weights, wanted, multi_class, average)
    if len(truth.values) == 1:
        # One class is undefined rather than an error, even with predict_proba's two columns.
        check.finite(scores, "y_score")
        scores = scores if scores.ndim == 1 else scores[:, 0]
    return _roc_area(ranked(truth.flags(truth.values[-1]), scores, weights), max_fpr)


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The mean, over the positives, of the precision at each one's score.

    >>> average_precision_score([1, 0, 0, 1], [0.9, 0.8, 0.7, 0.6])
    0.75
    """
    check.choice("average", average, _AVERAGES)
    check.pos_label(pos_label, optional=False)
    if sides := ranked_on_device(y_true, y_score, sample_weight, lambda _: pos_label):
        return _precision_area(sides)
    truth, scores, weights = scored_rows(y_true, y_score, flat(sample_weight))
    if isinstance(truth, Labels) and len(truth.values) <= 2:
        check.among(pos_label, truth.values)
        return _precision_area(ranked(truth.flags(pos_label), scores, weights))
    if pos_label != 1:
        raise InputError("pos_label is for one column of two classes. Leave it out.")
    if isinstance(truth, Labels):
        marks = _one_hot(truth.codes, len(truth.values))
    else:
        marks = by_column(truth == 1)
    return _averaged(_precision_area, marks, by_column(scores), weights, average)
