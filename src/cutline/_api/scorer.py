"""`cutline.scorer`."""

import math
import warnings
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cutline._api.evaluate import evaluate
from cutline._columns.labels import in_order, plain, positive_class
from cutline._errors import CutlineWarning, InputError, quoted, suggestion, warn
from cutline._metrics import areas
from cutline._metrics.metric import CountMetric, Metric, RiskMetric, ScoreMetric
from cutline._metrics.registry import resolve
from cutline._types import Array, Label

_OF_THRESHOLD = "threshold", "optimize", "require"
_OF_COST = "cost_fp", "cost_fn"
_OPTIONS = "average", "positive", *_OF_THRESHOLD, "guarantee", "level", "prevalence", *_OF_COST


def scorer(metric: str | Metric, **options: Any) -> "Scorer":
    """A scorer for scikit-learn's `scoring=`. Greater is better, so a loss is negated.

    The options are `average`, and `evaluate`'s `positive`, `threshold`, `optimize`, `require`,
    `guarantee`, `level`, `prevalence`, `cost_fp` and `cost_fn`.

    >>> import cutline
    >>> from sklearn.svm import LinearSVC
    >>> X, y = [[1], [4], [3], [8]], [0, 0, 1, 1]
    >>> cutline.scorer("recall@specificity:0.9")(LinearSVC().fit(X, y), X, y)
    0.5
    """
    for name in options.keys() - _OPTIONS:
        raise InputError(f"scorer has no option {quoted(name)}. {suggestion(name, _OPTIONS)}")
    options = {name: value for name, value in options.items() if value is not None}
    if "average" in options:
        metric = f"{resolve(metric).name}_{options.pop('average')}"
    costs = [options.get(name, 1) for name in _OF_COST]
    if any(isinstance(cost, str) or np.ndim(cost) for cost in costs):
        raise InputError("A scorer sees only one fold's rows, so give each cost as one number.")
    # In `mine@recall:0.9`, the user's part is before the @.
    base = metric.partition("@")[0] if isinstance(metric, str) and ":" in metric else metric
    built_in = resolve(base).formula.__module__.startswith(("cutline.", "functools"))
    # A worker process has the built-in metrics, but knows a user's own only if it is sent along.
    return Scorer(metric if built_in else resolve(metric), options)


class Scorer:
    """Stands in for one of `make_scorer`'s scorers, which is made anew for each fitted model.

    A function given to `make_scorer` once would never see the model's classes, and could not tell
    two classes from a fold that lacks the third.
    """

    def __init__(self, metric: str | Metric, options: dict[str, Any]):
        self._metric = metric
        self._options = options
        self._sets_threshold = any(name in options for name in _OF_THRESHOLD)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import make_scorer

        truth = np.asarray(y)
        if truth.shape[1:] == (1,):
            truth = truth[:, 0]
        labels: tuple[Label, ...] = ()
        if truth.ndim == 1:
            labels = tuple(map(plain, getattr(estimator, "classes_", ())))

        metric = resolve(self._metric)
        # Where only the order matters, probabilities that round to 0 or 1 lose some of it.
        argument, methods = "scores", ["decision_function", "predict_proba"]
        if not (self._sets_threshold or isinstance(metric, ScoreMetric)):
            argument, methods = "predictions", ["predict"]
            if labels:
                # The model may have been fitted on a fold that lacks a class.
                labels = in_order([*labels, *map(plain, set(truth.tolist()))])
        elif len(labels) > 2:
            if not hasattr(estimator, "predict_proba"):
                raise InputError("With many classes, a metric of scores needs predict_proba.")
            argument, methods = "probabilities", ["predict_proba"]
        elif isinstance(metric, RiskMetric):
            methods = ["predict_proba"]
        elif "threshold" in self._options and not isinstance(metric, ScoreMetric):
            methods = ["predict_proba", "decision_function"]
        merit = partial(self._merit, argument, labels)
        made = make_scorer(merit, response_method=methods, pos_label=self._positive(labels))
        return float(made(estimator, X, truth, sample_weight=sample_weight))

    def _positive(self, labels: tuple[Label, ...]) -> Label | None:
        stated: Label | None = plain(self._options.get("positive"))
        if len(labels) != 2:
            return stated
        metric = resolve(self._metric)
        symmetric = metric in (areas.roc_auc, areas.brier, areas.log_loss)
        if isinstance(metric, CountMetric):
            symmetric = bool(metric.average or metric.whole)
        # An option such as a threshold or a prevalence is about one of the classes.
        if symmetric and not self._options:
            return labels[-1]
        return positive_class(stated, labels, "classes_")

    def _merit(
        self,
        argument: str,
        labels: tuple[Label, ...],
        y_true: ArrayLike,
        output: ArrayLike,
        pos_label: Label | None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The score of a model's output, which `evaluate` takes as this argument."""
        metric = resolve(self._metric)
        options: dict[str, Any] = dict(self._options, positive=pos_label)
        options[argument] = {"model": output}
        if argument == "scores" and not self._sets_threshold:
            options["threshold"] = 0  # Saves choosing one.
        if "require" in options and not isinstance(metric, ScoreMetric):
            options.setdefault("optimize", self._metric)
        options |= {"metrics": self._metric, "rank_by": self._metric, "resamples": 2}
        with warnings.catch_warnings(action="ignore", category=CutlineWarning):
            result = evaluate(truth=y_true, labels=labels or None, weights=sample_weight, **options)
        value = float(result.models["model"].metrics.get(metric.name, math.nan))
        if math.isnan(value):
            for text in result.warnings:
                warn(text)
        return float(metric.merit(value))

    def _tuned(self, y_true: Array, y_pred: Array, sample_weight: Any = None, **_: Any) -> float:
        """What `TunedThresholdClassifierCV` calls with the labels that each threshold gives."""
        if self._sets_threshold:
            raise InputError(
                "TunedThresholdClassifierCV chooses the threshold itself. Give it a scorer without "
                "threshold, optimize and require."
            )
        metric = resolve(self._metric)
        labels = in_order(map(plain, np.union1d(y_true, y_pred)))
        positive = self._positive(labels)
        argument = "predictions"
        if isinstance(metric, ScoreMetric):
            argument, y_pred = "scores", y_pred == (labels[-1] if positive is None else positive)
        with warnings.catch_warnings(action="ignore", category=CutlineWarning):
            value = self._merit(argument, labels, y_true, y_pred, positive, sample_weight)
        # Its search would take a NaN for the highest score.
        return min(map(metric.merit, metric.bounds)) if math.isnan(value) else value

    @cached_property
    def _unfitted(self) -> Any:
        """Holds the request for weights, and all else that scikit-learn asks of a scorer."""
        from sklearn.metrics import make_scorer

        return make_scorer(self._tuned, pos_label=self._options.get("positive"))

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """With metadata routing, say whether `sample_weight` is wanted."""
        self._unfitted.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        # Copying and unpickling look for special methods before there is any state.
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._unfitted, name)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"cutline.scorer({self._metric!r}{options})"
