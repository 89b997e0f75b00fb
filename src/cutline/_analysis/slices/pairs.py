"""Slices against each other, for limits on the gap or the ratio between any two."""

from collections.abc import Iterator

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.slices.series import Series, bracket, series
from cutline._inference.distributions import critical
from cutline._inference.estimates import Estimate
from cutline._inference.methods.hypotheses import Combined, Margins, difference
from cutline._policy.plan import Requirement
from cutline._types import Array

# Among many slices, the farthest from any one is among this many at either extreme.
_EXTREMES = 25


def worst_pairs(
    measured: Measured, by: str, model: int, requirement: Requirement, ratio: bool
) -> Iterator[tuple[int, list[Estimate]]]:
    """For each slice: the one that it does worst against, and their gap or ratio at each level."""
    at_levels = [
        next(x for x in series(measured, by, [requirement.metric], table) if x.model == model)
        for table in measured.tables
    ]
    reference = measured.plan.references.get(by)
    others = _extremes(at_levels[0]) if reference is None else np.array([reference])
    levels = zip(at_levels, measured.request.levels, strict=True)
    found = np.array([_between(each, others, level, ratio) for each, level in levels])
    lows, highs = found[:, 2], found[:, 3]
    doubt = -lows[0] if ratio else np.fmax(-lows[0], highs[0])
    limit = requirement.limit
    shown = limit - highs[1] if ratio else np.fmax(lows[1], -highs[1]) - limit
    # One that is shown to be broken counts first, and an undefined one last.
    distinct = others != np.arange(len(shown))[:, None]
    keys = np.nan_to_num(doubt, nan=-np.inf), np.nan_to_num(shown).clip(0), distinct
    for own, worst in enumerate(np.lexsort(keys)[:, -1]):
        estimates = [
            Estimate(value=value, se=se, low=low, high=high, method="combined")
            for value, se, low, high in found[..., own, worst].tolist()
        ]
        yield others[worst], estimates


def _extremes(each: Series) -> Array:
    ends = each.low, -each.low, each.high, -each.high
    return np.unique([np.argsort(np.nan_to_num(x, nan=-np.inf))[:_EXTREMES] for x in ends])


def _between(each: Series, others: Array, level: float, ratio: bool) -> tuple[Array, ...]:
    """The value, the standard error and the two ends, by slice and by one of the others.

    The interval of a ratio a / b holds each r for which that of a − r b holds 0.
    """
    margins = np.array([each.se, each.value - each.low, each.high - each.value])
    correlation = np.zeros((len(each.value), len(others)))
    if each.influences is not None:
        correlation = (each.influences @ each.influences[others].T).toarray()
    own, theirs = each.value[:, None], each.value[others]
    first, t = Margins(*margins[..., None]), critical(level, each.degrees)

    def less(times: Array) -> Combined:
        second = Margins(*(times * x for x in margins[:, others]))
        return difference(own - times * theirs, first, second, correlation, t)

    gap = less(np.ones(1))
    if not ratio:
        return gap.value, gap.se, gap.value - gap.down, gap.value + gap.up

    def ends(shares: Array) -> Array:
        """Of r / (1 + r), which has room for infinity."""
        lower, upper = map(less, shares / (1 - shares))
        return np.array([lower.value - lower.down, upper.value + upper.up])

    lows, highs = bracket(ends, np.zeros(2)[:, None, None], 1)
    shares = np.where(np.isnan(gap.down + gap.up), np.nan, [lows[0], highs[1]])
    return own / theirs, less(own / theirs).se / theirs, *(shares / (1 - shares))
