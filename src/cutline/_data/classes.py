"""Settling what the classes are, and catching labels that are not what they seem."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns import labels as encoding
from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, tidy
from cutline._columns.limits import MAX_CLASSES, check_limit
from cutline._columns.text import folded, is_missing_word, lookalikes, match_label, read_label
from cutline._data.columns import TRUTH, Chunk, Key
from cutline._data.reading import Reading
from cutline._errors import InputError, listing, option, quoted
from cutline._types import Array, Label

_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])")
# PyTorch and Hugging Face give this label to the rows that a loss should ignore.
_IGNORED = -100


class Classes(NamedTuple):
    labels: tuple[Label, ...]
    positive: Label | None
    """None with more than two classes."""


def probabilities_by_class(
    chunk: Chunk, reading: Reading, warnings: list[str]
) -> dict[str, dict[Label, Array]]:
    """Each model's probabilities by label, checked to be probabilities."""
    columns, origins = chunk
    classes = columns[TRUTH].values
    known, taken = set(classes), set[Any]()
    models: dict[str, dict[Label, Array]] = {}
    for key, column in columns.items():
        if key.argument == "probabilities" and (named := reading.class_of(key)) is not None:
            if (bad := (column.values < 0) | (column.values > 1)).any():
                fix = "Convert logits or percentages to probabilities first."
                raise origins[key].error(bad, "is not between 0 and 1", fix)
            label = named if named in known else match_label(named, classes)
            if key.name not in models:
                _check_coding(key, chunk, reading)
            spelled = key.name, label if named == key.label else (label, key.label)
            if spelled in taken or isinstance(label, str) != isinstance(classes[0], str):
                raise InputError(
                    f"{origins[key].name} is taken for the class {quoted(label)}, but is not the "
                    f"one column of any of {listing(classes)}. Rename it."
                )
            taken.add(spelled)
            model = models.setdefault(key.name, {})
            # Classes that are recoded as one have the sum of their probabilities.
            model[label] = (
                np.minimum(model[label] + column.values, 1) if label in model else column.values
            )
    for name, model in models.items():
        if len(classes) > 2 and (lacking := known.difference(model)):
            origin, truth = origins[TRUTH], columns[TRUTH]
            bad = truth.where(lacking)
            label = quoted(classes[truth.codes[bad.argmax()]])
            problem = f"holds {label}, for which the model {quoted(name)} has no probabilities,"
            fix = _ignoring(classes) or "Correct it, or give a column for each class."
            raise origin.error(bad, problem, fix)
        # Room for probabilities that were rounded to two decimals.
        off = np.abs(sum(model.values()) - 1) > min(0.0051 * len(model), 0.05)
        if off.any() and set(model) >= known and len(model) > 1:
            problem = f"The probabilities of {quoted(name)} do not add up to 1"
            if extra := [label for label in model if label not in known]:
                raise InputError(
                    f"{problem}, and no row is of class {listing(extra)}. Rename any column that "
                    "shares the prefix but is not a class."
                )
            warnings.append(f"{problem} in {off.sum():,} rows, so log_loss and brier mislead.")
    return models


def _check_coding(key: Key, chunk: Chunk, reading: Reading) -> None:
    """Refuse a model whose probabilities are for other classes than the truth has."""
    classes = chunk.columns[TRUTH].values
    own = [reading.class_of(other) for other in chunk.columns if other[:2] == key[:2]]
    codings = (
        f"The model {quoted(key.name)} has probabilities for {listing(own)}, but the true labels "
        f"are {listing(classes)}."
    )
    # No order is offered: a wrong one that is pasted in would give wrong numbers without a word.
    by_position = len(own) > 1 and own == list(range(len(own))) and not reading.declared
    if by_position and set(classes) - {*own, *map(str, own), _IGNORED}:
        raise InputError(
            f"{codings} Correct any stray label, or list the classes with {option('labels')}, in "
            "the order of the probabilities, as the model's classes_ or id2label has them."
        )
    if not any(match_label(label, classes) in classes for label in own):
        raise InputError(f"{codings} {_say_which(classes, own)}")


def _say_which(old: Sequence[Any], new: Sequence[Any]) -> str:
    example = option("recode", dict(zip(old[:4], new, strict=False)))
    return f"Say which is which. If they are in the same order, that is {example}."


