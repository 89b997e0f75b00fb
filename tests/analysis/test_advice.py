"""Ordinary slips, where a correct number alone would mislead."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, quiet, refused, warned
from typer.testing import CliRunner

import cutline
from cutline._cli.cli import app

ONE = {"truth": "y", "scores": "s", "resamples": 20}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.3
    s = 1 / (1 + np.exp(-rng.normal(1.5 * y)))
    return pd.DataFrame({"y": y, "s": s, "tenths": s.round(1).astype(np.float32), "site": 0})


@pytest.mark.parametrize("bins", [None, 64])
def test_a_threshold_just_over_float32_scores_names_the_one_that_flags_them(rows, bins):
    given = {"truth": "y", "candidate": "tenths", "require": "recall>=0.5", "bins": bins}
    with warned(r"use 0\.699999988079071"):
        short = cutline.gate(rows, **given, threshold=0.7)
    fixed = cutline.gate(rows, **given, threshold=0.699999988079071)
    assert fixed.checks[0].estimate.value == (rows.tenths[rows.y] >= np.float32(0.7)).mean()
    assert short.checks[0].estimate.value < fixed.checks[0].estimate.value


@pytest.mark.parametrize(
    ("scores", "threshold"), [("tenths", 0.6), ("tenths", 0.5 + 1e-12), ("s", 0.7)]
)
def test_other_thresholds_draw_no_warning(rows, scores, threshold):
    assert cutline.evaluate(rows, truth="y", scores=scores, threshold=threshold).warnings == ()


def test_a_grid_over_float32_scores_warns_too(rows, tmp_path):
    rows.to_parquet(path := tmp_path / "rows.parquet")
    flags = ["--truth", "y", "--score", "tenths", "--grid", "0.1", "--curve", f"{tmp_path}/c.csv"]
    run = CliRunner().invoke(app, ["evaluate", str(path), *flags])
    assert run.exit_code == 0
    assert_mentions(run.stderr, "float32", "0.8999999761581421")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Sens", "recall"),
        ("LR+", "lr_pos"),
        ("LR-", "lr_neg"),
        ("pr_auc", "average_precision"),
        ("AUROC", "roc_auc"),
    ],
)
def test_another_name_for_a_metric_leads_to_that_metric_alone(rows, typed, meant):
    with refused(rf"{re.escape(typed)}'\. Use '{meant}'\.$"):
        cutline.evaluate(rows, **ONE, metrics=typed)


def test_scores_that_run_backwards_are_pointed_out_but_not_flipped(rows):
    with warned("lower scores go with the positive class"):
        result = cutline.evaluate(rows.assign(s=-rows.s), **ONE)
    assert result.models["s"].metrics["roc_auc"].value < 0.2
    assert "which flags every row." in result.verdict.text
    assert "every row" not in cutline.evaluate(rows, **ONE).verdict.text


def test_costs_that_decide_nothing_are_pointed_out(rows):
    with warned("costs choose no threshold"):
        cutline.evaluate(rows, **ONE, cost_fn=3)
    assert cutline.evaluate(rows, **ONE, cost_fn=3, optimize="cost").warnings == ()


def test_a_baseline_with_no_margin_is_pointed_out(rows):
    with warned("Nothing was compared with tenths"):
        cutline.gate(rows, truth="y", candidate="s", baseline="tenths", require="roc_auc>=0.6")


def test_slices_show_the_required_metric(rows):
    table = str(cutline.evaluate(rows, **ONE, require="recall>=0.9", by="site")).split("by site")[1]
    assert "recall" in table


def test_a_guarantee_explains_why_clustered_positives_are_too_few(rows):
    repeated = pd.concat([rows[:60]] * 10).rename_axis("patient").reset_index()
    assert repeated.y.sum() > 59
    with warned("at least 59 positives", "clusters make these rows count for fewer"):
        cutline.evaluate(
            repeated, **ONE, require="recall>=0.95", guarantee=True, clusters="patient"
        )


@pytest.fixture(scope="module")
def twins():
    """Two models with the same true ROC curve, on enough rows for coarse bins to distort it."""
    rng = np.random.default_rng(0)
    y = rng.random(1_000_000) < 0.3
    a, b = rng.normal(2.5 * y, size=(2, len(y)))
    return {"y": y, "a": a, "b": b + 1.2, "near": a + rng.normal(0, 0.1, len(y))}


@pytest.mark.parametrize("bins", [4, 8, 16])
def test_coarse_bins_show_no_lead_and_no_range_that_the_scores_do_not(twins, bins):
    given = {"truth": "y", "scores": ["a", "b"], "resamples": 50}
    with quiet():
        result = cutline.evaluate(twins, **given, bins=bins)
    assert result.comparisons[0].dominance_shown == "undecided"
    best = cutline.Ranking.from_scores(twins["y"], twins["a"]).curve("f1", "recall")
    low, high = result.models["a"].threshold.range
    assert low <= best[2][np.nanargmax(best[0])] <= high


def test_where_bins_stand_in_the_way_the_advice_is_more_bins(twins):
    pair = {"truth": "y", "scores": ["a", "near"], "threshold": 1.5}
    coarse, fine = (cutline.evaluate(twins, **pair, bins=bins) for bins in (32, 65_536))
    assert (coarse.verdict.rows_needed, fine.verdict.contenders) == (None, ("a",))
    assert "bins" in coarse.verdict.text
    assert fine.comparisons[0].dominance_shown == "a"

    check = {"truth": "y", "candidate": "a", "require": "roc_auc>=0.959"}
    coarse, fine = (cutline.gate(twins, **check, bins=bins) for bins in (32, 65_536))
    assert (coarse.outcome, fine.outcome) == ("undecided", "pass")
    assert coarse.checks[0].rows_needed is None
    assert "bins" in str(coarse)
