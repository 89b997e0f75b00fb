"""Names with `*` or `{label}` in them."""

import re
from collections.abc import Collection
from typing import Any

LABEL = "{label}"


def matching(pattern: str, names: Collection[Any]) -> dict[Any, re.Match[str]]:
    """The names that fit, `*` being any text. Another letter case will do if none fits exactly."""
    before, label, after = (re.escape(part) for part in pattern.partition(LABEL))
    regex = re.sub(r"(\\\*)+", "(.*?)", f"{before}(?P<label>.+){after}" if label else before)
    for flags in (re.DOTALL, re.DOTALL | re.IGNORECASE):
        if fits := {n: match for n in names if (match := re.fullmatch(regex, str(n), flags))}:
            break
    return fits


def as_template(text: str) -> str:
    """A prefix `p_` means `p_{label}`."""
    return text if LABEL in text else text + LABEL


def for_label(text: str, label: Any) -> str:
    """The column that a prefix or a template gives a label."""
    return as_template(text).replace(LABEL, str(label))


def filled(template: str, match: re.Match[str]) -> str:
    """The template with what each `*` stood for."""
    label = match.re.groupindex.get("label")
    stars = [text for k, text in enumerate(match.groups(), 1) if k != label]
    pieces = re.split(r"\*+", template)
    return "".join(piece + star for piece, star in zip(pieces, [*stars, ""], strict=True))
