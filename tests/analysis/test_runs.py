"""Runs of one model, and more models than all their pairs could be reported for."""

from itertools import permutations, product
from math import comb

import numpy as np
import pandas as pd
import pytest
from helpers import close, leaves, quiet, refused, strict_json, values, warned
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import cutline
from cutline._cli.cli import app

RUNS = {"a": "a*", "b": ["b0", "b1", "b2", "b3"]}
BOTH = {"truth": "y", "scores": ["a*", "b*"], "runs": RUNS}


def seeds(rows=600, seed=0, luck=0.3, lead=0.3):
    random = np.random.default_rng(seed)
    y, shared = 1 * (random.random(rows) < 0.4), random.normal(size=rows)
    columns = {"y": y, "site": np.arange(rows) % 2, "w": random.choice([1, 2.5], rows)}
    for name, count, shift in (("a", 3, 2 + lead), ("b", 4, 2)):
        common = shared + random.normal(size=rows)
        for k in range(count):
            signal = (y - 0.5) * random.normal(shift, luck)
            columns[f"{name}{k}"] = common + random.normal(signal, 0.5)
    return pd.DataFrame(columns)


def obuchowski_rockette(frame, *panels):
    """For accuracy: the variance's two parts; and the degrees, Hillis's and the runs' alone."""
    right = {n: 1.0 * ((frame[n] >= 0) == frame.y) for panel in panels for n in panel}
    covariance = pd.DataFrame(right).cov() / len(frame)

    def mean_covariance(pairs):
        return np.mean([covariance.loc[pair] for pair in pairs])

    shared = sum(mean_covariance(list(permutations(p, 2)) or [(p[0],) * 2]) for p in panels)
    shared -= 2 * mean_covariance(product(*panels)) if len(panels) == 2 else 0
    scatter = [
        (np.var([right[n].mean() for n in panel], ddof=1) / len(panel), len(panel) - 1)
        for panel in panels
        if len(panel) > 1
    ]
    runs, rows = sum(v for v, _ in scatter), max(shared, 0)
    doubt = sum(v * v / spare for v, spare in scatter)
    return runs, rows, np.array([(runs + rows) ** 2, runs**2]) / doubt


@pytest.mark.parametrize("bins", [None, 256])
@pytest.mark.parametrize("other", [RUNS["b"], ["b0"]])
def test_errors_and_p_are_obuchowski_rockette_and_hillis(other, bins):
    frame, ours = seeds(4000), ["a0", "a1", "a2"]
    runs = {"a": ours} | ({"b": other} if len(other) > 1 else {})
    options = {"threshold": 0, "metrics": "accuracy", "bins": bins}

    result = cutline.evaluate(frame, truth="y", scores=ours + other, runs=runs, **options)

    own, gap = result.models["a"].metrics["accuracy"], result.comparisons[0].differences["accuracy"]
    assert own.value == close(
        np.mean([run["accuracy"] for run in result.models["a"].runs.values()])
    )
    for found, panels in ((own, [ours]), (gap, [ours, other])):
        of_runs, of_rows, degrees = obuchowski_rockette(frame, *panels)
        assert (found.se_runs**2, found.se_rows**2) == pytest.approx((of_runs, of_rows), rel=1e-5)
        assert found.se**2 == pytest.approx(of_runs + of_rows, rel=1e-5)
        least, most = stats.t.ppf(0.975, degrees) * found.se
        assert 0.999 * least <= (found.high - found.low) / 2 <= 1.02 * most
    least, most = 2 * stats.t.sf(abs(gap.value) / gap.se, degrees)
    assert 0.99 * least <= gap.p <= 1.1 * most
    assert result.comparisons[0].mcnemar_p is None


