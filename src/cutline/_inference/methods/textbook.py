"""Intervals as other packages give them, with no allowance of ours. A reader can redo them in R."""

from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import Outcome
from cutline._inference.methods.hypotheses import Test, WaldTest
from cutline._metrics.risks import expit
from cutline._types import Array


class Textbook(NamedTuple):
    """Wald's test on some scale or, for the claims that are `scored`, Wilson's or Tango's."""

    wald: WaldTest
    scale: str
    """"log", "logit", or "wald" for the metric's own."""
    score: Test
    scored: Array

    def run(self, level: float, null: Any) -> Outcome:
        value, outcome = self.wald.value, self.wald.run(level, null)
        # By the delta method, a reach on another scale is this one times that scale's slope.
        reach = np.array([outcome.low, outcome.high]) - value
        if self.scale == "log":
            outcome = Outcome(*(value * np.exp(reach / value)))
        elif self.scale == "logit":
            ends = expit(np.log(value / (1 - value)) + reach / (value * (1 - value)))
            outcome = Outcome(*np.where(reach == 0, value, ends))
        if not self.scored.any():
            return outcome
        both = zip(self.score.run(level, null), outcome, strict=True)
        return Outcome(*(np.where(self.scored, score, wald) for score, wald in both))
