"""The groups of rows that an evaluation reports on, all rows and each slice, held in memory."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cutline._core.bins import Binned
from cutline._decision.gather import Facts, Setup, gather
from cutline._decision.redraw import Redrawn
from cutline._inference.sample import Sample
from cutline._inference.scene import Scene
from cutline._inputs.dataset import Dataset, Model
from cutline._progress import tracked

Group = tuple[Sample, dict[str, Model]]


class Groups:
    def __init__(self, data: Dataset):
        self.data = data

    @cached_property
    def overall(self) -> Group:
        data = self.data
        classes = max(len(data.labels), 2)
        sample = Sample.of(data.truth, classes, data.weights, data.frequency, data.clusters)
        return sample, data.models

    def slices(self) -> Iterator[Group]:
        (sample, models), groups = self.overall, []
        for codes, _ in self.data.by.values():
            # The limit on slices fits 16 bits, which NumPy sorts by radix.
            order = codes.astype(np.uint16).argsort(kind="stable")
            groups += np.split(order, np.bincount(codes).cumsum()[:-1])
        for rows in tracked(groups, "Slices"):
            yield sample.take(rows), {name: model.take(rows) for name, model in models.items()}

    @cached_property
    def _scene(self) -> Scene:
        return Scene.of(*self.overall)

    def scene(self, name: str) -> Scene:
        """With two classes: all the rows, as at least this model ranks them."""
        return self._scene

    def binned(self, name: str) -> Binned | None:
        return None

    def facts(self, setup: Setup) -> tuple[Facts, dict[str, Redrawn]]:
        return gather(self._scene, setup)

    def slice_facts(self, setup: Setup) -> list[Facts]:
        return [gather(Scene.of(*group), setup)[0] for group in self.slices()]
