"""Labelled rows that stand for a pool, in strata that a judge makes finer for each model.

Rows are labelled at random within a stratum, so any part of it that is told apart without the
labels is a stratum too. The more alike a part's errors, the less variance is left.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._data.rows import Output, Rows, combined_weights
from cutline._inference.samples.sample import Group, InMemory, Sample, Thresholds, part, rows_of
from cutline._inference.samples.strata import PoolClusters, Strata
from cutline._kernels.counting import count_pairs
from cutline._tasks import task_of
from cutline._types import Array

# The labels that a part must expect. Each part adds about one label's worth of noise, which a part
# by the judge's verdict repays sooner than one by a range of scores does.
_BY_KIND, _BY_RANGE = 5, 20


class _Key(NamedTuple):
    """What tells the pool's rows apart: small whole numbers or, if `ordered`, any."""

    values: Array
    ordered: bool = False


class PartlyLabelled(InMemory):
    def __init__(self, data: Rows, acting: Mapping[str, Callable[[Output], Array]]):
        """`acting` has the models whose thresholds are known before any label is seen."""
        super().__init__(data)
        assert data.labelling is not None
        labelling = self._labelling = data.labelling
        pool = self._pool = labelling.pool
        exact = np.ones(len(labelling.unlabelled)) if labelling.survey else None
        strata = Strata(labelling.stratum[labelling.labelled], labelling.unlabelled, exact)
        (plain,) = self.overall.samples
        self._plain = replace(plain, design=replace(plain.design, strata=strata))
        self.overall = Group([self._plain])
        if not labelling.whole:
            return
        ones = np.ones(len(labelling.stratum))
        self._count = ones if pool.frequency is None else pool.frequency
        self._total = combined_weights(pool.weights, self._count)
        self._chance = self._count * (1 - labelling.unlabelled)[labelling.stratum]
        self._keys = {
            name: list(self._keys_of(name, acting)) for name in data.outputs if labelling.verdicts
        }
        self.overall = Group([self._stratified(self._plain, np.arange(len(ones)))])

    def groups(self, thresholds: Thresholds) -> Iterator[Group]:
        yield self.overall
        for by, column in self.data.by.items():
            for entries, rows in zip(rows_of(column), rows_of(self._pool.by[by]), strict=False):
                group = part([self._plain], [entries])
                if self._labelling.whole:
                    group = group._replace(samples=[self._stratified(group.samples[0], rows)])
                yield group

    def _keys_of(
        self, name: str, acting: Mapping[str, Callable[[Output], Array]]
    ) -> Iterator[_Key]:
        """The most telling first."""
        task, output = task_of(self._pool), self._pool.outputs[name]
        verdicts = self._labelling.verdicts[name]
        if name in acting:
            actions = acting[name](output)
        elif output.predicted is not None:
            actions = output.predicted
        else:
            # A threshold is likely to be chosen near where it flags as many as the judge does.
            scores = np.asarray(output.scores)
            actions = scores[None] > np.quantile(scores, 1 - task.truth.mean(), method="lower")
        yield _Key(np.where(verdicts.given, task.correct(actions), 2))
        yield _Key(task.truth)
        yield _Key(np.atleast_2d(actions)[0].astype(np.intp))
        if verdicts.probability is not None:
            yield _Key(verdicts.probability, ordered=True)
        if output.scores is not None:
            yield _Key(np.atleast_2d(output.scores).max(axis=0), ordered=True)

    def _stratified(self, sample: Sample, rows: Array) -> Sample:
        """The labelled ones of these rows of the pool, standing for them all."""
        strata, labelled = self._labelling.stratum, self._labelling.labelled
        sizes, here = np.bincount(strata), np.bincount(strata[rows], None, strata.max() + 1)
        ample = (here == sizes) | self._ample(strata[rows], rows, _BY_KIND, len(sizes))
        order = rows[strata[rows].argsort(kind="stable")]
        parts = np.split(order, here.cumsum()[:-1])
        known = [parts[k] for k in np.flatnonzero(ample)]
        entries = rows[labelled[rows]]

        def within(keys: Sequence[_Key]) -> Sample:
            cells = [cell for stratum in known for cell in self._split(stratum, keys)]
            return self._weighted(sample, rows, entries, cells)

        designs = {name: within(keys).design for name, keys in self._keys.items()}
        return replace(within([_Key(self._pool.truth)] if designs else []), designs=designs)

    def _ample(self, codes: Array, rows: Array, least: float, size: int = 0) -> Array:
        """By code. It goes by the labels expected, since going by those drawn would add a bias."""
        drawn = self._count[rows] * self._labelling.labelled[rows]
        expected, seen = (np.bincount(codes, each, size) for each in (self._chance[rows], drawn))
        return np.asarray((expected >= least) & (seen >= 2))

    def _split(self, rows: Array, keys: Sequence[_Key]) -> Iterator[Array]:
        if not keys:
            yield rows
            return
        key, *rest = keys
        codes, least = key.values[rows], _BY_RANGE if key.ordered else _BY_KIND
        if key.ordered:
            middle = np.partition(codes, len(codes) // 2)[len(codes) // 2]
            codes = min(codes > middle, codes >= middle, key=lambda high: abs(high.mean() - 0.5))
        ample = self._ample(codes, rows, least)
        # Parts that are too small go together and, if that is still too small, with the least one.
        joint = np.where(ample, np.arange(len(ample)), len(ample))
        if ample.any() and not self._ample(~ample[codes * 1], rows, least, 2)[1]:
            joint[~ample] = np.where(ample, np.bincount(codes), np.inf).argmin()
        codes = joint[codes * 1]
        present = np.flatnonzero(np.bincount(codes))
        again = [key] if key.ordered and len(present) > 1 else []
        for code in present:
            yield from self._split(rows[codes == code], [*rest, *again])

    def _weighted(
        self, sample: Sample, rows: Array, entries: Array, cells: Sequence[Array]
    ) -> Sample:
        """Rows that are in no cell make a last one, and keep the weights that they have."""
        design, size = sample.design, len(cells) + 1
        cell = np.full(len(self._count), len(cells), np.int32)
        for number, members in enumerate(cells):
            cell[members] = number
        code, of_rows = cell[entries], cell[rows]
        assert self._total is not None
        factor = np.bincount(of_rows, self._total[rows], size) / np.bincount(
            code, design.total, size
        )
        cases, labels = (
            np.bincount(of_rows, self._count[rows], size),
            np.bincount(code, design.count, size),
        )
        unlabelled = 1 - labels / cases
        factor[-1], unlabelled[-1] = 1, 0
        clusters = None
        if self._pool.clusters is not None:
            cluster = self._pool.clusters[rows]
            # Those with a label come first, in the order that the design numbers them.
            later = ~np.isin(cluster, self._pool.clusters[entries]) * (cluster.max() + 1)
            cluster = np.unique(cluster + later, return_inverse=True)[1]
            totals = count_pairs(cluster, of_rows, self._total[rows], cluster.max() + 1, size)
            clusters = PoolClusters(*totals)
        strata = Strata(code, unlabelled, clusters=clusters)
        return replace(sample, design=replace(design.reweighted(factor[code]), strata=strata))
