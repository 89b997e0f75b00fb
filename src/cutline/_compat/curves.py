"""Labels and scores become sorted sides, and those give the counts at every threshold."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cutline._columns.arrays import Origin, check_lengths
from cutline._columns.labels import Labels
from cutline._columns.numbers import as_numbers
from cutline._columns.tensors import scored_rows as on_device
from cutline._compat import check
from cutline._compat.bridge import warn_undefined
from cutline._compat.inputs import as_array, as_floats, scored_rows
from cutline._errors import InputError, warn
from cutline._kernels import score_loops, sorting
from cutline._kernels.sorting import Side
from cutline._kernels.tensors import namespace, to_host
from cutline._metrics import formulas
from cutline._metrics.levels import Levels
from cutline._metrics.rankings import side_levels, sorted_sides
from cutline._types import Array, Label

_SCORE = Origin("y_score")


class Ranked(NamedTuple):
    """The positives' and the negatives' scores, in ascending order."""

    pos: Side
    neg: Side
    dtype: np.dtype[Any]
    """Of the scores as given, and so of the thresholds."""
    signed: bool
    """Whether a weight is negative, so that running totals can fall."""

    def levels(self) -> Levels:
        return side_levels((self.pos, self.neg))


def ranked(flags: Array, scores: Array, weights: Array | None, *, curve: bool = False) -> Ranked:
    """Sort one column of scores by class. Every curve and area starts here."""
    if scores.ndim != 1:
        raise InputError(
            f"y_score has shape {scores.shape}, but two classes need one score for each row. "
            "Pass the positive class's column."
        )
    values = as_numbers(scores, _SCORE).values
    least = 1.0 if weights is None else score_loops.least_finite(weights)
    if weights is not None and least <= 0:
        check.finite(values, "y_score")
        kept = weights != 0
        flags, values, weights = flags[kept], values[kept], weights[kept]
    if weights is not None and (curve or least < 0):
        # Levels are read from the top, so reversing adds tied rows in their given order. Sums then
        # round as scikit-learn's do, which decides the points that a curve drops.
        flags, values, weights = flags[::-1].copy(), values[::-1].copy(), weights[::-1].copy()
    pos, neg = sorted_sides(flags, values, weights)
    # NaN and infinities sort to the ends, so looking there saves a pass over the rows.
    for side in (pos.scores, neg.scores):
        if len(side) and not (math.isfinite(side[0]) and math.isfinite(side[-1])):
            check.finite(scores, "y_score")
    return Ranked(pos, neg, scores.dtype, least < 0)


def ranked_on_device(
    y_true: Any, y_score: Any, sample_weight: Any, positive: Callable[[list[Any]], Any]
) -> Ranked | None:
    """For tensors of two classes and finite scores. `positive` picks one of the classes.

    None for anything else, which the usual path then reads or refuses on the host.
    """
    if type(y_score) is np.ndarray or not (rows := on_device(y_true, y_score, sample_weight)):
        return None
    classes, truth, scores, weights = rows
    if len(classes) < 2 or not all(float(label).is_integer() for label in classes):
        return None
    xp = namespace(scores)
    if len(truth) != len(y_true) or positive(classes) not in classes or xp.any(xp.isinf(scores)):
        return None
    pos, neg = sorted_sides(truth == positive(classes), scores, weights)
    return Ranked(pos, neg, to_host(scores[:0]).dtype, signed=False)


def flat(sample_weight: Any) -> Any:
    """Curves and areas, unlike the other metrics, take weights as a matrix of one column."""
    if sample_weight is None:
        return None
    weights = as_array(sample_weight, "sample_weight")
    return weights[:, 0] if weights.shape[1:] == (1,) else weights


def _ranked_class(
    y_true: Any, y_score: Any, pos_label: Label | None, sample_weight: Any
) -> tuple[Ranked, int]:
    """One class against the rest, and how many classes there are."""
    check.pos_label(pos_label)

    def positive(classes: list[Any]) -> Any:
        return 1 if pos_label is None and classes[0] in (0, -1) else pos_label

    if sides := ranked_on_device(y_true, y_score, sample_weight, positive):
        return sides, 2
    truth, scores, weights = scored_rows(y_true, y_score, flat(sample_weight))
    if not isinstance(truth, Labels):
        raise InputError("y_true is an indicator matrix, but a curve takes one column at a time.")
    if pos_label is None:
        check.default_positive(truth.values)
    flags = truth.flags(1 if pos_label is None else pos_label)
    return ranked(flags, scores, weights, curve=True), len(truth.values)


def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array, Array, Array, Array]:
    """tn, fp, fn and tp when `score >= threshold` is positive, and the thresholds, falling.

    >>> [a.tolist() for a in confusion_matrix_at_thresholds([0, 1], [0.2, 0.7])]
    [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0], [1.0, 1.0], [0.7, 0.2]]
    """
    sides, _ = _ranked_class(y_true, y_score, pos_label, sample_weight)
    levels = sides.levels()
    tp, fp, fn, tn = levels.counts(slice(1, None))
    return tn, fp.copy(), fn, tp.copy(), levels.scores.astype(sides.dtype)


def roc_points(levels: Levels, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    """The ROC curve of these levels, which may be overwritten."""
    if drop_intermediate:
        levels = Levels(*sorting.corners(*levels[:3]))
    fpr = _rate(levels.fp, "negative", "false positive")
    tpr = _rate(levels.tp, "positive", "true positive")
    return fpr, tpr, np.concatenate([[np.inf], levels.scores], dtype=np.float64)


def _rate(running: Array, side: str, name: str) -> Any:
    """Divided by the class's total. The core's tp / (tp + fn) rounds otherwise under weights."""
    if running[-1] > 0:
        # In place where that strands little: fresh memory costs more than the division.
        whole = running.base is None or 3 * running.nbytes > running.base.nbytes
        return np.divide(running, running[-1], out=running if whole else None)
    warn_undefined(f"No {side} samples in y_true, {name} value should be meaningless")
    return np.full(len(running), np.nan)


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The false- and true-positive rates, and their thresholds, falling from infinity.

    >>> [a.tolist() for a in roc_curve([0, 1], [0.2, 0.7])]
    [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0], [inf, 0.7, 0.2]]
    """
    check.flag("drop_intermediate", drop_intermediate)
    levels = _ranked_class(y_true, y_score, pos_label, sample_weight)[0].levels()
    return roc_points(levels, drop_intermediate)


