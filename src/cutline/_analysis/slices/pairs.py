"""Slices against each other, for limits on the gap or the ratio between any two."""

from typing import NamedTuple

import numpy as np

from cutline._analysis.slices.series import Series
from cutline._inference.distributions import critical
from cutline._inference.estimates import Estimate
from cutline._inference.methods.hypotheses import Combined, Margins, difference
from cutline._types import Array

# Among many slices, the farthest from any one is among this many at either extreme.
_EXTREMES = 25
_HALVINGS = 50


def rivals(each: Series) -> Array:
    ends = each.low, -each.low, each.high, -each.high
    return np.unique([np.argsort(np.nan_to_num(x, nan=-np.inf))[:_EXTREMES] for x in ends])


class Between(NamedTuple):
    """By slice, and by one that it is compared with."""

    value: Array
    se: Array
    low: Array
    high: Array

    def estimate(self, own: int, other: int) -> Estimate:
        value, se, low, high = (float(each[own, other]) for each in self)
        return Estimate(value=value, se=se, low=low, high=high, method="combined")


def between(each: Series, others: Array, level: float, ratio: bool) -> Between:
    """The interval of a ratio a / b holds each r for which that of a − r b holds 0."""
    margins = np.array([each.se, each.value - each.low, each.high - each.value])
    correlation = np.zeros((len(each.value), len(others)))
    if each.influences is not None:
        correlation = (each.influences @ each.influences[others].T).toarray()
    own, theirs, t = each.value[:, None], each.value[others], critical(level, each.degrees)

    def less(times: Array) -> Combined:
        second = Margins(*(times * x for x in margins[:, others]))
        return difference(
            own - times * theirs, Margins(*margins[..., None]), second, correlation, t
        )

    if not ratio:
        gap = less(np.ones(1))
        return Between(gap.value, gap.se, gap.value - gap.down, gap.value + gap.up)
    ends = []
    for upper in (False, True):
        # Halved on the scale r / (1 + r), which has room for infinity.
        low, high = 0 * correlation, 0 * correlation + 1
        for _ in range(_HALVINGS):
            gap = less((middle := (low + high) / 2) / (1 - middle))
            above = gap.value + (gap.up if upper else -gap.down) > 0
            low, high = np.where(above, middle, low), np.where(above, high, middle)
        end = high if upper else low
        ends.append(np.where(np.isnan(gap.down + gap.up), np.nan, end / (1 - end)))
    return Between(own / theirs, less(own / theirs).se / theirs, *ends)
