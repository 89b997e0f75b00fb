"""From a dataset and a plan to thresholds and estimates: what `evaluate` and `gate` share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat, starmap
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.field import Field
from cutline._analysis.gaps import Gaps
from cutline._analysis.risks import Improbable, improbable
from cutline._data.dataset import Dataset
from cutline._inference.bootstrap import optimism
from cutline._inference.contrast import NO_PAIRS, NONE
from cutline._inference.curve import Scale
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import Gathered, gather
from cutline._inference.over_runs import over_runs
from cutline._inference.ranked import ClassWeighting
from cutline._inference.request import Request
from cutline._inference.sample import Group
from cutline._inference.sources import InMemory, Source
from cutline._inference.statistic import joined
from cutline._inference.streams import Streamed
from cutline._inference.unseen import OPTIMISM_FACTOR, POOLED_SLACK
from cutline._kernels.threads import in_turn
from cutline._metrics.levels import Ledger, Levels
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._policy.choice import Choice, choose
from cutline._policy.plan import Plan
from cutline._policy.thresholds import best_cut
from cutline._progress import tracked
from cutline._tasks import task_of
from cutline._tasks.task import Task
from cutline._types import Array, Label

# Enough resampled thresholds to tell how much their choice adds to a slice's variance.
_ALTERNATIVES = 100
# On a scale of up to this many points, a resample sees every score, and so all of the optimism.
_SCALE_POINTS = 10


class Measured(NamedTuple):
    data: Dataset
    task: Task
    request: Request
    """As for the slices, if there are any."""
    overall: Group
    choices: Mapping[str, Sequence[Choice]]
    """By model and view, for the models that have thresholds to settle."""
    field: Field
    slices: Sequence[tuple[str, Label]]
    groups: Sequence[Gathered]
    """All the rows, and then each slice."""
    weightings: Sequence[ClassWeighting]
    """Each group's."""
    optimism: Mapping[Metric, Array]
    """As in `Request`."""
    by_run: EstimateTable
    """With the models numbered as the dataset's are."""
    tables: Sequence[EstimateTable]
    """With the field's, at each of the levels asked for."""
    gaps: Sequence[EstimateTable]
    """Likewise, if any column has several slices."""
    improbable: Improbable
    low_end: "Measured | None" = None
    """Of a review band. Thresholds and counts here are then those of its high end."""

    def scale(self, name: str) -> Scale:
        return Scale(name in self.data.negated)


def measure(data: Dataset, plan: Plan, levels: Sequence[float], curves: bool) -> Measured:
    """With `curves`, each pair's ROC curves are compared too."""
    source: Source = InMemory(data) if data.stream is None else Streamed(data, plan.thresholds)
    choices = _choices(source.overall, plan) if task_of(data).thresholded else {}
    return measure_at(data, source, choices, plan, levels, curves)


def measure_at(
    data: Dataset,
    source: Source,
    choices: Mapping[str, Sequence[Choice]],
    plan: Plan,
    levels: Sequence[float],
    curves: bool,
) -> Measured:
    overall, task = source.overall, source.overall.samples[0].task
    unfit = improbable(overall, data.negated, plan)
    request = replace(_request(data, task, choices, plan, levels), improbable=frozenset(unfit))
    field = Field.of(data, choices, plan, partial(_values, overall, request, plan.rank_by))
    request = replace(request, pairs=field.pairs_of_runs(), all_pairs=field.all_pairs)
    if data.runs or not field.all_pairs:
        request = replace(request, covaried=plan.metrics if data.runs else [plan.rank_by])
    if curves and not task.per_class and not data.runs:
        pairs = max(math.comb(len(data.models), 2), 1)
        request = replace(request, curve_level=1 - (1 - plan.level) / pairs)
    stream = source.groups(request.thresholds)
    groups = [gather(0, next(stream), request)]
    if request.chosen:
        request = replace(request, optimism=_optimism(overall, groups[0], request, plan))
    tables = [EstimateTable.of(groups, task, request, level) for level in levels]
    weightings = [request.weighting]
    if slices := [(by, value) for by, column in data.by.items() for value in column.values]:
        request = _for_slices(request, groups[0])
        request = request if data.runs else replace(request, covaried=())
        numbers = tracked(range(1, len(slices) + 1), "Slices")
        typical = overall.samples[0].design.entries * len(data.by) // len(slices)
        # Pairs from a stream are drawn slice by slice, and so must be used in their order.
        groups += in_turn(
            lambda pair: gather(*pair, request),
            zip(numbers, stream, strict=False),
            typical if data.stream is None else 0,
        )
        weightings += [request.weighting] * len(slices)
        tables = [
            joined([table, EstimateTable.of(groups[1:], task, request, level)])
            for table, level in zip(tables, levels, strict=True)
        ]
    if task.per_class and any(each.infeasible for views in choices.values() for each in views):
        tables = [_at_thresholds_only(table, choices, request) for table in tables]
    by_run, gaps = tables[0], []
    if request.gaps:
        against = Gaps(source, groups, request, plan.references)
        at_levels = zip(tables, repeat(field.panels), levels, strict=False)
        gaps = list(filter(None, starmap(against.table, at_levels)))
    if data.runs:
        tables = [
            over_runs(table, groups, field.panels, task, request, level)
            for table, level in zip(tables, levels, strict=True)
        ]
    found = slices, groups, weightings, request.optimism, by_run, tables, gaps, unfit
    return Measured(source.data, task, request, overall, choices, field, *found)


