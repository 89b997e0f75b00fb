"""Many plain rows take shortcuts: totals in whole numbers, passes in parts, and pruned searches."""

import numpy as np
import pytest

import cutline
from cutline._metrics.formulas import METRICS
from cutline._metrics.metric import ScoreMetric

ROWS = 250_000
OF_SCORES = [
    *(name for name, metric in METRICS.items() if isinstance(metric, ScoreMetric)),
    *("partial_auc@0.2", "recall@specificity:0.9", "precision@top:90000", "net_benefit@0.3"),
]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    y = random.random(ROWS) < 0.4
    logits = {"a": random.normal(1.2 * y), "b": random.normal(1.5 * y, 1 + y).round(4)}
    return y, {name: 1 / (1 + np.exp(1 - each)) for name, each in logits.items()}


@pytest.fixture(scope="module")
def result(data):
    return cutline.evaluate(truth=data[0], scores=data[1], cost_fn=2, optimize="cost")


def test_whole_numbers_give_what_floats_do(data):
    """Products of these counts overflow 32 bits. A frequency makes the totals floats."""
    options = {"truth": data[0], "scores": data[1], "metrics": OF_SCORES, "threshold": 0.5}

    plain, counted = (cutline.evaluate(**options, frequency=f) for f in (None, np.ones(ROWS)))

    for table in ("metrics", "comparisons", "calibration", "net_benefit"):
        ours, theirs = (each.table(table) for each in (plain, counted))
        for column in {"value", "observed", "se", "low", "high"} & ours.keys():
            assert ours[column] == pytest.approx(theirs[column], rel=1e-7, abs=1e-12), table


def test_the_worst_errors_are_those_of_all_the_rows(data, result):
    y, scores = data
    table = result.table("errors")

    for name, own in scores.items():
        threshold = result.thresholds[name]
        beyond = np.where((own >= threshold) != y, np.abs(own - threshold), -1)
        listed = np.array(table["row"])[np.array(table["model"]) == name]
        assert listed.tolist() == np.argsort(-beyond, kind="stable")[:100].tolist()


def test_who_costs_least_changes_where_the_least_costs_are_equal(data, result):
    y, scores = data

    def least(name, ratio):
        order = np.argsort(-scores[name])
        ends = np.append(np.diff(scores[name][order]) != 0, True)
        return (ratio * (y.sum() - y[order].cumsum()) + (~y[order]).cumsum())[ends].min()

    leads = result.verdict.best_by_cost_ratio
    assert len(leads) > 1
    for lead in leads[:-1]:
        assert least("a", lead.high) == pytest.approx(least("b", lead.high), rel=1e-10)


@pytest.mark.parametrize(("share", "shift"), [(0.3, 1), (0.0005, 5)])
def test_stretches_of_many_levels_give_the_intervals_that_all_the_levels_do(
    monkeypatch, share, shift
):
    random = np.random.default_rng(0)
    y = random.random(80_000) < share
    scores = {name: shift * y + random.normal(size=len(y)) for name in "ab"}

    def reaches():
        result = cutline.evaluate(truth=y, scores=scores, metrics=["roc_auc", "average_precision"])
        found = [*result.models["b"].metrics.values(), *result.comparisons[0].differences.values()]
        return [end - each.value for each in found for end in (each.low, each.high)]

    quick = reaches()
    monkeypatch.setattr("cutline._inference.samples.ranked._MANY_LEVELS", 10**9)

    assert quick == pytest.approx(reaches(), rel=0.02)


@pytest.mark.parametrize("options", [{}, {"require": "recall>=0.9", "optimize": "precision"}])
def test_resampling_only_the_contending_cuts_moves_neither_range_nor_optimism(monkeypatch, options):
    def outlook(seed):
        random = np.random.default_rng(seed)
        y = random.random(5000) < 0.2
        model = cutline.evaluate(truth=y, scores=y + random.normal(size=5000), **options)
        threshold, metrics = model.models["scores"].threshold, model.models["scores"].metrics
        return np.ptp(threshold.range), metrics["precision"].value - threshold.expected["precision"]

    few = np.mean([outlook(seed) for seed in range(8)], axis=0)
    monkeypatch.setattr("cutline._inference.methods.bootstrap._contending", lambda _, x, *__: x)

    assert few == pytest.approx(np.mean([outlook(seed) for seed in range(8)], axis=0), rel=0.1)
