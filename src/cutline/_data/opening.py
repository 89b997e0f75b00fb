"""From `evaluate`'s first argument to a source of columns."""

import os
from typing import Any

from cutline._columns.sources import Source, in_memory
from cutline._data.columns import Arguments, as_list
from cutline._errors import InputError, listing, option


def open_source(data: Any, arguments: Arguments) -> Source | None:
    """A frame or dict, a file, or several files joined by id. None for no data."""
    # In long format, the id matches the rows of models and not of files.
    paths, key = as_list(data), arguments.id if not arguments.long else None
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        given = [n for n in ("sheet", "encoding") if getattr(arguments, n) is not None]
        given += ["id"] * (key is not None and arguments.bins is not None)
        given += ["pair_by_order"] * bool(arguments.pair_by_order)
        if given := given + ["header"] * (not arguments.header):
            raise InputError(f"{given[0]} is for files, but data is not a path. Leave it out.")
        if (source := in_memory(data)) is not None or data is None:
            return source
        raise InputError(
            f"data is a {type(data).__name__}. Pass a file's path or a list of them, a pandas, "
            "Polars or Arrow table, or a dict of columns."
        )
    from cutline._files.joined import Joined
    from cutline._files.opening import open_file

    paths = [os.fspath(path) for path in paths]
    if len(paths) > 1 and arguments.long:
        name = "run_column" if arguments.model_column is None else "model_column"
        raise InputError(f"{option(name)} cannot be used with several files. Join them first.")
    if arguments.pair_by_order and key is not None:
        raise InputError(
            f"{option('id')} and {option('pair_by_order')} both match the rows. Keep one."
        )
    if len(paths) > 1 and key is None and not arguments.pair_by_order:
        raise InputError(
            f"The rows of {listing(paths)} need a column to match them by, as in "
            f"{option('id', 'id')}. They are never paired by their order unless you pass "
            f"{option('pair_by_order', True)}."
        )
    files = [
        open_file(path, arguments.names(), arguments.sheet, arguments.encoding, arguments.header)
        for path in paths
    ]
    if arguments.sheet is not None and all(file.sheet is None for file in files):
        raise InputError(f"sheet is for Excel workbooks, not {listing(paths)}. Leave it out.")
    if len(files) == 1 and (key is None or arguments.bins is None):
        return files[0]
    return Joined(files, paths, key, arguments.missing == "drop")
