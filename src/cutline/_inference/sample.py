"""How the rows were drawn, and what that makes of their influences.

A row's *influence* on a metric is the metric's derivative by that row's weight. Weights scale
influences, clusters sum them, and paired models subtract them; the squares add up to a variance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._kernels.counting import count_pairs, tally
from cutline._types import Array


class Spread(NamedTuple):
    """A variance, and the degrees of freedom with which it is known."""

    variance: Any
    freedom: Any


@dataclass(frozen=True)
class Sample:
    """Entries, each of which stands for `count` rows. None means 1 for every entry."""

    truth: Array
    classes: int
    count: Array | None = None
    total: Array | None = None
    """The sum of those rows' weights."""
    square: Array | None = None
    """The sum of their squared weights."""
    cluster: Array | None = None
    """Numbered from 0, with no gaps."""

    @classmethod
    def of(
        cls,
        truth: Array,
        classes: int,
        weights: Array | None,
        frequency: Array | None,
        cluster: Array | None,
    ) -> "Sample":
        if weights is None:
            return cls(truth, classes, frequency, frequency, frequency, cluster)
        total = weights if frequency is None else weights * frequency
        return cls(truth, classes, frequency, total, total * weights, cluster)

    def take(self, rows: Array) -> "Sample":
        """Some of the entries."""
        count, total, square = (
            None if each is None else each[rows] for each in (self.count, self.total, self.square)
        )
        cluster = self.cluster
        if cluster is not None:
            cluster = np.unique(cluster[rows], return_inverse=True)[1]
        return Sample(self.truth[rows], self.classes, count, total, square, cluster)

    @cached_property
    def simple(self) -> bool:
        """Whether the rows are independent and weigh the same, so that exact methods apply."""
        if self.cluster is not None:
            return False
        if self.total is None:
            return True
        assert self.square is not None
        # For equal weights, both are that weight. The second also sees differences within an entry.
        weights = np.append(
            self.total / (1 if self.count is None else self.count), self.square / self.total
        )
        return bool(np.ptp(weights) <= 1e-9 * weights[0])

    @cached_property
    def rows(self) -> int:
        return len(self.truth) if self.count is None else int(self.count.sum())

    @cached_property
    def units(self) -> int:
        """How many independent draws there are."""
        return self.rows if self.cluster is None else int(self.cluster.max()) + 1

    @cached_property
    def class_rows(self) -> Array:
        return self.by_class(self.count)

    @cached_property
    def class_totals(self) -> Array:
        return self.class_rows if self.total is self.count else self.by_class(self.total)

    @cached_property
    def class_units(self) -> Array:
        """How many of the independent draws hold each class."""
        return self.class_rows if self.cluster is None else self._pairs_by_class(0)

    @cached_property
    def sizes(self) -> Array:
        """How many equal, independent rows each class is worth (Kish, 1965): first given the
        weights alone, and then if the rows of a cluster were also all alike."""
        rows = (
            self.class_rows
            if self.square is self.count
            else self._worth(self.by_class(self.square))
        )
        return np.array(
            [rows, rows if self.cluster is None else self._worth(self._pairs_by_class(2))]
        )

    def _worth(self, squares: Array) -> Any:
        return self.class_totals**2 / np.where(squares > 0, squares, 1)

    def by_class(self, values: Array | None) -> Array:
        """Each class's sum of the values."""
        return tally(self.truth, values, self.classes)

    def _pairs_by_class(self, power: int) -> Array:
        assert self.cluster is not None
        size = self.classes
        classes, _, totals = count_pairs(self.truth, self.cluster, self.total, size, self.units)
        return np.bincount(classes, totals.astype(np.float64) ** power, size)

    def spread(self, influence: Array) -> Spread:
        """The variance of a metric on which the entries have these influences."""
        if self.cluster is not None:
            scaled = influence if self.total is None else influence * self.total
            squares, repeats = np.bincount(self.cluster, scaled) ** 2, None
        else:
            squares, repeats = influence * influence, self.count
            if self.square is not None:
                squares *= self.square
        variance = float(squares.sum())
        fourth = np.einsum("i,i", squares, squares if repeats is None else squares / repeats)
        return Spread(variance, freedom(variance, fourth, self.units))


def freedom(variance: Any, fourth: Any, units: Any) -> Any:
    """Satterthwaite's degrees of freedom: few when a few draws make up most of the variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.maximum(fourth / np.square(variance) - 1 / units, 0)
        return np.fmin(2 / excess, units - 1)
