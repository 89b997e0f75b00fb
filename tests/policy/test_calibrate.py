"""Recalibration, against statsmodels and against refitting without each row."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_mentions, close, quiet, refused, values
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, logit, softmax
from typer.testing import CliRunner

from cutline import Decision, evaluate
from cutline._cli.cli import app


def rows(size=300, seed=0):
    random = np.random.default_rng(seed)
    x, site = random.normal(size=size), np.arange(size) % 15
    y = 1 * (random.random(size) < expit(1.2 * x - 1 + random.normal(0, 0.5, 15)[site]))
    table = {"y": y, "p": expit(2.5 * x + 0.5), "margin": 40 * x + 300, "site": site}
    return pd.DataFrame(table | {"w": random.integers(1, 4, size), "z_0": x, "z_1": 3 * x})


def fitted(table, x, weights=None):
    model = sm.GLM(table.y, sm.add_constant(x), sm.families.Binomial(), freq_weights=weights)
    return list(model.fit(tol=1e-12).params)


def line(result, name):
    return [result.models[name].calibration.intercept, result.models[name].calibration.slope]


@pytest.mark.parametrize("size", [300, 50_000])
@pytest.mark.parametrize("weights", [None, "weights", "frequency"])
def test_the_coefficients_are_statsmodels(size, weights):
    table = rows(size)
    options = {"truth": "y", "calibrate": "logistic", "threshold": 0.3} | (
        {weights: "w"} if weights else {}
    )

    result = evaluate(table, scores=["p", "margin"], probabilities="z_", **options)

    for name, x in {"p": logit(table.p), "margin": table.margin, "z_": 2 * table.z_0}.items():
        assert line(result, name) == pytest.approx(
            fitted(table, x, table.w if weights else None), 1e-7
        )


def test_the_intercept_alone_is_that_of_an_offset():
    table = rows()
    model = sm.GLM(table.y, np.ones(300), sm.families.Binomial(), offset=logit(table.p))

    result = evaluate(table, truth="y", scores="p", calibrate="intercept")

    assert line(result, "p") == pytest.approx([*model.fit(tol=1e-12).params, 1], 1e-7)


def test_adnex(reference):
    table = pd.read_csv(next((reference / "adnex").glob("*.csv")))
    options = {"truth": "outcome", "scores": "risk", "preset": "risk"}

    before, after = (evaluate(table, **options, calibrate=x) for x in (None, "logistic"))

    assert line(after, "risk") == pytest.approx([0.7537, 0.9338], abs=5e-5)
    assert after.models["risk"].uncalibrated["brier"] == before.models["risk"].metrics["brier"]


@pytest.mark.parametrize("clusters", [None, "site"])
def test_metrics_of_probabilities_are_cross_fitted_and_the_ranking_stays(clusters):
    table = rows(150)
    unit, held_out = table.site if clusters else table.index, np.empty(150)
    for left in set(unit):
        a, b = fitted(table[unit != left], logit(table.p[unit != left]))
        held_out[unit == left] = expit(a + b * logit(table.p[unit == left]))

    with quiet():
        result = evaluate(table, truth="y", scores="p", calibrate="logistic", clusters=clusters)
    found = values(result.models["p"])

    fair, flattered = (
        np.mean((p - table.y) ** 2) for p in (held_out, result.decision.predict_proba(table))
    )
    assert abs(found["brier"] - fair) < 0.05 * (fair - flattered)
    plain = values(evaluate(table, truth="y", scores="p").models["p"])
    assert {name: found[name] for name in plain} == close(plain)


@pytest.mark.parametrize(
    "scores",
    [{"scores": "p"}, {"scores": "rounded"}, {"scores": "low", "lower_is_positive": "low"}],
)
def test_the_printed_formula_is_the_decision(scores):
    table = rows().assign(rounded=lambda t: t.p.round(1), low=lambda t: 1 - t.p)
    result = evaluate(table, truth="y", **scores, calibrate="logistic")
    (text,) = (finding.text for finding in result.findings if finding.kind == "calibration")
    formula, least = re.search(r"risk = (.*\))(?:, with p kept (\S+))?", text).groups()
    p = table[scores["scores"]].clip(float(least or 0), 1 - float(least or 0))

    typed = eval(formula, {"exp": np.exp, "ln": np.log, "p": p})

    assert list(result.decision.predict_proba(table)) == pytest.approx(list(typed), abs=1e-5)
    assert 0.3 < result.models[scores["scores"]].calibration.slope < 0.7


def test_the_update_is_for_the_prevalence():
    table = rows(20_000)

    result = evaluate(
        table, truth="y", scores="p", calibrate="logistic", prevalence=0.05, preset="risk"
    )

    risks = result.decision.predict_proba(table)
    assert 0.05 * risks[table.y == 1].mean() + 0.95 * risks[table.y == 0].mean() == pytest.approx(
        0.05, abs=1e-3
    )
    assert result.models["p"].metrics["oe_ratio"].value == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("prefix", ["z_", "p_"])
def test_many_classes_get_the_temperature_of_least_log_loss(prefix):
    random = np.random.default_rng(0)
    y = random.integers(3, size=500)
    logits = 4 * (random.normal(size=(500, 3)) + np.eye(3)[y])
    table = {"y": y} | {f"z_{k}": logits[:, k] for k in range(3)}
    table |= {f"p_{k}": softmax(logits, 1)[:, k] for k in range(3)}
    best = minimize_scalar(
        lambda t: -log_softmax(logits / t, 1)[np.arange(500), y].mean(), (2, 5), tol=1e-12
    )

    result = evaluate(table, truth="y", probabilities=prefix, calibrate="logistic")

    assert result.models[prefix].calibration.temperature == pytest.approx(best.x, 1e-6)
    assert result.decision.predict_proba(table) == pytest.approx(
        softmax(logits / best.x, 1), abs=1e-6
    )
    assert best.fun < result.models[prefix].metrics["log_loss"].value < best.fun + 2 / 500
    with refused("calibrate='logistic'"):
        evaluate(table, truth="y", probabilities="z_")


def test_risks_without_a_threshold_are_saved_applied_and_confirmed(tmp_path):
    table, paths = rows(), [tmp_path / name for name in ("d.json", "rows.csv", "out.csv")]
    evaluate(table, truth="y", scores="p", calibrate="logistic", preset="risk").decision.save(
        paths[0]
    )
    decision, new = Decision.load(paths[0]), rows(seed=1)
    new.to_csv(paths[1], index=False)

    CliRunner().invoke(app, ["apply", *map(str, paths[:2]), "--out", str(paths[2]), "--id", "y"])
    applied, confirmed = pd.read_csv(paths[2]), evaluate(new, decision=decision)

    assert list(applied) == ["y", "probability"]
    assert list(applied.probability) == close(list(decision.predict_proba(new)))
    assert confirmed.models["p"].metrics["brier"].value == close(
        np.mean((applied.probability - new.y) ** 2)
    )
    with refused("no threshold"):
        decision.predict(new)
    with refused("calibration is of probabilities"):
        decision.predict_proba(new.margin)


def test_miscalibration_names_the_flag_and_the_update_ends_it():
    options = {"truth": "y", "scores": "p", "preset": "risk"}

    before, after = (evaluate(rows(), **options, calibrate=x) for x in (None, "logistic"))

    assert_mentions(before.verdict.text, "miscalibrated", "calibrate='logistic'")
    assert "miscalibration" not in {finding.kind for finding in after.findings}


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda t: 1 - t.p, "slope .* is -0"),
        (lambda t: -t.y - t.p / 2, "slope .* is negative"),
        (lambda t: t.y + t.p / 2, "perfectly"),
        (lambda t: 0 * t.p, "all alike"),
    ],
)
def test_scores_that_no_update_fits_are_refused(scores, message):
    with refused(message):
        evaluate(truth=rows().y, scores=scores(rows()), calibrate="logistic")


def test_the_printed_formula_and_threshold_flag_the_tie_at_the_threshold():
    table = rows(3000).assign(p=lambda t: t.p.round(1).clip(0.05, 0.95))
    for limit in (0.7, 0.8, 0.9, 0.95):
        result = evaluate(
            table, truth="y", scores="p", calibrate="logistic", require=f"recall>={limit}"
        )
        text = " ".join(str(result).split())
        formula, cut = (
            re.search(x, text)[1] for x in (r"risk = (.*?\)\)\)\)\))", r"threshold (\S+) on")
        )

        typed = eval(formula, {"exp": np.exp, "ln": np.log, "p": table.p}) >= float(cut)

        assert list(typed) == list(result.decision.predict(table) == 1)
