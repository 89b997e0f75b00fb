"""The release gate: outcomes, outputs and bad input, from Python and the command line."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, findings, quiet, refused, strict_json, warned
from sklearn.metrics import f1_score, roc_auc_score
from typer.testing import CliRunner

from cutline import evaluate, gate
from cutline._cli.cli import app

Y = np.arange(600) % 2
NOISE = np.random.default_rng(0).normal(size=(3, 600))
ROWS = pd.DataFrame(
    {
        "y": Y,
        "old": 1.5 * Y + NOISE[0],
        "better": 3 * Y + NOISE[1],
        "worse": 0.3 * Y + NOISE[1],
        "similar": 1.5 * Y + NOISE[0] + 0.3 * NOISE[2] + 0.03 * Y,
        "site": np.where(np.arange(600) < 100, "north", "south"),
    }
)
MARGIN = {"baseline": "old", "margins": {"roc_auc": 0.005}}


def run(candidate="better", rows=ROWS, **more):
    return gate(rows, truth="y", candidate=candidate, **more)


@pytest.fixture
def cli(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    start = ["gate", str(tmp_path / "rows.csv"), "--truth", "y"]
    return lambda flags, *more: CliRunner().invoke(app, [*start, *flags.split(), *map(str, more)])


@pytest.mark.parametrize(
    ("candidate", "outcome", "code"),
    [("better", "pass", 0), ("worse", "fail", 1), ("similar", "undecided", 3)],
)
def test_each_outcome_in_every_output(cli, tmp_path, candidate, outcome, code):
    flags = f"--candidate {candidate} --baseline old --margin roc_auc=0.005"

    result = run(candidate, **MARGIN)
    as_json, as_text = cli(flags, "--json"), cli(flags, "--markdown", tmp_path / "gate.md")

    (check,) = result.checks
    assert (result.outcome, check.outcome, check.limit) == (outcome, outcome, -0.005)
    gap = roc_auc_score(Y, ROWS[candidate]) - roc_auc_score(Y, ROWS["old"])
    assert check.estimate.value == close(gap)
    assert check.rows_needed > 600 if outcome == "undecided" else check.rows_needed is None
    assert as_json.exit_code == as_text.exit_code == code
    assert strict_json(as_json.stdout) == result.to_dict()
    assert list(result.to_dict()) == [
        "schema",
        "version",
        "task",
        "options",
        "outcome",
        "checks",
        "warnings",
        "findings",
    ]
    assert as_text.stdout.startswith(outcome.upper())
    assert (tmp_path / "gate.md").read_text(encoding="utf-8") == result.to_markdown()


def test_a_margin_on_a_metric_that_should_be_low_is_an_upper_limit():
    cuts = {"better": 1.5, "old": 0.75}

    (check,) = run(baseline="old", margins={"fpr": 0.01}, threshold=cuts).checks

    assert (check.bound, check.limit, check.outcome) == ("<=", 0.01, "pass")


def test_one_broken_slice_fails_the_gate():
    rows = ROWS.assign(new=ROWS["better"].where(ROWS["site"] == "south", ROWS["worse"]))

    result = run("new", rows, require="roc_auc>=0.85", by="site")

    outcomes = {check.slice and check.slice.value: check.outcome for check in result.checks}
    assert outcomes == {None: "pass", "north": "fail", "south": "pass"}
    assert result.outcome == "fail"


def test_failing_allows_for_the_number_of_checks_and_passing_need_not():
    auc = evaluate(ROWS, truth="y", scores="old", threshold=0).models["old"].metrics["roc_auc"]
    above, below = f"roc_auc>={auc.high + 1e-4}", f"roc_auc>={auc.low - 1e-4}"

    assert run("old", require=above).outcome == "fail"
    assert run("old", require=[above, "roc_auc>=0.5"]).outcome == "undecided"
    assert run("old", require=[below, "roc_auc>=0.5"]).outcome == "pass"


def test_an_undefined_check_never_passes():
    with warned("precision"):
        result = run(require="precision>=0", threshold=100)

    assert result.outcome == "undecided"
    assert result.to_dict()["checks"][0]["estimate"]["value"] is None


def test_markdown_keeps_names_as_text():
    rows = ROWS.assign(site=np.where(np.arange(600) < 300, "a|b <img> [x](y)", "@team\n# *z*"))

    with quiet():
        text = run(rows=rows, require="roc_auc>=0.5", by="site").to_markdown()

    table = [line for line in text.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in table] == [5] * 5
    assert [markup for markup in ("<img", "[x](", "@team", "*z*", "\n# ") if markup in text] == []
    assert r"a\|b &lt;img> \[x\](y)" in text


def test_arrays_need_no_data():
    arrays = {"candidate": ROWS["better"].to_numpy(), "baseline": ROWS["old"].to_numpy()}

    assert findings(gate(truth=Y, **MARGIN | arrays)) == findings(run(**MARGIN))


@pytest.mark.parametrize("classes", [2, 3])
def test_predicted_labels_need_no_threshold(classes):
    y = np.arange(600) % classes
    rows = {"y": y, "new": np.where(NOISE[0] > 1.5, 0, y), "old": np.where(NOISE[1] > 0, 0, y)}
    average = "binary" if classes == 2 else "macro"

    result = run("new", rows, predictions=["new", "old"], baseline="old", margins={"f1": 0})

    new, old = (f1_score(y, rows[name], average=average) for name in ("new", "old"))
    assert (result.outcome, result.checks[0].estimate.value) == ("pass", close(new - old))


def test_a_multiclass_model_is_named_by_its_probabilities():
    y = np.arange(600) % 3
    odds = np.exp(NOISE + 3 * (np.arange(3)[:, None] == y))
    net = {"net": dict(enumerate(odds / odds.sum(axis=0)))}

    result = gate(truth=y, probabilities=net, candidate="net", require="accuracy>=0.9")

    assert result.outcome == "pass"
    assert result.checks[0].estimate.value == close((odds.argmax(axis=0) == y).mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"baseline": "old"}, "no checks"),
        ({"margins": {"roc_auc": 0.01}}, "baseline"),
        ({"require": "recall>=0.9"}, "never chooses"),
        ({"baseline": "old", "margins": {"f1": 0.1}, "threshold": {"better": 1}}, "for 'old'"),
        ({"baseline": "old", "margins": {"roc_auc": -1}}, "how much worse"),
        ({"baseline": "better", "margins": {"roc_auc": 0.01}}, "both"),
        ({"require": "recall=0.9"}, "metric>=number"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with refused(message):
        run(**arguments)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("", "no checks"), ("--baseline old --margin 0.01", "metric=number")],
)
def test_the_command_exits_with_2_for_bad_input(cli, flags, message):
    done = cli(f"--candidate better {flags}")

    assert done.exit_code == 2
    assert_mentions(done.output, message)
