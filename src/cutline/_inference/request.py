"""What the engine is asked to measure. It is the same for every sample of a group."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from cutline._data.rows import Output
from cutline._inference.contrast import NO_PAIRS, NONE, Pairs
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Sample, Thresholds
from cutline._metrics.metric import CountMetric, Metric, RiskMetric, ScoreMetric, ThresholdMetric
from cutline._metrics.outcomes import OutcomeLevels
from cutline._types import Array

PLAIN_INTERVALS = "standard", "wald"
Chooser: TypeAlias = Callable[[OutcomeLevels], Array]
"""From a stack of resampled levels to the cut that each chooses, or -1 if none is allowed."""


class Acting(Protocol):
    """What the engine needs of a policy."""

    reviews: ClassVar[bool]
    auxiliary: ClassVar[Sequence[Metric]]

    @property
    def thresholds(self) -> Sequence[Any]: ...

    def act(self, output: Output) -> Array: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    names: Sequence[str]
    """All the models, in the order that numbers them."""
    metrics: Sequence[Metric]
    policies: Mapping[str, Acting]
    """Of the models that act on rows. The others have only their metrics of scores."""
    chosen: Sequence[int] = ()
    """The numbers of the models whose thresholds were chosen from the data."""
    weighting: ClassWeighting
    levels: Sequence[float] = ()
    """The confidence levels at which a bootstrap's intervals will be wanted."""
    interval: str = "auto"
    inflation: float = 1.0
    """The factor on every variance, for a dependence between rows that they cannot show."""
    resamples: int = 0
    seed: int = 0
    curve_level: float | None = None
    """The level at which each pair's ROC curves are compared, if they are."""
    pairs: Pairs = NO_PAIRS
    """The models to compare."""
    all_pairs: bool = True
    """False where only the pairs with the best model are reported."""
    covaried: Sequence[Metric] = ()
    """The metrics of which every difference's variance is wanted, whatever the pairs."""
    improbable: Collection[str] = ()
    """The models whose scores are not probabilities."""
    gaps: bool = False
    """Whether the groups will be compared with each other."""
    choosers: Mapping[str, Sequence[Chooser]] = field(default_factory=dict)
    """By model and threshold: how a resample of these very rows would set each threshold."""
    alternatives: Mapping[str, Sequence[Array]] = field(default_factory=dict)
    """By model and threshold: thresholds that other rows, which chose these, might have chosen."""
    optimism: Mapping[Metric, Array] = field(default_factory=dict)
    """By model: how much its chosen thresholds flatter each view's value and, last, their pool.
    For a ratio, that is on the log scale."""

    @property
    def bootstrap(self) -> bool:
        return self.interval == "bootstrap"

    @property
    def allowing(self) -> bool:
        """Whether intervals allow for unseen rows and for choices, as other packages' do not."""
        return self.interval not in PLAIN_INTERVALS

    @cached_property
    def thresholds(self) -> Thresholds:
        return {name: each.thresholds for name, each in self.policies.items() if each.thresholds}

    @property
    def reviewing(self) -> bool:
        return any(policy.reviews for policy in self.policies.values())

    def singly(self, metrics: Sequence[Metric], prevalence: float | None) -> "Request":
        """For these metrics of each model on all the rows, with no choice or comparison."""
        return replace(
            self,
            metrics=metrics,
            weighting=ClassWeighting(prevalence),
            choosers={},
            alternatives={},
            pairs=NO_PAIRS,
            covaried=(),
            curve_level=None,
            gaps=False,
        )

    def acting(self, sample: Sample) -> list[str]:
        return [name for name in sample.outputs if name in self.policies]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.names)}

    def among(self, names: Sequence[str]) -> tuple[Array, Pairs]:
        """These models' numbers, and their pairs by their places among these."""
        numbers = np.array([self.numbers[name] for name in names], np.intp)
        if len(names) == len(self.names) and (numbers == np.arange(len(names))).all():
            return numbers, self.pairs
        places = np.full(len(self.names), NONE)
        places[numbers] = np.arange(len(names))
        a, b = (places[each] for each in self.pairs)
        both = (a != NONE) & (b != NONE)
        return numbers, (a[both], b[both])

    def having(self, metric: ScoreMetric, sample: Sample) -> list[str]:
        """Those of the sample's models that have this metric."""
        names = sample.outputs if metric.takes_labels and sample.task.thresholded else sample.scored
        return [n for n in names if not (isinstance(metric, RiskMetric) and n in self.improbable)]

    @cached_property
    def count_metrics(self) -> list[CountMetric]:
        return [metric for metric in self.metrics if isinstance(metric, CountMetric)]

    @cached_property
    def cost_metrics(self) -> list[ThresholdMetric]:
        """Those of the amounts that rows carry."""
        return [metric for metric in self.metrics if type(metric) is ThresholdMetric]

    @cached_property
    def score_metrics(self) -> list[ScoreMetric]:
        return [metric for metric in self.metrics if isinstance(metric, ScoreMetric)]
