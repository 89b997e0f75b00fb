"""Checking a reading against the values, whatever the columns are called.

Where the result would surely be wrong, it is an error. Where it may be what was meant, it is a
`Doubt`. That reaches the page, which gets forwarded, so it quotes no cell but a true class.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.sources import Source
from cutline._columns.text import read_label
from cutline._data.columns import CLUSTERS, ID, TRUTH, Chunk, Key
from cutline._data.fetching import read_columns
from cutline._data.parts import Part, as_object, is_name, members, parsed, picked
from cutline._data.reading import Reading
from cutline._errors import Doubt, InputError, listing, option, quoted
from cutline._types import Label

# What surveys and databases write for "missing", and what PyTorch writes for "ignore".
_NINES = {
    sign * (10**digits - less) for sign in (1, -1) for digits in range(1, 7) for less in (1, 2)
}
_CODES = {*_NINES, -1, -7, 77, 88, -77, -88, -100}
_ID = re.compile(r"(?i:(^|[\W_])u?u?id)$|[a-z]I[dD]$")
_FEWEST_VALUES, _MOST_COLUMNS, _MOST_ROWS, _MOST_CLASSES = 5, 40, 200_000, 300


def check_score_codes(chunk: Chunk, key: Key, meant: Collection[Any], name: str | None) -> None:
    """A code for "missing" lies far outside the scores. `name` is what `recode` calls them."""
    rest = values = chunk.columns[key].floats()
    codes: list[int] = []
    while len(rest) and (ends := {np.fmin.reduce(rest), np.fmax.reduce(rest)} & _CODES - {*meant}):
        codes += map(int, ends)
        rest = rest[~np.isin(rest, codes) & ~np.isnan(rest)]
    if not codes or len(np.unique(rest[:10_000])) < _FEWEST_VALUES:
        return
    low, high = rest.min(), rest.max()
    if low < 0 or high > 1:
        far = 5 * max(high, -low)
        codes = [x for x in codes if abs(x) > max(far, 90) or (x < -90 and low >= 0)]
    if codes:
        fix = "Empty those cells."
        if name is not None:
            gone, kept = ({f"{name}:{x}": y and x for x in codes} for y in (None, True))
            fix = f"Pass {_recode(gone)} and {option('missing', 'drop')}."
            fix += f" If it is a real score, pass {_recode(kept)}."
        problem = f"holds {codes[0]}, which is far from the rest and looks like a code for missing,"
        raise chunk.origins[key].error(values == codes[0], problem, fix)


def _recode(renames: Mapping[Any, Any]) -> str:
    return option("recode", [f"{old}={'' if new is None else new}" for old, new in renames.items()])


def check_classes(chunk: Chunk, said: Collection[Label]) -> None:
    """Of many classes that were not declared. `said` are those that the models give."""
    truth, origin = chunk.columns[TRUTH], chunk.origins[TRUTH]
    classes, keep = set(truth.values), f"If they are all classes, list them in {option('labels')}."
    if all(type(label) is int for label in classes):
        rest = classes - (codes := classes & _NINES - {*said})
        if codes := {x for x in codes if rest and not min(rest) - 3 < x < max(rest) + 3}:
            problem = (
                f"holds {min(codes)}, which is never predicted and looks like a code for missing,"
            )
            fix = f"Pass {_recode(dict.fromkeys(sorted(codes)))} and {option('missing', 'drop')}."
            raise origin.error(truth.where(codes), problem, f"{fix} {keep}")
    sets = {x: members(x) for x in classes if isinstance(x, str)}
    several = [x for x in truth.values if len(sets.get(x, ())) > 1 and classes >= {*sets[x]}]
    if len(several) > 1:
        labels = sorted({label for parts in sets.values() for label in parts})
        problem = f"holds {listing(several, 3)}, which look like sets of labels,"
        fix = f"To evaluate each label by itself, pass {option('labels', labels)}."
        raise origin.error(truth.where(several), problem, f"{fix} {keep}")


def check_places(source: Source | None, reading: Reading) -> None:
    """A list of labels with their scores is often sorted, so a place in it is no one class's."""
    for key, part in reading.wanted.items():
        if source is None or key.argument != "scores" or not isinstance(part, Part):
            continue
        places = [k for k, step in enumerate(part.path[:-1]) if isinstance(step, int)]
        if not places or key.predicted in reading.wanted:
            continue
        whole = Part(part.column, part.path[: places[-1]])
        lists = picked(source.top([part.column])[0], whole.path, Origin(str(whole)))
        objects = (as_object(cell) for cell in lists if isinstance(cell, list) and cell[1:])
        if len({tuple(each) for each in objects if isinstance(each, dict)}) > 1:
            raise InputError(
                f"The lists in {quoted(str(whole))} have their classes in another order from row "
                f"to row, so {quoted(str(part))} is no one class's score. In its place, pass "
                f"{option('probabilities', str(whole))}."
            )


