"""Claims about a mean over runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, mean, share
from studies.fixed import RESAMPLES, any_different
from studies.worlds import Arguments, Array, Binary, Labels, truths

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


def _answers(truth: Array, difficulty: Array, skills: Array, random: Generator) -> Arguments:
    """A log in long format, from a skill for each prompt and sample."""
    wrong = skills[..., None] + random.normal(size=(*skills.shape, len(truth))) <= difficulty
    prompt, sample, ticket = (each.ravel() for each in np.indices(wrong.shape))
    log = {"gold": truth[ticket], "answer": (truth[ticket] + wrong.ravel()) % 4, "ticket": ticket}
    names = {"truth": "gold", "predictions": "answer", "id": "ticket", "model_column": "prompt"}
    names |= {"run_column": "sample"} if skills.shape[1] > 1 else {}
    data = log | {"prompt": prompt, "sample": sample}
    return names | {"data": data, "metrics": "accuracy", "rank_by": "accuracy"}


def prompts(
    world: Labels, _: Sequence[str], runs: int, random: Generator, luck: Sequence[float]
) -> Iterator[Figure]:
    """Three samples of each of several prompts, whose skill varies from sample to sample by its
    own `luck`. They are compared where their skills differ, and where they are equal."""
    more, different, lucks = [], [], np.array(luck)[:, None]
    for _run in range(runs):
        truth, difficulty = world.truth(random), random.normal(size=world.rows)
        noise = lucks * random.normal(size=(len(luck), 3))
        spread = np.linspace(0.6, 1.7, len(luck))[:, None] + noise
        # Luck flattens the mean accuracy, so this makes them equal all the same.
        equal = np.sqrt(1 + lucks**2 / 2) + noise
        three, one, same = (
            cutline.evaluate(**_answers(truth, difficulty, skills, random))
            for skills in (spread, spread[:, :1], equal)
        )
        more.append(len(three.verdict.contenders) - len(one.verdict.contenders))
        different.append(any_different(same, "accuracy"))
    yield share(claims.DIFFERENT_RECIPES, "accuracy", different)
    # One sample takes each prompt as fixed, so it answers an easier question where there is luck.
    if not any(luck):
        yield mean(claims.MORE_SAMPLES, "accuracy", more)


def shared_seeds(
    world: Binary, names: Sequence[str], runs: int, random: Generator, gain: float
) -> Iterator[Figure]:
    """Five seeds, each of which moves both recipes alike. One recipe is better by `gain`."""
    (name,), found = names, []
    recipe, seed, row = (each.ravel() for each in np.indices((2, 5, world.rows)))
    for _ in range(runs):
        truth, luck = world.truth(random)[row], random.normal(0, 0.12, 5)
        noise = 0.95 * random.normal(size=world.rows)[row] + 0.3 * random.normal(size=len(row))
        score = truth * (world.shift + gain * recipe + luck[seed]) + noise
        data = {"y": truth, "s": score, "recipe": recipe, "seed": seed, "row": row}
        columns = {"model_column": "recipe", "run_column": "seed", "id": "row"}
        result = cutline.evaluate(data, truth="y", scores="s", **columns, threshold=1, metrics=name)
        found.append(any_different(result, name))
    yield share(claims.PAIRED_RUNS if gain else claims.DIFFERENT_RECIPES, name, found)
