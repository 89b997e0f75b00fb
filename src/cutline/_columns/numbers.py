"""Scores, weights and numeric options."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from cutline._columns import arrays
from cutline._columns.arrays import Column, Origin, as_column, as_series, is_missing, unwrapped
from cutline._columns.labels import plain
from cutline._errors import InputError, quoted
from cutline._types import Array

EXACT_INTEGERS = 2**53


def as_numbers(data: Any, origin: Origin, *, ordinal: bool = True) -> Column:
    """Numbers in a dtype that the kernels take and that loses nothing. NaN is not looked for.

    With `ordinal`, ordered categories count as 0, 1, 2 and so on, which suits only a score.
    """
    if ordinal and type(data) is not np.ndarray:
        levels, codes = _ordered(data)
        # Categories that are numbers keep their values.
        data = data if all(_is_real(type(level)) for level in levels) else codes
    values, missing = data if isinstance(data, Column) else as_column(data, origin)
    if values.dtype.kind not in "biuf":
        values, missing = _from_objects(values, missing, origin)
    if values.dtype.kind != "f":
        values = values.astype(np.float64) if _fits_float(values) else values
    elif values.itemsize == 2:
        values = values.astype(np.float32)
    return Column(values, missing)


def _ordered(data: Any) -> tuple[list[Any], Any]:
    """Ordered categories, and each row's place among them. Anything else has none."""
    if type(data) is np.ndarray or (series := as_series(data)) is None:
        return [], None
    native = series.to_native()
    if series.implementation.is_polars():
        if type(native.dtype).__name__ != "Enum":
            return [], None
        return native.dtype.categories.to_list(), native.to_physical()
    if series.implementation.is_pandas():
        if not getattr(native.dtype, "ordered", False):
            return [], None
        return native.cat.categories.tolist(), np.ma.masked_less(native.array.codes, 0)
    if not getattr(native.type, "ordered", False) or not len(native):
        return [], None
    # Chunks with dictionaries of their own do not say how all the categories are ordered.
    if not all(chunk.dictionary.equals(native.chunk(0).dictionary) for chunk in native.chunks):
        return [], None
    return native.chunk(0).dictionary.to_pylist(), native.combine_chunks().indices


def ordered_levels(data: Any) -> tuple[Any, ...]:
    return tuple(map(plain, _ordered(data)[0]))


def _fits_float(values: Array) -> bool:
    """Whether float64 holds these integers exactly."""
    return max(-int(values.min(initial=0)), int(values.max(initial=0))) <= EXACT_INTEGERS


def common_dtype(batches: Sequence[Array]) -> np.dtype[Any]:
    """A dtype that holds every batch exactly. Only integers beyond 2**53 are kept as integers."""
    dtypes = {array.dtype for array in batches}
    long = [array for array in batches if array.dtype.kind != "f" and not _fits_float(array)]
    if not long:
        return np.result_type(np.float32, *dtypes)
    for dtype in (np.int64, np.uint64):
        limits = np.iinfo(dtype)
        if all(
            limits.min <= a.min(initial=0).item()
            and a.max(initial=0).item() <= limits.max
            and (a % 1 == 0).all()
            for a in batches
        ):
            return np.dtype(dtype)
    raise InputError(
        "Some batches hold integer scores beyond 2**53, and no dtype holds those and the other "
        "batches' scores exactly. Give every batch the same dtype."
    )


def _from_objects(values: Array, missing: Array | None, origin: Origin) -> Column:
    items = values.tolist() if values.dtype.kind not in "mM" else list(values.astype(str))
    kinds = set(map(type, items))
    if kinds <= {float, np.float64}:
        return Column(np.array(items, np.float64), missing)
    if not all(map(_is_real, kinds)):
        items = [x[0] if type(x) is list and len(x) == 1 else unwrapped(x) for x in items]
        gaps = np.fromiter(map(is_missing, items), bool, len(items))
        missing = gaps if missing is None else gaps | missing
        bad = np.array([not _is_real(type(item)) for item in items]) & ~missing
        if bad.any():
            problem = f"holds {quoted(items[bad.argmax()])}, which is not a number,"
            raise origin.error(bad, problem, _number_fix(items[bad.argmax()]))
        items = [0 if gap else item for item, gap in zip(items, missing, strict=True)]
    array = np.array(items)
    if array.dtype.kind in "fO":
        array = array.astype(np.float64) if array.dtype.kind == "O" else array
        pairs = zip(items, array, strict=True)
        rounded = np.array([isinstance(x, int | np.integer) and int(x) != int(y) for x, y in pairs])
        if rounded.any():
            fix = "Pass an int64 or uint64 array, or round the numbers yourself."
            raise origin.error(rounded, "holds an integer that a float would round", fix)
    return Column(array, missing)


