"""Everything that needs the rows of a two-class group, reduced to a few numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Counts
from cutline._core.metric import Metric
from cutline._decision.board import Key
from cutline._decision.dominance import Leads, observed_leads
from cutline._decision.plan import Plan, Requirement
from cutline._decision.redraw import Redrawn, redraw
from cutline._inference.bands import noise, recalls, shown_dominance, stations
from cutline._inference.intervals import Measured, percentiles
from cutline._inference.ranked import Balance
from cutline._inference.sample import Sample
from cutline._inference.scene import Scene
from cutline._inference.tables import Statistic, Tables
from cutline._types import Array

# Enough resampled thresholds to tell how much their choice adds to a slice's variance.
_WOBBLES = 100


class Setup(NamedTuple):
    """What is the same for every group."""

    plan: Plan
    balance: Balance
    names: list[str]
    scored: list[str]
    probabilities: list[str]
    """The models whose scores all lie between 0 and 1."""
    thresholds: dict[str, Any]
    """Of each model that has one; 1 for predicted labels."""
    chosen: dict[str, tuple[Requirement, ...]]
    """The models whose thresholds these rows chose, with the rule for choosing again."""
    rechosen: Mapping[str, Array] | None = None
    """For slices: the thresholds that the resamples of all the rows chose."""

    def only(self, names: list[str]) -> "Setup":
        """For a scene that holds just these models."""
        return self._replace(
            scored=[name for name in self.scored if name in names],
            probabilities=[name for name in self.probabilities if name in names],
            thresholds={k: v for k, v in self.thresholds.items() if k in names},
            chosen={k: v for k, v in self.chosen.items() if k in names},
        )

    def models(self, metric: Metric) -> list[str]:
        return list(self.thresholds) if metric.kind == "counts" else self.scored

    def statistic(self, metric: Metric) -> Statistic:
        """A count metric of one model's cells, or its difference from a pair's."""

        def single(cells: Array) -> Any:
            return metric.binary(*self.balance.counts(Counts(*cells)))

        def statistic(cells: Array) -> Any:
            if len(cells) == 4:
                return single(cells)
            first = cells[[0, 1, 4, 5]] + cells[[2, 3, 6, 7]]
            return single(first) - single(cells[:4] + cells[4:])

        return statistic


@dataclass
class Facts:
    """One group's."""

    sample: Sample
    tables: dict[Key, Tables] = field(default_factory=dict)
    ranking: dict[tuple[str, Key], tuple[float, ...]] = field(default_factory=dict)
    """By metric: the value, its variance, its degrees of freedom, and its cautious value."""
    halves: dict[str, Counts] = field(default_factory=dict)
    curves: dict[Key, tuple[Leads, str]] = field(default_factory=dict)
    noise: dict[Key, Array] = field(default_factory=dict)
    """How far apart chance may put a pair's ROC curves."""
    resampled: dict[tuple[str, Key], Measured] = field(default_factory=dict)
    wobbles: dict[Key, tuple[Array, Array]] = field(default_factory=dict)
    """A pair's tables at thresholds chosen again: by resamples of these rows, or of all rows."""
    bounds: dict[tuple[str, str], float] = field(default_factory=dict)
    """Under bins: by metric and model, how far the value can be from the exact one."""

    def absorb(self, other: "Facts", key: Key) -> None:
        """Take over what the other knows of one model, or of one pair."""
        for name in ("tables", "noise", "wobbles"):
            getattr(self, name).update({k: v for k, v in getattr(other, name).items() if k == key})
        self.ranking |= {k: v for k, v in other.ranking.items() if k[1] == key}
        self.resampled |= {k: v for k, v in other.resampled.items() if k[1] == key}
        self.halves |= other.halves if len(key) == 1 else {}


def singles_and_pairs(names: list[str]) -> tuple[list[Key], list[Key]]:
    return [(name,) for name in names], list(combinations(names, 2))


