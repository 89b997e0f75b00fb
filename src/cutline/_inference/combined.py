"""A claim that is made of others, such as a mean over runs, and has its interval from theirs."""

from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import Outcome, Scale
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
