"""Whether slices differ, and what to expect of a new one: a meta-analysis of their estimates."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.records import Finding
from cutline._analysis.reported import SMALL
from cutline._analysis.slices.series import Series, bracket
from cutline._inference.estimates import Estimate
from cutline._metrics.risks import expit, logit
from cutline._types import Array

_QUANTILES = (np.arange(200) + 0.5) / 200
_STEPS, _SETTLED = 50, 1e-10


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


def _fitted(y: Array, variance: Array, qs: Array) -> tuple[Array, Array, Array]:
    """For each Q: the variance between slices that gives it, the mean, and the mean's variance."""
    # Above 0, since a slice may have no variance of its own.
    least = 1e-15 * np.var(y)
    between = np.full(len(qs), least)
    for _ in range(_STEPS):
        weights = 1 / (variance + between[:, None])
        means = weights @ y / (totals := weights.sum(axis=1))
        pulls = weights * (residuals := y - means[:, None])
        q, fall = (np.einsum("ij,ij->i", pulls, x) for x in (residuals, pulls))
        # Newton's steps on 1 / Q, which is concave and nearly straight, and so never overshoot.
        step = np.fmax((q / qs - 1) * q / fall, 0)
        if (step <= _SETTLED * between).all():
            break
        between += step
    return between, means, 1 / totals


@np.errstate(all="ignore")
def pooled(each: Series, level: float) -> tuple[Estimate, tuple[float, float]]:
    """The mean, with the p-value of the slices being alike; and where a new slice should lie.

    The mean is Paule and Mandel's. Few slices leave the variance between them in doubt, so the
    intervals mix those at every value of it, by the confidence distribution that Q gives.
    """
    from scipy.special import chdtri, ndtr

    y, variance, back = _rescaled(each)
    degrees = len(y) - 1
    between, means, errors = _fitted(y, variance, np.append(degrees, chdtri(degrees, _QUANTILES)))
    # By interval and end.
    sd = np.sqrt([errors, errors + between])[:, None, 1:]
    tails = np.array([1 - level, 1 + level]) / 2

    def short(ends: Array) -> Array:
        return np.asarray(tails - ndtr((ends[..., None] - means[1:]) / sd).mean(axis=-1))

    ends, _ = bracket(short, y.min() - 10 * sd.max(axis=-1), y.max() + 10 * sd.max(axis=-1))
    (low, high), (least, most) = np.clip(back(ends), *each.metric.bounds).tolist()
    se = float(np.ptp(back(means[0] + np.array([-0.5, 0.5]) * errors[0] ** 0.5)))
    mean = Estimate(value=float(back(means[0])), se=se, low=low, high=high, method="random effects")
    return replace(mean, p=alike_p(each)), (least, most)


def heterogeneities(
    measured: Measured, by: str, tests: Iterable[tuple[Series, float]]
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
