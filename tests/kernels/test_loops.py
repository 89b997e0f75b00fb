"""The compiled shortcuts against their plain definitions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline._inference.methods.resampling import BUNDLES, _deal
from cutline._kernels import counting, level_loops, radix, score_loops, sorting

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

    assert np.array_equal(counting.first_highest(counting.by_column(matrix)), matrix.argmax(axis=1))


@given(SEEDS, st.sampled_from([1, 600, 50_000]), st.sampled_from([1, 3, 5000, 2**64]))
def test_equal_rows_get_the_same_bundles_in_any_order_and_all_are_dealt_evenly(seed, rows, span):
    random = np.random.default_rng(seed)
    hashes = random.integers(span, size=rows, dtype=np.uint64)
    shuffled = random.permutation(hashes)

    dealt, again = (_deal(each, seed) for each in (hashes, shuffled))

    assert sorted(zip(hashes.tolist(), dealt.tolist(), strict=True)) == sorted(
        zip(shuffled.tolist(), again.tolist(), strict=True)
    )
    sizes = np.bincount(dealt)
    if rows <= BUNDLES:
        assert sizes.tolist() == [1] * rows
    else:
        assert (len(sizes), sizes.var() / sizes.mean()) == (BUNDLES, pytest.approx(1, abs=0.2))


@pytest.mark.parametrize("shape", SHAPES)
@given(SEEDS, st.sampled_from([1, 7, 600, 3000]))
def test_counted_levels_are_the_distinct_scores(shape, seed, rows):
    random = np.random.default_rng(seed)
    scores, sides = SHAPES[shape](random, rows), random.integers(2, size=rows, dtype=np.uint8)
    distinct, level = np.unique(-scores, return_inverse=True)

    found, tp, fp, cell = sorting.counted_levels(scores, sides)

    assert np.array_equal(found, -distinct)
    assert np.array_equal(cell, 2 * level + sides)
    for side, totals in enumerate((tp, fp)):
        assert np.array_equal(np.diff(totals), np.bincount(level, sides == side))


@given(SEEDS, st.sampled_from([1, 130, 1000]), st.sampled_from([0.002, 0.4]), st.booleans())
def test_opposite_moves_are_sums_by_side_and_sign(seed, levels, share, weighted):
    random = np.random.default_rng(seed)
    rows = 1.0 * (random.random((levels, 2)) < share)
    slopes = random.normal(size=(levels, 2)).cumsum(axis=0).round()
    squares = rows * random.random((levels, 2)) if weighted else rows
    tp, fp = (np.append(0, each.cumsum()) for each in rows.T)

    found = level_loops.opposite_moves(slopes, tp, fp, squares.ravel() if weighted else None)

    for side, (direction, sign) in product((0, 1), enumerate((-1, 1))):
        moves, others = np.maximum(sign * slopes[:, side], 0), rows[:, 1 - side]
        sums = others @ (moves > 0), others @ moves, squares[:, 1 - side] @ moves**2
        assert found[side, direction] == pytest.approx(sums)


@given(SEEDS, st.sampled_from([0, 1, 9]))
def test_weighted_areas_are_sums_over_pairs(seed, digits):
    random = np.random.default_rng(seed)
    pos, neg = (
        np.sort(random.normal(k, size=random.integers(1, 30)).round(digits)) for k in (1, 0)
    )
    on, off = (random.lognormal(size=len(each)) for each in (pos, neg))
    won = on @ (np.sign(pos[:, None] - neg) + 1) @ off / 2
    tp, fp = (pos[:, None] <= pos) @ on, (pos[:, None] <= neg) @ off

    found = score_loops.weighted_areas(pos, on, neg, off)

    assert found == pytest.approx((won / on.sum() / off.sum(), on @ (tp / (tp + fp)) / on.sum()))
    assert score_loops.weighted_areas(pos + 99, on, neg, off)[0] == 1
    assert score_loops.weighted_areas(pos - 99, on, neg, off)[0] == 0


@given(st.lists(st.floats(), min_size=1, max_size=11))
def test_the_least_is_nan_unless_all_are_finite(values):
    expected = min(values) if np.isfinite(values).all() else np.nan

    np.testing.assert_equal(score_loops.least_finite(np.array(values)) + 0, expected + 0)


def test_only_a_read_only_matrix_is_shared():
    matrix = np.random.default_rng(0).random((5, 3))
    columns, theirs = counting.by_column(matrix), np.asfortranarray(matrix)

    assert np.shares_memory(counting.stacked(list(columns)), columns)
    assert np.array_equal(counting.stacked(list(columns[::-1])), matrix.T[::-1])
    assert not np.shares_memory(counting.stacked(list(counting.by_column(theirs))), theirs)
