"""Answers that a model may withhold: one view, of whether each is right, by its confidence."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline._data.rows import Output
from cutline._errors import InputError, option
from cutline._metrics import formulas
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric, Metric, Rate
from cutline._metrics.outcomes import ERROR_COSTS, REVIEW_COSTS, Flagging, Outcomes
from cutline._tasks.task import OneView, View
from cutline._types import Array, Label


def _withheld(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    return (fn + tn) / (tp + fp + fn + tn)


def _cost(outcomes: Outcomes) -> Any:
    errors, reviews = (outcomes.table(amount=amount) for amount in (ERROR_COSTS, REVIEW_COSTS))
    return (errors.fp + reviews.fn + reviews.tn) / sum(outcomes.table())


# An answer that is given is flagged, and a right one is a positive.
ACCURACY = replace(formulas.precision, name="accuracy")
_REVIEWED = CountMetric(
    "reviewed", _withheld, "minimize", (0.0, 1.0), rate=Rate((Cell.FN, Cell.TN), (Cell.TP, Cell.FP))
)
_METRICS = {m.name: m for m in (ACCURACY, _REVIEWED, replace(formulas.cost_by_row, formula=_cost))}


def confidence(output: Output) -> Array:
    """Its own, or that of the most probable class."""
    return np.asarray(np.atleast_2d(np.asarray(output.scores)).max(axis=0))


class Answers(OneView):
    """`truth` and actions index `labels`, and one past them is review."""

    name, own_sides = "multiclass", True
    defaults, objective = ("reviewed", "accuracy"), "reviewed"

    @property
    def view_labels(self) -> tuple[Label, ...]:
        return ("right",)

    @cached_property
    def classes(self) -> tuple[Array, int]:
        return np.zeros(len(self.truth), np.uint8), 2

    def view(self, model: Output, number: int) -> View:
        return View((~self.correct(np.asarray(model.predicted))).view(np.uint8), confidence(model))

    def sides(self, actions: Array, flagging: Flagging) -> tuple[Array, Array]:
        """No metric asks whether a withheld answer was right."""
        return (~self.correct(actions)).view(np.uint8), ~self.reviewed(actions)

    def reviewed(self, actions: Array) -> Array:
        return np.asarray(actions == len(self.labels))

    def adapted(self, metric: Metric) -> Metric:
        if metric.name not in _METRICS:
            raise InputError(
                f"With {option('abstain')}, the metrics are reviewed, the accuracy of the answers "
                f"that are given, and cost. For {metric.name}, evaluate without it."
            )
        return _METRICS[metric.name]
