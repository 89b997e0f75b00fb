"""Settling what the classes are, and catching labels that are not what they seem."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline._errors import InputError, listing, quoted
from cutline._inputs import labels as encoding
from cutline._inputs.arrays import Origin
from cutline._inputs.columns import TRUTH, Key
from cutline._inputs.labels import Labels
from cutline._inputs.limits import MAX_CLASSES, check_limit
from cutline._inputs.text import folded, is_missing_word, lookalikes, match_label
from cutline._types import Array, Label

Columns = Mapping[Key, Any]
Origins = Mapping[Key, Origin]
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])")


def probabilities_by_class(
    columns: Columns, origins: Origins, warnings: list[str]
) -> dict[str, dict[Label, Array]]:
    """Each model's probabilities by label, checked to be probabilities."""
    classes = columns[TRUTH].values
    known = set(classes)
    models: dict[str, dict[Label, Array]] = {}
    for key, column in columns.items():
        if key.argument == "probabilities":
            if (bad := (column.values < 0) | (column.values > 1)).any():
                fix = "Convert logits or percentages to probabilities first."
                raise origins[key].error(bad, "is not between 0 and 1", fix)
            label = key.label if key.label in known else match_label(key.label, classes)
            model = models.setdefault(key.name, {})
            if label in model or isinstance(label, str) != isinstance(classes[0], str):
                raise InputError(
                    f"{origins[key].name} is taken for the class {quoted(label)}, but is not the "
                    f"one column of any of {listing(classes)}. Rename it."
                )
            model[label] = column.values
    for name, model in models.items():
        if len(classes) > 2 and (lacking := known.difference(model)):
            origin, truth = origins[TRUTH], columns[TRUTH]
            bad = truth.where(lacking)
            label = quoted(classes[truth.codes[bad.argmax()]])
            problem = f"holds {label}, for which the model {quoted(name)} has no probabilities,"
            raise origin.error(bad, problem, "Correct it, or give a column for each class.")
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


def settle(
    stated: Any, columns: Columns, origins: Origins, columned: list[Label], warnings: list[str]
) -> tuple[tuple[Label, ...], Label | None]:
    """All the classes, and the positive one if there are two. `columned` have probabilities."""
    truth, origin = columns[TRUTH], origins[TRUTH]
    predicted = {key: column for key, column in columns.items() if key.argument == "predictions"}
    scored = any(key.argument == "scores" for key in columns)
    named = [*columned, *(label for column in predicted.values() for label in column.values)]
    all_differ = len(truth.values) == len(truth.codes) > 50
    if all_differ and 10 * len(set(named) & set(truth.values)) < len(truth.values):
        raise InputError(
            f"{origin.name} has a different value in each of its {len(truth.codes):,} rows, "
            f"{listing(truth.values, 3)}. It looks like an id or a score: name the true classes."
        )
    for key, column in predicted.items():
        encoding.check_comparable(truth, column, origins[key])
        _check_spelling(truth, column, origins[key])
    labels = encoding.in_order([*truth.values, *named])
    check_limit(
        len(labels), MAX_CLASSES, "There are {} classes", "Is a column of ids among the labels?"
    )
    for key, column in columns.items():
        if key.argument in ("truth", "predictions", "by"):
            warnings += _doubts(column, origins[key], key.argument != "by")
    if len(labels) > 2 and stated is None and not scored:
        return labels, None
    if len(truth.values) > 2:
        counts = np.bincount(truth.codes)
        rarest = truth.values[int(counts.argmin())]
        problem = (
            f"holds {len(counts):,} labels, {listing(truth.values)}; the "
            f"rarest is {quoted(rarest)},"
        )
        reason = "A score separates two classes" if scored else "positive is for two classes"
        fix = (
            "correct any stray label or totals row; or for many classes, recode to one against "
            "the rest, or use predictions or probabilities alone"
        )
        raise origin.error(truth.where({rarest}), problem, f"{reason}: {fix}.")
    if len(labels) > 2:
        for key, column in predicted.items():
            encoding.check_within(column, truth.values, origins[key], "Correct those labels.")
        encoding.check_two(labels, "The probabilities' columns")
    stated = None if stated is None else match_label(encoding.plain(stated), labels)
    return labels, encoding.positive_class(stated, labels, origin.name)


def _check_spelling(truth: Labels, predicted: Labels, origin: Origin) -> None:
    """A predicted `Cat` where the truth has only `cat` would count as an error every time."""
    spelled = {folded(label): label for label in truth.values if isinstance(label, str)}
    for label in set(predicted.values).difference(truth.values) if spelled else ():
        if (meant := spelled.get(folded(label))) is not None:
            problem = (
                f"holds {label!a}, which differs from the true {meant!a} only by "
                "case or Unicode form,"
            )
            raise origin.error(predicted.where({label}), problem, "Spell them the same way.")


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