def _ends_of_runs(tp: Array) -> Array:
    """The first and last index of each run of equal counts."""
    kept, rises = np.ones(len(tp), bool), tp[1:] != tp[:-1]
    kept[1:-1] = rises[1:] | rises[:-1]
    return kept.nonzero()[0]


def precision_recall_points(levels: Levels) -> tuple[Array, Array]:
    """From the lowest threshold up, ending where nothing is flagged. It overwrites `levels.fp`."""
    tp, fp = levels.tp[::-1], levels.fp[::-1]
    precision = formulas.precision(tp, fp, 0, 0)
    # No longer needed, and reusing it is cheaper than fresh memory.
    recall = levels.fp
    precision[-1] = 1
    # Negative weights can cancel all that a threshold flags.
    if not (defined := np.isfinite(precision)).all():
        precision[~defined] = 0
    if tp[0] == 0:
        warn("No positive class found in y_true, recall is set to one for all thresholds.")
        recall[:] = 1
    else:
        np.divide(tp, tp[0], out=recall)
    recall[-1] = 0
    return precision, recall


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precision, recall and their thresholds, rising. The last point, (1, 0), has no threshold.

    >>> [a.tolist() for a in precision_recall_curve([0, 1], [0.2, 0.7])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.7]]
    """
    check.flag("drop_intermediate", drop_intermediate)
    sides, _ = _ranked_class(y_true, y_score, pos_label, sample_weight)
    levels, dtype = sides.levels(), sides.dtype
    del sides  # Frees the sorted rows before the curve's arrays are made.
    if drop_intermediate:
        levels = levels.coarsened(np.append(0, _ends_of_runs(levels.tp[1:]) + 1))
    return *precision_recall_points(levels), levels.scores[::-1].astype(dtype, copy=False)


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """The false-positive and false-negative rates, and their thresholds, rising.

    >>> [a.tolist() for a in det_curve([1, 0, 1], [0.1, 0.5, 0.9])]
    [[1.0, 1.0, 0.0], [0.0, 0.5, 0.5], [0.1, 0.5, 0.9]]
    """
    check.flag("drop_intermediate", drop_intermediate)
    sides, classes = _ranked_class(y_true, y_score, pos_label, sample_weight)
    if classes != 2:
        raise InputError(f"A DET curve needs two classes, but y_true holds {classes:,}.")
    levels = sides.levels()
    scores, tp, fp = levels.coarsened(_ends_of_runs(levels.tp)) if drop_intermediate else levels
    # From the last threshold that misses no positive to the first that flags no negative.
    span = slice(max(int(fp.searchsorted(0, "right")) - 1, 0), tp.searchsorted(tp[-1]) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        fpr = fp[span][::-1] / fp[-1]
        fnr = (tp[-1] - tp[span][::-1]) / tp[-1]
    return fpr, fnr, np.concatenate([[np.inf], scores], dtype=np.float64)[span][::-1]


def _coordinates(data: ArrayLike, name: str) -> Array:
    values = as_array(data, name)
    if len(values) < 2 or values.size != len(values) or values.ndim > 2:
        raise InputError(f"{name} has shape {values.shape}. Pass a column of two or more points.")
    return as_floats(values.ravel(), name)


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a curve, by trapezoids. `x` must only rise or only fall.

    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    x, y = _coordinates(x, "x"), _coordinates(y, "y")
    check_lengths({"x": len(x), "y": len(y)})
    steps = np.diff(x)
    if (falls := (steps < 0).any()) and not (steps <= 0).all():
        raise InputError(
            "The curve's x both rises and falls. Sort the points by x; for a ROC curve, look for "
            "negative weights."
        )
    area = float(np.trapezoid(y, x))
    return -area if falls else area
