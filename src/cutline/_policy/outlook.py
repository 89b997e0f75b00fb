"""What to expect on new rows from a threshold, or a model, that these rows chose."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from cutline._inference.distributions import critical, percentile_ends
from cutline._inference.estimates import Estimate
from cutline._inference.methods.bootstrap import Rechosen
from cutline._inference.methods.resampling import coarse_cuts
from cutline._inference.request import PLAIN_INTERVALS
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.unseen import typical_move
from cutline._kernels.counting import tally
from cutline._metrics.levels import Cell, Counts, Levels
from cutline._metrics.metric import CountMetric, Metric, ThresholdMetric
from cutline._metrics.noise import gradient
from cutline._metrics.outcomes import OutcomeLevels, Outcomes
from cutline._metrics.risks import expit, fit
from cutline._policy.choice import Choice, Threshold, merit
from cutline._policy.plan import Goal, Plan
from cutline._records import Frozen
from cutline._types import Array

_DRAWS = 2000
# With this many rows on a threshold's smaller side, a logistic fit is half of the expected table.
_FIT_ROWS = 30


def with_outlook(
    choice: Choice,
    ranked: Ranked,
    again: Rechosen,
    optimism: Mapping[ThresholdMetric, float],
    factor: float,
) -> Threshold | None:
    """A chosen threshold with its range, and what it should score by each of these metrics.

    `factor` is how many times the optimism is what the resamples show.
    """
    record, goal = choice.record, choice.goal
    if record is None or goal is None or not len(again.thresholds):
        return record
    near = [choice.value, *(end.item() for end in percentile_ends(again.thresholds, goal.level))]
    if goal.risk is None:
        near += _unseen_best(ranked, choice.value, goal)
    ends = min(near), max(near)
    if ranked.binned is not None:
        ends = ranked.binned.widened(*ends)
    cut, *cuts = map(ranked.levels.cut, (choice.value, *ends))
    table = _expected_table(ranked, cut, again, factor)
    fair = _outcomes(ranked.outcomes, cut, table).reweighted(goal.prevalence)
    at_ends = ranked.outcomes.at(np.array(cuts), goal.prevalence)
    seen, expected = ranked.outcomes.at(cut, goal.prevalence), {}
    for metric, flattery in optimism.items():
        # No table of counts shows which amounts the threshold was steered round.
        value = metric.at(fair) if isinstance(metric, CountMetric) else metric.at(seen) - flattery
        expected[metric.name] = _within(metric, value)
    at_range = Frozen((metric.name, tuple(metric.at(at_ends).tolist())) for metric in optimism)
    return replace(record, range=ends, at_range=at_range, expected=Frozen(expected), _table=table)


def _expected_table(ranked: Ranked, cut: int, again: Rechosen, factor: float) -> Array:
    """The table less its optimism. Every count metric's expected value is read from this one."""
    table, unit = (each.reshape(2, 2) for each in ranked.tables(cut))
    there, here = (
        np.nansum(each[:4], axis=1).reshape(2, 2) for each in (again.tables, again.originals)
    )
    totals = table.sum(axis=0)
    shown = np.nan_to_num(there / there.sum(axis=0) - here / here.sum(axis=0))
    fair = np.clip(table - factor * shown * totals, 0, totals)
    # No resample shows an error of a kind that the rows lack, which matters where few rows are on
    # one side of the threshold. A smooth curve knows of them.
    share = 1 / (1 + ((table / unit).sum(axis=1).min() / _FIT_ROWS) ** 2)
    fair = np.ravel(fair + share * np.nan_to_num(_fitted(ranked.levels, cut) - fair))
    # A ratio that divides by a noisy count is too high on average, so that part gets half an error.
    return np.asarray(fair + (1 - share) * unit.ravel() * [0, 0.5, 0.5, 0])


def _fitted(levels: Levels, cut: int) -> Array:
    """The table at a cut by a logistic regression on the normal scores of the ranks."""
    cuts = np.union1d(np.geomspace(1, len(levels.scores), 40).round(), [0, cut]).astype(np.intp)
    cuts = np.union1d(cuts, len(levels.scores) - cuts)
    rough = levels.coarsened(cuts)
    whole = rough.positives + rough.negatives
    pos, neg = rough.pos / whole, rough.neg / whole
    ranks = np.clip((pos + neg).cumsum() - (pos + neg) / 2, 1e-15, 1 - 1e-15)
    x = np.array(list(map(NormalDist().inv_cdf, ranks)))
    columns = np.array([np.ones(len(x)), x])
    positives = (pos + neg) * expit(fit(pos, neg, columns, ridge=np.array([0, 1e-5])) @ columns)
    sides = np.column_stack([positives, pos + neg - positives]) * whole
    return np.array([sides[cuts[1:] <= cut].sum(axis=0), sides[cuts[1:] > cut].sum(axis=0)])


def _within(metric: Metric, value: float) -> float:
    return float(np.clip(value, *metric.bounds))


def _outcomes(levels: OutcomeLevels, cuts: Any, tables: Array, costs: Any = None) -> Outcomes:
    """Of tables that differ from those at these cuts by a few rows. By side, an error on one of
    those has these `costs`, or else the mean."""
    if not levels.amounts:
        return Outcomes([Counts(*tables)])
    rows, errors = levels.rows, levels.amounts[0]
    if costs is None:
        costs = errors.positives / rows.positives, errors.negatives / rows.negatives
    added = Counts(*(tables - np.array(rows.counts(cuts)))).scaled(*np.nan_to_num(costs))
    return Outcomes([Counts(*tables), Counts(*np.maximum(np.add(errors.counts(cuts), added), 0))])


