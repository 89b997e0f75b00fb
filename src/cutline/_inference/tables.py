"""Uncertainty for count metrics. All rows in a cell have one influence: the formula's gradient."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._core.confusion import Cells
from cutline._core.metric import Rate
from cutline._inference.intervals import Measured, p_value, quantile, wilson
from cutline._inference.sample import Sample, freedom
from cutline._kernels.counting import count_pairs, tally
from cutline._types import Array

Statistic = Callable[[Array], Array]
"""A function of cell totals, which run along the first axis."""

# What a cell's own rows say about its weights, and a few errors about their clustering, is noisy.
# Each is averaged with what the whole class suggests, as if that had been seen this many times.
_PRIOR_ROWS, _PRIOR_ERRORS = 5.0, 0.5
_STEPS = 12


class Tables(NamedTuple):
    """Stacked tables, with the cells along the first axis. Even cells hold positives.

    One model's cells are tp, fp, fn, tn. A pair's eight are the second model's four among the rows
    that the first flags, and then among those that it does not.
    """

    total: Array
    square: Array
    units: Array
    cross: Array | None
    """With clusters: for each two cells, the sum over clusters of the product of their totals."""

    @classmethod
    def of(cls, sample: Sample, cell: Array, size: int) -> "Tables":
        total = tally(cell, sample.total, size)
        square = total if sample.square is sample.total else tally(cell, sample.square, size)
        cross = None
        if sample.cluster is not None:
            index = sample.cluster * np.int64(size) + cell
            each = np.bincount(index, sample.total, sample.units * size).reshape(-1, size)
            cross = np.einsum("gi,gj->ij", each, each, dtype=np.float64)
        return cls(total, square, np.asarray(sample.units), cross)

    @classmethod
    def of_classes(cls, sample: Sample, predicted: Array) -> "Tables":
        """Each class's table against the rest."""
        classes = sample.classes
        total, square = (
            np.array(Cells(*count_pairs(sample.truth, predicted, w, classes)).one_vs_rest(classes))
            for w in (sample.total, sample.square)
        )
        cross = None if sample.cluster is None else _class_cross(sample, predicted, classes)
        return cls(total, square, np.full(classes, sample.units), cross)

    @classmethod
    def stack(cls, tables: Sequence["Tables"]) -> "Tables":
        """Along a new last axis."""
        parts: list[Any] = [
            None if each[0] is None else np.stack(each, axis=-1)
            for each in zip(*tables, strict=True)
        ]
        return cls(*parts)

    def by_class(self, values: Array) -> Array:
        """For each cell, the sum of the values over its class."""
        sums = np.stack([values[0::2].sum(axis=0), values[1::2].sum(axis=0)])
        return np.concatenate([sums] * (len(values) // 2))

    def row_weights(self) -> Array:
        """For each cell, the weight at which equal rows would give it the same variance."""
        overall = self.square.sum(axis=0) / self.total.sum(axis=0)
        total = self.by_class(self.total)
        usual = np.where(total > 0, self.by_class(self.square) / total, overall)
        prior = _PRIOR_ROWS * usual
        return np.asarray((self.square + prior * usual) / (self.total + prior))


def _class_cross(sample: Sample, predicted: Array, classes: int) -> Array:
    """`Tables.cross` for every class, in time that grows with the rows and not the classes."""
    assert sample.cluster is not None
    weights = np.ones(len(predicted)) if sample.total is None else sample.total
    hit, base = sample.truth == predicted, sample.cluster * np.int64(classes)
    keys, index = np.unique([base + sample.truth, base + predicted], return_inverse=True)
    (as_truth, as_predicted), size = index.reshape(2, -1), len(keys)
    whole = np.bincount(sample.cluster, weights)
    parts = [
        np.bincount(as_truth, weights * hit, size),
        np.bincount(as_predicted, weights * ~hit, size),
        np.bincount(as_truth, weights * ~hit, size),
    ]
    whole_here, label = whole[keys // classes], keys % classes
    parts.append(whole_here - sum(parts))
    cross = np.array([[np.bincount(label, a * b, classes) for b in parts] for a in parts])
    # A cluster with no row of a class, true or predicted, is all true negatives for it.
    cross[3, 3] += np.sum(whole**2) - np.bincount(label, whole_here**2, classes)
    return cross


def gradient(statistic: Statistic, total: Array, unit: Any) -> Array:
    """By central differences, so that a formula needs no derivative written for it."""
    size = len(total)
    up = 1e-4 * (total + unit)
    down = np.minimum(up, total / 2)
    moves = np.eye(size).reshape(size, size, *[1] * (total.ndim - 1))
    values = statistic(total[:, None] + np.concatenate([moves * up, -moves * down], axis=1))
    return np.asarray((values[:size] - values[size:]) / (up + down))


def measure(
    statistic: Statistic,
    tables: Tables,
    level: float,
    rate: Rate | None = None,
) -> Measured:
    """The statistic's value, error, score interval and, were it a difference, p-value.

    `rate` gives the cells that count for and against, if the statistic is such a share.
    """
    total, square, units, cross = tables
    unit, value = tables.row_weights(), statistic(total)
    slope = np.where(total > 0, gradient(statistic, total, unit), 0)
    variance = np.sum(square * slope**2, axis=0)
    fourth = np.sum(square * unit**2 * slope**4, axis=0)
    known, z = freedom(variance, fourth, units), quantile(level)
    if cross is not None:
        clustered = np.maximum(np.einsum("i...,ij...,j...->...", slope, cross, slope), 0)
        errors = np.nan_to_num(variance**2 / fourth)
        inflation, clusters = _clustering(statistic, tables, unit, clustered / variance, errors)
        variance, known = clustered, np.minimum(known, clusters)
        z = quantile(level, clusters) * np.sqrt(inflation)
    se = np.sqrt(variance * units / (units - 1))
    if rate is None:
        low, high = _score_interval(statistic, total, unit, z)
    else:
        hits, misses = (total[list(cells)].sum(axis=0) for cells in rate)
        hit_unit, miss_unit = (_mean_unit(total, unit, list(cells)) for cells in rate)
        size = (hits + misses) / (hit_unit * (1 - value) + miss_unit * value)
        low, high = wilson(value, size, z)
    return Measured(
        value, se, low, high, "score" if rate is None else "wilson", p_value(value, se, known)
    )


def _mean_unit(total: Array, unit: Array, cells: list[int]) -> Array:
    share = total[cells] + 1e-9 * unit[cells]
    return np.asarray(np.sum(share * unit[cells], axis=0) / share.sum(axis=0))


def _clustering(
    statistic: Statistic, tables: Tables, unit: Array, observed: Array, errors: Array
) -> tuple[Array, Array]:
    """How many times clusters multiply the variance, and the degrees of freedom that they leave."""
    assert tables.cross is not None
    # Half a row in every cell, so that a perfect score still shows which classes matter.
    smooth = tables.total + unit / 2 * (tables.by_class(tables.total) > 0)
    share = tables.by_class(smooth * unit * gradient(statistic, smooth, unit) ** 2)[:2]
    share = np.nan_to_num(share / share.sum(axis=0), nan=0.5)
    products = np.stack([tables.cross[k::2, k::2].sum(axis=(0, 1)) for k in (0, 1)])
    matters = (share > 1e-9) & (products > 0)
    clusters = tables.by_class(tables.total)[:2] ** 2 / products
    worst = np.sum(share * products / tables.by_class(tables.square)[:2], axis=0, where=matters)
    inflation = (errors * np.nan_to_num(observed) + _PRIOR_ERRORS * worst) / (
        errors + _PRIOR_ERRORS
    )
    known = 1 / np.sum(share**2 / np.maximum(clusters - 1, 0), axis=0, where=matters)
    return np.maximum(inflation, 1), np.where(
        known > 1e-6, np.clip(known, 1, tables.units - 1), np.nan
    )


def _score_interval(statistic: Statistic, total: Array, unit: Array, z: Any) -> Array:
    """The least and greatest value over the tables that a score test would not reject.

    Each end is a table `mean` that lies z standard errors, its own, from the observed one along
    the statistic's gradient there. For a rate this is Wilson's interval. It stays in range, has
    width at a perfect score, and does not depend on the scale that the formula is written in.
    """
    seen, unit = (total / unit)[:, None], unit[:, None]
    reach = np.array([-1.0, 1.0]).reshape(2, *[1] * (total.ndim - 1)) * z
    mean = np.concatenate([seen + 0.5] * 2, axis=1)
    for _ in range(_STEPS):
        pull = np.sqrt(mean) * unit * gradient(statistic, mean * unit, unit)
        move = reach * pull / np.maximum(np.sqrt(np.sum(pull**2, axis=0)), 1e-300)
        # Solves end = seen + move * sqrt(end), which cannot go below zero.
        end = (move + np.sqrt(move**2 + 4 * seen)) ** 2 / 4
        mean = (mean + 3 * end) / 4
    return statistic((end + 1e-12) * unit)
