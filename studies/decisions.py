"""Claims about what the rows chose: thresholds, winners and guarantees."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, error_ratio, holds, mean, share
from studies.fixed import RESAMPLES, any_different
from studies.worlds import Binary, World, counted, truths

FEW_CLUSTERS = 30
# What a user would make the most of, which pushes the threshold against the requirement.
OPPOSITE = {"recall": "specificity", "fpr": "recall", "precision": "recall", "npv": "specificity"}
OPPOSITE |= {"flagged": "recall"}
AT_MOST = "fpr", "flagged"


def expectation(bias: Claim, name: str, runs: list[tuple[float, float, float]]) -> list[Figure]:
    """From each run's raw, expected and true value. Above 1, as for lift, bias is relative."""
    raw, expected, true = np.transpose([run for run in runs if math.isfinite(run[0])])
    return [
        mean(bias, name, (expected - true) / max(true.mean(), 1)),
        error_ratio(claims.ERROR, name, expected - true, raw - true),
    ]


def thresholds(
    world: Binary,
    names: Sequence[str],
    runs: int,
    random: Generator,
    optimize: str = "f1",
    bias: Claim = claims.BIAS_ELSEWHERE,
    cost_fn: float = 1,
    **options: Any,
) -> Iterator[Figure]:
    """The truth is the population's value at the very threshold that is printed."""
    names, best = counted(names), world.best_threshold(optimize, cost_fn=cost_fn)
    options |= {"metrics": names, "optimize": optimize, "cost_fn": cost_fn, "resamples": RESAMPLES}
    covered, values, held = defaultdict(list), defaultdict(list), []
    for run in range(runs):
        result = cutline.evaluate(**world.draw(random), **options, seed=run)
        if result.verdict.best is None:
            continue
        model = result.models["m0"]
        if "require" not in options:
            low, high = model.threshold.range or (math.nan, math.nan)
            held.append(low <= best <= high)
        for name in names:
            own, true = model.metrics[name], world.at(name, model.threshold.value, cost_fn=cost_fn)
            if not math.isnan(own.value + true):
                covered[name].append(holds(own.low, own.high, true))
                if model.threshold.expected and not math.isnan(model.threshold.expected[name]):
                    values[name].append((own.value, model.threshold.expected[name], true))
    yield from (share(claims.COVERS_CHOSEN, name, each) for name, each in covered.items())
    for name, each in values.items():
        yield from expectation(bias, name, each)
    if held:
        yield share(claims.RANGE, optimize, held)


def winners(
    world: World,
    names: Sequence[str],
    runs: int,
    random: Generator,
    models: int,
    bias: Claim = claims.BIAS_ELSEWHERE,
    **choice: Any,
) -> Iterator[Figure]:
    """The best of equal models by the first metric, at chosen thresholds if there is a `choice`."""
    first, covered, values, different = names[0], [], [], defaultdict(list)
    options = (choice or world.fixed) | {"metrics": names, "rank_by": first, "resamples": RESAMPLES}
    for run in range(runs):
        result = cutline.evaluate(**world.draw(random, models), **options, seed=run)
        if (verdict := result.verdict).best is None:
            continue
        own = result.models[verdict.best].metrics[first]
        if choice:
            assert isinstance(world, Binary)
            true = world.at(first, result.thresholds[verdict.best])
        else:
            true = truths(world, [first])[first]
        covered.append(holds(own.low, own.high, true))
        values.append((own.value, verdict.expected, true))
        for name in names:
            different[name].append(any_different(result, name))
    yield share(claims.COVERS_WINNER, first, covered)
    yield from expectation(bias, first, values)
    claim = claims.DIFFERENT_CHOSEN if choice else claims.DIFFERENT
    yield from (share(claim, name, each) for name, each in different.items())


def ranks(
    world: Binary, names: Sequence[str], runs: int, random: Generator, models: int, tiers: int
) -> Iterator[Figure]:
    """The lower a model's tier, the more of its scores are other rows'. Within a tier the models
    are equal, so each one's interval must hold all the places of its tier."""
    size, held = models // tiers, []
    options = world.fixed | {"metrics": names[0], "rank_by": names[0]}
    for _ in range(runs):
        data = world.draw(random, models)
        for k, (name, scores) in enumerate(data["scores"].items()):
            mixed = random.random(len(scores)) < 0.8 * (k // size) / tiers
            data["scores"][name] = np.where(mixed, random.permutation(scores), scores)
        found = (each.rank for each in cutline.evaluate(**data, **options).models.values())
        spans = ((rank, k // size * size) for k, rank in enumerate(found))
        held.append(
            all(rank.low <= ahead + 1 and ahead + size <= rank.high for rank, ahead in spans)
        )
    yield share(claims.RANKS, names[0], held)


def requirements(limits: dict[str, float]) -> list[str]:
    return [f"{name}{'<=' if name in AT_MOST else '>='}{x}" for name, x in limits.items()]


def guarantees(
    world: Binary,
    _: Sequence[str],
    runs: int,
    random: Generator,
    limits: dict[str, float],
    models: int = 1,
    found: Claim | None = None,
    missed_claim: Claim | None = None,
) -> Iterator[Figure]:
    """A guarantee that is never given is never missed, so how often it is `found` counts too.

    Few clusters may lack a rare kind, and then no method can hold. There a warning excuses a miss,
    unless the cell has a `missed_claim` of its own.
    """
    first, few = next(iter(limits)), world.design.effective_clusters < FEW_CLUSTERS
    options = {"metrics": first, "optimize": OPPOSITE[first], "require": requirements(limits)}
    missed, given = np.zeros((2, runs), bool)
    for run in range(runs):
        # The guarantee does not use the resamples.
        data = world.draw(random, models)
        result = cutline.evaluate(**data, **options, guarantee=True, resamples=2)
        if (best := result.verdict.best) is not None:
            true = {name: world.at(name, result.thresholds[best]) for name in limits}
            kept = all(true[n] <= x if n in AT_MOST else true[n] >= x for n, x in limits.items())
            excused = (
                few
                and not missed_claim
                and any("cluster" in text.lower() for text in result.warnings)
            )
            missed[run], given[run] = not (kept or excused), True
    yield share(missed_claim or claims.MISSED, first, missed.tolist())
    yield share(found or claims.REFUSED, first, (given if found else ~given).tolist())