def gather(scene: Scene, setup: Setup) -> tuple[Facts, dict[str, Redrawn]]:
    """The facts, and the resamples if there was any call for them."""
    facts, plan = Facts(scene.sample), setup.plan
    singles, pairs = singles_and_pairs(list(setup.thresholds))
    for key in singles + pairs:
        facts.tables[key] = scene.tables({name: setup.thresholds[name] for name in key})
    for name in setup.probabilities:
        levels = scene.ranked[name].levels
        facts.halves[name] = levels.counts(levels.cut(0.5))
    for metric in plan.metrics:
        if metric.kind != "counts":
            _ranking(scene, setup, metric, facts)
    _curves(scene, setup, facts)

    redrawn = {}
    choose = setup.chosen if setup.rechosen is None else {}
    if choose or plan.bootstrap:
        ranking = [m for m in plan.metrics if m.kind != "counts" and plan.bootstrap]
        redrawn = redraw(scene, setup.thresholds, choose, ranking, setup.balance, plan)
    if plan.bootstrap:
        _percentiles(redrawn, setup, facts)
    if setup.chosen and pairs:
        moved = {name: _wobbled(scene, name, setup, redrawn) for name in setup.thresholds}
        facts.wobbles = {(a, b): (moved[a], moved[b]) for a, b in pairs}
    return facts, redrawn


def _wobbled(scene: Scene, name: str, setup: Setup, redrawn: dict[str, Redrawn]) -> Array:
    if setup.rechosen is None:
        return redrawn[name].chosen
    levels, again = scene.ranked[name].levels, setup.rechosen.get(name, np.empty(0))[:_WOBBLES]
    cuts = levels.cuts(again) if len(again) else [levels.cut(setup.thresholds[name])]
    return np.array(levels.counts(np.resize(cuts, _WOBBLES)))


def _ranking(scene: Scene, setup: Setup, metric: Metric, facts: Facts) -> None:
    sample, units = scene.sample, scene.sample.class_units[::-1]
    known = units.min() > 1 if metric.kind == "ranking" else sample.units > 1
    found = {n: scene.ranked[n].influence(metric, setup.balance, units) for n in setup.scored}
    for name, (value, influence) in found.items():
        spread = sample.spread(influence) if known else (math.nan, math.nan)
        cautious = scene.ranked[name].cautious(metric, setup.balance, sample, value)
        facts.ranking[metric.name, (name,)] = value, *spread, cautious
    for a, b in combinations(found, 2):
        spread = sample.spread(found[a][1] - found[b][1]) if known else (math.nan, math.nan)
        facts.ranking[metric.name, (a, b)] = found[a][0] - found[b][0], *spread, math.nan


def _curves(scene: Scene, setup: Setup, facts: Facts) -> None:
    sample = scene.sample
    if len(setup.scored) < 2 or not sample.class_rows.all():
        return
    walks = {name: stations(scene.ranked[name], sample.sizes[0]) for name in setup.scored}
    level = 1 - (1 - setup.plan.level) / math.comb(setup.plan.models, 2)
    heights = {name: recalls(scene.ranked[name].levels) for name in setup.scored}
    for a, b in combinations(setup.scored, 2):
        leads = observed_leads(scene.ranked[a].levels, scene.ranked[b].levels)
        facts.noise[a, b] = reach = noise(walks[a], walks[b], sample, level)
        facts.curves[a, b] = leads, shown_dominance(heights[a], heights[b], reach)


def _percentiles(redrawn: dict[str, Redrawn], setup: Setup, facts: Facts) -> None:
    for metric in setup.plan.metrics:
        statistic = setup.statistic(metric)
        singles, pairs = singles_and_pairs(setup.models(metric))
        values = {
            name: statistic(redrawn[name].fixed)
            if metric.kind == "counts"
            else redrawn[name].ranking[metric.name]
            for (name,) in singles
        }
        for key in singles + pairs:
            drawn = values[key[0]] - values[key[1]] if len(key) == 2 else values[key[0]]
            facts.resampled[metric.name, key] = percentiles(drawn, setup.plan.level)
