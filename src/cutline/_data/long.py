"""Long format: a row for each id and model becomes a row for each id."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels
from cutline._columns.limits import MAX_MODELS, check_limit, check_memory
from cutline._data.columns import ID, MODEL, MODEL_ARGUMENTS, RUN, Chunk, Key
from cutline._errors import InputError, option, quoted
from cutline._types import Array


def widened(chunk: Chunk, names: Sequence[Any], missing: str) -> Chunk:
    """`names` are the models of the whole table, if the chunk is only some of its ids."""
    columns, origins = chunk
    for key in {ID, MODEL, RUN} & set(columns):
        if (gaps := columns[key].gaps()) is not None:
            raise origins[key].error(gaps, "has a missing value", "Give every row one.")
    ids = columns[ID]
    owners, models = _models(chunk, names)
    where = _rows_by_model_and_id(chunk, owners, models, missing)
    first = np.where(where < 0, chunk.rows, where).min(axis=0, initial=chunk.rows)
    wide = Chunk({ID: ids.take(first)}, {ID: _origin(origins[ID].name, origins[ID], first, ids)})
    for key in (key for key in columns if key not in (ID, MODEL, RUN)):
        column, origin = columns[key], origins[key]
        if key.argument in (*MODEL_ARGUMENTS, "probability_of"):
            for model, rows in zip(models, where, strict=True):
                name = model.name if MODEL in columns else key.name
                of_model = key._replace(name=name, run=model.run)
                title = f"{origin.name} for {quoted(of_model.model)}"
                wide.columns[of_model] = _taken(column, rows)
                wide.origins[of_model] = _origin(title, origin, rows, ids)
        else:
            if (differs := _differs(column, first[ids.codes])).any():
                case = quoted(ids.values[ids.codes[differs.argmax()]])
                fix = "Give all the rows of one id the same value."
                raise origin.error(differs, f"differs between the rows of the id {case},", fix)
            wide.columns[key] = column.take(first)
            wide.origins[key] = _origin(origin.name, origin, first, ids)
    return wide


def _models(chunk: Chunk, names: Sequence[Any]) -> tuple[Array, list[Key]]:
    """Each row's model, and the models: one for each pair of a name and a run that occurs."""
    named = chunk.columns.get(MODEL) or Labels(np.zeros(chunk.rows, np.int32), ("",))
    names = names or named.values or [""]
    if (runs := chunk.columns.get(RUN)) is None or not chunk.rows:
        return named.coded_as(names), [Key("", str(name)) for name in names]
    pairs = runs.codes + len(runs.values) * named.codes.astype(np.int64)
    pairs, owners = np.unique(pairs, return_inverse=True)
    places = (divmod(pair, len(runs.values)) for pair in pairs.tolist())
    return owners, [Key("", str(names[m]), run=str(runs.values[r])) for m, r in places]


def _rows_by_model_and_id(chunk: Chunk, owners: Array, models: list[Key], missing: str) -> Array:
    """With -1 where there is none."""
    ids, origin = chunk.columns[ID], chunk.origins.get(MODEL) or chunk.origins[RUN]
    check_limit(len(models), MAX_MODELS, f"{origin.name} makes {{}} models", "Keep fewer.")
    check_memory(50.0 * len(models) * len(ids.values), "Every id for every model", "Keep fewer.")
    rows, where = np.arange(chunk.rows), np.full((len(models), len(ids.values)), -1)
    where[owners[::-1], ids.codes[::-1]] = rows[::-1]
    if (again := where[owners, ids.codes] != rows).any():
        case, model = ids.values[ids.codes[again.argmax()]], models[owners[again.argmax()]].model
        problem = f"repeats the id {quoted(case)} for the model {quoted(model)}"
        fix = (
            "Keep one row for each id and model, name a column that tells the cases apart or, for "
            f"seeds or repeats, pass {option('run_column')}."
        )
        raise chunk.origins[ID].error(again, problem, fix)
    if missing == "error" and (absent := np.argwhere(where < 0)).size:
        raise InputError(
            f"The model {quoted(models[absent[0, 0]].model)} has no row for the id "
            f"{quoted(ids.values[absent[0, 1]])} ({len(absent):,} of {where.size:,} pairs are "
            f"absent). Add them, or pass {option('missing', 'drop')} to leave those ids out for "
            "all models."
        )
    return where


def _origin(name: str, origin: Origin, rows: Array, ids: Labels) -> Origin:
    def place(at: int) -> str:
        row = int(rows[at])
        return f"the absent id {quoted(ids.values[at])}" if row < 0 else origin.place(row)

    return Origin(name, place)


def _taken(column: Labels | Column, rows: Array) -> Labels | Column:
    """Row -1 is missing."""
    if isinstance(column, Labels):
        codes = np.append(column.codes, len(column.values)).astype(np.int32)
        return Labels(codes, (*column.values, None)).take(rows)
    values, missing = column.take(rows)
    return Column(values, (rows < 0) | (False if missing is None else missing))


def _differs(column: Labels | Column, rows: Array) -> Array:
    values = column.codes if isinstance(column, Labels) else column.floats()
    return np.asarray((values != values[rows]) & ~(np.isnan(values) & np.isnan(values[rows])))
