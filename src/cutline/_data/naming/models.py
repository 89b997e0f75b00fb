"""Which columns hold a value for each class or label, and which models are runs of one."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import declared_labels, in_order, plain
from cutline._columns.limits import MAX_LABELS, check_limit
from cutline._columns.sources import TOP_ROWS, Source, in_memory
from cutline._columns.text import folded, read_label
from cutline._data.columns import (
    LABEL,
    OUTPUT_ARGUMENTS,
    TRUTH,
    Key,
    as_list,
    as_template,
    assignments,
    filled,
    for_label,
    matching,
)
from cutline._data.fetching import read_columns
from cutline._data.parts import Has, Part, as_object, located, members, parsed, picked
from cutline._data.spec import Spec
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._kernels.tensors import to_host
from cutline._types import Label

ByClass = dict[Any, Any]
"""For each class or label, a name or an array. A single column for all is under None."""
_FRACTION = re.compile(r"0?[.,]\d*[1-9]\d*|[\d.,]+e-\d+", re.IGNORECASE)
Runs = dict[str, dict[str, str]]
"""For each model that has runs: what each run is called there, and among all the models."""


def probability_columns(
    given: Any, source: Source | None, truth: Any, used: Collection[Any]
) -> Iterator[tuple[str, ByClass]]:
    """Each model's name and columns."""
    if not isinstance(given, Mapping):
        if all(isinstance(text, str) for text in as_list(given)):
            given = {text.removesuffix(LABEL) or "probabilities": text for text in as_list(given)}
        else:
            given = {"probabilities": given}
    texts = [spec.lower() for spec in given.values() if isinstance(spec, str)]
    for name, value in given.items():
        if isinstance(value, str) and source is not None:
            # A longer prefix is another model's.
            longer = tuple(text for text in texts if len(text) > len(value))
            free = [n for n in source.names if n not in used]
            free = [n for n in free if not str(n).lower().startswith(longer)]
            models = _class_models(value, source, free, truth)
            starred = "*" in value and value not in models
            yield from ((model if starred else str(name), models[model]) for model in models)
        elif (table := in_memory(value)) is not None and table.names:
            yield str(name), table.columns()
        elif holds_lists(value):
            yield str(name), {None: value}
        else:
            raise InputError(
                "probabilities must say which column is which class. Pass a prefix of data's "
                "columns, an array with a column for each class, or {model: {label: column}}."
            )


def is_fraction(cell: Any) -> bool:
    return bool(_FRACTION.fullmatch(str(cell).strip()))


def holds_lists(array: Any) -> bool:
    return hasattr(array, "__len__") and isinstance(parsed(next(iter(array), None)), list)


def _class_models(text: str, source: Source, free: Sequence[Any], truth: Any) -> dict[str, ByClass]:
    """The models that a prefix, a name with `{label}` or a column of lists stands for."""
    if "*" in text and (literal := [n for n in free if str(n).startswith(text) and n != text]):
        return {text: {str(name).removeprefix(text): name for name in literal}}
    template, models = as_template(text), dict[str, ByClass]()
    for column, match in matching(template, free).items():
        name = filled(template, match).removesuffix(LABEL)
        models.setdefault(name, {})[match["label"]] = column
    if source.has(text):
        cells = map(parsed, source.top([source.find(text)])[0]) if models else ()
        if not models or any(isinstance(cell, list | dict) for cell in cells):
            return {text: {None: Part(source.find(text))}}
    if not models:
        try:
            whole = located(source, template.removesuffix(LABEL).removesuffix("."))
        except InputError:
            raise InputError(
                f"{source.title} has no column like {quoted(template)}, with a class for {LABEL}. "
                f"{suggestion(template.partition(LABEL)[0], source.names)}"
            ) from None
        return {text: {None: whole if isinstance(whole, Part) else Part(whole)}}
    if template == LABEL and truth is not None:
        return {text: _named_as_classes(models[""], source, truth)}
    return {name: _without_labels(columns, source) for name, columns in models.items()}


