"""Several labels to a row: a population, and the claims about thresholds chosen for each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, ndtr, ndtri

import cutline
from cutline._metrics.registry import resolve
from studies import claims
from studies.claims import Claim, Figure, holds, mean, share
from studies.decisions import OPPOSITE, requirements
from studies.fixed import RESAMPLES, any_different
from studies.worlds import Arguments, Array, World

COUNTED = [
    "precision",
    "recall",
    "f1",
    "f1_micro",
    "f1_weighted",
    "subset_accuracy",
    "hamming_loss",
]


@dataclass(frozen=True, kw_only=True)
class Tagged(World):
    """Each label's negatives score N(0, 1), and its positives `shift` higher."""

    labels: int
    prevalences: tuple[float, float]
    """Of the commonest label and of the rarest."""
    shift: float
    together: float = 0.4
    """How much a row's labels go together, and how much its errors do."""
    argument = "scores"

    def __str__(self) -> str:
        rates = "on {:.0%} to {:.0%}".format(*self.prevalences)
        sizes = f"{self.labels} labels {rates} of {self.rows:,} rows, shift {self.shift}"
        return self.named(sizes, f"dependence {self.together}")

    @property
    def shares(self) -> tuple[float, ...]:
        return tuple(np.geomspace(*self.prevalences, self.labels))

    @property
    def dimensions(self) -> int:
        return self.labels + 1

    @property
    def metrics(self) -> list[str]:
        ranked = [
            f"{n}{how}"
            for n in ("roc_auc", "average_precision")
            for how in ("", "_micro", "_weighted")
        ]
        return [*COUNTED, *ranked, "specificity", "mcc", "brier"]

    @property
    def fixed(self) -> Arguments:
        return {"threshold": 0.5}

    def _dependent(self, normals: Array) -> Array:
        return np.sqrt(self.together) * normals[0] + np.sqrt(1 - self.together) * normals[1:]

    def _truth(self, normals: Array) -> Array:
        return 1 * (self._dependent(normals) < ndtri(self.shares)[:, None])

    def truth(self, random: Generator) -> Array:
        return self._truth(random.normal(size=(self.dimensions, self.rows)))

    def output(self, truth: Array, noise: Array, luck: Array, worse: bool) -> Array:
        margin = self._dependent(noise) + self.shift / 2 - 0.1 * worse
        return np.asarray(expit(np.where(truth, margin, -margin) - 0.3))

    def suspected(self, output: Array) -> Array:
        return np.asarray(output.max(axis=0) > 0.6)

    @cache  # noqa: B019
    def population(self, worse: bool) -> tuple[Array, Array, Array]:
        from scipy.stats import qmc

        points = ndtri(qmc.Sobol(2 * self.dimensions, seed=0).random(1 << 17).T.clip(1e-12))
        truth, ones = self._truth(points[: self.dimensions]), np.ones(points.shape[1])
        return truth, self.output(truth, points[self.dimensions :], ones, worse), ones

    def tables(self, thresholds: Array) -> Array:
        """Each label's true tp, fp, fn and tn."""
        cut, p = logit(thresholds) + 0.3, np.array(self.shares)
        recall, fpr = ndtr(self.shift / 2 - cut), ndtr(-self.shift / 2 - cut)
        return np.array([p * recall, (1 - p) * fpr, p * (1 - recall), (1 - p) * (1 - fpr)])

    def at(self, name: str, thresholds: Array) -> float:
        """A count metric's true value."""
        if name == "subset_accuracy":
            truth, output, _ = self.population(False)
            return float(((output >= thresholds[:, None]) == truth).all(axis=0).mean())
        base, _, how = name.replace("hamming_loss", "cost").partition("_")
        tables = self.tables(thresholds)
        values = resolve(base)(*(tables.sum(axis=1) if how == "micro" else tables))
        return float(np.average(values, weights=self.shares if how == "weighted" else None))


def _thresholds(world: Tagged, result: Any, model: str) -> Array:
    return np.array([result.thresholds[model][k] or 1.0 for k in range(world.labels)])


def chosen(
    world: Tagged, names: Sequence[str], runs: int, random: Generator, **choice: Any
) -> Iterator[Figure]:
    """Two equal models. The truth is the population's value at the thresholds that are printed."""
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    errors = []
    for run in range(runs):
        data = world.draw(random, 2)
        result = cutline.evaluate(**data, **choice, metrics=names, resamples=RESAMPLES, seed=run)
        thresholds, verdict = _thresholds(world, result, "m0"), result.verdict
        for name in names:
            own = result.models["m0"].metrics[name]
            if not math.isnan(true := world.at(name, thresholds)):
                outcomes[claims.COVERS_CHOSEN, name].append(holds(own.low, own.high, true))
            outcomes[claims.DIFFERENT_CHOSEN, name].append(any_different(result, name))
        true = world.at(verdict.metric, _thresholds(world, result, verdict.best))
        outcomes[claims.COVERS_WINNER, verdict.metric].append(holds(*verdict.interval, true))
        errors.append(verdict.expected - true)
    yield from (share(*key, each) for key, each in outcomes.items())
    yield mean(claims.BIAS_ELSEWHERE, verdict.metric, errors)


def guarantees(
    world: Tagged, _: Sequence[str], runs: int, random: Generator, name: str, limit: float
) -> Iterator[Figure]:
    """It is missed if any label of either of two models misses it."""
    options = {"metrics": name, "optimize": OPPOSITE[name], "require": requirements({name: limit})}
    missed, found = [], []
    for _run in range(runs):
        result = cutline.evaluate(**world.draw(random, 2), **options, guarantee=True, resamples=2)
        short = [
            resolve(name)(*world.tables(_thresholds(world, result, model)))[
                [label for label, value in labels.items() if value is not None]
            ]
            < limit
            for model, labels in result.thresholds.items()
        ]
        missed.append(any(each.any() for each in short))
        found.append(sum(map(len, short)) / (2 * world.labels))
    yield share(claims.MISSED, name, missed)
    yield share(claims.FOUND, name, found)
