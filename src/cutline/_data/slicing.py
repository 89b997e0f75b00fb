"""How `by` makes slices: of a column's values, its ranges or its periods, alone or crossed."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, check_count, tidy
from cutline._columns.limits import MAX_SLICES
from cutline._columns.numbers import gaps
from cutline._columns.sources import Source
from cutline._data.dates import PERIODS, date_fields, period_name, periods
from cutline._data.parts import located
from cutline._errors import InputError, joined, option, quoted
from cutline._kernels.counting import factorize, recode
from cutline._types import Array, Label

MISSING = "(missing)"
_MANY_SLICES = 100


class Term(NamedTuple):
    """One column, and how its values are grouped."""

    column: Any
    edges: tuple[float, ...] | None = None
    """Each is the least value of a range."""
    period: str | None = None
    order: Sequence[Label] = ()
    """Of ordered categories."""

    @property
    def argument(self) -> str:
        """What it is read as."""
        return "dates" if self.period else "by" if self.edges is None else "ranges"

    def grouped(self, column: Labels | Column) -> Labels:
        """Ranges and periods become their numbers."""
        if isinstance(column, Labels):
            return column
        if self.period:
            numbers = periods(column.values, self.period)
        else:
            numbers = np.searchsorted(self.edges or (), column.values, "right")
        codes, found = factorize(numbers)
        if (empty := gaps(column)) is None:
            return tidy(codes, found)
        return Labels(np.where(empty, np.int32(len(found)), codes), (*found, None)).take(
            slice(None)
        )

    def name(self, value: Any) -> Label:
        if value is None:
            return MISSING
        if self.period:
            return period_name(value, self.period)
        return value if self.edges is None else range_name(self.edges, value, value)

    def place(self, value: Any) -> tuple[Any, ...]:
        """Sorts values into their natural order."""
        rank = self.order.index(value) if value in self.order else len(self.order)
        return value is None, rank, isinstance(value, str), value


def range_name(edges: Sequence[float], first: int, last: int) -> str:
    """Of the ranges from the first to the last, which the edges part."""
    low = f"{edges[first - 1]:.15g}" if first else None
    high = f"<{edges[last]:.15g}" if last < len(edges) else None
    return f"{low} to {high}" if low and high else f">={low}" if low else high or "all"


class Slicing(NamedTuple):
    terms: tuple[Term, ...]
    drop: bool = False
    """Whether a row that lacks any of the values is to be dropped."""

    @property
    def plain(self) -> bool:
        return len(self.terms) == 1 and self.terms[0].argument == "by"

    def crossed(self, columns: Sequence[Labels | Column], origin: Origin) -> Labels:
        """Each row's values as one JSON list, which means the same in every chunk."""
        codes: Array = np.zeros(len(columns[0][0]), np.int64)
        found: list[list[Any]] = [[]]
        for term, column in zip(self.terms, columns, strict=True):
            own, values = term.grouped(column)
            codes, pairs = factorize(codes.astype(np.int64) * len(values) + own)
            check_count(len(pairs), origin, MAX_SLICES)
            found = [[*found[pair // len(values)], values[pair % len(values)]] for pair in pairs]
        return tidy(codes, [None if self.drop and None in v else json.dumps(v) for v in found])


class Slices(NamedTuple):
    """Each row's slice, and the slices' names in their natural order."""

    codes: Array
    values: tuple[Label, ...]
    ordered: bool = False
    """Whether neighbours in that order are alike, as ranges are."""
    times: tuple[int, ...] = ()
    """For periods, their numbers. Any slice of missing dates comes after them."""

    @classmethod
    def of(cls, labels: Labels, slicing: Slicing) -> "Slices":
        terms = slicing.terms
        parts = [[value] if slicing.plain else json.loads(value) for value in labels.values]
        names = [[term.name(v) for term, v in zip(terms, each, strict=True)] for each in parts]
        named = [each[0] if len(terms) == 1 else _crossed_name(each) for each in names]
        order = sorted(range(len(parts)), key=lambda k: list(map(Term.place, terms, parts[k])))
        places = {name: k for k, name in enumerate(dict.fromkeys(named[k] for k in order))}
        codes = labels.codes
        if list(places) != named:
            codes = recode(codes, np.array([places[name] for name in named]))
        first, alone = terms[0], len(terms) == 1
        times = sorted(v for v, *_ in parts if v is not None) if alone and first.period else ()
        return cls(
            codes, tuple(places), alone and bool(first.order or not slicing.plain), tuple(times)
        )

    def take(self, rows: Array) -> "Slices":
        return self._replace(codes=self.codes[rows])


def _crossed_name(names: Sequence[Label]) -> str:
    return " & ".join(f'"{name}"' if " & " in str(name) else str(name) for name in names)


def parsed_slicing(
    text: Any, source: Source, quantiles: Callable[[Any, int], tuple[float, ...]], drop: bool
) -> Slicing:
    """A column of exactly this name wins over a crossing or a binning."""

    def term(part: Any) -> Term:
        name, colon, how = str(part).rpartition(":")
        if not colon or source.has(part) or not _is_column(source, name.strip()):
            column = located(source, part)
            return Term(column, order=source.categories(column))
        column, how = located(source, name.strip()), how.strip().lower()
        if how in PERIODS:
            return Term(column, period=how)
        if (count := re.fullmatch(r"q(\d{1,4})", how)) and int(count[1]) > 1:
            return Term(column, quantiles(column, int(count[1])))
        return Term(column, _cut_points(how, part))

    crossed = isinstance(text, str) and "*" in text and not source.has(text)
    parts = [each.strip() for each in text.split("*")] if crossed else [text]
    return Slicing(tuple(map(term, parts)), drop)


def _is_column(source: Source, name: str) -> bool:
    try:
        return located(source, name) is not None
    except InputError:
        # Among several files, the text before a colon may be a file's name.
        if any(str(each).startswith(f"{name}:") for each in source.names):
            return False
        raise


def _cut_points(how: str, text: str) -> tuple[float, ...]:
    try:
        edges = tuple(map(float, how.split(",")))
    except ValueError:
        edges = (np.nan,)
    if not np.isfinite(edges).all() or list(edges) != sorted(set(edges)):
        raise InputError(
            f"Cannot read {option('by', text)}. After the colon, write q4 for quartiles, rising "
            f"cut points such as 18,40,65, or one of {joined(PERIODS)}."
        )
    return edges


def quantile_edges(values: Array, counts: Array | None, groups: int) -> tuple[float, ...]:
    """Ties stay together, so there may be fewer groups."""
    known = ~np.isnan(values) & (counts is None or counts > 0)
    distinct, index = np.unique(values[known].astype(np.float64), return_inverse=True)
    upto = np.bincount(index, None if counts is None else counts[known]).cumsum()
    # As in pandas' qcut, a value that is itself a quantile belongs to the lower group.
    wanted = (upto[-1:] - 1) * np.arange(1, groups if len(upto) else 1) // groups
    lasts = np.unique(np.minimum(upto.searchsorted(wanted, "right"), len(distinct) - 2))
    return tuple(plainest(*distinct[k : k + 2].tolist()) for k in lasts[lasts >= 0])


def plainest(below: float, value: float) -> float:
    """The number with the fewest digits that parts these two as the second does."""
    if below < 0 <= value or not np.isfinite(value):
        return 0.0 if below < 0 <= value else plainest(below, 2 * abs(below) + 1)

    def rounded(digits: int) -> float:
        return float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(value))))

    return rounded(1 + bisect_left(range(1, 17), True, key=lambda n: rounded(n) > below))


def too_many(by: Mapping[str, Slices]) -> list[str]:
    """Warnings for measurements and times that were taken as they are."""
    notes = []
    for name, (_, values, ordered, _) in by.items():
        known = [each for each in values if each != MISSING]
        if len(known) <= _MANY_SLICES or ordered:
            continue
        if not any(isinstance(each, str) for each in known):
            forms = f"{option('by', f'{name}:q4')}, or cut points as in {f'{name}:18,40,65'!r}"
        elif all(map(date_fields, known[:_MANY_SLICES])):
            forms = f"{option('by', f'{name}:month')}, or day, week, quarter or year"
        else:
            continue
        notes.append(f"{quoted(name)} makes {len(values):,} slices. To group them, pass {forms}.")
    return notes