def _ignoring(labels: Sequence[Any]) -> str:
    if _IGNORED not in labels and str(_IGNORED) not in labels:
        return ""
    options = f"{option('recode', {_IGNORED: None})} and {option('missing', 'drop')}"
    return f"If {_IGNORED} marks rows to ignore, pass {options}."


def as_answers(predicted: Labels, classes: Sequence[Label]) -> Labels:
    """The predictions as the classes spell them, and None for those that are no class."""
    if (known := set(classes)).issuperset(predicted.values):
        return predicted

    def answer(value: Any) -> Any:
        read = read_label(value) if isinstance(value, str) else value
        spellings = () if value is None else (value, read, str(read))
        return next((each for each in spellings if each in known), None)

    return tidy(predicted.codes, list(map(answer, predicted.values)))


def settle(
    stated: Any, chunk: Chunk, reading: Reading, columned: list[Label], warnings: list[str]
) -> Classes:
    """All the classes, and the positive one if there are two. `columned` have probabilities."""
    columns, origins = chunk
    truth, origin = columns[TRUTH], origins[TRUTH]
    predicted = {k: c for k, c in columns.items() if k.role == "classes" and k != TRUTH}
    strict = {key: column for key, column in predicted.items() if not reading.may_be_wrong(key)}
    scored = any(key.argument == "scores" for key in columns)
    named = [*columned, *(label for column in predicted.values() for label in column.values)]
    all_differ = len(truth.values) == len(truth.codes) > 50
    if all_differ and 10 * len(set(named) & set(truth.values)) < len(truth.values):
        raise InputError(
            f"{origin.name} has a different value in each of its {len(truth.codes):,} rows, "
            f"{listing(truth.values, 3)}. It looks like an id or a score: name the true classes."
        )
    known = set(truth.values)
    spelled = (
        each if each in known else match_label(each, truth.values) for each in reading.declared
    )
    declared = tuple(dict.fromkeys(spelled))
    for key, column in predicted.items():
        if key in strict:
            encoding.check_comparable(truth, column, origins[key])
        _check_spelling(truth, column, origins[key])
        warnings += _coding_notes(declared or truth.values, column, origins[key], key in strict)
    found = [*truth.values, *columned, *(label for c in strict.values() for label in c.values)]
    labels = declared or encoding.in_order(found)
    check_limit(
        len(labels), MAX_CLASSES, "There are {} classes", "Is a column of ids among the labels?"
    )
    if declared:
        fix = f"Correct it, or add it to {option('labels')}."
        for key in (TRUTH, *strict):
            encoding.check_within(columns[key], declared, origins[key], fix)
        if extra := encoding.in_order(set(columned).difference(declared)):
            raise InputError(f"There are probabilities for the class {quoted(extra[0])}. {fix}")
    for key, column in columns.items():
        if key == TRUTH or key in strict or key.argument == "by":
            warnings += _doubts(column, origins[key], key.argument != "by")
    if len(labels) > 2 and stated is None and not scored:
        if not declared and (fix := _ignoring(truth.values)):
            warnings.append(f"{origin.name} holds {_IGNORED}, counted as a class. {fix}")
        return Classes(labels, None)
    if len(truth.values) > 2:
        counts = np.bincount(truth.codes)
        rarest = truth.values[int(counts.argmin())]
        problem = (
            f"holds {len(counts):,} labels, {listing(truth.values)}; the "
            f"rarest is {quoted(rarest)},"
        )
        reason = "A score separates two classes" if scored else "positive is for two classes"
        fix = (
            f"{reason}: correct any stray label or totals row; or for many classes, recode to one "
            "against the rest, or use predictions or probabilities alone. "
        )
        raise origin.error(truth.where({rarest}), problem, (fix + _ignoring(truth.values)).strip())
    if len(labels) > 2:
        for key, column in strict.items():
            wrong = f" or {option('missing', 'wrong')}" * (key.argument == "predictions")
            fix = f"Correct those labels, or pass {option('recode')}{wrong}."
            encoding.check_within(column, truth.values, origins[key], fix)
        encoding.check_two(labels, option("labels") if declared else "The probabilities' columns")
    stated = None if stated is None else match_label(encoding.plain(stated), labels)
    return Classes(labels, encoding.positive_class(stated, labels, origin.name))


