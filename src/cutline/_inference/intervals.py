"""From values and variances to intervals and p-values."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cutline._core import areas
from cutline._core.metric import Metric
from cutline._inference.sample import Spread
from cutline._types import Array


@dataclass(frozen=True)
class Measured:
    """Estimates, as arrays that broadcast together. `p` is NaN except for a difference."""

    value: Any
    se: Any
    low: Any
    high: Any
    method: Any
    p: Any = np.nan
    error_bound: Any = 0.0

    @classmethod
    def stack(cls, rows: Sequence[Sequence["Measured"]]) -> "Measured":
        """A table of single estimates as one."""
        names = [each.name for each in fields(cls)]
        return cls(*(np.array([[getattr(e, n) for e in row] for row in rows]) for n in names))

    def arrays(self) -> tuple[Array, ...]:
        return np.broadcast_arrays(*(getattr(self, each.name) for each in fields(self)))

    def unless(self, condition: Any, other: "Measured") -> "Measured":
        """These estimates, but the other's where the condition holds."""
        pairs = zip(self.arrays(), other.arrays(), strict=True)
        return Measured(*(np.where(condition, theirs, ours) for ours, theirs in pairs))

    def resampled(self, drawn: "Measured") -> "Measured":
        """With the bootstrap's errors and intervals, except where all resamples gave one value."""
        # A share of the draws could not go below 1 / resamples, which many pairs' adjustment needs.
        drawn = replace(drawn, value=self.value, p=p_value(self.value, drawn.se))
        return drawn.unless(~(drawn.high - drawn.low > 1e-12) | np.isnan(self.low), self)

    def within(self, bounds: tuple[float, float]) -> "Measured":
        """With each interval inside the bounds and around its value, and none for a NaN."""
        low = np.minimum(np.maximum(self.low, bounds[0]), self.value)
        high = np.maximum(np.minimum(self.high, bounds[1]), self.value)
        se = np.where(np.isnan(low), np.nan, self.se)
        return replace(self, se=se, low=low, high=high, p=np.where(np.isnan(low), np.nan, self.p))

    def loosened(self, bound: Array) -> "Measured":
        """For values that may be this far from the exact ones."""
        least = p_value(np.maximum(np.abs(self.value) - bound, 0), self.se)
        p = np.where(bound > 0, np.maximum(self.p, least), self.p)
        return replace(self, low=self.low - bound, high=self.high + bound, p=p, error_bound=bound)


def quantile(level: float, freedom: Any = None) -> Any:
    """The two-sided critical value: the normal's, or Student's with these degrees of freedom."""
    if freedom is None:
        return -NormalDist().inv_cdf((1 - level) / 2)
    from scipy.special import stdtrit

    return -stdtrit(freedom, (1 - level) / 2)


def p_value(difference: Any, se: Any, freedom: Any = np.inf) -> Any:
    """Two-sided. No difference is no evidence, even with no variance."""
    from scipy.special import stdtr

    none = (np.abs(difference) < 1e-14) & ~np.isnan(se)
    return np.where(none, 1.0, 2 * stdtr(freedom, -np.abs(difference) / se))


def wilson(rate: Any, size: Any, z: Any) -> tuple[Any, Any]:
    """Wilson's (1927) score interval for a rate observed on `size` rows."""
    k = z * z / size
    reach = np.sqrt(k * rate * (1 - rate) + k * k / 4)
    return (rate + k / 2 - reach) / (1 + k), (rate + k / 2 + reach) / (1 + k)


class Doubt(NamedTuple):
    """What to fall back on when too few of `rows` rows are errors: a rate over `size` rows."""

    rows: Any
    size: Any


def bounded(
    value: Any, cautious: Any, variance: Any, doubt: Doubt, bounds: tuple[float, float], z: Any
) -> tuple[Any, Any]:
    """Wilson's interval carried over to any metric with a known variance.

    On the scale of its bounds, the metric is treated as a rate over however many rows would give
    that variance. Near a bound the variance rests on a handful of errors, or on none, and is too
    small in just the samples that flatter the model. There `doubt` takes over by degrees.
    """
    low, high = bounds
    if not np.isfinite(high - low):
        reach = z * np.sqrt(variance)
        if not np.isfinite(low):
            return value - reach, value + reach
        stretch = np.exp(reach / np.maximum(value - low, 1e-300))
        most = np.where(value > low, (value - low) * stretch, z * z / doubt.size + reach)
        return low + (value - low) / stretch, low + most
    rate, lowest = (np.clip((each - low) / (high - low), 0, 1) for each in (value, cautious))
    spread = rate * (1 - rate)
    observed = np.where(spread > 1e-15, variance / (high - low) ** 2 / spread, 0 * variance)
    trust = 1 - 1 / (1 + (spread * doubt.rows) ** 2)
    wary = np.maximum(observed, trust * observed + (1 - trust) / doubt.size)
    least = wilson(lowest, 1 / wary, z)[0]
    most = wilson(rate, 1 / np.where((rate > 0.5) & (observed > 0), observed, wary), z)[1]
    return low + least * (high - low), low + most * (high - low)


