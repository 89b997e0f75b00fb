"""Every conclusion and warning is data, and the manual lists each kind."""

import json
import pickle
import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from helpers import close
from reports import CASES, A, B, Y, result_of
from sklearn.metrics import recall_score, roc_auc_score

import cutline
from cutline import evaluate, gate
from cutline._policy import notes
from cutline._report.words.findings import _SHARED

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

MANUAL = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
LISTED = set(re.findall(r"^\| `(\w+)` \|", MANUAL[MANUAL.index("## About") :], re.M)) - {"kind"}
NOISE = np.random.default_rng(3).normal(size=(3, 6000))
TRUTH, PART = np.arange(6000) % 2, np.arange(6000) // 1000


def of_kind(result, *kinds):
    return [finding for finding in result.findings if finding.kind in kinds]


def test_the_manual_lists_just_the_kinds_that_there_are():
    source = Path(cutline.__file__).parent / "_report" / "words" / "findings.py"
    cases = " ".join(re.findall(r'case (".*):', source.read_text(encoding="utf-8")))
    warned = (re.sub("(?<!^)(?=[A-Z])", "_", n.__name__).lower() for n in get_args(notes.Problem))
    others = {"verdict", "input", "check_pass", "check_fail", "check_undecided"}

    assert {*re.findall(r"\w+", cases), *_SHARED, *warned, *others} == LISTED


@pytest.mark.parametrize("case", [case for case in CASES if case[0] not in "15"])
def test_findings_mirror_the_json_and_survive_pickling(case):
    result = result_of(case)
    copy = pickle.loads(pickle.dumps(result))

    listed = json.loads(json.dumps(result.to_dict(), allow_nan=False))["findings"]

    assert (listed[0]["kind"], listed[0]["text"]) == ("verdict", result.verdict.text)
    assert [item["text"] for item in listed] == [finding.text for finding in copy.findings]
    assert {item["kind"] for item in listed} <= LISTED
    assert all(None not in item.values() for item in listed)


def test_reading_the_findings_leaves_results_equal():
    first, second = (evaluate(truth=Y, scores=A, threshold=0.5) for _ in range(2))

    assert first.findings
    assert first == second == pickle.loads(pickle.dumps(first))


@pytest.mark.parametrize("order", [1, -1])
def test_a_tie_has_the_best_models_lead_whichever_comes_first(order):
    scores = dict([("a", A), ("near", A + NOISE[0, :400] / 20), ("b", B)][::order])

    result = evaluate(truth=Y, scores=scores, threshold=0.5)

    (tie,) = of_kind(result, "tie")
    best, rival = (roc_auc_score(Y, scores[name]) for name in (result.verdict.best, tie.model))
    assert {tie.model, result.findings[0].model} == {"a", "near"}
    assert tie.estimate.low < 0 < tie.estimate.value == close(best - rival)


def test_gaps_shortfalls_and_weak_slices_name_the_slice_that_was_planted():
    scores, blind = NOISE[0] + 2.5 * TRUTH * (PART != 4), PART == 4
    rows = {"y": TRUTH, "m": scores, "part": PART.astype(str)}
    options = {"require": "recall>=0.7", "metrics": "recall", "resamples": 20}

    result = evaluate(rows, truth="y", scores="m", by="part", search="part", **options)

    flagged = scores >= result.thresholds["m"]
    inside, outside = (recall_score(TRUTH[where], flagged[where]) for where in (blind, ~blind))
    (short,) = of_kind(result, "shortfall")
    assert (short.model, short.metric, short.by, short.value) == ("m", "recall", "part", "4")
    assert short.estimate.value == close(inside)
    gap = next(gap for gap in of_kind(result, "gap") if (gap.metric, gap.value) == ("recall", "4"))
    assert gap.estimate.value == close(inside - outside)
    assert of_kind(result, "weak_slice")[0].value == {"part": "4"}
    assert short.text in " ".join(repr(result).split())


def test_miscalibration_says_which_way():
    risk = 1 / (1 + np.exp(-NOISE[0]))
    truth = np.random.default_rng(0).random(6000) < risk
    scores = {"honest": risk, "high": 1 / (1 + np.exp(-NOISE[0] - 1))}

    result = evaluate(truth=truth, scores=scores, preset="risk")

    assert [(f.model, f.value) for f in of_kind(result, "miscalibration")] == [("high", "high")]
    assert [f.model for f in of_kind(result, "net_benefit")] == ["honest", "high"]


def test_a_guarantee_lists_its_requirements():
    result = evaluate(truth=Y, scores={"a": A}, require="recall>=0.8", guarantee=True, resamples=20)

    assert [(f.model, f.value) for f in of_kind(result, "guarantee")] == [("a", ("recall>=0.8",))]


def test_a_shared_warning_is_a_finding_for_each_model_and_slice():
    scores = {"a": A, "b": B}

    result = evaluate(truth=Y, scores=scores, threshold=0.5, metrics="roc_auc", by={"y": Y})

    assert len(result.warnings) == 2
    assert [(f.model, f.metric, f.by, f.value) for f in of_kind(result, "undefined")] == [
        (model, "roc_auc", "y", value) for value in (0, 1) for model in scores
    ]


def test_the_gate_and_a_confirmation_have_a_finding_for_each_check():
    rows = {"y": Y, "a": A, "half": np.arange(400) // 200}
    saved = evaluate(rows, truth="y", scores="a", require="recall>=0.8", resamples=20).decision
    judged = gate(rows, decision=saved, by="half", require="roc_auc>=0.7")

    for result in (judged, evaluate(rows, decision=saved, by="half")):
        found = of_kind(result, "check_pass", "check_fail", "check_undecided")
        assert [(f.kind, f.model, f.metric, f.value, f.estimate) for f in found] == [
            (f"check_{c.outcome}", "a", c.metric, c.slice and c.slice.value, c.estimate)
            for c in result.checks
        ]
    assert judged.to_dict()["findings"][0]["value"] == judged.outcome


def test_a_slice_in_which_the_winner_loses_is_named():
    random = np.random.default_rng(0)
    y, site = random.random(6000) < 0.3, np.arange(6000) % 5
    scores = {
        "old": y + random.normal(size=6000),
        "new": 2 * y * (site > 0) + random.normal(size=6000),
    }

    result = evaluate(truth=y, scores=scores, by={"site": site})
    everywhere = evaluate(truth=y, scores=scores, by={"half": np.arange(6000) % 2})

    (found,) = of_kind(result, "reversal")
    assert (found.model, found.value, found.estimate.high < -0.2) == ("new", (0, "old"), True)
    assert "of new is clearly behind that of old in 0" in repr(result)
    assert not of_kind(everywhere, "reversal")
