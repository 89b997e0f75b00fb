"""Models that are the mean of several runs, by the method of Obuchowski and Rockette.

The runs' values scatter, both because the runs differ and because each errs on rows of its own.
That scatter gives the variance of their mean, all but the part that they share for having met the
same rows. The rows' influences give that part. The degrees of freedom are Hillis's.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.combined import MANY_DEGREES, Combined, Margins
from cutline._inference.distributions import critical
from cutline._types import Array


class Sources(NamedTuple):
    """The parts of a variance. Those of independent terms add up."""

    runs: Any
    """From the runs' scatter."""
    shared: Any
    """From the rows, and the same for every run. It may be estimated as negative."""
    own: Any
    """The part of the first that each run's errors on these rows account for."""
    doubt: Any
    """The first squared, over its degrees of freedom."""

    @property
    def rows(self) -> Any:
        return np.maximum(self.shared, 0)

    @property
    def degrees(self) -> Any:
        """Hillis's, with the rows counting for less beside two or three runs: where those agree by
        chance, his degrees soar and the interval falls short. Set by simulation."""
        caution = 1 + 8 * (self.doubt / self.runs**2) ** 2
        degrees = (self.runs + self.rows / caution) ** 2 / self.doubt
        return np.where(self.doubt > 0, np.minimum(degrees, MANY_DEGREES), MANY_DEGREES)

    def combined(self, value: Array, margins: Margins, level: float) -> Combined:
        """A few runs can agree by chance, so the interval is never narrower than that of these very
        runs. It also reaches as much further than their standard errors as theirs do."""
        z, t = critical(level), critical(level, self.degrees)

        def reach(theirs: Array) -> Any:
            # Towards a near bound, theirs fall short of their standard errors instead.
            share = np.fmin(theirs / (z * margins.se), 1) ** 2
            variances = (
                t * t * (self.runs + share * self.rows),
                z * z * share * (self.rows + self.own),
            )
            return np.sqrt(np.maximum(*variances)) + np.maximum(theirs - z * margins.se, 0)

        se = np.sqrt(self.runs + self.rows)
        return Combined(value, se, reach(margins.down), reach(margins.up), self.degrees)


class Panels:
    """Which of the models are runs of one. Each panel's are next to each other."""

    def __init__(self, sizes: Sequence[int]):
        self.sizes = np.array(sizes)
        self.starts = self.sizes.cumsum() - self.sizes

    @cached_property
    def owner(self) -> Array:
        """Each run's panel."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def mean(self, values: Array, axis: int = -1) -> Array:
        """Over each panel's runs."""
        sums = np.add.reduceat(np.moveaxis(values, axis, -1), self.starts, axis=-1)
        return np.asarray(np.moveaxis(sums / self.sizes, -1, axis))

    def _blocks(self, apart: Array) -> tuple[Array, Array]:
        """From the variance of each two runs' difference: its mean for each two panels, and the
        variance that a panel's runs do not share."""
        means = self.mean(self.mean(apart), -2)
        within = means.diagonal(axis1=-2, axis2=-1) / 2 * self.sizes / np.maximum(self.sizes - 1, 1)
        return means, within

    def sources(self, values: Array, variances: Array, apart: Array | None) -> Sources:
        """Of each panel's mean. Without `apart`, the runs are taken to share all of the rows'."""
        spare = np.maximum(self.sizes - 1, 1)
        runs = self.mean((values - self.mean(values)[..., self.owner]) ** 2) / spare
        within = 0 * runs if apart is None else self._blocks(apart)[1]
        return Sources(runs, self.mean(variances) - within, within / self.sizes, runs**2 / spare)

    def differences(self, values: Array, apart: Array, a: Array, b: Array) -> Sources:
        """Of the differences between these panels' means."""
        each, (means, within) = self.sources(values, 0 * values, apart), self._blocks(apart)
        summed = Sources(*(part[..., a] + part[..., b] for part in each))
        return summed._replace(shared=means[..., a, b] - within[..., a] - within[..., b])

    def matched(self, a: Array, b: Array, order: Array) -> tuple[Array, Array]:
        """For each of these pairs of panels, enough pairs of their runs to use every run.

        `order` lists all the runs, panel by panel.
        """
        counts = np.maximum(self.sizes[a], self.sizes[b])
        turn = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        first, second = (
            order[self.starts[each].repeat(counts) + turn % self.sizes[each].repeat(counts)]
            for each in (a, b)
        )
        return first, second