def _named_as_classes(columns: ByClass, source: Source, truth: Any) -> ByClass:
    """With no prefix to go by, only the classes' own names mark their columns."""
    values = read_columns(source, {TRUTH: truth}).columns[TRUTH].values
    classes = {folded(str(read_label(str(value)))) for value in values}
    if named := {k: v for k, v in columns.items() if folded(str(read_label(k))) in classes}:
        return named
    raise InputError(
        f"{source.title} has no column that is named for a class, such as {listing(values, 3)}. "
        "Give the start that the probabilities' columns share."
    )


def _without_labels(columns: ByClass, source: Source) -> ByClass:
    """Tools put the predicted label beside the probabilities, as `.pred_class` by `.pred_cat`."""
    classes = {read_label(label) for label in columns}
    words = [label for label in columns if isinstance(read_label(label), str)]
    tops = source.top([columns[label] for label in words]) if words else []
    kept = dict(columns)
    for label, cells in zip(words, tops, strict=True):
        held = {read_label(str(cell)) for cell in map(parsed, cells) if cell is not None}
        # Zeros and ones may also be the probabilities of a class that is named by a word.
        clear = not held <= {0, 1} or re.search("pred|lab|class|hat|resp", label, re.IGNORECASE)
        if clear and held and held <= classes and label not in held:
            del kept[label]
    return kept


def without_more_classes(
    source: Source, columns: ByClass, model: str, used: Collection[Any]
) -> ByClass:
    """A saved model's columns, so that probabilities of any further class are refused."""
    label, first = next(iter(columns.items()))
    if all(isinstance(part, Part) for part in columns.values()):
        holder = Part(first.column, first.path[:-1])
        whole_list = {Part(first.column, (*holder.path, k)) for k in range(len(columns))}
        if set(columns.values()) == whole_list or str(holder) == model.removesuffix("."):
            return columns | {label: replace(first, among=len(columns))}
    fits = {n: match["label"] for n, match in matching(as_template(model), source.names).items()}
    if model == LABEL or not fits.keys() >= set(columns.values()):
        return columns
    # A longer prefix that has a column for every class is another model's.
    ends = {fits[name] for name in columns.values()}
    stems = {text.removesuffix(fits[first]) for text in fits.values()}
    families = [{stem + end for end in ends} for stem in stems]
    taken = set().union(*filter(set(fits.values()).issuperset, families))
    others = [name for name in fits if fits[name] not in taken and name not in used]
    for name, cells in zip(others, source.top(others) if others else (), strict=True):
        if any(is_fraction(cell) for cell in cells):
            raise InputError(
                f"The column {quoted(name)} looks like the probabilities of a class, but the "
                f"decision's are {listing(columns)}. Decide again with it, or rename the column."
            )
    return columns


def truth_columns(source: Source | None, spec: Spec) -> ByClass:
    """A column for each label, or else the one truth under None."""
    truth = spec.truth
    declared = declared_labels(spec.labels) if as_list(spec.labels) else ()
    if source is not None and _names_columns(source, truth):
        # Among several files, a label is not named for the file that holds it.
        files = {name.rpartition(":")[0] for name in truth}
        joined = len(files) == 1 and all(source.has(name.rpartition(":")[2]) for name in truth)
        columns = {name.rpartition(":")[2] if joined else name: name for name in truth}
        if len(columns) < len(truth):
            raise InputError(f"{option('truth')} names a column twice. Give each label once.")
        models = [*as_list(spec.scores), *as_list(spec.predictions), *spec.compared]
        if len(truth) == 1 and not any(_is_prefix(source, model, truth[0]) for model in models):
            return truth_columns(source, replace(spec, truth=truth[0]))
    elif (
        source is not None and isinstance(truth, str) and (sets := _of_sets(source, spec, declared))
    ):
        columns, declared = sets, ()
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


def _parts_of(source: Source, name: str, whole: bool = False) -> tuple[Part, list[Any]]:
    """A column or a part of one, and what its first cells hold, or all of them."""
    part = found if isinstance(found := located(source, name), Part) else Part(found)
    cells = source.fetch([(part.column, "ids")])[0][0] if whole else source.top([part.column])[0]
    return part, [cell for cell in picked(cells, part.path, Origin(name)) if cell is not None]


