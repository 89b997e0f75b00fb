"""Rows that are visited a chunk at a time and only summed up: here, or by Dask or Spark."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import in_order, plain
from cutline._columns.limits import MAX_MODELS
from cutline._columns.numbers import ordered_levels
from cutline._columns.sources import TOP_ROWS, Source, Wanted
from cutline._data.columns import ID, MODEL, Chunk
from cutline._data.fetching import read_columns, requests
from cutline._data.parts import is_name
from cutline._data.reading import Reading
from cutline._data.where import Filtered
from cutline._errors import InputError
from cutline._progress import tracked, tracked_shares
from cutline._types import Array

CHUNK_ROWS = 1 << 20

Task = Callable[[Chunk], Any]
"""Its results must add up: numbers, objects with `+`, or dicts of those."""
# How many partial results one step of the merge takes, and so the most that reach the driver.
_FAN_IN = 16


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


@dataclass
class _Partition(Source):
    """A worker's table, which has a partition's rows from `start` on."""

    table: Any
    number: int
    start: int
    title = "a partition"
    names = ()

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        def place(at: int) -> str:
            return f"position {self.start + at} of partition {self.number}"

        origins = [Origin(f"Column {name!r}", place) for name, _ in wanted]
        return [self.table[name] for name, _ in wanted], origins


def _stretches(tables: Iterable[Any], number: int) -> Iterator[_Partition]:
    start = 0
    for table in tables:
        yield _Partition(table, number, start)
        start += len(table)


def _run_partition(task: Task, reading: Reading, parts: Iterable[Source]) -> Any:
    """On a worker. Bad input is returned, not raised: an engine would retry it, then bury it."""
    if (where := reading.where) is not None:
        parts = (Filtered(part, where, False) for part in parts)
    try:
        return add_all(task(chunk) for part in parts for chunk in _cut(reading.read(part)))
    except InputError as error:
        return error


class Formula(NamedTuple):
    """How to make a new column from a table's own."""

    values: Callable[[Source], Array]
    dtype: np.dtype[Any]
    lists: bool
    """Whether each row has several values."""

    def series(self, part: _Partition) -> Any:
        import pandas

        values = self.values(part) if len(part.table) else np.empty(0, self.dtype)
        if self.lists:
            return pandas.Series(values.tolist(), part.table.index, object)
        return pandas.Series(values, part.table.index, self.dtype)


