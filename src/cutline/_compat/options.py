"""Checks of single arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from cutline._errors import InputError, quoted


class ParameterError(InputError, TypeError):
    """An argument of the wrong type or value. Like scikit-learn's, it is both kinds of error."""


def require(valid: object, name: str, value: object, wanted: str) -> None:
    """Refuse an argument unless it is valid."""
    if not valid:
        raise ParameterError(f"{name} is {quoted(value)}. Pass {wanted}.")


def check_flag(name: str, value: object) -> None:
    require(isinstance(value, bool | np.bool_), name, value, "True or False")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        require(False, name, value, f"one of {', '.join(map(repr, choices))}")


def check_whole(name: str, value: Any, least: int) -> None:
    valid = isinstance(value, Integral) and int(value) >= least
    require(valid, name, value, f"an integer, {least} or more")


def check_pos_label(value: object, *, optional: bool = True) -> None:
    valid = optional if value is None else isinstance(value, int | str | np.bool_ | Real)
    require(valid, "pos_label", value, "one label: a number, a boolean or a string")


def is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, float | int | Real) and low <= float(value) <= high


def is_nan(value: Any) -> bool:
    return isinstance(value, Real) and math.isnan(value)
