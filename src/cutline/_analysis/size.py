"""How many rows a study needs, before there are any."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import bdtrc, ndtri

from cutline._analysis.alone import estimated, two_classes
from cutline._columns.limits import check_limit
from cutline._data.rows import Output
from cutline._inference.distributions import critical
from cutline._inference.samples.design import Design
from cutline._inference.samples.sample import Sample
from cutline._metrics import areas
from cutline._types import Array

MOST_ROWS = 2_000_000_000
_POINTS = 2000


def _fewest(enough: Callable[[int], bool], start: int = 1) -> int:
    low, high = start - 1, start
    while not enough(high):
        check_limit(high * 2, MOST_ROWS, "That would take {} rows or more", "Ask for less.")
        low, high = high, high * 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def _normal_points(count: int) -> Array:
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


def rate_width(value: float, share: float, width: float, level: float) -> int:
    """Of a rate over this share of the rows: the more of Wald's count, as in Buderer's formula,
    and Wilson's, which is larger near 0 and 1."""
    spread = value * (1 - value)
    wilson = (2 * spread - width**2 + math.hypot(2 * spread, width * (1 - 2 * value))) / width**2
    return math.ceil(float(critical(level)) ** 2 * max(4 * spread / width**2, wilson) / share)


def rate_limit(value: float, share: float, limit: float, level: float, power: float) -> int:
    """For the gate to pass `rate >= limit`, by the binomial distribution itself."""

    def passes(rows: int) -> bool:
        # How many rows the rate is taken over is itself a matter of chance.
        spread = math.sqrt(rows * share * (1 - share))
        n = np.clip(np.round(rows * share + spread * _normal_points(199)), 0, rows)
        hits = np.ceil(n * limit + critical(level) * np.sqrt(n * limit * (1 - limit)) - 1e-9)
        chances = bdtrc(np.minimum(hits - 1, n), n.astype(np.int64), value) * (n > 0)
        return bool(chances.mean() >= power)

    return _fewest(passes)


def holding(count: int, share: float, power: float) -> int:
    """The rows among which at least this many are likely to be of a kind."""
    return _fewest(lambda rows: bool(bdtrc(count - 1, rows, share) >= power), count)


def _typical(auc: float, rows: int, prevalence: float, level: float) -> tuple[float, float, float]:
    """The se, and how far the interval reaches down and up, on normal scores of equal spread."""
    sizes = np.maximum([rows * prevalence, rows * (1 - prevalence)], 2)
    points = np.minimum(sizes, _POINTS).astype(np.intp)
    shift = math.sqrt(2) * ndtri(np.clip(auc, 1e-9, 1 - 1e-9))
    scores = np.append(_normal_points(points[0]) + shift, _normal_points(points[1]))
    design = Design(len(scores), (sizes / points).repeat(points))
    sample = Sample.of(two_classes(np.repeat([1, 0], points)), design, {"": Output(scores, None)})
    found = estimated(sample, [areas.roc_auc], level)
    return found.se[0], (found.value - found.low)[0], (found.high - found.value)[0]


def auc_width(value: float, prevalence: float, width: float, level: float) -> int:
    def narrow(rows: int) -> bool:
        return sum(_typical(value, rows, prevalence, level)[1:]) <= width

    return _fewest(narrow, math.ceil(3 / min(prevalence, 1 - prevalence)))


def auc_limit(value: float, prevalence: float, limit: float, level: float, power: float) -> int:
    def passes(rows: int) -> bool:
        unlucky = value - ndtri(power) * _typical(value, rows, prevalence, level)[0]
        return bool(unlucky - _typical(unlucky, rows, prevalence, level)[1] >= limit)

    return _fewest(passes, math.ceil(3 / min(prevalence, 1 - prevalence)))
