"""`cutline.sample`."""

# `flag` gives a field, and so no default that instances would share.
# ruff: noqa: RUF009

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from cutline._analysis.sampling import Chosen, Outputs, Queue, Stratifier, chosen, queued, tickets
from cutline._columns.arrays import Origin, as_column
from cutline._columns.labels import Labels
from cutline._columns.numbers import as_number, as_whole
from cutline._columns.sources import Source
from cutline._columns.text import folded, read_label
from cutline._data.checking.dropping import keep_usable_rows
from cutline._data.checking.output import negated_models
from cutline._data.columns import STRATUM, WEIGHT, Chunk, Key, as_list
from cutline._data.opening import kept_to, open_source
from cutline._data.reading import Reading
from cutline._data.spec import CHOICE, Flag, Spec, flag, like, taking
from cutline._data.streaming.chunks import local_chunks
from cutline._data.where import Where
from cutline._errors import InputError, option, quoted, suggestion
from cutline._inference.contrast import joined
from cutline._types import Array

_MOST_BUDGET = 1_000_000
# The strata are made from about this many of the pool's values.
_PART_CELLS, _PART_ROWS = 4_000_000, 250_000


@dataclass(frozen=True, kw_only=True)
class SampleSpec:
    data: Any = field(
        default=None, kw_only=False, metadata={Flag: Flag("The pool: a file's path, or a table.")}
    )
    budget: int | None = flag("How many rows to label.", "N")
    scores: Any = like("scores")
    predictions: Any = like("predictions")
    probabilities: Any = like("probabilities")
    lower_is_positive: Any = like("lower_is_positive")
    judge: Any = flag("A stand-in for the truth on every row.")
    by: Any = flag("Columns each of whose slices is to get labels.", many=True)
    id: str | None = flag(
        "Names each case. The result then has that column too.",
        cli="Write only this column and the sample's two, so that a labeller sees no output.",
    )
    where: Any = like("where")
    missing: Literal["error", "drop", "wrong"] = like("missing")
    header: bool = like("header")
    sheet: str | None = like("sheet")
    encoding: str | None = like("encoding")
    seed: int = flag(
        "With the same seed, a larger budget keeps the rows of a smaller.", "N", default=0
    )
    threshold: float | Mapping[Any, Any] | None = flag(
        "The threshold in use, or one for each model. Without it, one is guessed.",
        "X",
        CHOICE,
        many=True,
        cli="The threshold in use: 0.5 for all, or forest=0.3. Without it, one is guessed.",
    )

    @property
    def reading(self) -> Spec:
        own = "budget", "id", "threshold"
        return Spec(**{name: value for name, value in vars(self).items() if name not in own})


@taking(SampleSpec)
def sample(options: SampleSpec) -> dict[str, Array]:
    """Choose which rows of a pool to label, so that the labels say the most about the models.

    It gives each chosen `row`'s position from 0, its `cutline_stratum` and its `cutline_weight`.
    Keep those two beside the labels, and `evaluate` and `gate` use them.

    >>> import cutline, numpy
    >>> pool = {"forest": numpy.linspace(0, 1, 10_000)}
    >>> chosen = cutline.sample(pool, scores="forest", threshold=0.9, budget=200)
    >>> len(chosen["row"]), round(chosen["cutline_weight"].sum())
    (200, 10000)
    """
    # Opened once, since a cursor can be read no more often.
    whole = open_source(options.data, replace(options.reading, where=None))
    kept, source = None, whole
    for name in ("id", "where"):
        if whole is None and as_list(getattr(options, name)):
            raise InputError(f"{option(name)} names a column, but there is no data.")
    if whole is not None and as_list(options.where):
        kept = np.flatnonzero(Where(options.where, whole)(whole))
        source = kept_to(whole, options.where)
    ids = [source.find(options.id)] if source and options.id is not None else []
    rows = drawn(source, options)
    positions = rows.row if kept is None else kept[rows.row]
    columns = {"row": positions, STRATUM: rows.stratum, WEIGHT: rows.weight}
    return columns | {name: ids_of(source, name, rows.row) for name in ids}


def ids_of(source: Any, name: str, rows: Array) -> Array:
    if hasattr(source, "rows_at"):
        ids = np.array(source.rows_at(rows, [name])[0].to_pylist(), object)
    else:
        ids = as_column(source.fetch([(name, "ids")])[0][0], Origin(name)).values[rows]
    if len(set(ids.tolist())) < len(ids):
        raise InputError(
            f"The column {quoted(name)} repeats a value, so a label could not find its row again. "
            f"Give {option('id')} a column that names each row."
        )
    return ids


def drawn(source: Source | None, options: SampleSpec) -> Chosen:
    """In two passes, which hold only a chunk, a random part and the rows that are first in line."""
    if options.budget is None:
        raise InputError(f"Say how many rows to label, as in {option('budget', 500)}.")
    budget = as_whole(options.budget, option("budget"), 1, _MOST_BUDGET)
    seed, pool = as_whole(options.seed, "seed", 0, 2**64), _Pool(source, options)
    stratifier = Stratifier(pool.random_part(seed), pool.thresholds(), bool(options.by))
    queues: dict[int, Queue] = {}
    for positions, outputs in pool.parts():
        queued(queues, stratifier(outputs), positions, seed, budget)
    return chosen(queues, budget, seed)


