"""Every estimate of an evaluation, in one table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cutline._inference.contrast import NONE, holm
from cutline._inference.estimate import Estimate
from cutline._metrics.metric import Metric
from cutline._records import Frozen, from_columns
from cutline._types import Array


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
    """NaN except for a difference."""
    held_se: Array
    """The standard error with the thresholds held where they are."""
    down: Array
    up: Array
    """How far the tests reach from the value, before any bias is allowed for."""
    optimism: Array
    p_adjusted: Array
    in_sample: Array
    se_runs: Array
    se_rows: Array
    """These two are NaN except for a mean over runs."""

    @classmethod
    def empty(cls) -> "EstimateTable":
        kinds: dict[str, type] = {"metric": object, "method": object, "in_sample": bool}
        kinds |= dict.fromkeys(Claim._fields, np.intp)
        return cls._make(np.empty(0, kinds.get(name, float)) for name in cls._fields)

    def _metric_numbers(self, names: Iterable[str]) -> Array:
        numbers = {name: k for k, name in enumerate(names)}
        return np.fromiter(map(numbers.__getitem__, self.metric), np.intp, len(self.metric))

    def ordered(self, metrics: Sequence[Metric]) -> "EstimateTable":
        numbers = self._metric_numbers(each.name for each in metrics)
        return self.where(np.lexsort((numbers, self.view, self.other, self.model, self.group)))

    def readjusted(self, family: Array, all_pairs: bool = True) -> "EstimateTable":
        """With the p-values adjusted for each metric's number of tests in each family."""
        names = dict.fromkeys(self.metric)
        family = family * len(names) + self._metric_numbers(names)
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
