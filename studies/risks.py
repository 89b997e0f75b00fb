"""Claims about risks: nearness to an ideal, the calibration band and the verdict on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from numpy.random import Generator
from scipy.special import expit, logit

import cutline
from studies import claims
from studies.claims import Claim, Figure, share
from studies.worlds import Binary


def calibration(
    world: Binary, _: Sequence[str], runs: int, random: Generator, off: float
) -> Iterator[Figure]:
    """The world's models are calibrated. Copies are moved `off` either way, and half as far."""
    name, outcomes = "calibration_intercept", defaultdict[tuple[Claim, str], list[bool]](list)
    for _run in range(runs):
        data = world.draw(random, 2)
        first, second = map(logit, data.pop("scores").values())
        own = cutline.evaluate(**data, scores=expit(first), preset="risk")
        table = own.table("calibration")
        held = (table["low"] <= table["risk"]) & (table["risk"] <= table["high"])
        outcomes[claims.BAND, "calibration"].append(bool(held.all()))
        outcomes[claims.MISCALIBRATED, "all"].append("miscalibrated" in own.verdict.text)
        models = {"under": expit(first - off), "over": expit(second + off)}
        rivals = cutline.evaluate(**data, scores=models, metrics=name, rank_by=name)
        outcomes[claims.DIFFERENT, name].append(len(rivals.verdict.contenders) == 1)
        for side in (1, -1):
            models = {"new": expit(first + side * off), "old": expit(second + off / 2)}
            roles = {"candidate": "new", "baseline": "old", "margins": {name: off / 2}}
            passed = cutline.gate(**data, scores=models, **roles).outcome == "pass"
            outcomes[claims.FALSE_PASS, f"{name}, side {side}"].append(passed)
    return (share(*key, each) for key, each in outcomes.items())
