"""A result as flat tables: dicts of equally long columns."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._columns.numbers import as_number, as_share
from cutline._errors import InputError, option, warn
from cutline._inference.calibration import smooth
from cutline._inference.contrast import NONE
from cutline._inference.curve import Curve
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE
from cutline._metrics import formulas
from cutline._metrics.checks import counts_at, missed_in_float32
from cutline._policy.notes import MissedInFloat32
from cutline._report.clinical import NO_PROBABILITIES
from cutline._report.warnings import sentence
from cutline._report.words import NO_CURVE
from cutline._types import Array

MAX_GRID, MAX_RISKS = 1_000_000, 10_000
_RATES = (formulas.fpr, formulas.recall, formulas.precision, formulas.f1)
_ESTIMATE = ["value", "se", "low", "high", "method", "in_sample", "error_bound"]


def _estimates(findings: Evaluation, rows: Array) -> tuple[EstimateTable, dict[str, Array]]:
    """Some estimates, and the public columns that any table of them has."""
    table = findings.estimates.where(rows)
    of_runs = ["se_runs", "se_rows"] * (len(findings.runs) > len(findings.models))
    columns = {name: getattr(table, name) for name in ("metric", *_ESTIMATE, *of_runs)}
    return table, columns | {"method": table.method.astype(object)}


def _of_models(findings: Evaluation, rows: Array) -> tuple[Array, dict[str, Array]]:
    """Each row's group, and its columns."""
    table, columns = _estimates(findings, rows & (findings.estimates.other == NONE))
    named = {"model": _column(list(findings.models))[table.model]}
    if findings.per_class:
        named["class"] = np.array([*findings.labels, None], object)[table.view]
    return table.group, named | columns


def metrics_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each model and metric; with many classes, also for each class."""
    return _of_models(findings, findings.estimates.group == 0)[1]


def leaderboard_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each model, from the best down. One that does not qualify has NaN for a rank."""
    verdict, rows = findings.verdict, []
    for name in findings.order:
        rank, found = findings.models[name].rank, findings.models[name].metrics.get(verdict.metric)
        alone = 1 if name == verdict.best else math.nan
        places = (rank.value, rank.low, rank.high) if rank else (alone,) * 3
        figures = (found.value, found.se, found.low, found.high) if found else (math.nan,) * 4
        rows.append((name, *places, name in verdict.contenders, verdict.metric, *figures))
    names = ["model", "rank", "rank_low", "rank_high", "contender", "metric", *_ESTIMATE[:4]]
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {n: np.array(each, object if n in ("model", "metric") else None) for n, each in columns}


def slices_table(findings: Evaluation) -> dict[str, Array]:
    """The table of metrics for each slice."""
    group, columns = _of_models(findings, findings.estimates.group > 0)
    names = ["by", "value", "rows", *["prevalence"] * (not findings.per_class), "too_small"]
    return {
        "slice" if name == "value" else name: _column(
            [getattr(each, name) for each in findings.slices or ()]
        )[group - 1]
        for name in names
    } | columns


def gaps_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each slice, model and metric. A reference has none."""
    every = findings.gaps or findings.estimates.where(np.empty(0, np.intp))
    table, slices = every.where(every.metric != PREVALENCE.name), findings.slices or ()
    named = {
        "by": _column([each.by for each in slices])[table.group - 1],
        "slice": _column([each.value for each in slices])[table.group - 1],
        "model": _column(list(findings.models))[table.model],
    }
    return named | {n: getattr(table, n) for n in ("metric", *_ESTIMATE[:4], "p", "p_adjusted")}


def errors_table(findings: Evaluation) -> dict[str, Array]:
    """The rows that each model, or each of its runs, gets most confidently wrong."""
    if findings.mistakes is None:
        raise InputError("Under bins no row is kept. Evaluate in memory to list the errors.")
    fields = {"row": "rows", **({"class": "label"} if findings.task == "multilabel" else {})}
    fields |= {name: name for name in ("truth", "prediction", "score")}
    found = findings.mistakes
    columns = {"model": [str(name) for name, each in found.items() for _ in each.rows]}
    for name, field in fields.items():
        columns[name] = [x for each in found.values() for x in getattr(each, field).tolist()]
    return {name: _column(values) for name, values in columns.items()}


def comparisons_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each pair of models and metric."""
    every, names = findings.estimates, _column(list(findings.models))
    table, columns = _estimates(findings, (every.group == 0) & (every.other != NONE))
    pair = {"a": names[table.model], "b": names[table.other]}
    return pair | columns | {"p": table.p, "p_adjusted": table.p_adjusted}


def bands_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each point of each curve's simultaneous band."""
    rows = [
        {"model": name, "class": label, "curve": kind, "x": x, "low": low, "high": high}
        for (name, label), curve in findings.curves.items()
        for kind, band in curve.bands(findings.level, findings.assumed_prevalence).items()
        for x, low, high in zip(*(column.tolist() for column in band), strict=True)
    ]
    names = ["model", *["class"] * findings.per_class, "curve", "x", "low", "high"]
    return {name: _column([row[name] for row in rows]) for name in names}


