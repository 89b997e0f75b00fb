"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cutline._analysis.band import measure_any
from cutline._analysis.evaluation import Gated
from cutline._analysis.measure import Measured
from cutline._analysis.records import Check, Where
from cutline._analysis.review import pooled_references, review
from cutline._analysis.risks import nearness, refuse
from cutline._data.dataset import Dataset
from cutline._inference.contrast import NONE, REFERENCE
from cutline._inference.distributions import critical
from cutline._inference.estimate import Estimate
from cutline._inference.estimates import Claim
from cutline._metrics.metric import RiskMetric
from cutline._policy.notes import Note
from cutline._policy.plan import Plan, Requirement
from cutline._policy.power import rows_needed
from cutline._records import Frozen

OUTCOMES = "fail", "undecided", "pass"


class Rule(NamedTuple):
    kind: Literal["margin", "require", "gap"]
    requirement: Requirement


def check_levels(data: Dataset, plan: Plan, rules: Sequence[Rule]) -> tuple[float, float]:
    """Passing takes every check, so their number cannot make a false pass likelier. One check is
    enough to fail, so failing takes an interval widened for their number."""
    slices = sum(len(column.values) for column in data.by.values())
    count = sum(slices - len(plan.references) if r.kind == "gap" else 1 + slices for r in rules)
    return plan.level, 1 - (1 - plan.level) / max(count, 1)


def judge(data: Dataset, plan: Plan, rules: Sequence[Rule]) -> tuple[Gated, list[Note]]:
    """Check the first model, against the second where a rule is a margin."""
    with np.errstate(all="ignore"):
        measured = measure_any(data, plan, check_levels(data, plan, rules), curves=False)
        notes = [*review(measured, plan), *pooled_references(measured, plan)]
        found = checks(measured, rules, 0)
    candidate, *baseline = data.entrants
    gated = Gated(
        task=measured.task.name,
        outcome=worst(found),
        checks=found,
        warnings=tuple(measured.data.warnings),
        candidate=candidate,
        baseline=next(iter(baseline), None),
        macro=measured.task.macro(plan.metrics),
        ideals={each.name: each.ideal for each in plan.metrics if each.ideal is not None},
        references={by: data.by[by].values[k] for by, k in plan.references.items()},
        rows=measured.groups[0].rows,
        level=plan.level,
    )
    return gated, notes


def worst(found: Sequence[Check]) -> str:
    return min((check.outcome for check in found), key=OUTCOMES.index)


def checks(measured: Measured, rules: Sequence[Rule], model: int) -> tuple[Check, ...]:
    """On all the rows and in every slice, from estimates at the `check_levels`."""
    if not rules:
        return ()
    binned, levels = measured.data.stream is not None, measured.request.levels
    tables = [table.records(binned) for table in measured.tables]
    for kind, (metric, *_) in rules:
        judged = measured.field.runs[model : model + 1 + (kind == "margin")]
        unfit = {n: x for n, x in measured.improbable.items() if any(n in runs for runs in judged)}
        if unfit and isinstance(metric, RiskMetric):
            refuse(metric, unfit)
        for table, rows, level in zip(tables, measured.tables, levels, strict=True):
            near = nearness(rows, metric, level).records(binned)
            table |= {claim: Frozen(table[claim] | each) for claim, each in near.items()}
    for table, gaps in zip(tables, measured.gaps, strict=False):
        table |= gaps.records(binned)
    found = []
    for number, place in enumerate([None, *measured.slices]):
        where, size = place and Where(by=place[0], value=place[1]), measured.groups[number].rows
        for rule in rules:
            claim = Claim(
                number, model, {"margin": 1, "require": NONE, "gap": REFERENCE}[rule.kind]
            )
            if rule.kind == "gap" and claim not in tables[0]:
                continue
            name, made = rule.requirement.metric.name, _check_gap if rule.kind == "gap" else _check
            check, strict = (
                made(rule, where, table[claim][name], size, level)
                for table, level in zip(tables, levels, strict=True)
            )
            failed = check.outcome == "fail"
            found.append(replace(strict, estimate=check.estimate) if failed else check)
    return tuple(found)


def _check_gap(rule: Rule, where: Where | None, gap: Estimate, rows: int, level: float) -> Check:
    """Both of its limits: the worse outcome counts, and then the one that needs more rows."""
    metric, _, limit = rule.requirement
    ends = (Rule("gap", Requirement(metric, side, -side * limit)) for side in (1, -1))
    worse = max(
        (_check(end, where, gap, rows, level) for end in ends),
        key=lambda each: (
            -OUTCOMES.index(each.outcome),
            each.limit * gap.value > 0 and abs(gap.value) >= limit,
            each.rows_needed or 0,
        ),
    )
    return replace(worse, bound="within", limit=limit)


def _check(rule: Rule, where: Where | None, estimate: Estimate, rows: int, level: float) -> Check:
    requirement = rule.requirement
    poorest, best = (estimate.low, estimate.high)[:: requirement.side]
    outcome = (
        "pass"
        if requirement.met(poorest)
        else "fail"
        if requirement.slack(best) < 0
        else "undecided"
    )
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
        slice=where,
        bound=">=" if requirement.side > 0 else "<=",
        limit=requirement.limit,
        # Those p-values are about no difference at all, not about the margin.
        estimate=replace(estimate, p=None, p_adjusted=None),
        outcome=outcome,
        rows_needed=needed,
    )
