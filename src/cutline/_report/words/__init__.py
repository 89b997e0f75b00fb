"""Numbers and names for reading. The modules beside this one make sentences of them."""

import math
from collections.abc import Iterable
from typing import Any

from cutline._errors import joined
from cutline._inference.estimates import Estimate

NO_CURVE = "Predicted labels have no thresholds, and so no curve. Pass scores."
NO_PROBABILITIES = (
    "Calibration needs probabilities, but no model's scores are within 0 to 1 and positive when "
    "high."
)


class _Stray:
    """Stands for every label that only a model gives. It equals no class, whatever its name."""

    def __str__(self) -> str:
        return "another answer"


STRAY: Any = _Stray()


def plural(number: int, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def answer(predicted: object) -> str:
    """A predicted label, or the words for the lack of one."""
    return "no answer" if predicted is None else str(predicted)


def figure(value: float) -> str:
    """A measured number: three decimals, or more where three would mislead."""
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinite"
    if 0 < abs(value) < 0.01:
        return f"{value:.6f}" if 1e-6 <= abs(value) < 1e-4 else f"{value:#.2g}"
    return f"{value:.6g}" if 0.9995 <= value < 1 else f"{value + 0.0:,.3f}"


def interval(estimate: Estimate) -> str:
    """`0.710 to 0.867`."""
    return f"{figure(estimate.low)} to {figure(estimate.high)}"


def shown(estimate: Estimate | None) -> str:
    """`0.800 (0.710 to 0.867)`."""
    if estimate is None:
        return ""
    value = estimate.value
    if math.isnan(estimate.low):
        return figure(value)
    # Well inside an interval, digits that tell a value from 0 or 1 are noise.
    for whole in (0, 1):
        if (
            abs(value - whole) < 1e-4
            and estimate.low < whole - 0.005
            and estimate.high > whole + 0.005
        ):
            value = whole
    return f"{figure(value)} ({interval(estimate)})"


def signed(estimate: Estimate | None) -> str:
    """`+0.080 (0.010 to 0.150)`."""
    return f"+{shown(estimate)}" if estimate is not None and estimate.value > 0 else shown(estimate)


def p_text(p: float | None) -> str:
    return "undefined" if p is None or math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.2g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def amount(total: float) -> str:
    return f"{total:,.0f}" if 1e5 <= total < 1e15 else f"{total:,.6g}"


def some_names(names: Iterable[object], most: int = 6) -> str:
    """`a, b and 3 more`."""
    texts = list(map(str, names))
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1:,} more"]
    return joined(texts)
