"""Every model is averaged over the same classes: the truth's."""

import numpy as np
import pytest
from helpers import close, quiet, refused, values, warned
from sklearn.metrics import f1_score, jaccard_score, precision_score, recall_score

from cutline import Confusion, evaluate, gate

TRUTH = ["a", "b"] * 100
MODELS = {"stray": ["?", *TRUTH[1:]], "worse": [*TRUTH[1:41], *TRUTH[40:]]}


def test_one_stray_answer_counts_as_one_wrong_answer():
    with warned(r"stray: .*'\?'.*count as wrong"):
        result = evaluate(truth=TRUTH, predictions=MODELS)

    assert (result.verdict.best, result.verdict.contenders) == ("stray", ("stray",))
    assert result.labels == ("?", "a", "b")
    assert ("a", "?", 1) in result.models["stray"].cells
    assert len(result.warnings) == 1


@pytest.mark.parametrize("options", [{}, {"bins": 16}, {"interval": "bootstrap"}])
def test_averages_are_scikit_learns_over_the_true_labels(options):
    peers = {"f1": f1_score, "precision": precision_score, "recall": recall_score}
    peers["jaccard"] = jaccard_score
    with quiet():
        result = evaluate(truth=TRUTH, predictions=MODELS, metrics=list(peers), **options)

    for name, said in MODELS.items():
        expected = {m: f(TRUTH, said, labels=["a", "b"], average="macro") for m, f in peers.items()}
        assert values(result.models[name]) == close(expected)
    assert result.models["stray"].metrics["f1"].low > 0.9


def test_the_gate_fails_the_worse_model():
    given = {"truth": TRUTH, "predictions": MODELS, "margins": {"f1": 0.01}}
    with warned(r"'\?'"):
        assert gate(**given, candidate="worse", baseline="stray").outcome == "fail"


def test_a_slice_is_averaged_over_its_own_true_classes():
    truth, site = np.array([*TRUTH, "c", "c"]), np.arange(202) >= 200
    said = np.where(np.arange(202) == 0, "c", truth)
    with quiet():
        first, _ = evaluate(truth=truth, predictions={"m": said}, by={"site": site}).slices

    assert first.models["m"].metrics["f1"].value == close((198 / 199 + 1) / 2)


def test_a_stated_positive_and_a_bare_matrix_keep_their_rules():
    with refused(r"'\?'"):
        evaluate(truth=TRUTH, predictions=MODELS, positive="a")
    matrix = Confusion.from_labels(TRUTH, MODELS["stray"])

    assert matrix.metric("f1", average="macro") == close((198 / 199 + 1) / 3)


@pytest.mark.parametrize("metric", ["fnr", "recall"])
def test_the_weakest_classes_are_the_weakest_whichever_way_the_metric_runs(metric):
    truth, turn = np.arange(3000) % 30, np.arange(3000) // 30
    said = np.where(turn < 2 * truth, (truth + 1) % 30, truth)

    result = evaluate(truth=truth, predictions={"m": said}, metrics=metric, rank_by=metric)

    rows = result.summary(full=True).split("weakest classes")[1].strip().splitlines()[1:]
    assert [int(row.split()[0]) for row in rows] == list(range(29, 9, -1))


@pytest.mark.parametrize("options", [{}, {"clusters": [0, 1, 2, 3]}, {"interval": "bootstrap"}])
def test_a_slice_of_one_class_has_no_ranking_metrics(options):
    p = {"m": {0: [0.6, 0.2, 0.2, 0.5], 1: [0.2, 0.6, 0.2, 0.3], 2: [0.2, 0.2, 0.6, 0.2]}}
    with warned("g is 'a'.*roc_auc is undefined"):
        result = evaluate(truth=[0, 1, 2, 0], probabilities=p, by={"g": list("abba")}, **options)

    metrics = values(result.slices[0].models["m"])
    assert (np.isnan(metrics["roc_auc"]), metrics["accuracy"]) == (True, 1)
