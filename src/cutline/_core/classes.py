"""Scoring many classes from their probabilities, each against the rest."""

import numpy as np

from cutline._core import formulas
from cutline._core.levels import Levels
from cutline._core.metric import Metric
from cutline._kernels import label_loops
from cutline._kernels.sorting import distinct
from cutline._types import Array


def row_levels(scores: Array, flags: Array, weights: Array | None) -> tuple[Levels, Array]:
    """The levels of some rows, and each row's level."""
    values, level = distinct(scores)
    return count_levels(values, level, flags, weights), level


def count_levels(scores: Array, level: Array, flags: Array, weights: Array | None) -> Levels:
    """The levels of rows that already know theirs."""
    totals = np.zeros((len(scores), 2))
    label_loops.add_pairs(level, flags.astype(np.int32), weights, totals)
    return Levels(scores, totals[:, 1], totals[:, 0])


def row_losses(metric: Metric, probabilities: Array, truth: Array) -> Array:
    """Each row's loss. Brier's adds up over the classes, as in his paper, so it reaches 2."""
    given = probabilities[truth, np.arange(len(truth))].astype(np.float64)
    if metric.formula is formulas.log_loss.formula:
        return np.asarray(formulas.surprise(given))
    squares = np.einsum("kn,kn->n", probabilities, probabilities, dtype=np.float64)
    return np.asarray(squares - given**2 + formulas.squared_error(given))
