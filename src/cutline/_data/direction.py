"""Scores that do not rise with the positive class: low ones, and those of the predicted class."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.sources import Source
from cutline._data.columns import MODEL, Chunk, Key, as_list
from cutline._data.naming import is_name
from cutline._data.parts import Part, parsed, picked
from cutline._data.patterns import matching
from cutline._data.reading import Reading
from cutline._data.runs import model_of
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._types import Array, Label

_PREDICTED = re.compile(r"pred|label|class|hat", re.IGNORECASE)


def negated_models(given: Any, keys: Collection[Key], reading: Reading) -> frozenset[str]:
    """The models that `lower_is_positive` names: by name, by pattern or by their column."""
    scored = list(dict.fromkeys(key.name for key in keys if key.argument == "scores"))
    negated = set[str]()
    columns = {
        k.name: str(v) for k, v in reading.wanted.items() if k.argument == "scores" and is_name(v)
    }
    for name in map(str, as_list(given)):
        found = [n for n in scored if name in (n, model_of(n))] or [*matching(name, scored)]
        if not found and (found := [k for k, v in columns.items() if matching(name, [v, k])]):
            # In long format, the one column holds every model's scores.
            found = scored if MODEL in reading.wanted else found
        if not found:
            raise InputError(
                f"{option('lower_is_positive')} names {quoted(name)}, which is not a model with "
                f"scores. {suggestion(name, scored)}"
            )
        negated.update(found)
    if both := [name for name in sorted(negated) if Key("probability_of", name) in keys]:
        raise InputError(
            f"{option('lower_is_positive')} cannot be used with {option('probability_of')}, which "
            f"already says which way {quoted(both[0])} runs. Keep one."
        )
    return frozenset(negated)


def oriented(chunk: Chunk, key: Key, positive: Label | None, negated: bool) -> Array:
    """A model's scores, so that higher means positive."""
    scores: Array = chunk.columns[key].values
    if negated:
        if scores.dtype.kind != "f" and (huge := (scores >= 2**63) | (scores == -(2**63))).any():
            raise chunk.origins[key].error(huge, "is too large to reverse", "Rescale the scores.")
        return 0 - (scores if scores.dtype.kind == "f" else scores.astype(np.int64))
    if (predicted := chunk.columns.get(Key("probability_of", key.name))) is None:
        return scores
    if (bad := (scores < 0) | (scores > 1)).any():
        fix = f"{option('probability_of')} takes probabilities, not logits or percentages."
        raise chunk.origins[key].error(bad, "is not between 0 and 1", fix)
    rest = 1 - scores
    if scores.dtype == np.float64:
        # So that 1 - 0.839 is the 0.161 that the model gave, and not 0.16100000000000003.
        rest = np.where(scores.round(12) == scores, rest.round(12), rest)
    return np.where(predicted.flags(positive), scores, rest)


def outside_upper_half(chunk: Chunk) -> dict[str, int]:
    """For each model with scores, 1 if any is under 0.5 or over 1."""
    return {
        key.name: int(column.values.min(initial=1) < 0.5 or column.values.max(initial=1) > 1)
        for key, column in chunk.columns.items()
        if key.argument == "scores" and Key("probability_of", key.name) not in chunk.columns
    }


def confidence_notes(
    source: Source | None, reading: Reading, outside: Mapping[str, int], negated: Collection[str]
) -> list[str]:
    """PyCaret and Hugging Face save the probability of the predicted class as the score."""
    notes, wanted = [], reading.wanted
    for key, column in wanted.items():
        if key.argument != "scores" or source is None or not is_name(column):
            continue
        models = list(outside) if reading.long else [key.name]
        doubted = [name for name in models if outside.get(name) == 0 and name not in negated]
        if doubted and (beside := _predicted_labels(source, column, wanted)) is not None:
            notes.append(
                f"No score of {listing(doubted)} is under 0.5, and {quoted(beside)} looks like "
                "predicted labels. If the score is the probability of the predicted class, these "
                f"results are wrong: pass {option('probability_of', {key.name: beside})}."
            )
    return notes


def _predicted_labels(source: Source, score: Any, wanted: Mapping[Key, Any]) -> str | None:
    """A column beside the score, or a field beside it, with a likely name and two values."""
    if isinstance(score, Part):
        holders = picked(source.top([score.column])[0], score.path[:-1], Origin(str(score)))
        cell = next(filter(None, holders), None)
        if isinstance(cell, dict) and (
            field := next(filter(_PREDICTED.search, map(str, cell)), None)
        ):
            return str(Part(score.column, (*score.path[:-1], field)))
    others = [v for k, v in wanted.items() if is_name(v) and k.argument != "predictions"]
    said = [v for k, v in wanted.items() if is_name(v) and k.argument == "predictions"]
    names = [n for n in source.names if n in said or _PREDICTED.search(str(n))]
    names = [n for n in names[:100] if n not in others and list(source.names).count(n) == 1]
    # Among several files, the score's own comes first.
    file = str(score).rpartition(":")[0]
    names.sort(key=lambda n: (str(n).rpartition(":")[0] != file, "pred" not in str(n).lower()))
    # These columns were not asked for, so whatever they hold must not stop the evaluation.
    with suppress(InputError, TypeError, LookupError):
        for name, cells in zip(names, source.top(names) if names else (), strict=True):
            if 0 < len({str(cell) for cell in map(parsed, cells) if cell is not None}) <= 2:
                return str(name)
    return None
