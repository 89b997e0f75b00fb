"""Dask and Spark frames: two ways to run the same function on each partition and add up."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cutline._errors import InputError
from cutline._inputs.chunks import CHUNK_ROWS, Partitioned, Task, add_all, run_partition
from cutline._inputs.columns import Arguments, Key
from cutline._inputs.dataset import Dataset, load
from cutline._inputs.opening import open_source
from cutline._inputs.stream import streamed

# How many partial results one step of the merge takes, and so the most that reach the driver.
_FAN_IN = 16


class Dask(Partitioned):
    title = "a Dask frame"

    def __init__(self, frame: Any):
        self._frame, self.names = frame, list(frame.columns)

    def run(self, task: Task, wanted: Mapping[Key, Any]) -> Any:
        from dask.delayed import delayed

        # Tasks are pure, so one that a dying worker takes with it is simply run again.
        work = delayed(lambda part, k: run_partition(task, wanted, [part], k))
        parts = self._frame[list(dict.fromkeys(wanted.values()))].to_delayed()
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

    def run(self, task: Task, wanted: Mapping[Key, Any]) -> Any:
        names = list(dict.fromkeys(wanted.values()))

        def work(batches: Iterable[Any]) -> Iterator[Any]:
            from pyspark import TaskContext

            number = context.partitionId() if (context := TaskContext.get()) else 0
            tables = (table.rename_columns(names) for table in _tables(batches))
            return _packed(run_partition(task, wanted, tables, number))

        def merge(batches: Iterable[Any]) -> Iterator[Any]:
            return _packed(
                add_all(pickle.loads(state.as_py()) for batch in batches for state in batch[0])
            )

        # A dot in a name is a path into a struct, unless in backticks, which mapInArrow omits.
        frame = self._frame.select(*(f"`{name.replace('`', '``')}`" for name in names))
        frame = frame.toDF(*(f"c{k}" for k in range(len(names))))
        parts, states = frame.rdd.getNumPartitions(), frame.mapInArrow(work, "state binary")
        while parts > _FAN_IN:
            parts = -(-parts // _FAN_IN)
            states = states.repartition(parts).mapInArrow(merge, "state binary")
        return add_all(pickle.loads(row[0]) for row in states.collect())


def _arrow() -> Any:
    # Spark's workers have it, though cutline itself does not need it.
    from importlib import import_module

    return import_module("pyarrow")


def _packed(result: Any) -> Iterator[Any]:
    yield _arrow().record_batch([_arrow().array([pickle.dumps(result)], "binary")], ["state"])


def _tables(batches: Iterable[Any]) -> Iterator[Any]:
    """Spark's batches are too small to be worth a sort each."""
    waiting, rows = list[Any](), 0
    for batch in batches:
        if waiting and rows + len(batch) > CHUNK_ROWS:
            yield _arrow().Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    if waiting:
        yield _arrow().Table.from_batches(waiting)


def read(data: Any, arguments: Arguments) -> Dataset:
    """The rows of any `data`: in memory, or as a stream under `bins` or from a cluster."""
    if arguments.missing not in ("error", "drop"):
        raise InputError(f"missing is {arguments.missing!r}. Use 'error' or 'drop'.")
    kind = type(data)
    if kind.__name__ == "DataFrame" and kind.__module__.startswith(("dask", "pyspark.sql")):
        open_source(None, arguments)  # Refuses the arguments that are for files.
        return streamed((Dask if kind.__module__.startswith("dask") else Spark)(data), arguments)
    source = open_source(data, arguments)
    return load(source, arguments) if arguments.bins is None else streamed(source, arguments)
