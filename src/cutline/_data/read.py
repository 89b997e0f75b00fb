"""From the `data` argument to a `Dataset`, whatever holds the rows."""

from dataclasses import replace
from typing import Any

from cutline._columns.sources import Source
from cutline._data.assembly import load
from cutline._data.chunks import engine_for
from cutline._data.columns import Arguments
from cutline._data.dataset import Dataset
from cutline._data.opening import open_source
from cutline._data.streaming.stream import streamed
from cutline._errors import InputError, option

DEFAULT_BINS = 65_536


def read(data: Any, arguments: Arguments) -> Dataset:
    """The rows of any `data`: in memory, or as a stream under `bins` or from a cluster."""
    if arguments.missing not in ("error", "drop", "wrong"):
        raise InputError(f"missing is {arguments.missing!r}. Use 'error', 'drop' or 'wrong'.")
    if arguments.long and arguments.id is None:
        name = "run_column" if arguments.model_column is None else "model_column"
        raise InputError(
            f"{option(name)} needs {option('id')}: the column that says which rows are the same "
            "case."
        )
    source: Source | None = engine_for(data)
    if source is not None and arguments.bins is None:
        arguments = replace(arguments, bins=DEFAULT_BINS)
    # An engine's frame goes through this too, to be refused the arguments that are for files.
    source = open_source(None if source else data, arguments) or source
    rows = load(source, arguments) if arguments.bins is None else streamed(source, arguments)
    return rows.keeping(list(rows.entrants))
