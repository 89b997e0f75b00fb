"""Names that fit, and can still be told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from os.path import commonprefix

from rich.cells import cell_len, set_cell_size

from cutline._markup import printable

# In a column of text, and where a name can wrap.
LONGEST, LONGEST_WRAPPED = 32, 80
Namer = Callable[[object], str]


def short(name: object, most: int = LONGEST) -> str:
    """One name by itself. The middle goes, since names often differ only at the end."""
    text = printable(name)
    if cell_len(text) <= most:
        return text
    half = (most - 1) // 2
    return f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def namer(names: Iterable[object], most: int = LONGEST) -> Namer:
    """Shortens any name, and keeps what tells these apart. Where it cannot, they stay whole."""
    alike = defaultdict(list)
    for name in set(map(printable, names)):
        alike[short(name, most)].append(name)
    texts = {}
    for text, group in alike.items():
        # Up to the word in which they differ.
        shared = re.sub(r"(?:[^\W_]|\.){0,6}$", "", commonprefix(group))  # noqa: RUF071
        head = set_cell_size(shared, most // 4).rstrip() + "…"
        for name in group:
            rest = short(name.removeprefix(shared), most - cell_len(head))
            texts[name] = head + rest if len(group) > 1 else text
    uses = Counter(texts.values())
    texts = {name: text if uses[text] == 1 else name for name, text in texts.items()}
    return lambda name: texts.get(printable(name)) or short(name, most)


def abbreviated(names: Iterable[object], most: int = LONGEST) -> list[str]:
    return list(map(namer(listed := list(names), most), listed))


def folded(text: str, width: int) -> list[str]:
    """One line if it fits, or else two: parted near the middle, and between words if possible."""
    if cell_len(text) <= width:
        return [text]
    costs = {" ": 0, "_": 8, "/": 8}
    cut = min(
        range(1, len(text)), key=lambda k: abs(k - len(text) / 2) + costs.get(text[k - 1], 20)
    )
    return [text[:cut].rstrip(), text[cut:]]
