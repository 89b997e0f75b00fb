"""The validated rows that an evaluation works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.labels import Labels
from cutline._data.slicing import Slices
from cutline._types import Array, Label

UNKNOWN = 2
"""In the truth of one of several labels, beside 0 and 1."""


class Output(NamedTuple):
    """One model's output. With two classes, `scores` is its score or else `predicted` is 0 or 1.

    With more, `predicted` indexes the labels, and `scores` has a row for each class, if any.
    One past the last label is no answer. With several labels, either has a row for each label.
    """

    scores: Array | None
    predicted: Array | None

    def take(self, rows: Array) -> "Output":
        return Output(_taken(self.scores, rows), _taken(self.predicted, rows))


Renamings = tuple[tuple[Label | None, Label | None], ...]


class Inputs(NamedTuple):
    """Where a model's values were read from, so that a saved decision can read them again."""

    argument: str
    columns: Mapping[Label | None, str] | None
    """By class or label, or under None if there is just one. None if they have no names."""
    float32: bool
    probability_of: str | None
    model_column: str | None
    recode: Renamings
    """Of its predicted labels."""
    truth: str | None
    truth_recode: Renamings
    negative: Label | None
    """With several labels, the value that means no."""


class Calibration(NamedTuple):
    """From a model's scores to probabilities: a line, or for many classes a temperature."""

    intercept: Any = None
    slope: Any = None
    temperature: Any = None
    least: float | None = None
    """If the scores are probabilities, whose logs are then taken: how near they get to 0 and 1."""
    negated: bool = False
    """Whether the scores are positive when low."""


class Verdicts(NamedTuple):
    """A judge's, on every row."""

    label: Array
    """Coded as the truth is, or 1 for a right answer. 0 where it gave none."""
    given: Array
    probability: Array | None = None


class Labelling(NamedTuple):
    """How the labelled rows were drawn from more."""

    pool: "Rows"
    """The rows, labelled or not, as any judge has them."""
    labelled: Array
    stratum: Array
    """These two have a place for each row of the pool."""
    unlabelled: Array
    """By stratum: the share of its cases that have no label."""
    whole: bool
    """Whether the pool is all the cases, so that any part of it has a known size."""
    survey: bool
    """Whether the user's weights give the strata's sizes."""
    verdicts: Mapping[str, Verdicts]
    """By run, if there is a judge."""
    rows: int
    """In the table."""


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Complete rows of positive weight."""

    labels: tuple[Label, ...]
    positive: Label | None
    """None with more than two classes."""
    truth: Array
    """1 for a positive and 0 for a negative; with more classes, an index into `labels`.
    With several labels, it has a row of 0 and 1 for each."""
    outputs: dict[str, Output]
    """Each run's."""
    weights: Array | None = None
    frequency: Array | None = None
    clusters: Array | None = None
    clustered_by_id: bool = False
    """Whether the clusters are those of an `id` that repeats."""
    strata: Slices | None = None
    labelling: Labelling | None = None
    """With strata or a judge. The rows here are then the labelled ones."""
    implied: Mapping[str, str] = field(default_factory=dict)
    """The options that the table's own columns gave."""
    costs: Array | None = None
    """What an error on each row would cost, where that varies."""
    review_costs: Array | None = None
    """What a review of each row would cost, where any cost varies."""
    abstaining: bool = False
    """Whether the outputs are answers with a confidence, even of two classes."""
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    """The updates that `outputs` have had."""
    held_out: Mapping[str, Output] = field(default_factory=dict)
    """For updates fitted to these rows: each row's probabilities from the update without it."""
    uncalibrated: Mapping[str, Output] = field(default_factory=dict)
    """Their outputs as they came, if those were probabilities."""
    inputs: dict[str, Inputs] = field(default_factory=dict)
    by: dict[str, Slices] = field(default_factory=dict)
    search: dict[str, Slices | Array] = field(default_factory=dict)
    """A column of measurements has NaN where one is missing."""
    runs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each model that has runs: what each run is called there, and among `outputs`."""
    ids: Labels | None = None
    positions: Array | None = None
    """Each row's in the input, if any were left out."""
    negated: frozenset[str] = frozenset()
    """The models that are positive when low. Their scores here are minus the user's."""
    answered: dict[str, float] = field(default_factory=dict)
    """The share of rows with a usable prediction, for the models where it is under 1."""
    dropped: int = 0
    warnings: list[str] = field(default_factory=list)
    stream: Any = None
    """Under bins, the `Stream` that holds the rows. The arrays here are then empty."""

    @cached_property
    def models(self) -> dict[str, list[str]]:
        """What is reported and ranked: each model's name, and its runs. Most have just one."""
        owners = {run: name for name, runs in self.runs.items() for run in runs.values()}
        models: dict[str, list[str]] = {}
        for run in self.outputs:
            models.setdefault(owners.get(run, run), []).append(run)
        return models

    def take(self, rows: Array) -> "Rows":
        """Some of the rows, with what is needed to measure them."""
        clusters = _taken(self.clusters, rows)
        return replace(
            self,
            truth=self.truth.take(rows, axis=-1),
            outputs={name: model.take(rows) for name, model in self.outputs.items()},
            held_out={name: model.take(rows) for name, model in self.held_out.items()},
            uncalibrated={},
            weights=_taken(self.weights, rows),
            frequency=_taken(self.frequency, rows),
            clusters=None if clusters is None else np.unique(clusters, return_inverse=True)[1],
            costs=_taken(self.costs, rows),
            review_costs=_taken(self.review_costs, rows),
            strata=None,
            labelling=None,
            by={},
            search={name: column.take(rows) for name, column in self.search.items()},
            ids=None,
            positions=None,
        )

    def keeping(self, models: Sequence[str]) -> "Rows":
        """With only these, in this order, and each one's runs next to each other."""
        outputs = {run: self.outputs[run] for name in models for run in self.models[name]}
        runs = {name: self.runs[name] for name in self.runs if name in models}
        return replace(self, outputs=outputs, runs=runs)


def _taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values.take(rows, axis=-1)


def combined_weights(*factors: Array | None) -> Array | None:
    """How much each row counts for, unless they all count for 1."""
    given = [factor for factor in factors if factor is not None]
    return np.prod(given, axis=0) if given else None
