"""Conclusions about the slices, for the leading model."""

import math
from collections.abc import Iterator
from functools import partial

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.drift import drift
from cutline._analysis.records import Finding
from cutline._policy.notes import Note, PooledReference


def in_column(result: Evaluation, by: str) -> Iterator[Finding]:
    if by in result.times and len(result.columns[by]) > 1:
        yield from drift(result, by)
    elif any(piece.models[result.leader].gaps for piece in result.columns[by]):
        yield from _gaps(result, by) or [Finding(kind="no_gap", model=result.leader, by=by)]
    if Note(PooledReference(by), result.leader) in result.caveats:
        yield Finding(kind="pooled_reference", model=result.leader, metric="roc_auc", by=by)
    yield from shortfalls(result, by)


def _gaps(result: Evaluation, by: str) -> list[Finding]:
    """Those that are clear, allowing for the slices and the metrics. The clearest come first."""
    slices, plan = result.columns[by], result.plan
    halves = len(slices) == 2 and sum(piece.rows for piece in slices) == result.rows
    # Of two halves, each one's gap is the other's turned round, so the worse half's will do.
    mirrored = halves and by not in result.references
    about, gaps = partial(Finding, kind="gap", model=result.leader, by=by), []
    for piece in slices:
        for metric, gap in (piece.models[result.leader].gaps or {}).items():
            if not (p := gap.p_adjusted or 0) * len(plan.metrics) < 1 - result.level:
                continue
            if (gain := plan.metric(metric).sign * gap.value) < 0 or not mirrored:
                gaps.append(((p, gain), about(metric=metric, value=piece.value, estimate=gap)))
    return [finding for _, finding in sorted(gaps, key=lambda keyed: keyed[0])]


def shortfalls(result: Evaluation, by: str) -> Iterator[Finding]:
    """Slices that fail a requirement by their whole interval or, possibly, by their value alone."""
    for requirement in result.plan.limits:
        about = partial(Finding, model=result.leader, metric=requirement.metric.name, by=by)
        for piece in result.columns[by]:
            estimate = piece.models[result.leader].metrics.get(requirement.metric.name)
            if estimate is None or math.isnan(estimate.value) or requirement.met(estimate.value):
                continue
            at_best = estimate.high if requirement.side > 0 else estimate.low
            kind = "shortfall" if requirement.slack(at_best) < 0 else "possible_shortfall"
            yield about(kind=kind, value=piece.value, estimate=estimate, _limit=str(requirement))


def weak_slices(result: Evaluation) -> Iterator[Finding]:
    about = partial(Finding, model=result.leader, metric=result.verdict.metric)
    for weak in result.weak_slices or ():
        yield about(kind="weak_slice", value=weak.rule, estimate=weak.gap)
    if result.search is not None and not result.search.slices:
        missable = float(result.search.missable)
        telling = 0 < missable < result.plan.rank_by.range(paired=True)[1] / 2
        yield about(kind="no_weak_slice", value=missable if telling else None)
