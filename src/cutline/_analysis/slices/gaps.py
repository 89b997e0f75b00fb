"""Each slice against its reference: one slice of the same column, or all the other rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._inference.contrast import NO_PAIRS, NONE, REFERENCE, Contrast, joined
from cutline._inference.distributions import critical
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE, Gathered, Statistic, by_kind, gather
from cutline._inference.infer import Estimator
from cutline._inference.methods.bootstrap import without_each
from cutline._inference.methods.hypotheses import Margins, difference
from cutline._inference.request import Request
from cutline._inference.runs import Models
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Source, part
from cutline._inference.samples.streams import ByClass
from cutline._metrics.metric import Metric
from cutline._tasks.task import Task
from cutline._types import Array

# A slice's other rows are measured afresh if it has over this share of a class, or if the
# column's slices times the scores are few. Otherwise their error is nearly that of all the rows.
_LARGE, _FEW_SLICES, _FEW_SCORES = 0.25, 50, 4_000_000


class _Sides(NamedTuple):
    """By slice: what it is compared with."""

    own: Array
    """Its number among the groups."""
    other: Array
    share: Array
    """Of the other group that is the slice's own rows, where that group is all of them."""
    family: Array
    """Those that have the same are adjusted together."""


def prevalences(
    groups: Sequence[Gathered], task: Task, request: Request, level: float
) -> EstimateTable:
    """As observed, under the first model's number."""
    estimator = Estimator(task, replace(request, weighting=ClassWeighting(), chosen=()), level)
    shares = ([each.prevalence for each in kind if each.prevalence] for kind in by_kind(groups))
    tables = [estimator.infer(PREVALENCE, joined(each)) for each in shares]
    return joined(tables).ordered([PREVALENCE])


