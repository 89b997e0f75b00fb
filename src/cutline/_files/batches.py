"""What every file is: cells, a part at a time, which become batches of numbers and labels."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, as_labels, in_order
from cutline._columns.limits import check_memory
from cutline._columns.numbers import as_numbers, common_dtype, gaps
from cutline._columns.sources import TOP_ROWS, Source, Wanted
from cutline._columns.text import MOST_LABELS, Role, is_missing_word
from cutline._errors import InputError, option, quoted
from cutline._files.arrow import as_text, from_numpy, from_texts, is_number, to_numpy
from cutline._files.cells import Numbers, parse_numbers, readable, text_labels
from cutline._files.decoding import Saved
from cutline._progress import tracked_shares
from cutline._types import Array

# Measured: the bytes that `evaluate` needs for a row, and for each of its columns by role.
_ROW_BYTES = 45
_COLUMN_BYTES = {"numbers": 40, "classes": 6, "slices": 16, "groups": 16, "ids": 100}
_TOTALS = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average|合计|总计):?")


class Cells(NamedTuple):
    """Some rows of a file, as it stores them."""

    columns: dict[str, pa.Array]
    place: Callable[[int], str]
    done: float
    """The share of the file that has been read."""
    total: tuple[str, str] | None = None
    """If the file's last row starts with a word such as Total: its column, and the word."""


def numbered(unit: str, numbers: Sequence[int] | Array, suffix: str = "") -> Callable[[int], str]:
    """The `place` of rows that have these numbers, as in "line 7"."""
    # It is kept for every part of a file, so it is made small where no number is skipped.
    if len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1:
        numbers = range(numbers[0], numbers[-1] + 1)
    return lambda at: f"{unit} {numbers[at]}{suffix}"


@dataclass
class Batch(Source):
    """Some rows of a file, as the source of the columns that were wanted."""

    textual = True
    wanted: Wanted
    columns: list[Any]
    """`Labels` or a `Column` of numbers for each one wanted; for ids, an array of text."""
    origins: dict[str, Origin]
    done: float
    copied: list[pa.Array]

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        columns = dict(zip(self.wanted, self.columns, strict=True))
        return [columns[request] for request in wanted], [self.origins[name] for name, _ in wanted]


class Conditions(Protocol):
    wanted: Wanted

    def __call__(self, source: Source) -> Array: ...

    def notes(self, title: str) -> list[str]: ...


