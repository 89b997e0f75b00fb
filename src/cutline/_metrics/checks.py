"""What scores must be for a metric, and the counts at given thresholds."""

from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.numbers import as_number, as_numbers, complete
from cutline._errors import InputError
from cutline._metrics.levels import Counts, Levels
from cutline._metrics.metric import Metric, RiskMetric
from cutline._types import Array

HARD_LABELS = ({0, 1}, {-1, 1})


def missed_in_float32(levels: Levels, thresholds: Array) -> float | None:
    """A threshold such as 0.7 that leaves out many scores which also print as 0.7."""
    if levels.scores.dtype.kind != "f" or thresholds.dtype.kind != "f":
        return None
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    upper, lower = (levels.counts(levels.cuts(each)) for each in (thresholds, rounded))
    many = (lower.tp - upper.tp > levels.positives / 1000) | (
        lower.fp - upper.fp > levels.negatives / 1000
    )
    for given, near in zip(thresholds[many].tolist(), rounded[many], strict=True):
        if float(str(near)) == given and levels.threshold(levels.cut(float(near))) == float(near):
            return float(given)
    return None


def hard_labels_warning(name: str) -> str:
    """The warning for scores that take only the values of labels."""
    return (
        f"{name} holds only two values, which look like hard labels rather than scores. Its "
        "curves have a single point: pass the model's scores, or treat these as predictions."
    )


def check_probabilities(metric: Metric, levels: Levels, name: str) -> None:
    """Refuse a metric of probabilities for scores that are not."""
    if isinstance(metric, RiskMetric) and not levels.are_probabilities:
        raise InputError(
            f"{metric.name} needs probabilities, but {name} runs from {levels.scores[-1]} to "
            f"{levels.scores[0]}. Convert the scores yourself: cutline never assumes logits."
        )


def counts_at(levels: Levels, thresholds: Any) -> tuple[Counts, Array]:
    """The tables at these thresholds, or at every one if None, and the thresholds as an array."""
    if thresholds is None:
        return levels.counts(slice(levels.first_cut, None)), levels.thresholds()
    origin = Origin("thresholds")
    listed = [thresholds] if np.isscalar(thresholds) else thresholds
    if getattr(listed, "dtype", None) == np.dtype(object):
        # What `Levels.thresholds` gives for long integers: they stay exact beside infinity.
        given = np.array([as_number(value, "Each threshold") for value in listed], object)
    else:
        given = complete(as_numbers(listed, origin), origin).copy()
    return levels.counts(levels.cuts(given)), given
