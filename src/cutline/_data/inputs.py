"""Where each model's values were read from, so that a saved decision can read them again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cutline._columns.text import match_label
from cutline._data.columns import MODEL, MODEL_ARGUMENTS, TRUTH, Chunk, Key
from cutline._data.naming import is_name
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


def inputs_of(
    chunk: Chunk, reading: Reading, labels: Sequence[Label], positive: Label | None
) -> dict[str, Inputs]:
    def asked(key: Key) -> Key:
        """In long format, the models share the one that was asked for."""
        return key._replace(name=shared) if reading.long and key.name else key

    def column(key: Key) -> str | None:
        name = reading.wanted.get(asked(key))
        return (
            str(name)
            if is_name(name)
            else (key in chunk.origins and chunk.origins[key].part) or None
        )

    shared = next(key.name for key in reading.wanted if key.argument in MODEL_ARGUMENTS)
    keys, found = defaultdict[str, list[Key]](list), {}
    truth = next(key for key in chunk.columns if key.argument == "truth")
    for key in chunk.columns:
        keys[key.name] += [key] * (key.argument in MODEL_ARGUMENTS)
    for name, own in ((name, own) for name, own in keys.items() if own):
        argument, named = own[0].argument, [(key.label, column(key)) for key in own]
        if argument == "probabilities":
            named = [(match_label(reading.class_of(key), labels), column(key)) for key in own]
            named = [each for each in named if each[0] is not None]
            if positive is not None:
                argument, named = "scores", [(None, c) for k, c in named if k == positive]
        # Classes that were recoded as one have no single column.
        columns = {label: each for label, each in named if each is not None}
        said = Key("probability_of", name)
        complete = len(columns) == len(named) and (said not in chunk.columns or column(said))
        found[name] = Inputs(
            argument,
            columns if complete else None,
            all(key.role == "numbers" and chunk.columns[key].values.itemsize == 4 for key in own),
            column(said),
            column(MODEL),
            tuple(
                reading.renames.get(
                    asked(own[0] if argument == "predictions" else said), {}
                ).items()
            ),
            column(TRUTH),
            tuple(reading.renames.get(truth, {}).items()),
        )
    return found
