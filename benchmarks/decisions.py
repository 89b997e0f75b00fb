"""The default `evaluate` of three models: intervals, thresholds, ranges and comparisons."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Peer, Row, Target, costs, extra_megabytes, faster, job, race
from cutline import evaluate

_CHUNK = 65_536
_TIMES_FASTER = {LARGE // 100: 1.2, LARGE // 10: 4, LARGE: 8}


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


def aucs(y: np.ndarray, scores: dict[str, np.ndarray], **options: object) -> list[float]:
    models = evaluate(truth=y, scores=scores, **options).models
    return [models[name].metrics["roc_auc"].value for name in scores]


def bare_aucs(y: np.ndarray, scores: dict[str, np.ndarray], target: Target) -> Peer:
    name = f"scikit-learn, {len(scores)} AUCs"
    return Peer(name, lambda: [roc_auc_score(y, s) for s in scores.values()], target)


@job("evaluate 3 models", sizes=list(_TIMES_FASTER))
def evaluate_three(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    peer = bare_aucs(y, scores, faster(_TIMES_FASTER[rows]))
    return race(lambda: aucs(y, scores), peer, rounds=2 if rows == LARGE else 5)


@job("evaluate 3 models in 100,000 clusters", sizes=[LARGE // 10])
def in_clusters(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    clusters = np.random.default_rng(2).integers(100_000, size=rows)
    return race(lambda: aucs(y, scores, clusters=clusters), bare_aucs(y, scores, costs(1)))


@job("evaluate 3 models in 1,000 slices", sizes=[LARGE // 10])
def in_slices(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    by = {"group": np.random.default_rng(2).integers(1000, size=rows)}
    warnings.filterwarnings("ignore", "'group' makes")
    return race(lambda: aucs(y, scores, by=by), bare_aucs(y, scores, costs(1.5)), rounds=2)


def few_labels(rows: int, helper: str) -> list[Row]:
    (y, scores), random = three_models(rows), np.random.default_rng(2)
    truth = np.where(random.permutation(rows) < 1000, y, np.nan)
    helpers = {
        "judge": np.where(random.random(rows) < 0.9, y, 1 - y),
        "strata": {"flagged": scores["a"] > 0.5},
    }
    peer = replace(bare_aucs(y, scores, costs(0.5)), same_value=False)
    return race(lambda: aucs(truth, scores, **{helper: helpers[helper]}), peer)


for _helper in ("judge", "strata"):
    job(f"evaluate with {_helper}, 1,000 labelled", [LARGE // 10])(
        partial(few_labels, helper=_helper)
    )


@job("evaluate 3 models, memory", sizes=[LARGE])
def evaluate_three_memory(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    extra = extra_megabytes(lambda: evaluate(truth=y, scores=scores))
    return [Row("1 GB", extra, 1000, costs(1), "MB")]
