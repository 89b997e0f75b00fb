"""From the estimates of every run to those of the models that the runs make up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._inference.combined import Margins
from cutline._inference.contrast import NONE, Contrast
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import Gathered
from cutline._inference.request import Request
from cutline._inference.runs import Panels, Sources
from cutline._inference.statistic import Statistic, joined
from cutline._metrics.metric import Metric
from cutline._tasks.task import Task
from cutline._types import Array


def over_runs(
    table: EstimateTable,
    groups: Sequence[Gathered],
    panels: Panels,
    task: Task,
    request: Request,
    level: float,
) -> EstimateTable:
    """The same claims, numbered by panel. Those about models of one run stay as they are."""
    owner, single = np.append(panels.owner, NONE), np.append(panels.sizes == 1, True)
    owned = table._replace(model=owner[table.model], other=owner[table.other])
    plain = single[owned.model] & single[owned.other]
    parts = [owned.where(plain)]
    for metric in request.metrics:
        own = table.metric == metric.name
        if not own.any():
            continue
        cube = _Cube(table.where(own & (table.other == NONE)), len(groups), panels)
        apart = np.array([group.apart[metric] for group in groups])
        for rows in (table.view != NONE, table.other != NONE, table.view == table.other):
            if (rows := rows & own & ~plain).any():
                found = _means(owned.where(rows), cube, apart, level)
                parts += [] if found is None else [_estimated(metric, *found, task, request, level)]
    return joined(parts).ordered(request.metrics).readjusted(request.all_pairs)


def gaps_over_runs(
    gaps: EstimateTable,
    apart: Array,
    panels: Panels,
    metric: Metric,
    task: Task,
    request: Request,
    level: float,
) -> EstimateTable:
    """One metric's gaps likewise. `apart` is of the differences between two runs' gaps."""
    owned, cube = gaps._replace(model=panels.owner[gaps.model]), _Cube(gaps, len(apart), panels)
    plain = panels.sizes[owned.model] == 1
    found = None if plain.all() else _means(owned.where(~plain), cube, apart, level)
    means = [] if found is None else [_estimated(metric, *found, task, request, level)]
    return joined([owned.where(plain), *means])


class _Cube:
    """The runs' own estimates of one metric, by group, view and run. The last view is the pool."""

    def __init__(self, table: EstimateTable, groups: int, panels: Panels):
        shape = 2, groups, table.view.max() + 2, len(panels.owner)
        self.values, self.variances = cube = np.full(shape, np.nan)
        cube[:, table.group, table.view, table.model] = table.value, table.held_se**2
        self.panels = panels


def _means(
    runs: EstimateTable, cube: _Cube, apart: Array, level: float
) -> tuple[Statistic, Sources, Array] | None:
    """For claims of one kind. A panel has a claim only if all of its runs have."""
    claims, index, counts = np.unique(runs[:4], axis=1, return_inverse=True, return_counts=True)
    group, model, other, view = claims
    panels, paired = cube.panels, other[0] > NONE
    whole = counts == np.maximum(panels.sizes[model], panels.sizes[other] if paired else 0)
    if not whole.any():
        return None

    def mean(column: Array) -> Array:
        return np.asarray((np.bincount(index.ravel(), column) / counts)[whole])

    group, model, other, view = contrast = Contrast(*claims[:, whole])
    values = panels.mean(cube.values)
    value = values[group, view, model] - (values[group, view, other] if paired else 0)
    if paired:
        pairs, place = np.unique([model, other], axis=1, return_inverse=True)
        every = panels.differences(cube.values[:, NONE], apart, *pairs)
        at: tuple[Any, ...] = group, place.ravel()
    else:
        shared = apart[:, None] if view[0] == NONE else None
        every, at = panels.sources(cube.values, cube.variances, shared), (group, view, model)
    sources = Sources(*(np.broadcast_to(each, every.runs.shape)[at] for each in every))
    margins = Margins(np.sqrt(mean(runs.held_se**2)), mean(runs.down), mean(runs.up))
    evidence = sources.combined(value, margins, level)
    statistic = Statistic(contrast, evidence, mean(runs.error_bound), optimism=mean(runs.optimism))
    return statistic, sources, mean(runs.in_sample) > 0


def _estimated(
    metric: Metric,
    statistic: Statistic,
    sources: Sources,
    in_sample: Array,
    task: Task,
    request: Request,
    level: float,
) -> EstimateTable:
    table = EstimateTable.inferred(metric, statistic, task, request, level)
    return table._replace(
        in_sample=in_sample, se_runs=np.sqrt(sources.runs), se_rows=np.sqrt(sources.rows)
    )
