"""What the sample lacks: how heavy, and how harmful, a row that was never drawn may be.

A cell that shows no rows may still hold z² of them, by the score test. So every interval reaches
at least as far as that many rows would move its value. Such a row is taken to be one like those
observed, but of the other class, as a wrong label or a model's blind spot would make it.
"""

from typing import Any, NamedTuple

import numpy as np

from cutline._metrics.levels import NEGATIVE, POSITIVE
from cutline._types import Array

# z² at 95%. A metric that is far from linear is moved by this many rows, and scaled from there.
UNSEEN_ROWS = 3.841458820694124
# What a cell's own rows say about its weights is noisy. It is averaged with what the other cells
# suggest, as if that had been seen this many times.
PRIOR_ROWS = 5.0
# Resampling or deleting rows can only use those that were seen, and so shows about four fifths of
# a bias. Set by simulation.
OPTIMISM_FACTOR = 1.25
# Over many labels, noise averages out and bias does not, so an interval allows for this many times
# the optimism that is expected. Set by simulation.
POOLED_SLACK = 1.3


class Steps(NamedTuple):
    """How far one unseen row moves a value, on average over `UNSEEN_ROWS` of them."""

    down: Any
    up: Any

    @classmethod
    def of(cls, moves: Array, value: float, bounds: tuple[float, float]) -> "Steps":
        """From the moves of a first row."""
        rooms = np.array([value - bounds[0], bounds[1] - value])
        return cls(*saturated(UNSEEN_ROWS * moves, rooms) / UNSEEN_ROWS)


def typical_move(first: Any, second: Any) -> Any:
    """From the sums of some rows' effects and of their squares: the effect of a row that is drawn
    in proportion to its effect, as those that explain a shortfall would be."""
    return np.where(first > 0, second / np.where(first > 0, first, 1), 0.0)


def unseen_move(sums: Array, heavy: float) -> Any:
    """From the sums of effects to the powers 0, 1 and 2, along the last axis: the mean effect among
    equal rows, and the typical one among `heavy` ones, whose effects span orders of magnitude.
    """
    moves = typical_move(sums[..., :2], sums[..., 1:])
    return (1 - heavy) * moves[..., 0] + heavy * moves[..., 1]


def saturated(reach: Any, room: Any) -> Any:
    """Each further row moves a value less, as it nears a bound that is `room` away."""
    return np.where(room > 0, reach / (1 + reach / room), 0.0)


def weight_ratio(lightest: Any, totals: Any, squares: Any) -> Any:
    """How many times a positive outweighs a negative of the same score. Each argument is by side.

    Where rows were sampled by class, the sides' lightest rows differ as their typical rows do.
    Where by score, only the typical rows differ, and where at random, only the lightest may.
    """
    typical = squares[POSITIVE] / totals[POSITIVE] / (squares[NEGATIVE] / totals[NEGATIVE])
    least = lightest[POSITIVE] / lightest[NEGATIVE]
    ratio = np.median([np.ones_like(least), least, typical], axis=0)
    # Chance alone can give a ratio this near 1.
    return np.where(np.abs(np.log(ratio)) > np.log(1.5), ratio, 1.0)


def unit_weights(total: Array, square: Array, ratio: Any) -> Array:
    """For each cell of some tables, the weight at which equal rows would give it its variance.

    The rows that a cell lacks are judged by the other side's rows with the same predictions.
    """
    shape = (-1, 2, *total.shape[1:])
    total, square = total.reshape(shape), square.reshape(shape)
    totals, squares = total.sum(axis=0), square.sum(axis=0)
    usual = np.where(totals > 0, squares / totals, squares.sum(axis=0) / totals.sum(axis=0))
    scale = np.array([ratio, 1 / ratio])
    rows, seen = np.nan_to_num(total**2 / square).sum(axis=1, keepdims=True), square / total
    # The more rows have these predictions, the less those that have others say about them.
    doubt = 1 / (1 + rows)
    opposite = np.where(total[:, ::-1] > 0, seen[:, ::-1] * scale, np.where(total > 0, seen, usual))
    opposite = opposite ** (1 - doubt) * usual**doubt
    unit = (square + PRIOR_ROWS * opposite**2) / (total + PRIOR_ROWS * opposite)
    return np.asarray(unit.reshape(-1, *shape[2:]))
