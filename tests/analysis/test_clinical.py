"""Diagnostic tests and risk models: their metrics, presets, curves and manuscript."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, quiet, refused, warned
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from typer.testing import CliRunner

import cutline
from cutline import Confusion, Ranking, evaluate, gate
from cutline._cli.cli import app

CALIBRATION = ["oe_ratio", "calibration_intercept", "calibration_slope", "ece"]


def study(reference, name):
    folder = reference / name
    rows = pd.read_csv(folder / "data.csv")
    return rows, json.loads((folder / "extra.json").read_text())


def risks(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(-1.5, 1.3, rows)
    models = {"right": x, "low": x - 2.3, "high": x + 0.5, "bold": 2 * x + 1.5}
    columns = {name: expit(each) for name, each in models.items()}
    return columns | {"y": random.random(rows) < expit(x), "logit": x, "rule": (x > -1) * 1}


def text(result):
    return " ".join(repr(result).split())


def test_adnex_is_reproduced(reference):
    rows, known = study(reference, "adnex")
    benefits = {f"net_benefit@{each['threshold']}": each for each in known["net_benefit"]}

    result = evaluate(rows, truth="outcome", scores="risk", metrics=[*CALIBRATION, *benefits])

    found, table = result.models["risk"].metrics, pd.DataFrame(result.table("net_benefit"))
    assert found["oe_ratio"].value == close(known["oe_ratio"])
    assert found["ece"].value == close(known["ece"]["value"])
    for name in CALIBRATION[1:3]:
        assert found[name].value == pytest.approx(known[name]["estimate"], rel=1e-7)
        assert found[name].se == pytest.approx(
            known[name]["se_sandwich"] * (894 / 893) ** 0.5, 1e-5
        )
    for name, each in benefits.items():
        row = table.set_index("threshold").loc[each["threshold"]]
        assert [row.value, row.treat_all] == close([each["model"], each["treat_all"]])
        assert [row.value, row.low, row.high] == close(
            [found[name].value, found[name].low, found[name].high]
        )


def test_two_paired_tests_are_reproduced_and_neither_is_best(reference):
    rows, known = study(reference, "paired1")
    ratios = {
        "lr_pos": "lr_positive",
        "lr_neg": "lr_negative",
        "odds_ratio": "diagnostic_odds_ratio",
    }

    result = evaluate(rows, truth="d", predictions=["y1", "y2"], preset="diagnostic")

    for model, test in known["tests"].items():
        typed = Confusion.from_counts(**{cell: test[cell] for cell in ("tp", "fp", "fn", "tn")})
        for name in ("sensitivity", "specificity", "ppv", "npv"):
            for found in (result.models[model].metrics[name], typed.estimate(name)):
                assert [found.low, found.high] == close(test[name]["wilson95"])
        for ours, theirs in ratios.items():
            found = typed.estimate(ours)
            assert found.value == close(test[theirs]["estimate"])
            assert [found.low, found.high] == pytest.approx(test[theirs]["ci95"], rel=0.02)
    assert set(result.verdict.contenders) == {"y1", "y2"}
    assert_mentions(
        result.verdict.text, "y1 has the higher sensitivity", "y2 has the higher specificity"
    )
    assert "f1" not in text(result).lower()


def test_a_clear_lead_by_youden_is_no_win_if_the_other_is_clearly_more_specific():
    y, place = np.repeat([1, 0], 2000), np.tile(np.arange(2000), 2)
    tests = {"a": place < np.where(y, 1900, 400), "b": place < np.where(y, 1000, 200)}

    trade = evaluate(truth=y, predictions=tests, preset="diagnostic")
    chosen = evaluate(truth=y, predictions=tests, preset="diagnostic", rank_by="youden")

    assert (trade.verdict.contenders, chosen.verdict.contenders) == (("a", "b"), ("a",))
    assert [model.rank.low for model in trade.models.values()] == [1, 1]


def test_top_label_ece_is_reproduced(reference):
    rows, known = study(reference, "hpc_cv")
    model = {"m": {label: label for label in ("VF", "F", "M", "L")}}

    found = evaluate(rows, truth="obs", probabilities=model, metrics="ece").models["m"].metrics

    assert found["ece"].value == close(known["top_label_ece"]["value"])


def test_the_best_attainable_values_of_asah_are_reproduced(reference):
    rows, known = study(reference, "asah")
    for column, kinds in known["scores"].items():
        ranking = Ranking.from_scores(rows.outcome, rows[column], positive="Poor")
        for kind, targets in kinds.items():
            for x, each in targets.items():
                best = (each["best_attainable"] or {"value": 0})["value"]
                assert ranking.metric(f"{kind.replace('_at_', '@')}:{x}") == close(best)


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
@pytest.mark.parametrize("held", ["recall", "fnr", "specificity", "fpr", "flagged", "top"])
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=20), st.integers(0, 10))
def test_a_metric_at_a_limit_is_that_of_the_threshold_so_defined(held, rows, tenths):
    y, s = np.array([*rows, (1, 3), (0, 2)]).T
    ranking, x = Ranking.from_scores(y, s), tenths + 1 if held == "top" else tenths / 10

    def allowed(table):
        value = table.tp + table.fp if held == "top" else round(table.metric(held), 12)
        return value >= x if held in ("recall", "specificity") else value <= x

    tables = list(filter(allowed, map(ranking.at, [math.inf, *sorted(set(s), reverse=True)])))
    expected = tables[0 if held in ("recall", "fnr") else -1].metric("precision")
    assert ranking.metric(f"precision@{held}:{x}") == close(expected)


@pytest.mark.parametrize(
    "name", ["recall@npv:0.9", "ks@fpr:0.1", "f1@fpr:90", "f1@top:0.5", "net_benefit@1"]
)
def test_a_bad_limit_is_refused(name):
    with refused("In '", "put|must be"):
        Ranking.from_scores([0, 1], [0.2, 0.7]).metric(name)


@pytest.mark.parametrize(
    "name", [*CALIBRATION, "net_benefit@0.137", "recall@specificity:0.9", "precision@top:77"]
)
@pytest.mark.parametrize("bins", [4, 40])
def test_bins_bound_their_error(name, bins):
    rows = risks()
    exact = Ranking.from_scores(rows["y"], rows["bold"])
    binned = Ranking.from_scores(rows["y"], rows["bold"], thresholds=np.linspace(0, 1, bins))

    with quiet():
        off = abs(binned.metric(name) - exact.metric(name))
    assert math.isnan(off) or off <= binned.error_bound(name) < math.inf


@pytest.mark.parametrize("name", ["lr_pos", "odds_ratio"])
def test_a_ratio_has_an_interval_with_an_empty_cell(name):
    none, one = (
        Confusion.from_counts(tp=40, fp=k, fn=10, tn=60 - k).estimate(name) for k in (0, 1)
    )

    assert none.value == none.high == math.inf
    assert 1 < one.low < none.low < one.value < one.high < math.inf
    assert 0 < Confusion.from_counts(tp=50, fp=9, fn=0, tn=51).estimate("lr_neg").high < 0.1


def test_counts_and_rankings_have_the_estimates_of_evaluate():
    rows, random = risks(400), np.random.default_rng(1)
    weights, (truth, said) = random.uniform(1, 3, 400), random.integers(3, size=(2, 400))
    weighted = evaluate(
        rows, truth="y", scores="high", weights=weights, metrics="oe_ratio", level=0.9
    )
    many = evaluate(truth=truth, predictions={"m": said}).models["m"].metrics

    ranking = Ranking.from_scores(rows["y"], rows["high"], weights=weights)
    own = ranking.estimate("oe_ratio", level=0.9)
    assert own.low == close(weighted.models["high"].metrics["oe_ratio"].low)
    assert Confusion.from_labels(truth, said).estimate("f1", average="macro").low == close(
        many["f1"].low
    )
    assert Confusion.from_labels(truth, said).estimate("accuracy").high == close(
        many["accuracy"].high
    )
    with refused("fractional", "evaluate"):
        ranking.at(0.5).estimate("recall")


def test_the_risk_preset_tells_the_right_model_from_one_that_is_ten_times_too_low():
    result = evaluate(risks(), truth="y", scores=["low", "right", "bold"], preset="risk")

    assert result.verdict.contenders == ("right",)
    assert not result.thresholds
    assert_mentions(
        text(result), "low is clearly miscalibrated: its risks are too low", "too extreme"
    )
    assert_mentions(
        text(result), "right beats both treating all and treating none at risk thresholds"
    )
    assert "right is clearly" not in text(result)
    assert text(pickle.loads(pickle.dumps(result))) == text(result)


def test_arguments_win_over_a_preset():
    given = {"data": risks(), "truth": "y", "scores": "right"}

    usual = evaluate(**given, preset="diagnostic")
    own = evaluate(**given, preset="diagnostic", metrics="tnr", optimize="f2")

    assert usual.thresholds == evaluate(**given, optimize="youden").thresholds != own.thresholds
    assert list(own.models["right"].metrics) == ["tnr", *usual.models["right"].metrics, "f2"]
    assert "sensitivity" in evaluate(**given, preset="risk", threshold=0.2).models["right"].metrics
    sure = evaluate(**given, optimize="tnr", require="sensitivity>=0.9", guarantee=True)
    assert sure.models["right"].threshold.guaranteed == "exact"


@pytest.mark.parametrize("name", CALIBRATION[:3])
def test_nearer_the_ideal_is_better_on_either_side(name):
    rows = risks(20_000) | {"timid": expit(0.5 * risks(20_000)["logit"] - 0.75)}
    wrong = ["bold", "timid"] if "slope" in name else ["low", "high"]

    result = evaluate(rows, truth="y", scores=[*wrong, "right"], rank_by=name, metrics=name)

    assert result.verdict.contenders == ("right",)
    for model in wrong:
        margins = {"data": rows, "truth": "y", "margins": {name: 0.05}}
        assert gate(**margins, candidate=model, baseline="right").outcome == "fail"
        assert gate(**margins, candidate="right", baseline=model).outcome == "pass"


def test_models_as_far_off_on_opposite_sides_are_not_told_apart():
    x = risks()["logit"]
    models = {"under": expit(x - 0.5), "over": expit(x + 0.5)}

    result = evaluate(truth=risks()["y"], scores=models, rank_by="calibration_intercept")

    assert len(result.verdict.contenders) == 2


@pytest.mark.parametrize("options", [{}, {"bins": 256}, {"interval": "bootstrap", "resamples": 20}])
def test_scores_that_are_no_probabilities_are_left_out(options):
    given = {"data": risks(), "truth": "y", "metrics": ["roc_auc", "brier", "net_benefit@0.2"]}

    with warned("logit: The scores are not probabilities.*brier and net_benefit@0.2 are left out"):
        result = evaluate(
            **given, scores=["logit", "right"], predictions="rule", by="rule", **options
        )

    assert {"brier", "net_benefit@0.2"}.isdisjoint(result.models["logit"].metrics)
    said = Confusion.from_labels(risks()["y"] * 1, risks()["rule"]).metric("net_benefit@0.2")
    assert result.models["rule"].metrics["net_benefit@0.2"].value == close(said)
    with refused("brier needs probabilities", "'logit' runs from"):
        evaluate(**given, scores="logit", **options)
    with refused("brier needs probabilities", "'logit'"):
        gate(risks(), truth="y", candidate="right", baseline="logit", margins={"brier": 0.1})


def test_a_certain_mistake_and_separation_are_explained():
    rows = risks(300)
    rows["right"][rows["y"].argmax()] = 0

    with warned("risk of exactly 0"):
        evaluate(rows, truth="y", scores="right", preset="risk")
    with warned("do not overlap"):
        assert math.isnan(
            Ranking.from_scores([0, 0, 1], [0.1, 0.2, 0.9]).metric("calibration_slope")
        )


def test_the_interval_of_a_calibrated_models_ece_reaches_zero():
    def low(model, seed):
        return Ranking.from_scores((r := risks(1000, seed))["y"], r[model]).estimate("ece").low

    assert [low("right", seed) for seed in range(20)] == [0] * 20
    assert low("low", 0) > 0.1


def test_the_calibration_curve_follows_the_true_risk():
    table = evaluate(risks(20_000), truth="y", scores="bold").table("calibration")

    true = expit((logit(table["risk"]) - 1.5) / 2)
    assert ((table["low"] < true) & (true < table["high"])).all()
    assert np.median(table["high"] - table["low"]) < 0.08


def test_net_benefit_by_threshold_allows_for_clusters():
    rows = pd.DataFrame(risks(300)).rename_axis("id").reset_index()
    given = {"truth": "y", "scores": "right", "metrics": "net_benefit@0.25"}

    result = evaluate(pd.concat([rows] * 4), **given, clusters="id")

    table, own = result.table("net_benefit", grid=0.25), result.models["right"].metrics
    assert table["threshold"].tolist() == [0.25, 0.5, 0.75]
    assert table["low"][0] == close(own["net_benefit@0.25"].low)
    assert table["low"][0] == pytest.approx(
        evaluate(rows, **given).table("net_benefit")["low"][24], 0.1
    )


def test_the_methods_describe_this_very_call(tmp_path):
    rows = (
        pd.DataFrame(risks(600)).assign(site=np.arange(600) % 50).rename(columns={"low": "- *a*"})
    )
    rows.to_csv(path := tmp_path / "rows.csv")
    flags = ["--score=right", "--score=- *a*", "--score=high", "--clusters=site", "--truth=y"]

    plain = evaluate(rows, truth="y", scores="right", threshold=0.2).to_markdown()
    CliRunner().invoke(
        app,
        ["evaluate", str(path), *flags, "--preset=diagnostic", "--markdown", str(tmp_path / "m")],
    )

    full = (tmp_path / "m").read_text()
    for word in ("50 clusters", "Holm's method [", "Youden's index [1]", "1. Youden WJ"):
        assert word in full
        assert word not in plain
    assert_mentions(plain, "taken as fixed", r"\| recall \| 0\.\d+ \(")
    assert "*a*" not in full


def test_plots_take_clinical_words_and_extras():
    result = evaluate(risks(), truth="y", scores="right", preset="diagnostic")

    bare = cutline.plot.roc(result, bands=False, intervals=True, thresholds=True)

    assert (bare.get_xlabel(), bare.get_ylabel()) == ("1 − specificity", "sensitivity")
    assert (len(bare.patches), len(cutline.plot.roc(result).patches)) == (0, 1)
    assert " to " in bare.get_legend().get_texts()[0].get_text()
    assert float(bare.texts[0].get_text()) == pytest.approx(result.thresholds["right"], abs=1e-4)
    legend = cutline.plot.decision_curve(result).get_legend()
    assert [each.get_text() for each in legend.get_texts()] == ["right", "treat all", "treat none"]


def test_net_benefit_has_width_where_no_row_reaches_the_risk():
    ranking = Ranking.from_scores(np.arange(400) < 6, np.linspace(0.1, 0.001, 400))

    found = ranking.estimate("net_benefit@0.2")

    assert found.low < found.value == 0 < 3 / 400 < found.high


def test_the_band_holds_a_curve_that_bends():
    def held(seed):
        x = (random := np.random.default_rng(seed)).normal(-1, 1.5, 1000)
        y = random.random(1000) < expit(x + x**2 / 4 - 0.3)
        table = evaluate(truth=y, scores=expit(x), threshold=0.5).table("calibration")
        true = expit((x := logit(table["risk"])) + x**2 / 4 - 0.3)
        return ((table["low"] <= true) & (true <= table["high"])).all()

    assert sum(map(held, range(40))) >= 36