def settle_each_label(stated: Any, chunk: Chunk, reading: Reading) -> Classes:
    """The two values that say whether a row has a label. All the labels share them."""
    columns, origins = chunk
    strict = [key for key in columns if key.role == "classes" and not reading.may_be_wrong(key)]
    rows: Counter[Any] = Counter()
    for key in (key for key in strict if key.argument == "truth"):
        rows.update(dict(zip(columns[key].values, np.bincount(columns[key].codes), strict=True)))
    for key in strict if len(rows) < 2 else ():
        rows.update(columns[key].values)
    values = encoding.in_order(value for value, _ in rows.most_common(2))
    for key in strict:
        fix = "With several labels, each column holds only yes or no, such as 1 and 0."
        fix += " Pass scores as scores." * (key.argument == "predictions")
        encoding.check_within(columns[key], values, origins[key], fix)
    stated = None if stated is None else match_label(encoding.plain(stated), values)
    return Classes(values, encoding.positive_class(stated, values, "The truth"))


def _coding_notes(
    classes: Sequence[Label], predicted: Labels, origin: Origin, strict: bool
) -> list[str]:
    """Predictions that are coded otherwise than the truth are refused, or else warned of."""
    answers = as_answers(predicted, classes)
    given = set(answers.values)
    unused = [label for label in classes if label not in given]
    if not unused or (unknown := answers.gaps()) is None:
        return []
    counts = np.bincount(predicted.codes[unknown])
    foreign = [v for v in encoding.in_order(predicted.take(unknown).values) if v is not None]
    if not foreign or len(classes) + len(foreign) <= 2:
        return []
    codings = (
        f"{origin.name} holds {listing(predicted.values)}, but the true labels are "
        f"{listing(classes)}"
    )
    if given == {None}:
        raise InputError(f"{codings}: they share none. {_say_which(foreign, unused)}")
    if counts.max() < max(len(unknown) / 10, 2) or predicted.values[counts.argmax()] is None:
        return []
    return [
        f"{codings}. It never gives {listing(unused, 3)}, and often "
        f"{quoted(predicted.values[counts.argmax()])}, which counts as "
        f"{'another class' if strict else 'wrong'}. If it is only coded differently, say which "
        f"label is which with {option('recode')}."
    ]


def _check_spelling(truth: Labels, predicted: Labels, origin: Origin) -> None:
    """A predicted `Cat` where the truth has only `cat` would count as an error every time."""
    spelled = {folded(label): label for label in truth.values if isinstance(label, str)}
    for label in set(predicted.values).difference(truth.values) if spelled else ():
        if isinstance(label, str) and (meant := spelled.get(folded(label))) is not None:
            problem = (
                f"holds {label!a}, which differs from the true {meant!a} only by "
                "case or Unicode form,"
            )
            fix = f"Spell them the same way, or pass {option('recode', {label: meant})}."
            raise origin.error(predicted.where({label}), problem, fix)


def _doubts(column: Labels, origin: Origin, classes: bool) -> list[str]:
    """Among many classes, `a` and `A` may really differ, and `NA` may be one. Among two, not."""
    notes, what = [], "classes" if classes else "slices"
    if alike := lookalikes(column.values):
        problem = f"holds {alike[0]!a} and {alike[1]!a}, which differ only by case or Unicode form"
        if classes and len({folded(label) for label in column.values}) <= 2:
            rarer = min((column.where({label}) for label in alike), key=np.count_nonzero)
            raise origin.error(rarer, f"{problem}, the rarer", "Spell them the same way.")
        notes.append(f"{origin.name} {problem}. They are counted as separate {what}.")
    if (
        classes
        and len(column.values) > 2
        and (words := list(filter(is_missing_word, column.values)))
    ):
        notes.append(
            f"{origin.name} holds {listing(words)}, counted as a class. Empty the "
            "cell if it is missing."
        )
    dates = (_DATE.match(label) for label in column.values if isinstance(label, str))
    forms = {(len(date[1]) > 2, date[2], len(date[4]) > 2): date.string for date in dates if date}
    if len(forms) > 1:
        notes.append(
            f"{origin.name} writes dates in several ways, such as {listing(forms.values(), 3)}. "
            f"Each spelling is counted as one of the {what}."
        )
    return notes
