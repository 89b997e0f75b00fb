"""Warnings about odd cells.

A warning reaches the page, which gets forwarded. So it quotes no cell but a true class or a slice.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np

from cutline._columns.labels import Labels
from cutline._columns.text import folded, is_missing_word, lookalikes
from cutline._data.columns import TRUTH, Chunk, Key
from cutline._data.rows import UNKNOWN, Rows
from cutline._data.slicing import MISSING, Slices, date_fields
from cutline._errors import listing, option, quoted

_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])")
_MANY_SLICES = 100


def absent_rows(chunk: Chunk) -> Iterator[str]:
    for key in chunk.keys_for("predictions"):
        if absent := chunk.origins[key].absent:
            yield (
                f"{quoted(key.model)} is absent for {absent:,} of the ids, which count as wrong "
                f"answers. If it was not run on them, pass {option('missing', 'drop')}."
            )


def unknown_labels(data: Rows) -> Iterator[str]:
    if data.truth.ndim > 1 and (unknown := np.count_nonzero(data.truth == UNKNOWN)):
        yield (
            f"{unknown:,} of the {data.truth.size:,} cells of the truth are empty. Each label is "
            "measured on the rows where it is known."
        )


def odd_labels(key: Key, chunk: Chunk, declared: Collection[object]) -> Iterator[str]:
    """Among many classes, `a` and `A` may really differ, and `NA` may be one. Among two, not."""
    column: Labels = chunk.columns[key]
    origin, classes = chunk.origins[key], key.argument != "by"
    what = "classes" if classes else "slices"
    # Anything else that a model says may be free text.
    quotable = set(chunk.columns[TRUTH].values if classes else column.values)
    if alike := lookalikes(column.values):
        pair, how = f"{alike[0]!a} and {alike[1]!a}", "which differ only by case or Unicode form"
        if classes and len({folded(label) for label in column.values}) <= 2:
            rarer = min((column.where({label}) for label in alike), key=np.count_nonzero)
            raise origin.error(rarer, f"holds {pair}, {how}, the rarer", "Spell them the same way.")
        shown = pair if quotable.issuperset(alike) else "two answers"
        yield f"{origin.name} holds {shown}, {how}. They are counted as separate {what}."
    words = [x for x in column.values if is_missing_word(x) and x not in declared]
    if words and classes and len(column.values) > 2:
        shown = listing(words) if quotable.issuperset(words) else "a word for a missing value"
        yield f"{origin.name} holds {shown}, counted as a class. Empty the cell if it is missing."
    dates = (_DATE.match(label) for label in column.values if isinstance(label, str))
    forms = {(len(date[1]) > 2, date[2], len(date[4]) > 2): date.string for date in dates if date}
    if len(forms) > 1:
        shown = f", such as {listing(forms.values(), 3)}" if quotable >= {*forms.values()} else ""
        yield (
            f"{origin.name} writes dates in several ways{shown}. Each spelling is counted as one "
            f"of the {what}."
        )


def many_slices(name: str, slices: Slices) -> Iterator[str]:
    """Measurements and times that were taken as they are."""
    known = [value for value in slices.values if value != MISSING]
    if len(known) <= _MANY_SLICES or slices.ordered:
        return
    advice = f"{quoted(name)} makes {len(slices.values):,} slices. To group them, pass"
    if not any(isinstance(value, str) for value in known):
        yield f"{advice} {option('by', f'{name}:q4')}, or cut points as in {f'{name}:18,40,65'!r}."
    elif all(map(date_fields, known[:_MANY_SLICES])):
        yield f"{advice} {option('by', f'{name}:month')}, or day, week, quarter or year."
