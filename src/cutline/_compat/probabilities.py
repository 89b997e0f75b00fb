"""Metrics that judge each row's scores on their own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cutline._columns.labels import Labels
from cutline._compat import check
from cutline._compat.bridge import warn_undefined
from cutline._compat.check import ParameterError
from cutline._compat.inputs import as_floats, column_codes, listed_labels, mean, scored_rows
from cutline._errors import InputError, listing, warn
from cutline._metrics import areas
from cutline._types import Array, Label


def _probabilities(scores: Array) -> Array:
    """A column for each class. Floats keep their precision, which decides how they are clipped."""
    values = as_floats(scores, "y_proba")
    if not 0 <= values.min() <= values.max() <= 1:
        check.finite(values, "y_proba")
        raise InputError(f"y_proba runs from {values.min()} to {values.max()}. Pass probabilities.")
    if values.ndim == 1:
        return np.column_stack([1 - values, values])
    if not np.allclose(values.sum(axis=1), 1, rtol=np.sqrt(np.finfo(values.dtype).eps), atol=0):
        warn("The y_prob values do not sum to one. They are used as they are.")
    return values


def _outcomes(truth: Labels | Array, labels: list[Any] | None, shape: tuple[int, ...]) -> Array:
    """Which of the probabilities' columns came true in each row."""
    if not isinstance(truth, Labels):
        if labels is not None or truth.shape != shape:
            raise ParameterError("An indicator matrix needs y_proba of its shape, and no labels=.")
        return np.asarray(truth != 0)
    if labels is not None and labels != sorted(labels):
        warn("labels is not sorted, but y_proba's columns are taken to be in sorted order.")
        labels = sorted(labels)
    return np.asarray(column_codes(truth, labels, shape[1])[:, None] == np.arange(shape[1]))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean of minus the log of the probability given to the true class.

    >>> round(log_loss(["no", "yes"], [0.5, 0.5]), 3)
    0.693
    """
    check.flag("normalize", normalize)
    if not (isinstance(y_pred, str) and y_pred == "deprecated"):
        if y_proba is not None:
            raise InputError("y_pred is an old name for y_proba. Pass only y_proba.")
        warn("y_pred is an old name for y_proba. Pass y_proba instead.", FutureWarning)
        y_proba = y_pred
    truth, scores, weights = scored_rows(y_true, y_proba, sample_weight, "y_proba")
    table = _probabilities(scores)
    came_true = _outcomes(truth, listed_labels(labels), table.shape)
    least = np.finfo(table.dtype).eps
    losses = np.zeros_like(table)
    clipped = table[came_true].clip(least, 1 - least)
    losses[came_true] = areas.negative_log(clipped.astype(np.float64))
    return mean(losses.sum(axis=1), weights, normalize)


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error of the probabilities, summed over the classes and halved for two.

    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    check.pos_label(pos_label)
    automatic = isinstance(scale_by_half, str) and scale_by_half == "auto"
    check.flag("scale_by_half", automatic or scale_by_half)
    wanted = listed_labels(labels)
    truth, scores, weights = scored_rows(y_true, y_proba, sample_weight, "y_proba")
    table = _probabilities(scores)
    if scores.ndim == 2:
        came_true = _outcomes(truth, wanted, table.shape)
    elif not isinstance(truth, Labels) or len(truth.values) > 2:
        raise InputError("There are over two classes, so y_proba needs a column for each.")
    else:
        if pos_label is None:
            if isinstance(truth.values[0], str):
                check.default_positive(truth.values)
            pos_label = 1 if truth.values in ((0,), (-1,)) else truth.values[-1]
        came_true = truth.flags(pos_label)[:, None] == np.arange(2)
    loss = mean(np.where(came_true, areas.squared_error(table), table**2).sum(axis=1), weights)
    halved = table.shape[1] == 2 if automatic else scale_by_half
    return loss / 2 if halved else loss


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose class is among the `k` highest scores. A tie goes to the later class.

    >>> top_k_accuracy_score([0, 2], [[3, 4, 1], [5, 2, 1]], labels=[0, 1, 2])
    0.5
    """
    check.whole("k", k, 1)
    check.flag("normalize", normalize)
    wanted = listed_labels(labels)
    truth, scores, weights = scored_rows(y_true, y_score, sample_weight)
    if not isinstance(truth, Labels):
        raise InputError("y_true is an indicator matrix, but this needs one label for each row.")
    check.finite(scores, "y_score")
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    codes = column_codes(truth, wanted, classes)
    if classes == scores.ndim == 2:
        raise InputError(f"Two classes, {listing(truth.values)}, take one score. Pass the second.")
    if k >= classes:
        warn_undefined(
            f"'k' ({k}) greater than or equal to 'n_classes' ({classes}) will result in a perfect "
            "score and is therefore meaningless."
        )
    if scores.ndim == 1:
        cut = 0.5 if scores.min() >= 0 and scores.max() <= 1 else 0
        ahead = (scores > cut) != codes
    else:
        given = scores[np.arange(len(codes)), codes][:, None]
        later = np.arange(classes) > codes[:, None]
        ahead = np.count_nonzero((scores > given) | ((scores == given) & later), axis=1)
    return mean(ahead < min(k, classes), weights, normalize)