class File(Source):
    """A table in a file. A format has only to give its `names` and its `cells`."""

    textual = True
    sheet: str | None = None
    """For a workbook, the sheet that is read."""
    saved: Saved | None = None
    """For a file of text, its bytes."""
    separator: str | None = None
    """For delimited text. Any other format stores numbers as numbers."""
    binary = False
    """Whether no stray header can be among its rows, as when only a program writes the format."""
    where: Conditions | None = None
    """Which rows to keep, if not all."""

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        """At least one part. They are `verbatim` if they are to be written out again."""
        raise NotImplementedError

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """The types that a copy gives these columns; or, with none named, all the columns."""
        return pa.schema([(self.find(name), pa.string()) for name in names or self.names])

    def batches(self, wanted: Wanted, copied: Sequence[str] = ()) -> Generator[Batch, None, None]:
        """`copied` are columns to be handed on as they are."""
        numbers = Numbers(typed=self.separator is None, semicolons=self.separator == ";")
        tested = self.where.wanted if self.where else ()
        names = list(dict.fromkeys([*(name for name, _ in (*wanted, *tested)), *copied]))
        with closing(self.cells(names, verbatim=bool(copied))) as parts:
            for cells in parts if self.where is None else self._kept(parts, self.where, numbers):
                batch = Batch(wanted, [], {}, cells.done, [cells.columns[name] for name in copied])
                self._fill(batch, cells, numbers)
                yield batch

    def _kept(self, parts: Iterable[Cells], where: Conditions, numbers: Numbers) -> Iterator[Cells]:
        for cells in parts:
            self._fill(
                batch := Batch(where.wanted, [], {}, cells.done, []),
                cells._replace(total=None),
                numbers,
            )
            kept = where(batch)
            columns = {name: x.filter(from_numpy(kept)) for name, x in cells.columns.items()}
            place = Origin("", cells.place).among(kept).place
            yield Cells(columns, place, cells.done, cells.total if kept[-1:].any() else None)
        self.notes = list(dict.fromkeys([*self.notes, *where.notes(self.title)]))

    def _fill(self, batch: Batch, cells: Cells, numbers: Numbers) -> None:
        for name, role in batch.wanted:
            if role == "numbers" and _are_levels(cells.columns[name]):
                ranks = pc.index_in(as_text(cells.columns[name]), from_texts(self.categories(name)))
                cells = cells._replace(columns=cells.columns | {name: ranks})
        texts = {
            name: as_text(cells.columns[name])
            for name, role in batch.wanted
            if role == "numbers" and not _holds_numbers(cells.columns[name])
        }
        parsed = dict(zip(texts, parse_numbers(list(texts.values())), strict=True))
        if cells.total is not None:
            self._check_total(batch.wanted, cells, parsed)
        for name, (_, style) in parsed.items():
            numbers.see(name, style)
        for name, role in batch.wanted:
            origin = Origin(self.title_of(name), cells.place, counted=False)
            if role == "numbers" and name in parsed:
                column = numbers.read(name, *parsed[name], origin, texts[name])
            else:
                column = _read(name, cells.columns[name], origin, role)
            batch.columns.append(column)
            batch.origins.setdefault(name, _quoting_gap(origin, column, texts.get(name)))
        if not self.binary:
            self._check_repeated_header(batch, cells)

    def _check_total(
        self, wanted: Wanted, cells: Cells, parsed: dict[str, tuple[Array, Array]]
    ) -> None:
        """The last row's sums may happen to be a label and a score."""
        assert cells.total is not None
        holder, word = cells.total
        # In a column that is not used, such as one of words, the rest of the row has to agree.
        for name, role in wanted:
            agrees = name == holder
            if role == "numbers":
                values, _ = parsed[name]
                with np.errstate(all="ignore"):
                    agrees |= np.isclose(values[-1], values[:-1].sum(), rtol=0.01)
            elif role == "classes":
                codes = to_numpy(readable(cells.columns[name]).dictionary_encode().indices)
                agrees |= codes[-1] not in codes[:-1]
            if agrees:
                place = cells.place(len(cells.columns[name]) - 1)
                raise InputError(
                    f"{self.title_of(holder)} holds {quoted(word)} at {place}, which looks like a "
                    "totals row. Delete that row."
                )

    def _check_repeated_header(self, batch: Batch, cells: Cells) -> None:
        """Among labels alone, it would pass for a class."""
        columns = zip(batch.wanted, batch.columns, strict=True)
        labels = [(name, column) for (name, _), column in columns if isinstance(column, Labels)]
        if len(labels) > 1 and all(name in column.values for name, column in labels):
            repeats = np.all([column.where({name}) for name, column in labels], axis=0)
            if repeats.any():
                name = labels[0][0]
                origin = Origin(self.title_of(name), cells.place, counted=False)
                problem = f"holds {quoted(name)}, a repeated header,"
                raise origin.error(repeats, problem, "Delete that line.")

    def total_in(
        self, last_row: Sequence[str | None], above: Iterable[Container[Any]]
    ) -> tuple[str, str] | None:
        """What `Cells.total` is for this last row. A word that other rows have too is data."""
        for name, cell in zip(self.names, last_row, strict=False):
            if word := (cell or "").strip():
                is_total = _TOTALS.fullmatch(word) and not any(word in row for row in above)
                return (name, word) if is_total else None
        return None

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        with closing(self.cells(list(dict.fromkeys(names)), verbatim=False)) as parts:
            columns = next(parts).columns
        return [readable(columns[name][:TOP_ROWS]).to_pylist() for name in names]

    def rows_at(self, positions: Array, names: Sequence[str]) -> list[pa.Array]:
        """These columns of a few rows, as they are stored."""
        ordered, start, parts = np.sort(positions), 0, []
        for batch in tracked_shares(self.batches([], names), lambda batch: batch.done, "Copying"):
            stop = start + len(batch.copied[0])
            here = ordered[slice(*ordered.searchsorted([start, stop]))] - start
            if len(here):
                parts.append([column.take(from_numpy(here)) for column in batch.copied])
            start = stop
        order, columns = from_numpy(ordered.searchsorted(positions)), []
        for pieces in zip(*parts, strict=True):
            alike = len({piece.type for piece in pieces}) == 1
            whole = pa.chunked_array(pieces if alike else list(map(as_text, pieces)))
            columns.append(whole.combine_chunks().take(order))
        return columns

    def title_of(self, name: Any) -> str:
        return f"Column {quoted(name)} of {self.title}"

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        batches, starts = [], [0]
        row_bytes = _ROW_BYTES + sum(_COLUMN_BYTES[role] for _, role in wanted)
        for batch in tracked_shares(self.batches(wanted), lambda batch: batch.done, "Reading"):
            first = batch.columns[0]
            starts.append(starts[-1] + len(first if isinstance(first, np.ndarray) else first[0]))
            rows = starts[-1] / max(batch.done, 1e-9)
            what = f"{self.title} has about {rows:,.0f} rows, which"
            check_memory(rows * row_bytes, what, f"Pass {option('bins', 65536)} to stream it.")
            batches.append(batch)
        columns = [_joined([batch.columns[k] for batch in batches]) for k in range(len(wanted))]
        origins = [batch.origins for batch in batches]
        # Arrow would keep what it has freed, while the evaluation asks the system for more.
        pa.default_memory_pool().release_unused()

        def origin(name: Any) -> Origin:
            def place(at: int) -> str:
                k = bisect_right(starts, at) - 1
                return origins[k][name].place(at - starts[k])

            return Origin(self.title_of(name), place)

        return columns, [origin(name) for name, _ in wanted]


