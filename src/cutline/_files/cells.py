"""Cells of text become numbers and labels, or an error that says what they are and the fix."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, check_count, tidy
from cutline._columns.numbers import EXACT_INTEGERS, as_numbers
from cutline._columns.text import MISSING_WORDS, MOST_LABELS, Role, cleaned_labels, is_missing_word
from cutline._errors import quoted
from cutline._files.arrow import as_text, concatenated, from_numpy, matches, scalar, to_numpy, where
from cutline._kernels.counting import tally
from cutline._kernels.threads import each
from cutline._types import Array

# How a cell is written. 1.234 and 1,234 could each be a fraction or a thousand and more.
WHOLE, POINT, COMMA, MAYBE_POINT, MAYBE_COMMA, EMPTY, BAD = range(7)
PERCENT = 8

_CELLS_AT_ONCE = 1 << 17
_SPACES = " \t\r\n\u00a0\u202f"
_PLAIN = r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)|[-+]nan"
_MISSING = "(?i)|" + "|".join(map(re.escape, MISSING_WORDS))
_FIRST_DIGITS = r"[-+]?[1-9]\d{0,2}"
# What can only be thousands, by the mark that parts them.
_THOUSANDS = {
    ",": _FIRST_DIGITS + r"((,\d{3}){2,}|(,\d{3})+\.\d+)",
    ".": _FIRST_DIGITS + r"((\.\d{3}){2,}|(\.\d{3})+,\d+)",
    " \u00a0\u202f": _FIRST_DIGITS + "([ \u00a0\u202f]\\d{3})+([.,]\\d+)?",
}
# How `numpy.savetxt` writes every number, 0 and 1 included.
_SAVETXT = re.compile(r"-?\d\.\d{6,}e\+[01]\d")


def parse_numbers(columns: list[pa.Array]) -> list[tuple[Array, Array]]:
    """For each column of text, its cells' values and how each is written."""
    if not columns:
        return []
    # As one long column, so that thousands of short ones take no longer.
    cells = pa.concat_arrays(columns)
    starts = range(0, max(len(cells), 1), _CELLS_AT_ONCE)
    parts = each(lambda start: _parsed(cells.slice(start, _CELLS_AT_ONCE)), starts, len(cells))
    values, styles = map(np.concatenate, zip(*parts, strict=True))
    return list(zip(np.split(values, len(columns)), np.split(styles, len(columns)), strict=True))


def _parsed(cells: pa.Array) -> tuple[Array, Array]:
    text = pc.utf8_trim(cells, _SPACES)
    values, plain = _plain_numbers(text)
    point = to_numpy(pc.find_substring(text, "."))
    style = np.where(point >= 0, np.uint8(POINT), np.uint8(WHOLE))
    # Patterns are slow, so they see only the cells that need them.
    short = (point > 0) & (to_numpy(pc.binary_length(text)) - point == 4) & (np.abs(values) >= 1)
    doubtful = matches(text.filter(from_numpy(short)), _FIRST_DIGITS + r"\.\d{3}")
    style[short] = np.where(doubtful, MAYBE_POINT, POINT)
    if not plain.all():
        values = values.copy()
        values[~plain], style[~plain] = _marked_numbers(text.filter(from_numpy(~plain)))
    return values, style


def _plain_numbers(text: pa.Array) -> tuple[Array, Array]:
    """The values, and which cells are numbers as a program writes them. The others are 0."""
    with suppress(pa.ArrowInvalid):
        # A cast that fails is slow, so a few cells try it first.
        text[:100].cast(pa.float64())
        values = to_numpy(text.cast(pa.float64()))
        if not np.isnan(values).any():
            return values, to_numpy(text.is_valid())
    plain = matches(text, _PLAIN)
    return to_numpy(where(plain, text).cast(pa.float64())), plain


def _marked_numbers(text: pa.Array) -> tuple[Array, Array]:
    """Cells with a comma, thousands or a percent sign, and those that are no number."""
    percent = to_numpy(pc.ends_with(text, "%"))
    bare = pc.replace_substring(pc.utf8_rtrim(text, _SPACES + "%"), "\u2212", "-")
    digits = bare
    grouped = {marks: matches(bare, pattern) for marks, pattern in _THOUSANDS.items()}
    for marks, rows in grouped.items():
        if rows.any():
            digits = where(rows, pc.replace_substring_regex(bare, f"[{marks}]", ""), digits)
    digits = pc.replace_substring(digits, ",", ".")
    # An exponent, since dividing by 100 would round a second time.
    values, valid = _plain_numbers(where(percent, concatenated(digits, "e-2"), digits))
    styles = {
        MAYBE_COMMA: matches(bare, _FIRST_DIGITS + r",\d{3}") & ~percent,
        COMMA: grouped["."] | (to_numpy(pc.match_substring(bare, ",")) & ~grouped[","]),
        POINT: to_numpy(pc.match_substring(bare, ".")),
    }
    style = np.select(list(styles.values()), list(styles), WHOLE) + PERCENT * percent
    invalid = text.filter(from_numpy(~valid))
    style[~valid] = np.where(to_numpy(invalid.is_null()) | matches(invalid, _MISSING), EMPTY, BAD)
    return values, style


