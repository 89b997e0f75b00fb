"""The bootstrap, on counts. Nothing is sorted again, and the cost stops growing with the rows.

The independent units, rows or clusters, are dealt at random into bundles, and a resample draws
bundles. With no more units than bundles each is alone in its own: the ordinary bootstrap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cutline._data.rows import combined_weights
from cutline._inference.samples.design import Design
from cutline._inference.samples.sample import Sample
from cutline._kernels import label_loops, level_loops
from cutline._kernels.counting import count_pairs, dense_table
from cutline._kernels.sorting import sort_with_order
from cutline._kernels.threads import by_parts
from cutline._metrics.levels import NEGATIVE, POSITIVE, Levels
from cutline._types import Array

BUNDLES = 1024
_ALL_LEVELS, _QUANTILES, _BLOCK = 768, 96, 256
# Where more than one place in this many is filled, a matrix product is quicker than a loop.
_DENSE = 20
# Rows with a frequency are taken apart one by one up to this many, and beyond it into fewer pieces.
_PIECES, _FEWER_PIECES = 1 << 22, 1 << 19
_OMITTED_LEVELS = 1 << 22
_CACHED = 1 << 16


def _for_each(values: Array, copies: int) -> Array:
    """A value for each entry of each copy, from those of one copy or of all."""
    return np.broadcast_to(values, (copies, values.shape[-1])).flatten()


class Totals(ABC):
    """What some cells hold in each of a block of samples that are made from one."""

    @abstractmethod
    def __call__(self, draws: Array) -> Array:
        """By sample and cell. `draws` has a column for each sample."""

    def levels(self, scores: Array, draws: Array) -> Levels:
        """The same, for the cells of a ranking."""
        totals = self(draws)
        return Levels.of(scores, totals[:, 0::2], totals[:, 1::2])


class _Tally(Totals):
    """Totals by cell and bundle, and the part of each cell that never varies."""

    def __init__(self, cell: Array, bundle: Array, weights: Array | None, steady: Array):
        self._steady, self._matrix = steady[:, None], None
        if len(cell) * _DENSE > len(steady) * BUNDLES and bundle.max() == BUNDLES - 1:
            self._matrix = dense_table(cell, bundle, weights, (len(steady), BUNDLES))
            # Single precision is twice as quick, and exact for whole numbers up to 2²⁴.
            whole = weights is None or not (weights % 1).any()
            if whole and self._matrix.max() * BUNDLES <= 2**24:
                self._matrix = self._matrix.astype(np.float32)
        else:
            *places, totals = count_pairs(cell, bundle, weights, len(steady), BUNDLES)
            self._filled = places[0], places[1], totals.astype(np.float64)

    def _by_cell(self, draws: Array) -> Array:
        """Each resample's cell totals, as a column, given how often it drew each bundle."""
        if self._matrix is not None:
            return np.asarray(self._matrix @ draws.astype(self._matrix.dtype) + self._steady)
        out = self._steady.repeat(draws.shape[1], axis=1)
        label_loops.add_rows(*self._filled, draws.astype(np.float64), out)
        return out

    def __call__(self, draws: Array) -> Array:
        return np.ascontiguousarray(self._by_cell(draws).T)

    def levels(self, scores: Array, draws: Array) -> Levels:
        tp, fp = np.empty((2, len(scores) + 1, draws.shape[1]))
        level_loops.accumulate_stack(self._by_cell(draws), tp, fp)
        return Levels(scores, tp.T, fp.T)


