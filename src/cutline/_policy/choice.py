"""Settling a threshold, or finding why there is none."""

import math
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.design import Design
from cutline._inference.ranked import Ranked
from cutline._inference.resampling import coarse_cuts
from cutline._metrics.levels import Levels
from cutline._policy.guarantee import Evidence, perfect_rows
from cutline._policy.notes import NoGuarantee, NoPositives, TooFewRows, Unmet
from cutline._policy.plan import Plan, Requirement
from cutline._policy.power import rounded_up
from cutline._policy.thresholds import best_cut
from cutline._records import Frozen, Record
from cutline._types import Array


class Threshold(Record):
    """A model's threshold, and where it came from: given, chosen or infeasible."""

    value: float | None = None
    side: str | None = None
    """A row is flagged if its score is ">=" the value or, where lower is positive, "<=" it."""
    source: str
    range: tuple[float, float] | None = None
    """Where the best threshold plausibly lies."""
    at_range: Frozen[str, tuple[float, float]] | None = None
    """Each count metric, on these rows, at the two ends of that range."""
    guaranteed: str | None = None
    expected: Frozen[str, float] | None = None
    """What each count metric should be on new rows."""
    runs: Frozen[str, float] | None = None
    """Each run's own threshold, where they differ."""


class Choice(NamedTuple):
    """For one view of one model."""

    record: Threshold | None
    value: Any = None
    """Where to cut its scores, or 1 for predicted labels. None if there is no threshold."""
    rule: tuple[Requirement, ...] = ()
    """What a resample's own counts must meet to choose as these rows did."""
    finding: Unmet | NoGuarantee | NoPositives | None = None
    certified: Array | None = None
    """Under a guarantee: whether it holds, at each cut."""

    @property
    def chosen(self) -> bool:
        return self.record is not None and self.record.source == "chosen"

    @property
    def infeasible(self) -> bool:
        return self.record is not None and self.record.source == "infeasible"


def choose(ranked: Ranked, given: Any, scored: bool, plan: Plan, one_of_many: bool) -> Choice:
    """Take the given threshold, or the best one that the requirements allow."""
    if given is not None:
        return Choice(Threshold(value=given, source="given"), given)
    if plan.objective is None:
        return Choice(None, None if scored else 1.0)
    if one_of_many and scored and not ranked.levels.positives:
        # Any threshold would flag a negative for nothing, and put a 0 in the averages.
        return Choice(Threshold(source="infeasible"), finding=NoPositives())
    if plan.guarantee:
        return _guaranteed(ranked, scored, plan)
    levels = ranked.levels
    if scored:
        cut = int(best_cut(levels, plan.objective, plan.requirements, plan.prevalence))
    else:
        cut = 1 if all(each.met(_at(levels, each, 1, plan)) for each in plan.requirements) else -1
    if cut < 0:
        return Choice(Threshold(source="infeasible"), finding=_nearest(levels, scored, plan))
    value = levels.threshold(cut)
    return Choice(
        Threshold(value=value, source="chosen") if scored else None, value, plan.requirements
    )


def allowed_cuts(ranked: Ranked, plan: Plan) -> Array:
    """Those that meet the requirements or, under a guarantee, are certified to."""
    levels = ranked.levels
    if plan.guarantee:
        evidence = Evidence.of(ranked, plan.requirements, plan.risk, plan.prevalence)
        masks = [evidence.certified(each, plan.risk) for each in plan.requirements]
    else:
        masks = [each.met(_at(levels, each, slice(None), plan)) for each in plan.requirements]
    return np.flatnonzero(np.all(masks, axis=0)[levels.first_cut :]) + levels.first_cut


def _at(levels: Levels, requirement: Requirement, cuts: Any, plan: Plan) -> Any:
    return requirement.of(levels.ledger(cuts).at_prevalence(plan.prevalence))


def _candidates(levels: Levels, scored: bool) -> Array:
    return coarse_cuts(levels)[levels.first_cut :] if scored else np.array([1])


def _nearest(levels: Levels, scored: bool, plan: Plan) -> Unmet:
    """With the threshold whose worst shortfall is least."""
    assert plan.objective is not None
    cuts, unmet = _candidates(levels, scored), Unmet(plan.requirements, plan.objective)
    values = [_at(levels, each, cuts, plan) for each in plan.requirements]
    slacks = [each.slack(at) for each, at in zip(plan.requirements, values, strict=True)]
    worst = np.nan_to_num(np.min(slacks, axis=0, initial=np.inf), nan=-np.inf, neginf=-np.inf)
    if not plan.requirements or worst.max() >= 0:
        return unmet
    k = int(worst.argmax())
    nearest = levels.threshold(cuts[k]) if scored else None
    return unmet._replace(values=[at[k] for at in values], nearest=nearest)