def _number_fix(cell: Any) -> str:
    if isinstance(cell, str) and (limit := re.match(r"\s*([<≤>≥])=?\s*[-+.\d]", cell)):
        side = "below" if limit[1] in "<≤" else "above"
        return f"Write a number {side} that limit, so that the row keeps its rank."
    is_vector = getattr(cell, "ndim", 0) > 0 or hasattr(cell, "toArray")
    if is_vector or isinstance(cell, Mapping | list | tuple):
        return (
            "Pass one number for each row. In a table, name an element of a list or vector as in "
            "probs[1], or a field as in scores.POSITIVE."
        )
    return "Pass one number for each row."


def _is_real(kind: type) -> bool:
    is_complex = issubclass(kind, complex | np.complexfloating)
    return issubclass(kind, Number | np.bool_) and not is_complex


def gaps(column: Column) -> Array | None:
    """The rows that are marked missing or are NaN, if any."""
    values, missing = column
    if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
        return np.isnan(values) | (False if missing is None else missing)
    return missing if missing is not None and missing.any() else None


def complete(column: Column, origin: Origin) -> Array:
    """The column's values, provided that none is missing."""
    if (missing := gaps(column)) is not None:
        raise origin.error(missing, "is missing or NaN", "Drop those rows or fill them in.")
    return column.values


def as_weights(data: Any, origin: Origin) -> Array:
    """Finite weights of 0 or more, as float64."""
    return checked_weights(complete(as_numbers(data, origin, ordinal=False), origin), origin)


def paired_weights(
    y_true: Any, other: Any, weights: Any, truth: Array, values: Array, name: str
) -> Array | None:
    """The weights, if any, once the inputs as given and as read are seen to be the same rows."""
    if weights is None and type(other) is np.ndarray and len(truth) == len(values):
        return None
    lengths = {"y_true": len(truth), name: len(values)}
    arrays.check_indexes({"y_true": y_true, name: other, "weights": weights})
    read = None if weights is None else as_weights(weights, Origin("weights"))
    arrays.check_lengths(lengths if read is None else lengths | {"weights": len(read)})
    return read


def checked_weights(values: Array, origin: Origin, *, whole: bool = False) -> Array:
    """Numbers that are already read, as weights."""
    weights = values.astype(np.float64, copy=False)
    if weights.min(initial=0) < 0:
        fix = "Use 0 or more; 0 leaves a row out."
        raise origin.error(weights < 0, "is negative", fix)
    if weights.max(initial=0) == np.inf:
        raise origin.error(np.isinf(weights), "is infinite", "Use finite numbers.")
    if whole and (fractional := weights != np.floor(weights)).any():
        fix = "A frequency counts repeats of a row; pass sampling weights as weights."
        raise origin.error(fractional, "is not a whole number", fix)
    return weights


def as_number(value: Any, name: str) -> Any:
    """A single option that must be a number. Integers stay exact."""
    if not _is_real(type(value)) or isinstance(value, bool) or math.isnan(value):
        raise InputError(f"{name} must be a number, not {quoted(value)}.")
    if isinstance(value, int | np.integer):
        return int(value)
    return value if isinstance(value, np.longdouble) else float(value)


def as_share(value: Any, name: str) -> float:
    """A single option that must lie strictly between 0 and 1."""
    if not 0 < as_number(value, name) < 1:
        raise InputError(f"{name} is {value}, but must lie between 0 and 1: write 0.95 for 95%.")
    return float(value)


def as_whole(value: Any, name: str, least: int, most: int) -> int:
    """A single option that must be a whole number within limits."""
    if not least <= as_number(value, name) <= most or value != int(value):
        raise InputError(f"{name} is {value}. Give a whole number from {least:,} to {most:,}.")
    return int(value)
