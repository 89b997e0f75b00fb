"""Conclusions about the slices, for the leading model."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Finding, Slice
from cutline._data.slicing import MISSING
from cutline._inference.distributions import critical
from cutline._inference.estimates import Estimate
from cutline._policy.notes import Note, PooledReference
from cutline._policy.plan import Requirement
from cutline._records import Frozen
from cutline._types import Label

_OF_ONE_CLASS = "recall", "sensitivity", "specificity", "fpr"


class _Period(NamedTuple):
    """Its AUC, its gap in that, and how far the gap's interval reaches down and up."""

    name: Label
    auc: Estimate
    gap: float
    down: float
    up: float


def drift(result: Evaluation, by: str) -> Iterator[Finding]:
    model, alpha = result.leader, 1 - result.level
    slices = [piece for piece in result.columns[by] if piece.value != MISSING]
    periods = _unpooled(slices, model, by in result.references)
    stretch = critical(1 - alpha / max(len(periods), 1)) / critical(result.level)
    worse = [period for period in periods if period.gap + stretch * period.up < 0]
    better = [period for period in periods if period.gap - stretch * period.down > 0]
    about = partial(Finding, model=model, by=by)
    drop = None  # If the ranking held: how much lower a typical period's AUC could be.
    if worse or better:
        kind, which = _trend([piece.value for piece in slices], worse, better)
        farthest = (min if which is worse else max)(period.auc for period in which)
        names = tuple(period.name for period in which)
        yield about(kind=kind, metric="roc_auc", value=names, estimate=farthest)
    elif periods:
        lows = sorted(period.gap - period.down for period in periods)
        drop = max(-lows[len(lows) // 2], 0.0)

    if any(_clear(piece.prevalence_gap, alpha) for piece in slices):
        usable = [s for s in slices if not s.too_small or _clear(s.prevalence_gap, alpha)]
        usable.sort(key=lambda piece: piece.prevalence or 0)
        ends = sorted([usable[0], usable[-1]], key=slices.index)
        shares = Frozen((piece.value, piece.prevalence) for piece in ends)
        yield about(kind="prevalence_drift", value=Frozen(shares=shares, auc_drop=drop))
    elif drop is not None:
        gaps = [piece.models[model].gaps or dict[str, Estimate]() for piece in slices]
        moved = tuple(n for n in _OF_ONE_CLASS if any(_clear(g.get(n), alpha / 2) for g in gaps))
        if moved:
            yield about(kind="score_drift", value=Frozen(metrics=moved, auc_drop=drop))
        else:
            yield about(kind="no_drift", metric="roc_auc", value=drop)


def _clear(gap: Estimate | None, alpha: float) -> bool:
    return gap is not None and (gap.p_adjusted or 0) < alpha


def _trend(
    names: Sequence[Label], worse: list[_Period], better: list[_Period]
) -> tuple[str, list[_Period]]:
    """Its kind, and the periods that show it."""
    if better and better[-1].name == names[-1]:
        return "ranking_better", better
    if worse:
        return "ranking_was_worse" if worse[0].name == names[0] else "ranking_worse", worse
    early = names.index(better[-1].name) < len(names) / 3
    return "ranking_was_better" if early else "ranking_changed", better


def _unpooled(slices: Sequence[Slice], model: str, referenced: bool) -> list[_Period]:
    """Scores that merely shift between periods lower the AUC of their pooled rows.

    So without a reference, a period's gap is from the mean of the other periods' own.
    """
    known = []
    for piece in slices:
        measured = piece.models[model]
        if measured.gaps and (gap := measured.gaps.get("roc_auc")) and gap.low <= gap.high:
            known.append((piece, measured.metrics["roc_auc"], gap))
    rows = sum(piece.rows for piece, _, _ in known)
    total = sum(piece.rows * auc.value for piece, auc, _ in known)
    periods = []
    for piece, auc, gap in known:
        value = gap.value
        if not referenced and len(known) > 1:
            value = auc.value - (total - piece.rows * auc.value) / (rows - piece.rows)
        periods.append(_Period(piece.value, auc, value, gap.value - gap.low, gap.high - gap.value))
    return periods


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
    for requirement in _by_label(result):
        name, label = requirement.metric.name, requirement.label
        about = partial(Finding, model=result.leader, metric=name, by=by, label=label)
        for piece in result.columns[by]:
            model = piece.models[result.leader]
            own = model.classes[label] if label is not None and model.classes else model.metrics
            estimate = own.get(name)
            if estimate is None or math.isnan(estimate.value) or requirement.met(estimate.value):
                continue
            at_best = estimate.high if requirement.side > 0 else estimate.low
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
