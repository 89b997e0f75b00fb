"""Names that fit, and can still be told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile

from rich.cells import cell_len, set_cell_size

from cutline._markup import printable

LONGEST = 32
Namer = Callable[[object], str]


def short(name: object, most: int = LONGEST) -> str:
    """One name by itself. The middle goes, since names often differ only at the end."""
    text = printable(name)
    if cell_len(text) <= most:
        return text
    half = (most - 1) // 2
    return f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def namer(names: Iterable[object], most: int = LONGEST) -> Namer:
    """Shortens any name, and keeps what tells these apart."""
    shortened = _abbreviations(list(dict.fromkeys(map(printable, names))), most)
    repeated, seen = Counter(shortened.values()), Counter[str]()
    for name, text in shortened.items():
        if repeated[text] > 1:
            seen[text] += 1
            shortened[name] = f"{text} #{seen[text]}"
    return lambda name: shortened.get(printable(name)) or short(name, most)


def abbreviated(names: Iterable[object], most: int = LONGEST) -> list[str]:
    return list(map(namer(listed := list(names), most), listed))


def _abbreviations(names: list[str], most: int) -> dict[str, str]:
    alike = defaultdict(list)
    for name in names:
        alike[short(name, most)].append(name)
    shortened: dict[str, str] = {}
    for text, group in alike.items():
        shortened |= {group[0]: text} if len(group) == 1 else _differences(group, most)
    return shortened


def _shared(words: list[list[str]]) -> int:
    """How many words all the names start with."""
    return len(list(takewhile(lambda place: len(set(place)) == 1, zip(*words, strict=False))))


def _differences(names: list[str], most: int) -> dict[str, str]:
    """The start of each, and then the words in which they differ."""
    words = [re.findall(r"[^\W_]{1,12}(?:\.\d{1,6})?|.", name) for name in names]
    first = _shared(words)
    last = _shared([parts[first:][::-1] for parts in words])
    head = set_cell_size(names[0], most // 4).rstrip() + "…" if first else ""
    tail = "…" if last else ""
    shortened = {}
    for name, parts in zip(names, words, strict=True):
        middle = parts[first : len(parts) - last]
        if cell_len("".join(middle)) > most - cell_len(head) - 1:
            places = range(first, first + len(middle))
            alike = [len({tuple(other[k : k + 1]) for other in words}) == 1 for k in places]
            kept = ("…" if same else word for word, same in zip(middle, alike, strict=True))
            middle = [re.sub("…+", "…", "".join(kept))]
        shortened[name] = head + short("".join(middle), most - cell_len(head) - 1) + tail
    return shortened
