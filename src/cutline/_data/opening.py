"""From `evaluate`'s first argument to a source, and from a source to the columns asked of it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from cutline._columns.arrays import Origin, check_indexes, check_lengths
from cutline._columns.labels import as_labels
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import Source, in_memory
from cutline._columns.text import MOST_LABELS, Role, cleaned_labels
from cutline._data.columns import STRATUM, Chunk, Key, as_list
from cutline._data.parts import Part, is_name, parsed_cells, picked, spread
from cutline._data.slicing import as_days
from cutline._data.spec import Spec
from cutline._errors import InputError, listing, option
from cutline._types import Label

Request = tuple[Any, Role]


def is_path(data: Any) -> bool:
    """One, or a list of them."""
    paths = as_list(data)
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def open_source(data: Any, spec: Spec) -> Source | None:
    """A frame or dict, a file, or several files joined by id. None for no data."""
    if is_path(data):
        return _open_files(list(map(os.fspath, as_list(data))), spec)
    for name in ("sheet", "encoding", "pair_by_order", "header"):
        if bool(getattr(spec, name)) != bool(getattr(Spec, name)):
            raise InputError(f"{name} is for files, but data is not a path. Leave it out.")
    if (source := in_memory(data)) is not None or data is None:
        return source
    raise InputError(
        f"data is a {type(data).__name__}. Pass a file's path or a list of them, a pandas, "
        "Polars or Arrow table, or a dict of columns."
    )


def _open_files(paths: Sequence[str], spec: Spec) -> Source:
    from cutline._files.joined import Joined
    from cutline._files.opening import open_file

    # In long format, the id matches the rows of models and not of files.
    key = None if spec.long else spec.id
    if spec.pair_by_order and key is not None:
        raise InputError(
            f"{option('id')} and {option('pair_by_order')} both match the rows. Keep one."
        )
    if len(paths) > 1 and key is None and not spec.pair_by_order:
        raise InputError(
            f"The rows of {listing(paths)} need a column to match them by, as in "
            f"{option('id', 'id')}. They are never paired by their order unless you pass "
            f"{option('pair_by_order', True)}."
        )
    files = [
        open_file(path, spec.names(), spec.sheet, spec.encoding, spec.header) for path in paths
    ]
    if spec.sheet is not None and all(file.sheet is None for file in files):
        raise InputError(f"sheet is for Excel workbooks, not {listing(paths)}. Leave it out.")
    # A join refuses an id that repeats, which under bins could not be made a cluster.
    if len(files) == 1 and (key is None or spec.bins is None):
        return files[0]
    partial, few = [], spec.partly_labelled or any(file.has(STRATUM) for file in files)
    if few or spec.missing == "drop":
        labels = [STRATUM, *as_list(spec.truth), *as_list(spec.correct)]
        partial = [f for f in files if any(isinstance(n, str) and f.has(n) for n in labels)]
    return Joined(files, paths, key, spec.missing == "drop", partial[len(partial) == len(files) :])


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
    parsed = lru_cache(1)(lambda request: parsed_cells(fetched[request][0]))
    for key, name in wanted.items():
        value, origin = fetched[_request(key, name)] if is_name(name) else (name, Origin(str(key)))
        given[origin.name] = value
        path = name.path if isinstance(name, Part) else ()
        if key.argument == "probabilities" and key.label is None:
            columns = spread(value, path, origin)
            for step, label in zip(columns, _classes(list(columns), declared, origin), strict=True):
                part = str(Part(name.column, (*path, step))) if isinstance(name, Part) else None
                chunk.columns[key._replace(label=label)] = columns[step]
                chunk.origins[key._replace(label=label)] = origin._replace(part=part)
            continue
        if path:
            cells = parsed(_request(key, name)) if textual and uses[name.column] > 4 else value
            value = picked(cells, path, origin, name.among)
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
