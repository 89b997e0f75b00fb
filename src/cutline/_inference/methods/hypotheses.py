"""Tests that need only a few moments. Each gives limits and, for a difference, a p-value."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from cutline._inference.distributions import Outcome, Scale, deviation, mid_p, percentile_ends
from cutline._inference.methods.moments import Moments
from cutline._inference.samples.unseen import UNSEEN_ROWS, saturated
from cutline._metrics.risks import expit
from cutline._types import Array

# As good as the normal distribution, and still a number to calculate with.
MANY_DEGREES = 1e9


class Margins(NamedTuple):
    """Standard errors, and how far the tests at some level reach below and above the values."""

    se: Array
    down: Array
    up: Array


class Combined(NamedTuple):
    """At one level, with a place for each claim. It is its own test."""

    value: Array
    se: Array
    down: Array
    up: Array
    degrees: Array

    def run(self, level: float, null: Any) -> Outcome:
        """At other levels, what a reach has beyond the standard errors grows with their number
        squared, as a score test's does."""
        scale, p = Scale(degrees=self.degrees), np.nan
        if null is not None:
            z, distance = scale.critical(level), np.abs(self.value - null)
            reach = np.where(self.value > null, self.down, self.up)
            slope = np.minimum(self.se, reach / z)
            bend = np.maximum(reach - slope * z, 0) / z**2
            p = scale.p(2 * distance / (slope + np.sqrt(slope**2 + 4 * bend * distance)))
        return Outcome(self.value - self.down, self.value + self.up, p)


def difference(
    value: Array, first: Margins, second: Margins, correlation: Array, critical: Any
) -> Combined:
    """Each end takes the two intervals' ends that lead to it, as in Newcombe's interval for rates.

    Only the `critical` standard errors within a reach can cancel: the rest is for rows not seen.
    """

    def reach(one: Array, other: Array) -> Any:
        seen = np.minimum(one, critical * first.se) * np.minimum(other, critical * second.se)
        return np.sqrt(np.maximum(one**2 + other**2 - 2 * correlation * seen, 0))

    variance = first.se**2 + second.se**2 - 2 * correlation * first.se * second.se
    down, up = reach(first.down, second.up), reach(first.up, second.down)
    return Combined(value, np.sqrt(np.maximum(variance, 0)), down, up, 0 * value + MANY_DEGREES)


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
            long = z * se + saturated(
                reach_of(z, m.variance, sign * m.skew) - z * se, room - z * se
            )
            seen = np.where(sign * m.skew > 0, long, short)
            first = step / np.maximum(1 - UNSEEN_ROWS * step / room, 1e-3)
            ends.append(m.value + sign * np.maximum(seen, saturated(z * z * first, room)))
        return Outcome(*ends)


def reach_of(z: Any, variance: Any, growth: Any, start: Any = 0.0) -> Any:
    """The distance d at which d² = z² (variance + growth × (d − start))."""
    half = z * z * growth / 2
    return half + np.sqrt(half**2 + z * z * (variance - growth * start))


class DifferenceTest(NamedTuple):
    """The same for a difference, which is never made narrower by its skew.

    A tested value that is beyond both 0 and the observed one says that rows are missing to which
    just one model is blind, so the interval reaches as far as z² of those. The test of 0 has only
    this share of its `allowance`, and with none it is the plain normal test, as DeLong's is.
    """

    moments: Moments
    allowance: Array

    def run(self, level: float, null: Any) -> Outcome:
        m, allowance = self.moments, self.allowance
        scale = Scale(m.inflation, m.degrees / allowance)
        z, distance, ends, shown = scale.critical(level), np.abs(m.value - null), [], []
        for sign, step, blind in ((-1, m.down, m.blind_down), (1, m.up, m.blind_up)):
            skew = np.maximum(sign * m.skew, 0)
            growth, floor = allowance * np.maximum(skew, m.heavy * step / 2), allowance * step
            reach = np.maximum(reach_of(z, m.variance, growth), z * z * floor)
            to_zero = np.maximum(-sign * m.value, 0)
            beyond = np.maximum(
                np.fmax(reach, reach_of(z, m.variance, skew, to_zero)), z * z * blind
            )
            ends.append(m.value + sign * np.where(reach < to_zero, reach, beyond))
            shown.append(distance**2 / np.maximum(m.variance + growth * distance, floor * distance))
        return Outcome(ends[0], ends[1], scale.p(np.sqrt(np.where(m.value > null, *shown))))


class SignTest(NamedTuple):
    """Of no difference alone: the mid-p of the rows that favour one model, and the other."""

    first: Array
    second: Array

    def run(self, level: float, null: Any) -> Outcome:
        p = np.nan_to_num(mid_p(self.first, self.second))
        kept = p >= 1 - level
        return Outcome(np.where(kept, 0, np.inf), np.where(kept, 0, -np.inf), p)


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


class Textbook(NamedTuple):
    """Wald's test on some scale or, for the claims that are `scored`, Wilson's or Tango's.

    These are as other packages give them, with no allowance of ours, so a reader can redo them.
    """

    wald: WaldTest
    scale: str
    """"log", "logit", or "wald" for the metric's own."""
    score: Test
    scored: Array

    def run(self, level: float, null: Any) -> Outcome:
        value, outcome = self.wald.value, self.wald.run(level, null)
        # By the delta method, a reach on another scale is this one times that scale's slope.
        reach = np.array([outcome.low, outcome.high]) - value
        if self.scale == "log":
            outcome = Outcome(*(value * np.exp(reach / value)))
        elif self.scale == "logit":
            ends = expit(np.log(value / (1 - value)) + reach / (value * (1 - value)))
            outcome = Outcome(*np.where(reach == 0, value, ends))
        if not self.scored.any():
            return outcome
        both = zip(self.score.run(level, null), outcome, strict=True)
        return Outcome(*(np.where(self.scored, score, wald) for score, wald in both))


class Percentiles(NamedTuple):
    """What is kept of a bootstrap."""

    se: Array
    ends: Array
    """The low and the high end, at each of the request's levels."""
    p: Array

    @classmethod
    def of(cls, draws: Array, levels: Sequence[float]) -> "Percentiles":
        """From draws by claim and resample."""
        beyond = np.minimum(np.sum(draws <= 0, axis=-1), np.sum(draws >= 0, axis=-1))
        # With no draw beyond 0 the interval leaves it out at any level, and the other test decides.
        p = 2 * (beyond + 1) / (np.sum(~np.isnan(draws), axis=-1) + 1) * (beyond > 0)
        ends = np.array([percentile_ends(draws, level) for level in levels])
        return cls(deviation(draws), ends, np.minimum(p, 1))


class PercentileTest(NamedTuple):
    """The bootstrap's, moved by `shift`."""

    percentiles: Percentiles
    levels: Sequence[float]
    shift: Any

    def run(self, level: float, null: Any) -> Outcome:
        low, high = self.percentiles.ends[self.levels.index(level)] + self.shift
        return Outcome(low, high, self.percentiles.p)
