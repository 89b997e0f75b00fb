"""What to expect on new rows from a threshold, or a model, that these rows chose."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cutline._inference.bootstrap import Rechosen
from cutline._inference.distributions import critical, percentile_ends
from cutline._inference.estimate import Estimate
from cutline._inference.ranked import Ranked
from cutline._inference.resampling import coarse_cuts
from cutline._inference.unseen import typical_move
from cutline._kernels.counting import tally
from cutline._metrics.levels import Cell, Counts, Ledger, Levels
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._metrics.noise import gradient
from cutline._policy.choice import Choice, Threshold
from cutline._policy.plan import Plan
from cutline._policy.thresholds import merit
from cutline._records import Frozen
from cutline._types import Array

_DRAWS = 2000


def with_outlook(
    choice: Choice, ranked: Ranked, again: Rechosen, optimism: Mapping[Metric, float], plan: Plan
) -> Threshold | None:
    """A chosen threshold with its range, and what it should score."""
    record, levels, binned = choice.record, ranked.levels, ranked.binned
    if record is None or not len(again.thresholds):
        return record
    found = [choice.value, *(end.item() for end in percentile_ends(again.thresholds, plan.level))]
    found += [] if plan.guarantee else _unseen_best(ranked, choice, plan)
    ends = (min(found), max(found)) if binned is None else binned.widened(min(found), max(found))
    cuts = [levels.cut(each) for each in (choice.value, choice.value, *ends)]
    tables, unit = ranked.tables(cuts)
    # No resample shows an error of a kind that the rows lack, so half a one stands in.
    for cell, beside in ((Cell.FP, Cell.TP), (Cell.FN, Cell.TN)):
        tables[cell, 1] += unit[cell, 1] / 2 * (tables[cell, 1] == 0 < tables[beside, 1])
    values = _values(_ledger(levels, cuts, tables, plan), plan)

    def expected(metric: Metric, seen: float, smoothed: float) -> float:
        value = seen - optimism[metric]
        hurts = metric.sign * smoothed < min(metric.sign * seen, metric.sign * value)
        return _within(metric, smoothed if hurts else value)

    return replace(
        record,
        range=ends,
        at_range=Frozen((metric.name, tuple(each[2:])) for metric, each in values.items()),
        expected=Frozen((m.name, expected(m, *each[:2])) for m, each in values.items()),
    )


def _within(metric: Metric, value: float) -> float:
    return float(np.clip(value, *metric.bounds))


def _ledger(levels: Levels, cuts: Any, tables: Array, plan: Plan, each: Any = None) -> Ledger:
    """Of tables that differ from those at these cuts by a few rows. By side, those cost `each`, or
    else the mean."""
    costs = None
    if levels.costs is not None:
        means = levels.costs.positives / levels.positives, levels.costs.negatives / levels.negatives
        added = Counts(*(tables - np.array(levels.counts(cuts)))).scaled(
            *np.nan_to_num(means if each is None else each)
        )
        costs = Counts(*np.maximum(np.add(levels.costs.counts(cuts), added), 0))
    return Ledger(Counts(*tables), costs).at_prevalence(plan.prevalence)


def _values(ledger: Ledger, plan: Plan) -> dict[Metric, Any]:
    return {m: m.at(ledger).tolist() for m in plan.metrics if isinstance(m, ThresholdMetric)}


def _unseen_best(ranked: Ranked, choice: Choice, plan: Plan) -> list[Any]:
    """The lowest threshold that z² more positives, lying at it, would make better than all above;
    and the highest that z² more negatives, just under it, would make better than all below.

    A resample has only the scores that were seen, so it never goes below the lowest positive.
    """
    assert plan.objective is not None
    levels, chosen = ranked.levels, ranked.levels.cut(choice.value)
    cuts = coarse_cuts(levels, chosen)[levels.first_cut :]
    (total, unit), ends, costs = ranked.tables(cuts), [], ranked.design.costs
    if costs is not None:
        costs = typical_move(*(tally(ranked.side, costs**k, 2) for k in (1, 2)))
    for wrong, order in ((Cell.FN, slice(None)), (Cell.FP, slice(None, None, -1))):
        rows, merits = critical(plan.level) ** 2 * unit[wrong, cuts.searchsorted(chosen)], []
        for cell in (wrong, wrong.complement):
            tables = total[:, order] + rows * (np.arange(4) == cell)[:, None]
            ledger = _ledger(levels, cuts[order], tables, plan, costs)
            merits.append(merit(ledger, plan.objective, choice.rule))
        best = (merits[1] >= np.maximum.accumulate(merits[0])) & (merits[1] > -np.inf)
        ends += [levels.threshold(cut) for cut in cuts[order][best][-1:]]
    return ends


def as_winner(record: Threshold, ranked: Ranked, expected: float, plan: Plan) -> Threshold:
    """With the luck of winning taken out of every expected value, so that they tell one story.

    Each cell gives up luck in proportion to its variance and to its part in the deciding metric.
    """
    metric = plan.rank_by
    if not isinstance(metric, ThresholdMetric) or record.expected is None:
        return record
    table, unit = ranked.tables(cut := ranked.levels.cut(record.value))
    ledger = partial(_ledger, ranked.levels, cut, plan=plan)
    before = _values(ledger(table), plan)
    target = before[metric] + expected - record.expected[metric.name]

    def formula(cells: Array) -> Any:
        return metric.at(_ledger(ranked.levels, np.full(cells.shape[1:], cut), cells, plan))

    for _ in range(8):
        slope = gradient(formula, table, unit)
        pull = (table + unit / 2) * unit * slope
        moved = np.maximum(table + pull * (target - formula(table)) / (pull @ slope), 0)
        table = moved if np.isfinite(formula(moved)) else table
    shifted = {
        m.name: _within(m, record.expected[m.name] + np.nan_to_num(value - before[m]))
        for m, value in _values(ledger(table), plan).items()
    }
    return replace(record, expected=Frozen(shifted | {metric.name: expected}))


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
    if metric.ideal is not None:
        # Luck may have moved it either way, so the interval is one that holds for every model.
        stretch = critical(1 - (1 - plan.level) / len(seen)) / critical(plan.level)
        low, high = (own.value + stretch * (end - own.value) for end in (own.low, own.high))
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
    ends = own.low - max(luck, 0), metric.sign * fair[0] - luck, own.high - min(luck, 0)
    low, expected, high = np.clip(ends, *metric.bounds).tolist()
    return expected, (low, high)
