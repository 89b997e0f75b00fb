"""How many rows it would take to settle a question."""

import math

from cutline._inference.distributions import critical
from cutline._inference.estimate import Estimate


def rounded_up(rows: float) -> int:
    """An estimated number of rows, to three digits."""
    step = 10 ** max(int(math.log10(rows)) - 2, 0)
    return int(math.ceil(rows / step) * step)


def rows_needed(
    distance: float, se: float, rows: float, level: float, fixed: float = 0
) -> int | None:
    """The rows in all, or the runs, at which this distance would be shown four times in five.

    `fixed` is a further standard error, which more rows would not shrink.
    """
    if not (distance > 1e-12 and 0 <= se < math.inf):
        return None
    z = critical(level) + critical(0.6)
    room = (distance / z) ** 2 - fixed**2
    return rounded_up(max(rows * se**2 / room, rows + 1)) if room > 0 else None


def wants_bins(estimate: Estimate) -> bool:
    """Whether the bins, and not only the sampling, make its interval wide."""
    return (estimate.error_bound or 0) > estimate.se / 2
