"""What to measure and how to choose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cutline._core.levels import Counts
from cutline._core.metric import CountMetric, Metric, Rate


class Requirement(NamedTuple):
    """`metric >= limit` when `side` is 1, and `metric <= limit` when it is -1."""

    metric: Metric
    side: int
    limit: float

    @property
    def monotone(self) -> bool:
        """Whether that rate moves only one way with the threshold."""
        return self.rate.within_class

    @property
    def rate(self) -> Rate:
        """Of a requirement that can be guaranteed."""
        assert isinstance(self.metric, CountMetric)
        assert self.metric.rate is not None
        return self.metric.rate

    def of(self, counts: Counts) -> Any:
        """The metric, for a requirement that can choose a threshold."""
        assert isinstance(self.metric, CountMetric)
        return self.metric.binary(*counts)

    def slack(self, values: Any) -> Any:
        """How far the values are on the right side of the limit."""
        return self.side * (values - self.limit)

    def met(self, values: Any) -> Any:
        # Summed weights may put a rate of exactly 0.9 one rounding error short of it.
        return self.slack(values) >= -1e-13 * abs(self.limit)

    def __str__(self) -> str:
        return f"{self.metric.name}{'>=' if self.side > 0 else '<='}{self.limit:.12g}"


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options, resolved against the data."""

    metrics: tuple[Metric, ...]
    rank_by: Metric
    thresholds: dict[str, list[Any]]
    """By model and view, those that are given, on the scale that is ranked. Others are None."""
    objective: CountMetric | None
    """What chooses a threshold for any other model with scores. Without it, none is chosen."""
    requirements: tuple[Requirement, ...]
    guarantee: bool
    guarantees: int
    """How many thresholds share the chance that any guarantee is wrong."""
    costs: tuple[float, float]
    """Of a false positive and of a false negative."""
    prevalence: float | None
    level: float
    interval: str
    resamples: int
    seed: int
    idle_costs: bool
    references: Mapping[str, int]
    """By column: the slice that gaps are measured from, where it is not all the other rows."""
    gaps: bool = True
    preset: str | None = None
    together: tuple[Metric, ...] = ()
    """A model that is clearly better by one of these stays a contender, whatever its rank."""

    def described(self) -> "Plan":
        """Without formulas, for a result, which must pickle."""
        return replace(
            self,
            metrics=tuple(each.described() for each in self.metrics),
            rank_by=self.rank_by.described(),
            objective=self.objective and self.objective.described(),
            requirements=tuple(r._replace(metric=r.metric.described()) for r in self.requirements),
            together=tuple(each.described() for each in self.together),
        )

    def metric(self, name: str) -> Metric:
        return next(each for each in self.metrics if each.name == name)
