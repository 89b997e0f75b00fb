"""What becomes of the rows under a policy: totals by truth and action."""

from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import Any, NamedTuple

import numpy as np

from cutline._metrics.levels import Counts, Levels, class_weights
from cutline._types import Array

ROWS, ERROR_COSTS, REVIEW_COSTS = range(3)
"""What is totalled: the rows themselves, and then each amount that they carry."""


class Action(IntEnum):
    """What is done with a row of two classes."""

    NEGATIVE, POSITIVE, REVIEW = range(3)


class Flagging(Enum):
    """The actions that a metric counts as flagging a row."""

    POSITIVE = (Action.POSITIVE,)
    NOT_NEGATIVE = (Action.POSITIVE, Action.REVIEW)
    REVIEW = (Action.REVIEW,)

    def of(self, actions: Array) -> Array:
        """Which rows are flagged. Booleans are the actions of a policy that reviews nothing."""
        return actions if actions.dtype == bool else np.isin(actions, self.value)


class Outcomes(NamedTuple):
    """Tables of any shape, in which the rows that are called positive are flagged."""

    tables: Sequence[Counts]
    """Of the rows, and then of each amount."""
    with_review: "Outcomes | None" = None
    """Where some rows are reviewed: the same, with those flagged too."""

    @classmethod
    def of(cls, cells: Array) -> "Outcomes":
        """The reverse of `cells`."""
        return cls([Counts(*cells[start : start + 4]) for start in range(0, len(cells), 4)])

    @property
    def cells(self) -> Array:
        """All the tables' cells, along the first axis."""
        return np.array([cell for table in self.tables for cell in table])

    def table(self, flagging: Flagging = Flagging.POSITIVE, amount: int = ROWS) -> Counts:
        high = self.tables[amount]
        low = (self.with_review or self).tables[amount]
        if flagging is not Flagging.REVIEW:
            return high if flagging is Flagging.POSITIVE else low
        # A resample may put a band's ends in the wrong order, and then reviews nothing.
        tp = np.maximum(low.tp - high.tp, 0)
        fp = np.maximum(low.fp - high.fp, 0)
        return Counts(tp, fp, low.tp + low.fn - tp, low.fp + low.tn - fp)

    def reweighted(
        self, prevalence: float | None, fixed: tuple[Any, Any] | None = None
    ) -> "Outcomes":
        """With the classes weighted to this share of positives, or by a fixed pair of weights."""
        if prevalence is None and fixed is None:
            return self
        tp, fp, fn, tn = self.tables[ROWS]
        weights = fixed or class_weights(tp + fn, fp + tn, prevalence)
        return Outcomes(
            [table.scaled(*weights) for table in self.tables],
            self.with_review and self.with_review.reweighted(prevalence, fixed),
        )


class OutcomeLevels(NamedTuple):
    """The outcomes at every cut of a ranking."""

    rows: Levels
    amounts: Sequence[Levels] = ()

    def at(self, cuts: Any = slice(None), prevalence: float | None = None) -> Outcomes:
        tables = [levels.counts(cuts) for levels in (self.rows, *self.amounts)]
        return Outcomes(tables).reweighted(prevalence)

    def coarsened(self, cuts: Array) -> "OutcomeLevels":
        amounts = [levels.coarsened(cuts) for levels in self.amounts]
        return OutcomeLevels(self.rows.coarsened(cuts), amounts)
