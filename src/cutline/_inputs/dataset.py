"""The validated rows that an evaluation works on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cutline._errors import InputError, listing, quoted
from cutline._inputs import labels as encoding
from cutline._inputs import numbers
from cutline._inputs.arrays import Column, Origin
from cutline._inputs.columns import TRUTH, Arguments, Key, read_columns, wanted_columns
from cutline._inputs.labels import Labels
from cutline._inputs.sources import open_source
from cutline._inputs.text import match_label
from cutline._types import Array, Label


class Model(NamedTuple):
    """One model's output. With two classes, `scores` is its score or else `predicted` is 0 or 1.

    With more, `predicted` indexes the labels, and `scores` has a row for each class, if any.
    """

    scores: Array | None
    predicted: Array | None

    def take(self, rows: Array) -> "Model":
        return Model(*(None if each is None else each.take(rows, axis=-1) for each in self))


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Complete rows of positive weight."""

    labels: tuple[Label, ...]
    positive: Label | None
    """None with more than two classes."""
    truth: Array
    """1 for a positive and 0 for a negative; with more classes, an index into `labels`."""
    models: dict[str, Model]
    weights: Array | None = None
    frequency: Array | None = None
    clusters: Array | None = None
    by: dict[str, Labels] = field(default_factory=dict)
    dropped: int = 0
    warnings: list[str] = field(default_factory=list)


def load(data: Any, arguments: Arguments) -> Dataset:
    """Read, check and encode the columns that the arguments name."""
    if arguments.missing not in ("error", "drop"):
        raise InputError(f"missing is {quoted(arguments.missing)}. Use 'error' or 'drop'.")
    source = None if data is None else open_source(data)
    columns, origins = read_columns(source, wanted_columns(source, arguments))
    dropped, warnings = _keep_usable_rows(columns, origins, arguments.missing == "drop")
    truth: Labels = columns[TRUTH]
    if not len(truth.codes):
        left = " left to evaluate" if warnings else ""
        raise InputError(" ".join([f"{origins[TRUTH].name} has no rows{left}.", *warnings]))

    predicted = {key: columns[key] for key in columns if key.argument == "predictions"}
    for key, column in predicted.items():
        encoding.check_comparable(truth, column, origins[key])
    probabilities = _by_class(columns, origins, warnings)
    labels = encoding.in_order(
        [*truth.values]
        + [label for column in predicted.values() for label in column.values]
        + [label for model in probabilities.values() for label in model]
    )
    positive = _positive(arguments.positive, labels, columns, origins)

    models = {}
    for key, column in columns.items():
        if key.argument == "scores":
            models[key.name] = Model(column.values, None)
        elif key.argument == "predictions":
            codes = column.coded_as(labels) if positive is None else column.flags(positive)
            models[key.name] = Model(None, codes)
    for name, by_class in probabilities.items():
        needed = labels if positive is None else [positive]
        if lacking := [label for label in needed if label not in by_class]:
            raise InputError(
                f"Model {quoted(name)} has probabilities for {listing(by_class)} but none for "
                f"{listing(lacking)}. Give it a column for each class."
            )
        if positive is None:
            matrix = np.stack([by_class[label] for label in labels])
            models[name] = Model(matrix, matrix.argmax(axis=0).astype(np.int32))
        else:
            models[name] = Model(by_class[positive], None)

    weights, frequency = (columns.get(Key(name)) for name in ("weights", "frequency"))
    return Dataset(
        labels=labels,
        positive=positive,
        truth=truth.coded_as(labels) if positive is None else truth.flags(positive),
        models=models,
        weights=None if weights is None else weights.values,
        frequency=None if frequency is None else frequency.values,
        clusters=columns[Key("clusters")].codes.astype(np.int32)
        if Key("clusters") in columns
        else None,
        by={key.name: column for key, column in columns.items() if key.argument == "by"},
        dropped=dropped,
        warnings=warnings,
    )


