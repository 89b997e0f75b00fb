"""Thresholds for the models that are not named, models that are not there, and no answer."""

import re

import pytest
from helpers import refused

from cutline import evaluate, gate
from cutline._report.charts.estimates import confusion

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

ROWS = {"y": [0, 0, 1, 1] * 20, "old": [1, 3, 2, 4] * 20, "new": [1, 2, 3, 4] * 20}


def test_none_gives_a_threshold_to_every_other_model():
    given = {"new": 3, None: 2}
    found = evaluate(ROWS, truth="y", scores=["old", "new"], threshold=given)
    assert found.thresholds == {"old": 2, "new": 3}
    assert "<dd>new: 3, others: 2</dd>" in found._page()
    options = {"truth": "y", "candidate": "new", "baseline": "old", "margins": {"f1": 0.01}}
    assert gate(ROWS, **options, threshold=given) == gate(
        ROWS, **options, threshold=found.thresholds
    )


def test_a_candidate_that_no_row_names_is_refused():
    rows = {"id": [1, 2] * 2, "y": [0, 1] * 2, "m": ["old"] * 2 + ["new"] * 2, "s": [1, 2] * 2}
    options = {"truth": "y", "scores": "s", "id": "id", "model_column": "m"}
    with refused("'neww'", "Did you mean 'new'"):
        gate(rows, **options, candidate="neww", require="roc_auc>=0.5")


def test_the_page_lists_what_was_said_of_the_columns():
    rows = {"y": ["no", "yes"] * 5, "p": ["0", "yes"] * 4 + ["0", "?"]}
    recode = {"p": {"0": "no", "?": None}}
    options = {"positive": "yes", "missing": "drop", "labels": ["no", "yes"], "recode": recode}
    page = evaluate(rows, truth="y", predictions="p", **options)._page()
    assert "<dd>p: 0: no, ?: missing</dd>" in page
    assert "<dt>labels</dt><dd>no and yes</dd>" in page


def test_no_answer_has_a_column_but_no_row():
    rows = {"y": list("abc") * 4, "p": [*"abc" * 3, None, "b", "?"], "q": list("abc") * 4}
    found = evaluate(rows, truth="y", predictions=["p", "q"], missing="wrong")
    assert {("a", None, 1), ("c", None, 1)} < set(found.models["p"].cells)
    assert [m.answered for m in found.models.values()] == [pytest.approx(10 / 12), None]
    heatmap = confusion(found._evaluation, "p")
    assert heatmap.labels == [*"abc", "no answer"]
    assert heatmap.counts.tolist() == [[3, 0, 0, 1], [0, 4, 0, 0], [0, 0, 3, 1]]
    assert re.search(r"answered +1.000 +0.833(.|\n)* c +no answer", found.summary(full=True))
    assert "no answer</td>" in found._page()
