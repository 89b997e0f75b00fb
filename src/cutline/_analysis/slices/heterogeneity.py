"""Whether slices differ, and what to expect of a new one: a meta-analysis of their estimates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.records import Finding
from cutline._analysis.reported import SMALL
from cutline._analysis.slices.series import Series
from cutline._inference.estimates import Estimate
from cutline._metrics.risks import expit, logit
from cutline._types import Array

_QUANTILES = (np.arange(200) + 0.5) / 200
_HALVINGS = 50


class Pooled(NamedTuple):
    mean: Estimate
    """With the p-value of the slices being alike."""
    new: tuple[float, float]
    """Where a new slice's true value should lie."""


def alike_p(each: Series) -> float:
    """By Cochran's Q, as an F ratio where few clusters leave the variances in doubt."""
    from scipy.special import fdtrc

    precision, degrees = 1 / np.maximum(each.se, each.pooled_se) ** 2, len(each.value) - 1
    q = precision @ (each.value - precision @ each.value / precision.sum()) ** 2
    return float(np.nan_to_num(fdtrc(degrees, each.degrees, q / degrees), nan=1))


def _rescaled(each: Series) -> tuple[Array, Array, Callable[[Any], Any]]:
    """Values and variances on the log or the logit scale, where that suits; and the way back."""
    metric, x = each.metric, each.value
    mean = np.average(x, weights=each.size)
    if not (metric.ratio or metric.bounds == (0, 1)):
        return x, np.where(each.se > 0, each.se, each.pooled_se) ** 2, lambda y: y
    # A slice with no row of one kind gets half of one, for rows as many as its error implies.
    half = each.pooled_se**2 / (mean if metric.ratio else mean * (1 - mean)) / 2
    edge = (x == 0) | ((x == 1) & (not metric.ratio))
    x = np.where(edge, (x + half) / (1 + 2 * half), x)
    slope = x if metric.ratio else x * (1 - x)
    variance = np.where(each.se > 0, (each.se / slope) ** 2, 2 * half / slope)
    return (np.log(x), variance, np.exp) if metric.ratio else (logit(x), variance, expit)


def _root(falling: Callable[[Array], Array], low: Any, high: Any) -> Array:
    for _ in range(_HALVINGS):
        above = falling(middle := (low + high) / 2) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return np.asarray(low)


@np.errstate(all="ignore")
def pooled(each: Series, level: float) -> Pooled:
    """The mean is Paule and Mandel's. Few slices leave the variance between them in doubt, so the
    intervals mix those at every value of it, by the confidence distribution that Q gives."""
    from scipy.special import chdtri, ndtr

    y, variance, back = _rescaled(each)
    degrees = len(y) - 1
    qs = np.append(degrees, chdtri(degrees, _QUANTILES))

    def fit(between: Array) -> tuple[Array, Array, Array]:
        weights = 1 / (variance + between[:, None])
        mean = weights @ y / weights.sum(axis=1)
        return mean, 1 / weights.sum(axis=1), np.sum(weights * (y - mean[:, None]) ** 2, axis=1)

    between = _root(lambda x: fit(x)[2] - qs, 0 * qs, len(y) * np.var(y) / qs)
    means, errors, _ = fit(between)
    tails = np.array([1 - level, 1 + level]) / 2

    def ends(variances: Array) -> list[float]:
        sd = np.sqrt(variances[1:])
        far = np.array([-10, 10]) * sd.max() + [y.min(), y.max()]
        found = _root(
            lambda x: tails - ndtr((x[:, None] - means[1:]) / sd).mean(axis=1),
            *np.tile(far, (2, 1)).T,
        )
        return list(np.clip(back(found), *each.metric.bounds).tolist())

    (low, high), (least, most) = ends(errors), ends(errors + between)
    se = float(np.ptp(back(means[0] + np.array([-0.5, 0.5]) * errors[0] ** 0.5)))
    mean = Estimate(value=float(back(means[0])), se=se, low=low, high=high, method="random effects")
    return Pooled(replace(mean, p=alike_p(each)), (least, most))


def heterogeneities(
    measured: Measured, by: str, tests: Sequence[tuple[Series, float]]
) -> Iterator[Finding]:
    level = measured.plan.level
    for each, share in tests:
        if (p := alike_p(each) / share) < 1 - level:
            mean, new = pooled(each, level)
            judged = each.value[each.size >= min(SMALL, np.median(each.size))]
            yield Finding(
                kind="heterogeneity",
                model=measured.models.names[each.model],
                metric=each.metric.name,
                by=by,
                value=new,
                estimate=replace(mean, p_adjusted=p),
                _ends=(float(judged.min()), float(judged.max())),
            )
