"""A count metric that pools the tables of several views, as a value with influences."""

from typing import Any

import numpy as np

from cutline._inference.moments import Linearised, Support
from cutline._inference.sample import Sample
from cutline._inference.tables import Tables
from cutline._inference.unseen import OPTIMISM_FACTOR, Steps, typical_move
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric
from cutline._metrics.noise import gradient
from cutline._types import Array

# By cell: how a table changes with a hit turned miss, a miss turned hit, and a false alarm.
_ONE_ANSWER = np.array([[-1, 1, 0], [0, 0, 1], [1, -1, 0], [0, 0, -1]])[..., None]


class Pooled:
    """One model's tables under one metric's pool."""

    def __init__(self, sample: Sample, metric: CountMetric, outcomes: Array, tables: Tables):
        self._sample, self._metric, self._outcomes = sample, metric, outcomes
        self._pool, self._tables, self._unit = sample.task.pool(metric), tables, tables.unit
        self._terms = np.array(self._pool.terms(*tables.total))
        self._sums = self._terms.sum(axis=1, keepdims=True)
        self._value = float(self._pool.combine(*self._sums[:, 0]))

    def linearised(self, closed: Any = False) -> Linearised:
        """`closed` marks the views that can flag no row, seen or unseen."""
        design, total = self._sample.design, self._tables.total
        # An empty cell has no rows to be influential, and filling it may define a skipped class.
        slopes = np.where(total > 0, gradient(self._moved, total, self._unit), 0)
        influence, deleted = self._by_entry(slopes), self._deleted()
        # Where a row's deletion leaves no value, its influence has to do.
        deleted = np.where(np.isfinite(deleted), deleted, influence)
        mean, others = np.average(deleted, weights=design.total), 1 - 1 / design.rows
        optimism = -OPTIMISM_FACTOR * mean * self._sample.strata.totals.sum() * others
        return Linearised(
            value=self._value,
            optimism=optimism,
            steps=self._steps(closed),
            support=Support.of(design),
            influence=influence * design.sample_correction,
            jackknife=(deleted - mean) * others * design.sample_correction,
            luck=optimism / 2,
        )

    def _moved(self, cells: Array) -> Any:
        """The value when only each view's own table is changed."""
        rest = (self._sums - self._terms)[:, None]
        return self._pool.combine(*(rest + np.array(self._pool.terms(*cells))))

    def _by_entry(self, by_cell: Array) -> Array:
        """From what each cell of each view adds."""
        beyond = np.append((by_cell - by_cell[Cell.TN]).T, 0)
        return np.asarray(by_cell[Cell.TN].sum() + beyond[self._outcomes].sum(axis=0))

    def _deleted(self) -> Array:
        """For each entry: what the value loses without one of its rows, over that row's weight."""
        total, weights = self._tables.total, self._sample.design.row_weights
        row = np.where(total > 0, np.minimum(self._tables.square / total, total), 0)
        left = total[:, None] - np.eye(4)[..., None] * row
        left *= left > 1e-9 * total[:, None]
        lost = self._terms[:, None] - np.array(self._pool.terms(*left))
        terms = np.array([self._by_entry(np.where(total > 0, each / row, 0)) for each in lost])
        weight = 1.0 if weights is None else weights
        return np.asarray(
            (self._value - self._pool.combine(*(self._sums - weight * terms))) / weight
        )

    def _steps(self, closed: Any) -> Steps:
        """One changed answer moves a row in its own view, and in one of the others."""
        total = self._tables.total
        changed = np.maximum(total[:, None] + _ONE_ANSWER * self._unit[Cell.FN], 0)
        missed, found, alarmed = np.nan_to_num(self._moved(changed) - self._value)
        found, alarmed = np.where(closed, 0, [found, alarmed])
        moves = np.abs(np.where(total[Cell.TP] > 0, missed, found)) + np.abs(np.median(alarmed))
        support = total[Cell.TP] + total[Cell.FN]
        move = typical_move(support @ moves, support @ moves**2)
        return Steps.of(np.array([move, move]), self._value, self._metric.bounds)
