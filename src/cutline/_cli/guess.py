"""Readings of some columns that are worth trying, by their names and their cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cutline._columns.text import read_label
from cutline._data.parts import as_object, parsed

# Each is matched with the words of a name: `yTrue` and `y_true` are "y true".
_TRUTH = (
    r"^(y|y test|reference)$|\b(true|truth|actual|gold|obs|observed|targets?|expected|solution)\b"
)
_PREDICTED = r"\b(y?pred\w*|y?hat|guess|submission|output|answer|picked)\b"
_SCORE = rf"{_PREDICTED}|^p\b|\b(scores?|y?prob\w*|risk|conf(idence)?)\b"
ID = r"^$|^unnamed|\b(u?u?id|idx|index|key|row)$"
_ASIDE = rf"{ID}|\b(k?fold|resample|split|weights?|age|sex|gender|usage)\b"
_CORRECT = r"\b(acc|correct|exact match|pass(ed)?)$"
_MOST_MODELS, _MOST_FIELDS = 8, 50


def called(name: str, pattern: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name)
    return bool(re.search(pattern, " ".join(words).lower()))


def held_out(columns: Mapping[str, Any]) -> str | None:
    """The condition that leaves out the rows of training, where a column marks them."""
    for name, cells in columns.items():
        values = {str(cell).lower() for cell in set(cells)}
        training = values & {"train", "training"}
        if name and training and len(training) < len(values) < 5:
            return f"{name}=test" if "test" in values else f"{name}!={min(training)}"
    return None


class Seen(NamedTuple):
    """What the cells of a column, or of a field, hold."""

    labels: set[str]
    """Empty unless they are few, and no measurements."""
    fractions: bool = False
    shares: bool = False
    """Whether they are fractions from 0 to 1."""
    lists: bool = False
    """Whether each has a number for each class."""


def seen(name: str, cells: Sequence[Any]) -> Iterator[tuple[str, Seen]]:
    cells = [cell for cell in map(as_object, map(parsed, cells)) if cell is not None]
    if cells and all(isinstance(cell, list | dict) for cell in cells):
        items = cells[0].values() if isinstance(cells[0], dict) else cells[0]
        if len(items) > 1 and all(type(item) in (int, float) for item in items):
            yield name, Seen(set(), lists=True)
        elif all(isinstance(cell, dict) for cell in cells):
            for field in list(cells[0])[:_MOST_FIELDS]:
                yield from seen(f"{name}.{field}", [cell.get(field) for cell in cells])
        return
    texts = {str(cell) for cell in cells}
    numbers = [x for x in texts if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)? ?%?", x)]
    values = {float(x.strip("% ").replace(",", ".")) for x in numbers}
    fractions = len(numbers) == len(texts) and not all(map(float.is_integer, values))
    few = not fractions and 2 <= len(texts) <= max(len(cells) // 2, 3)
    whole = len(numbers) == len(texts) and all(abs(x) < 1e15 for x in values)
    labels = {str(int(x)) for x in values} if whole else {str(read_label(x)) for x in texts}
    shares = fractions and all(0 <= x <= 1 for x in values)
    yield name, Seen(labels if few else set(), fractions, shares)


def readings(columns: Mapping[str, Seen], truth: str | None) -> Iterator[dict[str, Any]]:
    """The fullest first. The user's own predicted labels are in each."""
    columns = {n: x for n, x in columns.items() if n == truth or not called(n, _ASIDE)}
    labelled = [name for name, each in columns.items() if each.labels]
    if truth is None and (marks := [x for x in labelled if called(x, _CORRECT)]):
        yield {"correct": marks}
        return
    others = [x for x in labelled if not called(x.rpartition(":")[0] or x, _PREDICTED)]
    others = [x for x in others if not called(x, _PREDICTED)]
    truths = [x for x in others if called(x, _TRUTH)] or others
    if truth is None and len(truths) > 1:
        truths = [x for x in truths if called(x, r"^solution|^truth|^gold|^labels?$|^outcome$")]
    if (truth := truth or (truths[0] if len(truths) == 1 else None)) not in labelled:
        return
    assert truth is not None
    classes = columns[truth].labels
    said = [x for x in labelled if x != truth and columns[x].labels & classes]
    said = [x for x in said if called(x, _PREDICTED) or (":" in x and ":" in truth)]
    scores = [name for name, each in columns.items() if each.fractions]
    shares = [name for name in scores if columns[name].shares]
    families = [*_families(shares, classes), *(name for name in columns if columns[name].lists)]
    # Beside something surer, other numbers are features.
    unnamed = [] if said else shares or scores[: len(scores) == 1]
    scores = [name for name in scores if called(name, _SCORE)] or unnamed
    options: list[dict[str, Any]] = [{"probabilities": [name]} for name in families[1:]]
    options = [{"probabilities": families}, *options] if families else []
    options.append({"scores": scores})
    if len(said) == len(scores) == 1:
        options.append({"scores": scores, "probability_of": [f"{scores[0]}={said[0]}"]})
    evident = len(classes) > 2 or classes in ({"0", "1"}, {"-1", "1"}, {"False", "True"})
    # Where either class would do, a word for yes is tried first.
    yes = sorted(classes, key=lambda x: (not called(x, "^(y(es)?|pos(itive)?|spam)$"), x))
    for option in (*options, {}):
        models = [*said, *option.get("scores", ()), *option.get("probabilities", ())]
        if 0 < len(models) <= _MOST_MODELS:
            for positive in [None] if evident else yes:
                yield {"truth": truth, "positive": positive, "predictions": said, **option}


def _families(names: Sequence[str], classes: set[str]) -> Iterator[str]:
    """Each prefix, or name with {label}, that has a column for every class."""
    for name in names:
        before, found, after = name.rpartition(min(classes))
        if found and all(f"{before}{label}{after}" in names for label in classes):
            yield f"{before}{{label}}{after}" if after or not before else before
