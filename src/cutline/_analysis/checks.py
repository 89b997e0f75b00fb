"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Iterator, Sequence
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
from cutline._analysis.slices.pairs import worst_pairs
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
from cutline._types import Label

OUTCOMES = "fail", "undecided", "pass"
_UNDEFINED = Estimate(value=math.nan, se=math.nan, low=math.nan, high=math.nan, method="none")


class Rule(NamedTuple):
    kind: Literal["margin", "require", "gap", "ratio"]
    requirement: Requirement

    @property
    def other(self) -> int:
        """What the model's value is compared with, as in a `Claim`."""
        return {"margin": 1, "require": NONE}.get(self.kind, REFERENCE)

    def views(self, task: Task) -> Sequence[int]:
        """With several labels, a plain requirement is asked of each, as when it chose them."""
        several, need = task.thresholded and task.per_class, self.requirement
        if several and self.kind == "require" and task.of_each_view(need.metric):
            return [k for k, label in enumerate(task.view_labels) if need.applies(label)]
        return [NONE]


def check_levels(data: Rows, plan: Plan, rules: Sequence[Rule]) -> tuple[float, float]:
    """Passing takes every check, so their number cannot make a false pass likelier. One check is
    enough to fail, so failing takes an interval widened for their number."""
    sizes = {by: len(column.values) for by, column in data.by.items()}
    pairs = sum(n - 1 if by in plan.references else math.comb(n, 2) for by, n in sizes.items())
    count = sum(
        pairs
        if rule.other == REFERENCE
        else (1 + sum(sizes.values())) * len(rule.views(task_of(data)))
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
        rows=pool_rows(measured),
        labelled=labelled_rows(measured),
        level=plan.level,
        sizes={place: measured.groups[k].rows for k, place in enumerate(measured.slices, 1)},
    )
    unset = [label for k, label in enumerate(measured.task.view_labels) if _unset(measured, 0, k)]
    if unset and gated.outcome != "fail":
        raise InputError(
            f"The decision has no threshold for {listing(unset)}, so it cannot pass. Choose it "
            "again, and give those labels a threshold."
        )
    return gated, [*review(measured), *pooled_references(measured)]


def _unset(measured: Measured, model: int, view: int) -> bool:
    """Whether a saved decision never flags this label, for want of a threshold."""
    choices = measured.policies[measured.models.runs[model][0]].choices
    return 0 <= view < len(choices) and choices[view].infeasible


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
    at_levels = [_estimates(measured, rules, number) for number in (0, 1)]
    by_group: list[list[Check]] = [[] for _ in measured.groups]
    for rule in rules:
        name = rule.requirement.metric.name
        for claim, against, estimates in _claims(measured, rule, model):
            estimates = estimates or [each[claim].get(name, _UNDEFINED) for each in at_levels]
            check = replace(_judged(measured, rule, claim, *estimates), against=against)
            if rule.kind == "margin":
                own = (at_levels[0][Claim(claim.group, k)] for k in (model, rule.other))
                check = replace(check, _values=tuple(x.get(name, _UNDEFINED).value for x in own))
            by_group[claim.group].append(check)
    return tuple(check for group in by_group for check in group)


def _claims(
    measured: Measured, rule: Rule, model: int
) -> Iterator[tuple[Claim, Label | None, list[Estimate]]]:
    """What a rule checks. Between slices: with the other one, and any estimates of their own."""
    if rule.other != REFERENCE:
        for group, view in product(range(len(measured.groups)), rule.views(measured.task)):
            yield Claim(group, model, rule.other, view), None, []
        return
    for by, column in measured.data.by.items():
        values, reference = column.values, measured.plan.references.get(by)
        if rule.kind == "ratio" or (reference is None and len(values) != 2):
            pairs = list(worst_pairs(measured, by, model, rule.requirement, rule.kind == "ratio"))
        else:
            # With only one other slice, the gap is among the estimates already.
            pairs = [(1 - k if reference is None else reference, []) for k in range(len(values))]
        first = 1 + measured.slices.index((by, values[0]))
        for k, (other, estimates) in enumerate(pairs):
            if k != reference:
                yield Claim(first + k, model, REFERENCE), values[other], estimates


def _judged(
    measured: Measured, rule: Rule, claim: Claim, usual: Estimate, strict: Estimate
) -> Check:
    metric, rows = rule.requirement.metric, measured.groups[claim.group].rows
    level, strict_level = measured.request.levels
    made = _check_gap if rule.kind == "gap" else _check
    check = made(rule, usual, rows, level)
    if check.outcome == "fail":
        check = replace(made(rule, strict, rows, strict_level), estimate=check.estimate)
    if _unset(measured, claim.model, claim.view) and isinstance(metric, ThresholdMetric):
        check = replace(_check(rule, _UNDEFINED, rows, level), outcome="fail")
    if claim.group:
        by, value = measured.slices[claim.group - 1]
        check = replace(check, slice=Where(by=by, value=value))
    label = None if claim.view == NONE else measured.task.view_labels[claim.view]
    needed = labels_needed(measured, check.rows_needed, claim.model, metric, claim.group)
    return replace(check, label=label, rows_needed=needed)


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
        of_runs = estimate.se_runs or 0
        of_rows = max(se**2 - of_runs**2, 0) ** 0.5
        needed = rows_needed(abs(distance) - bound, of_rows, rows, level, of_runs)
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
