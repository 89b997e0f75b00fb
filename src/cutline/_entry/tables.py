"""A result as flat tables: dicts of equally long columns."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from cutline._core import formulas
from cutline._core.levels import Levels
from cutline._core.ranking import counts_at, float32_warning
from cutline._decision.results import Estimate, Findings, ModelResult
from cutline._errors import InputError, warn
from cutline._inference.curve import Curves
from cutline._inputs.numbers import as_number
from cutline._types import Array

MAX_GRID = 1_000_000
_RATES = (formulas.fpr, formulas.recall, formulas.precision, formulas.f1)
_ESTIMATE = ["value", "se", "low", "high", "method", "in_sample", "error_bound"]


def _cells(estimate: Estimate) -> dict[str, Any]:
    return vars(estimate) | {
        "in_sample": bool(estimate.in_sample),
        "error_bound": estimate.error_bound or 0.0,
    }


def _metric_rows(models: Mapping[str, ModelResult]) -> Iterator[dict[str, Any]]:
    for name, model in models.items():
        for label, metrics in [(None, model.metrics), *(model.classes or {}).items()]:
            for metric, estimate in metrics.items():
                yield {"model": name, "class": label, "metric": metric, **_cells(estimate)}


def _metric_names(findings: Findings) -> list[str]:
    return ["model", *["class"] * (findings.positive is None), "metric", *_ESTIMATE]


def metrics_table(findings: Findings) -> dict[str, Array]:
    """A row for each model and metric; with many classes, also for each class."""
    return _columns(list(_metric_rows(findings.models)), _metric_names(findings))


def slices_table(findings: Findings) -> dict[str, Array]:
    """The table of metrics for each slice."""
    rows = [
        vars(each) | {"slice": each.value} | row
        for each in findings.slices or ()
        for row in _metric_rows(each.models)
    ]
    names = ["by", "slice", "rows", *["prevalence"] * (findings.positive is not None), "too_small"]
    return _columns(rows, names + _metric_names(findings))


def comparisons_table(findings: Findings) -> dict[str, Array]:
    """A row for each pair of models and metric."""
    rows = [
        {"a": pair.a, "b": pair.b, "metric": metric, **_cells(estimate)}
        for pair in findings.comparisons
        for metric, estimate in pair.differences.items()
    ]
    return _columns(rows, ["a", "b", "metric", *_ESTIMATE, "p", "p_adjusted"])


def bands_table(findings: Findings, curves: Curves) -> dict[str, Array]:
    """A row for each point of each curve's simultaneous band."""
    rows = [
        {"model": name, "class": label, "curve": kind, "x": x, "low": low, "high": high}
        for (name, label), curve in curves.items()
        for kind, band in curve.bands(findings._level, findings.assumed_prevalence).items()
        for x, low, high in zip(*(column.tolist() for column in band), strict=True)
    ]
    return _columns(
        rows, [*_metric_names(findings)[: -len(_ESTIMATE) - 1], "curve", "x", "low", "high"]
    )


def _columns(rows: list[dict[str, Any]], names: list[str]) -> dict[str, Array]:
    columns = {name: [row[name] for row in rows] for name in names}
    return {
        name: np.array(
            values, None if set(map(type, values)) in ({float}, {int}, {bool}) else object
        )
        for name, values in columns.items()
    }


def thresholds_table(findings: Findings, curves: Curves, grid: Any) -> dict[str, Array]:
    """A row for each model and threshold; with many classes, for each class against the rest."""
    if not curves:
        raise InputError("Predicted labels have no thresholds, and so no curve. Pass scores.")
    parts = []
    for (name, label), (levels, _, binned) in curves.items():
        counts, thresholds = counts_at(levels, None if grid is None else _grid(grid, levels))
        if binned is not None and grid is not None:
            binned.check_exact(thresholds)
        if grid is not None and (text := float32_warning(levels, thresholds)):
            warn(f"{name}: {text}")
        keys = {"model": name} | ({"class": label} if findings.positive is None else {})
        part = {key: np.full(len(thresholds), value, object) for key, value in keys.items()}
        part |= {"threshold": thresholds, **counts._asdict()}
        table = counts.at_prevalence(findings.assumed_prevalence)
        parts.append(part | {metric.name: metric(*table) for metric in _RATES})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if all((columns[name] == np.floor(columns[name])).all() for name in counts._fields):
        columns |= {name: columns[name].astype(np.int64) for name in counts._fields}
    return columns


def _grid(grid: Any, levels: Levels) -> list[Any]:
    """The given thresholds, or the multiples of a step, highest first."""
    if np.ndim(grid):
        return sorted({as_number(value, "Each of grid") for value in grid}, reverse=True)
    if not 0 < as_number(grid, "grid") < math.inf:
        raise InputError(f"grid is {grid}. Give a step above 0, such as 0.1.")
    # In decimals, so that three steps of 0.1 are the 0.3 that a file holds.
    step = Decimal(str(grid))
    finite = levels.scores[np.isfinite(levels.scores)]
    if levels.are_probabilities or not len(finite):
        top, bottom = math.ceil(1 / step), 1
    else:
        top = math.ceil(Decimal(str(finite[0].item())) / step)
        bottom = math.floor(Decimal(str(finite[-1].item())) / step)
    if top - bottom >= MAX_GRID:
        raise InputError(f"grid={grid} gives over {MAX_GRID:,} thresholds. Use a longer step.")
    return [float(k * step) for k in range(top, bottom - 1, -1)]
