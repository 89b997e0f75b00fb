"""The validated rows that an evaluation works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.labels import Labels
from cutline._data.inputs import Inputs
from cutline._data.slicing import Slices
from cutline._types import Array, Label


class Model(NamedTuple):
    """One model's output. With two classes, `scores` is its score or else `predicted` is 0 or 1.

    With more, `predicted` indexes the labels, and `scores` has a row for each class, if any.
    One past the last label is no answer. With several labels, either has a row for each label.
    """

    scores: Array | None
    predicted: Array | None

    def take(self, rows: Array) -> "Model":
        return Model(_taken(self.scores, rows), _taken(self.predicted, rows))


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Complete rows of positive weight."""

    labels: tuple[Label, ...]
    positive: Label | None
    """None with more than two classes."""
    truth: Array
    """1 for a positive and 0 for a negative; with more classes, an index into `labels`.
    With several labels, it has a row of 0 and 1 for each."""
    models: dict[str, Model]
    weights: Array | None = None
    frequency: Array | None = None
    clusters: Array | None = None
    clustered_by_id: bool = False
    """Whether the clusters are those of an `id` that repeats."""
    costs: Array | None = None
    """What an error on each row would cost, where that varies."""
    review_costs: Array | None = None
    """What a review of each row would cost, where any cost varies."""
    inputs: dict[str, Inputs] = field(default_factory=dict)
    by: dict[str, Slices] = field(default_factory=dict)
    search: dict[str, Slices | Array] = field(default_factory=dict)
    """A column of measurements has NaN where one is missing."""
    runs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each model that has runs: what each run is called there, and among `models`."""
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
    def entrants(self) -> dict[str, list[str]]:
        """What is reported and ranked, each with its runs among `models`. Most have just one."""
        owners = {model: name for name, runs in self.runs.items() for model in runs.values()}
        entrants: dict[str, list[str]] = {}
        for model in self.models:
            entrants.setdefault(owners.get(model, model), []).append(model)
        return entrants

    def take(self, rows: Array) -> "Dataset":
        """Some of the rows, with what is needed to measure them."""
        clusters = _taken(self.clusters, rows)
        return replace(
            self,
            truth=self.truth.take(rows, axis=-1),
            models={name: model.take(rows) for name, model in self.models.items()},
            weights=_taken(self.weights, rows),
            frequency=_taken(self.frequency, rows),
            clusters=None if clusters is None else np.unique(clusters, return_inverse=True)[1],
            costs=_taken(self.costs, rows),
            review_costs=_taken(self.review_costs, rows),
            by={},
            search={name: column.take(rows) for name, column in self.search.items()},
            ids=None,
            positions=None,
        )

    def keeping(self, entrants: Sequence[str]) -> "Dataset":
        """With only these, in this order, and each one's runs next to each other."""
        models = {run: self.models[run] for name in entrants for run in self.entrants[name]}
        runs = {name: self.runs[name] for name in self.runs if name in entrants}
        return replace(self, models=models, runs=runs)


def _taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values.take(rows, axis=-1)


def combined_weights(*factors: Array | None) -> Array | None:
    """How much each row counts for, unless they all count for 1."""
    given = [factor for factor in factors if factor is not None]
    return np.prod(given, axis=0) if given else None
