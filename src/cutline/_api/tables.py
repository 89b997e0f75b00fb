"""A result as flat tables, which are dicts of equally long columns, and as one dict of floats."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._columns.numbers import as_number, as_share
from cutline._errors import InputError, option, quoted, suggestion, warn
from cutline._inference.calibration import grouped, smooth
from cutline._inference.contrast import NONE
from cutline._inference.curve import Curve
from cutline._inference.estimates import Estimate, EstimateTable
from cutline._inference.gather import PREVALENCE
from cutline._metrics.rankings import counts_at, missed_in_float32
from cutline._metrics.registry import METRICS
from cutline._metrics.risks import decile_cuts
from cutline._policy.notes import MissedInFloat32
from cutline._report.words import NO_CURVE, NO_PROBABILITIES
from cutline._report.words.warnings import warning
from cutline._types import Array, Label

Columns = dict[str, Array]
Entries = Iterator[tuple[tuple[Label, ...], float]]
# MLflow takes keys of up to 250 characters.
_LONGEST_KEY = 240
MAX_GRID, MAX_RISKS = 1_000_000, 10_000
_RATES = "fpr", "recall", "precision", "f1", "specificity", "npv", "lr_pos", "lr_neg"
_ESTIMATE = ["value", "se", "low", "high", "method", "in_sample", "error_bound"]


def _estimates(result: Evaluation, rows: Array) -> tuple[EstimateTable, Columns]:
    """Some estimates, and the public columns that any table of them has."""
    table = result.estimates.where(rows)
    of_runs = ["se_runs", "se_rows"] if len(result.runs) > len(result.models) else []
    columns = {name: getattr(table, name) for name in ("metric", *_ESTIMATE, *of_runs)}
    return table, columns | {"method": table.method.astype(object)}


def _of_models(result: Evaluation, rows: Array) -> tuple[Array, Columns]:
    """Each row's group, and its columns."""
    table, columns = _estimates(result, rows & (result.estimates.other == NONE))
    named = {"model": _column(list(result.models))[table.model]}
    if result.per_class:
        named["class"] = np.array([*result.labels, None], object)[table.view]
    return table.group, named | columns


def table(result: Evaluation, name: str, grid: Any) -> Columns:
    if name not in _TABLES:
        raise InputError(f"There is no table {quoted(name)}. {suggestion(name, _TABLES)}")
    if grid is not None and name not in ("thresholds", "net_benefit"):
        raise InputError("grid applies only to the tables 'thresholds' and 'net_benefit'.")
    if name in ("thresholds", "risk_groups") and not result.curves:
        raise InputError(NO_CURVE)
    with np.errstate(all="ignore"):
        return _TABLES[name](result) if grid is None else _TABLES[name](result, grid)


def metrics_table(result: Evaluation) -> Columns:
    """A row for each model and metric; with many classes, also for each class."""
    return _of_models(result, result.estimates.group == 0)[1]


def leaderboard_table(result: Evaluation) -> Columns:
    """A row for each model, from the best down. One that does not qualify has NaN for a rank."""
    verdict, rows = result.verdict, []
    for name in result.order:
        rank, estimate = result.models[name].rank, result.models[name].metrics.get(verdict.metric)
        alone = 1 if name == verdict.best else math.nan
        places = (rank.value, rank.low, rank.high) if rank else (alone,) * 3
        figures = (getattr(estimate, column, math.nan) for column in _ESTIMATE[:4])
        rows.append((name, *places, name in verdict.contenders, verdict.metric, *figures))
    names = ["model", "rank", "rank_low", "rank_high", "contender", "metric", *_ESTIMATE[:4]]
    kinds = {"model": object, "metric": object}
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: np.array(cells, kinds.get(name)) for name, cells in columns}


def slices_table(result: Evaluation) -> Columns:
    """The table of metrics for each slice."""
    group, columns = _of_models(result, result.estimates.group > 0)
    shares = [] if result.per_class else ["prevalence"]
    return _of_slices(result, group, "rows", *shares, "too_small") | columns


def _of_slices(result: Evaluation, group: Array, *fields: str) -> Columns:
    names = {"by": "by", "slice": "value", **{field: field for field in fields}}
    return {
        name: _column([getattr(piece, field) for piece in result.slices or ()])[group - 1]
        for name, field in names.items()
    }