def _raised(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result


def _cut(whole: Chunk, most: int | None = None) -> Iterator[Chunk]:
    rows, most = whole.rows, most or CHUNK_ROWS
    for start in tracked(range(0, rows, most), "Counting"):
        part = slice(start, start + most)
        yield Chunk(
            {key: c if rows <= most else c.take(part) for key, c in whole.columns.items()},
            {key: origin.from_row(start) for key, origin in whole.origins.items()},
        )


def runner(source: Source | None, reading: Reading) -> tuple[Callable[[Task], Any], bool]:
    """How to make a pass over the rows, and whether `Reading.meant` has yet to see their labels."""
    wanted = reading.wanted
    if isinstance(source, Dask | Spark):
        if not all(map(is_name, wanted.values())):
            raise InputError(f"With {source.title}, give columns by name, not as arrays.")
        if MODEL in wanted:
            models = in_order(map(plain, source.distinct(wanted[MODEL])))
            source, reading = source.by_id(wanted[ID]), replace(reading, models=models)
        return lambda task: _raised(source.run(task, reading)), False
    if _in_batches(source, reading):
        return lambda task: add_all(map(task, local_chunks(source, reading))), True
    whole = reading.read(source)
    return lambda task: add_all(map(task, _cut(whole))), False


def _in_batches(source: Source | None, reading: Reading) -> bool:
    # An id's rows may lie anywhere in a file of long format.
    named = all(map(is_name, reading.wanted.values()))
    return named and hasattr(source, "batches") and not reading.long


def local_chunks(source: Any, reading: Reading, most: int | None = None) -> Iterator[Chunk]:
    """In their order. A file's labels are still text."""
    if not _in_batches(source, reading):
        yield from _cut(reading.read(source), most)
        return
    batches = source.batches(requests(reading.wanted))
    for batch in tracked_shares(batches, attrgetter("done"), "Reading"):
        columns = read_columns(batch, reading.wanted, reading.declared)
        yield from _cut(reading.crossed(columns, textual=True), most)


def engine_for(data: Any) -> "Dask | Spark | None":
    kind = type(data)
    if kind.__name__ != "DataFrame" or not kind.__module__.startswith(("dask", "pyspark.sql")):
        return None
    return Dask(data) if kind.__module__.startswith("dask") else Spark(data)


class Dask(Source):
    title = "a Dask frame"
    distributed = True

    def __init__(self, frame: Any):
        self._frame, self.names = frame, list(frame.columns)

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        rows = self._frame[list(names)].get_partition(0).compute().head(TOP_ROWS)
        return [rows[name].tolist() for name in names]

    def categories(self, name: Any) -> Sequence[Any]:
        return (
            ordered_levels(self._frame[name].get_partition(0).compute())
            if getattr(self._frame.dtypes.get(name), "ordered", False)
            else ()
        )

    def by_id(self, name: Any) -> "Dask":
        """The same rows, moved so that those of one id are in one partition."""
        return Dask(self._frame.shuffle(name))

    def distinct(self, name: Any) -> list[Any]:
        return list(self._frame[name].dropna().unique().compute())

    def run(self, task: Task, reading: Reading) -> Any:
        from dask.delayed import delayed

        # Tasks are pure, so one that a dying worker takes with it is simply run again.
        work = delayed(lambda part, k: _run_partition(task, reading, [_Partition(part, k, 0)]))
        parts = self._frame[_names(reading)].to_delayed()
        results = [work(part, k) for k, part in enumerate(parts)]
        while len(results) > 1:
            results = [
                delayed(add_all)(results[k : k + _FAN_IN]) for k in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute()

    def column(self, formula: Formula, names: list[Any]) -> Any:
        def work(table: Any, partition_info: Any = None) -> Any:
            return formula.series(_Partition(table, partition_info["number"], 0))

        meta = None, object if formula.lists else formula.dtype
        return self._frame[names].map_partitions(work, meta=meta)


class Spark(Source):
    title = "a Spark frame"
    distributed = True

    def __init__(self, frame: Any):
        self._frame, self.names = frame, list(frame.columns)

    @cached_property
    def _partitions(self) -> int:
        """Up to the last that has rows. It takes a query, since Spark Connect has no RDD."""
        numbers = self._frame.selectExpr("spark_partition_id() AS number")
        return int(numbers.selectExpr("max(number)").first()[0] or 0) + 1

    def _columns(self, names: Sequence[str]) -> list[Any]:
        columns = [self._frame[_literal(name)] for name in names]
        for k, name in enumerate(names):
            if type(self._frame.schema[name].dataType).__name__ == "VectorUDT":
                from pyspark.ml.functions import vector_to_array

                columns[k] = vector_to_array(columns[k])
        # mapInArrow takes a dot in a name for a path into a struct.
        return [column.alias(f"c{k}") for k, column in enumerate(columns)]

    def _select(self, names: Sequence[str]) -> Any:
        return self._frame.select(self._columns(names))

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        rows = [list(row.asDict(True).values()) for row in self._select(names).head(TOP_ROWS)]
        return [[row[k] for row in rows] for k in range(len(names))]

    def by_id(self, name: Any) -> "Spark":
        moved = Spark(self._frame.repartition(self._partitions, _literal(name)))
        moved._partitions = self._partitions
        return moved

    def distinct(self, name: Any) -> list[Any]:
        return [row[0] for row in self._select([name]).dropna().distinct().head(MAX_MODELS + 1)]

    def run(self, task: Task, reading: Reading) -> Any:
        # In long format, an id's rows may lie anywhere in the partition.
        names, most = _names(reading), math.inf if reading.models else CHUNK_ROWS

        def work(batches: Iterable[Any]) -> Iterator[Any]:
            tables = (table.rename_columns(names) for table in _tables(batches, most))
            return _packed(_run_partition(task, reading, _stretches(tables, _partition_number())))

        def merge(batches: Iterable[Any]) -> Iterator[Any]:
            return _packed(
                add_all(pickle.loads(state.as_py()) for batch in batches for state in batch[0])
            )

        parts, states = self._partitions, self._select(names).mapInArrow(work, "state binary")
        while parts > _FAN_IN:
            parts = -(-parts // _FAN_IN)
            states = states.repartition(parts).mapInArrow(merge, "state binary")
        return add_all(pickle.loads(row[0]) for row in states.collect())

    def column(self, formula: Formula, names: list[Any]) -> Any:
        import pandas
        from pyspark.sql.functions import pandas_udf, struct

        kind = {"b": "boolean", "i": "long", "f": "double"}.get(formula.dtype.kind, "string")

        # Spark tells the kind of function from these annotations.
        def work(batches: Iterator[pandas.DataFrame]) -> Iterator[pandas.Series]:
            tables = (batch.set_axis(names, axis=1) for batch in batches)
            for series in map(formula.series, _stretches(tables, _partition_number())):
                # A column has one type, so numbers beside "review" become text.
                yield series.astype(str) if kind == "string" else series

        function = pandas_udf(work, f"array<{kind}>" if formula.lists else kind)
        return function(struct(self._columns(names)))


def _partition_number() -> int:
    from pyspark import TaskContext

    return context.partitionId() if (context := TaskContext.get()) else 0


def _names(reading: Reading) -> list[Any]:
    tested = reading.where.wanted if reading.where else ()
    return list(dict.fromkeys(name for name, _ in (*requests(reading.wanted), *tested)))


def _literal(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _packed(result: Any) -> Iterator[Any]:
    import pyarrow

    yield pyarrow.record_batch([pyarrow.array([pickle.dumps(result)], "binary")], ["state"])


def _tables(batches: Iterable[Any], most: float) -> Iterator[Any]:
    """Spark's batches are too small to be worth a sort each."""
    import pyarrow

    waiting, rows = list[Any](), 0
    for batch in batches:
        if waiting and rows + len(batch) > most:
            yield pyarrow.Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    if waiting:
        yield pyarrow.Table.from_batches(waiting)
