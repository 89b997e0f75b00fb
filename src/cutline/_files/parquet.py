"""Parquet: a file, or a folder of them."""

import base64
import json
import re
import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import duckdb

from cutline._columns.arrays import Origin
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import Wanted
from cutline._columns.text import folded
from cutline._errors import InputError, quoted
from cutline._files import cells
from cutline._files.advice import labels_of
from cutline._files.batches import Batch, File
from cutline._files.decoding import shrank
from cutline._files.zones import zones

_BATCH_CELLS, _ROW_GROUP = 1 << 21, 1 << 17
_NATIVE = (
    "BOOLEAN",
    "FLOAT",
    "DOUBLE",
    *(u + t for u in ("", "U") for t in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")),
)
_ZONED = re.compile("TIMESTAMP.*(TZ|WITH TIME ZONE)")
# pandas stores a period as its number since 1970, and names the unit only in its own notes.
_PERIODS = {
    "period[D]": "(DATE '1970-01-01' + {0}::INTEGER)::VARCHAR",
    "period[W-SUN]": "(DATE '1969-12-22' + 7 * {0}::INTEGER) || '/' || "
    "(DATE '1969-12-28' + 7 * {0}::INTEGER)",
    "period[M]": "strftime(DATE '1970-01-01' + to_months({0}::INTEGER), '%Y-%m')",
    "period[Q-DEC]": "(1970 + ({0} >> 2)) || 'Q' || (1 + ({0} & 3))",
    "period[Y-DEC]": "(1970 + {0})::VARCHAR",
}
# Otherwise a folder named label=x would overwrite that column.
_FROM = "FROM read_parquet($path, hive_partitioning=false)"


class _Stored(NamedTuple):
    """A column as SQL, and the parameters that it needs."""

    term: str
    native: bool = False
    given: tuple[tuple[str, Any], ...] = ()


class Parquet(File):
    """Files are read one by one: together, DuckDB would round them all to the first one's types."""

    def __init__(self, title: str, paths: Sequence[str], folder: str | None = None):
        self.title, self._paths, self._folder = title, paths, folder
        with cells.connection() as database, self._reading(paths[0]):
            self.names = [name for name, _ in self._columns(database, paths[0])]

    @property
    def whole(self) -> str | None:
        """Its path, if it is a single file."""
        return self._paths[0] if self._folder is None else None

    def _columns(self, database: Any, path: str) -> list[tuple[str, _Stored]]:
        """Those of the file, and then those that folders such as site=a give it."""
        columns = _stored(database, path)
        parts = Path(path).relative_to(self._folder).parts[:-1] if self._folder else ()
        for k, (name, equals, value) in enumerate(part.partition("=") for part in parts):
            if equals and folded(unquote(name)) not in (folded(each) for each, _ in columns):
                text = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                columns.append(
                    (unquote(name), _Stored(f"$p{k}::VARCHAR", given=((f"p{k}", text),)))
                )
        return columns

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            name = self.title if len(self._paths) == 1 else quoted(path)
            reason = str(error).partition("\n")[0].partition(": ")[2]
            raise InputError(f"Cannot read {name} as Parquet; is it truncated? {reason}") from None

    def batches(self, wanted: Wanted) -> Generator[Batch, None, None]:
        numbers, width = cells.Numbers(typed=True), len(wanted)
        # Each batch reads its row groups whole, so those of a wide file are let grow.
        step = max(_BATCH_CELLS // width, min(_ROW_GROUP, 8 * _BATCH_CELLS // width), 1 << 10)
        with cells.connection() as database:
            # Timestamps inside lists and objects would be written in the machine's zone.
            database.execute("SET TimeZone = 'UTC'")
            # A file's footer grows with its rows, and each batch would parse all of it again.
            database.execute(f"SET parquet_metadata_cache = {len(self._paths) == 1}")
            sizes = []
            for path in self._paths:
                with self._reading(path):
                    sizes.append(int(_select(database, path, [_Stored("count(*)")])[0][0]))
            before, total = 0, max(sum(sizes), 1)
            for path, size in zip(self._paths, sizes, strict=True):
                with self._reading(path):
                    stored = dict(self._columns(database, path))
                    for start in range(0, max(size, 1), step):
                        rows = range(start, min(start + step, size))
                        done = (before + rows.stop) / total or 1.0
                        yield self._batch(database, path, stored, rows, wanted, numbers, done)
                before += size

    def _batch(
        self,
        database: Any,
        path: str,
        stored: dict[str, _Stored],
        rows: range,
        wanted: Wanted,
        numbers: cells.Numbers,
        done: float,
    ) -> Batch:
        where = "" if len(self._paths) == 1 else f" of {quoted(path)}"
        if lacking := [name for name, _ in wanted if name not in stored]:
            raise InputError(
                f"{quoted(path)} has no column {quoted(lacking[0])}, which "
                f"{quoted(self._paths[0])} has."
            )
        terms = []
        for name, role in wanted:
            each = stored[name]
            if each.native and role != "ids":
                terms.append(each)
            elif role == "numbers":
                terms += (each._replace(term=term) for term in cells.number_terms(each.term))
            else:
                terms.append(_text(each))
        # OFFSET reads all the rows before it, where this skips their row groups.
        limit = f"WHERE file_row_number >= {rows.start} AND file_row_number < {rows.stop}"
        if "file_row_number" in map(folded, stored):
            limit = f"LIMIT {len(rows)} OFFSET {rows.start}"
        selected = _select(database, path, terms, limit)
        if len(selected[0]) < len(rows):
            raise shrank(quoted(path))
        found = iter(selected)
        batch = Batch([], lambda at: f"row {rows.start + at + 1}{where}", done, {})
        for name, role in wanted:
            origin, column = Origin(self.title_of(name), batch.place, counted=False), next(found)
            if role != "numbers":
                batch.columns.append(
                    column if role == "ids" else labels_of(name, column, origin, role)
                )
            elif stored[name].native:
                batch.columns.append(as_numbers(column, origin))
            else:
                numbers.see(name, style := next(found))

                def cell_texts(name: Any = name) -> Any:
                    return _select(database, path, [_text(stored[name])], limit)[0]

                batch.columns.append(numbers.read(name, column, style, origin, cell_texts))
        return batch


def _text(column: _Stored) -> _Stored:
    return column._replace(term=f"coalesce({column.term}::VARCHAR, '')")


def _stored(database: Any, path: str) -> list[tuple[str, _Stored]]:
    def ask(query: str) -> Any:
        return database.execute(query, {"path": cells.literal_path(path)}).fetchall()

    # The schema has the true names: DuckDB renames the second of `score` and `Score`.
    names, inner = [], 0
    for name, children in ask("SELECT name, num_children FROM parquet_schema($path)")[1:]:
        names += [] if inner else [name]
        inner += (children or 0) - bool(inner)
    kinds, zone = [row[1] for row in ask(f"DESCRIBE SELECT * {_FROM}")], {}
    if any(map(_ZONED.match, kinds)):
        for (schema,) in ask(
            "SELECT value FROM parquet_kv_metadata($path) WHERE key = 'ARROW:schema'"
        ):
            with suppress(ValueError, IndexError, struct.error):
                zone = zones(base64.b64decode(schema))
    written = {}
    for (notes,) in ask("SELECT value FROM parquet_kv_metadata($path) WHERE key = 'pandas'"):
        with suppress(ValueError, KeyError, TypeError):
            columns = json.loads(notes)["columns"]
            written = {each["field_name"]: _PERIODS.get(each["numpy_type"]) for each in columns}
    return [
        (name, _Stored(period.format(f"#{k + 1}")))
        if (period := written.get(name))
        else (name, _column(k + 1, kind, zone.get(k, "UTC")))
        for k, (name, kind) in enumerate(zip(names, kinds, strict=True))
    ]


def _column(k: int, kind: str, zone: str) -> _Stored:
    if kind in _NATIVE:
        return _Stored(f"#{k}", native=True)
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return _Stored(f"to_json(#{k})::VARCHAR")
    if not _ZONED.match(kind):
        return _Stored(f"#{k}::VARCHAR")
    # The time on the clocks of its own zone. DuckDB knows no zone by an offset such as +05:30.
    shift = ""
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        zone, shift = "UTC", f"{offset[1]} to_minutes({60 * int(offset[2]) + int(offset[3])})"
    term = f"(timezone($z{k}::VARCHAR, #{k}::TIMESTAMPTZ) {shift})::VARCHAR"
    return _Stored(term, given=((f"z{k}", zone),))


def _select(database: Any, path: str, terms: Sequence[_Stored], limit: str = "") -> list[Any]:
    named = ", ".join(f"{each.term} AS t{k}" for k, each in enumerate(terms))
    given = {"path": cells.literal_path(path), **dict(p for each in terms for p in each.given)}
    return list(database.execute(f"SELECT {named} {_FROM} {limit}", given).fetchnumpy().values())
