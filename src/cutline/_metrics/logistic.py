"""Logistic regression on levels, by Newton's method."""

from typing import Any

import numpy as np

from cutline._metrics.areas import EPSILON
from cutline._types import Array

_STEPS = 100


def logit(probability: Any) -> Any:
    """Finite, as in the log loss."""
    p = np.clip(np.asarray(probability, np.float64), EPSILON, 1 - EPSILON)
    return np.log(p / (1 - p))


def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


def information(rows: Array, log_odds: Array, columns: Array) -> Array:
    spread = rows * expit(log_odds) * expit(-log_odds)
    return np.asarray((columns * spread[..., None, :]) @ columns.T)


def fit(pos: Array, neg: Array, columns: Array, offset: Any = 0.0, ridge: Any = 0.0) -> Array:
    """The coefficient of each column, for each of a stack; NaN where they do not settle.

    `ridge` is the precision of a normal prior at 0, for each coefficient.
    """
    shape = *pos.shape[:-1], len(columns)
    found, step, least = np.zeros(shape), np.zeros(shape), np.full((*shape[:-1], 1), np.inf)
    prior, rows = ridge * np.eye(len(columns)), pos + neg
    for _ in range(_STEPS):
        trial = found + step
        log_odds = offset + trial @ columns
        missed = np.logaddexp(0, -log_odds)
        loss = np.sum(rows * missed + neg * log_odds, axis=-1, keepdims=True)
        loss += np.sum(ridge * trial**2, axis=-1, keepdims=True) / 2
        score = (pos * expit(-log_odds) - neg * expit(log_odds)) @ columns.T - ridge * trial
        inverse = np.linalg.pinv(np.nan_to_num(information(rows, log_odds, columns)) + prior)
        newton = (inverse @ score[..., None])[..., 0]
        newton /= np.maximum(np.abs(newton).max(axis=-1, keepdims=True) / 10, 1)
        # A step that overshoots is halved.
        better = loss <= least * (1 + 1e-12)
        found, least = np.where(better, trial, found), np.where(better, loss, least)
        step = np.where(better, newton, step / 2)
        if not (moving := np.abs(step) > 1e-9 * (1 + np.abs(found))).any():
            break
    return np.where(moving.any(axis=-1, keepdims=True), np.nan, found + step)
