"""Counts and rates at every threshold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._columns.arrays import check_lengths
from cutline._compat.options import check_flag
from cutline._compat.ranks import ranked_class
from cutline._compat.targets import as_array, as_floats
from cutline._compat.warnings import warn_undefined
from cutline._errors import InputError, warn
from cutline._kernels import sorting
from cutline._metrics import formulas
from cutline._metrics.levels import Levels
from cutline._types import Array, Label

# Rates here divide by a class's total. The core's tp / (tp + fn) rounds otherwise under weights.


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
    sides, _ = ranked_class(y_true, y_score, pos_label, sample_weight)
    levels = sides.levels()
    tp, fp, fn, tn = levels.counts(slice(1, None))
    return tn, fp.copy(), fn, tp.copy(), levels.scores.astype(sides.dtype)


def roc_points(levels: Levels, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    """The ROC curve of these levels, which may be overwritten."""
    if drop_intermediate:
        levels = Levels(*sorting.corners(*levels[:3]))
    return (
        _rate(
            levels.fp, "No negative samples in y_true, false positive value should be meaningless"
        ),
        _rate(
            levels.tp, "No positive samples in y_true, true positive value should be meaningless"
        ),
        _from_infinity(levels.scores),
    )


def _rate(running: Array, undefined: str) -> Any:
    if running[-1] > 0:
        # In place where that strands little: fresh memory costs more than the division.
        whole = running.base is None or 3 * running.nbytes > running.base.nbytes
        return np.divide(running, running[-1], out=running if whole else None)
    warn_undefined(undefined)
    return np.full(len(running), np.nan)


def _from_infinity(scores: Array) -> Array:
    return np.concatenate([[np.inf], scores], dtype=np.float64)


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The false- and true-positive rates, and their thresholds, falling from infinity.

    `drop_intermediate` leaves out the points inside a run of equal steps.

    >>> [a.tolist() for a in roc_curve([0, 1], [0.2, 0.7])]
    [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0], [inf, 0.7, 0.2]]
    """
    check_flag("drop_intermediate", drop_intermediate)
    levels = ranked_class(y_true, y_score, pos_label, sample_weight)[0].levels()
    return roc_points(levels, drop_intermediate)


def _ends_of_runs(tp: Array) -> Array:
    """The first and last index of each run of equal counts."""
    kept, rises = np.ones(len(tp), bool), tp[1:] != tp[:-1]
    kept[1:-1] = rises[1:] | rises[:-1]
    return kept.nonzero()[0]


def precision_recall_points(levels: Levels) -> tuple[Array, Array]:
    """Precision and recall from the lowest threshold up, ending where nothing is flagged.

    The levels' `fp` is overwritten.
    """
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

    `drop_intermediate` leaves out the points inside a run of equal recall.

    >>> [a.tolist() for a in precision_recall_curve([0, 1], [0.2, 0.7])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.7]]
    """
    check_flag("drop_intermediate", drop_intermediate)
    sides, _ = ranked_class(y_true, y_score, pos_label, sample_weight)
    levels, dtype = sides.levels(), sides.dtype
    del sides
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

    It runs from the last threshold that misses no positive to the first that flags no negative.

    >>> [a.tolist() for a in det_curve([1, 0, 1], [0.1, 0.5, 0.9])]
    [[1.0, 1.0, 0.0], [0.0, 0.5, 0.5], [0.1, 0.5, 0.9]]
    """
    check_flag("drop_intermediate", drop_intermediate)
    sides, classes = ranked_class(y_true, y_score, pos_label, sample_weight)
    if classes != 2:
        raise InputError(f"A DET curve needs two classes, but y_true holds {classes:,}.")
    levels = sides.levels()
    scores, tp, fp, _ = levels.coarsened(_ends_of_runs(levels.tp)) if drop_intermediate else levels
    span = slice(max(int(fp.searchsorted(0, "right")) - 1, 0), tp.searchsorted(tp[-1]) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        fpr, fnr = fp[span][::-1] / fp[-1], (tp[-1] - tp[span][::-1]) / tp[-1]
    return fpr, fnr, _from_infinity(scores)[span][::-1]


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
