"""With no columns named, the printed command is right, or else there is none and a reason."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_mentions
from sklearn.metrics import accuracy_score, roc_auc_score
from typer.testing import CliRunner

from cutline._cli import first_contact
from cutline._cli.cli import app

RNG = np.random.default_rng(0)
Y, NOISE = RNG.integers(2, size=(2, 60))
P, Q = (0.3 * Y + 0.7 * RNG.random((2, 60))).round(4)
HARD, ROW, FEATURE = (P > 0.5).astype(int), np.arange(60), RNG.random(60)
BOTH, WORD = np.c_[1 - P, P], np.array(["ham", "spam"])
THREE = pd.DataFrame(RNG.dirichlet([1, 1, 1], 60), columns=["ash", "elm", "oak"])
AUC, OTHER, ACCURACY = roc_auc_score(Y, P), roc_auc_score(Y, Q), accuracy_score(Y, HARD)


def run(*words):
    return CliRunner().invoke(app, list(words))


def suggested(line):
    first = run(*shlex.split(line))
    assert (first.exit_code, first.stdout) == (2, ""), repr(first.exception)
    return first.stderr.splitlines()[-1].strip()


def results(line):
    """Each model's AUC by the suggested command, or its accuracy if it has only labels."""
    command = suggested(line)
    assert command.startswith("cutline "), command
    second = run(*shlex.split(command)[1:], "--json")
    assert second.exit_code == 0, f"{command}\n{second.stderr}"
    metrics = [model["metrics"] for model in json.loads(second.stdout)["models"].values()]
    return pytest.approx(
        sorted(m.get("roc_auc", m["accuracy"])["value"] for m in metrics), abs=6e-4
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(columns):
    pd.DataFrame(columns).to_csv("data.csv", index=False)
    return "evaluate data.csv"


def caret(p, repeat="", **tuning):
    columns = {"pred": WORD[1 * (p > 0.5)], "obs": WORD[Y], "ham": 1 - p, "spam": p}
    folds = [f"Fold{k % 5}{repeat}" for k in ROW]
    return pd.DataFrame(columns | {"rowIndex": ROW, **tuning, "Resample": folds})


def melted(name, key="id"):
    return pd.DataFrame({key: ROW, "y": Y, "a": P, "b": Q}).melt([key, "y"], var_name=name)


@pytest.mark.parametrize(
    ("files", "right"),
    [
        ("h2o.csv", [0.8333, 0.8993]),
        ("tidymodels.csv", [0.8333, 0.8993]),
        ("tidymodels.csv --positive no", [0.8333, 0.8993]),
        ("tidymodels.csv --score .pred_no", [0.8993]),
        ("with-features.csv", [0.8333, 0.8993]),
        ("pycaret.csv", [0.8333, 0.8993]),
        ("nested.jsonl", [0.8333, 0.8993]),
        ("list-in-cell.csv", [0.8993]),
        ("savetxt.csv", [0.8993]),
        ("columns.json", [0.8993]),
        ("arrays.npz", [0.8993]),
        ("no-header.csv --no-header", [0.8993]),
        ("solution.csv submission.csv", [0.8993]),
        ("series-truth.csv series-scores.csv", [0.8993]),
        ("forest.csv linear.csv", [0.7917, 0.8993]),
        ("tidymodels-three-classes.csv", [0.7917, 0.9375]),
        ("brackets.csv", [0.9375]),
        ("list-three-classes.jsonl", [0.9375]),
        ("../exports/guess-wrong-side/bq.jsonl", [0.7333, 0.853]),
        (
            "../exports/right-or-wrong-flag/large.jsonl ../exports/right-or-wrong-flag/small.jsonl",
            [0.6, 0.9],
        ),
    ],
)
def test_what_tools_save_gets_the_right_command(saved, monkeypatch, files, right):
    monkeypatch.chdir(saved)
    assert results(f"evaluate {files}") == right


@pytest.mark.parametrize(
    ("name", "given", "flags"),
    [
        ("hpc_cv", "", "--truth obs --prediction pred --probabilities '{label}'"),
        ("support2", "--truth hospdead", "--truth hospdead --score risk_2m"),
        ("lending_club", "--truth Class", "bad --score logistic --score forest --score boosting"),
    ],
)
def test_published_data(reference, monkeypatch, name, given, flags):
    monkeypatch.chdir(reference / name)
    assert suggested(f"evaluate data.csv {given}").endswith(flags)


FORMS = {
    "caret": (caret(P, mtry=2), [ACCURACY, AUC]),
    "melted": (melted("variable"), sorted([AUC, OTHER])),
    "KNIME": ({"Mail": WORD[Y], "P (Mail=ham)": 1 - P, "P (Mail=spam)": P}, [AUC]),
    "features and labels": ({"f": FEATURE, "credit_score": ROW, "y": Y, "pred": HARD}, [ACCURACY]),
    "a printed array": ({"y": Y, "probs": list(map(str, BOTH)), "confidence": BOTH.max(1)}, [AUC]),
    "wide": ({f"f{k}": FEATURE + k for k in range(300)} | {"y": Y, "score": P}, [AUC]),
    "training rows": (
        {"y": [*Y, *Y], "score": [*Q, *P], "split": ["Train"] * 60 + ["Test"] * 60},
        [AUC],
    ),
    "odd names": ({"true class": Y, "-it's a $score": P}, [AUC]),
}


@pytest.mark.parametrize(("columns", "right"), FORMS.values(), ids=FORMS)
def test_other_forms_get_the_right_command(columns, right):
    assert results(write(columns)) == right


def test_sparks_vectors():
    def vectors(rows):
        return [{"type": 1, "size": None, "indices": None, "values": v} for v in rows.tolist()]

    columns = {"label": Y * 1.0, "rawPrediction": vectors(20 * BOTH), "probability": vectors(BOTH)}
    pl.DataFrame(columns | {"prediction": HARD * 1.0}).write_parquet("data.parquet")
    assert results("evaluate data.parquet") == [ACCURACY, AUC]


def test_an_index_that_was_started_afresh_is_no_id():
    pd.Series(Y, 2 * ROW[::-1], name="target").to_csv("y.csv")
    pd.Series(P, name="prob").to_csv("p.csv")
    assert results("evaluate y.csv p.csv") == [AUC]


def test_submitted_labels_are_told_from_the_solution():
    pd.DataFrame({"PassengerId": ROW, "Survived": Y}).to_csv("solution.csv", index=False)
    pd.DataFrame({"PassengerId": ROW, "Survived": HARD})[::-1].to_csv("mine.csv", index=False)
    assert "--truth solution:Survived" in suggested("evaluate mine.csv solution.csv")
    assert results("evaluate mine.csv solution.csv") == [ACCURACY]


def test_models_beyond_the_rows_that_are_read_are_not_pooled(monkeypatch):
    top = first_contact._top

    def start(*arguments):
        read = top(*arguments)
        cells = {name: column[:60] for name, column in read.cells.items()}
        return read._replace(cells=cells, rows=60, whole=False)

    monkeypatch.setattr(first_contact, "_top", start)
    assert results(write(melted("model"))) == sorted([AUC, OTHER])


DOUBTS = {
    "a cut of the score": {"label": HARD, "score": P},
    "the most probable class": THREE.assign(label=THREE.idxmax(axis=1)),
    "a copy of the truth": {"y": Y, "pred": Y},
    "chance": {"y": NOISE, "score": P},
    "two truths": {"smokes": NOISE, "ill": Y, "score": P},
    "two sides": {"y": Y, "a": P, "b": 1 - P},
    "features": {"y": Y, "height": 170 + P, "pulse": 60 + Q},
    "a falling marker": {"y": Y, "level": 9 - P},
    "logits": {"y": Y, "logits": (BOTH + FEATURE[:, None]).tolist()},
    "a confidence alone": {"y": Y, "score": BOTH.max(1)},
    "other codes": {"y": Y, "pred": WORD[HARD]},
    "models with no id": melted("model").drop(columns="id"),
    "models or visits": melted("kind"),
    "repeated resamples": pd.concat([caret(P, ".Rep1"), caret(Q, ".Rep2")]),
    "a grid": pd.concat([caret(P, a=a, b=b) for a in (1, 2) for b in (1, 2)]),
    "no rows": {"y": [], "score": []},
}


@pytest.mark.parametrize("columns", DOUBTS.values(), ids=DOUBTS)
def test_in_doubt_no_command_is_printed(columns):
    assert_mentions(suggested(write(columns)), "^No command.* --truth COLUMN")


@pytest.mark.parametrize(
    "name", ["guess-truth-copy-as-model/log.json", "bracket-prefix/results.csv"]
)
def test_what_used_to_mislead_the_guess(saved, name):
    last = suggested(f"evaluate {saved.parent / 'exports' / name}")

    assert last.startswith("No command") or last.endswith(
        "--prediction samples.scores.choice.answer"
    )


def test_the_listing_hides_no_column(saved):
    listed = run("evaluate", str(saved / "repeated-column.csv")).stderr
    assert_mentions(listed, r"score +.*2 columns have this name")
    assert_mentions(run("evaluate", str(saved / "series-truth.csv")).stderr, r"\(unnamed\) +100")


def test_flags_that_were_given_are_kept():
    flags = "--by smokes --level 0.9 --threshold=-1 --metric f1 --metric mcc"
    command = suggested(f"{write({'smokes': NOISE, 'ill': Y, 'score': P})} {flags}")
    assert sorted(command.split()[3:]) == sorted(f"--truth ill --score score {flags}".split())


@pytest.mark.parametrize(
    "files",
    ["pycaret.csv", "h2o.csv", "brackets.csv", "forest.csv linear.csv"],
)
def test_the_gates_command_reaches_an_outcome(saved, monkeypatch, files):
    monkeypatch.chdir(saved)
    second = run(*shlex.split(suggested(f"gate {files}"))[1:], "--json")
    assert json.loads(second.stdout or "{}").get("outcome"), second.stderr


def test_the_baseline_is_not_the_candidate():
    write({"y": Y, "new": P, "old": Q})
    command = suggested("gate data.csv --baseline old --margin roc_auc=0.01")
    assert command.endswith("--candidate new --baseline old --margin roc_auc=0.01")


@pytest.mark.parametrize("command", ["evaluate", "gate"])
def test_several_labels_in_a_config_ask_for_a_prefix(command, tmp_path):
    write({"cat": Y, "dog": NOISE, "p_cat": P, "p_dog": Q})
    (tmp_path / "options.toml").write_text('truth = ["cat", "dog"]')
    assert_mentions(suggested(f"{command} data.csv --config options.toml"), "p_ for 'p_cat'")


@pytest.mark.parametrize(
    ("config", "header", "truth"),
    [('truth = ["y"]', True, "y"), ("truth = 1\nheader = false", False, "1")],
)
def test_a_config_says_how_to_read_the_file(config, header, truth, tmp_path):
    pd.DataFrame({"y": Y, "score": P}).to_csv("data.csv", index=False, header=header)
    (tmp_path / "options.toml").write_text(config)
    line = "evaluate data.csv --config options.toml"
    assert f"--truth {truth} " in suggested(line)
    assert results(line) == [AUC]
