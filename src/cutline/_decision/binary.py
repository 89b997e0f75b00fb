"""Estimates and tests for two classes. Each metric is worked out for all groups at once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from cutline._core import formulas
from cutline._core.levels import Counts
from cutline._core.metric import Metric, why_undefined
from cutline._decision import results
from cutline._decision.board import Board, Key, Part, lacking_intervals
from cutline._decision.gather import Facts, Setup, singles_and_pairs
from cutline._decision.results import Comparison, Frozen, ModelResult, Threshold
from cutline._inference import intervals
from cutline._inference.intervals import Measured
from cutline._inference.ranked import Balance
from cutline._inference.sample import Spread
from cutline._inference.tables import Tables, measure
from cutline._progress import tracked
from cutline._types import Array

# In a pair's table: the cells where only the first model is right, and only the second.
# Of each two, the first holds positives.
_ONLY_A, _ONLY_B = np.array([2, 5]), np.array([4, 3])


def estimate(
    groups: Sequence[Facts], setup: Setup, thresholds: Mapping[str, Threshold]
) -> list[Part]:
    """Each group's models and comparisons."""
    board = Board(setup.plan.binned)
    singles, pairs = singles_and_pairs(list(setup.thresholds))
    tables = {len(keys[0]): _stacked(groups, keys) for keys in (singles, pairs) if keys}
    for metric in tracked(setup.plan.metrics, "Estimating"):
        own = None
        for keys in filter(None, singles_and_pairs(setup.models(metric))):
            if metric.kind == "counts":
                measured = _counted(metric, tables[len(keys[0])], groups, setup)
            else:
                measured = own = _ranked(metric, keys, groups, setup, own)
            if setup.plan.bootstrap:
                drawn = [[group.resampled[metric.name, key] for key in keys] for group in groups]
                measured = measured.resampled(Measured.stack(drawn))
            chosen = setup.chosen if metric.kind == "counts" else {}
            if chosen and keys[0] in pairs:
                measured = _allow_for_choice(measured, metric, keys, groups, setup)
            if setup.plan.binned and metric.kind != "counts":
                far = [
                    [sum(g.bounds[metric.name, name] for name in key) for key in keys]
                    for g in groups
                ]
                measured = measured.loosened(np.array(far))
            board.post(metric.name, keys, measured.within(metric.range(len(keys[0]) == 2)), chosen)
    models = _models(groups, setup, thresholds, board)
    mcnemar = _mcnemar(tables[2], groups, setup).tolist() if pairs else []
    parts = []
    for g, group in enumerate(groups):
        fixed = {p: mcnemar[g][k] for k, p in enumerate(pairs) if set(p).isdisjoint(setup.chosen)}
        comparisons = tuple(
            _comparison(pair, group, board[g, pair], fixed.get(pair))
            for pair in combinations(models[g], 2)
        )
        parts.append(Part(group.sample, models[g], comparisons, _notes(models[g], group, setup)))
    return parts


def _stacked(groups: Sequence[Facts], keys: Sequence[Key]) -> Tables:
    return Tables.stack([Tables.stack([group.tables[key] for group in groups]) for key in keys])


def _counted(metric: Metric, tables: Tables, groups: Sequence[Facts], setup: Setup) -> Measured:
    statistic, level = setup.statistic(metric), setup.plan.level
    rate = metric.rate if metric.average is None else None
    if rate is not None and setup.plan.prevalence is not None and not rate.within_class:
        rate = None
    if len(tables.total) == 4:
        return measure(statistic, tables, level, rate)
    measured = measure(statistic, tables, level)
    if rate is None or not (rate.within_class or metric.formula is formulas.accuracy.formula):
        return measured
    classes = sorted({cell % 2 for cell in rate.hits})
    return replace(measured, p=_exact(tables, groups, classes, measured.p))


def _exact(tables: Tables, groups: Sequence[Facts], classes: list[int], otherwise: Array) -> Array:
    """McNemar's exact test on these classes' rows, in the groups where it holds."""
    weight = np.array([[g.sample.class_totals.sum() / g.sample.rows] for g in groups])
    only = (np.round(tables.total[cells[classes]].sum(0) / weight) for cells in (_ONLY_A, _ONLY_B))
    return np.where([[g.sample.simple] for g in groups], intervals.mcnemar(*only), otherwise)


def _mcnemar(tables: Tables, groups: Sequence[Facts], setup: Setup) -> Array:
    """On all rows as observed. With weights or clusters, the same test from influences."""
    statistic = setup._replace(balance=Balance()).statistic(formulas.accuracy)
    simple = all(group.sample.simple for group in groups)
    otherwise = np.array(math.nan) if simple else measure(statistic, tables, setup.plan.level).p
    return _exact(tables, groups, [0, 1], otherwise)


