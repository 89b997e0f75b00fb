"""What every file is: cells, a part at a time, which become batches of numbers and labels."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Generator, Iterable, Sequence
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

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def among(self, kept: Array) -> "Cells":
        columns = {name: column.filter(from_numpy(kept)) for name, column in self.columns.items()}
        place = Origin("", self.place).among(kept).place
        return Cells(columns, place, self.done, self.total if kept[-1:].any() else None)


def numbered(unit: str, numbers: Sequence[int] | Array) -> Callable[[int], str]:
    """The `place` of rows that have these numbers, as in "line 7"."""
    # It is kept for every part of a file, so it is made small where no number is skipped.
    if len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1:
        numbers = range(numbers[0], numbers[-1] + 1)
    return lambda at: f"{unit} {numbers[at]}"


def of_file(place: Callable[[int], str], title: str) -> Callable[[int], str]:
    return lambda at: f"{place(at)} of {title}"


@dataclass
class Batch(Source):
    """Some rows of a file, as the source of the columns that were wanted."""

    textual = True
    columns: dict[tuple[Any, Role], Any]
    """`Labels` or a `Column` of numbers for each one wanted; for ids, an array of text."""
    origins: dict[str, Origin]
    rows: int
    done: float
    copied: list[pa.Array]

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        return [self.columns[each] for each in wanted], [self.origins[name] for name, _ in wanted]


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
            for cells in parts:
                if self.where is not None:
                    cells = cells.among(self.where(self._batch(cells, tested, numbers)))
                if cells.total is not None:
                    self._check_total(wanted, cells, *cells.total)
                yield self._batch(cells, wanted, numbers, copied)
        if self.where is not None:
            self.notes = list(dict.fromkeys([*self.notes, *self.where.notes(self.title)]))

    def _batch(
        self, cells: Cells, wanted: Wanted, numbers: Numbers, copied: Sequence[str] = ()
    ) -> Batch:
        origins = {x: Origin(self.title_of(x), cells.place, counted=False) for x, _ in wanted}
        scores = {x: self._ranked(x, cells.columns[x]) for x, role in wanted if role == "numbers"}
        texts = {x: as_text(column) for x, column in scores.items() if not _holds_numbers(column)}
        parsed = numbers.read(texts, origins)
        batch = Batch({}, {}, cells.rows, cells.done, [cells.columns[name] for name in copied])
        for name, role in wanted:
            if role == "numbers" and name in parsed:
                column = parsed[name]
            else:
                stored = scores[name] if role == "numbers" else cells.columns[name]
                column = _read(name, stored, origins[name], role)
            batch.columns[name, role] = column
            batch.origins.setdefault(name, _quoting_gap(origins[name], column, texts.get(name)))
        if not self.binary:
            _check_repeated_header(batch, origins)
        return batch

    def _ranked(self, name: str, column: pa.Array) -> pa.Array:
        """Ordered categories that are no numbers count as 0, 1, 2 and so on."""
        if getattr(column.type, "ordered", False) and not is_number(column.type.value_type):
            return pc.index_in(as_text(column), from_texts(self.categories(name)))
        return column

    def _check_total(self, wanted: Wanted, cells: Cells, holder: str, word: str) -> None:
        """The last row's sums may happen to be a label and a score."""
        # In a column that is not used, such as one of words, the rest of the row has to agree.
        for name, role in wanted:
            agrees = name == holder
            if role == "numbers":
                ((values, _),) = parse_numbers([cells.columns[name]])
                with np.errstate(all="ignore"):
                    agrees |= np.isclose(values[-1], values[:-1].sum(), rtol=0.01)
            elif role == "classes":
                codes = to_numpy(readable(cells.columns[name]).dictionary_encode().indices)
                agrees |= codes[-1] not in codes[:-1]
            if agrees:
                raise InputError(
                    f"{self.title_of(holder)} holds {quoted(word)} at {cells.place(cells.rows - 1)}"
                    ", which looks like a totals row. Delete that row."
                )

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
            here = ordered[(ordered >= start) & (ordered < start + batch.rows)] - start
            if len(here):
                parts.append([column.take(from_numpy(here)) for column in batch.copied])
            start += batch.rows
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
            starts.append(starts[-1] + batch.rows)
            rows = starts[-1] / max(batch.done, 1e-9)
            what = f"{self.title} has about {rows:,.0f} rows, which"
            check_memory(rows * row_bytes, what, f"Pass {option('bins', 65536)} to stream it.")
            batches.append(batch)
        columns = [_joined([batch.columns[each] for batch in batches]) for each in wanted]
        origins = [batch.origins for batch in batches]
        # Arrow would keep what it has freed, while the evaluation asks the system for more.
        pa.default_memory_pool().release_unused()

        def origin(name: Any) -> Origin:
            def place(at: int) -> str:
                k = bisect_right(starts, at) - 1
                return origins[k][name].place(at - starts[k])

            return Origin(self.title_of(name), place)

        return columns, [origin(name) for name, _ in wanted]


def _check_repeated_header(batch: Batch, origins: dict[str, Origin]) -> None:
    """Among labels alone, it would pass for a class."""
    labels = [(name, x) for (name, _), x in batch.columns.items() if isinstance(x, Labels)]
    if len(labels) > 1 and all(name in column.values for name, column in labels):
        repeats = np.all([column.where({name}) for name, column in labels], axis=0)
        if repeats.any():
            name = labels[0][0]
            problem = f"holds {quoted(name)}, a repeated header,"
            raise origins[name].error(repeats, problem, "Delete that line.")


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
