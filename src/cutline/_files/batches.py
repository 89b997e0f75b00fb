"""What every file reader gives: batches of columns, which are joined up when all are wanted."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, in_order
from cutline._columns.limits import check_memory
from cutline._columns.numbers import common_dtype
from cutline._columns.sources import TOP_ROWS, Source, Wanted
from cutline._columns.text import folded
from cutline._errors import InputError, joined, option, quoted
from cutline._progress import tracked_shares

# Measured: the bytes that `evaluate` needs for a row, and for each of its columns by role.
_ROW_BYTES = 45
_COLUMN_BYTES = {"numbers": 40, "classes": 6, "slices": 16, "groups": 16, "ids": 100}


class Batch(NamedTuple):
    columns: list[Any]
    """`Labels` or a `Column` of numbers for each one wanted; for ids, an array of text."""
    place: Callable[[int], str]
    done: float
    """The share of the file that has been read."""
    gaps: dict[Any, tuple[int, str]]
    """By column: the first cell that says in words that it is missing, and those words."""


class File(Source):
    """A table in a file."""

    textual = True
    sheet: str | None = None
    """For a workbook, the sheet that is read."""

    def batches(self, wanted: Wanted) -> Generator[Batch, None, None]:
        raise NotImplementedError

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        with closing(self.batches([(name, "ids") for name in names])) as batches:
            return [cells[:TOP_ROWS] for cells in next(batches).columns]

    def position(self, name: Any) -> int:
        places = [k for k in self._alike.get(folded(str(name)), []) if self.names[k] == name]
        if len(places) > 1:
            raise InputError(
                f"{self.title} has {len(places)} columns named {quoted(name)}: columns "
                f"{joined(str(k + 1) for k in places[:8])}. Delete or rename all but one."
            )
        return super().position(name)

    def title_of(self, name: Any) -> str:
        return f"Column {quoted(name)} of {self.title}"

    def origin_in(self, batch: Batch, name: Any) -> Origin:
        row, words = batch.gaps.get(name, (-1, ""))
        place = batch.place
        return Origin(
            self.title_of(name), lambda at: place(at) + f", {quoted(words)}" * (at == row)
        )

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        parts, starts = [], [0]
        row_bytes = _ROW_BYTES + sum(_COLUMN_BYTES[role] for _, role in wanted)
        for batch in tracked_shares(self.batches(wanted), lambda each: each.done, "Reading"):
            first = batch.columns[0]
            starts.append(starts[-1] + len(first if isinstance(first, np.ndarray) else first[0]))
            rows = starts[-1] / max(batch.done, 1e-9)
            what = f"{self.title} has about {rows:,.0f} rows, which"
            check_memory(rows * row_bytes, what, f"Pass {option('bins', 65536)} to stream it.")
            parts.append(batch)
        columns = [_joined([part.columns[k] for part in parts]) for k in range(len(wanted))]
        emptied = [part._replace(columns=[]) for part in parts]

        def origin(name: Any) -> Origin:
            def place(at: int) -> str:
                k = bisect_right(starts, at) - 1
                return self.origin_in(emptied[k], name).place(at - starts[k])

            return Origin(self.title_of(name), place)

        return columns, [origin(name) for name, _ in wanted]


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Labels):
        values = in_order(value for part in parts for value in part.values)
        index = {value: code for code, value in enumerate(values)}
        kind = np.uint8 if len(values) < 256 else np.int32
        lookups = (np.array([index[value] for value in part.values], kind) for part in parts)
        codes = [lookup[part.codes] for lookup, part in zip(lookups, parts, strict=True)]
        return Labels(np.concatenate(codes), values)
    if isinstance(parts[0], Column):
        arrays = [part.values for part in parts]
        numbers = np.concatenate(arrays, dtype=common_dtype(arrays), casting="unsafe")
        if all(part.missing is None for part in parts):
            return Column(numbers)
        gaps = [np.zeros(len(v), bool) if missing is None else missing for v, missing in parts]
        return Column(numbers, np.concatenate(gaps))
    return np.concatenate(parts)
