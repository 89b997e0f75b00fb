"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product, repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from cutline._analysis.evaluation import Gated
from cutline._analysis.labels import labelled_rows, labels_needed, pool_rows
from cutline._analysis.measure import Measured, Policies, measure
from cutline._analysis.records import Check, Where
from cutline._analysis.review import pooled_references, review
from cutline._analysis.risks import nearness, refuse
from cutline._analysis.slices.pairs import between, rivals
from cutline._analysis.slices.series import series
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
    kind: Literal["margin", "require", "gap", "ratio"]
    requirement: Requirement

    @property
    def other(self) -> int:
        """What the model's value is compared with, as in a `Claim`."""
        return {
            "margin": 1,
            "require": NONE,
        }.get(self.kind, REFERENCE)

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
    sizes = {by: len(column.values) for by, column in data.by.items()}
    pairs = sum(n - 1 if by in plan.references else math.comb(n, 2) for by, n in sizes.items())
    count = sum(
        pairs if rule.other == REFERENCE else (1 + slices) * len(rule.views(task_of(data)))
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
    paired = {
        rule: dict(_between(measured, rule, model)) for rule in rules if rule.other == REFERENCE
    }
    for (group, place), rule in product(enumerate([None, *measured.slices]), rules):
        metric, rows = rule.requirement.metric, measured.groups[group].rows
        made = _check_gap if rule.kind == "gap" else _check
        for view in rule.views(measured.task):
            claim, against = Claim(group, model, rule.other, view), None
            if rule.other == REFERENCE:
                if place not in paired[rule]:
                    continue
                against, *found = paired[rule][place]
            if rule.other != REFERENCE or not found:
                found = [each[claim].get(metric.name, _UNDEFINED) for each in (usual, widened)]
            if view in unset and isinstance(metric, ThresholdMetric):
                check = replace(_check(rule, _UNDEFINED, rows, level), outcome="fail")
            else:
                check = made(rule, found[0], rows, level)
                if check.outcome == "fail":
                    check = replace(
                        made(rule, found[1], rows, strict_level), estimate=check.estimate
                    )
            if rule.kind == "margin":
                own = (usual[Claim(group, k, NONE, view)] for k in (model, rule.other))
                values = tuple(each.get(metric.name, _UNDEFINED).value for each in own)
                check = replace(check, _values=values)
            where = place and Where(by=place[0], value=place[1])
            label = None if view == NONE else measured.task.view_labels[view]
            needed = labels_needed(measured, check.rows_needed, model, metric, group)
            checked.append(
                replace(check, slice=where, against=against, label=label, rows_needed=needed)
            )
    return tuple(checked)


def _between(measured: Measured, rule: Rule, model: int) -> Iterator[tuple[Any, list[Any]]]:
    """For each slice: the one that it does worst against, and their gap or ratio at each level.
    Where there is only one other, the gap is among the estimates already."""
    metric, limit, ratio = rule.requirement.metric, rule.requirement.limit, rule.kind == "ratio"
    for by, column in measured.data.by.items():
        values, reference = column.values, measured.plan.references.get(by)
        own = [k for k in range(len(values)) if k != reference]
        if not ratio and (reference is not None or len(values) == 2):
            yield from (
                ((by, values[k]), [values[1 - k if reference is None else reference]]) for k in own
            )
            continue
        levels = [
            next(each for each in series(measured, by, [metric], table) if each.model == model)
            for table in measured.tables
        ]
        others = rivals(levels[0]) if reference is None else np.array([reference])
        usual, strict = map(between, levels, repeat(others), measured.request.levels, repeat(ratio))
        shown = limit - strict.high if ratio else np.fmax(strict.low, -strict.high) - limit
        doubt = -usual.low if ratio else np.fmax(-usual.low, usual.high)
        for k in own:
            # One that is shown to be broken counts first, and an undefined one last.
            failing = np.nan_to_num(shown[k]).clip(0)
            worst = np.lexsort((np.nan_to_num(doubt[k], nan=-np.inf), failing, others != k))[-1]
            found = [each.estimate(k, worst) for each in (usual, strict)]
            yield (by, values[k]), [values[others[worst]], *found]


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
