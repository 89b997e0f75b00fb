"""How `by` makes slices: of a column's values, its ranges or its dates, alone or crossed."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin, as_column, is_missing
from cutline._columns.labels import Labels, as_labels, check_count, tidy
from cutline._columns.limits import MAX_SLICES
from cutline._columns.numbers import gaps
from cutline._columns.sources import Source
from cutline._columns.text import is_missing_word
from cutline._data.columns import Key
from cutline._data.parts import located
from cutline._errors import InputError, joined, option, quoted
from cutline._kernels.counting import factorize
from cutline._types import Array, Label

MISSING = "(missing)"
PERIODS = ("day", "week", "month", "quarter", "year")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_FIRST = date(1970, 1, 1)
_SPELLINGS = [
    re.compile(form + r"(?:$|[ T,:])", re.IGNORECASE)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)(?:[-/.](?P<d>\d\d?))?",
        r"(?P<y>19\d\d|20\d\d)(?:(?P<m>\d\d)(?P<d>\d\d)?)?(?:\.0)?",
        r"(?P<unix>[1-9]\d{8,9})(?:\d{3}|\d{6}|\d{9})?(?:\.\d+)?",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4}|\d\d)",
        r"(?P<d>\d\d?)[- /]?(?P<m>[a-z]{3,9})\.?[- /,]*(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
        r"(?P<d>\d\d?)(?P<either>[-/])(?P<m>\d\d?)[-/](?P<y>\d{4}|\d\d)",
    )
]
_PERIOD_NAMES = (
    ("day", r"(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)"),
    ("week", r"(?P<y>\d{4})-W(?P<w>\d\d?)"),
    ("month", r"(?P<y>(19|20)\d\d)[-/](?P<m>\d\d?)"),
    ("month", r"(?P<m>[a-z]{3,9})[- ](?P<y>\d{4})"),
    ("quarter", r"(?P<y>\d{4})[- ]?Q(?P<q>[1-4])"),
)


class Term(NamedTuple):
    """How the values of one column are grouped."""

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
        if (empty := gaps(column)) is not None:
            numbers = np.ma.array(numbers, mask=empty)
        return as_labels(numbers, Origin("by"))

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

    def keys(self, key: Key) -> list[Key]:
        """What each term's column is read as, before they are crossed under this key."""
        if self.plain:
            return [key]
        return [Key(t.argument, key.name, (key.argument, k)) for k, t in enumerate(self.terms)]

    def crossed(self, columns: Sequence[Labels | Column], origin: Origin) -> Labels:
        """Each row's values as one JSON list, which means the same in every chunk."""
        codes: Array = np.zeros(len(columns[0][0]), np.int64)
        lists: list[list[Any]] = [[]]
        for term, column in zip(self.terms, columns, strict=True):
            groups, values = term.grouped(column)
            codes, pairs = factorize(codes.astype(np.int64) * len(values) + groups)
            check_count(len(pairs), origin, MAX_SLICES)
            lists = [[*lists[pair // len(values)], values[pair % len(values)]] for pair in pairs]
        return tidy(codes, [None if self.drop and None in v else json.dumps(v) for v in lists])

    def slices(self, values: Sequence[Any]) -> "Slices":
        """The slices of a column that has each of these values once."""
        lists = [[value] if self.plain else json.loads(value) for value in values]
        names = [self._name(parts) for parts in lists]
        order = sorted(range(len(lists)), key=lambda k: list(map(Term.place, self.terms, lists[k])))
        known = [k for k in order if lists[k][0] is not None]
        times = [lists[k][0] for k in known] if self.terms[0].period else []
        # Values that are all named as periods of one kind are periods.
        named = list(takewhile(bool, (named_period(values[k]) for k in known if self.plain)))
        if len({*named}) == len(known) and len({each and each[0] for each in named}) == 1:
            numbers = {k: each[1] for k, each in zip(known, named, strict=True) if each}
            order.sort(key=lambda k: numbers.get(k, np.inf))
            times = sorted(numbers.values())
        places = {name: k for k, name in enumerate(dict.fromkeys(names[k] for k in order))}
        codes = np.array([places[name] for name in names], np.int32)
        if len(self.terms) > 1:
            return Slices(codes, tuple(places))
        ordered = bool(self.terms[0].order or times) or not self.plain
        return Slices(codes, tuple(places), ordered, tuple(times))

    def _name(self, parts: Sequence[Any]) -> Label:
        names = list(map(Term.name, self.terms, parts))
        if len(names) == 1:
            return names[0]
        return " & ".join(f'"{name}"' if " & " in str(name) else str(name) for name in names)


def named_period(value: Any) -> tuple[str, int] | None:
    """The kind and the number of a value that is named as a period is, such as 2026-03."""
    text = re.sub(r"[ T]00:00(:00)?(\.0+)?$", "", str(value))
    for period, form in _PERIOD_NAMES:
        match = re.fullmatch(form, text, re.IGNORECASE)
        if match and not np.isnan(day := _day(match.groupdict())):
            return period, int(periods(np.array([int(day)]), period)[0])
    return None


def from_period(by: str, name: Any) -> str:
    """The condition that keeps that period of a column of periods, and the later ones."""
    column, _, how = by.rpartition(":")
    if not column or how.strip().lower() not in PERIODS:
        return f"{by}>={name}"
    period, number = named_period(name) or ("year", int(name) - 1970)
    if period in _MONTHS_IN:
        return f"{column}>={np.datetime64(number * _MONTHS_IN[period], 'M')}-01"
    return f"{column}>={np.datetime64(number if period == 'day' else 7 * number - 3, 'D')}"


class Slices(NamedTuple):
    """Each row's slice, and the slices' names in their natural order."""

    codes: Array
    values: tuple[Label, ...]
    ordered: bool = False
    """Whether neighbours in that order are alike, as ranges are."""
    times: tuple[int, ...] = ()
    """For periods, their numbers. Any slice of missing dates comes after them."""

    def take(self, rows: Array) -> "Slices":
        return self._replace(codes=self.codes[rows])


def parsed_term(
    text: Any, source: Source, quantiles: Callable[[Any, int], tuple[float, ...]]
) -> tuple[Any, Term]:
    """A column, and its grouping after any colon. A column of exactly this name wins."""
    name, colon, how = str(text).rpartition(":")
    name, how = name.strip(), how.strip().lower()
    # Among several files, the text before a colon may be a file's name.
    of_a_file = not source.has(name) and any(str(n).startswith(f"{name}:") for n in source.names)
    if not colon or source.has(text) or of_a_file:
        column = located(source, text)
        return column, Term(order=source.categories(column))
    column = located(source, name)
    if how in PERIODS:
        return column, Term(period=how)
    if (count := re.fullmatch(r"q(\d{1,4})", how)) and int(count[1]) > 1:
        return column, Term(quantiles(column, int(count[1])))
    with suppress(ValueError):
        edges = list(map(float, how.split(",")))
        if np.isfinite(edges).all() and edges == sorted(set(edges)):
            return column, Term(tuple(edges))
    raise InputError(
        f"Cannot read {option('by', text)}. After the colon, write q4 for quartiles, rising "
        f"cut points such as 18,40,65, or one of {joined(PERIODS)}."
    )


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


def date_fields(cell: Any) -> dict[str, str] | None:
    """The year, month and day; with `either` where the last two could be the other way round."""
    text = str(cell).strip()
    return next((match.groupdict() for form in _SPELLINGS if (match := form.match(text))), None)


def as_days(data: Any, origin: Origin) -> Column:
    """Days since 1970, by the date that is written, whatever its time zone."""
    values, missing = as_column(data, origin)
    if values.dtype.kind == "M":
        gaps = np.isnat(values) | (missing is not None and missing)
        return Column(np.where(gaps, 0, values.astype("datetime64[D]").astype(np.int64)), gaps)
    codes, cells = factorize(values)
    empty = [is_missing(c) or is_missing_word(c) or not str(c).strip() for c in cells]
    gaps = np.array(empty, bool)[codes] | (missing is not None and missing)
    dates = {cell: fields for cell in cells if (fields := date_fields(cell))}
    month_first = _month_first(dates, origin)
    days = np.array([_day(dates[c], month_first) if c in dates else np.nan for c in cells])[codes]
    if (bad := np.isnan(days) & ~gaps).any():
        problem = f"holds {quoted(cells[codes[bad.argmax()]])}, which is not a date,"
        raise origin.error(bad, problem, "Write dates as 2026-03-31, with or without a time.")
    return Column(np.where(gaps, 0, days).astype(np.int64), gaps)


def _month_first(dates: Mapping[Any, dict[str, str]], origin: Origin) -> bool:
    """Of the dates that could be read either way. Any whose order does not show are refused."""

    def refusal(cell: Any, problem: str) -> InputError:
        fix = "Write them as 2026-03-31."
        return InputError(f"{origin.name} holds dates such as {quoted(cell)}, {problem}. {fix}")

    short = [cell for cell, f in dates.items() if len(f.get("y", "")) == 2 and f["m"].isdigit()]
    starts, months, ends = ({int(dates[cell][field]) for cell in short} for field in "dmy")
    # Rows span fewer years than days.
    if len(starts) < len(ends) and max(months) <= 12 and 0 < min(ends) <= max(ends) <= 31:
        raise refusal(short[0], "in which the year may come first or last")
    unsure = {cell: (int(f["d"]), int(f["m"])) for cell, f in dates.items() if "either" in f}
    day_first = any(first > 12 for first, _ in unsure.values())
    month_first = any(second > 12 for _, second in unsure.values())
    if day_first == month_first and (differing := [c for c, (a, b) in unsure.items() if a != b]):
        raise refusal(differing[0], "and does not show whether the day or the month comes first")
    return month_first


def _day(fields: Mapping[str, str], month_first: bool = False) -> float:
    """Since 1970, or NaN if there is no such day. A period gives one of its days."""
    if "unix" in fields:
        return int(fields["unix"]) // 86_400
    day = fields.get("d") or "1"
    month = str(3 * int(fields["q"])) if "q" in fields else fields.get("m") or "1"
    if month_first and "either" in fields:
        day, month = month, day
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX reads it.
    try:
        if "w" in fields:
            return (date.fromisocalendar(year, int(fields["w"]), 1) - _FIRST).days
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        return (date(year, number, int(day)) - _FIRST).days
    except ValueError:
        return np.nan


def periods(days: Array, period: str) -> Array:
    """Numbered from 1970 without gaps. Weeks start on Monday."""
    if period not in _MONTHS_IN:
        return days if period == "day" else (days + 3) // 7
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return months // _MONTHS_IN[period]


def period_name(number: int, period: str) -> str:
    if period == "week":
        year, week, _ = (_FIRST + timedelta(7 * number)).isocalendar()
        return f"{year}-W{week:02}"
    if period == "quarter":
        return f"{1970 + number // 4}-Q{number % 4 + 1}"
    return str(np.array(number, f"datetime64[{period[0].upper()}]"))
