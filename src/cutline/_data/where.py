"""`where`: keeping only the rows that meet some conditions."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import eq, ge, gt, le, lt, ne
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels
from cutline._columns.sources import Source, Wanted
from cutline._columns.text import folded, is_missing_word, read_label
from cutline._data.columns import Key, as_list
from cutline._data.fetching import read_columns, requests
from cutline._data.parts import Part, located
from cutline._data.slicing import named_period, periods
from cutline._errors import InputError, listing, option, quoted
from cutline._types import Array

_EQUALITIES = {"==": eq, "!=": ne, "=": eq}
_ORDERS = {"<=": le, ">=": ge, "<": lt, ">": gt}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Condition(NamedTuple):
    key: Key
    """Named by its text. The argument says whether to read numbers, dates or labels."""
    column: Any
    sign: str
    value: Any

    def tested(self, column: Labels | Column) -> tuple[Array, int]:
        """The rows that meet it, and how many it leaves out only because they have no value.

        A row with no value differs from every value, and is neither under nor over any.
        """
        compare, ordering = (_EQUALITIES | _ORDERS)[self.sign], self.sign in _ORDERS
        if isinstance(column, Labels):
            values, limit = list(map(_meaning, column.values)), self.value
            empty = np.array([value is None for value in values], bool)[column.codes]
            if ordering:
                values, limit = list(map(_place, values)), _place(limit)
            met = np.array([compare(value, limit) for value in values], bool)[column.codes]
        else:
            if self.key.argument == "dates":
                column = column._replace(values=periods(column.values, self.key.label))
            met, empty = compare(column.floats(), self.value), np.isnan(column.floats())
        return (met & ~empty, int(empty.sum())) if ordering else (met, 0)


def _meaning(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if not value or is_missing_word(value) else read_label(folded(value))


def _place(value: Any) -> tuple[str, int]:
    """Periods go by time, and other text by the alphabet."""
    return named_period(value) or (str(value), 0)


def _condition(text: Any, source: Source) -> Condition:
    signs = list(re.finditer("[=!<>]=|[=<>]", text)) if isinstance(text, str) else []
    if not signs:
        raise InputError(
            f"Cannot read {option('where', text)}. Write a column, one of = != < <= > >=, and a "
            "value, as in 'split=test'. Keep the quotes in a shell."
        )
    at = next((x for x in signs if source.has(text[: x.start()].strip())), signs[0])
    column, sign = located(source, text[: at.start()].strip()), at[0]
    value = re.sub(r"""^(['"])(.*)\1$""", r"\2", text[at.end() :].strip())
    if period := named_period(value):
        # Cells that are months or the like, and not days, are compared as labels.
        cells = () if isinstance(column, Part) else source.top([column])[0]
        if all(named[0] == "day" for named in map(named_period, cells) if named):
            return Condition(Key("dates", text, period[0]), column, sign, period[1])
    elif sign in _ORDERS and _NUMBER.fullmatch(value):
        return Condition(Key("ranges", text), column, sign, float(value))
    # As text, 10/1/2026 would come before 9/1/2026.
    elif sign in _ORDERS and re.search(r"\d", value):
        raise InputError(f"In {option('where', text)}, give a number, or a day as in 2026-03-31.")
    return Condition(Key("clusters", text), column, sign, _meaning(value))


class Where:
    """Some conditions, and what they have done to the rows so far."""

    def __init__(self, given: Any, source: Source):
        self._conditions = [_condition(text, source) for text in as_list(given)]
        self._columns = {each.key: each.column for each in self._conditions}
        self.wanted: Wanted = requests(self._columns)
        self._empty = Counter[str]()
        self._kept, self._idle = False, {key.name for key in self._columns}
        self._seen: dict[Any, None] = {}

    def __call__(self, source: Source) -> Array:
        """Which of its rows to keep."""
        chunk = read_columns(source, self._columns)
        kept = np.ones(chunk.rows, bool)
        for each in self._conditions:
            met, empty = each.tested(chunk.columns[each.key])
            kept &= met
            self._empty[each.key.name] += empty
            if not met.all():
                self._idle.discard(each.key.name)
        self._kept |= bool(kept.any())
        if not self._kept and isinstance(first := chunk.columns[self._conditions[0].key], Labels):
            self._seen |= dict.fromkeys(first.values[:20])
        return kept

    def notes(self, title: str) -> list[str]:
        """Once all the rows have been seen."""
        if not self._kept:
            asked = option("where", [key.name for key in self._columns])
            held = f" {self._conditions[0].column} holds {listing(self._seen)}."
            raise InputError(f"No row of {title} meets {asked}.{held if self._seen else ''}")
        idle = (f"Every row meets {quoted(x)}, so it leaves none out." for x in sorted(self._idle))
        empty = (
            f"{quoted(text)} leaves out rows that have no value in its column: {rows:,} of them."
            for text, rows in (+self._empty).items()
        )
        return [*idle, *empty]


class Filtered(Source):
    """The rows of a table in memory, or of joined files, that meet the conditions."""

    def __init__(self, source: Source, where: Where, whole: bool = True):
        self._source, self._where, self._whole = source, where, whole
        self.title, self.names, self.textual = source.title, source.names, source.textual
        self.lazy = source.lazy

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        # In one fetch, since a lazy table's rows may come in another order each time.
        both = list(dict.fromkeys([*wanted, *self._where.wanted]))
        fetched = _Fetched(self._source, both)
        kept = self._where(fetched)
        rows, self.dropped = np.flatnonzero(kept), self._source.dropped
        self.notes = [*self._source.notes, *(self._where.notes(self.title) if self._whole else ())]
        columns, origins = fetched.fetch(wanted)
        return [_rows(x, rows) for x in columns], [x.among(kept) for x in origins]

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        return self._source.top(names)

    def categories(self, name: Any) -> Sequence[Any]:
        return self._source.categories(name)


class _Fetched(Source):
    def __init__(self, source: Source, wanted: Wanted):
        self.textual = source.textual
        self._columns = dict(zip(wanted, zip(*source.fetch(wanted), strict=True), strict=True))

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        found = [self._columns[request] for request in wanted]
        return [column for column, _ in found], [origin for _, origin in found]


def _rows(column: Any, rows: Array) -> Any:
    if isinstance(column, Labels | Column) or hasattr(column, "to_pylist"):
        return column.take(rows)
    if isinstance(column, list | tuple | range):
        return [column[row] for row in rows.tolist()]
    return getattr(column, "iloc", column)[rows]
