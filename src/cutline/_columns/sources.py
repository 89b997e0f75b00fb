"""Where columns come from: a frame or a dict here, and files in `_files`."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from cutline._columns.arrays import Origin
from cutline._columns.numbers import ordered_levels
from cutline._columns.text import Role, folded
from cutline._errors import InputError, listing, quoted, suggestion

Wanted = Sequence[tuple[Any, Role]]
TOP_ROWS = 200


class Source:
    """A table whose columns can be fetched by name."""

    title: str
    names: Sequence[Any]
    textual = False
    """Whether labels arrive as text that has yet to be read as numbers or booleans."""
    distributed = False
    """Whether no one machine is to hold a whole column."""
    lazy = False
    """Whether a column costs a computation, even for its first cells."""
    dropped = 0
    notes: Sequence[str] = ()
    """The rows that fetching left out, and why."""

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        """The columns, as anything that `as_labels` or `as_numbers` takes, and their origins."""
        raise NotImplementedError

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for k, name in enumerate(self.names):
            positions[folded(str(name))].append(k)
        return positions

    def has(self, name: Any) -> bool:
        return folded(str(name)) in self._alike

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        """The first cells of some columns, as they are written."""
        columns = self.fetch([(name, "ids") for name in names])[0]
        tops = (getattr(column, "iloc", column)[:TOP_ROWS] for column in columns)
        return [top.to_pylist() if hasattr(top, "to_pylist") else list(top) for top in tops]

    def categories(self, name: Any) -> Sequence[Any]:
        """A column's ordered categories, if it has any."""
        return ()

    def position(self, name: Any) -> int:
        """Where the column is that has this name, or else this name in another letter case."""
        alike = self._alike.get(folded(str(name)), [])
        places = [k for k in alike if self.names[k] == name] or alike
        if len(places) > 1:
            names = listing(dict.fromkeys(self.names[k] for k in places))
            raise InputError(
                f"{self.title} has {len(places)} columns named {names}: columns "
                f"{listing([k + 1 for k in places])}. Delete or rename all but one."
            )
        if not places:
            advice = suggestion(name, [known for known in self.names if known != ""])
            raise InputError(f"{self.title} has no column {quoted(name)}. {advice}")
        return places[0]

    def find(self, name: Any) -> Any:
        """The source's own name for a column that the user asked for."""
        return self.names[self.position(name)]


class Memory(Source):
    """A dict of columns, or a pandas, Polars, Arrow or Hugging Face table.

    `holding` gives a table with at least the columns named. A lazy one's rows may come in another
    order each time, so the columns of one fetch are made together.
    """

    title = "data"

    def __init__(self, names: Sequence[Any], holding: Callable[[list[Any]], Any]):
        self.names, self._holding = names, holding

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        names = [name for name, _ in wanted]
        table = self._holding(list(dict.fromkeys(names)))
        return [table[name] for name in names], [Origin(f"Column {quoted(n)}") for n in names]

    def categories(self, name: Any) -> Sequence[Any]:
        return ordered_levels(self._holding([name])[name]) if name in self.names else ()

    def columns(self) -> dict[Any, Any]:
        table = self._holding(list(self.names))
        return {name: table[self.find(name)] for name in self.names}


class _LazyFrame(Memory):
    lazy = True

    def __init__(self, frame: Any):
        super().__init__(frame.collect_schema().names(), lambda n: self._select(n).collect())
        self._frame = frame

    def _select(self, names: Iterable[Any]) -> Any:
        # By position, since Polars reads a name such as * or ^a$ as a pattern.
        return self._frame.select(sys.modules["polars"].nth([*map(self.names.index, names)]))

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        first = self._select(dict.fromkeys(names)).head(TOP_ROWS).collect()
        return [first[name].to_list() for name in names]


def _from_batches(data: Any) -> Any:
    """Arrow's record batches as one table; anything else as it is."""
    if (arrow := sys.modules.get("pyarrow")) is None:
        return data
    if isinstance(data, arrow.RecordBatchReader):
        return data.read_all()
    batches = data if isinstance(data, list | tuple) else [data]
    if not batches or not all(isinstance(batch, arrow.RecordBatch) for batch in batches):
        return data
    if not all(batch.schema.equals(batches[0].schema) for batch in batches):
        raise InputError("The batches differ in their columns or types. Give them one schema.")
    return arrow.Table.from_batches(batches)


def in_memory(data: Any) -> Memory | None:
    """The source for a dict or a frame; None for anything else."""
    if hasattr(type(data), "with_format") and hasattr(data, "column_names"):
        if isinstance(data, Mapping):
            raise InputError(f"data has the splits {listing(data)}. Pass one of them.")
        # Hugging Face's own Arrow table still has the rows that select and filter left out.
        rows = Memory(data.column_names, lambda n: data.select_columns(n).with_format("arrow")[:])
        return rows if hasattr(data, "__len__") else None
    if isinstance(data, Mapping):
        return Memory(list(data), lambda _: data)
    data = _from_batches(data)
    if not hasattr(data, "collect_schema") and not hasattr(data, "columns"):
        return None
    if hasattr(data, "iloc") and hasattr(data, "to_numpy"):
        # Narwhals refuses a frame with a repeated name, even one that nobody asks for.
        return Memory(list(data.columns), lambda _: data)
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame) and frame.implementation.is_polars():
        return _LazyFrame(data)
    return Memory(frame.columns, lambda _: data) if isinstance(frame, nw.DataFrame) else None
