"""Estimates from counts or scores that no evaluation surrounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._data.rows import Output
from cutline._errors import InputError
from cutline._inference.estimates import Claim, Estimate, EstimateTable
from cutline._inference.gather import gather
from cutline._inference.infer import Estimator
from cutline._inference.request import Request
from cutline._inference.samples.design import Design
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Group, Sample
from cutline._metrics.levels import Cells, Counts
from cutline._metrics.metric import Metric
from cutline._metrics.rankings import Binned, Sides
from cutline._policy.choice import Choice
from cutline._policy.policy import Policy, Thresholds
from cutline._tasks.binary import Binary
from cutline._tasks.multiclass import Multiclass
from cutline._tasks.task import Task
from cutline._types import Array


def estimated(
    sample: Sample,
    metrics: Sequence[Metric],
    level: float,
    prevalence: float | None = None,
    **options: Any,
) -> EstimateTable:
    """Of all the sample's models. Only predicted labels have metrics of counts."""
    as_predicted = Policy() if sample.task.per_class else Thresholds([Choice(value=1.0)])
    request = Request(
        names=list(sample.outputs),
        metrics=metrics,
        policies={name: as_predicted for name in sample.outputs if name not in sample.scored},
        weighting=ClassWeighting(prevalence),
        **options,
    )
    with np.errstate(all="ignore"):
        return Estimator(sample.task, request, level).table([gather(0, Group([sample]), request)])


def two_classes(truth: Array) -> Task:
    return Binary((0, 1), 1, truth.astype(np.uint8))


def of_table(counts: Counts, metric: Metric, level: float, prevalence: float | None) -> Estimate:
    task = two_classes(np.array([1, 0, 1, 0]))
    model = Output(None, np.array([1, 1, 0, 0], np.uint8))
    return _one(_counted(task, model, np.array(counts)), metric, level, prevalence)


def of_matrix(cells: Cells, classes: int, metric: Metric, level: float) -> Estimate:
    truth, predicted = (each.astype(np.int32) for each in cells[:2])
    task = _AllClasses(tuple(range(classes)), None, truth)
    return _one(_counted(task, Output(None, predicted), cells.total), metric, level, None)


class _AllClasses(Multiclass):
    """A matrix's averages also cover the classes that are only predicted."""

    def pool(self, metric: Any) -> Any:
        return metric.pool()


def of_ranking(
    state: Binned | Sides, metric: Metric, level: float, prevalence: float | None
) -> Estimate:
    if isinstance(state, Binned):
        levels = state.levels
        task = two_classes(np.repeat([1, 0], len(levels.scores)))
        model = Output(np.tile(levels.scores, 2), None)
        sample = _counted(task, model, np.append(levels.pos, levels.neg))
        return _one(replace(sample, tops={"": state.tops}), metric, level, prevalence)
    scores = np.concatenate([side.scores for side in state])
    weights = None if state[0].weights is None else np.concatenate([s.weights for s in state])
    task = two_classes(np.arange(len(scores)) < len(state[0].scores))
    design = Design.of(len(scores), weights, None, None)
    return _one(Sample.of(task, design, {"": Output(scores, None)}), metric, level, prevalence)


def _counted(task: Task, model: Output, totals: Array) -> Sample:
    if (totals % 1).any():
        raise InputError(
            "An interval needs counts of rows, but these totals are fractional. Pass the rows and "
            "their weights to cutline.evaluate."
        )
    kept = np.flatnonzero(totals)
    design = Design(len(kept), totals[kept].astype(np.float64))
    return Sample.of(task.take(kept), design, {"": model.take(kept)})


def _one(sample: Sample, metric: Metric, level: float, prevalence: float | None) -> Estimate:
    if not sample.design.entries:
        raise InputError("There are no rows, and so there is no interval.")
    found = estimated(sample, [metric], level, prevalence).records(bool(sample.tops))
    return found[Claim(0, 0)][metric.name]
