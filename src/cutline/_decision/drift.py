"""What changed from period to period, and which slices fail a requirement."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cutline._decision.plan import Requirement
from cutline._inputs.slicing import MISSING
from cutline._results.records import Estimate, Slice


class Drift(NamedTuple):
    """Of one model, over the periods of one column."""

    periods: Sequence[Slice]
    shifted: Sequence[Slice]
    """Those whose share of positives clearly differs from the reference's."""
    worse: Sequence[Slice]
    better: Sequence[Slice]
    """Those whose AUC clearly does."""
    hidden: float
    """How much lower a typical period's AUC could be. NaN if there is none."""


def drift(slices: Sequence[Slice], model: str, level: float) -> Drift:
    def clear(gap: Estimate | None, sign: int) -> bool:
        return gap is not None and (gap.p_adjusted or 0) < 1 - level and sign * gap.value > 0

    periods = [each for each in slices if each.value != MISSING]
    gaps = [
        (each, (each.models[model].gaps or dict[str, Estimate]()).get("roc_auc"))
        for each in periods
    ]
    lows = sorted(gap.low for _, gap in gaps if gap is not None and not math.isnan(gap.low))
    return Drift(
        periods,
        [
            each
            for each in periods
            if clear(each.prevalence_gap, 1) or clear(each.prevalence_gap, -1)
        ],
        [each for each, gap in gaps if clear(gap, -1)],
        [each for each, gap in gaps if clear(gap, 1)],
        max(-lows[len(lows) // 2], 0) if lows else math.nan,
    )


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