def caution(metric: Metric) -> float:
    """How many times a rate's variance a metric may have near its bound. Found by simulation."""
    return 1.0 if metric.kind != "ranking" else 0.7 if metric.cautious is None else 1.5


def ranking(
    metric: Metric,
    value: Any,
    cautious: Any,
    variance: Any,
    sizes: Any,
    level: float,
    clustered: bool,
) -> Measured:
    """A metric of scores. `sizes` are as in `Sample.sizes`, for negatives and positives."""
    rows, least = sizes
    if metric.kind == "probability":
        doubt = Doubt(rows.sum(axis=0), least.sum(axis=0))
    else:
        doubt = Doubt(rows.min(axis=0), 1 / (caution(metric) * (1 / least).sum(axis=0)))
    z = quantile(level, np.maximum(2 / (1 / least).sum(axis=0) - 1, 1) if clustered else None)
    low, high = bounded(value, cautious, variance, doubt, metric.bounds, z)
    method = "delong" if metric.formula is areas.roc_auc.formula else "influence"
    return Measured(value, np.sqrt(variance), low, high, method)


def difference(value: Any, spread: Spread, level: float, method: Any = "") -> Measured:
    """The plain interval and test, which suit a paired difference."""
    se = np.sqrt(spread.variance)
    reach = np.where(se == 0, 0, quantile(level, spread.freedom) * se)
    p = p_value(value, se, spread.freedom)
    return Measured(value, se, value - reach, value + reach, method, p)


def paired(value: Any, spread: Spread, own: Measured, level: float) -> Measured:
    """The differences between all pairs of the models whose estimates `own` holds."""
    measured = difference(value, spread, level, "delong" if own.method == "delong" else "influence")
    # When no row has influence on either model, as at AUC 1, the difference would look certain.
    # The two intervals are then combined as if independent (Newcombe, 1998).
    a, b = np.triu_indices(own.value.shape[-1], 1)
    down, up = own.value - own.low, own.high - own.value
    below, above = np.hypot(down[..., a], up[..., b]), np.hypot(up[..., a], down[..., b])
    p = p_value(value, np.where(value > 0, below, above) / quantile(level))
    apart = replace(measured, low=value - below, high=value + above, p=p)
    return measured.unless(own.se[..., a] + own.se[..., b] < 1e-12, apart)


def percentiles(draws: Array, level: float) -> Measured:
    """Errors and intervals from resampled values, along the last axis. NaNs are passed over."""
    ordered = np.sort(draws, axis=-1)
    count = np.count_nonzero(~np.isnan(ordered), axis=-1)
    low, high = (pick(ordered, count, share) for share in ((1 - level) / 2, (1 + level) / 2))
    return Measured(np.nan, deviation(draws), low, high, "bootstrap")


def pick(ordered: Array, count: Any, share: float) -> Any:
    """The draw at this share of the first `count`, rounded away from the middle."""
    place = share * (count + 1) - 1
    index = np.clip(np.floor(place) if share < 0.5 else np.ceil(place), 0, np.maximum(count - 1, 0))
    return np.take_along_axis(ordered, index.astype(np.intp)[..., None], axis=-1)[..., 0]


def deviation(draws: Array) -> Any:
    """The standard deviation of the finite draws along the last axis."""
    known = np.isfinite(draws)
    count = known.sum(axis=-1)
    mean = np.sum(draws, axis=-1, where=known, keepdims=True) / count[..., None]
    squares = np.sum((draws - mean) ** 2, axis=-1, where=known)
    return np.sqrt(np.where(count > 1, squares / (count - 1), np.nan))


def mcnemar(only_a: Any, only_b: Any) -> Any:
    """The exact two-sided p-value from the rows on which just one model is right."""
    from scipy.special import betainc

    fewer, more = np.minimum(only_a, only_b), np.maximum(only_a, only_b)
    return np.where(more - fewer <= 1, 1.0, 2 * betainc(more, fewer + 1, 0.5))


def holm(p: Array) -> Array:
    """Holm's (1979) adjustment along the last axis. NaNs stay, and do not count as tests."""
    order = np.argsort(p, axis=-1)
    tests = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True)
    scaled = np.take_along_axis(p, order, axis=-1) * (tests - np.arange(p.shape[-1]))
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled, -1), 1), axis=-1)
    return adjusted