def _guaranteed(ranked: Ranked, scored: bool, plan: Plan) -> Choice:
    assert plan.objective is not None
    design, levels = ranked.design, ranked.levels
    risk = plan.risk
    evidence = Evidence.of(ranked, plan.requirements, risk, plan.prevalence)
    kind = "exact" if design.simple else "asymptotic"
    if not scored:
        if all(each.met(evidence.assured(each, np.array([1]), risk)) for each in plan.requirements):
            return Choice(Threshold(source="given", guaranteed=kind), 1.0)
    else:
        masks = [evidence.certified(each, risk) for each in plan.requirements]
        allowed = np.logical_and.reduce(masks)
        if (cut := int(best_cut(levels, plan.objective, (), plan.prevalence, allowed))) >= 0:
            value, pairs = levels.threshold(cut), zip(plan.requirements, masks, strict=True)
            rule = tuple(_tightened(levels, *pair, plan) for pair in pairs)
            record = Threshold(value=value, source="chosen", guaranteed=kind)
            return Choice(record, value, rule, certified=allowed)
    finding = _unsupported(evidence, scored, risk, plan, design)
    return Choice(Threshold(source="infeasible"), finding=finding)


def _tightened(
    levels: Levels, requirement: Requirement, certified: Array, plan: Plan
) -> Requirement:
    """The requirement with the margin that certifying it took."""
    values = _at(levels, requirement, certified.nonzero()[0], plan)
    return requirement._replace(
        limit=float(np.nanmin(requirement.side * values, initial=1)) * requirement.side
    )


def _offer(
    evidence: Evidence, k: int, best: float, scored: bool, risk: float, plan: Plan
) -> Requirement | None:
    """The kth requirement, eased until it would be granted. `best` is the best at any one cut,
    which a sequence of tests may never reach."""
    asked, rest = plan.requirements[k], plan.requirements[:k] + plan.requirements[k + 1 :]
    others = np.all([evidence.certified(each, risk) for each in rest], axis=0)
    for eased in (0, *np.geomspace(0.002, 1, 24)):
        offer = asked._replace(limit=asked.side * math.floor(1000 * (best - eased)) / 1000)
        easier = 0 < offer.limit < 1 and not asked.met(offer.limit)
        if easier and (not scored or (evidence.certified(offer, risk) & others).any()):
            return offer
    return None


def _unsupported(
    evidence: Evidence, scored: bool, risk: float, plan: Plan, design: Design
) -> NoGuarantee:
    """What these rows could guarantee, and how many it would take."""
    levels, requirements = evidence.levels, plan.requirements
    cuts = _candidates(levels, scored)
    # Each run of a sequence starts with only its share of the risk.
    runs = [
        max(len(evidence.sequence(each, risk)), 1) if scored and not each.rate.monotone else 1
        for each in requirements
    ]

    def assured(grown: Evidence) -> list[Array]:
        return [
            grown.assured(each, cuts, risk / n) for each, n in zip(requirements, runs, strict=True)
        ]

    def met(values: list[Array]) -> Array:
        return np.array([each.met(at) for each, at in zip(requirements, values, strict=True)])

    def obstacle() -> TooFewRows | Unmet | int:
        for each, at in zip(requirements, now, strict=True):
            if each.rate.monotone and not each.met(at).any():
                fewest = perfect_rows(each, risk)
                if scored or math.isinf(fewest):
                    return TooFewRows(each, fewest, design.simple)
        for factor in np.geomspace(1.1, 10_000, 60).tolist():
            if met(assured(evidence._replace(growth=factor))).all(axis=0).any():
                return rounded_up(design.rows * factor)
        return _nearest(levels, scored, plan)

    now, offers = assured(evidence), []
    for k, each in enumerate(requirements):
        others = np.delete(met(now), k, axis=0).all(axis=0)
        best = np.fmax.reduce(each.side * now[k][others], initial=-1.0)
        offers.append(_offer(evidence, k, best, scored, risk, plan))
    return NoGuarantee(requirements, plan.level, list(filter(None, offers)), obstacle())
