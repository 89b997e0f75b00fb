"""How often equally good models are called different."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import cutline
from studies.claims import Cell, Figure, batches, share
from studies.worlds import World

NAMES = ["roc_auc", "average_precision", "f1", "precision", "recall", "mcc"]
# Fewer than the default, for time. That makes the tests a little noisier, not more cautious.
RESAMPLES = 200


def false_alarms(
    world: World, runs: int, random: np.random.Generator, models: int, options: dict[str, Any]
) -> list[Figure]:
    """A run counts when any pair has an adjusted p under 0.05, or any curves are shown apart."""

    def results() -> Iterator[Any]:
        if not options:
            for data in batches(world, runs, random, models=models):
                cut = world.threshold(0.75)
                yield from cutline.evaluate(**data, metrics=NAMES, threshold=cut).slices
        for run in range(runs if options else 0):
            data = world.draw(random, models=models)
            yield cutline.evaluate(**data, metrics=NAMES, resamples=RESAMPLES, seed=run, **options)

    outcomes = defaultdict(list)
    for result in results():
        for name in NAMES:
            found = (pair.differences[name].p_adjusted < 0.05 for pair in result.comparisons)
            outcomes[name].append(any(found))
        shown = (pair.dominance_shown not in (None, "undecided") for pair in result.comparisons)
        outcomes["curves"].append(any(shown))
    return [share(name, each, most=0.065) for name, each in outcomes.items()]


FIXED: dict[str, Any] = {}
BEST_F1 = {"optimize": "f1"}
AT_RECALL = {"optimize": "precision", "require": "recall>=0.9"}
_NOTES = [(FIXED, "fixed threshold"), (BEST_F1, "best F1"), (AT_RECALL, "at recall 0.9")]


def cell(world: World, models: int, options: dict[str, Any]) -> Cell:
    note = next(text for each, text in _NOTES if each is options)
    return Cell(
        world, partial(false_alarms, models=models, options=options), f"{models} models, {note}"
    )


TABLES = {
    "Equal models called different: at most 6.5%": [
        *(
            cell(world, models, FIXED)
            for world in (
                World(0.7, 30, 0.1),
                World(0.97, 30, 0.5),
                World(0.8, 300, 0.3),
                World(0.8, 100, 0.3, "ties"),
                World(0.8, 100, 0.3, "weights"),
                World(0.8, 100, 0.3, "patients"),
            )
            for models in (2, 8)
        ),
        *(cell(World(0.8, 100, 0.3), m, how) for how in (BEST_F1, AT_RECALL) for m in (2, 8)),
        cell(World(0.8, 30, 0.1), 2, BEST_F1),
        cell(World(0.8, 1000, 0.3), 2, AT_RECALL),
        cell(World(0.8, 100, 0.3, "weights and visits"), 2, BEST_F1),
    ]
}
