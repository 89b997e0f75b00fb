"""From the columns that were read to a `Rows`: first its schema, and then its rows."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from cutline._columns.arrays import Column
from cutline._columns.sources import Source
from cutline._data.checking import classes as settling
from cutline._data.checking import misread
from cutline._data.checking.dropping import dropped_note, keep_usable_rows, unlabelled, with_dropped
from cutline._data.checking.output import are_logits, model_output, negated_models
from cutline._data.columns import CLUSTERS, ID, MODEL, MODEL_ARGUMENTS, TRUTH, Chunk, Key
from cutline._data.conflicts import SEVERAL_LABELS, check_conflicts
from cutline._data.labelling import judged, standing_for
from cutline._data.naming.runs import find_runs
from cutline._data.parts import Part
from cutline._data.reading import Reading
from cutline._data.rows import Inputs, Output, Rows, combined_weights
from cutline._data.spec import Spec
from cutline._errors import InputError, option, quoted
from cutline._kernels.counting import recode
from cutline._types import Array


class Schema:
    """What was settled about the rows. It holds none, and codes every chunk of them alike."""

    def __init__(self, source: Source | None, chunk: Chunk, reading: Reading, given: Spec):
        """Check the complete rows, or a stream's summary of them, and settle what they mean."""
        # Each model's columns, with the class or the label that each is for, if any.
        self.models: dict[str, dict[Key, Any]] = {}
        for key in chunk.keys_for(*MODEL_ARGUMENTS):
            self.models.setdefault(key.model, {})[key] = key.label
        firsts = {name: next(iter(columns)) for name, columns in self.models.items()}
        self.abstaining = reading.abstaining
        self.negated = negated_models(given.lower_is_positive, chunk, reading)
        self.logits = {
            n for n in firsts if given.takes_logits and are_logits(chunk, self.models[n])
        }
        self.warnings: list[str] = []
        columned: dict[Key, Any] = {}
        for name in (name for name in firsts if firsts[name].argument == "probabilities"):
            columns = settling.classes_of_columns(chunk, list(self.models[name]), reading)
            self.warnings += () if name in self.logits else settling.sum_notes(chunk, columns)
            self.warnings += misread.class_order(chunk, columns, reading)
            self.models[name] = columns
            columned |= columns
        if TRUTH in chunk.columns:
            self.classes = settling.settle(given.positive, chunk, reading, columned, self.warnings)
            self.warnings += misread.confidences(source, chunk, reading, self.negated)
        else:
            self.classes = settling.settle_each_label(given.positive, chunk, reading)
        # For each column of slices: its values, and the slice of each.
        self.slices = {}
        for key, slicing in reading.slicings.items():
            values = chunk.columns[key].values
            self.slices[key] = values, slicing.slices(values)
            if key.argument == "by":
                self.warnings += misread.many_slices(key.name, self.slices[key][1])
        self.runs = find_runs(given.runs, firsts)
        self.warnings += [
            f"{quoted(name)} has one run, so its intervals leave out the variation between runs."
            for name, runs in self.runs.items()
            if len(runs) == 1
        ]
        self.inputs = {name: self._inputs(name, chunk, reading) for name in self.models}

    def _inputs(self, model: str, chunk: Chunk, reading: Reading) -> Inputs:
        def column(key: Key) -> str | None:
            origin = chunk.origins.get(key)
            return reading.column(key) or (origin.part if origin else None)

        keys, positive = self.models[model], self.classes.positive
        first, truths = next(iter(keys)), chunk.keys_for("truth")
        others = [label for label in self.classes.labels if label != positive]
        argument, named = first.argument, [(label, column(key)) for key, label in keys.items()]
        if argument == "probabilities" and positive is not None and model not in self.logits:
            argument, named = "scores", [(None, name) for label, name in named if label == positive]
        # Classes that were recoded as one have no single column.
        columns = {label: name for label, name in named if name is not None}
        # Several labels may all be read from one column of lists.
        parts = (reading.wanted[key] for key in truths)
        holders = {str(part.holder) if isinstance(part, Part) else None for part in parts}
        answered = first.predicted in chunk.columns
        unnamed = answered and column(first.predicted) is None
        said = first.predicted if answered or first.argument == "probabilities" else first
        return Inputs(
            argument=argument,
            columns=None if unnamed or len(columns) < len(named) else columns,
            float32=all(
                k.role == "numbers" and chunk.columns[k].values.itemsize == 4 for k in keys
            ),
            probability_of=column(first.predicted),
            model_column=column(MODEL),
            recode=tuple(reading.renames.get(reading.asked(said), {}).items()),
            truth=column(TRUTH) or (holders.pop() if len(holders) == 1 else None),
            truth_recode=tuple(reading.renames.get([*truths, TRUTH][0], {}).items()),
            negative=None if TRUTH in chunk.columns else next(iter(others), None),
        )

    def rows(self, chunk: Chunk, stand_in: Array | None = None) -> Rows:
        """The dataset of some complete rows; or of any, with a stand-in for their truth."""
        keys = chunk.keys_for("truth")
        labels, positive = self.classes if keys == [TRUTH] else (tuple(k.label for k in keys), None)
        truth = np.zeros(chunk.rows, np.uint8) if stand_in is None else stand_in
        if keys and stand_in is None:
            truths = [self.classes.codes(chunk.columns[key]) for key in keys]
            truth = truths[0] if keys == [TRUTH] else np.stack(truths)
        models, answered = {}, {}
        for name, columns in self.models.items():
            scores, predicted = model_output(
                chunk, columns, self.classes, name in self.negated, name in self.logits
            )
            if predicted is not None and predicted.max(initial=0) == self.classes.no_answer:
                gaps = predicted == self.classes.no_answer
                answered[name] = fmean(np.average(~np.atleast_2d(gaps), 1, row_weights(chunk)))
                if self.classes.positive is not None:
                    # With two classes, no answer is the mistake that the row allows.
                    predicted = np.where(gaps, 1 - truth, predicted)
            models[name] = Output(scores, predicted)
        sliced = {}
        for key, (values, slices) in self.slices.items():
            codes = recode(chunk.columns[key].coded_as(values), slices.codes)
            sliced[key] = slices._replace(codes=codes)
        ids, clusters = chunk.columns.get(ID), chunk.columns.get(CLUSTERS)
        if by_id := clusters is None and ids is not None and len(ids.values) < chunk.rows:
            clusters = ids
        return Rows(
            labels=labels,
            positive=positive,
            truth=truth,
            outputs=models,
            weights=chunk.numbers("weights"),
            frequency=chunk.numbers("frequency"),
            clusters=None if clusters is None else clusters.codes.astype(np.int32),
            clustered_by_id=by_id,
            strata=sliced.get(Key("strata")),
            by={key.name: sliced[key] for key in sliced if key.argument == "by"},
            search={
                key.name: sliced[key] if key in sliced else chunk.columns[key].floats()
                for key in chunk.keys_for("search", "ranges")
            },
            positions=chunk.numbers("positions"),
            ids=ids,
            negated=self.negated,
            abstaining=self.abstaining,
            answered=answered,
            runs=self.runs,
            inputs=self.inputs,
            warnings=self.warnings,
        )


