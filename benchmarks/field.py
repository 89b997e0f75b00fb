"""Many models, labels and classes."""

import time
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks._data import class_probabilities
from benchmarks._harness import Peer, Row, costs, extra_megabytes, faster, job, race
from benchmarks.decisions import aucs, bare_aucs
from cutline import evaluate


def field(models: int, rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    random = np.random.default_rng(0)
    y, shared = random.random(rows) < 0.2, random.normal(size=rows)
    return y, {f"m{k}": shared + random.normal(y * (1.5 + k / models / 2)) for k in range(models)}


@job("evaluate 100 models, 10,000 rows")
def hundred_models() -> list[Row]:
    y, scores = field(100, 10_000)
    return race(lambda: aucs(y, scores), bare_aucs(y, scores, costs(6)), rounds=3)


@job("evaluate 20 models in bins, 100,000 rows")
def models_in_bins() -> list[Row]:
    y, scores = field(20, 100_000)
    peer = Peer("without bins", lambda: aucs(y, scores), costs(3), same_value=False)
    return race(lambda: aucs(y, scores, bins=65_536), peer, rounds=2)


@job("evaluate 1,000 classes, 50,000 rows")
def thousand_classes() -> list[Row]:
    y, p = class_probabilities(50_000, 1000)

    def ours() -> float:
        result = evaluate(truth=y, probabilities=p, labels=list(range(1000)))
        return next(iter(result.models.values())).metrics["roc_auc"].value

    memory = Row(
        "the input", extra_megabytes(ours) + p.nbytes / 1e6, p.nbytes / 1e6, costs(3), "MB"
    )
    theirs = partial(roc_auc_score, y, p, multi_class="ovr")
    return [*race(ours, Peer("scikit-learn, one-vs-rest AUC", theirs, faster(4)), rounds=2), memory]


@job("evaluate 1,000 models, 10,000 rows")
def thousand_models() -> list[Row]:
    y, scores = field(1000, 10_000)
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


@job("evaluate 1,000 labels, memory, 2,000 rows")
def thousand_labels() -> list[Row]:
    random = np.random.default_rng(0)
    y = random.random((2000, 1000)) < 0.1
    s = 1 / (1 + np.exp(2 - random.normal(2 * y)))
    extra = extra_megabytes(lambda: evaluate(truth=y, scores=s))
    return [Row("400 MB", extra, 400, costs(1), "MB")]
