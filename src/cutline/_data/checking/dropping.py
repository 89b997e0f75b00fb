"""Incomplete rows: refusing or dropping them, and noticing when they are no random part."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cutline._columns import numbers
from cutline._columns.arrays import Column
from cutline._columns.labels import Labels, complete_labels
from cutline._columns.sources import Source
from cutline._data.checking.misread import check_score_codes, read_unused, unused_columns
from cutline._data.columns import (
    CLUSTERS,
    JUDGE_ARGUMENTS,
    MODEL_ARGUMENTS,
    STRATUM,
    TRUTH,
    WEIGHT,
    Chunk,
    Key,
)
from cutline._data.reading import Reading
from cutline._data.rows import Rows
from cutline._data.slicing import plainest
from cutline._errors import InputError, option, quoted
from cutline._types import Array

Tally = dict[str, Any]
"""Counts of rows, in nested dicts so that those of chunks add up."""
_EDGES = np.array([0.002, 0.01, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.99, 0.998])
_COMMONEST, _MOST_CELLS, _RANGED_ROWS = 20, 20_000_000, 50_000
# A group whose share of labels is within this of the whole's cannot move a result by much.
_TOLERATED = 0.05


def _rows_to_drop(
    key: Key, chunk: Chunk, reading: Reading, excused: Any, source: Source | None
) -> Array | None:
    """The rows that lack a value which they need, if any. Without `drop`, they are refused."""
    if reading.may_be_missing(key):
        return None
    column = chunk.columns[key]
    gaps = column.gaps() if isinstance(column, Labels) else numbers.gaps(column)
    if gaps is None or not (gaps := gaps & ~excused).any():
        return None
    label = key.argument in ("truth", "correct") and not reading.partly_labelled
    if reading.missing == "drop":
        if label:
            Unlabelled(source, chunk, reading, gaps).check_random()
        return gaps
    fix = f"Fill those in, or pass {option('missing', 'drop')} to drop the rows for all models."
    if label:
        fix = Unlabelled(source, chunk, reading, gaps).advice()
        if key == TRUTH and (name := reading.column(key)):
            # Dropping would also take out the cases that a model did not answer.
            where = f"If those rows are no cases, pass {option('where', f'{name}!=')}."
            fix = where if reading.missing == "wrong" else f"{fix} {where}"
    elif key.argument == "correct":
        fix = "Mark the same rows for every model."
    elif key.argument in ("predictions", "probability_of"):
        fix = f"{fix[:-1]}, or {option('missing', 'wrong')} to count them as wrong answers."
    if reading.missing == "wrong" and not label:
        fix += " Only a predicted label can count as wrong."
    raise chunk.origins[key].error(gaps, "has a missing value", fix)


def keep_usable_rows(chunk: Chunk, reading: Reading, source: Source | None = None) -> Tally:
    """Refuse or drop incomplete rows, and remove those of weight 0, in place."""
    columns, origins = chunk
    labels = chunk.keys_for("truth", "correct") if reading.partly_labelled else []
    empty: Any = unlabelled(chunk) if labels else np.False_
    # Where a sample's columns were joined to its pool, the other rows have no weight.
    weightless = numbers.gaps(columns[Key("weights")]) if Key("weights") in columns else None
    unsampled = np.False_ if weightless is None else empty & weightless
    if labels and empty.any():
        Unlabelled(source, chunk, reading, empty).check_random()
    gaps, truths = {}, chunk.keys_for("truth")
    # Each of several labels is measured on the rows where it is known.
    by_label = truths if truths[1:] and reading.missing == "drop" and not labels else []
    known = [~columns[key].where({None}) for key in by_label]
    for key in columns:
        excused = empty if key in labels else np.any(known, 0) if key in by_label else unsampled
        if key.argument == "scores":
            meant = reading.renames.get(reading.asked(key), ())
            check_score_codes(chunk, key, meant, reading.column(key) or key.name)
        if (rows := _rows_to_drop(key, chunk, reading, excused, source)) is not None:
            gaps[key] = rows
    incomplete = reduce(np.logical_or, gaps.values(), np.zeros(chunk.rows, bool))
    tally = {"rows": chunk.rows, "dropped": int(np.count_nonzero(incomplete))}
    tally["unsampled"] = int(np.count_nonzero(unsampled))
    tally |= _causes(chunk, gaps, incomplete) if reading.missing == "drop" else {}
    kept = ~(incomplete | unsampled)
    for key in chunk.keys_for("weights", "frequency"):
        values = np.where(kept, columns[key].values, 0)
        whole = key.argument == "frequency"
        columns[key] = Column(numbers.checked_weights(values, origins[key], whole=whole))
    for key in chunk.keys_for("weights", "frequency"):
        kept &= columns[key].values > 0
    if not kept.all():
        left = chunk.among(kept)
        columns |= left.columns | {Key("positions"): Column(np.flatnonzero(kept))}
        origins |= left.origins
    checked = chunk.among(~unlabelled(chunk), labels) if labels else chunk
    for key in (key for key in columns if reading.holds_classes(key) and key not in by_label):
        complete_labels(checked.columns[key], checked.origins[key])
    return tally


def _causes(chunk: Chunk, gaps: Mapping[Key, Array], incomplete: Array) -> Tally:
    # With several labels, no one class is singled out.
    truth = chunk.columns.get(TRUTH)
    # The rows that each model lacks, with those that lack any other column under None.
    lacking: dict[str | None, Array] = {}
    for key, rows in gaps.items():
        model = key.model if key.argument in MODEL_ARGUMENTS else None
        lacking[model] = rows | lacking.get(model, False)
    alone = sum(lacking.values(), np.zeros(chunk.rows, np.int16)) == 1

    def by_class(which: Array) -> dict[Any, int]:
        if truth is None:
            return {}
        counts = np.bincount(truth.codes[which], minlength=len(truth.values)).tolist()
        return {k: n for k, n in zip(truth.values, counts, strict=True) if k is not None}

    return {
        "reasons": {chunk.origins[k].name: np.count_nonzero(rows) for k, rows in gaps.items()},
        "caused": {name: np.count_nonzero(lacking[name] & alone) for name in lacking if name},
        "classes dropped": by_class(incomplete),
        "classes kept": by_class(~incomplete),
    }


def with_dropped(data: Rows, tally: Tally) -> Rows:
    rivals = len(data.outputs) > 1 or any(model.scores is None for model in data.outputs.values())
    warnings = dropped_note(tally, rivals) + data.warnings
    return replace(data, dropped=data.dropped + tally["dropped"], warnings=warnings)


def dropped_note(tally: Tally, rivals: bool) -> list[str]:
    """The warning, if any. With `rivals`, or answers to refuse, a model can gain by its gaps."""
    if not (dropped := tally["dropped"]):
        return []
    why = "; ".join(f"{name}: {count:,}" for name, count in tally["reasons"].items())
    note = f"Dropped {dropped:,} of {tally['rows']:,} rows for missing values ({why})."
    signs = _uneven(Counter(tally["classes dropped"]), Counter(tally["classes kept"]))
    for name, count in tally["caused"].items():
        # A few rows in a thousand cannot move a result by much.
        if rivals and count > max(dropped / 2, tally["rows"] / 200, 1):
            signs.append(f"the model {quoted(name)} alone caused {count:,} of them")
    if signs:
        note += (
            f" That changes who is evaluated: {', and '.join(signs)}. Fill the values in or, to "
            f"count a missing predicted label as a mistake, pass {option('missing', 'wrong')}."
        )
    return [note]


def _uneven(dropped: Counter[Any], kept: Counter[Any]) -> list[str]:
    """The class that is most clearly commoner among the dropped rows, if any is."""
    lost, left = dropped.total(), kept.total()

    def evidence(label: Any) -> float:
        """Of that class against the others."""
        rows, seen = np.array([lost, left]), np.array([dropped[label], kept[label]])
        return _g_statistic(rows, seen, rows * seen.sum() / rows.sum())

    # Odds half as high again, and beyond chance at about 1% for all the classes together.
    commoner = [k for k, n in dropped.items() if n * (left - kept[k]) > 1.5 * kept[k] * (lost - n)]
    label = max(commoner, key=evidence, default=None)
    if label is None or evidence(label) < 6 + 2 * math.log(len(dropped)):
        return []
    shares = f"{dropped[label] / lost:.0%} of the dropped rows and {kept[label] / left:.0%}"
    return [f"the class {quoted(label)} is {shares} of the rest"]


def _g_statistic(rows: Array, seen: Array, due: Array) -> float:
    """By group: its rows, how many of them have some property, and how many chance would give."""
    seen, due = np.array([seen, rows - seen]), np.array([due, rows - due])
    return float(2 * np.sum(seen * np.log(np.maximum(seen, 1) / due)))


def unlabelled(chunk: Chunk) -> Array:
    """The rows that have no label at all."""
    gaps = (chunk.columns[key].where({None}) for key in chunk.keys_for("truth", "correct"))
    return np.asarray(reduce(np.logical_and, gaps))


class _Clue(NamedTuple):
    evidence: float
    """How far the G statistic is beyond chance at about 1 in 20,000."""
    name: str
    column: Any


class Unlabelled:
    """Which rows have no label, beside what labelling at random within any strata would give."""

    def __init__(self, source: Source | None, chunk: Chunk, reading: Reading, empty: Array):
        self._source, self._chunk, self._reading, self._empty = source, chunk, reading, empty
        columns = chunk.columns
        counts, strata = columns.get(Key("frequency")), columns.get(Key("strata"))
        self._count = (
            np.nan_to_num(counts.floats().astype(float)) if counts else np.ones(len(empty))
        )
        self._labels = self._count * ~empty
        stratum = strata.codes if strata else np.zeros(len(empty), np.uint8)
        labels, rows = (np.bincount(stratum, each) for each in (self._labels, self._count))
        self._expected = self._count * (labels / np.maximum(rows, 1))[stratum]
        # Whole clusters may have been drawn, whose rows then count as one.
        self._alike = 1.0
        if (clusters := columns.get(CLUSTERS)) is not None and self._labels.any():
            sizes = np.bincount(clusters.codes, self._labels)
            whole = sizes @ (sizes / np.maximum(np.bincount(clusters.codes, self._count), 1))
            self._alike = max(sizes @ sizes * whole / sizes.sum() ** 2, 1)

    def advice(self) -> str:
        """What to do about an empty truth."""
        text = (
            f"If only some rows were labelled, name what decided that in {option('strata')}. If "
            f"they were drawn at random, name any stand-in for the truth in {option('judge')}"
        )
        if clues := [*self._among_read(*MODEL_ARGUMENTS, "by"), *self._among_others()]:
            return f"{self._blamed(clues)} {text}."
        return f"{text}, or pass {option('missing', 'drop')} to leave the others out."

    def check_random(self) -> None:
        """Labels whose choice depended on a model's output would bias that model."""
        if Key("weights") in self._chunk.columns:
            return
        if not (clues := list(self._among_read(*MODEL_ARGUMENTS, *JUDGE_ARGUMENTS))):
            return
        within = " of their strata" if Key("strata") in self._chunk.columns else ""
        doing = "they" if self._reading.partly_labelled else option("missing", "drop")
        raise InputError(
            f"The {self._labels.sum():,.0f} labelled rows are no random sample{within}, so "
            f"{doing} would give wrong results. "
            f"{self._blamed([*clues, *self._among_read('by'), *self._among_others()])} Name all "
            f"that did in {option('strata')} or, if cutline sampled the rows, keep {STRATUM} and "
            f"{WEIGHT} beside the labels."
        )

    def _blamed(self, clues: list[_Clue]) -> str:
        _, name, column = max(clues, key=lambda clue: clue.evidence)
        measured = not isinstance(column, Labels) and len(np.unique(column.values)) > _COMMONEST
        how = option("strata", f"{name}:{self._cut(column):.15g}" if measured else name)
        also = "add" if Key("strata") in self._chunk.columns else "pass"
        points = ", or the cut points that were used" if measured else ""
        return f"{quoted(name)} seems to have decided the labelling. If so, {also} {how}{points}."

    def _cut(self, column: Column) -> float:
        """Where the share of labels changes most clearly."""
        values, index = np.unique(np.nan_to_num(column.floats()), return_inverse=True)
        rows = np.bincount(index, self._count).cumsum()
        beyond = np.bincount(index, self._labels - self._expected).cumsum()
        k = np.argmax(beyond[:-1] ** 2 / np.maximum(rows * (rows[-1] - rows), 1)[:-1])
        return plainest(float(values[k]), float(values[k + 1]))

    def _among_read(self, *arguments: str) -> Iterator[_Clue]:
        # The marks of `correct` are the labels themselves.
        keys = [key for key in self._chunk.keys_for(*arguments) if key.argument != "correct"]
        for key in keys:
            column, name = self._chunk.columns[key], self._reading.column(key)
            if (evidence := self._evidence(column) - 2 * math.log(len(keys))) > 0:
                yield _Clue(evidence, name or key.name or key.argument, column)

    def _among_others(self) -> Iterator[_Clue]:
        if (source := self._source) is None or self._reading.long:
            return
        empty = self._empty
        for name in unused_columns(source, self._reading)[: _MOST_CELLS // len(empty)]:
            column = read_unused(source, name, Key("ranges"), Key("by"))
            if column is None or len(codes := _groups(column)) != len(empty):
                continue
            # A column that is filled in along with the label follows from it.
            mixed = np.isin(codes[~empty], codes[empty]).any()
            if mixed and (evidence := self._evidence(column)) > 0:
                yield _Clue(evidence, str(name), column)

    def _evidence(self, column: Labels | Column) -> float:
        codes = _groups(column)
        rows, seen = np.bincount(codes, self._count), np.bincount(codes, self._labels)
        due = np.bincount(codes, self._expected)
        free = (due > 0) & (due < rows - 1e-6)
        if not free.any() or np.abs(seen[free] / due[free] - 1).max() < _TOLERATED:
            return -1.0
        statistic = _g_statistic(rows[free], seen[free], due[free]) / self._alike
        degrees = max(free.sum() - 1, 1)
        return float(statistic - degrees - 4 * math.sqrt(2 * degrees) - 10)


def _groups(column: Labels | Column) -> Array:
    """A few groups of its rows: by range, or by the commonest labels."""
    if isinstance(column, Labels):
        places = np.bincount(column.codes).argsort()[::-1].argsort()
        return np.asarray(np.minimum(places, _COMMONEST)[column.codes])
    values = column.floats()
    some = np.nan_to_num(values[:: len(values) // _RANGED_ROWS + 1])
    edges = np.unique(np.quantile(some, _EDGES, method="lower"))
    return np.asarray(edges.searchsorted(values))
