"""Seeded inputs that the topics share."""

import numpy as np
from numpy.typing import NDArray

LARGE = 10_000_000
_CHUNK = 65_536


def labels_and_scores(
    rows: int, prevalence: float = 0.3
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return shuffled 0/1 labels and untied probabilities with an AUC near 0.76."""
    rng = np.random.default_rng(0)
    y_true, y_score = np.empty(rows, np.int64), np.empty(rows, np.float64)
    # In chunks: a full-size temporary would raise the peak that memory jobs measure from.
    for start in range(0, rows, _CHUNK):
        labels = y_true[start : start + _CHUNK]
        labels[:] = rng.random(len(labels)) < prevalence
        y_score[start : start + _CHUNK] = 1 / (1 + np.exp(0.5 - rng.normal(labels)))
    return y_true, y_score


def class_probabilities(rows: int, classes: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return labels, and a softmax that favours them. It is made in place, as above."""
    rng = np.random.default_rng(0)
    y_true, table = rng.integers(classes, size=rows), rng.standard_normal((rows, classes))
    table[np.arange(rows), y_true] += 3
    np.exp(table, out=table)
    table /= table.sum(axis=1, keepdims=True)
    return y_true, table
