"""What a document is: blocks of text, tables and charts. `rendering` lays them out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cutline._report.charts import Chart, Heatmap

Rows = list[list[str]]


class Text(NamedTuple):
    content: str
    aside: bool = False


class Items(NamedTuple):
    """A list of short paragraphs."""

    content: Sequence[str]
    numbered: bool = False


class Table(NamedTuple):
    content: Rows
    """The first row and the first column are headings."""
    title: str = ""
    most: int | None = None
    """How many rows there is room for. A note under the table counts the rest."""
    sortable: bool = True
    keys: int = 1
    """How many columns name a row, and so are repeated where the table goes on below."""


class Charts(NamedTuple):
    """Side by side, on the page only."""

    content: Sequence[Chart | Heatmap]


class Sliders(NamedTuple):
    """What the page's script needs."""

    content: dict[str, Any]


class Section(NamedTuple):
    title: str
    content: "Iterable[Block]"
    name: str = ""
    """For links to it. On the page, a section within another is folded away."""


Block: TypeAlias = Text | Items | Table | Charts | Sliders | Section
Document: TypeAlias = Iterable[Block]


def filled(document: Document) -> Iterator[Block]:
    """Without the blocks that hold nothing, so that a document can list all that might apply."""
    for block in document:
        if isinstance(block, Section):
            block = block._replace(content=list(filled(block.content)))
        if isinstance(block, Table) and block.most and len(block.content) - 1 > block.most:
            yield block._replace(content=block.content[: 1 + block.most])
            rows = f"These are the first {block.most:,} of {len(block.content) - 1:,} rows."
            yield Text(f"{rows} The JSON has them all.", aside=True)
        elif block.content:
            yield block


def in_parts(rows: Rows, widths: Sequence[int], room: int, keys: int, fewest: int) -> list[Rows]:
    """In as few even parts as fit, each with the first `keys` columns and `fewest` others."""
    columns = np.arange(keys, len(widths))
    for count in range(1, max(len(columns) // fewest, 1) + 1):
        groups = [[*range(keys), *group] for group in np.array_split(columns, count)]
        if all(sum(widths[k] for k in group) <= room for group in groups):
            break
    return [[[row[k] for k in group] for row in rows] for group in groups]


def warning_items(warnings: Sequence[str], most: int) -> Items:
    items = [f"Warning: {text}" for text in warnings[:most]]
    if len(warnings) > most:
        items.append(f"The JSON lists {len(warnings) - most:,} more warnings.")
    return Items(items)