def gaps_table(result: Evaluation) -> Columns:
    """A row for each slice, model and metric. A reference has none."""
    every = result.gaps or result.estimates.where(np.empty(0, np.intp))
    table = every.where(every.metric != PREVALENCE.name)
    named = _of_slices(result, table.group) | {"model": _column(list(result.models))[table.model]}
    return named | {n: getattr(table, n) for n in ("metric", *_ESTIMATE[:4], "p", "p_adjusted")}


def errors_table(result: Evaluation) -> Columns:
    """The rows that each model, or each of its runs, gets most confidently wrong."""
    if result.mistakes is None:
        raise InputError("Under bins no row is kept. Evaluate in memory to list the errors.")
    rows = []
    for name, errors in result.mistakes.items():
        columns = errors.rows, errors.label, errors.truth, errors.prediction, errors.score
        rows += [(str(name), *row) for row in zip(*(x.tolist() for x in columns), strict=True)]
    names = ["model", "row", "class", "truth", "prediction", "score"]
    return _from_rows(names, rows, per_class=result.task == "multilabel")


def comparisons_table(result: Evaluation) -> Columns:
    """A row for each pair of models and metric."""
    every, names = result.estimates, _column(list(result.models))
    table, columns = _estimates(result, (every.group == 0) & (every.other != NONE))
    pair = {"a": names[table.model], "b": names[table.other]}
    return pair | columns | {"p": table.p, "p_adjusted": table.p_adjusted}


def bands_table(result: Evaluation) -> Columns:
    """A row for each point of each curve's simultaneous band."""
    rows = []
    for (name, label), curve in result.curves.items():
        bands = curve.bands(result.level, result.assumed_prevalence, result.plan.inflation)
        for kind, band in bands.items():
            rows += [(name, label, kind, *point) for point in np.transpose(band).tolist()]
    names = ["model", "class", "curve", "x", "low", "high"]
    return _from_rows(names, rows, per_class=result.per_class)


def calibration_table(result: Evaluation) -> Columns:
    """A row for each point of each smooth curve, with its simultaneous band."""
    parts = []
    for (name, label), curve in result.curves.items():
        if curve.of_probabilities:
            points = smooth(curve, result.level, result.assumed_prevalence, result.plan.inflation)
            parts.append(_keyed(result, name, label, points._asdict()))
    if not parts:
        raise InputError(NO_PROBABILITIES)
    return _stacked(parts)


def risk_groups_table(result: Evaluation) -> Columns:
    """A row for each model and tenth of its scores, the riskiest first. Ties stay together."""
    parts = []
    for (name, label), curve in result.curves.items():
        levels = curve.levels.at_prevalence(result.assumed_prevalence)
        cuts = np.unique(decile_cuts(levels))
        sizes = curve.deflated(result.plan.inflation)
        risk, observed, low, high = (x[::-1] for x in grouped(levels, sizes, result.level, cuts))
        tenths = levels.coarsened(cuts)
        rows, events = tenths.pos + tenths.neg, tenths.pos
        rows, events = rows[rows > 0], events[rows > 0]
        risk = risk if curve.of_probabilities else np.full(len(risk), np.nan)
        columns = {"group": np.arange(len(rows)) + 1, "rows": rows, "events": events}
        columns |= {"mean_risk": risk, "observed": observed, "low": low, "high": high}
        columns |= {"oe_ratio": observed / risk, "gain": events.cumsum() / events.sum()}
        columns |= {"lift": observed * rows.sum() / events.sum()}
        parts.append(_keyed(result, name, label, columns))
    return _stacked(parts)


def net_benefit_table(result: Evaluation, grid: Any = None) -> Columns:
    """A row for each model and risk threshold. Treating none has a net benefit of 0."""
    risks = None
    if grid is not None:
        given = [as_share(x, "Each of grid") for x in grid] if np.ndim(grid) else _steps(grid, 0, 1)
        risks = np.unique([risk for risk in given if 0 < risk < 1])
        if not 0 < len(risks) <= MAX_RISKS:
            raise InputError(f"grid gives {len(risks):,} risks. Give from 1 to {MAX_RISKS:,}.")
    columns = "threshold", "value", "low", "high", "treat_all"
    parts = [
        _keyed(result, name, None, {column: getattr(curve, column) for column in columns})
        for name, curve in result.benefits(risks).items()
    ]
    return _stacked(parts)


