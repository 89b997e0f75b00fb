"""From a metric's name, or a requirement's text, to what it means on these data."""

import re
from collections.abc import Callable
from typing import Any

from cutline._data.dataset import Dataset
from cutline._data.spec import Spec, varies_by_row
from cutline._errors import InputError, quoted
from cutline._metrics import formulas
from cutline._metrics.metric import Metric
from cutline._metrics.registry import resolve
from cutline._policy.band import Band
from cutline._policy.plan import Requirement
from cutline._tasks import task_of


def find_metric(name: Any, options: Spec, data: Dataset) -> Metric:
    """A metric as it applies to these data."""
    metric = resolve(name, *constant_costs(options))
    if metric is formulas.reviewed and not options.banded:
        raise InputError("reviewed is the share of rows in a review band, but there is none.")
    if options.priced and function_of(metric) is formulas.cost.formula and not metric.average:
        return formulas.cost_by_row
    if options.priced and metric.name.startswith(("cost@", "cost_")):
        raise InputError(f"{metric.name} cannot be used with columns of costs. Use 'cost' itself.")
    metric = task_of(data).adapted(metric)
    return Band.adapted(metric) if options.banded else metric


def parse_requirement(text: Any, find: Callable[[Any], Metric]) -> Requirement:
    """Read `recall>=0.9`."""
    pattern = r"\s*([^<>=\s]+)\s*([<>])=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    if not isinstance(text, str) or not (match := re.fullmatch(pattern, text)):
        raise InputError(
            f"Cannot read the requirement {quoted(text)}. Write metric>=number or metric<=number, "
            "with a decimal point as in 'recall>=0.9', and keep the quotes in a shell."
        )
    metric, limit = find(match[1]), float(match[3])
    low, high = metric.bounds
    if not low <= limit <= high:
        raise InputError(
            f"In {quoted(text)}, {limit:g} is outside {metric.name}'s range of {low:g} to "
            f"{high:g}. Write 0.9 for 90%."
        )
    return Requirement(metric, 1 if match[2] == ">" else -1, limit)


def constant_costs(options: Spec) -> tuple[Any, Any]:
    """A column counts as 1 here."""
    costs = {name: 1.0 if varies_by_row(cost) else cost for name, cost in options.costs.items()}
    return costs["cost_fp"], costs["cost_fn"]


def function_of(metric: Metric) -> object:
    return getattr(metric.formula, "func", metric.formula)