@pytest.mark.parametrize("design", [{}, {"weights": "w"}, {"clusters": np.arange(600) // 6}])
def test_copies_of_a_model_are_that_model(design):
    frame = seeds().assign(a1=lambda d: d.a0, a2=lambda d: d.a0)
    options = {"truth": "y", "threshold": 0, **design}

    pooled = cutline.evaluate(frame, scores=["a*", "b0"], runs={"a": "a*"}, **options)
    alone = cutline.evaluate(frame, scores=["a0", "b0"], **options)

    for ours, theirs in (
        (pooled.models["a"].metrics, alone.models["a0"].metrics),
        (pooled.comparisons[0].differences, alone.comparisons[0].differences),
    ):
        for name, each in ours.items():
            expected = theirs[name].value, theirs[name].se, theirs[name].low, theirs[name].high
            assert (each.value, each.se, each.low, each.high) == pytest.approx(expected, rel=1e-5)


def test_runs_that_agree_by_chance_leave_the_rows_doubt():
    y = np.arange(40) % 2
    said = {f"a{k}": np.where(np.arange(40) == k, 1 - y, y) for k in range(3)}
    said |= {f"b{k}": y for k in range(3)}

    result = cutline.evaluate(truth=y, predictions=said, runs={"a": "a*", "b": "b*"})

    assert result.comparisons[0].differences["accuracy"].p > 0.2
    assert result.models["b"].metrics["accuracy"].low < 0.92


@given(seed=st.integers(0, 999), level=st.sampled_from([0.8, 0.95]))
def test_p_agrees_with_the_interval(seed, level):
    result = cutline.evaluate(seeds(150, seed, lead=0.7), **BOTH, threshold=0, level=level)

    for gap in result.comparisons[0].differences.values():
        assert (gap.p < 1 - level) == (gap.low > 0 or gap.high < 0)


def test_long_format_and_any_order_give_the_same():
    frame = seeds()
    long = frame.reset_index().melt(["index", "y", "site", "w"], value_name="s")
    long = long.assign(model=long.variable.str[0], run=long.variable.str[1])
    long_form = {"truth": "y", "scores": "s", "id": "index", "run_column": "run"}
    options = {"threshold": 0, "by": "site"}

    wide = cutline.evaluate(frame, **BOTH, **options)
    stacked = cutline.evaluate(long[::-1], **long_form, model_column="model", **options)
    mixed = ["a2", "b3", "b0", "a0", "b2", "b1", "a1"]
    turned = cutline.evaluate(frame, **BOTH | {"scores": mixed}, **options)
    only = cutline.evaluate(long[long.model == "a"], **long_form, **options)

    def figures(result):
        return {
            k: v
            for k, v in leaves(result.to_dict()).items()
            if "runs" not in k and type(v) is float
        }

    assert figures(stacked) == close(figures(wide))
    assert figures(turned) == close(figures(wide))
    assert list(stacked.models["b"].runs) == ["0", "1", "2", "3"]
    assert values(only.models["s"]) == close(values(wide.models["a"]))
    assert wide.slices[0].models["a"].metrics["f1"].se_runs > 0


def test_each_run_has_its_own_threshold_and_a_panel_needs_them_all():
    frame = seeds()

    result = cutline.evaluate(frame, **BOTH, resamples=50)
    with warned("b3: No threshold"):
        partly = cutline.evaluate(
            frame.assign(b3=1), **BOTH, require="precision>=0.7", resamples=50
        )

    apart = cutline.evaluate(frame, **BOTH | {"runs": None}, resamples=50)
    assert result.thresholds == apart.thresholds
    assert dict(result.models["a"].threshold.runs) == {
        n: apart.thresholds[n] for n in ("a0", "a1", "a2")
    }
    again = cutline.evaluate(frame, **BOTH, threshold=result.thresholds)
    assert values(again.models["b"]) == close(values(result.models["b"]))
    assert (partly.models["b"].threshold.source, partly.verdict.contenders) == (
        "infeasible",
        ("a",),
    )


def test_the_verdict_says_whether_runs_or_rows_would_settle_it():
    options = BOTH | {"metrics": "roc_auc", "threshold": 0}

    lucky = cutline.evaluate(seeds(20_000, 3, luck=0.4), **options).verdict
    short = cutline.evaluate(seeds(200, luck=0), **options).verdict

    assert "runs of each would show" in lucky.text
    assert lucky.rows_needed is None
    assert short.rows_needed > 200


def test_many_classes_have_runs_too():
    random = np.random.default_rng(0)
    y = np.arange(300) % 3
    said = {f"r{k}": np.where(random.random(300) < 0.7 + k / 20, y, 0) for k in range(3)}

    model = cutline.evaluate(truth=y, predictions=said, runs={"panel": "r*"}).models["panel"]

    recalls = [np.mean(each[y == 2] == 2) for each in said.values()]
    assert model.classes[2]["recall"].value == close(np.mean(recalls))
    assert model.classes[2]["recall"].se_runs == close(stats.sem(recalls))


def test_the_gate_and_the_command_take_runs(tmp_path):
    seeds().to_csv(path := tmp_path / "rows.csv")
    flags = ["--truth=y", "--score=a*", "--score=b*", "--runs=a=a*", "--runs=b=b0,b1", "--json"]
    flags += ["--runs=b=b2", "--runs=b=b3", "--candidate=b", "--baseline=a", "--margin=f1=0.3"]

    run = CliRunner().invoke(app, ["gate", str(path), *flags, "--threshold=a=0", "--threshold=b=0"])

    gap = cutline.evaluate(seeds(), **BOTH, threshold=0).comparisons[0].differences["f1"]
    assert strict_json(run.stdout)["checks"][0]["estimate"]["low"] == pytest.approx(-gap.high)


def test_plots_and_the_page_draw_the_runs(tmp_path):
    from matplotlib.figure import Figure

    result = cutline.evaluate(seeds(), **BOTH, by="site", resamples=20)

    for name in set(cutline.plot.__all__) - {
        "f_surface",
        "winners",
        "calibration",
        "decision_curve",
    }:
        assert getattr(cutline.plot, name)(result, ax=Figure().subplots()).has_data()
    legend = cutline.plot.roc(result, model="a", ax=Figure().subplots()).get_legend()
    assert [text.get_text()[:2] for text in legend.get_texts()] == ["a0", "a1", "a2"]
    result.to_html(page := tmp_path / "page.html")
    assert "Obuchowski" in page.read_text(encoding="utf-8")
    assert np.isfinite(result.table("comparisons")["se_runs"]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"runs": {"a": "c*"}}, "'c\\*', which is not among the models"),
        ({"runs": {"a": "a*", "c": "*0"}}, "'a0' is a run of both"),
        ({"runs": {"b0": "a*"}}, "there is one already"),
        ({"runs": "a*"}, "as in runs="),
        ({"runs": {"a": ["a0", "site"]}, "predictions": "site"}, "mix scores with predicted"),
        ({"run_column": "site"}, "run_column needs id"),
    ],
)
def test_refusals(options, words):
    with refused(words):
        cutline.evaluate(seeds(), **BOTH | options)


