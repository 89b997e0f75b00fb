"""Pools with few labels: drawn at random beside a judge, or as `cutline.sample` chooses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, share
from studies.fixed import passes
from studies.worlds import PLAIN, WORSE, Arguments, Array, Design, World, truths


@dataclass(frozen=True)
class Judged:
    """Rows are labelled at random, and a judge gives a verdict on all."""

    labels: int
    right: float
    fault: str = ""
    """It is also "lenient" to m0, or always wrong on one "slice" of a fifth of the rows."""

    def __str__(self) -> str:
        fault = {"": "", "lenient": ", lenient to one model", "slice": ", wrong on one slice"}
        return f"{self.labels:,} labels and a judge right {self.right:.0%}{fault[self.fault]}"

    def verdicts(self, truth: Array, classes: int, favoured: Array, random: Generator) -> Array:
        wrong = random.random(len(truth)) > self.right
        wrong |= (self.fault == "slice") & (np.arange(len(truth)) % 5 == 0)
        verdicts = (truth + wrong * random.integers(1, classes, len(truth))) % classes
        swayed = (self.fault == "lenient") & (random.random(len(truth)) < 0.4)
        return np.where(swayed, favoured, verdicts)

    def hidden(self, values: Array, random: Generator) -> Array:
        return np.where(random.permutation(values.shape[-1]) < self.labels, values, np.nan)

    def __call__(self, data: Arguments, world: World, random: Generator) -> Arguments:
        first = data[world.argument]["m0"]
        if isinstance(first, dict):
            first = np.argmax(list(first.values()), axis=0)
        elif world.fixed:
            first = first >= world.fixed["threshold"]
        judge = self.verdicts(data["truth"], len(world.shares), first, random)
        return data | {"truth": self.hidden(data["truth"], random), "judge": judge}


@dataclass(frozen=True)
class Sampled:
    """Only the rows that `sample` chooses, given all the models, are kept."""

    labels: int

    def __str__(self) -> str:
        return f"{self.labels:,} labels from sample"

    def __call__(self, data: Arguments, world: World, random: Generator) -> Arguments:
        models, seed = {world.argument: data[world.argument]}, int(random.integers(2**32))
        chosen = cutline.sample(**models, **world.fixed, budget=self.labels, seed=seed)

        def kept(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: kept(item) for key, item in value.items()}
            return value[chosen["row"]] if isinstance(value, np.ndarray) else value

        return kept(data) | {"data": chosen}


def labelled(world: World, how: Judged | Sampled) -> Any:
    name = ", ".join(filter(None, [world.design.name, str(how)]))
    return replace(world, design=replace(world.design, name=name, labelling=how))


def worth(
    world: World, names: Sequence[str], runs: int, random: Generator, least: dict[str, float]
) -> Iterator[Figure]:
    """Against as many labels, drawn at random and used alone. A name is a metric's, then any
    ", difference" of two models, and then any ", error" to go by squared error and not by width."""
    how: Any = world.design.labelling
    plain = replace(world, design=PLAIN)
    models = 1 + any(claims.DIFFERENCE in name for name in least)
    true, found = truths(world, names), defaultdict(list)
    for _ in range(runs):
        pool = plain.draw(random, models)
        first = {name: each[: how.labels] for name, each in pool[world.argument].items()}
        alone = {"truth": pool["truth"][: how.labels], world.argument: first}
        if np.ptp(alone["truth"]) == 0:
            continue
        for k, data in enumerate([how(pool, world, random), alone]):
            result = cutline.evaluate(**data, **world.fixed, metrics=names)
            for name in least:
                metric = name.partition(",")[0]
                own = result.models["m0"].metrics[metric]
                if claims.DIFFERENCE in name:
                    own = result.comparisons[0].differences[metric]
                found[name, k].append(
                    own.value - true[metric] if "error" in name else own.high - own.low
                )
    for name, limit in least.items():
        ours, theirs = (np.square(found[name, k]) for k in (0, 1))
        usual = np.nanmean if "error" in name else np.nanmedian
        parts = [usual(theirs[k::4]) / usual(ours[k::4]) for k in range(4)]
        claim = claims.WORTH._replace(least=limit or -np.inf)
        yield Figure(claim, name, usual(theirs) / usual(ours), np.std(parts) / 2)


def marked(
    world: World, _: Sequence[str], runs: int, random: Generator, judge: Judged, models: int
) -> Iterator[Figure]:
    """Equal models and a worse one, as `correct` columns with a judge of each."""
    true, lower = (truths(world, ["accuracy"], worse)["accuracy"] for worse in (False, True))
    outcomes: dict[Claim, list[bool]] = defaultdict(list)
    ratios = []
    for _run in range(runs):
        data = world.draw(random, models, worse=True)
        right = {name: 1 * (said == data["truth"]) for name, said in data[world.argument].items()}
        fair, ones = replace(judge, fault=judge.fault.replace("lenient", "")), np.ones(world.rows)
        judges = {
            n: (judge if n == "m0" else fair).verdicts(x, 2, ones, random) for n, x in right.items()
        }
        correct = dict(
            zip(right, judge.hidden(np.array(list(right.values())), random), strict=True)
        )
        result = cutline.evaluate(correct=correct, judge=judges, clusters=data["clusters"])
        pairs = {(pair.a, pair.b): pair.differences["accuracy"] for pair in result.comparisons}
        own = result.models["m0"].metrics["accuracy"]
        outcomes[claims.COVERS].append(holds(own.low, own.high, true))
        equal = (gap.p_adjusted < 0.05 for pair, gap in pairs.items() if WORSE not in pair)
        outcomes[claims.DIFFERENT].append(pairs["m0", "m1"].p < 0.05 if models == 2 else any(equal))
        outcomes[claims.FALSE_PASS].append(passes(pairs["m0", WORSE], true - lower))
        two = cutline.evaluate(correct={n: correct[n] for n in ("m1", WORSE)}, missing="drop")
        gaps = two.comparisons[0].differences["accuracy"], pairs["m1", WORSE]
        ratios.append(np.divide(*(gap.high - gap.low for gap in gaps)) ** 2)
    yield from (share(claim, "accuracy", each) for claim, each in outcomes.items())
    yield claims.median(claims.WORTH, "accuracy" + claims.DIFFERENCE, ratios)


SITES = Design("30 sites", clusters=(1,) * 30, alike=0.1, skill=True)
