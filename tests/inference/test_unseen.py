"""Worlds in which a claim once failed, each by one sample that shows the repair."""

import numpy as np
import pytest
from helpers import assert_mentions, close, warned

from cutline import evaluate, gate

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def normal(rows, share, shift, models=1, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(rows) < share
    return {"truth": y, "scores": {f"m{k}": random.normal(shift * y) for k in range(models)}}


def test_a_copy_is_not_shown_to_be_within_a_margin_that_unseen_positives_could_cross():
    few, many = (normal(rows, 0.1, 2.5) for rows in (1000, 20_000))

    outcomes = [
        gate(truth=d["truth"], candidate=s, baseline=s + 0, margins={"roc_auc": 0.01}).outcome
        for d in (few, many)
        for s in d["scores"].values()
    ]

    assert outcomes == ["undecided", "pass"]


def test_log_loss_allows_for_a_wrong_label_that_was_not_drawn():
    y = np.arange(300) % 2
    found = evaluate(truth=y, scores={"m": np.where(y, 0.9999, 0.0001)}, metrics="log_loss")

    assert found.models["m"].metrics["log_loss"].high > 3 * -np.log(0.0001) / 300


def test_recall_allows_for_heavy_positives_where_few_labels_were_taken():
    s = np.linspace(-2, 4, 300)
    y = (s > 1) & (np.arange(300) % 2 == 0)
    given = {"truth": y, "scores": {"m": s}, "weights": np.where(s > 1, 1, 20)}

    assert evaluate(**given, threshold=0.9).models["m"].metrics["recall"].low < 0.7
    sure = evaluate(**given, optimize="specificity", require="recall>=0.9", guarantee=True)
    assert sure.thresholds.get("m", -np.inf) < -1.5


def test_the_winner_has_one_expected_value_and_an_interval_that_reaches_down_to_it():
    result = evaluate(**(data := normal(200, 0.3, 1.2, models=8)), optimize="f1")

    verdict, best = result.verdict, result.models[result.verdict.best]
    expected, f1 = best.threshold.expected, best.metrics["f1"]
    assert expected["f1"] == verdict.expected < f1.value - 0.04
    harmonic = 2 / (1 / expected["precision"] + 1 / expected["recall"])
    assert harmonic == pytest.approx(verdict.expected)
    assert verdict.interval == (f1.low, f1.high)
    alone = evaluate(**data | {"scores": {"m": data["scores"][verdict.best]}}, optimize="f1")
    assert f1.low < alone.verdict.interval[0] - 0.01
    assert f1.low in result.table("metrics")["low"]
    assert f"{verdict.interval[0]:.3f} to" in verdict.text


def test_a_chosen_thresholds_interval_is_also_moved_to_its_expected_value():
    data = normal(200, 0.3, 1.2)
    chosen = evaluate(**data)
    fixed = evaluate(**data, threshold=chosen.thresholds).models["m0"].metrics["f1"]

    model = chosen.models["m0"]
    drop = fixed.value - model.threshold.expected["f1"]
    assert drop > 0.01
    assert fixed.low - model.metrics["f1"].low == pytest.approx(drop, rel=0.5)
    assert model.metrics["f1"].high == close(fixed.high)


def test_a_range_can_reach_below_the_lowest_positive():
    data = normal(300, 0.1, 3)

    low, _ = evaluate(**data, optimize="cost", cost_fn=20).models["m0"].threshold.range

    assert low < data["scores"]["m0"][data["truth"]].min()


def test_harmless_clusters_cost_a_precision_guarantee_little():
    data = normal(4000, 0.2, 1.8)
    given = {"optimize": "recall", "require": "precision>=0.6", "guarantee": True}

    alone, grouped = (evaluate(**data, **given, clusters=c) for c in (None, np.arange(4000) // 100))

    assert 0 <= grouped.thresholds["m0"] - alone.thresholds["m0"] < 0.05


@pytest.mark.parametrize("require", ["precision>=0", "fpr<=1"])
def test_a_rate_of_no_rows_is_never_guaranteed(require):
    given = {"truth": [1] * 50, "predictions": {"m": [0] * 50}, "require": require}

    assert evaluate(**given, guarantee=True).models["m"].threshold.source == "infeasible"


def test_a_threshold_that_flags_next_to_nothing_is_pointed_out(reference):
    given = {"truth": "Class", "positive": "bad", "scores": "logistic", "require": "flagged<=0.02"}
    path = reference / "lending_club" / "data.csv"

    with warned(r"flags only \d of 9,857 rows"):
        evaluate(path, **given, optimize="precision")
    assert evaluate(path, **given, optimize="recall").warnings == ()


def test_a_handful_of_heavy_rows_is_pointed_out():
    data = normal(1000, 0.3, 1.5)

    heavy = evaluate(**data, weights=np.where(np.arange(1000) < 12, 500, 1), threshold=1)

    assert_mentions(" ".join(heavy.warnings), "few heavy rows")
    assert np.isfinite(heavy.models["m0"].metrics["roc_auc"].low)
    assert evaluate(**data, weights=1 + np.arange(1000) % 4, threshold=1).warnings == ()


@pytest.mark.parametrize("said", ["gnu", "cat"])
def test_a_class_that_is_predicted_twice_leaves_macro_precision_in_doubt(said):
    truth = ["cat", "dog"] * 5000 + ["gnu"] * 50 + [said] * 2
    answers = ["cat", "dog"] * 4500 + ["dog", "cat"] * 500 + ["dog"] * 50 + ["gnu"] * 2

    model = evaluate(truth=truth, predictions=answers, metrics="precision").models["predictions"]

    # The mean can be no surer than this one of its three terms.
    mean, term = model.metrics["precision"], model.classes["gnu"]["precision"]
    assert mean.high - mean.low >= 0.99 * (term.high - term.low) / 3
