"""Claims about costs that differ by row, budgets and review bands."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, share
from studies.decisions import expectation
from studies.fixed import RESAMPLES, any_different
from studies.worlds import Binary

MEAN_AMOUNT = 10


def costs(
    world: Binary, _: Sequence[str], runs: int, random: Generator, tail: float, chosen: bool
) -> Iterator[Figure]:
    """A miss costs a lognormal amount, whose logarithm has the deviation `tail`."""
    outcomes, values = defaultdict[tuple[Claim, str], list[bool]](list), []
    options: dict[str, Any] = {"optimize": "cost"} if chosen else world.fixed
    best = world.best_threshold("cost", cost_fn=MEAN_AMOUNT)
    for run in range(runs):
        data = world.draw(random, 2)
        amounts = random.lognormal(math.log(MEAN_AMOUNT) - tail**2 / 2, tail, len(data["truth"]))
        result = cutline.evaluate(
            **data,
            **options,
            cost_fn=amounts,
            metrics="cost",
            rank_by="cost",
            resamples=RESAMPLES,
            seed=run,
        )
        own, cut = result.models["m0"].metrics["cost"], result.models["m0"].threshold
        true = world.at("cost", cut.value, cost_fn=MEAN_AMOUNT)
        covers, differ = (
            (claims.COVERS_CHOSEN, claims.DIFFERENT_CHOSEN)
            if chosen
            else (claims.COVERS, claims.DIFFERENT)
        )
        outcomes[covers, "cost"].append(holds(own.low, own.high, true))
        outcomes[differ, "cost"].append(any_different(result, "cost"))
        if chosen:
            outcomes[claims.RANGE, "cost"].append(holds(*cut.range, best))
            values.append((own.value, cut.expected["cost"], true))
    yield from (share(*key, each) for key, each in outcomes.items())
    yield from expectation(claims.BIAS_ELSEWHERE, "cost", values) if chosen else ()


def bands(
    world: Binary,
    _: Sequence[str],
    runs: int,
    random: Generator,
    ends: tuple[tuple[str, float], tuple[str, float]],
    guarantee: bool,
) -> Iterator[Figure]:
    """`ends` are what rules out and what rules in, each with the least that it must be."""
    outcomes = defaultdict[tuple[Claim, str], list[bool]](list)
    rule_out, rule_in = (f"{name}>={limit}" for name, limit in ends)
    options = {"rule_out": rule_out, "rule_in": rule_in, "guarantee": guarantee}
    for run in range(runs):
        data = world.draw(random, 2)
        result = cutline.evaluate(
            **data, **options, metrics="reviewed", resamples=RESAMPLES, seed=run
        )
        if guarantee:
            outcomes[claims.FOUND_OFTEN, "band"].append(result.verdict.best is not None)
            best = result.verdict.best and result.models[result.verdict.best].review
            kept = not best or all(
                world.at(name, at) >= limit
                for (name, limit), at in zip(ends, (best.low, best.high), strict=True)
            )
            outcomes[claims.MISSED, "band"].append(not kept)
        if (band := (model := result.models["m0"]).review) is None:
            continue
        true = {
            name: world.at(name, at)
            for (name, _), at in zip(ends, (band.low, band.high), strict=True)
        }
        true["reviewed"] = world.at("flagged", band.low) - world.at("flagged", band.high)
        for name, value in true.items():
            own = model.metrics[name]
            outcomes[claims.COVERS_CHOSEN, name].append(holds(own.low, own.high, value))
        if result.models["m1"].review is not None:
            outcomes[claims.DIFFERENT_CHOSEN, "reviewed"].append(any_different(result, "reviewed"))
    return (share(*key, each) for key, each in outcomes.items())