def _are_levels(column: pa.Array) -> bool:
    kind = column.type
    return pa.types.is_dictionary(kind) and kind.ordered and not is_number(kind.value_type)


def _holds_numbers(column: pa.Array) -> bool:
    return is_number(column.type) or pa.types.is_duration(column.type)


def _read(name: str, column: pa.Array, origin: Origin, role: Role) -> Any:
    """Any column but numbers that are written as text."""
    if role == "ids":
        return np.fromiter(readable(column).to_pylist(), object, len(column))
    if not _holds_numbers(column):
        return text_labels(name, column, origin, role)
    values = to_numpy(column if is_number(column.type) else column.view(pa.int64()))
    if column.null_count:
        values = np.ma.MaskedArray(values, to_numpy(column.is_null()))
    if role == "numbers":
        return as_numbers(values, origin)
    return as_labels(values, origin, MOST_LABELS.get(role))


def _quoting_gap(origin: Origin, column: Any, text: pa.Array | None) -> Origin:
    """An origin that shows the first cell that says in words that it is missing."""
    row, words = -1, ""
    if isinstance(column, Labels) and (said := set(filter(is_missing_word, column.values))):
        row = int(column.where(said).argmax())
        words = column.values[column.codes[row]]
    elif isinstance(column, Column) and text is not None and (missing := gaps(column)) is not None:
        row = int(missing.argmax())
        words = (text[row].as_py() or "").strip()

    def place(at: int) -> str:
        return f"{origin.place(at)}, {quoted(words)}" if at == row else origin.place(at)

    return Origin(origin.name, place)


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Labels):
        values = in_order(value for part in parts for value in part.values)
        return Labels(np.concatenate([part.coded_as(values) for part in parts]), values)
    if isinstance(parts[0], Column):
        arrays = [part.values for part in parts]
        numbers = np.concatenate(arrays, dtype=common_dtype(arrays), casting="unsafe")
        if all(part.missing is None for part in parts):
            return Column(numbers)
        missing = [np.zeros(len(v), bool) if marked is None else marked for v, marked in parts]
        return Column(numbers, np.concatenate(missing))
    return np.concatenate(parts)
