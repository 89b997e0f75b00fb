"""Fitting into other tools: numbers, flat keys, the JSON's options and scikit-learn's scorers."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import MODELS, close, refused
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import cutline


def test_an_estimate_works_as_its_value():
    models = cutline.evaluate(MODELS, truth="y", scores=["good", "weak"]).models
    good, weak = (each.metrics["roc_auc"] for each in models.values())

    assert (float(good), f"{good:.1%}", round(good, 1), good == 0.96) == (0.96, "96.0%", 1.0, True)
    assert 0.5 < weak <= 0.6 < good != weak
    assert (max(weak, good) is good, good - weak, 1 - weak) == (True, close(0.36), close(0.4))
    assert f"{good}".startswith("Estimate(")


def test_flat_keys_are_those_that_mlflow_takes():
    names = ["a=1", "a:1", "../模型", "x" * 300]
    scores = dict.fromkeys(names, MODELS["good"])

    flat = cutline.evaluate(truth=MODELS["y"], scores=scores, metrics="recall@fpr:0.2").flat()

    assert len(flat) == 4 * 8
    assert {type(each) for each in flat.values()} == {float}
    for key in flat:
        assert re.fullmatch(r"[\w. /-]{1,250}", key)
        assert not {"", ".", ".."} & set(key.split("/"))


def test_the_json_records_the_options_and_no_data():
    given = {"truth": MODELS["y"], "scores": {"m": MODELS["good"]}, "weights": [7.125] * 10}

    found = cutline.evaluate(**given, level=0.9).to_dict()
    gated = cutline.gate(**given, candidate="m", require="roc_auc>=0.5").to_dict()

    assert (found["version"], gated["version"]) == (cutline.__version__,) * 2
    assert (found["options"]["optimize"], found["options"]["level"]) == ("f1", 0.9)
    assert (gated["task"], gated["options"]["require"]) == ("binary", ["roc_auc>=0.5"])
    assert "7.125" not in json.dumps([found["options"], gated["options"]])


@pytest.mark.parametrize(
    ("classes", "model", "ours", "theirs"),
    [
        (2, LogisticRegression, "roc_auc", "roc_auc"),
        (2, LinearSVC, "average_precision", "average_precision"),
        (2, LogisticRegression, "brier", "neg_brier_score"),
        (2, LinearSVC, "f1", "f1"),
        (3, LogisticRegression, "f1_weighted", "f1_weighted"),
        (3, LogisticRegression, "roc_auc", "roc_auc_ovr"),
    ],
)
def test_a_scorer_agrees_with_scikit_learns(classes, model, ours, theirs):
    x, y = make_classification(200, n_informative=4, n_classes=classes, random_state=0)
    fitted, weights = model().fit(x, y), np.arange(200) % 3 + 1.0

    found = pickle.loads(pickle.dumps(cutline.scorer(ours)))(fitted, x, y, sample_weight=weights)

    assert found == close(get_scorer(theirs)(fitted, x, y, sample_weight=weights))


def test_a_scorer_runs_in_other_processes_with_a_named_positive_class():
    x, y = make_classification(300, random_state=0)
    y = np.where(y, "fraud", "ok")
    scoring = cutline.scorer("precision", positive="fraud", require="recall>=0.9")

    search = GridSearchCV(LinearSVC(), {"C": [0.01, 1]}, scoring=scoring, n_jobs=2, cv=2).fit(x, y)

    assert 0.6 < search.best_score_ <= 1
    with refused("'threshold'"):
        cutline.scorer("f1", treshold=0.5)


def test_a_scorer_does_not_import_scikit_learn():
    code = "import cutline, sys; cutline.scorer('f1'); sys.exit('sklearn' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
