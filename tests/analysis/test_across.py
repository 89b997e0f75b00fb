"""Change over time, differences between sites, and new rows against a saved decision."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, quiet, refused
from matplotlib.figure import Figure
from scipy.special import expit, logit, ndtri
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.proportion import confint_proportions_2indep

from cutline import evaluate, gate, plot

MONTHS = np.arange(12)
LATE = MONTHS >= 7
MODEL = {"truth": "y", "scores": "s"}


def rows(auc=0.85, prevalence=0.3, shift=0.0, size=600, seed=0):
    random, k = np.random.default_rng(seed), MONTHS.repeat(size)
    auc, prevalence, shift = (np.resize(x, 12)[k] for x in (auc, prevalence, shift))
    y = random.random(len(k)) < prevalence
    x = random.normal(size=len(k)) + 2**0.5 * ndtri(auc) * y + shift
    table = {"y": y, "s": expit(1.5 * x - 2), "said": x > 1, "site": [f"H{n:02}" for n in k]}
    table |= {"month": [f"2026-{n + 1:02}" for n in k], "ward": random.integers(40, size=len(k))}
    return pd.DataFrame(table)


def of_kind(result, kind):
    return {finding.metric: finding for finding in result.findings if finding.kind == kind}


@pytest.mark.parametrize(
    "options", [{}, {"bins": 512}, {"clusters": "ward"}, {"clusters": "month"}], ids=str
)
def test_a_step_is_dated_and_what_to_expect_comes_from_the_periods_since(options):
    table = rows(0.87 - 0.12 * LATE)
    with quiet():
        result = evaluate(table, **MODEL, by="month", threshold=0.3, **options)
    before, since = (
        evaluate(table[side], **MODEL, threshold=0.3).models["s"].metrics
        for side in (table.month < "2026-08", table.month >= "2026-08")
    )

    step = of_kind(result, "change")["roc_auc"]
    assert (step.value, step.until) == ("2026-08", None)
    assert step.estimate.value == pytest.approx(since["roc_auc"] - before["roc_auc"], abs=0.003)
    assert step.estimate.low < -0.12 < step.estimate.high < 0
    assert result.verdict.expected == pytest.approx(since["roc_auc"].value, abs=1e-4)
    assert result.decision.expected["recall"]["value"] == close(since["recall"].value)
    assert_mentions(
        " ".join(str(result).split()),
        "from 2026-08 on",
        "since 2026-08",
        "No threshold can make up",
    )


def test_a_trend_in_a_rate_is_cochran_and_armitages():
    table = rows(shift=-0.05 * MONTHS)
    month, found = pd.factorize(table.month)[0][table.y], 1.0 * table.said[table.y]

    trend = of_kind(evaluate(table, truth="y", predictions="said", by="month"), "change")["recall"]

    assert trend.value is None
    assert trend.estimate.value == close(11 * np.polyfit(month, found, 1)[0])
    z = np.corrcoef(month, found)[0, 1] * len(month) ** 0.5
    assert trend.estimate.value / trend.estimate.se == pytest.approx(z, 0.03)


def test_a_collapse_that_ended_is_no_improvement():
    result = evaluate(rows(np.where(abs(MONTHS - 5) <= 1, 0.77, 0.9)), **MODEL, by="month")

    dip = of_kind(result, "change")["roc_auc"]
    assert (dip.value, dip.until, dip.estimate < 0) == ("2026-05", "2026-07", True)
    assert result.verdict.expected == pytest.approx(0.9, abs=0.015)


def test_class_balance_shifted_scores_and_calm_are_told_apart():
    options = MODEL | {"by": "month", "threshold": 0.3}
    shifted = rows(shift=-1.0 * LATE)
    calm, balance, scores = (
        evaluate(x, **options) for x in (rows(), rows(prevalence=0.3 - 0.15 * LATE), shifted)
    )

    open_ = of_kind(calm, "no_change")["roc_auc"]
    assert not of_kind(calm, "change")
    assert open_.value >= max(-open_.estimate.low, open_.estimate.high) > 0.02
    assert {"prevalence", "precision", "oe_ratio"} <= set(of_kind(balance, "change"))
    assert of_kind(balance, "prevalence_drift")
    assert not {"recall", "roc_auc"} & set(of_kind(balance, "change"))
    early, late = shifted.s[shifted.month < "2026-08"], shifted.s[shifted.month >= "2026-08"]
    edges = [0, *early.quantile(np.arange(1, 10) / 10), 1]
    a, b = (np.histogram(x, edges)[0] / len(x) for x in (early, late))
    assert of_kind(scores, "score_drift")["roc_auc"].value == pytest.approx(
        (a - b) @ np.log(a / b), 0.02
    )
    assert "miscalibrated" not in scores.verdict.text


def test_rows_that_have_changed_guarantee_nothing():
    result = evaluate(
        rows(shift=-1.0 * LATE), **MODEL, by="month", require="recall>=0.7", guarantee=True
    )

    assert not of_kind(result, "guarantee")
    assert_mentions(result.verdict.text, "nothing is guaranteed")


@pytest.mark.parametrize("name", ["2026-{:02}-01", "2026-W{:02}", "20{:02}-Q1", "2026-{:02}"])
def test_values_that_are_named_as_periods_are_periods(name):
    table = rows(0.87 - 0.12 * LATE)
    table["when"] = [name.format(int(month[-2:])) for month in table.month]

    result = evaluate(table.sample(frac=1, random_state=0), **MODEL, by="when")

    assert of_kind(result, "change")["roc_auc"].value == name.format(8)
    assert str(result).index(f"\n{name.format(1)}") < str(result).index(f"\n{name.format(12)}")


@pytest.mark.parametrize("clusters", [None, "site"])
def test_sites_are_pooled_as_statsmodels_pools_them(clusters, tmp_path):
    table = rows(shift=np.random.default_rng(0).normal(0, 0.4, 12))
    with quiet():
        result = evaluate(
            table, truth="y", predictions="said", by="site", rank_by="recall", clusters=clusters
        )
    found = table[table.y].groupby("site").said.agg(["mean", "size"])
    variances = 1 / ((found["size"] - 1) * found["mean"] * (1 - found["mean"]))
    theirs = combine_effects(logit(found["mean"].to_numpy()), variances.to_numpy(), method_re="pm")

    differing = of_kind(result, "heterogeneity")["recall"]
    assert differing.estimate.value == pytest.approx(expit(theirs.mean_effect_re), abs=2e-4)
    # Higgins, Thompson and Spiegelhalter's interval, with t for 10 degrees of freedom.
    reach = 2.228 * (theirs.tau2 + theirs.sd_eff_w_re**2) ** 0.5
    assert differing.value == pytest.approx(
        expit(theirs.mean_effect_re + np.array([-reach, reach])), abs=0.02
    )
    assert not of_kind(result, "no_gap")
    axes = plot.forest(result, ax=Figure().subplots())
    names = [text.get_text() for text in [*axes.get_yticklabels(), *axes.texts]]
    assert {"pooled", "a new slice", f"H00 ({found['size'].iloc[0]} of 600)"} <= set(names)
    result.to_html(tmp_path / "page.html")
    assert "recall across site" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_no_gap_comes_with_the_largest_that_is_left_open():
    result = evaluate(rows(), **MODEL, by="site")
    gaps = [piece.models["s"].gaps["roc_auc"] for piece in result.slices]

    assert of_kind(result, "no_gap")["roc_auc"].value == max(max(-g.low, g.high) for g in gaps)


@pytest.mark.parametrize("lower", [False, True])
def test_a_decision_is_held_to_what_it_expected_and_its_threshold_is_moved(lower):
    def scored(**how):
        return rows(**how).assign(s=lambda t: -t.s if lower else t.s)

    options = {"lower_is_positive": "s"} if lower else {}
    decision = evaluate(scored(), **MODEL, **options).decision
    alike, shifted = (evaluate(scored(seed=3, shift=x), decision=decision) for x in (0, -1))

    assert set(of_kind(alike, "as_expected")) == set(of_kind(alike, "keep_threshold")) == {"f1"}
    now, short = shifted.models["s"].metrics["f1"], of_kind(shifted, "below_expected")["f1"]
    assert short.estimate.value == close(now.value - decision.expected["f1"]["value"])
    better = of_kind(shifted, "better_threshold")["f1"]
    best = evaluate(scored(seed=3, shift=-1), **MODEL, **options).models["s"]
    moved = evaluate(scored(seed=3, shift=-1), **MODEL, **options, threshold=better.value)
    assert moved.models["s"].counts == best.counts
    assert 0 < better.estimate.low < better.estimate.value < best.metrics["f1"] - now


def test_a_broken_requirement_gets_the_threshold_that_mends_it():
    asked = {"optimize": "precision", "require": "recall>=0.9", "guarantee": True}
    decision = evaluate(rows(), **MODEL, **asked).decision

    better = of_kind(evaluate(rows(seed=1, shift=-1), decision=decision), "better_threshold")[
        "recall"
    ]

    new = rows(seed=2, shift=-1, size=20_000)
    assert gate(new, truth="y", candidate="s", threshold=better.value, require="recall>=0.9")


def test_a_rival_of_a_decision_is_held_to_its_requirement():
    decision = evaluate(rows(), **MODEL, optimize="recall", require="precision>=0.85").decision
    new = rows(seed=1).assign(
        poor=lambda t: logit(t.s) + np.random.default_rng(0).normal(size=len(t))
    )

    result = evaluate(new, decision=decision, scores=["s", "poor"])

    assert result.models["poor"].metrics["precision"] >= 0.85
    assert result.verdict.best == "s"


def three_groups(*hits, size=20_000):
    table = {"y": [1] * 6, "said": [1, 0] * 3, "group": list("aabbcc")}
    table["n"] = [n for share in hits for n in (round(share * size), size - round(share * size))]
    options = {"truth": "y", "predictions": "said", "candidate": "said", "by": "group"}
    return {"data": table, "frequency": "n", "labels": [0, 1], **options}


def test_max_gap_is_between_any_two_slices():
    options = three_groups(0.768, 0.797, 0.826)

    result = gate(**options, max_gap={"recall": 0.04})

    assert [(c.slice.value, c.against, c.outcome) for c in result.checks] == [
        ("a", "c", "fail"),
        ("b", "a", "pass"),
        ("c", "a", "fail"),
    ]
    gap = result.checks[0].estimate
    assert (gap.low, gap.high) == close(
        confint_proportions_2indep(15_360, 20_000, 16_520, 20_000, "newcomb")
    )
    assert gate(**options, max_gap={"recall": 0.04}, reference={"group": "b"})


@pytest.mark.parametrize(
    ("limit", "reference", "outcome"),
    [
        (0.55, None, "pass"),
        (0.66, None, "undecided"),
        (0.8, None, "fail"),
        (0.65, {"group": "b"}, "pass"),
    ],
)
def test_min_ratio(limit, reference, outcome):
    result = gate(
        **three_groups(0.4, 0.5, 0.6, size=500), min_ratio={"flagged": limit}, reference=reference
    )

    other = 250 if reference else 300
    theirs = confint_proportions_2indep(200, 500, other, 500, "score", "ratio")
    ratio = result.checks[0].estimate
    assert (result.outcome, ratio.value) == (outcome, close(200 / other))
    assert (ratio.low, ratio.high) == pytest.approx(theirs, abs=0.002)


def test_the_widest_gaps_are_fairlearns(reference):
    known = json.loads((reference / "support2" / "extra.json").read_text())
    table = pd.read_csv(reference / "support2" / "data.csv")
    widest = known["slices"]["dzclass"]["max_minus_min"]
    options = {"truth": "hospdead", "candidate": "risk_2m", "threshold": 0.5, "by": "dzclass"}

    checks = gate(table, **options, max_gap=dict.fromkeys(["recall", "fpr", "flagged"], 0.1)).checks

    for ours, theirs in {"recall": "recall", "fpr": "fpr", "flagged": "flagged_share"}.items():
        assert max(c.estimate.value for c in checks if c.metric == ours) == close(widest[theirs])


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("selection_rate", "Use 'flagged'"),
        ("demographic_parity_ratio", "min_ratio={'flagged': 0.8}"),
        ("equalised odds", "max_gap={'recall': 0.05, 'fpr': 0.05}"),
    ],
)
def test_fairlearns_names_lead_to_the_flags(name, advice):
    with refused(advice):
        evaluate(rows(size=10), **MODEL, metrics=name)


@pytest.mark.parametrize("metric", ["f1", "precision", "average_precision"])
def test_another_class_balance_is_no_weakness(metric):
    options = MODEL | {"search": "site", "rank_by": metric, "threshold": 0.3}
    rare, weak = (
        rows(prevalence=0.3 - 0.25 * (MONTHS == 3), size=2000),
        rows(0.85 - 0.2 * (MONTHS == 3), size=2000),
    )

    assert not evaluate(rare, **options).weak_slices
    assert dict(evaluate(weak, **options).weak_slices[0].rule) == {"site": "H03"}


def test_a_dip_does_not_hide_a_collapse_in_the_last_period():
    result = evaluate(rows(np.where(MONTHS % 8 == 3, 0.65, 0.87)), **MODEL, by="month")

    found = [x for x in result.findings if x.kind == "change" and x.metric == "roc_auc"]
    assert [(x.value, x.until) for x in found] == [("2026-12", None), ("2026-04", "2026-04")]
    assert result.verdict.expected < 0.7


def test_a_thin_last_period_widens_what_is_left_open():
    table = rows()[:-560]

    calm = of_kind(evaluate(table, **MODEL, by="month"), "no_change")["roc_auc"]

    assert calm.value > 0.1 > max(-calm.estimate.low, calm.estimate.high)


@pytest.mark.parametrize("by", ["month", "named", "day:month", "day:week", "day:quarter"])
def test_the_advice_after_a_change_keeps_the_periods_since(by):
    table = rows(0.9 - 0.25 * (MONTHS >= 9)).assign(old=lambda t: t.y + np.sin(t.index))
    table["day"] = pd.to_datetime(table.month)
    table["named"] = table.day.dt.strftime("%b %Y")

    text = evaluate(
        table, truth="y", scores=["s", "old"], by=by, rank_by="average_precision"
    ).verdict.text

    assert_mentions(text, "old is ahead")
    assert evaluate(table, **MODEL, where=re.search("where='(.*)'", text)[1]).rows == 1800


def test_a_confirmation_goes_by_the_periods_since_a_change():
    decision = evaluate(rows(), **MODEL).decision

    result = evaluate(rows(seed=1, shift=-1.0 * (MONTHS >= 10)), decision=decision, by="month")

    assert of_kind(result, "below_expected")["f1"].estimate < -0.1
    assert of_kind(result, "better_threshold")["f1"].value < decision.threshold / 2


@pytest.mark.parametrize(("by", "kind"), [("site", "heterogeneity"), ("month", "change")])
def test_answers_marked_right_or_wrong_are_compared_across_slices(by, kind):
    table = rows(auc=np.where(LATE, 0.6, 0.95)).assign(right=lambda t: t.said == t.y)

    result = evaluate(table, correct="right", by=by)

    assert [x.metric for x in result.findings if x.kind == kind] == ["accuracy"]
