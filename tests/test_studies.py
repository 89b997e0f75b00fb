"""Small seeded versions of the coverage study's cells. Few runs catch only gross errors."""

import numpy as np
import pytest

import cutline
from studies import decisions
from studies.__main__ import TABLES
from studies.claims import share

CELLS = {f"{title.split()[0]}: {cell}": cell for title, cells in TABLES.items() for cell in cells}
RUNS = {
    "Coverage: AUC 0.97, 30 positives at 50%": 200,
    "Coverage: AUC 0.7, 30 positives at 20%, patients": 200,
    "Coverage: AUC 0.7, 30 positives at 20%, weights": 200,
    "Bands: AUC 0.6, 30 positives at 50%": 100,
    "Equal: AUC 0.8, 100 positives at 30%, patients, 2 models, fixed threshold": 200,
    "Equal: AUC 0.8, 100 positives at 30%, 2 models, at recall 0.9": 40,
    "Guarantees: AUC 0.9, 50 positives at 30%, best of 1, fpr ≤ 0.1": 150,
    "Guarantees: AUC 0.9, 200 positives at 30%, best of 8, recall ≥ 0.9": 80,
    "Guarantees: AUC 0.9, 1,000 positives at 40%, best of 1, precision ≥ 0.6": 100,
    "Ranges: AUC 0.8, 60 positives at 30%": 80,
    "Bias: AUC 0.8, 60 positives at 30%, 200 rows, best of 1": 200,
    "Bias: AUC 0.8, 60 positives at 30%, 200 rows, best of 8": 60,
    "Wrong: AUC 0.8, 60 positives at 30%, roc_auc": 100,
}


@pytest.mark.parametrize(("name", "runs"), RUNS.items())
def test_a_cell_meets_its_targets(name, runs):
    figures = CELLS[name].run(runs)

    assert figures
    assert [figure for figure in figures if not figure.met] == []


def test_the_study_notices_a_guarantee_that_is_not_kept(monkeypatch):
    real = cutline.evaluate
    monkeypatch.setattr(cutline, "evaluate", lambda **given: real(**given | {"guarantee": False}))

    missed, _, _ = decisions.guarantee(decisions.MEDIUM, 1, decisions.RECALL).run(30)

    assert not missed.met


def test_a_share_is_allowed_two_simulation_errors():
    assert share("", np.arange(2000) < 118, most=0.05).met
    assert not share("", np.arange(2000) < 121, most=0.05).met
