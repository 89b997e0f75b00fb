"""What a reader sees first: the matrix, the harm, and the tables for a paper."""

import re

import numpy as np
import pandas as pd
from helpers import assert_mentions, close, quiet
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score
from typer.testing import CliRunner

from cutline import Confusion, evaluate, gate
from cutline._cli.cli import app
from cutline._report.charts.curves import Gallery
from cutline._report.charts.estimates import confusion

RANDOM = np.random.default_rng(0)
RISK = RANDOM.random(1000)
Y = RANDOM.random(1000) < RISK


def test_the_summary_has_the_matrix_with_named_rows_and_columns():
    truth = np.where(Y, "ill", "well")
    tn, fp, fn, tp = confusion_matrix(Y, RISK >= 0.3).ravel()

    result = evaluate(truth=truth, positive="ill", scores={"m": RISK}, threshold=0.3)

    rows = rf"ill +well\ntrue ill +{tp} +{fn}\ntrue well +{fp} +{tn}"
    assert_mentions(repr(result), f"m predicts +{rows}")
    assert_mentions(str(Confusion.from_labels(truth, np.where(RISK >= 0.3, "ill", "well"))), rows)


def test_a_large_harm_in_a_small_group_comes_before_surer_small_ones():
    group = np.repeat(["small", "large", "fine"], [60, 6000, 6000])
    truth = np.arange(len(group)) % 2
    wrong = np.select([group == "small", group == "large"], [0.7, 0.2], 0.1)
    said = truth ^ (np.random.default_rng(1).random(len(group)) < wrong)

    result = evaluate(truth=truth, predictions={"m": said}, by={"g": group}, metrics="accuracy")

    gaps = (x for x in result.findings if (x.kind, x.metric) == ("gap", "accuracy"))
    assert [x.value for x in gaps] == ["small", "large", "fine"]
    first, rest = result._page().split("</section>", 1)
    assert "accuracy in small" in first
    assert re.search("the most harm first.*?small.*?large.*?fine", rest, re.DOTALL)


def test_a_heatmap_of_many_classes_has_the_largest_confusion():
    truth = np.repeat(np.arange(40), [10] * 38 + [300] * 2)
    said = np.where(np.arange(len(truth)) % 2 * (truth < 38), (truth + 1) % 38, truth)
    said[-30:] = 38

    drawn = confusion(evaluate(truth=truth, predictions={"m": said})._evaluation, most=20)

    assert drawn.counts[drawn.labels.index("39"), drawn.labels.index("38")] == 30


def test_risk_groups_are_pandas_tenths():
    table = evaluate(truth=Y, scores={"m": RISK}).table("risk_groups")

    tenths = pd.DataFrame({"y": Y, "p": RISK}).groupby(pd.qcut(-RISK, 10), observed=True)
    events, risks = tenths.y.sum().to_numpy(), tenths.p.mean().to_numpy()
    expected = {"group": range(1, 11), "rows": [100] * 10, "events": events, "mean_risk": risks}
    expected |= {"observed": events / 100, "oe_ratio": events / 100 / risks}
    expected |= {"gain": events.cumsum() / Y.sum(), "lift": events / 100 / Y.mean()}
    expected["low"] = [binomtest(k, 100).proportion_ci(method="wilson").low for k in events]
    for name, column in expected.items():
        assert list(table[name]) == close(list(column)), name


def test_a_gate_shows_both_models_values_and_is_flat():
    rows = {"y": Y, "new": RISK, "old": RISK + np.random.default_rng(2).random(1000)}
    new, old = (roc_auc_score(Y, rows[name]) for name in ("new", "old"))

    result = gate(rows, truth="y", candidate="new", baseline="old", margins={"roc_auc": 0.01})

    assert f"| {new:.3f}, {old:.3f} |" in result.to_markdown()
    assert (result.flat()["passed"], result.flat()["margin/roc_auc"]) == (1, close(new - old))


def test_a_given_threshold_is_shown_as_it_was_given():
    with quiet():
        result = evaluate(truth=[0, 1, 0, 1], scores=[0.1, 0.9, 0.2, 0.6], threshold=0.45959)

    assert "threshold 0.45959," in result.verdict.text


def test_the_help_opens_with_an_example_and_the_common_options():
    text = CliRunner().invoke(app, ["evaluate", "--help"], env={"NO_COLOR": "1"}).stdout

    assert text.index("data.csv") < text.index("--optimize") < text.index("--search")


def test_the_calibration_chart_draws_the_risk_groups_intervals_out_of_fold():
    result = evaluate(truth=Y, scores={"m": RISK}, cross_validated=True, resamples=20)
    table = result.table("risk_groups")

    marks = Gallery(result._evaluation).calibration().marks
    (bars,) = (x for x in marks if x.kind == "line" and len(x.y) == 30)

    assert list(bars.y[::3]) == close(list(table["low"][::-1]))
