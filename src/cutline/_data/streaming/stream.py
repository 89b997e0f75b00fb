"""Reading in passes. The first settles the schema and sketches the scores; later ones count."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial, reduce
from threading import Semaphore
from typing import Any

import numpy as np

from cutline._columns.arrays import Column, Origin
from cutline._columns.labels import Labels, check_count, in_order, tidy
from cutline._columns.limits import MAX_BINS, check_limit
from cutline._columns.numbers import as_whole
from cutline._columns.sources import Source
from cutline._columns.text import MOST_LABELS
from cutline._data.assembly import Schema, row_weights, with_notes
from cutline._data.checking.classes import check_probabilities
from cutline._data.checking.dropping import Tally, keep_usable_rows, with_dropped
from cutline._data.checking.misread import class_order
from cutline._data.columns import ID, TRUTH, Chunk, Key
from cutline._data.conflicts import (
    BINNED_CLASSES,
    BOOTSTRAP,
    SEVERAL_LABELS,
    STREAM,
    check_conflicts,
)
from cutline._data.reading import Reading
from cutline._data.rows import Output, Rows, combined_weights
from cutline._data.spec import Spec
from cutline._data.streaming import chunks
from cutline._data.streaming.sketch import Sketch
from cutline._errors import InputError
from cutline._kernels import bin_loops
from cutline._kernels.counting import dense_table, tally
from cutline._kernels.threads import workers
from cutline._types import Array

Meanings = dict[Key, dict[Any, Any]]
"""For each column of labels, what each value stands for. Only all the rows together can tell."""
View = int | None
"""The class, among many, that is counted against the rest; or None for the rows as they are."""
Tasks = Mapping[View, Callable[[Rows], Any]]
# Many classes share the bins, but each keeps this many.
_FEWEST_BINS, _MOST_CLASSES = 1024, 1000
# More true labels than this are an error, or are yet to be recoded as two.
_MOST_SKETCHED = 16
# One thread reads, and cannot keep more than these busy. There are two chunks for each.
_MOST_THREADS = 4
_CHANGED = (
    "The data changed between two passes over them. Wait until a file is fully written; cache "
    "or save a frame whose rows are random."
)


@dataclass(frozen=True)
class Stream:
    """Rows that have been surveyed, and can be gone over again."""

    bins: int
    """For each view."""
    sketches: dict[View, dict[str, list[Sketch]]]
    """For each view and model with scores, a sketch of them on each side that has rows."""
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


def in_view(data: Rows, view: View) -> Rows:
    """Probabilities of many classes are predicted labels, and a score for each class."""
    outputs = data.outputs.items()
    if view is not None:
        scored = {name: Output(x[view], None) for name, (x, _) in outputs if x is not None}
        truth = (data.truth == view).view(np.uint8)
        return replace(data, labels=(0, 1), positive=1, truth=truth, outputs=scored)
    if data.positive is None:
        return replace(data, outputs={name: Output(None, said) for name, (_, said) in outputs})
    return data


def by_view(data: Rows, tasks: Tasks) -> dict[View, Any]:
    return {view: task(in_view(data, view)) for view, task in tasks.items()}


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
    schema = Schema(source, summary, reading, spec)
    no_rows = {key: column.take(slice(0)) for key, column in summary.columns.items()}
    data = with_notes(schema.rows(Chunk(no_rows, summary.origins)), source)
    # The fingerprint shows that later passes have the same rows, so whole ones need no new check.
    gaps = survey["dropped"] or any(None in meaning.values() for meaning in meanings.values())
    checking = reading if gaps or summary.keys_for("weights", "frequency") else None
    visit = partial(_visit, reading=checking, meanings=meanings, schema=schema)
    stream = Stream(bins, {}, run, visit, survey["fingerprint"])
    if data.positive is None and summary.keys_for("probabilities"):
        check_conflicts(spec, {BINNED_CLASSES: True, BOOTSTRAP: spec.interval == "bootstrap"})
        return _by_class(data, stream, schema, reading, seed)
    scored = [name for name, output in data.outputs.items() if output.scores is not None]
    oriented = schema.negated or summary.keys_for("probability_of", "probabilities")
    if scored and (oriented or len(meanings[TRUTH]) > _MOST_SKETCHED):
        # The first pass could not know the classes, and so which way these scores run.
        sides = stream.total(partial(_oriented_sketches, bins=bins, seed=seed), data)[0]
    else:
        raw = survey["sketches"].items()
        sides = chunks.add_all({meanings[TRUTH][label]: of_label} for label, of_label in raw)
    return replace(data, stream=replace(stream, sketches={None: _by_model(sides, scored)}))


def _by_model(sides: Tally, names: list[str]) -> dict[str, list[Sketch]]:
    return {name: [sides[k][name] for k in sides if k is not None] for name in names}


def _by_class(data: Rows, stream: Stream, schema: Schema, reading: Reading, seed: int) -> Rows:
    """With a stream that has a view for each class."""
    classes, fix = len(data.labels), "Give the most probable class as predictions."
    check_limit(classes, _MOST_CLASSES, "With bins, there are probabilities of {} classes", fix)
    bins = max(stream.bins // classes, min(stream.bins, _FEWEST_BINS))
    tasks: dict[View, Any] = {None: _confusions}
    tasks |= dict.fromkeys(range(classes), partial(_oriented_sketches, bins=bins, seed=seed))
    found = stream.total(partial(by_view, tasks=tasks), data)[0]
    scored = [name for name, output in data.outputs.items() if output.scores is not None]
    notes = [
        note
        for name in scored
        for note in _order_notes(found[None][name], schema.models[name], data, reading)
    ]
    sketches = {view: {} if view is None else _by_model(found[view], scored) for view in tasks}
    stream = replace(stream, bins=bins, sketches=sketches)
    return replace(data, stream=stream, warnings=[*data.warnings, *notes])


def _confusions(data: Rows) -> dict[str, Array]:
    shape = len(data.labels), len(data.labels) + 1
    answers = {name: np.asarray(output.predicted) for name, output in data.outputs.items()}
    return {name: dense_table(data.truth, said, None, shape) for name, said in answers.items()}


def _order_notes(
    table: Array, columns: Mapping[Key, Any], data: Rows, reading: Reading
) -> Iterator[str]:
    """The usual check of the columns' order, on a few rows that have this confusion matrix."""
    repeats = np.rint(table * min(20_000 / table.sum(), 1)).astype(np.intp)
    true, said = np.divmod(
        np.arange(table.size, dtype=np.int32).repeat(repeats.flat), table.shape[1]
    )
    highest = {key: Column(said == data.labels.index(label)) for key, label in columns.items()}
    return class_order(Chunk({TRUTH: Labels(true, data.labels), **highest}, {}), columns, reading)


