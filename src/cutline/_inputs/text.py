"""Labels that were written as text."""

import re
from collections.abc import Sequence
from typing import Any

from cutline._inputs.labels import Labels, tidy

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,99}))(?:\.0+)?")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-[0-9]+)?|[0-9]e-[0-9]+")
_BOOLEANS = {"true": True, "false": False}


def read_label(text: str) -> Any:
    """The number or boolean that a cell spells, or else the text. `007` and `1.10` stay text."""
    if match := _WHOLE.fullmatch(text):
        return int(match[1])
    if _FRACTION.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return _BOOLEANS.get(text.lower(), text)


def read_labels(columns: Sequence[Labels]) -> list[Labels]:
    """Columns that share classes: as numbers or booleans if every cell is one, else as text."""
    read = [[read_label(v) if isinstance(v, str) else v for v in c.values] for c in columns]
    if any(isinstance(value, str) for values in read for value in values):
        return list(columns)
    return [tidy(column.codes, values) for column, values in zip(columns, read, strict=True)]


def match_label(label: Any, labels: Sequence[Any]) -> Any:
    """A label that was typed or is part of a column's name, in the kind that `labels` have."""
    if not labels or isinstance(label, str) == isinstance(labels[0], str):
        return label
    return read_label(label) if isinstance(label, str) else str(label)
