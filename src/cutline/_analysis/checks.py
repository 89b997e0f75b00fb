"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from cutline._analysis.evaluation import Gated
from cutline._analysis.labels import labelled_rows, labels_needed, pool_rows
from cutline._analysis.measure import Measured, Policies, measure
from cutline._analysis.records import Check, Where
from cutline._analysis.review import pooled_references, review
from cutline._analysis.risks import nearness, refuse
from cutline._data.rows import Rows
from cutline._errors import InputError, listing, option, quoted
from cutline._inference.contrast import NONE, REFERENCE
from cutline._inference.distributions import critical, rows_needed
from cutline._inference.estimates import Claim, Estimate
from cutline._metrics.metric import RiskMetric, ThresholdMetric
from cutline._policy.notes import Note
from cutline._policy.plan import Plan, Requirement
from cutline._records import Frozen
from cutline._tasks import task_of
from cutline._tasks.task import Task

OUTCOMES = "fail", "undecided", "pass"
_UNDEFINED = Estimate(value=math.nan, se=math.nan, low=math.nan, high=math.nan, method="none")


class Rule(NamedTuple):
    kind: Literal["margin", "require", "gap"]
    requirement: Requirement

    @property
    def other(self) -> int:
        """What the model's value is compared with, as in a `Claim`."""
        return {"margin": 1, "require": NONE, "gap": REFERENCE}[self.kind]

    def views(self, task: Task) -> Sequence[int]:
        """With several labels, a plain requirement is asked of each, as when it chose them."""
        several = task.thresholded and task.per_class
        if several and self.kind == "require" and task.of_each_view(self.requirement.metric):
            return [
                k for k, label in enumerate(task.view_labels) if self.requirement.applies(label)
            ]
        return [NONE]


def check_levels(data: Rows, plan: Plan, rules: Sequence[Rule]) -> tuple[float, float]:
    """Passing takes every check, so their number cannot make a false pass likelier. One check is
    enough to fail, so failing takes an interval widened for their number."""
    slices = sum(len(column.values) for column in data.by.values())
    # Two slices' gaps are mirror images, and so one test.
    spared = sum(by in plan.references or len(each.values) == 2 for by, each in data.by.items())
    count = sum(
        slices - spared if rule.kind == "gap" else (1 + slices) * len(rule.views(task_of(data)))
        for rule in rules
    )
    return plan.level, 1 - (1 - plan.level) / max(count, 1)


@np.errstate(all="ignore")
def judge(
    data: Rows, plan: Plan, policies: Policies, rules: Sequence[Rule]
) -> tuple[Gated, list[Note]]:
    """Check the first model, against the second where a rule is a margin."""
    for by, column in data.labelling.pool.by.items() if data.labelling else ():
        if lacking := column.values[len(data.by[by].values) :]:
            raise InputError(
                f"The gate checks every slice of {quoted(by)}, but no row of {listing(lacking)} "
                f"has a label. Label some, as a sample with {option('by', by)} makes sure."
            )
    measured = measure(data, plan, policies, check_levels(data, plan, rules))
    checked = checks(measured, rules, 0)
    candidate, *baseline = data.models
    gated = Gated(
        task=measured.task.name,
        outcome=min((check.outcome for check in checked), key=OUTCOMES.index),
        checks=checked,
        warnings=tuple(measured.data.warnings),
        candidate=candidate,
        baseline=next(iter(baseline), None),
        macro=measured.task.macro(plan.metrics),
        ideals={metric.name: metric.ideal for metric in plan.metrics if metric.ideal is not None},
        references={by: data.by[by].values[k] for by, k in plan.references.items()},
        rows=pool_rows(measured),
        labelled=labelled_rows(measured),
        level=plan.level,
        sizes={
            place: group.rows
            for place, group in zip(measured.slices, measured.groups[1:], strict=True)
        },
    )
    unset = _unset(measured, 0)
    if unset and gated.outcome != "fail":
        labels = [measured.task.view_labels[view] for view in unset]
        raise InputError(
            f"The decision has no threshold for {listing(labels)}, so it cannot pass. Choose it "
            "again, and give those labels a threshold."
        )
    return gated, [*review(measured), *pooled_references(measured)]


