"""What cutline refuses at once, and not after running out of time or memory."""

from cutline._errors import InputError
from cutline._kernels.machine import memory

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
# Python and NumPy alone take about this many bytes, so a need below it is not worth a look.
_LITTLE_MEMORY = 30_000_000


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    """`what` has a {} for the count, after any name, which may have braces of its own."""
    if count > limit:
        before, _, after = what.rpartition("{}")
        raise InputError(f"{before}{count:,}{after}, over the limit of {limit:,}. {fix}")


def check_memory(needed: float, what: str, fix: str) -> None:
    if needed > _LITTLE_MEMORY and needed > (available := memory()):
        raise InputError(
            f"{what} would take about {needed / 1e9:,.1f} GB of memory, but there is only "
            f"{available / 1e9:,.1f} GB. {fix}"
        )
