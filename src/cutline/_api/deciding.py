"""From a decision and a model's output to each row's answer."""

import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._api.band import REVIEW
from cutline._api.decision import Decision
from cutline._columns import numbers
from cutline._columns.arrays import Column
from cutline._columns.labels import Labels, tidy
from cutline._columns.sources import Source, in_memory
from cutline._columns.text import match_label
from cutline._data.classes import as_answers
from cutline._data.columns import MODEL, Arguments, Chunk, Key
from cutline._data.direction import oriented
from cutline._data.multilabel import model_columns
from cutline._data.opening import open_source
from cutline._data.parts import located
from cutline._data.patterns import LABEL, as_template
from cutline._data.reading import read_columns
from cutline._data.recoding import renamed
from cutline._errors import InputError, listing, option, quoted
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
    return ordered + [REVIEW] * isinstance(decision.threshold, tuple)


def by_label(decision: Decision) -> bool:
    """Whether the model has a column for each label."""
    return decision.task == "multilabel" or decision.reads == "probabilities"


def column_names(decision: Decision, given: str | None = None) -> dict[Label | None, str]:
    """`given` is a column, or a prefix. A model that was given as arrays goes by its name."""
    if given is None and isinstance(decision.columns, Mapping):
        return dict(decision.columns.items())
    name = given or str(decision.columns or decision.model)
    if not by_label(decision):
        return {None: name}
    return {label: as_template(name).replace(LABEL, str(label)) for label in decision.labels}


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


def wanted_from(source: Source, decision: Decision, given: str | None = None) -> dict[Key, Any]:
    names = {Key(decision.reads, "", k): name for k, name in column_names(decision, given).items()}
    if decision.probability_of is not None:
        names[Key("probability_of")] = decision.probability_of
    if decision.model_column is not None and source.has(decision.model_column):
        names[MODEL] = decision.model_column
    return {key: located(source, name) for key, name in names.items()}


def predict(decision: Decision, data: Any) -> Array:
    source: Source | None = in_memory(data)
    if isinstance(data, str | os.PathLike):
        source = open_source(data, Arguments(scores=list(column_names(decision).values())))
    wanted: dict[Key, Any]
    if source is not None:
        wanted = wanted_from(source, decision)
    elif decision.probability_of is not None:
        raise InputError(
            f"The score is the probability of the class in {quoted(decision.probability_of)}. Pass "
            "a table that has both columns."
        )
    elif by_label(decision):
        (columns,) = model_columns(None, decision.model, data, decision.labels).values()
        wanted = {Key(decision.reads, "", label): column for label, column in columns.items()}
    else:
        wanted = {Key(decision.reads): np.array([data]) if np.isscalar(data) else data}
    codes = answers(decision, read_columns(source, wanted), None).codes
    if decision.task == "multilabel":
        return codes.T.astype(np.int64)
    labels = choices(decision)
    alike = len(set(map(type, labels))) == 1 and not isinstance(labels[0], str)
    return np.array(labels, None if alike else object)[codes]


def answers(decision: Decision, chunk: Chunk, missing: str | None) -> Answers:
    """`missing` is "error" or "drop", or None where there is no such option."""
    columns, origins, gaps = dict(chunk.columns), chunk.origins, np.zeros(chunk.rows, bool)
    if (models := columns.pop(MODEL, None)) is not None:
        others = [each for each in models.values if str(each) != decision.model]
        if others:
            fix = f"The decision is for {quoted(decision.model)}. Keep only its rows."
            raise origins[MODEL].error(models.where(others), f"names {listing(others, 3)}", fix)
    for key, column in columns.items():
        if isinstance(column, Labels):
            columns[key] = _as_labels(decision, column)
            found, problem = columns[key].gaps(), "is missing, or is none of the decision's labels,"
        else:
            found, problem = numbers.gaps(column), "has a missing value"
            if decision.float32:
                # Written as text, a float32 reads back as a nearby float64.
                with np.errstate(over="ignore"):
                    columns[key] = Column(column.values.astype(np.float32))
        if found is not None and missing != "drop":
            leave = f", or pass {option('missing', 'drop')} to leave the decision empty"
            raise origins[key].error(found, problem, f"Fill it in{leave * bool(missing)}.")
        gaps |= False if found is None else found
    chunk, keys = Chunk(columns, origins), [k for k in columns if k.argument == decision.reads]
    if decision.reads == "probabilities":
        return Answers(np.argmax([columns[key].values for key in keys], axis=0), gaps)
    codes = np.array([_codes(decision, chunk, key) for key in keys])
    return Answers(codes if decision.task == "multilabel" else codes[0], gaps)


def _as_labels(decision: Decision, column: Labels) -> Labels:
    renames, classes = dict(decision.recode), decision.labels
    column = tidy(column.codes, [renamed(value, renames) for value in column.values])
    if decision.task == "multilabel":
        yes = 1 if decision.positive is None else decision.positive
        said = [x if x is None else int(match_label(x, [yes]) == yes) for x in column.values]
        return tidy(column.codes, said)
    return as_answers(column, classes)


def _codes(decision: Decision, chunk: Chunk, key: Key) -> Array:
    if decision.reads == "predictions":
        values = [0, 1] if decision.task == "multilabel" else choices(decision)
        return np.asarray(chunk.columns[key].coded_as([*values, None]))
    scores = oriented(chunk, key, decision.positive, negated := decision.side == "<=")
    cut = threshold_for(decision, scores.dtype == np.float32)
    ends = (
        [cut[key.label]] if isinstance(cut, Mapping) else cut if isinstance(cut, tuple) else [cut]
    )
    if ends[0] is None:
        return np.zeros(len(scores), np.uint8)
    low, *high = (_at_least(scores, x) for x in sorted(0 - x if negated else x for x in ends))
    return np.asarray(low.view(np.uint8) + (low & ~high[0] if high else False))


def _at_least(scores: Array, threshold: Any) -> Array:
    """Exactly, whatever the two types."""
    if scores.dtype.kind != "f" and math.isfinite(threshold):
        return np.asarray(scores >= math.ceil(threshold))
    near = np.float64(threshold)
    return np.asarray(scores >= near if float(near) >= threshold else scores > near)
