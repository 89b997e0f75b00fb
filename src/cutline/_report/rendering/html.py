"""The page: one HTML file that needs nothing else.

Only a chart's marks are SVG, stretched over a square of 10,000 units. Labels are HTML placed by
percentage, so that text keeps its size on a phone, wraps, and has every font of the browser.
"""

import re
from collections import defaultdict
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from rich.cells import cell_len

from cutline._markup import printable
from cutline._report.blocks import Rows, in_parts
from cutline._report.charts import Axis, Chart, Heatmap, Mark
from cutline._report.names import folded
from cutline._types import Array

SIDE = 10_000
# In characters: a printed table's width, in a wide font on A4, and the longest word kept whole.
_SHEET, _WORD = 104, 24


def html(**parts: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline._report.rendering"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"kind": lambda x: type(x).__name__, "cells": cell_len, "folded": folded}
    helpers = cell_paths, name_share, path, pieces, place, row_height, sheets
    environment.globals |= {"SIDE": SIDE, **{helper.__name__: helper for helper in helpers}}
    return environment.get_template("page.html").render(parts)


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


def cell_paths(heatmap: Heatmap) -> dict[str, str]:
    """By colour, the outline of the cells that have it. A cell is one unit wide."""
    colors, paths = heatmap.colors(), defaultdict(list)
    for row, column in np.argwhere(heatmap.counts > 0).tolist():
        paths[f"#{colors[row, column].tobytes().hex()}"].append(f"M{column} {row}h1v1h-1z")
    return {color: "".join(cells) for color, cells in paths.items()}


def row_height(chart: Chart) -> float:
    """In em: a line for the name, and room for each mark that lies under it."""
    lanes = {round(mark.y[0] % 1, 6) for mark in chart.marks if mark.kind == "dots"}
    return float(2 + 0.55 * max(len(lanes), 1))


def name_share(chart: Chart) -> int:
    """The percentage of a row that lies above its marks. A name that wraps makes the rows grow."""
    tops = ((mark.y[0] + 0.5) % 1 for mark in chart.marks if mark.kind in ("dots", "block"))
    return round(100 * min(tops, default=0.5)) - 10


def pieces(text: object) -> list[str]:
    """A cell may wrap between these: after an underscore, or within a run too long for a word."""
    return re.sub(rf"_|[^\s_]{{{_WORD}}}(?=\S)", "\\g<0>\n", printable(text)).split("\n")


def _room(cell: str) -> int:
    """What it needs to fit on about two lines, with no word broken."""
    words = " ".join(pieces(cell)).split()
    return max([min(cell_len(cell) // 2, _WORD), *map(cell_len, words)])


def sheets(rows: Rows, keys: int) -> list[Rows]:
    """A table in parts that fit across a sheet."""
    widths = [max(map(_room, column)) + 2 for column in zip(*rows, strict=True)]
    return in_parts(rows, widths, _SHEET, keys, fewest=1)
