"""From the columns that were read to a `Dataset`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from cutline._columns.labels import Labels
from cutline._columns.numbers import common_dtype
from cutline._columns.sources import Source
from cutline._data.classes import (
    Classes,
    as_answers,
    probabilities_by_class,
    settle,
    settle_each_label,
)
from cutline._data.columns import ID, POSITION, TRUTH, Arguments, Chunk, Key
from cutline._data.dataset import Dataset, Model, combined_weights
from cutline._data.direction import confidence_notes, negated_models, oriented, outside_upper_half
from cutline._data.dropping import Tally, dropped_note, keep_usable_rows
from cutline._data.inputs import inputs_of
from cutline._data.reading import Reading
from cutline._data.repeats import repeated_ids
from cutline._data.runs import find_panels
from cutline._data.slicing import Slices
from cutline._errors import InputError, listing, option, quoted
from cutline._kernels.matrices import first_highest, stacked
from cutline._types import Array, Label


def load(source: Source | None, arguments: Arguments) -> Dataset:
    """Read, check and encode the columns that the arguments name."""
    reading = Reading.of(source, arguments)
    columns, origins = chunk = reading.read(source)
    tally, notes = keep_usable_rows(chunk, reading), list(source.notes if source else ())
    if not chunk.rows:
        notes += dropped_note(tally, False)
        left, truth = " left to evaluate" * bool(notes), next(k for k in origins if k[0] == "truth")
        raise InputError(" ".join([f"{origins[truth].name} has no rows{left}.", *notes]))
    warnings = repeated_ids(source, chunk)
    negated = negated_models(arguments.lower_is_positive, columns, reading)
    if TRUTH in columns:
        probabilities = probabilities_by_class(chunk, reading, warnings)
        columned = [label for model in probabilities.values() for label in model]
        classes = settle(arguments.positive, chunk, reading, columned, warnings)
        warnings += confidence_notes(source, reading, outside_upper_half(chunk), negated)
        data = assembled(chunk, reading, classes, negated, probabilities)
    else:
        data = _of_labels(
            chunk, reading, settle_each_label(arguments.positive, chunk, reading), negated
        )
    inputs = inputs_of(chunk, reading, data.labels, data.positive)
    data = _with_costs(data, chunk, arguments.priced)
    data = with_tally(replace(data, warnings=warnings, inputs=inputs), tally)
    dropped = data.dropped + (source.dropped if source else 0)
    return replace(data, dropped=dropped, warnings=notes + data.warnings)


def _with_costs(data: Dataset, chunk: Chunk, priced: Mapping[str, Any]) -> Dataset:
    if priced and data.positive is None:
        raise InputError("Columns of costs are for two classes. Give each cost as one number.")
    costs = {name: _cost_by_row(chunk, name, given) for name, given in priced.items()}
    if "cost_fp" in costs:
        data = replace(data, costs=np.where(data.truth, costs["cost_fn"], costs["cost_fp"]))
    return replace(data, review_costs=costs.get("cost_review"))


def _cost_by_row(chunk: Chunk, name: str, given: Any) -> Array:
    fix = "A cost is a finite number, 0 or more."
    if Key(name) not in chunk.columns:
        if not 0 <= given < np.inf:
            raise InputError(f"{option(name)} is {quoted(given)}. {fix}")
        return np.full(chunk.rows, given + 0.0, np.float64)
    # Adding 0 turns -0.0 into 0.0.
    values: Array = chunk.columns[Key(name)].values.astype(np.float64) + 0.0
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        raise chunk.origins[Key(name)].error(bad, "is negative or infinite", fix)
    return values


def _of_labels(
    chunk: Chunk, reading: Reading, classes: Classes, negated: frozenset[str]
) -> Dataset:
    """Each label is put together as two classes are, and then they are stacked."""
    shared = {key: column for key, column in chunk.columns.items() if key.label is None}
    weights = {key: shared[key] for key in map(Key, ("weights", "frequency")) if key in shared}
    own: dict[Label, Chunk] = defaultdict(lambda: Chunk(dict(weights), {}))
    for key in (key for key in chunk.columns if key.label is not None):
        own[key.label].columns[key._replace(label=None)] = chunk.columns[key]
        own[key.label].origins[key._replace(label=None)] = chunk.origins[key]
    next(iter(own.values())).columns.update(shared)
    first, *_ = parts = [assembled(each, reading, classes, negated, {}) for each in own.values()]

    def of_all_labels(name: str) -> Model:
        scores, predicted = zip(*(part.models[name] for part in parts), strict=True)
        if scores[0] is None:
            return Model(None, np.stack(predicted))
        return Model(np.stack(scores, dtype=common_dtype(scores), casting="unsafe"), None)

    unsure = dict.fromkeys(name for part in parts for name in part.answered)
    return replace(
        first,
        labels=tuple(own),
        positive=None,
        truth=np.stack([part.truth for part in parts]),
        models={name: of_all_labels(name) for name in first.models},
        answered={n: fmean(part.answered.get(n, 1) for part in parts) for n in unsure},
    )


def with_runs(data: Dataset, runs: Any) -> Dataset:
    """With the models that `runs` or a column of runs puts together."""
    panels = find_panels(runs, list(data.models))
    for name, each in panels.items():
        if len({data.models[model].scores is None for model in each.values()}) > 1:
            raise InputError(
                f"The runs of {quoted(name)} mix scores with predicted labels. Give them one kind."
            )
    notes = [
        f"{quoted(name)} has one run, so its intervals leave out the variation between runs."
        for name, each in panels.items()
        if len(each) == 1
    ]
    data = replace(data, runs=panels, warnings=data.warnings + notes)
    return data.keeping(list(data.entrants))


def with_tally(data: Dataset, tally: Tally) -> Dataset:
    """With what was counted of the rows that were dropped."""
    rivals = len(data.models) > 1 or any(model.scores is None for model in data.models.values())
    warnings = dropped_note(tally, rivals) + data.warnings
    return replace(data, dropped=data.dropped + tally["dropped"], warnings=warnings)


def assembled(
    chunk: Chunk,
    reading: Reading,
    classes: Classes,
    negated: frozenset[str],
    probabilities: dict[str, dict[Label, Array]],
) -> Dataset:
    """Complete columns, coded by the classes that were settled on."""
    columns, (labels, positive) = chunk.columns, classes
    truth: Labels = columns[TRUTH]
    actual = truth.coded_as(labels) if positive is None else truth.flags(positive)
    weights, frequency = (columns.get(Key(name)) for name in ("weights", "frequency"))
    models, answered = {}, {}
    for key, column in columns.items():
        if key.argument == "scores":
            models[key.name] = Model(oriented(chunk, key, positive, key.name in negated), None)
        elif key.argument == "predictions":
            said = as_answers(column, labels)
            codes = said.coded_as([*labels, None]) if positive is None else said.flags(positive)
            if (gaps := said.gaps()) is not None:
                codes = codes if positive is None else np.where(gaps, 1 - actual, codes)
                answered[key.name] = float(np.average(~gaps, weights=row_weights(chunk)))
            models[key.name] = Model(None, codes)
    for name, by_class in probabilities.items():
        needed = labels if positive is None else [positive]
        if lacking := [label for label in needed if label not in by_class]:
            raise InputError(
                f"Model {quoted(name)} has probabilities for {listing(by_class)} but none for "
                f"{listing(lacking)}. Give it a column for each class."
            )
        if positive is None:
            matrix = stacked([by_class[label] for label in labels])
            models[name] = Model(matrix, first_highest(matrix))
        else:
            models[name] = Model(by_class[positive], None)
    sliced = {
        k: Slices.of(columns[k], each) for k, each in reading.slicings.items() if k in columns
    }
    return Dataset(
        labels=labels,
        positive=positive,
        truth=actual,
        models=models,
        weights=None if weights is None else weights.values,
        frequency=None if frequency is None else frequency.values,
        clusters=columns[Key("clusters")].codes.astype(np.int32)
        if Key("clusters") in columns
        else None,
        by={key.name: each for key, each in sliced.items() if key.argument == "by"},
        search={
            key.name: sliced[key] if key in sliced else column.floats()
            for key, column in columns.items()
            if key.argument in ("search", "ranges")
        },
        positions=columns[POSITION].values if POSITION in columns else None,
        ids=columns.get(ID),
        negated=negated,
        answered=answered,
    )


def row_weights(chunk: Chunk) -> Array | None:
    columns = (chunk.columns.get(Key(name)) for name in ("weights", "frequency"))
    return combined_weights(*(each.values for each in columns if each is not None))
