"""How the rows were drawn, and what that makes of their influences.

A row's *influence* on a metric is the metric's derivative by that row's weight. Weights scale
influences, clusters sum them, and contrasts subtract them; the squares add up to a variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Protocol

import numpy as np

from cutline._inference.contrast import NO_PAIRS, Pairs
from cutline._inference.samples.strata import Centred, Strata
from cutline._kernels import level_loops
from cutline._kernels.counting import count_pairs, tally
from cutline._kernels.threads import by_parts
from cutline._types import Array

# Entries are taken this many at a time, so that no temporary is as long as the data. For
# longer products OpenBLAS would start threads of its own.
BLOCK = 1 << 13
# A pair's sums are differences of the two models' own. Under this share of those, rounding
# would show in the fourth powers, and the pair is worked out from its own influences.
_CANCELLED = 1e-5
# With no more statistics than this, a loop for each pair is quicker than a matrix product.
_FEW = 4
# Under about this many influential rows, a design effect is in doubt. Set by simulation.
FEW_ERRORS = 6.0
# Clusters can make a variance smaller, but a few of them can also seem to by chance.
_LEAST_EFFECT = 0.5
_CUBES, _FOURTHS, _SQUARES_SQUARED = 1, 2, 3


class Weights(NamedTuple):
    """For each entry: the sum of its rows' weights, and of their squares."""

    total: Array
    square: Array


class Influences(Protocol):
    """One statistic's, by entry: an array, or something that works out any stretch of one."""

    def __getitem__(self, entries: slice, /) -> Array: ...


class Spread(NamedTuple):
    """What some statistics' influences come to."""

    variance: Any
    """Were the rows independent."""
    skew: Any
    """The third moment over that variance: how much it grows as the true value moves up."""
    clustered: Any
    """The variance between the independent units, which gives the standard error."""
    jackknife: Any
    """The same, allowing for each unit's leverage."""
    influential: Any
    """With clusters: how many rows of equal influence would have as uneven a variance."""


class ClassSizes(NamedTuple):
    """How much there is of each class."""

    totals: Array
    units: Array
    """How many of the independent draws hold it."""
    effective_rows: Array
    """How many equal rows its weights make it worth (Kish, 1965)."""
    effective_units: Array
    """The same, if the rows of a cluster were all alike."""
    rows: Array


