"""Paired tests, the verdict and slices, in Python and on the command line."""

import os
import select
import signal
import subprocess
import sys
from dataclasses import replace
from math import isnan

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, counts, strict_json
from scipy.stats import binomtest, norm
from sklearn.metrics import precision_score
from typer.testing import CliRunner

from cutline import evaluate
from cutline._cli.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def world(rows, **signals):
    """The column `y`, and for each model unit noise plus its signal on the positives."""
    random, y = np.random.default_rng(3), np.arange(rows) % 2
    scores = {name: random.normal(signal * y) for name, signal in signals.items()}
    return pd.DataFrame({"y": y, **scores})


def compare(frame, scores=("a", "b"), **options):
    return evaluate(frame, truth="y", scores=list(scores), **options)


def test_adjusted_p_values_are_holms_for_each_metric():
    result = compare(world(300, a=1, b=1.1, c=1.4, d=0.7), "abcd", threshold=0.5)
    for metric in ("roc_auc", "f1", "recall"):
        gaps = [pair.differences[metric] for pair in result.comparisons]
        p = [gap.p for gap in gaps]
        holm = [min(1, max(q * sum(r >= q for r in p) for q in p if q <= own)) for own in p]
        assert [gap.p_adjusted for gap in gaps] == close(holm)


def test_mcnemars_test_on_many_classes_is_the_binomial_test():
    y, a, b = np.random.default_rng(0).integers(3, size=(3, 90))
    b[:30] = y[:30]
    only_a, only_b = np.sum((a == y) & (b != y)), np.sum((b == y) & (a != y))
    (pair,) = evaluate(truth=y, predictions={"a": a, "b": b}).comparisons
    assert pair.mcnemar_p == close(binomtest(only_a, only_a + only_b).pvalue)


@pytest.mark.parametrize("rank_by", ["roc_auc", "cost"])
def test_the_contenders_are_the_best_and_then_those_not_ruled_out(rank_by):
    frame = world(600, poor=0.2, a=1.5, b=1.5)
    result = compare(frame, ["poor", "a", "b"], threshold=0.75, rank_by=rank_by)
    verdict = result.verdict
    assert (verdict.contenders[0], sorted(verdict.contenders)) == (verdict.best, ["a", "b"])
    assert_mentions(verdict.text, f"cannot rule out {verdict.contenders[1]}")


def test_rows_needed_gives_the_observed_difference_four_chances_in_five():
    result = compare(world(400, a=1, b=1.1))
    gap, needed = result.comparisons[0].differences["roc_auc"], result.verdict.rows_needed
    z = abs(gap.value) / gap.se * np.sqrt(needed / 400)
    assert norm.cdf(z - norm.ppf(0.975)) == pytest.approx(0.805, abs=0.006)


def test_a_settled_verdict_or_an_exact_tie_needs_no_rows():
    frame = world(400, a=2, b=0.2)
    settled, tied = compare(frame).verdict, compare(frame.assign(b=frame.a)).verdict
    assert (settled.contenders, settled.rows_needed) == (("a",), None)
    assert (tied.contenders, tied.rows_needed) == (("a", "b"), None)


