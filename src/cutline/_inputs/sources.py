"""Where columns come from: a frame or a dict here, a file in `files`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from cutline._errors import InputError, quoted, suggestion
from cutline._inputs.arrays import Origin

Role = Literal["labels", "numbers"]


class Source(Protocol):
    """A table whose columns can be fetched by name."""

    title: str
    names: Sequence[Any]
    textual: bool
    """Whether labels arrive as text that has yet to be read as numbers or booleans."""

    def fetch(self, wanted: Sequence[tuple[Any, Role]]) -> list[Any]:
        """The columns, as anything that `as_labels` or `as_numbers` takes."""

    def origin(self, name: Any) -> Origin:
        """How messages name this column and its rows."""


class Memory:
    """A dict of columns, or a pandas, Polars or Arrow table."""

    title = "data"
    textual = False

    def __init__(self, table: Any, names: Sequence[Any]):
        self._table, self.names = table, names

    def fetch(self, wanted: Sequence[tuple[Any, Role]]) -> list[Any]:
        return [self._table[name] for name, _ in wanted]

    def origin(self, name: Any) -> Origin:
        return Origin(f"Column {quoted(name)}")


def in_memory(data: Any) -> Memory | None:
    """The source for a dict or a frame; None for anything else."""
    if isinstance(data, Mapping):
        return Memory(data, list(data))
    if not hasattr(data, "columns") and not hasattr(data, "collect_schema"):
        return None
    if hasattr(data, "iloc") and hasattr(data, "to_numpy"):
        # Narwhals refuses a frame with a repeated name, even one that nobody asks for.
        return Memory(data, list(data.columns))
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame) and frame.implementation.is_polars():
        frame = frame.collect()
    return Memory(frame.to_native(), frame.columns) if isinstance(frame, nw.DataFrame) else None


def open_source(data: Any) -> Source:
    """The source for `evaluate`'s first argument."""
    if isinstance(data, str | os.PathLike):
        from cutline._inputs.files import File

        return File(os.fspath(data))
    if (source := in_memory(data)) is None:
        raise InputError(
            f"data is a {type(data).__name__}. Pass a file's path, a pandas, Polars or Arrow "
            "table, or a dict of columns."
        )
    return source


def find_column(source: Source, name: Any) -> Any:
    """The source's own name for a column that the user asked for."""
    if (count := list(source.names).count(name)) == 1:
        return name
    if count:
        raise InputError(f"{source.title} has {count} columns named {quoted(name)}. Rename them.")
    raise InputError(
        f"{source.title} has no column {quoted(name)}. {suggestion(name, source.names)}"
    )
