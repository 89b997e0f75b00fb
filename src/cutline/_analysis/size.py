"""How many rows a study needs, before there are any."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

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
SPREAD = 1.5
"""How many times as spread the smaller class's scores are taken to be. With equal spreads, an AUC
is more precise than real ones usually are."""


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


def _binormal(auc: float, prevalence: float) -> tuple[float, float, float]:
    """How far the positives' mean is above the negatives', and the two classes' deviations."""
    spreads = (SPREAD, 1.0) if prevalence <= 0.5 else (1.0, SPREAD)
    return math.hypot(*spreads) * ndtri(np.clip(auc, 1e-9, 1 - 1e-9)), *spreads


def _typical(auc: float, rows: int, prevalence: float, level: float) -> tuple[float, float, float]:
    """The se, and how far the interval reaches down and up."""
    sizes = np.maximum([rows * prevalence, rows * (1 - prevalence)], 2)
    points = np.minimum(sizes, _POINTS).astype(np.intp)
    shift, *spreads = _binormal(auc, prevalence)
    positives, negatives = (sd * _normal_points(n) for sd, n in zip(spreads, points, strict=True))
    scores = np.append(positives + shift, negatives)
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


def auc_difference(
    values: Sequence[float], correlation: float, prevalence: float, level: float, power: float
) -> int:
    """For DeLong's paired test, where the two models' scores are so correlated within a class."""
    first, other = np.meshgrid(*[_normal_points(_POINTS // 5)] * 2)
    noises = first, correlation * first + math.sqrt(1 - correlation**2) * other
    placements = []
    for auc, noise in zip(values, noises, strict=True):
        shift, pos, neg = _binormal(auc, prevalence)
        placements.append(ndtr([(shift + pos * noise) / neg, (shift - neg * noise) / pos]))
    variance = np.subtract(*placements).var(axis=(1, 2)) @ [1 / prevalence, 1 / (1 - prevalence)]
    z = float(critical(level) + ndtri(power))
    return math.ceil(float(variance) * (z / (values[0] - values[1])) ** 2)


def discordance(values: Sequence[float], correlation: float) -> float:
    """The share of rows on which two models with these rates give different answers."""
    a, b = values
    return a + b - 2 * (a * b + correlation * math.sqrt(a * (1 - a) * b * (1 - b)))


def rate_difference(
    values: Sequence[float], correlation: float, share: float, level: float, power: float
) -> int:
    """For McNemar's test of a rate over this share of the rows, by its normal approximation."""
    apart, gap = discordance(values, correlation), values[0] - values[1]
    reach = critical(level) * math.sqrt(apart) + ndtri(power) * math.sqrt(apart - gap**2)
    return math.ceil(float(reach / gap) ** 2 / share)
