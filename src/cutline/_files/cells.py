"""Cells of text become numbers and labels. DuckDB does the work, with none of its guessing."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.numbers import EXACT_INTEGERS, as_numbers
from cutline._columns.text import MISSING_WORDS
from cutline._errors import quoted
from cutline._files.advice import not_a_number
from cutline._kernels.counting import tally
from cutline._kernels.threads import workers
from cutline._types import Array

# How a cell is written. 1.234 and 1,234 could each be a fraction or a thousand and more.
WHOLE, POINT, COMMA, MAYBE_POINT, MAYBE_COMMA, EMPTY, BAD = range(7)
PERCENT = 8
SPACES = " \t\u00a0\u202f"


@contextmanager
def connection() -> Iterator[duckdb.DuckDBPyConnection]:
    """One that fetches no extension and leaves no file behind."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
        "threads": workers(),
        # It would keep all that it has read of a Parquet file.
        "enable_external_file_cache": False,
        # It would work out the rare branches of `number_terms` for every cell.
        "disabled_optimizers": "common_subexpressions",
    }
    with duckdb.connect(config=config) as database:
        database.execute("SET enable_progress_bar = false")
        try:
            yield database
        except RuntimeError as error:
            # This is how DuckDB reports Ctrl-C.
            raise (KeyboardInterrupt if "interrupted" in str(error) else error) from None


def literal_path(path: str) -> str:
    """So that DuckDB takes it for neither a pattern nor an address."""
    return glob.escape(os.path.realpath(path))


def number_terms(cell: str) -> list[str]:
    """SQL for a cell's value and for how it is written. Plain cells take only the first branch."""
    # `|| ''` keeps DuckDB from moving the cast into its reader, where it fails on the first word.
    plain = f"TRY_CAST({cell} || '' AS DOUBLE)"
    trimmed = f"regexp_replace({cell}, '^[{SPACES}]+|[{SPACES}%]+$', '', 'g')"
    bare = f"replace({trimmed}, '\u2212', '-')"
    percent = f"contains({cell}, '%')"

    def matches(pattern: str) -> str:
        return f"regexp_full_match({bare}, '[-+]?[1-9][0-9]{{0,2}}{pattern}')"

    by_commas = matches(r"((,\d{3}){2,}|(,\d{3})+\.\d+)")
    by_points = matches(r"((\.\d{3}){2,}|(\.\d{3})+,\d+)")
    by_spaces = matches("([ \u00a0\u202f]\\d{3})+([.,]\\d+)?")
    maybe_point, maybe_comma = matches(r"\.\d{3}"), matches(r",\d{3}")
    digits = (
        f"CASE WHEN {by_commas} THEN replace({bare}, ',', '') "
        f"WHEN {by_points} THEN replace(replace({bare}, '.', ''), ',', '.') "
        f"WHEN {by_spaces} THEN replace(regexp_replace({bare}, '[^-0-9.,]', '', 'g'), ',', '.') "
        f"ELSE replace({bare}, ',', '.') END"
    )
    # An exponent, since dividing by 100 would round a second time.
    other = f"TRY_CAST({digits} || CASE WHEN {percent} THEN 'e-2' ELSE '' END AS DOUBLE)"
    words = ", ".join(f"'{word}'" for word in ["", *MISSING_WORDS])
    style = f"""CASE
        WHEN contains({cell}, '_') THEN {BAD}
        WHEN {cell} LIKE '0.%' AND {plain} IS NOT NULL THEN {POINT}
        WHEN {cell} IS NULL OR lower(trim({cell}, '{SPACES}')) IN ({words}) THEN {EMPTY}
        WHEN {plain} IS NOT NULL THEN CASE
            WHEN NOT contains({cell}, '.') THEN {WHOLE}
            WHEN ({cell} LIKE '%.___' OR {cell} LIKE '% ') AND {maybe_point} THEN {MAYBE_POINT}
            ELSE {POINT} END
        WHEN {other} IS NULL THEN {BAD}
        ELSE {PERCENT} * {percent}::INT + CASE
            WHEN {maybe_comma} AND NOT {percent} THEN {MAYBE_COMMA}
            WHEN {by_commas} THEN {POINT}
            WHEN {by_points} OR contains({cell}, ',') THEN {COMMA}
            WHEN contains({cell}, '.') THEN {POINT}
            ELSE {WHOLE} END
        END::UTINYINT"""
    return [f"coalesce({plain}, CASE WHEN {cell} <> '' THEN {other} END, 0)", style]


