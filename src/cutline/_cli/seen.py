"""A sample of each column, with what its name and its cells say of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, tidy
from cutline._columns.text import cleaned_labels, read_labels
from cutline._data.parts import parsed
from cutline._types import Array

SAMPLE = 5_000
# More are an embedding, or a text's tokens.
_MOST_PARTS = 100
ENOUGH_ROWS = 20
"""With fewer, a pattern in the cells may well be chance."""


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name)).lower()


@dataclass(eq=False)
class Seen:
    """Some rows of a column."""

    name: str
    cells: Labels
    numbers: Array
    """NaN where a cell is empty, and everywhere unless all the others are numbers."""

    def called(self, pattern: str) -> bool:
        return bool(re.search(pattern, words_of(self.name)))

    @cached_property
    def labels(self) -> list[str]:
        # -100 is PyTorch's mark for a row to ignore.
        return [str(value) for value in self.cells.values if value not in (None, -100)]

    @cached_property
    def known(self) -> Array:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def fractional(self) -> bool:
        return bool((self.known != np.round(self.known)).any())

    @cached_property
    def share(self) -> bool:
        return self.fractional and bool(self.known.min() >= 0 and self.known.max() <= 1)

    @property
    def graded(self) -> bool:
        """Whether it holds numbers that are more than a pair of labels."""
        return self.fractional or (self.known.size > 0 and len(self.labels) > 2)

    @property
    def categorical(self) -> bool:
        return not self.fractional and 2 <= len(self.labels) <= max(len(self.cells.codes) // 2, 3)

    @property
    def confidence(self) -> bool:
        """Whether it looks like the probability of whichever of two classes was predicted."""
        return self.share and len(self.known) >= ENOUGH_ROWS and bool(self.known.min() >= 0.5)

    def rows(self, label: str) -> Array:
        return self.cells.where([value for value in self.cells.values if str(value) == label])

    def lead(self, rows: Array) -> float:
        """How far these rows' ranks are above the others', in sum."""
        _, inverse, counts = np.unique(self.numbers, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[inverse]
        return float((ranks[rows] - ranks.mean()).sum())


def sample(cells: Mapping[str, Array]) -> list[Seen]:
    # Not the first rows, since files are often sorted by class or by model.
    size = len(next(iter(cells.values()), ()))
    most = min(SAMPLE, 20 * SAMPLE // max(len(cells), 1))
    rows = np.sort(np.random.default_rng(0).permutation(size)[:most])
    return [seen for name, column in cells.items() for seen in _unpacked(name, column[rows])]


def _unpacked(name: str, cells: Array) -> Iterator[Seen]:
    """The column, or else each element of its lists or field of its objects."""
    if not (first := _parts(next(filter(None, cells), ""))):
        yield as_seen(name, cells)
    elif len(first) <= _MOST_PARTS:
        rows = list(map(_parts, cells))
        keys = dict.fromkeys(key for parts in rows[:100] for key in parts)
        for key in keys if len(keys) <= _MOST_PARTS else ():
            values = (parts.get(key) for parts in rows)
            texts = ["" if value is None else str(value) for value in values]
            yield from _unpacked(name + key, np.array(texts, object))


def _parts(cell: str) -> dict[str, Any]:
    if isinstance(value := parsed(cell), dict):
        return {f".{key}": part for key, part in value.items()}
    return {f"[{k}]": part for k, part in enumerate(value)} if isinstance(value, list) else {}


def as_seen(name: str, cells: Array) -> Seen:
    (labels,) = read_labels([cleaned_labels(cells, Origin(""), "groups")], two_classes=True)
    texts = ("nan" if value in (None, "NA") else str(value) for value in labels.values)
    try:
        numbers = np.array([float(text.rstrip("% ").replace(",", ".")) for text in texts])
    except ValueError:
        return Seen(name, labels, np.full(len(cells), np.nan))
    if numbers.size and all(abs(x) < 2**53 and x.is_integer() for x in numbers):
        # NumPy writes the class 1 as 1.000000000000000000e+00.
        labels = tidy(labels.codes, numbers.tolist())
        numbers = np.array(labels.values, float)
    return Seen(name, labels, numbers[labels.codes])
