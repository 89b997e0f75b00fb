"""What `read` makes of the arguments that describe rows: their costs, ids and warnings."""

from dataclasses import dataclass, field
from math import inf, nan

import numpy as np
import pytest

from cutline import InputError
from cutline._data.columns import Arguments
from cutline._data.read import read


@dataclass(frozen=True, kw_only=True)
class Priced(Arguments):
    costs: dict = field(default_factory=dict)

    @property
    def priced(self):
        return self.costs


def with_review_cost(cost, fee=(1, 2, 3, 4), **options):
    rows = {"y": [0, 1, 0, 1], "s": [0.1, 0.9, 0.4, 0.6], "fee": list(fee)}
    costs = {"cost_fp": 2, "cost_fn": 5, "cost_review": cost}
    return read(rows, Priced(truth="y", scores="s", costs=costs, **options))


@pytest.mark.parametrize(
    ("cost", "expected"), [("fee", [1, 2, 3, 4]), ([4, 3, 2, 0], [4, 3, 2, 0]), (7, [7] * 4)]
)
def test_a_review_cost_is_a_column_an_array_or_a_number(cost, expected):
    data = with_review_cost(cost)
    assert data.review_costs.tolist() == expected
    assert data.costs.tolist() == [2, 5, 2, 5]
    assert data.take(np.array([3, 0])).review_costs.tolist() == [expected[3], expected[0]]


def test_review_costs_stay_with_their_rows_when_some_are_dropped():
    data = with_review_cost("fee", [1, nan, 3, 4], missing="drop", weights=[1, 1, 0, 1])
    assert data.review_costs.tolist() == [1, 4]


@pytest.mark.parametrize("bad", [-1, inf, nan])
def test_a_review_cost_is_finite_and_not_negative(bad):
    with pytest.raises(InputError, match=r"'fee'.*position 2"):
        with_review_cost("fee", [1, 2, bad, 4])
    with pytest.raises(InputError, match="cost_review is"):
        with_review_cost(bad)
