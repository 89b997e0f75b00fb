"""What goes into a paper: the manuscript, the calibration chart and the pictures."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, quiet
from matplotlib.image import imread
from reports import GUESS, A, B, Y, classes
from sklearn.metrics import roc_auc_score
from statsmodels.nonparametric.smoothers_lowess import lowess
from typer.testing import CliRunner

from cutline import evaluate, plot
from cutline._cli.cli import app


@pytest.fixture
def support(reference):
    def evaluated(**options):
        with quiet():
            path = reference / "support2" / "data.csv"
            return evaluate(path, truth="hospdead", scores="risk_2m", preset="risk", **options)

    return evaluated


def test_risks_of_exactly_one_do_not_stiffen_the_calibration_curve(support):
    curve, groups = (pd.DataFrame(support().table(x)) for x in ("calibration", "risk_groups"))

    inner = groups[groups.mean_risk < 0.8]
    at_groups = np.interp(inner.mean_risk, curve.risk, curve.observed)
    assert len(inner) == 9
    assert ((inner.low < at_groups) & (at_groups < inner.high)).all()
    assert ((curve.low < curve.observed) & (curve.observed < curve.high)).all()


def test_the_calibration_chart_has_its_statistics_and_the_risks_by_outcome():
    ax = plot.calibration(evaluate(truth=Y, scores={"a": A}))

    (legend,) = (text.get_text() for text in ax.get_legend().get_texts())
    assert legend.startswith(f"a: O:E {Y.sum() / A.sum():.2f}, intercept")
    above, below = (line for line in ax.lines if np.nanmax(line.get_ydata()) < 0)
    top = ax.get_xlim()[1]
    for line, risks in ((above, A[Y == 1]), (below, A[Y == 0])):
        heights = np.abs(line.get_ydata()[1:-1:2] - line.get_ydata()[0])
        counts = np.histogram(risks.clip(max=top), 50, (0, top))[0]
        assert heights / heights.max() == pytest.approx(counts / counts.max())


@pytest.mark.parametrize("chart", [plot.roc, plot.calibration, plot.decision_curve])
def test_of_three_models_only_the_best_has_a_band(chart):
    three = {"b": B, "a": A, "c": (A + 3 * B) / 4}

    assert len(chart(evaluate(truth=Y, scores={"b": B, "a": A})).patches) == 2
    (band,) = (ax := chart(evaluate(truth=Y, scores=three))).patches
    names = [text.get_text()[0] for text in ax.get_legend().get_texts()]
    assert ax.get_legend().get_lines()[names.index("a")].get_color() == "#d55e00"
    assert band.get_facecolor()[:3] == pytest.approx((0xD5 / 255, 0x5E / 255, 0))


def test_gini_is_the_auc_stretched_with_its_interval_and_test():
    result = evaluate(truth=Y, scores={"a": A, "b": B}, metrics=["gini", "roc_auc"])
    gini, auc = (result.models["b"].metrics[name] for name in ("gini", "roc_auc"))
    gaps = result.comparisons[0].differences

    assert gini.value == pytest.approx(2 * roc_auc_score(Y, B) - 1)
    assert (gini.se, gini.low) == pytest.approx((2 * auc.se, 2 * auc.low - 1), abs=1e-3)
    assert gaps["gini"].p == pytest.approx(gaps["roc_auc"].p)


def test_ici_agrees_with_a_lowess_curve_and_its_error_with_a_bootstrap(reference, support):
    rows = pd.read_csv(reference / "support2" / "data.csv")
    curve = lowess(rows.hospdead, rows.risk_2m, 0.3, it=0, delta=0.01, return_sorted=False)

    found = support(metrics="ici").models["risk_2m"].metrics["ici"]
    drawn = support(metrics="ici", interval="bootstrap").models["risk_2m"].metrics["ici"]

    assert found.value == pytest.approx(np.abs(curve - rows.risk_2m).mean(), abs=0.002)
    assert found.se == pytest.approx(drawn.se, rel=0.1)


def test_one_more_metric_keeps_a_presets_verdict(support):
    assert "clearly miscalibrated" in support(metrics="ici").verdict.text
    assert support(metrics="ici").verdict.text == support().verdict.text


def test_the_manuscript_has_the_fields_words_and_every_method():
    tests = {"rapid": GUESS, "f1": (A > 0.5) * 1}
    diagnostic = evaluate(truth=Y, predictions=tests, preset="diagnostic").to_markdown()
    risk = evaluate(truth=Y, scores={"a": A, "b": B}, preset="risk").to_markdown()

    assert not re.search("lr_pos|lr_neg|oe_ratio|roc_auc|calibration_slope", diagnostic + risk)
    assert_mentions(
        diagnostic, "positive likelihood ratio", "Tango's", "paired-sample design", "f1"
    )
    assert_mentions(risk, "O:E ratio", "DeLong's paired test", "natural cubic spline")
    for text in (diagnostic, risk):
        cited = set(re.findall(r"\[(\d+)\]", text))
        assert cited == set(re.findall(r"^(\d+)\. ", text, re.MULTILINE))


def test_a_model_is_not_called_by_its_prefix(tmp_path):
    made = classes(["cat", "dog", "fox"])
    columns = {f"bert_{k}": x for k, x in made["probabilities"]["net"].items()}
    result = evaluate({"y": made["truth"], **columns}, truth="y", probabilities="bert_")
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8").partition('class="options"')[0]
    title = plot.confusion(result).get_title()

    assert list(result.to_dict()["models"]) == ["bert_"]
    for text in (repr(result), result.summary(full=True), result.to_markdown(), page, title):
        assert set(re.findall(r"bert\\?_?", text)) == {"bert"}


def test_a_guarantee_is_explained_beside_an_interval_that_reaches_past_it():
    result = evaluate(truth=Y, scores={"a": A}, require="recall>=0.9", guarantee=True)
    low = result.models["a"].metrics["recall"].low

    assert low < 0.9
    assert f"reaches {low:.3f}, past the guaranteed 0.9" in " ".join(repr(result).split())


def test_a_bands_rates_say_which_end_they_are_of():
    result = evaluate(truth=Y, scores=A, rule_out="npv>=0.97", rule_in="precision>=0.9")

    words = "rules out gives recall and npv; the end that rules in gives precision and specificity"
    assert words in " ".join(repr(result).split())


def test_sums_in_another_order_are_a_tie():
    truth, weights = [1, 1, 1, 1, 0, 0] * 5, [0.1, 0.2, 0.3, 0.7, 0.3, 0.9] * 5
    said = {"a": [1, 1, 0, 0, 0, 1] * 5, "b": [0, 0, 1, 0, 0, 1] * 5}

    result = evaluate(truth=truth, predictions=said, weights=weights)

    assert result.comparisons[0].differences["f1"].value == 0
    assert " tie at " in result.verdict.text
    assert {model.rank.value for model in result.models.values()} == {1}


def test_plots_writes_each_chart_of_the_page(tmp_path):
    pd.DataFrame({"y": Y, "../a": A}).to_csv(data := tmp_path / "rows.csv")
    flags = ["evaluate", str(data), "--truth", "y", "--score", "../a", "--plots"]

    run = CliRunner().invoke(app, [*flags, str(tmp_path / "new" / "charts")])
    refused = CliRunner().invoke(app, [*flags, str(data)])

    assert run.exit_code == 0, run.output
    pictures = {path.stem: imread(path) for path in (tmp_path / "new" / "charts").iterdir()}
    assert set(pictures) == {
        *("roc-curves", "precision-recall-curves", "calibration"),
        *("a-metrics-by-threshold", "a-scores-by-class"),
    }
    assert all(picture.std() > 0.01 for picture in pictures.values())
    assert (refused.exit_code, "Cannot make the folder" in refused.output) == (2, True)


def test_a_recalibrated_winner_and_its_chart_say_so():
    result = evaluate(truth=Y, scores={"a": A, "b": B}, preset="risk", calibrate="logistic")

    assert result.verdict.text.startswith("a, recalibrated, is best")
    assert plot.calibration(result).get_title() == "Calibration after the update"
    assert "The update of b is risk = " in result.to_markdown()


def test_abstention_names_the_class_whose_answers_are_often_wrong():
    truth = ["cat"] * 300 + ["dog"] * 280 + ["fox"] * 20
    said = truth[:590] + ["dog"] * 10
    rows = {"y": truth, "m": said, "sure": np.arange(600) % 10 / 20 + 0.5}

    result = evaluate(rows, truth="y", probability_of={"sure": "m"}, abstain="accuracy>=0.95")

    assert_mentions(repr(result), r"weakest true class.*\nfox +20 +10 +0.500")


def test_without_a_decision_to_save_the_reports_still_say_why(tmp_path):
    pd.DataFrame({"y": Y, "a": A}).to_csv(data := tmp_path / "rows.csv")
    flags = [
        "--truth",
        "y",
        "--score",
        "a",
        "--require",
        "recall>=0.99",
        "--require",
        "precision>=0.99",
    ]
    outputs = ["--save", str(tmp_path / "d.json"), "--html", str(tmp_path / "page.html")]

    run = CliRunner().invoke(app, ["evaluate", str(data), *flags, *outputs])

    assert (run.exit_code, "The nearest" in run.output) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"rows.csv", "page.html"}
