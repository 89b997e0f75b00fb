"""JSON, whose values are read as the text that a CSV file would have for them."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from cutline._columns.arrays import check_lengths
from cutline._columns.limits import check_memory
from cutline._columns.text import folded
from cutline._errors import InputError, quoted
from cutline._files.arrow import from_texts
from cutline._files.batches import Cells, File, numbered
from cutline._files.decoding import Saved
from cutline._files.header import empty

# Numbers stay as they were written, for the one reader of numbers; as bytes, to be told from text.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)
_ENCODER = json.JSONEncoder(default=json.loads, ensure_ascii=False)
# An array is often one line, and is read whole.
_LONGEST_ARRAY = 100_000_000
_STREAMED = "Save it as JSON Lines or Parquet."


def as_cell(value: Any) -> str | None:
    """A value of JSON or of a workbook."""
    if isinstance(value, bytes):
        return value.decode()
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        return _ENCODER.encode(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Json(File):
    """JSON Lines, whose first 2 MB name the columns; or one `whole` array or object."""

    saved: Saved

    def __init__(self, saved: Saved, asked: Sequence[str], whole: bool):
        self.title, self.saved = saved.title, saved
        self.notes = saved.notes
        self._whole = _whole(saved, asked) if whole else None
        self._unit = "record" if whole else "line"
        records, _ = next(self._parts())
        self.names = list(dict.fromkeys(chain.from_iterable(records.values())))
        if not any(self.names):
            raise empty(self.title)

    def _parts(self) -> Iterator[tuple[dict[int, Any], float]]:
        """Records by their numbers, and the share of the file that has been read."""
        parts = _lines(self.saved) if self._whole is None else [(self._whole, 1.0)]
        for records, done in parts:
            for number, record in records.items():
                if not isinstance(record, dict):
                    raise InputError(
                        f"{self.title} holds {quoted(as_cell(record))} at {self._unit} {number}. "
                        "Each must be an object."
                    )
            yield records, done

    def schema(self, names: Sequence[str]) -> pa.Schema:
        # A copy is not to lose a key that only later lines have.
        keys = (key for records, _ in self._parts() for row in records.values() for key in row)
        names = [self.find(name) for name in names] or list(dict.fromkeys(keys))
        return pa.schema([(name, pa.string()) for name in names])

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        for records, done in self._parts():
            rows = list(records.values())
            columns = {name: from_texts([as_cell(row.get(name)) for row in rows]) for name in names}
            total = None
            if done == 1 and rows:
                last = [as_cell(rows[-1].get(name)) for name in self.names]
                total = self.total_in(last, (row.values() for row in rows[:-1]))
            yield Cells(columns, numbered(self._unit, list(records)), done, total)


def _decode(text: str, title: str, lines: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        where = f"line {lines + error.lineno}, character {error.colno}"
        raise InputError(
            f"{title} is not valid JSON at {where}: {error.msg.removesuffix(' at')}. It needs an "
            "object on each line, or one array of them; is it cut short?"
        ) from None
    except RecursionError:
        problem = f"is nested too deeply, at line {lines + 1}"
        raise InputError(f"{title} {problem}. Give flat records.") from None


def _lines(saved: Saved) -> Iterator[tuple[dict[int, Any], float]]:
    for text, first, done in saved.blocks(step=1 << 21):
        lines = enumerate(text.split("\n"), first)
        yield {k: _decode(line, saved.title, k - 1) for k, line in lines if line.strip()}, done


def _whole(saved: Saved, asked: Sequence[str]) -> dict[int, Any]:
    pieces, size, title = [], 0, saved.title
    for text, _, done in saved.blocks(_LONGEST_ARRAY):
        pieces.append(text)
        size += len(text)
        check_memory(15 * size / done, f"{title}, as one JSON array,", _STREAMED)
    value = _decode("".join(pieces), title, 0)
    if isinstance(value, dict):
        value = _records(value, title, asked)
    return dict(enumerate(value if isinstance(value, list) else [value], 1))


def _records(table: dict[str, Any], title: str, asked: Sequence[str]) -> list[Any]:
    """The rows of an object of columns, or of one that pandas wrote with any `orient`."""
    if table.keys() == {"schema", "data"} and isinstance(table["data"], list):
        return table["data"]
    if table and all(isinstance(value, dict) for value in table.values()):
        keys = list(dict.fromkeys(chain.from_iterable(table.values())))
        if all(map(str.isdigit, table)) and not all(map(str.isdigit, keys)):
            return [{"": key, **row} for key, row in table.items()]
        return [{"": key, **{name: table[name].get(key) for name in table}} for key in keys]
    lists = {name: value for name, value in table.items() if isinstance(value, list)}
    if lists.keys() - {"index"} == {"columns", "data"}:
        names = list(map(as_cell, lists["columns"]))
        with suppress(TypeError, ValueError):
            return [dict(zip(names, row, strict=True)) for row in lists["data"]]
    wanted = set(map(folded, asked))
    if not lists:
        nested = any(isinstance(value, dict) for value in table.values())
        if nested or len(table) < 2 or set(map(folded, table)) & wanted - {"key", "value"}:
            return [table]
        return [{"key": key, "value": value} for key, value in table.items()]
    # A shorter list may be a note, such as the names of the classes, unless it is asked for.
    rows = max(map(len, lists.values()))
    columns = {key: lists[key] for key in lists if len(lists[key]) == rows or folded(key) in wanted}
    check_lengths({f"Column {quoted(key)} of {title}": len(columns[key]) for key in columns})
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
