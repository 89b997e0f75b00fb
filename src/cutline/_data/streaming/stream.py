"""Reading in passes. The first settles the schema and sketches the scores; later ones count."""

import zlib
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, check_count, in_order, tidy
from cutline._columns.limits import MAX_BINS
from cutline._columns.numbers import as_whole
from cutline._columns.sources import Source
from cutline._columns.text import MOST_LABELS
from cutline._data.assembly import Schema, row_weights, schema_of, with_notes
from cutline._data.checking.dropping import Tally, keep_usable_rows, with_dropped
from cutline._data.columns import ID, TRUTH, Chunk, Key
from cutline._data.conflicts import SEVERAL_LABELS, STREAM, check_conflicts
from cutline._data.reading import Reading
from cutline._data.rows import Rows, combined_weights
from cutline._data.spec import Spec
from cutline._data.streaming import chunks
from cutline._data.streaming.sketch import Sketch
from cutline._errors import InputError
from cutline._kernels import bin_loops
from cutline._kernels.counting import tally
from cutline._kernels.threads import workers
from cutline._types import Array

Meanings = dict[Key, dict[Any, Any]]
"""For each column of labels, what each value stands for. Only all the rows together can tell."""
# More true labels than this are an error, or are yet to be recoded as two.
_MOST_SKETCHED = 16
# One thread reads, and cannot keep more than these busy. Each holds a chunk.
_MOST_THREADS = 4
_CHANGED = (
    "The data changed between two passes over them. Wait until a file is fully written; cache "
    "or save a frame whose rows are random."
)


@dataclass(frozen=True)
class Stream:
    """Rows that have been surveyed, and can be gone over again."""

    bins: int
    sketches: dict[str, list[Sketch]]
    """For each model with scores, a sketch of them in each class that has rows."""
    _run: Callable[[chunks.Task], Any]
    _visit: Callable[..., Tally]
    _fingerprint: int

    def total(self, task: Callable[[Rows], Any], data: Rows) -> tuple[Any, Rows]:
        """The sum of the task's results over all chunks, and the data with the pass's counts."""
        sums = self._run(partial(self._visit, task=task)) or {}
        if (sums.get("fingerprint", 0) - self._fingerprint) % (1 << 64):
            raise InputError(_CHANGED)
        if "result" not in sums:
            raise InputError("There are no rows left to evaluate.")
        answered = {name: 1 - gaps / sums["weight"] for name, gaps in sums["unanswered"].items()}
        return sums["result"], with_dropped(replace(data, answered=answered), sums["tally"])


def streamed(source: Source | None, spec: Spec) -> Rows:
    """A dataset of no rows, which has their schema and their `stream`."""
    bins = as_whole(spec.bins, "bins", 2, MAX_BINS)
    seed = as_whole(spec.seed, "seed", 0, 2**64)
    reading = Reading.of(source, spec)
    check_conflicts(spec, {STREAM: True, SEVERAL_LABELS: TRUTH not in reading.wanted})
    run, textual = chunks.runner(source, reading)
    if not (source and source.distributed):
        run = partial(_overlapped, run)
    survey = run(partial(_survey, reading=reading, bins=bins, seed=seed))
    if not survey or not survey["labels"][TRUTH]:
        raise InputError(f"{source.title if source else 'The data'} has no rows to evaluate.")
    summary, meanings = _summary(survey, reading, textual)
    schema = schema_of(source, summary, reading, spec)
    no_rows = {key: column.take(slice(0)) for key, column in summary.columns.items()}
    data = with_notes(schema.rows(Chunk(no_rows, summary.origins)), source)
    visit = partial(_visit, reading=reading, meanings=meanings, schema=schema)
    stream = Stream(bins, {}, run, visit, survey["fingerprint"])
    scored = [key.model for key in summary.keys_for("scores")]
    oriented = schema.negated or summary.keys_for("probability_of")
    if scored and (oriented or len(meanings[TRUTH]) > _MOST_SKETCHED):
        # The first pass could not know the classes, and so which way these scores run.
        by_class = stream.total(partial(_oriented_sketches, bins=bins, seed=seed), data)[0]
    else:
        raw = survey["sketches"].items()
        by_class = chunks.add_all({meanings[TRUTH][label]: of_label} for label, of_label in raw)
    sketches = {name: [by_class[c][name] for c in by_class if c is not None] for name in scored}
    return replace(data, stream=replace(stream, sketches=sketches))


def _overlapped(run: Callable[[chunks.Task], Any], task: chunks.Task) -> Any:
    """A pass that reads on while other threads work. Results are still added in their order."""
    threads, started = min(workers(), _MOST_THREADS), deque[Future[Any]]()

    def start(chunk: Chunk) -> Any:
        started.append(pool.submit(copy_context().run, task, chunk))
        return started.popleft().result() if len(started) == threads else None

    with ThreadPoolExecutor(threads) as pool:
        return chunks.add_all([run(start), *map(Future.result, started)])


