"""What changed from period to period, and which slices fail a requirement."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cutline._analysis.records import Slice
from cutline._data.slicing import MISSING
from cutline._inference.distributions import critical
from cutline._inference.estimate import Estimate
from cutline._policy.plan import Requirement

_OF_ONE_CLASS = "recall", "sensitivity", "specificity", "fpr"


class Drift(NamedTuple):
    """Of one model, over the periods of one column."""

    periods: Sequence[Slice]
    shifted: Sequence[Slice]
    """Those whose share of positives clearly differs from the reference's."""
    worse: Sequence[Slice]
    better: Sequence[Slice]
    """Those whose AUC clearly does."""
    moved: Sequence[str]
    """The rates at the threshold that clearly differ in some period."""
    hidden: float
    """How much lower a typical period's AUC could be. NaN if there is none."""


def drift(slices: Sequence[Slice], model: str, level: float) -> Drift:
    def clear(gap: Estimate | None) -> bool:
        return gap is not None and (gap.p_adjusted or 0) < 1 - level

    periods = [each for each in slices if each.value != MISSING]
    gaps = [each.models[model].gaps or dict[str, Estimate]() for each in periods]
    ranking = _unpooled(periods, model)
    stretch = critical(1 - (1 - level) / max(len(ranking), 1)) / critical(level)
    lows = sorted(gap - down for _, gap, down, _ in ranking)
    return Drift(
        periods,
        [each for each in periods if clear(each.prevalence_gap)],
        [each for each, gap, _, up in ranking if gap + stretch * up < 0],
        [each for each, gap, down, _ in ranking if gap - stretch * down > 0],
        [
            name
            for name in _OF_ONE_CLASS
            if any(name in own and (own[name].p_adjusted or 0) < (1 - level) / 2 for own in gaps)
        ],
        max(-lows[len(lows) // 2], 0) if lows else math.nan,
    )


def _unpooled(periods: Sequence[Slice], model: str) -> list[tuple[Slice, float, float, float]]:
    """Each period's gap in AUC, and how far its interval reaches down and up.

    Scores that merely shift between periods lower the AUC of their pooled rows. So without a
    reference, the gap is from the mean of the other periods' own.
    """
    known = [
        (each, own.metrics["roc_auc"].value, gap)
        for each in periods
        for own in [each.models[model]]
        if (gap := (own.gaps or dict[str, Estimate]()).get("roc_auc")) and gap.low <= gap.high
    ]
    referenced = any(each.models[model].gaps is None for each in periods) or len(known) < 2
    rows, total = sum(e.rows for e, *_ in known), sum(e.rows * auc for e, auc, _ in known)
    return [
        (
            each,
            gap.value if referenced else auc - (total - each.rows * auc) / (rows - each.rows),
            gap.value - gap.low,
            gap.high - gap.value,
        )
        for each, auc, gap in known
    ]


class Shortfall(NamedTuple):
    requirement: Requirement
    clear: Sequence[Slice]
    """The slices whose whole interval fails it."""
    observed: Sequence[Slice]
    """The others whose value does."""


def shortfalls(
    slices: Sequence[Slice], model: str, requirements: Sequence[Requirement]
) -> list[Shortfall]:
    found = []
    for requirement in requirements:
        clear, observed = list[Slice](), list[Slice]()
        for each in slices:
            own = each.models[model].metrics.get(requirement.metric.name)
            if own is not None and not math.isnan(own.value) and not requirement.met(own.value):
                best = own.high if requirement.side > 0 else own.low
                (clear if requirement.slack(best) < 0 else observed).append(each)
        found += [Shortfall(requirement, clear, observed)] * bool(clear or observed)
    return found
