"""Every estimate of an evaluation, in one table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cutline._inference.contrast import NONE, holm
from cutline._inference.estimate import Estimate
from cutline._inference.gather import Claims, Gathered
from cutline._inference.infer import infer
from cutline._inference.request import Request
from cutline._inference.statistic import ChoiceNoise, Statistic, joined
from cutline._kernels.threads import in_turn
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._progress import tracked
from cutline._records import Frozen, from_columns
from cutline._tasks.task import Task
from cutline._types import Array

# Testing a pair takes about the time and memory of this many rows.
_ROWS_A_PAIR = 100


class Claim(NamedTuple):
    """What some estimates are about. The fields are those of `Contrast`."""

    group: int
    model: int
    other: int = NONE
    view: int = NONE


class EstimateTable(NamedTuple):
    """A column for each field, and a row for each claim and metric."""

    group: Array
    model: Array
    other: Array
    view: Array
    metric: Array
    value: Array
    se: Array
    low: Array
    high: Array
    method: Array
    error_bound: Array
    p: Array
    held_se: Array
    down: Array
    up: Array
    optimism: Array
    p_adjusted: Array
    in_sample: Array
    se_runs: Array
    se_rows: Array
    """These two are NaN except for a mean over runs."""

    @classmethod
    def of(
        cls, groups: Sequence[Gathered], task: Task, request: Request, level: float
    ) -> "EstimateTable":
        """Each metric is worked out for all the groups at once."""
        noise = [each for group in groups for each in group.choice_noise]
        choice = joined(noise) if noise else None
        of_metric = partial(
            _rows, groups=groups, choice=choice, task=task, request=request, level=level
        )
        size = _ROWS_A_PAIR * len(groups) * len(request.pairs[0])
        by_metric = in_turn(of_metric, tracked(request.metrics, "Estimating"), size)
        if not (parts := [part for each in by_metric for part in each]):
            numbers, text, figures = (np.empty(0, kind) for kind in (np.intp, object, float))
            kinds = {"metric": text, "method": text, "in_sample": figures > 0}
            kinds |= dict.fromkeys(Claim._fields, numbers)
            return cls._make(kinds.get(name, figures) for name in cls._fields)
        return joined(parts).ordered(request.metrics)

    @classmethod
    def inferred(
        cls,
        metric: Metric,
        statistic: Statistic,
        task: Task,
        request: Request,
        level: float,
        value: Array | None = None,
    ) -> "EstimateTable":
        contrast, found = statistic.contrast, infer(metric, statistic, task, request, level, value)
        in_sample = contrast.involves(request.chosen) & isinstance(metric, ThresholdMetric)
        adjusted = holm(found.p, contrast.group, request.all_pairs) if contrast.paired else found.p
        names, none = np.full(len(adjusted), metric.name, object), np.full(len(adjusted), np.nan)
        return cls(*contrast, names, *found, adjusted, in_sample, none, none)

    def _metric_numbers(self, names: Iterable[str]) -> Array:
        numbers = {name: k for k, name in enumerate(names)}
        return np.fromiter(map(numbers.__getitem__, self.metric), np.intp, len(self.metric))

    def ordered(self, metrics: Sequence[Metric]) -> "EstimateTable":
        numbers = self._metric_numbers(each.name for each in metrics)
        return self.where(np.lexsort((numbers, self.view, self.other, self.model, self.group)))

    def readjusted(self, all_pairs: bool) -> "EstimateTable":
        """With each group's differences in one metric as a family."""
        names = dict.fromkeys(self.metric)
        family = self.group * len(names) + self._metric_numbers(names)
        return self._replace(p_adjusted=holm(self.p, family, all_pairs))

    def where(self, rows: Array) -> "EstimateTable":
        return EstimateTable(*(column[rows] for column in self))

    def records(self, binned: bool) -> dict[Claim, Frozen[str, Estimate]]:
        """Each claim's estimates by metric. A claim that has none gives an empty mapping."""
        paired, of_runs = self.other != NONE, ~np.isnan(self.se_runs)
        applies = {"error_bound": binned, "in_sample": self.in_sample, "p": paired}
        applies |= {"p_adjusted": paired, "se_runs": of_runs, "se_rows": of_runs}
        columns = {
            name: np.where(applies.get(name, True), getattr(self, name), np.array(None)).tolist()
            for name in Estimate.__annotations__
        }
        claims = zip(*(getattr(self, name).tolist() for name in Claim._fields), strict=True)
        found: dict[tuple[int, ...], dict[str, Estimate]] = defaultdict(dict)
        for claim, metric, each in zip(
            claims, self.metric, from_columns(Estimate, columns), strict=True
        ):
            found[claim][metric] = each
        return defaultdict(Frozen, {Claim(*claim): Frozen(each) for claim, each in found.items()})


def _rows(
    metric: Metric,
    groups: Sequence[Gathered],
    choice: ChoiceNoise | None,
    task: Task,
    request: Request,
    level: float,
) -> list[EstimateTable]:
    tables: list[EstimateTable] = []
    counted = isinstance(metric, ThresholdMetric)
    for claims in Claims:
        if not (
            parts := [s for group in groups for s in group.statistics.get((metric, claims), ())]
        ):
            continue
        statistic, value = joined(parts), None
        contrast = statistic.contrast
        if claims is Claims.MODELS:
            singles = contrast
        elif claims is Claims.PAIRS:
            # A pair may have been counted more coarsely than its two models were.
            value = np.subtract(*contrast.terms(singles, tables[0].value))
            bound = np.add(*contrast.terms(singles, tables[0].error_bound))
            statistic = statistic._replace(error_bound=bound, choice=choice if counted else None)
        if (optimism := request.optimism.get(metric)) is not None:
            # A slice's rows had the same part in the choice as any others.
            other = optimism[contrast.other, NONE] if contrast.paired else 0
            statistic = statistic._replace(optimism=optimism[contrast.model, contrast.view] - other)
        tables.append(EstimateTable.inferred(metric, statistic, task, request, level, value))
    return tables
