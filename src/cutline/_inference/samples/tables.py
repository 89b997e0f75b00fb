"""Counting entries into two-by-two tables, alone and in pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutline._inference.contrast import NO_PAIRS, Pairs
from cutline._inference.samples.design import BLOCK, Design
from cutline._inference.samples.unseen import unit_weights, weight_ratio
from cutline._kernels.counting import count_pairs, tally
from cutline._metrics.levels import NEGATIVE, POSITIVE, Cell, Counts
from cutline._types import Array

# With a bit for the side, this many models' answers fit in a byte.
_PACKED = 7
_ANSWERS = 1 << 21


class Tables(NamedTuple):
    """A table for each claim: cells run along the first axis, and claims along the last.

    One model's cells are those of `Cell`. A pair's eight are the second model's four among the rows
    that the first flags, and then among those that it does not.
    """

    total: Array
    square: Array
    units: Array
    survey_degrees: Array
    ratio: Array
    """How many times a positive outweighs a negative of the same score."""
    cross: Array | None
    """With clusters: for each two of the models' own cells, the sum of their totals' products.
    The first axis has them without and with the clusters' leverage."""

    @property
    def unit(self) -> Array:
        return unit_weights(self.total, self.square, self.ratio)


def by_side(cells: Array) -> Array:
    """The sums over the positives' cells, and over the negatives'."""
    return np.asarray(cells.reshape(-1, 2, *cells.shape[1:]).sum(axis=0))


def side_weight_ratio(design: Design, side: Array) -> float:
    """In strata, an unseen row weighs what its stratum does, whatever its class."""
    if design.strata or design.weights is None or (weights := design.row_weights) is None:
        return 1.0
    lightest = [weights.min(where=side == k, initial=np.inf) for k in (POSITIVE, NEGATIVE)]
    return float(weight_ratio(np.array(lightest), *(tally(side, w, 2) for w in design.weights)))


def model_tables(
    design: Design, side: Array, flagged: Sequence[Array], pairs: Pairs = NO_PAIRS
) -> tuple[Tables, Tables]:
    """For one view: each model's table, and each pair's."""
    models, (a, b) = np.arange(len(flagged)), pairs
    total = _joint(side, flagged, design.total)
    square = total if design.weights is None else _joint(side, flagged, design.square)
    own_cross = pair_cross = None
    constants = design.units, design.survey_degrees, side_weight_ratio(design, side)
    if design.cluster is not None:
        first, size = 4 * design.cluster.astype(np.int64) + side, 4 * design.units
        each_cluster = [np.bincount(first + 2 * ~each, design.total, size) for each in flagged]
        cells = np.concatenate([each.reshape(-1, 4).T for each in each_cluster], dtype=np.float64)
        products = np.array([each @ each.T for each in (cells, cells * design.deletion)])
        own = np.arange(len(cells)).reshape(-1, 4).T
        both = np.concatenate([own[:, a], own[:, b]])
        own_cross, pair_cross = (products[:, each[:, None], each] for each in (own, both))

    def tables(
        first: Array, second: Array, cells: slice | list[int], cross: Array | None
    ) -> Tables:
        units, degrees, ratio = (np.full(len(first), each) for each in constants)
        sums = (each[first, second].reshape(len(first), 8).T[cells] for each in (total, square))
        return Tables(next(sums), next(sums), units, degrees, ratio, cross)

    return tables(models, models, _AGREEING, own_cross), tables(a, b, slice(None), pair_cross)


# A model paired with itself fills only the cells in which both give the same answer.
_AGREEING = [Cell.TP, Cell.FP, 4 + Cell.FN, 4 + Cell.TN]