class Gaps:
    """Gathers what the references need, and then gives the gaps at any level."""

    def __init__(
        self,
        source: Source,
        groups: Sequence[Gathered],
        request: Request,
        references: Mapping[str, int],
    ):
        self._source, self._task = source, source.overall.samples[0].task
        self._request = replace(request, pairs=NO_PAIRS, alternatives={})
        self._groups, self._measured = list(groups), len(groups)
        # By metric: the values without one slice, as that slice's group, the model and the value.
        self._rests: dict[Metric, list[tuple[Array, int, Array]]] = {}
        sides, start = [], 1
        for by, column in source.data.by.items():
            own = np.arange(start, start := start + len(column.values))
            if len(own) > 1:
                sides.append(self._against(by, own, references.get(by)))
        self._sides = joined(sides) if sides else None

    def _against(self, by: str, own: Array, reference: int | None) -> _Sides:
        if reference is not None:
            own, other = np.delete(own, reference), np.full(len(own) - 1, own[reference])
            return _Sides(own, other, np.zeros(len(own)), np.full(len(own), own[0]))
        other, share = own[::-1].copy(), np.zeros(len(own))
        if len(own) > 2:
            samples, codes = zip(*self._source.sliced(by), strict=True)
            totals = np.array([self._groups[k].by_class.totals for k in own])
            totals = totals.sum(axis=1, keepdims=True) if self._task.per_class else totals
            share, other = (
                np.nan_to_num(totals / totals.sum(axis=0)).max(axis=1),
                np.zeros_like(own),
            )
            views = len(self._task.view_labels)
            scores = sum(each.design.entries * len(each.outputs) * views for each in samples)
            few = len(own) <= _FEW_SLICES and len(own) * scores <= _FEW_SCORES
            # A slice may hold most of one class, so no share of all the rows bounds their error.
            few = few or isinstance(samples[0], ByClass)
            for k in np.flatnonzero(few | (share > _LARGE)):
                rest = part(samples, [np.flatnonzero(each != k) for each in codes])
                other[k], share[k] = len(self._groups), 0
                self._groups.append(gather(len(self._groups), rest, self._request))
            for sample, slices in zip(samples, codes, strict=True) if share.any() else ():
                for name, found in without_each(sample, slices, len(own), self._request).items():
                    for metric, values in found.values.items():
                        kept = own, self._request.numbers[name], values
                        self._rests.setdefault(metric, []).append(kept)
        # Two slices' gaps are mirror images, and so one test.
        return _Sides(own, other, share, own if len(own) == 2 else np.full(len(own), own[0]))

    def table(self, table: EstimateTable, models: Models, level: float) -> EstimateTable | None:
        """From the estimates of all the rows and of the slices. Prevalence is the first model's."""
        if (sides := self._sides) is None:
            return None
        estimator = Estimator(self._task, self._request, level)
        if rests := self._groups[self._measured :]:
            table = joined([table, estimator.table(rests)])
        table = table.where((table.other == NONE) & (table.view == NONE))
        parts = list(self._of_prevalence(sides, level))
        for metric in self._request.metrics:
            if not (rows := table.metric == metric.name).any():
                continue
            found = self._of(metric, table.where(rows), sides, level)
            if len(models.sizes) < len(models.owner):
                apart = np.zeros((self._measured, len(models.owner), len(models.owner)))
                for own, other in zip(sides.own, sides.other, strict=True):
                    apart[own] = self._groups[own].apart[metric] + self._groups[other].apart[metric]
                found = models.over_runs(found, {metric: apart}, estimator)
            parts.append(found)
        family = np.zeros(self._measured, np.intp)
        family[sides.own] = sides.family
        if not parts:
            return None
        gaps = joined(parts).ordered([PREVALENCE, *self._request.metrics])
        return gaps.readjusted(family[gaps.group] * len(models.owner) + gaps.model)

    def _of_prevalence(self, sides: _Sides, level: float) -> Iterator[EstimateTable]:
        if self._task.two_classes:
            table = prevalences(self._groups, self._task, self._request, level)
            totals = np.array([group.by_class.totals for group in self._groups[: self._measured]])
            left = totals[0] - totals
            self._rests[PREVALENCE] = [(np.arange(len(left)), 0, left[:, 0] / left.sum(axis=1))]
            found = self._of(PREVALENCE, table, sides, level)
            yield found._replace(in_sample=np.zeros(len(found.value), bool))

    def _of(
        self, metric: Metric, table: EstimateTable, sides: _Sides, level: float
    ) -> EstimateTable:
        models, shape = np.unique(table.model), (len(self._groups), len(self._request.names))
        place, without = np.zeros(shape, np.intp), np.full(shape, np.nan)
        place[table.group, table.model] = np.arange(len(table.group))
        for groups, model, values in self._rests.get(metric, ()):
            without[groups, model] = values
        own, other = (table.where(place[np.ix_(k, models)].ravel()) for k in sides[:2])
        share = sides.share.repeat(len(models))
        rest = np.where(other.group == 0, without[own.group, own.model], other.value)
        first = Margins(own.se, own.down, own.up)
        second = Margins(*(each / np.sqrt(1 - share) for each in (other.se, other.down, other.up)))
        correlation, degrees = self._correlation(metric, sides, models)
        value, t = own.value - rest, critical(level, degrees)
        statistic = Statistic(
            Contrast(own.group, own.model, np.full(len(value), REFERENCE), own.view),
            difference(value, first, second, correlation, t),
            own.error_bound + other.error_bound / (1 - share) ** 2,
            optimism=own.optimism - other.optimism,
        )
        return Estimator(self._task, self._request, level).infer(metric, statistic)

    def _correlation(
        self, metric: Metric, sides: _Sides, models: Array
    ) -> tuple[Array, float | None]:
        """Of each slice's value and its reference's, through the clusters that they share; and the
        degrees of freedom that those leave."""
        found = np.zeros((len(sides.own), len(models)))
        if metric not in self._groups[0].by_cluster:
            return found.ravel(), None
        norms: dict[int, Array] = {}
        for k, (own, other, share, _) in enumerate(zip(*sides, strict=True)):
            here, there = self._groups[own], self._groups[other]
            if here.clusters is None or metric not in there.by_cluster:
                continue
            theirs = np.arange(there.units) if there.clusters is None else there.clusters
            at = np.minimum(theirs.searchsorted(here.clusters), len(theirs) - 1)
            x, y = here.by_cluster[metric][models], there.by_cluster[metric]
            if other not in norms:
                norms[other] = np.sum(y[models] ** 2, axis=1)
            shared = (y[np.ix_(models, at)] - share * x) * (theirs[at] == here.clusters)
            scale = np.sqrt(np.sum(x * x, axis=1) * norms[other] * (1 - share))
            found[k] = np.sum(x * shared, axis=1) / scale
        degrees = max(self._groups[0].effective.effective_units[0] - 1, 1)
        return np.nan_to_num(found).clip(-1, 1).ravel(), degrees
