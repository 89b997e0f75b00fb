"""Which columns hold a value for each class or label."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._columns.labels import in_order, plain
from cutline._columns.limits import MAX_LABELS, check_limit
from cutline._columns.sources import TOP_ROWS, Source, in_memory
from cutline._columns.text import folded, read_label
from cutline._data.columns import LABEL, TRUTH, as_list, as_template, for_label, matching
from cutline._data.fetching import read_columns
from cutline._data.parts import Has, Part, as_object, first_cells, held, located, members, parsed
from cutline._data.spec import Spec
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._kernels.tensors import to_host
from cutline._types import Label

ByClass = dict[Any, Any]
"""For each class or label, a name or an array. A single column for all is under None."""
_FRACTION = re.compile(r"0?[.,]\d*[1-9]\d*|[\d.,]+e-\d+", re.IGNORECASE)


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


def _filled(match: re.Match[str]) -> str:
    """The name that fitted a template, with its label left open."""
    return match.string[: match.start("label")] + LABEL + match.string[match.end("label") :]


def _class_models(text: str, source: Source, free: Sequence[Any], truth: Any) -> dict[str, ByClass]:
    """The models that a prefix, a name with `{label}` or a column of lists stands for."""
    if "*" in text and (literal := [n for n in free if str(n).startswith(text) and n != text]):
        return {text: {str(name).removeprefix(text): name for name in literal}}
    template, models = as_template(text), dict[str, ByClass]()
    for column, match in matching(template, free).items():
        name = _filled(match).removesuffix(LABEL) if "*" in text else text
        models.setdefault(name, {})[match["label"]] = column
    whole = text if source.has(text) else text.removesuffix(LABEL).removesuffix(".")
    if not (models or _exists(source, whole)):
        raise InputError(
            f"{source.title} has no column like {quoted(template)}, with a class for {LABEL}. "
            f"{suggestion(template.partition(LABEL)[0], source.names)}"
        )
    cells = _part(source, text)[1] if models and source.has(text) else ()
    if not models or any(isinstance(cell, list | dict) for cell in cells):
        return {text: {None: Part.of(located(source, whole))}}
    if template == LABEL and truth is not None:
        return {text: _named_as_classes(models[text], source, truth)}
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
    kept = dict(columns)
    for label, cells in zip(words, first_cells(source, [columns[k] for k in words]), strict=True):
        seen = {read_label(str(cell)) for cell in cells}
        # Zeros and ones may also be the probabilities of a class that is named by a word.
        clear = not seen <= {0, 1} or re.search("pred|lab|class|hat|resp", label, re.IGNORECASE)
        if clear and seen and seen <= classes and label not in seen:
            del kept[label]
    return kept


def without_more_classes(
    source: Source, columns: ByClass, model: str, used: Collection[Any]
) -> ByClass:
    """A saved model's columns, so that probabilities of any further class are refused."""
    label, first = next(iter(columns.items()))
    if all(isinstance(part, Part) for part in columns.values()):
        whole_list = set(columns.values()) == set(map(first.holder.at, range(len(columns))))
        if whole_list or str(first.holder) == model.removesuffix("."):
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
    for name, cells in zip(others, first_cells(source, others), strict=True):
        if any(map(is_fraction, cells)):
            raise InputError(
                f"The column {quoted(name)} looks like the probabilities of a class, but the "
                f"decision's are {listing(columns)}. Decide again with it, or rename the column."
            )
    return columns


def truth_columns(source: Source | None, spec: Spec) -> ByClass:
    """A column for each label, or else the one truth under None."""
    truth, declared = spec.truth, spec.declared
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
    elif source is not None and isinstance(truth, str) and (sets := _of_sets(source, spec)):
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


def _part(source: Source, name: str) -> tuple[Part, list[Any]]:
    """A column or a part of one, and what its first cells hold."""
    part = Part.of(located(source, name))
    return part, next(first_cells(source, [part]))