def class_order(chunk: Chunk, columns: Mapping[Key, Label], reading: Reading) -> Iterator[str]:
    """Of one model of many classes, whose columns another order of the classes fits far better."""
    labels, truth = list(columns.values()), chunk.columns[TRUTH]
    if not (2 < len(labels) == len(set(labels)) <= _MOST_CLASSES and {*truth.values} <= {*labels}):
        return
    if any(len(chunk.columns[key].values) != len(truth.codes) for key in columns):
        return
    size, step = len(labels), chunk.rows // 20_000 + 1
    true = truth.coded_as(labels)[::step]
    said = np.argmax([chunk.columns[key].values[::step] for key in columns], 0)
    table = np.bincount(said * size + true, minlength=size**2).reshape(size, size)
    if not (table.max(axis=0) > 2 * table.diagonal() + 2).any():
        return
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(table + np.eye(size) / 2, maximize=True)[1]
    moved = np.flatnonzero(order != np.arange(size))
    gained, lost = table[moved, order[moved]], table[order[moved], order[moved]]
    # By luck alone, the best of many columns has about two rows more of a class than its own.
    clear = gained.sum() - 2 * len(moved) > max(
        3 * lost.sum(), lost.sum() + 3 * lost.sum() ** 0.5 + 4
    )
    if not (clear and (gained >= 2 * lost).all()):
        return
    first, fitting = next(iter(columns)), [labels[k] for k in order]
    right, better = table.trace() / len(true), table[np.arange(size), order].sum() / len(true)
    text = (
        f"As they are read, the probabilities of {quoted(first.model)} get {right:.0%} of the rows "
        f"right. They get {better:.0%} as those of {listing(fitting, 20)}, in that order."
    )
    listed = reading.asked(first)._replace(label=None) in reading.wanted
    by_place = listed and (reading.declared or first.label == 0)
    # A model that is wrong on purpose spreads its rows over the other classes.
    if by_place and gained.sum() > 2 * np.sort(table[moved])[:, -2].sum():
        raise InputError(f"{text} Pass {option('labels', fitting)}.")
    yield Doubt(f"{text} Check which column is which class.")


def _others(source: Source, reading: Reading, also: Sequence[Any] = ()) -> dict[Any, list[Any]]:
    """The first cells of columns that were not asked for. Whatever they hold must stop nothing."""
    if source.lazy:
        return {}
    used = [name for name in reading.wanted.values() if is_name(name) and name not in also]
    names = [n for n, count in Counter(source.names).items() if count == 1 and n not in used]
    names = sorted(names, key=lambda name: not _ID.search(str(name)))[:_MOST_COLUMNS]
    with suppress(InputError, TypeError, LookupError):
        return dict(zip(names, map(list, source.top(names) if names else ()), strict=True))
    return {}


