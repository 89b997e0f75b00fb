"""The default `evaluate` of three models: intervals, thresholds, ranges and comparisons."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Peer, Row, Target, costs, extra_megabytes, faster, job, race
from cutline import evaluate

_CHUNK = 65_536


def three_models(rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The others are the first with noise added to its logits."""
    y, s = labels_and_scores(rows)
    random, scores = np.random.default_rng(1), {"a": s, "b": s.copy(), "c": s.copy()}
    # In chunks, so as not to raise the peak that the memory job measures from.
    for name, deviation in (("b", 0.3), ("c", 0.6)):
        for start in range(0, rows, _CHUNK):
            part = scores[name][start : start + _CHUNK]
            part /= part + (1 - part) * np.exp(random.normal(0, deviation, len(part)))
    evaluate(truth=y[:1000], scores={"a": s[:1000]})  # so that imports are not counted
    return y, scores


def aucs(y: np.ndarray, scores: dict[str, np.ndarray], **options: int) -> list[float]:
    models = evaluate(truth=y, scores=scores, **options).models
    return [models[name].metrics["roc_auc"].value for name in scores]


def bare_aucs(y: np.ndarray, scores: dict[str, np.ndarray], target: Target) -> Peer:
    name = f"scikit-learn, {len(scores)} AUCs"
    return Peer(name, lambda: [roc_auc_score(y, s) for s in scores.values()], target)


@job("evaluate 3 models", sizes=[LARGE // 10, LARGE])
def evaluate_three(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    ratio, rounds = (5, 2) if rows == LARGE else (2, 5)
    return race(lambda: aucs(y, scores), bare_aucs(y, scores, faster(ratio)), rounds=rounds)


@job("evaluate 3 models, memory", sizes=[LARGE])
def evaluate_three_memory(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    extra = extra_megabytes(lambda: evaluate(truth=y, scores=scores))
    return [Row("1 GB", extra, 1000, costs(1), "MB")]