class Bundles:
    """A design's entries, dealt into bundles."""

    def __init__(self, sample: Sample, keys: Iterable[Array], seed: int):
        """`keys` are integer columns that tell apart all entries that any tally will."""
        design = sample.design
        self.count = min(design.units, BUNDLES)
        self._entry, self._weight, self._steady = None, design.total, None
        if design.cluster is not None:
            self._bundle = _deal(np.arange(design.units, dtype=np.uint64), seed)[design.cluster]
            return
        hashes = _hashes(sample, keys)
        if design.count is None:
            self._bundle = _deal(hashes, seed)
            return
        assert design.total is not None
        assert design.square is not None
        # An entry whose rows differ in weight is worth fewer equal ones.
        worth = np.maximum(np.floor(design.total**2 / design.square + 1e-6), 1)
        pieces = worth
        if design.rows > _PIECES:
            # An entry gets an equal share of the pieces or, if it is heavy, its own.
            shares = np.maximum(worth / worth.sum(), 1 / design.entries)
            pieces = np.minimum(worth, np.ceil(shares * _FEWER_PIECES))
        self._entry = np.arange(design.entries).repeat(pieces.astype(np.intp))
        self._bundle = _deal(hashes[self._entry], seed)
        # A piece that stands for f rows varies as they would: by the root of f, not by f.
        varying = np.minimum(np.sqrt(design.square * pieces), design.total)
        varying = np.where(varying > design.total * (1 - 1e-9), design.total, varying)
        self._weight, self._steady = (varying / pieces)[self._entry], design.total - varying

    def cuts(self, levels: Levels) -> Array:
        return coarse_cuts(levels)

    def tally(self, cell: Array, size: int, factor: Array | None = None) -> Totals:
        """Totals by cell, of the weights times the factor. Each row of `cell` counts once."""

        def flat(values: Array | None, entry: Array | None) -> Array | None:
            scale = factor if factor is None or entry is None else factor[..., entry]
            if scale is not None:
                values = scale if values is None else values * scale
            return None if values is None else _for_each(values, copies)

        copies = 1 if cell.ndim == 1 else len(cell)
        steady: Array = np.zeros(size)
        if self._steady is not None:
            steady = np.bincount(cell.ravel(), flat(self._steady, None), size)
        cell = cell if self._entry is None else cell[..., self._entry]
        bundle = self._bundle if copies == 1 else np.tile(self._bundle, copies)
        weights = flat(self._weight, self._entry)
        return _Tally(cell.ravel(), bundle, weights, steady)


class _Rescaled(Totals):
    """Tallied by cell and stratum, so that each stratum can be brought back towards its size."""

    def __init__(self, parts: Totals, places: Array, scales: Callable[[Array], Array], size: int):
        self._parts, self._scales, self._size = parts, scales, size
        self._cell, self._stratum = places

    def __call__(self, draws: Array) -> Array:
        parts = self._parts(draws) * self._scales(draws)[:, self._stratum]
        cells, starts = np.unique(self._cell, return_index=True)
        totals = np.zeros((draws.shape[1], self._size))
        totals[:, cells] = np.add.reduceat(parts, starts, axis=1)
        return totals


class InStrata:
    """In the place of `Bundles`: its resamples, weighted as one model's strata would have them."""

    def __init__(self, bundles: Bundles, own: Design, shared: Design):
        assert own.strata is not None
        self._bundles, self._strata, self.cuts = bundles, own.strata, bundles.cuts
        self._factor = own.totals / shared.totals
        count = len(own.strata.unlabelled)
        self._drawn = bundles.tally(own.strata.code, count, self._factor)
        self._sizes = np.bincount(own.strata.code, own.total, count)

    def _scales(self, draws: Array) -> Array:
        """A stratum's size is left to vary as much as the pool's own would."""
        drawn = self._drawn(draws)
        ratio = self._sizes / np.where(drawn > 0, drawn, 1)
        return np.asarray(ratio ** (1 - np.sqrt(1 - self._strata.unlabelled)))

    def tally(self, cell: Array, size: int, factor: Array | None = None) -> Totals:
        count = len(self._sizes)
        places, index = np.unique(
            cell.astype(np.int64) * count + self._strata.code, return_inverse=True
        )
        factor = combined_weights(self._factor, factor)
        parts = self._bundles.tally(index.reshape(cell.shape), len(places), factor)
        return _Rescaled(parts, np.array(np.divmod(places, count)), self._scales, size)


class _Remainder(Totals):
    def __init__(self, slices: Array, cells: Array, totals: Array, size: int):
        self._filled, self._whole = (slices, cells, totals), np.bincount(cells, totals, size)

    def __call__(self, draws: Array) -> Array:
        first, last = draws[0, [0, -1]]
        part = slice(*self._filled[0].searchsorted([first, last + 1]))
        slices, cells, totals = (each[part] for each in self._filled)
        left = np.tile(self._whole, (last + 1 - first, 1))
        left[slices - first, cells] -= totals
        return left


