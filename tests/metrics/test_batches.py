"""Batches that lack a class: their matrices add up to that of all the rows, and invent no label."""

from itertools import permutations

import pytest
from helpers import counts, quiet, refused
from hypothesis import given
from hypothesis import strategies as st

from cutline import Confusion, Ranking

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

# The negative label, the positive one, and `positive=`.
CODINGS = [
    *[(0, 1, None), (-1, 1, None), (False, True, None), ("well", "ill", "ill")],
    *[("ham", "spam", "spam"), (1, 0, 0), (1, -1, -1), (True, False, False), (1, 2, 2)],
]
codings = pytest.mark.parametrize("coding", CODINGS, ids=str)
edges = pytest.mark.parametrize("thresholds", [None, [0.25, 0.5]])


def ranked(rows, coding, thresholds=None):
    y, scores = [coding[positive] for positive, _ in rows], [score for _, score in rows]
    return Ranking.from_scores(y, scores, positive=coding[2], thresholds=thresholds)


def assert_adds_up(batches, coding, thresholds):
    parts = [ranked(rows, coding, thresholds) for rows in batches]
    whole = ranked([row for rows in batches for row in rows], coding, thresholds).at(0.5)
    for total in (sum(part.at(0.5) for part in parts), sum(parts).at(0.5)):
        assert total == whole
        assert repr(total) == repr(whole)  # 1 equals True, but is not the user's label.
    for part in parts:
        assert set(map(repr, part.at(0.5).labels)) <= set(map(repr, [*coding[:2], None]))


@codings
@edges
def test_batches_of_one_class_add_up_in_any_order(coding, thresholds):
    batches = [[(1, 0.9), (1, 0.2)], [(1, 0.1)], [(0, 0.7), (0, 0.6), (0, 0.3)], []]
    for order in permutations(batches):
        assert_adds_up(order, coding, thresholds)


@codings
@edges
@given(st.lists(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 1)), max_size=3), min_size=1))
def test_any_batches_add_up(coding, thresholds, batches):
    assert_adds_up(batches, coding, thresholds)


@codings
def test_positives_alone_keep_their_counts_and_name_no_other_class(coding):
    alone = ranked([(1, 0.9), (1, 0.8), (1, 0.2)], coding).at(0.5)
    labelled = Confusion.from_labels([coding[1]], [coding[1]], positive=coding[2])

    assert counts(alone) == (2, 0, 1, 0)
    assert alone.metric("recall", prevalence=0.1) == pytest.approx(2 / 3)
    for matrix in (alone, labelled):
        with quiet():
            by_label = matrix.metric("recall", average="none", prevalence=0.1)
        assert set(by_label) == {coding[1], coding[0] if isinstance(coding[0], bool) else None}


def test_positives_alone_keep_the_layout_of_0_and_1():
    assert ranked([(1, 0.9)], (0, 1, None)).at(0.5).matrix.tolist() == [[0, 0], [0, 1]]
    assert ranked([(1, 0.9)], (1, 0, 0)).at(0.5).matrix.tolist() == [[1, 0], [0, 0]]
    assert "'ill' alone" in repr(ranked([(1, 0.9)], ("well", "ill", "ill")).at(0.5))


def test_a_miss_is_not_given_to_one_of_several_other_classes():
    ranking, many = ranked([(1, 0.4)], ("b", "a", "a")), Confusion.from_labels(["b"], ["c"])

    assert ranking.at(0.3) + many == Confusion.from_labels(["a", "b"], ["a", "c"], positive="a")
    with refused("'b' and 'c'", "from_labels"):
        ranking.at(0.5) + many
