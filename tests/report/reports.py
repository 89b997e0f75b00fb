"""Results for the tests of the page and the plots: ordinary, hostile and awkward."""

from functools import cache

import numpy as np
from helpers import quiet

import cutline

HOSTILE = [
    "<script>window.ran=1</script>",
    "</script><img src=x onerror=ran=1>",
    "\"double\" 'single' &amp;",
    r"$x$ and $\nonsense$",
    "_leading",
    "[bold red]rich[/nothing]",
    "\x1b[31mred\x07",
    "模型甲",
]
SHOWN = [name.replace("\x1b", r"\x1b").replace("\x07", r"\x07") for name in HOSTILE]
LONG = "gradient_boosted_" * 12

_random = np.random.default_rng(0)
Y = (_random.random(400) < 0.3).astype(int)
NOISE = _random.normal(size=(9, 400))
A, B = 1 / (1 + np.exp(1 - 2 * Y - NOISE[0])), 1 / (1 + np.exp(1 - Y - NOISE[1]))
GUESS = (B > 0.5).astype(int)
WEIGHTS = _random.uniform(0.2, 3, 400)


def binary(**options):
    return {"truth": Y, "scores": {"a": A, "b": B}} | options


def classes(labels, rows=400, name="net", present=None):
    """Probabilities of these labels, of which only the first `present` have rows."""
    truth = np.arange(rows) % (present or len(labels))
    odds = np.exp(np.random.default_rng(1).normal(size=(rows, len(labels))))
    odds[np.arange(rows), truth] *= 5
    columns = dict(zip(labels, (odds / odds.sum(axis=1, keepdims=True)).T, strict=True))
    return {"truth": np.array(labels)[truth], "probabilities": {name: columns}}


ORDINARY = {
    "binary": binary(by={"site": np.arange(400) % 3}),
    "multiclass": classes(["cat", "dog", "fox"]),
    "labels only": {"truth": Y, "predictions": {"a": (A > 0.5).astype(int), "b": GUESS}},
}
NAMED = {
    "hostile models": binary(
        scores={name: Y + NOISE[k] for k, name in enumerate(HOSTILE)},
        by={HOSTILE[1]: HOSTILE * 50},
    ),
    "hostile classes": classes(HOSTILE, name=HOSTILE[0]),
    "long models": binary(
        scores={f"{LONG}1": A, f"{LONG}2": B}, by={LONG: [f"{LONG}x", "长" * 90] * 200}
    ),
    "long classes": classes([f"{LONG}{k}" for k in range(3)], name=LONG),
}
AWKWARD = {
    "only positives": binary(truth=np.ones(400, int)),
    "only negatives": binary(truth=np.zeros(400, int)),
    "infinite scores": binary(
        scores={
            "some": np.where(A > 0.8, np.inf, np.where(A < 0.1, -np.inf, A)),
            "all": np.where(GUESS, np.inf, -np.inf),
            "only": np.full(400, np.inf),
        }
    ),
    "constant scores": binary(scores={"zero": np.zeros(400), "seven": np.full(400, 7.0)}),
    "zero scores": binary(scores={"zero": np.zeros(400)}),
    "huge scores": binary(scores={"wide": (2 * A - 1) * 1.7e308, "top": np.full(400, 1.7e308)}),
    "tiny scores": binary(scores={"tiny": A * 1e-320}),
    "long integers": binary(scores={"a": 2**62 + (1000 * A).astype(np.int64)}),
    "float32": binary(scores={"a": A.astype(np.float32)}),
    "long double": binary(scores={"a": A.astype(np.longdouble) / 3}),
    "given thresholds": binary(threshold={"a": 0.123, "b": 5}),
    "all infeasible": binary(require=["recall>=0.999", "precision>=0.999"]),
    "one model": binary(scores={"a": A}),
    "9 models": binary(scores={f"m{k}": Y + NOISE[k] for k in range(9)}),
    "scores and labels": binary(predictions={"rules": GUESS}),
    "weighted": binary(weights=WEIGHTS, clusters=np.arange(400) // 4, prevalence=0.01),
    "1,000 slices": {
        "truth": np.tile(Y, 5),
        "scores": {"a": np.tile(A, 5)},
        "by": {"shop": np.arange(2000) // 2},
    },
    "500 classes": classes([f"c{k}" for k in range(500)], 1000) | {"metrics": ["f1"]},
    "a class with no rows": classes(list("abcd"), present=3),
}
CASES = ORDINARY | NAMED | AWKWARD


@cache
def result_of(case):
    with quiet():
        return cutline.evaluate(**CASES[case], resamples=20)


def each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


def sweep(models, slices=0, rows=6000):
    """Models whose names differ only in the middle, and which all fail at site 33."""
    random = np.random.default_rng(0)
    y, site = random.random(rows) < 0.2, random.integers(max(slices, 1), size=rows)
    scores = {
        f"xgboost_depth6_lr0.{k + 5:02}_features_v2_2026-03-01": 1
        / (1 + np.exp(1.5 - (1.6 - k / models) * y * (site != 33) - random.normal(size=rows)))
        for k in range(models)
    }
    by = {"site": np.char.mod("site%02d", site)} if slices else None
    return {"truth": y, "scores": scores, "by": by, "resamples": 20}
