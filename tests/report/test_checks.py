"""The words for checks, in the gate and in a confirmation."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_mentions, quiet
from reports import A, Y

from cutline import evaluate, gate
from cutline._analysis.records import Check
from cutline._inference.estimates import Estimate
from cutline._report.words.checks import confirmation_sentence

TRUTH, SCORES = np.column_stack([Y, 1 - Y]), np.column_stack([A, 1 - A])


def label_checks():
    """Of 100 labels, one fails, one has no threshold and one is undecided."""
    special = {97: ("undecided", 0.5), 98: ("fail", 0.2), 99: ("fail", math.nan)}
    for k in range(100):
        outcome, x = special.get(k, ("pass", 0.9))
        estimate = Estimate(value=x, se=0.01, low=x - 0.02, high=x + 0.02, method="wilson")
        limit = {"metric": "precision", "kind": "require", "bound": ">=", "limit": 0.5}
        yield Check(**limit, label=f"tag{k}", estimate=estimate, outcome=outcome)


def test_only_a_pass_is_true():
    results = [
        gate({"y": Y, "a": A}, truth="y", candidate="a", require=f"roc_auc>={limit}")
        for limit in (0.7, 0.92, 0.99)
    ]

    assert {result.outcome: bool(result) for result in results} == {
        "pass": True,
        "undecided": False,
        "fail": False,
    }


def test_a_table_of_checks_names_each_label_the_worst_first_and_stays_short():
    common = {"truth": TRUTH, "scores": {"a": SCORES}, "threshold": 0.5}
    judged = gate(**common, candidate="a", require="precision>=0.5")
    judged = replace(judged, _gated=replace(judged._gated, checks=tuple(label_checks())))
    result = evaluate(**common)
    result = replace(result, _evaluation=replace(result._evaluation, checks=tuple(label_checks())))
    section = re.search(r'(?s)id="checks">.*?</section>', result._page())[0]

    for text in (repr(judged), judged.to_markdown(), judged._repr_html_(), section):
        labels = re.findall(r"(tag\d+): precision", text)
        assert (labels[:4], len(labels)) == (["tag98", "tag99", "tag97", "tag0"], 20)
        assert "macro" not in text


def test_a_confirmations_sentence_names_the_labels_that_fall_short():
    result = evaluate(truth=TRUTH, scores={"a": SCORES}, threshold=0.5)._evaluation

    text = confirmation_sentence(replace(result, checks=tuple(label_checks())))

    assert_mentions(
        text,
        r"does not hold for tag98 \(0.200\) and tag99 \(undefined\);.* broken for tag97",
        "holds for tag0 .* and 94 more",
    )
    assert len(text) < 350


def test_a_label_without_a_threshold_is_told_how_to_get_a_decision():
    scores = np.column_stack([Y, np.full(400, 0.5)])
    with quiet():
        result = evaluate(truth=TRUTH, scores=scores, labels=["x", "z"], require="precision>=0.9")

    assert_mentions(" ".join(result.warnings), r"no decision to save .* threshold=\{'z': 0.5\}")


@pytest.mark.parametrize(
    ("cost", "words"), [(0.25, "costs 0.25."), ("minutes", "costs its own amount, from minutes.")]
)
def test_the_methods_say_what_a_review_costs(cost, words):
    result = evaluate(truth=Y, scores=A, rule_out="npv>=0.95", rule_in="ppv>=0.9", resamples=20)
    costed = evaluate(truth=Y, scores=A, threshold=0.5, metrics="cost")._evaluation.plan
    plan = replace(
        result._evaluation.plan, metrics=(*result._evaluation.plan.metrics, *costed.metrics)
    )
    changed = replace(result._evaluation, plan=plan, options={"cost_review": cost})

    assert "sent to review" not in result.to_markdown()
    assert words in replace(result, _evaluation=changed).to_markdown()
