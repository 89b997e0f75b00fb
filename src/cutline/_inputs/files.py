"""CSV and Parquet files, through DuckDB."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb
import numpy as np

from cutline._errors import InputError, quoted
from cutline._inputs.arrays import Origin
from cutline._inputs.numbers import EXACT_INTEGERS
from cutline._inputs.sources import Role

# DuckDB's own defaults guess types, drop rows that start with "#" and add columns named by folders.
_CSV = "read_csv(?, all_varchar=true, header=true, skip=0, comment='', hive_partitioning=false)"
_PARQUET = "read_parquet(?, hive_partitioning=false)"
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


class File:
    """A file of predictions."""

    def __init__(self, path: str):
        self.title = quoted(path)
        self._path = glob.escape(os.path.abspath(path))
        try:
            with open(path, "rb") as file:
                self.textual = file.read(4) != b"PAR1"
        except OSError as error:
            raise InputError(f"Cannot read {self.title}: {error.strerror}.") from error
        self.names: Sequence[Any] = list(self._select("*", "LIMIT 0"))

    def _select(self, columns: str, rest: str = "") -> dict[str, Any]:
        query = f"SELECT {columns} FROM {_CSV if self.textual else _PARQUET} {rest}"
        try:
            with duckdb.connect(config=_OFFLINE) as connection:
                connection.execute("SET enable_progress_bar = false")
                return connection.execute(query, [self._path]).fetchnumpy()
        except duckdb.Error as error:
            reason = str(error).partition("\n\n")[0]
            raise InputError(f"Cannot read {self.title}: {reason}") from error

    def fetch(self, wanted: Sequence[tuple[Any, Role]]) -> list[Any]:
        # Columns go by number, so that no name becomes part of a query.
        cells = [f"#{self.names.index(name) + 1}" for name, _ in wanted]
        casts = [self.textual and role == "numbers" for _, role in wanted]
        # Without `trim`, DuckDB moves the cast into the reader, where it fails on the first word.
        terms = [
            f"{f'TRY_CAST(trim({cell}) AS DOUBLE)' if cast else cell} AS c{k}"
            for k, (cell, cast) in enumerate(zip(cells, casts, strict=True))
        ]
        columns = self._select(", ".join(terms)).values()
        return [
            self._checked(name, cell, column) if cast else column
            for (name, _), cell, cast, column in zip(wanted, cells, casts, columns, strict=True)
        ]

    def _checked(self, name: Any, cell: str, column: Any) -> Any:
        """Go back to the text where a cell gave no number, or one that a float may have rounded."""
        long = np.abs(np.ma.filled(column, 0)).max(initial=0) >= EXACT_INTEGERS
        if not (long or np.ma.is_masked(column)):
            return column
        text = self._select(f"{cell} AS c")["c"]
        if (bad := np.ma.getmaskarray(column) & ~np.ma.getmaskarray(text)).any():
            problem = f"holds {quoted(text[bad.argmax()])}, which is not a number,"
            raise self.origin(name).error(bad, problem, "Correct or empty those cells.")
        with suppress(ValueError):
            return [None if each is None else int(each) for each in text.tolist()]
        return column

    def origin(self, name: Any) -> Origin:
        place = "line {}" if self.textual else "row {}"
        name = f"Column {quoted(name)} of {self.title}"
        return Origin(name, lambda at: place.format(at + 1 + self.textual))
