"""Choosing one threshold, or finding why there is none."""

import math
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import rounded_up
from cutline._inference.methods.resampling import coarse_cuts
from cutline._inference.samples.ranked import Ranked
from cutline._metrics.outcomes import OutcomeLevels, Outcomes
from cutline._policy.guarantee import Evidence, perfect_rows
from cutline._policy.notes import NoGuarantee, NoPositives, TooFewRows, Unmet
from cutline._policy.plan import Goal, Requirement
from cutline._records import Frozen, Record
from cutline._types import Array

# Cuts are scored a block at a time, so that a formula's temporaries stay in the cache.
_BLOCK = 1 << 15
# Equal fractions can differ in their last bits, and must still count as a tie.
_TIE = 1e-14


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
    _table: Any = field(default=None, compare=False, repr=False)
    """The counts that those expected values are read from."""
    _plain: float | None = field(default=None, compare=False, repr=False)

    @property
    def _text(self) -> str:
        """The shortest decimal that flags the same rows."""
        return repr(self.value if self._plain is None else self._plain)


class Choice(NamedTuple):
    """One threshold of one model, on the scale that is ranked."""

    record: Threshold | None = None
    value: Any = None
    """Where to cut its scores, or 1 for predicted labels. None if there is no threshold."""
    goal: Goal | None = None
    """What chooses it. Once it is chosen: what a resample's counts must meet to choose alike."""
    finding: Unmet | NoGuarantee | NoPositives | None = None
    certified: Array | None = None
    """Under a guarantee: whether it holds, at each cut."""

    @classmethod
    def given(cls, value: Any) -> "Choice":
        return cls(Threshold(value=value, source="given"), value)

    @classmethod
    def lacking(cls, why: Unmet | NoGuarantee | NoPositives | None = None) -> "Choice":
        return cls(Threshold(source="infeasible"), finding=why)

    @property
    def chosen(self) -> bool:
        return self.record is not None and self.record.source == "chosen"

    @property
    def infeasible(self) -> bool:
        return self.record is not None and self.record.source == "infeasible"


def merit(outcomes: Outcomes, goal: Goal) -> Array:
    """The objective, higher being better; -inf where it is undefined or a requirement is broken."""
    values = np.fmax(goal.objective.sign * goal.objective.at(outcomes), -np.inf)
    for requirement in goal.requirements:
        values = np.where(requirement.met(requirement.of(outcomes)), values, -np.inf)
    return np.asarray(values)


def best_cut(levels: OutcomeLevels, goal: Goal, allowed: Array | None = None) -> Any:
    """The best cut, with the highest threshold on a tie; -1 if no cut is allowed."""

    def merits(start: int) -> Array:
        block = slice(start, start + _BLOCK)
        values = merit(levels.at(block, goal.prevalence), goal)
        values[..., : max(levels.rows.first_cut - start, 0)] = -np.inf
        if allowed is not None:
            values[..., ~allowed[block]] = -np.inf
        return values

    starts = range(0, len(levels.rows.scores) + 1, _BLOCK)
    only = merits(0) if len(starts) == 1 else None
    tops = np.array([(merits(k) if only is None else only).max(axis=-1) for k in starts])
    best = tops.max(axis=0)
    near = best - _TIE * np.abs(np.where(np.isinf(best), 0, best))
    # Only a block that holds a best cut is scored again.
    block, cut = (tops >= near).argmax(axis=0), np.full(np.shape(best), -1)
    for k in set(np.ravel(block).tolist()):
        first = ((merits(starts[k]) if only is None else only) >= near[..., None]).argmax(axis=-1)
        cut = np.where((block == k) & (best > -np.inf), starts[k] + first, cut)
    return cut


def choose(ranked: Ranked, goal: Goal, scored: bool = True) -> Choice:
    """The best threshold that the goal allows. Predicted labels have only the one."""
    if goal.risk is not None:
        return _guaranteed(ranked, goal, goal.risk, scored)
    if scored:
        cut = int(best_cut(ranked.outcomes, goal))
    else:
        cut = 1 if all(each.met(_at(ranked, each, 1, goal)) for each in goal.requirements) else -1
    if cut < 0:
        return Choice.lacking(_nearest(ranked, goal, scored))
    value = ranked.levels.threshold(cut)
    return Choice(Threshold(value=value, source="chosen") if scored else None, value, goal)


def unmet_at(ranked: Ranked, goal: Goal, threshold: Any) -> Unmet | None:
    """If a threshold that was given breaks a requirement on these rows."""
    cut, needs = ranked.levels.cut(threshold), goal.requirements
    values = [_at(ranked, each, cut, goal) for each in needs]
    met = all(map(Requirement.met, needs, values))
    return None if met else Unmet(needs, goal.objective, values, given=True)


