"""Strata whose labelled rows stand for the rest, and what that does to influences.

Labelling a share of each stratum adds the variance within the strata. That between them is only
the variance of the strata's sizes, which all the rows show. So each influence gives up part of its
stratum's mean, after which the squares add up to a variance as they do for any rows.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline._types import Array


class PoolClusters(NamedTuple):
    """How much of each stratum each cluster holds, among all the rows. Clusters without a labelled
    row are numbered after the others."""

    cluster: Array
    stratum: Array
    total: Array


@dataclass(frozen=True)
class Centred:
    """Influences within strata, with their sums by cluster."""

    by_entry: Array
    by_cluster: Array | None

    def __getitem__(self, entries: slice) -> Array:
        return self.by_entry[entries]


class Strata(NamedTuple):
    code: Array
    """Each entry's stratum."""
    unlabelled: Array
    """By stratum: the share of its cases that have no label. 0 where its size is not known."""
    exact: Array | None = None
    """Where a survey's weights give the sizes: 1 for the strata that `se` takes as exact."""
    clusters: PoolClusters | None = None

    def take(self, entries: Array) -> "Strata":
        """Of a stratum that is only partly among them, the size is not known."""
        sizes = (
            np.bincount(c, None, len(self.unlabelled)) for c in (self.code, self.code[entries])
        )
        whole = np.equal(*sizes)
        exact = None if self.exact is None else self.exact * whole
        return Strata(self.code[entries], self.unlabelled * whole, exact)

    def centred(
        self, influence: Array, total: Array, count: Any, cluster: Array | None, for_se: bool
    ) -> Centred:
        """From each entry's influence, and the total weight and the number of its rows."""
        known = self.exact if for_se and self.exact is not None else self.unlabelled
        rows = self._sums(count * np.ones(len(total)))
        known, spread, pull = _factors(known, rows)
        sums = self._sums(total * influence) * (known > 0)
        means = np.nan_to_num(sums / self._sums(total))
        # A survey fixes how many rows each stratum gives, and a pool what they weigh in all.
        centre = (
            means[self.code] if self.exact is None else (sums / rows)[self.code] * count / total
        )
        by_entry = spread[self.code] * (influence - pull[self.code] * centre)
        if cluster is None:
            return Centred(by_entry, None)
        if self.clusters is None:
            return Centred(by_entry, self._nested(cluster, total * influence, known))
        pool = self.clusters
        expected = np.bincount(pool.cluster, pool.total * means[pool.stratum])
        residuals = total * spread[self.code] * (influence - centre)
        return Centred(by_entry, expected + np.bincount(cluster, residuals, len(expected)))

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.code, values, len(self.unlabelled))

    def _nested(self, cluster: Array, influence: Array, known: Array) -> Array:
        """Without the pool, strata can only be allowed for if they were strata of clusters."""
        sums = np.bincount(cluster, influence)
        stratum = np.zeros(len(sums), np.intp)
        stratum[cluster] = self.code
        if self.exact is None or (stratum[cluster] != self.code).any():
            return sums * math.sqrt(len(sums) / max(len(sums) - 1, 1))
        units = np.bincount(stratum, None, len(known))
        _, spread, pull = _factors(known, units)
        means = np.bincount(stratum, sums, len(known)) / np.maximum(units, 1)
        return np.asarray(spread[stratum] * (sums - (pull * means)[stratum]))


def _factors(known: Array, units: Array) -> tuple[Array, Array, Array]:
    """What is known of each stratum; the factor that makes its variance unbiased; and the share of
    its mean that is taken off. One unit alone shows no variance, and so is left as it is."""
    known, spare = np.where(units > 1, known, 0), np.maximum(units - 1, 1)
    left = np.maximum(1 - known * units / (spare + known), 0)
    return known, np.sqrt(1 + known / spare), 1 - np.sqrt(left)
