"""A record that can stand in for the number that it holds."""

import operator
from collections.abc import Callable
from numbers import Real
from typing import Any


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
