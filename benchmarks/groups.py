"""Gaps between slices, and the search for weak ones."""

import time

import numpy as np
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from benchmarks._data import labels_and_scores
from benchmarks._harness import Row, best_of, costs, faster, job
from cutline import evaluate

_TIMED_RESAMPLES = 10


def _milliseconds(call) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


@job("gaps of 20 groups, 100,000 rows")
def gaps() -> list[Row]:
    from fairlearn.metrics import MetricFrame

    y, s = labels_and_scores(100_000)
    group = np.random.default_rng(1).integers(20, size=len(y))
    metrics = {"recall": recall_score, "precision": precision_score}

    def ours():
        return evaluate(truth=y, scores=s, threshold=0.5, metrics=list(metrics), by={"g": group})

    def theirs(resamples: int | None):
        drawn = {"n_boot": resamples, "ci_quantiles": [0.025, 0.975]} if resamples else {}
        return MetricFrame(
            metrics=metrics, y_true=y, y_pred=s >= 0.5, sensitive_features=group, **drawn
        )

    recalls = [each.models["scores"].metrics["recall"].value for each in ours().slices]
    np.testing.assert_allclose(recalls, theirs(None).by_group["recall"], rtol=1e-9)
    once, drawn = (_milliseconds(lambda n=n: theirs(n)) for n in (None, _TIMED_RESAMPLES))
    scaled = once + (drawn - once) * 1000 / _TIMED_RESAMPLES
    name = f"Fairlearn, {_TIMED_RESAMPLES} of 1,000 resamples timed"
    return [Row(name, best_of([lambda: _milliseconds(ours)], 3)[0], scaled, faster(200))]


@job("search 20 columns, 1,000,000 rows")
def search() -> list[Row]:
    (y, s), random = labels_and_scores(1_000_000), np.random.default_rng(1)
    columns = {f"x{k}": random.normal(size=len(y)) for k in range(10)}
    columns |= {f"c{k}": random.choice(list("abcdef"), len(y)) for k in range(10)}
    for k in range(3):
        weak = (columns[f"x{k}"] > 0.8) & (columns[f"c{k}"] == "a")
        s[weak] = random.permutation(s[weak])
    calls = [
        lambda: evaluate(truth=y, scores=s, search=columns),
        lambda: evaluate(truth=y, scores=s),
        lambda: roc_auc_score(y, s),
    ]
    assert len(calls[0]().weak_slices) == 3
    searched, plain, auc = best_of([lambda call=call: _milliseconds(call) for call in calls], 3)
    return [Row("scikit-learn, one AUC", searched - plain, auc, costs(5))]
