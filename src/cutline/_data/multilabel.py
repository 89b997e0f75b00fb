"""Several labels to a row: which columns hold each label's truth, and each model's output."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._columns.labels import declared_labels, plain
from cutline._columns.limits import MAX_LABELS, check_limit
from cutline._columns.sources import TOP_ROWS, Source, in_memory
from cutline._data.columns import MODEL_ARGUMENTS, Arguments, Repeated, as_list
from cutline._data.parts import located
from cutline._data.patterns import LABEL, as_template, filled, matching
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._kernels.tensors import to_host
from cutline._types import Label

ByLabel = dict[Label, Any]
"""For each label, a column's name or an array."""


def with_one_truth(source: Source | None, arguments: Arguments) -> tuple[Arguments, list[str]]:
    """A list of columns is one truth after all, where every model names a single column."""
    truth = arguments.truth
    if source is None or not _names_columns(source, truth):
        return arguments, []
    if len(truth) > 1 and not isinstance(truth, Repeated):
        return arguments, []
    models = [*as_list(arguments.scores), *as_list(arguments.predictions)]
    models = models or list(() if arguments.probabilities else arguments.compared)
    if not all(_is_column(source, each, truth) for each in models):
        return arguments, []
    note = (
        f"{option('truth')} was given {len(truth)} times, and only the last, {quoted(truth[-1])}, "
        f"counts. For several labels, give each model as a prefix or a name with {LABEL}."
    )
    return replace(arguments, truth=truth[-1]), [note] * (len(truth) > 1)


def _is_column(source: Source, name: Any, labels: Collection[str]) -> bool:
    """A pattern counts as one, unless it is also the prefix of a column for every label."""
    if not isinstance(name, str) or source.has(name):
        return True
    if "*" in name:
        fits = (matching(as_template(name).replace(LABEL, each), source.names) for each in labels)
        return LABEL not in name and not all(fits)
    with suppress(InputError):
        return located(source, name) is not None
    return False


def _names_columns(source: Source, truth: Any) -> bool:
    """A list that is as long as the data holds the labels themselves."""
    if isinstance(truth, Repeated):
        return True
    if not isinstance(truth, list | tuple) or not all(isinstance(each, str) for each in truth):
        return False
    known = next(filter(source.has, truth), None) if len(set(truth)) == len(truth) else None
    if known is None:
        return False
    return len(truth) >= TOP_ROWS or len(source.top([source.find(known)])[0]) != len(truth)


def truth_by_label(source: Source | None, arguments: Arguments) -> ByLabel | None:
    """None unless the truth has several columns."""
    truth, found = arguments.truth, None
    if source is not None and _names_columns(source, truth):
        if len(found := {name: name for name in truth}) < len(truth):
            raise InputError(f"{option('truth')} names a column twice. Give each label once.")
    elif (table := in_memory(truth)) is not None and len(table.names) > 1:
        found = {plain(name): column for name, column in table.columns().items()}
    elif (columns := _columns(truth)) is not None:
        names = declared_labels(arguments.labels) if as_list(arguments.labels) else None
        check_limit(
            len(columns), MAX_LABELS, "truth has {} columns", "Give it a row for each case."
        )
        return _in_order(columns, names or range(len(columns)), "truth")
    if found and as_list(arguments.labels) and declared_labels(arguments.labels) != tuple(found):
        raise InputError(
            f"The columns of {option('truth')} name the labels. Leave {option('labels')} out."
        )
    check_limit(len(found or ()), MAX_LABELS, "There are {} labels", "Evaluate fewer at once.")
    return found


def _columns(value: Any) -> list[Any] | None:
    """Of an array that has several."""
    if isinstance(value, list | tuple):
        if not value or np.ndim(value[0]) != 1 or len(value[0]) < 2:
            return None
        if len({len(row) if hasattr(row, "__len__") else 0 for row in value}) > 1:
            return None
        return list(zip(*value, strict=True))
    if len(getattr(value, "shape", ())) != 2 or value.shape[1] < 2:
        return None
    matrix = value.toarray() if hasattr(value, "toarray") else to_host(value)
    return list((matrix if np.ma.isMaskedArray(matrix) else np.asarray(matrix)).T)


def _in_order(columns: Sequence[Any], labels: Collection[Label], name: str) -> ByLabel:
    if len(columns) != len(labels):
        raise InputError(
            f"{name} has {len(columns):,} columns, but there are {len(labels):,} labels, "
            f"{listing(labels)}. Give it a column for each."
        )
    return dict(zip(labels, columns, strict=True))


def models_by_label(
    source: Source | None, arguments: Arguments, labels: Collection[Label]
) -> Iterator[tuple[str, str, ByLabel]]:
    """Each model's argument, name and columns. Probabilities are scores like any others."""
    for argument in MODEL_ARGUMENTS:
        given, kind = getattr(arguments, argument), argument.replace("probabilities", "scores")
        if isinstance(given, Mapping) and set(given) != set(labels):
            named: list[tuple[str | None, Any]] = [
                (str(name), spec) for name, spec in given.items()
            ]
        elif all(isinstance(text, str) for text in as_list(given)):
            named = [(None, text) for text in as_list(given)]
        else:
            named = [(argument, given)]
        for name, spec in named:
            for found, columns in model_columns(source, name, spec, labels).items():
                yield kind, found, columns


def model_columns(
    source: Source | None, name: str | None, spec: Any, labels: Collection[Label]
) -> dict[str, ByLabel]:
    """One model or, from a name with `*`, several."""
    if isinstance(spec, str):
        if source is None:
            raise InputError(f"{quoted(spec)} names columns, but there is no data.")
        found = _by_template(source, spec, labels)
        return {k if name is None or "*" in spec else name: each for k, each in found.items()}
    assert name is not None
    if (table := in_memory(spec)) is not None:
        if lacking := [label for label in labels if not table.has(label)]:
            raise InputError(
                f"{quoted(name)} has the columns {listing(table.names)}, but none for "
                f"{listing(lacking)}. Name its columns as the labels are named, or pass an array."
            )
        columns = table.columns()
        return {name: {label: columns[table.find(label)] for label in labels}}
    return {name: _in_order(_columns(spec) or [spec], labels, quoted(name))}


def _by_template(source: Source, text: str, labels: Collection[Label]) -> dict[str, ByLabel]:
    template = as_template(text)
    templates = [template]
    if "*" in text:
        free = [name for name in source.names if name not in labels]
        found = (matching(template.replace(LABEL, str(each)), free).values() for each in labels)
        # The longest label is the least likely to be the end of another.
        fits = max(zip(map(len, map(str, labels)), found, strict=True), key=lambda each: each[0])[1]
        templates = [filled(template, match) for match in fits] or templates
    models = {}
    for each in templates:
        columns = {label: each.replace(LABEL, str(label)) for label in labels}
        if lacking := [c for c in columns.values() if not _is_column(source, c, ()) or "*" in c]:
            raise InputError(
                f"With several labels, {quoted(text)} needs a column for each, but {source.title} "
                f"has none named {listing(lacking, 3)}. Give a prefix, or a name with {LABEL}. "
                f"{suggestion(lacking[0], source.names)}"
            )
        if not each.removesuffix(LABEL):
            raise InputError(f"{quoted(text)} names the truth's own columns. Give a prefix.")
        models[each.removesuffix(LABEL)] = columns
    return models
