"""Claims about gaps between slices, and about the search for weak ones."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, mean, median, share
from studies.worlds import WORSE, Array, Binary, World, truths


def _dealt(data: dict[str, Any], shares: Sequence[float], random: Generator, whole: bool) -> Array:
    """A slice for each row, or for each whole cluster."""
    slices = random.choice(len(shares), max(len(data["truth"]), 1000), p=shares)
    return slices[data["clusters"]] if whole else slices[: len(data["truth"])]


def gaps(
    world: World,
    names: Sequence[str],
    runs: int,
    random: Generator,
    shares: Sequence[float] = (0.25, 0.35, 0.4),
    whole: bool = False,
    ample: bool = False,
) -> Iterator[Figure]:
    """The first slice is scored by the worse model, and all the others by the usual one."""
    usual, worse = truths(world, names), truths(world, names, worse=True)
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    widths = defaultdict(list)
    for _ in range(runs):
        data = world.draw(random, 1, worse=True)
        slices, models = _dealt(data, shares, random, whole), data[world.argument]
        if len(np.unique(slices)) < len(shares):
            continue
        mixed = np.where(slices == 0, models[WORSE], models["m0"])
        data[world.argument] = {"mixed": mixed, "even": models["m0"]}
        result = cutline.evaluate(**data, **world.fixed, metrics=names, by={"part": slices})
        for name in names:
            gap, true = result.slices[0].models["mixed"].gaps[name], worse[name] - usual[name]
            even = (each.models["even"].gaps[name].p_adjusted for each in result.slices)
            outcomes[claims.GAP_FOUND, name].append(any(p < 0.05 for p in even))
            if not math.isnan(gap.value):
                outcomes[claims.GAP_COVERS, name].append(holds(gap.low, gap.high, true))
                outcomes[claims.GAP_PASS, name].append(max(-gap.low, gap.high) <= abs(true))
                widths[name].append((gap.high - gap.low) / (2 * 1.96 * gap.se) if gap.se else 1)
        if (shift := result.slices[0].prevalence_gap) is not None:
            outcomes[claims.GAP_COVERS, "prevalence"].append(holds(shift.low, shift.high, 0))
    yield from (share(*key, each) for key, each in outcomes.items())
    for name, each in widths.items():
        yield median(claims.WIDTH if ample else claims.WIDTH_ELSEWHERE, name, each)
        if ample:
            yield share(claims.CEILING, name, outcomes[claims.GAP_COVERS, name])


def search(
    world: Binary, names: Sequence[str], runs: int, random: Generator, planted: bool
) -> Iterator[Figure]:
    """Among ten columns. In a planted 4% of the rows, the scores are shuffled."""
    (name,), found, errors = names, [], []
    for run in range(runs):
        data = world.draw(random)
        rows, scores = len(data["truth"]), data["scores"]["m0"]
        columns = {f"x{k}": random.normal(size=rows) for k in range(5)}
        columns |= {f"c{k}": random.choice(list("abcde"), rows) for k in range(5)}
        if data["clusters"] is not None:
            columns["c0"] = np.array(list("abcde"))[data["clusters"] % 5]
        weak = planted & (columns["x0"] > 0.84) & (columns["c1"] == "b")
        scores[weak] = random.permutation(scores[weak])
        options = {"metrics": name, "rank_by": name, "search": columns, "seed": run}
        slices = cutline.evaluate(**data, **world.fixed, **options).weak_slices
        found.append(bool(slices) and (not planted or set(slices[0].rule) == {"x0", "c1"}))
        if planted and found[-1] and slices[0].rows <= 1.1 * weak.sum():
            errors.append(slices[0].gap.value - (0.5 - truths(world, names)[name]))
    yield share(claims.WEAK_FOUND if planted else claims.WEAK_INVENTED, name, found)
    if errors:
        yield mean(claims.WEAK_BIAS, name, errors)
