"""What to measure, and what is asked of a policy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cutline._metrics.metric import Metric, Rate, ThresholdMetric
from cutline._metrics.outcomes import Outcomes
from cutline._types import Label

# Folds train on each other's labels, which about doubles a variance. The rows cannot show that.
CROSS_VALIDATED = 2.0


class Requirement(NamedTuple):
    """`metric >= limit` when `side` is 1, and `metric <= limit` when it is -1."""

    metric: Metric
    side: int
    limit: float
    label: Label | None = None
    """With several labels, the only one that it is asked of."""
    spared: tuple[Label, ...] = ()
    """Otherwise, those that have their own limit on this metric."""

    def applies(self, label: Label) -> bool:
        return label not in self.spared if self.label is None else label == self.label

    @property
    def rate(self) -> Rate:
        """Of a requirement that can be guaranteed."""
        assert isinstance(self.metric, ThresholdMetric)
        assert self.metric.rate is not None
        return self.metric.rate

    def of(self, outcomes: Outcomes) -> Any:
        """The metric, for a requirement that can choose a threshold."""
        assert isinstance(self.metric, ThresholdMetric)
        return self.metric.at(outcomes)

    def slack(self, values: Any) -> Any:
        """How far the values are on the right side of the limit."""
        return self.side * (values - self.limit)

    def met(self, values: Any) -> Any:
        # Summed weights may put a rate of exactly 0.9 one rounding error short of it.
        return self.slack(values) >= -1e-13 * abs(self.limit)

    def __str__(self) -> str:
        label = "" if self.label is None else f"{self.label}:"
        return f"{label}{self.metric.name}{'>=' if self.side > 0 else '<='}{self.limit:.12g}"


class Goal(NamedTuple):
    """What chooses one threshold: the best objective that the requirements allow."""

    objective: ThresholdMetric
    requirements: tuple[Requirement, ...]
    prevalence: float | None
    level: float
    risk: float | None
    """Under a guarantee: each requirement's share of the chance of being wrong."""
    inflation: float = 1.0


class BandLimits(NamedTuple):
    """What is asked of a review band's two ends. Nothing, of one that is given."""

    rule_out: tuple[Requirement, ...] = ()
    rule_in: tuple[Requirement, ...] = ()


def _described(requirements: tuple[Requirement, ...]) -> tuple[Requirement, ...]:
    return tuple(each._replace(metric=each.metric.described()) for each in requirements)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options, resolved against the data."""

    metrics: tuple[Metric, ...]
    rank_by: Metric
    costs: tuple[float, float] | None
    """Of a false positive and of a false negative, unless each row has its own."""
    prevalence: float | None
    level: float
    interval: str
    cross_validated: bool
    resamples: int
    seed: int
    references: Mapping[str, int]
    """By column: the slice that gaps are measured from, where it is not all the other rows."""
    objective: ThresholdMetric | None = None
    """What chooses the thresholds that are not given. Without it, none is chosen."""
    requirements: tuple[Requirement, ...] = ()
    band: BandLimits | None = None
    abstaining: bool = False
    guarantee: bool = False
    idle_costs: bool = False
    asked: tuple[str, ...] = ()
    """The metrics that were asked for, by name or by a preset."""
    watched: tuple[str, ...] = ()
    """Those that are measured only to tell what has changed over time."""
    gaps: bool = True
    balanced: bool = False
    """Whether each slice is itself reweighted to `prevalence`, so that its own does not count."""
    preset: str | None = None
    together: tuple[Metric, ...] = ()
    """A model that is clearly better by one of these stays a contender, whatever its rank."""
    checked: tuple[Requirement, ...] = ()
    confirming: str | None = None
    """The model of a saved decision, for which those are checked."""

    @property
    def limits(self) -> tuple[Requirement, ...]:
        """All that is asked of a model, whether it chooses a threshold or is only checked."""
        ends = () if self.band is None else self.band.rule_out + self.band.rule_in
        return self.checked or self.requirements + ends

    @property
    def inflation(self) -> float:
        """The factor on every variance."""
        return CROSS_VALIDATED if self.cross_validated else 1.0

    def goal(
        self, objective: ThresholdMetric, requirements: tuple[Requirement, ...], claims: int
    ) -> Goal:
        """Each of this many claims has an equal share of a guarantee's risk."""
        risk = (1 - self.level) / claims if self.guarantee and requirements else None
        return Goal(objective, requirements, self.prevalence, self.level, risk, self.inflation)

    def asked_of(self, label: Label) -> tuple[Requirement, ...]:
        """The requirements on one view."""
        own = (each for each in self.requirements if each.applies(label))
        return tuple(each._replace(label=None, spared=()) for each in own)

    def described(self) -> "Plan":
        """Without formulas, for a result, which must pickle."""
        return replace(
            self,
            metrics=tuple(each.described() for each in self.metrics),
            rank_by=self.rank_by.described(),
            objective=self.objective and self.objective.described(),
            requirements=_described(self.requirements),
            checked=_described(self.checked),
            band=self.band and BandLimits(*map(_described, self.band)),
            together=tuple(each.described() for each in self.together),
        )

    def metric(self, name: str) -> Metric:
        return next(each for each in self.metrics if each.name == name)
