"""Rows that are visited a chunk at a time, here or on a cluster, and only summed up."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

from cutline._errors import InputError
from cutline._inputs.arrays import Origin
from cutline._inputs.columns import Key, read_columns
from cutline._inputs.sources import Source, Wanted
from cutline._progress import tracked, tracked_shares

CHUNK_ROWS = 1 << 20


class Chunk(NamedTuple):
    """Columns as `read_columns` gives them, but with text labels not yet read as numbers."""

    columns: dict[Key, Any]
    origins: dict[Key, Origin]


Task = Callable[[Chunk], Any]
"""Its results must add up: numbers, objects with `+`, or dicts of those."""


def add(a: Any, b: Any) -> Any:
    """Two results as one. None is nothing, and an error stands for the whole."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, InputError) or isinstance(b, InputError):
        return a if isinstance(a, InputError) else b
    if isinstance(a, dict):
        return {key: add(a.get(key), b.get(key)) for key in a | b}
    return a + b


def add_all(results: Iterable[Any]) -> Any:
    return reduce(add, results, None)


class Partitioned(Source):
    """A table that is spread over workers."""

    def run(self, task: Task, wanted: Mapping[Key, Any]) -> Any:
        """The sum of `run_partition` over the partitions."""
        raise NotImplementedError


class _Ready(Source):
    def __init__(self, fetch: Callable[[Any], tuple[Any, Origin]]):
        self._fetch = fetch

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        found = [self._fetch(each) for each in wanted]
        return [column for column, _ in found], [origin for _, origin in found]


def run_partition(task: Task, wanted: Mapping[Key, Any], tables: Iterable[Any], number: int) -> Any:
    """On a worker. Bad input is returned, not raised: an engine would retry it, then bury it."""
    total, start = None, 0
    try:
        for table in tables:

            def column(request: tuple[Any, str], table: Any = table, start: int = start) -> Any:
                def place(at: int) -> str:
                    return f"position {start + at} of partition {number}"

                return table[request[0]], Origin(f"Column {request[0]!r}", place)

            for chunk in _cut(Chunk(*read_columns(_Ready(column), wanted))):
                total = add(total, task(chunk))
            start += len(table)
    except InputError as error:
        return error
    return total


def _cut(whole: Chunk) -> Iterator[Chunk]:
    rows = len(next(iter(whole.columns.values()))[0])
    for start in tracked(range(0, rows, CHUNK_ROWS), "Counting"):
        part = slice(start, start + CHUNK_ROWS)
        yield Chunk(
            {key: c if rows <= CHUNK_ROWS else c.take(part) for key, c in whole.columns.items()},
            {key: origin.from_row(start) for key, origin in whole.origins.items()},
        )


def runner(source: Source | None, wanted: Mapping[Key, Any]) -> tuple[Callable[[Task], Any], bool]:
    """How to make a pass over the rows, and whether their labels are still text."""
    named = all(isinstance(name, str | int) for name in wanted.values())
    if isinstance(source, Partitioned):
        if not named:
            raise InputError(f"With {source.title}, give columns by name, not as arrays.")
        return lambda task: source.run(task, wanted), False
    file: Any = source
    if not (named and hasattr(file, "batches")):
        whole = Chunk(*read_columns(source, wanted))
        return lambda task: add_all(map(task, _cut(whole))), False

    def chunks() -> Iterator[Chunk]:
        batches = file.batches([(name, key.role) for key, name in wanted.items()])
        for batch in tracked_shares(batches, lambda each: each.done, "Reading"):
            origins = {key: file.origin_in(batch, name) for key, name in wanted.items()}
            yield from _cut(Chunk(dict(zip(wanted, batch.columns, strict=True)), origins))

    return lambda task: add_all(map(task, chunks())), file.textual
