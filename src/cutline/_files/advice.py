"""Cells that are not what was asked for: what they are, and a fix that works."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, tidy
from cutline._columns.text import Role, cleaned_labels, is_missing_word
from cutline._errors import quoted

# How `numpy.savetxt` writes every number, 0 and 1 included.
_SAVETXT = re.compile(r"-?\d\.\d{6,}e\+[01]\d")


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


def not_a_number(name: Any, cell: str, throughout: bool) -> tuple[str, str]:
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


def labels_of(name: Any, cells: Any, origin: Origin, role: Role) -> Labels:
    """A column's labels. An object or a list is never one."""
    codes, values = labels = cleaned_labels(cells, origin, role)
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
