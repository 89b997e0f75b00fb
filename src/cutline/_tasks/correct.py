"""Answers that were only marked right or wrong: no classes, and so no views."""

import numpy as np

from cutline._errors import InputError, option
from cutline._metrics import formulas
from cutline._metrics.metric import Metric
from cutline._metrics.outcomes import Flagging
from cutline._tasks.multiclass import Multiclass
from cutline._types import Array


class Correct(Multiclass):
    """`truth` is 0 throughout, and so is the prediction of a right answer."""

    name, defaults, objective = "correct", ("accuracy",), "accuracy"

    @property
    def classes(self) -> tuple[Array, int]:
        return self.truth, 1

    def cells(self, actions: Array, flagging: Flagging = Flagging.POSITIVE) -> Array:
        return np.zeros((1, len(actions)), np.int32)

    def of_each_view(self, metric: Metric) -> bool:
        return False

    def adapted(self, metric: Metric) -> Metric:
        if metric.formula is not formulas.accuracy.formula or metric.average:
            raise InputError(
                f"With {option('correct')}, the one metric is accuracy, since {metric.name} needs "
                f"the classes. For it, give {option('truth')} and each model's answers."
            )
        return metric
