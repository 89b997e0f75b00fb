"""Settling what the classes are, and catching labels that are not what they seem."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns import labels as encoding
from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, tidy
from cutline._columns.limits import MAX_CLASSES, check_limit
from cutline._columns.text import folded, match_label, read_label
from cutline._data.checking.misread import check_classes, odd_labels
from cutline._data.columns import TRUTH, Chunk, Key
from cutline._data.reading import Reading
from cutline._errors import Doubt, InputError, listing, option, quoted
from cutline._types import Array, Label

# PyTorch and Hugging Face give this label to the rows that a loss should ignore.
_IGNORED = -100


class Classes(NamedTuple):
    """With several labels, these are the two values that say whether a row has a label."""

    labels: tuple[Label, ...]
    positive: Label | None
    """None with more than two classes."""

    @property
    def no_answer(self) -> int:
        return len(self.labels) if self.positive is None else 2

    def codes(self, column: Labels) -> Array:
        """1 for the positive class and 0 for the other; with more, an index into `labels`."""
        if self.positive is None:
            return column.coded_as([*self.labels, None])
        flags, gaps = column.flags(self.positive), column.gaps()
        return flags if gaps is None else np.where(gaps, np.uint8(self.no_answer), flags)


def check_probabilities(chunk: Chunk, keys: Iterable[Key]) -> None:
    for key in keys:
        values = chunk.columns[key].values
        if (bad := (values < 0) | (values > 1)).any():
            fix = (
                "Convert logits or percentages to probabilities first or, for logits, pass "
                f"{option('calibrate', 'logistic')} to evaluate."
            )
            raise chunk.origins[key].error(bad, "is not between 0 and 1", fix)


def classes_of_columns(chunk: Chunk, keys: Sequence[Key], reading: Reading) -> dict[Key, Label]:
    """The class that each of one model's columns has the probabilities of."""
    truth: Labels = chunk.columns[TRUTH]
    classes, known = truth.values, set(truth.values)
    names = {key: reading.class_of(key) for key in keys}
    _check_coding(keys[0].model, list(names.values()), classes, reading)
    labels, taken = {}, set()
    for key, name in names.items():
        if name is None:
            continue
        labels[key] = label = name if name in known else match_label(name, classes)
        # Only recoding may give a class several columns.
        spelling = label if name == key.label else (label, key.label)
        if spelling in taken or isinstance(label, str) != isinstance(classes[0], str):
            raise InputError(
                f"{chunk.origins[key].name} is taken for the class {quoted(label)}, but is not the "
                f"one column of any of {listing(classes)}. Rename it."
            )
        taken.add(spelling)
    if len(classes) > 2 and (lacking := known.difference(labels.values())):
        bad = truth.where(lacking)
        stray, model = quoted(classes[truth.codes[bad.argmax()]]), quoted(keys[0].model)
        problem = f"holds {stray}, for which the model {model} has no probabilities,"
        fix = _ignoring(classes) or "Correct it, or give a column for each class."
        raise chunk.origins[TRUTH].error(bad, problem, fix)
    return labels


def sum_notes(chunk: Chunk, labels: Mapping[Key, Label]) -> Iterator[str]:
    """For one model whose probabilities do not add up to 1."""
    known, classes = set(chunk.columns[TRUTH].values), dict.fromkeys(labels.values())
    total = sum(chunk.columns[key].values for key in labels)
    # Room for probabilities that were rounded to two decimals.
    off = np.abs(total - 1) > min(0.0051 * len(classes), 0.05)
    if off.any() and classes.keys() >= known and len(classes) > 1:
        check_probabilities(chunk, labels)
        problem = f"The probabilities of {quoted(next(iter(labels)).model)} do not add up to 1"
        if extra := [label for label in classes if label not in known]:
            raise InputError(
                f"{problem}, and no row is of class {listing(extra)}. Rename any column that "
                "shares the prefix but is not a class."
            )
        rows = f"{off.sum():,}" if chunk.origins[next(iter(labels))].counted else "some"
        yield f"{problem} in {rows} rows, so log_loss and brier mislead."