def _overlapped(run: Callable[[chunks.Task], Any], task: chunks.Task) -> Any:
    """A pass that reads on while other threads work. Results are still added in their order."""
    threads, started = min(workers(), _MOST_THREADS), deque[Future[Any]]()
    # The thread that reads takes a core too, and lends it while it waits.
    cores = Semaphore(threads - 1)

    def work(chunk: Chunk) -> Any:
        with cores:
            return task(chunk)

    def start(chunk: Chunk) -> Any:
        started.append(pool.submit(copy_context().run, work, chunk))
        if len(started) < 2 * threads:
            return None
        if not started[0].done():
            cores.release()
            wait([started[0]])
            cores.acquire()
        return started.popleft().result()

    with ThreadPoolExecutor(threads) as pool:
        try:
            total = run(start)
        finally:
            cores.release()
        return chunks.add_all([total, *map(Future.result, started)])


def _survey(chunk: Chunk, reading: Reading, bins: int, seed: int) -> Tally:
    """A chunk in the first pass: how often each label occurs and where first, and the scores."""
    columns, origins = usable = _copied(chunk)
    dropped = keep_usable_rows(usable, reading)["dropped"]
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
        "dropped": dropped,
        "keys": {frozenset(columns): 1},
        "names": {key: origin.name for key, origin in origins.items()},
        "labels": labels,
        "extremes": _extremes(usable, reading) if usable.rows else {},
        "sketches": _sketches(columns[TRUTH], scores, row_weights(usable), bins, seed),
    }


def _extremes(chunk: Chunk, reading: Reading) -> dict[Key, list[Any]]:
    """Each model's lowest and highest score, or its rows with those sums of probabilities."""
    probabilities = chunk.keys_for("probabilities")
    # In the summary, a bad value would have lost its place.
    check_probabilities(chunk, (k for k in probabilities if reading.class_of(k) is not None))
    scores = {key: chunk.columns[key].values for key in chunk.keys_for("scores")}
    extremes = {key: [values.min(), values.max()] for key, values in scores.items()}
    models: dict[str, dict[Key, Array]] = {}
    for key in probabilities:
        models.setdefault(key.model, {})[key] = chunk.columns[key].values
    for columns in models.values():
        total = reduce(np.add, columns.values())
        rows = [total.argmin(), total.argmax()]
        extremes |= {key: list(values[rows]) for key, values in columns.items()}
    return extremes


def _summary(survey: Tally, reading: Reading, textual: bool) -> tuple[Chunk, Meanings]:
    """Short columns for the usual checks: the same labels, and the same range of scores."""
    if len(survey["keys"]) > 1:
        first, second, *_ = survey["keys"]
        name = survey["names"][min(first ^ second, key=str)]
        raise InputError(f"{name} has other classes in some rows. Give every row the same ones.")
    summary, raw = Chunk({}, {}), {}
    for key, name in survey["names"].items():
        if key in survey["labels"]:
            raw[key], summary.origins[key] = _shortened(survey["labels"][key], name, key)
        else:
            summary.origins[key] = Origin(name, counted=False)
            summary.columns[key] = Column(np.array(survey["extremes"].get(key, [])))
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
    chunk: Chunk,
    reading: Reading | None,
    meanings: Meanings,
    schema: Schema,
    task: Callable[..., Any],
) -> Tally:
    """A chunk in a later pass: the task's result, and what is counted of its rows."""
    columns, _ = usable = _copied(chunk)
    for key, meaning in meanings.items():
        columns[key] = tidy(columns[key].codes, [meaning.get(v, v) for v in columns[key].values])
    dropped = keep_usable_rows(usable, reading) if reading else {"dropped": 0}
    sums = {"fingerprint": _fingerprint(chunk), "tally": dropped}
    if any(key not in columns for model in schema.models.values() for key in model):
        raise InputError(_CHANGED)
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
    columns: list[tuple[Array, Array | None]] = []
    for column in chunk.columns.values():
        if isinstance(column, Labels):
            names = [zlib.crc32(ascii(value).encode()) for value in column.values]
            columns.append((np.ascontiguousarray(column.codes), np.array(names, np.uint64)))
        else:
            columns.append((np.ascontiguousarray(column.floats(), np.float64), None))
    return bin_loops.fingerprint(columns, chunk.rows)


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
        sketches[label] = {n: Sketch.of(s.take(rows), held, bins, seed) for n, s in scores.items()}
    return sketches


def _oriented_sketches(data: Rows, bins: int, seed: int) -> dict[Any, dict[str, Sketch]]:
    scores = {name: scores for name, (scores, _) in data.outputs.items() if scores is not None}
    weights = combined_weights(data.weights, data.frequency)
    return _sketches(Labels(data.truth, (0, 1)), scores, weights, bins, seed)