class Numbers:
    """Reads one file's columns of numbers, remembering how each has been written so far.

    A `typed` file stores numbers, so its points are decimal and say nothing of its text's commas.
    """

    def __init__(self, *, typed: bool, semicolons: bool):
        self._typed, self._semicolons = typed, semicolons
        self._styles: dict[Any, set[int]] = {}
        self._file_marks: set[int] = set()
        self._habits: dict[tuple[Any, str], int] = {}

    def read(self, texts: dict[str, pa.Array], origins: dict[str, Origin]) -> dict[str, Column]:
        parsed = dict(zip(texts, parse_numbers(list(texts.values())), strict=True))
        for name, (_, style) in parsed.items():
            # Most cells are written as the first is.
            others = np.append(style[:1], style[style != style[:1]])
            styles = np.flatnonzero(tally(others, None, 2 * PERCENT))
            self._styles.setdefault(name, set()).update(styles.tolist())
            self._file_marks.update((styles % PERCENT).tolist())
        return {x: self._column(x, *parsed[x], origins[x], texts[x]) for x in texts}

    def _column(self, name: str, values: Array, style: Array, origin: Origin, text: Any) -> Column:
        styles = self._styles[name]
        marks = {written % PERCENT for written in styles}

        def refuse(bad: Array, why: str, fix: str) -> None:
            if bad.any():
                cell = text[bad.argmax()].as_py().strip().lstrip("\ufeff")
                if cell == str(name).strip():
                    why, fix = "a repeated header", "Delete that line."
                raise origin.error(bad, f"holds {quoted(cell)}, {why},", fix)

        if BAD in styles:
            bad = style == BAD
            cell = text[bad.argmax()].as_py().strip()
            refuse(bad, *_not_a_number(name, cell, throughout=styles <= {BAD, EMPTY}))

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
            # Integers that a float would round are read again, if the column holds nothing else.
            digits = pc.utf8_trim(where(style == WHOLE, text), _SPACES)
            if matches(digits.drop_null(), r"[-+]?\d{1,300}").all():
                return as_numbers([x and int(x) for x in digits.to_pylist()], origin)
        return Column(values, missing)


def _nested(cell: Any) -> Any:
    """The list or dict that a cell spells, as JSON or as Python prints it; or else None."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return value if isinstance(value := parse(cell), list | dict) else None
    return None


def _part(name: Any, value: Any, number: bool) -> str:
    """How to name the likeliest part of a nested value."""
    if isinstance(value, list):
        last = int(len(value) > 1)
        return _part(f"{name}[{last}]", value[last] if value else None, number)
    if isinstance(value, dict) and value:
        fitting = [key for key in value if isinstance(value[key], str) != number] or list(value)
        key = fitting[-1 if number else 0]
        return _part(f"{name}.{key}", value[key], number)
    return str(name)


def _not_a_number(name: Any, cell: str, throughout: bool) -> tuple[str, str]:
    """What is wrong with a cell, and the fix. `throughout` if no cell near it is a number."""
    value = _nested(cell) or ([0, 0] if re.match(r"(array\(|tensor\()?\[.*\d[, ]", cell) else None)
    if value:
        kind = "a list" if isinstance(value, list) else "an object"
        part = quoted(_part(name, value, True))
        return f"which is {kind} and not a number", f"Name one part of it, as in {part}."
    if limit := re.fullmatch(r"([<>≤≥])=?\s*([-+.,\d]+\s*%?)", cell):
        side = "below" if limit[1] in "<≤" else "above"
        fix = f"Write one number {side} {limit[2]} in all such cells, so that they keep their rank."
        return "which is a limit and not a number", fix
    if wrapper := re.match(r"([\w.]+)\(\[?[-+.\d]", cell):
        fix = "Save plain numbers, by calling .item() or .tolist() before writing the file."
        return f"a number wrapped as {wrapper[1]}(...)", fix
    if not throughout:
        return "which is not a number", "Correct or empty those cells."
    if re.search(r"\d", cell):
        return "which is not a number", "Save the column as bare numbers, without units or words."
    fix = "If the column holds ordered levels, code the levels as numbers, such as 1, 2 and 3."
    return "which is not a number", f"{fix} If it holds predicted labels, pass it as a prediction."


def readable(column: pa.Array) -> pa.Array:
    """Any column as text, with a missing cell empty and a time on its own zone's clock."""
    if pa.types.is_temporal(column.type):
        # Dates are slow to write, so only the distinct ones are.
        local = pc.local_timestamp(column) if pa.types.is_timestamp(column.type) else column
        column = local.dictionary_encode()
    return as_text(column).fill_null(scalar(""))


def text_labels(name: Any, column: pa.Array, origin: Origin, role: Role) -> Labels:
    """A column's labels. An object or a list is never one."""
    encoded = readable(column).dictionary_encode()
    texts = encoded.dictionary
    check_count(len(texts), origin, MOST_LABELS.get(role))
    codes = to_numpy(encoded.indices).astype(np.uint8 if len(texts) < 256 else np.int32)
    codes, values = labels = cleaned_labels(tidy(codes, texts.to_pylist()), origin, role)
    if role == "groups":
        return labels
    words = [value for value in values if isinstance(value, str) and not is_missing_word(value)]
    nested = {word: value for word in words if (value := _nested(word)) is not None}
    # One such as [0, 5] may be a band, beside (5, 10].
    lists = role == "classes" and len(nested) == len(words)
    if bad := {word for word, value in nested.items() if lists or isinstance(value, dict)}:
        rows = labels.where(bad)
        word = values[codes[rows.argmax()]]
        part = quoted(_part(name, nested[word], False))
        fix = f"Name one part of it, as in {part}."
        raise origin.error(rows, f"holds {quoted(word)}, which is not one label,", fix)
    if words and all(map(_SAVETXT.fullmatch, words)):
        plain = {word: repr(float(word)) for word in words}
        return tidy(codes, [plain.get(value, value) for value in values])
    return labels
