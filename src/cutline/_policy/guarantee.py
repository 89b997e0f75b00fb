"""Thresholds at which requirements hold on future data, not only on these rows.

Every model and requirement gets an equal share of the chance of being wrong. Whichever certified
threshold of whichever model is then picked, all its requirements hold unless one share went wrong.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import critical
from cutline._inference.methods.influences import of_table, strata_effect
from cutline._inference.methods.score_test import score_test
from cutline._inference.samples.ranked import ClassWeighting, Ranked
from cutline._inference.samples.tables import model_tables
from cutline._metrics.levels import Cell, Levels
from cutline._metrics.metric import CountMetric, Metric
from cutline._policy.plan import Goal, Requirement
from cutline._types import Array

# Precision and NPV are tested at every cut up to this many; beyond, at this many from each end.
_TESTED = 2000
# The kth run of a sequence has a share of the risk that falls as this power of k.
_DECAY = 1.5


def lower_limit(hits: Any, misses: Any, risk: float) -> Any:
    """Clopper and Pearson's (1934) exact one-sided limit for a rate."""
    from scipy.special import betaincinv

    return np.where(hits > 1e-9, betaincinv(np.maximum(hits, 1e-9), misses + 1, risk), 0.0)


class Evidence(NamedTuple):
    """One model's rows, as a guarantee sees them."""

    ranked: Ranked
    prevalence: float | None
    inflation: Mapping[Metric, float]
    """For each required rate: how many rows it takes, for their clusters, to count as one."""
    growth: float = 1.0
    """As if there were this many times the rows."""

    @classmethod
    def of(cls, ranked: Ranked, goal: Goal, risk: float) -> "Evidence":
        found = {
            each.metric: goal.inflation * _inflation(ranked, each, risk, goal.prevalence)
            for each in goal.requirements
        }
        return cls(ranked, goal.prevalence, found)

    @property
    def levels(self) -> Levels:
        return self.ranked.levels

    def assured(self, requirement: Requirement, cuts: Any, risk: float) -> Any:
        """What the metric is at worst at each cut, taken singly, but for this risk. NaN for 0/0."""
        rate = requirement.rate
        (good, *both), (bad, *_) = rate if requirement.side > 0 else rate[::-1]
        total, unit = self.ranked.tables(cuts)
        unit = unit * (self.inflation[requirement.metric] / self.growth)
        if both:
            least = self._of_all_rows(total, unit, good, risk)
            return least if requirement.side > 0 else 1 - least
        if rate.within_class:
            least = lower_limit(*_effective(total, unit, good, bad), risk)
        elif self.prevalence is None:
            hits, misses = _effective(total, unit, good, bad)
            if good.flagged:
                # The row whose score became the threshold is no random draw from above it. Leave
                # it out or, among ties, leave out a hit.
                is_hit = total[good] > self.levels.counts(np.maximum(cuts, 1) - 1)[good]
                hits, misses = hits - is_hit, np.maximum(misses - ~is_hit, 0)
            least = lower_limit(hits, misses, risk)
        else:
            shares = self.prevalence, 1 - self.prevalence
            found, avoided = (
                lower_limit(*_effective(total, unit, cell, cell.complement), risk / 2)
                for cell in (good, bad.complement)
            )
            least = 1 / (1 + shares[bad.side] * (1 - avoided) / (shares[good.side] * found))
        least = np.where(total[good] + total[bad] > 0, least, np.nan)
        return least if requirement.side > 0 else 1 - least

    def _of_all_rows(self, total: Array, unit: Array, good: Cell, risk: float) -> Any:
        """The least share of all rows that is flagged, or that is not, as this cell of positives
        is."""
        if self.prevalence is not None:
            shares = self.prevalence, 1 - self.prevalence
            return sum(
                share * lower_limit(*_effective(total, unit, cell, cell.complement), risk / 2)
                for share, cell in zip(shares, (good, Cell(good + 1)), strict=True)
            )
        # With the negatives' cells added to the positives'.
        smooth = total + unit / 2
        rows, weights, squares = (x + np.roll(x, -1, 0) for x in (total, smooth, smooth * unit))
        return lower_limit(*_effective(rows, squares / weights, good, good.complement), risk)

    def certified(self, requirement: Requirement, risk: float) -> Array:
        """The cuts at which the requirement holds, all at once, but for this risk."""
        rate, last = requirement.rate, len(self.levels.scores)
        allowed = np.zeros(last + 1, bool)
        if not rate.monotone:
            for cuts, assured in self.sequence(requirement, risk):
                allowed[cuts[np.logical_and.accumulate(requirement.met(assured))]] = True
            return allowed
        # A monotone rate fails beyond one true threshold, so only one order statistic can be wrong.
        rising = rate.hits[0].flagged == (requirement.side > 0)
        order = range(last + 1) if rising else range(last, -1, -1)
        first = bisect_left(
            order, True, key=lambda c: bool(requirement.met(self.assured(requirement, c, risk)))
        )
        (allowed if rising else allowed[::-1])[first:] = True
        return allowed

    def sequence(self, requirement: Requirement, risk: float) -> list[tuple[Array, Array]]:
        """Runs of cuts in the order of testing, with what each assures at the risk it is given.

        A run stops at its first failure, so it spends its risk once (fixed-sequence testing). Runs
        start each time the rows have doubled, and a run with no failure hands its risk on (the
        fallback procedure of Wiens, 2003). The first have the fewest rows, and so the most risk.
        """
        rate, last = requirement.rate, len(self.levels.scores)
        cuts = np.arange(last + 1)
        if last > 2 * _TESTED:
            steps = np.geomspace(1, last, _TESTED).astype(np.intp)
            cuts = np.unique([*steps, *(last - steps)])
        cuts = cuts if rate.hits[0].flagged else cuts[::-1]
        total, unit = self.ranked.tables(cuts)
        scale = np.nan_to_num(self.growth / self.inflation[requirement.metric])
        rows = scale * np.maximum.accumulate((total / unit)[[*rate.hits, *rate.misses]].sum(axis=0))
        # At the very end, one row that goes against the requirement would stop a run at once.
        first = min(2 * perfect_rows(requirement, risk), rows[-1])
        doublings = np.floor(np.log2(np.maximum(rows / first, 0.5)))
        runs = [cuts[doublings == k] for k in np.unique(doublings[doublings >= 0])]
        shares = np.arange(1.0, len(runs) + 1) ** -_DECAY
        tested, kept = [], 0.0
        for run, share in zip(runs, shares / shares.sum(), strict=True):
            kept += risk * share
            tested.append((run, self.assured(requirement, run, kept)))
            kept *= requirement.met(tested[-1][1]).all()
        return tested


