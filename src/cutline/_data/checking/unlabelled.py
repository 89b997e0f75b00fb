"""An empty truth: which rows are unlabelled cases, and what seems to have decided that."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from cutline._columns.labels import Labels
from cutline._columns.sources import Source
from cutline._data.columns import OUTPUT_ARGUMENTS, Chunk, Key
from cutline._data.opening import read_columns
from cutline._data.reading import Reading
from cutline._errors import InputError, option, quoted
from cutline._types import Array

_EDGES = np.array([0.002, 0.01, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.99, 0.998])
_COMMONEST, _MOST_COLUMNS, _MOST_CELLS = 20, 40, 2e7
# A group whose share of labels is within this of the whole's cannot move a result by much.
_TOLERATED = 0.05


def unlabelled(chunk: Chunk) -> Array:
    """The rows that have no label at all."""
    gaps = (chunk.columns[key].where({None}) for key in chunk.keys_for("truth", "correct"))
    return np.asarray(reduce(np.logical_and, gaps))


def advice(source: Source | None, chunk: Chunk, reading: Reading, empty: Array) -> str:
    """What to do about an empty truth."""
    clues = [*_among_read(chunk, reading, empty), *_among_others(source, reading, empty)]
    text = (
        f"If only some rows were labelled, name what decided that in {option('strata')}, or a "
        f"stand-in for the truth in {option('judge')}."
    )
    if clues:
        return f"{_blamed(*max(clues)[1:])} {text}"
    return (
        f"{text} If they were labelled at random, pass {option('missing', 'drop')} to leave the "
        "others out for all models."
    )


def check_droppable(chunk: Chunk, reading: Reading, empty: Array) -> None:
    """Dropping the rows without a truth would bias every model that had a say in which they are."""
    if Key("weights") in chunk.columns:
        return
    if not (clues := list(_among_read(chunk, reading, empty, OUTPUT_ARGUMENTS))):
        return
    raise InputError(
        f"{option('missing', 'drop')} would give wrong results, since the {empty.sum():,} rows "
        f"without a truth are no random ones. {_blamed(*max(clues)[1:])} Or name whatever did in "
        f"{option('strata')}, or give the labelled rows {option('weights')}."
    )


def _blamed(name: str, measured: bool) -> str:
    how = option("strata", name)
    if measured:
        how = f"{option('strata', f'{name}:0.5')}, with the cut points that were used"
    return f"{quoted(name)} seems to have decided which rows have one. If it did, pass {how}."


def _among_read(
    chunk: Chunk, reading: Reading, empty: Array, arguments: Any = (*OUTPUT_ARGUMENTS, "by")
) -> Iterator[tuple[float, str, bool]]:
    keys = [key for key in chunk.keys_for(*arguments) if len(chunk.columns[key][0]) == len(empty)]
    for key in keys:
        column, name = chunk.columns[key], reading.wanted.get(key)
        if (evidence := _evidence(column, empty) - 2 * math.log(len(keys))) > 0:
            yield evidence, name if isinstance(name, str) else key.name, _is_measured(column)


def _among_others(
    source: Source | None, reading: Reading, empty: Array
) -> Iterator[tuple[float, str, bool]]:
    if source is None or reading.long:
        return
    used = [name for name in reading.wanted.values() if isinstance(name, str)]
    names = [name for name in source.names if name not in used]
    for name in names[: int(min(_MOST_COLUMNS, _MOST_CELLS // len(empty)))]:
        for key in (Key("ranges"), Key("by")):
            # Nobody asked for the column, so whatever it holds must not stop anything.
            with suppress(InputError, TypeError):
                column = read_columns(source, {key: name}).columns[key]
                codes = _groups(column)
                # A column that is filled in along with the label follows from it.
                sides = [set(np.unique(codes[rows]).tolist()) for rows in (empty, ~empty)]
                if sides[0] & sides[1] and (evidence := _evidence(column, empty)) > 0:
                    yield evidence, str(name), _is_measured(column)
                break


def _is_measured(column: Any) -> bool:
    return not isinstance(column, Labels) and len(np.unique(column.values[:10_000])) > _COMMONEST


def _groups(column: Any) -> Array:
    """A few groups of its rows: by range, or by the commonest labels."""
    if isinstance(column, Labels):
        places = np.bincount(column.codes).argsort()[::-1].argsort()
        return np.asarray(np.minimum(places, _COMMONEST)[column.codes])
    values = column.floats()
    edges = np.unique(np.quantile(np.nan_to_num(values), _EDGES, method="lower"))
    return np.asarray(edges.searchsorted(values) + edges.searchsorted(values, "right"))


def _evidence(column: Any, empty: Array) -> float:
    """How far the G statistic is beyond chance at about 1 in 20,000. Negative if it is not."""
    codes = _groups(column)
    table = np.array([np.bincount(codes, rows) for rows in (empty, ~empty)])
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(empty)
    if not expected.all() or np.abs(table[1] / expected[1] - 1).max() < _TOLERATED:
        return -1.0
    statistic, degrees = (
        2 * np.sum(table * np.log(np.maximum(table, 1) / expected)),
        len(table.T) - 1,
    )
    return float(statistic - degrees - 4 * math.sqrt(2 * degrees) - 10)
