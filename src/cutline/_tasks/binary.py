"""Two classes: a single view."""

from functools import cached_property

import numpy as np

from cutline._data.rows import Output
from cutline._tasks.task import OneView, View
from cutline._types import Array, Label


class Binary(OneView):
    """`truth` is 1 for a positive. Predicted labels count as the scores 1 and 0."""

    name = "binary"

    @property
    def view_labels(self) -> tuple[Label, ...]:
        assert self.positive is not None
        return (self.positive,)

    @cached_property
    def classes(self) -> tuple[Array, int]:
        return (self.truth == 0).view(np.uint8), 2

    def view(self, model: Output, number: int) -> View:
        scores = model.predicted if model.scores is None else model.scores
        assert scores is not None
        return View(self.classes[0], scores)

    def correct(self, predicted: Array) -> Array:
        return np.asarray(predicted[0] == self.truth)
