"""Numbers and names for reading. The modules beside this one make sentences of them."""

import math
from collections.abc import Sequence
from typing import Any

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._data.columns import STRATUM, WEIGHT
from cutline._errors import joined
from cutline._inference.distributions import rounded_up
from cutline._inference.estimates import Estimate

NO_CURVE = "Predicted labels have no thresholds, and so no curve. Pass scores."
NO_PROBABILITIES = (
    "Calibration needs probabilities, but no model's scores are within 0 to 1 and positive when "
    "high."
)
_CLINICAL = {
    "recall": "sensitivity",
    "precision": "PPV",
    "false-positive rate": "1 − specificity",
    "probability": "predicted risk",
    "share of positives": "observed proportion",
}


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
    return figure(estimate.value) + ("" if math.isnan(estimate.low) else f" ({interval(estimate)})")


def p_text(p: float | None) -> str:
    return "undefined" if p is None or math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.2g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def amount(total: float) -> str:
    return f"{total:,.0f}" if 1e5 <= total < 1e15 else f"{total:,.6g}"


def some_names(names: Sequence[str], most: int = 6) -> str:
    return joined(
        names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    )


def rows_to_settle(result: Evaluation) -> str:
    """The verdict's `rows_needed` or, where labels are what is short, how many more."""
    if not (needed := result.verdict.rows_needed):
        return ""
    if "strata" not in result.options and result.labelled is None:
        return f"{needed:,} rows"
    return f"{rounded_up(max(needed - (result.labelled or result.rows), 1), 2):,} more labels"


def sampled(result: Evaluation | Gated) -> str:
    """Said of rows that `sample` chose, since nobody need have named its columns."""
    if result.options.get("weights") != WEIGHT:
        return ""
    strata = f" and the strata of {STRATUM}" if "strata" in result.options else ""
    return f" The sample stands for its pool, by the weights of {WEIGHT}{strata}."


def averaged(result: Evaluation | Gated, metric: str) -> str:
    """A metric's name, which says so where it is the plain mean over the classes."""
    return f"macro {metric}" if metric in result.macro else metric


def updated(result: Evaluation, model: str) -> str:
    """Its name, which says so where the figures are not those of the scores as they came."""
    recalibrated = result.entrants[model][0] in result.calibrations
    return f"{model}, recalibrated," if recalibrated else model


def term(result: Evaluation, word: str) -> str:
    """In a clinician's words, under a preset."""
    return _CLINICAL.get(word, word) if result.plan.preset else word


def reference_name(result: Evaluation, by: str) -> str:
    return str(result.references.get(by, "the other rows"))
