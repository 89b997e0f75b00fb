"""Conclusions about the slices, for the leading model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import turned
from cutline._analysis.records import Finding
from cutline._policy.notes import Note, PooledReference
from cutline._policy.outlook import stretched
from cutline._policy.plan import Requirement
from cutline._records import Frozen


def in_column(result: Evaluation, by: str) -> Iterator[Finding]:
    across = [each for each in result.across.findings if each.by == by]
    gaps = [] if by in result.times else _gaps(result, by)
    yield from (*across, *gaps) if len(result.columns[by]) > 3 else (*gaps, *across)
    if not (gaps or by in result.times or any(each.model == result.leader for each in across)):
        yield from _no_gap(result, by)
    if by not in result.times and Note(PooledReference(by), result.leader) in result.caveats:
        yield Finding(kind="pooled_reference", model=result.leader, metric="roc_auc", by=by)
    yield from shortfalls(result, by)
    yield from _reversals(result, by)


def _reversals(result: Evaluation, by: str) -> list[Finding]:
    """Where a rival clearly does better than the best model, allowing for all the slices."""
    metric, best, found = result.plan.rank_by, result.verdict.best, []
    risk = (1 - result.level) / len(result.slices or ())
    for piece in result.columns[by] if metric.ideal is None else ():
        for pair in (pair for pair in piece.comparisons if best in (pair.a, pair.b)):
            rival, gap = pair.b if pair.a == best else pair.a, pair.differences.get(metric.name)
            if gap is None or result.models[rival].rank is None:
                continue
            lead = turned(result.leader, pair, gap)
            if metric.sign * lead.value < 0 and (lead.p_adjusted or 0) < risk:
                about = Finding(kind="reversal", model=best, metric=metric.name, by=by)
                found.append(replace(about, value=(piece.value, rival), estimate=lead))
    return sorted(found, key=lambda each: -abs(each.estimate or 0))


def _no_gap(result: Evaluation, by: str) -> Iterator[Finding]:
    """With the widest gap that the rows leave open, of those that could be tested."""
    metric, ends = result.verdict.metric, []
    for piece in result.columns[by]:
        gap = (piece.models[result.leader].gaps or Frozen()).get(metric)
        if gap is not None and gap.low <= gap.high:
            ends.append(max(-gap.low, gap.high))
    if ends:
        untested = len(result.columns[by]) - len(ends) - (by in result.references)
        about = Finding(kind="no_gap", model=result.leader, metric=metric, by=by)
        yield replace(about, value=None if untested else max(ends))


def _gaps(result: Evaluation, by: str) -> list[Finding]:
    """Those that are clear, allowing for the slices and the metrics. The most harm that is shown
    comes first."""
    slices, plan = result.columns[by], result.plan
    halves = len(slices) == 2 and sum(piece.rows for piece in slices) == result.rows
    # Of two halves, each one's gap is the other's turned round, so the worse half's will do.
    mirrored = halves and by not in result.references
    about, gaps = partial(Finding, kind="gap", model=result.leader, by=by), []
    for piece in slices:
        for metric, gap in (piece.models[result.leader].gaps or {}).items():
            if not (gap.p_adjusted or 0) * len(plan.metrics) < 1 - result.level:
                continue
            finding = about(metric=metric, value=piece.value, estimate=gap)
            if (harmful := harms(result, finding)) or not mirrored:
                measure = plan.metric(metric)
                # A gap on a scale with no ends cannot be set beside one between shares.
                unbounded = not math.isfinite(measure.range(paired=True)[1])
                at_best = max(measure.sign * gap.low, measure.sign * gap.high)
                gaps.append(((not harmful, unbounded, at_best), finding))
    return [finding for _, finding in sorted(gaps, key=lambda keyed: keyed[0])]


def harms(result: Evaluation, gap: Finding) -> bool:
    assert gap.estimate is not None
    return result.plan.metric(gap.metric or "").sign * gap.estimate.value < 0


def shortfalls(result: Evaluation, by: str) -> Iterator[Finding]:
    """Slices that fail a requirement, allowing for their number, or possibly by value alone."""
    requirements = list(_by_label(result))
    tests = max(len(requirements) * len(result.slices or ()), 1)
    for requirement in requirements:
        name, label = requirement.metric.name, requirement.label
        about = partial(Finding, model=result.leader, metric=name, by=by, label=label)
        for piece in result.columns[by]:
            model = piece.models[result.leader]
            own = model.classes[label] if label is not None and model.classes else model.metrics
            estimate = own.get(name)
            if estimate is None or math.isnan(estimate.value) or requirement.met(estimate.value):
                continue
            low, high = stretched(estimate, result.level, 1 - (1 - result.level) / tests)
            at_best = high if requirement.side > 0 else low
            kind = "shortfall" if requirement.slack(at_best) < 0 else "possible_shortfall"
            yield about(kind=kind, value=piece.value, estimate=estimate, _limit=str(requirement))


def _by_label(result: Evaluation) -> Iterator[Requirement]:
    """Where some labels have their own limit, their average says nothing of the general one."""
    for requirement in result.plan.limits:
        if requirement.label is None and requirement.spared:
            labels = filter(requirement.applies, result.labels)
            yield from (requirement._replace(label=label) for label in labels)
        else:
            yield requirement


def weak_slices(result: Evaluation) -> Iterator[Finding]:
    about = partial(Finding, model=result.leader, metric=result.verdict.metric)
    for weak in result.weak_slices or ():
        yield about(kind="weak_slice", value=weak.rule, estimate=weak.gap)
    if result.search is not None and not result.search.slices:
        missable = float(result.search.missable)
        telling = 0 < missable < result.plan.rank_by.range(paired=True)[1] / 2
        yield about(kind="no_weak_slice", value=missable if telling else None)
