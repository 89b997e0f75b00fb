"""Writing a file's rows out again with added columns, as CSV, TSV or Parquet, a batch at a time."""

from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline._columns.labels import Labels
from cutline._columns.text import folded
from cutline._errors import InputError, option, quoted
from cutline._files import arrow
from cutline._files.batches import File
from cutline._types import Array

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".parquet": None, ".pq": None}
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
# A spreadsheet would run some text as a formula. A signed number is none.
_FORMULA = r"(?s)\s*[=+@-].*"
_SIGNED = r"(?i)\s*[-+]([\d.,\s]*(e[-+]?\d+)?\s*%?|inf(inity)?)"


class RowWriter:
    """Each cell comes out as it went in, or it is an error. The suffix picks the format.

    Read the file with `batches(wanted, writer.copied)`, and `write` each batch's copied columns.
    `names` are the columns to copy; with none, all are. `added` has the type of each new one.
    """

    def __init__(
        self,
        file: File,
        names: Sequence[str],
        added: Mapping[str, type],
        out: IO[bytes],
        suffix: str,
    ):
        if (suffix := suffix.lower()) not in _SEPARATORS:
            raise InputError(f"Cannot write {suffix} files. Name a .csv, .tsv or .parquet file.")
        self._file, self._out, self._separator = file, out, _SEPARATORS[suffix]
        self._schema = file.schema(list(dict.fromkeys(names)))
        self.copied: list[str] = self._schema.names
        self.marked = 0
        """The cells that got a leading apostrophe, so that a spreadsheet keeps them as text."""
        for name, kind in added.items():
            if name in map(folded, self.copied):
                raise InputError(
                    f"{file.title} has a column {name!r} already. Rename it, or write only "
                    f"{option('id')}."
                )
            self._schema = self._schema.append(pa.field(name, _TYPES[kind]))
        self._check_encoding([arrow.from_texts([name]) for name in self.copied])
        if self._separator is None:
            from pyarrow.parquet import ParquetWriter

            self._parquet = ParquetWriter(out, self._schema)
        else:
            self._write_text([arrow.from_texts([name]) for name in self._schema.names])

    def write(self, copied: Sequence[pa.Array], added: Sequence[Labels | Array]) -> None:
        """An added column holds labels, or floats with NaN for an empty cell."""
        self._check_encoding(copied)
        columns = list(copied)
        for column, kind in zip(added, self._schema.types[len(copied) :], strict=True):
            if not isinstance(column, Labels):
                nulls = pa.nulls(len(column), kind)
                columns.append(arrow.where(~np.isnan(column), arrow.from_numpy(column), nulls))
                continue
            texts = arrow.from_texts([None if x is None else str(x) for x in column.values])
            typed = texts.cast(kind) if self._separator is None else texts
            columns.append(typed.take(arrow.from_numpy(column.codes)))
        if not len(columns[0]):
            return
        if self._separator is not None:
            self._write_text(columns)
            return
        for k, kind in enumerate(self._schema.types):
            if columns[k].type != kind:
                columns[k] = arrow.as_text(columns[k]).cast(kind)
        self._parquet.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._schema))

    def close(self) -> None:
        if self._separator is None:
            self._parquet.close()

    def _check_encoding(self, columns: Sequence[pa.Array]) -> None:
        """A wrong guess leaves a number as it is, but garbles a name for good."""
        guess = self._file.saved and self._file.saved.guessed
        if guess and not all(arrow.matches(c.drop_null(), "[[:ascii:]]*").all() for c in columns):
            raise InputError(
                f"{self._file.title} is not UTF-8, and its text would be garbled unless it is "
                f"{quoted(guess)}. Name its encoding, as in {option('encoding', guess)} or "
                f"{option('encoding', 'cp1251')}."
            )

    def _write_text(self, columns: Sequence[pa.Array]) -> None:
        assert self._separator is not None
        cells = [self._as_cells(column).fill_null(arrow.scalar("")) for column in columns]
        lines = arrow.concatenated(arrow.concatenated(*cells, between=self._separator), "\n")
        # An array's texts lie one after another in its last buffer.
        self._out.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])

    def _as_cells(self, column: pa.Array) -> pa.Array:
        text = arrow.as_text(column)
        if pa.types.is_primitive(column.type):
            return text
        if (formulas := arrow.matches(text, _FORMULA)).any():
            formulas = formulas & ~arrow.matches(text, _SIGNED)
            self.marked += int(formulas.sum())
            text = arrow.where(formulas, arrow.concatenated("'", text), text)
        # Empty text is quoted too, which tells it from a missing value.
        if (awkward := arrow.matches(text, f'(?s)|.*[{self._separator}"\r\n].*')).any():
            doubled = pc.replace_substring(text, '"', '""')
            text = arrow.where(awkward, arrow.concatenated('"', doubled, '"'), text)
        return text
