"""No result depends on the order of the models or the rows, or on the threads."""

from itertools import permutations

import numpy as np
import pytest
from helpers import alike, leaves

from cutline import evaluate
from cutline._data.streaming import chunks

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


@pytest.mark.parametrize("options", [{"rank_by": "f1"}, {"threshold": 1, "rank_by": "recall"}, {}])
def test_the_order_of_the_models_changes_nothing(options):
    random, y = np.random.default_rng(0), np.arange(80) % 2
    scores = {name: random.normal(y).round() for name in "ab"}
    # It ties with `a` in every value, though not on the same rows.
    scores["c"] = np.roll(scores["a"], 2)

    first, *rest = (
        evaluate(truth=y, scores={name: scores[name] for name in order}, resamples=50, **options)
        for order in permutations(scores)
    )

    def kept(result):
        found = result.to_dict()
        del found["verdict"]["text"]
        return leaves([found["verdict"], found["models"]])

    for other in rest:
        assert kept(other) == alike(kept(first))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("chunk", [700, 10**6])
def test_under_bins_the_order_of_the_rows_changes_nothing(monkeypatch, chunk, weighted):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk)
    random = np.random.default_rng(0)
    y = random.random(9000) < 0.3
    a, b = random.normal(y, size=(2, 9000))
    # Ties of every size, around the share at which one gets a bin of its own.
    a = np.where(random.random(9000) < 0.6, random.geometric(0.08, 9000) / 10, a)
    rows = {
        "y": y,
        "a": a,
        "b": b,
        "w": random.integers(1, 9, 9000) / 4,
        "site": np.arange(9000) % 2,
    }
    options = {"truth": "y", "scores": ["a", "b"], "by": "site", "bins": 64, "resamples": 50}
    options["weights"] = "w" if weighted else None

    first, *rest = (
        leaves(
            evaluate({name: column[order] for name, column in rows.items()}, **options).to_dict()
        )
        for order in (np.arange(9000), random.permutation(9000), a.argsort())
    )

    assert first["models", "a", "metrics", "roc_auc", "error_bound"] > 0
    assert rest == [alike(first)] * 2
