"""Forms that real tools write give the right value, or advice that leads to it."""

import json
import re
import shlex

import pytest
from helpers import assert_mentions
from typer.testing import CliRunner

from cutline._cli.cli import app


@pytest.fixture
def run(saved, monkeypatch):
    def run(line, *more):
        folder, *words = shlex.split(line)
        monkeypatch.chdir(saved.parent / "exports" / folder)
        return CliRunner().invoke(app, ["evaluate", *words, *more])

    return run


def value(outcome, metric):
    assert outcome.exit_code == 0, outcome.stderr or repr(outcome.exception)
    (model,) = json.loads(outcome.stdout)["models"].values()
    return pytest.approx(model["metrics"][metric]["value"], abs=6e-4)


LIVER = "--truth liver --truth heart --truth kidney"
GOLD = "--truth gold:anger --truth gold:joy --truth gold:fear"
EVENTS = "events.jsonl --truth data.expected --prediction data.picked --missing wrong"
READ = {
    "recode-on-score-ignored export.csv --truth ill --score risk --missing drop "
    "--recode=risk:-1=": (
        "roc_auc",
        0.889,
    ),
    "weighted-kappa grades.csv --truth grade --prediction pred --metric kappa_quadratic": (
        "kappa_quadratic",
        0.857,
    ),
    "weighted-kappa grades.csv --truth grade --prediction pred --metric kappa_linear": (
        "kappa_linear",
        0.662,
    ),
    f"event-log-no-answer {EVENTS} --where type=match": ("accuracy", 0.5),
    f"multilabel-gaps assays.csv {LIVER} --score p_ --missing drop": ("roc_auc", 0.807),
    "slope-with-exact-zero risk.csv --truth y --score risk --preset risk": (
        "calibration_slope",
        1.1,
    ),
    "guess-wrong-side bq.jsonl --truth left --probabilities predicted_left_probs": (
        "roc_auc",
        0.853,
    ),
    "shards out --truth instance.label --score prediction": ("roc_auc", 0.933),
    "shards 'out/results-*' --truth instance.label --score prediction --bins 99": (
        "roc_auc",
        0.933,
    ),
    "no-header-label-one labels.txt scores.txt --truth labels:1 --score scores:1 "
    "--pair-by-order --no-header": (
        "roc_auc",
        0.972,
    ),
    f"multilabel-same-names gold.tsv sub.tsv --id id {GOLD} --prediction sub:{{label}}": (
        "f1",
        0.903,
    ),
    "multilabel-list-cell out.jsonl --truth labels --prediction predicted": ("f1", 0.869),
    "nested-id-join truth.jsonl pred.jsonl --id instance.id --truth label --score score": (
        "roc_auc",
        0.965,
    ),
    "libsvm-labels y.txt svm.out --truth y --score 1 --pair-by-order": ("roc_auc", 0.899),
    "json-id-to-label truth.json pred.json --id key --truth truth:value --prediction pred:value": (
        "accuracy",
        0.833,
    ),
}


@pytest.mark.parametrize("line", READ, ids=lambda line: line.split()[0])
def test_it_is_read(run, line):
    metric, right = READ[line]

    assert value(run(line, "--json"), metric) == right


# The call, what the advice replaces in it, and the value that the advice leads to.
STOPPED = [
    ("missing-code-in-score export.csv --truth disease --score risk", "", "roc_auc", 0.909),
    (
        "missing-code-in-score export.csv --truth disease --score risk --bins 99",
        "",
        "roc_auc",
        0.909,
    ),
    (
        "missing-code-in-truth study.csv --truth reference --prediction test --preset diagnostic",
        "",
        "sensitivity",
        0.733,
    ),
    ("label-set-as-class tags.csv --truth labels --prediction predicted", "", "f1", 0.927),
    (
        "list-sorted-by-score out.jsonl --truth label --positive spam",
        "--score output[1].score",
        "roc_auc",
        0.947,
    ),
    (
        "class-order-unwarned batch.jsonl --truth label --probabilities prediction.scores",
        "--class billing --class delivery --class returns",
        "roc_auc",
        0.95,
    ),
    (f"event-log-no-answer {EVENTS}", "", "accuracy", 0.5),
    (
        "one-hot-truth games.csv --truth home_won --truth draw_won --truth away_won",
        "--score home --score draw --score away",
        "roc_auc",
        0.988,
    ),
    (
        "bracket-prefix results.csv --truth expected --prediction output --positive positive",
        "",
        "accuracy",
        None,
    ),
]


def advice(text):
    """The flags that the first sentence to say so tells the user to pass."""
    sentence = re.search(r"(?:[Pp]ass|give them as|match as in) (--.*?)\.(?:\s|$)", text)[1]
    return shlex.split(sentence.replace(" and --", " --"))


@pytest.mark.parametrize(("line", "wrong", "metric", "right"), STOPPED, ids=lambda x: str(x)[:22])
def test_it_stops_and_the_advice_works(run, line, wrong, metric, right):
    stopped = run(f"{line} {wrong}")
    assert stopped.exit_code == 2

    found = value(run(line, *advice(stopped.stderr), "--json"), metric)

    assert found == (right or found.expected)


def test_a_doubt_comes_before_the_verdict_and_its_advice_works(run):
    line = (
        "confidence-unnamed-label out.txt --no-header --truth 1 --positive __label__spam --score 3"
    )
    first = " ".join(run(line).stdout.split("\n\n")[0].split())
    assert value(run(line, *advice(first), "--json"), "roc_auc") == 0.907

    line = "repeats-pooled samples.jsonl --truth target --prediction answer --missing wrong"
    first = " ".join(run(line).stdout.split("\n\n")[0].split())
    assert json.loads(run(line, *advice(first), "--json").stdout)["clusters"] == 18


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "year-first-two-digits log.csv --truth y --score p --by day:month",
            "year may come first or last",
        ),
        (
            "weighted-kappa grades.csv --truth grade --prediction pred --metric kappa_weighted",
            "neither",
        ),
        (
            "shards out/results-0-of-2 out/results-1-of-2 --truth instance --score prediction",
            r"'out/results-\*'",
        ),
        (
            "weighted-kappa grades.csv --truth grade --prediction pred --recode 77=1",
            "matches no value",
        ),
        (
            "weighted-kappa grades.csv --truth grade --prediction pred --where grade=x",
            "No row.* '0', '1'",
        ),
    ],
)
def test_it_is_refused(run, line, message):
    assert_mentions(run(line).stderr, message)


def test_a_sheets_name_is_for_the_workbooks_that_have_it(run):
    line = "sheet-for-two-workbooks truth.xlsx pred.xlsx"
    sheet = shlex.split(re.search(r"--sheet [^.]+", run(line).stderr)[0])

    flags = shlex.split(run(line, *sheet).stderr.splitlines()[-1])[4:]

    assert value(run(line, *flags, "--json"), "roc_auc") == 0.965


def test_dates_as_sas_writes_them(run):
    slices = json.loads(
        run("date-spellings log.csv --truth y --score p --by when:month --json").stdout
    )["slices"]

    assert [(each["value"], each["rows"]) for each in slices] == [("2025-01", 15), ("2025-02", 9)]