def _effective(total: Array, unit: Array, good: Cell, bad: Cell) -> tuple[Any, Any]:
    """The counts of equal, independent rows that would give this rate its variance."""
    hits, misses = total[good], total[bad]
    # Half a row in each, so that the weight of the misses counts even when there are none.
    hit, miss = hits + unit[good] / 2, misses + unit[bad] / 2
    weight = (unit[good] * miss + unit[bad] * hit) / (hit + miss)
    return hits / weight, misses / weight


def _inflation(
    ranked: Ranked, requirement: Requirement, risk: float, prevalence: float | None
) -> float:
    """Korn and Graubard's: the design effect, times the square of Student's t over the normal z.

    It is taken where the rate is just as required.
    """
    design, weighting = ranked.design, ClassWeighting(prevalence)
    if design.cluster is None and design.strata is None:
        return 1.0
    assert isinstance(requirement.metric, CountMetric)
    off = np.abs(requirement.slack(requirement.of(ranked.outcomes.at(prevalence=prevalence))))
    flagged = ranked.cell < 2 * np.nan_to_num(off, nan=np.inf).argmin()
    level = 1 - 2 * min(risk, 0.25)
    tables = model_tables(design, ranked.side, [flagged])[0]
    scale = score_test(requirement.metric, tables, weighting).scale
    scale = scale._replace(inflation=np.maximum(scale.inflation, 1))
    factor = float(np.ravel(scale.critical(level))[0] / critical(level)) ** 2
    if design.strata is None:
        return factor
    rate = of_table(design, requirement.metric, weighting, ranked.side + 2 * ~flagged)
    step = rate.steps.down if requirement.side > 0 else rate.steps.up
    return factor * strata_effect(design, rate, step, critical(level))


def perfect_rows(requirement: Requirement, risk: float) -> float:
    """The fewest rows that can assure a requirement, if none of them goes against it."""
    share = requirement.limit if requirement.side > 0 else 1 - requirement.limit
    if 0 < share < 1:
        return math.ceil(math.log(risk) / math.log(share))
    return math.inf if share else 1
