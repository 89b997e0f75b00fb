"""An estimate, and the table that holds every estimate of an evaluation."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import NONE, holm
from cutline._metrics.metric import Metric
from cutline._records import Frozen, Record, from_columns
from cutline._types import Array


def _with(
    operation: Callable[[float, float], Any], swapped: bool = False
) -> Callable[[Any, Any], Any]:
    def method(self: "Number", other: Any) -> Any:
        if not isinstance(other, Real | Number):
            return NotImplemented
        return operation(*(float(self), float(other))[:: -1 if swapped else 1])

    return method


class Number:
    value: float

    __lt__, __le__, __gt__, __ge__ = map(
        _with, (operator.lt, operator.le, operator.gt, operator.ge)
    )
    __add__, __radd__ = _with(operator.add), _with(operator.add, True)
    __sub__, __rsub__ = _with(operator.sub), _with(operator.sub, True)
    __mul__, __rmul__ = _with(operator.mul), _with(operator.mul, True)
    __truediv__, __rtruediv__ = _with(operator.truediv), _with(operator.truediv, True)

    def __float__(self) -> float:
        return float(self.value)

    def __neg__(self) -> float:
        return -self.value

    def __abs__(self) -> float:
        return abs(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else str(self)


class Estimate(Record, Number):
    """A metric's value, standard error and interval. NaN where undefined.

    It also works as its value: in `float()`, formats, comparisons and arithmetic.
    """

    value: float
    se: float
    low: float
    high: float
    method: str
    error_bound: float | None = None
    """Under bins: the farthest that the value can be from the exact one."""
    in_sample: bool | None = None
    """True at a threshold that was chosen from the same rows."""
    se_runs: float | None = None
    se_rows: float | None = None
    """For a mean over runs: the parts of `se` that more runs, and only more rows, would shrink."""
    p: float | None = None
    p_adjusted: float | None = None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Estimate):
            return vars(self) == vars(other)
        return self.value == other if isinstance(other, Real) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.value)


def wants_bins(estimate: Estimate) -> bool:
    """Whether the bins, and not only the sampling, make its interval wide."""
    return (estimate.error_bound or 0) > estimate.se / 2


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
