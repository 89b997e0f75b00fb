"""What cutline refuses at once, and not after running out of time or memory."""

import math
import os
from contextlib import suppress
from pathlib import Path

from cutline._errors import InputError

MAX_CLASSES = 100_000
MAX_LABELS = 10_000
MAX_MODELS = 1000
ALL_PAIRS = 100
"""With more models than this, each is compared with the best alone."""
MAX_SEARCHED = 100
MAX_SLICES = 20_000
MIN_RESAMPLES, MAX_RESAMPLES = 2, 100_000
MAX_BINS = 1 << 22
MAX_BINNED_CELLS = 150_000_000
"""Under bins: groups of rows times bins times models."""
MAX_LINE = 4_000_000
MAX_ESTIMATES = 5_000_000
"""Groups of rows, times metrics, times the models' classes and the pairs of models."""
MAX_PAIRS_OF_RUNS = 100_000_000
"""With runs: groups of rows, times metrics, times the square of all the runs."""
MAX_CLASS_RESAMPLES = 50_000_000
"""Under the bootstrap: classes times resamples times models."""


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    """`what` has a {} for the count, after any name, which may have braces of its own."""
    if count > limit:
        before, _, after = what.rpartition("{}")
        raise InputError(f"{before}{count:,}{after}, over the limit of {limit:,}. {fix}")


def memory() -> float:
    """The bytes that this process may use: the machine's, its container's or its own limit."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, ImportError):
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            limits.append(resource.getrlimit(kind)[0])
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: float, what: str, fix: str) -> None:
    if needed > (available := memory()):
        raise InputError(
            f"{what} would take about {needed / 1e9:,.1f} GB of memory, but there is only "
            f"{available / 1e9:,.1f} GB. {fix}"
        )
