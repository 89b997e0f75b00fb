"""Each row's own cost, budgets and review bands, against brute force."""

import math
from itertools import product

import numpy as np
import pytest
from helpers import assert_mentions, close, quiet, refused, warned
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

from cutline import evaluate, gate

row = st.tuples(st.booleans(), st.integers(0, 9), st.integers(0, 50), st.integers(1, 3))
tables = st.lists(row, max_size=25).map(
    lambda rows: np.array([*rows, (1, 7, 5, 1), (0, 3, 5, 1)]).T
)


def payments(size=4000, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(size) < 0.1
    scores = {
        name: random.normal(size=size) + shift * y for name, shift in (("a", 2.5), ("b", 1.8))
    }
    return {"y": y, "amount": random.lognormal(4, 1.2, size), "site": np.arange(size) % 3, **scores}


@given(tables, st.sampled_from([None, 0.3]), st.sampled_from([1.0, 0.4]))
def test_the_threshold_of_least_cost_within_a_budget_of_rows(table, prevalence, budget):
    y, s, amount, w = table
    share = np.average(y, weights=w)
    mass = w * (
        1 if prevalence is None else np.where(y, prevalence / share, (1 - prevalence) / (1 - share))
    )
    costs = {
        t: np.average(np.where(y, amount * (s < t), 4 * (s >= t)), weights=mass)
        for t in [math.inf, *s]
        if np.average(s >= t, weights=mass) <= budget + 1e-12
    }
    given = {"optimize": "cost", "require": f"flagged<={budget}", "prevalence": prevalence}

    with quiet():
        found = evaluate(
            truth=y, scores=s, weights=w, cost_fn=amount, cost_fp=4, resamples=20, **given
        )

    (model,) = found.models.values()
    assert model.metrics["cost"].value == close(min(costs.values())) == costs[model.threshold.value]
    assert model.counts.tp == w[(y == 1) & (s >= model.threshold.value)].sum()


@pytest.mark.parametrize("options", [{}, {"interval": "bootstrap"}, {"prevalence": 0.02}])
def test_a_constant_column_is_that_constant(options):
    rows = payments() | {"flat": np.full(4000, 20.0)}
    given = {
        "data": rows,
        "truth": "y",
        "scores": ["a", "b"],
        "optimize": "cost",
        "by": "site",
    } | options

    column, number = evaluate(**given, cost_fn="flat"), evaluate(**given, cost_fn=20)

    assert column.thresholds == number.thresholds
    assert column.verdict.expected == pytest.approx(number.verdict.expected, rel=0.03)
    for name in ("metrics", "comparisons", "slices", "gaps"):
        ours, theirs = column.table(name), number.table(name)
        assert ours["value"] == close(theirs["value"])
        assert ours["se"] == pytest.approx(theirs["se"], rel=0.15)


def test_the_error_of_a_mean_cost_and_its_gate():
    rows = payments()
    losses = np.where(rows["y"], rows["amount"] * (rows["a"] < 1), 2 * (rows["a"] >= 1))
    given = {"data": rows, "truth": "y", "threshold": 1, "cost_fn": "amount", "cost_fp": 2}

    found = evaluate(**given, scores="a", metrics="cost").models["a"].metrics["cost"]

    assert [found.value, found.se] == close([losses.mean(), losses.std(ddof=1) / 4000**0.5])
    assert found.high - found.value > found.value - found.low
    assert gate(**given, candidate="a", require=f"cost<={found.high + 0.01}").outcome == "pass"
    with refused("'amount' is negative", "position 0"):
        evaluate(**given | {"data": rows | {"amount": -rows["amount"]}}, scores="a")
    with refused("costs cannot be used with bins"):
        evaluate(**given, scores="a", bins=64)


def test_a_budget_is_guaranteed_by_clopper_and_pearsons_limit():
    given = {"truth": "y", "scores": "a", "optimize": "recall", "guarantee": True}

    model = evaluate(payments(), **given, require="flagged<=0.05").models["a"]

    most = max(k for k in range(400) if beta.ppf(0.95, k + 1, 4000 - k) <= 0.05)
    rows = payments()
    assert model.counts.tp == rows["y"][np.argsort(-rows["a"])[:most]].sum()
    assert model.counts.tp + model.counts.fp <= most
    assert model.threshold.guaranteed == "exact"
    with warned("cannot guarantee flagged<=0.05", "59 rows"):
        evaluate(payments(40), **given, require="flagged<=0.05")


@settings(max_examples=80)
@given(tables, st.sampled_from(["npv", "recall"]), st.sampled_from([0.5, 0.7, 0.9]), st.booleans())
def test_a_band_holds_the_fewest_rows_that_its_requirements_allow(table, out, limit, lower):
    y, s, _, w = table

    def share(hits, among):
        return w[hits & among].sum() / w[among].sum() if among.any() else -1

    def allowed(low, high):
        negative = share(y == 0, s < low) if out == "npv" else share(s >= low, y == 1)
        return low <= high and negative >= limit - 1e-12 and share(y == 1, s >= high) >= 0.7 - 1e-12

    bands = [(a, b) for a, b in product([*set(s), math.inf], repeat=2) if allowed(a, b)]
    given = {"rule_out": f"{out}>={limit}", "rule_in": "precision>=0.7", "resamples": 20}
    given |= {"scores": {"m": -s if lower else s}, "lower_is_positive": "m" if lower else None}

    with quiet():
        review = evaluate(truth=y, frequency=w, **given).models["m"].review

    if not bands:
        assert review is None
        return
    low, high = (-review.high, -review.low) if lower else (review.low, review.high)
    fewest = min(w[(a <= s) & (s < b)].sum() for a, b in bands)
    assert (low, high) in bands
    assert review.share.value == close(fewest / w.sum())
    assert review.counts.positives_reviewed + review.counts.negatives_reviewed == fewest
    assert (review.counts.fn, review.counts.fp) == (
        w[(s < low) & (y == 1)].sum(),
        w[(s >= high) & (y == 0)].sum(),
    )


def test_models_are_ranked_by_their_bands_and_both_ends_are_guaranteed():
    rows = payments()
    given = {"truth": "y", "scores": ["b", "a"], "rule_out": "recall>=0.95", "rule_in": "fpr<=0.01"}

    plain, sure = evaluate(rows, **given, by="site"), evaluate(rows, **given, guarantee=True)

    assert (plain.verdict.metric, plain.verdict.contenders) == ("reviewed", ("a",))
    band, wider = plain.models["a"].review, sure.models["a"].review
    assert wider.low < band.low < band.high < wider.high
    # Two models and two ends share the risk.
    assert beta.ppf(0.05 / 4, rows["y"].sum() - wider.counts.fn, wider.counts.fn + 1) >= 0.95
    assert sum(each.models["a"].review.counts.fn for each in plain.slices) == band.counts.fn
    assert plain.models["a"].metrics["recall"].value == close(1 - band.counts.fn / rows["y"].sum())
    assert_mentions(repr(sure), "ruled out +reviewed +ruled in", "guaranteed")
    missed = (errors := plain.table("errors"))["score"][errors["model"] == "a"]
    assert not ((band.low <= missed) & (missed < band.high)).any()


def test_it_says_when_one_threshold_meets_both():
    result = evaluate(payments(), truth="y", scores="a", rule_out="npv>=0.93", rule_in="ppv>=0.5")

    assert result.decision.threshold[0] == result.decision.threshold[1]
    assert "One threshold meets both" in result.verdict.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rule_in": None}, "two ends"),
        ({"rule_out": "precision>=0.9"}, "rule_out cannot be"),
        ({"optimize": "f1"}, "optimize cannot be used"),
        ({"metrics": "f1"}, "both kinds of error"),
        ({"bins": 64}, "bins"),
    ],
)
def test_what_a_band_cannot_do_is_refused(change, words):
    with refused(words):
        evaluate(
            payments(),
            truth="y",
            scores="a",
            **{"rule_out": "npv>=0.99", "rule_in": "ppv>=0.9"} | change,
        )