def _check_coding(model: str, names: list[Any], classes: Sequence[Label], reading: Reading) -> None:
    """Refuse a model whose probabilities are for other classes than the truth has."""
    codings = (
        f"The model {quoted(model)} has probabilities for {listing(names)}, but the true labels "
        f"are {listing(classes)}."
    )
    # No order is offered: a wrong one that is pasted in would give wrong numbers without a word.
    by_position = len(names) > 1 and names == list(range(len(names))) and not reading.declared
    if by_position and set(classes) - {*names, *map(str, names), _IGNORED}:
        raise InputError(
            f"{codings} Correct any stray label, or list the classes with {option('labels')}, in "
            "the order of the probabilities, as the model's classes_ or id2label has them."
        )
    if not any(match_label(name, classes) in classes for name in names):
        raise InputError(f"{codings} {_say_which(classes, names)}")


def _say_which(old: Sequence[Any], new: Sequence[Any]) -> str:
    """A pairing is offered only where the names show it, since a wrong one gives wrong numbers."""
    words = {x: set(re.split(r"[\W_]+", folded(str(x)))) for x in old}
    fits = {x: [label for label in new if folded(str(label)) in words[x]] for x in old[:20]}
    if all(len(each) == 1 for each in fits.values()):
        pairs = {x: label for x, (label,) in fits.items()}
        return f"By their names, they match as in {option('recode', pairs)}."
    return f"Say which is which, in the form {option('recode', {old[0]: 'CLASS'})}."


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
        return next((label for label in spellings if label in known), None)

    return tidy(predicted.codes, list(map(answer, predicted.values)))


def settle(
    stated: Any, chunk: Chunk, reading: Reading, columned: Mapping[Key, Label], warnings: list[str]
) -> Classes:
    """All the classes, and the positive one if there are two. `columned` have probabilities."""
    columns, origins = chunk
    truth, origin = columns[TRUTH], origins[TRUTH]
    predicted = chunk.keys_for("probability_of", "predictions")
    strict = list(filter(reading.holds_classes, predicted))
    named = {*columned.values(), *(label for key in predicted for label in columns[key].values)}
    known = set(truth.values)
    if len(known) == len(truth.codes) > 50 and 10 * len(named & known) < len(known):
        raise InputError(
            f"{origin.name} has a different value in each of its {len(truth.codes):,} rows, "
            f"{listing(truth.values, 3)}. It looks like an id or a score: name the true classes."
        )
    spelled = (v if v in known else match_label(v, truth.values) for v in reading.declared)
    declared = tuple(dict.fromkeys(spelled))
    for key in predicted:
        if key in strict:
            encoding.check_comparable(truth, columns[key], origins[key])
        warnings += _misspelled(truth, columns[key], origins[key], key in strict)
        warnings += _coding_notes(declared or truth.values, chunk, key, key in strict)
    said = [label for key in strict for label in columns[key].values]
    labels = declared or encoding.in_order([*truth.values, *columned.values(), *said])
    fix = "Is a column of ids among the labels?"
    check_limit(len(labels), MAX_CLASSES, "There are {} classes", fix)
    for key in (TRUTH, *strict) if declared else ():
        fix = f"Correct it, or add it to {option('labels')}."
        encoding.check_within(columns[key], declared, origins[key], fix)
    for key in columns:
        if reading.holds_classes(key) or key.argument == "by":
            warnings += odd_labels(key, chunk, declared)
    if not declared and len(truth.values) > 2:
        check_classes(chunk, named)
    two = len(labels) <= 2 or stated is not None or chunk.keys_for("scores")
    if two and not reading.abstaining:
        _check_two(labels, chunk, strict, bool(declared))
        return _with_positive(stated, labels, origin.name)
    if not declared and (fix := _ignoring(truth.values)):
        warnings.append(Doubt(f"{origin.name} holds {_IGNORED}, counted as a class. {fix}"))
    # A decision reads an array in the order of its labels, so that order must be the array's.
    by_position = {key.label: label for key, label in columned.items() if type(key.label) is int}
    first = [by_position[position] for position in sorted(by_position)]
    return Classes(declared or tuple(dict.fromkeys([*first, *labels])), None)