def _are_indicators(cells: Sequence[Any]) -> bool:
    """Whether each is a list of 0 and 1, with a place for each label."""
    lists = all(isinstance(cell, list) and len(cell) == len(cells[0]) > 1 for cell in cells)
    return bool(cells) and lists and all(item in (0, 1, None) for cell in cells for item in cell)


def _of_sets(source: Source, spec: Spec, declared: Sequence[Label]) -> ByClass:
    """A column for each label, if the truth's cells are lists, or text that joins `declared`."""
    part, cells = _parts_of(source, spec.truth)
    if _are_indicators(cells):
        places = [replace(part, path=(*part.path, k)) for k in range(len(cells[0]))]
        return _in_order(places, declared or range(len(places)), quoted(spec.truth))
    names = set(map(str, declared))
    lists = bool(cells) and all(isinstance(cell, list) for cell in cells)
    if not (
        lists
        or any(str(x) not in names and members(x)[1:] and names >= {*members(x)} for x in cells)
    ):
        return {}
    said = (x for x in as_list(spec.predictions) if isinstance(x, str) and _exists(source, x))
    cells = [cell for name in (spec.truth, *said) for cell in _parts_of(source, name, True)[1]]
    if any(
        isinstance(x, dict | list | float) for cell in cells if isinstance(cell, list) for x in cell
    ):
        return {}
    held = sorted({label for cell in cells for label in members(cell)})
    if declared and (stray := [label for label in held if label not in names]):
        raise InputError(
            f"The sets of labels hold {listing(stray)}. Add those to {option('labels')}."
        )
    labels = (
        declared or in_order(map(read_label, held))
        if all(map(str.isdigit, held))
        else declared or held
    )
    return {label: replace(part, path=(*part.path, Has(str(label)))) for label in labels}


def _in_one_column(source: Source, text: str, labels: Collection[Label], ordered: bool) -> ByClass:
    """A model whose cells are objects, sets, or lists in the order of the labels."""
    part, cells = _parts_of(source, text)
    first, steps = as_object(next(filter(None, cells), None)), list[Any]()
    if isinstance(first, dict):
        steps = list(map(str, labels))
    elif _are_indicators(cells) or (
        isinstance(first, list) and any(isinstance(x, float) for x in first)
    ):
        if not ordered:
            raise InputError(
                f"List the labels with {option('labels')}, in the order of {quoted(text)}."
            )
        _in_order(first, labels, quoted(text))
        steps = list(range(len(labels)))
    elif all(isinstance(cell, list) or {*members(cell)} <= {*map(str, labels)} for cell in cells):
        steps = [Has(str(label)) for label in labels]
    return {k: replace(part, path=(*part.path, x)) for k, x in zip(labels, steps, strict=False)}


def _names_columns(source: Source, truth: Any) -> bool:
    """A list that is as long as the data holds the labels themselves."""
    if not isinstance(truth, list | tuple) or not all(isinstance(text, str) for text in truth):
        return False
    distinct = dict.fromkeys(truth)
    known = list(filter(source.has, distinct))
    if len(distinct) < len(truth) and (len(known) < len(distinct) or len(truth) >= TOP_ROWS):
        return False
    if len(truth) >= TOP_ROWS or not truth or not source.names:
        return bool(known)
    column = source.find(known[0]) if known else source.names[0]
    return len(source.top([column])[0]) != len(truth)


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


def _in_order(columns: Sequence[Any], labels: Collection[Label], name: str) -> ByClass:
    if len(columns) != len(labels):
        raise InputError(
            f"{name} has {len(columns):,} columns, but there are {len(labels):,} labels, "
            f"{listing(labels)}. Give it a column for each."
        )
    return dict(zip(labels, columns, strict=True))


