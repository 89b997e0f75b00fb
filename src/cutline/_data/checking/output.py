"""From a model's columns to its output. An evaluation and a saved decision both read it here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cutline._columns import numbers
from cutline._columns.arrays import Column
from cutline._columns.labels import Labels, in_order
from cutline._columns.text import folded, is_missing_word, match_label, read_label
from cutline._data.checking.classes import Classes, as_answers, check_probabilities
from cutline._data.columns import Chunk, Key, as_list, matching
from cutline._data.reading import Reading
from cutline._data.rows import Output
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._kernels.counting import first_highest, stacked
from cutline._types import Array, Label


def model_output(
    chunk: Chunk, labels: Mapping[Key, Any], classes: Classes, negated: bool, logits: bool = False
) -> Output:
    """One model's scores, so that higher means positive, or its codes among the classes.

    `labels` has its columns, each with its class or its label, if any. A predicted label that is
    no class gets the code `classes.no_answer`. With `logits`, probabilities may be on that scale.
    """
    first = next(iter(labels))
    if first.argument == "probabilities":
        return _of_probabilities(chunk, labels, classes, logits)
    if first.argument == "correct":
        return Output(None, (classes.codes(chunk.columns[first]) != 1).view(np.uint8))
    if first.argument == "predictions":
        codes = [classes.codes(as_answers(chunk.columns[key], classes.labels)) for key in labels]
        return Output(None, codes[0] if first.label is None else np.stack(codes))
    if classes.positive is None and first.predicted in chunk.columns:
        answers = classes.codes(as_answers(chunk.columns[first.predicted], classes.labels))
        confidence = chunk.columns[first].floats()
        # An answer that is no class, or has no confidence, is under any threshold.
        lacking = (answers == classes.no_answer) | np.isnan(confidence)
        confidence = np.where(lacking, -np.inf, confidence)
        return Output(confidence, np.where(lacking, np.int32(classes.no_answer), answers))
    scores = [_oriented(chunk, key, classes.positive, negated) for key in labels]
    if first.label is None:
        return Output(scores[0], None)
    return Output(np.stack(scores, dtype=numbers.common_dtype(scores), casting="unsafe"), None)


def _of_probabilities(
    chunk: Chunk, labels: Mapping[Key, Label], classes: Classes, logits: bool
) -> Output:
    if not logits:
        check_probabilities(chunk, labels)
    elif len(set(labels.values())) < len(labels):
        raise InputError("Logits cannot be added up, so each class needs one column of its own.")
    by_class: dict[Label, Array] = {}
    for key, label in labels.items():
        values = chunk.columns[key].values
        # Classes that are recoded as one have the sum of their probabilities.
        by_class[label] = np.minimum(by_class[label] + values, 1) if label in by_class else values
    if extra := in_order(by_class.keys() - set(classes.labels)):
        raise InputError(
            f"There are probabilities for the class {quoted(extra[0])}. Correct it, or add it to "
            f"{option('labels')}."
        )
    needed = classes.labels if classes.positive is None else [classes.positive]
    if lacking := [label for label in needed if label not in by_class]:
        raise InputError(
            f"Model {quoted(key.model)} has probabilities for {listing(by_class)} but none for "
            f"{listing(lacking)}. Give it a column for each class or, if those are another model's "
            f"stray answers, count them as wrong with {option('missing', 'wrong')}."
        )
    if classes.positive is not None:
        scores = by_class.pop(classes.positive)
        # Of two logits, only the difference means anything.
        return Output(scores - sum(by_class.values()) if logits else scores, None)
    matrix = stacked([by_class[label] for label in classes.labels])
    return Output(matrix, first_highest(matrix))


def are_logits(chunk: Chunk, keys: Iterable[Key]) -> bool:
    columns = (chunk.columns[key].values for key in keys if key.argument == "probabilities")
    return any(values.min(initial=0) < 0 or values.max(initial=0) > 1 for values in columns)


def negated_models(given: Any, chunk: Chunk, reading: Reading) -> frozenset[str]:
    """The models that `lower_is_positive` names: by name, by pattern or by their column."""
    scored = {key.model: key for key in chunk.keys_for("scores")}
    named = {model: key for model, key in scored.items() if reading.column(key)}
    aliases = {model: [reading.asked(k).name, reading.column(k)] for model, k in named.items()}
    negated = set[str]()
    for name in map(str, as_list(given)):
        models = (
            [model for model, key in scored.items() if name in (model, key.name)]
            or list(matching(name, scored))
            or [model for model in aliases if matching(name, aliases[model])]
        )
        if not models:
            raise InputError(
                f"{option('lower_is_positive')} names {quoted(name)}, which is not a model with "
                f"scores. {suggestion(name, scored)}"
            )
        negated.update(models)
    if both := [model for model in sorted(negated) if scored[model].predicted in chunk.columns]:
        raise InputError(
            f"{option('lower_is_positive')} cannot be used with {option('probability_of')}, which "
            f"already says which way {quoted(both[0])} runs. Keep one."
        )
    return frozenset(negated)


def _oriented(chunk: Chunk, key: Key, positive: Label | None, negated: bool) -> Array:
    scores: Array = chunk.columns[key].values
    if negated:
        if scores.dtype.kind != "f" and (huge := (scores >= 2**63) | (scores == -(2**63))).any():
            raise chunk.origins[key].error(huge, "is too large to reverse", "Rescale the scores.")
        return 0 - (scores if scores.dtype.kind == "f" else scores.astype(np.int64))
    if (predicted := chunk.columns.get(key.predicted)) is None:
        return scores
    check_probabilities(chunk, [key])
    rest = 1 - scores
    if scores.dtype == np.float64:
        # So that 1 - 0.839 is the 0.161 that the model gave, and not 0.16100000000000003.
        rest = np.where(scores.round(12) == scores, rest.round(12), rest)
    return np.where(predicted.flags(positive), scores, rest)


def new_output(
    chunk: Chunk,
    classes: Classes,
    *,
    negated: bool,
    float32: bool,
    logits: bool,
    missing: str | None,
) -> tuple[Output, Array]:
    """A saved model's output for rows that have no truth, and which of them have no answer.

    `missing` is "error" or "drop", or None where there is no such option.
    """
    columns, unanswered = dict(chunk.columns), np.zeros(chunk.rows, bool)
    # Under abstention, an answer that is no class goes to review, whatever its confidence.
    said = chunk.keys_for("probability_of") if classes.positive is None else []
    withheld = as_answers(columns[said[0]], classes.labels).where({None}) if said else np.False_
    for key, column in columns.items():
        if isinstance(column, Labels):
            columns[key] = as_answers(column, classes.labels)
            gaps, problem = columns[key].gaps(), "is missing, or is none of the decision's labels,"
        else:
            gaps, problem = numbers.gaps(column), "has a missing value"
            if float32:
                # Written as text, a float32 reads back as a nearby float64.
                with np.errstate(over="ignore"):
                    columns[key] = Column(column.values.astype(np.float32))
        if gaps is None or not (gaps := gaps & ~withheld).any():
            continue
        if missing != "drop":
            leave = f", or pass {option('missing', 'drop')} to leave the decision empty"
            raise chunk.origins[key].error(gaps, problem, f"Fill it in{leave if missing else ''}.")
        unanswered |= gaps
    labels = {key: key.label for key in columns if key.argument != "probability_of"}
    return model_output(Chunk(columns, chunk.origins), labels, classes, negated, logits), unanswered


def yes_and_no(columns: Sequence[Any], positive: Label | None, negative: Label | None) -> Classes:
    """With several labels. Where a decision lacks the value for no, it is the other of its kind."""
    if positive is not None and negative is not None:
        yes = match_label(positive, [negative])
        return Classes((negative, yes), yes)
    texts = in_order(v for column in columns if isinstance(column, Labels) for v in column.values)
    values = {read_label(v) if isinstance(v, str) else v for v in texts if not is_missing_word(v)}
    if positive is None:
        return Classes((-1 if -1 in values and 0 not in values else 0, 1), 1)
    yes = match_label(positive, [0])
    kind = str if isinstance(yes, str) else int
    alike = (value for value in values if isinstance(value, kind))
    others = in_order(v for v in alike if v != yes and folded(str(v)) != folded(str(yes)))
    if len(others) > 1:
        raise InputError(
            f"Beside {quoted(yes)}, the predictions hold {listing(others)}. With several labels, "
            "each column holds only yes or no."
        )
    return Classes((*others, yes), yes)
