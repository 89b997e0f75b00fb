"""From a dataset and a plan to the findings."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from cutline._core import formulas
from cutline._core.classes import count_levels, row_levels, row_losses
from cutline._core.confusion import Cells
from cutline._core.levels import Levels
from cutline._core.metric import (
    Metric,
    mean_terms,
    skipped_classes,
    why_pool_undefined,
    why_undefined,
)
from cutline._core.ranking import HARD_LABELS, check_probabilities, hard_labels_warning
from cutline._decision import results
from cutline._decision.dominance import observed_leads
from cutline._decision.plan import Plan, applies
from cutline._decision.results import Comparison, Estimate, Findings, Frozen, ModelResult, Threshold
from cutline._decision.thresholds import best_cut
from cutline._decision.verdict import make_verdict
from cutline._errors import joined, quoted
from cutline._inputs.dataset import Dataset, Model
from cutline._kernels.counting import count_pairs
from cutline._types import Array

Curves = dict[tuple[str, Any], Levels]
"""The levels of each model with scores, by name and by the class that counts as positive."""


def assess(data: Dataset, plan: Plan) -> tuple[Findings, Curves]:
    """Measure every model, compare each pair, and give the verdict."""
    weights = data.frequency if data.weights is None else data.weights
    if data.weights is not None and data.frequency is not None:
        weights = data.weights * data.frequency
    curves: Curves = {}
    warnings, models = list(data.warnings), {}
    for name, model in data.models.items():
        notes: list[str] = []
        measure = _many_classes if data.positive is None else _two_classes
        models[name] = measure(name, model, data, weights, plan, curves, notes)
        warnings += [f"{name}: {note}" for note in notes]
    comparisons = tuple(_compare(a, b, models, curves, data) for a, b in combinations(models, 2))
    binary = data.positive is not None
    findings = Findings(
        rows=len(data.truth) if data.frequency is None else int(data.frequency.sum()),
        dropped=data.dropped,
        labels=data.labels,
        positive=data.positive,
        prevalence=float(np.average(data.truth, weights=weights)) if binary else None,
        assumed_prevalence=plan.prevalence,
        warnings=tuple(warnings),
        models=Frozen(models),
        comparisons=comparisons,
        verdict=make_verdict(models, comparisons, plan),
    )
    return findings, curves


def _two_classes(
    name: str,
    model: Model,
    data: Dataset,
    weights: Array | None,
    plan: Plan,
    curves: Curves,
    notes: list[str],
) -> ModelResult:
    threshold = None
    if model.scores is None:
        assert model.predicted is not None
        level = 1 - model.predicted.astype(np.int32)
        levels, cut = count_levels(np.array([1.0, 0.0]), level, data.truth, weights), 1
        table = levels.counts(cut)
        if not all(each.met(each.metric.binary(*table)) for each in plan.requirements):
            cut = -1
    else:
        levels = curves[name, data.positive] = row_levels(model.scores, data.truth, weights)[0]
        if len(levels.scores) == 2 and set(levels.scores.tolist()) in HARD_LABELS:
            notes.append(hard_labels_warning("The score"))
        if name in plan.thresholds:
            threshold = Threshold(value=plan.thresholds[name], source="given")
            cut = levels.cut(threshold.value)
        else:
            cut = int(best_cut(levels, plan.objective, plan.requirements, plan.prevalence))
            threshold = Threshold(value=levels.threshold(max(cut, 0)), source="chosen")
    metrics, observed = {}, levels.counts(max(cut, 0))
    table = observed.at_prevalence(plan.prevalence)
    for metric in plan.metrics:
        if applies(metric, model) and (cut >= 0 or metric.kind != "counts"):
            check_probabilities(metric, levels, quoted(name))
            counted = metric.kind == "counts"
            value = (
                metric.binary(*table) if counted else metric(levels.at_prevalence(plan.prevalence))
            )
            metrics[metric.name] = Estimate(value=float(value))
            if math.isnan(value):
                notes.append(why_undefined(metric.name, observed, metric.kind))
    at_half = None
    if model.scores is not None and levels.are_probabilities:
        half = levels.counts(levels.cut(0.5)).at_prevalence(plan.prevalence)
        at_half = Frozen(
            {m.name: float(m.binary(*half)) for m in plan.metrics if m.kind == "counts"}
        )
    if cut < 0:
        needs = joined([*map(str, plan.requirements), f"a defined {plan.objective.name}"])
        notes.append(f"No threshold gives {needs}.")
        infeasible = Threshold(source="infeasible")
        return ModelResult(metrics=Frozen(metrics), at_half=at_half, threshold=infeasible)
    p, r, f1 = (float(m(*table)) for m in (formulas.precision, formulas.recall, formulas.f1))
    by_precision, by_recall = formulas.f1_gradient(p, r)
    return ModelResult(
        metrics=Frozen(metrics),
        counts=results.TableCounts(**{k: results.count(v) for k, v in observed._asdict().items()}),
        f1_gradient=results.Gradient(precision=by_precision, recall=by_recall),
        at_half=at_half,
        threshold=threshold,
        _balance=(p, r, f1),
    )


def _many_classes(
    name: str,
    model: Model,
    data: Dataset,
    weights: Array | None,
    plan: Plan,
    curves: Curves,
    notes: list[str],
) -> ModelResult:
    assert model.predicted is not None
    labels = data.labels
    cells = Cells(*count_pairs(data.truth, model.predicted, weights, len(labels)))
    tables = cells.one_vs_rest(len(labels))
    for k, scores in enumerate([] if model.scores is None else model.scores):
        curves[name, labels[k]] = row_levels(scores, data.truth == k, weights)[0]
    values, by_class = {}, {}
    for metric in (m for m in plan.metrics if applies(m, model)):
        if metric.kind == "counts":
            value, each, note = (
                metric.pool()(tables),
                metric(*tables),
                metric.skipped(tables, labels),
            )
            if math.isnan(value) and note is None:
                note = why_pool_undefined(metric.name, tables)
        elif metric.kind == "probability":
            assert model.scores is not None
            value = np.average(row_losses(metric, model.scores, data.truth), weights=weights)
            note = None
        else:
            assert model.scores is not None
            each = np.array([metric(curves[name, label]) for label in labels])
            value = _averaged(
                metric, each, model.scores, data.truth, weights, tables.tp + tables.fn
            )
            note = skipped_classes(metric.name, each, labels)
        values[metric.name] = Estimate(value=float(value))
        if metric.average is None and metric.whole is None and metric.kind != "probability":
            by_class[metric.name] = each.tolist()
        notes += [note] if note else []
    return ModelResult(
        metrics=Frozen(values),
        cells=tuple(
            (labels[t], labels[p], results.count(n)) for t, p, n in zip(*cells, strict=True)
        ),
        classes=Frozen(
            (label, Frozen((metric, Estimate(value=each[k])) for metric, each in by_class.items()))
            for k, label in enumerate(labels)
        ),
    )


def _averaged(
    metric: Metric, each: Array, scores: Array, truth: Array, weights: Array | None, support: Array
) -> Any:
    weights = np.ones(len(truth)) if weights is None else weights
    if metric.average == "micro":
        flags = np.arange(len(scores))[:, None] == truth
        return metric(row_levels(scores.ravel(), flags.ravel(), np.tile(weights, len(scores)))[0])
    if metric.average == "ovo":
        # The mean over pairs of classes is one against the rest with every class weighing alike.
        even = weights / support[truth]
        each = np.array([metric(row_levels(s, truth == k, even)[0]) for k, s in enumerate(scores)])
    top, bottom = mean_terms(each, support if metric.average == "weighted" else 1.0)
    return top.sum() / (bottom.sum() or math.nan)


def _compare(
    a: str, b: str, models: dict[str, ModelResult], curves: Curves, data: Dataset
) -> Comparison:
    first, second = models[a].metrics, models[b].metrics
    differences = Frozen(
        (name, Estimate(value=first[name].value - second[name].value))
        for name in first
        if name in second
    )
    pair = [curves[key] for name in (a, b) if (key := (name, data.positive)) in curves]
    if len(pair) < 2 or (leads := observed_leads(*pair)) is None:
        return Comparison(a=a, b=b, differences=differences)
    return Comparison(
        a=a,
        b=b,
        dominance=leads.dominance,
        crossings=leads.crossings,
        differences=differences,
        _first_lead=leads.first,
    )
