"""A decision: chosen, saved, applied, confirmed and gated."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, counts, quiet, refused, strict_json
from scipy.special import expit, softmax
from typer.testing import CliRunner

from cutline import Decision, evaluate, gate
from cutline._cli.cli import app

STORED = Path(__file__).parent.parent / "decisions"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(size=2000, seed=0, shift=2.0):
    random = np.random.default_rng(seed)
    y, kind = random.random(size) < 0.3, random.integers(3, size=size)
    x = random.normal(size=size) + shift * y - 1
    p = softmax(random.normal(size=(size, 3)) + 2 * np.eye(3)[kind], axis=1)
    table = {"id": [f"{k:05}" for k in range(size)], "y": np.where(y, "fraud", "ok"), "s": expit(x)}
    table |= {"low": -x, "said": np.where(x > 0, "F", "O"), "conf": expit(np.abs(x))}
    table |= {"kind": np.array(["a", "b", "c"])[kind], "probs": list(map(str, p.tolist()))}
    table |= {f"p_{name}": p[:, k] for k, name in enumerate("abc")}
    table |= {name: (kind == k) * 1 for k, name in enumerate("abc")}
    return pd.DataFrame(table)


TWO = {"truth": "y", "positive": "fraud"}
BAND = {"rule_out": "npv>=0.97", "rule_in": "precision>=0.9"}
CODES = {"F": "fraud", "O": "ok"}
KINDS = {
    "threshold": TWO | {"scores": "s", "require": "recall >= 0.9", "guarantee": True},
    "lower": TWO | {"scores": "low", "lower_is_positive": "low"},
    "confidence": TWO | {"scores": "conf", "probability_of": "conf=said", "recode": CODES},
    "labels": TWO | {"predictions": "said", "recode": CODES},
    "band": TWO | {"scores": "s"} | BAND,
    "lower_band": TWO | {"scores": "low", "lower_is_positive": "low"} | BAND,
    "classes": {"truth": "kind", "probabilities": "p_"},
    "lists": {"truth": "kind", "probabilities": "probs", "labels": ["a", "b", "c"]},
    "multilabel": {"truth": ["a", "b", "c"], "scores": "p_", "require": "precision>=0.8"},
}


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def tallied(model, decided, table):
    """What the decisions come to, and what the evaluation counted."""
    if model.thresholds:
        lists = decided.map(json.loads)
        found = [lists.map(lambda each, k=k: k in each)[table[k] == 1].mean() for k in "abc"]
        return found, pytest.approx([model.classes[k]["recall"].value for k in "abc"])
    if model.cells:
        found = pd.crosstab(table.kind, decided).stack().to_dict()
        return found, {(truth, said): n for truth, said, n in model.cells}
    pairs = [("fraud", "fraud"), ("ok", "fraud"), ("fraud", "ok"), ("ok", "ok")]
    found = tuple(((table.y == y) & (decided == said)).sum() for y, said in pairs)
    return found, counts((model.review or model).counts)


@pytest.mark.parametrize("suffixes", [("csv", "parquet"), ("parquet", "csv")])
@pytest.mark.parametrize("kind", KINDS)
def test_apply_and_confirming_count_what_evaluate_counted(kind, suffixes):
    table, (source, target) = (
        rows(),
        (f"{name}.{x}" for name, x in zip("ab", suffixes, strict=True)),
    )
    result = evaluate(table, **KINDS[kind])
    result.decision.save("d.json")
    getattr(table, f"to_{suffixes[0]}")(source, index=False)

    done = run("apply", "d.json", source, "--out", target)

    written = pd.read_csv(target, dtype=str) if target.endswith("csv") else pd.read_parquet(target)
    assert (done.exit_code, done.stderr) == (0, "")
    assert list(written) == [*table, "decision"]
    assert list(written.id) == list(table.id)
    (model,), again = result.models.values(), evaluate(source, decision="d.json")
    found, expected = tallied(model, written.decision, table)
    assert (
        found == expected == tallied(again.models[result.verdict.best], written.decision, table)[0]
    )
    assert tallied(again.models[result.verdict.best], written.decision, table)[1] == found
    assert Decision.load("d.json")._text() == Path("d.json").read_text()
    if kind != "multilabel":
        assert list(result.decision.predict(table)) == list(written.decision)


ADDED_IN_3 = {"format": 3, "abstain": [], "calibration": None}


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_format_1_keeps_its_answers(kind):
    """These files are for good. Never write them again."""
    decision, table = Decision.load(STORED / f"1-{kind}.json"), rows(12, seed=7)

    answers = json.loads((STORED / "answers.json").read_text())[kind]

    assert decision.predict(table).tolist() == answers
    whole = json.loads((STORED / f"1-{kind}.json").read_text())
    added = {"negative": None, "cost_review": None} | ADDED_IN_3
    assert json.loads(decision._text()) == whole | added


def test_a_file_of_format_2_keeps_its_answers():
    decision = Decision.load(STORED / "2-band.json")

    assert (
        decision.predict(rows(12, seed=7)).tolist()
        == (json.loads((STORED / "answers.json").read_text())["band"])
    )
    assert (decision.cost_fn, decision.cost_review) == (9, 0.5)
    whole = json.loads((STORED / "2-band.json").read_text())
    assert json.loads(decision._text()) == whole | ADDED_IN_3


def test_files_of_format_3_keep_their_answers():
    update, abstention = (Decision.load(STORED / f"3-{x}.json") for x in ("update", "abstention"))
    answers = {"said": ["b", "a", "what?"], "sure": [0.8, 0.79, 0.99]}

    assert update.predict_proba([0.2, 0.9]).round(4).tolist() == [0.2468, 0.8543]
    assert update.predict([0.2, 0.9]).tolist() == [0, 1]
    assert abstention.predict(answers).tolist() == ["b", "review", "review"]
    assert update._text() == (STORED / "3-update.json").read_text()


def test_from_choosing_to_the_gate_in_other_processes():
    def cutline(*words):
        command = [sys.executable, "-m", "cutline", *words]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    for name, table in {
        "old": rows(),
        "new": rows(9000, 1, 2.3),
        "bad": rows(2000, 2, 0.5),
    }.items():
        table.to_csv(f"{name}.csv", index=False)
    Path("c.toml").write_text(
        'truth = "y"\npositive = "fraud"\nscores = ["s", "conf"]\nrequire = "recall>=0.5"\n'
        'optimize = "precision"\nguarantee = true\n'
    )

    chosen = cutline(
        "evaluate", "old.csv", "--config=c.toml", "--require=recall>=0.9", "--save=d.json", "--json"
    )
    applied = cutline("apply", "d.json", "bad.csv", "--out=out.csv", "--id=id")
    confirmed = strict_json(cutline("evaluate", "new.csv", "--decision=d.json", "--json").stdout)

    options = strict_json(chosen.stdout)["options"]
    assert (options["require"], options["guarantee"], options["optimize"]) == (
        ["recall>=0.9"],
        True,
        "precision",
    )
    assert list(pd.read_csv("out.csv")) == ["id", "decision"]
    assert_mentions(
        " ".join(applied.stderr.split()), "decision fraud, which is far from the expected"
    )
    assert [(c["metric"], c["outcome"]) for c in confirmed["checks"]] == [("recall", "pass")]
    assert "recall>=0.9 holds" in confirmed["verdict"]["text"]
    assert [run("gate", f"{n}.csv", "--decision=d.json").exit_code for n in ("new", "bad")] == [
        0,
        1,
    ]


def test_float32_scores_are_flagged_alike_after_being_written_as_text():
    table = pd.DataFrame({"y": [0, 0, 1, 1] * 9, "s": np.float32([0.01, 0.05, 0.1, 0.7] * 9)})
    table.to_csv("t.csv", index=False)
    (decision := evaluate(table, truth="y", scores="s").decision).save("d.json")

    run("apply", "d.json", "t.csv", "--out", "o.csv")

    assert decision.threshold > 0.1
    assert list(pd.read_csv("o.csv").decision) == list(table.y)
    assert evaluate("t.csv", decision=decision).models["s"].counts.fn == 0


def test_long_integers_and_an_infinite_threshold_survive():
    scores = np.array([2**53, 2**53 + 1])
    with quiet():
        evaluate(truth=[0, 1], scores=scores).decision.save("long.json")
        evaluate(truth=[0, 1], scores=[0.1, 0.2], threshold=np.inf).decision.save("never.json")

    assert Decision.load("long.json").predict(scores).tolist() == [0, 1]
    assert strict_json(Path("never.json").read_text())["threshold"] == "Infinity"
    assert Decision.load("never.json").predict([1e308]).tolist() == [0]


def test_a_missing_score_is_refused_or_left_empty_and_no_row_is_lost():
    evaluate(rows(), **TWO, scores="s", threshold=0.5).decision.save("d.json")
    Path("in.csv").write_text('note;s\n=1+1;0,9\n"two\nlines";\n-3;0,1\n')
    Path("out.csv").write_text("kept")

    refusal = run("apply", "d.json", "in.csv", "--out", "out.csv")
    assert (refusal.exit_code, Path("out.csv").read_text()) == (2, "kept")
    assert_mentions(refusal.stderr, "line 3", "--missing drop")

    run("apply", "d.json", "in.csv", "--out", "out.csv", "--missing", "drop")
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert list(written.decision) == ["fraud", "", "ok"]
    assert list(written.note) == ["'=1+1", "two\nlines", "-3"]
    assert "is the input" in run("apply", "d.json", "in.csv", "--out", "in.csv").stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:100], "cut short"),
        (lambda text: "[1]", "no format number"),
        (lambda text: text.replace('"format": 1', '"format": 4'), "format 4.*Upgrade"),
        (lambda text: text.replace('"side"', '"slide"'), "lacks the key 'side'"),
        (lambda text: text.replace('">="', '"=="'), "side cannot be '=='"),
        (lambda text: text.replace('"threshold": 0', '"threshold": NaN, "rows": 0'), "threshold"),
        (lambda text: text.replace('"positive": "fraud"', '"positive": "x"'), "positive"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, words):
    Path("d.json").write_text(change((STORED / "1-threshold.json").read_text()))

    with refused("d.json", words):
        Decision.load("d.json")


def test_there_is_no_decision_without_a_model_to_apply():
    rows(30).to_csv("few.csv")
    flags = ["--truth=y", "--positive=fraud", "--score=s", "--require=recall>=0.99", "--guarantee"]

    done = run("evaluate", "few.csv", *flags, "--save=d.json")

    assert (done.exit_code, Path("d.json").exists()) == (2, False)
    assert "no decision to save" in done.stderr
    with quiet():
        assert evaluate(rows(), **TWO, scores=["s", "conf"], runs={"both": "*"}).decision is None


def test_a_decision_is_confirmed_on_arrays_in_slices_and_against_a_baseline():
    decision, new = (
        evaluate(rows(), **KINDS["lower"], require="recall>=0.8").decision,
        rows(3000, 1),
    )
    new.loc[(new.kind == "c") & (new.y == "fraud"), "low"] += 1.5

    found = evaluate(
        truth=new.y, scores=new.low.to_numpy(), by={"kind": new.kind}, decision=decision
    )
    gated = gate(new, decision=decision, baseline="conf", margins={"roc_auc": 0.01})

    assert [each.outcome == "fail" for each in found.checks] == [True, False, False, True]
    assert [(each.kind, each.outcome) for each in gated.checks] == [
        ("margin", "pass"),
        ("require", "fail"),
    ]
    with refused("as it was saved"):
        evaluate(new, decision=decision, threshold=0.5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("treshold = 0.5", "'threshold'"),
        ('score = "s"', "'scores'"),
        ('guarantee = "no"', "true or false"),
        ("a b", "line 1"),
    ],
)
def test_a_bad_config_is_refused_with_a_fix(text, words):
    Path("c.toml").write_text(text)

    done = run("evaluate", "x.csv", "--config", "c.toml")

    assert done.exit_code == 2
    assert_mentions(done.stderr, "c.toml", words)


def test_a_threshold_from_text_flags_the_float32_that_prints_so():
    table = pd.DataFrame({"y": [0, 0, 1, 1] * 9, "s": [0.1, 0.2, 0.7, 0.9] * 9})
    decision = evaluate(table, truth="y", scores="s").decision

    assert decision.predict(np.float32(table.s)).tolist() == list(table.y)
    assert evaluate(table.astype({"s": "float32"}), decision=decision).models["s"].counts.fn == 0


def test_confirming_never_pools_long_rows_or_forgets_weights():
    long = rows().assign(w=2.0).melt(["id", "y", "w"], ["s", "low"], "model", "score")
    long["score"] *= np.where(long.model == "low", -1, 1)
    shape = {"id": "id", "model_column": "model"}
    first = evaluate(long, **TWO, **shape, scores="score", weights="w", require="recall>=0.5")

    with refused("several models", "model_column='model'"):
        gate(long, decision=first.decision)
    (check,) = gate(long, decision=first.decision, **shape).checks

    assert check.estimate.value == first.models[first.verdict.best].metrics["recall"].value