def _ranked(
    metric: Metric, keys: Sequence[Key], groups: Sequence[Facts], setup: Setup, own: Measured | None
) -> Measured:
    """The models' estimates or, given those as `own`, the pairs'."""
    level, samples = setup.plan.level, [group.sample for group in groups]
    found = [[group.ranking[metric.name, key] for key in keys] for group in groups]
    value, variance, freedom, cautious = np.moveaxis(np.array(found), -1, 0)
    if own is not None:
        # DeLong's test, where it applies, is the published one: against the normal distribution.
        delong = [[sample.simple and own.method == "delong"] for sample in samples]
        spread = Spread(variance, np.where(delong, np.inf, freedom))
        return intervals.paired(value, spread, own, level)
    sizes = np.stack([sample.sizes for sample in samples], axis=-1)[..., None]
    clustered = samples[0].cluster is not None
    return intervals.ranking(metric, value, cautious, variance, sizes, level, clustered)


def _allow_for_choice(
    measured: Measured, metric: Metric, pairs: Sequence[Key], groups: Sequence[Facts], setup: Setup
) -> Measured:
    """Widen differences for thresholds that another sample would have put elsewhere."""

    def variance_moved(pair: Key) -> Any:
        if set(pair).isdisjoint(setup.chosen):
            return np.zeros(len(groups))
        sides = (np.stack([group.wobbles[pair][k] for group in groups], axis=1) for k in (0, 1))
        first, second = map(setup.statistic(metric), sides)
        return intervals.deviation(first - second) ** 2

    moved = np.stack([variance_moved(pair) for pair in pairs], axis=1)
    units = np.array([[group.sample.units] for group in groups])
    if setup.rechosen is None:
        variance = np.fmax(moved * units / (units - 1), measured.se**2)
    else:
        # A slice's rows have little say in the thresholds, so the two kinds of noise add.
        variance = measured.se**2 + np.nan_to_num(moved)
    wider = intervals.difference(measured.value, Spread(variance, units - 1), setup.plan.level)
    low, high = np.minimum(wider.low, measured.low), np.maximum(wider.high, measured.high)
    both = Measured(
        measured.value, wider.se, low, high, "bootstrap", np.maximum(wider.p, measured.p)
    )
    return both.unless([set(pair).isdisjoint(setup.chosen) for pair in pairs], measured)


def _models(
    groups: Sequence[Facts], setup: Setup, thresholds: Mapping[str, Threshold], board: Board
) -> list[Frozen[str, ModelResult]]:
    def values(metrics: Sequence[Metric], tables: list[Any]) -> Any:
        cells = np.array(tables).T
        rows = np.array([setup.statistic(m)(cells) for m in metrics]).reshape(-1, len(tables))
        return rows.T.tolist()

    counted = [metric for metric in setup.plan.metrics if metric.kind == "counts"]
    models: list[dict[str, ModelResult]] = [{} for _ in groups]
    for name in setup.names:
        extra: list[dict[str, Any]] = [{} for _ in groups]
        if name in setup.probabilities and counted:
            for fields, row in zip(
                extra, values(counted, [g.halves[name] for g in groups]), strict=True
            ):
                fields["at_half"] = Frozen(zip((m.name for m in counted), row, strict=True))
        if name in setup.thresholds:
            totals = [group.tables[name,].total for group in groups]
            balances = values([formulas.precision, formulas.recall, formulas.f1], totals)
            for fields, total, (p, r, f1) in zip(extra, totals, balances, strict=True):
                counts = dict(zip(Counts._fields, map(results.count, total), strict=True))
                by_precision, by_recall = formulas.f1_gradient(p, r)
                fields["counts"] = results.TableCounts(**counts)
                fields["f1_gradient"] = results.Gradient(precision=by_precision, recall=by_recall)
                fields["_balance"] = p, r, f1
        for g, fields in enumerate(extra):
            threshold = thresholds.get(name)
            models[g][name] = ModelResult(metrics=board[g, (name,)], threshold=threshold, **fields)
    return [Frozen(each) for each in models]


def _comparison(pair: Key, group: Facts, differences: Any, mcnemar: float | None) -> Comparison:
    leads, shown = group.curves.get(pair, (None, None))
    return Comparison(
        a=pair[0],
        b=pair[1],
        mcnemar_p=mcnemar,
        dominance=leads and leads.dominance,
        crossings=leads and leads.crossings,
        dominance_shown=shown,
        differences=differences,
        _first_lead=leads.first if leads else 0,
    )


def _notes(models: Mapping[str, ModelResult], group: Facts, setup: Setup) -> list[tuple[str, str]]:
    notes, (negatives, positives) = [], group.sample.class_totals
    for name, model in models.items():
        for metric in setup.plan.metrics:
            if metric.name in model.metrics and math.isnan(model.metrics[metric.name].value):
                table = group.tables.get((name,))
                counts = (
                    Counts(0, 0, positives, negatives) if table is None else Counts(*table.total)
                )
                notes.append((name, why_undefined(metric.name, counts, metric.kind)))
        notes += [(name, text) for text in lacking_intervals(model.metrics, group.sample)]
    return notes
