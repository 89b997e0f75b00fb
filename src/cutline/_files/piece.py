"""One block of delimited text becomes a batch of columns, or an error that names the line."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

import duckdb
import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.limits import MAX_LINE
from cutline._columns.sources import Wanted
from cutline._columns.text import is_missing_word
from cutline._errors import InputError, quoted
from cutline._files.advice import labels_of
from cutline._files.batches import Batch, File
from cutline._files.cells import EMPTY, Numbers, literal_path, number_terms
from cutline._files.decoding import BLOCK, count_lines
from cutline._files.header import Header, no_header, parsed
from cutline._files.strays import check_repeats, check_total
from cutline._kernels.counting import factorize
from cutline._types import Array

# A cell that starts with a quote, but is not a quoted cell.
_BARE = re.compile(r'(?<![^\t\n]) *"(?!(?:[^"\t\n]|"")*+" *[\t\n])[^\t\n]*')
# With more columns of numbers than this, planning a query would take longer than running it.
_WIDE = 24


class Text(File):
    """A file of delimited text, as a piece needs to know it."""

    header: Header
    unit: str
    """What messages call a line."""
    padded = True
    """Whether a row of empty cells is only padding."""

    def position(self, name: Any) -> int:
        if self.header.doubtful and str(name).isdigit() and name not in self.names:
            raise no_header(self.title, self.names)
        return super().position(name)

    def place(self, line: int) -> str:
        return f"{self.unit} {line}"


class Piece:
    """One block of a file's lines."""

    def __init__(self, file: Text, database: Any, path: str, text: str, line: int):
        database.execute("SET enable_progress_bar = false")
        if any(blank in text and f"{blank}\n" in text for blank in " \t"):
            text = re.sub(r"(?m)^[ \t]+$", "", text)
        self.file, self.database, self.text, self.line = file, database, text, line
        self.lines, self.path = count_lines(text), path

    @contextmanager
    def _written(self, width: int) -> Iterator[TextIO]:
        """The file that `select` reads."""
        self._width = width
        with open(self.path, "w", encoding="utf-8", errors="backslashreplace", newline="") as out:
            # A line of its own first, so that DuckDB never meets an empty file or a leading BOM.
            out.write(self.file.header.separator.join("h" * width) + "\n")
            yield out

    def select(self, terms: Sequence[str], inner: str = "*") -> list[Array]:
        # Columns go by number, so that no name becomes part of a query.
        columns = ", ".join(f"c{k}: 'VARCHAR'" for k in range(self._width))
        query = (
            "SELECT "
            f"{', '.join(f'{term} AS t{k}' for k, term in enumerate(terms))} FROM (SELECT {inner} "
            f"FROM read_csv(?, delim=?, columns={{{columns}}}, auto_detect=false, header=true, "
            "quote='\"', escape='\"', new_line='\\n', comment='', hive_partitioning=false, "
            f"compression='none', parallel=false, max_line_size={4 * MAX_LINE}, "
            f"buffer_size={2 * BLOCK}))"
        )
        try:
            found = self.database.execute(
                query, [literal_path(self.path), self.file.header.separator]
            )
            return list(found.fetchnumpy().values())
        except duckdb.Error as error:
            raise self._malformed(str(error)) from None

    def _records(self) -> Iterator[tuple[list[str], int]]:
        """Each record that is not a blank line, with the line on which it starts."""
        lines, start = [f"{each}\n" for each in self.text.split("\n")], 0
        for row, end in parsed(lines, self.file.header.separator):
            if row and end > self.lines:
                raise self._open_quote(self.line + start)
            if row:
                yield row, self.line + start
            start = end

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.file.title} has a quote that is not closed, near {self.file.place(line)}. "
            "Close or double it."
        )

    def _malformed(self, reason: str) -> InputError:
        file, width, line = self.file, len(self.file.names), self.line
        for row, line in self._records():
            if len(row) < width or any(row[width:]):
                return InputError(
                    f"{file.title} has {len(row):,} cell{'s' * (len(row) > 1)} at "
                    f"{file.place(line)}, "
                    f"{quoted(file.header.separator.join(row))}, but the header has {width:,}. "
                    "Complete or delete a line that is cut short or is a note, and quote any cell "
                    "that holds the separator."
                )
        if "quote" in reason.partition("Possible")[0]:
            found = re.search(r"Line: (\d+)", reason)
            return self._open_quote(self.line + int(found[1]) - 2 if found else line)
        return InputError(f"Cannot read {file.title}: {reason.partition(chr(10))[0]}")

    def _line_numbers(self, rows: int) -> Sequence[int] | Array:
        if rows == self.lines:
            return range(self.line, self.line + rows)
        ends = np.flatnonzero(np.frombuffer(self.text.encode(errors="replace"), np.uint8) == 10)
        filled = np.flatnonzero(np.diff(ends, prepend=-1) > 1)
        if len(filled) == rows:
            return self.line + filled
        # After a quote that is never closed, DuckDB leaves out the rest without a word.
        starts = np.array([line for _, line in self._records()])
        if len(starts) != rows:
            raise self._malformed("its quotes do not pair up. Close or double them.")
        return starts

    def cells(self, wanted: Wanted) -> list[Any]:
        """For each column, its text or labels; or for numbers, their values and styles."""
        try:
            raw = self._placed(wanted)
        except InputError as error:
            if not (self._quote_bare_cells() or self._double_escaped_quotes()):
                raise
            try:
                return self._placed(wanted)
            except InputError:
                raise error from None
        # Two bare quotes on different lines pass for one long cell, which hides the rows between.
        hidden = len(self._starts) < self.lines and self._quote_bare_cells()
        return self._placed(wanted) if hidden else raw

    def _placed(self, wanted: Wanted) -> list[Any]:
        raw = self._split(wanted)
        self._starts = self._line_numbers(len(raw[0][0] if isinstance(raw[0], tuple) else raw[0]))
        return raw

    def _quote_bare_cells(self) -> bool:
        """Many tools write TSV with no quoting at all. Then every line has all of its tabs."""
        if self.file.header.separator != "\t" or '"' not in self.text:
            return False
        if {line.count("\t") + 1 for line in self.text.split("\n") if line} != {
            len(self.file.names)
        }:
            return False
        self.text, count = _BARE.subn(
            lambda cell: '"' + cell[0].replace('"', '""') + '"', self.text
        )
        return count > 0

    def _double_escaped_quotes(self) -> bool:
        """Spark puts a backslash before a quote or a backslash."""
        if escaped := '\\"' in self.text:
            parts = self.text.split("\\\\")
            self.text = "\\\\".join(part.replace('\\"', '""') for part in parts)
        return escaped

    def _split(self, wanted: Wanted) -> list[Any]:
        with self._written(len(self.file.names)) as out:
            out.write(self.text)
        names = [f"c{self.file.position(name)}" for name, _ in wanted]
        numeric = [name for name, (_, role) in zip(names, wanted, strict=True) if role == "numbers"]
        # Labels such as 0 and 1 come as bytes, which saves making an object for each row.
        top = self.text[:200].split("\n")[0].split(self.file.header.separator)
        short = {f"c{k}" for k, cell in enumerate(top) if len(cell) == 1}
        terms = [
            f"CASE WHEN strlen({name}) = 1 THEN ascii({name}) ELSE 0 END::UTINYINT"
            if name in short and role == "classes"
            else f"coalesce({name}, '')"
            for name, (_, role) in zip(names, wanted, strict=True)
            if role != "numbers"
        ]
        if len(numeric) <= _WIDE:
            found = self.select([*terms, *(t for name in numeric for t in number_terms(name))])
            pairs = zip(found[len(terms) :: 2], found[len(terms) + 1 :: 2], strict=True)
        else:
            found = self.select(terms) if terms else []
            long = self.select(number_terms("cell"), f"unnest([{', '.join(numeric)}]) AS cell")
            pairs = zip(*(each.reshape(-1, len(numeric)).T.copy() for each in long), strict=True)
        texts = iter(found)
        return [
            next(pairs) if role == "numbers" else self._from_bytes(name, next(texts))
            for name, role in wanted
        ]

    def _from_bytes(self, name: Any, column: Array) -> Array | Labels:
        if column.dtype != np.uint8:
            return column
        if not len(column) or column.min() <= ord(" "):
            return self._texts(name, slice(None))
        codes, found = factorize(column)
        return Labels(codes, tuple(map(chr, found)))

    def _texts(self, name: Any, rows: Array | slice) -> Array:
        return self.select([f"coalesce(c{self.file.position(name)}, '')"])[0][rows]

    def _filled(self) -> Array:
        every = ", ".join(f"c{k}" for k in range(len(self.file.names)))
        return self.select([f"trim(concat({every}), ' \t') <> ''"])[0]

    def batch(self, raw: list[Any], wanted: Wanted, numbers: Numbers, done: float) -> Batch:
        file = self.file
        lines, kept = self._starts, self._filled_rows(raw, len(self._starts))
        if kept is not None:
            lines = np.asarray(lines)[kept]
            raw = [
                tuple(part[kept] for part in each) if isinstance(each, tuple) else each[kept]
                for each in raw
            ]
        batch = Batch([], lambda at: file.place(lines[at]), done, {})
        if done >= 1 and len(lines):
            check_total(file, self.text, file.header.separator, file.place(lines[-1]), raw, wanted)
        for (name, role), each in zip(wanted, raw, strict=True):
            if role == "numbers":
                numbers.see(name, each[1])
        shown = False
        for (name, role), each in zip(wanted, raw, strict=True):
            origin = Origin(file.title_of(name), batch.place, counted=False)
            text = partial(self._texts, name, slice(None) if kept is None else kept)
            if role == "numbers":
                column = numbers.read(name, each[0], each[1], origin, text)
                # A message names only the first such column, and each costs a query.
                if column.missing is not None and column.missing.any() and not shown:
                    row, shown = int(column.missing.argmax()), True
                    batch.gaps[name] = row, text()[row].strip()
                batch.columns.append(column)
            elif role == "ids":
                batch.columns.append(each)
            else:
                batch.columns.append(labels := labels_of(name, each, origin, role))
                if words := set(filter(is_missing_word, labels.values)):
                    row = int(labels.where(words).argmax())
                    batch.gaps[name] = row, labels.values[labels.codes[row]]
        check_repeats(file, batch, wanted)
        return batch

    def _filled_rows(self, raw: list[Any], rows: int) -> Array | None:
        """Which rows to keep, if some hold nothing but separators, as spreadsheets leave them."""
        if any(isinstance(each, Labels) for each in raw):
            return None
        empty = np.arange(rows)
        for each in sorted(raw, key=lambda each: not isinstance(each, tuple)):
            blank = (
                each[1][empty] == EMPTY
                if isinstance(each, tuple)
                else [not c.strip() for c in each[empty]]
            )
            empty = empty[np.asarray(blank, bool)]
        return self._filled() if len(empty) and self.file.padded else None


class WidePiece(Piece):
    """DuckDB takes minutes over 20,000 columns, so it is given their cells as a single one."""

    def _split(self, wanted: Wanted) -> list[Any]:
        width, rows = len(self.file.names), [row for row, _ in self._records()]
        if any(len(row) < width or any(row[width:]) for row in rows):
            raise self._malformed("")
        self._table = np.array([row[:width] for row in rows], object).reshape(-1, width)
        numeric = [self.file.position(name) for name, role in wanted if role == "numbers"]
        codes, distinct = factorize(self._table.T[numeric].ravel())
        with self._written(1) as out:
            csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(zip(distinct))
        found = (part[codes] for part in self.select(number_terms("c0")))
        pairs = zip(*(part.reshape(len(numeric), len(rows)) for part in found), strict=True)
        return [
            next(pairs) if role == "numbers" else self._texts(name, slice(None))
            for name, role in wanted
        ]

    def _texts(self, name: Any, rows: Array | slice) -> Array:
        return self._table[rows, self.file.position(name)].copy()

    def _filled(self) -> Array:
        return np.array(list(map(any, self._table)), bool)
