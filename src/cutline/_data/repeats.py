"""Noticing rows that are the same case, though nothing says that they depend on each other."""

from collections import Counter
from contextlib import suppress

from cutline._columns.sources import Source
from cutline._data.columns import ID, Chunk, Key
from cutline._data.parts import parsed
from cutline._errors import InputError, option, quoted


def repeated_ids(source: Source | None, chunk: Chunk) -> list[str]:
    """The warning, if any. A column named `id` that was not asked for is judged by its top."""
    if source is None or Key("clusters") in chunk.columns:
        return []
    if ID in chunk.columns:
        ids = chunk.columns[ID]
        if len(ids.values) == chunk.rows:
            return []
        seen = f"{chunk.origins[ID].name} repeats: {chunk.rows:,} rows hold {len(ids.values):,} ids"
    elif (name := _repeating(source)) is not None:
        seen = f"The column {quoted(name)} repeats its values"
    else:
        return []
    return [
        f"{seen}, yet every row counts as independent. That can make intervals too narrow and "
        f"p-values too small. Pass that column as {option('clusters')} or, if the rows are seeds "
        f"or repeats of a model, pass {option('id')} and {option('run_column')}."
    ]


def _repeating(source: Source) -> str | None:
    # It was not asked for, so whatever it holds must not stop the evaluation.
    with suppress(InputError, TypeError, LookupError):
        if source.has("id"):
            cells = map(parsed, source.top([name := source.find("id")])[0])
            seen = Counter(str(cell) for cell in cells if cell is not None)
            return str(name) if len(seen) < seen.total() else None
    return None
