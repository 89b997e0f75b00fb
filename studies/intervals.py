"""How often default 95% intervals, and bands, hold the truth."""

import math
from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

import cutline
from studies.claims import Cell, Figure, batches, share
from studies.worlds import ThreeClasses, World

COUNTED = ["f1", "precision", "recall", "mcc"]
RECALLS = (0.45, 0.7, 0.88)


def holds(estimate: Any, truth: float) -> bool | None:
    """None where the value is undefined. A value with no interval is a miss."""
    return None if math.isnan(estimate.value) else estimate.low <= truth <= estimate.high


def figures(world: Any, outcomes: dict[str, list[Any]]) -> list[Figure]:
    most = 0.97 if world.positives >= 300 else 1
    return [share(name, each, 0.93, most) for name, each in outcomes.items()]


def two_classes(world: World, runs: int, random: np.random.Generator) -> list[Figure]:
    """Count metrics are judged at three fixed thresholds."""
    areas, cuts = world.areas(), [world.threshold(recall) for recall in RECALLS]
    truths = [world.at(cut) for cut in cuts]
    outcomes = defaultdict(list)
    for data in batches(world, runs, random):
        for run in cutline.evaluate(**data, metrics=list(areas), threshold=0).slices:
            for name, truth in areas.items():
                outcomes[name].append(holds(run.models["m0"].metrics[name], truth))
        scores = data.pop("scores")["m0"]
        results = [
            cutline.evaluate(**data, predictions={"m": scores >= c}, metrics=COUNTED) for c in cuts
        ]
        for run, name in product(zip(*(r.slices for r in results), strict=True), COUNTED):
            pairs = zip(run, truths, strict=True)
            outcomes[name].append([holds(s.models["m"].metrics[name], t[name]) for s, t in pairs])
    return figures(world, outcomes)


def three_classes(world: ThreeClasses, runs: int, random: np.random.Generator) -> list[Figure]:
    truth, names = world.truth(), ["roc_auc", "average_precision", *COUNTED]
    outcomes = defaultdict(list)
    for data in batches(world, runs, random):
        for run, name in product(cutline.evaluate(**data, metrics=names).slices, names):
            outcomes[name].append(holds(run.models["m0"].metrics[name], truth[name]))
    return figures(world, outcomes)


def bands(world: World, runs: int, random: np.random.Generator) -> list[Figure]:
    tpr, fpr = world.rates(np.linspace(25, -15, 40_001))
    outcomes = defaultdict(list)
    for _ in range(runs):
        table = cutline.evaluate(**world.draw(random), metrics="roc_auc", threshold=0).table(
            "bands"
        )
        for curve in set(table["curve"]):
            x, low, high = (table[key][table["curve"] == curve] for key in ("x", "low", "high"))
            if curve == "roc":
                y = np.interp(x, fpr, tpr)
            else:
                odds = np.interp(x, tpr, fpr) / x * (1 - world.prevalence) / world.prevalence
                y = 1 / (1 + odds)
            inner = (x > 0) & (x < 1)
            outcomes[curve].append(((low - 1e-9 <= y) & (y <= high + 1e-9))[inner].all())
    return [share(f"{curve} band", outcomes[curve], 0.95) for curve in ("roc", "pr")]


SIZES = [(30, 0.02), (30, 0.5), (100, 0.1), (300, 0.02), (300, 0.5), (1000, 0.2)]
TWISTS = ["ties", "wide", "narrow", "weights", "patients", "visits", "weights and visits"]
WORLDS = [
    *(World(auc, *size) for size in SIZES for auc in (0.6, 0.8, 0.97)),
    World(0.8, 1000, 0.02),
    *(World(a, n, 0.2, twist) for twist in TWISTS for n in (30, 300) for a in (0.7, 0.97)),
]
TABLES = {
    "Coverage of 95% intervals: at least 93%, and at most 97% from 300 positives": [
        *(Cell(world, two_classes) for world in WORLDS),
        *(Cell(ThreeClasses(s, n), three_classes) for n in (30, 300) for s in (0.6, 2.5)),
    ],
    "Bands that hold the whole true curve: at least 95%": [
        Cell(world, bands)
        for world in (
            World(0.6, 30, 0.5),
            World(0.97, 30, 0.1),
            World(0.8, 300, 0.2),
            World(0.8, 300, 0.2, "weights and visits"),
        )
    ],
}
