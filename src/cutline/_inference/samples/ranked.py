"""Entries in order of one view's scores: where influences on metrics of scores come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cutline._data.rows import combined_weights
from cutline._inference.samples.design import ClassSizes, Design, Influences
from cutline._inference.samples.tables import side_weight_ratio
from cutline._inference.samples.unseen import UNSEEN_ROWS, Steps, unit_weights, unseen_move
from cutline._kernels import level_loops
from cutline._kernels.counting import tally
from cutline._kernels.sorting import counted_levels, distinct
from cutline._kernels.threads import by_parts
from cutline._metrics.levels import (
    NEGATIVE,
    POSITIVE,
    Counts,
    Levels,
    class_weights,
    running,
)
from cutline._metrics.metric import ScoreMetric
from cutline._metrics.outcomes import OutcomeLevels, Outcomes
from cutline._metrics.rankings import Binned
from cutline._tasks.task import View
from cutline._types import Array

_MANY_LEVELS, _STRETCHES = 50_000, 1000


class ClassWeighting(NamedTuple):
    """How the two sides are reweighted: to a prevalence, or by a pair of weights from elsewhere."""

    prevalence: float | None = None
    fixed: tuple[float, float] | None = None

    def weights(self, positives: Any, negatives: Any) -> tuple[Any, Any]:
        return self.fixed or class_weights(positives, negatives, self.prevalence)

    def counts(self, counts: Counts) -> Counts:
        return counts.scaled(*self.fixed) if self.fixed else counts.at_prevalence(self.prevalence)

    def outcomes(self, cells: Array) -> Outcomes:
        return Outcomes.of(cells).reweighted(self.prevalence, self.fixed)

    def levels(self, levels: Levels) -> Levels:
        return levels.scaled(*self.weights(levels.positives, levels.negatives))


@dataclass(frozen=True)
class _LookedUp:
    """Influences that are read from their cells' slopes when they are wanted."""

    fill: Callable[[Array, Array], None]
    cell: Array

    def __getitem__(self, entries: slice) -> Array:
        found = np.empty(len(cells := self.cell[entries]))
        by_parts(self.fill, cells, found)
        return found


