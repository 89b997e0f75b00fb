"""Claims about a mean over runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, share
from studies.decisions import RESAMPLES
from studies.worlds import Binary, truths

# The mean of each over runs is its value for one model whose positives are more spread.
LINEAR = ("roc_auc", "recall", "accuracy")


def recipes(
    world: Binary,
    names: Sequence[str],
    runs: int,
    random: Generator,
    seeds: tuple[int, int],
    luck: float,
    optimize: str | None = None,
) -> Iterator[Figure]:
    """Two equal recipes. A run's positives lie further up by `luck` times a normal number, and its
    noise is partly that of all models, partly its recipe's and partly its own."""
    spread = replace(world, spread=(1 + luck**2) ** 0.5)
    true = truths(spread, [name for name in names if name in LINEAR])
    options = {"optimize": optimize, "resamples": RESAMPLES} if optimize else world.fixed
    options |= {"runs": {name: f"{name}*" for name in "ab"}, "metrics": names}
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    for _ in range(runs):
        data = world.draw(random, 2)
        truth, scores = data["truth"], {}
        for recipe, count, shared in zip("ab", seeds, data["scores"].values(), strict=True):
            signal = world.shift * truth
            noise = (np.log(shared / (1 - shared)) - world.logit(signal)) / world.shift
            for run in range(count):
                own = 0.8 * noise + 0.6 * random.normal(size=len(truth))
                # A single model is fixed, and as good as the average run.
                moved = luck * random.normal(size=1 if count > 1 else len(truth))
                scores[f"{recipe}{run}"] = world.probability(signal + moved * truth + own)
        result = cutline.evaluate(**data | {"scores": scores}, **options)
        for name in names:
            own, gap = result.models["a"].metrics[name], result.comparisons[0].differences[name]
            outcomes[claims.DIFFERENT_RECIPES, name].append(gap.p < 0.05)
            if name in true and not optimize:
                outcomes[claims.COVERS, name].append(holds(own.low, own.high, true[name]))
    return (share(*key, each) for key, each in outcomes.items())
