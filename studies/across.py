"""Claims about change over periods, differences between sites, and new rows against a decision."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, ndtr, ndtri

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, share
from studies.fixed import RESAMPLES

Outcomes = dict[tuple[Claim, str], list[bool]]


@dataclass(frozen=True)
class Parts:
    """Periods or sites of normal scores, each with its AUC. The risks are calibrated."""

    name: str
    aucs: tuple[float, ...]
    rows: tuple[int, ...] = (400,)
    prevalence: float = 0.3
    models: int = 1
    shift: float = 0.0
    """What is added to every score, and so throws the risks off."""
    clusters: int = 0
    """So many, of varied skill, which span the parts."""
    weighted: bool = False
    metrics = ()

    def __str__(self) -> str:
        rows = " or ".join(map(str, self.rows))
        return f"{len(self.aucs)} parts of {rows} rows, {self.prevalence:.0%} positive, {self.name}"

    def draw(self, random: Generator, aucs: Any = None) -> dict[str, Any]:
        part = np.arange(len(self.aucs)).repeat(np.resize(self.rows, len(self.aucs)))
        truth = random.random(len(part)) < self.prevalence
        apart = 2**0.5 * ndtri(self.aucs if aucs is None else aucs)[part]
        data = {"truth": truth, "by": {"part": part}, "scores": {}}
        if self.clusters:
            data["clusters"] = random.integers(self.clusters, size=len(part))
            apart = apart + random.normal(0, 0.4, self.clusters)[data["clusters"]]
        if self.weighted:
            data["weights"] = random.lognormal(0, 0.8, len(part))
        for k in range(self.models):
            x = random.normal(size=len(part)) + apart * truth + self.shift
            data["scores"][f"m{k}"] = self._risk(x)
        return data | {"resamples": RESAMPLES}

    def _risk(self, x: Any) -> Any:
        usual = 2**0.5 * ndtri(self.aucs[0])
        return expit(logit(self.prevalence) + usual * (x - usual / 2))

    def f1(self, threshold: float) -> float:
        """Of the first part, for a threshold on the risks."""
        apart = 2**0.5 * ndtri(self.aucs[0])
        x = (logit(threshold) - logit(self.prevalence)) / apart + apart / 2 - self.shift
        tp, fp = self.prevalence * ndtr(apart - x), (1 - self.prevalence) * ndtr(-x)
        return 2 * tp / (tp + fp + self.prevalence)


def _kinds(result: Any, kind: str) -> list[Any]:
    return [finding for finding in result.findings if finding.kind == kind]


def change(
    world: Parts,
    _: Sequence[str],
    runs: int,
    random: Generator,
    found: Claim | None,
    **options: Any,
) -> Iterator[Figure]:
    steps = np.flatnonzero(np.diff(world.aucs)) + 1
    outcomes: Outcomes = defaultdict(list)
    for _run in range(runs):
        data = world.draw(random)
        data["by"] = {"day": np.datetime64("2026-01-01") + data["by"]["part"]}
        changes = _kinds(cutline.evaluate(**data, **options), "change")
        of_auc = [each for each in changes if each.metric == "roc_auc" and each.estimate < 0]
        if found is None:
            outcomes[claims.CHANGE_INVENTED, "all"].append(bool(changes))
        elif found is claims.DATED:
            day = np.datetime64(of_auc[0].value if of_auc and not of_auc[0].until else None, "D")
            days = (day - np.datetime64("2026-01-01")).astype(int)
            outcomes[found, "roc_auc"].append(not np.isnat(day) and abs(days - steps[0]) <= 1)
        else:
            outcomes[found, "roc_auc"].append(bool(of_auc))
    yield from (share(*key, each) for key, each in outcomes.items())


def sites(
    world: Parts, _: Sequence[str], runs: int, random: Generator, spread: float, **options: Any
) -> Iterator[Figure]:
    """The logits of the sites' AUCs vary by `spread`."""
    outcomes: Outcomes = defaultdict(list)
    for _run in range(runs):
        *aucs, new = expit(logit(world.aucs[0]) + random.normal(0, spread, len(world.aucs) + 1))
        result = cutline.evaluate(**world.draw(random, aucs), **options)
        differing = _kinds(result, "heterogeneity")
        if not spread:
            outcomes[claims.SITES_INVENTED, "all"].append(bool(differing))
            outcomes[claims.GAP_FOUND, "all"].append(bool(_kinds(result, "gap")))
            outcomes[claims.SHORTFALL_INVENTED, "all"].append(bool(_kinds(result, "shortfall")))
        for each in (each for each in differing if spread and each.metric == "roc_auc"):
            outcomes[claims.NEW_SITE, "roc_auc"].append(holds(*each.value, new))
            mean = each.estimate
            outcomes[claims.COVERS, "pooled"].append(holds(mean.low, mean.high, world.aucs[0]))
    yield from (share(*key, each) for key, each in outcomes.items())


def confirmed(
    world: Parts, _: Sequence[str], runs: int, random: Generator, later: Parts, **options: Any
) -> Iterator[Figure]:
    outcomes: Outcomes = defaultdict(list)
    for _run in range(runs):
        decision = cutline.evaluate(**world.draw(random) | {"by": None}, **options).decision
        result = cutline.evaluate(**later.draw(random) | {"by": None}, decision=decision)
        if (later.aucs, later.shift) == (world.aucs, 0):
            outcomes[claims.SHORT_INVENTED, "all"].append(bool(_kinds(result, "below_expected")))
        for each in _kinds(result, "better_threshold") if later.shift else ():
            gain = later.f1(each.value) - later.f1(decision.threshold)
            outcomes[claims.BETTER, "f1"].append(gain > 0)
            outcomes[claims.COVERS_CHOSEN, "gain"].append(
                holds(each.estimate.low, each.estimate.high, gain)
            )
    yield from (share(*key, each) for key, each in outcomes.items())
