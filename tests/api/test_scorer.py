"""`cutline.scorer` and the manual's recipes for scikit-learn, checked against scikit-learn."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from helpers import close, refused
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import cutline

WEIGHTS = np.arange(200) % 7 + 1.0
SEVERAL_LABELS = make_multilabel_classification(200, random_state=0)
# The rare class, which is the positive one, and the other.
LABELS = [(1, 0), (0, 1), ("fraud", "ok"), ("spam", "ham")]


def rows(positive=1, negative=0):
    x, y = make_classification(200, weights=[0.7], class_sep=0.7, random_state=0)
    return x, np.where(y, positive, negative)


def three_classes():
    return make_classification(200, n_informative=4, n_classes=3, random_state=0)


@pytest.mark.parametrize(
    ("data", "model", "ours", "theirs"),
    [
        (rows(), LogisticRegression, "roc_auc", "roc_auc"),
        (rows(), KNeighborsClassifier, "roc_auc", "roc_auc"),
        (rows(), LinearSVC, "average_precision", "average_precision"),
        (rows(), LogisticRegression, "brier", "neg_brier_score"),
        (rows(), LinearSVC, "f1", "f1"),
        (rows("fraud", "ok"), LinearSVC, "roc_auc", "roc_auc"),
        (rows("fraud", "ok"), LogisticRegression, "log_loss", "neg_log_loss"),
        (rows("fraud", "ok"), LinearSVC, "accuracy", "accuracy"),
        (rows("fraud", "ok"), LinearSVC, "f1_macro", "f1_macro"),
        (three_classes(), LogisticRegression, "f1_weighted", "f1_weighted"),
        (three_classes(), LogisticRegression, "roc_auc", "roc_auc_ovr"),
        (SEVERAL_LABELS, KNeighborsClassifier, "roc_auc", "roc_auc"),
        (SEVERAL_LABELS, KNeighborsClassifier, "f1", "f1_macro"),
    ],
)
def test_a_scorer_agrees_with_scikit_learns(data, model, ours, theirs):
    fitted = model().fit(*data)

    value = pickle.loads(pickle.dumps(cutline.scorer(ours)))(fitted, *data, sample_weight=WEIGHTS)

    assert value == close(get_scorer(theirs)(fitted, *data, sample_weight=WEIGHTS))


def test_ranks_come_from_the_margin_and_a_given_threshold_is_a_probability():
    x, y = rows()
    # Its probabilities are clipped to 0 and 1, which ties most rows.
    model = SGDClassifier(loss="modified_huber", random_state=0).fit(x, y)
    probability = model.predict_proba(x)[:, 1]
    by_margin = metrics.roc_auc_score(y, model.decision_function(x))

    assert by_margin > metrics.roc_auc_score(y, probability) + 0.02
    assert cutline.scorer("roc_auc")(model, x, y) == close(by_margin)
    recall = cutline.scorer("recall", threshold=0.9)(model, x, y)
    assert recall == close(metrics.recall_score(y, probability >= 0.9))


@pytest.mark.parametrize("model", [LinearSVC(), KNeighborsClassifier()], ids=type)
@pytest.mark.parametrize(("positive", "negative"), LABELS)
def test_scorers_in_a_dict_each_keep_their_positive_class(model, positive, negative):
    x, y = rows(positive, negative)
    # scikit-learn shares one model's output among the scorers of a dict, whatever their pos_label.
    scoring = {
        "theirs": "roc_auc",
        "ranks": cutline.scorer("average_precision", positive=positive),
        "counts": cutline.scorer("recall", positive=positive),
    }
    response = "decision_function", "predict_proba"
    alone = {
        "ranks": make_scorer(
            metrics.average_precision_score, response_method=response, pos_label=positive
        ),
        "counts": make_scorer(metrics.recall_score, pos_label=positive),
    }

    together = cross_validate(model, x, y, scoring=scoring, cv=2, error_score="raise")

    for name, scorer in alone.items():
        expected = cross_validate(model, x, y, scoring=scorer, cv=2)["test_score"]
        assert together[f"test_{name}"] == close(expected)


def test_a_search_passes_its_weights_to_a_dict_of_scorers():
    scoring = {"ours": cutline.scorer("roc_auc"), "theirs": "roc_auc"}
    search = GridSearchCV(LogisticRegression(), {}, scoring=scoring, refit=False, cv=2)

    results = search.fit(*rows(), sample_weight=WEIGHTS).cv_results_

    assert results["mean_test_ours"] == close(results["mean_test_theirs"])


def test_routed_weights_are_used_once_they_are_asked_for():
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)

        def score(scorer):
            search = clone(GridSearchCV(model, {}, scoring=scorer, cv=2))
            return search.fit(*rows(), sample_weight=WEIGHTS).best_score_

        ours = cutline.scorer("roc_auc").set_score_request(sample_weight=True)
        theirs = get_scorer("roc_auc").set_score_request(sample_weight=True)

        assert score(pickle.loads(pickle.dumps(ours))) == close(score(theirs))
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            score(cutline.scorer("roc_auc"))


def test_a_fold_that_lacks_a_class_is_not_taken_for_two_classes():
    x, y = three_classes()
    whole, part = LogisticRegression().fit(x, y), LogisticRegression().fit(x[y < 2], y[y < 2])
    fold = (y < 2) & (whole.predict(x) < 2)
    probabilities = whole.predict_proba(x[fold])
    areas = [metrics.roc_auc_score(y[fold] == k, probabilities[:, k]) for k in (0, 1)]

    f1 = cutline.scorer("f1")
    assert f1(whole, x[fold], y[fold]) == close(get_scorer("f1_macro")(whole, x[fold], y[fold]))
    assert f1(part, x, y) == close(get_scorer("f1_macro")(part, x, y))
    assert cutline.scorer("roc_auc")(whole, x[fold], y[fold]) == close(np.mean(areas))
    with refused("2"):
        cutline.scorer("roc_auc")(part, x, y)


def tuned(scoring, data):
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, thresholds=8, cv=2)
    return model.fit(*data)


@pytest.mark.parametrize(("positive", "negative"), LABELS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("f1", metrics.f1_score),
        # It is undefined at the lowest threshold, and the argmax of scikit-learn would pick a NaN.
        ("mcc", lambda y, predicted, pos_label: metrics.matthews_corrcoef(y, predicted)),
        ("roc_auc", lambda y, predicted, pos_label: metrics.balanced_accuracy_score(y, predicted)),
    ],
)
def test_a_scorer_tunes_a_threshold(ours, theirs, positive, negative):
    data = rows(positive, negative)

    model = tuned(cutline.scorer(ours, positive=positive), data)

    expected = tuned(make_scorer(theirs, pos_label=positive), data)
    assert model.best_threshold_ == close(expected.best_threshold_)
    assert model.best_score_ == close(expected.best_score_)
    assert (model.predict(data[0]) == expected.predict(data[0])).all()


def test_a_scorer_runs_in_other_processes_with_a_named_positive_class():
    scoring = cutline.scorer("precision", positive="fraud", require="recall>=0.9")
    search = GridSearchCV(LinearSVC(), {"C": [0.01, 1]}, scoring=scoring, cv=2)

    here = search.fit(*rows("fraud", "ok")).best_score_

    assert search.set_params(n_jobs=2).fit(*rows("fraud", "ok")).best_score_ == close(here)


def test_what_a_scorer_cannot_do_is_refused():
    x, y = rows("fraud", "ok")

    with refused("'threshold'"):
        cutline.scorer("f1", treshold=0.5)
    with refused("positive='fraud'"):
        cutline.scorer("average_precision")(LinearSVC().fit(x, y), x, y)
    with refused("predict_proba"):
        cutline.scorer("roc_auc")(LinearSVC().fit(*three_classes()), *three_classes())
    with refused("chooses the threshold itself"):
        tuned(cutline.scorer("precision", require="recall>=0.9"), rows())


def test_making_a_scorer_does_not_import_scikit_learn():
    code = "import cutline, sys; cutline.scorer('f1'); sys.exit('sklearn' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("positive", "negative"), LABELS)
def test_the_recipe_for_a_fixed_threshold_ships_the_recall_that_was_measured(
    positive, negative, monkeypatch
):
    x, y = rows(positive, negative)
    monkeypatch.setattr("sklearn.datasets.make_classification", lambda *_, **__: (x, y))
    page = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page.partition("### A scorer")[0], re.DOTALL)
    names = {}

    exec("".join(blocks).replace("positive = 1", f"positive = {positive!r}"), names)

    for model, decision in ("final", "decision"), ("by_margin", "chosen"):
        shipped = metrics.recall_score(y, names[model].predict(x), pos_label=positive)
        assert shipped == pytest.approx(names[decision].expected["recall"]["value"], abs=0.15)
        assert shipped >= 0.8
