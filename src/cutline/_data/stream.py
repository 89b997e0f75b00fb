"""Reading in passes. The first finds the labels and sketches the scores; later ones count."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, check_count, complete_labels, in_order, tidy
from cutline._columns.limits import MAX_BINS
from cutline._columns.numbers import as_whole
from cutline._columns.sources import Source
from cutline._columns.text import MOST_LABELS
from cutline._data import chunks
from cutline._data.assembly import assembled, row_weights, with_tally
from cutline._data.chunks import Partitioned, Task
from cutline._data.classes import Classes, settle
from cutline._data.columns import ID, TRUTH, Arguments, Chunk, Key
from cutline._data.dataset import Dataset, combined_weights
from cutline._data.direction import confidence_notes, negated_models, outside_upper_half
from cutline._data.dropping import keep_usable_rows, rows_to_drop
from cutline._data.inputs import inputs_of
from cutline._data.reading import Reading
from cutline._data.sketch import Sketch
from cutline._errors import InputError
from cutline._kernels.counting import tally
from cutline._types import Array

DEFAULT_BINS = 65_536
_REFUSED = {
    "search": "it needs the rows themselves. Evaluate in memory, without bins",
    "clusters": "a cluster's rows may lie in different chunks. Evaluate in memory, without bins",
    "probabilities": "only scores and predicted labels are counted in chunks. Pass one of those",
}


class Seen(NamedTuple):
    """How often a label occurs, and where first."""

    rows: int
    place: str

    def __add__(self, other: "Seen") -> "Seen":  # type: ignore[override]
        return Seen(self.rows + other.rows, self.place)


def _fingerprint(chunk: Chunk) -> int:
    """A sum over the rows, modulo 2⁶⁴, so that their order and the chunks do not matter."""
    mixed = np.zeros(len(chunk.columns[TRUTH].codes), np.uint64)
    for column in chunk.columns.values():
        if isinstance(column, Labels):
            names = [zlib.crc32(ascii(value).encode()) for value in column.values]
            mixed ^= np.array(names, np.uint64)[column.codes]
        else:
            bits = column.values.astype(np.float64, copy=False).view(np.uint64)
            # What lies under a missing value is arbitrary.
            mixed ^= bits if column.missing is None else bits * ~column.missing
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return int(mixed.sum())


def _copied(chunk: Chunk) -> Chunk:
    """To change in place. A stream keeps no rows, and so has no use for their ids."""
    columns = {key: column for key, column in chunk.columns.items() if key != ID}
    return Chunk(columns, {key: chunk.origins[key] for key in columns})


def _survey(chunk: Chunk, reading: Reading, bins: int, seed: int) -> dict[str, Any]:
    columns, origins = usable = _copied(chunk)
    keep_usable_rows(usable, reading)
    seen = {}
    for key, column in columns.items():
        if isinstance(column, Labels):
            counts = tally(column.codes, None, len(column.values))
            first = np.zeros(len(column.values), np.intp)
            first[column.codes[::-1]] = np.arange(len(column.codes))[::-1]
            found = zip(column.values, counts.tolist(), first.tolist(), strict=True)
            seen[key] = {label: Seen(int(n), origins[key].place(at)) for label, n, at in found}
    scores = {key.name: each.values for key, each in columns.items() if key.argument == "scores"}
    return {
        "fingerprint": _fingerprint(chunk),
        "seen": seen,
        "sketches": _sketches(columns[TRUTH], scores, row_weights(usable), bins, seed),
        "doubles": {k: k.role != "numbers" or c.values.itemsize > 4 for k, c in columns.items()},
        "outside": outside_upper_half(usable),
        "names": {key: _Name(origin.name) for key, origin in usable.origins.items()},
    }


def _sketches(
    truth: Labels, scores: Mapping[str, Array], weights: Array | None, bins: int, seed: int
) -> dict[Any, dict[str, Sketch]]:
    """By class and model."""
    sketches = {}
    # Beyond two classes and a few spellings of them, the error is coming anyway.
    for code, label in enumerate(truth.values if len(truth.values) <= 16 else ()):
        if len(rows := np.flatnonzero(truth.codes == code)):
            own = None if weights is None else weights[rows]
            sketches[label] = {n: Sketch.of(s[rows], own, bins, seed) for n, s in scores.items()}
    return sketches


def _oriented_sketches(data: Dataset, bins: int, seed: int) -> dict[Any, dict[str, Sketch]]:
    scores = {name: each.scores for name, each in data.models.items() if each.scores is not None}
    weights = combined_weights(data.weights, data.frequency)
    return _sketches(Labels(data.truth, (0, 1)), scores, weights, bins, seed)


class _Name(str):
    """The same in every chunk."""

    def __add__(self, other: str) -> "_Name":
        return self


@dataclass(frozen=True)
class _Encoding:
    """What the first pass settled, applied to a chunk of a later one."""

    meanings: dict[Key, dict[Any, Any]]
    outline: Dataset
    reading: Reading

    def __call__(self, chunk: Chunk, task: Callable[[Dataset], Any]) -> dict[str, Any]:
        columns, _ = usable = _copied(chunk)
        for key, meaning in self.meanings.items():
            columns[key] = tidy(
                columns[key].codes, [meaning.get(v, v) for v in columns[key].values]
            )
        counted = keep_usable_rows(usable, self.reading)
        outline, found = self.outline, {"fingerprint": _fingerprint(chunk), "tally": counted}
        classes = (
            k for k in self.meanings if k.role == "classes" and not self.reading.may_be_wrong(k)
        )
        if any(not set(columns[key].values) <= set(outline.labels) for key in classes):
            raise _changed()
        if rows := usable.rows:
            settled = Classes(outline.labels, outline.positive)
            data, by = assembled(usable, self.reading, settled, outline.negated, {}), {}
            for name, known in outline.by.items():
                if not set(data.by[name].values) <= set(known.values):
                    raise _changed()
                by[name] = known._replace(codes=Labels(*data.by[name][:2]).coded_as(known.values))
            weight = rows if (weights := row_weights(usable)) is None else float(weights.sum())
            found["result"], found["weight"] = task(replace(data, by=by)), weight
            found["unanswered"] = {n: (1 - share) * weight for n, share in data.answered.items()}
        return found


def _changed() -> InputError:
    return InputError(
        "The data changed between two passes over them. Wait until a file is fully written; cache "
        "or save a frame whose rows are random."
    )


def _checked(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result or {}


@dataclass(frozen=True)
class Stream:
    """Rows that have been surveyed, and can be gone over again."""

    bins: int
    sketches: dict[str, list[Sketch]]
    """For each model with scores, a sketch of them in each class that has rows."""
    _run: Callable[[Task], Any]
    _encoding: _Encoding
    _fingerprint: int

    def total(self, task: Callable[[Dataset], Any], data: Dataset) -> tuple[Any, Dataset]:
        """The sum of the task's results over all chunks, and the data with the pass's counts."""
        found = _checked(self._run(partial(self._encoding, task=task)))
        if (found.get("fingerprint", 0) - self._fingerprint) % (1 << 64):
            raise _changed()
        if "result" not in found:
            raise InputError("There are no rows left to evaluate.")
        answered = {name: 1 - each / found["weight"] for name, each in found["unanswered"].items()}
        return found["result"], with_tally(replace(data, answered=answered), found["tally"])


def streamed(source: Source | None, arguments: Arguments) -> Dataset:
    """A dataset whose own rows only stand in for those of its `stream`."""
    how = source.title if isinstance(source, Partitioned) else "bins"
    for name, reason in _REFUSED.items():
        if getattr(arguments, name, None) is not None:
            raise InputError(f"{name} cannot be used with {how}: {reason}.")
    if arguments.priced:
        raise InputError(f"Columns of costs cannot be used with {how}. Evaluate in memory.")
    bins = as_whole(arguments.bins, "bins", 2, MAX_BINS)
    seed, reading = as_whole(arguments.seed, "seed", 0, 2**64), Reading.of(source, arguments)
    if TRUTH not in reading.wanted:
        raise InputError(f"Several labels cannot be used with {how}. Evaluate them in memory.")
    run, textual = chunks.runner(source, reading)
    found = _checked(run(partial(_survey, reading=reading, bins=bins, seed=seed)))
    if not found or not found["seen"][TRUTH]:
        raise InputError(
            f"{'The data' if source is None else source.title} has no rows to evaluate."
        )

    raw, origins = {}, {key: Origin(name) for key, name in found["names"].items()}
    for key, seen in found["seen"].items():
        raw[key], origins[key] = _stand_in(seen, origins[key].name, key)
    columns = reading.meant(raw, textual=True) if textual else dict(raw)
    meanings = {key: _meanings(raw[key], columns[key]) for key in raw}
    for key, column in columns.items():
        # Only now is it known which words and recoded labels are missing.
        if (gaps := rows_to_drop(key, column, origins[key], reading)) is not None:
            columns[key], origins[key] = column.take(~gaps), origins[key].among(~gaps)
        if key.role == "classes" and not reading.may_be_wrong(key):
            complete_labels(columns[key], origins[key])
    chunk = Chunk({key: columns.get(key) or Column(np.empty(0)) for key in origins}, origins)
    warnings = list(source.notes) if source else []
    classes = settle(arguments.positive, chunk, reading, [], warnings)
    negated = negated_models(arguments.lower_is_positive, origins, reading)
    warnings += confidence_notes(source, reading, found["outside"], negated)
    empty = Chunk(
        {
            key: each.take(slice(0)) if key.argument != "by" else each
            for key, each in chunk.columns.items()
        },
        origins,
    )
    outline = assembled(empty, reading, classes, negated, {})
    inputs = {
        name: each._replace(float32=not found["doubles"][Key(each.argument, name)])
        for name, each in inputs_of(chunk, reading, *classes).items()
    }
    outline = replace(
        outline, inputs=inputs, warnings=warnings, dropped=source.dropped if source else 0
    )
    stream = Stream(bins, {}, run, _Encoding(meanings, outline, reading), found["fingerprint"])
    if negated or any(key.argument == "probability_of" for key in origins):
        # The first pass could not know the positive class, and so which way these scores run.
        by_class = stream.total(partial(_oriented_sketches, bins=bins, seed=seed), outline)[0]
        order: Sequence[Any] = (0, 1)
    else:
        by_class = chunks.add_all({meanings[TRUTH][k]: s} for k, s in found["sketches"].items())
        order = classes.labels
    sketches = {
        key.name: [by_class[label][key.name] for label in order if label in by_class]
        for key in origins
        if key.argument == "scores"
    }
    return replace(outline, stream=replace(stream, sketches=sketches))


def _stand_in(seen: Mapping[Any, Seen], name: str, key: Key) -> tuple[Labels, Origin]:
    """A short column with the same labels, rare ones still rare, for the usual checks."""
    check_count(len(seen), Origin(name), MOST_LABELS[key.role])
    values = in_order(seen)
    most = max(1_000_000 // max(len(values), 1), 2)
    codes = np.arange(len(values), dtype=np.int32).repeat([min(seen[v].rows, most) for v in values])
    return Labels(codes, values), Origin(
        name, lambda at: seen[values[codes[at]]].place, counted=False
    )


def _meanings(raw: Labels, read: Labels) -> dict[Any, Any]:
    firsts = raw.codes.searchsorted(np.arange(len(raw.values)))
    return {
        value: read.values[code]
        for value, code in zip(raw.values, read.codes[firsts].tolist(), strict=True)
    }
