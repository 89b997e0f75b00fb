"""Guarantees, ranges, expected values and costs, against independent calculations."""

import re

import numpy as np
import pytest
from helpers import assert_mentions, close, quiet, refused, warned
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from cutline import evaluate


def sample(positives, negatives=300, models=1, shift=2.0):
    y = np.arange(positives + negatives) < positives
    noise = np.random.default_rng(0).normal(size=(models, len(y)))
    return {"truth": y, "scores": {f"m{k}": shift * y + z for k, z in enumerate(noise)}}


def guaranteed(data, require="recall>=0.9", optimize="specificity", **more):
    return evaluate(**data, require=require, optimize=optimize, guarantee=True, resamples=2, **more)


def errors_allowed(rows, rate, risk):
    """The most errors that a true error rate of `rate` makes unlikely."""
    return int((binom.cdf(np.arange(rows), rows, rate) <= risk).sum()) - 1


def rates(y, s, threshold):
    flagged = s >= threshold
    return {
        "recall": flagged[y].mean(),
        "fpr": flagged[~y].mean(),
        "precision": y[flagged].mean() if flagged.any() else np.nan,
    }


@pytest.mark.parametrize(
    ("positives", "models", "others", "level"),
    [
        (29, 1, [], 0.95),
        (49, 8, [], 0.95),
        (400, 1, [], 0.95),
        (400, 1, [], 0.8),
        (400, 8, [], 0.95),
        (400, 2, ["fpr<=0.9"], 0.95),
    ],
)
def test_guaranteed_recall_is_a_binomial_order_statistic(positives, models, others, level):
    data = sample(positives, models=models)
    misses = errors_allowed(positives, 0.1, (1 - level) / models / (1 + len(others)))

    result = guaranteed(data, ["recall>=0.9", *others], level=level)

    for name, s in data["scores"].items():
        assert result.thresholds[name] == np.sort(s[:positives])[misses]
        assert result.models[name].threshold.guaranteed == "exact"


def test_guaranteed_fpr_stays_above_a_binomial_order_statistic():
    data = sample(200)
    s = data["scores"]["m0"]
    barrier = np.sort(s[200:])[::-1][errors_allowed(300, 0.1, 0.05)]

    result = guaranteed(data, "fpr<=0.1", "recall")

    assert result.thresholds["m0"] == s[:200][s[:200] > barrier].min()


@pytest.mark.parametrize(("models", "needed"), [(1, 29), (8, 49)])
def test_one_positive_too_few_is_infeasible_and_says_what_it_takes(models, needed):
    offer = int(1000 * (0.05 / models) ** (1 / (needed - 1))) / 1000

    with warned(f"at least {needed} positives", f"can guarantee recall>={offer}"):
        result = guaranteed(sample(needed - 1, models=models))

    assert result.verdict.best is None
    assert result.to_dict()["models"]["m0"]["threshold"] == {"source": "infeasible"}
    assert guaranteed(sample(needed - 1, models=models), f"recall>={offer}").verdict.best


def test_impossible_requirements_give_the_nearest_trade_off():
    data = sample(100, shift=1)
    y, s = data["truth"], data["scores"]["m0"]

    def shortfall(threshold):
        at = rates(y, s, threshold)
        return max(0.9 - at["recall"], at["fpr"] - 0.1)

    with warned("No threshold gives"):
        result = evaluate(**data, require=["recall>=0.9", "fpr<=0.1"])

    nearest = float(re.search(r"nearest, (\S+),", result.warnings[0])[1])
    assert shortfall(nearest) == close(min(map(shortfall, s)))
    assert result.models["m0"].threshold.source == "infeasible"


@given(
    rows=st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=30),
    limits=st.dictionaries(
        st.sampled_from(["recall", "fpr", "precision"]),
        st.sampled_from([0.25, 0.5, 0.75]),
        min_size=1,
    ),
    guarantee=st.booleans(),
)
def test_a_threshold_never_breaks_a_requirement(rows, limits, guarantee):
    y, s = map(np.array, zip(*([(True, 5), (False, 2), *rows] * 4), strict=True))
    require = [f"{name}{'<=' if name == 'fpr' else '>='}{x}" for name, x in limits.items()]

    def allowed(threshold):
        at = rates(y, s, threshold)
        return all(at[n] <= x if n == "fpr" else at[n] >= x for n, x in limits.items())

    with quiet():
        result = evaluate(
            truth=y, scores={"m": s}, require=require, guarantee=guarantee, resamples=2
        )

    if (value := result.models["m"].threshold.value) is not None:
        assert allowed(value)
    else:
        assert guarantee or not any(map(allowed, [*s, np.inf]))