def _are_indicators(cells: Sequence[Any]) -> bool:
    """Whether each is a list of 0 and 1, with a place for each label."""
    lists = all(isinstance(cell, list) and len(cell) == len(cells[0]) > 1 for cell in cells)
    return bool(cells) and lists and all(item in (0, 1, None) for cell in cells for item in cell)


def _of_sets(source: Source, spec: Spec) -> ByClass:
    """A column for each label, if the truth's cells are lists, or text that joins `labels`."""
    truth, cells = _part(source, spec.truth)
    declared, names = spec.declared, set(map(str, spec.declared))
    if _are_indicators(cells):
        places = range(len(cells[0]))
        return _in_order(list(map(truth.at, places)), declared or places, quoted(spec.truth))
    lists = bool(cells) and all(isinstance(cell, list) for cell in cells)
    joining = (members(cell) for cell in cells if str(cell) not in names)
    if not (lists or any(len(labels) > 1 and names.issuperset(labels) for labels in joining)):
        return {}
    said = [x for x in as_list(spec.predictions) if isinstance(x, str) and _exists(source, x)]
    parts = (Part.of(located(source, name)) for name in (spec.truth, *said))
    cells = [cell for x in parts for cell in held(source.fetch([(x.column, "ids")])[0][0], x)]
    items = (item for cell in cells if isinstance(cell, list) for item in cell)
    if any(isinstance(item, dict | list | float) for item in items):
        return {}
    seen = sorted({label for cell in cells for label in members(cell)})
    if declared and (stray := [label for label in seen if label not in names]):
        raise InputError(
            f"The sets of labels hold {listing(stray)}. Add those to {option('labels')}."
        )
    labels = in_order(map(read_label, seen)) if all(map(str.isdigit, seen)) else seen
    return {label: truth.at(Has(str(label))) for label in declared or labels}


def _in_one_column(source: Source, text: str, labels: Sequence[Label], spec: Spec) -> ByClass:
    """A model whose cells are objects, sets, or lists in the order of the labels."""
    part, cells = _part(source, text)
    first = as_object(next(filter(None, cells), None))
    if isinstance(first, dict):
        return {label: part.at(str(label)) for label in labels}
    scores = isinstance(first, list) and any(isinstance(item, float) for item in first)
    if scores or _are_indicators(cells):
        numbered = list(labels) == list(range(len(labels)))
        if isinstance(spec.truth, str) and not (spec.declared or numbered):
            raise InputError(
                f"List the labels with {option('labels')}, in the order of {quoted(text)}."
            )
        return _in_order(list(map(part.at, range(len(first)))), labels, quoted(text))
    if all(isinstance(cell, list) or {*members(cell)} <= {*map(str, labels)} for cell in cells):
        return {label: part.at(Has(str(label))) for label in labels}
    return {}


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
    source: Source | None, spec: Spec, argument: str, labels: Sequence[Label]
) -> Iterator[tuple[str, ByClass]]:
    """The name and the columns of each model in one argument."""
    given = getattr(spec, argument)
    named: list[tuple[Any, Any]] = [(argument, given)]
    if isinstance(given, Mapping) and set(given) != set(labels):
        named = [(str(name), value) for name, value in given.items()]
    elif all(isinstance(text, str) for text in as_list(given)):
        named = [(None, text) for text in as_list(given)]
    for name, value in named:
        if source is not None and isinstance(value, str) and _exists(source, value):
            if columns := _in_one_column(source, value, labels, spec):
                yield name or value, columns
                continue
            if len(named) == len(labels):
                example = option(argument, ",".join(str(text) for _, text in named))
                raise InputError(
                    "With several labels, a model has a column for each. If these are one "
                    f"model's, in the order of {option('truth')}, give them as {example}."
                )
        yield from model_columns(source, name, value, labels).items()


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
        fits = matching(as_template(text), free, re.escape(max(map(str, labels), key=len)))
        templates = list(map(_filled, fits.values())) or templates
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
