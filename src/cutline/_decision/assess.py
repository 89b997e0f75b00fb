"""From a dataset and a plan to the findings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cutline._core.levels import Levels
from cutline._core.ranking import (
    HARD_LABELS,
    check_probabilities,
    float32_warning,
    hard_labels_warning,
)
from cutline._decision import binary, hull, multiclass
from cutline._decision.board import Part
from cutline._decision.choice import choose
from cutline._decision.gather import Setup
from cutline._decision.groups import Groups
from cutline._decision.outlook import with_outlook
from cutline._decision.plan import Plan
from cutline._decision.results import Findings, Slice
from cutline._decision.streamed import StreamedGroups
from cutline._decision.verdict import make_verdict
from cutline._errors import joined, listing, quoted
from cutline._inference.bands import effective_sizes
from cutline._inference.classes import Classifier
from cutline._inference.curve import Curve, Curves
from cutline._inference.ranked import Balance
from cutline._inference.sample import Sample
from cutline._inputs.dataset import Dataset, Model
from cutline._types import Label

# A slice is too small to judge with fewer rows or clusters than this in a class, or, when there
# are many classes, than three times this in all.
SMALL = 10
_BACKWARDS = (
    "roc_auc is clearly under 0.5, so lower scores go with the positive class. Check which class "
    "is positive, or negate the scores."
)


def assess(data: Dataset, plan: Plan) -> tuple[Findings, Curves]:
    """Measure every model, compare each pair, overall and in each slice, and give the verdict."""
    # Undefined values travel as NaN, and are explained in the result's warnings.
    with np.errstate(all="ignore"):
        groups = Groups(data) if data.stream is None else StreamedGroups(data, plan)
        overall, parts, curves = (_many_classes if data.positive is None else _two_classes)(
            groups, plan
        )
        verdict = make_verdict(overall, plan)
    data, sample = groups.data, overall.sample
    slices = [(by, value) for by, column in data.by.items() for value in column.values]
    findings = Findings(
        rows=sample.rows,
        dropped=data.dropped,
        labels=data.labels,
        positive=data.positive,
        prevalence=_prevalence(sample, data),
        assumed_prevalence=plan.prevalence,
        warnings=(
            *data.warnings,
            *plan.warnings,
            *_by_model(overall.notes),
            *_by_slice(slices, parts),
        ),
        models=overall.models,
        comparisons=overall.comparisons,
        verdict=verdict,
        slices=tuple(_slice(*where, part, data) for where, part in zip(slices, parts, strict=True))
        or None,
        _level=plan.level,
        _required=tuple(each.metric.name for each in plan.requirements),
    )
    return findings, curves


def _two_classes(groups: Groups, plan: Plan) -> tuple[Part, list[Part], Curves]:
    data, sample = groups.data, groups.overall[0]
    scored = [name for name, model in data.models.items() if model.scores is not None]
    levels = {name: groups.scene(name).ranked[name].levels for name in data.models}
    notes, curves = [], {}
    for name in scored:
        rows, ranked = groups.scene(name)
        sizes = effective_sizes(ranked[name], rows)
        curves[name, data.positive] = Curve(levels[name], sizes, groups.binned(name))
        for metric in plan.metrics:
            check_probabilities(metric, levels[name], quoted(name))
        if len(levels[name].scores) == 2 and set(levels[name].scores.tolist()) in HARD_LABELS:
            notes.append((name, hard_labels_warning("The score")))
        given = np.array([plan.thresholds[name]] if name in plan.thresholds else [])
        if text := float32_warning(levels[name], given):
            notes.append((name, text))
    choices = {name: choose(groups.scene(name), name, name in scored, plan) for name in data.models}
    notes += [(name, choice.note) for name, choice in choices.items() if choice.note]
    thresholds = {name: choice.record for name, choice in choices.items() if choice.record}
    setup = Setup(
        plan=plan,
        balance=Balance(plan.prevalence),
        names=list(data.models),
        scored=scored,
        probabilities=[name for name in scored if levels[name].are_probabilities],
        thresholds={name: each.value for name, each in choices.items() if each.value is not None},
        chosen={n: choices[n].rule for n, each in thresholds.items() if each.source == "chosen"},
    )
    facts, redrawn = groups.facts(setup)
    outlooks = {
        name: with_outlook(
            thresholds[name], levels[name], groups.binned(name), redrawn[name], setup
        )
        for name in setup.chosen
    }
    (overall,) = binary.estimate([facts], setup, thresholds | outlooks)
    for name, model in overall.models.items():
        if "roc_auc" in model.metrics and model.metrics["roc_auc"].high < 0.5:
            notes.append((name, _BACKWARDS))
    overall = overall._replace(notes=notes + overall.notes, hull=_hull(levels, sample, setup))
    if not data.by:
        return overall, [], curves
    # One pair of class weights for all slices, so that their own prevalences still show.
    fixed = None if plan.prevalence is None else setup.balance.weights(*sample.class_totals[::-1])
    rechosen = {name: each.thresholds for name, each in redrawn.items()}
    setup = setup._replace(balance=Balance(fixed=fixed), rechosen=rechosen)
    # A guarantee, a range and an expectation are about all the rows, never about a slice.
    thresholds = {name: replace(each, guaranteed=None) for name, each in thresholds.items()}
    return overall, binary.estimate(groups.slice_facts(setup), setup, thresholds), curves


def _hull(
    levels: dict[str, Levels], sample: Sample, setup: Setup
) -> list[tuple[str, float, float]]:
    """Who wins at which slope of the ROC plane, among the feasible models."""
    negatives, positives = sample.class_totals
    if len(setup.thresholds) < 2 or not (positives and negatives):
        return []
    points = {}
    for name in setup.thresholds:
        cuts = slice(levels[name].first_cut, None) if name in setup.scored else slice(1, 2)
        points[name] = levels[name].fp[cuts], levels[name].tp[cuts]
    scale = negatives / positives
    return [(name, steep * scale, flat * scale) for name, steep, flat in hull.winners(points)]


def _many_classes(groups: Groups, plan: Plan) -> tuple[Part, list[Part], Curves]:
    def classifiers(rows: Sample, models: dict[str, Model]) -> dict[str, Classifier]:
        return {name: Classifier(model, rows) for name, model in models.items()}

    data, sample, models = groups.data, groups.overall[0], classifiers(*groups.overall)
    overall = multiclass.estimate(models, sample, data.labels, plan)
    curves = {
        (name, label): Curve(ranked.levels, effective_sizes(ranked, sample))
        for name, model in models.items()
        if model.scores is not None
        for label, ranked in zip(data.labels, model.ranked, strict=True)
    }
    parts = [
        multiclass.estimate(classifiers(*group), group[0], data.labels, plan)
        for group in groups.slices()
    ]
    return overall, parts, curves


def _prevalence(sample: Sample, data: Dataset) -> float | None:
    totals = sample.class_totals
    return None if data.positive is None else float(totals[1] / totals.sum())


def _slice(by: str, value: Label, part: Part, data: Dataset) -> Slice:
    sample = part.sample
    small = sample.units < 3 * SMALL if data.positive is None else sample.class_units.min() < SMALL
    return Slice(
        by=by,
        value=value,
        rows=sample.rows,
        prevalence=_prevalence(sample, data),
        too_small=bool(small),
        models=part.models,
        comparisons=part.comparisons,
    )


def _by_model(notes: Iterable[tuple[str, str]]) -> list[str]:
    """One warning for each distinct note, naming its models."""
    models = defaultdict(list)
    for name, text in notes:
        models[text].append(name)
    return [f"{joined(names)}: {text}" for text, names in models.items()]


def _by_slice(slices: list[tuple[str, Label]], parts: list[Part]) -> list[str]:
    """One warning for each distinct note, naming its slices."""
    values = defaultdict(list)
    for (by, value), part in zip(slices, parts, strict=True):
        for text in _by_model(part.notes):
            values[by, text].append(value)
    return [f"Where {by} is {listing(each)}, {text}" for (by, text), each in values.items()]
