"""Many classes, one to a row: a view of each class against the rest."""

from dataclasses import replace

import numpy as np

from cutline._data.rows import Output
from cutline._errors import InputError
from cutline._metrics import areas, formulas, risks
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric, Metric, Pool, RowMetric
from cutline._metrics.outcomes import Flagging
from cutline._tasks.task import OneTable, Task, View
from cutline._types import Array

# With one class for each row, the micro averages of these are accuracy.
_MICRO_ACCURACY = {m.formula for m in (formulas.precision, formulas.recall, formulas.f1)}
_OF_CORRECT = {
    formulas.accuracy.formula: formulas.recall,
    formulas.subset_accuracy.formula: formulas.recall,
    formulas.hamming_loss.formula: formulas.fnr,
}


class Multiclass(Task):
    """`truth` and predictions index `labels`, and scores have a row for each.

    No answer, which is one past the labels, is a miss of the true class and no false alarm.
    """

    name, thresholded, per_class, own_losses = "multiclass", False, True, True

    @property
    def classes(self) -> tuple[Array, int]:
        return self.truth, len(self.labels)

    def view(self, model: Output, number: int) -> View:
        assert model.scores is not None
        return View((self.truth != number).view(np.uint8), model.scores[number])

    def cells(self, actions: Array, flagging: Flagging = Flagging.POSITIVE) -> Array:
        right, views = self.correct(actions), len(self.labels)
        own, named = (4 * each.astype(np.int32) for each in (self.truth, actions))
        rows = [
            own + np.where(right, Cell.TP, Cell.FN),
            np.where(right | (actions == views), 4 * views, named + Cell.FP),
        ]
        return np.array(rows, np.int32)

    def pool(self, metric: CountMetric) -> Pool:
        # A label that only one model gives would otherwise put a 0 in that model's average alone.
        pool = metric.pool(true_classes_only=True)
        if self.all_answered or metric.average or metric.formula is not formulas.mcc.formula:
            return pool

        # To a correlation, no answer is one more predicted class, which no view has.
        def combine(beyond: Array, true: Array, said: Array, chance: Array, *rows: Array) -> Array:
            return pool.combine(beyond, true, said + rows[0] * rows[1], chance)

        return Pool(lambda tp, fp, fn, tn: (*pool.terms(tp, fp, fn, tn), fn - fp, tp + fp), combine)

    def one_table(self, metric: CountMetric) -> OneTable | None:
        alike = _MICRO_ACCURACY if self.all_answered else {formulas.recall.formula}
        if metric.average == "micro" and metric.formula in alike:
            return OneTable(formulas.recall, of_correct=True)
        if metric.average is None and metric.formula in _OF_CORRECT:
            return OneTable(_OF_CORRECT[metric.formula], of_correct=True)
        return None

    def losses(self, metric: RowMetric, model: Output) -> Array:
        assert model.scores is not None
        given = model.scores[self.truth, np.arange(len(self.truth))].astype(np.float64)
        return metric.losses(given, model.scores)

    def adapted(self, metric: Metric) -> Metric:
        if isinstance(metric, RowMetric) and metric.average:
            base = metric.name.rpartition("_")[0]
            raise InputError(f"{base} has no {metric.average} average. Use {base!r} itself.")
        if metric is risks.ece:
            return replace(metric, average="top")
        # Summed over the classes, Brier's score reaches 2.
        return replace(metric, bounds=(0.0, 2.0)) if metric is areas.brier else metric
