"""Critical values, tail areas, and the rows that it would take to settle a question."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cutline._types import Array

# From here on, series give Student's distribution to ten digits or so. That saves importing SciPy,
# which takes longer than all the rest of a small evaluation.
_AMPLE_DEGREES = 1000
_FISHER = [
    ([1, 1], 4),
    ([5, 16, 3], 96),
    ([3, 19, 17, -15], 384),
    ([79, 776, 1482, -1920, -945], 92160),
]
_erfc = np.vectorize(math.erfc, otypes=[float])


class Outcome(NamedTuple):
    """Of a test: the least and the greatest value that it does not reject, and the null's p."""

    low: Any
    high: Any
    p: Any = np.nan


def critical(level: float, degrees: Any = None) -> Any:
    """The two-sided critical value: the normal's, or Student's with these degrees of freedom."""
    z = -NormalDist().inv_cdf((1 - level) / 2)
    if degrees is None:
        return z
    # Fisher's expansion (Abramowitz and Stegun, 26.7.5).
    found, step = z, 1 / np.maximum(degrees, _AMPLE_DEGREES)
    for power, (coefficients, divisor) in enumerate(_FISHER, 1):
        term = sum(each * z ** (2 * k + 1) for k, each in enumerate(coefficients[::-1]))
        found = found + term / divisor * step**power
    if not (few := np.less(degrees, _AMPLE_DEGREES)).any():
        return found
    from scipy.special import stdtrit

    return np.where(few, -stdtrit(degrees, (1 - level) / 2), found)[()]


def _two_tails(t: Any, degrees: Any) -> Any:
    """Student's, through the normal deviate of Hill (1970)."""
    a = np.clip(degrees, _AMPLE_DEGREES, 1e30) - 0.5
    b, y = 48 * a * a, np.minimum(a * np.log1p(np.minimum(np.abs(t), 1e3) ** 2 / (a + 0.5)), 2000)
    rest = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    found = _erfc(((rest + y + 3) / b + 1) * np.sqrt(y / 2))
    if not (few := np.less(degrees, _AMPLE_DEGREES)).any():
        return found[()]
    from scipy.special import stdtr

    return np.where(few, 2 * stdtr(degrees, -np.abs(t)), found)[()]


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
        degrees = np.inf if self.degrees is None else self.degrees
        return _two_tails(z / np.sqrt(self.inflation), degrees)


def sign_test(first: Any, second: Any) -> Any:
    """The exact two-sided p-value for two counts being equally likely."""
    from scipy.special import betainc

    fewer, more = np.minimum(first, second), np.maximum(first, second)
    return np.where(more - fewer <= 1, 1.0, 2 * betainc(more, fewer + 1, 0.5))


def mid_p(first: Any, second: Any) -> Any:
    """The same with only half the chance of these very counts. They need not be whole."""
    from scipy.special import betainc

    fewer, more = np.minimum(first, second), np.maximum(first, second)
    beyond = np.where(fewer > 0, betainc(more + 1, fewer, 0.5), 0)
    return np.minimum(betainc(more, fewer + 1, 0.5) + beyond, 1)


def deviation(draws: Array) -> Any:
    """The standard deviation of the finite draws along the last axis."""
    known = np.isfinite(draws)
    count = known.sum(axis=-1)
    mean = np.sum(draws, axis=-1, where=known, keepdims=True) / count[..., None]
    squares = np.sum((draws - mean) ** 2, axis=-1, where=known)
    return np.sqrt(np.where(count > 1, squares / (count - 1), np.nan))


def percentile_ends(draws: Array, level: float) -> tuple[Any, Any]:
    """Along the last axis, rounded away from the middle. NaNs are passed over."""
    ordered = np.sort(draws, axis=-1)
    count = np.count_nonzero(ordered == ordered, axis=-1, keepdims=True)
    low = np.maximum(np.floor((1 - level) / 2 * (count + 1)) - 1, 0).astype(np.intp)
    ends = np.take_along_axis(ordered, np.append(low, count - 1 - low, axis=-1), axis=-1)
    return ends[..., 0], ends[..., 1]


def rounded_up(rows: float, digits: int = 3) -> int:
    """An estimated number of rows."""
    step = 10 ** max(int(math.log10(rows)) + 1 - digits, 0)
    return int(math.ceil(rows / step) * step)


def rows_needed(
    distance: float, se: float, rows: float, level: float, fixed: float = 0
) -> int | None:
    """The rows in all, or the runs, at which this distance would be shown four times in five.

    `fixed` is a further standard error, which more rows would not shrink.
    """
    if not (distance > 1e-12 and 0 <= se < math.inf):
        return None
    z = critical(level) + critical(0.6)
    room = (distance / z) ** 2 - fixed**2
    return rounded_up(max(rows * se**2 / room, rows + 1)) if room > 0 else None
