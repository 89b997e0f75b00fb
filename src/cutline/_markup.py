"""Users' text stays text, on a terminal, in a notebook and in Markdown."""

import re
import unicodedata
from collections.abc import Sequence


def printable(text: object) -> str:
    """With control characters spelled out, so that none can steer a terminal or reorder a page."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    if (plain := str(text)).isprintable():
        return plain
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in plain)


def notebook_table(paragraphs: Sequence[str], *tables: Sequence[Sequence[object]]) -> str:
    """HTML for some text and tables, whose first rows and columns are headings."""
    from html import escape

    def tag(name: str, content: object) -> str:
        return f"<{name}>{escape(printable(content))}</{name}>"

    def row(cells: Sequence[object], first: bool) -> str:
        return "".join(tag("th" if first or not k else "td", cell) for k, cell in enumerate(cells))

    body = "".join(
        f"<table>{''.join(f'<tr>{row(each, not k)}</tr>' for k, each in enumerate(rows))}</table>"
        for rows in tables
    )
    text = "".join(tag("p", each) for each in paragraphs)
    # The classes keep Jupyter from typesetting a name with dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{body}</div>'


def literal(text: str) -> str:
    """Markdown that no name in it can turn into markup, a link or a mention."""
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    text = re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return re.sub(r"@|\\#(?=\d)|:(?=/)|(?<=www)\.", r"\g<0>&#8203;", text)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = ([*map(literal, row)] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])
