"""Warnings about columns that may not be what they are taken for.

A warning reaches the page, which gets forwarded. So it quotes no cell but a true class or a slice.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.sources import Source
from cutline._columns.text import folded, is_missing_word, lookalikes
from cutline._data.columns import CLUSTERS, ID, TRUTH, Chunk, Key
from cutline._data.parts import Part, is_name, parsed, picked
from cutline._data.reading import Reading
from cutline._data.slicing import MISSING, Slices, date_fields
from cutline._errors import InputError, listing, option, quoted

_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])")
_PREDICTED = re.compile(r"pred|label|class|hat", re.IGNORECASE)
_MANY_SLICES = 100


def _top_values(source: Source, names: list[Any]) -> dict[Any, Counter[str]]:
    """Of columns that were not asked for, so that whatever they hold must not stop anything."""
    with suppress(InputError, TypeError, LookupError):
        tops = zip(names, source.top(list(map(source.find, names))) if names else (), strict=True)
        return {n: Counter(str(c) for c in map(parsed, top) if c is not None) for n, top in tops}
    return {}


def repeated_ids(source: Source | None, chunk: Chunk) -> Iterator[str]:
    """A column named `id` that was not asked for is judged by its first rows."""
    if source is None or CLUSTERS in chunk.columns or ID in chunk.columns or not source.has("id"):
        return
    if any(len(seen) < seen.total() for seen in _top_values(source, ["id"]).values()):
        yield (
            f"The column {quoted(source.find('id'))} repeats its values, yet every row counts as "
            "independent. That can make intervals too narrow and p-values too small. Pass that "
            f"column as {option('clusters')} or, if the rows are seeds or repeats of a model, pass "
            f"{option('id')} and {option('run_column')}."
        )


def odd_labels(key: Key, chunk: Chunk) -> Iterator[str]:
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
    words = list(filter(is_missing_word, column.values))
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


def confidences(
    source: Source | None, chunk: Chunk, reading: Reading, negated: Collection[str]
) -> Iterator[str]:
    """PyCaret and Hugging Face save the probability of the predicted class as the score."""
    if source is None:
        return
    doubted: dict[Key, list[str]] = {}
    for key in chunk.keys_for("scores"):
        scores = chunk.columns[key].values
        plain = key.model not in negated and key.predicted not in chunk.columns
        if plain and scores.min(initial=1) >= 0.5 and scores.max(initial=1) <= 1:
            doubted.setdefault(reading.asked(key), []).append(key.model)
    for key, models in doubted.items():
        column = reading.wanted[key]
        if is_name(column) and (beside := _predicted_labels(source, column, reading.wanted)):
            yield (
                f"No score of {listing(models)} is under 0.5, and {quoted(beside)} looks like "
                "predicted labels. If the score is the probability of the predicted class, these "
                f"results are wrong: pass {option('probability_of', {key.name: beside})}."
            )


def _predicted_labels(source: Source, score: Any, wanted: Mapping[Key, Any]) -> str | None:
    """A column beside the score, or a field beside it, with a likely name and two values."""
    if isinstance(score, Part):
        holders = picked(source.top([score.column])[0], score.path[:-1], Origin(str(score)))
        cell = next(filter(None, holders), None)
        for field in filter(_PREDICTED.search, map(str, cell if isinstance(cell, dict) else ())):
            return str(Part(score.column, (*score.path[:-1], field)))
    others = [v for k, v in wanted.items() if is_name(v) and k.argument != "predictions"]
    said = [v for k, v in wanted.items() if is_name(v) and k.argument == "predictions"]
    names = [n for n in source.names if n in said or _PREDICTED.search(str(n))]
    names = [n for n in names[:100] if n not in others and list(source.names).count(n) == 1]
    # Among several files, the score's own comes first.
    file = str(score).rpartition(":")[0]
    names.sort(key=lambda n: (str(n).rpartition(":")[0] != file, "pred" not in str(n).lower()))
    tops = _top_values(source, names)
    return next((str(name) for name in tops if 0 < len(tops[name]) <= 2), None)
