"""How `by` makes slices: of a column's values, its ranges or its dates, alone or crossed."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin, as_column, is_missing
from cutline._columns.labels import Labels, check_count, tidy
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
        r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<y>\d{4}|\d\d)",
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
        codes, values = factorize(numbers)
        if (empty := gaps(column)) is None:
            return tidy(codes, values)
        codes = np.where(empty, np.int32(len(values)), codes)
        return Labels(codes, (*values, None)).take(slice(None))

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
        named = list(takewhile(bool, (named_period(names[k]) for k in known))) if self.plain else []
        if len({*named}) == len(known) and len({each and each[0] for each in named}) == 1:
            numbers = {k: each[1] for k, each in zip(known, named, strict=True) if each}
            order, times = (
                sorted(order, key=lambda k: numbers.get(k, np.inf)),
                sorted(numbers.values()),
            )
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
        if match := re.fullmatch(form, text, re.IGNORECASE):
            fields = match.groupdict()
            with suppress(ValueError):
                if period == "week":
                    return period, (
                        date.fromisocalendar(int(match["y"]), int(match["w"]), 1) - _FIRST
                    ).days // 7 + 1
                fields |= {"m": str(3 * int(match["q"]))} if period == "quarter" else {}
                return period, int(periods(np.array([int(_day(fields, True))]), period)[0])
    return None


def from_period(by: str, name: Any) -> str:
    """The condition that keeps that period of a column of periods, and the later ones."""
    column, _, how = by.rpartition(":")
    if not column or how.strip().lower() not in PERIODS:
        return f"{by}>={name}"
    period, number = named_period(name) or ("year", int(name) - 1970)
    months = number * {"month": 1, "quarter": 3, "year": 12}.get(period, 0)
    day = {"day": number, "week": 7 * number - 3}.get(period)
    first = (
        np.datetime64(months, "M").astype("datetime64[D]")
        if day is None
        else np.datetime64(day, "D")
    )
    return f"{column}>={first}"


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
    return column, Term(_cut_points(how, text))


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


def date_fields(cell: Any) -> dict[str, str] | None:
    """The year, month and day; or `a` and `b`, where either could be the day."""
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
    fields = list(map(date_fields, cells))
    day_first = _day_first(fields, cells, origin)
    days = np.array([_day(of_cell, day_first) for of_cell in fields], float)[codes]
    if (bad := np.isnan(days) & ~gaps).any():
        problem = f"holds {quoted(cells[codes[bad.argmax()]])}, which is not a date,"
        raise origin.error(bad, problem, "Write dates as 2026-03-31, with or without a time.")
    return Column(np.where(gaps, 0, days).astype(np.int64), gaps)


def _day_first(
    fields: Sequence[dict[str, str] | None], cells: Sequence[Any], origin: Origin
) -> bool:
    short = [
        (int(f.get("a") or f["d"]), int(f.get("b") or f["m"]), int(f["y"]), k)
        for k, f in enumerate(fields)
        if f and len(f.get("y", "")) == 2 and (f.get("b") or f["m"]).isdigit()
    ]
    starts, months, ends = ({each[k] for each in short} for k in range(3))
    # Rows span fewer years than days.
    if short and len(starts) < len(ends) and max(months) <= 12 and 0 < min(ends) <= max(ends) <= 31:
        raise InputError(
            f"{origin.name} holds dates such as {quoted(cells[short[0][3]])}, in which the year "
            "may come first or last. Write them as 2026-03-31."
        )
    unsure = [(int(f["a"]), int(f["b"]), k) for k, f in enumerate(fields) if f and "a" in f]
    first = any(a > 12 for a, _, _ in unsure)
    second = any(b > 12 for _, b, _ in unsure)
    if first == second and (differing := [k for a, b, k in unsure if a != b]):
        raise InputError(
            f"{origin.name} holds dates such as {quoted(cells[differing[0]])}, and does not show "
            "whether the day or the month comes first. Write them as 2026-03-31."
        )
    return first


def _day(fields: dict[str, str] | None, day_first: bool) -> float:
    if fields is None:
        return np.nan
    if "unix" in fields:
        return int(fields["unix"]) // 86_400
    day, month = fields.get("d") or "1", fields.get("m") or "1"
    if "a" in fields:
        day, month = (fields["a"], fields["b"]) if day_first else (fields["b"], fields["a"])
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX reads it.
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        return (date(year, number, int(day)) - _FIRST).days
    except ValueError:
        return np.nan


def periods(days: Array, period: str) -> Array:
    """Numbered from 1970 without gaps. Weeks start on Monday."""
    if period in ("day", "week"):
        return days if period == "day" else (days + 3) // 7
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return months // {"month": 1, "quarter": 3, "year": 12}[period]


def period_name(number: int, period: str) -> str:
    match period:
        case "day":
            return str(np.datetime64(number, "D"))
        case "week":
            year, week, _ = (_FIRST + timedelta(7 * number)).isocalendar()
            return f"{year}-W{week:02}"
        case "month":
            return str(np.datetime64(number, "M"))
        case "quarter":
            return f"{1970 + number // 4}-Q{number % 4 + 1}"
    return str(1970 + number)
