"""Charts as the pieces that the page's template lays out.

Only the marks are SVG, stretched over a square of 10,000 units. Labels are HTML placed by
percentage, so that text keeps its size on a phone, wraps, and has every font of the browser.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from rich.cells import cell_len

from cutline._report.chart import Axis, Chart, Heatmap, Mark
from cutline._types import Array

SIDE = 10_000


def place(axis: Axis, values: Any) -> Array:
    """From 0 at the axis's low end to 1 at its high end."""
    with np.errstate(over="ignore"):
        along = (np.asarray(values, float) / 2 - axis.low / 2) / (axis.high / 2 - axis.low / 2)
    return np.asarray(along.clip(-1, 2))


def path(chart: Chart, mark: Mark) -> str:
    """A mark's `d`. A dot is a line of no length with round ends, which stretching leaves round."""
    points = np.round(np.column_stack([place(chart.x, mark.x), 1 - place(chart.y, mark.y)]) * SIDE)
    gaps = np.isnan(points).any(axis=1)
    if mark.kind in ("dots", "rings"):
        return "".join(f"M{x} {y}h0" for x, y in points[~gaps].astype(int).tolist())
    pieces = []
    for run in np.split(points, gaps.nonzero()[0]):
        if len(run := run[~np.isnan(run).any(axis=1)].astype(int)) > 1:
            moves = np.diff(run, axis=0)
            text = " ".join(map(str, moves[moves.any(axis=1)].ravel().tolist())) or "0 0"
            pieces.append(f"M{run[0, 0]} {run[0, 1]}l{text.replace(' -', '-')}")
    return "".join(pieces)


def text_width(texts: list[str]) -> int:
    """Of the widest, in narrow characters."""
    return max(map(cell_len, texts))


def cell_paths(heatmap: Heatmap) -> dict[str, str]:
    """By colour, the outline of the cells that have it. A cell is one unit wide."""
    colors, paths = heatmap.colors(), defaultdict(list)
    for row, column in np.argwhere(heatmap.counts > 0).tolist():
        paths[f"#{colors[row, column].tobytes().hex()}"].append(f"M{column} {row}h1v1h-1z")
    return {color: "".join(cells) for color, cells in paths.items()}


def row_height(chart: Chart) -> float:
    """In em: a line for the name, and room for each mark that lies under it."""
    lanes = len(
        {round(float(np.ravel(mark.y)[0]) % 1, 6) for mark in chart.marks if mark.kind == "dots"}
    )
    return 2 + 0.55 * max(lanes, 1)
