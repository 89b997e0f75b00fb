"""Any column of values becomes a plain NumPy array."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cutline._errors import InputError, quoted
from cutline._kernels.tensors import to_host
from cutline._types import Array

# A row's level and class share 32 bits.
MAX_ROWS = 1_000_000_000


class Origin(NamedTuple):
    """How a message names an input, and a place in it."""

    name: str
    place: Callable[[int], str] = "position {}".format
    counted: bool = True
    """False for part of a column, whose share of bad rows would mislead."""
    absent: int = 0
    """In long format, the ids for which this model has no row."""
    part: str | None = None
    """For one class of a column of lists or objects: the name that would ask for it alone."""

    def error(self, bad: Array, problem: str, fix: str) -> InputError:
        """The error for the rows that `bad` marks, pointing at the first."""
        share = f" ({np.count_nonzero(bad):,} of {len(bad):,} rows)" if self.counted else ""
        place = self.place(int(bad.argmax()))
        return InputError(f"{self.name} {problem} at {place}{share}. {fix}")

    def among(self, kept: Array) -> "Origin":
        """The origin of the rows that `kept` marks, which still names their first places."""
        rows = cache(lambda: np.flatnonzero(kept))
        return self._replace(place=lambda at: self.place(int(rows()[at])))

    def from_row(self, start: int) -> "Origin":
        """The origin of a chunk."""
        return Origin(self.name, lambda at: self.place(start + at), counted=False)


class Column(NamedTuple):
    """Values, and which of them the container marks as missing."""

    values: Array
    missing: Array | None = None

    def take(self, rows: Array | slice) -> "Column":
        return Column(self.values[rows], None if self.missing is None else self.missing[rows])

    def floats(self) -> Array:
        """With NaN where a value is missing."""
        return self.values if self.missing is None else np.where(self.missing, np.nan, self.values)


def as_series(data: object) -> Any:
    """A pandas, Polars or Arrow column as a Narwhals series; None for anything else."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if libraries.isdisjoint({"pandas", "polars", "pyarrow"}):
        return None
    import narwhals as nw

    if "pyarrow" in libraries:
        data = _from_arrow(data)
    elif "pandas" in libraries and getattr(data, "ndim", None) == 1:
        data = sys.modules["pandas"].Series(data)
        # pandas reads a null among views as empty text, and hides a dictionary's order.
        if str(data.dtype).startswith(("string_view[", "dictionary<")):
            data = _from_arrow(data.array.__arrow_array__())
    series: Any = nw.from_native(data, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _from_arrow(data: Any) -> Any:
    """A column in a type that Arrow can filter, and that keeps its meaning in NumPy."""
    arrow = sys.modules["pyarrow"]
    data = arrow.chunked_array([data]) if isinstance(data, arrow.Array) else data
    if not isinstance(data, arrow.ChunkedArray):
        return data
    if getattr(data.type, "extension_name", None) == "pandas.period":
        return data.to_pandas()
    wide = {"string_view": arrow.large_string(), "binary_view": arrow.large_binary()}
    return data.cast(wide[str(data.type)]) if str(data.type) in wide else data


def as_column(data: Any, origin: Origin) -> Column:
    """One contiguous dimension in the machine's byte order, without a copy where possible."""
    missing = None
    if type(data) is np.ndarray:
        values = data
    elif isinstance(data, list | tuple):
        # NumPy would turn [1, "a"] into text, and round a long integer that has a float beside it.
        values = np.fromiter(data, object, len(data))
    elif isinstance(data, np.ma.MaskedArray):
        values, missing = data.data, np.ma.getmaskarray(data).ravel()
    elif (series := as_series(data)) is not None:
        values, missing = _from_series(series)
    else:
        values = np.asarray(to_host(data))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        problem = f"has shape {values.shape}" if values.ndim else f"is {quoted(data)}"
        fix = "Pass one column, with a value for each row."
        if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind == "f":
            fix += " From predict_proba, " + (
                "keep the positive class's: [:, 1], if that is the second of classes_."
                if values.shape[1] == 2
                else "give evaluate all of it as probabilities, with labels=model.classes_."
            )
        raise InputError(f"{origin.name} {problem}. {fix}")
    if len(values) > MAX_ROWS:
        raise InputError(f"{origin.name} has over {MAX_ROWS:,} rows. Pass it in batches.")
    flags = values.flags
    if not (flags.c_contiguous and flags.aligned and values.dtype.isnative):
        native = values.dtype if values.dtype.isnative else values.dtype.newbyteorder()
        values = values.astype(native, order="C")
    return Column(values, missing if missing is not None and missing.any() else None)


def _from_series(series: Any) -> Column:
    import narwhals as nw

    if series.dtype == nw.Datetime and series.dtype.time_zone:
        # NumPy has no zones, and in UTC a local midnight falls on another day.
        series = series.dt.replace_time_zone(None)
    elif series.dtype.is_nested() and series.head(1).to_numpy().shape != (1, 1):
        # Polars would spread these cells over a second dimension.
        return Column(np.fromiter(series.to_list(), object, len(series)))
    if not series.null_count():
        return Column(series.to_numpy())
    # Converted with its gaps, a column of integers would be rounded to floats.
    missing, present = series.is_null().to_numpy(), series.drop_nulls().to_numpy()
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return Column(values, missing)


def is_missing(value: object) -> bool:
    """Whether a single value is None, NaN, or one of NumPy's and pandas' markers."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def unwrapped(value: Any) -> Any:
    """The element of an array or tensor that has only one; anything else as it is."""
    if not hasattr(value, "shape") or isinstance(value, np.generic):
        return value
    if np.ma.is_masked(value) and value.size == 1:
        return None
    return value.item() if hasattr(value, "item") and math.prod(value.shape) == 1 else value


def check_lengths(lengths: Mapping[str, int]) -> None:
    """Refuse columns of different lengths: nothing is broadcast."""
    (first, rows), *others = lengths.items()
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{first} has {rows:,} rows but {name} has {length:,}. Give one value for each row."
            )


def check_indexes(columns: Mapping[str, Any]) -> None:
    """Refuse pandas columns whose indexes say that the rows are not the same rows."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    indexes = [(n, c.index) for n, c in columns.items() if isinstance(c, pandas.Series)]
    for k, (name, index) in enumerate(indexes):
        for first, reference in indexes[:k]:
            if len(index) != len(reference) or index.equals(reference):
                continue
            reordered = index.isin(reference).all() and reference.isin(index).all()
            plain = pandas.RangeIndex(len(index))
            # Predictions wrapped in a new Series count from 0, which names no rows at all.
            if reordered or not (index.equals(plain) or reference.equals(plain)):
                at = np.argmax(index.to_flat_index() != reference.to_flat_index())
                raise InputError(
                    f"The indexes of {first} and {name} differ{' in order' if reordered else ''}, "
                    f"first at position {at}. Align them with .reindex(), or pass .to_numpy() "
                    "to pair the rows by position."
                )
