"""Estimates and tests for more than two classes, on one group of rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from cutline._core import formulas
from cutline._core.metric import Metric, skipped_classes, why_pool_undefined
from cutline._decision import results
from cutline._decision.board import Board, Part, lacking_intervals
from cutline._decision.plan import Plan
from cutline._decision.results import Comparison, Frozen, ModelResult
from cutline._inference import intervals, tables
from cutline._inference.classes import Averaged, Classifier
from cutline._inference.intervals import Measured
from cutline._inference.resampling import Bundles, draws
from cutline._inference.sample import Sample, Spread
from cutline._kernels.counting import count_pairs
from cutline._progress import tracked
from cutline._types import Array, Label


def estimate(
    models: Mapping[str, Classifier], sample: Sample, labels: Sequence[Label], plan: Plan
) -> Part:
    """The group's models and comparisons."""
    board, notes, bundles = Board(plan.binned), [], None
    by_class = {name: Board(plan.binned) for name in models}
    if plan.bootstrap:
        columns = (column for name in sorted(models) for column in models[name].columns())
        bundles = Bundles(sample, columns, plan.seed)
    for metric in tracked(plan.metrics, "Estimating"):
        names = [n for n, m in models.items() if metric.kind == "counts" or m.scores is not None]
        found = {name: models[name].measure(metric) for name in names}
        drawn = {n: _drawn(models[n], metric, bundles, plan) for n in names if bundles is not None}
        own = _overall(metric, list(found.values()), sample, plan.level)
        pairs = list(combinations(names, 2))
        differences = _differences(metric, found, own, models, plan.level) if pairs else own
        if drawn:
            values = np.array([drawn[name][0] for name in names])
            own = own.resampled(intervals.percentiles(values, plan.level))
            first, second = np.triu_indices(len(names), 1)
            gaps = values[first] - values[second]
            differences = (
                differences.resampled(intervals.percentiles(gaps, plan.level)) if pairs else own
            )
        board.post(metric.name, [(name,) for name in names], own.within(metric.bounds))
        if pairs:
            board.post(metric.name, pairs, differences.within(metric.range(paired=True)))
        for name in names:
            if metric.average is None and metric.whole is None and metric.kind != "probability":
                each = _each_class(metric, models[name], found[name], plan.level)
                if drawn:
                    each = each.resampled(intervals.percentiles(drawn[name][1].T, plan.level))
                by_class[name].post(metric.name, [(k,) for k in labels], each.within(metric.bounds))
            if note := _note(metric, models[name], found[name], labels):
                notes.append((name, note))
    records = Frozen(
        (name, _record(model, board[0, (name,)], by_class[name], labels))
        for name, model in models.items()
    )
    for name, record in records.items():
        notes += [(name, text) for text in lacking_intervals(record.metrics, sample)]
    comparisons = tuple(
        Comparison(a=a, b=b, mcnemar_p=_mcnemar(models[a], models[b]), differences=board[0, (a, b)])
        for a, b in combinations(models, 2)
    )
    return Part(sample, records, comparisons, notes)


def _drawn(model: Classifier, metric: Metric, bundles: Bundles, plan: Plan) -> tuple[Array, Any]:
    resample = model.resampler(metric, bundles)
    overall, each = zip(
        *map(resample, draws(bundles.count, plan.resamples, plan.seed)), strict=True
    )
    return np.concatenate(overall), None if each[0] is None else np.concatenate(each)


def _is_accuracy(metric: Metric) -> bool:
    """With one class for each row, micro-averaged precision, recall and F1 are accuracy too."""
    if metric.average == "micro":
        return metric.name.partition("_micro")[0] in ("precision", "recall", "f1")
    return metric.average is None and metric.formula is formulas.accuracy.formula


def _spread(metric: Metric, influence: Array, sample: Sample) -> Spread:
    variance, freedom = sample.spread(influence)
    if sample.units < 2:
        return Spread(math.nan, math.nan)
    # A ranking's influences already allow for each class's size.
    correction = 1 if metric.kind == "ranking" else sample.units / (sample.units - 1)
    return Spread(variance * correction, freedom)


