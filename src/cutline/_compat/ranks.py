"""Labels and scores become sorted sides."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns import tensors
from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.numbers import as_numbers
from cutline._compat.options import check_pos_label
from cutline._compat.targets import (
    as_array,
    as_sample_weight,
    as_scores,
    as_target,
    check_finite,
    encoded,
)
from cutline._errors import InputError, listing
from cutline._kernels import score_loops
from cutline._kernels.sorting import Side
from cutline._kernels.tensors import namespace, to_host
from cutline._metrics.levels import Levels
from cutline._metrics.sides import side_levels, sorted_sides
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
        check_finite(values, "y_score")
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
            check_finite(scores, "y_score")
    return Ranked(pos, neg, scores.dtype, least < 0)


def ranked_on_device(
    y_true: Any, y_score: Any, sample_weight: Any, positive: Callable[[list[Any]], Any]
) -> Ranked | None:
    """For tensors of two classes and finite scores. `positive` picks one of the classes.

    None for anything else, which the usual path then reads or refuses on the host.
    """
    if type(y_score) is np.ndarray or not (
        rows := tensors.scored_rows(y_true, y_score, sample_weight)
    ):
        return None
    classes, truth, scores, weights = rows
    xp = namespace(scores)
    whole = all(float(each).is_integer() for each in classes) and len(truth) == len(y_true)
    if (
        len(classes) < 2
        or not whole
        or positive(classes) not in classes
        or xp.any(xp.isinf(scores))
    ):
        return None
    pos, neg = sorted_sides(truth == positive(classes), scores, weights)
    return Ranked(pos, neg, to_host(scores[:0]).dtype, signed=False)


def check_default_positive(classes: Sequence[Any]) -> None:
    """Refuse labels that do not make 1 the positive class."""
    if not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
        raise InputError(
            f"y_true holds {listing(classes)}, so cutline cannot tell which class is positive. "
            "Pass pos_label= where there is one, or use 0 and 1."
        )


def scored_rows(
    y_true: Any, y_score: Any, sample_weight: Any, name: str = "y_score"
) -> tuple[Any, Array, Array | None]:
    """The truth, as `Labels` or a dense indicator matrix, with its scores and weights."""
    target = as_target(y_true, "y_true", sparse=False)
    truth = encoded(target, "y_true") if target.ndim == 1 else target
    rows = len(target)
    return truth, as_scores(y_score, name, rows), as_sample_weight(sample_weight, rows)


def flat(sample_weight: Any) -> Any:
    """Curves and areas, unlike the other metrics, take weights as a matrix of one column."""
    if sample_weight is None:
        return None
    weights = as_array(sample_weight, "sample_weight")
    return weights[:, 0] if weights.shape[1:] == (1,) else weights


def ranked_class(
    y_true: Any, y_score: Any, pos_label: Label | None, sample_weight: Any
) -> tuple[Ranked, int]:
    """One class against the rest, and how many classes there are."""
    check_pos_label(pos_label)

    def positive(classes: list[Any]) -> Any:
        return 1 if pos_label is None and classes[0] in (0, -1) else pos_label

    if sides := ranked_on_device(y_true, y_score, sample_weight, positive):
        return sides, 2
    truth, scores, weights = scored_rows(y_true, y_score, flat(sample_weight))
    if not isinstance(truth, Labels):
        raise InputError("y_true is an indicator matrix, but a curve takes one column at a time.")
    if pos_label is None:
        check_default_positive(truth.values)
    flags = truth.flags(1 if pos_label is None else pos_label)
    return ranked(flags, scores, weights, curve=True), len(truth.values)
