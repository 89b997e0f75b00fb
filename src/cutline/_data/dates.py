"""Dates as they are written, and the calendar periods that hold them."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin, as_column, is_missing
from cutline._columns.text import is_missing_word
from cutline._errors import InputError, quoted
from cutline._kernels.counting import factorize
from cutline._types import Array

PERIODS = ("day", "week", "month", "quarter", "year")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIRST = date(1970, 1, 1)
_SPELLINGS = [
    re.compile(each + r"(?:$|[ T,])", re.IGNORECASE)
    for each in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)(?:[-/.](?P<d>\d\d?))?",
        r"(?P<y>19\d\d|20\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4}|\d\d)",
        r"(?P<d>\d\d?)[- /](?P<m>[a-z]{3,9})\.?[- /,]+(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
        r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<y>\d{4}|\d\d)",
    )
]


def date_fields(cell: Any) -> dict[str, str] | None:
    """The year, month and day; or `a` and `b`, where either could be the day."""
    text = str(cell).strip()
    return next((found.groupdict() for each in _SPELLINGS if (found := each.match(text))), None)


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
    days = np.array([_day(each, day_first) for each in fields], float)[codes]
    if (bad := np.isnan(days) & ~gaps).any():
        problem = f"holds {quoted(cells[codes[bad.argmax()]])}, which is not a date,"
        raise origin.error(bad, problem, "Write dates as 2026-03-31, with or without a time.")
    return Column(np.where(gaps, 0, days).astype(np.int64), gaps)


def _day_first(
    fields: Sequence[dict[str, str] | None], cells: Sequence[Any], origin: Origin
) -> bool:
    unsure = [
        (int(each["a"]), int(each["b"]), k) for k, each in enumerate(fields) if each and "a" in each
    ]
    first, second = (any(each[place] > 12 for each in unsure) for place in (0, 1))
    if first == second and (differing := [k for a, b, k in unsure if a != b]):
        raise InputError(
            f"{origin.name} holds dates such as {quoted(cells[differing[0]])}, and does not show "
            "whether the day or the month comes first. Write them as 2026-03-31."
        )
    return first


def _day(fields: dict[str, str] | None, day_first: bool) -> float:
    if fields is None:
        return np.nan
    day, month = fields.get("d") or "1", fields.get("m", "")
    if "a" in fields:
        day, month = (fields["a"], fields["b"])[:: 1 if day_first else -1]
    year = int(fields["y"])
    # As POSIX reads a year of two digits.
    year += 0 if len(fields["y"]) > 2 else 1900 if year >= 69 else 2000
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
