"""Dask and Spark frames: two ways to run the same function on each partition and add up."""

import math
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cutline._columns.limits import MAX_MODELS
from cutline._columns.sources import TOP_ROWS
from cutline._data.chunks import CHUNK_ROWS, Partitioned, Task, add_all, run_partition
from cutline._data.opening import requests
from cutline._data.reading import Reading
from cutline._errors import InputError

# How many partial results one step of the merge takes, and so the most that reach the driver.
_FAN_IN = 16


def engine_for(data: Any) -> Partitioned | None:
    kind = type(data)
    if kind.__name__ != "DataFrame" or not kind.__module__.startswith(("dask", "pyspark.sql")):
        return None
    return Dask(data) if kind.__module__.startswith("dask") else Spark(data)


class Dask(Partitioned):
    title = "a Dask frame"

    def __init__(self, frame: Any):
        self._frame, self.names = frame, list(frame.columns)

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        rows = self._frame[list(names)].get_partition(0).compute().head(TOP_ROWS)
        return [rows[name].tolist() for name in names]

    def by_id(self, name: Any) -> "Dask":
        return Dask(self._frame.shuffle(name))

    def distinct(self, name: Any) -> list[Any]:
        return list(self._frame[name].dropna().unique().compute())

    def run(self, task: Task, reading: Reading) -> Any:
        from dask.delayed import delayed

        # Tasks are pure, so one that a dying worker takes with it is simply run again.
        work = delayed(lambda part, k: run_partition(task, reading, [part], k))
        parts = self._frame[_names(reading)].to_delayed()
        results = [work(part, k) for k, part in enumerate(parts)]
        while len(results) > 1:
            results = [
                delayed(add_all)(results[k : k + _FAN_IN]) for k in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute()


class Spark(Partitioned):
    title = "a Spark frame"

    def __init__(self, frame: Any):
        if type(frame).__module__.startswith("pyspark.sql.connect"):
            raise InputError("Spark Connect is not supported. Use a classic Spark session.")
        self._frame, self.names = frame, list(frame.columns)

    def _select(self, names: Sequence[str]) -> Any:
        columns = [self._frame[_literal(name)] for name in names]
        for k, name in enumerate(names):
            if type(self._frame.schema[name].dataType).__name__ == "VectorUDT":
                from pyspark.ml.functions import vector_to_array

                columns[k] = vector_to_array(columns[k])
        # mapInArrow takes a dot in a name for a path into a struct.
        return self._frame.select(*columns).toDF(*(f"c{k}" for k in range(len(names))))

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        rows = [list(row.asDict(True).values()) for row in self._select(names).head(TOP_ROWS)]
        return [[row[k] for row in rows] for k in range(len(names))]

    def by_id(self, name: Any) -> "Spark":
        return Spark(self._frame.repartition(self._frame.rdd.getNumPartitions(), _literal(name)))

    def distinct(self, name: Any) -> list[Any]:
        return [row[0] for row in self._select([name]).dropna().distinct().head(MAX_MODELS + 1)]

    def run(self, task: Task, reading: Reading) -> Any:
        # In long format, an id's rows may lie anywhere in the partition.
        names, most = _names(reading), math.inf if reading.models else CHUNK_ROWS

        def work(batches: Iterable[Any]) -> Iterator[Any]:
            from pyspark import TaskContext

            number = context.partitionId() if (context := TaskContext.get()) else 0
            tables = (table.rename_columns(names) for table in _tables(batches, most))
            return _packed(run_partition(task, reading, tables, number))

        def merge(batches: Iterable[Any]) -> Iterator[Any]:
            return _packed(
                add_all(pickle.loads(state.as_py()) for batch in batches for state in batch[0])
            )

        frame = self._select(names)
        parts, states = frame.rdd.getNumPartitions(), frame.mapInArrow(work, "state binary")
        while parts > _FAN_IN:
            parts = -(-parts // _FAN_IN)
            states = states.repartition(parts).mapInArrow(merge, "state binary")
        return add_all(pickle.loads(row[0]) for row in states.collect())


def _names(reading: Reading) -> list[Any]:
    return list(dict.fromkeys(name for name, _ in requests(reading.wanted)))


def _literal(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _arrow() -> Any:
    # Spark's workers have it, though cutline itself does not need it.
    from importlib import import_module

    return import_module("pyarrow")


def _packed(result: Any) -> Iterator[Any]:
    yield _arrow().record_batch([_arrow().array([pickle.dumps(result)], "binary")], ["state"])


def _tables(batches: Iterable[Any], most: float) -> Iterator[Any]:
    """Spark's batches are too small to be worth a sort each."""
    waiting, rows = list[Any](), 0
    for batch in batches:
        if waiting and rows + len(batch) > most:
            yield _arrow().Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    if waiting:
        yield _arrow().Table.from_batches(waiting)
