"""From rows, a plan and policies to estimates: what `evaluate` and `gate` share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.risks import Improbable, improbable
from cutline._analysis.slices.gaps import Gaps
from cutline._data.rows import Rows
from cutline._inference.contrast import NO_PAIRS, NONE, Pairs, joined, pairs_of
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE, Gathered, gather
from cutline._inference.infer import Estimator
from cutline._inference.methods.bootstrap import optimism
from cutline._inference.request import Chooser, Request
from cutline._inference.runs import Models
from cutline._inference.samples.labelled import PartlyLabelled
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Group, InMemory, Sample, Source
from cutline._inference.samples.streams import Streamed
from cutline._inference.samples.unseen import OPTIMISM_FACTOR, POOLED_SLACK
from cutline._kernels.counting import count_pairs
from cutline._kernels.threads import in_turn
from cutline._metrics import formulas
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._metrics.outcomes import OutcomeLevels
from cutline._policy.choice import Choice, best_cut
from cutline._policy.plan import Plan
from cutline._policy.policy import Policy
from cutline._progress import tracked
from cutline._tasks.task import Task
from cutline._types import Array, Label

Policies = Mapping[str, Policy]
"""Each run's."""
# Enough resampled thresholds to tell how much their choice adds to a slice's variance.
_ALTERNATIVES = 100
_SCALE_POINTS = 10


class Measured(NamedTuple):
    source: Source
    data: Rows
    plan: Plan
    task: Task
    request: Request
    """As for the slices, if there are any."""
    overall: Group
    policies: Policies
    models: Models
    pairs: Pairs
    """The models that are compared."""
    slices: Sequence[tuple[str, Label]]
    groups: Sequence[Gathered]
    """All the rows, and then each slice."""
    by_run: EstimateTable
    tables: Sequence[EstimateTable]
    """By model, at each of the levels asked for."""
    gaps: Sequence[EstimateTable]
    """Likewise, if any column has several slices."""
    improbable: Improbable

    @property
    def binned(self) -> bool:
        return self.data.stream is not None


def measure(
    data: Rows, plan: Plan, policies: Policies, levels: Sequence[float], curves: bool = False
) -> Measured:
    """Choose the policies' thresholds, and estimate. `curves` compares the ROC curves too."""
    source = _source(data, policies)
    overall = source.overall
    task = overall.samples[0].task
    policies = _chosen(overall, policies, data.models if plan.cross_validated else {})
    unfit = improbable(overall, data.negated, plan)
    alone = _request(data, plan, policies, levels, unfit)
    models = Models(data.models, data.runs)
    pairs = pairs_of(len(models.names)) if models.all_pairs else NO_PAIRS
    if not models.all_pairs:
        # Too many for every pair, so each is compared with the best.
        values = models.mean(point_values(overall, alone, [plan.rank_by])[0])
        for best in ranking(models, policies, plan, values)[:1]:
            others = np.delete(np.arange(len(values)), best)
            pairs = np.minimum(others, best), np.maximum(others, best)
    request = _comparing(alone, models, pairs, plan, curves and task.two_classes)

    each_group = source.groups(request.thresholds)
    groups = [gather(0, next(each_group), request)]
    if request.chosen:
        request = replace(request, optimism=_optimism(overall, groups[0], request, plan))
    tables = [Estimator(task, request, level).table(groups) for level in levels]
    if slices := [(by, value) for by, column in data.by.items() for value in column.values]:
        request = _for_slices(request, groups[0], models, plan.balanced)
        groups += _gather_slices(source, each_group, [by for by, _ in slices], request)
        tables = [
            joined([table, Estimator(task, request, level).table(groups[1:])])
            for table, level in zip(tables, levels, strict=True)
        ]

    against = Gaps(source, groups, request, plan.references) if request.gaps else None
    by_run, by_model, gaps = [], [], []
    for table, level in zip(tables, levels, strict=True):
        table = _by_policies(table, policies, request, task, level)
        if against is not None and (of_slices := against.table(table, models, level)):
            gaps.append(_reported(of_slices, request, plan))
        by_run.append(table := _reported(table, request, plan))
        if models.has_runs:
            apart = {m: np.array([group.apart[m] for group in groups]) for m in plan.metrics}
            table = models.over_runs(table, apart, Estimator(task, request, level))
            table = table.ordered(plan.metrics)
            table = table.readjusted(table.group, models.all_pairs)
        by_model.append(table)
    return Measured(
        source=source,
        data=source.data,
        plan=plan,
        task=task,
        request=request,
        overall=overall,
        policies=policies,
        models=models,
        pairs=pairs,
        slices=slices,
        groups=groups,
        by_run=by_run[0],
        tables=by_model,
        gaps=gaps,
        improbable=unfit,
    )