def _request(
    data: Dataset,
    task: Task,
    choices: Mapping[str, Sequence[Choice]],
    plan: Plan,
    levels: Sequence[float],
) -> Request:
    # A label that has no threshold is never flagged, so that the others can go on.
    thresholds = {
        name: [math.inf if each.value is None else each.value for each in views]
        for name, views in choices.items()
        if any(each.value is not None for each in views)
    }
    chosen = [k for k, n in enumerate(data.models) if any(c.chosen for c in choices.get(n, ()))]
    choosers = {
        name: [
            partial(_choose_again, *each, plan, task.per_class)
            for each in zip(choices[name], views, strict=True)
        ]
        for name, views in thresholds.items()
    }
    return Request(
        names=list(data.models),
        metrics=plan.metrics,
        thresholds=thresholds,
        chosen=chosen,
        choosers=choosers if chosen else {},
        weighting=ClassWeighting(plan.prevalence),
        levels=levels,
        interval=plan.interval,
        resamples=plan.resamples,
        seed=plan.seed,
        pairs=NO_PAIRS,
        gaps=plan.gaps and bool(data.by),
    )


def _values(overall: Group, request: Request, metric: Metric) -> Array:
    """Each model's, with no resampling and no pairs."""
    request = replace(request, metrics=[metric], choosers={}, interval="wald", gaps=False)
    task, values = overall.samples[0].task, np.full(len(request.names), np.nan)
    table = EstimateTable.of([gather(0, overall, request)], task, request, 0.5)
    values[table.model[table.view == NONE]] = table.value[table.view == NONE]
    return values


def _at_thresholds_only(
    table: EstimateTable, choices: Mapping[str, Sequence[Choice]], request: Request
) -> EstimateTable:
    """Without the counts of labels that have no threshold."""
    lacking = np.array([[*(c.infeasible for c in choices[n]), False] for n in request.names])
    counted = np.isin(table.metric, [metric.name for metric in request.count_metrics])
    return table.where(~(counted & lacking[table.model, table.view]))


def _choices(overall: Group, plan: Plan) -> dict[str, list[Choice]]:
    def of_model(name: str) -> list[Choice]:
        sample = overall.holding(name)
        views, scored = list(sample.rankings(name)), sample.models[name].scores is not None
        given = zip(views, plan.thresholds.get(name, repeat(None)), strict=False)
        return [choose(*each, scored, plan, len(views) > 1) for each in given]

    names = [name for sample in overall.samples for name in sample.models]
    first = overall.samples[0]
    # Ranked before the threads start, which would otherwise wait for the one that ranks them all.
    first.ranked(names[0])
    return dict(zip(names, in_turn(of_model, names, first.design.entries, fewest=2), strict=True))


def _choose_again(
    choice: Choice, threshold: Any, plan: Plan, one_of_many: bool, levels: Levels
) -> Array:
    if not choice.chosen:
        return np.full(len(levels.tp), levels.cut(threshold))
    assert plan.objective is not None
    cuts = best_cut(levels, plan.objective, choice.rule, plan.prevalence)
    # Among many labels some would fail in every resample, and leave no average to learn from.
    return np.asarray(np.where(cuts < 0, levels.cut(threshold), cuts) if one_of_many else cuts)


def _optimism(
    overall: Group, gathered: Gathered, request: Request, plan: Plan
) -> dict[Metric, Array]:
    task = overall.samples[0].task

    def factor(name: str) -> float:
        sample = overall.holding(name)
        points = max(len(ranked.levels.scores) for ranked in sample.rankings(name))
        return OPTIMISM_FACTOR if points > _SCALE_POINTS and sample.design.cluster is None else 1

    def scarcity(name: str, shown: Array) -> float:
        """The fewer a label's rows, the less of a maximum's luck resamples show. By simulation."""
        if plan.requirements or not shown.any():
            return 1.0
        rows = [each.strata.effective_rows.min() for each in overall.holding(name).rankings(name)]
        return float(1 + np.average(2 / np.sqrt(np.maximum(rows, 1)), weights=np.abs(shown)))

    def values(metric: ThresholdMetric, tables: Ledger) -> Array:
        ledger = request.weighting.ledger(tables)
        pooled = task.pooled(metric, ledger)
        return np.column_stack([metric(*ledger.counts) if task.per_class else pooled, pooled])

    found: dict[Metric, Array] = {}
    for metric in (*request.count_metrics, *request.cost_metrics):
        found[metric] = np.zeros((len(request.names), len(task.view_labels) + 1))
        for number in request.chosen:
            name = request.names[number]
            shown = optimism(gathered.rechosen[name], partial(values, metric))
            found[metric][number] = factor(name) * shown
            if task.per_class:
                found[metric][number, NONE] *= POOLED_SLACK * scarcity(name, shown[:NONE])
    return found


def _for_slices(request: Request, overall: Gathered) -> Request:
    """Slices are measured at the thresholds of all the rows, and choose none of their own."""
    alternatives = {
        name: [
            np.resize(again.thresholds if len(again.thresholds) else [own], _ALTERNATIVES)
            for again, own in zip(overall.rechosen[name], request.thresholds[name], strict=True)
        ]
        for name in request.choosers
    }
    weighting = request.weighting
    if weighting.prevalence is not None:
        # One pair of class weights for all slices, so that their own prevalences still show.
        weighting = ClassWeighting(fixed=weighting.weights(*overall.strata.totals))
    return replace(request, choosers={}, alternatives=alternatives, weighting=weighting)
