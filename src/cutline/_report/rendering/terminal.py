"""Laying out plain text that is safe to print."""

import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import pairwise

from rich.cells import cell_len, set_cell_size

from cutline._markup import printable

_GAP = 2


def width() -> int:
    """A pipe or a file gets the same layout everywhere, and a narrow terminal one that fits."""
    narrow = sys.stdout is not None and sys.stdout.isatty()
    return min(max(shutil.get_terminal_size().columns, 60), 100) if narrow else 100


def paragraph(text: str, indent: str = "") -> str:
    """Wrapped text. A number or a name is never broken."""
    return textwrap.fill(
        printable(text),
        width(),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) + _GAP for column in zip(*rows, strict=True)]


def fits(rows: Sequence[Sequence[str]]) -> bool:
    return sum(_widths(rows)) <= width() + _GAP


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. If they are too many, they go on below, at least two at a time."""
    kept = [k for k, column in enumerate(zip(*rows, strict=True)) if any(column) or not k]
    widths, columns = _widths(rows) or [0], kept[1:]
    for parts in range(1, max(len(columns) // 2, 1) + 1):
        edges = [-(-len(columns) * k // parts) for k in range(parts + 1)]
        groups = [[0, *columns[start:stop]] for start, stop in pairwise(edges)]
        if all(sum(widths[k] for k in group) <= width() + _GAP for group in groups):
            break
    return "\n\n".join(
        "\n".join("".join(set_cell_size(row[k], widths[k]) for k in group).rstrip() for row in rows)
        for group in groups
    )
