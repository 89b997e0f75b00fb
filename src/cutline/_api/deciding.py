"""From a decision and a model's output to each row's answer."""

import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._api.band import REVIEW
from cutline._api.decision import Decision
from cutline._columns.labels import Labels
from cutline._columns.sources import Source, in_memory
from cutline._data.checking.classes import Classes
from cutline._data.checking.output import new_output, yes_and_no
from cutline._data.columns import MODEL, Arguments, Chunk, Key, as_list
from cutline._data.dataset import Model
from cutline._data.naming.models import holds_lists, model_columns, without_more_classes
from cutline._data.opening import open_source, read_columns
from cutline._data.parts import located
from cutline._data.patterns import for_label
from cutline._data.reading import recoded
from cutline._errors import InputError, listing, quoted
from cutline._types import Array, Label


class Answers(NamedTuple):
    codes: Array
    """Each row's place among the `choices`; with several labels, a row of 0 and 1 for each."""
    missing: Array


def choices(decision: Decision) -> list[Label]:
    """With two classes: the negative, the positive, and any review."""
    if decision.task != "binary":
        return list(decision.labels)
    ordered = sorted(decision.labels, key=lambda label: label == decision.positive)
    return [*ordered, REVIEW] if isinstance(decision.threshold, tuple) else ordered


def by_label(decision: Decision) -> bool:
    """Whether the model has a column for each label."""
    return decision.task == "multilabel" or decision.reads == "probabilities"


def column_names(decision: Decision, given: str | None = None) -> dict[Label | None, str]:
    """`given` is a column, or a prefix. A model that was given as arrays goes by its name."""
    if given is None and isinstance(decision.columns, Mapping):
        return {label: decision.columns[label] for label in decision.labels}
    name = given or str(decision.columns or decision.model)
    if not by_label(decision):
        return {None: name}
    return {label: for_label(name, label) for label in decision.labels}


def wanted_from(source: Source, decision: Decision, given: str | None = None) -> dict[Key, Any]:
    names = column_names(decision, given)
    of_classes = decision.reads == "probabilities"
    if of_classes and not (given or decision.columns) and all(map(source.has, names)):
        # It was given as a frame of its own, with a column named for each class.
        names = {label: str(label) for label in names}
    columns = {label: located(source, name) for label, name in names.items()}
    if of_classes:
        used = list(decision.sampling.values())
        columns = without_more_classes(source, columns, given or decision.model, used)
    wanted = {Key(decision.reads, decision.model, label): columns[label] for label in columns}
    if decision.probability_of is not None:
        wanted[Key("probability_of", decision.model)] = located(source, decision.probability_of)
    if decision.model_column is not None and source.has(decision.model_column):
        wanted[MODEL] = source.find(decision.model_column)
    return wanted


def _from_arrays(decision: Decision, data: Any) -> dict[Key, Any]:
    if decision.probability_of is not None:
        raise InputError(
            f"The score is the probability of the class in {quoted(decision.probability_of)}. Pass "
            "a table that has both columns."
        )
    list_in_each_cell = getattr(data, "ndim", 2) == 1 and holds_lists(data)
    if not by_label(decision) or (decision.reads == "probabilities" and list_in_each_cell):
        return {Key(decision.reads): np.array([data]) if np.isscalar(data) else data}
    (columns,) = model_columns(None, decision.model, data, decision.labels).values()
    return {Key(decision.reads, "", label): column for label, column in columns.items()}


def predict(decision: Decision, data: Any) -> Array:
    source: Source | None = in_memory(data)
    if isinstance(data, str | os.PathLike):
        source = open_source(data, Arguments(scores=list(column_names(decision).values())))
    wanted = _from_arrays(decision, data) if source is None else wanted_from(source, decision)
    codes = answers(decision, read_columns(source, wanted, decision.labels), None).codes
    if decision.task == "multilabel":
        return codes.T.astype(np.int64)
    labels = choices(decision)
    alike = len(set(map(type, labels))) == 1 and not isinstance(labels[0], str)
    return np.array(labels, None if alike else object)[codes]


def answers(decision: Decision, chunk: Chunk, missing: str | None) -> Answers:
    """`missing` is "error" or "drop", or None where there is no such option."""
    columns, origins = dict(chunk.columns), chunk.origins
    models = columns.pop(MODEL, None)
    if models and (others := [name for name in models.values if str(name) != decision.model]):
        fix = f"The decision is for {quoted(decision.model)}. Keep only its rows."
        raise origins[MODEL].error(models.where(others), f"names {listing(others, 3)}", fix)
    for key, column in columns.items():
        if isinstance(column, Labels):
            columns[key] = recoded(column, dict(decision.recode))
    classes = Classes(decision.labels, decision.positive)
    if decision.task == "multilabel":
        classes = yes_and_no(list(columns.values()), decision.positive)
    output, unanswered = new_output(
        Chunk(columns, origins),
        classes,
        negated=decision.side == "<=",
        float32=decision.float32,
        missing=missing,
    )
    return Answers(act(decision, output), unanswered)


def act(decision: Decision, output: Model) -> Array:
    """Each row's code, from the model's output as an evaluation holds it."""
    scores, predicted = output
    if predicted is not None:
        return predicted
    assert scores is not None

    def codes(scores: Array, *ends: Any) -> Array:
        if ends[0] is None:
            return np.zeros(len(scores), np.uint8)
        ascending = sorted(0 - end if decision.side == "<=" else end for end in ends)
        flagged, *sure = (_at_least(scores, end) for end in ascending)
        # A row between the ends of a band gets 2, which is review.
        return np.asarray(flagged.view(np.uint8) + (flagged & ~sure[0] if sure else False))

    cut = threshold_for(decision, scores.dtype == np.float32)
    if isinstance(cut, Mapping):
        return np.array(list(map(codes, scores, (cut[label] for label in decision.labels))))
    return codes(scores, *as_list(cut))


def threshold_for(decision: Decision, float32: bool) -> Any:
    """A threshold that was read from text is the same score as the float32 that prints so."""

    def alike(x: Any) -> Any:
        near = np.float32(x) if isinstance(x, float) and abs(x) < 1e38 else x
        return float(near) if isinstance(near, np.float32) and float(str(near)) == x else x

    cut = decision.threshold
    if decision.float32 or not float32:
        return cut
    if isinstance(cut, Mapping):
        return {label: alike(x) for label, x in cut.items()}
    return tuple(map(alike, cut)) if isinstance(cut, tuple) else alike(cut)


def _at_least(scores: Array, threshold: Any) -> Array:
    """Exactly, whatever the two types."""
    if scores.dtype.kind != "f" and math.isfinite(threshold):
        return np.asarray(scores >= math.ceil(threshold))
    near = np.float64(threshold)
    return np.asarray(scores >= near if float(near) >= threshold else scores > near)
