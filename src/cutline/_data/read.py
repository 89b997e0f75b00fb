"""From the `data` argument to a `Dataset`, whatever holds the rows."""

from dataclasses import replace
from typing import Any

from cutline._columns.sources import Source
from cutline._data.assembly import load, with_runs
from cutline._data.columns import Arguments
from cutline._data.dataset import Dataset
from cutline._data.engines import Dask, Spark
from cutline._data.multilabel import with_one_truth
from cutline._data.opening import open_source
from cutline._data.slicing import too_many
from cutline._data.stream import DEFAULT_BINS, streamed
from cutline._errors import InputError, option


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
    kind, notes = type(data), list[str]()
    if kind.__name__ == "DataFrame" and kind.__module__.startswith(("dask", "pyspark.sql")):
        bins = DEFAULT_BINS if arguments.bins is None else arguments.bins
        arguments = replace(arguments, bins=bins)
        open_source(None, arguments)  # Refuses the arguments that are for files.
        source: Source | None = (Dask if kind.__module__.startswith("dask") else Spark)(data)
    else:
        source = open_source(data, arguments)
        arguments, notes = with_one_truth(source, arguments)
    found = load(source, arguments) if arguments.bins is None else streamed(source, arguments)
    warnings = notes + found.warnings + too_many(found.by)
    return with_runs(replace(found, warnings=warnings), arguments.runs)
