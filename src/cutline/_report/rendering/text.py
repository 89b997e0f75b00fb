"""A document for a terminal, as Markdown, or for a notebook. None of them has charts."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from cutline._markup import notebook_table, printable
from cutline._report.blocks import Document, Items, Rows, Section, Table, Text, filled, in_parts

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


def _widths(rows: Rows) -> list[int]:
    return [max(map(cell_len, column)) + _GAP for column in zip(*rows, strict=True)]


def fits(rows: Rows) -> bool:
    return sum(_widths(rows)) <= width() + _GAP


def table(rows: Rows, keys: int = 1) -> str:
    """Aligned columns. If they are too many, they go on below, at least two at a time."""
    if not rows:
        return ""
    lines = []
    rows = [list(map(printable, row)) for row in rows]
    for part in in_parts(rows, _widths(rows), width() + _GAP, keys, fewest=2):
        widths = _widths(part)
        lines += ["", *("".join(map(set_cell_size, row, widths)).rstrip() for row in part)]
    return "\n".join(lines[1:])


def terminal(document: Document) -> str:
    parts = []
    for block in filled(document):
        match block:
            case Text(text):
                parts.append(paragraph(text))
            case Items(items):
                parts.append("\n".join(paragraph(item, "  ") for item in items))
            case Table(rows, title, keys=keys):
                parts.append("\n".join(filter(None, [paragraph(title), table(rows, keys)])))
    return "\n\n".join(parts)


def notebook(document: Document) -> str:
    parts = []
    for block in filled(document):
        match block:
            case Text(text):
                parts.append(notebook_table([text]))
            case Items(items):
                parts.append(notebook_table(items))
            case Table(rows):
                parts.append(notebook_table([], rows))
    return "".join(parts)


def markdown(document: Document, level: int = 2) -> str:
    """`level` is that of the outermost headings."""
    return "\n\n".join(_markdown(filled(document), "#" * level)) + "\n"


def _markdown(document: Document, heading: str) -> Iterator[str]:
    for block in document:
        match block:
            case Section(title, blocks):
                yield f"{heading} {_literal(title)}"
                yield from _markdown(blocks, f"{heading}#")
            case Text(text):
                # At the start of a paragraph, a name could begin a list or a quotation.
                text = re.sub(r"^\s*(\d*)([-+>]|(?<=\d)[.)])", r"\1\\\2", _literal(text))
                # A citation keeps its brackets, unless they would make a link.
                yield re.sub(r"\\\[(\d\d?)\\\](?![(:])", r"[\1]", text)
            case Items(items, numbered):
                lines = enumerate(map(_literal, items), 1)
                yield "\n".join(f"{k}. {line}" if numbered else f"- {line}" for k, line in lines)
            case Table(rows, title):
                if title:
                    yield f"{heading} {_literal(title)}"
                ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
                yield "\n".join(f"| {' | '.join(map(_literal, row))} |" for row in ruled)


def _literal(text: str) -> str:
    """Markdown that no name in it can turn into markup, a link or a mention."""
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return re.sub(r"@|\\#(?=\d)|:(?=/)|(?<=www)\.", r"\g<0>&#8203;", text)
