"""Abstention: answer from a confidence on, and send the other rows to review."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from cutline._data.rows import Output
from cutline._inference.samples.sample import Sample
from cutline._metrics.metric import CountMetric, ThresholdMetric
from cutline._policy.policy import Thresholds, at_least
from cutline._tasks.answers import confidence
from cutline._types import Array


@dataclass(frozen=True, kw_only=True)
class Abstain(Thresholds):
    """Its one threshold is chosen as any other, on the view of right answers."""

    classes: int

    reviews: ClassVar[bool] = True

    def choose(self, sample: Sample, name: str) -> Self:
        chosen = super().choose(sample, name)
        (choice,), scores = chosen.choices, sample.ranked(name).levels.scores
        if choice.value != -math.inf or choice.record is None or len(scores) < 2:
            return chosen
        # That is the confidence of an answer which is no class, and so cannot be given.
        lowest = scores[-2].item()
        choice = choice._replace(value=lowest, record=replace(choice.record, value=lowest))
        return replace(chosen, choices=[choice])

    def act(self, output: Output) -> Array:
        given = at_least(confidence(output), self.choices[0].value)
        return np.where(given, np.asarray(output.predicted), np.int32(self.classes))

    def depends_on(self, number: int, metric: ThresholdMetric) -> Any:
        return isinstance(metric, CountMetric)