def models_by_label(
    source: Source | None, spec: Spec, labels: Collection[Label]
) -> Iterator[tuple[str, str, ByClass]]:
    """Each model's argument, name and columns. Probabilities are scores like any others."""
    for argument in OUTPUT_ARGUMENTS:
        given = getattr(spec, argument)
        if isinstance(given, Mapping) and set(given) != set(labels):
            named: list[tuple[Any, Any]] = [(str(name), value) for name, value in given.items()]
        elif all(isinstance(text, str) for text in as_list(given)):
            named = [(None, text) for text in as_list(given)]
        else:
            named = [(argument, given)]
        for name, value in named:
            if source is not None and isinstance(value, str) and _exists(source, value):
                ordered = (
                    spec.gives("labels")
                    or not isinstance(spec.truth, str)
                    or list(labels) == list(range(len(labels)))
                )
                if columns := _in_one_column(source, value, labels, ordered):
                    yield argument.replace("probabilities", "scores"), name or value, columns
                    continue
                if len(named) == len(labels):
                    example = option(argument, ",".join(str(text) for _, text in named))
                    raise InputError(
                        "With several labels, a model has a column for each. If these are one "
                        f"model's, in the order of {option('truth')}, give them as {example}."
                    )
            for model, columns in model_columns(source, name, value, labels).items():
                yield argument.replace("probabilities", "scores"), model, columns


def model_columns(
    source: Source | None, name: str | None, value: Any, labels: Collection[Label]
) -> dict[str, ByClass]:
    """One model or, from a name with `*`, several."""
    if isinstance(value, str):
        if source is None:
            raise InputError(f"{quoted(value)} names columns, but there is no data.")
        models = _label_models(source, value, labels)
        return models if name is None or "*" in value else {name: next(iter(models.values()))}
    assert name is not None
    if (table := in_memory(value)) is not None:
        if lacking := [label for label in labels if not table.has(label)]:
            raise InputError(
                f"{quoted(name)} has the columns {listing(table.names)}, but none for "
                f"{listing(lacking)}. Name its columns as the labels are named, or pass an array."
            )
        columns = table.columns()
        return {name: {label: columns[table.find(label)] for label in labels}}
    return {name: _in_order(_columns(value) or [value], labels, quoted(name))}


def _label_models(source: Source, text: str, labels: Collection[Label]) -> dict[str, ByClass]:
    if len(listed := text.split(",")) == len(labels) > 1 and all(map(source.has, listed)):
        return {text: dict(zip(labels, listed, strict=True))}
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
        models[template.removesuffix(LABEL).removesuffix(":")] = columns
    return models


def _exists(source: Source, name: str) -> bool:
    with suppress(InputError):
        return source.has(name) or located(source, name) is not None
    return False


def parsed_runs(runs: Any) -> dict[str, list[str]]:
    """The names and patterns that are given for each."""
    if isinstance(runs, Mapping):
        return {str(name): list(map(str, as_list(texts))) for name, texts in runs.items()}
    patterns: dict[str, list[str]] = {}
    fix = f"Name the model and its runs, as in {option('runs', {'net': 'seed*'})}."
    for name, pattern in assignments("runs", runs, fix):
        patterns.setdefault(name, []).append(pattern)
    return patterns


def find_runs(runs: Any, models: Mapping[str, Key]) -> Runs:
    """From `runs` or from a column of runs. Each model comes with the key of one of its columns."""
    members: Runs = {}
    for model, key in models.items():
        if key.run is not None:
            members.setdefault(key.name, {})[key.run] = model
    given = parsed_runs(runs)
    owners: dict[str, str] = {}
    for name, texts in given.items():
        for model in (model for text in texts or [""] for model in _run_models(text, models)):
            if owners.setdefault(model, name) != name:
                raise InputError(
                    f"{quoted(model)} is a run of both {quoted(owners[model])} and {quoted(name)}. "
                    "Give it to one."
                )
            members.setdefault(name, {})[model] = model
    for name in given:
        if name in models and owners.get(name) != name:
            raise InputError(
                f"{option('runs')} makes a model {quoted(name)}, but there is one already. Give "
                "the runs another name."
            )
    for name, of_model in members.items():
        if len({models[model].argument == "predictions" for model in of_model.values()}) > 1:
            raise InputError(
                f"The runs of {quoted(name)} mix scores with predicted labels. Give them one kind."
            )
    return members


def _run_models(text: str, models: Collection[str]) -> list[str]:
    if named := [text] if text in models else list(matching(text.removesuffix(LABEL), models)):
        return named
    if "," in text:
        return [model for part in text.split(",") for model in _run_models(part.strip(), models)]
    raise InputError(
        f"{option('runs')} names {quoted(text)}, which is not among the models given as scores, "
        f"predictions or probabilities. {suggestion(text, models)}"
    )
