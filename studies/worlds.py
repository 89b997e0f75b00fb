"""Populations to sample from, with their true metrics worked out from the definitions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

Array = NDArray[Any]
WEIGHTS = np.array([0.5, 1, 2.5, 10])
TIE = 0.5


def count_metrics(tp: Any, fp: Any, fn: Any, tn: Any) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        return {
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "fpr": fp / (fp + tn),
            "npv": tn / (tn + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        }


def areas(tpr: Array, fpr: Array, prevalence: float) -> dict[str, float]:
    """AUC and average precision of a curve that runs from (0, 0) to (1, 1)."""
    hits = prevalence * tpr[1:]
    precision = hits / np.maximum(hits + (1 - prevalence) * fpr[1:], 1e-300)
    return {
        "roc_auc": float(np.trapezoid(tpr, fpr)),
        "average_precision": float(precision @ np.diff(tpr)),
    }


@dataclass(frozen=True)
class World:
    """Negatives score N(0, 1), and positives higher. Rows are drawn at random from both classes."""

    auc: float
    positives: int
    """How many a sample has on average."""
    prevalence: float
    twist: str = ""
    """Any of: ties, wide and narrow (positives' deviation 2 and 0.5), weights, patients (5 rows of
    one class) and visits (10 rows of either). Rows of a cluster correlate by 0.5."""

    def __str__(self) -> str:
        twist = f", {self.twist}" if self.twist else ""
        return f"AUC {self.auc}, {self.positives:,} positives at {self.prevalence:.0%}{twist}"

    @property
    def rows(self) -> int:
        return round(self.positives / self.prevalence)

    @cached_property
    def deviation(self) -> float:
        return 2.0 if "wide" in self.twist else 0.5 if "narrow" in self.twist else 1.0

    @cached_property
    def shift(self) -> float:
        return float(ndtri(self.auc) * np.hypot(1, self.deviation))

    def rates(self, threshold: Any) -> tuple[Any, Any]:
        """The true recall and false-positive rate."""
        edge = np.ceil(threshold / TIE) * TIE if "ties" in self.twist else threshold
        return ndtr((self.shift - edge) / self.deviation), ndtr(-edge)

    def at(self, threshold: Any) -> dict[str, Any]:
        (tpr, fpr), p = self.rates(threshold), self.prevalence
        return count_metrics(p * tpr, (1 - p) * fpr, p * (1 - tpr), (1 - p) * (1 - fpr))

    def areas(self) -> dict[str, float]:
        return areas(*self.rates(np.linspace(25, -15, 400_001)), self.prevalence)

    def threshold(self, recall: float) -> float:
        return float(self.shift - self.deviation * ndtri(recall))

    def draw(self, random: np.random.Generator, runs: int = 1, models: int = 1) -> dict[str, Any]:
        """Arguments for `evaluate`: equally good models, correlated by 0.5, on `runs` samples."""
        size = 5 if "patients" in self.twist else 10 if "visits" in self.twist else 1
        cluster = np.arange(runs * self.rows) // size
        truth = random.random(len(cluster)) < self.prevalence
        truth = truth[cluster] if size == 5 else truth

        def noise() -> Array:
            own = random.normal(size=len(cluster))
            return own if size == 1 else (own + random.normal(size=len(own))[cluster]) / 2**0.5

        shared, scores = noise(), {}
        for k in range(models):
            z = (shared + noise()) / 2**0.5 if models > 1 else shared
            score = np.where(truth, self.shift + self.deviation * z, z)
            scores[f"m{k}"] = np.floor(score / TIE) * TIE if "ties" in self.twist else score
        return {
            "truth": truth,
            "scores": scores,
            "weights": random.choice(WEIGHTS, len(truth)) if "weights" in self.twist else None,
            "clusters": cluster if size > 1 else None,
        }


@dataclass(frozen=True)
class ThreeClasses:
    """Each class lifts its own logit by `shift`. The smallest has `positives` rows on average."""

    shift: float
    positives: int
    shares = (0.6, 0.3, 0.1)

    def __str__(self) -> str:
        return f"three classes, shift {self.shift}, smallest {self.positives:,}"

    @property
    def rows(self) -> int:
        return round(self.positives / self.shares[-1])

    def _sample(self, random: np.random.Generator, rows: int) -> tuple[Array, Array]:
        truth = random.choice(3, rows, p=self.shares)
        odds = np.exp(random.normal(size=(3, rows)) + self.shift * (np.arange(3)[:, None] == truth))
        return truth, odds / odds.sum(axis=0)

    def draw(self, random: np.random.Generator, runs: int) -> dict[str, Any]:
        truth, probabilities = self._sample(random, runs * self.rows)
        return {"truth": truth, "probabilities": {"m0": dict(enumerate(probabilities))}}

    def truth(self, rows: int = 4_000_000) -> dict[str, float]:
        """Macro averages and the whole matrix's MCC, from a very large sample."""
        truth, probabilities = self._sample(np.random.default_rng(1), rows)
        matrix = np.bincount(3 * truth + probabilities.argmax(axis=0)).reshape(3, 3) / rows
        tp, true, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        each = count_metrics(tp, said - tp, true - tp, 1 - true - said + tp)
        values = {name: float(each[name].mean()) for name in ("f1", "precision", "recall")}
        values["mcc"] = (tp.sum() - true @ said) / np.sqrt((1 - true @ true) * (1 - said @ said))
        curves = []
        for k in range(3):
            hit = np.append(False, (truth == k)[np.argsort(-probabilities[k])])
            tpr, fpr = hit.cumsum() / hit.sum(), ((~hit).cumsum() - 1) / (rows - hit.sum())
            curves.append(areas(tpr, fpr, true[k]))
        return values | {name: float(np.mean([c[name] for c in curves])) for name in curves[0]}