@dataclass(frozen=True)
class Design:
    """Entries, each of which stands for `count` rows. None means 1 for every entry."""

    entries: int
    count: Array | None = None
    weights: Weights | None = None
    cluster: Array | None = None
    """Numbered from 0, with no gaps."""
    deletion: Any = 1.0
    """The factor on each cluster's influence that its leverage calls for. 1 for equal ones."""
    strata: Strata | None = None

    @classmethod
    def of(
        cls, entries: int, weights: Array | None, frequency: Array | None, cluster: Array | None
    ) -> "Design":
        if weights is None:
            return cls(entries, frequency, None, cluster)
        total = weights if frequency is None else weights * frequency
        return cls(entries, frequency, Weights(total, total * weights), cluster)

    @property
    def total(self) -> Array | None:
        return self.count if self.weights is None else self.weights.total

    @property
    def square(self) -> Array | None:
        return self.count if self.weights is None else self.weights.square

    @property
    def totals(self) -> Array:
        """`total`, written out for every entry."""
        return np.ones(self.entries) if self.total is None else self.total

    def repeated(self, times: int) -> "Design":
        """The entries so many times over. An entry's copies are in one cluster."""
        entries = np.tile(np.arange(self.entries, dtype=np.int32), times)
        design = self.take(entries)
        return replace(design, cluster=entries) if design.cluster is None else design

    def take(self, entries: Array) -> "Design":
        cluster = self.cluster
        return Design(
            len(entries),
            None if self.count is None else self.count[entries],
            self.weights and Weights(*(each[entries] for each in self.weights)),
            None if cluster is None else np.unique(cluster[entries], return_inverse=True)[1],
            strata=self.strata and self.strata.take(entries),
        )

    def only(self, kept: Array) -> "Design":
        """With the other entries still in their places, but standing for no rows."""
        weights = self.weights and Weights(*(each * kept for each in self.weights))
        return replace(
            self, count=kept * (1.0 if self.count is None else self.count), weights=weights
        )

    def reweighted(self, factor: Array) -> "Design":
        """With each entry's weight multiplied."""
        total, square = (1.0 if each is None else each for each in (self.total, self.square))
        return replace(self, weights=Weights(total * factor, square * factor**2))

    @cached_property
    def row_weights(self) -> Array | None:
        """The weight at which equal rows would give each entry its variance."""
        if self.weights is None:
            return None
        total, square = self.weights
        usual = np.full(len(total), square.sum() / total.sum())
        return np.asarray(np.divide(square, total, out=usual, where=total > 0))

    @cached_property
    def simple(self) -> bool:
        """Whether the rows are independent and weigh the same, so that exact methods apply."""
        return self.cluster is None and self.strata is None and self.equal_weights

    @cached_property
    def equal_weights(self) -> bool:
        if self.weights is None:
            return True
        total, square = self.weights
        # For equal weights, both are that weight. The second also sees differences within an entry.
        weights = np.append(total / (1 if self.count is None else self.count), square / total)
        return not np.fmax.reduce(weights) > (1 + 1e-9) * np.fmin.reduce(weights)

    @cached_property
    def rows(self) -> int:
        return self.entries if self.count is None else int(self.count.sum())

    @cached_property
    def units(self) -> int:
        """How many independent draws there are."""
        return self.rows if self.cluster is None else int(self.cluster.max()) + 1

    @property
    def survey_degrees(self) -> float:
        """Student's, as a survey has them. Plain rows take the normal distribution."""
        strata = 1 if self.strata is None else len(np.unique(self.strata.code))
        return np.inf if self.simple else max(self.units - strata, 1.0)

    @property
    def sample_correction(self) -> float:
        """The factor on influences that makes their squares add up to an unbiased variance."""
        return 1.0 if self.strata else float((self.units / max(self.units - 1, 1)) ** 0.5)

    def centred(self, influence: Influences, shared: "Design", for_se: bool = False) -> Influences:
        """Within any strata, and for the weights of a design that several models share."""
        if self.strata is None:
            return influence
        total, count = self.totals, 1.0 if self.count is None else self.count
        found = self.strata.centred(influence[:], total, count, self.cluster, for_se)
        return replace(found, by_entry=found[:] * (total / shared.totals))

    def by_class(self, classes: Array, size: int) -> ClassSizes:
        """From a code for each entry's class."""
        totals = effective = rows = tally(classes, self.count, size)
        if self.weights is not None:
            totals, squares = (tally(classes, each, size) for each in self.weights)
            effective = totals**2 / np.where(squares > 0, squares, 1)
        if self.cluster is None:
            return ClassSizes(totals, rows, effective, effective, rows)
        held, _, sums = count_pairs(classes, self.cluster, self.total, size, self.units)
        units, squares = (np.bincount(held, sums.astype(np.float64) ** k, size) for k in (0, 2))
        return ClassSizes(
            totals, units, effective, totals**2 / np.where(squares > 0, squares, 1), rows
        )

    def with_leverage(self, classes: Array, size: int) -> "Design":
        """With each cluster's share of the rows or, if that is more, of the average class."""
        if self.cluster is None:
            return self
        totals = tally(classes, self.total, size)
        weights = self.totals
        of_class = np.bincount(self.cluster, weights / totals[classes]) / np.count_nonzero(totals)
        share = np.maximum(np.bincount(self.cluster, weights) / totals.sum(), of_class)
        # Deleting a cluster moves a mean by its influence over the share that is left.
        return replace(self, deletion=(1 - 1 / self.units) / np.maximum(1 - share, 1e-9))

    @cached_property
    def effective(self) -> ClassSizes:
        """Of all the rows together."""
        if self.weights is None and self.cluster is None:
            return ClassSizes(*np.full((5, 1), float(self.rows)))
        return self.by_class(np.zeros(self.entries, np.uint8), 1)

    def spreads(
        self, influences: Sequence[Influences], pairs: Pairs = NO_PAIRS
    ) -> tuple[Spread, Spread]:
        """Of each of several statistics, and of each pair's difference."""
        sums, (a, b) = self._products(influences), pairs
        own = sums.diagonal(axis1=1, axis2=2)
        ab, ba = sums[:, a, b], sums[:, b, a]
        apart = own[:, a] + own[:, b] - ab - ba
        apart[_CUBES] = own[_CUBES, a] - own[_CUBES, b] - 3 * (ab - ba)[_CUBES]
        if self.cluster is not None:
            apart[_FOURTHS] += 6 * ab[_SQUARES_SQUARED] - 3 * (ab + ba)[_FOURTHS]
        for k in (apart[0] < _CANCELLED * (own[0, a] + own[0, b])).nonzero()[0]:
            apart[:, k] = self._products([influences[a[k]][:] - influences[b[k]][:]])[:, 0, 0]
        return self._spread(own), self._spread(apart)

    def by_cluster(self, influences: Sequence[Influences]) -> Array:
        """Each statistic's influences, summed in each cluster."""
        assert self.cluster is not None
        scale = 1 if self.total is None else self.total
        if all(isinstance(each, Centred) for each in influences):
            return np.array([each.by_cluster for each in influences if isinstance(each, Centred)])
        return np.array([np.bincount(self.cluster, each[:] * scale) for each in influences])

    def apart(self, influences: Sequence[Influences]) -> Array:
        """For each two statistics, the variance of their difference."""
        products = np.zeros((len(influences),) * 2)
        if self.cluster is not None:
            products += (x := self.by_cluster(influences)) @ x.T
        for start in range(0, self.entries if self.cluster is None else 0, BLOCK):
            x = np.array([each[start : start + BLOCK] for each in influences])
            x *= 1 if self.square is None else np.sqrt(self.square[start : start + BLOCK])
            products += x @ x.T
        own = products.diagonal()[:, None] + products.diagonal()
        return np.asarray((own - 2 * products) * ~(own - 2 * products < 1e-12 * own))

    def _spread(self, sums: Array) -> Spread:
        variance, skew = sums[0], sums[_CUBES] / np.maximum(sums[0], 1e-300)
        if self.cluster is None:
            return Spread(variance, skew, variance, variance, np.zeros(len(skew)))
        clustered, jackknife = np.maximum(sums[-2:], 0)
        return Spread(variance, skew, clustered, jackknife, variance**2 / sums[_FOURTHS])

    def _products(self, influences: Sequence[Influences]) -> Array:
        """For each two statistics' influences x and y, sums that are each one matrix product.

        Over the rows: x y and x² y. With clusters also x³ y and x² y², and then x y over the
        clusters, without and with their leverage.
        """

        def of_few(entries: range) -> Any:
            x = [each[entries.start : entries.stop] for each in influences]
            found = np.empty((2, len(x), len(x)))
            for a, b in combinations_with_replacement(range(len(x)), 2):
                both, found[1, a, b], found[1, b, a] = level_loops.products(x[a], x[b])
                found[0, a, b] = found[0, b, a] = both
            return found

        def over_rows(entries: range) -> Any:
            found: Any = 0
            for start in entries[::BLOCK]:
                block = slice(start, min(start + BLOCK, entries.stop))
                x = np.array([each[block] for each in influences])
                repeats = None if self.count is None else self.count[block]
                if self.weights is not None and self.row_weights is not None:
                    x *= self.row_weights[block]
                    if repeats is not None:
                        repeats = self.weights.total[block] / self.row_weights[block]
                counted = x if repeats is None else x * repeats
                twice = counted * x
                sums = [counted @ x.T, twice @ x.T]
                if self.cluster is not None:
                    sums += [(twice * x) @ x.T, twice @ (x * x).T]
                found += np.array(sums)
            return found

        few = len(influences) <= _FEW and self.total is None and self.cluster is None
        sums = np.asarray(sum(by_parts(of_few if few else over_rows, range(self.entries))))
        if self.cluster is None:
            return sums
        x = self.by_cluster(influences)
        deleted = x.copy()
        deleted[:, : self.units] *= self.deletion
        return np.concatenate([sums, [x @ x.T, deleted @ deleted.T]])


def design_effect(observed: Any, influential: Any, worst: Any) -> Any:
    """How many times clusters multiply a variance: as the jackknife has it.

    A few influential rows cannot show whether such rows keep together. So with hardly any, as near
    a perfect score, it nears the worst that the clusters' sizes allow.
    """
    doubt = 1 / (1 + (np.nan_to_num(influential) / FEW_ERRORS) ** 4)
    return np.fmax(observed, _LEAST_EFFECT) ** (1 - doubt) * worst**doubt
