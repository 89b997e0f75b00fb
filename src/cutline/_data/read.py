"""From the `data` argument to a `Rows`, whatever holds the rows."""

from dataclasses import replace
from typing import Any

from cutline._columns.sources import Source
from cutline._data import conflicts
from cutline._data.assembly import load
from cutline._data.columns import as_list
from cutline._data.labelling import sample_columns
from cutline._data.opening import is_path, open_source
from cutline._data.rows import Rows
from cutline._data.spec import EvaluateSpec, Spec
from cutline._data.streaming.chunks import engine_for
from cutline._data.streaming.stream import streamed
from cutline._errors import InputError, option

DEFAULT_BINS = 65_536


def read(data: Any, spec: Spec) -> Rows:
    """The rows of any `data`: in memory, or as a stream under `bins` or from a cluster."""
    if spec.long and spec.id is None:
        name = "run_column" if spec.model_column is None else "model_column"
        raise InputError(
            f"{option(name)} needs {option('id')}: the column that says which rows are the same "
            "case."
        )
    source: Source | None = engine_for(data)
    if source is not None and spec.bins is None:
        spec = replace(spec, bins=DEFAULT_BINS)
    files = is_path(data)
    facts = {
        conflicts.STREAM: spec.bins is not None,
        conflicts.ENGINE: source is not None,
        conflicts.FILES: files and len(as_list(data)) > 1,
        conflicts.TABLE_ID: spec.id is not None and not (files or spec.long),
        conflicts.COSTS: bool(spec.priced),
        conflicts.BAND: spec.banded,
        "require": isinstance(spec, EvaluateSpec)
        and spec.decision is None
        and spec.gives("require"),
    }
    conflicts.check_conflicts(spec, facts)
    # An engine's frame goes through this too, to be refused the arguments that are for files.
    source = open_source(None if source else data, spec) or source
    if source is None and spec.gives("where"):
        raise InputError(f"{option('where')} names a column, but there is no data.")
    implied = sample_columns(source, spec)
    spec = replace(spec, **implied)
    conflicts.check_conflicts(spec, facts)
    rows = load(source, spec) if spec.bins is None else streamed(source, spec)
    return replace(rows, implied=implied).keeping(list(rows.models))
