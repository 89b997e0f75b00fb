"""The default `evaluate` of three models: intervals, thresholds, ranges and comparisons."""

import time

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Row, costs, extra_megabytes, faster, job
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


@job("evaluate 3 models", sizes=[LARGE])
def evaluate_three(rows: int) -> list[Row]:
    """One round, which is also the check that both agree."""
    y, scores = three_models(rows)
    start = time.perf_counter()
    result = evaluate(truth=y, scores=scores)
    middle = time.perf_counter()
    aucs = [roc_auc_score(y, s) for s in scores.values()]
    end = time.perf_counter()
    ours = [result.models[name].metrics["roc_auc"].value for name in scores]
    np.testing.assert_allclose(ours, aucs, rtol=1e-9)
    return [Row("scikit-learn, 3 AUCs", 1000 * (middle - start), 1000 * (end - middle), faster(1))]


@job("evaluate 3 models, memory", sizes=[LARGE])
def evaluate_three_memory(rows: int) -> list[Row]:
    y, scores = three_models(rows)
    extra = extra_megabytes(lambda: evaluate(truth=y, scores=scores))
    return [Row("2 GB", extra, 2000, costs(1), "MB")]
