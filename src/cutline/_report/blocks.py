"""What a document is: blocks of text, tables and charts. `rendering` lays them out."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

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


def filled(document: Document) -> list[Block]:
    """Without the blocks that hold nothing, so that a document can list all that might apply."""
    blocks = (
        b._replace(content=filled(b.content)) if isinstance(b, Section) else b for b in document
    )
    return [block for block in blocks if block.content]


def warning_items(warnings: Sequence[str], most: int) -> Items:
    items = [f"Warning: {text}" for text in warnings[:most]]
    if len(warnings) > most:
        items.append(f"The JSON lists {len(warnings) - most:,} more warnings.")
    return Items(items)
