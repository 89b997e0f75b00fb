"""Several labels to a row: a view of each, with a threshold of its own."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from cutline._data.rows import UNKNOWN, Output
from cutline._errors import InputError
from cutline._metrics import formulas
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric, Metric, OrdinalKappa, Pool
from cutline._metrics.outcomes import Flagging
from cutline._tasks.task import OneTable, Task, View
from cutline._types import Array

# Whole rows are not a formula of the labels' tables. This is their accuracy if labels erred
# independently, which serves to tell how far the choice of thresholds moves it.
_ALL_RIGHT = Pool(lambda *table: (np.log(formulas.accuracy(*table)),), np.exp)


class Multilabel(Task):
    """`truth`, scores and predictions have a row for each label. The row is the unit."""

    name, thresholded, per_class = "multilabel", True, True

    @property
    def defaults(self) -> tuple[str, ...]:
        whole_rows = () if self._partly else ("subset_accuracy",)
        by_label = "roc_auc", "average_precision", "precision", "recall", "f1"
        return *by_label, "f1_micro", *whole_rows, "hamming_loss"

    @cached_property
    def classes(self) -> tuple[Array, int]:
        return np.zeros(self.truth.shape[-1], np.uint8), 1

    @cached_property
    def _sides(self) -> Array:
        return np.asarray(self.truth != 1).view(np.uint8)

    @cached_property
    def _partly(self) -> bool:
        return bool(self.truth.max(initial=0) == UNKNOWN)

    def view(self, model: Output, number: int) -> View:
        scores = model.predicted if model.scores is None else model.scores
        assert scores is not None
        if not self._partly:
            return View(self._sides[number], scores[number])
        known, own = self.truth[number] != UNKNOWN, scores[number]
        # The others take a score that is there anyway, so that no level is left empty.
        return View(self._sides[number], np.where(known, own, own[known.argmax()]), known)

    def cells(self, actions: Array, flagging: Flagging = Flagging.POSITIVE) -> Array:
        cells, views = self._sides + 2 * (actions == 0).view(np.uint8), len(self.labels)
        named = cells != Cell.TN
        if self._partly:
            named |= (unknown := self.truth == UNKNOWN)
            cells[unknown] = Cell.TN
        # Most labels of most rows are true negatives, which need no place.
        found = np.full((max(named.sum(axis=0).max(), 1), cells.shape[1]), 4 * views, np.int32)
        taken = np.zeros(cells.shape[1], np.intp)
        for view, entries in enumerate(map(np.flatnonzero, named)):
            found[taken[entries], entries] = cells[view, entries] + np.int32(4 * view)
            taken[entries] += 1
        return found

    def correct(self, predicted: Array) -> Array:
        return np.asarray(((predicted == self.truth) | (self.truth == UNKNOWN)).all(axis=0))

    def pool(self, metric: CountMetric) -> Pool:
        return metric.pool()

    def one_table(self, metric: CountMetric) -> OneTable | None:
        return OneTable(formulas.recall, of_correct=True) if metric.whole is _ALL_RIGHT else None

    def macro(self, metrics: Iterable[Metric]) -> frozenset[str]:
        return super().macro(metrics) - {formulas.hamming_loss.name}

    def adapted(self, metric: Metric) -> Metric:
        if isinstance(metric, OrdinalKappa):
            raise InputError(f"{metric.name} is for ordered classes. Use kappa.")
        if metric.average == "ovo":
            raise InputError(f"{metric.name} is for classes that exclude each other. Use roc_auc.")
        if metric.formula is formulas.subset_accuracy.formula and metric.average is None:
            if self._partly:
                raise InputError(
                    f"{metric.name} needs every label of a row, but some are unknown. Use "
                    "hamming_loss, or evaluate only the rows whose labels are all known."
                )
            return replace(formulas.subset_accuracy, whole=_ALL_RIGHT)
        if isinstance(metric, CountMetric) and metric.whole is not None:
            # Its definition for many classes takes each row to have just one.
            return replace(metric, whole=None)
        return metric
