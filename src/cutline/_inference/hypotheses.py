"""Tests that need only a few moments. Each gives limits and, for a difference, a p-value."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from cutline._inference.distributions import Outcome, Scale
from cutline._inference.moments import Moments
from cutline._inference.unseen import UNSEEN_ROWS, saturated
from cutline._types import Array


class Test(Protocol):
    def run(self, level: float, null: Any) -> Outcome:
        """Only a difference has a null."""


class MomentTest(NamedTuple):
    """A score test of one model's value, from the moments of its influences.

    On the side to which they are skewed, the variance grows with the distance, as a Poisson
    count's does. The other side is a gamma quantile. Each reaches at least as far as unseen rows
    would move the value.
    """

    moments: Moments
    bounds: tuple[float, float]

    def run(self, level: float, null: Any) -> Outcome:
        m = self.moments
        z, se = Scale(m.inflation, m.degrees).critical(level), np.sqrt(m.variance)
        skewness = np.maximum(np.abs(m.skew) / np.maximum(se, 1e-300), 1e-6)
        # Wilson and Hilferty's cube root.
        short = se / skewness * (1 - np.maximum(1 - skewness * (z / 3 + skewness / 9), 0) ** 3)
        ends = []
        for sign, step, bound in zip((-1, 1), (m.down, m.up), self.bounds, strict=True):
            room = np.abs(bound - m.value)
            seen = np.where(sign * m.skew > 0, _reach(z, m.variance, sign * m.skew), short)
            first = step / np.maximum(1 - UNSEEN_ROWS * step / room, 1e-3)
            ends.append(m.value + sign * np.maximum(seen, saturated(z * z * first, room)))
        return Outcome(*ends)


def _reach(z: Any, variance: Any, growth: Any, start: Any = 0.0) -> Any:
    """The distance d at which d² = z² (variance + growth × (d − start))."""
    half = z * z * growth / 2
    return half + np.sqrt(half**2 + z * z * (variance - growth * start))


class DifferenceTest(NamedTuple):
    """The same for a difference, which is never made narrower by its skew.

    A tested value that is beyond both 0 and the observed one says that rows are missing on which
    just one model fails, and the variance grows by theirs. That leaves the test of 0 as it is, so
    with `published` that is the plain normal test, as DeLong's is.
    """

    moments: Moments
    published: Array

    def run(self, level: float, null: Any) -> Outcome:
        m, plain = self.moments, self.published
        scale = Scale(m.inflation, np.where(plain & ~np.isnan(m.degrees), np.inf, m.degrees))
        z, distance, ends, shown = scale.critical(level), np.abs(m.value - null), [], []
        for sign, step in ((-1, m.down), (1, m.up)):
            skew = np.maximum(sign * m.skew, 0)
            growth, floor = np.where(plain, 0, [skew, step])
            reach = np.maximum(_reach(z, m.variance, growth), z * z * floor)
            to_zero = np.maximum(-sign * m.value, 0)
            beyond = _reach(z, m.variance, np.maximum(skew, step), to_zero)
            ends.append(m.value + sign * np.where(reach < to_zero, reach, np.fmax(reach, beyond)))
            shown.append(distance**2 / np.maximum(m.variance + growth * distance, floor * distance))
        return Outcome(ends[0], ends[1], scale.p(np.sqrt(np.where(m.value > null, *shown))))


class WaldTest(NamedTuple):
    """The value, give or take so many standard errors."""

    value: Array
    se: Array
    degrees: Array | None = None

    def run(self, level: float, null: Any) -> Outcome:
        scale = Scale(degrees=self.degrees)
        reach = scale.critical(level) * self.se
        p = np.nan if null is None else scale.p((self.value - null) / self.se)
        return Outcome(self.value - reach, self.value + reach, p)


class PercentileTest(NamedTuple):
    """The bootstrap's, moved by `shift`."""

    percentiles: Percentiles
    levels: Sequence[float]
    shift: Any

    def run(self, level: float, null: Any) -> Outcome:
        low, high = self.percentiles.ends[self.levels.index(level)] + self.shift
        return Outcome(low, high, self.percentiles.p)
