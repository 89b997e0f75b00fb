"""Users' text stays text, on a terminal and in a notebook."""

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

    def table(header: Sequence[object], *body: Sequence[object]) -> str:
        rows = ["".join(tag("th", cell) for cell in header)]
        rows += [tag("th", name) + "".join(tag("td", x) for x in cells) for name, *cells in body]
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    content = "".join([*(tag("p", text) for text in paragraphs), *(table(*t) for t in tables)])
    # The classes keep Jupyter from typesetting a name with dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'