@pytest.mark.parametrize("clusters", [None, "pair"])
@pytest.mark.parametrize(
    ("other", "shown"), [("weaker", "a"), ("stronger", "b"), ("wide", "cross"), ("b", "undecided")]
)
def test_dominance_is_shown_only_where_it_is_true(other, shown, clusters):
    frame = world(4000, a=1, b=1, weaker=0.5, stronger=1.5, wide=0.55)
    frame = frame.assign(wide=frame.wide * (1 + 2 * frame.y), pair=np.arange(4000) // 2)
    (pair,) = compare(frame, ["a", other], threshold=0.5, clusters=clusters).comparisons
    assert pair.dominance_shown == shown


def test_chosen_thresholds_are_marked_and_compared_by_choosing_them_again():
    frame = world(400, a=1, b=1.2)
    chosen = compare(frame)
    fixed = compare(frame, threshold=chosen.thresholds)
    (again,), (held,) = chosen.comparisons, fixed.comparisons
    marked = {name for name, each in chosen.models["a"].metrics.items() if each.in_sample}
    assert marked == {"precision", "recall", "specificity", "f1", "mcc", "accuracy"}
    assert not fixed.table("metrics")["in_sample"].any()
    assert {again.differences[name].method for name in marked} == {"bootstrap"}
    assert again.differences["roc_auc"] == held.differences["roc_auc"]
    assert again.differences["recall"].se > 1.2 * held.differences["recall"].se
    assert "mcnemar_p" not in chosen.to_dict()["comparisons"][0]
    assert 0 < held.mcnemar_p <= 1
    assert_mentions(chosen.verdict.text, "confirm it on new rows")


def numbers(estimates):
    return {
        (metric, name): getattr(each, name)
        for metric, each in estimates.items()
        for name in ("value", "se", "low", "high")
    }


@pytest.fixture
def sites():
    row = np.arange(300)
    site = np.array(["north", "south", "west"])[row // 2 % 3]
    return world(300, a=1, b=1.5).assign(site=site, w=1 + row % 5, f=1 + row % 3, id=row // 7)


@pytest.mark.parametrize("design", [{}, {"weights": "w", "frequency": "f", "clusters": "id"}])
def test_a_slice_is_its_rows_at_the_overall_thresholds(sites, design):
    thresholds = compare(sites, **design).thresholds
    chosen = compare(sites, by="site", **design)
    given = compare(sites, by="site", threshold=thresholds, **design)
    assert [each.value for each in given.slices] == ["north", "south", "west"]
    for part, held in zip(chosen.slices, given.slices, strict=True):
        alone = compare(sites[sites.site == part.value], by="site", threshold=thresholds, **design)
        assert (part.rows, part.prevalence) == close((alone.rows, alone.prevalence))
        for name, model in alone.models.items():
            assert counts(part.models[name].counts) == counts(model.counts)
            # Only among all the rows does the best model's interval allow for having won.
            own = alone.slices[0].models[name]
            assert numbers(held.models[name].metrics) == close(numbers(own.metrics))
            # The slice's rows had their part in choosing the threshold.
            ours, fixed = part.models[name].metrics["f1"], model.metrics["f1"]
            assert (ours.value, ours.high) == close((fixed.value, fixed.high))
            assert ours.low < fixed.low - 0.005
        (ours,), (theirs,) = held.comparisons, alone.comparisons
        assert numbers(ours.differences) == close(numbers(theirs.differences))
        assert ours.mcnemar_p == close(theirs.mcnemar_p)


def test_a_slice_of_many_classes_is_its_rows():
    y, guess, site = np.random.default_rng(0).integers(3, size=(3, 200))
    frame = pd.DataFrame({"y": y, "m": guess, "site": site})
    parts = evaluate(frame, truth="y", predictions="m", by="site").slices
    alone = [evaluate(frame[site == k], truth="y", predictions="m") for k in range(3)]
    own = [replace(part.models["m"], gaps=None) for part in parts]
    assert own == [each.models["m"] for each in alone]


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_small_and_one_class_slices_are_marked_and_kept(sites, interval):
    sites.loc[[1, 3, 5], "site"] = "ill"
    sites.loc[10:27, "site"] = "nine"
    sites.loc[30:49, "site"] = "ten"
    result = compare(sites, by="site", interval=interval, resamples=100)
    parts = {each.value: each for each in result.slices}
    assert {value for value, each in parts.items() if each.too_small} == {"ill", "nine"}
    metrics = parts["ill"].models["a"].metrics
    assert isnan(metrics["roc_auc"].value)
    assert metrics["recall"].low < metrics["recall"].high
    assert_mentions("\n".join(result.warnings), "site is 'ill'.*roc_auc.*no negatives")


def test_prevalence_weighs_all_slices_alike_so_that_drift_shows(sites):
    sites = sites[(sites.site != "west") | (sites.y == 0) | (sites.index < 100)]
    weight = np.where(sites.y, 0.1 / sites.y.mean(), 0.9 / (1 - sites.y.mean()))
    parts = compare(sites, by="site", threshold=0.5, prevalence=0.1).slices
    assert len(parts) == 3
    for part in parts:
        rows = sites.site == part.value
        precision = precision_score(sites.y[rows], sites.a[rows] >= 0.5, sample_weight=weight[rows])
        assert part.models["a"].metrics["precision"].value == close(precision)
        assert part.prevalence == close(sites.y[rows].mean())


def test_the_table_of_slices_mirrors_the_result(sites):
    result = compare(sites, by=["site", "f"], metrics="roc_auc", threshold=0.5)
    table = pd.DataFrame(result.table("slices"))
    assert table[["by", "slice", "rows", "model", "value", "low"]].to_numpy().tolist() == [
        [part.by, part.value, part.rows, name, each.value, each.low]
        for part in result.slices
        for name, model in part.models.items()
        for each in model.metrics.values()
    ]
    assert len(table) == (3 + 3) * 2


def test_the_flags_give_pythons_answer(sites, tmp_path):
    sites.to_csv(path := tmp_path / "rows.csv", index=False)
    options = {"weights": "w", "frequency": "f", "clusters": "id", "by": "site", "level": 0.9}
    options |= {"interval": "bootstrap", "resamples": 200, "seed": 5}
    command = ["evaluate", str(path), "--truth=y", "--score=a", "--score=b"]
    command += [f"--{name}={value}" for name, value in options.items()]
    printed = CliRunner().invoke(app, [*command, "--json"]).stdout
    assert strict_json(printed) == compare(sites, **options).to_dict()
    assert_mentions(CliRunner().invoke(app, command).stdout, "90% interval", "north", "west")
    assert CliRunner().invoke(app, [*command, "--level=95"]).exit_code == 2


LONG_BOOTSTRAP = """
import signal, numpy, cutline
signal.signal(signal.SIGINT, signal.default_int_handler)
y = numpy.arange(50_000) % 2
s = numpy.random.default_rng(0).normal(y)
cutline.evaluate(truth=y, scores={"m": s}, interval="bootstrap", resamples=100_000)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_on_a_terminal_and_stops_at_ctrl_c():
    screen, terminal = os.openpty()
    command, shown = [sys.executable, "-c", LONG_BOOTSTRAP], b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as child:
        try:
            while b"Resampling" not in shown and select.select([screen], [], [], 20)[0]:
                shown += os.read(screen, 4096)
            child.send_signal(signal.SIGINT)
            while child.poll() is None:
                if select.select([screen], [], [], 0.05)[0]:
                    shown += os.read(screen, 4096)
        finally:
            child.kill()
            os.close(screen)
            os.close(terminal)
    assert b"Resampling" in shown
    assert child.returncode == -signal.SIGINT


def test_no_bar_is_written_to_a_pipe(sites, monkeypatch, capfd):
    monkeypatch.setattr("cutline._progress._PATIENCE", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    compare(sites, by="site")
    assert capfd.readouterr() == ("", "")
