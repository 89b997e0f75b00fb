"""What `read` makes of the arguments that describe rows: their costs, ids and warnings."""

from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, findings, quiet, refused

from cutline import InputError, evaluate, gate
from cutline._data.read import read
from cutline._data.spec import Spec


def with_review_cost(cost, fee=(1, 2, 3, 4), **options):
    rows = {"y": [0, 1, 0, 1], "s": [0.1, 0.9, 0.4, 0.6], "fee": list(fee)}
    costs = {"cost_fp": 2, "cost_fn": 5, "cost_review": cost}
    return read(rows, Spec(truth="y", scores="s", threshold=(0.3, 0.7), **costs, **options))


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


def copied_cases():
    """60 cases, 20 times each. 27 of the 30 positives are found."""
    scores = [0.9] * 27 + [0.1] * 33
    cases = pd.DataFrame({"case": range(60), "y": [1] * 30 + [0] * 30, "s": scores})
    return pd.concat([cases] * 20, ignore_index=True).assign(row=range(1200))


RECALL = {"truth": "y", "candidate": "s", "threshold": 0.5, "require": "recall>=0.85"}


@pytest.mark.parametrize("saved", [False, True])
def test_a_repeated_id_is_a_cluster(tmp_path, saved):
    data, options = copied_cases(), {"truth": "y", "scores": "s", "threshold": 0.5}
    if saved:
        data.to_csv(data := tmp_path / "rows.csv", index=False)

    with quiet():
        by_id = evaluate(data, **options, id="case")
        assert by_id.clusters == 60
        assert findings(by_id) == findings(evaluate(data, **options, clusters="case"))
        assert gate(data, **RECALL, id="case").outcome != "pass"
        assert gate(data, **RECALL, id="row").outcome == "pass"


@pytest.mark.parametrize(
    ("options", "clusters", "by_id"),
    [
        ({"id": "case"}, 60, True),
        ({"id": "row"}, None, False),
        ({"id": "case", "clusters": "y"}, 2, False),
        ({"id": "case", "weights": np.arange(1200) < 60}, None, False),
        ({"id": "case", "model_column": "copy"}, None, False),
    ],
)
def test_only_ids_that_repeat_among_the_cases_are_clusters(options, clusters, by_id):
    rows = copied_cases().assign(copy=lambda d: d.row // 60)

    data = read(rows, Spec(truth="y", scores="s", **options))

    assert (None if data.clusters is None else len(set(data.clusters))) == clusters
    assert data.clustered_by_id == by_id


def test_a_repeated_id_stops_what_cannot_take_clusters(tmp_path):
    rows, paths = copied_cases(), [tmp_path / "a.csv", tmp_path / "b.csv"]
    rows.to_csv(paths[0], index=False)
    rows[["case"]].to_csv(paths[1], index=False)

    with refused("repeats 60 ids", "clusters"):
        gate(paths, **RECALL, id="case")
    with refused("repeats 60 ids", "clusters"):
        gate(paths[0], **RECALL, id="case", bins=100)
    with refused("id cannot be used with bins", "cluster"):
        gate(rows, **RECALL, id="case", bins=100)


@pytest.mark.parametrize("bins", [None, 10])
@pytest.mark.parametrize(
    ("strays", "missing", "words"),
    [
        (["Ann has HIV"] * 4, "wrong", "never gives 'c'"),
        (["Ann has HIV"] * 4, "error", "never gives 'c'"),
        (["c", "c", "Ann has HIV", "ANN has HIV"], "error", "differ only by case"),
        (["c", "c", "1961-04-02 Ann", "2/4/1961 Ann"], "error", "dates in several ways"),
        (["c", "c", "c", "nuLL"], "error", "counted as a class"),
    ],
)
def test_no_warning_quotes_a_stray_answer(strays, missing, words, bins):
    rows = {"y": list("aabbcccc"), "said": [*"aabb", *strays]}

    data = read(rows, Spec(truth="y", predictions="said", missing=missing, bins=bins))

    assert_mentions(text := " ".join(data.warnings), "'said'", words)
    assert not [stray for stray in strays if stray != "c" and stray in text]
