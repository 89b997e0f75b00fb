"""A release gate's checks, and their outcomes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from cutline._decision.plan import Requirement
from cutline._decision.results import Estimate, Findings, Record, Slice
from cutline._decision.verdict import rows_needed
from cutline._inference.intervals import quantile
from cutline._types import Label


class Where(Record):
    """A slice."""

    by: str
    value: Label


class Check(Record):
    """Whether `estimate` is shown to be on the `bound` side of `limit`.

    For a margin, the estimate is the candidate's metric minus the baseline's.
    """

    metric: str
    kind: str
    slice: Where | None = None
    bound: str
    limit: float
    estimate: Estimate
    outcome: str
    rows_needed: int | None = None


class Judgement(Record):
    """All the checks, and what they come to."""

    schema: int = 1
    outcome: str
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    _candidate: str
    _baseline: str | None
    _rows: int
    _level: float


class Rule(NamedTuple):
    kind: Literal["margin", "require"]
    requirement: Requirement


def judge(
    measure: Callable[[float], Findings], rules: Sequence[Rule], names: Sequence[str], level: float
) -> Judgement:
    """Check the first of the named models. `measure` evaluates the rows at a confidence level.

    Passing takes every check, so their number cannot make a false pass likelier. One check is
    enough to fail, so failing takes an interval widened for their number.
    """
    findings = measure(level)
    cases = list(_cases(findings, rules, names[0]))
    checks = [_check(*case, level) for case in cases]
    if any(check.outcome == "fail" for check in checks) and len(checks) > 1:
        strict = 1 - (1 - level) / len(checks)
        again = [_check(*case, strict) for case in _cases(measure(strict), rules, names[0])]
        checks = [
            replace(first, outcome=second.outcome, rows_needed=second.rows_needed)
            if first.outcome == "fail"
            else first
            for first, second in zip(checks, again, strict=True)
        ]
    outcomes = {check.outcome for check in checks}
    return Judgement(
        outcome=next(each for each in ("fail", "undecided", "pass") if each in outcomes),
        checks=tuple(checks),
        warnings=findings.warnings,
        _candidate=names[0],
        _baseline=names[1] if len(names) > 1 else None,
        _rows=findings.rows,
        _level=level,
    )


def _cases(
    findings: Findings, rules: Sequence[Rule], candidate: str
) -> Iterator[tuple[Rule, Findings | Slice, Estimate]]:
    groups: list[Findings | Slice] = [findings, *(findings.slices or ())]
    for group in groups:
        for rule in rules:
            margin = rule.kind == "margin"
            found = group.comparisons[0].differences if margin else group.models[candidate].metrics
            # These p-values are about no difference at all, not about the margin.
            yield rule, group, replace(found[rule.requirement.metric.name], p=None, p_adjusted=None)


def _check(rule: Rule, group: Findings | Slice, estimate: Estimate, level: float) -> Check:
    requirement = rule.requirement
    worst, best = (estimate.low, estimate.high)[:: requirement.side]
    outcome = (
        "pass" if requirement.met(worst) else "fail" if requirement.slack(best) < 0 else "undecided"
    )
    rows = None
    if outcome == "undecided" and not math.isnan(estimate.low):
        distance = requirement.slack(estimate.value)
        reach = abs(estimate.value - (worst if distance > 0 else best))
        bound = estimate.error_bound or 0  # More rows do not shrink this part.
        se = max(reach - bound, 0) / quantile(level)
        rows = rows_needed(abs(distance) - bound, se, group.rows, level)
    return Check(
        metric=requirement.metric.name,
        kind=rule.kind,
        slice=Where(by=group.by, value=group.value) if isinstance(group, Slice) else None,
        bound=">=" if requirement.side > 0 else "<=",
        limit=requirement.limit,
        estimate=estimate,
        outcome=outcome,
        rows_needed=rows,
    )