def _overall(metric: Metric, found: list[Averaged], sample: Sample, level: float) -> Measured:
    value = np.array([each.value for each in found])
    variance = np.array([_spread(metric, each.influence, sample).variance for each in found])
    sizes = sample.sizes[:, sample.class_rows > 0]
    rows, size = sizes.sum(axis=1)
    if (
        metric.average in (None, "macro", "ovo")
        and metric.kind != "probability"
        and not _is_accuracy(metric)
    ):
        # A macro average leans on its smallest classes.
        rows, size = sizes.shape[1] ** 2 / np.sum(1 / sizes, axis=1)
    z = intervals.quantile(level, None if sample.cluster is None else min(size, sample.units - 1))
    if _is_accuracy(metric) and sample.simple:
        return Measured(
            value, np.sqrt(variance), *intervals.wilson(value, sample.rows, z), "wilson"
        )
    cautious = value.copy()
    for k, each in enumerate(found):
        if each.classes is not None and not np.isnan(each.value):
            cautious[k] += np.nanmean(each.classes[2] - each.classes[0])
    # The errors of a macro average gather in one class or two, not evenly.
    doubt = intervals.Doubt(rows / sizes.shape[1], size / intervals.caution(metric))
    low, high = intervals.bounded(value, cautious, variance, doubt, metric.bounds, z)
    return Measured(value, np.sqrt(variance), low, high, "influence")


def _differences(
    metric: Metric,
    found: Mapping[str, Averaged],
    own: Measured,
    models: Mapping[str, Classifier],
    level: float,
) -> Measured:
    sample, pairs = next(iter(models.values())).sample, list(combinations(found, 2))
    value = np.array([found[a].value - found[b].value for a, b in pairs])
    spreads = [_spread(metric, found[a].influence - found[b].influence, sample) for a, b in pairs]
    measured = intervals.paired(value, Spread(*np.array(spreads).T), own, level)
    if not _is_accuracy(metric):
        return measured
    return replace(measured, p=np.array([_mcnemar(models[a], models[b]) for a, b in pairs]))


def _mcnemar(a: Classifier, b: Classifier) -> float:
    """Exact for equal, independent rows; otherwise the same test from influences."""
    sample = a.sample
    lead = (a.predicted == sample.truth).astype(np.float64) - (b.predicted == sample.truth)
    if sample.simple:
        counts = np.bincount((lead + 1).astype(np.intp), sample.count, 3)
        return float(intervals.mcnemar(counts[0], counts[2]))
    mean = np.average(lead, weights=sample.total)
    variance, freedom = _spread(formulas.accuracy, (lead - mean) / a.support.sum(), sample)
    return float(intervals.p_value(mean, np.sqrt(variance), freedom))


def _each_class(metric: Metric, model: Classifier, found: Averaged, level: float) -> Measured:
    if found.classes is None:
        return tables.measure(lambda cells: metric(*cells), model.tables, level, metric.rate)
    value, variance, cautious = found.classes
    sample, own = model.sample, model.sample.sizes
    sizes = np.stack([own.sum(axis=1, keepdims=True) - own, own], axis=1)
    return intervals.ranking(
        metric, value, cautious, variance, sizes, level, sample.cluster is not None
    )


def _note(
    metric: Metric, model: Classifier, found: Averaged, labels: Sequence[Label]
) -> str | None:
    if metric.kind == "counts":
        skipped = metric.skipped(model.counts, labels)
        undefined = math.isnan(found.value) and skipped is None
        return why_pool_undefined(metric.name, model.counts) if undefined else skipped
    return None if found.classes is None else skipped_classes(metric.name, found.classes[0], labels)


def _record(
    model: Classifier, metrics: Any, by_class: Board, labels: Sequence[Label]
) -> ModelResult:
    sample = model.sample
    cells = count_pairs(sample.truth, model.predicted, sample.total, len(labels))
    rows = zip(*(column.tolist() for column in cells), strict=True)
    return ModelResult(
        metrics=metrics,
        cells=tuple((labels[t], labels[p], results.count(total)) for t, p, total in rows),
        classes=Frozen((label, by_class[0, (label,)]) for label in labels),
    )
