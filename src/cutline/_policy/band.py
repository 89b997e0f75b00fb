"""A review band: negative under one threshold, positive from another, and reviewed between.

Each end is an ordinary threshold with its own requirements, and a rate belongs to one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from cutline._data.rows import Output
from cutline._errors import InputError
from cutline._inference.contrast import NONE
from cutline._inference.curve import Orientation
from cutline._inference.estimates import EstimateTable
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Sample
from cutline._metrics import formulas
from cutline._metrics.metric import CountMetric, Metric, ThresholdMetric
from cutline._metrics.outcomes import Action, Flagging
from cutline._policy.choice import Choice, Threshold, allowed_cuts, choose
from cutline._policy.notes import Unmet
from cutline._policy.plan import Goal, Plan
from cutline._policy.policy import Policy, at_least, beyond_margins
from cutline._records import Frozen
from cutline._types import Array

REVIEW = "review"
"""The decision on a row in the band."""
RULING_OUT = formulas.npv, formulas.recall, formulas.fnr, formulas.lr_neg
RULING_IN = (
    formulas.precision,
    formulas.specificity,
    formulas.fpr,
    formulas.lr_pos,
    formulas.lift,
    formulas.flagged,
)
# The low end flags as few rows as it may, and the high as many. No function can have these names.
_FEWEST = replace(formulas.flagged, name="flagged at one end", flagging=Flagging.NOT_NEGATIVE)
_MOST = replace(formulas.flagged, name="flagged at the other", direction="maximize")


@dataclass(frozen=True)
class Band(Policy):
    """Its choices are the low end and the high one."""

    reviews: ClassVar[bool] = True
    auxiliary: ClassVar[Sequence[Metric]] = _FEWEST, _MOST

    @classmethod
    def given(cls, ends: Sequence[Any], orientation: Orientation) -> Self:
        low, high = orientation.range((ends[0], ends[1]))
        return cls([Choice.given(low), Choice.given(high)], orientation)

    @classmethod
    def sought(cls, plan: Plan, models: int, orientation: Orientation) -> Self:
        assert plan.band is not None
        low = plan.goal(_FEWEST, plan.band.rule_out, models * len(plan.limits))
        high = plan.goal(_MOST, plan.band.rule_in, models * len(plan.limits))
        return cls([Choice(goal=low), Choice(goal=high)], orientation)

    @staticmethod
    def fits(metric: Metric) -> bool:
        """A count metric must belong to one end."""
        return not isinstance(metric, CountMetric) or metric.is_among(RULING_OUT + RULING_IN)

    @classmethod
    def adapted(cls, metric: Metric) -> Metric:
        """The metric, with the actions that it counts as flagging a row."""
        if not cls.fits(metric):
            raise InputError(
                f"A review band cannot be used with {metric.name}, which counts both kinds of "
                "error. Leave one of them out."
            )
        if isinstance(metric, CountMetric) and metric.is_among(RULING_OUT):
            return replace(metric, flagging=Flagging.NOT_NEGATIVE)
        return metric

    def choose(self, sample: Sample, name: str) -> Self:
        ranked = sample.ranked(name)
        goals = [choice.goal for choice in self.choices if choice.goal is not None]
        if not goals:
            return self
        ends = _ends(ranked, goals)
        if goals[0].risk is None:
            return replace(self, choices=ends)
        unsure = _ends(ranked, [goal._replace(risk=None) for goal in goals])
        margin = _width(ranked, ends, goals[0]) - _width(ranked, unsure, goals[0])
        return replace(self, choices=ends, margins={formulas.reviewed.name: margin})

    def act(self, output: Output) -> Array:
        low, high = (at_least(np.asarray(output.scores), end) for end in self.thresholds)
        return (low * np.uint8(Action.REVIEW) - high)[None]

    @property
    def saved(self) -> Any:
        low, high = self.thresholds
        return self.orientation.range((low, high)) if self.acts else None

    def depends_on(self, number: int, metric: ThresholdMetric) -> bool:
        end = (Flagging.NOT_NEGATIVE, Flagging.POSITIVE)[number]
        return isinstance(metric, CountMetric) and metric.flagging is end

    def by_view(self, records: Sequence[Threshold | None]) -> Sequence[Threshold | None]:
        low, high = filter(None, records)
        expected = Frozen({**(low.expected or {}), **(high.expected or {})})
        return [replace(high, value=None, range=None, at_range=None, expected=expected or None)]

    @classmethod
    def compared(
        cls, table: EstimateTable, policies: Sequence[Self], level: float
    ) -> EstimateTable:
        """Other rows would have put each end elsewhere. Each is set by its own tail of the scores,
        so their variances add up in a difference of the shares reviewed."""
        paired = table.other != NONE
        ends = (table.se[paired & (table.metric == end.name)] for end in cls.auxiliary)
        se, shares = table.se.copy(), paired & (table.metric == formulas.reviewed.name)
        se[shares] = np.fmax(np.hypot(*ends), se[shares])
        return beyond_margins(table._replace(se=se), policies, formulas.reviewed.name, level)


def _ends(ranked: Ranked, goals: Sequence[Goal]) -> list[Choice]:
    ends = [choose(ranked, goal) for goal in goals]
    if lacking := [end for end in ends if end.infeasible]:
        return [lacking[0], lacking[-1]]
    if ends[0].value <= ends[1].value:
        return ends
    # The ends have passed each other, so one threshold may meet both, or two that are close.
    lows, highs = (allowed_cuts(ranked, goal) for goal in goals)
    highs = highs[highs <= lows[-1]]
    if not len(highs):
        unmet = Choice.lacking(Unmet(goals[0].requirements + goals[1].requirements, _FEWEST))
        return [unmet, unmet]
    lows = lows[lows.searchsorted(highs)]
    flagged = _FEWEST.at(ranked.outcomes.at(prevalence=goals[0].prevalence))
    between = flagged[lows] - flagged[highs]
    best = np.flatnonzero(between == between.min())
    # Of those that are as good, the middle one leaves room on both sides.
    values = [ranked.levels.threshold(cuts[best[len(best) // 2]]) for cuts in (lows, highs)]
    return [
        end._replace(value=value, record=end.record and replace(end.record, value=value))
        for end, value in zip(ends, values, strict=True)
    ]


def _width(ranked: Ranked, ends: Sequence[Choice], goal: Goal) -> float:
    cuts = np.array([0 if end.value is None else ranked.levels.cut(end.value) for end in ends])
    low, high = _FEWEST.at(ranked.outcomes.at(cuts, goal.prevalence))
    return float(low - high)