def _keyed(result: Evaluation, name: str, label: Any, columns: Columns) -> Columns:
    keys = {"model": name} | ({"class": label} if result.per_class else {})
    rows = len(next(iter(columns.values())))
    return {key: np.full(rows, value, object) for key, value in keys.items()} | columns


def _stacked(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _from_rows(names: list[str], rows: list[tuple[Any, ...]], *, per_class: bool) -> Columns:
    columns = {name: _column([row[k] for row in rows]) for k, name in enumerate(names)}
    return {name: column for name, column in columns.items() if per_class or name != "class"}


def _column(values: list[Any]) -> Array:
    return np.array(values, None if set(map(type, values)) in ({float}, {int}, {bool}) else object)


def thresholds_table(result: Evaluation, grid: Any = None) -> Columns:
    """A row for each model and threshold; with many classes, for each class against the rest."""
    parts = []
    for (name, label), curve in result.curves.items():
        counts, thresholds = counts_at(curve.levels, None if grid is None else _grid(grid, curve))
        if grid is not None:
            _check_grid(name, curve, thresholds)
        part = _keyed(result, name, label, {"threshold": curve.scale(thresholds)})
        table = counts.at_prevalence(result.assumed_prevalence)
        parts.append(part | counts._asdict() | {rate: METRICS[rate](*table) for rate in _RATES})
    columns = _stacked(parts)
    if all((columns[name] == np.floor(columns[name])).all() for name in counts._fields):
        columns |= {name: columns[name].astype(np.int64) for name in counts._fields}
    return columns


def _check_grid(name: str, curve: Curve, thresholds: Array) -> None:
    if (missed := missed_in_float32(curve.levels, thresholds)) is not None:
        warn(f"{name}: {warning(MissedInFloat32(curve.scale(missed)))}")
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


_TABLES: dict[str, Callable[..., Columns]] = {
    "metrics": metrics_table,
    "leaderboard": leaderboard_table,
    "comparisons": comparisons_table,
    "slices": slices_table,
    "gaps": gaps_table,
    "errors": errors_table,
    "bands": bands_table,
    "calibration": calibration_table,
    "risk_groups": risk_groups_table,
    "thresholds": thresholds_table,
    "net_benefit": net_benefit_table,
}


def flat(result: Evaluation | Gated) -> dict[str, float]:
    """For experiment trackers."""
    figures: dict[str, float] = {}
    repeats: dict[str, int] = {}
    for path, value in _of_gate(result) if isinstance(result, Gated) else _entries(result):
        key = first = "/".join(map(_key, path))[-_LONGEST_KEY:].lstrip("/.")
        # Names that differ only in what a key cannot hold are numbered.
        while key in figures:
            repeats[first] = repeats.get(first, 1) + 1
            key = f"{first}_{repeats[first]}"
        figures[key] = float(value)
    return figures


def _key(name: Label) -> str:
    text = str(name).replace("@", "_at_").replace("<", "lt").replace(">", "gt")
    return re.sub(r"[^\w .-]|^\.|\.$", "_", text) or "_"


def _entries(result: Evaluation) -> Entries:
    for name, model in result.models.items():
        yield from _of_metrics(model.metrics, name)
        if model.rank is not None:
            yield (name, "rank"), model.rank.value
        if model._band is not None:
            yield (name, "review_low"), model._band.low
            yield (name, "review_high"), model._band.high
        for label, metrics in (model.classes or {}).items():
            yield from _of_metrics(metrics, name, label)
        if model.threshold is not None and model.threshold.value is not None:
            yield (name, "threshold"), model.threshold.value
        for label, threshold in (model.thresholds or {}).items():
            if threshold.value is not None:
                yield (name, label, "threshold"), threshold.value
    for piece in result.slices or ():
        for name, model in piece.models.items():
            yield from _of_metrics(model.metrics, name, piece.by, piece.value)


def _of_gate(gate: Gated) -> Entries:
    yield ("passed",), gate.outcome == "pass"
    for check in gate.checks:
        where = (check.slice.by, check.slice.value) if check.slice else ()
        path = check.kind, *where, *(() if check.label is None else (check.label,))
        yield from _of_metrics({check.metric: check.estimate}, *path)
        yield (*path, f"{check.metric}_passed"), check.outcome == "pass"


def _of_metrics(metrics: Mapping[str, Estimate], *path: Label) -> Entries:
    for name, estimate in metrics.items():
        yield (*path, name), estimate.value
        yield (*path, f"{name}_low"), estimate.low
        yield (*path, f"{name}_high"), estimate.high