def repeats(source: Source | None, chunk: Chunk, reading: Reading) -> Iterator[str]:
    """A column that marks cases has many values, each of which keeps its truth when it repeats."""
    if source is None or {CLUSTERS, ID} & chunk.columns.keys():
        return
    whole = chunk.rows <= _MOST_ROWS and Key("positions") not in chunk.columns
    for name, cells in _others(source, reading).items() if whole or source.has("id") else ():
        texts = [str(cell) for cell in map(parsed, cells) if cell is not None]
        named, distinct = _ID.search(str(name)), len(set(texts))
        # Some tools call each row's fold its id.
        folds = all(re.match("fold|resample|bootstrap|repeat", x, re.IGNORECASE) for x in texts)
        found = str(name).lower() == "id" and distinct < len(texts) and not folds
        measured = any(isinstance(read_label(text), float) for text in texts)
        if whole and not (found or measured) and distinct > 10 and (named or distinct < len(texts)):
            with suppress(InputError, TypeError):
                found = _marks_cases(
                    read_columns(source, {CLUSTERS: name}).columns[CLUSTERS], chunk
                )
        if found:
            yield Doubt(
                f"The column {quoted(name)} repeats its values, yet every row counts as "
                "independent. That can make intervals too narrow and p-values too small. If it "
                f"names the cases, pass {option('id', name)}. For seeds or repeats of a model, add "
                f"{option('run_column')}."
            )
            return


def _marks_cases(ids: Labels, chunk: Chunk) -> bool:
    truths = [chunk.columns[key].codes for key in chunk.keys_for("truth")]
    again = chunk.rows - len(ids.values)
    if (
        not truths
        or len(ids.codes) != chunk.rows
        or ids.gaps() is not None
        or again < chunk.rows / 10
    ):
        return False
    first = np.unique(ids.codes, return_index=True)[1][ids.codes]
    by_chance = float(np.sum((np.bincount(truths[0]) / chunk.rows) ** 2)) ** again
    few = len(ids.values) < chunk.rows / 50
    return not few and by_chance < 1e-4 and all((truth == truth[first]).all() for truth in truths)


def confidences(
    source: Source | None, chunk: Chunk, reading: Reading, negated: Collection[str]
) -> Iterator[str]:
    """Many tools save the probability of whichever class was predicted as the score."""
    doubted: dict[Key, list[str]] = {}
    for key in chunk.keys_for("scores"):
        scores = chunk.columns[key].values
        plain = key.model not in negated and key.predicted not in chunk.columns
        if plain and scores.min(initial=1) >= 0.5 and scores.max(initial=1) <= 1:
            doubted.setdefault(reading.asked(key), []).append(key.model)
    for key, models in doubted.items():
        column = reading.wanted[key]
        if source and is_name(column) and (beside := _answers(source, column, chunk, reading)):
            yield Doubt(
                f"No score of {listing(models)} is under 0.5, and {quoted(beside)} looks like "
                "predicted labels. If the score is the probability of the predicted class, these "
                f"results are wrong: pass {option('probability_of', {key.name: beside})}."
            )


def _answers(source: Source, score: Any, chunk: Chunk, reading: Reading) -> str | None:
    """A column or a field beside the score that has two labels, at best the truth's own."""
    said = [name for key, name in reading.wanted.items() if key.argument == "predictions"]
    columns = _others(source, reading, list(filter(is_name, said)))
    if isinstance(score, Part):
        held = picked(source.top([score.column])[0], score.path[:-1], Origin(str(score)))
        objects = [cell for cell in held if isinstance(cell, dict)]
        fields = {
            Part(score.column, (*score.path[:-1], x)): x for cell in objects[:1] for x in cell
        }
        columns = {part: [cell.get(x) for cell in objects] for part, x in fields.items()} | columns
    classes, file = set(map(str, chunk.columns[TRUTH].values)), str(score).rpartition(":")[0]
    ranks = {}
    for name in (name for name in columns if str(name) != str(reading.wanted[TRUTH])):
        cells = (cell for cell in map(parsed, columns[name]) if cell is not None)
        values, text = {str(read_label(str(cell))) for cell in cells}, str(name).lower()
        called = bool(re.search("pred|label|class|hat", text))
        if 0 < len(values) <= 2 and (called or values == classes):
            # Among several files, the score's own comes first.
            ranks[str(name)] = str(name).rpartition(":")[0] == file, "pred" in text, called
    return max(ranks, key=ranks.__getitem__, default=None)
