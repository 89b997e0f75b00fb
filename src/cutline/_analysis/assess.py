"""From what was measured to the records of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._analysis import labels
from cutline._analysis.checks import Rule, check_levels, checks
from cutline._analysis.evaluation import Across, Evaluation
from cutline._analysis.measure import Measured, Policies, measure
from cutline._analysis.mistakes import mistakes
from cutline._analysis.records import Abstention, Finding, ModelResult, Verdict
from cutline._analysis.reported import Records
from cutline._analysis.review import degenerate, pooled_references, review
from cutline._analysis.slices.change import Recent, changes, recent
from cutline._analysis.slices.heterogeneity import heterogeneities
from cutline._analysis.slices.series import Series, tested
from cutline._analysis.slices.weak import search
from cutline._analysis.verdict import Standing, ranges_won, standing
from cutline._data.rows import Rows
from cutline._inference.curve import Curves
from cutline._inference.estimates import Claim, EstimateTable
from cutline._inference.samples.ranked import Ranked
from cutline._kernels.counting import tally
from cutline._metrics.formulas import reviewed
from cutline._policy.notes import Note
from cutline._policy.outlook import as_winner, sidak_stretch
from cutline._policy.plan import Plan
from cutline._records import Frozen


class Assessed(NamedTuple):
    evaluation: Evaluation
    standing: Standing
    notes: Sequence[Note]


# Undefined values travel as NaN, and are explained in the notes.
@np.errstate(all="ignore")
def assess(data: Rows, plan: Plan, policies: Policies) -> Assessed:
    """Measure every model, compare each pair, overall and in each slice, and give the verdict."""
    rules = [Rule("require", requirement) for requirement in plan.checked]
    levels = check_levels(data, plan, rules) if rules else [plan.level]
    measured = measure(data, plan, policies, levels, curves=True)
    data, task, overall = measured.data, measured.task, measured.groups[0]
    records = Records(measured)
    runs = records.runs(0)
    models = records.models(0, runs)
    comparisons = records.comparisons(0)
    result = standing(models, comparisons, measured)
    models = _placed(models, result, measured)
    models, estimates = _having_won(models, measured, result.verdict)
    verdict, weak, checked = result.verdict, None, None
    worths: list[Finding] = []
    if verdict.best is not None:
        number = list(models).index(verdict.best)
        needed = labels.labels_needed(measured, verdict.rows_needed, number, plan.rank_by)
        verdict = replace(verdict, rows_needed=needed, **ranges_won(measured))
        worths += labels.worths(measured, number)
        weak = search(measured, result.ranked[0]) if data.search else None
    if plan.confirming is not None:
        checked = checks(measured, rules, list(models).index(plan.confirming))
    first = list(models).index(verdict.best or next(iter(models)))
    across = _across_slices(measured, first)
    if (lately := recent(measured, first, across.findings)) is not None and verdict.best:
        models, verdict = _expecting(models, verdict, lately)
    leader = data.models[verdict.best or next(iter(models))][0]
    evaluation = Evaluation(
        task=task.name,
        rows=labels.pool_rows(measured),
        labelled=labels.labelled_rows(measured),
        judge=labels.judge_of(measured),
        conclusions=tuple(worths),
        across=across,
        recent=lately,
        dropped=data.dropped,
        labels=data.labels,
        positive=data.positive,
        prevalence=records.prevalence(measured.overall.holding(leader).by_class),
        assumed_prevalence=plan.prevalence,
        warnings=tuple(data.warnings),
        models=models,
        comparisons=comparisons,
        verdict=verdict,
        slices=tuple(map(records.slice, range(1, len(measured.groups)))) or None,
        order=[*result.ranked, *(name for name in models if name not in result.ranked)],
        entrants=data.models,
        runs=Frozen({**runs, **{n: m for n, m in models.items() if n not in data.runs}}),
        tables={name: tallied.tables for name, tallied in overall.tallied.items()},
        per_class=not task.two_classes,
        macro=task.macro(plan.metrics),
        level=plan.level,
        plan=plan.described(),
        inputs=data.inputs,
        checks=checked,
        clusters=None if data.clusters is None else overall.units,
        effective_rows=_effective_rows(measured, leader) / plan.inflation,
        positive_rows=_positive_rows(measured),
        certified={
            name: policy.choices[0].certified
            for name, policy in measured.policies.items()
            if len(policy.choices) == 1 and policy.choices[0].certified is not None
            if not (plan.cross_validated and measured.models.has_runs)
        },
        weighted=any(sample.design.weights is not None for sample in measured.overall.samples),
        binned=measured.binned,
        references={by: data.by[by].values[k] for by, k in plan.references.items()},
        times={by: column.times for by, column in data.by.items() if column.times},
        gaps=next(iter(measured.gaps), None),
        caveats=list(pooled_references(measured)),
        search=weak,
        weak_slices=(weak.slices if weak else ()) if data.search else None,
        mistakes=None if measured.binned else dict(mistakes(measured)),
        estimates=estimates,
        points={name: points[0] for name, points in records.points.items()},
        dominance=overall.dominance,
        curves=Curves(measured.overall, data.negated),
        risks=_risks(measured) if task.two_classes else {},
        calibrations=data.calibrations,
    )
    # Only the recommended threshold: a weak rival often does best by flagging everything.
    best = [run for name in result.ranked[:1] for run in data.models[name]]
    notes = [note for run in best for note in degenerate(measured, run)]
    # A summary has room for few, so those about other models' own faults come last.
    notes += sorted(review(measured), key=lambda n: not (n.where or n.model in (None, *best)))
    return Assessed(evaluation, result, notes)


def _across_slices(measured: Measured, best: int) -> Across:
    findings: list[Finding] = []
    kept: dict[tuple[str, str], Series] = {}
    for by, column in measured.data.by.items():
        changed = changes(measured, by, best) if column.times else []
        tests = tested(measured, by, best, shares=False)
        kept |= {(by, each.metric.name): each for each, _ in tests if each.model == best}
        # Periods that have changed also differ, which would add nothing.
        if not any(each.kind == "change" for each in changed):
            differing = list(heterogeneities(measured, by, tests))
            changed = differing or changed
        findings += changed
    return Across(findings, kept)


def _expecting(
    models: Frozen[str, ModelResult], verdict: Verdict, lately: Recent
) -> tuple[Frozen[str, ModelResult], Verdict]:
    """What the periods since a change show, in the place of what all the rows do."""
    values = {name: each.value for name, each in lately.metrics.items() if np.isfinite(each.value)}
    best = models[verdict.best or ""]
    if best.threshold is not None and best.threshold.expected is not None:
        expected = Frozen((k, values.get(k, x)) for k, x in best.threshold.expected.items())
        best = replace(best, threshold=replace(best.threshold, expected=expected))
    verdict = replace(verdict, expected=values.get(verdict.metric, verdict.expected))
    return Frozen(models | {verdict.best or "": best}), verdict


def _effective_rows(measured: Measured, run: str) -> float:
    overall, prevalence = measured.groups[0], measured.plan.prevalence
    if prevalence is None:
        return labels.rows_behind_share(measured, run) or float(
            overall.effective.effective_units[0]
        )
    shares = np.array([prevalence, 1 - prevalence])
    return float(1 / np.sum(shares**2 / overall.by_class.effective_units))


def _positive_rows(measured: Measured) -> int:
    sample = measured.overall.samples[0]
    return (
        int(tally(sample.task.truth, sample.design.count, 2)[1]) if sample.task.two_classes else 0
    )


def _risks(measured: Measured) -> dict[str, Ranked]:
    names = (name for name in measured.data.outputs if name not in measured.data.negated)
    found = {name: measured.overall.holding(name).cross_fitted.ranked(name) for name in names}
    return {
        name: each for name, each in found.items() if (each.binned or each.levels).are_probabilities
    }


def _having_won(
    models: Frozen[str, ModelResult], measured: Measured, verdict: Verdict
) -> tuple[Frozen[str, ModelResult], EstimateTable]:
    """With the verdict's interval as the best model's own, so that a reader meets only one."""
    table, plan = measured.tables[0], measured.plan
    if verdict.best is None or verdict.interval is None:
        return models, table
    best, ends = models[verdict.best], {}
    # A model also wins by luck in a requirement, which lets its threshold go further.
    if measured.request.chosen and measured.request.allowing and not measured.task.per_class:
        stretch = sidak_stretch(plan.level, len(verdict.contenders))
        for each in (each for each in plan.limits if each.metric.name in best.metrics):
            own = best.metrics[each.metric.name]
            low, high = (end + stretch * (end - own.value) for end in (own.low, own.high))
            reach = (low, own.high) if each.side > 0 else (own.low, high)
            ends[each.metric.name] = np.clip(reach, *each.metric.bounds).tolist()
    claim = (np.transpose(table[:4]) == Claim(0, list(models).index(verdict.best))).all(axis=1)
    for name, (low, high) in (ends | {verdict.metric: verdict.interval}).items():
        own, row = replace(best.metrics[name], low=low, high=high), claim & (table.metric == name)
        best = replace(best, metrics=Frozen(best.metrics | {name: own}))
        table = table._replace(
            low=np.where(row, low, table.low), high=np.where(row, high, table.high)
        )
    if best.review is not None:
        best = replace(best, review=replace(best.review, share=best.metrics[reviewed.name]))
    if isinstance(best.review, Abstention):
        best = replace(best, review=replace(best.review, accuracy=best.metrics["accuracy"]))
    return Frozen(models | {verdict.best: best}), table


def _placed(
    models: Mapping[str, ModelResult], result: Standing, measured: Measured
) -> Frozen[str, ModelResult]:
    """With their ranks, and with the luck of winning taken out of what the best should score."""
    placed = {name: replace(model, rank=result.ranks.get(name)) for name, model in models.items()}
    best, metric, fair = result.verdict.best, result.verdict.metric, result.verdict.expected
    if best is None or fair is None or (record := models[best].threshold) is None:
        return Frozen(placed)
    if record.expected is None or record.expected.get(metric, fair) == fair:
        return Frozen(placed)
    expected = dict(record.expected)
    if best not in measured.data.runs and record.value is not None:
        ranked = measured.overall.holding(best).ranked(best)
        (threshold,) = measured.policies[best].thresholds
        expected = as_winner(record, ranked, threshold, fair, measured.plan)
    record = replace(record, expected=Frozen(expected | {metric: fair}))
    return Frozen(placed | {best: replace(placed[best], threshold=record)})
