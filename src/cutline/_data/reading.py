"""From a source to columns that mean what the arguments say: recoded, crossed and made wide."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, plain, taken, tidy
from cutline._columns.limits import MAX_MODELS, check_limit, check_memory
from cutline._columns.sources import Source
from cutline._columns.text import folded, read_label, read_labels
from cutline._data.columns import (
    ID,
    JUDGE_ARGUMENTS,
    MODEL,
    MODEL_ARGUMENTS,
    RUN,
    TRUTH,
    Chunk,
    Key,
    assignments,
)
from cutline._data.fetching import read_columns
from cutline._data.naming.wanted import Wanted
from cutline._data.parts import is_name
from cutline._data.slicing import Slicing
from cutline._data.spec import Spec
from cutline._data.where import Where
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._types import Array, Label

Renames = dict[Any, Any]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the rows. With columns given by name, it is small enough to send to workers."""

    wanted: dict[Key, Any]
    slicings: dict[Key, Slicing]
    renames: dict[Key, Renames]
    declared: tuple[Label, ...]
    missing: str
    two_classes: bool
    partly_labelled: bool = False
    abstaining: bool = False
    where: Where | None = None
    """For Dask and Spark. Any other source has left the other rows out already."""
    models: tuple[Any, ...] = ()
    """In long format, the models' names where the rows come in parts."""

    @classmethod
    def of(cls, source: Source | None, spec: Spec) -> "Reading":
        wanted = Wanted(source, spec)
        scored = any(key.argument == "scores" for key in wanted.columns)
        on_workers = source is not None and source.distributed and spec.gives("where")
        return cls(
            wanted=wanted.columns,
            slicings=wanted.slicings,
            renames=_renames_by_column(spec.recode, wanted.columns),
            declared=spec.declared,
            missing=spec.missing,
            two_classes=scored or spec.positive is not None or TRUTH not in wanted.columns,
            abstaining=spec.gives("abstain"),
            partly_labelled=spec.partly_labelled,
            where=Where(spec.where, source) if source and on_workers else None,
        )

    def __post_init__(self) -> None:
        for key in (k for k in self.renames if k.argument == "probabilities" and k in self.wanted):
            order = tuple(self.renames[key].get(k) for k in range(len(self.declared)))
            if order != self.declared and set(order) == set(self.declared):
                raise InputError(
                    f"{option('recode')} puts the probabilities of {quoted(key.name)} in the order "
                    f"{listing(order)}, but {option('labels')} in the order "
                    f"{listing(self.declared)}. Give {option('labels')} the probabilities' order."
                )

    @property
    def long(self) -> bool:
        return MODEL in self.wanted or RUN in self.wanted

    def read(self, source: Source | None, strict: bool = False) -> Chunk:
        """With `strict`, these are all the rows, so that `recode` must match some."""
        textual = source is not None and source.textual
        raw = read_columns(source, self.wanted, self.declared)
        if strict and self.renames and not any(starmap(self._is_renamed, raw.columns.items())):
            raise InputError(
                f"{option('recode')} matches no value of the columns in use. Correct it or leave "
                f"it out. For a score, name its column, as in {option('recode', ['risk:-99='])}."
            )
        columns, origins = self.crossed(raw, textual)
        chunk = Chunk(self.meant(columns, textual), origins)
        return _widened(chunk, self.models, self.missing) if self.long else chunk

    def _is_renamed(self, key: Key, column: Any) -> bool:
        if key.argument == "probabilities":
            return _meaning(key.label) in self.renames.get(key._replace(label=None), ())
        olds = self.renames.get(key, {})
        if isinstance(column, Labels):
            return any(_meaning(value) in olds for value in column.values)
        return bool(np.isin(column.floats(), [old for old in olds if old is not None]).any())

    def crossed(self, chunk: Chunk, textual: bool) -> Chunk:
        """With one column in the place of each slicing's terms, and with scores recoded."""
        columns, origins = dict(chunk.columns), dict(chunk.origins)
        for key in (key for key in self.renames if key.argument == "scores"):
            columns[key] = recoded(columns[key], self.renames[key])
        for key, slicing in self.slicings.items():
            if not slicing.plain:
                terms = [columns.pop(term) for term in slicing.keys(key)]
                if textual:
                    terms = [read_labels([c])[0] if isinstance(c, Labels) else c for c in terms]
                first, *_ = (origins.pop(term) for term in slicing.keys(key))
                origins[key] = first._replace(name=f"The slicing {quoted(key.name)}")
                columns[key] = slicing.crossed(terms, origins[key])
        return Chunk(columns, origins)

    def meant(self, raw: Mapping[Key, Any], textual: bool) -> dict[Key, Any]:
        """With labels recoded, and then those that are text read as what they spell."""
        columns = dict(raw)
        for key, renames in self.renames.items():
            if key.role != "numbers":
                columns[key] = recoded(columns[key], renames)
        if textual:
            # An answer in words must not turn the true 0 and 1 into text.
            classes = list(filter(self.holds_classes, columns))
            read = read_labels([columns[key] for key in classes], self.two_classes)
            columns |= zip(classes, read, strict=True)
            for key in (key for key in columns if key.role in ("groups", "slices")):
                (columns[key],) = read_labels([columns[key]])
        return columns

    def may_be_wrong(self, key: Key) -> bool:
        """Whether a missing or unknown label in this column counts as no answer."""
        if self.abstaining:
            return key.argument == "probability_of"
        return self.missing == "wrong" and key.argument == "predictions"

    def holds_classes(self, key: Key) -> bool:
        """Whether every label in this column is a class."""
        return key.role == "classes" and not self.may_be_wrong(key)

    def may_be_missing(self, key: Key) -> bool:
        """Whether a row that has no value in this column is kept."""
        sliced = key.argument == "by" and self.missing != "drop"
        kept = "search", "ranges", "strata", *JUDGE_ARGUMENTS
        unsure = self.abstaining and self.missing == "wrong" and key.argument == "scores"
        return sliced or unsure or key.argument in kept or self.may_be_wrong(key)

    def asked(self, key: Key) -> Key:
        """A model's column as it was asked for. In long format, many models come from one."""
        if MODEL not in self.wanted:
            return key._replace(run=None)
        name = next(other.name for other in self.wanted if other.argument in MODEL_ARGUMENTS)
        return key._replace(name=name, run=None)

    def column(self, key: Key) -> str | None:
        """The name that it was asked for by, unless it is an array."""
        name = self.wanted.get(key, self.wanted.get(self.asked(key)))
        return str(name) if is_name(name) else None

    def class_of(self, key: Key) -> Any:
        """The class that a column has the probabilities of."""
        whole = self.asked(key)._replace(label=None)
        listed = whole in self.wanted and self.declared
        return key.label if listed else _renamed(key.label, self.renames.get(whole, {}))


