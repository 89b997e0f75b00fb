"""What a study reports: a measured figure beside its target."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import cutline


class Figure(NamedTuple):
    """It meets its target if it lies within the limits, give or take two simulation errors."""

    name: str
    value: float
    error: float
    least: float = -math.inf
    most: float = math.inf
    percent: bool = True

    @property
    def met(self) -> bool:
        return self.least - 2 * self.error <= self.value <= self.most + 2 * self.error

    def __str__(self) -> str:
        text = f"{100 * self.value:.1f}" if self.percent else f"{self.value:.4f}"
        return text if self.met else f"**{text}**"


class Cell(NamedTuple):
    """One row of a table: a population, and what to measure in it."""

    world: Any
    measure: Callable[[Any, int, np.random.Generator], list[Figure]]
    note: str = ""

    def __str__(self) -> str:
        return f"{self.world}, {self.note}" if self.note else str(self.world)

    def run(self, runs: int) -> list[Figure]:
        with warnings.catch_warnings(action="ignore", category=cutline.CutlineWarning):
            return self.measure(self.world, runs, np.random.default_rng(list(str(self).encode())))


def share(name: str, outcomes: Sequence[Any], least: float = 0, most: float = 1) -> Figure:
    """How often something happened. A run may give several outcomes, and None for undefined."""
    table = np.array(outcomes, float)
    value = float(np.nanmean(table))
    limit = least if value < (least + most) / 2 else most
    return Figure(name, value, math.sqrt(limit * (1 - limit) / len(table)), least, most)


def batches(world: Any, runs: int, random: np.random.Generator, **more: Any) -> Iterator[Any]:
    """Arguments for `evaluate` that hold many runs as slices, which is quicker than many calls."""
    size = max(min(1_000_000 // world.rows, 500), 1)
    for start in range(0, runs, size):
        count = min(size, runs - start)
        run = np.arange(count).repeat(world.rows)
        yield world.draw(random, count, **more) | {"by": {"run": run}}
