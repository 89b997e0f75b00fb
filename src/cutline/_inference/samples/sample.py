"""Some entries, with their truth, design and outputs; and the groups of them that are measured."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from cutline._data.rows import Output, Rows
from cutline._data.slicing import Slices
from cutline._inference.contrast import joined
from cutline._inference.samples.design import ClassSizes, Design
from cutline._inference.samples.ranked import Ranked
from cutline._kernels.threads import in_turn
from cutline._tasks import task_of
from cutline._tasks.task import Task, View
from cutline._types import Array

Thresholds = Mapping[str, Sequence[Any]]
"""By model: each view's, or a band's two. Predicted labels have the threshold 1."""


@dataclass(frozen=True)
class Sample:
    task: Task
    design: Design
    outputs: Mapping[str, Output]
    tops: Mapping[str, Array] = field(default_factory=dict)
    """For a model whose scores are the lowest of their bins: the highest, from the top down."""
    amounts: Sequence[Array] = ()
    """What an error on one of each entry's rows costs, and what its review does."""
    designs: Mapping[str, Design] = field(default_factory=dict)
    """Under a judge, each model has strata of its own, and so its own weights."""
    held_out: Mapping[str, Output] = field(default_factory=dict)
    """For models that these entries recalibrated: what metrics of probabilities are to take."""

    @classmethod
    def of(cls, task: Task, design: Design, models: Mapping[str, Output]) -> "Sample":
        return cls(task, design.with_leverage(*task.classes), models)

    def take(self, entries: Array) -> "Sample":
        models = {name: model.take(entries) for name, model in self.outputs.items()}
        tops = {
            name: each[np.isin(self.ranked(name).levels.scores, np.asarray(models[name].scores))]
            for name, each in self.tops.items()
        }
        part = Sample.of(self.task.take(entries), self.design.take(entries), models)
        designs = {
            name: design.take(entries).with_leverage(*part.task.classes)
            for name, design in self.designs.items()
        }
        amounts = [amount[entries] for amount in self.amounts]
        held_out = {name: model.take(entries) for name, model in self.held_out.items()}
        return replace(part, tops=tops, amounts=amounts, designs=designs, held_out=held_out)

    @cached_property
    def cross_fitted(self) -> "Sample":
        outputs = {name: self.held_out.get(name, model) for name, model in self.outputs.items()}
        return replace(self, outputs=outputs, held_out={}) if self.held_out else self

    def of_model(self, name: str) -> "Sample":
        """With the design that this model is measured under."""
        return self._own[name] if self.designs else self

    @cached_property
    def _own(self) -> dict[str, "Sample"]:
        return {
            name: replace(self, design=self.designs[name], outputs={name: output}, designs={})
            for name, output in self.outputs.items()
        }

    def stacked(self, runs: Sequence[str]) -> "Sample":
        """The entries once for each of these runs, as one model with the first one's name."""
        entries = np.tile(np.arange(self.design.entries), len(runs))
        design = self.design.repeated(len(runs))
        scores = np.concatenate([np.asarray(self.outputs[run].scores) for run in runs], axis=-1)
        whole = Sample.of(self.task.take(entries), design, {runs[0]: Output(scores, None)})
        return replace(whole, amounts=[amount[entries] for amount in self.amounts])

    @cached_property
    def by_class(self) -> ClassSizes:
        return self.design.by_class(*self.task.classes)

    @cached_property
    def scored(self) -> list[str]:
        return [name for name, model in self.outputs.items() if model.scores is not None]

    def ranked(self, name: str, view: int = 0) -> Ranked:
        """Kept where it has a threshold. Other views are many, and are ranked one at a time."""
        own = self.of_model(name)
        return own._kept[name][view] if self.task.thresholded else own._rank(name, view)

    def _rank(self, name: str, view: int) -> Ranked:
        scores = self.task.view(self.outputs[name], view)
        return Ranked.of(self.design, scores, self.tops.get(name), self.amounts)

    @cached_property
    def _kept(self) -> dict[str, list[Ranked]]:
        views = len(self.task.view_labels)
        wanted = list(product(self.outputs, range(views)))
        # Most of what a ranking takes is kept anyway, so two can always be made at once.
        found = in_turn(lambda view: self._rank(*view), wanted, self.design.entries, fewest=2)
        return {name: list(islice(found, views)) for name in self.outputs}

    def rankings(self, name: str, average: str | None = None) -> Iterator[Ranked]:
        """Those whose mean is this average of a metric of scores."""
        return (rank() for rank in self.rankers(name, average))

    def rankers(self, name: str, average: str | None = None) -> Iterator[Callable[[], Ranked]]:
        """The same, each still to be made."""
        numbers, design = range(len(self.task.view_labels)), self.of_model(name).design
        views = (self.task.view(self.outputs[name], k) for k in numbers)
        if average == "micro":
            stacked = design.take(np.tile(np.arange(design.entries), len(numbers)))
            yield partial(Ranked.of, stacked, joined(list(views)))
        elif average == "top":
            # Whether the predicted class is right, by the probability that it was given.
            scores, predicted = map(np.asarray, self.outputs[name])
            wrong = (~self.task.correct(predicted)).view(np.uint8)
            yield partial(Ranked.of, design, View(wrong, scores.max(axis=0)))
        elif average == "ovo":
            # The mean over pairs is one against the rest, with all classes weighing alike.
            balanced = design.reweighted(self.of_model(name).class_balance)
            yield from (partial(Ranked.of, balanced, view) for view in views)
        else:
            yield from (partial(self.ranked, name, k) for k in numbers)

    @property
    def class_balance(self) -> Array:
        """The factor on each entry's weight that makes all classes weigh 1."""
        return np.asarray(1 / self.by_class.totals[self.task.classes[0]])


