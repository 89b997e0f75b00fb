"""Names that fit, and can still be told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Any

from rich.cells import cell_len, set_cell_size

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._markup import printable
from cutline._report.words.spelling import respelled

# In a column of text, and where a name can wrap.
LONGEST, LONGEST_WRAPPED = 32, 80


def short(name: object, most: int = LONGEST) -> str:
    """One name by itself. The middle goes, since names often differ only at the end."""
    text = printable(name)
    if cell_len(text) <= most:
        return text
    half = (most - 1) // 2
    return f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def abbreviations(names: Iterable[object], most: int) -> dict[str, str]:
    """For those that are too long. Each keeps what tells it apart, or else the name stays whole."""
    alike = defaultdict(list)
    for name in set(map(str, names)):
        if cell_len(printable(name)) > most:
            alike[short(name, most)].append(name)
    texts = {}
    for text, group in alike.items():
        # Up to the word in which they differ.
        shared = re.sub(r"(?:[^\W_]|\.){0,6}$", "", commonprefix(group))  # noqa: RUF071
        head = set_cell_size(printable(shared), most // 4).rstrip() + "…"
        for name in group:
            rest = short(name.removeprefix(shared), most - cell_len(head))
            texts[name] = head + rest if len(group) > 1 else text
    uses = Counter(texts.values())
    return {name: text for name, text in texts.items() if uses[text] == 1}


def abbreviated(names: Sequence[object], most: int = LONGEST) -> list[str]:
    texts = abbreviations(names, most)
    return [texts.get(name, name) for name in map(str, names)]


def shortened(
    result: Evaluation | Gated, value: Any, most: int = LONGEST_WRAPPED, roomy: int | None = None
) -> Any:
    """A chart or a table with the user's names cut to `most`, or a slice's and a lone model's to
    `roomy`."""
    slices: set[object] = {piece for _, piece in result.sizes}
    names: set[object] = {by for by, _ in result.sizes}
    if isinstance(result, Gated):
        names |= {name for check in result.checks for name in (check.label, check.metric)}
    else:
        (slices if len(result.models) == 1 else names).update(result.models)
        names |= {*result.runs, *result.labels, *(metric.name for metric in result.plan.metrics)}
        for weak in result.weak_slices or ():
            names |= {*weak.rule, *weak.rule.values()}
    texts = abbreviations(names - slices, most) | abbreviations(slices, roomy or most)
    return respelled(value, texts)


def folded(text: str, width: int) -> list[str]:
    """One line if it fits, or else two: parted near the middle, and between words if possible."""
    if cell_len(text := printable(text)) <= width:
        return [text]
    costs = {" ": 0, "_": 8, "/": 8}
    middle = len(text) / 2
    cut = min(range(1, len(text)), key=lambda k: abs(k - middle) + costs.get(text[k - 1], 20))
    return [text[:cut].rstrip(), text[cut:]]