def qualified(models: Models, policies: Policies, plan: Plan) -> list[int]:
    """Those that meet the requirements; with several labels, for as many labels as any does."""
    # Requirements exclude a model; an undefined objective leaves its ranking metrics good.
    if not plan.limits or plan.confirming:
        return list(range(len(models.names)))
    unmet = {
        run: [choice.infeasible or choice.finding is not None for choice in policy.choices]
        for run, policy in policies.items()
    }
    lacking = ([unmet[run] for run in runs] for runs in models.runs)
    met = [np.sum(~np.any(by_run, axis=0)) for by_run in lacking]
    return [number for number, count in enumerate(met) if count == max(*met, 1)]


def ranking(models: Models, policies: Policies, plan: Plan, values: Array) -> list[int]:
    """Those that qualify and have a value, the best first."""
    known = [k for k in qualified(models, policies, plan) if not math.isnan(values[k])]
    # Names break ties, so that the order in which the models were given decides nothing.
    return sorted(known, key=lambda k: (-plan.rank_by.merit(values[k]), models.names[k]))


def _source(data: Rows, policies: Policies) -> Source:
    if data.labelling is not None and data.labelling.unlabelled.any():
        return PartlyLabelled(
            data, {name: each.act for name, each in policies.items() if each.acts}
        )
    if data.stream is None:
        return InMemory(data)
    return Streamed(data, {name: each.thresholds for name, each in policies.items() if each.acts})


def _chosen(overall: Group, policies: Policies, repeats: Mapping[str, Sequence[str]]) -> Policies:
    """`repeats` are the models whose runs are one model in use, and so share their thresholds."""
    first = overall.samples[0]
    if first.task.thresholded:
        # Ranked before the threads start, which would otherwise wait for the one that ranks all.
        first.ranked(next(iter(first.outputs)))

    def chosen(runs: Sequence[str]) -> Policy:
        name = runs[0]
        return policies[name].choose(
            first.stacked(runs) if runs[1:] else overall.holding(name), name
        )

    choosing = {
        name for name in first.scored if any(c.record is None for c in policies[name].choices)
    }
    together = {run: runs for runs in repeats.values() for run in runs if run in choosing}
    sets = list(dict.fromkeys(tuple(together.get(name, [name])) for name in policies))
    found = zip(sets, in_turn(chosen, sets, first.design.entries, fewest=2), strict=True)
    settled = {run: policy for runs, policy in found for run in runs}
    return {name: settled[name] for name in policies}


def _request(
    data: Rows, plan: Plan, policies: Policies, levels: Sequence[float], unfit: Improbable
) -> Request:
    """Of each run by itself."""
    acting = {name: policy for name, policy in policies.items() if policy.acts}
    chosen = [k for k, name in enumerate(data.outputs) if policies[name].chosen]
    return Request(
        names=list(data.outputs),
        metrics=plan.metrics,
        policies=acting,
        chosen=chosen,
        choosers={name: _choosers(policy) for name, policy in acting.items()} if chosen else {},
        weighting=ClassWeighting(plan.prevalence),
        levels=levels,
        interval=plan.interval,
        inflation=plan.inflation,
        resamples=plan.resamples,
        seed=plan.seed,
        improbable=frozenset(unfit),
        gaps=plan.gaps and bool(data.by),
    )


def _comparing(request: Request, models: Models, pairs: Pairs, plan: Plan, curves: bool) -> Request:
    count = math.comb(len(request.names), 2)
    auxiliary = next(iter(request.policies.values())).auxiliary if count and request.chosen else ()
    covaried = plan.metrics if models.has_runs else () if models.all_pairs else (plan.rank_by,)
    return replace(
        request,
        metrics=(*plan.metrics, *auxiliary),
        pairs=models.matched(pairs),
        all_pairs=models.all_pairs,
        covaried=covaried,
        curve_level=1 - (1 - plan.level) / max(count, 1)
        if curves and not models.has_runs
        else None,
    )


def point_values(overall: Group, request: Request, metrics: Sequence[Metric]) -> Array:
    """By metric and run, with no resampling."""
    request = replace(request, metrics=metrics, choosers={}, interval="wald", gaps=False)
    table = Estimator(overall.samples[0].task, request, 0.5).table([gather(0, overall, request)])
    values = np.full((len(metrics), len(request.names)), np.nan)
    for row, metric in zip(values, metrics, strict=True):
        own = table.where((table.view == NONE) & (table.metric == metric.name))
        row[own.model] = own.value
    return values


def _choosers(policy: Policy) -> list[Chooser]:
    def again(choice: Choice, threshold: Any, levels: OutcomeLevels) -> Array:
        held = np.full(len(levels.rows.tp), levels.rows.cut(threshold))
        if not choice.chosen or choice.goal is None:
            return held
        cuts: Array = best_cut(levels, choice.goal)
        # Among many labels some would fail in every resample, and leave no average to learn from.
        several_labels = len(policy.choices) > 1 and not policy.reviews
        return np.where(cuts < 0, held, cuts) if several_labels else cuts

    return [partial(again, *each) for each in zip(policy.choices, policy.thresholds, strict=True)]


