"""Long format: a row for each id and model becomes a row for each id."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels
from cutline._columns.limits import MAX_MODELS, check_limit, check_memory
from cutline._data.columns import ID, MODEL, MODEL_ARGUMENTS, RUN, Chunk, Key
from cutline._data.runs import Run
from cutline._errors import InputError, option, quoted
from cutline._types import Array


def widened(chunk: Chunk, models: Sequence[Any], missing: str) -> Chunk:
    """`models` are those of the whole table, if the chunk is only some of its ids."""
    columns, origins = map(dict, chunk)
    for key in {ID, MODEL, RUN} & set(columns):
        if (gaps := columns[key].gaps()) is not None:
            raise origins[key].error(gaps, "has a missing value", "Give every row one.")
    ids, runs = columns.pop(ID), columns.pop(RUN, None)
    named = columns.pop(MODEL, None)
    if runs is not None:
        named = _with_runs(named, runs)
    assert named is not None
    models, what = models or named.values or [""], origins.get(MODEL) or origins[RUN]
    check_limit(len(models), MAX_MODELS, f"{what.name} makes {{}} models", "Keep fewer.")
    check_memory(50.0 * len(models) * len(ids.values), "Every id for every model", "Keep fewer.")
    model, rows = named.coded_as(models), np.arange(len(ids.codes))
    where = np.full((len(models), len(ids.values)), -1)
    where[model[::-1], ids.codes[::-1]] = rows[::-1]
    if (again := where[model, ids.codes] != rows).any():
        at = int(again.argmax())
        pair = (
            f"the id {quoted(ids.values[ids.codes[at]])} for the model {quoted(models[model[at]])}"
        )
        fix = (
            "Keep one row for each id and model, name a column that tells the cases apart or, for "
            f"seeds or repeats, pass {option('run_column')}."
        )
        raise origins[ID].error(again, f"repeats {pair}", fix)
    if missing == "error" and (absent := np.argwhere(where < 0)).size:
        raise InputError(
            f"The model {quoted(models[absent[0, 0]])} has no row for the id "
            f"{quoted(ids.values[absent[0, 1]])} ({len(absent):,} of {where.size:,} pairs are "
            f"absent). Add them, or pass {option('missing', 'drop')} to leave those ids out for "
            "all models."
        )
    first = np.where(where < 0, len(rows), where).min(axis=0, initial=len(rows))
    wide = Chunk({ID: ids.take(first)}, {ID: _origin(origins[ID].name, origins[ID], first, ids)})
    for key, column in columns.items():
        origin = origins[key]
        if key.argument in (*MODEL_ARGUMENTS, "probability_of"):
            for name, own in zip(models, where, strict=True):
                if isinstance(name, Run) and MODEL not in origins:
                    name = Run.of(key.name, name.run)
                each = Key(key.argument, name if isinstance(name, Run) else str(name), key.label)
                wide.columns[each] = _taken(column, own)
                wide.origins[each] = _origin(f"{origin.name} for {quoted(name)}", origin, own, ids)
        else:
            if (differs := _differs(column, first[ids.codes])).any():
                case = quoted(ids.values[ids.codes[differs.argmax()]])
                fix = "Give all the rows of one id the same value."
                raise origin.error(differs, f"differs between the rows of the id {case},", fix)
            wide.columns[key] = column.take(first)
            wide.origins[key] = _origin(origin.name, origin, first, ids)
    return wide


def _with_runs(models: Labels | None, runs: Labels) -> Labels:
    """A model for each pair of a model and a run that occurs."""
    codes, names = (0, ("",)) if models is None else models
    pairs, codes = np.unique(
        runs.codes + len(runs.values) * np.asarray(codes, np.int64), return_inverse=True
    )
    found = (divmod(pair, len(runs.values)) for pair in pairs.tolist())
    return Labels(codes.astype(np.int32), tuple(Run.of(names[m], runs.values[r]) for m, r in found))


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