def _joint(side: Array, flagged: Sequence[Array], weights: Array | None) -> Array:
    """Totals by two models, by whether each does not flag, and by side: a matrix product."""
    models = len(flagged)
    if models <= _PACKED and len(side) > 2 << models:
        # Entries with the same answers can be added up first.
        pattern = side.copy()
        for bit, each in enumerate(flagged, 1):
            pattern += each.view(np.uint8) * np.uint8(1 << bit)
        weights = tally(pattern, weights, 2 << models)
        side, *flagged = np.arange(2 << models) >> np.arange(models + 1)[:, None] & 1 > 0
    joint = np.zeros((2, 2 * models, 2 * models))
    for start in range(0, len(side), step := min(BLOCK, _ANSWERS // models)):
        block = slice(start, start + step)
        flags = np.array([each[block] for each in flagged])
        answers = np.concatenate([flags, ~flags], dtype=np.float64)
        shares = (side[block] == np.arange(2)[:, None]) * (1 if weights is None else weights[block])
        joint += (answers * shares[:, None]) @ answers.T
    return joint.reshape(2, 2, models, 2, models).transpose(2, 4, 1, 3, 0)


def view_counts(totals: Array, whole: Array | float, per_class: bool = True) -> Counts:
    """Each view's table, from the totals of a task's outcomes along the last axis."""
    tp, fp, fn, tn = np.moveaxis(totals[..., :-1].reshape(*totals.shape[:-1], -1, 4), -1, 0)
    unnamed = whole - (tp + fp + fn + tn)
    # Subtraction leaves rounding dust where there are no further true negatives.
    return Counts(tp, fp, fn, (not per_class) * tn + np.where(unnamed > 1e-9 * whole, unnamed, 0))


def view_tables(design: Design, outcomes: Array, views: int) -> Tables:
    """One model's table in each view, in time that grows with the entries and not the views."""

    def sums(weights: Array | None) -> Array:
        totals = sum(tally(row, weights, 4 * views + 1) for row in outcomes)
        whole = design.entries if weights is None else weights.sum()
        return np.array(view_counts(np.asarray(totals), whole))

    total = sums(design.total)
    square = total if design.weights is None else sums(design.square)
    cross = None if design.cluster is None else _view_cross(design, outcomes, views)
    ratio = np.ones(views)
    if design.strata is None and (weights := design.row_weights) is not None:
        lightest = _lightest(weights, outcomes, views)
        ratio = weight_ratio(lightest, by_side(total), by_side(square))
    units, degrees = np.full(views, design.units), np.full(views, design.survey_degrees)
    return Tables(total, square, units, degrees, ratio, cross)


def _lightest(weights: Array, outcomes: Array, views: int) -> Array:
    """By side and view."""
    view = np.where(outcomes % 2 == POSITIVE, outcomes // 4, views)
    lightest = np.array([np.full(views + 1, np.inf), np.full(views + 1, weights.min())])
    np.minimum.at(lightest[POSITIVE], view.ravel(), np.tile(weights, len(view)))
    # The lightest entry of all is a negative in every view but its own.
    for own in set(view[:, weights.argmin()].tolist()):
        lightest[NEGATIVE, own] = weights.min(where=(view != own).all(axis=0), initial=np.inf)
    return lightest[:, :views]


def _view_cross(design: Design, outcomes: Array, views: int) -> Array:
    assert design.cluster is not None
    cluster, weights = np.tile(design.cluster, len(outcomes)), design.total
    whole = np.bincount(design.cluster, weights).astype(np.float64)
    weights = None if weights is None else np.tile(weights, len(outcomes))
    code, cluster, sums = count_pairs(outcomes.ravel(), cluster, weights, 4 * views + 1, len(whole))
    places, index = np.unique(code // 4 * len(whole) + cluster, return_inverse=True)
    cells = np.zeros((4, len(places)))
    cells[code % 4, index] = sums
    view, held = places // len(whole), whole[places % len(whole)]
    cells[Cell.TN] = held - cells.sum(axis=0)

    def cross(factor: Array) -> Array:
        here = cells * factor[places % len(whole)]
        sums = np.array([[np.bincount(view, a * b, views + 1) for b in here] for a in here])
        # A cluster that no outcome places in a view is all true negatives there.
        squares = (whole * factor) ** 2
        placed = np.bincount(view, squares[places % len(whole)], views + 1)
        sums[Cell.TN, Cell.TN] += squares.sum() - placed
        return sums[..., :views]

    return np.array([cross(np.ones(len(whole)) * each) for each in (1, design.deletion)])