class _Pool:
    def __init__(self, source: Source | None, options: SampleSpec):
        self._source, self._options = source, options
        self._reading = Reading.of(source, options.reading)
        self._scored = [key for key in self._reading.wanted if key.argument == "scores"]
        asked = Chunk(self._reading.wanted, {})
        self._negated = negated_models(options.lower_is_positive, asked, self._reading)
        self._numbers: dict[Any, dict[Any, int]] = {"classes": {}, "slices": {}}

    def thresholds(self) -> list[float | None]:
        given, names = self._options.threshold, [key.name for key in self._scored]
        by_name = dict(given) if isinstance(given, Mapping) else {None: given}
        if given is not None and not names:
            raise InputError(f"{option('threshold')} is for scores, but none are given.")
        for name in by_name.keys() - {None, *names}:
            fix = suggestion(name, names)
            raise InputError(f"threshold names {quoted(name)}, which has no scores. {fix}")
        values = ((name, by_name.get(name, by_name.get(None))) for name in names)
        return [x if x is None else self._sign(n) * as_number(x, "threshold") for n, x in values]

    def _sign(self, name: str) -> float:
        return -1.0 if name in self._negated else 1.0

    def random_part(self, seed: int) -> Outputs:
        most = min(_PART_CELLS // len(self._reading.wanted), _PART_ROWS)
        parts: list[Outputs] = []
        drawn, last = np.zeros(0, np.uint64), np.uint64(2**64 - 1)
        for positions, outputs in self.parts():
            # Once there are enough, few rows of a chunk can still get in.
            early = (own := tickets(positions, seed, 2)) <= last
            parts.append(Outputs(*(column[..., early] for column in outputs)))
            if len(drawn := np.append(drawn, own[early])) > most:
                last = np.partition(drawn, most - 1)[most - 1]
                first = drawn <= last
                parts = [Outputs(*(column[..., first] for column in joined(parts)))]
                drawn = drawn[first]
        if not len(drawn):
            raise InputError("The pool has no rows to choose from.")
        return joined(parts)

    def parts(self) -> Iterator[tuple[Array, Outputs]]:
        start = 0
        most = _PART_CELLS // 4 // len(self._reading.wanted)
        for chunk in local_chunks(self._source, self._reading, most):
            rows = chunk.rows
            keep_usable_rows(chunk, self._reading)
            kept = chunk.numbers("positions")
            if chunk.rows:
                yield start + (np.arange(rows) if kept is None else kept), self._outputs(chunk)
            start += rows

    def _outputs(self, chunk: Chunk) -> Outputs:
        columns, rows = chunk.columns, chunk.rows
        scores = [self._sign(key.name) * columns[key].values.astype(float) for key in self._scored]
        answers = [self._numbered(columns[key]) for key in chunk.keys_for("predictions")]
        confidence = []
        for name in dict.fromkeys(key.name for key in chunk.keys_for("probabilities")):
            likeliest, highest = self._likeliest(chunk, "probabilities", name)
            answers.append(likeliest)
            confidence.append(highest)
        judge = slices = np.zeros(rows, np.intp)
        if Key("judge") in columns:
            judge = self._numbered(columns[Key("judge")])
        elif Key("judge_probabilities") in columns:
            judge = (columns[Key("judge_probabilities")].floats() >= 0.5).astype(np.intp)
        elif chunk.keys_for("judge_probabilities"):
            judge = self._likeliest(chunk, "judge_probabilities", "")[0]
        for key in chunk.keys_for("by"):
            # Each pair of the slice so far and this column's value is a new slice.
            values = columns[key].values
            pairs, codes = np.unique(slices * len(values) + columns[key].codes, return_inverse=True)
            before, own = np.divmod(pairs, len(values))
            names = tuple((key.name, k, values[j]) for k, j in zip(before, own, strict=True))
            slices = self._numbered(Labels(codes, names), "slices")
        return Outputs(
            np.reshape(scores, (-1, rows)),
            np.array(answers, np.intp).reshape(-1, rows),
            np.reshape(confidence, (-1, rows)),
            judge,
            slices,
        )

    def _likeliest(self, chunk: Chunk, argument: str, name: str) -> tuple[Array, Array]:
        keys = [key for key in chunk.keys_for(argument) if key.name == name]
        matrix = np.array([chunk.columns[key].floats() for key in keys])
        labels = Labels(matrix.argmax(axis=0), tuple(key.label for key in keys))
        return self._numbered(labels), matrix.max(axis=0)

    def _numbered(self, column: Labels, kind: str = "classes") -> Array:
        """The same in every chunk, however a file spells a number."""
        known = self._numbers[kind]
        values = (read_label(folded(v)) if isinstance(v, str) else v for v in column.values)
        return np.array([known.setdefault(value, len(known)) for value in values])[column.codes]
