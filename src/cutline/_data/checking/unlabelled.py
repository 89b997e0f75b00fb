"""An empty truth: which rows are unlabelled cases, and what seems to have decided that."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column
from cutline._columns.labels import Labels
from cutline._columns.sources import Source
from cutline._data.columns import (
    CLUSTERS,
    FREQUENCY,
    JUDGE_ARGUMENTS,
    OUTPUT_ARGUMENTS,
    STRATUM,
    WEIGHT,
    Chunk,
    Key,
)
from cutline._data.fetching import read_columns
from cutline._data.reading import Reading
from cutline._data.slicing import plainest
from cutline._errors import InputError, option, quoted
from cutline._types import Array

_EDGES = np.array([0.002, 0.01, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.99, 0.998])
_COMMONEST, _MOST_COLUMNS, _MOST_CELLS, _RANGED_ROWS = 20, 40, 2e7, 50_000
# A group whose share of labels is within this of the whole's cannot move a result by much.
_TOLERATED = 0.05


def unlabelled(chunk: Chunk) -> Array:
    """The rows that have no label at all."""
    gaps = (chunk.columns[key].where({None}) for key in chunk.keys_for("truth", "correct"))
    return np.asarray(reduce(np.logical_and, gaps))


class _Clue(NamedTuple):
    evidence: float
    """How far the G statistic is beyond chance at about 1 in 20,000."""
    name: str
    column: Any


class Unlabelled:
    """Which rows have no label, beside what labelling at random within any strata would give."""

    def __init__(self, source: Source | None, chunk: Chunk, reading: Reading, empty: Array):
        self._source, self._chunk, self._reading, self._empty = source, chunk, reading, empty
        columns = chunk.columns
        count = np.nan_to_num(columns[FREQUENCY].floats()) if FREQUENCY in columns else 1.0
        self._count = count * np.ones(len(empty))
        self._labels = self._count * ~empty
        stratum = (
            columns[Key("strata")].codes
            if Key("strata") in columns
            else np.zeros(len(empty), np.uint8)
        )
        labels, rows = (np.bincount(stratum, each) for each in (self._labels, self._count))
        self._expected = self._count * (labels / np.maximum(rows, 1))[stratum]
        # Whole clusters may have been drawn, whose rows then count as one.
        self._alike = 1.0
        if (clusters := columns.get(CLUSTERS)) is not None and self._labels.any():
            sizes = np.bincount(clusters.codes, self._labels)
            whole = sizes @ (sizes / np.maximum(np.bincount(clusters.codes, self._count), 1))
            self._alike = max(sizes @ sizes * whole / sizes.sum() ** 2, 1)

    def advice(self) -> str:
        """What to do about an empty truth."""
        text = (
            f"If only some rows were labelled, name what decided that in {option('strata')}. If "
            f"they were drawn at random, name any stand-in for the truth in {option('judge')}"
        )
        if clues := [*self._among_read(*OUTPUT_ARGUMENTS, "by"), *self._among_others()]:
            return f"{self._blamed(clues)} {text}."
        return f"{text}, or pass {option('missing', 'drop')} to leave the others out."

    def check_random(self) -> None:
        """Labels whose choice depended on a model's output would bias that model."""
        if Key("weights") in self._chunk.columns:
            return
        if not (clues := list(self._among_read(*OUTPUT_ARGUMENTS, *JUDGE_ARGUMENTS))):
            return
        within = " of their strata" if Key("strata") in self._chunk.columns else ""
        doing = "they" if self._reading.partly_labelled else option("missing", "drop")
        raise InputError(
            f"The {self._labels.sum():,.0f} labelled rows are no random sample{within}, so "
            f"{doing} would give wrong results. "
            f"{self._blamed([*clues, *self._among_read('by'), *self._among_others()])} Name all "
            f"that did in {option('strata')} or, if cutline sampled the rows, keep {STRATUM} and "
            f"{WEIGHT} beside the labels."
        )

    def _blamed(self, clues: list[_Clue]) -> str:
        _, name, column = max(clues, key=lambda clue: clue.evidence)
        measured = not isinstance(column, Labels) and len(np.unique(column.values)) > _COMMONEST
        how = option("strata", f"{name}:{self._cut(column):.15g}" if measured else name)
        also = "add" if Key("strata") in self._chunk.columns else "pass"
        points = ", or the cut points that were used" if measured else ""
        return f"{quoted(name)} seems to have decided the labelling. If so, {also} {how}{points}."

    def _cut(self, column: Column) -> float:
        """Where the share of labels changes most clearly."""
        values, index = np.unique(np.nan_to_num(column.floats()), return_inverse=True)
        rows = np.bincount(index, self._count).cumsum()
        beyond = np.bincount(index, self._labels - self._expected).cumsum()
        k = np.argmax(beyond[:-1] ** 2 / np.maximum(rows * (rows[-1] - rows), 1)[:-1])
        return plainest(float(values[k]), float(values[k + 1]))

    def _among_read(self, *arguments: str) -> Iterator[_Clue]:
        columns, wanted = self._chunk.columns, self._reading.wanted
        keys = self._chunk.keys_for(*arguments)
        for key in keys:
            name = wanted[key] if isinstance(wanted.get(key), str) else key.name or key.argument
            if (evidence := self._evidence(columns[key]) - 2 * math.log(len(keys))) > 0:
                yield _Clue(evidence, name, columns[key])

    def _among_others(self) -> Iterator[_Clue]:
        if (source := self._source) is None or self._reading.long:
            return
        used = [name for name in self._reading.wanted.values() if isinstance(name, str)]
        names = [name for name in source.names if name not in used]
        for name in names[: int(min(_MOST_COLUMNS, _MOST_CELLS // len(self._empty)))]:
            for key in (Key("ranges"), Key("by")):
                # Nobody asked for the column, so whatever it holds must not stop anything.
                with suppress(InputError, TypeError):
                    column = read_columns(source, {key: name}).columns[key]
                    # A column that is filled in along with the label follows from it.
                    codes, empty = _groups(column), self._empty
                    mixed = len(codes) == len(empty) and np.isin(codes[~empty], codes[empty]).any()
                    if mixed and (evidence := self._evidence(column)) > 0:
                        yield _Clue(evidence, str(name), column)
                    break

    def _evidence(self, column: Labels | Column) -> float:
        codes = _groups(column)
        rows, seen, due = (
            np.bincount(codes, x) for x in (self._count, self._labels, self._expected)
        )
        free = (due > 0) & (due < rows - 1e-6)
        if not free.any() or np.abs(seen[free] / due[free] - 1).max() < _TOLERATED:
            return -1.0
        seen, due = (np.array([labels, rows - labels])[:, free] for labels in (seen, due))
        statistic = 2 * np.sum(seen * np.log(np.maximum(seen, 1) / due)) / self._alike
        degrees = max(free.sum() - 1, 1)
        return float(statistic - degrees - 4 * math.sqrt(2 * degrees) - 10)


def _groups(column: Labels | Column) -> Array:
    """A few groups of its rows: by range, or by the commonest labels."""
    if isinstance(column, Labels):
        places = np.bincount(column.codes).argsort()[::-1].argsort()
        return np.asarray(np.minimum(places, _COMMONEST)[column.codes])
    values = column.floats()
    some = np.nan_to_num(values[:: len(values) // _RANGED_ROWS + 1])
    edges = np.unique(np.quantile(some, _EDGES, method="lower"))
    return np.asarray(edges.searchsorted(values))
