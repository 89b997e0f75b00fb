"""Planned sizes, against simulations of the interval and the gate at those sizes."""

import numpy as np
import pytest
from helpers import quiet, refused, strict_json
from scipy.special import ndtri
from typer.testing import CliRunner

import cutline
from cutline._cli.cli import app


def simulated(metric, value, prevalence, rows, runs=500):
    """The metric's low and high ends in each run."""
    random = np.random.default_rng(0)
    y, noise = random.random(rows * runs) < prevalence, random.normal(size=rows * runs)
    good = ndtri(1 - value if metric == "fpr" else value)
    scores = noise + np.where(y, good, -good)
    if metric == "roc_auc":
        scores = np.where(y, good * np.hypot(1, 1.5) + 1.5 * noise, noise)
    given = {"metrics": metric, "rank_by": metric, "by": {"run": np.arange(runs).repeat(rows)}}
    with quiet():
        table = cutline.evaluate(truth=y, scores=scores, threshold=0, **given).table("slices")
    return table["low"], table["high"]


def test_buderers_example():
    flags = ["--value", "0.8", "--prevalence", "0.1", "--width", "0.14", "--json"]

    found = strict_json(CliRunner().invoke(app, ["plan", "sensitivity", *flags]).stdout)

    assert (found["rows"], found["positives"]) == (1255, 126)


@pytest.mark.parametrize(
    ("metric", "value", "prevalence", "width"),
    [("recall", 0.97, 0.3, 0.1), ("specificity", 0.7, 0.2, 0.1), ("roc_auc", 0.9, 0.1, 0.12)],
)
def test_the_interval_is_about_as_wide_as_planned(metric, value, prevalence, width):
    size = cutline.plan(metric, value=value, prevalence=prevalence, width=width)

    low, high = simulated(metric, value, prevalence, size.rows)

    assert np.mean(high - low) == pytest.approx(width, rel=0.06)


@pytest.mark.parametrize(
    ("metric", "value", "prevalence", "limit", "power"),
    [
        ("recall", 0.95, 0.2, 0.85, 0.8),
        ("fpr", 0.1, 0.3, 0.15, 0.9),
        ("ppv", 0.9, 0.5, 0.8, 0.8),
        ("roc_auc", 0.9, 0.2, 0.8, 0.8),
        ("roc_auc", 0.75, 0.4, 0.7, 0.5),
    ],
)
def test_the_gate_passes_as_often_as_planned(metric, value, prevalence, limit, power):
    size = cutline.plan(metric, value=value, prevalence=prevalence, limit=limit, power=power)

    low, high = simulated(metric, value, prevalence, size.rows)

    assert np.mean(high <= limit if metric == "fpr" else low >= limit) == pytest.approx(
        power, abs=0.07
    )


def test_a_guarantee_takes_exactly_the_planned_positives():
    needed = cutline.plan("recall", limit=0.95).positives

    def granted(positives):
        y = np.arange(200) < positives
        with quiet():
            found = cutline.evaluate(
                truth=y, scores=-np.arange(200.0), require="recall>=0.95", guarantee=True
            )
        return found.verdict.best is not None

    assert (granted(needed - 1), granted(needed)) == (False, True)


@pytest.mark.parametrize(
    ("metric", "given", "words"),
    [
        ("f1", {"value": 0.8, "width": 0.1}, "rates"),
        ("recall", {"value": 0.8}, "one of width"),
        ("recall", {"value": 0.8, "limit": 0.9}, "no number of rows"),
        ("recall", {"value": 80, "width": 0.1}, "value"),
        ("roc_auc", {"value": 0.8, "width": 0.1}, "prevalence"),
        ("recall", {"value": 0.8, "limit": 0.7999999}, "over the limit"),
    ],
)
def test_what_cannot_be_planned_is_refused(metric, given, words):
    with refused(words):
        cutline.plan(metric, **given)
