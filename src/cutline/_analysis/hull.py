"""Which model costs least, at each class balance and cost ratio (Provost and Fawcett, 2001)."""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.records import Lead
from cutline._kernels import level_loops, threads
from cutline._types import Array

_STRETCH = 32


def _corners(x: Array, y: Array) -> Array:
    """Of points in ascending order, those on the upper convex hull."""
    kept = np.arange(len(x)) if len(x) < threads.PARALLEL_ROWS else _near_hull(x, y)
    out = np.empty(len(kept), np.int64)
    found = level_loops.upper_hull(x[kept].astype(np.float64), y[kept].astype(np.float64), out)
    return np.asarray(kept[out[:found]])


def _near_hull(x: Array, y: Array) -> Array:
    """Of a curve that never falls, the stretches that reach the hull of all the stretches' ends."""
    ends = np.append(np.arange(0, len(x) - 1, _STRETCH), len(x) - 1)
    rough = ends[_corners(x[ends], y[ends])]
    reach = y[ends[1:]] >= np.interp(x[ends[:-1]], x[rough], y[rough]) * (1 - 1e-12)
    return np.flatnonzero(np.append(True, reach.repeat(_STRETCH))[: len(x)])


def _winners(points: Mapping[str, tuple[Array, Array]]) -> list[tuple[str, float, float]]:
    """From each model's (fp, tp) points: who is best for which slopes of a line of equal cost.

    Each item is a model, and the steepest and flattest slope, in tp for each fp. Where models
    tie, as when flagging nothing is best, the neighbouring winner keeps the range.
    """
    owners: dict[tuple[float, float], list[str]] = {}
    ordered, rows = sorted(points.items()), sum(len(fp) for fp, _ in points.values())
    hulls = threads.each(lambda item: _corners(*item[1]), ordered, rows)
    for (name, (fp, tp)), kept in zip(ordered, hulls, strict=True):
        for point in zip(fp[kept].tolist(), tp[kept].tolist(), strict=True):
            # Rounded, since each model adds up the same weights in its own order.
            x, y = (float(f"{value:.12g}") for value in point)
            owners.setdefault((x, y), []).append(name)
    fp, tp = map(np.array, zip(*sorted(owners), strict=True))
    kept = _corners(fp, tp)
    slopes = [np.inf, *np.maximum(np.diff(tp[kept]) / np.diff(fp[kept]), 0).tolist(), 0.0]
    stretches = [
        (owners[fp[corner], tp[corner]], steep, flat)
        for corner, steep, flat in zip(kept, slopes, slopes[1:], strict=False)
        if steep > flat
    ]
    named: list[tuple[str, float, float]] = []
    for k, (names, steep, flat) in enumerate(stretches):
        if named and named[-1][0] in names:
            name = named[-1][0]
        else:
            name = max(names, key=lambda each: [each in later[0] for later in stretches[k:]])
        named.append((name, steep, flat))
    runs = [list(run) for _, run in groupby(named, key=lambda item: item[0])]
    return [(run[0][0], run[0][1], run[-1][2]) for run in runs]


def ranges_won(measured: Measured) -> dict[str, Any]:
    """The verdict's fields for who costs least where, among the feasible models."""
    if measured.task.per_class or measured.models.has_runs:
        return {}
    plan, points = measured.plan, {}
    positives, negatives = measured.groups[0].strata.totals
    for name, policy in measured.policies.items():
        if policy.acts and not policy.reviews:
            levels = (sample := measured.overall.holding(name)).ranked(name).levels
            cuts = (
                slice(levels.first_cut, None)
                if sample.models[name].scores is not None
                else slice(1, 2)
            )
            points[name] = levels.fp[cuts], levels.tp[cuts]
    if plan.costs is None or len(points) < 2 or not (positives and negatives):
        return {}
    found, (cost_fp, cost_fn) = _winners(points), plan.costs

    def leads(convert: Callable[[Array], Array]) -> tuple[Lead, ...]:
        ends = convert(np.array([item[1:] for item in found]) * (negatives / positives)).tolist()
        pairs = zip(found, ends, strict=True)
        return tuple(Lead(model=item[0], low=low, high=high) for item, (low, high) in pairs)

    # Equal costs lie on lines of slope (1 - prevalence) / prevalence * cost_fp / cost_fn.
    odds = negatives / positives if plan.prevalence is None else 1 / plan.prevalence - 1
    won = {"best_by_cost_ratio": leads(lambda slope: odds / slope)}
    if cost_fp and cost_fn:
        won["best_by_prevalence"] = leads(lambda slope: 1 / (1 + slope * cost_fn / cost_fp))
    return won
