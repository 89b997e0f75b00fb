"""Claims that the rows decide whatever they can, with the standard method beside ours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

import cutline
from studies import claims
from studies.claims import Figure, holds, mean, median, share, sharpness
from studies.worlds import Binary, World

METHODS = "auto", "standard"


def _against_standard(name: str, found: Sequence[Sequence[bool]]) -> Iterator[Figure]:
    ours, standard = np.transpose(found)
    yield share(claims.DETECTED, name, ours.tolist())
    yield mean(claims.POWER_LOST, name, 1.0 * standard - ours)


def differences(
    world: World, names: Sequence[str], runs: int, random: Generator, **weaker: Any
) -> Iterator[Figure]:
    """The second model is that of a weaker world, on the same rows and with the same noise."""
    found = defaultdict(list)
    for seed in random.integers(2**62, size=runs):
        data, other = (
            each.draw(np.random.default_rng(seed), 2) for each in (world, replace(world, **weaker))
        )
        data[world.argument]["m1"] = other[world.argument]["m1"]
        given = data | world.fixed | {"metrics": names}
        pairs = [cutline.evaluate(**given, interval=each).comparisons[0] for each in METHODS]
        for name in names:
            found[name].append([pair.differences[name].p < 0.05 for pair in pairs])
    for name, each in found.items():
        yield from _against_standard(name, each)


def small_slice(
    world: Binary, names: Sequence[str], runs: int, random: Generator
) -> Iterator[Figure]:
    """In 4% of the rows, the positives score lower. The standard is one unadjusted test."""
    (name,), found = names, []
    for _ in range(runs):
        data = world.draw(random)
        small = random.random(world.rows) < 0.04
        data["scores"]["m0"] = data["scores"]["m0"] ** np.where(small & (data["truth"] > 0), 1.6, 1)
        given = data | world.fixed | {"metrics": name, "by": {"small": small}}
        results = (cutline.evaluate(**given, interval=each) for each in METHODS)
        ours, standard = (each.slices[0].models["m0"].gaps[name] for each in results)
        found.append([ours.p_adjusted < 0.05, standard.p < 0.05])
    yield from _against_standard(name, found)


def labelled_by_score(
    world: Binary, names: Sequence[str], runs: int, random: Generator
) -> Iterator[Figure]:
    """A few labels from each of four strata of the score. The top one is flagged."""
    beside = defaultdict(list)
    for _ in range(runs):
        data = world.draw(random)
        scores = data["scores"]["m0"]
        strata = np.split(scores.argsort(), (world.rows * np.array([0.8, 0.95, 0.99])).astype(int))
        labels = 100, 120, 130, 150
        rows = np.concatenate(
            [random.permutation(s)[:n] for s, n in zip(strata, labels, strict=True)]
        )
        weights = np.repeat(np.divide(list(map(len, strata)), labels), labels)
        given = {"truth": data["truth"][rows], "scores": {"m": scores[rows]}, "weights": weights}
        given |= {"threshold": (threshold := scores[strata[-1][0]]), "metrics": names}
        models = [cutline.evaluate(**given, interval=each).models["m"] for each in METHODS]
        for name in names:
            beside[name].append((*(m.metrics[name] for m in models), world.at(name, threshold)))
    for name, each in beside.items():
        yield share(claims.COVERS, name, [holds(own.low, own.high, true) for own, _, true in each])
        yield from sharpness(claims.SHARP, name, each)


def nearly_plain(
    world: Binary, names: Sequence[str], runs: int, random: Generator, design: str
) -> Iterator[Figure]:
    """With `design` "weights", they are within 1% of equal. With "clusters", each is one row."""
    changes, same = defaultdict(list), defaultdict(list)
    for _ in range(runs):
        given = world.draw(random, 1, worse=True) | world.fixed | {"metrics": names}
        near = {
            "weights": random.uniform(0.99, 1.01, world.rows),
            "clusters": np.arange(world.rows),
        }
        results = cutline.evaluate(**given), cutline.evaluate(**given | {design: near[design]})
        for name in names:
            gaps = [result.comparisons[0].differences[name] for result in results]
            own = [result.models["m0"].metrics[name] for result in results]
            same[name].append((gaps[0].p < 0.05) == (gaps[1].p < 0.05))
            for key, (plain, other) in {name: own, name + claims.DIFFERENCE: gaps}.items():
                if 0 < plain.high - plain.low < np.inf:
                    changes[key].append(
                        abs((other.high - other.low) / (plain.high - plain.low) - 1)
                    )
    yield from (median(claims.NEARLY_PLAIN, *each) for each in changes.items())
    yield from (share(claims.SAME_VERDICT, *each) for each in same.items())


def out_of_fold(
    world: Binary, names: Sequence[str], runs: int, random: Generator, features: int
) -> Iterator[Figure]:
    """Two ridge regressions in five folds, each on features of its own that are equally good."""
    different, fold = defaultdict(list), np.arange(world.rows) % 5
    for _ in range(runs):
        truth, scores = world.truth(random), {}
        for name in "ab":
            x = random.normal(size=(world.rows, features))
            x += truth[:, None] * world.shift / features**0.5
            scores[name] = np.empty(world.rows)
            for k in range(5):
                known, centre = x[fold != k], x[fold != k].mean(axis=0)
                spread = (known - centre).T @ (known - centre) + np.eye(features)
                slopes = np.linalg.solve(spread, (known - centre).T @ truth[fold != k])
                scores[name][fold == k] = (x[fold == k] - centre) @ slopes
        given = {"truth": truth, "scores": scores, "threshold": 0, "metrics": names}
        (pair,) = cutline.evaluate(**given, cross_validated=True).comparisons
        for name in names:
            different[name].append(pair.differences[name].p < 0.05)
    return (share(claims.DIFFERENT_RECIPES, *each) for each in different.items())


def planned(
    world: Binary, names: Sequence[str], runs: int, random: Generator, **goal: float
) -> Iterator[Figure]:
    """A study of the size that `plan` gives, for a `limit` or a `baseline` of AUC or of recall."""
    (name,), outcomes = names, list[bool]()
    paired = {"correlation": world.correlation} if "baseline" in goal else {}
    rows = cutline.plan(name, prevalence=world.shares[1], **goal, **paired).rows
    values = np.array([goal["value"], goal.get("baseline", 0.5)])[:, None]
    for _ in range(runs):
        truth = random.random(rows) < world.shares[1]
        if name == "roc_auc":
            shared, own = random.normal(size=rows), random.normal(size=(2, rows))
            noise = world.correlation**0.5 * shared + (1 - world.correlation) ** 0.5 * own
            shift = ndtri(values) * np.hypot(1, world.spread)
            a, b = np.where(truth, shift + world.spread * noise, noise)
        else:
            both = values.prod() + world.correlation * np.sqrt(np.prod(values * (1 - values)))
            luck, (first, second) = random.random(rows), values.ravel()
            a, b = 1.0 * (luck < first), 1.0 * ((luck < both) | (luck > 1 - second + both))
        given = {"truth": truth, "scores": {"a": a, "b": b}, "threshold": 0.5, "candidate": "a"}
        check = (
            {"baseline": "b", "margins": {name: 0}}
            if paired
            else {"require": f"{name}>={goal['limit']}"}
        )
        outcomes.append(bool(cutline.gate(**given, **check)))
    yield share(claims.PLANNED, name, outcomes)
