"""From what was measured to the records of an evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._analysis import hull
from cutline._analysis.band import BandRecords, measure_any
from cutline._analysis.checks import Rule, check_levels, checks
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.measure import Measured
from cutline._analysis.mistakes import mistakes
from cutline._analysis.records import ModelResult, Verdict
from cutline._analysis.reported import Records, rescaled
from cutline._analysis.review import degenerate, pooled_references, review
from cutline._analysis.verdict import Standing, standing
from cutline._analysis.weak import search
from cutline._data.dataset import Dataset
from cutline._inference.curve import Curves
from cutline._inference.gather import Gathered
from cutline._inference.ranked import Ranked
from cutline._kernels.counting import tally
from cutline._policy.notes import Note
from cutline._policy.outlook import as_winner
from cutline._policy.plan import Plan
from cutline._records import Frozen


class Assessed(NamedTuple):
    evaluation: Evaluation
    standing: Standing
    notes: Sequence[Note]


def assess(data: Dataset, plan: Plan) -> Assessed:
    """Measure every model, compare each pair, overall and in each slice, and give the verdict."""
    # Undefined values travel as NaN, and are explained in the notes.
    with np.errstate(all="ignore"):
        rules = [Rule("require", each) for each in plan.checked]
        levels = check_levels(data, plan, rules) if rules else [plan.level]
        measured = measure_any(data, plan, levels, curves=True)
        data, task, overall = measured.data, measured.task, measured.groups[0]
        made = (BandRecords if plan.band else Records)(measured, plan)
        runs = made.runs(0)
        models, comparisons = made.models(0, runs), made.comparisons(0)
        won = {} if task.per_class or data.runs or plan.band else hull.ranges_won(measured, plan)
        result = standing(models, comparisons, measured, plan)
        models = _with_winners_luck(models, result.verdict, measured, plan)
        models = Frozen(
            (name, replace(each, rank=result.ranks.get(name))) for name, each in models.items()
        )
        weak = search(measured, result.ranked[0], plan) if data.search and result.ranked else None
        evaluation = Evaluation(
            task=task.name,
            rows=overall.rows,
            dropped=data.dropped,
            labels=data.labels,
            positive=data.positive,
            prevalence=made.prevalence(0),
            assumed_prevalence=plan.prevalence,
            warnings=tuple(data.warnings),
            models=models,
            comparisons=comparisons,
            verdict=replace(result.verdict, **won) if result.ranked else result.verdict,
            slices=tuple(map(made.slice, range(1, len(measured.groups)))) or None,
            order=[*result.ranked, *sorted(models.keys() - result.ranked, key=list(models).index)],
            entrants=data.entrants,
            runs=Frozen({**runs, **{n: m for n, m in models.items() if n not in data.runs}}),
            tables={name: each.tables for name, each in overall.tallied.items()},
            per_class=task.per_class,
            macro=task.macro(plan.metrics),
            level=plan.level,
            plan=plan.described(),
            inputs=data.inputs,
            checks=None
            if plan.confirming is None
            else checks(measured, rules, list(models).index(plan.confirming)),
            clusters=None if data.clusters is None else overall.units,
            effective_rows=_effective_rows(overall, plan),
            positive_rows=_positive_rows(measured),
            certified={
                name: choice.certified
                for name, (choice, *_) in measured.choices.items()
                if choice.certified is not None and not (task.per_class or plan.band)
            },
            weighted=any(each.design.weights is not None for each in measured.overall.samples),
            binned=data.stream is not None,
            references={by: data.by[by].values[k] for by, k in plan.references.items()},
            times={by: column.times for by, column in data.by.items() if column.times},
            gaps=next(iter(measured.gaps), None),
            caveats=list(pooled_references(measured, plan)),
            search=weak,
            weak_slices=(weak.slices if weak else ()) if data.search else None,
            mistakes=dict(mistakes(measured)) if data.stream is None else None,
            estimates=measured.tables[0],
            points={name: points[0] for name, points in made.points.items()},
            dominance=overall.dominance,
            curves=Curves(measured.overall, data.negated),
            risks={} if task.per_class else _risks(measured),
        )
        # Only the recommended threshold: a weak rival often does best by flagging everything.
        best = [run for name in result.ranked[:1] for run in data.entrants[name]]
        notes = [
            note for run in ([] if plan.band else best) for note in degenerate(measured, run, plan)
        ]
        return Assessed(evaluation, result, [*notes, *review(measured, plan)])


def _effective_rows(overall: Gathered, plan: Plan) -> float:
    if plan.prevalence is None:
        return float(overall.effective.effective_units[0])
    shares = np.array([plan.prevalence, 1 - plan.prevalence])
    return float(1 / np.sum(shares**2 / overall.strata.effective_units))


def _positive_rows(measured: Measured) -> int:
    sample = measured.overall.samples[0]
    return 0 if sample.task.per_class else int(tally(sample.task.truth, sample.design.count, 2)[1])


def _risks(measured: Measured) -> dict[str, Ranked]:
    names = (name for name in measured.data.models if name not in measured.data.negated)
    found = {name: measured.overall.holding(name).ranked(name) for name in names}
    return {
        name: each for name, each in found.items() if (each.binned or each.levels).are_probabilities
    }


def _with_winners_luck(
    models: Frozen[str, ModelResult], verdict: Verdict, measured: Measured, plan: Plan
) -> Frozen[str, ModelResult]:
    best, expected = verdict.best, verdict.expected
    if best is None or expected is None or (record := models[best].threshold) is None:
        return models
    if record.expected is None or record.expected.get(verdict.metric, expected) == expected:
        return models
    if best in measured.data.runs:
        record = replace(record, expected=Frozen(record.expected | {verdict.metric: expected}))
        return Frozen({**models, best: replace(models[best], threshold=record)})
    ranked, scale = measured.overall.holding(best).ranked(best), measured.scale(best)
    record = rescaled(as_winner(rescaled(record, scale), ranked, expected, plan), scale)
    return Frozen({**models, best: replace(models[best], threshold=record)})