def optimism_factor(sample: Sample, name: str) -> float:
    """On a short scale of points, or among clusters, resamples show all of the optimism."""
    points = max(len(ranked.levels.scores) for ranked in sample.rankings(name))
    alone = sample.design.units / sample.design.rows
    return 1 + (OPTIMISM_FACTOR - 1) * alone if points > _SCALE_POINTS else 1.0


def _optimism(
    overall: Group, gathered: Gathered, request: Request, plan: Plan
) -> dict[Metric, Array]:
    task = overall.samples[0].task

    def scarcity(name: str, shown: Array) -> float:
        """The fewer a label's rows, the less of a maximum's luck resamples show. By simulation."""
        if plan.requirements or not shown.any():
            return 1.0
        rows = [each.by_class.effective_rows.min() for each in overall.holding(name).rankings(name)]
        return float(1 + np.average(2 / np.sqrt(np.maximum(rows, 1)), weights=np.abs(shown)))

    def values(metric: ThresholdMetric, cells: Array) -> Array:
        outcomes = request.weighting.outcomes(cells)
        pooled = task.pooled(metric, outcomes)
        return np.column_stack([metric(*outcomes.table()) if task.per_class else pooled, pooled])

    by_metric: dict[Metric, Array] = {}
    for metric in (*request.count_metrics, *request.cost_metrics):
        by_metric[metric] = np.zeros((len(request.names), len(task.view_labels) + 1))
        for number in request.chosen if metric is not formulas.reviewed else ():
            name = request.names[number]
            shown = optimism(gathered.rechosen[name], partial(values, metric), metric.ratio)
            by_metric[metric][number] = optimism_factor(overall.holding(name), name) * shown
            if task.per_class:
                by_metric[metric][number, NONE] *= POOLED_SLACK * scarcity(name, shown[:NONE])
    return by_metric


def _for_slices(request: Request, overall: Gathered, models: Models, balanced: bool) -> Request:
    """Slices are measured at the thresholds of all the rows, and choose none of their own."""
    alternatives = {
        name: [
            np.resize(again.thresholds if len(again.thresholds) else [held], _ALTERNATIVES)
            for again, held in zip(overall.rechosen[name], request.thresholds[name], strict=True)
        ]
        for name in request.choosers
    }
    weighting = request.weighting
    if weighting.prevalence is not None and not balanced:
        # One pair of class weights for all slices, so that their own prevalences still show.
        weighting = ClassWeighting(fixed=weighting.weights(*overall.by_class.totals))
    covaried = request.covaried if models.has_runs else ()
    return replace(
        request, choosers={}, alternatives=alternatives, weighting=weighting, covaried=covaried
    )


def lone_clusters(data: Rows) -> set[str]:
    """The columns most of whose slices are one cluster each, as when hospitals are both."""
    if data.clusters is None:
        return set()
    size = int(data.clusters.max()) + 1
    held = {
        by: count_pairs(x.codes, data.clusters, None, len(x.values), size)[0]
        for by, x in data.by.items()
    }
    return {by for by, slices in held.items() if np.median(np.bincount(slices)) == 1}


def _gather_slices(
    source: Source, groups: Iterator[Group], columns: Sequence[str], request: Request
) -> Iterator[Gathered]:
    typical = source.overall.samples[0].design.entries * len(source.data.by) // len(columns)
    lone = lone_clusters(source.data)
    groups = (x.on_its_rows() if by in lone else x for by, x in zip(columns, groups, strict=False))
    numbered = zip(tracked(range(1, len(columns) + 1), "Slices"), groups, strict=False)
    # Pairs from a stream are drawn slice by slice, and so must be used in their order.
    size = typical if source.data.stream is None else 0
    return in_turn(lambda pair: gather(*pair, request), numbered, size)


def _by_policies(
    table: EstimateTable, policies: Policies, request: Request, task: Task, level: float
) -> EstimateTable:
    """With their allowances, and without the counts of labels that have no threshold."""
    ordered = [policies[name] for name in request.names]
    if len(ordered) > 1 and request.chosen and request.allowing:
        table = ordered[0].compared(table, ordered, level)
    lacking = np.array([[*(c.infeasible for c in policy.choices), False] for policy in ordered])
    if not (task.per_class and lacking.any()):
        return table
    counted = np.isin(table.metric, [metric.name for metric in request.count_metrics])
    return table.where(~(counted & lacking[table.model, table.view]))


def _reported(table: EstimateTable, request: Request, plan: Plan) -> EstimateTable:
    if not (auxiliary := [metric.name for metric in request.metrics[len(plan.metrics) :]]):
        return table
    return table.where(~np.isin(table.metric, auxiliary)).ordered([PREVALENCE, *plan.metrics])