def load(source: Source | None, spec: Spec) -> Rows:
    """The rows in memory."""
    reading = Reading.of(source, spec)
    misread.check_places(source, reading)
    chunk = reading.read(source, strict=spec.decision is None)
    absent = list(misread.absent_rows(chunk)) if spec.missing == "wrong" else []
    if len(chunk.keys_for("truth")) > 1:
        check_conflicts(spec, {SEVERAL_LABELS: True})
    tally = keep_usable_rows(chunk, reading, source)
    labels = chunk.keys_for("truth", "correct")
    labelled = ~unlabelled(chunk) if reading.partly_labelled else np.ones(1, bool)
    if not (chunk.rows and labelled.any()):
        notes = [*(source.notes if source else ()), *dropped_note(tally, rivals=False)]
        problem = "has no rows left to evaluate" if notes else "has no rows"
        problem = "has no label. Label some rows, drawn at random" if chunk.rows else problem
        raise InputError(" ".join([f"{chunk.origins[labels[0]].name} {problem}.", *notes]))
    if reading.partly_labelled:
        schema = Schema(source, chunk.among(labelled, labels), reading, spec)
        chunk.columns.setdefault(Key("positions"), Column(np.arange(chunk.rows)))
        data = _priced(schema, chunk.among(labelled), spec)
        verdicts = judged(chunk, schema.classes)
        unknown = np.zeros((*data.truth.shape[:-1], chunk.rows), np.uint8)
        pool = schema.rows(chunk, verdicts[""].label if "" in verdicts else unknown)
        data = standing_for(data, pool, labelled, verdicts, spec, tally["unsampled"])
    else:
        data = _priced(Schema(source, chunk, reading, spec), chunk, spec)
    doubts = [*misread.repeats(source, chunk, reading), *absent, *misread.unknown_labels(data)]
    data = replace(data, warnings=[*doubts, *data.warnings])
    return with_notes(with_dropped(data, tally), source)


def with_notes(data: Rows, source: Source | None) -> Rows:
    """With what the source says of its own reading, and the rows that it left out."""
    if source is None:
        return data
    warnings = [*source.notes, *data.warnings]
    return replace(data, dropped=data.dropped + source.dropped, warnings=warnings)


def _priced(schema: Schema, chunk: Chunk, spec: Spec) -> Rows:
    """The rows, with any costs that they carry."""
    data = schema.rows(chunk)
    costs = {name: _cost_by_row(chunk, name, given) for name, given in spec.priced.items()}
    if "cost_fp" in costs:
        missed = False if data.abstaining else data.truth
        data = replace(data, costs=np.where(missed, costs["cost_fn"], costs["cost_fp"]))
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


def row_weights(chunk: Chunk) -> Array | None:
    return combined_weights(chunk.numbers("weights"), chunk.numbers("frequency"))
