"""Claims about abstention and recalibration. The truth is what a decision does to all rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.stats import binom

import cutline
from studies import claims
from studies.claims import Claim, Figure, holds, mean, share
from studies.fixed import RESAMPLES, any_different
from studies.worlds import Array, World


@cache
def _population(world: World) -> tuple[Array, Array, Array]:
    truth, output, weights = world.population(False)
    return truth, output, weights / weights.sum()


def fixed_sequence(right: Array, confidence: Array, limit: float, risk: float) -> float:
    """The share answered by exact binomial tests at each hundredth from the top tenth on."""
    hits, answered = right[np.argsort(-confidence)].cumsum(), 0.0
    for hundredths in range(10, 101):
        rows = len(right) * hundredths // 100
        if binom.sf(hits[rows - 1] - 1, rows, limit) > risk:
            break
        answered = hundredths / 100
    return answered


def abstention(
    world: World,
    _: Sequence[str],
    runs: int,
    random: Generator,
    limit: float,
    models: int,
    sure: bool,
) -> Iterator[Figure]:
    """Among equal models."""
    truth, output, weights = _population(world)
    right, confidence = output.argmax(axis=0) == truth, output.max(axis=0)
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    beyond = []
    for run in range(runs):
        data = world.draw(random, models)
        options = {"abstain": f"accuracy>={limit}", "resamples": RESAMPLES, "seed": run}
        result = cutline.evaluate(**data, **options, guarantee=sure)
        best, answered = result.verdict.best, 0.0
        if best is not None:
            review = result.models[best].review
            given = weights * (confidence >= review.low)
            true = {"accuracy": given @ right / given.sum(), "reviewed": 1 - given.sum()}
            for name, own in {"accuracy": review.accuracy, "reviewed": review.share}.items():
                outcomes[claims.COVERS_CHOSEN, name].append(holds(own.low, own.high, true[name]))
            answered = 1 - review.share.value
        if sure:
            outcomes[claims.MISSED, "accuracy"].append(
                best is not None and true["accuracy"] < limit
            )
        if models > 1 and all(model.review for model in result.models.values()):
            outcomes[claims.DIFFERENT_CHOSEN, "reviewed"].append(any_different(result, "reviewed"))
        elif models == 1 and sure and data["clusters"] is None and not world.design.labelling:
            scores = np.array(list(data[world.argument]["m0"].values()))
            marked = scores.argmax(axis=0) == data["truth"]
            beyond.append(answered - fixed_sequence(marked, scores.max(axis=0), limit, 0.05))
    yield from (share(*key, each) for key, each in outcomes.items())
    if beyond:
        yield mean(claims.ANSWERED, "reviewed", beyond)


def _losses(truth: Array, risks: Array, weights: Array) -> dict[str, float]:
    if risks.ndim == 1:
        own, squares = np.where(truth, risks, 1 - risks), (risks - truth) ** 2
    else:
        own = risks[np.arange(len(truth)), truth]
        squares = np.sum(risks**2, axis=1) - 2 * own + 1
    return {"brier": weights @ squares, "log_loss": -weights @ np.log(np.maximum(own, 1e-16))}


def recalibration(
    world: World, names: Sequence[str], runs: int, random: Generator
) -> Iterator[Figure]:
    """The models are overconfident. A run whose slope is refused is left out."""

    def overconfident(scores: Array) -> Array:
        return scores**2 / (
            np.sum(scores**2, 0) if scores.ndim > 1 else scores**2 + (1 - scores) ** 2
        )

    truth, output, weights = _population(world)
    shares = np.bincount(truth, weights)
    useless = _losses(
        truth, np.broadcast_to(shares[1] if output.ndim == 1 else shares, output.T.shape), weights
    )
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    for _ in range(runs):
        data = world.draw(random)
        own = data[world.argument]["m0"]
        own = overconfident(np.array(list(own.values())) if isinstance(own, dict) else own)
        data[world.argument] = {"m0": own if own.ndim == 1 else dict(enumerate(own))}
        try:
            result = cutline.evaluate(
                **data, calibrate="logistic", metrics=names, rank_by=names[0], **world.fixed
            )
        except cutline.InputError:
            continue
        true = _losses(truth, result.decision.predict_proba(overconfident(output).T), weights)
        for name in names:
            found = result.models["m0"].metrics[name]
            outcomes[claims.COVERS, name].append(holds(found.low, found.high, true[name]))
            if true[name] >= useless[name]:
                outcomes[claims.FLATTERED, name].append(found.high < useless[name])
    yield from (share(*key, each) for key, each in outcomes.items() if len(each) > runs / 10)
