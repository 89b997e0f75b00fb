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
from cutline._analysis.slices.change import changes, recent
from cutline._analysis.slices.heterogeneity import heterogeneities
from cutline._analysis.slices.series import Series, testable, with_shares
from cutline._analysis.slices.weak import search
from cutline._analysis.verdict import Standing, ranges_won, standing
from cutline._data.rows import Rows
from cutline._inference.curve import Curves
from cutline._inference.estimates import Claim, EstimateTable
from cutline._inference.samples.ranked import Ranked
from cutline._metrics.levels import POSITIVE
from cutline._policy.notes import Note
from cutline._policy.outlook import as_winner, sidak_level, stretched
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
    models = dict(records.models(0, runs))
    comparisons = records.comparisons(0)
    result = standing(models, comparisons, measured)
    models = {name: replace(model, rank=result.ranks.get(name)) for name, model in models.items()}
    verdict, estimates = result.verdict, measured.tables[0]
    leader = verdict.best or next(iter(models))
    number, run = list(models).index(leader), data.models[leader][0]
    across = _across_slices(measured, number)
    lately = recent(measured, number, across.findings)
    weak = checked = None
    if verdict.best is not None:
        best, estimates = _having_won(models[leader], number, verdict, measured)
        expected = _without_luck(best, leader, verdict, measured)
        if lately is not None:
            # What the periods since a change show takes the place of what all the rows do.
            expected |= {k: x.value for k, x in lately.metrics.items() if np.isfinite(x.value)}
        models[leader] = _expecting(best, expected)
        needed = labels.labels_needed(measured, verdict.rows_needed, number, plan.rank_by)
        fair = expected.get(verdict.metric, verdict.expected)
        verdict = replace(verdict, expected=fair, rows_needed=needed, **ranges_won(measured))
        weak = search(measured, leader) if data.search else None
    if plan.confirming is not None:
        checked = checks(measured, rules, list(models).index(plan.confirming))
    evaluation = Evaluation(
        task=task.name,
        rows=labels.pool_rows(measured),
        labelled=labels.labelled_rows(measured),
        judge=labels.judge_of(measured),
        conclusions=() if verdict.best is None else tuple(labels.worths(measured, number)),
        across=across,
        recent=lately,
        dropped=data.dropped,
        labels=data.labels,
        positive=data.positive,
        prevalence=records.prevalence(measured.overall.holding(run).by_class),
        assumed_prevalence=plan.prevalence,
        warnings=tuple(data.warnings),
        models=Frozen(models),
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
        effective_rows=_effective_rows(measured, run) / plan.inflation,
        positive_rows=int(overall.by_class.rows[POSITIVE]) if task.two_classes else 0,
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
    winning = () if verdict.best is None else data.models[leader]
    notes = [note for run in winning for note in degenerate(measured, run)]
    # A summary has room for few, so those about other models' own faults come last.
    notes += sorted(review(measured), key=lambda n: not (n.where or n.model in (None, *winning)))
    return Assessed(evaluation, result, notes)


def _across_slices(measured: Measured, best: int) -> Across:
    findings: list[Finding] = []
    kept: dict[tuple[str, str], Series] = {}
    for by, column in measured.data.by.items():
        tested = testable(measured, by, best)
        changed = changes(measured, by, with_shares(tested, best), best) if column.times else []
        tested = [each for each in tested if not each.of_rows]
        kept |= {(by, each.metric.name): each for each in tested if each.model == best}
        # Periods that have changed also differ, which would add nothing.
        if not any(each.kind == "change" for each in changed):
            changed = list(heterogeneities(measured, by, with_shares(tested, best))) or changed
        findings += changed
    return Across(findings, kept)


def _effective_rows(measured: Measured, run: str) -> float:
    overall, prevalence = measured.groups[0], measured.plan.prevalence
    if prevalence is None:
        return float(labels.rows_behind(measured, run) or overall.effective.effective_units[0])
    shares = np.array([prevalence, 1 - prevalence])
    return float(1 / np.sum(shares**2 / overall.by_class.effective_units))


def _risks(measured: Measured) -> dict[str, Ranked]:
    names = (name for name in measured.data.outputs if name not in measured.data.negated)
    found = {name: measured.overall.holding(name).cross_fitted.ranked(name) for name in names}
    return {name: x for name, x in found.items() if (x.binned or x.levels).are_probabilities}


def _having_won(
    best: ModelResult, number: int, verdict: Verdict, measured: Measured
) -> tuple[ModelResult, EstimateTable]:
    """With the verdict's interval as the best model's own, so that a reader meets only one."""
    assert verdict.interval is not None
    table, plan, ends = measured.tables[0], measured.plan, {}
    # A model also wins by luck in a requirement, which lets its threshold go further.
    if measured.request.chosen and measured.request.allowing and not measured.task.per_class:
        level = sidak_level(plan.level, len(verdict.contenders))
        for need in plan.limits:
            if (own := best.metrics.get(need.metric.name)) is not None:
                low, high = stretched(own, plan.level, level)
                reach = (low, own.high) if need.side > 0 else (own.low, high)
                ends[need.metric.name] = np.clip(reach, *need.metric.bounds).tolist()
    claim = (np.transpose(table[:4]) == Claim(0, number)).all(axis=1)
    table, metrics = table._replace(low=table.low.copy(), high=table.high.copy()), {**best.metrics}
    for name, (low, high) in (ends | {verdict.metric: verdict.interval}).items():
        metrics[name] = replace(metrics[name], low=low, high=high)
        row = claim & (table.metric == name)
        table.low[row], table.high[row] = low, high
    review = best.review and replace(best.review, share=metrics["reviewed"])
    if isinstance(review, Abstention):
        review = replace(review, accuracy=metrics["accuracy"])
    return replace(best, metrics=Frozen(metrics), review=review), table


def _without_luck(
    best: ModelResult, name: str, verdict: Verdict, measured: Measured
) -> dict[str, float]:
    """The expected values of its threshold that the luck of winning changes."""
    record, metric, fair = best.threshold, verdict.metric, verdict.expected
    if fair is None or record is None or (record.expected or Frozen()).get(metric, fair) == fair:
        return {}
    if name in measured.data.runs or record.value is None:
        return {metric: fair}
    ranked = measured.overall.holding(name).ranked(name)
    (threshold,) = measured.policies[name].thresholds
    return as_winner(record, ranked, threshold, fair, measured.plan) | {metric: fair}


def _expecting(best: ModelResult, values: Mapping[str, float]) -> ModelResult:
    if (record := best.threshold) is None or record.expected is None:
        return best
    expected = Frozen((name, values.get(name, x)) for name, x in record.expected.items())
    return replace(best, threshold=replace(record, expected=expected))
