"""Metrics from predicted labels."""

import numpy as np
from sklearn.metrics import f1_score

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Peer, Row, faster, job, race
from cutline import Confusion


@job("f1", sizes=[LARGE])
def f1(rows: int) -> list[Row]:
    y, s = labels_and_scores(rows)
    p = (s >= 0.5).astype(np.int64)
    return race(
        lambda: Confusion.from_labels(y, p).metric("f1"),
        Peer("scikit-learn", lambda: f1_score(y, p), faster(50)),
    )
