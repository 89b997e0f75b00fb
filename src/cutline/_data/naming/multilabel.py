"""Several labels to a row: which columns hold each label's truth, and each model's output."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cutline._columns.labels import declared_labels, plain
from cutline._columns.limits import MAX_LABELS, check_limit
from cutline._columns.sources import TOP_ROWS, Source, in_memory
from cutline._data.columns import MODEL_ARGUMENTS, Arguments, as_list
from cutline._data.parts import located
from cutline._data.patterns import LABEL, as_template, filled, for_label, matching
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._kernels.tensors import to_host
from cutline._types import Label

ByLabel = dict[Any, Any]
"""For each label, a column's name or an array."""


def truth_columns(source: Source | None, arguments: Arguments) -> ByLabel:
    """A column for each label, or else the one truth under None."""
    truth = arguments.truth
    declared = declared_labels(arguments.labels) if as_list(arguments.labels) else ()
    if source is not None and _names_columns(source, truth):
        columns = {name: name for name in truth}
        if len(columns) < len(truth):
            raise InputError(f"{option('truth')} names a column twice. Give each label once.")
        models = [*as_list(arguments.scores), *as_list(arguments.predictions), *arguments.compared]
        if len(truth) == 1 and not any(_is_prefix(source, model, truth[0]) for model in models):
            return {None: truth[0]}
    elif (table := in_memory(truth)) is not None and len(table.names) > 1:
        columns = {plain(name): column for name, column in table.columns().items()}
    elif (arrays := _columns(truth)) is not None:
        check_limit(len(arrays), MAX_LABELS, "truth has {} columns", "Give it a row for each case.")
        columns = _in_order(arrays, declared or range(len(arrays)), "truth")
    else:
        return {None: truth}
    if declared and declared != tuple(columns):
        raise InputError(
            f"The columns of {option('truth')} name the labels. Leave {option('labels')} out."
        )
    check_limit(len(columns), MAX_LABELS, "There are {} labels", "Evaluate fewer at once.")
    return columns


def _names_columns(source: Source, truth: Any) -> bool:
    """A list that is as long as the data holds the labels themselves."""
    if not isinstance(truth, list | tuple) or not all(isinstance(text, str) for text in truth):
        return False
    known = [source.find(name) for name in set(truth) if source.has(name)]
    if len(set(truth)) < len(truth) and len(known) < len(set(truth)):
        return False
    if len(truth) >= TOP_ROWS:
        return bool(known) and len(set(truth)) == len(truth)
    columns = known or source.names
    return bool(truth and columns) and len(source.top(columns[:1])[0]) != len(truth)


def _is_prefix(source: Source, model: Any, label: str) -> bool:
    if not isinstance(model, str) or source.has(model):
        return False
    return LABEL in model or bool(matching(for_label(model, label), source.names))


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
        given = getattr(arguments, argument)
        if isinstance(given, Mapping) and set(given) != set(labels):
            named: list[tuple[Any, Any]] = [(str(name), spec) for name, spec in given.items()]
        elif all(isinstance(text, str) for text in as_list(given)):
            named = [(None, text) for text in as_list(given)]
        else:
            named = [(argument, given)]
        for name, spec in named:
            for model, columns in model_columns(source, name, spec, labels).items():
                yield argument.replace("probabilities", "scores"), model, columns


def model_columns(
    source: Source | None, name: str | None, spec: Any, labels: Collection[Label]
) -> dict[str, ByLabel]:
    """One model or, from a name with `*`, several."""
    if isinstance(spec, str):
        if source is None:
            raise InputError(f"{quoted(spec)} names columns, but there is no data.")
        models = _by_template(source, spec, labels)
        return models if name is None or "*" in spec else {name: next(iter(models.values()))}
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
    templates = [as_template(text)]
    if "*" in text:
        free = [name for name in source.names if name not in labels]
        # The longest label is the least likely to be the end of another.
        fits = matching(for_label(text, max(map(str, labels), key=len)), free).values()
        templates = [filled(as_template(text), match) for match in fits] or templates
    models = {}
    for template in templates:
        columns = {label: for_label(template, label) for label in labels}
        if lacking := [name for name in columns.values() if not _exists(source, name)]:
            fix = suggestion(lacking[0], source.names)
            if source.has(text):
                fix = f"{quoted(text)} is one column: for one truth, give {option('truth')} once."
            raise InputError(
                f"With several labels, {quoted(text)} needs a column for each, but {source.title} "
                f"has none named {listing(lacking, 3)}. Give a prefix, or a name with {LABEL}. "
                + fix
            )
        if template == LABEL:
            raise InputError(f"{quoted(text)} names the truth's own columns. Give a prefix.")
        models[template.removesuffix(LABEL)] = columns
    return models


def _exists(source: Source, name: str) -> bool:
    with suppress(InputError):
        return source.has(name) or located(source, name) is not None
    return False
