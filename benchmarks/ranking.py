"""Metrics from scores. Everyone starts from the same unsorted arrays."""

import numpy as np
import scors
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Peer, Row, costs, extra_megabytes, faster, job, race
from cutline import Ranking

BATCHES = 10_000


@job("roc_auc", sizes=[LARGE])
def roc_auc(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    return race(
        lambda: Ranking.from_scores(y, s).metric("roc_auc"),
        Peer("scikit-learn", lambda: roc_auc_score(y, s), faster(20)),
        Peer("scors", lambda: scors.roc_auc(y, s), faster(4)),
        Peer("np.sort", lambda: np.sort(s), costs(1.5), same_value=False),
    )


@job("roc_auc memory", sizes=[LARGE])
def roc_auc_memory(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    extra = extra_megabytes(lambda: Ranking.from_scores(y, s).metric("roc_auc"))
    return [Row("the scores' bytes", extra, s.nbytes / 1e6, costs(1.5), "MB")]


@job("average_precision", sizes=[LARGE])
def average_precision(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    return race(
        lambda: Ranking.from_scores(y, s).metric("average_precision"),
        Peer("scikit-learn", lambda: average_precision_score(y, s), faster(15)),
        Peer("scors", lambda: scors.average_precision(y, s), faster()),
    )


@job(f"add {BATCHES:,} batches", sizes=[LARGE])
def add_batches(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    parts = list(map(Ranking.from_scores, np.array_split(y, BATCHES), np.array_split(s, BATCHES)))
    return race(
        lambda: sum(parts).metric("roc_auc"),
        Peer("one call", lambda: Ranking.from_scores(y, s).metric("roc_auc"), costs(4)),
    )


@job(f"build and add {BATCHES:,} batches", sizes=[LARGE])
def build_and_add_batches(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    ys, ss = np.array_split(y, BATCHES), np.array_split(s, BATCHES)
    return race(
        lambda: sum(map(Ranking.from_scores, ys, ss)).metric("roc_auc"),
        Peer("one call", lambda: Ranking.from_scores(y, s).metric("roc_auc"), costs(3)),
    )
