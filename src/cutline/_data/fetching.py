"""From a source to the columns that are asked of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from cutline._columns.arrays import Origin, check_indexes, check_lengths
from cutline._columns.labels import as_labels
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import Source
from cutline._columns.text import MOST_LABELS, Role, cleaned_labels
from cutline._data.columns import Chunk, Key
from cutline._data.parts import Part, is_name, parsed_cells, picked, spread
from cutline._data.slicing import as_days
from cutline._errors import InputError, listing, option
from cutline._types import Label

Request = tuple[Any, Role]


def _request(key: Key, name: Any) -> Request:
    return (name.column, "ids") if isinstance(name, Part) else (name, key.role)


def requests(wanted: Mapping[Key, Any]) -> list[Request]:
    """What to fetch from the source, each once."""
    return list(dict.fromkeys(_request(k, name) for k, name in wanted.items() if is_name(name)))


def read_columns(
    source: Source | None, wanted: Mapping[Key, Any], declared: Sequence[Label] = ()
) -> Chunk:
    """Each column as `Labels` or a `Column` of numbers. Gaps are still there, and text is text."""
    asked, fetched = requests(wanted), {}
    if source is not None and asked:
        fetched = dict(zip(asked, zip(*source.fetch(asked), strict=True), strict=True))
    textual = source is not None and source.textual
    chunk, given = Chunk({}, {}), {}
    # Parsed cells take much memory, so they are kept only for text that gives many parts.
    uses = Counter(name.column for name in wanted.values() if isinstance(name, Part))
    parsed = lru_cache(1)(lambda request: list(parsed_cells(fetched[request][0])))
    for key, name in wanted.items():
        value, origin = fetched[_request(key, name)] if is_name(name) else (name, Origin(str(key)))
        given[origin.name] = value
        path = name.path if isinstance(name, Part) else ()
        if key.argument == "probabilities" and key.label is None:
            columns = spread(value, path, origin)
            for step, label in zip(columns, _classes(list(columns), declared, origin), strict=True):
                part = str(name.at(step)) if isinstance(name, Part) else None
                chunk.columns[key._replace(label=label)] = columns[step]
                chunk.origins[key._replace(label=label)] = origin._replace(part=part)
            continue
        if path:
            cells = parsed(_request(key, name)) if textual and uses[name.column] > 4 else value
            value = picked(cells, name, origin)
            title = origin.name.replace(repr(name.column), repr(str(name)), 1)
            origin = origin._replace(name=title)
        if key.role == "numbers":
            chunk.columns[key] = as_numbers(value, origin, ordinal=key.argument == "scores")
        elif key.argument == "dates":
            chunk.columns[key] = as_days(value, origin)
        elif path and textual:
            chunk.columns[key] = cleaned_labels(value, origin, key.role)
        else:
            chunk.columns[key] = as_labels(value, origin, MOST_LABELS.get(key.role))
        chunk.origins[key] = origin
    check_lengths({chunk.origins[k].name: len(column[0]) for k, column in chunk.columns.items()})
    check_indexes(given)
    return chunk


def _classes(steps: Sequence[Any], declared: Sequence[Label], origin: Origin) -> Sequence[Any]:
    """An object's fields name their classes. A list's positions are those declared, if any are."""
    if not declared or 0 not in steps:
        return steps
    if len(declared) != len(steps):
        raise InputError(
            f"{origin.name} has {len(steps):,} probabilities in each row, but {option('labels')} "
            f"lists {len(declared):,} classes, {listing(declared)}. List each one, in order."
        )
    return declared
