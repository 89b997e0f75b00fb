"""Labels that were written as text."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, as_labels, tidy
from cutline._columns.limits import MAX_CLASSES, MAX_SLICES

Role = Literal["numbers", "classes", "slices", "groups", "ids"]
MOST_LABELS = {"classes": MAX_CLASSES, "slices": MAX_SLICES}
MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>", "\\n")

_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,99}))(?:\.0+|,00?)?")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-[0-9]+)?|[0-9]e-[0-9]+")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,9})?)?")
_BOOLEANS = {"true": True, "false": False}


def folded(text: str) -> str:
    """Without what does not show, or differs only in letter case or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\ufeff", "").casefold().split())


def cleaned_labels(cells: Any, origin: Origin, role: Role) -> Labels:
    """A file's labels, without the spaces around them and in one Unicode form. Empty is missing."""
    codes, values = as_labels(cells, origin, MOST_LABELS.get(role))
    clean = [_cleaned(value) if isinstance(value, str) else value for value in values]
    return Labels(codes, values) if clean == list(values) else tidy(codes, clean)


def _cleaned(text: str) -> str | None:
    text = unicodedata.normalize("NFC", text.strip()).replace("\u00a0", " ")
    if _MOMENT.fullmatch(text):
        # As a frame's timestamps are written: without the zeros that end a time.
        with suppress(ValueError):
            return str(np.datetime_as_string(np.datetime64(text), "auto"))
    return text or None


def is_missing_word(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in MISSING_WORDS


def read_label(text: str) -> Any:
    """The number or boolean that a cell spells, or else the text. `007` and `1.10` stay text."""
    if match := _WHOLE.fullmatch(text):
        return int(match[1])
    if _FRACTION.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return _BOOLEANS.get(text.lower(), text)


def read_labels(columns: Sequence[Labels], two_classes: bool = False) -> list[Labels]:
    """Columns that share classes: as numbers or booleans if every cell is one, else as text.

    `NA` is a missing label among numbers, or beside two classes. Elsewhere it may be a class.
    """
    words = {v for c in columns for v in c.values if is_missing_word(v)}
    rest = {v for c in columns for v in c.values if v is not None} - words
    read = {v: read_label(v) if isinstance(v, str) else v for v in rest}
    if not any(isinstance(value, str) for value in read.values()):
        read |= dict.fromkeys(words) if rest else {}
    else:
        # Among words, 1.0 is still the class 1.
        read = {
            v: str(n) if type(n) is int else v if isinstance(v, str) else str(v)
            for v, n in read.items()
        }
        read |= dict.fromkeys(words) if two_classes and len(rest) == 2 else {}
    return [tidy(column.codes, [read.get(v, v) for v in column.values]) for column in columns]


def match_label(label: Any, labels: Sequence[Any]) -> Any:
    """A label that was typed or is part of a column's name, as `labels` spell it."""
    if not labels or label in labels:
        return label
    if not isinstance(labels[0], str):
        return read_label(label) if isinstance(label, str) else label
    spelling = folded(str(label))
    alike = [known for known in labels if known is not None and folded(str(known)) == spelling]
    return alike[0] if len(alike) == 1 else str(label)


def lookalikes(labels: Sequence[Any]) -> list[Any]:
    """The first labels that differ only by letter case, spacing or Unicode form, if any do."""
    seen: dict[str, Any] = {}
    for label in labels:
        if isinstance(label, str) and (first := seen.setdefault(folded(label), label)) != label:
            return [first, label]
    return []
