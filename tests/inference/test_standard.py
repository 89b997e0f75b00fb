"""`interval="standard"` against what R's packages give, and against their formulas."""

import json

import numpy as np
import pytest
from helpers import close
from scipy.special import expit, logit
from scipy.stats import chi2, norm, t

from cutline import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def stored(folder, file="expected.json"):
    return folder / "data.csv", json.loads((folder / file).read_text(encoding="utf-8"))


def ends(estimate):
    return [estimate.low, estimate.high]


@pytest.mark.parametrize("name", ["asah", "support2", "hanley_mcneil_1982"])
def test_aucs_are_procs_and_rates_are_wilsons(reference, name):
    path, expected = stored(reference / name)
    scores = expected["scores"]
    cuts = {column: each["at_threshold"]["threshold"] for column, each in scores.items()}
    columns = {key: expected[key] for key in ("truth", "positive")}

    result = evaluate(path, **columns, scores=list(scores), threshold=cuts, interval="standard")

    for column, each in scores.items():
        found = result.models[column].metrics
        assert ends(found["roc_auc"]) == close(each["delong_ci95"])
        for rate in "recall", "precision":
            assert ends(found[rate]) == close(each["at_threshold"][f"{rate}_wilson95"])
    for pair, found in zip(expected["pairs"], result.comparisons, strict=True):
        gap = found.differences["roc_auc"]
        assert [*ends(gap), gap.p] == pytest.approx([*pair["delong_ci95"], pair["delong_p"]])


def test_ratios_are_epirs_and_paired_rates_have_mcnemars_test(reference):
    path, expected = stored(reference / "paired1", "extra.json")
    ratios = {"lr_pos": "lr_positive", "lr_neg": "lr_negative"}
    ratios["odds_ratio"] = "diagnostic_odds_ratio"
    given = {"truth": "d", "predictions": ["y1", "y2"], "metrics": [*ratios, "sensitivity"]}

    result = evaluate(path, **given, interval="standard")

    for column, each in expected["tests"].items():
        for ours, theirs in ratios.items():
            found = result.models[column].metrics[ours]
            assert ends(found) == pytest.approx(each[theirs]["ci95"], rel=1e-6)
            assert found.method == "log"
    rows = np.genfromtxt(path, delimiter=",", names=True)
    apart = (rows["y1"] - rows["y2"])[rows["d"] == 1]
    p = chi2.sf(apart.sum() ** 2 / np.abs(apart).sum(), 1)
    assert result.comparisons[0].differences["sensitivity"].p == pytest.approx(p, rel=1e-3)
    assert "epiR::epi.tests" in result.to_markdown().replace("&#8203;", "")


@pytest.mark.parametrize("design", ["weight_only", "cluster_only", "weight_and_cluster"])
def test_a_surveys_rate_is_on_the_log_odds_with_its_degrees_of_freedom(reference, design):
    path, expected = stored(reference / "lending_club")
    column, figures = next(iter(expected["design"].items()))
    given = {key: expected[key] for key in ("truth", "positive")}
    given |= {f"{name}s": name for name in ("weight", "cluster") if name in design}
    cut = expected["scores"][column]["at_threshold"]["threshold"]

    result = evaluate(path, **given, scores=column, threshold=cut, interval="standard")

    degrees = (274 if "cluster" in design else expected["n"]) - 1
    for rate, each in figures[design].items():
        value = each["estimate"]
        reach = t.ppf([0.025, 0.975], degrees) * each["se"] / (value * (1 - value))
        found = result.models[column].metrics[rate]
        assert ends(found) == pytest.approx(expit(logit(value) + reach), rel=1e-6)


def test_calibration_has_the_standard_errors_of_glm(reference):
    path, expected = stored(reference / "adnex", "extra.json")
    given = {"truth": expected["truth"], "scores": expected["score"], "preset": "risk"}

    (model,) = evaluate(path, **given, interval="standard").models.values()

    for name in "calibration_slope", "calibration_intercept":
        value, se = expected[name]["estimate"], expected[name]["se_model"]
        assert ends(model.metrics[name]) == pytest.approx(norm.interval(0.95, value, se))
