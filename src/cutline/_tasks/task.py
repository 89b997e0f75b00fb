"""What every task says: which two-class views a model has, and how they pool."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cutline._data.rows import Output
from cutline._metrics.metric import CountMetric, Metric, Pool, RowMetric, ThresholdMetric
from cutline._metrics.outcomes import Action, Flagging, Outcomes
from cutline._types import Array, Label


class View(NamedTuple):
    """One class against the rest, as one model ranks it."""

    side: Array
    """For each entry, as a byte: 0 for a positive and 1 for a negative."""
    scores: Array
    known: Array | None = None
    """Which entries have a truth in this view, if not all do."""


class OneTable(NamedTuple):
    """A count metric as a formula of a single two-by-two table, which allows a score test."""

    metric: CountMetric
    of_correct: bool = False
    """Whether the table is that of right and wrong answers, with every row as a positive."""

    @property
    def flagging(self) -> Flagging | None:
        return None if self.of_correct else self.metric.flagging


@dataclass(frozen=True)
class Task(ABC):
    """The true classes of some entries. Views are numbered as `view_labels` are."""

    labels: tuple[Label, ...]
    positive: Label | None
    truth: Array
    all_answered: bool = True

    name: ClassVar[str]
    thresholded: ClassVar[bool]
    """Whether each view's predictions come from a threshold on its scores."""
    per_class: ClassVar[bool]
    """Whether there are several views, each of which is reported as well as their pool."""
    own_sides: ClassVar[bool] = False
    """Whether a row's side depends on the model, as whether its answer is right does."""
    own_losses: ClassVar[bool] = False
    """Whether a row's loss involves all its views at once, and is not the mean of theirs."""
    objective: ClassVar[str] = "f1"
    """What ranks predicted labels, and chooses thresholds, unless another is asked for."""

    @property
    def defaults(self) -> tuple[str, ...]:
        """The metrics that are reported unless others are asked for."""
        return (
            *("roc_auc", "average_precision"),
            *("precision", "recall", "specificity", "f1", "mcc", "accuracy"),
        )

    @property
    def two_classes(self) -> bool:
        return not (self.per_class or self.own_sides)

    def take(self, entries: Array) -> Self:
        return replace(self, truth=self.truth.take(entries, axis=-1))

    @property
    def view_labels(self) -> tuple[Label, ...]:
        """The class that is positive in each view."""
        return self.labels

    @property
    @abstractmethod
    def classes(self) -> tuple[Array, int]:
        """A code for each entry's class, and how many codes there are."""

    @abstractmethod
    def view(self, model: Output, number: int) -> View: ...

    @abstractmethod
    def cells(self, actions: Array, flagging: Flagging = Flagging.POSITIVE) -> Array:
        """Where entries fall, as 4 × view + `Cell`, with a column for each entry.

        An entry is a true negative in the views that its column does not name, so that many
        classes cost no more than a few. 4 × the number of views fills an unused place. With
        several views, one that is named as `Cell.TN` has no truth there, and does not count.
        """

    def sides(self, actions: Array, flagging: Flagging) -> tuple[Array, Array]:
        """With one view: each entry's side, and whether it is flagged."""
        return self.classes[0], flagging.of(actions)[0]

    def reviewed(self, actions: Array) -> Array:
        return np.asarray(actions[0] == Action.REVIEW)

    def correct(self, predicted: Array) -> Array:
        """Which entries are predicted rightly."""
        return np.asarray(predicted == self.truth)

    @abstractmethod
    def pool(self, metric: CountMetric) -> Pool:
        """How the views' tables make one value."""

    @abstractmethod
    def one_table(self, metric: CountMetric) -> OneTable | None:
        """The same value from a single table, where there is such a table."""

    def pooled(self, metric: ThresholdMetric, outcomes: Outcomes) -> Any:
        """The value of outcomes whose last axis runs over a policy's thresholds."""
        assert isinstance(metric, CountMetric)
        return self.pool(metric)(outcomes.table())

    def macro(self, metrics: Iterable[Metric]) -> frozenset[str]:
        """Those that are plain means over the views, though their names do not say so."""
        return frozenset(
            each.name
            for each in metrics
            if self.per_class and self.of_each_view(each)
            if not (isinstance(each, RowMetric) and self.own_losses)
        )

    def of_each_view(self, metric: Metric) -> bool:
        """Whether each view has a value of it to report."""
        whole = isinstance(metric, CountMetric) and metric.whole is not None
        return not self.per_class or (metric.average is None and not whole)

    def losses(self, metric: RowMetric, model: Output) -> Array:
        """Each entry's loss, for a task that has `own_losses`."""
        raise NotImplementedError

    def adapted(self, metric: Metric) -> Metric:
        """The metric, with the range and the pool that it has here."""
        return metric


class OneView(Task):
    """A task that is a single two-by-two table, and so has nothing to pool."""

    thresholded, per_class = True, False

    def cells(self, actions: Array, flagging: Flagging = Flagging.POSITIVE) -> Array:
        side, flagged = self.sides(actions, flagging)
        return np.asarray(side + 2 * (~flagged).view(np.uint8))[None]

    def pool(self, metric: CountMetric) -> Pool:
        return Pool(lambda *table: table, metric.binary)

    def pooled(self, metric: ThresholdMetric, outcomes: Outcomes) -> Any:
        """Two thresholds are the ends of a review band."""
        cells = outcomes.cells
        low = Outcomes.of(cells[..., 0]) if cells.shape[-1] > 1 else None
        return metric.at(Outcomes.of(cells[..., -1])._replace(with_review=low))

    def one_table(self, metric: CountMetric) -> OneTable:
        return OneTable(metric)
