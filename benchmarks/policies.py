"""What abstention and recalibration add to the same call without them."""

import numpy as np
from scipy.special import softmax

from benchmarks._data import LARGE
from benchmarks._harness import Peer, Row, costs, job, race
from benchmarks.decisions import three_models
from cutline import evaluate


def _against_plain(data: dict, **option: object) -> list[Row]:
    plain = Peer("without it", lambda: evaluate(**data).rows, costs(2))
    return race(lambda: evaluate(**data, **option).rows, plain, rounds=3)


def _five_classes(rows: int) -> dict:
    random = np.random.default_rng(0)
    y = random.integers(5, size=rows)
    logits = (2 * random.normal(size=(rows, 5)) + 4 * np.eye(5)[y] for _ in "abc")
    models = {name: softmax(each, axis=1) for name, each in zip("abc", logits, strict=True)}
    return {"truth": y, "probabilities": models}


@job("calibrate 3 models", sizes=[LARGE // 1000, LARGE // 10])
def calibrate(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    return _against_plain({"truth": y, "scores": scores}, calibrate="logistic")


@job("calibrate 3 risk models", sizes=[LARGE // 10])
def calibrate_risks(rows: int) -> list[Row]:
    """Here the call without it also has metrics of probabilities."""
    y, scores = three_models(rows)
    return _against_plain({"truth": y, "scores": scores, "preset": "risk"}, calibrate="logistic")


@job("calibrate 3 models of 5 classes", sizes=[LARGE // 100])
def temperature(rows: int) -> list[Row]:
    return _against_plain(_five_classes(rows), calibrate="logistic")


@job("abstain, 3 models of 5 classes", sizes=[LARGE // 1000, LARGE // 10])
def abstain(rows: int) -> list[Row]:
    return _against_plain(_five_classes(rows), abstain="accuracy>=0.95", guarantee=True)