class Numbers:
    """Reads one file's columns of numbers, remembering how each has been written so far.

    A `typed` file stores numbers, so its points are decimal and say nothing of its text's commas.
    """

    def __init__(self, *, typed: bool, semicolons: bool = False):
        self._typed, self._semicolons = typed, semicolons
        self._styles: dict[Any, set[int]] = {}
        self._file_marks: set[int] = set()
        self._habits: dict[tuple[Any, str], int] = {}

    def see(self, name: Any, style: Array) -> None:
        # Most cells are written as the first is.
        others = np.append(style[:1], style[style != style[:1]])
        found = np.flatnonzero(tally(others, None, 2 * PERCENT)).tolist()
        self._styles.setdefault(name, set()).update(found)
        self._file_marks.update(each % PERCENT for each in found)

    def read(self, name: Any, values: Array, style: Array, origin: Origin, text: Any) -> Column:
        """`text()` gives the column's cells, for when something is wrong with one."""
        styles = self._styles[name]
        marks = {each % PERCENT for each in styles}

        def refuse(bad: Array, why: str, fix: str) -> None:
            if bad.any():
                cell = text()[bad.argmax()].strip().lstrip("\ufeff")
                if cell == str(name).strip():
                    why, fix = "a repeated header", "Delete that line."
                raise origin.error(bad, f"holds {quoted(cell)}, {why},", fix)

        if BAD in styles:
            bad = style == BAD
            cell = text()[bad.argmax()].strip()
            refuse(bad, *not_a_number(name, cell, throughout=styles <= {BAD, EMPTY}))

        def keep_to_one(habit: str, sides: list[Array], why: str) -> None:
            """Refuse the side that earlier batches did not take, or else the rarer one."""
            if any(counts := list(map(np.count_nonzero, sides))):
                usual = self._habits.setdefault((name, habit), int(np.argmax(counts)))
                refuse(sides[1 - usual], why, "Write them all the same way.")

        sides = [(style < EMPTY) & (values != 0), style >= PERCENT]
        keep_to_one("percent", sides, "but only some cells are percentages")
        if marks & {COMMA, MAYBE_COMMA, MAYBE_POINT}:
            points = style % PERCENT == POINT
            commas = style % PERCENT == COMMA
            maybe_point, maybe_comma = style == MAYBE_POINT, style == MAYBE_COMMA
            if self._typed:
                points, sure = points | maybe_point, marks & {COMMA}
            else:
                sure = marks & {POINT, COMMA} or self._file_marks & {POINT, COMMA}
            why = "which may have decimals or thousands"
            fix = "Remove a thousands mark, or add a 0 after decimals."
            if len(sure) == 1 and not self._typed:
                thousands = maybe_comma if POINT in sure else maybe_point
                if not marks & sure:
                    # Columns often come from different tools, each with its own mark.
                    refuse(thousands, why, fix)
                values = values.copy()
                values[thousands] = np.round(1000 * values[thousands])
                (points if POINT in sure else commas)[maybe_point | maybe_comma] = True
            elif len(sure) != 1 and not marks >= {POINT, COMMA}:
                doubtful = maybe_point if self._semicolons else maybe_comma
                refuse(doubtful, why, fix)
                points, commas = points | maybe_point, commas | maybe_comma
            keep_to_one("mark", [points, commas], "while other cells use the other decimal mark")
        elif POINT in marks:
            self._habits[name, "mark"] = 0
        missing = style == EMPTY if EMPTY in styles else None
        if styles <= {WHOLE, EMPTY} and np.abs(values).max(initial=0) >= EXACT_INTEGERS:
            return _long_integers(text(), Column(values, missing), origin)
        return Column(values, missing)


def _long_integers(cells: Sequence[Any], rounded: Column, origin: Origin) -> Column:
    """Integers that a float would round are read again, if the column holds nothing else."""
    gaps = np.zeros(len(cells), bool) if rounded.missing is None else rounded.missing
    try:
        exact = [None if gap else int(cell) for cell, gap in zip(cells, gaps, strict=True)]
    except ValueError:
        return rounded
    return as_numbers(exact, origin)
