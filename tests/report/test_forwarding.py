"""The page and the Markdown get forwarded, so they give away no answer and no person."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from cutline import evaluate, gate

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

MARK = "zqx"
RANDOM = np.random.default_rng(0)
Y = np.arange(300) % 2
SCORE = 1 / (1 + np.exp(1 - 2 * Y - RANDOM.normal(size=300)))
SITE = np.array([f"{MARK}1", *[f"{MARK}4"] * 4, *["five"] * 5, *["east", "west"] * 145])
SITE[10:] = RANDOM.permutation(SITE[10:])


def forwarded(result):
    return result._page() + result.to_markdown()


def answers(classes):
    """The truth, and predictions of which every tenth is a sentence."""
    truth = [f"c{k % classes}" for k in range(300)]
    return truth, [f"{MARK} says {k % 70}" if k % 10 == 0 else c for k, c in enumerate(truth)]


@pytest.mark.parametrize("classes", [1, 3, 30])
@pytest.mark.parametrize(
    "options",
    [{}, {"by": {"half": np.arange(300) // 150}}, {"runs": {"net": ["m", "n"]}}, {"bins": 16}],
)
def test_a_stray_answer_is_named_only_in_the_terminal_and_the_json(classes, options):
    truth, said = answers(classes)
    rows = {"y": truth, "m": said, "n": said[::-1] if classes > 1 else truth}

    result = evaluate(rows, truth="y", predictions=["m", "n"], **options)

    assert MARK not in forwarded(result)
    assert MARK in repr(result)
    assert MARK in json.dumps(result.to_dict())


def test_stray_answers_are_still_counted():
    truth, said = answers(3)
    page = evaluate(truth=truth, predictions={"m": said})._page()

    assert re.findall(r"(c\d)</th><td>another answer</td><td>(\d+)", page) == [
        (label, "10") for label in ("c0", "c1", "c2")
    ]
    assert page.count(">another answer</tspan>") == 1
    assert "no class for 7 of the labels it gives" in page


def test_the_only_other_label_of_two_may_be_a_stray_one():
    result = evaluate(truth=["yes"] * 9, predictions=["yes", "yes", MARK] * 3, positive="yes")

    assert MARK in result.labels
    assert MARK not in forwarded(result)


def test_a_declared_class_is_named_though_no_row_has_it():
    said = ["a", "b", "c", "d", "b", "c"] * 5
    result = evaluate(truth=list("abc") * 10, predictions=said, labels=list("abcd"))

    assert "no class 'd'" in result.to_markdown()


def test_the_gate_names_no_stray_answer():
    truth, said = answers(3)
    result = gate(truth=truth, predictions={"m": said}, candidate="m", require="accuracy>=0.8")

    assert MARK in repr(result)
    assert MARK not in result.to_markdown()


@pytest.mark.parametrize(
    "options",
    [
        {"require": "recall>=0.9"},
        {"require": "recall>=0.8", "guarantee": True},
        {"reference": {"site": "east"}},
        {"rule_out": "npv>=0.9", "rule_in": "ppv>=0.9"},
    ],
)
def test_a_slice_under_five_rows_is_left_out(options):
    rows = {"y": Y, "m": np.where(np.arange(300) < 5, 1 - Y, SCORE), "site": SITE}
    result = evaluate(rows, truth="y", scores="m", by="site", resamples=20, **options)
    confirmed = evaluate(rows, decision=result.decision, by="site")

    for each in (result, confirmed):
        assert MARK not in forwarded(each)
        assert forwarded(each).count("leaves out 2 slices of") == 2
        assert "| five | 5 |" in each.to_markdown()
        assert MARK in repr(each)


@pytest.mark.parametrize("reference", [None, {"site": "few"}])
def test_no_gap_is_measured_from_a_slice_under_five_rows(reference):
    site = np.where(np.arange(300) < 4, "few", "many")
    scores = np.where(site == "few", 1 - Y, SCORE)
    options = {"truth": Y, "threshold": 0.5, "by": {"site": site}, "reference": reference}

    result = evaluate(scores=scores, **options)

    assert result.slices[1].models["scores"].gaps["accuracy"].value > 0.8
    assert not re.search("Clear gaps|Gaps by|clearly differs", forwarded(result))


def test_a_period_under_five_rows_leaves_room_on_the_time_axis():
    months = np.repeat(["2026-01-05", "2026-02-05", "2026-03-05", "2026-04-05"], [100, 2, 98, 100])
    rows = {"y": Y, "m": SCORE, "day": months.astype("datetime64[D]")}

    text = forwarded(evaluate(rows, truth="y", scores="m", threshold=0.5, by="day:month"))

    assert "2026-02" not in text
    ticks = dict(re.findall(r'left: ([\d.]+)%" aria-hidden="true"><b>(2026-\d\d)', text))
    assert ticks == {"12.50": "2026-01", "62.50": "2026-03", "87.50": "2026-04"}


def sliced_gate(**options):
    rows = {"y": Y, "m": SCORE, "site": SITE}
    return gate(rows, truth="y", candidate="m", threshold=0.5, by="site", **options)


def test_the_gate_leaves_out_checks_on_under_five_rows_and_gaps_from_them():
    reference = {"site": f"{MARK}4"}
    result = sliced_gate(require="accuracy>=0.5", max_gap={"accuracy": 0.1}, reference=reference)
    sizes = {("site", str(site)): int(np.sum(site == SITE)) for site in set(SITE)}

    text = replace(result, _gated=replace(result._gated, sizes=sizes)).to_markdown()

    assert re.findall(r"\| (accuracy .*?) \| site: (\w+)", text) == [
        ("accuracy >= 0.5", site) for site in ("five", "east", "west")
    ]
    assert f"Of {len(result.checks)} checks" in text


def test_the_gate_names_no_slice_under_five_rows():
    assert MARK not in sliced_gate(require="recall>=0.5").to_markdown()
