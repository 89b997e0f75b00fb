"""A policy turns a model's output into an action on each row.

The evaluation counts its actions; `predict`, `apply`, a confirmation and the gate call the same
object. So what is measured is what ships.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from cutline._data.rows import Output
from cutline._inference.contrast import NONE, joined
from cutline._inference.curve import Orientation
from cutline._inference.estimates import EstimateTable
from cutline._inference.methods.hypotheses import WaldTest
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Sample
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._policy.choice import Choice, Threshold, best_cut, choose, unmet_at
from cutline._policy.notes import NoPositives
from cutline._types import Array, Label


@dataclass(frozen=True)
class Policy:
    """By itself, it takes the model's own answer among many classes: the most probable one."""

    choices: Sequence[Choice] = ()
    """One for each of its thresholds."""
    orientation: Orientation = field(default_factory=Orientation)
    margins: Mapping[str, float] = field(default_factory=dict)
    """How far a guarantee has moved the metric that it was chosen by, if that can jump."""

    reviews: ClassVar[bool] = False
    """Whether it sends some rows to review."""
    auxiliary: ClassVar[Sequence[Metric]] = ()
    """What `compared` needs to have measured. These are not reported."""

    @classmethod
    def compared(
        cls, table: EstimateTable, policies: Sequence[Self], level: float
    ) -> EstimateTable:
        """With any allowance that differences between chosen policies of this kind need."""
        for metric in {name for policy in policies for name in policy.margins}:
            table = beyond_margins(table, policies, metric, level)
        return table

    def choose(self, sample: Sample, name: str) -> Self:
        """With every threshold that has a goal settled, from that run's rankings."""
        return self

    def fixed(self) -> Self:
        """At the same thresholds, to measure on other rows."""
        return replace(self, choices=[Choice(value=choice.value) for choice in self.choices])

    def act(self, output: Output) -> Array:
        """Each row's place among the labels or, with thresholds, its `Action` in each view."""
        return np.asarray(output.predicted)

    @property
    def acts(self) -> bool:
        """False if it needs a threshold and has none."""
        return not self.choices or any(choice.value is not None for choice in self.choices)

    @property
    def chosen(self) -> bool:
        return any(choice.chosen for choice in self.choices)

    @property
    def thresholds(self) -> list[Any]:
        """On the scale that is ranked."""
        return [math.inf if choice.value is None else choice.value for choice in self.choices]

    @property
    def saved(self) -> Any:
        """Its thresholds as the user gives them, on the scores' own scale."""
        return None

    def depends_on(self, number: int, metric: ThresholdMetric) -> bool:
        """Whether that one of its thresholds settles the metric in its view."""
        return True

    def by_view(self, records: Sequence[Threshold | None]) -> Sequence[Threshold | None]:
        """What is reported, from each threshold's record."""
        return records


@dataclass(frozen=True)
class Thresholds(Policy):
    """A threshold for two classes, or one for each of several labels."""

    labels: Sequence[Label] | None = None
    """If there are several, in the order of the views."""

    def choose(self, sample: Sample, name: str) -> Self:
        scored = name in sample.scored

        def settled(choice: Choice, ranked: Ranked) -> Choice:
            if choice.goal is None or choice.infeasible:
                return choice
            if choice.record is not None:
                return choice._replace(finding=unmet_at(ranked, choice.goal, choice.value))
            if self.labels and scored and not ranked.levels.positives:
                # Any threshold would flag a negative for nothing, and put a 0 in the averages.
                return Choice.lacking(NoPositives())
            return choose(ranked, choice.goal, scored)

        choices = list(map(settled, self.choices, sample.rankings(name)))
        if self.labels or choices[0].certified is None:
            return replace(self, choices=choices)
        (asked,), (found,), ranked = self.choices, choices, sample.ranked(name)
        if asked.goal is None or all(each.rate.monotone for each in asked.goal.requirements):
            return replace(self, choices=choices)
        goal = asked.goal
        cuts = np.array([ranked.levels.cut(found.value), best_cut(ranked.outcomes, goal)])
        sure, unsure = goal.objective.at(ranked.outcomes.at(cuts, goal.prevalence))
        return replace(self, choices=choices, margins={goal.objective.name: sure - unsure})

    def act(self, output: Output) -> Array:
        scores = np.asarray(output.predicted if output.scores is None else output.scores)
        views = zip(np.atleast_2d(scores), self.choices, strict=True)
        return np.array([at_least(view, choice.value) for view, choice in views])

    @property
    def saved(self) -> Any:
        values = [choice.record and choice.record.value for choice in self.choices]
        if all(value is None for value in values):
            return None
        values = [None if value is None else self.orientation(value) for value in values]
        return values[0] if self.labels is None else dict(zip(self.labels, values, strict=True))


def beyond_margins(
    table: EstimateTable, policies: Sequence[Policy], metric: str, level: float
) -> EstimateTable:
    """A sequence of tests can stop far sooner for a few rows, which no resample shows. So a
    difference must also be there without the guarantees' margins."""
    rows = (table.other != NONE) & (table.metric == metric)
    own = table.where(rows)
    margins = np.array([policy.margins.get(metric, 0.0) for policy in policies])
    values = np.array([own.value, own.value - margins[own.model] + margins[own.other]])
    lows, highs, ps = WaldTest(values, own.se).run(level, 0)
    widened = own._replace(
        low=np.fmin(own.low, lows.min(axis=0).clip(-1)),
        high=np.fmax(own.high, highs.max(axis=0).clip(max=1)),
        p=np.fmax(own.p, np.where(values.prod(axis=0) < 0, 1, ps.max(axis=0))),
    )
    return joined([table.where(~rows), widened.readjusted(own.group)])


def at_least(scores: Array, threshold: Any) -> Array:
    """Exactly, whatever the two types. No score reaches a threshold of None."""
    if threshold is None:
        return np.zeros(len(scores), bool)
    if scores.dtype.kind != "f" and math.isfinite(threshold):
        return np.asarray(scores >= math.ceil(threshold))
    near = np.result_type(scores, np.float64).type(threshold)
    return np.asarray(scores >= near if near.item() >= threshold else scores > near)
