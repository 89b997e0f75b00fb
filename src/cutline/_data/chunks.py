"""Rows that are visited a chunk at a time, here or on a cluster, and only summed up."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from cutline._columns.arrays import Origin
from cutline._columns.labels import in_order, plain
from cutline._columns.sources import Source
from cutline._data.columns import ID, MODEL, RUN, Chunk, Key
from cutline._data.opening import as_chunk, requests
from cutline._data.parts import is_name
from cutline._data.reading import Reading
from cutline._errors import InputError
from cutline._progress import tracked, tracked_shares

CHUNK_ROWS = 1 << 20

Task = Callable[[Chunk], Any]
"""Its results must add up: numbers, objects with `+`, or dicts of those."""


def add(a: Any, b: Any) -> Any:
    """Two results as one. None is nothing, an error stands for all, and the first text stays."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, InputError) or isinstance(b, InputError):
        return a if isinstance(a, InputError) else b
    if isinstance(a, dict):
        return {key: add(a.get(key), b.get(key)) for key in a | b}
    return a if isinstance(a, str) else a + b


def add_all(results: Iterable[Any]) -> Any:
    return reduce(add, results, None)


class Partitioned(Source):
    """A table that is spread over workers."""

    distributed = True

    def run(self, task: Task, reading: Reading) -> Any:
        """The sum of `run_partition` over the partitions."""
        raise NotImplementedError

    def by_id(self, name: Any) -> "Partitioned":
        """The same rows, moved so that those of one id are in one partition."""
        raise NotImplementedError

    def distinct(self, name: Any) -> list[Any]:
        raise NotImplementedError


def run_partition(task: Task, reading: Reading, tables: Iterable[Any], number: int) -> Any:
    """On a worker. Bad input is returned, not raised: an engine would retry it, then bury it."""
    total, start = None, 0
    try:
        for table in tables:

            def place(at: int, start: int = start) -> str:
                return f"position {start + at} of partition {number}"

            fetched = {
                (name, role): (table[name], Origin(f"Column {name!r}", place))
                for name, role in requests(reading.wanted)
            }
            chunk = reading.prepared(as_chunk(fetched, reading.wanted, False), False)
            total = add_all([total, *map(task, _cut(chunk))])
            start += len(table)
    except InputError as error:
        return error
    return total


def _raised(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result


def _cut(whole: Chunk) -> Iterator[Chunk]:
    rows = whole.rows
    for start in tracked(range(0, rows, CHUNK_ROWS), "Counting"):
        part = slice(start, start + CHUNK_ROWS)
        yield Chunk(
            {key: c if rows <= CHUNK_ROWS else c.take(part) for key, c in whole.columns.items()},
            {key: origin.from_row(start) for key, origin in whole.origins.items()},
        )


def runner(source: Source | None, reading: Reading) -> tuple[Callable[[Task], Any], bool]:
    """How to make a pass over the rows, and whether `Reading.meant` has yet to see their labels."""
    wanted = reading.wanted
    named = all(map(is_name, wanted.values()))
    if isinstance(source, Partitioned):
        if not named:
            raise InputError(f"With {source.title}, give columns by name, not as arrays.")
        if RUN in wanted:
            raise InputError(
                f"run_column cannot be used with {source.title}. Join it to the model's name in "
                "one column, and pass that as model_column, with runs."
            )
        if MODEL in wanted:
            models = in_order(map(plain, source.distinct(wanted[MODEL])))
            source, reading = source.by_id(wanted[ID]), replace(reading, models=models)
        return lambda task: _raised(source.run(task, reading)), False
    file: Any = source
    # An id's rows may lie anywhere in a file of long format.
    if not (named and hasattr(file, "batches")) or reading.long:
        whole = reading.read(source)
        return lambda task: add_all(map(task, _cut(whole))), False

    def chunks() -> Iterator[Chunk]:
        for chunk, _ in batched(file, wanted):
            yield from _cut(reading.crossed(chunk, True))

    return lambda task: add_all(map(task, chunks())), True


def batched(
    file: Any, wanted: Mapping[Key, Any], texts: Sequence[Any] = ()
) -> Iterator[tuple[Chunk, list[Any]]]:
    """A file's rows as they are read, with the cells of some further columns as text."""
    asked = requests(wanted)
    batches = file.batches([*asked, *((name, "ids") for name in texts)])
    for batch in tracked_shares(batches, lambda each: each.done, "Reading"):
        columns = zip(asked, batch.columns, strict=False)
        fetched = {each: (column, file.origin_in(batch, each[0])) for each, column in columns}
        yield as_chunk(fetched, wanted, True), batch.columns[len(asked) :]
