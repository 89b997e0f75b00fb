"""Many models, and many labels."""

import time

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks._harness import Peer, Row, costs, extra_megabytes, job, race
from cutline import evaluate


@job("evaluate 1,000 models, 10,000 rows")
def thousand_models() -> list[Row]:
    random = np.random.default_rng(0)
    y, shared = random.random(10_000) < 0.2, random.normal(size=10_000)
    scores = {f"m{k}": shared + random.normal(y * (1.5 + k / 2000)) for k in range(1000)}
    hundred = dict(list(scores.items())[::10])
    evaluate(truth=y, scores={"m0": scores["m0"], "m1": scores["m1"]})
    start = time.perf_counter()
    extra = extra_megabytes(lambda: evaluate(truth=y, scores=scores))
    middle = time.perf_counter()
    evaluate(truth=y, scores=hundred)
    times = 1000 * (middle - start), 1000 * (time.perf_counter() - middle)
    return [Row("100 models", *times, costs(12)), Row("2 GB", extra, 2000, costs(1), "MB")]


@job("evaluate 100 labels, 100,000 rows")
def hundred_labels() -> list[Row]:
    random = np.random.default_rng(0)
    y = random.random((100_000, 100)) < np.geomspace(0.3, 0.005, 100)
    s = 1 / (1 + np.exp(2 - random.normal(2 * y)))

    def ours() -> list[float]:
        found = evaluate(truth=y, scores=s).models["scores"].metrics
        return [found["roc_auc"].value, found["average_precision"].value]

    def theirs() -> list[float]:
        return [roc_auc_score(y, s), average_precision_score(y, s)]

    return race(ours, Peer("scikit-learn, macro AUC and AP", theirs, costs(2)), rounds=2)
