"""The validated rows that an evaluation works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.labels import Labels
from cutline._data.inputs import Inputs
from cutline._data.runs import Panels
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
        return Model(*(None if each is None else each.take(rows, axis=-1) for each in self))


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
    runs: Panels = field(default_factory=dict)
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
    """Under bins, the `Stream` that holds the rows."""

    @cached_property
    def entrants(self) -> dict[str, list[str]]:
        """What is reported and ranked, each with its runs among `models`. Most have just one."""
        panel = {model: name for name, runs in self.runs.items() for model in runs.values()}
        found: dict[str, list[str]] = {}
        for model in self.models:
            found.setdefault(panel.get(model, model), []).append(model)
        return found

    def take(self, rows: Array) -> "Dataset":
        """Some of the rows, with what is needed to measure them."""
        weights, frequency, clusters = (
            None if each is None else each[rows]
            for each in (self.weights, self.frequency, self.clusters)
        )
        return replace(
            self,
            truth=self.truth.take(rows, axis=-1),
            models={name: model.take(rows) for name, model in self.models.items()},
            weights=weights,
            frequency=frequency,
            clusters=None if clusters is None else np.unique(clusters, return_inverse=True)[1],
            costs=None if self.costs is None else self.costs[rows],
            review_costs=None if self.review_costs is None else self.review_costs[rows],
            by={},
            search={name: column.take(rows) for name, column in self.search.items()},
            ids=None,
            positions=None,
        )

    def keeping(self, entrants: Sequence[str]) -> "Dataset":
        """With only these, in this order, and each one's runs next to each other."""
        models = {run: self.models[run] for name in entrants for run in self.entrants[name]}
        runs = {name: each for name, each in self.runs.items() if name in entrants}
        return replace(self, models=models, runs=runs)


def combined_weights(*factors: Array | None) -> Array | None:
    """How much each row counts for, unless they all count for 1."""
    given = [each for each in factors if each is not None]
    return np.prod(given, axis=0) if given else None
