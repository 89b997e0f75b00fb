"""Ranks, and how many models are shown."""

import numpy as np
import pytest
from helpers import assert_mentions, close, refused
from sklearn.metrics import top_k_accuracy_score

from cutline import evaluate, gate

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def prompts(accuracies, rows=400, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.5
    said = {f"p{k}": y ^ (random.random(rows) > each) for k, each in enumerate(accuracies)}
    return {"truth": y, "predictions": said, "metrics": "accuracy", "rank_by": "accuracy"}


def places(result):
    return {n: m.rank and (m.rank.value, m.rank.low, m.rank.high) for n, m in result.models.items()}


@pytest.mark.parametrize("metric", ["accuracy", "cost"])
def test_a_rank_spans_the_models_that_are_not_told_apart(metric):
    given = prompts([0.55, 0.95, 0.75], 2000) | {"rank_by": metric}
    given["predictions"]["copy"] = given["predictions"]["p2"]

    result = evaluate(**given)

    assert places(result) == {"p0": (4, 4, 4), "p1": (1, 1, 1), "p2": (2, 2, 3), "copy": (2, 2, 3)}
    table = result.table("leaderboard")
    assert table["model"].tolist() == ["p1", "copy", "p2", "p0"]
    assert table["contender"].tolist() == [True, False, False, False]
    assert table["value"].tolist() == [
        result.models[n].metrics[metric].value for n in table["model"]
    ]


def test_a_model_that_does_not_qualify_or_has_no_rival_has_no_rank():
    result = evaluate(**prompts([0.55, 0.95, 0.85]), require="recall>=0.7")

    assert places(result) == {"p0": None, "p1": (1, 1, 1), "p2": (2, 2, 2)}
    assert result.table("leaderboard")["rank"].tolist() == close([1, 2, np.nan])
    assert places(evaluate(**prompts([0.9]))) == {"p0": None}


def test_all_ranks_hold_at_once():
    accuracies = np.linspace(0.9, 0.7, 8)

    found = [places(evaluate(**prompts(accuracies, seed=seed))).values() for seed in range(60)]

    held = [all(low <= k <= high for k, (_, low, high) in enumerate(run, 1)) for run in found]
    exact = [all(value == k for k, (value, _, _) in enumerate(run, 1)) for run in found]
    assert np.mean(held) >= 0.93 > 0.5 > np.mean(exact)
    assert np.mean([high - low for run in found for _, low, high in run]) < 5


def test_twenty_prompts_fit_on_a_page_in_order():
    result = evaluate(**prompts(np.linspace(0.6, 0.9, 20)))

    lines = result.summary(full=True).splitlines()

    start = next(k for k, line in enumerate(lines) if "could be best" in line) + 1
    assert [line.split()[0] for line in lines[start : start + 20]] == [
        *result.table("leaderboard")["model"]
    ]
    assert len(lines) < 60


def pets(rows=300):
    random = np.random.default_rng(0)
    y = random.integers(0, 6, rows)
    p = np.exp(random.normal(np.eye(6)[y]))
    return y, p / p.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_top_k_accuracy_agrees_with_scikit_learn(k, interval):
    (y, p), w, name = pets(), np.arange(300) % 4 + 1, f"top_k_accuracy@{k}"

    result = evaluate(truth=y, probabilities=p, weights=w, metrics=name, interval=interval)

    found = result.models["probabilities"].metrics[name]
    assert found.value == close(top_k_accuracy_score(y, p, k=k, sample_weight=w))
    assert found.se == pytest.approx(
        np.sqrt(found.value * (1 - found.value) * (w @ w)) / w.sum(), rel=0.1
    )


def test_tied_classes_share_the_places_and_two_classes_are_refused():
    p = np.array([[0.4, 0.2, 0.2, 0.2]] * 4)
    names = ["top_k_accuracy@2", "top_k_accuracy@9"]

    (model,) = evaluate(truth=[0, 1, 2, 3], probabilities=p, metrics=names).models.values()

    assert [model.metrics[name].value for name in names] == close([0.5, 1])
    with refused("more than two classes"):
        evaluate(truth=[0, 1], scores=[0.2, 0.7], metrics=names[0])
    with refused(r"predict_proba.*\[:, 1\]"):
        evaluate(truth=[0, 1], scores=np.eye(2))


def test_an_average_over_classes_says_that_it_is_one():
    y, p = pets()
    checks = ["recall>=0.1", "accuracy>=0.1", "log_loss<=9"]

    text = repr(gate(truth=y, probabilities={"m": p}, candidate="m", require=checks))

    assert_mentions(text, "macro recall >= 0.1", "pass +accuracy", "pass +log_loss")
    assert_mentions(evaluate(truth=y, probabilities=p).verdict.text, "has macro roc_auc")