class Group(NamedTuple):
    """All the rows or a slice, as samples. In memory, one sample holds every model."""

    samples: Sequence[Sample]
    """Each model is in one of these."""
    pairs: Iterable[Sample] = ()
    """Two or more models each, for the pairs that none of those holds together."""
    clusters: Array | None = None
    """What its clusters are numbered among those of all the rows."""

    def holding(self, name: str) -> Sample:
        return next(sample for sample in self.samples if name in sample.outputs).of_model(name)

    def on_its_rows(self) -> "Group":
        """If it is one cluster: with its rows as independent draws from that cluster."""
        if self.samples[0].design.units > 1:
            return self
        (sample,) = self.samples
        designs = {name: replace(each, cluster=None) for name, each in sample.designs.items()}
        return Group(
            [replace(sample, design=replace(sample.design, cluster=None), designs=designs)]
        )


class Source(Protocol):
    data: Rows
    overall: Group
    """All the rows, which is enough to choose thresholds, though it may lack its pairs."""

    def groups(self, thresholds: Thresholds) -> Iterator[Group]: ...

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        """All the rows as samples, with each entry's slice of this column."""


class InMemory:
    def __init__(self, data: Rows):
        design = Design.of(data.truth.shape[-1], data.weights, data.frequency, data.clusters)
        amounts = [costs for costs in (data.costs, data.review_costs) if costs is not None]
        sample = Sample.of(task_of(data), design, data.outputs)
        sample = replace(sample, amounts=amounts, held_out=data.held_out)
        self.data = data
        self.overall = Group([sample])

    def groups(self, thresholds: Thresholds) -> Iterator[Group]:
        yield self.overall
        for column in self.data.by.values():
            for rows in rows_of(column):
                yield part(self.overall.samples, [rows])

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        return [(self.overall.samples[0], self.data.by[by].codes)]


def rows_of(column: Slices) -> list[Array]:
    """Each slice's."""
    # The limit on slices fits 16 bits, which NumPy sorts by radix.
    order = column.codes.astype(np.uint16).argsort(kind="stable")
    return np.split(order, np.bincount(column.codes).cumsum()[:-1])


def part(samples: Sequence[Sample], entries: Sequence[Array]) -> Group:
    """Some entries of each sample."""
    cluster = samples[0].design.cluster
    clusters = None if cluster is None else np.unique(cluster[entries[0]])
    taken = [sample.take(kept) for sample, kept in zip(samples, entries, strict=True)]
    return Group(taken, clusters=clusters)
