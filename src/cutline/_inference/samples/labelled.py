"""Labelled rows that stand for a pool, in strata that a judge makes finer for each model.

Rows are labelled at random within a stratum, so any part of it that is told apart without the
labels is a stratum too. The more alike a part's errors, the less variance is left.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._kernels.threads import in_turn
from cutline._data.rows import Output, Rows, combined_weights
from cutline._inference.samples.sample import Group, InMemory, Sample, Thresholds, part, rows_of
from cutline._inference.samples.strata import PoolClusters, Strata
from cutline._kernels.counting import count_pairs, tally
from cutline._tasks import task_of
from cutline._types import Array

# The labels that a part must expect. Each part adds about one label's worth of noise, which a part
# by the judge's verdict repays sooner than one by a range of scores does.
_BY_KIND, _BY_RANGE = 5, 20


class _Key(NamedTuple):
    """What tells the pool's rows apart: small whole numbers or, if `ordered`, any."""

    values: Array
    ordered: bool = False


class _Part(NamedTuple):
    """Some rows of one stratum, by their places in the pool."""

    rows: Array
    labelled: Array
    chance: float
    """That a case has a label."""
    frequency: Array | None

    def _cases(self, rows: Array) -> float:
        return len(rows) if self.frequency is None else self.frequency[rows].sum()

    @property
    def expected(self) -> float:
        return self.chance * self._cases(self.rows)

    def is_ample(self, least: float) -> bool:
        """It goes by the labels expected, since going by those drawn would add a bias."""
        return self.expected >= least and self._cases(self.labelled) >= 2

    def _where(self, of_rows: Array, of_labelled: Array) -> "_Part":
        return self._replace(rows=self.rows.compress(of_rows), labelled=self.labelled[of_labelled])

    def _joined(self, parts: "Sequence[_Part]") -> "_Part":
        return self._replace(
            rows=np.concatenate([part.rows for part in parts]),
            labelled=np.concatenate([part.labelled for part in parts]),
        )

    def _by(self, key: _Key) -> "list[_Part]":
        """By each value of a key or, if it is ordered, in halves."""
        values, of_labelled = key.values[self.rows], key.values[self.labelled]
        if key.ordered:
            middle = np.partition(values, len(values) // 2)[len(values) // 2]
            shares = (np.count_nonzero(x) / len(values) for x in (values > middle, values >= middle))
            above, from_middle = (abs(share - 0.5) for share in shares)
            high = np.greater if above <= from_middle else np.greater_equal
            values, of_labelled = high(values, middle), high(of_labelled, middle)
        present = (False, True) if key.ordered else np.flatnonzero(np.bincount(values))
        return [self._where(values == code, of_labelled == code) for code in present]

    def split(self, keys: Sequence[_Key]) -> "Iterator[_Part]":
        if not keys:
            yield self
            return
        key, *rest = keys
        least = _BY_RANGE if key.ordered else _BY_KIND
        parts = self._by(key) if self.expected >= 2 * least else []
        ample = [part for part in parts if part.is_ample(least)]
        # Parts that are too small go together and, if that is still too small, with the least one.
        if small := [part for part in parts if not part.is_ample(least)]:
            if ample and not self._joined(small).is_ample(least):
                small.append(ample.pop(np.argmin([len(part.rows) for part in ample])))
            ample.append(self._joined(small))
        again = [key] if key.ordered and len(ample) > 1 else []
        for each in ample or [self]:
            yield from each.split([*rest, *again])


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
        self._total = combined_weights(pool.weights, pool.frequency)
        keyed = list(data.outputs) if labelling.verdicts else []
        keys = in_turn(lambda name: list(self._keys_of(name, acting)), keyed, len(labelling.stratum))
        self._keys = dict(zip(keyed, keys, strict=True))
        self.overall = Group([self._stratified(self._plain, np.arange(len(labelling.stratum)))])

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
        yield _Key(np.where(verdicts.given, task.correct(actions), np.uint8(2)))
        yield _Key(task.truth)
        yield _Key(np.atleast_2d(actions)[0])
        if verdicts.probability is not None:
            yield _Key(verdicts.probability, ordered=True)
        if output.scores is not None:
            yield _Key(np.atleast_2d(output.scores).max(axis=0), ordered=True)

    def _stratified(self, sample: Sample, rows: Array) -> Sample:
        """The labelled ones of these rows of the pool, standing for them all."""
        strata, labelled = self._labelling.stratum, self._labelling.labelled
        of_rows, sizes = strata[rows], np.bincount(strata)
        here = np.bincount(of_rows, None, len(sizes))
        order = rows[of_rows.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
        members = np.split(order, here.cumsum()[:-1])
        parts = [
            _Part(each, each[labelled[each]], 1 - unlabelled, self._pool.frequency)
            for each, unlabelled in zip(members, self._labelling.unlabelled, strict=False)
        ]
        whole = zip(parts, here == sizes, strict=False)
        known = [each for each, all_here in whole if all_here or each.is_ample(_BY_KIND)]
        entries = rows[labelled[rows]]

        def within(keys: Sequence[_Key]) -> Sample:
            cells = [cell.rows for stratum in known for cell in stratum.split(keys)]
            return self._weighted(sample, rows, entries, cells)

        shared = [_Key(self._pool.truth)] if self._keys else []
        first, *own = in_turn(within, [shared, *self._keys.values()], len(rows))
        designs = {name: each.design for name, each in zip(self._keys, own, strict=True)}
        return replace(first, designs=designs)

    def _weighted(
        self, sample: Sample, rows: Array, entries: Array, cells: Sequence[Array]
    ) -> Sample:
        """Rows that are in no cell make a last one, and keep the weights that they have."""
        design, size = sample.design, len(cells) + 1
        cell = np.full(len(self._labelling.stratum), len(cells), np.int32)
        for number, members in enumerate(cells):
            cell[members] = number
        code, of_rows = cell[entries], cell[rows]
        total, count = (x if x is None else x[rows] for x in (self._total, self._pool.frequency))
        factor = tally(of_rows, total, size) / tally(code, design.total, size)
        cases, labels = tally(of_rows, count, size), tally(code, design.count, size)
        unlabelled = 1 - labels / cases
        factor[-1], unlabelled[-1] = 1, 0
        clusters = None
        if self._pool.clusters is not None:
            cluster = self._pool.clusters[rows]
            # Those with a label come first, in the order that the design numbers them.
            later = ~np.isin(cluster, self._pool.clusters[entries]) * (cluster.max() + 1)
            cluster = np.unique(cluster + later, return_inverse=True)[1]
            totals = count_pairs(cluster, of_rows, total, cluster.max() + 1, size)
            clusters = PoolClusters(*totals)
        strata = Strata(code, unlabelled, clusters=clusters)
        return replace(sample, design=replace(design.reweighted(factor[code]), strata=strata))
