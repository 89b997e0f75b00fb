"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cutline._core.metric import RiskMetric
from cutline._decision.measure import measure
from cutline._decision.notes import Note
from cutline._decision.plan import Plan, Requirement
from cutline._decision.power import rows_needed
from cutline._decision.review import pooled_references, review
from cutline._decision.risks import nearness, refuse
from cutline._inference.contrast import NONE, REFERENCE
from cutline._inference.distributions import critical
from cutline._inputs.dataset import Dataset
from cutline._results.estimates import Claim
from cutline._results.records import Check, Estimate, Frozen, Judgement, Where
from cutline._types import Label

OUTCOMES = "fail", "undecided", "pass"


class Rule(NamedTuple):
    kind: Literal["margin", "require", "gap"]
    requirement: Requirement


class Gated(Judgement):
    """The judgement, with all else that the report needs."""

    candidate: str
    baseline: str | None
    macro: frozenset[str]
    ideals: Mapping[str, float]
    """Of the metrics whose margins are on the distance from one."""
    references: Mapping[str, Label]
    rows: int
    level: float


def judge(data: Dataset, plan: Plan, rules: Sequence[Rule]) -> tuple[Gated, list[Note]]:
    """Check the first model, against the second where a rule is a margin.

    Passing takes every check, so their number cannot make a false pass likelier. One check is
    enough to fail, so failing takes an interval widened for their number.
    """
    slices = sum(len(column.values) for column in data.by.values())
    count = sum(slices - len(plan.references) if r.kind == "gap" else 1 + slices for r in rules)
    levels = plan.level, 1 - (1 - plan.level) / max(count, 1)
    with np.errstate(all="ignore"):
        measured = measure(data, plan, levels, curves=False)
        notes = [*review(measured, plan), *pooled_references(measured, plan)]
        tables = [table.records(data.stream is not None) for table in measured.tables]
        for kind, (metric, *_) in rules:
            judged = list(data.entrants.values())[: 1 + (kind == "margin")]
            unfit = {n: x for n, x in measured.improbable.items() if any(n in e for e in judged)}
            if unfit and isinstance(metric, RiskMetric):
                refuse(metric, unfit)
            for table, found, level in zip(tables, measured.tables, levels, strict=True):
                near = nearness(found, metric, level).records(data.stream is not None)
                table |= {claim: Frozen(table[claim] | each) for claim, each in near.items()}
    for table, gaps in zip(tables, measured.gaps, strict=False):
        table |= gaps.records(data.stream is not None)
    checks = []
    for number, place in enumerate([None, *measured.slices]):
        where = place and Where(by=place[0], value=place[1])
        for rule in rules:
            claim = Claim(number, 0, {"margin": 1, "require": NONE, "gap": REFERENCE}[rule.kind])
            if rule.kind == "gap" and claim not in tables[0]:
                continue
            name, rows = rule.requirement.metric.name, measured.groups[number].rows
            check, strict = (
                (_check_gap if rule.kind == "gap" else _check)(
                    rule, where, table[claim][name], rows, level
                )
                for table, level in zip(tables, levels, strict=True)
            )
            checks.append(
                replace(strict, estimate=check.estimate) if check.outcome == "fail" else check
            )
    outcomes, (candidate, *baseline) = {check.outcome for check in checks}, data.entrants
    gated = Gated(
        outcome=next(each for each in OUTCOMES if each in outcomes),
        checks=tuple(checks),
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
    worst, best = (estimate.low, estimate.high)[:: requirement.side]
    outcome = (
        "pass" if requirement.met(worst) else "fail" if requirement.slack(best) < 0 else "undecided"
    )
    needed = None
    if outcome == "undecided" and not math.isnan(estimate.low):
        distance = requirement.slack(estimate.value)
        reach = abs(estimate.value - (worst if distance > 0 else best))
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