def _unset(measured: Measured, model: int) -> list[int]:
    """The labels that a saved decision never flags, for want of a threshold."""
    choices = measured.policies[measured.models.runs[model][0]].choices
    return [view for view, choice in enumerate(choices) if choice.infeasible]


def _estimates(
    measured: Measured, rules: Sequence[Rule], number: int
) -> dict[Claim, Frozen[str, Estimate]]:
    """Of models, margins and gaps, at that one of the levels."""
    table = measured.tables[number]
    estimates = table.records(measured.binned)
    for rule in rules:
        near = nearness(table, rule.requirement.metric, measured.request.levels[number])
        for claim, by_metric in near.records(measured.binned).items():
            estimates[claim] = Frozen(estimates[claim] | by_metric)
    if measured.gaps:
        estimates |= measured.gaps[number].records(measured.binned)
    return estimates


def checks(measured: Measured, rules: Sequence[Rule], model: int) -> tuple[Check, ...]:
    """On all the rows and in every slice, from estimates at the `check_levels`."""
    if not rules:
        return ()
    for kind, (metric, *_) in rules:
        judged = measured.models.runs[model : model + (2 if kind == "margin" else 1)]
        unfit = {n: x for n, x in measured.improbable.items() if any(n in runs for runs in judged)}
        if unfit and isinstance(metric, RiskMetric):
            refuse(metric, unfit)
    usual, widened = (_estimates(measured, rules, number) for number in (0, 1))
    level, strict_level = measured.request.levels
    unset, checked = _unset(measured, model), []
    for (group, place), rule in product(enumerate([None, *measured.slices]), rules):
        metric, rows = rule.requirement.metric, measured.groups[group].rows
        made = _check_gap if rule.kind == "gap" else _check
        for view in rule.views(measured.task):
            claim = Claim(group, model, rule.other, view)
            if rule.kind == "gap" and claim not in usual:
                continue
            if view in unset and isinstance(metric, ThresholdMetric):
                check = replace(_check(rule, _UNDEFINED, rows, level), outcome="fail")
            else:
                check = made(rule, usual[claim][metric.name], rows, level)
                if check.outcome == "fail":
                    strict = made(rule, widened[claim][metric.name], rows, strict_level)
                    check = replace(strict, estimate=check.estimate)
            where = place and Where(by=place[0], value=place[1])
            label = None if view == NONE else measured.task.view_labels[view]
            needed = labels_needed(measured, check.rows_needed, model, metric, group)
            checked.append(replace(check, slice=where, label=label, rows_needed=needed))
    return tuple(checked)


def _check_gap(rule: Rule, gap: Estimate, rows: int, level: float) -> Check:
    """Both of its limits: the worse outcome counts, and then the one that needs more rows."""
    metric, limit = rule.requirement.metric, rule.requirement.limit
    ends = (Rule("gap", Requirement(metric, side, -side * limit)) for side in (1, -1))
    worse = max(
        (_check(end, gap, rows, level) for end in ends),
        key=lambda each: (
            -OUTCOMES.index(each.outcome),
            each.limit * gap.value > 0 and abs(gap.value) >= limit,
            each.rows_needed or 0,
        ),
    )
    return replace(worse, bound="within", limit=limit)


def _check(rule: Rule, estimate: Estimate, rows: int, level: float) -> Check:
    requirement = rule.requirement
    poorest, best = (estimate.low, estimate.high)[:: requirement.side]
    outcome = "undecided"
    if requirement.met(poorest):
        outcome = "pass"
    elif requirement.slack(best) < 0:
        outcome = "fail"
    needed = None
    if outcome == "undecided" and not math.isnan(estimate.low):
        distance = requirement.slack(estimate.value)
        reach = abs(estimate.value - (poorest if distance > 0 else best))
        bound = estimate.error_bound or 0  # More rows do not shrink this part.
        se = max(reach - bound, 0) / critical(level)
        fixed = estimate.se_runs or 0
        needed = rows_needed(
            abs(distance) - bound, max(se**2 - fixed**2, 0) ** 0.5, rows, level, fixed
        )
    return Check(
        metric=requirement.metric.name,
        kind=rule.kind,
        bound=">=" if requirement.side > 0 else "<=",
        limit=requirement.limit,
        # Those p-values are about no difference at all, not about the margin.
        estimate=replace(estimate, p=None, p_adjusted=None),
        outcome=outcome,
        rows_needed=needed,
    )
