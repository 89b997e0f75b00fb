"""Which columns hold a model's probability of each class."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cutline._columns.sources import Source, in_memory
from cutline._columns.text import folded, read_label
from cutline._data.columns import TRUTH, as_list
from cutline._data.opening import read_columns
from cutline._data.parts import Part, located, parsed
from cutline._data.patterns import LABEL, as_template, filled, matching
from cutline._errors import InputError, listing, quoted, suggestion

ByClass = dict[Any, Any]
"""A column for each class or, under None, one that has a list or an object in each cell."""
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
    for name, spec in given.items():
        if isinstance(spec, str) and source is not None:
            # A longer prefix is another model's.
            longer = tuple(text for text in texts if len(text) > len(spec))
            free = [n for n in source.names if n not in used]
            free = [n for n in free if not str(n).lower().startswith(longer)]
            models = _by_template(spec, source, free, truth)
            starred = "*" in spec and spec not in models
            yield from ((model if starred else str(name), models[model]) for model in models)
        elif (table := in_memory(spec)) is not None and table.names:
            yield str(name), table.columns()
        elif holds_lists(spec):
            yield str(name), {None: spec}
        else:
            raise InputError(
                "probabilities must say which column is which class. Pass a prefix of data's "
                "columns, an array with a column for each class, or {model: {label: column}}."
            )


def holds_lists(array: Any) -> bool:
    return hasattr(array, "__len__") and isinstance(parsed(next(iter(array), None)), list)


def _by_template(text: str, source: Source, free: Sequence[Any], truth: Any) -> dict[str, ByClass]:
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
    if template == LABEL:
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
        if any(_FRACTION.fullmatch(str(cell).strip()) for cell in cells):
            raise InputError(
                f"The column {quoted(name)} looks like the probabilities of a class, but the "
                f"decision's are {listing(columns)}. Decide again with it, or rename the column."
            )
    return columns
