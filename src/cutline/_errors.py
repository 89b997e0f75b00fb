"""The error and the warning that users see, and the phrases that their messages share."""

import shlex
import sys
import warnings
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from types import FrameType


class InputError(ValueError):
    """Bad input. The message names the input, the place and the fix.

    >>> import cutline
    >>> cutline.Confusion.from_labels([1, 0, 1], [1])
    Traceback (most recent call last):
    cutline.InputError: y_true has 3 rows but y_pred has 1. Give one value for each row.
    """

    __module__ = "cutline"


class CutlineWarning(UserWarning):
    """A value is undefined, or the input looks like a mistake.

    >>> import warnings, cutline
    >>> with warnings.catch_warnings(action="ignore", category=cutline.CutlineWarning):
    ...     cutline.Ranking.from_scores([1, 1], [0.2, 0.7]).metric("roc_auc")
    nan
    """

    __module__ = "cutline"


def warn(message: str, category: type[Warning] = CutlineWarning) -> None:
    """Warn at the line of the user's code that called into cutline."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("cutline."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


FLAGS: dict[str, str] = {}
"""While the command runs, the flag of each argument."""


def option(name: str, value: object = ...) -> str:
    """An argument as this user would write it: `missing='drop'`, or `--missing drop`."""
    if name not in FLAGS:
        return name if value is ... else f"{name}={quoted(value)}"
    if value is ... or isinstance(value, bool):
        return FLAGS[name]
    if isinstance(value, Mapping):
        value = [f"{old}={'' if new is None else new}" for old, new in value.items()]
    words = [shlex.quote(str(each)) for each in (value if isinstance(value, list) else [value])]
    return " ".join(FLAGS[name] + ("=" if word.startswith("-") else " ") + word for word in words)


def quoted(value: object) -> str:
    """A user's value for a message: control characters escaped, and cut when very long."""
    text = repr(str(value) if isinstance(value, str) else value)
    return text if len(text) <= 80 else f"{text[:70]}... ({len(text):,} characters)"


def listing(values: Collection[object], most: int = 8) -> str:
    """Users' values as a phrase: `'a', 'b' and 3 more`."""
    words = [quoted(value) for value in islice(values, most)]
    if len(values) > most:
        words.append(f"{len(values) - most:,} more")
    return joined(words) or "nothing"


def joined(words: Iterable[str]) -> str:
    """`a, b and c`."""
    *rest, last = list(words) or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def suggestion(name: object, known: Collection[object]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them."""
    from difflib import get_close_matches

    folded = {str(each).casefold(): each for each in known}
    near = [folded[each] for each in get_close_matches(str(name).casefold(), folded, cutoff=0.5)]
    if near:
        return f"Did you mean {' or '.join(map(quoted, near))}?"
    return f"Choose from {listing(known, 30)}."


class Doubt(str):
    """A warning that the columns may have been misread. A reader meets it before the verdict."""

    __slots__ = ()
