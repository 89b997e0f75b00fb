"""Abstention, against its definition. `test_what_ships.py` follows it from there to the gate."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, quiet, refused, warned
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.special import softmax
from scipy.stats import binomtest

from cutline import evaluate, gate, plot

PETS = np.array(["cat", "dog", "fox"])
SAID = {"truth": "y", "probability_of": {"sure": "said"}}


def rows(seed=0, size=2000, skill=1.8):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=size)
    table = {"y": PETS[y], "minutes": random.random(size)}
    for name, shift in {"q": 1.4, "p": skill}.items():
        risks = softmax(shift * (random.normal(size=(3, size)) + shift * np.eye(3)[:, y]), axis=0)
        table |= {f"{name}_{pet}": risks[k] for k, pet in enumerate(PETS)}
    said = np.where(random.random(size) < 0.05, "Let me think", PETS[risks.argmax(axis=0)])
    return pd.DataFrame(table | {"said": said, "sure": risks.max(axis=0).round(2)})


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), limit=st.sampled_from([0.5, 0.8, 0.9, 0.97]))
def test_as_many_rows_are_answered_as_the_accuracy_allows(seed, limit):
    table = rows(seed, 80)
    usable = table[table.said.isin(PETS)]
    right = usable.said == usable.y
    allowed = [x for x in usable.sure if right[usable.sure >= x].mean() >= limit - 1e-12]

    with quiet():
        review = (
            evaluate(table, **SAID, abstain=f"accuracy>={limit}", resamples=2).models["sure"].review
        )

    if not allowed:
        assert review is None
        return
    given = usable.sure >= min(allowed)
    assert review.low == min(allowed)
    assert (review.share.value, review.accuracy.value) == close(
        (1 - given.sum() / 80, right[given].mean())
    )


def test_a_given_threshold_has_wilsons_intervals():
    table = rows()
    given = table[(table.sure >= 0.9) & table.said.isin(PETS)]

    review = evaluate(table, **SAID, abstain="accuracy>=0.9", threshold=0.9).models["sure"].review

    accuracy = binomtest(int((given.said == given.y).sum()), len(given)).proportion_ci(
        method="wilson"
    )
    share = binomtest(2000 - len(given), 2000).proportion_ci(method="wilson")
    assert (review.accuracy.low, review.accuracy.high) == close(tuple(accuracy))
    assert (review.share.low, review.share.high) == close(tuple(share))


def test_a_difference_has_the_standard_error_of_a_paired_bootstrap():
    table, random = rows(), np.random.default_rng(0)
    risks = [table.filter(regex=f"^{name}_").to_numpy() for name in "pq"]
    given = np.array([x.max(axis=1) >= 0.7 for x in risks])
    right = given & [PETS[x.argmax(axis=1)] == table.y for x in risks]
    draws = random.multinomial(2000, np.full(2000, 1 / 2000), 2000).T

    result = evaluate(
        table, truth="y", probabilities=["p_", "q_"], abstain="accuracy>=0.5", threshold=0.7
    )

    gaps = result.comparisons[0].differences
    assert gaps["accuracy"].se == pytest.approx(
        np.subtract(*(right @ draws / (given @ draws))).std(), 0.05
    )
    assert gaps["reviewed"].se == pytest.approx(np.subtract(*(given @ draws / 2000)).std(), 0.05)


def test_models_rank_by_the_share_reviewed_and_the_guarantee_is_gated(tmp_path):
    options = {"truth": "y", "probabilities": ["q_", "p_"], "abstain": "accuracy>=0.9"}
    result = evaluate(rows(), **options, guarantee=True)
    review = result.models["p_"].review

    assert (result.verdict.metric, result.verdict.contenders) == ("reviewed", ("p_",))
    assert review.low > evaluate(rows(), **options).models["p_"].review.low
    assert review.share.low < result.verdict.expected < review.share.high
    assert set(result.to_dict()["models"]["p_"]["review"]) == {"low", "share", "accuracy"}
    assert gate(rows(1, 40_000), decision=result.decision)
    assert (
        gate(
            rows(1, skill=1.2).assign(y=lambda t: t.y.where(t.minutes > 0.2, "cat")),
            decision=result.decision,
        ).outcome
        == "fail"
    )
    dots = [
        line.get_xydata().tolist() for line in plot.thresholds(result, ax=Figure().subplots()).lines
    ]
    assert [[1 - review.share.value, review.accuracy.value]] in dots
    result.to_html(tmp_path / "page.html")
    assert "Accuracy by the share answered" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert_mentions(str(result), "answer from a confidence of", "review the other")


@pytest.mark.parametrize("cost", [0.2, "minutes"])
def test_the_cost_is_that_of_wrong_answers_and_of_reviews(cost):
    table = rows()
    result = evaluate(table, **SAID, abstain="accuracy>=0.9", cost_review=cost, cost_fp=3)
    decided = result.decision.predict(table)

    paid = np.where(decided == "review", table.get(cost, cost), 3 * (decided != table.y))

    assert result.models["sure"].metrics["cost"].value == close(paid.mean())
    assert evaluate(table, decision=result.decision).models["sure"].metrics["cost"].value == close(
        paid.mean()
    )


def test_two_classes_need_no_positive_one_and_a_model_may_go_by_its_answers():
    table = rows().replace({"fox": "dog"})

    result = evaluate(table, **SAID, predictions="said", abstain="accuracy>=0.97")

    assert set(result.decision.predict(table)) == {"cat", "dog", "review"}
    assert result.verdict.best == "said"


def test_an_accuracy_out_of_reach_gets_an_offer():
    with warned("cannot guarantee accuracy>=0.9999", "They can guarantee accuracy>=0.9"):
        result = evaluate(
            rows(), truth="y", probabilities="p_", abstain="accuracy>=0.9999", guarantee=True
        )

    assert result.decision is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": "said"}, "probability_of"),
        ({"scores": "sure"}, "confidence of which answers"),
        ({"probabilities": "p_", "abstain": "f1>=0.9"}, "the metrics are reviewed"),
        ({"probabilities": "p_", "abstain": "accuracy<=0.9"}, "Ask as in"),
        ({"probabilities": "p_", "optimize": "f1"}, "cannot be used with abstain"),
    ],
)
def test_what_cannot_abstain_is_refused(options, message):
    with refused(message):
        evaluate(rows(), truth="y", **{"abstain": "accuracy>=0.9"} | options)


def test_a_decision_meets_a_rival_and_a_baseline_on_its_own_terms():
    decision = evaluate(rows(), truth="y", probabilities="p_", abstain="accuracy>=0.98").decision

    result = evaluate(rows(1), decision=decision, probabilities=["p_", "q_"])
    gated = gate(
        rows(1), decision=decision, baseline="q_", threshold={"q_": 0.95}, margins={"reviewed": 0}
    )

    assert (result.verdict.best, result.models["q_"].review.accuracy >= 0.98) == ("p_", True)
    assert gated.checks[0].outcome == "pass"


def test_empty_answers_are_reviewed_in_a_confirmation_too():
    table = rows().assign(said=lambda t: t.said.where(t.minutes > 0.1))
    result = evaluate(table, **SAID, abstain="accuracy>=0.9", missing="wrong")

    again = evaluate(table, decision=result.decision)

    assert again.models["sure"].review.share.value == result.models["sure"].review.share.value