def test_a_repeated_id_is_a_cluster_or_else_is_warned_of():
    frame, options = seeds().assign(case=lambda d: d.index // 3), {"truth": "y", "scores": "a0"}

    assert cutline.evaluate(frame, **options, id="case").clusters == 200
    with warned("'ID' repeats its values"):
        cutline.evaluate(frame.rename(columns={"case": "ID"}), **options)
    assert not cutline.evaluate(frame, **options, id="case", clusters="case").warnings
    assert not cutline.evaluate(frame.assign(id=frame.index), **options).warnings


@pytest.fixture(scope="module")
def sweep():
    random = np.random.default_rng(0)
    y, shared = np.arange(500) % 2, random.normal(size=500)
    scores = {f"m{k}": shared + random.normal((y - 0.5) * k / 40, 0.5) for k in range(1, 121)}
    return {"truth": y, "scores": scores, "threshold": 0, "metrics": ["roc_auc", "f1"]}


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_over_a_hundred_models_are_each_compared_with_the_best(sweep, metric):
    result = cutline.evaluate(**sweep, rank_by=metric, by={"half": np.arange(500) < 250})

    best, models = result.verdict.best, result.models
    assert best == max(models, key=lambda name: models[name].metrics[metric].value)
    assert len(result.comparisons) == len(result.slices[0].comparisons) == 119
    assert all(best in (pair.a, pair.b) for pair in result.comparisons)
    pair = result.comparisons[100]
    two = cutline.evaluate(**sweep | {"scores": {n: sweep["scores"][n] for n in (pair.a, pair.b)}})
    gap, alone = pair.differences[metric], two.comparisons[0].differences[metric]
    assert (gap.low, gap.high, gap.p) == pytest.approx((alone.low, alone.high, alone.p))
    assert gap.p_adjusted >= min(gap.p * (comb(120, 2) - 119), 1)
    ranks = [model.rank for model in models.values()]
    assert all(rank.low <= 120 - k <= rank.high for k, rank in enumerate(ranks))
    assert ranks[60].high - ranks[60].low < 60


def test_a_hundred_models_keep_every_pair_and_bins_take_no_more(sweep):
    hundred = dict(list(sweep["scores"].items())[:100])

    with quiet():
        result = cutline.evaluate(**sweep | {"scores": hundred, "metrics": "roc_auc"})

    assert len(result.comparisons) == comb(100, 2)
    with refused("With bins, 120 models.*in memory"):
        cutline.evaluate(**sweep, bins=64)
