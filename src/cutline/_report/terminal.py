"""Laying out plain text that is safe to print."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from cutline._markup import printable

WIDTH = 100
_LONGEST_NAME = 32


def short(name: object, most: int = _LONGEST_NAME) -> str:
    """A name for a table. The middle goes, since names often differ only at the end."""
    text = printable(name)
    if cell_len(text) <= most:
        return text
    half = (most - 1) // 2
    return f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def paragraph(text: str, indent: str = "") -> str:
    """Wrapped text. A number or a name is never broken."""
    return textwrap.fill(
        printable(text),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def warning_lines(warnings: Sequence[str], most: int = 10) -> str:
    lines = [paragraph(f"Warning: {text}", "  ") for text in warnings[:most]]
    if len(warnings) > most:
        lines.append(f"The JSON lists {len(warnings) - most:,} more warnings.")
    return "\n".join(lines)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. Those that do not fit go on below, beside the first column again."""
    widths = [max(map(cell_len, column)) + 3 for column in zip(*rows, strict=True)]
    groups = [[0]]
    for k in range(1, len(widths)):
        if len(groups[-1]) > 1 and sum(widths[j] for j in [*groups[-1], k]) > WIDTH + 3:
            groups.append([0])
        groups[-1].append(k)
    return "\n\n".join(
        "\n".join("".join(set_cell_size(row[k], widths[k]) for k in group).rstrip() for row in rows)
        for group in groups
    )