def _survey(chunk: Chunk, reading: Reading, bins: int, seed: int) -> Tally:
    """A chunk in the first pass: how often each label occurs and where first, and the scores."""
    columns, origins = usable = _copied(chunk)
    keep_usable_rows(usable, reading)
    labels = {}
    for key, column in columns.items():
        if isinstance(column, Labels):
            counts = tally(column.codes, None, len(column.values)).tolist()
            firsts = bin_loops.first_rows(column.codes, len(column.values))
            labels[key] = {
                label: {"rows": int(rows), "place": origins[key].place(first)}
                for label, rows, first in zip(column.values, counts, firsts.tolist(), strict=True)
            }
    scores = {key.model: columns[key].values for key in usable.keys_for("scores")}
    return {
        "fingerprint": _fingerprint(chunk),
        "names": {key: origin.name for key, origin in origins.items()},
        "labels": labels,
        "extremes": {name: [s.min(), s.max()] for name, s in scores.items() if len(s)},
        "sketches": _sketches(columns[TRUTH], scores, row_weights(usable), bins, seed),
    }


def _summary(survey: Tally, reading: Reading, textual: bool) -> tuple[Chunk, Meanings]:
    """Short columns for the usual checks: the same labels, and the same range of scores."""
    summary, raw = Chunk({}, {}), {}
    for key, name in survey["names"].items():
        if key in survey["labels"]:
            raw[key], summary.origins[key] = _shortened(survey["labels"][key], name, key)
        else:
            summary.origins[key] = Origin(name)
            summary.columns[key] = Column(np.array(survey["extremes"].get(key.model, [])))
    meanings = {}
    for key, column in (reading.meant(raw, textual=True) if textual else raw).items():
        firsts = column.codes[raw[key].codes.searchsorted(np.arange(len(raw[key].values)))]
        meanings[key] = dict(zip(raw[key].values, (column.values[k] for k in firsts), strict=True))
        # Only now is it known which words and recoded labels are missing.
        alone = Chunk({key: column}, {key: summary.origins[key]})
        keep_usable_rows(alone, reading)
        summary.columns[key], summary.origins[key] = alone.columns[key], alone.origins[key]
    return Chunk({key: summary.columns[key] for key in summary.origins}, summary.origins), meanings


def _shortened(seen: Tally, name: str, key: Key) -> tuple[Labels, Origin]:
    """A column with these labels, in which the rare ones are still rare."""
    check_count(len(seen), Origin(name), MOST_LABELS[key.role])
    values = in_order(seen)
    most = max(1_000_000 // max(len(values), 1), 2)
    repeats = [min(seen[value]["rows"], most) for value in values]
    codes = np.arange(len(values), dtype=np.int32).repeat(repeats)
    origin = Origin(name, lambda at: seen[values[codes[at]]]["place"], counted=False)
    return Labels(codes, values), origin


def _visit(
    chunk: Chunk, reading: Reading, meanings: Meanings, schema: Schema, task: Callable[..., Any]
) -> Tally:
    """A chunk in a later pass: the task's result, and what is counted of its rows."""
    columns, _ = usable = _copied(chunk)
    for key, meaning in meanings.items():
        columns[key] = tidy(columns[key].codes, [meaning.get(v, v) for v in columns[key].values])
    sums = {"fingerprint": _fingerprint(chunk), "tally": keep_usable_rows(usable, reading)}
    if any(set(columns[key].values).difference(meanings[key].values()) for key in meanings):
        raise InputError(_CHANGED)
    if not usable.rows:
        return sums
    data, weights = schema.rows(usable), row_weights(usable)
    weight = usable.rows if weights is None else float(weights.sum())
    unanswered = {name: (1 - share) * weight for name, share in data.answered.items()}
    return sums | {"result": task(data), "weight": weight, "unanswered": unanswered}


def _fingerprint(chunk: Chunk) -> int:
    """A sum over the rows, modulo 2⁶⁴, so that their order and the chunks do not matter."""
    hashes = np.zeros(chunk.rows, np.uint64)
    for column in chunk.columns.values():
        if isinstance(column, Labels):
            names = [zlib.crc32(ascii(value).encode()) for value in column.values]
            bin_loops.mix_labels(column.codes, np.array(names, np.uint64), hashes)
        else:
            bin_loops.mix_numbers(column.floats().astype(np.float64, copy=False), hashes)
    return int(hashes.sum())


def _copied(chunk: Chunk) -> Chunk:
    """To change in place. A stream keeps no rows, and so has no use for their ids."""
    columns = {key: column for key, column in chunk.columns.items() if key != ID}
    return Chunk(columns, {key: chunk.origins[key] for key in columns})


def _sketches(
    truth: Labels, scores: Mapping[str, Array], weights: Array | None, bins: int, seed: int
) -> dict[Any, dict[str, Sketch]]:
    """By class and model."""
    sketches: dict[Any, dict[str, Sketch]] = {}
    for code, label in enumerate(truth.values if len(truth.values) <= _MOST_SKETCHED else ()):
        rows = np.flatnonzero(truth.codes == code)
        held = None if weights is None else weights[rows]
        sketches[label] = {n: Sketch.of(s[rows], held, bins, seed) for n, s in scores.items()}
    return sketches


def _oriented_sketches(data: Rows, bins: int, seed: int) -> dict[Any, dict[str, Sketch]]:
    scores = {name: scores for name, (scores, _) in data.outputs.items() if scores is not None}
    weights = combined_weights(data.weights, data.frequency)
    return _sketches(Labels(data.truth, (0, 1)), scores, weights, bins, seed)