def _check_two(labels: Sequence[Label], chunk: Chunk, strict: list[Key], declared: bool) -> None:
    """Refuse a third class, by where it comes from."""
    truth: Labels = chunk.columns[TRUTH]
    if len(truth.values) > 2:
        rarest = truth.values[int(np.bincount(truth.codes).argmin())]
        held = f"holds {len(truth.values):,} labels, {listing(truth.values)}"
        scored = chunk.keys_for("scores")
        reason = "A score separates two classes" if scored else "positive is for two classes"
        drop = f"To count it as missing, pass {option('recode', {rarest: None})}."
        fix = (
            f"{reason}: correct any stray label or totals row; or for many classes, recode to one "
            "against the rest, or use predictions or probabilities alone. "
            f"{_ignoring(truth.values) or drop}"
        )
        problem = f"{held}; the rarest is {quoted(rarest)},"
        raise chunk.origins[TRUTH].error(truth.where({rarest}), problem, fix)
    for key in strict if len(labels) > 2 else ():
        wrong = f" or {option('missing', 'wrong')}" if key.argument == "predictions" else ""
        fix = f"Correct those labels, or pass {option('recode')}{wrong}."
        encoding.check_within(chunk.columns[key], truth.values, chunk.origins[key], fix)
    encoding.check_two(labels, option("labels") if declared else "The probabilities' columns")


def _with_positive(stated: Any, labels: tuple[Label, ...], name: str) -> Classes:
    stated = None if stated is None else match_label(encoding.plain(stated), labels)
    return Classes(labels, encoding.positive_class(stated, labels, name))


def settle_each_label(stated: Any, chunk: Chunk, reading: Reading) -> Classes:
    """The two values that say whether a row has a label. All the labels share them."""
    columns, origins = chunk
    strict = list(filter(reading.holds_classes, columns))
    rows: Counter[Any] = Counter()
    for key in chunk.keys_for("truth", "correct"):
        rows.update(dict(zip(columns[key].values, np.bincount(columns[key].codes), strict=True)))
    del rows[None]
    for key in strict if len(rows) < 2 else ():
        rows.update(columns[key].values)
    values = encoding.in_order(value for value, _ in rows.most_common(2))
    for key in strict:
        allowed: list[Any] = [*values, *{None}.intersection(columns[key].values)]
        fix = "With several labels, each column holds only yes or no, such as 1 and 0."
        if key.argument == "predictions":
            fix += " Pass scores as scores."
        elif key.argument == "correct":
            fix = "Write 1 for a right answer and 0 for a wrong one."
        encoding.check_within(columns[key], allowed, origins[key], fix)
    name = "The truth" if chunk.keys_for("truth") else option("correct")
    return _with_positive(stated, values, name)


def _coding_notes(classes: Sequence[Label], chunk: Chunk, key: Key, strict: bool) -> Iterator[str]:
    """Predictions that are coded otherwise than the truth are refused, or else warned of."""
    predicted, origin = chunk.columns[key], chunk.origins[key]
    answers = as_answers(predicted, classes)
    given = set(answers.values)
    unused = [label for label in classes if label not in given]
    if not unused or (unknown := answers.gaps()) is None:
        return
    foreign = [label for label in predicted.take(unknown).values if label is not None]
    if not foreign or len(classes) + len(foreign) <= 2:
        return
    if given == {None}:
        raise InputError(
            f"{origin.name} holds {listing(predicted.values)}, but the true labels are "
            f"{listing(classes)}: they share none. {_say_which(foreign, unused)}"
        )
    counts = np.bincount(predicted.codes[unknown])
    if counts.max() >= max(len(unknown) / 10, 2) and predicted.values[counts.argmax()] is not None:
        # That label is not quoted, since it may be free text.
        yield Doubt(
            f"{origin.name} never gives {listing(unused, 3)}, and often gives a label that is not "
            f"among the true {listing(classes)}, which counts as "
            f"{'another class' if strict else 'wrong'}. If it is only coded differently, say which "
            f"label is which with {option('recode')}."
        )


def _misspelled(truth: Labels, predicted: Labels, origin: Origin, strict: bool) -> Iterator[str]:
    """A predicted `Cat` where the truth has only `cat` would count as an error every time."""
    spelled = {folded(label): label for label in truth.values if isinstance(label, str)}
    said = (x for x in predicted.values if isinstance(x, str) and x not in spelled.values())
    if not (alike := {x: spelled[folded(x)] for x in said if folded(x) in spelled}):
        return
    (label, meant), *_ = alike.items()
    problem = f"holds {label!a}, which differs from the true {meant!a} only by case or Unicode form"
    if strict:
        fix = f"Spell them the same way, or pass {option('recode', alike)}."
        raise origin.error(predicted.where({label}), f"{problem},", fix)
    rows = np.count_nonzero(predicted.where(alike))
    yield Doubt(
        f"{origin.name} {problem}. Such answers count as wrong in {rows:,} rows. To accept them, "
        f"pass {option('recode', alike)}."
    )