@dataclass(frozen=True)
class Ranked:
    """One view's levels, and each entry's `cell`: twice its level, plus its side."""

    design: Design
    side: Array
    levels: Levels
    cell: Array
    tops: Array | None = None
    """Where each level is a bin: its highest score."""
    amounts: Sequence[Array] = ()
    known: Array | None = None

    @classmethod
    def of(
        cls, design: Design, view: View, tops: Array | None = None, amounts: Sequence[Array] = ()
    ) -> "Ranked":
        design = design if view.known is None else design.only(view.known)
        if view.scores.dtype == np.uint8:
            scores, cell = np.array([1.0, 0.0]), 1 - view.scores.astype(np.int32)
        elif design.total is None:
            scores, tp, fp, cell = counted_levels(view.scores, view.side)
            return cls(design, view.side, Levels(scores, tp, fp), cell, tops, amounts)
        else:
            scores, cell = distinct(view.scores)
        cell *= 2
        cell += view.side
        return cls(
            design, view.side, _summed(scores, cell, design.total), cell, tops, amounts, view.known
        )

    @cached_property
    def outcomes(self) -> OutcomeLevels:
        weighted = (combined_weights(self.design.total, amount) for amount in self.amounts)
        amounts = [_summed(self.levels.scores, self.cell, amount) for amount in weighted]
        return OutcomeLevels(self.levels, amounts)

    @cached_property
    def by_class(self) -> ClassSizes:
        return self.design.by_class(self.side, 2)

    @property
    def binned(self) -> Binned | None:
        return None if self.tops is None else Binned(self.levels, self.tops)

    def coarse_cells(self, cuts: Array) -> Array:
        """Each entry's cell among the coarser levels that lie between these ascending cuts."""
        coarse, cuts = np.empty_like(self.cell), cuts.astype(np.int64)
        by_parts(lambda cells, out: level_loops.coarsen(cells, cuts, out), self.cell, coarse)
        return coarse

    def coarse_squares(self, cuts: Array) -> Array:
        """The sum of the squared weights in each of those cells."""
        if self.squares is not None:
            return np.add.reduceat(self.squares.reshape(-1, 2), cuts[:-1]).ravel()
        rough = self.levels.coarsened(cuts)
        return np.column_stack([rough.pos, rough.neg]).ravel()

    @cached_property
    def squares(self) -> Array | None:
        """With weights: the sum of their squares in each cell."""
        weights, size = self.design.weights, 2 * len(self.levels.scores)
        return None if weights is None else tally(self.cell, weights.square, size)

    @cached_property
    def weight_ratio(self) -> float:
        return side_weight_ratio(self.design, self.side)

    def slopes(self, metric: ScoreMetric, weighting: ClassWeighting) -> tuple[float, Array]:
        """The metric's value and, by level and side, the influence of a row there."""
        weights = weighting.weights(self.levels.positives, self.levels.negatives)
        levels = self.levels.scaled(*weights)
        value = float(metric.formula(levels))
        table = metric.gradient(levels, value, self._row_weights * weights)
        for side, slope in enumerate(table.T if weighting != ClassWeighting() else ()):
            if weighting.prevalence is not None:
                # The side's share is fixed, so that only differences within it count.
                totals = levels.neg if side == NEGATIVE else levels.pos
                slope -= np.sum(slope * totals) / totals.sum()
            slope *= weights[side]
        return value, table

    def influence(self, slopes: Array, units: Any) -> Influences:
        """Each entry's, given the units that hold each side."""
        # DeLong's variance divides by one less than each side's size.
        factors = [(size / max(size - 1, 1)) ** 0.5 for size in units]
        found = _LookedUp(partial(level_loops.look_up, slopes.ravel(), *factors), self.cell)
        return found if self.known is None else np.where(self.known, found[:], 0)

    def optimism(self, metric: ScoreMetric, weighting: ClassWeighting, value: float) -> float:
        """How much too high the value is, for a metric that flatters small samples."""
        if metric.optimism is None or np.isnan(value):
            return 0.0
        scale = weighting.weights(self.levels.positives, self.levels.negatives)
        return metric.optimism(self.levels.scaled(*scale), value, self._row_weights * scale)

    @cached_property
    def _row_weights(self) -> Array:
        """By side: the weight at which equal rows would give it its variance."""
        totals = self.by_class.totals
        return np.where(totals > 0, totals / self.by_class.effective_rows, 1)

    def heavy(self, weighting: ClassWeighting) -> float:
        """How unequal the rows' weights are, within the classes or between them: from 0 to 1."""
        if weighting != ClassWeighting() or self.weight_ratio != 1:
            return 1.0
        if self.design.weights is None:
            return 0.0
        return float(1 - np.fmin.reduce(self.by_class.effective_rows / self.by_class.rows) ** 2)

    def steps(
        self, metric: ScoreMetric, weighting: ClassWeighting, value: float, slopes: Array
    ) -> tuple[Steps, Steps | None]:
        """How far an unseen row would move the value, and a row that the model is blind to."""
        levels, found = self.levels, np.zeros((2, 2))
        sums, own = self._moves(slopes)
        totals, sizes = np.array([levels.positives, levels.negatives]), self.by_class
        # A blind model scores a row as it does those of the other class.
        by_direction = sums[..., 1] / totals[::-1, None] - own[..., 1] / totals[:, None]
        blind = np.maximum((by_direction - by_direction[:, ::-1]) * self._row_weights[:, None], 0)
        # The first sum counts rows, where they weigh the same.
        sums[..., 0] *= self.design.rows / totals.sum()
        moves = unseen_move(sums, self.heavy(weighting))
        rooms = value - metric.bounds[0], metric.bounds[1] - value
        for side, direction in product((POSITIVE, NEGATIVE), (0, 1)):
            first, room = sums[side, direction, 1], rooms[direction]
            if not (first > 0 and room > 0):
                continue
            rows = UNSEEN_ROWS * self._relabelled_weight(side, slopes)
            reach, sign = rows * moves[side, direction], 2 * direction - 1
            if reach > min(room, 1) / 10:
                # A slope can overstate a row manyfold, so the rows are really added.
                squared = self._squared or levels
                like = squared.neg if side == POSITIVE else squared.pos
                added = running(like * np.maximum(sign * slopes[:, side], 0)) * (rows / first)
                tp, fp = (
                    levels.tp + added * (side == POSITIVE),
                    levels.fp + added * (side != POSITIVE),
                )
                reach = sign * (metric(weighting.levels(Levels(levels.scores, tp, fp))) - value)
            else:
                reach /= 1 + reach / room
            found[side, direction] = reach / UNSEEN_ROWS
        steps = Steps(*np.fmax.reduce(found, initial=0))
        if metric.unseen is None:
            # So many more rows in a class also dilute each other.
            blind /= 1 + UNSEEN_ROWS / sizes.effective_rows[:, None]
            return steps, Steps(*np.fmax.reduce(np.fmin(blind, found), initial=0))
        scale = np.array(weighting.weights(*totals))
        shares = (self._row_weights * scale)[::-1] / (scale @ totals)
        return Steps(
            *np.maximum(steps, Steps.of(shares * metric.unseen, value, metric.bounds))
        ), None

    def _moves(self, slopes: Array) -> tuple[Array, Array]:
        """The sums of `opposite_moves`, and the same of rows on their own side."""
        levels, squares = self.levels, self.squares
        if len(levels.scores) > _MANY_LEVELS:
            # They only size an allowance, for which the slope amid each of some stretches will do.
            ends = np.geomspace(1, len(levels.scores), _STRETCHES).astype(np.intp)
            even = np.linspace(0, len(levels.scores), _STRETCHES).astype(np.intp)
            cuts = np.unique([ends, even, len(levels.scores) - ends])
            levels, slopes = levels.coarsened(cuts), slopes[(cuts[:-1] + cuts[1:]) // 2]
            squares = None if squares is None else self.coarse_squares(cuts)
        opposite = level_loops.opposite_moves(slopes, levels.tp, levels.fp, squares)
        return opposite, level_loops.opposite_moves(slopes, levels.fp, levels.tp, None)

    def _relabelled_weight(self, side: int, slopes: Array) -> float:
        """How many times heavier a row of the other side would be, were it of this one.

        It is never lighter than the rows that make this side's variance. Those are the heavier
        where labels were sampled by some other model's score.
        """
        ratio = self.weight_ratio ** (1 if side == POSITIVE else -1)
        if self.squares is None:
            return ratio
        effect, totals = slopes[:, side] ** 2, (self.levels.pos, self.levels.neg)
        units = [
            effect @ self.squares[k::2] / (effect @ totals[k]) for k in (side, NEGATIVE - side)
        ]
        return float(np.fmax(ratio, units[0] / units[1]))

    def deleted(self, influence: Influences) -> Array | None:
        """With unequal weights: each entry's influence, allowing for its rows' leverage."""
        if self.design.equal_weights or (weights := self.design.row_weights) is None:
            return None
        share, equal = (
            weights / self.by_class.totals[self.side],
            1 / tally(self.side, self.design.count, 2)[self.side],
        )
        return np.asarray(influence[:] * np.maximum(1 - equal, 0.5) / np.maximum(1 - share, 1e-3))

    def tables(self, cuts: Any) -> tuple[Array, Array]:
        """At these cuts: each cell's total, and the weight of one of its rows."""
        total = np.array(self.levels.counts(cuts))
        if self._squared is None:
            return total, np.ones_like(total)
        ratio = np.full(total.shape[1:], self.weight_ratio)
        return total, unit_weights(total, np.array(self._squared.counts(cuts)), ratio)

    @cached_property
    def _squared(self) -> Levels | None:
        if self.squares is None:
            return None
        return Levels.of(self.levels.scores, self.squares[0::2], self.squares[1::2])

    @cached_property
    @np.errstate(all="ignore")
    def effective_sizes(self) -> tuple[float, float]:
        """How many independent rows the positives, and the negatives, are worth to a curve."""
        sizes = self.by_class.effective_rows.tolist()
        for side, flagged in enumerate((self.levels.tp, self.levels.fp)):
            if self.design.cluster is not None and (total := flagged[-1]):
                for cut in self.levels.quantile_cuts(side, np.linspace(0.1, 0.9, 5)):
                    rate = flagged[cut] / total
                    influence = (self.side == side) * ((self.cell < 2 * cut) - rate) / total
                    if (variance := self.design.spreads([influence])[0].jackknife[0]) > 1e-20:
                        sizes[side] = min(sizes[side], float(rate * (1 - rate) / variance))
        return sizes[POSITIVE], sizes[NEGATIVE]


def _summed(scores: Array, cell: Array, weights: Array | None) -> Levels:
    tp, fp = np.empty((2, len(scores) + 1))
    level_loops.accumulate(tally(cell, weights, 2 * len(scores)), tp, fp)
    return Levels(scores, tp, fp)
