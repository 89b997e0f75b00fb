"""Where the rows can decide, they do; and where they cannot, nothing says that they did."""

import numpy as np
import pandas as pd
import pytest
from helpers import close, refused
from scipy.stats import ttest_rel

from cutline import evaluate, gate, plan

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def pair(rows=2000, shifts=(1.8, 1.5), seed=0):
    random = np.random.default_rng(seed)
    y, shared = random.random(rows) < 0.3, random.normal(size=rows)
    scores = (shift * y + 0.9 * shared + 0.44 * random.normal(size=rows) for shift in shifts)
    return pd.DataFrame({"y": y, **dict(zip("abcdefgh", scores, strict=False))})


def test_four_disagreements_against_none_settle_nothing(reference):
    path = reference.parent / "exports" / "few-disagreements" / "pair.csv"

    result = evaluate(path, truth="gold", predictions=["new", "old"], rank_by="accuracy")

    assert len(result.verdict.contenders) == 2
    gaps = result.comparisons[0].differences
    assert gaps["accuracy"].p == close(0.0625)
    assert all(gap.p > 0.05 and gap.low <= 0 <= gap.high for gap in gaps.values())


def test_risks_that_are_certain_and_right_leave_the_slope_an_ordinary_interval(reference):
    given = {"truth": "y", "scores": "risk", "metrics": "calibration_slope"}
    path = reference.parent / "exports" / "slope-interval-negative" / "risk.csv"

    slope = evaluate(path, **given).models["risk"].metrics["calibration_slope"]

    assert 0.2 < slope.low < slope.value < slope.high < 3.5
    usual = evaluate(path, **given, interval="standard").models["risk"].metrics["calibration_slope"]
    assert (round(usual.low, 2), round(usual.high, 2)) == (0.47, 2.77)


def test_a_likelihood_ratio_at_a_chosen_threshold_is_read_from_one_table(reference):
    given = {"truth": "outcome", "positive": "Poor", "preset": "diagnostic", "optimize": "recall"}
    for score in "ndka", "s100b":
        path = reference / "asah" / "data.csv"
        model = evaluate(path, **given, scores=score, require="specificity>=0.95").models[score]

        expected = model.threshold.expected
        recall, specificity = expected["sensitivity"], expected["specificity"]
        assert expected["lr_pos"] == close(recall / (1 - specificity))
        assert expected["lr_neg"] == close((1 - recall) / specificity)
    assert 1 < model.metrics["lr_pos"].low < expected["lr_pos"] < model.metrics["lr_pos"].value


def test_a_ratio_over_one_row_reaches_as_far_as_poissons_end():
    cells = {"truth": [1, 1, 0, 0], "predictions": [1, 0, 1, 0], "metrics": "lr_pos"}

    (model,) = evaluate(**cells, frequency=[5000, 5000, 1, 9999]).models.values()

    # One row is seen with a chance of 5% where 0.051 are expected, and of 2.5% at 0.025.
    assert 0.025 < 5000 / model.metrics["lr_pos"].high < 0.051


@pytest.mark.parametrize("seed", range(5))
def test_the_contenders_are_those_whose_rank_can_be_first(seed):
    table = pair(300, np.linspace(1.8, 1.3, 8), seed)
    # The best is noisy, so that it rules out less than the second does.
    table["a"] = 1.9 * table["y"] + np.random.default_rng(seed).normal(size=300)

    result = evaluate(table, truth="y", scores=list("abcdefgh"), threshold=1)

    first = {name for name, model in result.models.items() if model.rank.low == 1}
    assert set(result.verdict.contenders) == first


def test_two_slices_are_one_test():
    table = pair().assign(half=np.arange(2000) % 2, third=np.arange(2000) % 3)

    result = evaluate(table, truth="y", scores="a", threshold=1, by=["half", "third"])

    gaps = [piece.models["a"].gaps["recall"] for piece in result.slices]
    assert [gap.p_adjusted == gap.p for gap in gaps[:2]] == [True, True]
    assert min(gap.p_adjusted for gap in gaps[2:]) > min(gap.p for gap in gaps[2:])


