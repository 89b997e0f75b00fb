"""Metrics of the whole confusion matrix."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._compat import check
from cutline._compat.bridge import warn_undefined
from cutline._compat.check import is_between, require
from cutline._compat.counts import Pairs, counted, counted_pairs, dense, selected_cells
from cutline._compat.inputs import mean
from cutline._errors import InputError, listing, warn
from cutline._metrics import formulas
from cutline._metrics.levels import Cells


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows that are wholly right or, without `normalize`, their number.

    >>> accuracy_score([0, 1, 2, 2], [0, 1, 2, 1])
    0.75
    """
    check.flag("normalize", normalize)
    counts = counted(y_true, y_pred, sample_weight)
    return mean(counts.mistakes() == 0, counts.weights, normalize)


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows with any mistake or, without `normalize`, their number.

    >>> zero_one_loss([0, 1, 2, 2], [0, 1, 2, 1])
    0.25
    """
    check.flag("normalize", normalize)
    if normalize:
        return 1 - accuracy_score(y_true, y_pred, sample_weight=sample_weight)
    counts = counted(y_true, y_pred, sample_weight)
    loss = mean(counts.mistakes() > 0, counts.weights, normalize)
    return loss if sample_weight is None else np.float64(loss)


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of single labels that are wrong.

    >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    counts = counted(y_true, y_pred, sample_weight)
    loss = mean(counts.mistakes(), counts.weights)
    if isinstance(counts, Pairs):
        return loss
    loss /= len(counts.classes)
    return loss if sample_weight is None else np.float64(loss)


def _agreement(cells: Cells, size: int) -> list[Any]:
    """The agreement beyond chance, and the three spreads that MCC and kappa scale it by."""
    tp, fp, fn, tn = cells.one_vs_rest(size)
    # The core never lets tn fall below 0, as it may with negative weights.
    if cells.total.min(initial=0) < 0:
        tn = cells.total.sum() - tp - fp - fn
    return [term.sum() for term in formulas.mcc.pool().terms(tp, fp, fn, tn)]


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the true classes. `adjusted` rescales it so that chance scores 0.

    >>> balanced_accuracy_score([0, 0, 0, 0, 1], [0, 0, 1, 1, 1])
    0.75
    """
    check.flag("adjusted", adjusted)
    pairs = counted_pairs(y_true, y_pred, sample_weight)
    cells, size = selected_cells(pairs, None)
    recalls = formulas.recall(*cells.one_vs_rest(size))
    if (absent := np.isnan(recalls)).any():
        skipped = listing([pairs.classes[code] for code in absent.nonzero()[0]])
        warn(f"y_pred contains classes not in y_true: {skipped}. The mean leaves them out.")
    with np.errstate(divide="ignore", invalid="ignore"):
        classes = (~absent).sum()
        score = recalls[~absent].sum() / classes
        return float((score - 1 / classes) / (1 - 1 / classes) if adjusted else score)


def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of true and predicted classes; 0 when either is constant.

    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    cells, size = selected_cells(counted_pairs(y_true, y_pred, sample_weight), None)
    beyond, true, predicted, _ = terms = _agreement(cells, size)
    if true * predicted == 0:
        return 0.0
    with np.errstate(invalid="ignore"):
        if cells.total.min() < 0:
            # Negative weights can take it beyond the range that the core clips to.
            return float(beyond / np.sqrt(true * predicted))
        return float(formulas.mcc.pool().combine(*terms))


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """Two raters' agreement beyond chance. With `weights`, classes far apart disagree more.

    >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    check.choice("weights", weights, (None, "linear", "quadratic"))
    valid = is_between(replace_undefined_by, -1, 1, nan=True)
    require(valid, "replace_undefined_by", replace_undefined_by, "NaN or a number from -1 to 1")
    cells, size = selected_cells(counted_pairs(y1, y2, sample_weight), labels)
    if weights is None:
        beyond, _, _, chance = _agreement(cells, size)
    else:
        matrix, order = dense(cells, size).astype(np.float64), np.arange(size)
        cost = np.abs(order - order[:, None]) ** (1 if weights == "linear" else 2)
        chance = matrix.sum(axis=1) @ cost @ matrix.sum(axis=0)
        beyond = chance - (cost * matrix).sum() * matrix.sum()
    if chance == 0 or cells.total.sum() == 0:
        reason = "`y1`, `y2` and `labels` have only one label in common."
        if cells.total.sum() == 0:
            reason = "`y2` contains no labels that are present in both `y1` and `labels`."
        warn_undefined(f"{reason} Kappa is undefined, and is set to {replace_undefined_by}.")
        return replace_undefined_by
    return float(beyond / chance)


def _ratio_fallbacks(given: Any) -> tuple[Any, Any]:
    both = given if isinstance(given, dict) else {"LR+": given, "LR-": given}
    plus, minus = both.get("LR+"), both.get("LR-")
    valid = is_between(plus, 1, np.inf, nan=True) and is_between(minus, 0, 1, nan=True)
    wanted = "NaN, 1.0, or a dict with an 'LR+' of 1 or more and an 'LR-' from 0 to 1"
    require(valid and len(both) == 2, "replace_undefined_by", given, wanted)
    return plus, minus


def class_likelihood_ratios(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = np.nan,
) -> tuple[float, float]:
    """LR+ and LR-: how a positive and a negative prediction multiply the odds of a positive.

    >>> class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    plus, minus = _ratio_fallbacks(replace_undefined_by)
    pairs = counted_pairs(y_true, y_pred, sample_weight)
    cells, size = selected_cells(pairs, labels) if len(pairs.classes) <= 2 else (pairs.cells, 0)
    if size != 2:
        raise InputError(
            f"Likelihood ratios need two classes, and the rows hold {listing(pairs.classes)}. "
            "If one is absent, pass labels=[negative, positive]."
        )
    tn, fp, fn, tp = dense(cells, size).ravel()
    table = tp, fp, fn, tn
    if tp + fn == 0:
        warn_undefined(
            "No samples of the positive class are present in `y_true`. Both ratios are undefined."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        if fp == 0:
            reason = "No samples were predicted for the positive class and " if tp == 0 else ""
            warn_undefined(f"{reason}`positive_likelihood_ratio` is ill-defined and set to {plus}.")
        else:
            plus = formulas.recall(*table) / formulas.fpr(*table)
        if tn == 0:
            warn_undefined(f"`negative_likelihood_ratio` is ill-defined and set to {minus}.")
        else:
            minus = formulas.fnr(*table) / formulas.specificity(*table)
    return float(plus), float(minus)