def _unseen_best(ranked: Ranked, threshold: Any, goal: Goal) -> list[Any]:
    """The lowest threshold that z² more positives, lying at it, would make better than all above;
    and the highest that z² more negatives, just under it, would make better than all below.

    A resample has only the scores that were seen, so it never goes below the lowest positive.
    """
    levels = ranked.levels
    chosen = levels.cut(threshold)
    cuts = coarse_cuts(levels, chosen)[levels.first_cut :]
    total, unit = ranked.tables(cuts)
    costs, ends = None, []
    if ranked.amounts:
        costs = typical_move(*(tally(ranked.side, ranked.amounts[0] ** k, 2) for k in (1, 2)))
    for wrong, order in ((Cell.FN, slice(None)), (Cell.FP, slice(None, None, -1))):
        rows = critical(goal.level) ** 2 * unit[wrong, cuts.searchsorted(chosen)]
        merits = []
        for cell in (wrong, wrong.complement):
            tables = total[:, order] + rows * (np.arange(4) == cell)[:, None]
            outcomes = _outcomes(ranked.outcomes, cuts[order], tables, costs)
            merits.append(merit(outcomes.reweighted(goal.prevalence), goal))
        best = (merits[1] >= np.maximum.accumulate(merits[0])) & (merits[1] > -np.inf)
        ends += [levels.threshold(cut) for cut in cuts[order][best][-1:]]
    return ends


def as_winner(
    record: Threshold, ranked: Ranked, threshold: Any, fair: float, plan: Plan
) -> dict[str, float]:
    """Expected values with the luck of winning taken out of each, so that they tell one story.

    `fair` is the deciding metric's. Each cell gives up luck in proportion to its variance and to
    its part in that metric.
    """
    assert record.expected is not None
    cut, expected, start = ranked.levels.cut(threshold), record.expected, record._table
    unit = ranked.tables(cut)[1]

    def value(metric: Metric, cells: Array) -> Any:
        assert isinstance(metric, ThresholdMetric)
        outcomes = _outcomes(ranked.outcomes, np.full(cells.shape[1:], cut), cells)
        return metric.at(outcomes.reweighted(plan.prevalence))

    deciding, table = partial(value, plan.rank_by), start
    target = deciding(start) + fair - expected[plan.rank_by.name]
    for _ in range(8):
        slope = gradient(deciding, table, unit)
        pull = (table + unit / 2) * unit * slope
        moved = np.maximum(table + pull * (target - deciding(table)) / (pull @ slope), 0)
        table = moved if np.isfinite(deciding(moved)) else table
    shifted = {}
    for metric in map(plan.metric, expected):
        shift = np.nan_to_num(value(metric, table) - value(metric, start))
        shifted[metric.name] = _within(metric, expected[metric.name] + shift)
    return shifted


def stretched(estimate: Estimate, level: float, stricter: float) -> tuple[float, float]:
    """The ends of an interval that was made at one level, moved out to a stricter one."""
    more = critical(stricter) / critical(level) - 1
    low, high = (end + more * (end - estimate.value) for end in (estimate.low, estimate.high))
    return low, high


def sidak_level(level: float, models: int) -> float:
    """The level at which one end of each interval holds for all the models at once."""
    return 2 * ((1 + level) / 2) ** (1 / models) - 1 if models > 1 else level


def expected_of_best(
    own: Estimate, seen: Array, fair: Array, apart: Array, plan: Plan
) -> tuple[float, tuple[float, float]]:
    """The winner's metric without the luck that made it win, and an interval that allows for it.

    From its estimate and, from the best model down: the values, the same without the optimism of
    thresholds, and the variances of their differences. Those are at the thresholds as they are,
    since a model whose threshold fell well is really better there.

    Noise like the estimates' own is added to pick a winner, and subtracted to score it. The two
    are then independent, as a training and a test set would be.
    """
    metric = plan.rank_by
    if not np.isfinite(seen).all():
        return own.value, (own.low, own.high)
    # Other packages' intervals stay as a reader would reproduce them.
    rivals = 1 if plan.interval in PLAIN_INTERVALS else len(seen)
    if metric.ideal is not None:
        # Luck may have moved it either way, so the interval is one that holds for every model.
        low, high = stretched(own, plan.level, 1 - (1 - plan.level) / rivals)
        return own.value, (max(low, metric.bounds[0]), high)
    seen, fair = metric.sign * seen, metric.sign * fair
    # Only noise that tells models apart matters, and the pairs' variances determine it.
    centre = np.eye(len(seen)) - 1 / len(seen)
    scales, axes = np.linalg.eigh(-centre @ apart @ centre / 2)
    root = (axes * np.sqrt(scales * (scales > 1e-12 * scales.max()))) @ axes.T
    noise = np.random.default_rng([plan.seed, 2]).normal(size=(_DRAWS // 2, len(seen))) @ root
    noise = np.concatenate([noise, -noise])
    winners = (seen + noise).argmax(axis=1)
    value = np.mean(fair[winners] - noise[np.arange(_DRAWS), winners]) if winners.any() else fair[0]
    luck = metric.sign * max(fair[0] - value, 0)
    # The interval need never reach beyond the end that holds for all the models.
    lowest, highest = stretched(own, plan.level, sidak_level(plan.level, rivals))
    low, high = np.fmax(own.low - max(luck, 0), lowest), np.fmin(own.high - min(luck, 0), highest)
    ends = low, metric.sign * fair[0] - luck, high
    low, expected, high = np.clip(ends, *metric.bounds).tolist()
    return expected, (low, high)