def calibration_table(findings: Evaluation) -> dict[str, Array]:
    """A row for each point of each smooth curve, with its simultaneous band."""
    share = findings.assumed_prevalence
    with np.errstate(all="ignore"):
        parts = [
            _keyed(findings, name, label, smooth(curve.ranked, findings.level, share)._asdict())
            for (name, label), curve in findings.curves.items()
            if curve.of_probabilities
        ]
    if not parts:
        raise InputError(NO_PROBABILITIES)
    return _stacked(parts)


def net_benefit_table(findings: Evaluation, grid: Any) -> dict[str, Array]:
    """A row for each model and risk threshold. Treating none has a net benefit of 0."""
    risks = None
    if grid is not None:
        given = (
            _steps(grid, 0, 1) if not np.ndim(grid) else [as_share(x, "Each of grid") for x in grid]
        )
        risks = np.unique([each for each in given if 0 < each < 1])
        if not 0 < len(risks) <= MAX_RISKS:
            raise InputError(f"grid gives {len(risks):,} risks. Give from 1 to {MAX_RISKS:,}.")
    columns = "threshold", "value", "low", "high", "treat_all"
    return _stacked(
        [
            _keyed(findings, name, None, {column: getattr(each, column) for column in columns})
            for name, each in findings.benefits(risks).items()
        ]
    )


def _keyed(
    findings: Evaluation, name: str, label: Any, columns: dict[str, Array]
) -> dict[str, Array]:
    keys = {"model": name} | ({"class": label} if findings.per_class else {})
    rows = len(next(iter(columns.values())))
    return {key: np.full(rows, value, object) for key, value in keys.items()} | columns


def _stacked(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _column(values: list[Any]) -> Array:
    return np.array(values, None if set(map(type, values)) in ({float}, {int}, {bool}) else object)


def thresholds_table(findings: Evaluation, grid: Any) -> dict[str, Array]:
    """A row for each model and threshold; with many classes, for each class against the rest."""
    if not findings.curves:
        raise InputError(NO_CURVE)
    parts = []
    for (name, label), curve in findings.curves.items():
        levels, scale = curve.levels, curve.scale
        counts, thresholds = counts_at(levels, None if grid is None else _grid(grid, curve))
        if grid is not None:
            _check_exact(curve, thresholds)
        if grid is not None and (missed := missed_in_float32(levels, thresholds)) is not None:
            warn(f"{name}: {sentence(MissedInFloat32(scale(missed)))}")
        part = _keyed(findings, name, label, {"threshold": scale(thresholds), **counts._asdict()})
        table = counts.at_prevalence(findings.assumed_prevalence)
        parts.append(part | {metric.name: metric(*table) for metric in _RATES})
    columns = _stacked(parts)
    if all((columns[name] == np.floor(columns[name])).all() for name in counts._fields):
        columns |= {name: columns[name].astype(np.int64) for name in counts._fields}
    return columns


def _check_exact(curve: Curve, thresholds: Array) -> None:
    if curve.binned is None:
        return
    given = thresholds.astype(np.float64)
    inside = given <= np.append(curve.binned.tops, np.nan)[curve.levels.cuts(given)]
    if inside.any():
        raise InputError(
            f"The scores were counted in bins, and {curve.scale(given[inside][0].item())!r} lies "
            "inside one, so its counts are not known. Give it as a threshold before counting."
        )


def _grid(grid: Any, curve: Curve) -> list[Any]:
    """The given thresholds, or the multiples of a step, on the ranked scale and highest first."""
    levels = curve.levels
    if np.ndim(grid):
        return sorted({curve.scale(as_number(x, "Each of grid")) for x in grid}, reverse=True)
    finite = levels.scores[np.isfinite(levels.scores)]
    if levels.are_probabilities or not len(finite):
        return _steps(grid, 0, 1)[:-1]
    return _steps(grid, finite[-1].item(), finite[0].item())


def _steps(grid: Any, low: float, high: float) -> list[float]:
    """The multiples of a step that span a range, highest first."""
    if not 0 < as_number(grid, "grid") < math.inf:
        raise InputError(f"grid is {grid}. Give a step above 0, such as 0.1.")
    # In decimals, so that three steps of 0.1 are the 0.3 that a file holds.
    step = Decimal(str(grid))
    top, bottom = math.ceil(Decimal(str(high)) / step), math.floor(Decimal(str(low)) / step)
    if top - bottom > MAX_GRID:
        raise InputError(
            f"{option('grid', grid)} gives over {MAX_GRID:,} thresholds. Use a longer step."
        )
    return [float(k * step) for k in range(top, bottom - 1, -1)]