@pytest.mark.parametrize(("metric", "sign"), [("roc_auc", 1), ("fnr", -1)])
def test_a_negative_margin_asks_for_a_gain(metric, sign):
    given = {"truth": "y", "candidate": "a", "baseline": "b", "threshold": 1}

    results = [gate(pair(), **given, margins={metric: -x}) for x in (0.01, 0.3)]

    assert [result.outcome for result in results] == ["pass", "fail"]
    assert results[0].checks[0].limit == sign * 0.01


def repeats(rows=600):
    table, random = pair(rows), np.random.default_rng(1)
    parts = [
        table.assign(repeat=k, model=name, s=table[name] + 0.3 * random.normal(size=rows))
        for k in range(4)
        for name in "ab"
    ]
    return pd.concat(parts).drop(columns=["a", "b"]).reset_index()


LONG = {"truth": "y", "scores": "s", "id": "index", "model_column": "model", "run_column": "repeat"}


def test_runs_of_one_name_are_paired():
    table = repeats()
    table["s"] += table["y"] * np.array([-0.5, 0, 0.2, 0.6])[table["repeat"]]
    apart = table.assign(repeat=table["repeat"] + 10 * (table["model"] == "b"))

    paired, unpaired = (evaluate(each, **LONG, threshold=1) for each in (table, apart))

    a, b = ([run["roc_auc"] for run in paired.models[name].runs.values()] for name in "ab")
    gap = paired.comparisons[0].differences["roc_auc"]
    assert gap.se_runs == close(gap.value / ttest_rel(a, b).statistic)
    assert gap.p < 0.05 < unpaired.comparisons[0].differences["roc_auc"].p


def test_out_of_fold_predictions_count_for_half_as_many_rows():
    table = pair().assign(Fold=np.arange(2000) % 5)
    given = {"truth": "y", "scores": ["a", "b"], "threshold": 1}

    plain = evaluate(table, **given)
    told, implied = (
        evaluate(table, **given, cross_validated=True),
        evaluate(table, **given, by="Fold"),
    )

    for name, gap in told.comparisons[0].differences.items():
        assert gap.se == close(2**0.5 * plain.comparisons[0].differences[name].se)
        assert gap.p > plain.comparisons[0].differences[name].p
    assert implied.comparisons == told.comparisons
    assert "out-of-fold" in implied.summary()
    assert told.comparisons[0].mcnemar_p is None
    widths = [np.nanmean(r.table("bands")["high"] - r.table("bands")["low"]) for r in (plain, told)]
    assert widths[1] > 1.3 * widths[0]


def test_repeats_share_a_threshold_and_give_a_decision():
    table = repeats()
    asked = {"optimize": "specificity", "require": "recall>=0.9"}

    result = evaluate(table, **LONG, **asked, cross_validated=True)
    sure = evaluate(table, **LONG, **asked, cross_validated=True, guarantee=True)

    own = table[(table["model"] == "a") & table["y"]]
    assert result.decision.threshold == np.sort(own["s"])[len(own) // 10]
    assert (result.decision.predict(own) == (own["s"] >= result.decision.threshold)).all()
    assert sure.decision.threshold < result.decision.threshold
    assert evaluate(table, **LONG, **asked).decision is None


def test_a_plan_for_two_rates_is_mcnemars_and_falls_with_their_correlation():
    sizes = [plan("accuracy", value=0.9, baseline=0.8, correlation=x).rows for x in (None, 0, 0.5)]

    apart = 0.9 * 0.2 + 0.8 * 0.1
    rows = (1.959964 * apart**0.5 + 0.841621 * (apart - 0.01) ** 0.5) ** 2 / 0.01
    assert sizes[0] == sizes[1] == np.ceil(rows) > sizes[2]


@pytest.mark.parametrize(
    ("metric", "given", "message"),
    [
        ("f1", {}, "but not f1"),
        ("ppv", {}, "cannot compare ppv"),
        ("recall", {"correlation": 0.9}, "cannot have a correlation"),
        ("roc_auc", {"correlation": 1}, "between -1 and 1"),
        ("roc_auc", {"baseline": 0.9}, "difference of 0"),
        ("roc_auc", {"width": 0.1}, "Give one of"),
    ],
)
def test_a_plan_says_what_it_cannot_compare(metric, given, message):
    with refused(message):
        plan(metric, value=0.9, prevalence=0.3, **{"baseline": 0.7} | given)
