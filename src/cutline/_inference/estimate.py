"""An estimate, which can stand in for the number that it holds."""

import operator
from collections.abc import Callable
from numbers import Real
from typing import Any

from cutline._records import Record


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
