"""What a topic module needs: `job` to register a measurement, `race` to make one."""

import importlib
import math
import pkgutil
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

import benchmarks


@dataclass(frozen=True)
class Target:
    """A bound on a ratio: at least so many times faster, or at most so many times the cost."""

    kind: Literal["faster", "cost"] = "faster"
    limit: float | None = None


def faster(at_least: float | None = None) -> Target:
    return Target("faster", at_least)


def costs(at_most: float | None = None) -> Target:
    return Target("cost", at_most)


@dataclass(frozen=True)
class Peer:
    name: str
    call: Callable[[], Any]
    target: Target
    same_value: bool = True
    """False for a yardstick that computes something else, such as a bare sort."""


@dataclass(frozen=True)
class Row:
    against: str
    ours: float
    theirs: float
    target: Target
    unit: Literal["ms", "MB"] = "ms"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours if self.target.kind == "faster" else self.ours / self.theirs

    @property
    def met(self) -> bool | None:
        limit = self.target.limit
        if limit is None:
            return None
        return self.ratio >= limit if self.target.kind == "faster" else self.ratio <= limit


Job = Callable[..., list[Row]]
JOBS: dict[str, Job] = {}


def job(name: str, sizes: Iterable[int] = ()) -> Callable[[Job], Job]:
    """Register a job. With `sizes`, it runs once for each and is passed the number of rows."""

    def register(function: Job) -> Job:
        runs = {f"{name}, {n:,} rows": partial(function, n) for n in sizes} or {name: function}
        if taken := runs.keys() & JOBS.keys():
            raise ValueError(f"Two jobs are named {taken.pop()!r}.")
        JOBS.update(runs)
        return function

    return register


def load_topics() -> None:
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"benchmarks.{module.name}")


@contextmanager
def capped(gigabytes: float) -> Iterator[None]:
    """Limit this process and each that it starts, on Linux."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def run_capped(name: str, gigabytes: float) -> list[Row]:
    with capped(gigabytes):
        load_topics()
        return JOBS[name]()


def best_of(timers: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """Return each timer's least reading. They take turns, so that a busy spell hits them all."""
    readings = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(column) for column in zip(*readings, strict=True)]


def race(ours: Callable[[], Any], *peers: Peer, rounds: int = 5) -> list[Row]:
    """Time everyone for as many rounds, and check that the peers agree with us."""
    values: dict[Peer | None, Any] = {}

    def timer(peer: Peer | None) -> float:
        taken, value = _milliseconds(ours if peer is None else peer.call)
        if any(each.same_value for each in peers):
            values[peer] = value
        return taken

    our_time, *times = best_of([partial(timer, each) for each in (None, *peers)], rounds)
    for peer in (each for each in peers if each.same_value):
        problem = f"{peer.name} disagrees"
        np.testing.assert_allclose(values[None], values[peer], rtol=1e-9, err_msg=problem)
    return [Row(p.name, our_time, t, p.target) for p, t in zip(peers, times, strict=True)]


def extra_megabytes(call: Callable[[], Any]) -> float:
    """Return how far the call raises peak resident memory, which counts C allocations too.

    A peak never falls, so call this before anything else in the job has used and freed much.
    """
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    call()
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return growth * (1 if sys.platform == "darwin" else 1024) / 1e6


def _milliseconds(call: Callable[[], Any]) -> tuple[float, Any]:
    # A quick call repeats for 50 ms, so that the clock's own noise does not decide a ratio.
    best, stop = math.inf, time.perf_counter() + 0.05
    while (start := time.perf_counter()) < stop or best == math.inf:
        value = call()
        best = min(best, time.perf_counter() - start)
    return 1000 * best, value
