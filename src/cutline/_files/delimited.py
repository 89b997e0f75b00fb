"""CSV and its kin: each block of lines becomes columns of text, or an error that names the line."""

import io
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cutline._errors import InputError, quoted
from cutline._files.arrow import TEXT, from_numpy, from_texts, matches, to_numpy
from cutline._files.batches import Cells, numbered
from cutline._files.decoding import BLOCK, Block, Saved, count_lines
from cutline._files.header import SEPARATORS, Headed, csv, parsed
from cutline._kernels.threads import each, workers
from cutline._types import Array

_BLOCKS_AT_ONCE = 8
# A cell of a TSV file that starts with a quote, but is not a quoted cell.
_BARE = re.compile(r'(?<![^\t\r\n]) *"(?!(?:[^"\t\n]|"")*+" *[\t\r\n])[^\t\r\n]*')


class Delimited(Headed):
    """Text with a line for each row. Arrow splits it, with none of its guessing."""

    saved: Saved
    separator: str

    def __init__(self, saved: Saved, asked: Sequence[str] | None):
        with closing(saved.blocks()) as blocks:
            super().__init__(saved.title, next(blocks).text, asked, SEPARATORS)
        self.saved, self.separator = saved, self.header.separator
        # One list, since an encoding may be detected only in a later block.
        saved.notes += self.notes
        self.notes = saved.notes

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        positions = {name: self.position(name) for name in names}
        # With one column, a blank line is a row to write out again, whose score is missing.
        padded = not verbatim or len(self.names) > 1
        with closing(self.saved.blocks(verbatim=verbatim)) as blocks:
            top = next(blocks)
            above = rf"^([^\r\n]*+(\r\n?|\n)){{0,{self.header.lines}}}"
            body = re.sub(above, "", top.text, count=1)
            remaining = chain([Block(body, 1 + self.header.lines, top.done)], blocks)
            while taken := list(islice(remaining, min(workers(), _BLOCKS_AT_ONCE))):
                yield from each(lambda block: self._read(block, positions, padded), taken, BLOCK)

    def _read(self, block: Block, positions: dict[str, int], padded: bool) -> Cells:
        try:
            return self._split(block, positions, padded)
        except InputError:
            if '\\"' in block.text:
                # Spark puts a backslash before a quote or a backslash.
                parts = (part.replace('\\"', '""') for part in block.text.split("\\\\"))
                with suppress(InputError):
                    return self._split(block._replace(text="\\\\".join(parts)), positions, padded)
            raise

    def _split(self, block: Block, positions: dict[str, int], padded: bool) -> Cells:
        block = self._plainly_quoted(block)
        columns = self._columns(block, list(positions.values()))
        lines = self._line_numbers(block, len(columns[0]))
        if padded and not _filled(columns).all():
            # Spreadsheets leave rows that hold nothing but separators.
            filled = _filled(self._columns(block, range(len(self.names))))
            columns = [column.filter(from_numpy(filled)) for column in columns]
            lines = np.asarray(lines)[filled]
        total = None
        if block.done == 1 and len(lines):
            above, _, last = block.text.rstrip("\r\n" + SEPARATORS).rpartition("\n")
            row, _ = next(parsed([last], self.separator), (list[str](), 0))
            total = self.total_in(row, [above])
        named = dict(zip(positions, columns, strict=True))
        return Cells(named, numbered("line", lines), block.done, total)

    def _plainly_quoted(self, block: Block) -> Block:
        """With each quoted cell closed, and no space around it. Arrow would let anything pass."""
        text, ends = block.text, re.escape(self.separator) + r"\r\n"
        # In TSV, two bare quotes on different lines would pass for one long cell.
        inside = r'[^"\t\n]' if self.separator == "\t" else '[^"]'
        cell = f'"(?:{inside}|"")*"| *(?:[^" {ends}][^{ends}]*)?'
        if '"' not in text or matches(from_texts([text]), f"(?:(?:{cell})[{ends}])*")[0]:
            return block
        if self.separator == "\t":
            # Many tools write TSV with no quoting at all. Then every line has all of its tabs.
            widths = {line.count("\t") + 1 for line in re.findall(r"[^\r\n]+", text)}
            if widths == {len(self.names)}:
                text = _BARE.sub(lambda bare: '"' + bare[0].replace('"', '""') + '"', text)

        def closed(cell: re.Match[str]) -> str:
            if cell[1] is None:
                line = block.line + text.count("\n", 0, cell.start())
                raise InputError(
                    f"{self.title} has a quote that is not closed, near line {line}. "
                    "Close or double it."
                )
            return cell[1]

        spaces = "" if self.separator == " " else " *"
        opened = f'(?<![^{ends}]){spaces}(?:("(?:[^"]|"")*+"){spaces}(?=[{ends}])|")'
        return block._replace(text=re.sub(opened, closed, text))

    def _columns(self, block: Block, positions: Sequence[int]) -> list[pa.Array]:
        # Some tools end each row with a separator, but not the header.
        first, _ = next(self._records(block._replace(text=block.text[:10_000])), (self.names, 0))
        keys = list(map(str, range(max(len(first), len(self.names)))))
        surplus = keys[len(self.names) :]
        chosen = [keys[position] for position in positions]
        # A line of its own first, so that Arrow never meets an empty file or a leading BOM.
        data = b"\n" + block.text.encode(errors="backslashreplace")
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    column_names=keys, skip_rows=1, block_size=len(data), use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=len(self.names) > 1,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=chosen + surplus,
                    column_types=dict.fromkeys(chosen + surplus, TEXT),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            if all(table[key].null_count == len(table) for key in surplus):
                return [column.combine_chunks() for column in table.columns[: len(chosen)]]
        # The rows differ in length. Python's slower reader can tell whether that matters.
        rows = [self._whole_row(row, line) for row, line in self._records(block)]
        return [from_texts([row[position] or None for row in rows]) for position in positions]

    def _records(self, block: Block) -> Iterator[tuple[list[str], int]]:
        """Each record that is not a blank line, with the line on which it starts."""
        reader = csv.reader(io.StringIO(block.text, newline=""), delimiter=self.separator)
        line = block.line
        for row in reader:
            if len(self.names) == 1 or self.separator.join(row).strip(" \t"):
                yield row or [""], line
            line = block.line + reader.line_num

    def _whole_row(self, row: list[str], line: int) -> list[str]:
        width = len(self.names)
        if len(row) < width or "".join(row[width:]).strip():
            count = "1 cell" if len(row) == 1 else f"{len(row):,} cells"
            raise InputError(
                f"{self.title} has {count} at line {line}, {quoted(self.separator.join(row))}, but "
                f"the header has {width:,}. Complete or delete a line that is cut short or is a "
                "note, and quote any cell that holds the separator."
            )
        return row

    def _line_numbers(self, block: Block, rows: int) -> Sequence[int] | Array:
        if rows == count_lines(block.text):
            return range(block.line, block.line + rows)
        ends = np.flatnonzero(np.frombuffer(block.text.encode(errors="replace"), np.uint8) == 10)
        filled = np.flatnonzero(np.diff(ends, prepend=-1) > 1)
        if len(filled) == rows:
            return block.line + filled
        return np.array([line for _, line in self._records(block)])


def _filled(columns: Sequence[pa.Array]) -> Array:
    """Which rows have more than spaces in any of these columns."""
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= to_numpy(pc.binary_length(pc.ascii_trim(column, " \t"))) > 0
        if filled.all():
            break
    return filled