@pytest.mark.parametrize(
    "design", [{"weights": 1 + np.arange(500) % 3}, {"clusters": np.arange(500) // 2}]
)
def test_weights_or_clusters_make_a_guarantee_asymptotic(design):
    result = guaranteed(sample(200), **design)

    assert result.models["m0"].threshold.guaranteed == "asymptotic"
    assert_mentions(result.verdict.text, "asymptotic")


@pytest.mark.parametrize(
    ("require", "message"),
    [(None, "Add require"), ("f1>=0.5", "not f1"), ("recall>0.9", "metric>=number")],
)
def test_what_cannot_be_guaranteed_is_refused(require, message):
    with refused(message):
        guaranteed(sample(50), require)


def test_a_chosen_threshold_has_a_range_and_a_more_modest_expected_value():
    data = sample(60, 140, shift=1.2)
    y, s = data["truth"], data["scores"]["m0"]

    model = evaluate(**data).models["m0"]

    low, high = model.threshold.range
    assert low < model.threshold.value < high
    for name in ("recall", "precision"):
        assert model.threshold.at_range[name] == close([rates(y, s, t)[name] for t in (low, high)])
    assert 0 < model.metrics["f1"].value - model.threshold.expected["f1"] < 0.08


def test_a_given_threshold_has_no_range():
    model = evaluate(**sample(60), threshold=1).to_dict()["models"]["m0"]

    assert model["threshold"] == {"value": 1, "side": ">=", "source": "given"}


def test_only_a_close_winner_is_expected_to_fall_back():
    data = sample(60, models=8, shift=1)
    tight = evaluate(**data, threshold=0, metrics="roc_auc")
    data["scores"]["m0"] += 2 * data["truth"]
    clear = evaluate(**data, threshold=0, metrics="roc_auc")

    assert tight.verdict.expected < tight.models[tight.verdict.best].metrics["roc_auc"].value - 0.01
    assert clear.verdict.expected == close(clear.models["m0"].metrics["roc_auc"].value)


def least_cost(y, s, prevalence, cost_fp, cost_fn):
    flagged = s >= np.append(s, np.inf)[:, None]
    fnr, fpr = 1 - flagged[:, y].mean(axis=1), flagged[:, ~y].mean(axis=1)
    return (prevalence * fnr * cost_fn + (1 - prevalence) * fpr * cost_fp).min()


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_costs_and_the_ranges_won_match_brute_force(prevalence):
    data, share = sample(100, models=3, shift=1), prevalence or 0.25
    y, scores = data["truth"], data["scores"]
    scores["m0"][y] = 2 * scores["m0"][y] - 1  # Wide, so it leads only at low rates.

    result = evaluate(
        **data, optimize="cost", cost_fp=2, cost_fn=7, prevalence=prevalence, resamples=2
    )

    for name, s in scores.items():
        assert result.models[name].metrics["cost"].value == close(least_cost(y, s, share, 2, 7))
    for leads, end, setting in [
        (result.verdict.best_by_prevalence, 1, lambda x: (x, 2, 7)),
        (result.verdict.best_by_cost_ratio, np.inf, lambda x: (share, 1, x)),
    ]:
        assert len(leads) > 1
        assert [0, *(lead.high for lead in leads)] == [*(lead.low for lead in leads), end]
        for lead in leads:
            for x in np.linspace(lead.low, min(lead.high, lead.low + 100), 5):
                costs = {name: least_cost(y, s, *setting(x)) for name, s in scores.items()}
                assert costs[lead.model] == close(min(costs.values()))


@pytest.mark.parametrize("positives", [40, 100, 200])
def test_the_precision_on_offer_can_be_guaranteed(positives):
    data = sample(positives, shift=1)
    with warned("can guarantee precision"):
        refusal = guaranteed(data, "precision>=0.99", "recall").warnings[0]

    offer = re.search(r"They can guarantee (precision>=0\.\d+)", refusal)[1]
    assert guaranteed(data, offer, "recall").models["m0"].threshold.guaranteed == "exact"
