"""What the engine is asked to measure. It is the same for every sample of a group."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from cutline._inference.contrast import NONE, Pairs
from cutline._inference.ranked import ClassWeighting
from cutline._inference.sample import Sample, Thresholds
from cutline._metrics.levels import Levels
from cutline._metrics.metric import CostMetric, CountMetric, Metric, RiskMetric, ScoreMetric
from cutline._types import Array

Chooser: TypeAlias = Callable[[Levels], Array]
"""From a stack of resampled levels to the cut that each chooses, or -1 if none is allowed."""


@dataclass(frozen=True, kw_only=True)
class Request:
    names: Sequence[str]
    """All the models, in the order that numbers them."""
    metrics: Sequence[Metric]
    thresholds: Thresholds
    chosen: Sequence[int] = ()
    """The numbers of the models whose thresholds were chosen from the data."""
    weighting: ClassWeighting
    levels: Sequence[float]
    """The confidence levels at which intervals will be wanted."""
    interval: str
    resamples: int = 0
    seed: int = 0
    curve_level: float | None = None
    """The level at which each pair's ROC curves are compared, if they are."""
    pairs: Pairs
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
    """By model and view: how a resample of these very rows would set each threshold."""
    alternatives: Mapping[str, Sequence[Array]] = field(default_factory=dict)
    """By model and view: thresholds that other rows, which chose these, might have chosen."""
    optimism: Mapping[Metric, Array] = field(default_factory=dict)
    """By model: how much its chosen thresholds flatter each view's value and, last, their pool."""

    @property
    def bootstrap(self) -> bool:
        return self.interval == "bootstrap"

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
        names = sample.models if metric.takes_labels and sample.task.thresholded else sample.scored
        return [n for n in names if not (isinstance(metric, RiskMetric) and n in self.improbable)]

    @cached_property
    def count_metrics(self) -> list[CountMetric]:
        return [metric for metric in self.metrics if isinstance(metric, CountMetric)]

    @cached_property
    def cost_metrics(self) -> list[CostMetric]:
        return [metric for metric in self.metrics if isinstance(metric, CostMetric)]

    @cached_property
    def score_metrics(self) -> list[ScoreMetric]:
        return [metric for metric in self.metrics if isinstance(metric, ScoreMetric)]
