"""JSON, as the CSV text of the same table, with a line for each row."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from cutline._columns.arrays import check_lengths
from cutline._columns.limits import check_memory
from cutline._columns.text import folded
from cutline._errors import InputError, quoted
from cutline._files.decoding import Block, Saved
from cutline._files.delimited import Delimited

# Numbers stay as they were written, for the one reader of numbers; as bytes, to be told from text.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)
_ENCODER = json.JSONEncoder(default=json.loads, ensure_ascii=False)
# An array is often one line, and is read whole.
_LONGEST_ARRAY = 100_000_000


def as_cell(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | dict):
        return _ENCODER.encode(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value.replace("\n", " ").replace("\r", " ") if isinstance(value, str) else value


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(as_cell, row) for row in rows)
    return out.getvalue()


def open_json(saved: Saved, asked: Sequence[str], whole: bool) -> Delimited:
    """JSON Lines, whose first 2 MB name the columns; or one `whole` array or object."""
    title = saved.title

    def blocks() -> Iterator[Block]:
        names, seen = None, 0
        for records, done in _whole(saved, asked) if whole else _lines(saved):
            for k, record in enumerate(records, seen + 1):
                if not isinstance(record, dict):
                    raise InputError(
                        f"{title} holds {quoted(as_cell(record))} at {unit} {k}. "
                        "Each must be an object."
                    )
            header = [] if names else [names := list(dict.fromkeys(chain.from_iterable(records)))]
            rows = (map(record.get, names or ()) if record else () for record in records)
            seen += len(records)
            yield Block(as_csv(chain(header, rows)), done)

    unit = "record" if whole else "line"
    file = Delimited(title, blocks, asked, typed=True, unit=unit, first=0, notes=saved.notes)
    file.padded = False
    return file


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
        raise InputError(
            f"{title} is nested too deeply, at line {lines + 1}. Give flat records."
        ) from None


def _lines(saved: Saved) -> Iterator[tuple[list[Any], float]]:
    seen = 0
    for text, done in saved.blocks(step=1 << 21):
        lines = text.split("\n")[:-1]
        yield (
            [
                _decode(line, saved.title, k) if line.strip() else {}
                for k, line in enumerate(lines, seen)
            ],
            done,
        )
        seen += len(lines)


def _whole(saved: Saved, asked: Sequence[str]) -> Iterator[tuple[list[Any], float]]:
    pieces, size, title = [], 0, saved.title
    for text, done in saved.blocks(_LONGEST_ARRAY):
        pieces.append(text)
        size += len(text)
        check_memory(
            15 * size / done, f"{title}, as one JSON array,", "Save it as JSON Lines or Parquet."
        )
    value = _decode("".join(pieces), title, 0)
    if isinstance(value, dict):
        value = _records(value, title, asked)
    yield value if isinstance(value, list) else [value], 1.0


def _records(table: dict[str, Any], title: str, asked: Sequence[str]) -> list[Any]:
    """The rows of an object of columns, or of one that pandas wrote with any `orient`."""
    if table.keys() == {"schema", "data"} and isinstance(table["data"], list):
        return table["data"]
    if table and all(isinstance(each, dict) for each in table.values()):
        keys = list(dict.fromkeys(chain.from_iterable(table.values())))
        if all(map(str.isdigit, table)) and not all(map(str.isdigit, keys)):
            return [{"": key, **row} for key, row in table.items()]
        return [{"": key, **{name: each.get(key) for name, each in table.items()}} for key in keys]
    lists = {name: each for name, each in table.items() if isinstance(each, list)}
    if lists.keys() - {"index"} == {"columns", "data"}:
        with suppress(TypeError, ValueError):
            return [
                dict(zip(map(as_cell, lists["columns"]), row, strict=True)) for row in lists["data"]
            ]
    if not lists:
        return [table]
    # A shorter list may be a note, such as the names of the classes, unless it is asked for.
    rows, wanted = max(map(len, lists.values())), set(map(folded, asked))
    columns = {n: each for n, each in lists.items() if len(each) == rows or folded(n) in wanted}
    check_lengths({f"Column {quoted(n)} of {title}": len(each) for n, each in columns.items()})
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
