"""From a metric's name, or a requirement's text, to what it means on these data."""

import re
from collections.abc import Callable
from typing import Any

from cutline._analysis.band import REVIEWED
from cutline._api.options import Options, varies_by_row
from cutline._data.dataset import Dataset
from cutline._errors import InputError, quoted
from cutline._metrics import formulas
from cutline._metrics.metric import Metric
from cutline._metrics.registry import resolve
from cutline._policy.plan import Requirement
from cutline._tasks import task_of


def find_metric(name: Any, options: Options, data: Dataset) -> Metric:
    """A metric as it applies to these data."""
    if name == REVIEWED.name and (options.decision or getattr(options, "rule_in", None)):
        return REVIEWED
    found = resolve(name, *constant_costs(options))
    if options.priced and function_of(found) is formulas.cost.formula and not found.average:
        return formulas.cost_by_row
    if options.priced and found.name.startswith(("cost@", "cost_")):
        raise InputError(f"{found.name} cannot be used with columns of costs. Use 'cost' itself.")
    return task_of(data).adapted(found)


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


def constant_costs(options: Options) -> tuple[Any, Any]:
    """A column counts as 1 here."""
    first, second = (1.0 if varies_by_row(x) else x for x in (options.cost_fp, options.cost_fn))
    return first, second


def function_of(metric: Metric) -> object:
    return getattr(metric.formula, "func", metric.formula)
