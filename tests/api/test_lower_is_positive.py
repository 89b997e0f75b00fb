"""A score that is positive when low gives what minus that score gives, on the user's scale."""

import json
import re

import numpy as np
import pytest
from helpers import findings, refused, warned
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline import evaluate, gate
from cutline._report.charts import scores
from cutline._report.charts.curves import Gallery

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

MODELS = {"truth": "y", "scores": ["low", "high"]}


def rows(seed=0, size=120):
    rng = np.random.default_rng(seed)
    y = np.arange(size) % 2
    low = np.round(rng.normal(1 - 2 * y, 1) * 2) / 2 + 0.0
    return {"y": y, "low": low, "high": rng.normal(y / 2), "site": np.arange(size) % 3}


def lower(data=None, **options):
    return evaluate(data or rows(), **MODELS | options, lower_is_positive="low", resamples=20)


def flipped(data=None, **options):
    data = data or rows()
    return evaluate(data | {"low": 0 - data["low"]}, **MODELS | options, resamples=20)


def minus(value):
    return {"Infinity": "-Infinity", "-Infinity": "Infinity"}.get(value) or 0 - value


def mirrored(found):
    for group in [found, *found.get("slices", ())]:
        if "value" in (cut := group["models"]["low"]["threshold"]):
            cut |= {"value": minus(cut["value"]), "side": "<="}
        if "range" in cut:
            cut["range"] = [*map(minus, cut["range"][::-1])]
            cut["at_range"] = {name: ends[::-1] for name, ends in cut["at_range"].items()}
    return found


def figures(found):
    """Without the words, which name each threshold on its own scale."""
    wordless = {
        "warnings": None,
        "verdict": found["verdict"] | {"text": None},
    }
    return json.dumps(found | wordless, sort_keys=True)


@settings(max_examples=25, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from([{}, {"by": "site"}, {"bins": 64}]),
    st.sampled_from(
        [
            {},
            {"optimize": "mcc"},
            {"optimize": "specificity"},
            {"require": "recall>=0.7", "guarantee": True},
            {"require": ["recall>=0.99", "precision>=0.99"]},
        ]
    ),
)
def test_it_mirrors_the_negated_score(seed, reading, choice):
    found, other = (run(rows(seed), **reading, **choice) for run in (lower, flipped))
    assert figures(findings(found)) == figures(mirrored(findings(other)))
    table, twin = (each.table("thresholds") for each in (found, other))
    twin["threshold"] = np.where(twin["model"] == "low", 0 - twin["threshold"], twin["threshold"])
    np.testing.assert_equal(table, twin)


@pytest.mark.parametrize("bins", [None, 16])
@pytest.mark.parametrize("threshold", [-0.5, 0.0, 0.7])
def test_a_given_threshold_flags_the_scores_at_or_below_it(threshold, bins):
    data, found = rows(), lower(threshold=threshold, bins=bins, by="site")
    counts = found.models["low"].counts
    assert counts.tp + counts.fp == np.sum(data["low"] <= threshold)
    for group in (found, *found.slices):
        cuts = [(repr(m.threshold.value), m.threshold.side) for m in group.models.values()]
        assert cuts == [(repr(threshold), "<="), (repr(threshold), ">=")]


def test_chosen_thresholds_can_be_given_again():
    first = lower()
    assert lower(threshold=first.thresholds).models["low"].counts == first.models["low"].counts
    assert "at or below" in first.verdict.text
    assert re.search(r"flags scores +at or below +at or above", first.summary(full=True))


@pytest.mark.parametrize("grid", [None, 0.5, [1, -0.25, 0]])
def test_the_table_of_thresholds_is_on_the_users_scale(grid):
    table = lower(scores="low").table("thresholds", grid=grid)
    cuts = table["threshold"]
    assert (table["tp"] + table["fp"]).tolist() == [np.sum(rows()["low"] <= cut) for cut in cuts]
    assert (np.diff(cuts) > 0).all()
    assert np.signbit(cuts[cuts == 0]).tolist() == [False]


def test_a_threshold_inside_a_bin_is_named_as_it_was_given():
    data = rows(size=2000) | {"low": np.linspace(1, 2, 2000)}
    with refused(r"and 1\.2345 lies inside"):
        lower(data, scores="low", bins=16).table("thresholds", grid=[1.2345])


@pytest.mark.parametrize("guarantee", [False, True])
def test_the_nearest_threshold_is_on_the_users_scale(guarantee):
    data = rows(size=2000) | {"low": rows(size=2000)["low"] + 50}
    found = lower(data, scores="low", require=["recall>=0.95", "fpr<=0.05"], guarantee=guarantee)
    assert re.search(r"The nearest, (49|50)", " ".join(found.warnings))


def test_float32_scores_just_over_the_threshold_are_warned_of():
    data = {"y": [0, 1] * 20, "low": np.float32([0.9, 0.3] * 20)}
    advice = "threshold 0.3 does not flag them. To flag them, use 0.30000001"
    found = lower(data, scores="low", threshold=0.3)
    assert advice in " ".join(found.warnings)
    with warned(advice):
        found.table("thresholds", grid=[0.3])


@pytest.mark.parametrize("sign", [1, -1])
def test_it_is_never_taken_for_a_probability(sign):
    data = {"y": [0, 1] * 20, "low": sign * np.linspace(0, 1, 40)}
    for metric in ("log_loss", "brier"):
        with refused(f"{metric} needs probabilities", "lower_is_positive"):
            lower(data, scores="low", metrics=metric)
    found = lower(data, scores="low")
    assert found.models["low"].at_half is None
    with refused("Calibration needs probabilities"):
        Gallery(found._evaluation).calibration()


def test_a_score_that_runs_the_other_way_names_the_option():
    assert "name the score in lower_is_positive" in evaluate(rows(), **MODELS).warnings[0]
    data = rows() | {"low": -rows()["low"]}
    assert "out of lower_is_positive" in " ".join(lower(data).warnings)


def test_the_gate_takes_its_threshold_on_the_users_scale():
    data, options = rows(), {"truth": "y", "candidate": "low", "require": "recall>=0.5"}
    found = gate(data, **options, threshold=0.5, lower_is_positive="low")
    assert found == gate(data | {"low": -data["low"]}, **options, threshold=-0.5)


def test_the_charts_and_the_slider_are_on_the_users_scale():
    data = rows() | {"low": rows()["low"] + 50}
    found = lower(data)
    series = Gallery(found._evaluation, "low").one()
    for draw in (scores.thresholds, scores.distributions):
        chart = draw(found._evaluation, series)
        assert 40 < chart.x.low < found.thresholds["low"] < chart.x.high < 60
        assert all(40 < x < 60 for mark in chart.marks for x in mark.x)
    page = found._page()
    slider = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["models"][0]
    assert float(slider["thresholds"][slider["start"]]) == found.thresholds["low"]
    assert slider["tp"][slider["start"]] == found.models["low"].counts.tp
    for cut, tp, fp in zip(slider["thresholds"], slider["tp"], slider["fp"], strict=True):
        assert tp + fp == np.sum(data["low"] <= float(cut))
    assert "Flag a case at or below this score" in page


def test_the_saved_file(saved):
    path = saved / "lower-is-positive.csv"
    found = evaluate(path, truth="y", scores="level", lower_is_positive="level")
    assert found.models["level"].metrics["roc_auc"].value == pytest.approx(0.8993, abs=5e-5)
    assert found.thresholds["level"] > 0
