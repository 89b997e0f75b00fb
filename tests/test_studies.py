"""Small seeded versions of the study's cells. Few runs catch only gross errors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import cutline
from cutline._metrics.formulas import METRICS
from cutline._metrics.registry import resolve
from studies import cells, claims
from studies.__main__ import report, select
from studies.claims import Cell, share
from studies.worlds import Labels, Probabilities, is_ample, truths

# A pattern for cells, their runs, and the metrics to look at, if not the cells' own.
QUICK = [
    ("T1 .*prevalence=0.001", 150, ["precision", "f1"]),
    ("T3 3 equal classes", 200, ["accuracy"]),
    ("T4 .*a copy blind", 200, ["roc_auc"]),
    ("T5 T6 .*(prevalence=0.001|weighted)", 60, ["average_precision"]),
    ("T7 50 Zipf", 100, ["f1"]),
    ("T8 .*thinned.*fixed", 150, ["recall", "roc_auc"]),
    ("T8 200 .*thinned.*guaranteed", 100, []),
    ("T9 .*sites", 250, ["f1", "roc_auc"]),
    ("T10 .*whole sites", 60, []),
    ("T11 .*shift 0.36", 150, ["ks"]),
    ("T12 .*confident errors", 150, ["log_loss", "calibration_slope"]),
    ("T13 .*bootstrap", 80, ["roc_auc"]),
    ("T14 15 positives", 100, ["f1", "precision"]),
    ("T15 .*best of", 30, []),
    ("T16 .*five-point", 150, ["f1", "recall"]),
    ("T16 .*by flagged", 40, ["recall"]),
    ("T17 .*by cost", 80, ["cost"]),
    ("T18 .*harmless clusters", 40, []),
    ("T19 100 Zipf", 40, []),
    ("W1 .*margin", 100, []),
    ("W2", 60, ["log_loss"]),
    ("W3 30 positives", 30, ["roc_auc", "recall"]),
    ("W4 .*10 sites.*margin", 60, []),
    ("W5 .*20 sites", 60, []),
    ("W6 .*luck: none$", 30, []),
    ("W7 .*gain 0.1", 20, []),
    ("W8", 30, ["precision"]),
    ("W10 300", 60, []),
    ("S1 60 positives", 100, []),
    ("S10 .*spread 1.5.*baseline", 100, []),
    ("F1 .*judge", 40, []),
    ("F2 .*lenient.*fixed", 50, ["precision", "accuracy"]),
    ("F3 .*97%; guaranteed recall>=0.8", 50, []),
    ("P1 .*400 rows", 100, []),
    ("P1 .*at accuracy 0.95, best of 8", 50, []),
    ("C1 .*(falling|large step|uneven)", 25, []),
    ("C2 .*(require|vary by 0.3)", 30, []),
    ("C3 .*2000 rows shifted by 0.[03]$", 40, []),
    ("P2 30 positives", 80, []),
    ("^300 positives in 600, shift 0.4; fixed", 100, []),
    ("^3 Zipf .*shift 1.5; fixed", 30, ["f1", "mcc", "roc_auc", "brier", "ece", "roc_auc_micro"]),
    ("^300 positives in 2,000, shift 0.4; fixed", 100, ["ici"]),
    ("^30 positives in 60, .*bands", 80, []),
    ("^50 positives .*guaranteed fpr", 100, []),
    ("^600 positives .*margin 0.02", 30, []),
    ("^1,000 .*recipes .*0.3", 60, ["roc_auc"]),
    ("^6 labels .*0.4; fixed", 60, ["f1", "roc_auc_micro"]),
    ("^30 labels .*each threshold", 12, ["f1"]),
    ("^150 positives .*60 clusters; gaps", 40, ["roc_auc", "recall"]),
    ("^100 positives .*search by f1", 40, []),
    ("^30 positives .*risks off", 40, []),
]


# The widths that docs/coverage.md reports as over their caps. Any other miss fails, as does a mend.
SHORTFALLS = {
    "T4 .*a copy blind": [(claims.SHARP_HARD, "roc_auc, difference")],
    "^300 positives in 600, shift 0.4; fixed": [
        (claims.SHARP_AMPLE, "ici, difference"),
        (claims.SHARP_AMPLE, "net_benefit@0.2, difference"),
    ],
    "^300 positives in 2,000, shift 0.4; fixed": [(claims.SHARP_AMPLE, "ici, difference")],
}


def missed(figures):
    return [(each.claim, each.metric) for each in figures if not each.met]


@pytest.mark.parametrize(("pattern", "runs", "metrics"), QUICK, ids=[each[0] for each in QUICK])
def test_cells_meet_their_targets(pattern, runs, metrics):
    assert select(pattern)
    for cell in select(pattern):
        figures = cell._replace(metrics=metrics or cell.metrics).judge(runs, again=3)

        assert figures
        assert missed(figures) == SHORTFALLS.get(pattern, [])


def test_every_metric_that_a_cell_names_exists():
    names = {name for cell in cells.CELLS for name in getattr(cell.world, "metrics", ())}

    assert "f1_micro" in [resolve(name).name for name in names]


def test_true_values_agree_with_closed_forms():
    world = cells.binary(100, 1000, 1.5, spread=2, blind=0.1, cut=1)
    recall, fpr = 0.9 * ndtr(0.25) + 0.1 * ndtr(-1), ndtr(-1)
    exact = {
        "roc_auc": 0.9 * ndtr(1.5 / 5**0.5) + 0.05,
        "recall": recall,
        "precision": recall / (recall + 9 * fpr),
    }
    deployed = truths(replace(world, design=cells.RARE), ["precision"])["precision"]

    assert truths(world, list(exact)) == pytest.approx(exact, abs=2e-4)
    assert world.at("fpr", world.fixed["threshold"]) == pytest.approx(fpr, abs=2e-4)
    assert deployed == pytest.approx(recall / (recall + 999 * fpr), rel=2e-3)


@pytest.mark.filterwarnings("ignore:A few heavy rows")
def test_true_values_of_many_classes_agree_with_closed_forms():
    labels = Labels(classes=50, rows=500, recalls=(0.9, 0.3))
    noise, step = np.linspace(-8, 8, 1601, retstep=True)
    accuracy = (np.exp(-(noise**2) / 2) * ndtr(noise + 1) ** 2).sum() * step / (2 * np.pi) ** 0.5
    found = truths(Probabilities(classes=3, power=0, rows=100, shift=1), ["accuracy"])

    assert truths(labels, ["recall"])["recall"] == pytest.approx(0.6)
    assert truths(labels, ["recall"], worse=True)["recall"] == pytest.approx(0.575)
    assert found["accuracy"] == pytest.approx(accuracy, abs=5e-4)


@pytest.mark.parametrize(
    "design", [*cells.BINARY_DESIGNS, cells.RARE_BY_WEIGHTS], ids=lambda d: d.name
)
def test_a_large_sample_of_each_design_has_the_true_values(design):
    world = cells.binary(40_000, 200_000, 1.2, replace(design, alike=0, whole=""), wrong=0.02)
    true = truths(world, ["roc_auc", "precision"])
    data = world.draw(np.random.default_rng(0)) | {"clusters": None}

    found = cutline.evaluate(**data, **world.fixed, metrics=list(true)).models["m0"].metrics

    assert all(abs(found[name].value - true[name]) < 4 * found[name].se for name in true)


def test_a_new_metric_is_studied_without_being_listed(monkeypatch):
    monkeypatch.setitem(METRICS, "novel", replace(METRICS["jaccard"], name="novel"))

    assert "novel" in {figure.metric for figure in cells.estimates(cells.SMALL).run(3)}
    assert {"novel", "novel_micro", "novel_weighted"} <= set(cells.THREE.metrics)


def test_width_is_capped_only_on_ample_plain_rows():
    assert is_ample(cells.binary(300, 600, 1.2))
    assert not is_ample(cells.binary(299, 600, 1.2))
    assert not is_ample(cells.binary(300, 600, 5))
    assert not is_ample(cells.binary(300, 600, 1.2, cells.HARMLESS))


@pytest.mark.parametrize(
    ("cell", "fault", "broken"),
    [
        (cells.guarantee(cells.MEDIUM, cells.RECALL), {"guarantee": False}, {claims.MISSED}),
        (
            cells.estimates(cells.SMALL, ["roc_auc"]),
            {"level": 0.5},
            {claims.COVERS, claims.FALSE_PASS},
        ),
        (cells.estimates(cells.ROWS_1000, ["roc_auc"]), {"level": 0.999}, {claims.WIDTH}),
    ],
)
def test_the_study_notices_a_broken_claim(monkeypatch, cell, fault, broken):
    real = cutline.evaluate
    monkeypatch.setattr(cutline, "evaluate", lambda **given: real(**given | fault))

    figures = cell.run(60)

    assert broken <= {figure.claim for figure in figures if not figure.met}
    assert str(cell) in report([(str(cell), each) for each in figures]).partition("## Misses")[2]


@pytest.mark.parametrize(
    ("rates", "met"), [([0.05], True), ([0.15, 0.05], True), ([0.15] * 2, False), ([0.3], False)]
)
def test_a_doubtful_cell_is_judged_by_a_longer_run(rates, met):
    lengths = []

    def measure(world, names, runs, random):
        lengths.append(runs)
        return [share(claims.MISSED, "", np.arange(runs) < rates[len(lengths) - 1] * runs)]

    (figure,) = Cell("", measure, "", ["recall"]).judge(100)

    assert figure.met == met
    assert lengths == [100, 500][: len(rates)]


def test_each_cell_has_its_own_name_and_a_filter_takes_whole_numbers():
    assert len(set(map(str, cells.CELLS))) == len(cells.CELLS)
    assert {cell.tag for cell in select("T1")} == {"T1"}
