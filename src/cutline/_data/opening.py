"""From `evaluate`'s first argument to a source."""

import glob
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.sources import Source, in_memory
from cutline._columns.text import folded
from cutline._data.columns import STRATUM, as_list
from cutline._data.parts import Part, located, picked
from cutline._data.spec import Spec
from cutline._data.where import Filtered, Where
from cutline._errors import InputError, listing, option, quoted
from cutline._types import Array


def is_path(data: Any) -> bool:
    """One, or a list of them."""
    paths = as_list(data)
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def open_source(data: Any, spec: Spec) -> Source | None:
    """A table, a file, or several files joined by id, with its `where`. None for no data."""
    if is_path(data):
        return kept_to(_open_files(list(map(os.fspath, as_list(data))), spec), spec.where)
    for name in ("sheet", "encoding", "pair_by_order", "header"):
        if bool(getattr(spec, name)) != bool(getattr(Spec, name)):
            raise InputError(f"{name} is for files, but data is not a path. Leave it out.")
    if data is None:
        return None
    if (source := in_memory(data)) is None:
        from cutline._files.queries import from_rows

        source = from_rows(data)
    if source is None:
        raise InputError(
            f"data is a {type(data).__name__}. Pass a file's path or a list of them, a table such "
            "as a pandas frame, a query's cursor, a dict of columns or a list of dicts."
        )
    return kept_to(source, spec.where)


def kept_to(source: Source, conditions: Any) -> Source:
    """A file leaves the other rows out before it reads them, so whatever they hold is harmless."""
    if not as_list(conditions):
        return source
    if not hasattr(source, "where"):
        return Filtered(source, Where(conditions, source))
    source.where = Where(conditions, source)
    return source


def _ids(file: Source, key: str) -> tuple[str, Callable[[Array, Origin], Array]]:
    """The column that holds a file's ids, and how to get them from its cells."""
    if not isinstance(part := located(file, key), Part):
        return part, lambda cells, _: cells

    def as_texts(cells: Array, origin: Origin) -> Array:
        return np.array(["" if x is None else str(x) for x in picked(cells, part, origin)], object)

    return part.column, as_texts


def _open_files(paths: Sequence[str], spec: Spec) -> Source:
    from cutline._files.joined import Joined
    from cutline._files.opening import open_file

    # In long format, the id matches the rows of models and not of files.
    key = None if spec.long else spec.id
    if spec.pair_by_order and key is not None:
        raise InputError(
            f"{option('id')} and {option('pair_by_order')} both match the rows. Keep one."
        )
    # A sheet's name is for the workbooks that have it, as long as one does.
    strict = len(paths) == 1
    files = [
        open_file(x, spec.names(), spec.sheet, spec.encoding, spec.header, strict) for x in paths
    ]
    if spec.sheet is not None and all(
        folded(file.sheet or "") != folded(str(spec.sheet)) for file in files
    ):
        if all(file.sheet is None for file in files):
            raise InputError(f"sheet is for Excel workbooks, not {listing(paths)}. Leave it out.")
        raise InputError(f"None of {listing(paths)} has a sheet {quoted(spec.sheet)}.")
    if len(paths) > 1 and key is None and not spec.pair_by_order:
        parts = ""
        if all(file.names == files[0].names for file in files):
            pattern = glob.escape(os.path.commonprefix(list(paths))) + "*"  # noqa: RUF071
            how = f"as in {pattern!r}" if set(glob.glob(pattern)) == set(paths) else "in quotes"
            parts = f" If they are parts of one table, name their folder or a pattern, {how}."
        raise InputError(
            f"The rows of {listing(paths)} need a column to match them by, as in "
            f"{option('id', 'id')}. They are never paired by their order unless you pass "
            f"{option('pair_by_order', True)}.{parts}"
        )
    # A join refuses an id that repeats, which under bins could not be made a cluster.
    if len(files) == 1 and (key is None or spec.bins is None):
        return files[0]
    labels = [STRATUM, *as_list(spec.truth), *as_list(spec.correct)]
    few = spec.partly_labelled or spec.missing == "drop" or any(f.has(STRATUM) for f in files)
    partial = [f for f in files if few and any(isinstance(n, str) and f.has(n) for n in labels)]
    keys = None if key is None else [_ids(file, key) for file in files]
    # One file must have all the ids.
    partial = partial[1:] if len(partial) == len(files) else partial
    return Joined(files, paths, keys, spec.missing == "drop", partial)