class Omissions:
    """In the place of `Bundles`: samples that each leave out one slice."""

    def __init__(self, design: Design, slices: Array, count: int, rankings: int):
        self._design, self._slices, self._count = design, slices, count
        self._levels = max(_OMITTED_LEVELS // (count * rankings), _ALL_LEVELS)

    def blocks(self) -> Iterator[Array]:
        """Of the slices' numbers, as one row."""
        width = int(np.clip(_OMITTED_LEVELS // 16 // self._levels, 1, _BLOCK))
        for start in range(0, self._count, width):
            yield np.arange(start, min(start + width, self._count))[None]

    def cuts(self, levels: Levels) -> Array:
        """All of them, unless slices times levels are many millions."""
        if (last := len(levels.scores)) <= self._levels:
            return np.arange(last + 1)
        shares = np.linspace(0, 1, self._levels // 2)
        even = [levels.quantile_cuts(side, shares) for side in (POSITIVE, NEGATIVE)]
        return np.unique(np.concatenate([coarse_cuts(levels), *even]))

    def tally(self, cell: Array, size: int, factor: Array | None = None) -> Totals:
        copies = len(np.atleast_2d(cell))
        weights = _for_each(self._design.totals * (1 if factor is None else factor), copies)
        found = count_pairs(np.tile(self._slices, copies), cell.ravel(), weights, self._count, size)
        return _Remainder(*found, size)


@dataclass(frozen=True)
class Draws:
    """How often each resample draws each bundle, a block of resamples at a time."""

    bundles: int
    resamples: int
    seed: int

    def __len__(self) -> int:
        return -(-self.resamples // _BLOCK)

    def __iter__(self) -> Iterator[Array]:
        random = np.random.default_rng([self.seed, 1])
        for start in range(0, self.resamples, _BLOCK):
            width = min(_BLOCK, self.resamples - start)
            picks = random.integers(self.bundles, size=(width, self.bundles))
            picks += np.arange(width)[:, None] * self.bundles
            counts = np.bincount(picks.ravel(), minlength=picks.size).astype(np.uint8)
            yield np.ascontiguousarray(counts.reshape(picks.shape).T)


def _deal(hashes: Array, seed: int) -> Array:
    """Each unit's bundle, which does not depend on the order in which the units came."""
    if len(hashes) <= BUNDLES:
        return hashes.argsort(kind="stable").argsort().astype(np.int32)
    salt = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    bundles, bits = np.empty(len(hashes), np.int32), 13
    while not label_loops.deal(hashes, salt, bundles, BUNDLES, bits):
        bits = min(bits + 3, len(hashes).bit_length() + 1)
    return bundles


def canonical_order(sample: Sample, keys: Iterable[Array]) -> Array:
    """An order of the entries that does not depend on the order in which they came."""
    return sort_with_order(_hashes(sample, keys))[1]


def _hashes(sample: Sample, keys: Iterable[Array]) -> Array:
    design = sample.design
    mixed = np.zeros(design.entries, np.uint64)

    def mix_part(column: Array, mixed: Array) -> None:
        for start in range(0, len(mixed), _CACHED):
            words, block = mixed[start : start + _CACHED], column[start : start + _CACHED]
            np.bitwise_xor(words, block, out=words, casting="unsafe", dtype=np.uint64)
            words *= np.uint64(0x9E3779B97F4A7C15)
            words ^= words >> np.uint64(29)

    def mix(column: Array) -> None:
        by_parts(mix_part, column, mixed)

    for key in keys:
        mix(key)
        del key
    for own in (
        (design, *map(sample.designs.__getitem__, sorted(sample.designs))) if design.strata else ()
    ):
        mix(np.asarray(own.strata and own.strata.code))
    if design.total is not None and not design.simple:
        weights = design.total if design.count is None else design.total / design.count
        # Rounded, so that dividing by a frequency cannot move a row.
        mix((weights / weights.max()).astype(np.float32).view(np.uint32))
    for amount in sample.amounts:
        mix(amount.view(np.uint64))
    if design.count is not None and design.rows > _PIECES:
        mix(design.count.view(np.uint64))
    return mixed


def coarse_cuts(levels: Levels, *focuses: int) -> Array:
    """A few hundred cuts that keep a curve's shape: all of them, if there are no more.

    They lie at each class's quantiles, and ever closer together towards the two ends and towards
    any cuts in focus, where single rows decide a metric.
    """
    last = len(levels.scores)
    if last <= _ALL_LEVELS:
        return np.arange(last + 1)
    shares = np.linspace(0, 1, _QUANTILES)
    after = [levels.quantile_cuts(side, shares) for side in (POSITIVE, NEGATIVE)]
    near = np.geomspace(1, last, int(np.log(last) * 8)).round()
    parts = [*after, after[0] - 1, [0, last], near[::2], last - near[::4]]
    for focus in focuses:
        parts += [[focus], focus + near, focus - near]
    return np.unique(np.clip(np.concatenate(parts), 0, last).astype(np.intp))
