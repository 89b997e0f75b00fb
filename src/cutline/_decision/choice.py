"""Settling each model's threshold, or saying why there is none."""

import math
from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Levels
from cutline._decision.guarantee import Evidence, perfect_rows, rows_involved
from cutline._decision.plan import Plan, Requirement
from cutline._decision.results import Threshold
from cutline._decision.thresholds import best_cut
from cutline._decision.words import figure, rounded
from cutline._errors import joined
from cutline._inference.bands import effective_sizes
from cutline._inference.resampling import coarse_cuts
from cutline._inference.sample import Sample
from cutline._inference.scene import Scene
from cutline._types import Array


class Choice(NamedTuple):
    """One model's."""

    record: Threshold | None
    value: Any = None
    """Where to cut its scores, or 1 for predicted labels. None if it is infeasible."""
    rule: tuple[Requirement, ...] = ()
    """What a resample's own counts must meet to choose as these rows did."""
    note: str | None = None


def choose(scene: Scene, name: str, scored: bool, plan: Plan) -> Choice:
    """Take the given threshold, or the best one that the requirements allow."""
    if name in plan.thresholds:
        return Choice(Threshold(value=plan.thresholds[name], source="given"), plan.thresholds[name])
    if plan.guarantee:
        return _guaranteed(scene, name, scored, plan)
    levels = scene.ranked[name].levels
    if scored:
        cut = int(best_cut(levels, plan.objective, plan.requirements, plan.prevalence))
    else:
        cut = 1 if all(each.met(_at(levels, each, 1, plan)) for each in plan.requirements) else -1
    if cut < 0:
        return Choice(Threshold(source="infeasible"), note=_nearest(levels, scored, plan))
    value = levels.threshold(cut)
    return Choice(
        Threshold(value=value, source="chosen") if scored else None, value, plan.requirements
    )


def _at(levels: Levels, requirement: Requirement, cuts: Any, plan: Plan) -> Any:
    return requirement.metric.binary(*levels.counts(cuts).at_prevalence(plan.prevalence))


def _candidates(levels: Levels, scored: bool) -> Array:
    return coarse_cuts(levels)[levels.first_cut :] if scored else np.array([1])


def _nearest(levels: Levels, scored: bool, plan: Plan) -> str:
    """Why nothing is allowed, with the threshold whose worst shortfall is least."""
    needs, cuts = joined(map(str, plan.requirements)), _candidates(levels, scored)
    values = [_at(levels, each, cuts, plan) for each in plan.requirements]
    slacks = [each.slack(at) for each, at in zip(plan.requirements, values, strict=True)]
    worst = np.nan_to_num(np.min(slacks, axis=0, initial=np.inf), nan=-np.inf, neginf=-np.inf)
    if not plan.requirements or worst.max() >= 0:
        defined = f"a defined {plan.objective.name}"
        return f"No threshold gives {joined(filter(None, [needs, defined]))}."
    k = int(worst.argmax())
    pairs = zip(plan.requirements, values, strict=True)
    gives = joined(dict.fromkeys(f"{each.metric.name} {figure(at[k])}" for each, at in pairs))
    if not scored:
        return f"The predictions give {gives}, not {needs}."
    return f"No threshold gives {needs}. The nearest, {levels.threshold(cuts[k])!r}, gives {gives}."


def _guaranteed(scene: Scene, name: str, scored: bool, plan: Plan) -> Choice:
    sample, ranked = scene.sample, scene.ranked[name]
    levels, totals = ranked.levels, sample.class_totals[::-1]
    within, mixed = (
        tuple(np.nan_to_num(totals / sizes, nan=totals.sum() / sample.rows).tolist())
        for sizes in (np.array(effective_sizes(ranked, sample)), sample.sizes[1, ::-1])
    )
    evidence = Evidence(levels, within, mixed, plan.prevalence)
    risk = (1 - plan.level) / (plan.models * len(plan.requirements))
    kind = "exact" if sample.simple else "asymptotic"
    if not scored:
        if all(each.met(evidence.assured(each, np.array([1]), risk)) for each in plan.requirements):
            return Choice(Threshold(source="given", guaranteed=kind), 1.0)
    else:
        masks = [evidence.certified(each, risk) for each in plan.requirements]
        cut = int(
            best_cut(levels, plan.objective, (), plan.prevalence, np.logical_and.reduce(masks))
        )
        if cut >= 0:
            value = levels.threshold(cut)
            rule = tuple(
                _tightened(levels, *pair, plan)
                for pair in zip(plan.requirements, masks, strict=True)
            )
            return Choice(Threshold(value=value, source="chosen", guaranteed=kind), value, rule)
    note = _unsupported(evidence, scored, risk, plan, sample)
    return Choice(Threshold(source="infeasible"), note=note)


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


def _unsupported(evidence: Evidence, scored: bool, risk: float, plan: Plan, sample: Sample) -> str:
    """What these rows could guarantee, and how many it would take."""
    levels, requirements = evidence.levels, plan.requirements
    cuts = _candidates(levels, scored)
    # Each run of a sequence starts with only its share of the risk.
    runs = [
        max(len(evidence.sequence(each, risk)), 1) if scored and not each.monotone else 1
        for each in requirements
    ]

    def assured(grown: Evidence) -> list[Array]:
        return [
            grown.assured(each, cuts, risk / n) for each, n in zip(requirements, runs, strict=True)
        ]

    def met(values: list[Array]) -> Array:
        return np.array([each.met(at) for each, at in zip(requirements, values, strict=True)])

    sentences = [
        f"These rows cannot guarantee {joined(map(str, requirements))} at {100 * plan.level:g}%."
    ]
    now, offers = assured(evidence), list[str]()
    for k, each in enumerate(requirements):
        others = np.delete(met(now), k, axis=0).all(axis=0)
        best = np.max(each.side * now[k][others], initial=-1.0)
        if (offer := _offer(evidence, k, best, scored, risk, plan)) is not None:
            offers.append(f"{offer}{' with the rest' * (len(requirements) > 1)}")
    sentences += [f"They can guarantee {', or '.join(offers)}."] if offers else []
    for each, at in zip(requirements, now, strict=True):
        if each.monotone and not each.met(at).any():
            fewest = perfect_rows(each, risk)
            if math.isinf(fewest):
                return " ".join([*sentences, f"No number of rows can guarantee {each}."])
            if scored:
                sentences.append(f"{each} takes at least {fewest:,} {rows_involved(each)}.")
                if not sample.simple:
                    sentences.append("Weights or clusters make these rows count for fewer.")
                return " ".join(sentences)
    for factor in np.geomspace(1.1, 10_000, 60).tolist():
        if met(assured(evidence.grown(factor))).all(axis=0).any():
            return " ".join(
                [*sentences, f"It would take about {rounded(sample.rows * factor):,} such rows."]
            )
    return " ".join([*sentences, _nearest(levels, scored, plan)])
