"""Running large calls side by side, on the cores that the process may use.

How work is divided depends on its size alone, so no result depends on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np

from cutline._errors import InputError, quoted
from cutline._kernels import machine
from cutline._types import Array

T = TypeVar("T")
R = TypeVar("R")

# Below this, starting a thread costs more than it saves.
PARALLEL_ROWS = 200_000
# Items smaller than this spend their time in Python, where threads only take turns.
_ITEM_ROWS = 20_000
# The items in work at once hold about this many rows, which bounds their memory.
_ROWS_AT_ONCE = 1 << 24
_PART_ROWS, _MOST_PARTS, _BLOCK = 1 << 19, 16, 1 << 16


def workers() -> int:
    """How many threads may run at once."""
    cores = machine.cores()
    if cap := os.environ.get("CUTLINE_THREADS", "").strip():
        if not cap.isdecimal() or not int(cap):
            raise InputError(f"CUTLINE_THREADS is {quoted(cap)}. Set it to 1 or more, or unset it.")
    else:
        # OpenMP's is a list, with a number for each depth. One that is wrong is not ours to refuse.
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap) or cores) if cap.isdecimal() else cores


_idle: ContextVar[threading.Semaphore] = ContextVar("idle")
"""The cores that a call, and all the calls within it, have not taken yet."""


def each(function: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """Map over the items, on several threads when the whole job has many rows.

    Threads are started for each call: a shared pool would not survive a fork.
    """
    if rows < PARALLEL_ROWS or len(items) < 2:
        return [function(item) for item in items]
    idle = _idle.get(None) or threading.Semaphore(workers() - 1)
    waiting = iter(range(len(items)))
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        _idle.set(idle)
        for number in waiting:
            try:
                results[number] = function(items[number])
            except BaseException as error:
                errors[number] = error
            if errors:
                break
        idle.release()

    helpers: list[threading.Thread] = []
    while len(helpers) < len(items) - 1 and idle.acquire(blocking=False):
        # A copy of the context carries NumPy's handling of undefined values to each thread.
        helpers.append(threading.Thread(target=copy_context().run, args=(work,), daemon=True))
    for helper in helpers:
        helper.start()
    copy_context().run(work)
    # Ctrl-C does not wait for the others.
    for error in list(errors.values()):
        if not isinstance(error, Exception):
            raise error
    for helper in helpers:
        helper.join()
    idle.acquire()  # The caller lent its own core while it waited.
    if errors:
        raise errors[min(errors)]
    return [results.pop(number) for number in range(len(items))]


def in_turn(
    function: Callable[[T], R], items: Iterable[T], rows_each: int, fewest: int = 1
) -> Iterator[R]:
    """The same for items that each take much memory: only a few are made and held at a time."""
    large = rows_each >= _ITEM_ROWS
    few = min(8 * workers(), max(_ROWS_AT_ONCE // rows_each, fewest)) if large else 1
    remaining = iter(items)
    while batch := list(islice(remaining, few)):
        yield from each(function, batch, rows_each * len(batch))


def parts(rows: int, most: int = _MOST_PARTS) -> list[slice]:
    """All the rows or, when there are many, an even number of stretches of them."""
    pairs = max(min(rows // _PART_ROWS, most, _MOST_PARTS) // 2, 1)
    count = 1 if rows < PARALLEL_ROWS else 2 * pairs
    return [slice(*ends) for ends in pairwise(rows * k // count for k in range(count + 1))]


def by_parts(
    function: Callable[..., R], *columns: Array | range, most: int = _MOST_PARTS
) -> list[R]:
    """Call the function on each part of the columns' rows."""
    rows = len(columns[0])
    if rows < PARALLEL_ROWS:
        return [function(*columns)]
    return each(lambda part: function(*(c[part] for c in columns)), parts(rows, most), rows)


def take(values: Array, index: Array) -> Array:
    """`values[index]`, for indexes that are in range. Scattered reads gain most from a thread."""
    if len(index) < PARALLEL_ROWS:
        return values.take(index)
    out = np.empty(index.shape, values.dtype)

    def fill(index: Array, out: Array) -> None:
        # In blocks, since NumPy first copies narrow indexes to 64 bits.
        for start in range(0, len(index), _BLOCK):
            block = slice(start, start + _BLOCK)
            values.take(index[block], out=out[block], mode="clip")

    by_parts(fill, index, out)
    return out
