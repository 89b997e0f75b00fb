"""Which metric a name stands for, and what an average makes of an undefined class."""

import numpy as np
import pytest
from helpers import close, quiet, refused
from sklearn.metrics import precision_score

import cutline


@pytest.mark.parametrize("name", ["lift", "F1", "f2", "ppv", "reviewed"])
def test_a_users_metric_cannot_take_a_built_in_name(name):
    def formula(tp, fp, fn, tn):
        return tp / 100

    formula.__name__ = name

    with refused(f"{name} is a built-in metric"):
        cutline.metric(direction="maximize", bounds=(0, 1))(formula)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_a_class_that_is_never_predicted_counts_as_zero(average):
    random = np.random.default_rng(0)
    truth = random.integers(5, size=1000)
    models = {
        "shy": np.where(truth < 3, truth, 0),
        "fair": np.where(random.random(1000) < 0.65, truth, random.integers(5, size=1000)),
    }
    name = f"precision_{average}"

    with quiet():
        result = cutline.evaluate(truth=truth, predictions=models, rank_by=name)
        alone = cutline.Confusion.from_labels(truth, models["shy"]).metric(name)
        tagged = cutline.evaluate(
            truth=np.eye(5)[truth], predictions={"shy": np.eye(5)[models["shy"]]}, metrics=name
        )

    expected = precision_score(truth, models["shy"], average=average, zero_division=0)
    shy = result.models["shy"].metrics[name]
    assert [shy.value, alone, tagged.models["shy"].metrics[name].value] == close([expected] * 3)
    assert shy.low < shy.value < shy.high < shy.value + 0.05
    assert result.verdict.contenders == ("fair",) == (result.decision.model,)


def test_a_label_that_no_row_has_is_still_left_out():
    truth, said = np.array([[1, 0], [0, 0]] * 5), np.array([[1, 0], [0, 0]] * 5)

    with quiet():
        result = cutline.evaluate(truth=truth, predictions={"m": said})

    assert [result.models["m"].metrics[name].value for name in ("precision", "recall")] == [1, 1]
