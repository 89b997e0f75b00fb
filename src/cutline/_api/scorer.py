"""`cutline.scorer`."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline._api.evaluate import evaluate
from cutline._api.options import varies_by_row
from cutline._columns.labels import plain, positive_class
from cutline._errors import CutlineWarning, InputError, quoted, suggestion, warn
from cutline._metrics.metric import Metric, RiskMetric, ScoreMetric
from cutline._metrics.registry import resolve

_OPTIONS = "positive", "threshold", "optimize", "require", "guarantee", "level", "prevalence"
_OPTIONS_OF_COST = "cost_fp", "cost_fn"


def scorer(metric: str | Metric, **options: Any) -> "Scorer":
    """A scorer for scikit-learn's `scoring=`. Greater is better, so a loss is negated, and a
    metric with an ideal value gives minus its distance from that.

    The options are `average`, and `evaluate`'s `positive`, `threshold`, `optimize`, `require`,
    `guarantee`, `level`, `prevalence`, `cost_fp` and `cost_fn`. A metric of counts scores
    `predict`, unless one of those sets or chooses a threshold.

    >>> import cutline
    >>> class Model:
    ...     classes_ = [0, 1]
    ...     def decision_function(self, rows):
    ...         return rows
    >>> cutline.scorer("recall@specificity:0.9")(Model(), [0.1, 0.4, 0.3, 0.8], [0, 0, 1, 1])
    0.5
    """
    if (average := options.pop("average", None)) is not None:
        metric = f"{resolve(metric).name}_{average}"
    known = [*_OPTIONS, *_OPTIONS_OF_COST, "average"]
    for name in options.keys() - known:
        raise InputError(f"scorer has no option {quoted(name)}. {suggestion(name, known)}")
    if any(varies_by_row(options.get(name)) for name in _OPTIONS_OF_COST):
        raise InputError("A scorer sees only one fold's rows, so give each cost as one number.")
    found = resolve(metric)
    # A worker process has the built-in metrics, but knows a user's own only if it is sent along.
    return Scorer(
        metric if isinstance(metric, str) and _is_built_in(metric, found) else found, options
    )


def _is_built_in(name: str, found: Metric) -> bool:
    try:
        return resolve(name, own=False).name == found.name and found.formula.__module__.startswith(
            ("cutline.", "functools")
        )
    except InputError:
        return False


@dataclass(frozen=True)
class Scorer:
    metric: str | Metric
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric, options = resolve(self.metric), dict(self.options)
        cutting = options.keys() & {"threshold", "optimize", "require"}
        if cutting or isinstance(metric, ScoreMetric):
            options |= self._scores(estimator, X, isinstance(metric, RiskMetric), np.ndim(y) > 1)
        else:
            options["predictions"] = {"model": estimator.predict(X)}
        if "scores" in options and not cutting:
            options["threshold"] = 0  # Saves choosing one.
        if "require" in options and not isinstance(metric, ScoreMetric):
            options.setdefault("optimize", self.metric)
        truth = np.asarray(y) if np.ndim(y) > 1 else y
        with warnings.catch_warnings(action="ignore", category=CutlineWarning):
            result = evaluate(
                truth=truth,
                weights=sample_weight,
                metrics=self.metric,
                rank_by=self.metric,
                resamples=2,
                **options,
            )
        value = float(result.models["model"].metrics.get(metric.name, math.nan))
        for text in result.warnings if math.isnan(value) else ():
            warn(text)
        return float(metric.merit(value))

    def _scores(self, estimator: Any, rows: Any, risks: bool, several: bool) -> dict[str, Any]:
        probable = risks or hasattr(estimator, "predict_proba")
        scores = (estimator.predict_proba if probable else estimator.decision_function)(rows)
        if several:
            by_label = isinstance(scores, list)
            return {
                "scores": {
                    "model": np.column_stack([s[:, -1] for s in scores]) if by_label else scores
                }
            }
        classes, scores = [plain(each) for each in estimator.classes_], np.asarray(scores)
        if len(classes) > 2:
            if not probable:
                raise InputError("With many classes, a metric of scores needs predict_proba.")
            return {"probabilities": {"model": scores}, "labels": classes}
        positive = positive_class(plain(self.options.get("positive")), tuple(classes), "classes_")
        place = classes.index(positive)
        own = scores[:, place] if probable else scores if place else 0 - scores
        return {"scores": {"model": own}, "labels": classes}