def allowed_cuts(ranked: Ranked, goal: Goal) -> Array:
    """Those that meet the requirements or, under a guarantee, are certified to."""
    if goal.risk is None:
        masks = [each.met(_at(ranked, each, slice(None), goal)) for each in goal.requirements]
    else:
        evidence = Evidence.of(ranked, goal, goal.risk)
        masks = [evidence.certified(each, goal.risk) for each in goal.requirements]
    first = ranked.levels.first_cut
    return np.flatnonzero(np.all(masks, axis=0)[first:]) + first


def _at(ranked: Ranked, requirement: Requirement, cuts: Any, goal: Goal) -> Any:
    return requirement.of(ranked.outcomes.at(cuts, goal.prevalence))


def _candidates(ranked: Ranked, scored: bool) -> Array:
    return coarse_cuts(ranked.levels)[ranked.levels.first_cut :] if scored else np.array([1])


def _nearest(ranked: Ranked, goal: Goal, scored: bool) -> Unmet:
    """With the threshold whose worst shortfall is least."""
    cuts = _candidates(ranked, scored)
    values = [_at(ranked, each, cuts, goal) for each in goal.requirements]
    slacks = [each.slack(at) for each, at in zip(goal.requirements, values, strict=True)]
    worst = np.nan_to_num(np.min(slacks, axis=0, initial=np.inf), nan=-np.inf, neginf=-np.inf)
    if not goal.requirements or worst.max() >= 0:
        return Unmet(goal.requirements, goal.objective)
    k = int(worst.argmax())
    nearest = ranked.levels.threshold(cuts[k]) if scored else None
    return Unmet(goal.requirements, goal.objective, [at[k] for at in values], nearest)


def _guaranteed(ranked: Ranked, goal: Goal, risk: float, scored: bool) -> Choice:
    evidence = Evidence.of(ranked, goal, risk)
    kind = "exact" if ranked.design.simple and goal.inflation == 1 else "asymptotic"
    if not scored:
        if all(each.met(evidence.assured(each, np.array([1]), risk)) for each in goal.requirements):
            return Choice(Threshold(source="given", guaranteed=kind), 1.0)
        return Choice.lacking(_unsupported(evidence, goal, risk, scored))
    masks = [evidence.certified(each, risk) for each in goal.requirements]
    allowed = np.logical_and.reduce(masks)
    cut = int(best_cut(ranked.outcomes, goal._replace(requirements=()), allowed))
    if cut < 0:
        return Choice.lacking(_unsupported(evidence, goal, risk, scored))
    # Each requirement, with the margin that certifying it took.
    tightened = []
    for requirement, certified in zip(goal.requirements, masks, strict=True):
        values = requirement.side * _at(ranked, requirement, certified.nonzero()[0], goal)
        limit = float(np.nanmin(values, initial=1)) * requirement.side
        tightened.append(requirement._replace(limit=limit))
    value = ranked.levels.threshold(cut)
    record = Threshold(value=value, source="chosen", guaranteed=kind)
    return Choice(record, value, goal._replace(requirements=tuple(tightened)), certified=allowed)


def _offer(
    evidence: Evidence, k: int, best: float, scored: bool, risk: float, goal: Goal
) -> Requirement | None:
    """The kth requirement, eased until it would be granted. `best` is the best at any one cut,
    which a sequence of tests may never reach."""
    asked, rest = goal.requirements[k], goal.requirements[:k] + goal.requirements[k + 1 :]
    others = np.all([evidence.certified(each, risk) for each in rest], axis=0)
    for eased in (0, *np.geomspace(0.002, 1, 24)):
        offer = asked._replace(limit=asked.side * math.floor(1000 * (best - eased)) / 1000)
        easier = 0 < offer.limit < 1 and not asked.met(offer.limit)
        if easier and (not scored or (evidence.certified(offer, risk) & others).any()):
            return offer
    return None


def _unsupported(evidence: Evidence, goal: Goal, risk: float, scored: bool) -> NoGuarantee:
    """What these rows could guarantee, and how many it would take."""
    requirements, design = goal.requirements, evidence.ranked.design
    cuts = _candidates(evidence.ranked, scored)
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
        return _nearest(evidence.ranked, goal, scored)

    now, offers = assured(evidence), []
    for k, each in enumerate(requirements):
        others = np.delete(met(now), k, axis=0).all(axis=0)
        best = np.fmax.reduce(each.side * now[k][others], initial=-1.0)
        offers.append(_offer(evidence, k, best, scored, risk, goal))
    return NoGuarantee(requirements, goal.level, list(filter(None, offers)), obstacle())
