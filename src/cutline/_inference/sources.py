"""Where the groups of rows come from: all the rows, and then each slice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from cutline._data.dataset import Dataset
from cutline._inference.design import Design
from cutline._inference.sample import Group, Sample, Thresholds
from cutline._tasks import task_of
from cutline._types import Array


class Source(Protocol):
    data: Dataset
    overall: Group
    """All the rows, which is enough to choose thresholds, though it may lack its pairs."""

    def groups(self, thresholds: Thresholds) -> Iterator[Group]: ...

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        """All the rows as samples, with each entry's slice of this column."""


class InMemory:
    def __init__(self, data: Dataset):
        design = Design.of(data.truth.shape[-1], data.weights, data.frequency, data.clusters)
        amounts = [costs for costs in (data.costs, data.review_costs) if costs is not None]
        sample = replace(Sample.of(task_of(data), design, data.models), amounts=amounts)
        self.data = data
        self.overall = Group([sample])

    def groups(self, thresholds: Thresholds) -> Iterator[Group]:
        yield self.overall
        for codes, *_ in self.data.by.values():
            # The limit on slices fits 16 bits, which NumPy sorts by radix.
            order = codes.astype(np.uint16).argsort(kind="stable")
            for rows in np.split(order, np.bincount(codes).cumsum()[:-1]):
                yield part(self.overall.samples, [rows])

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        return [(self.overall.samples[0], self.data.by[by].codes)]


def part(samples: Sequence[Sample], entries: Sequence[Array]) -> Group:
    """Some entries of each sample."""
    cluster = samples[0].design.cluster
    clusters = None if cluster is None else np.unique(cluster[entries[0]])
    return Group(list(map(Sample.take, samples, entries)), clusters=clusters)
