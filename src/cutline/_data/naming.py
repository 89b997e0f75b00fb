"""Which column, or which array, each of `evaluate`'s data arguments stands for."""

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

from cutline._columns.labels import plain
from cutline._columns.limits import MAX_MODELS, check_limit
from cutline._columns.sources import Source, in_memory
from cutline._columns.text import folded, read_label
from cutline._data.columns import ID, MODEL_ARGUMENTS, TRUTH, Arguments, Key, as_list
from cutline._data.grouping import Grouping
from cutline._data.multilabel import model_columns, models_by_label, truth_by_label
from cutline._data.parts import Part, located, parsed
from cutline._data.patterns import LABEL, as_template, filled, matching
from cutline._data.runs import parsed_runs
from cutline._data.slicing import Slicing
from cutline._errors import InputError, listing, option, quoted, suggestion


def is_name(value: Any) -> bool:
    return isinstance(value, str | int | Part)


def wanted_columns(
    source: Source | None, arguments: Arguments, grouping: Grouping
) -> tuple[dict[Key, Any], dict[Key, Slicing]]:
    """Each column that the arguments ask for: its name in the source, a `Part`, an array,
    or a `Slicing` of some. With them, how each column of slices is named and ordered.

    A model's probabilities that are all in one column have a key without a label.
    """
    wanted: dict[Key, Any] = {}
    slicings: dict[Key, Slicing] = {}
    models: set[str] = set()

    def add(key: Key, value: Any) -> None:
        if isinstance(value, str | int):
            if source is None:
                raise InputError(f"{key} names the column {quoted(value)}, but there is no data.")
            value = located(source, value)
        wanted[key] = value

    def add_slicing(key: Key, slicing: Slicing) -> None:
        slicings[key] = slicing
        add(key, slicing.terms[0].column if slicing.plain else slicing)

    def add_model(argument: str, name: str, columns: Mapping[Any, Any]) -> None:
        check_limit(len(models) + 1, MAX_MODELS, "There are {} or more models", "Compare fewer.")
        if name in models:
            raise InputError(
                f"Two models are named {quoted(name)}. Give each once, under its own name."
            )
        models.add(name)
        for label, value in columns.items():
            add(Key(argument, name, plain(label)), value)

    labels = truth_by_label(source, arguments)
    for label, value in labels.items() if labels else [(None, arguments.truth)]:
        add(Key("truth", label=label), value)
    for argument in ("weights", "frequency", "clusters", "model_column", "run_column"):
        if (value := getattr(arguments, argument)) is not None:
            add(Key(argument), value)
    for argument, value in arguments.priced.items():
        if not isinstance(value, Real):
            add(Key(argument), value)
    if arguments.id is not None and (arguments.long or arguments.bins is None):
        add(ID, arguments.id)
    for name, value in _named(arguments.by, source, "by"):
        add_slicing(Key("by", name), grouping.slicing(value, arguments.missing == "drop"))
    for name, value in _probability_of(arguments.probability_of).items():
        add(Key("probability_of", name), value)
    if labels:
        for model in models_by_label(source, arguments, labels):
            add_model(*model)
    else:
        others = _used(wanted) | ({arguments.id} if isinstance(arguments.id, str) else set())
        for argument in ("scores", "predictions"):
            for given in _named(getattr(arguments, argument), source, argument):
                for name, value in _matches(*given, source, others):
                    add_model(argument, name, {None: value})
        for name, columns in _probabilities(arguments.probabilities, source, wanted):
            add_model("probabilities", name, columns)
    panels = parsed_runs(arguments.runs)
    for name, value in arguments.compared.items():
        if (
            not {name, name.removesuffix(LABEL)} & {*models, *panels}
            and arguments.model_column is None
        ):
            found = (
                model_columns(source, name.removesuffix(LABEL), value, labels)
                if labels
                else {name: {None: value}}
            )
            for each, columns in found.items():
                add_model("scores", each, columns)
    used = _used({key: value for key, value in wanted.items() if key.argument != "by"})
    for name, how in grouping.searched(_named(arguments.searched, source, "search"), used):
        if isinstance(how, Slicing):
            add_slicing(Key("search", name), how)
        else:
            add(Key("ranges", name), how)
    _check_models(wanted, arguments)
    return wanted, slicings


def flattened(wanted: Mapping[Key, Any]) -> dict[Key, Any]:
    """With a key for each term of a slicing."""
    found: dict[Key, Any] = {}
    for key, value in wanted.items():
        found |= terms(key, value) if isinstance(value, Slicing) else {key: value}
    return found


def terms(key: Key, slicing: Slicing) -> dict[Key, Any]:
    return {
        Key(t.argument, key.name, (key.argument, k)): t.column for k, t in enumerate(slicing.terms)
    }


def model_names(keys: Collection[Key]) -> list[str]:
    return list(dict.fromkeys(key.name for key in keys if key.argument in MODEL_ARGUMENTS))


def _used(wanted: Mapping[Key, Any]) -> set[Any]:
    return {value for value in flattened(wanted).values() if is_name(value)}


def _check_models(wanted: Mapping[Key, Any], arguments: Arguments) -> None:
    if not (models := model_names(wanted)):
        raise InputError("Name at least one model, with scores, predictions or probabilities.")
    if arguments.model_column is not None and len(models) > 1:
        raise InputError(
            f"With {option('model_column')}, one column holds every model's values, but "
            f"{listing(models)} are named. Keep one."
        )
    if TRUTH not in wanted and arguments.probability_of:
        raise InputError(f"{option('probability_of')} is for one truth, not for several labels.")
    scored = [key.name for key in wanted if key.argument == "scores"]
    for key in wanted:
        if key.argument == "probability_of" and key.name not in scored:
            raise InputError(
                f"{option('probability_of')} names {quoted(key.name)}, which is not among the "
                f"scores. {suggestion(key.name, scored)}"
            )


