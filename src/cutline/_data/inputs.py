"""Where each model's values were read from, so that a saved decision can read them again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cutline._data.checking.classes import Classes
from cutline._data.columns import MODEL, TRUTH, Chunk, Key
from cutline._data.parts import is_name
from cutline._data.reading import Reading
from cutline._types import Label

Renamings = tuple[tuple[Any, Any], ...]


class Inputs(NamedTuple):
    argument: str
    columns: Mapping[Label | None, str] | None
    """By class or label, or under None if there is just one. None if they have no names."""
    float32: bool
    probability_of: str | None
    model_column: str | None
    recode: Renamings
    """Of its predicted labels."""
    truth: str | None
    truth_recode: Renamings
    negative: Label | None
    """With several labels, the value that means no."""


def inputs_of(
    chunk: Chunk, reading: Reading, labels: Mapping[Key, Any], classes: Classes
) -> Inputs:
    """Of one model, whose columns have these labels."""

    def column(key: Key) -> str | None:
        if is_name(name := reading.wanted.get(reading.asked(key) if key.name else key)):
            return str(name)
        return chunk.origins[key].part if key in chunk.origins else None

    first, positive = next(iter(labels)), classes.positive
    others = [label for label in classes.labels if label != positive]
    argument, named = first.argument, [(label, column(key)) for key, label in labels.items()]
    if argument == "probabilities" and positive is not None:
        argument, named = "scores", [(None, name) for label, name in named if label == positive]
    # Classes that were recoded as one have no single column.
    columns = {label: name for label, name in named if name is not None}
    unnamed = first.predicted in chunk.columns and column(first.predicted) is None
    said = first if argument == "predictions" else first.predicted
    return Inputs(
        argument=argument,
        columns=None if unnamed or len(columns) < len(named) else columns,
        float32=all(k.role == "numbers" and chunk.columns[k].values.itemsize == 4 for k in labels),
        probability_of=column(first.predicted),
        model_column=column(MODEL),
        recode=tuple(reading.renames.get(reading.asked(said), {}).items()),
        truth=column(TRUTH),
        truth_recode=tuple(reading.renames.get(chunk.keys_for("truth")[0], {}).items()),
        negative=None if TRUTH in chunk.columns else next(iter(others), None),
    )
