"""`where`: keeping only the rows that meet some conditions."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Sequence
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

_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Condition(NamedTuple):
    text: str
    key: Key
    """Its argument says whether the column is read as numbers, as dates or as labels."""
    column: Any
    compare: Callable[[Any, Any], Any]
    value: Any

    def holds(self, column: Labels | Column) -> Array:
        """A row with no value differs from every value, and is neither under nor over any."""
        if not isinstance(column, Labels):
            if self.key.argument == "dates":
                column = column._replace(values=periods(column.values, self.key.label))
            return np.asarray(self.compare(column.floats(), self.value))
        values = map(_meaning, column.values)
        if self.compare not in (operator.eq, operator.ne):
            found = [x is not None and self.compare(_place(x), _place(self.value)) for x in values]
        else:
            found = [self.compare(x, self.value) for x in values]
        return np.array(found, bool)[column.codes]

    def unordered(self, column: Labels | Column) -> int:
        """How many rows it leaves out only because they have no value."""
        if self.compare in (operator.eq, operator.ne):
            return 0
        if not isinstance(column, Labels):
            return int(np.isnan(column.floats()).sum())
        return int(column.where({x for x in column.values if _meaning(x) is None}).sum())


def _meaning(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if not value or is_missing_word(value) else read_label(folded(value))


def _place(value: Any) -> tuple[str, int]:
    """Periods go by time, and other text by the alphabet."""
    return named_period(value) or (str(value), 0)


def _names_periods(source: Source, column: Any) -> bool:
    """Whether its cells are months or the like, and not days."""
    cells = () if isinstance(column, Part) else source.top([column])[0]
    return any((named_period(cell) or ("day",))[0] != "day" for cell in cells)


def _condition(text: Any, source: Source) -> Condition:
    signs = list(re.finditer("|".join(_SIGNS), text)) if isinstance(text, str) else []
    if not signs:
        raise InputError(
            f"Cannot read {option('where', text)}. Write a column, one of = != < <= > >=, and a "
            "value, as in 'split=test'. Keep the quotes in a shell."
        )
    sign = next((x for x in signs if source.has(text[: x.start()].strip())), signs[0])
    column, compare = located(source, text[: sign.start()].strip()), _SIGNS[sign[0]]
    value = re.sub(r"""^(['"])(.*)\1$""", r"\2", text[sign.end() :].strip())
    ordering = compare not in (operator.eq, operator.ne)
    period = named_period(value)
    if period and not _names_periods(source, column):
        return Condition(text, Key("dates", text, period[0]), column, compare, period[1])
    if ordering and _NUMBER.fullmatch(value):
        return Condition(text, Key("ranges", text), column, compare, float(value))
    # As text, 10/1/2026 would come before 9/1/2026.
    if ordering and re.search(r"\d", value) and not named_period(value):
        raise InputError(f"In {option('where', text)}, give a number, or a day as in 2026-03-31.")
    return Condition(text, Key("clusters", text), column, compare, _meaning(value))


class Where:
    """Some conditions, and what they have done to the rows so far."""

    def __init__(self, given: Any, source: Source):
        self._conditions = [_condition(text, source) for text in as_list(given)]
        self._columns = {each.key: each.column for each in self._conditions}
        self.wanted: Wanted = requests(self._columns)
        self._empty = Counter[str]()
        self._kept, self._idle = False, {each.text for each in self._conditions}
        self._seen: dict[Any, None] = {}

    def __call__(self, source: Source) -> Array:
        """Which of its rows to keep."""
        columns = read_columns(source, self._columns).columns
        masks = {each.text: each.holds(columns[each.key]) for each in self._conditions}
        for each in self._conditions:
            self._empty[each.text] += each.unordered(columns[each.key])
        self._idle -= {text for text, mask in masks.items() if not mask.all()}
        kept: Array = np.logical_and.reduce(list(masks.values()))
        self._kept |= bool(kept.any())
        if not self._kept and isinstance(first := next(iter(columns.values())), Labels):
            self._seen |= dict.fromkeys(first.values[:20])
        return kept

    def notes(self, title: str) -> list[str]:
        """Once all the rows have been seen."""
        if not self._kept:
            asked = option("where", [each.text for each in self._conditions])
            held = f" {self._conditions[0].column} holds {listing(self._seen)}." * bool(self._seen)
            raise InputError(f"No row of {title} meets {asked}.{held}")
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