def _widened(chunk: Chunk, names: Sequence[Any], missing: str) -> Chunk:
    """In long format, a row for each id and model becomes a row for each id.

    `names` are the models of the whole table, if the chunk is only some of its ids.
    """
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
        if key.argument in (*MODEL_ARGUMENTS, "probability_of", *JUDGE_ARGUMENTS) and key.name:
            for model, rows in zip(models, where, strict=True):
                name = model.name if MODEL in columns else key.name
                of_model = key._replace(name=name, run=model.run)
                title = f"{origin.name} for {quoted(of_model.model)}"
                wide.columns[of_model] = taken(column, rows)
                wide.origins[of_model] = _origin(title, origin, rows, ids)._replace(
                    absent=int(np.sum(rows < 0))
                )
        else:
            if (differs := _differs(column, first[ids.codes])).any():
                case = quoted(ids.values[ids.codes[differs.argmax()]])
                fix = "Give all the rows of one id the same value."
                if key.argument == "by" and RUN in columns:
                    flag = option("cross_validated", True)
                    fix += f" If these are the folds of repeats, pass {flag} in their place."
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


def _differs(column: Labels | Column, rows: Array) -> Array:
    values = column.codes if isinstance(column, Labels) else column.floats()
    return np.asarray((values != values[rows]) & ~(np.isnan(values) & np.isnan(values[rows])))


def _meaning(label: Any) -> Any:
    """`1`, `1.0` and `'1'` are one label, since a file or a flag cannot tell them apart."""
    return read_label(label) if isinstance(label, str) else plain(label)


def _renamed(label: Any, renames: Renames) -> Any:
    return renames.get(_meaning(label), label)


def recoded(column: Any, renames: Renames) -> Any:
    if isinstance(column, Labels):
        return tidy(column.codes, [_renamed(value, renames) for value in column.values])
    values = column.floats()
    for old, new in renames.items():
        if isinstance(old, str) or isinstance(new, str):
            raise InputError(f"{option('recode')} turns a score into a number or a missing value.")
        rows = np.isnan(column.floats()) if old is None else column.floats() == old
        values = np.where(rows, np.nan if new is None else new, values)
    return Column(values)


def _renames_by_column(recode: Any, wanted: Mapping[Key, Any]) -> dict[Key, Renames]:
    """For each column of labels and each model's probabilities, what its labels become."""
    if recode is None:
        return {}
    # A column goes by its own name and by its model's. An array has only its argument's.
    names: dict[Key, set[str]] = {}
    for key, value in wanted.items():
        in_crossing = isinstance(key.label, tuple)
        if key.argument == "probabilities":
            names[key._replace(label=None)] = {folded(key.name)}
        elif (key.role != "numbers" or key.argument == "scores") and not in_crossing:
            name = str(value) if is_name(value) else key.name or key.argument
            names[key] = {folded(name), folded(key.name or name)}
    columns = sorted(set().union(*names.values()), key=len, reverse=True)
    rules: defaultdict[str | None, Renames] = defaultdict(dict)
    for column, old, new in _entries(recode, columns):
        if column is not None and folded(column) not in columns:
            raise InputError(
                f"{option('recode')} names {quoted(column)}, which is no column of labels or "
                f"scores in use. {suggestion(column, columns)}"
            )
        if rules[column and folded(column)].setdefault(_meaning(old), new) != new:
            raise InputError(f"{option('recode')} renames {quoted(old)} twice. Give it one name.")
    renames = {}
    for key in names:
        of_classes = key.role == "classes" or key.argument in ("probabilities", "judge")
        renames[key] = dict(rules[None]) if of_classes else {}
        for name in sorted(names[key]):
            renames[key] |= rules[name]
    return {key: renames[key] for key in renames if renames[key]}


def _entries(recode: Any, columns: list[str]) -> Iterator[tuple[str | None, Any, Any]]:
    """The column if any, the old label and the new one."""
    for old, new in assignments("recode", recode, {"LABEL_0": 0}):
        if isinstance(new, Mapping):
            yield from ((str(old), label, plain(name)) for label, name in new.items())
        elif isinstance(recode, Mapping):
            yield None, old, plain(new)
        else:
            colons = (k for k in reversed(range(len(old))) if old[k] == ":")
            end = next((k for k in colons if folded(old[:k]) in columns), None)
            column, old = (None, old) if end is None else (old[:end], old[end + 1 :])
            yield column, old.strip() or None, read_label(new.strip()) if new.strip() else None
