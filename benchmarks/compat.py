"""`cutline.metrics` against scikit-learn, and against other libraries that have the function.

Each library gets its own kind of array, made beforehand, and keeps its default input checks.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import rapidstats.metrics as rapidstats
import scors
from sklearn import metrics as sklearn

from benchmarks._data import LARGE, labels_and_scores
from benchmarks._harness import Peer, Row, faster, job, race
from cutline import metrics

SMALL, MILLION = 1_000, 1_000_000
SIZES = SMALL, MILLION, LARGE
Calls = dict[str, Callable[[], Any]]


def targets(name: str, *ratios: float) -> Callable[[Callable[..., list[Row]]], Any]:
    """Register a job at each size that has a target. It is passed the rows and that target."""

    def register(function: Callable[..., list[Row]]) -> Any:
        for rows, ratio in zip(SIZES, ratios, strict=False):
            job(f"metrics.{name}, {rows:,} rows")(partial(function, rows, ratio))
        return function

    return register


def contest(name: str, ratio: float, others: Calls, *arrays: Any, **options: Any) -> list[Row]:
    """Race one function. Only scikit-learn must agree: the others round or return otherwise."""
    ours, reference = (partial(getattr(m, name), *arrays, **options) for m in (metrics, sklearn))
    value, expected = ours(), reference()
    for mine, theirs in zip(
        *(v if isinstance(v, tuple) else [v] for v in (value, expected)), strict=True
    ):
        np.testing.assert_allclose(mine, theirs, rtol=1e-9)
    del value, expected
    peers = [
        Peer(peer, call, faster(ratio if peer == "scikit-learn" else 1), same_value=False)
        for peer, call in {"scikit-learn": reference, **others}.items()
    ]
    return race(ours, *peers, rounds={SMALL: 5, MILLION: 3, LARGE: 2}[len(arrays[0])])


def torchmetrics(name: str, y_true: Any, other: Any, **options: Any) -> Calls:
    """Optional, as it needs PyTorch, a very large download: `make engines` installs it."""
    if find_spec("torchmetrics") is None:
        print("torchmetrics is not installed, so its row is left out.", file=sys.stderr)
        return {}
    import torch
    from torchmetrics.functional import classification

    tensors = torch.from_numpy(other), torch.from_numpy(y_true)
    return {"torchmetrics": partial(getattr(classification, name), *tensors, **options)}


def predictions(rows: int, classes: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    y_true, guess = rng.integers(0, classes, (2, rows))
    return y_true, np.where(rng.random(rows) < 0.7, y_true, guess)


@targets("roc_auc_score", 30, 20, 25)
def roc_auc(rows: int, ratio: float) -> list[Row]:
    y, s = labels_and_scores(rows)
    others = {
        "scors": partial(scors.roc_auc, y, s),
        "rapidstats": partial(rapidstats.roc_auc, y, s),
    }
    return contest("roc_auc_score", ratio, others | torchmetrics("binary_auroc", y, s), y, s)


@targets("average_precision_score", 20, 15, 15)
def average_precision(rows: int, ratio: float) -> list[Row]:
    y, s = labels_and_scores(rows)
    others = {
        "scors": partial(scors.average_precision, y, s),
        "rapidstats": partial(rapidstats.average_precision, y, s),
        **torchmetrics("binary_average_precision", y, s),
    }
    return contest("average_precision_score", ratio, others, y, s)


def curve(name: str, torch_name: str, rows: int, ratio: float) -> list[Row]:
    y, s = labels_and_scores(rows)
    return contest(name, ratio, torchmetrics(torch_name, y, s), y, s)


targets("roc_curve", 8, 8, 10)(partial(curve, "roc_curve", "binary_roc"))
targets("precision_recall_curve", 8, 8, 10)(
    partial(curve, "precision_recall_curve", "binary_precision_recall_curve")
)


def from_labels(name: str, classes: int, rows: int, ratio: float) -> list[Row]:
    y, p = predictions(rows, classes)
    if classes == 2:
        # rapidstats has one function, which returns the counts and every metric of them.
        others = {"rapidstats": partial(rapidstats.confusion_matrix, y, p)}
        return contest(name, ratio, others | torchmetrics(f"binary_{name}", y, p), y, p)
    options = {"average": "macro"} if name == "f1_score" else {}
    others = torchmetrics(f"multiclass_{name}", y, p, num_classes=classes, **options)
    return contest(name, ratio, others, y, p, **options)


for _name in ("f1_score", "confusion_matrix"):
    for _classes in (2, 100):
        targets(f"{_name}, {_classes} classes", 15, 15, 15)(partial(from_labels, _name, _classes))


@targets("roc_auc_score, weights", 20, 5, 5)
def weighted_roc_auc(rows: int, ratio: float) -> list[Row]:
    y, s = labels_and_scores(rows)
    w = np.random.default_rng(1).uniform(0.5, 2, rows)
    others = {
        "scors": partial(scors.roc_auc, y, s, weights=w),
        "rapidstats": partial(rapidstats.roc_auc, y, s, w),
    }
    return contest("roc_auc_score", ratio, others, y, s, sample_weight=w)


@targets("average_precision_score, weights", 10)
def weighted_average_precision(rows: int, ratio: float) -> list[Row]:
    y, s = labels_and_scores(rows)
    w = np.random.default_rng(1).uniform(0.5, 2, rows)
    others = {"scors": partial(scors.average_precision, y, s, weights=w)}
    return contest("average_precision_score", ratio, others, y, s, sample_weight=w)


@targets("roc_auc_score, 10 classes", 20, 12)
def one_vs_rest(rows: int, ratio: float) -> list[Row]:
    rng = np.random.default_rng(0)
    y, s = rng.integers(0, 10, rows), rng.random((rows, 10))
    s[np.arange(rows), y] += 0.3
    s /= s.sum(axis=1, keepdims=True)
    others = torchmetrics("multiclass_auroc", y, s, num_classes=10)
    return contest("roc_auc_score", ratio, others, y, s, multi_class="ovr")


@targets("f1_score, strings", 10, 10)
def string_labels(rows: int, ratio: float) -> list[Row]:
    y, p = (np.array(["ham", "spam"])[codes] for codes in predictions(rows, 2))
    return contest("f1_score", ratio, {}, y, p, pos_label="spam")


def awkward_scores(shape: str, rows: int) -> list[Row]:
    y, s = labels_and_scores(rows, 0.001 if shape == "0.1% positive" else 0.3)
    if shape == "float32":
        s = s.astype(np.float32)
    elif shape == "tied":
        s = s.round(1)
    elif shape == "sorted":
        y, s = y[s.argsort()], np.sort(s)
    names = "roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve"
    found = {name: contest(name, 1, {}, y, s)[0] for name in names}
    return [replace(row, against=f"scikit-learn {name}") for name, row in found.items()]


for _shape in ("float32", "tied", "sorted", "0.1% positive"):
    job(f"metrics, {_shape}", sizes=[MILLION])(partial(awkward_scores, _shape))
