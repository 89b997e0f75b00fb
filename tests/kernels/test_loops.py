"""The compiled shortcuts against their plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline._kernels import level_loops, matrices, radix, sorting

SEEDS = st.integers(0, 2**32)
SHAPES = {
    "even": lambda random, n: random.normal(size=n),
    "tiny": lambda random, n: np.exp(-30 * random.random(n)),
    "tied": lambda random, n: (
        random.integers(-n // 4 - 1, n // 4 + 1, n) * random.choice([-1.0, 1.0], n)
    ),
    "crowded": lambda random, n: np.append(random.random(n - 1) * 1e-9 + 1, 1e300),
    "vast": lambda random, n: random.uniform(-1, 1, n) * 1.7e308,
    "single": lambda random, n: random.random(n, np.float32),
    "infinite": lambda random, n: np.append(random.random(n - 1), np.inf),
}


@pytest.mark.parametrize("shape", SHAPES)
@given(SEEDS, st.sampled_from([1, 2, 7, 300, 4096, 4097]), st.sampled_from([0, 0.3, 1]))
def test_few_scores_sort_as_a_stable_sort_does(shape, seed, rows, share):
    random = np.random.default_rng(seed)
    scores, flags = SHAPES[shape](random, rows), random.random(rows) < share
    weights = np.arange(rows, dtype=float)

    sides = sorting.sorted_sides(flags.view(np.uint8), scores, weights)

    for side, own in zip(sides, (flags, ~flags), strict=True):
        order = scores[own].argsort(kind="stable")
        assert side.scores.tolist() == scores[own][order].tolist()
        assert side.weights.tolist() == weights[own][order].tolist()


def test_a_radix_sort_in_many_parts():
    random = np.random.default_rng(0)
    values, flags = random.normal(size=2_200_000), random.random(2_200_000) < 0.3

    on, off = radix.sorted_split(flags.view(np.uint8), values)

    assert np.array_equal(on, np.sort(values[flags]))
    assert np.array_equal(off, np.sort(values[~flags]))


@given(SEEDS, st.sampled_from([2, 50, 100_000]))
def test_coarse_cells_lie_between_their_cuts(seed, levels):
    random = np.random.default_rng(seed)
    cuts = np.unique([0, levels, *random.integers(levels, size=40), *range(min(levels, 9))])
    cells = np.arange(2 * levels, dtype=np.int32)

    level_loops.coarsen(cells, cuts, found := np.empty_like(cells))

    assert np.array_equal(found, 2 * (cuts.searchsorted(cells // 2, "right") - 1) + cells % 2)


@given(SEEDS, st.sampled_from([1, 2, 9]))
def test_skipping_ahead_misses_no_crossing(seed, digits):
    random = np.random.default_rng(seed)
    y = random.random(3000) < 0.4
    curves, rates = [], []
    for scores in (random.normal(y), random.normal(y, 1 + y * random.random())):
        _, tp, fp, _ = sorting.counted_levels(scores.round(digits), (~y).view(np.uint8))
        curves += [fp, tp]
        rates.append((fp / fp[-1] + tp / tp[-1], fp / fp[-1]))
    along = np.union1d(rates[0][0], rates[1][0])
    gap = np.interp(along, *rates[1]) - np.interp(along, *rates[0])
    signs = np.sign(gap[np.abs(gap) > 1e-12])

    first, crossings = level_loops.lead_changes(*curves)

    assert (first, len(crossings)) == (signs[0], np.count_nonzero(np.diff(signs)))
    for fpr in crossings:
        ranges = [(s[x >= fpr - 1e-9][0], s[x <= fpr + 1e-9][-1]) for s, x in rates]
        assert max(map(min, ranges)) <= min(map(max, ranges)) + 1e-9


@given(SEEDS)
def test_the_first_highest_is_argmax(seed):
    matrix = np.random.default_rng(seed).integers(3, size=(40, 5)).astype(float)

    assert np.array_equal(matrices.first_highest(matrices.by_column(matrix)), matrix.argmax(axis=1))


@given(SEEDS, st.sampled_from([1, 600, 20_000]), st.sampled_from([3, 2**40, 2**64]))
def test_the_order_of_hashes_is_a_stable_sorts(seed, rows, span):
    hashes = np.random.default_rng(seed).integers(span, size=rows, dtype=np.uint64)
    hashes[::7] = hashes[0] ^ np.arange(len(hashes[::7]), dtype=np.uint64) % np.uint64(3)

    assert np.array_equal(sorting.order_of_hashes(hashes), hashes.argsort(kind="stable"))
