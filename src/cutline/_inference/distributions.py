"""Critical values and tail areas."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cutline._types import Array


class Outcome(NamedTuple):
    """Of a test: the least and the greatest value that it does not reject, and the null's p."""

    low: Any
    high: Any
    p: Any = np.nan


def critical(level: float, degrees: Any = None) -> Any:
    """The two-sided critical value: the normal's, or Student's with these degrees of freedom."""
    if degrees is None:
        return -NormalDist().inv_cdf((1 - level) / 2)
    from scipy.special import stdtrit

    return -stdtrit(degrees, (1 - level) / 2)


class Scale(NamedTuple):
    """How a design stretches a test that was made for independent rows."""

    inflation: Any = 1.0
    """The design effect."""
    degrees: Any = None
    """Student's, or None for the normal distribution."""

    def critical(self, level: float) -> Any:
        return critical(level, self.degrees) * np.sqrt(self.inflation)

    def p(self, z: Any) -> Any:
        """Two-sided."""
        from scipy.special import stdtr

        degrees = np.inf if self.degrees is None else self.degrees
        return 2 * stdtr(degrees, -np.abs(z) / np.sqrt(self.inflation))


def sign_test(first: Any, second: Any) -> Any:
    """The exact two-sided p-value for two counts being equally likely."""
    from scipy.special import betainc

    fewer, more = np.minimum(first, second), np.maximum(first, second)
    return np.where(more - fewer <= 1, 1.0, 2 * betainc(more, fewer + 1, 0.5))


def percentile_ends(draws: Array, level: float) -> tuple[Any, Any]:
    """Along the last axis, rounded away from the middle. NaNs are passed over."""
    ordered = np.sort(draws, axis=-1)
    count = np.count_nonzero(ordered == ordered, axis=-1, keepdims=True)
    low = np.maximum(np.floor((1 - level) / 2 * (count + 1)) - 1, 0).astype(np.intp)
    ends = np.take_along_axis(ordered, np.append(low, count - 1 - low, axis=-1), axis=-1)
    return ends[..., 0], ends[..., 1]
