"""Whether guarantees, ranges, expected values and the gate hold on the population."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cutline
from studies.claims import Cell, Figure, share
from studies.worlds import World

# What a user would make the most of, which pushes the threshold against the requirement.
OPPOSITE = {"recall": "specificity", "fpr": "recall", "precision": "recall", "npv": "specificity"}
MARGIN = 0.03


def mean(name: str, values: list[float], least: float, most: float) -> Figure:
    error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return Figure(name, float(np.mean(values)), error, least, most, percent=False)


def guarantees(
    world: World,
    runs: int,
    random: np.random.Generator,
    models: int,
    limits: dict[str, float],
    deployed: float | None = None,
    found: float = 0.9,
    most: float = 1,
) -> list[Figure]:
    """`limits` are upper for fpr and lower otherwise. The mean is of the first one's metric.

    A guarantee must be `found` in that share of runs, since one never given is never missed.
    """
    require = [f"{name}{'<=' if name == 'fpr' else '>='}{x}" for name, x in limits.items()]
    first, future = next(iter(limits)), replace(world, prevalence=deployed or world.prevalence)
    missed, reached = [], []
    for _ in range(runs):
        result = cutline.evaluate(
            **world.draw(random, models=models),
            metrics=first,
            optimize=OPPOSITE[first],
            require=require,
            guarantee=True,
            prevalence=deployed,
            resamples=2,  # The guarantee does not use them.
        )
        if (best := result.verdict.best) is not None:
            true = future.at(result.thresholds[best])
            missed.append(
                any(true[n] > x if n == "fpr" else true[n] < x for n, x in limits.items())
            )
            reached.append(true[first])
    never = [False] * (runs - len(missed))
    return [
        Figure("missed", sum(missed) / runs, math.sqrt(0.05 * 0.95 / runs), most=0.05),
        share("found", [True] * len(missed) + never, found),
        mean("mean true rate", reached, 0, most),
    ]


def guarantee(world: World, models: int, limits: dict[str, float], **more: Any) -> Cell:
    needs = " and ".join(f"{n} {'≤' if n == 'fpr' else '≥'} {x}" for n, x in limits.items())
    deployed = f", deployed at {more['deployed']:.0%}" if "deployed" in more else ""
    measure = partial(guarantees, models=models, limits=limits, **more)
    return Cell(world, measure, f"best of {models}, {needs}{deployed}")


def ranges(world: World, runs: int, random: np.random.Generator) -> list[Figure]:
    grid = np.linspace(-4, 6, 100_001)
    best, held = grid[world.at(grid)["f1"].argmax()], []
    for run in range(runs):
        # Fewer resamples than the default, for time.
        result = cutline.evaluate(**world.draw(random), metrics="f1", resamples=200, seed=run)
        low, high = result.models["m0"].threshold.range
        held.append(low <= best <= high)
    return [share("range holds the best threshold", held, 0.92)]


def biases(world: World, runs: int, random: np.random.Generator, models: int) -> list[Figure]:
    """Each F1 minus the true F1 of the winner at its threshold."""
    errors = []
    for run in range(runs):
        data = world.draw(random, models=models)
        # An expected value is a mean over resamples, so having few adds noise but no bias.
        result = cutline.evaluate(**data, metrics="f1", optimize="f1", resamples=20, seed=run)
        winner = result.models[result.verdict.best]
        expected = result.verdict.expected if models > 1 else winner.threshold.expected["f1"]
        true = world.at(winner.threshold.value)["f1"]
        errors.append((winner.metrics["f1"].value - true, expected - true))
    seen, expected = map(list, zip(*errors, strict=True))
    limit = 0.02 if world.rows < 1000 else 0.008
    return [mean("in-sample F1", seen, -1, 1), mean("expected F1", expected, -limit, limit)]


def gate_errors(
    world: World, runs: int, random: np.random.Generator, metric: str, slices: int = 0
) -> list[Figure]:
    """The equal candidate gets a margin of 0, where it is likeliest to fail."""
    cut = world.threshold(0.8)
    if metric == "roc_auc":
        drop = world.shift - replace(world, auc=world.auc - MARGIN).shift
    else:
        drop = world.threshold(0.8 - MARGIN) - cut
    by = {"part": np.arange(world.rows) % slices} if slices else None
    passed, failed = [], []
    for _ in range(runs):
        data = world.draw(random, models=2)
        old, new = data.pop("scores").values()
        gate = partial(cutline.gate, **data, baseline=old, threshold=cut, by=by)
        worse = new - drop * data["truth"]
        passed.append(gate(candidate=worse, margins={metric: MARGIN}).outcome == "pass")
        failed.append(gate(candidate=new, margins={metric: 0}).outcome == "fail")
    return [
        share("passes one worse by the margin", passed, most=0.06),
        share("fails an equal one", failed, most=0.06),
    ]


RECALL, FPR, PRECISION = {"recall": 0.9}, {"fpr": 0.1}, {"precision": 0.6}
SMALL, MEDIUM, LARGE = World(0.9, 50, 0.3), World(0.9, 200, 0.3), World(0.9, 1000, 0.4)
ROWS_200, ROWS_1000 = World(0.8, 60, 0.3), World(0.8, 300, 0.3)

TABLES = {
    "Guarantees missed: at most 5%": [
        *(guarantee(world, 1, RECALL) for world in (SMALL, LARGE)),
        # Eight models take 49 positives, which only about 60% of these samples have.
        guarantee(SMALL, 8, RECALL, found=0.5),
        guarantee(MEDIUM, 8, RECALL, most=0.95),
        *(guarantee(world, 1, FPR) for world in (SMALL, LARGE)),
        guarantee(SMALL, 8, FPR),
        guarantee(SMALL, 1, PRECISION, found=0.5),
        guarantee(LARGE, 1, PRECISION),
        guarantee(MEDIUM, 8, PRECISION),
        # Here precision is not monotone: the very highest scores are negatives.
        guarantee(replace(MEDIUM, twist="narrow"), 1, PRECISION, found=0.5),
        guarantee(MEDIUM, 1, RECALL | {"fpr": 0.5}, found=0.5),
        guarantee(MEDIUM, 1, {"npv": 0.9}),
        guarantee(replace(MEDIUM, twist="ties"), 1, RECALL),
        guarantee(MEDIUM, 1, {"precision": 0.3}, deployed=0.1),
        guarantee(replace(MEDIUM, twist="weights and visits"), 1, RECALL),
    ],
    "Ranges that hold the true best-F1 threshold: at least 92%": [
        Cell(world, ranges) for world in (ROWS_200, ROWS_1000)
    ],
    "Bias of the expected F1: within 0.02 on 200 rows, and 0.008 on 1,000": [
        Cell(world, partial(biases, models=models), f"{world.rows:,} rows, best of {models}")
        for models in (1, 8)
        for world in (ROWS_200, ROWS_1000)
    ],
    f"Wrong outcomes of the gate, for a margin of {MARGIN}: at most 6% each": [
        Cell(ROWS_200, partial(gate_errors, metric="roc_auc"), "roc_auc"),
        Cell(ROWS_1000, partial(gate_errors, metric="recall"), "recall"),
        Cell(ROWS_1000, partial(gate_errors, metric="roc_auc", slices=4), "roc_auc, 4 slices"),
    ],
}
