"""The columns that `by` and `search` ask for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin, as_column, is_missing
from cutline._columns.limits import MAX_SEARCHED, check_limit
from cutline._columns.numbers import ordered_levels
from cutline._columns.sources import TOP_ROWS, Source
from cutline._columns.text import is_missing_word
from cutline._data.columns import Arguments, Key
from cutline._data.dates import date_fields
from cutline._data.parts import Part, picked
from cutline._data.patterns import matching
from cutline._data.slicing import Slicing, Term, parsed_slicing, quantile_edges
from cutline._errors import InputError, option

Named = Sequence[tuple[str, Any]]
# A code such as 00501 is no measurement.
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|-?inf", re.IGNORECASE)


class Grouping:
    def __init__(
        self, source: Source | None, arguments: Arguments, read: Callable[[Mapping[Key, Any]], Any]
    ):
        """`read` gives some columns ahead of the rest."""
        self._source, self._arguments, self._read = source, arguments, read

    def slicing(self, value: Any, drop: bool) -> Slicing:
        if self._source is None or not isinstance(value, str | int):
            return Slicing((Term(value, order=ordered_levels(value)),))
        return parsed_slicing(value, self._source, self._quantiles, drop)

    def _quantiles(self, column: Any, groups: int) -> tuple[float, ...]:
        source, frequency = self._source, self._arguments.frequency
        assert source is not None
        if source.distributed:
            raise InputError(
                f"Quantile groups cannot be used with {source.title}. Give cut points, as in "
                f"{option('by', f'{column}:18,40,65')}."
            )
        wanted = {Key("ranges"): column}
        if frequency is not None:
            named = isinstance(frequency, str)
            wanted[Key("frequency")] = (
                self.slicing(frequency, False).terms[0].column if named else frequency
            )
        values, *counts = (each.floats() for each in self._read(wanted).columns.values())
        return quantile_edges(values, counts[0] if counts else None, groups)

    def searched(self, named: Named, used: Collection[Any]) -> Iterator[tuple[str, Slicing | Any]]:
        """A slicing for each column, or else the column if it holds measurements."""
        source, found = self._source, dict[str, Any]()
        for name, value in named:
            if (
                source is not None
                and isinstance(value, str)
                and "*" in value
                and not source.has(value)
            ):
                free = [each for each in source.names if each not in used and each != ""]
                found |= {str(each): each for each in matching(value, free)} or {name: value}
            else:
                found[name] = value
        check_limit(len(found), MAX_SEARCHED, "search names {} columns", "Name the likeliest.")
        slicings = {name: self.slicing(value, False) for name, value in found.items()}
        open_ = {
            n: s.terms[0].column for n, s in slicings.items() if s.plain and not s.terms[0].order
        }
        tops = dict(zip(open_, self._tops(list(open_.values())), strict=True))
        for name, slicing in slicings.items():
            cells = [
                c
                for c in tops.get(name, ())
                if not (is_missing(c) or is_missing_word(c) or c == "")
            ]
            if cells and all(map(self._is_number, cells)):
                yield name, open_[name]
            elif cells and all(map(date_fields, cells)):
                yield name, Slicing((Term(open_[name], period="month"),))
            else:
                yield name, slicing

    def _tops(self, columns: Sequence[Any]) -> Iterator[Sequence[Any]]:
        named = [getattr(c, "column", c) for c in columns if isinstance(c, str | int | Part)]
        tops = iter(self._source.top(named) if self._source is not None and named else ())
        for column in columns:
            if isinstance(column, Part):
                yield list(picked(next(tops), column.path, Origin(str(column))))
            elif isinstance(column, str | int):
                yield next(tops)
            else:
                yield list(as_column(column, Origin("search")).values[:TOP_ROWS])

    def _is_number(self, cell: Any) -> bool:
        if isinstance(cell, str) and self._source is not None and self._source.textual:
            return bool(_NUMBER.fullmatch(cell.strip()))
        return isinstance(cell, Real) and not isinstance(cell, bool | np.bool_)
