"""Intervals and paired tests, all through `evaluate`."""

from dataclasses import replace

import numpy as np
from MLstatkit import Delong_test
from sklearn.metrics import roc_auc_score

from benchmarks._data import labels_and_scores
from benchmarks._harness import Peer, Row, costs, extra_megabytes, faster, job, race
from cutline import evaluate

RESAMPLES, LOOPED = 1000, 25
AUC_ONLY = {"metrics": "roc_auc", "threshold": 0.5}


def two_models(rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The second model is the first with noise added to its logits."""
    y, s = labels_and_scores(rows)
    noise = np.random.default_rng(1).normal(0, 0.5, rows)
    return y, {"a": s, "b": s / (s + (1 - s) * np.exp(noise))}


def bootstrap(y: np.ndarray, s: np.ndarray, resamples: int) -> float:
    result = evaluate(
        truth=y, scores={"m": s}, interval="bootstrap", resamples=resamples, **AUC_ONLY
    )
    return result.models["m"].metrics["roc_auc"].se


def delong_error(y: np.ndarray, s: np.ndarray) -> float:
    """From its definition, for scores without ties."""
    pos, neg = np.sort(s[y == 1]), np.sort(s[y == 0])
    placements = neg.searchsorted(pos) / len(neg), pos.searchsorted(neg) / len(pos)
    return sum(each.var(ddof=1) / len(each) for each in placements) ** 0.5


@job("paired AUC test", sizes=[1_000_000])
def paired_auc(rows: int) -> list[Row]:
    y, scores = two_models(rows)

    def z() -> float:
        gap = evaluate(truth=y, scores=scores, **AUC_ONLY).comparisons[0].differences["roc_auc"]
        return -gap.value / gap.se

    peer = Peer("MLstatkit", lambda: Delong_test(y, scores["a"], scores["b"])[0], faster(15))
    return race(z, peer, rounds=3)


@job(f"{RESAMPLES:,} bundled resamples of AUC", sizes=[100_000])
def bootstrap_auc(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)

    def loop() -> float:
        random = np.random.default_rng(0)
        picks = (random.integers(rows, size=rows) for _ in range(LOOPED))
        return np.std([roc_auc_score(y[pick], s[pick]) for pick in picks], ddof=1)

    # The loop's few resamples could not check a standard error, so DeLong's does, which is what an
    # endless loop would give at this size. Drawing the bundles adds 2.2% of noise to ours.
    np.testing.assert_allclose(bootstrap(y, s, 20 * RESAMPLES), delong_error(y, s), rtol=0.07)
    scale = RESAMPLES // LOOPED
    name = f"scikit-learn loop, {LOOPED} resamples timed × {scale}"
    peer = Peer(name, loop, faster(50), same_value=False)
    (row,) = race(lambda: bootstrap(y, s, RESAMPLES), peer, rounds=3)
    return [replace(row, theirs=row.theirs * scale)]


@job(f"{10 * RESAMPLES:,} resamples of AUC, memory", sizes=[100_000])
def bootstrap_memory(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    evaluate(truth=y[:100], scores={"m": s[:100]})  # so that imports are not counted
    few = extra_megabytes(lambda: bootstrap(y, s, RESAMPLES))
    # A peak never falls, so the second reading is what the longer run adds to the first.
    many = few + extra_megabytes(lambda: bootstrap(y, s, 10 * RESAMPLES))
    return [Row(f"{RESAMPLES:,} resamples", many, few, costs(1.2), "MB")]
