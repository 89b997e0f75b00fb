"""Checking a reading against the values, whatever the columns are called.

Where the result would surely be wrong, it is an error. Where it may be what was meant, it is a
warning. That reaches the page, which gets forwarded, so it quotes only true classes and slices.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cutline._columns.labels import Labels
from cutline._columns.sources import Source
from cutline._columns.text import folded, is_missing_word, lookalikes, read_label
from cutline._data.columns import CLUSTERS, ID, TRUTH, Chunk, Key
from cutline._data.fetching import read_columns
from cutline._data.parts import Part, as_object, first_cells, is_name, members
from cutline._data.reading import Reading
from cutline._data.rows import UNKNOWN, Rows
from cutline._data.slicing import MISSING, Slices, date_fields
from cutline._errors import Doubt, InputError, listing, option, quoted
from cutline._types import Label

# What surveys and databases write for "missing", and what PyTorch writes for "ignore".
_NINES = {
    sign * (10**digits - less) for sign in (1, -1) for digits in range(1, 7) for less in (1, 2)
}
_CODES = {*_NINES, -1, -7, 77, 88, -77, -88, -100}
_ID = re.compile(r"(?i:(^|[\W_])u?u?id)$|[a-z]I[dD]$")
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])")
_MANY_SLICES = 100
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
            kept = option("recode", [f"{name}:{code}={code}" for code in codes])
            fix = f"{_dropping(f'{name}:{x}' for x in codes)} If it is a real score, pass {kept}."
        problem = f"holds {codes[0]}, which is far from the rest and looks like a code for missing,"
        raise chunk.origins[key].error(values == codes[0], problem, fix)


def _dropping(codes: Iterable[Any]) -> str:
    return f"Pass {option('recode', [f'{x}=' for x in codes])} and {option('missing', 'drop')}."


def check_classes(chunk: Chunk, said: Collection[Label]) -> None:
    """Of many classes that were not declared. `said` are those that the models give."""
    truth, origin = chunk.columns[TRUTH], chunk.origins[TRUTH]
    classes, keep = set(truth.values), f"If they are all classes, list them in {option('labels')}."
    if all(type(label) is int for label in classes):
        rest = classes - (codes := classes & _NINES - {*said})
        if codes := {x for x in codes if rest and not min(rest) - 3 < x < max(rest) + 3}:
            problem = f"holds {min(codes)}, which no model gives and looks like a code for missing,"
            raise origin.error(truth.where(codes), problem, f"{_dropping(sorted(codes))} {keep}")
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
        (lists,) = first_cells(source, [whole])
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
    needed = max(3 * lost.sum(), lost.sum() + 3 * lost.sum() ** 0.5 + 4) + 2 * len(moved)
    if gained.sum() <= needed or (gained < 2 * lost).any():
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


def unused_columns(source: Source, reading: Reading, also: Sequence[Any] = ()) -> list[Any]:
    """Some columns that were not asked for, those that are named as ids first."""
    used = [name for name in reading.wanted.values() if is_name(name) and name not in also]
    names = [n for n, count in Counter(source.names).items() if count == 1 and n not in used]
    return sorted(names, key=lambda name: not _ID.search(str(name)))[:_MOST_COLUMNS]


def read_unused(source: Source, name: Any, *keys: Key) -> Any:
    """As the first of these that it can be, if any. Whatever it holds must stop nothing."""
    for key in keys:
        with suppress(InputError, TypeError):
            return read_columns(source, {key: name}).columns[key]
    return None


def _others(source: Source, reading: Reading, also: Sequence[Any] = ()) -> dict[Any, list[Any]]:
    """The first cells of the unused columns."""
    names = [] if source.lazy else unused_columns(source, reading, also)
    with suppress(InputError, TypeError, LookupError):
        return dict(zip(names, first_cells(source, names), strict=True))
    return {}


def repeats(source: Source | None, chunk: Chunk, reading: Reading) -> Iterator[str]:
    """A column that marks cases has many values, each of which keeps its truth when it repeats."""
    if source is None or {CLUSTERS, ID} & chunk.columns.keys():
        return
    whole = chunk.rows <= _MOST_ROWS and Key("positions") not in chunk.columns
    for name, cells in _others(source, reading).items() if whole or source.has("id") else ():
        texts = list(map(str, cells))
        named, distinct = _ID.search(str(name)), len(set(texts))
        # Some tools call each row's fold its id.
        folds = all(re.match("fold|resample|bootstrap|repeat", x, re.IGNORECASE) for x in texts)
        found = str(name).lower() == "id" and distinct < len(texts) and not folds
        measured = any(isinstance(read_label(text), float) for text in texts)
        if whole and not (found or measured) and distinct > 10 and (named or distinct < len(texts)):
            found = _marks_cases(read_unused(source, name, CLUSTERS), chunk)
        if found:
            yield Doubt(
                f"The column {quoted(name)} repeats its values, yet every row counts as "
                "independent. That can make intervals too narrow and p-values too small. If it "
                f"names the cases, pass {option('id', name)}. For seeds or repeats of a model, add "
                f"{option('run_column')}."
            )
            return


def _marks_cases(ids: Labels | None, chunk: Chunk) -> bool:
    truths = [chunk.columns[key].codes for key in chunk.keys_for("truth")]
    if not truths or ids is None or len(ids.codes) != chunk.rows or ids.gaps() is not None:
        return False
    again = chunk.rows - len(ids.values)
    if again < chunk.rows / 10 or len(ids.values) < chunk.rows / 50:
        return False
    first = np.unique(ids.codes, return_index=True)[1][ids.codes]
    by_chance = float(np.sum((np.bincount(truths[0]) / chunk.rows) ** 2)) ** again
    return by_chance < 1e-4 and all((truth == truth[first]).all() for truth in truths)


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
        objects = [x for x in next(first_cells(source, [score.holder])) if isinstance(x, dict)]
        fields = [score.holder.at(x) for cell in objects[:1] for x in cell]
        columns = dict(zip(fields, first_cells(source, fields), strict=True)) | columns
    classes, file = set(map(str, chunk.columns[TRUTH].values)), str(score).rpartition(":")[0]
    ranks = {}
    for name in (name for name in columns if str(name) != str(reading.wanted[TRUTH])):
        values, text = {str(read_label(str(cell))) for cell in columns[name]}, str(name).lower()
        called = bool(re.search("pred|label|class|hat", text))
        if 0 < len(values) <= 2 and (called or values == classes):
            # Among several files, the score's own comes first.
            ranks[str(name)] = str(name).rpartition(":")[0] == file, "pred" in text, called
    return max(ranks, key=ranks.__getitem__, default=None)


def absent_rows(chunk: Chunk) -> Iterator[str]:
    for key in chunk.keys_for("predictions"):
        if absent := chunk.origins[key].absent:
            yield (
                f"{quoted(key.model)} is absent for {absent:,} of the ids, which count as wrong "
                f"answers. If it was not run on them, pass {option('missing', 'drop')}."
            )


def unknown_labels(data: Rows) -> Iterator[str]:
    if data.truth.ndim > 1 and (unknown := np.count_nonzero(data.truth == UNKNOWN)):
        yield (
            f"{unknown:,} of the {data.truth.size:,} cells of the truth are empty. Each label is "
            "measured on the rows where it is known."
        )


def odd_labels(key: Key, chunk: Chunk, declared: Collection[object]) -> Iterator[str]:
    """Among many classes, `a` and `A` may really differ, and `NA` may be one. Among two, not."""
    column: Labels = chunk.columns[key]
    origin, classes = chunk.origins[key], key.argument != "by"
    what = "classes" if classes else "slices"
    # Anything else that a model says may be free text.
    quotable = set(chunk.columns[TRUTH].values if classes else column.values)
    if alike := lookalikes(column.values):
        pair, how = f"{alike[0]!a} and {alike[1]!a}", "which differ only by case or Unicode form"
        if classes and len({folded(label) for label in column.values}) <= 2:
            rarer = min((column.where({label}) for label in alike), key=np.count_nonzero)
            raise origin.error(rarer, f"holds {pair}, {how}, the rarer", "Spell them the same way.")
        shown = pair if quotable.issuperset(alike) else "two answers"
        yield f"{origin.name} holds {shown}, {how}. They are counted as separate {what}."
    words = [x for x in column.values if is_missing_word(x) and x not in declared]
    if words and classes and len(column.values) > 2:
        shown = listing(words) if quotable.issuperset(words) else "a word for a missing value"
        yield f"{origin.name} holds {shown}, counted as a class. Empty the cell if it is missing."
    dates = (_DATE.match(label) for label in column.values if isinstance(label, str))
    forms = {(len(date[1]) > 2, date[2], len(date[4]) > 2): date.string for date in dates if date}
    if len(forms) > 1:
        shown = f", such as {listing(forms.values(), 3)}" if quotable >= {*forms.values()} else ""
        yield (
            f"{origin.name} writes dates in several ways{shown}. Each spelling is counted as one "
            f"of the {what}."
        )


def many_slices(name: str, slices: Slices) -> Iterator[str]:
    """Measurements and times that were taken as they are."""
    known = [value for value in slices.values if value != MISSING]
    if len(known) <= _MANY_SLICES or slices.ordered:
        return
    advice = f"{quoted(name)} makes {len(slices.values):,} slices. To group them, pass"
    if not any(isinstance(value, str) for value in known):
        yield f"{advice} {option('by', f'{name}:q4')}, or cut points as in {f'{name}:18,40,65'!r}."
    elif all(map(date_fields, known[:_MANY_SLICES])):
        yield f"{advice} {option('by', f'{name}:month')}, or day, week, quarter or year."
