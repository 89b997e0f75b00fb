"""Cells that hold lists or objects, and the parts of them that `a.b` and `a[1]` name."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin, as_column, is_missing
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import TOP_ROWS, Source
from cutline._columns.text import folded, is_missing_word, read_label
from cutline._errors import InputError, listing, quoted, suggestion
from cutline._kernels.counting import by_column
from cutline._kernels.tensors import to_host
from cutline._types import Array

_STEP = re.compile(r"""\.([^.\[{]+)|\[(-?\d{1,9})\]|\[['"]([^'"]*)['"]\]|\{([^{}]+)\}""")
_WRAPPED = re.compile(r"(?:np\.)?(?:array|tensor|DenseVector)\((\[.*\])[^\]]*\)", re.DOTALL)
_SCALAR = re.compile(r"np\.(?:float\d+|u?int\d+|str_)\(([^()]*)\)")
_SPARK_VECTOR = {"type", "size", "indices", "values"}


class Has(NamedTuple):
    """A step to 1 if a set of labels holds this one, and otherwise to 0."""

    label: str


Step = str | int | Has
Path = tuple[Step, ...]


@dataclass(frozen=True)
class Part:
    """A place within each cell of a column."""

    column: Any
    path: Path = ()
    among: int | None = None
    """How many parts the list or object that holds it must have, if that is known."""

    def __str__(self) -> str:
        return f"{self.column}{''.join(map(_written, self.path))}"

    @classmethod
    def of(cls, name: Any) -> "Part":
        """A whole column is the part that has no steps."""
        return name if isinstance(name, Part) else Part(name)

    @property
    def holder(self) -> "Part":
        return Part(self.column, self.path[:-1])

    def at(self, step: Step) -> "Part":
        return Part(self.column, (*self.path, step))


def _written(step: Step) -> str:
    if isinstance(step, Has):
        return f"{{{step.label}}}"
    return f"[{step!r}]" if isinstance(step, int) or re.search(r"[.\[{]", step) else f".{step}"


def members(cell: Any) -> list[str]:
    """The labels of a set: a list, or text with a mark or else spaces between them."""
    if isinstance(cell, list):
        return [str(read_label(str(item))) for item in cell]
    parts = re.split("[,;|]" if re.search("[,;|]", str(cell)) else " ", str(cell))
    return [str(read_label(part.strip())) for part in parts if part.strip()]


def is_name(value: Any) -> bool:
    """Whether this names a column, and is not an array of its own."""
    return isinstance(value, str | int | Part)


def located(source: Source, name: Any) -> Any:
    """The source's own name for a column or, where no column has that name, a `Part` of one."""
    if isinstance(name, str) and not source.has(name):
        for end in reversed([mark.start() for mark in re.finditer(r"[.\[{]", name)]):
            if end and source.has(name[:end]) and not _STEP.sub("", name[end:]):
                steps = _STEP.findall(name[end:])
                path = tuple(Has(x) if x else int(k) if k else a or b for a, k, b, x in steps)
                return Part(source.find(name[:end]), path)
    return source.find(name)


def parsed(cell: Any) -> Any:
    """A cell as a list or a dict if it is one, however it is written. None if it is missing."""
    if isinstance(cell, str):
        cell = _from_text(cell.strip())
    elif hasattr(cell, "toArray"):
        cell = cell.toArray().tolist()
    elif hasattr(cell, "tolist") and not isinstance(cell, np.datetime64):
        cell = cell.tolist()
    if isinstance(cell, dict) and cell.keys() == _SPARK_VECTOR:
        if cell["size"] is None:
            return list(cell["values"])
        sparse = dict(zip(cell["indices"], cell["values"], strict=True))
        return [sparse.get(k, 0.0) for k in range(cell["size"])]
    return list(cell) if isinstance(cell, tuple) else None if is_missing(cell) else cell


def _from_text(text: str) -> Any:
    """JSON, or what Python and NumPy print."""
    if not text or is_missing_word(text):
        return None
    inner = match[1] if (match := _WRAPPED.fullmatch(text)) else text
    if inner[0] in "[{(":
        with suppress(ValueError, RecursionError):
            return json.loads(inner)
        inner = _SCALAR.sub(r"\1", inner)
        with suppress(ValueError):
            return [float(word) for word in inner[1:-1].replace(",", " ").split()]
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(inner)
    return text


def parsed_cells(column: Any) -> Iterator[Any]:
    """Of a column of any library."""
    if to_list := getattr(column, "to_pylist", None) or getattr(column, "to_list", None):
        column = to_list()
    elif not isinstance(column, list | tuple | np.ndarray):
        column = np.asarray(to_host(column))
    return map(parsed, column)


def as_object(cell: Any) -> Any:
    """Arrow gives a map as pairs, and many tools give a list of labels with their numbers."""
    if not isinstance(cell, list) or not cell:
        return cell
    if all(isinstance(item, tuple) and len(item) == 2 for item in cell):
        return dict(cell)
    if all(isinstance(x, dict) and len(x) == 2 and x.keys() == cell[0].keys() for x in cell):
        fields = sorted(cell[0], key=lambda field: any(isinstance(x[field], float) for x in cell))
        for label, number in (fields, fields[::-1]):
            if all(isinstance(item[number], int | float) for item in cell):
                return {item[label]: item[number] for item in cell}
    return cell


def _step(holder: Any, step: Step) -> Any:
    """A field, in another letter case if need be, or an element. None if there is none."""
    if isinstance(step, Has):
        return int(step.label in members(holder))
    if isinstance(holder, Mapping):
        if (cell := holder.get(step, holder.get(str(step)))) is not None:
            return cell
        return next((v for k, v in holder.items() if folded(str(k)) == folded(str(step))), None)
    if isinstance(holder, list) and isinstance(step, int) and -len(holder) <= step < len(holder):
        return holder[step]
    return None


def _followed(column: Any, path: Path, origin: Origin) -> Iterator[Any]:
    """What each cell has at the end of the path; None where it lacks that, if others have it."""
    lacking, found = None, False
    for cell in parsed_cells(column):
        for step in path:
            if cell is None:
                break
            holder = cell if isinstance(step, int | Has) else as_object(cell)
            if (cell := _step(holder, step)) is None:
                lacking = lacking or (step, holder)
            elif not isinstance(cell, str | float | int):
                cell = parsed(cell)
        found |= cell is not None
        yield cell
    if lacking and not found:
        step, holder = lacking
        fix = f"It holds {quoted(holder)}. Write a.b for an object, and a[1] for a list."
        if isinstance(holder, Mapping):
            fix = suggestion(step, holder)
        elif isinstance(holder, list) and isinstance(step, int):
            fix = f"The lists have {len(holder):,} elements, counted from 0."
        raise InputError(f"{origin.name} has no cell with a part {quoted(step)}. {fix}")


def picked(column: Any, part: Part, origin: Origin) -> Array:
    """That part of each cell."""
    path = part.path
    of_sets = bool(path) and isinstance(path[-1], Has)
    if of_sets or part.among is not None:
        column, path = list(_followed(column, path[:-1], origin)), path[-1:]
    if part.among is not None:
        bad = np.array([isinstance(x, list | dict) and len(x) != part.among for x in column])
        if bad.any():
            fix = "Give every row one for each class."
            raise origin.error(bad, f"does not have {part.among:,} probabilities", fix)
    # A list says that it is empty, but text has no way to.
    if of_sets and not any(isinstance(cell, list) for cell in column):
        column = [[] if cell is None else cell for cell in column]
    return np.fromiter(_followed(column, path, origin), object)


def held(column: Any, part: Part) -> list[Any]:
    """That part of the cells that have it. Only the whole column can show that none has."""
    with suppress(InputError):
        return [cell for cell in picked(column, part, Origin("")) if cell is not None]
    return []


def first_cells(source: Source | None, columns: Sequence[Any]) -> Iterator[list[Any]]:
    """What each column, part or array holds in its first rows, apart from missing values."""
    names = list(dict.fromkeys(Part.of(column).column for column in columns if is_name(column)))
    tops = dict(zip(names, source.top(names), strict=True)) if source and names else {}
    for column in columns:
        if is_name(column):
            yield held(tops.get(Part.of(column).column, ()), Part.of(column))
        else:
            yield held(as_column(column, Origin("An array")).values[:TOP_ROWS], Part(""))


def spread(column: Any, path: Path, origin: Origin) -> dict[int | str, Column]:
    """Cells that hold a number for each class, as a column for each position or field."""
    if not path and getattr(column, "ndim", 1) == 2:
        matrix = column if isinstance(column, np.ndarray) else np.asarray(to_host(column))
        return {k: as_numbers(values, origin) for k, values in enumerate(by_column(matrix))}
    keys: Sequence[Any] = ()
    rows: list[Array | None] = []
    for row, cell in enumerate(map(as_object, _followed(column, path, origin))):
        if cell is None:
            rows.append(None)
            continue
        if not isinstance(cell, list | dict):
            raise InputError(
                f"{origin.name} holds {quoted(cell)} at {origin.place(row)}, not a list with a "
                "probability for each class. For a column for each class, give only the start that "
                "they share, as p_ for p_cat and p_dog. One probability of two classes is a score."
            )
        own = list(cell) if isinstance(cell, dict) else range(len(cell))
        keys = keys or own
        with suppress(TypeError, ValueError):
            if own == keys or set(own) == set(keys):
                values = [cell[key] for key in keys] if isinstance(cell, dict) else cell
                rows.append(np.array(values, float).reshape(len(keys)))
                continue
        raise InputError(
            f"{origin.name} holds {quoted(cell)} at {origin.place(row)}, not numbers for "
            f"{listing(keys)}. Give every row one for each class."
        )
    if not keys:
        raise InputError(f"{origin.name} holds no probabilities. Name another column.")
    gap = np.full(len(keys), np.nan)
    matrix = np.stack([gap if values is None else values for values in rows], axis=1)
    fields = keys if isinstance(keys, range) else map(str, keys)
    return dict(zip(fields, map(Column, matrix), strict=True))
