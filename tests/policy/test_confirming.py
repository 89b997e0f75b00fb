"""A confirmation and the gate check what was chosen, in the way that it was chosen."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import close, quiet, refused, strict_json, warned
from typer.testing import CliRunner

from cutline import Decision, evaluate, gate
from cutline._cli.cli import app

LABELS = ["a", "b", "c"]
STORED = Path(__file__).parent.parent / "decisions"
BAND = {"rule_out": "recall>=0.95", "rule_in": "fpr<=0.02"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return CliRunner().invoke(app, list(words))


def tagged(skills=(6, 6, 6), seed=0, size=3000):
    random, table = np.random.default_rng(seed), {}
    for label, skill in zip(LABELS, skills, strict=True):
        table[label] = 1 * (random.random(size) < 0.4)
        table[f"p_{label}"] = 1 / (1 + np.exp(-random.normal(skill * (table[label] - 0.5))))
    return pd.DataFrame(table)


def cases(seed=0, size=3000):
    random = np.random.default_rng(seed)
    y = random.random(size) < 0.3
    table = {"y": y, "s": random.normal(2 * y), "t": random.normal(1.5 * y)}
    table |= {"w": np.where(y, 1.0, 20.0), "n": np.where(y, 1, 20), "site": np.arange(size) % 40}
    return pd.DataFrame(
        table | {"amount": random.lognormal(2, 1, size), "minutes": random.random(size)}
    )


def test_one_bad_label_fails_a_requirement_that_the_average_meets():
    new = tagged((6, 6, 0.5))
    decision = STORED / "1-multilabel.json"
    fixed = {"truth": LABELS, "candidate": "p_", "threshold": 0.5}

    confirmed, gated = evaluate(new, decision=decision), gate(new, decision=decision)

    flagged = new.p_c >= Decision.load(decision).threshold["c"]
    for checks in (confirmed.checks, gated.checks, gate(new, **fixed, require="f1>=0.8").checks):
        assert [(c.label, c.outcome) for c in checks] == [
            ("a", "pass"),
            ("b", "pass"),
            ("c", "fail"),
        ]
    assert gated.checks[2].estimate.value == close(new.c[flagged].mean())
    assert confirmed.models["p_"].metrics["precision"].low > 0.8
    for average in ("f1_macro>=0.8", "brier_macro<=0.2"):
        (check,) = gate(new, **fixed, require=average).checks
        assert (check.label, check.outcome) == (None, "pass")


def test_labels_that_cannot_meet_it_leave_no_decision_until_they_are_given_one():
    tagged((6, 6, 0.5)).to_csv("rows.csv", index=False)
    command = ["evaluate", "rows.csv", *(f"--truth={k}" for k in LABELS), "--score=p_"]
    command += ["--require=precision>=0.9", "--require=recall>=0.9", "--save=d.json"]

    refusal = run(*command)
    assert (refusal.exit_code, Path("d.json").exists()) == (2, False)
    assert "--threshold c=0.5" in " ".join(refusal.stderr.split())

    assert run(*command, "--threshold", "c=0.5").exit_code == 0
    saved = Decision.load("d.json")
    assert saved.threshold["c"] == 0.5 != saved.threshold["a"]
    assert {c.label for c in gate("rows.csv", decision=saved).checks if c.outcome == "fail"} == {
        "c"
    }


def test_a_saved_label_with_no_threshold_never_passes():
    stored = json.loads((STORED / "1-multilabel.json").read_text())
    stored["threshold"]["b"] = None
    new = tagged()

    def gated(require):
        Path("d.json").write_text(json.dumps(stored | {"require": require}))
        return gate(new, decision="d.json", require="roc_auc>=0.6")

    with warned("no threshold for 'b'"):
        assert gated(["fpr<=0.1"]).outcome == "fail"
    with refused("no threshold for 'b'", "cannot pass"):
        gated([])
    assert not Decision.load("d.json").predict(new)[:, 1].any()


@pytest.mark.parametrize("sampling", [{"weights": "w"}, {"frequency": "n"}, {"clusters": "site"}])
def test_saved_sampling_is_used_or_the_run_stops_until_told(sampling):
    ((name, column),) = sampling.items()
    asked = {"truth": "y", "scores": "s", "require": "precision>=0.5"}
    decision, new = evaluate(cases(), **asked, **sampling).decision, cases(1)
    by_hand = {"truth": "y", "candidate": "s", "threshold": decision.threshold}
    by_hand |= {"require": asked["require"]}
    without, with_it = (gate(new, **by_hand, **given).checks for given in ({}, sampling))
    from_array = evaluate(cases(), **asked, **{name: cases()[column].to_numpy()}).decision

    assert gate(new, decision=decision).checks == with_it != without
    assert gate(new, decision=from_array, **sampling).checks == with_it
    assert gate(new, decision=decision, **{name: ""}).checks == without
    with refused(f"made with {name}='{column}'", f"{name}=''"):
        gate(new.drop(columns=column), decision=decision)
    with refused(f"made with {name}='an array'"):
        evaluate(new, decision=from_array)


@pytest.mark.parametrize("cost", [9, "amount"])
def test_saved_costs_are_used_though_they_only_ranked(cost):
    first = evaluate(cases(), truth="y", scores="s", threshold=1, rank_by="cost", cost_fn=cost)
    new = cases(1)

    def paid(cost_fn):
        return np.mean(np.where(new.y, cost_fn * (new.s < 1), new.s >= 1))

    saved, told = (evaluate(new, decision=first.decision, cost_fn=x) for x in (None, 1))

    assert saved.models["s"].metrics["cost"].value == close(paid(new.get(cost, cost)))
    assert told.models["s"].metrics["cost"].value == close(paid(1))
    (check,) = gate(new, decision=first.decision, require="cost<=0.5").checks
    assert check.estimate.value == close(paid(new.get(cost, cost)))


@pytest.mark.parametrize("lower", [False, True])
def test_a_bands_thresholds_confirm_the_band(lower):
    old, new = (table.assign(s=table.s * (-1 if lower else 1)) for table in (cases(), cases(1)))
    models = {"truth": "y", "scores": ["s", "t"], "lower_is_positive": "s" if lower else None}
    first = evaluate(old, **models, **BAND)

    again = evaluate(new, **models, threshold=first.thresholds)

    low, high = first.thresholds["s"]
    review = again.models["s"].review
    assert (review.low, review.high, again.models["s"].threshold.source) == (low, high, "given")
    assert review.share.value == close(new.s.between(low, high).mean())
    assert again.verdict.metric == "reviewed"
    with refused("'t' has none"):
        evaluate(new, **models, threshold={"s": (low, high)})
    with refused("threshold is empty"):
        evaluate(new, **models, threshold={})


def test_the_command_gates_a_band():
    (table := cases()).to_csv("rows.csv")

    done = run(
        "gate",
        "rows.csv",
        "--truth=y",
        "--candidate=s",
        "--threshold=s=-0.5:2",
        "--require=recall>=0.9",
        "--require=reviewed<=0.9",
        "--json",
    )

    values = [check["estimate"]["value"] for check in strict_json(done.stdout)["checks"]]
    assert values == close([(table.s[table.y] >= -0.5).mean(), table.s.between(-0.5, 2).mean()])


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
@pytest.mark.parametrize("costs", [(3, 9, 0.5), (3, "amount", "minutes"), (1, 1, None)])
def test_a_band_has_a_cost(costs, interval):
    table, given = cases(), dict(zip(("cost_fp", "cost_fn", "cost_review"), costs, strict=True))
    asked = {"truth": "y", "scores": ["s", "t"], "rank_by": "cost", "by": "y", "resamples": 200}

    with quiet():
        result = evaluate(table, **asked, **BAND, **given, interval=interval)
    confirmed = evaluate(table, decision=result.decision).models["s"].metrics["cost"]

    (low, high), (fp, fn, review) = result.thresholds["s"], (table.get(x, x or 0) for x in costs)
    paid = np.select([table.s < low, table.s < high], [fn * table.y, review], fp * ~table.y)
    assert [result.models["s"].metrics["cost"].value, confirmed.value] == close([paid.mean()] * 2)
    assert confirmed.se == close(paid.std(ddof=1) / len(paid) ** 0.5)
    assert result.slices[1].models["s"].metrics["cost"].value == close(paid[table.y].mean())
    with refused("cost_review", "no review band"):
        evaluate(table, truth="y", scores="s", cost_review=1)


def test_a_decision_names_no_stray_answer():
    truth = ["x", "y", "z"] * 20
    said = ["my number is 555-0100", *truth[1:]]

    with quiet():
        decision = evaluate(truth=truth, predictions={"m": said}).decision

    assert "my number" not in decision._text()
    assert decision.predict(truth).tolist() == truth
    with quiet():
        confirmed = evaluate({"y": truth, "m": said}, truth="y", decision=decision)
    assert confirmed.models["m"].metrics["accuracy"].value == close(59 / 60)


def test_the_advice_is_about_the_column_that_is_missing():
    asked = {"weights": "w", "optimize": "cost", "cost_fn": "amount"}
    decision = evaluate(cases(), truth="y", scores="s", **asked).decision

    with refused("no column 'amount'", "made with cost_fn='amount'"):
        evaluate(cases().drop(columns="amount"), decision=decision)


@pytest.mark.filterwarnings("ignore:The clusters are worth")
def test_an_id_that_made_clusters_does_so_in_the_gate():
    copied = cases(size=60).assign(case=range(60)).loc[np.arange(1200) % 60]
    decision = evaluate(copied, truth="y", scores="s", id="case", threshold=0.5).decision

    gated = gate(copied, decision=decision, require="recall>=0.8")

    by_hand = {"truth": "y", "candidate": "s", "threshold": 0.5, "require": "recall>=0.8"}
    assert gated.checks == gate(copied, **by_hand, clusters="case").checks
    with warned("'case' repeats its values"):
        assert (bool(gated), bool(gate(copied, **by_hand))) == (False, True)


def test_a_decision_knows_its_word_for_no():
    words = tagged()[LABELS].replace({0: "no", 1: "yes"})
    table = words.join(words.add_prefix("says_"))
    evaluate(table, truth=LABELS, positive="yes", predictions="says_").decision.save("d.json")
    row = {"says_a": ["yes"], "says_b": ["no"], "says_c": ["yes"]}

    assert Decision.load("d.json").predict(row).tolist() == [[1, 0, 1]]
    with refused("says_b", "none of the decision's labels"):
        Decision.load("d.json").predict(row | {"says_b": ["maybe"]})


@pytest.mark.parametrize("kind", ["classes", "lists"])
def test_a_confirmation_refuses_a_probability_too_many(kind):
    table = {"kind": list("abcd"[:3]), "probs": ["[0.4, 0.3, 0.2, 0.1]"] * 3}
    table |= {f"p_{name}": [p] * 3 for name, p in zip("abcd", (0.4, 0.3, 0.2, 0.1), strict=True)}

    with refused("the class 'd'|lists 3 classes"):
        evaluate(table, decision=STORED / f"1-{kind}.json")


def test_the_gate_passes_over_other_models_under_bins():
    asked = {"truth": "y", "scores": ["s", "t"], "candidate": "t", "require": "recall>=0.7"}

    binned, exact = (gate(cases(), **asked, threshold=0, bins=bins) for bins in (64, None))

    assert binned.checks[0].estimate.value == exact.checks[0].estimate.value


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
def test_a_label_without_a_threshold_gets_none_from_the_rows_that_confirm():
    given = {"truth": LABELS, "scores": "p_"}
    first = evaluate(tagged((6, 6, 0)), **given, require=["precision>=0.9", "recall>=0.5"])

    again = evaluate(tagged((6, 6, 0), seed=1), **given, threshold=first.thresholds)

    assert first.thresholds["p_"]["c"] is None
    assert again.thresholds == first.thresholds


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
def test_a_given_threshold_that_breaks_the_requirement_wins_no_label():
    table, weak = tagged((6, 6, 0)), tagged((2, 2, 0)).filter(like="p_")
    table = table.join(weak.rename(columns=lambda name: f"q{name[1:]}"))
    options = {"require": ["precision>=0.8", "recall>=0.3"], "threshold": {"q_:c": 0.5}}

    result = evaluate(table, truth=LABELS, scores=["q_", "p_"], rank_by="roc_auc", **options)

    assert result.verdict.best == "p_"
    assert result.warnings[0].startswith("p_:")
    assert any("given yields precision" in text for text in result.warnings)
    assert any("'p_:c'" in text for text in result.warnings)
