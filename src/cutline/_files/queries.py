"""The results of queries, and other rows that are no table of columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from cutline._columns.sources import Memory, in_memory
from cutline._errors import InputError


def from_rows(data: Any) -> Memory | None:
    """The source for a query's result or a list of dicts, which is read whole and once."""
    if hasattr(data, "to_pyarrow") or hasattr(data, "__arrow_c_stream__"):
        return in_memory(pa.table(data.to_pyarrow() if hasattr(data, "to_pyarrow") else data))
    if hasattr(data, "fetchall"):
        # SQLAlchemy's results have keys in the place of a description.
        described = data.keys() if hasattr(data, "keys") else [x[0] for x in data.description or ()]
        if not (names := list(described)):
            raise InputError("The cursor has no result. Execute a query first.")
        if not (rows := data.fetchall()):
            raise InputError("The cursor has no rows. If it was read before, execute it again.")
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names, rows = list(dict.fromkeys(name for row in data for name in row)), data
    else:
        return None

    def column(name: Any) -> list[Any]:
        place = names.index(name)
        return [row.get(name) if isinstance(row, Mapping) else row[place] for row in rows]

    return Memory(names, lambda chosen: {name: column(name) for name in chosen})
