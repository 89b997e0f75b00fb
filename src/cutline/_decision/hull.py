"""Which model costs least, at each class balance and cost ratio (Provost and Fawcett, 2001)."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import numpy as np

from cutline._decision.results import Lead
from cutline._kernels import score_loops
from cutline._types import Array


def _corners(x: Array, y: Array) -> Array:
    """Of points in ascending order, those on the upper convex hull."""
    out = np.empty(len(x), np.int64)
    return out[: score_loops.upper_hull(x, y, out)].copy()


def winners(points: Mapping[str, tuple[Array, Array]]) -> list[tuple[str, float, float]]:
    """From each model's (fp, tp) points: who is best for which slopes of a line of equal cost.

    Each item is a model, and the steepest and flattest slope, in tp for each fp. Where models
    tie, as when flagging nothing is best, the neighbouring winner keeps the range.
    """
    owners: dict[tuple[float, float], list[str]] = {}
    for name, (fp, tp) in points.items():
        kept = _corners(fp, tp)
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


def leads(
    found: Sequence[tuple[str, float, float]], convert: Callable[[Array], Array]
) -> tuple[Lead, ...]:
    """The winners along a quantity that falls as the slope rises."""
    ends = convert(np.array([item[1:] for item in found])).tolist()
    return tuple(
        Lead(model=item[0], low=low, high=high)
        for item, (low, high) in zip(found, ends, strict=True)
    )