def _probability_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {str(name): column for name, column in value.items()}
    for text in as_list(value):
        if not isinstance(text, str) or "=" not in text:
            raise InputError(
                f"{option('probability_of')} is {quoted(text)}. Name the score and the predicted "
                f"labels, as in {option('probability_of', {'conf': 'pred'})}."
            )
    return dict(text.split("=", 1) for text in as_list(value))


def _named(value: Any, source: Source | None, argument: str) -> list[tuple[str, Any]]:
    """An argument that takes names, or a dict or frame of columns, or one array."""
    if value is None:
        return []
    if (table := in_memory(value)) is not None:
        return [(str(name), column) for name, column in table.columns().items()]
    names = as_list(value)
    if isinstance(value, str) or (source is not None and all(map(is_name, names))):
        return [(str(name), name) for name in names]
    name = getattr(value, "name", None)
    return [(name if name and isinstance(name, str) else argument, value)]


def _matches(
    name: str, value: Any, source: Source | None, others: Collection[Any]
) -> list[tuple[str, Any]]:
    """A model for each column that a name with `*` fits."""
    if source is None or not isinstance(value, str) or "*" not in value or source.has(value):
        return [(name, value)]
    free = [each for each in source.names if each not in others and each != ""]
    if not (found := matching(value, free)):
        raise InputError(
            f"{source.title} has no column like {quoted(value)}, apart from any that are in other "
            f"use. {suggestion(value, free)}"
        )
    return [(str(each), each) for each in found]


def _probabilities(
    value: Any, source: Source | None, taken: Mapping[Key, Any]
) -> list[tuple[str, dict[Any, Any]]]:
    """Each multiclass model's column for each class."""
    if value is None:
        return []
    if not isinstance(value, Mapping):
        texts = as_list(value)
        if all(isinstance(text, str) for text in texts):
            value = {text.removesuffix(LABEL) or "probabilities": text for text in texts}
        else:
            value = {"probabilities": value}
    texts = [spec for spec in value.values() if isinstance(spec, str)]
    models = []
    for name, spec in value.items():
        if isinstance(spec, str) and source is not None:
            found = _by_template(spec, texts, source, taken)
            starred = "*" in spec and spec not in found
            models += [(k if starred else str(name), columns) for k, columns in found.items()]
        elif (table := in_memory(spec)) is not None and table.names:
            models.append((str(name), table.columns()))
        elif hasattr(spec, "__len__") and len(spec) and isinstance(parsed(next(iter(spec))), list):
            models.append((str(name), {None: spec}))
        else:
            raise InputError(
                "probabilities must say which column is which class. Pass a prefix of data's "
                "columns, an array with a column for each class, or {model: {label: column}}."
            )
    return models


def _by_template(
    text: str, texts: Sequence[str], source: Source, taken: Mapping[Key, Any]
) -> dict[str, dict[Any, Any]]:
    """The models that a prefix, a name with `{label}` or a column of lists stands for."""
    template, used = as_template(text), _used(taken)
    prefix = template.partition(LABEL)[0]
    # A longer prefix is another model's.
    longer = tuple(each.lower() for each in texts if len(each) > len(text))
    free = [n for n in source.names if n not in used and not str(n).lower().startswith(longer)]
    models: dict[str, dict[Any, Any]] = {}
    if "*" in text and (literal := [n for n in free if str(n).startswith(text) and n != text]):
        return {text: {str(name).removeprefix(text): name for name in literal}}
    for column, match in matching(template, free).items():
        name = filled(template, match).removesuffix(LABEL)
        models.setdefault(name, {})[match["label"]] = column
    if source.has(text) and (not models or _holds_lists(source, source.find(text))):
        return {text: {None: Part(source.find(text))}}
    if not models:
        try:
            whole = located(source, template.removesuffix(LABEL).removesuffix("."))
        except InputError:
            raise InputError(
                f"{source.title} has no column like {quoted(template)}, with a class for {LABEL}. "
                f"{suggestion(prefix, source.names)}"
            ) from None
        return {text: {None: whole if isinstance(whole, Part) else Part(whole)}}
    if template == LABEL:
        return {text: _named_as_classes(models[""], source, taken[TRUTH])}
    return {name: _without_labels(columns, source) for name, columns in models.items()}


def _holds_lists(source: Source, name: Any) -> bool:
    return any(isinstance(parsed(cell), list | dict) for cell in source.top([name])[0])


def _named_as_classes(columns: Mapping[str, Any], source: Source, truth: Any) -> dict[str, Any]:
    """With no prefix to go by, only the classes' own names mark their columns."""
    from cutline._data.reading import read_columns

    values = read_columns(source, {TRUTH: truth}).columns[TRUTH].values
    classes = {folded(str(read_label(str(each)))) for each in values}
    if found := {k: v for k, v in columns.items() if folded(str(read_label(k))) in classes}:
        return found
    raise InputError(
        f"{source.title} has no column that is named for a class, such as {listing(values, 3)}. "
        "Give the start that the probabilities' columns share."
    )


def _without_labels(columns: Mapping[str, Any], source: Source) -> dict[str, Any]:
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
