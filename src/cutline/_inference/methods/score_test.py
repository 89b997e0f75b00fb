"""The score test of a count metric, or of a difference in one, on a table of cells."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from cutline._inference.contrast import TIE
from cutline._inference.distributions import Outcome, Scale, sign_test
from cutline._inference.methods.hypotheses import MANY_DEGREES, SignTest
from cutline._inference.samples.design import design_effect
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.tables import Tables, by_side
from cutline._metrics import formulas
from cutline._metrics.levels import Cell, Counts
from cutline._metrics.metric import CountMetric, Rate
from cutline._metrics.noise import Formula, gradient, wilson
from cutline._types import Array

_STEPS = 12
# Beyond this many standard errors, a p-value is under the least float.
_FARTHEST = 40.0
_DISCORDANT = slice(2, 6)

# For each of a claim's models and each of its own cells: which of the claim's cells add up to it.
_ONE_MODEL = np.eye(4)[None]
_TWO_MODELS = np.array(
    [np.kron(np.kron(np.eye(2), np.ones(2)), np.eye(2)), np.kron(np.ones(2), np.eye(4))]
)


class ScoreTest:
    """Takes the variance at the value being tested, so it has width at a perfect score.

    The nearest table with that value lies z standard errors, its own, from the observed one along
    the statistic's gradient there. For a rate this gives Wilson's interval, and `rate` is the
    shortcut to it. It does not depend on the scale that the formula is written in.
    """

    def __init__(
        self,
        formula: Formula,
        tables: Tables,
        paired: bool,
        rate: Rate | None = None,
        ratio: bool = False,
        inflation: float = 1.0,
    ):
        self._leaning, self._poisson, self._inflation = 0, ratio and not paired, inflation
        self._formula, self._tables, self._rate = formula, tables, rate
        self._margins = _TWO_MODELS if paired else _ONE_MODEL
        self._places = self._margins.argmax(axis=1), np.arange(len(self._margins))[:, None]
        self._unit = tables.unit
        self._own_unit = self._own_cells(self._unit) / len(self._margins)
        self.value = self._statistic(tables.total)
        self.method = "score" if rate is None else "wilson"
        slopes = self._own_slopes(tables.total)
        self.slopes = np.where(tables.total > 0, self._on_cells(slopes), 0)
        self.se, self.scale = self._spread(slopes)

    def _spread(self, slopes: Array) -> tuple[Array, Scale]:
        tables, scale = self._tables, Scale()
        slope = np.where(tables.total > 0, self._on_cells(slopes), 0)
        variance = np.sum(tables.square * slope**2, axis=0)
        if tables.cross is not None:
            own = np.moveaxis(slopes, 0, 1).reshape(tables.cross.shape[1], -1)
            clustered = np.einsum("ik,cijk,jk->ck", own, tables.cross, own)
            # Where two models agree, their terms cancel but for rounding.
            clustered, jackknife = np.where(variance > 0, np.maximum(clustered, 0), variance)
            influential = variance**2 / np.sum(tables.square * self._unit**2 * slope**4, axis=0)
            observed = jackknife / variance * tables.units / (tables.units - 1)
            scale, variance = self._clustering(observed, influential), clustered
        variance = variance * self._inflation * tables.units / (tables.units - 1)
        return np.sqrt(variance), scale._replace(inflation=scale.inflation * self._inflation)

    def run(self, level: float, null: Array | None) -> Outcome:
        z = self.scale.critical(level) * np.ones_like(self.value)
        if self._rate is not None:
            return Outcome(*wilson(self.value, self._size(self._rate), z))
        if null is None:
            return Outcome(*self._walk(np.array([-z, z]))[0])
        (low, high, end), reached = self._walk(np.array([-z, z, np.sign(null - self.value)]), null)
        left = (null - end) / (null - self.value)
        # Far from the observed table, Newton's steps can go round in circles.
        astray = (np.abs(left) > 1e-3) & ~((np.abs(reached) >= self._farthest) & (left > 0))
        astray |= np.isinf(self.value) | ((np.abs(reached) > z) != ((low > null) | (high < null)))
        if (astray := astray & (self.value != null) & (low <= high)).any():
            reached[astray] = self._only(astray)._bisected(null[astray], z[astray])
        return Outcome(low, high, self.scale.p(reached))

    def _only(self, claims: Array) -> "ScoreTest":
        some = Tables._make(t if t is None else t[..., claims] for t in self._tables)
        test = ScoreTest(self._formula, some, True, inflation=self._inflation)
        test._leaning = self._leaning
        return test

    def leaning(self) -> "ScoreTest":
        """For a difference of ratios, which grow ever faster as they rise. The farthest table may
        be one that raises the smaller, where the gradient leads to one that lowers the larger."""
        test = copy(self)
        test._leaning, slopes = _STEPS // 2, self._own_slopes(self._tables.total)
        # There the one model's own design effect counts, which the difference's may understate.
        own = [self._spread(slopes * each[:, None])[1].inflation for each in np.eye(2)]
        test.scale = self.scale._replace(
            inflation=np.maximum(self.scale.inflation, np.maximum(*own))
        )
        return test

    def signs(self) -> SignTest:
        """Of a pair's rows that only one flags, as so many equal and independent rows."""
        tables = self._tables
        both = (self._own_cells(tables.total) + self._own_unit / 2).mean(axis=1)
        slopes = gradient(self._formula, both, self._own_unit.mean(axis=1))
        effects = np.concatenate([slopes[:2] - slopes[2:], slopes[2:] - slopes[:2]])
        moves = effects * tables.total[_DISCORDANT]
        row = np.sum(effects**2 * tables.square[_DISCORDANT], axis=0) / np.abs(moves).sum(axis=0)
        row *= self.scale.inflation
        return SignTest(*(np.maximum(sign * moves, 0).sum(axis=0) / row for sign in (1, -1)))

    def _size(self, rate: Rate) -> Any:
        """How many equal rows the rate is taken over."""
        total, unit, units, size = self._tables.total, self._unit, [], 0
        for cells in map(list[Cell], rate):
            share = total[cells] + 1e-9 * unit[cells]
            units.append(np.sum(share * unit[cells], axis=0) / share.sum(axis=0))
            size += total[cells].sum(axis=0)
        return size / (units[0] * (1 - self.value) + units[1] * self.value)

    def _bisected(self, null: Array, first: Array) -> Array:
        """The z at which the null is reached, trying this one first."""
        sign, short, beyond = np.sign(null - self.value), 0 * first, self._farthest + 0 * first
        z = np.minimum(first, beyond)
        for _ in range(2 * _STEPS):
            reached = sign * (null - self._walk((sign * z)[None])[0][0]) <= 0
            short, beyond = np.where(reached, short, z), np.where(reached, z, beyond)
            z = (short + beyond) / 2
        return np.asarray(z)

    def _walk(self, z: Array, target: Array | None = None) -> tuple[Array, Array]:
        """The values that are these rows of z away. With a target, the last row goes to meet it."""
        unit = self._unit[:, None]
        seen = self._tables.total[:, None] / unit
        mean = (seen + 0.5).repeat(len(z), axis=1)
        for step in range(_STEPS):
            slopes = self._own_slopes(mean * unit)
            if step < self._leaning:
                slopes *= np.array([z > 0, z < 0])
            slope = unit * self._on_cells(slopes)
            pull = np.sqrt(mean) * slope
            pull /= np.maximum(np.sqrt((pull * pull).sum(axis=0)), 1e-300)
            if target is not None:
                move = z[-1] * pull[:, -1:]
                end = _moved(seen, move)
                speed = 2 * slope[:, -1:] * move * end / np.sqrt(move**2 + 4 * seen + 1e-300)
                short = target - self._statistic((end + 1e-12) * unit)
                # Newton's step, which is kept within a factor so that z keeps its sign.
                factor = np.fmin(np.fmax(1 + short / speed.sum(axis=0), 1e-3), 4)
                z[-1] = np.fmin(np.fmax(z[-1] * factor, -self._farthest), self._farthest)
            end = _moved(seen, z * pull)
            mean = (mean + 3 * end) / 4
        if self._poisson:
            # The score test's lower end is too high for a count of up to three, and a ratio divides
            # by it. This is Poisson's, by Wilson and Hilferty's cube root.
            exact = seen * np.maximum(1 + z * pull / np.sqrt(9 * seen), 0) ** 3
            end = np.where((seen > 0) & (seen < 3.5), np.minimum(end, exact), end)
        return self._statistic((end + 1e-12) * unit), z[-1]

    @cached_property
    def _farthest(self) -> Any:
        return _FARTHEST * np.sqrt(self.scale.inflation)

    def _own_cells(self, cells: Array) -> Array:
        """With an axis for the claim's models after that of the cells."""
        own = self._margins @ cells.reshape(len(cells), -1)
        return own.swapaxes(0, 1).reshape(4, len(own), *cells.shape[1:])

    def _statistic(self, cells: Array) -> Array:
        first, *rest = self._formula(self._own_cells(cells))
        return np.asarray(first - sum(rest))

    def _own_slopes(self, cells: Array) -> Array:
        own = self._own_cells(cells)
        slopes = gradient(
            self._formula, own, self._own_unit if own.ndim == 3 else self._own_unit[:, :, None]
        )
        slopes[:, 1:] *= -1
        return slopes

    def _on_cells(self, slopes: Array) -> Array:
        """From the slopes by the models' own cells, those by the claim's."""
        return np.asarray(slopes[self._places].sum(axis=0))

    def _clustering(self, observed: Array, influential: Array) -> Scale:
        """How many times clusters multiply the variance, and the degrees of freedom they leave."""
        tables, unit = self._tables, self._unit
        assert tables.cross is not None
        totals = by_side(tables.total)
        # Half a row in every cell, so that a perfect score still shows which sides matter.
        smooth = tables.total + unit / 2 * np.concatenate([totals > 0] * (len(unit) // 2))
        share = by_side(smooth * unit * self._on_cells(self._own_slopes(smooth)) ** 2)
        share = np.nan_to_num(share / share.sum(axis=0), nan=0.5)
        products = np.stack([tables.cross[0, k:4:2, k:4:2].sum(axis=(0, 1)) for k in (0, 1)])
        matters = (share > 1e-9) & (products > 0)
        worst = np.sum(share * products / by_side(tables.square), axis=0, where=matters)
        spare = np.maximum(totals**2 / products - 1, 0)
        degrees = 1 / np.sum(share**2 / spare, axis=0, where=matters)
        degrees = np.where(degrees > 1e-6, np.clip(degrees, 1, tables.units - 1), np.nan)
        # What a cluster's rows add by themselves is known, as among independent rows.
        degrees = np.minimum(degrees / np.maximum(1 - 1 / worst, 0), MANY_DEGREES)
        return Scale(design_effect(observed, influential, worst), degrees)


def _moved(seen: Array, move: Array) -> Array:
    """Solves end = seen + move * sqrt(end), which cannot go below zero."""
    return np.asarray((move + np.sqrt(move**2 + 4 * seen)) ** 2 / 4)


def score_test(
    metric: CountMetric,
    tables: Tables,
    weighting: ClassWeighting,
    paired: bool = False,
    inflation: float = 1.0,
) -> ScoreTest:
    rate = metric.rate if metric.average is None and not paired else None
    if rate is not None and weighting != ClassWeighting() and not rate.within_class:
        rate = None

    def formula(cells: Array) -> Any:
        return metric.binary(*weighting.counts(Counts(*cells)))

    return ScoreTest(formula, tables, paired, rate, metric.ratio, inflation)


def mcnemar(discordance: Tables, simple: Array) -> Array:
    """Exact where rows are independent and equal; otherwise the score test that it stands for."""
    total = discordance.total
    # By whether the first model is wrong, whether the second is, and side, of which there is one.
    rows = np.round(total * total.sum(axis=0) / discordance.square.sum(axis=0)).reshape(2, 2, 2, -1)
    exact = sign_test(rows[0, 1, 0], rows[1, 0, 0])
    if simple.all():
        return np.asarray(exact)
    test = ScoreTest(lambda cells: formulas.recall(*cells), discordance, paired=True)
    p = np.where(
        np.abs(test.value) < TIE,
        np.where(np.isnan(test.se), np.nan, 1),
        test.run(0.95, np.zeros(len(exact))).p,
    )
    return np.asarray(np.where(simple, exact, p))