def _keep_usable_rows(
    columns: dict[Key, Any], origins: dict[Key, Origin], drop: bool
) -> tuple[int, list[str]]:
    """Refuse or drop incomplete rows, and remove those of weight 0, in place."""
    rows = len(columns[TRUTH].codes)
    incomplete, reasons = np.zeros(rows, bool), {}
    for key, column in columns.items():
        gaps = column.gaps() if isinstance(column, Labels) else numbers.gaps(column)
        if gaps is not None:
            if not drop:
                fix = "Fill those in, or pass missing='drop' to leave the rows out for all models."
                raise origins[key].error(gaps, "has a missing value", fix)
            incomplete |= gaps
            reasons[origins[key].name] = np.count_nonzero(gaps)
    kept = ~incomplete
    for key in (Key("weights"), Key("frequency")):
        if key in columns:
            values = np.where(incomplete, 0, columns[key].values)
            whole = key.argument == "frequency"
            columns[key] = Column(numbers.checked_weights(values, origins[key], whole=whole))
            kept &= values > 0
    some = not kept.all()
    for key, column in columns.items():
        if some:
            origins[key] = origins[key].among(kept)
            is_labels = isinstance(column, Labels)
            columns[key] = column.take(kept) if is_labels else Column(column.values[kept])
        if key.argument in ("truth", "predictions"):
            encoding.complete_labels(columns[key], origins[key])
    dropped = int(np.count_nonzero(incomplete))
    why = "; ".join(f"{name}: {count:,}" for name, count in reasons.items())
    note = f"Dropped {dropped:,} of {rows:,} rows for missing values ({why})."
    return dropped, [note] if dropped else []


def _by_class(
    columns: dict[Key, Any], origins: dict[Key, Origin], warnings: list[str]
) -> dict[str, dict[Label, Array]]:
    """Each model's probabilities by label, checked to be probabilities."""
    classes = columns[TRUTH].values
    models: dict[str, dict[Label, Array]] = {}
    for key, column in columns.items():
        if key.argument == "probabilities":
            if (bad := (column.values < 0) | (column.values > 1)).any():
                fix = "Convert logits or percentages to probabilities first."
                raise origins[key].error(bad, "is not between 0 and 1", fix)
            label, model = match_label(key.label, classes), models.setdefault(key.name, {})
            if label in model or isinstance(label, str) != isinstance(classes[0], str):
                raise InputError(
                    f"{origins[key].name} is taken for the class {quoted(label)}, but is not the "
                    f"one column of any of {listing(classes)}. Rename it."
                )
            model[label] = column.values
    for name, model in models.items():
        # Room for probabilities that were rounded to two decimals.
        off = np.abs(sum(model.values()) - 1) > min(0.0051 * len(model), 0.05)
        if off.any() and set(model) >= set(classes) and len(model) > 1:
            problem = f"The probabilities of {quoted(name)} do not add up to 1"
            if extra := [label for label in model if label not in classes]:
                raise InputError(
                    f"{problem}, and no row is of class {listing(extra)}. Rename any column that "
                    "shares the prefix but is not a class."
                )
            warnings.append(f"{problem} in {off.sum():,} rows, so log_loss and brier mislead.")
    return models


def _positive(
    stated: Any, labels: tuple[Label, ...], columns: dict[Key, Any], origins: dict[Key, Origin]
) -> Label | None:
    name, truth = origins[TRUTH].name, columns[TRUTH].values
    if stated is not None or any(key.argument == "scores" for key in columns):
        if (
            stated is not None
            and len(truth) > 2
            and not any(k.argument == "scores" for k in columns)
        ):
            raise InputError(
                f"positive is for two classes, but {name} holds {listing(truth)}. Leave it out "
                "to get every class against the rest."
            )
        encoding.check_two(truth, name)
    elif len(labels) > 2:
        return None
    if len(labels) > 2:
        for key, column in columns.items():
            if key.argument == "predictions":
                encoding.check_within(column, truth, origins[key], "Correct those labels.")
        encoding.check_two(labels, "The probabilities' columns")
    stated = None if stated is None else match_label(encoding.plain(stated), labels)
    return encoding.positive_class(stated, labels, name)
