"""Checks of single arguments."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real

import numpy as np

from cutline._columns.arrays import Origin
from cutline._errors import InputError, listing, quoted
from cutline._types import Array, Label


class ParameterError(InputError, TypeError):
    """An argument of the wrong type or value. Like scikit-learn's, it is both kinds of error."""


def require(valid: object, name: str, value: object, wanted: str) -> None:
    """Refuse an argument unless it is valid."""
    if not valid:
        raise ParameterError(f"{name} is {quoted(value)}. Pass {wanted}.")


def flag(name: str, value: object) -> None:
    require(isinstance(value, bool | np.bool_), name, value, "True or False")


def choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        require(False, name, value, f"one of {', '.join(map(repr, choices))}")


def whole(name: str, value: object, least: int) -> None:
    valid = isinstance(value, Integral) and int(value) >= least
    require(valid, name, value, f"an integer, {least} or more")


def pos_label(value: object, *, optional: bool = True) -> None:
    valid = optional if value is None else isinstance(value, int | str | np.bool_ | Real)
    require(valid, "pos_label", value, "one label: a number, a boolean or a string")


def among(label: object, classes: Sequence[Label]) -> None:
    """One class alone rules out no `pos_label`."""
    if len(classes) == 2 and label not in classes:
        raise InputError(
            f"pos_label is {quoted(label)}, but the labels are {listing(classes)}. "
            "Pass one of them."
        )


def default_positive(classes: Sequence[Label]) -> None:
    """Refuse labels that do not make 1 the positive class."""
    if not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
        raise InputError(
            f"y_true holds {listing(classes)}, so cutline cannot tell which class is positive. "
            "Pass pos_label= where there is one, or use 0 and 1."
        )


def finite(values: Array, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        bad = np.asarray(~finite.reshape(len(values), -1).all(axis=1))
        raise Origin(name).error(bad, "is NaN or infinite", "Drop those rows or fill them in.")


def is_between(value: object, low: float, high: float, *, nan: bool = False) -> bool:
    """Whether it is a number in this range or, where that is allowed, NaN."""
    if not isinstance(value, float | int | Real):
        return False
    return low <= float(value) <= high or (nan and math.isnan(value))
