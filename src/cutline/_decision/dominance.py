"""Whether one ROC curve encloses another."""

from typing import NamedTuple

from cutline._core.levels import Levels
from cutline._kernels import score_loops


class Leads(NamedTuple):
    """Who leads at the lowest false-positive rates (1 for a, -1 for b), and where that changes."""

    first: int
    crossings: tuple[float, ...]

    @property
    def dominance(self) -> str:
        return "cross" if self.crossings else {1: "a", -1: "b", 0: "equal"}[self.first]

    def stretches(self, side: int) -> list[tuple[float, float]]:
        """The ranges of false-positive rate in which this side is not behind."""
        ends = [0.0, *self.crossings, 1.0]
        start = int(side != self.first)
        return list(zip(ends[start:-1:2], ends[start + 1 :: 2], strict=True))


def observed_leads(a: Levels, b: Levels) -> Leads:
    """Compare two curves exactly. Both classes must be present."""
    first, crossings = score_loops.lead_changes(a.fp, a.tp, b.fp, b.tp)
    return Leads(first, tuple(crossings))
