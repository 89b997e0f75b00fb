"""From a name, or a user's formula, to a metric."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cutline._columns.numbers import as_number
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._metrics import areas, formulas, points, risks
from cutline._metrics.formulas import ALIASES, METRICS
from cutline._metrics.metric import CountMetric, Direction, Metric, OrdinalKappa, RowMetric

__all__ = ["METRICS", "built_in", "metric", "resolve"]

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_AVERAGES = "macro", "micro", "weighted", "ovo"
_USERS: dict[str, Metric] = {}
# By spelling alone, these would suggest a wrong metric, or none.
_OTHER_NAMES = {
    "recall": ("sens", "truepositiverate", "hitrate"),
    "specificity": ("spec", "truenegativerate", "selectivity"),
    "precision": ("positivepredictivevalue",),
    "npv": ("negativepredictivevalue",),
    "fpr": ("falsepositiverate", "fallout"),
    "fnr": ("falsenegativerate", "missrate"),
    "flagged": ("selectionrate", "positiverate", "detectionprevalence"),
    "kappa_quadratic": ("qwk", "quadratickappa", "weightedkappa"),
    "lr_pos": ("lr", "plr", "lrpositive", "positivelikelihoodratio"),
    "lr_neg": ("nlr", "lrnegative", "negativelikelihoodratio"),
    "odds_ratio": ("dor", "or", "diagnosticoddsratio"),
    "oe_ratio": ("oe", "observedexpected"),
    "calibration_slope": ("slope",),
    "calibration_intercept": ("intercept", "citl", "calibrationinthelarge"),
    "net_benefit@0.1": ("netbenefit", "nb"),
    "roc_auc": ("auc", "auroc", "aucroc", "cstatistic"),
    "average_precision": ("ap", "prauc", "auprc", "aupr", "aucpr"),
}
_FAIRNESS = {
    "(demographic|statistical)parity|disparateimpact": ["flagged"],
    "equali[sz]edodds": ["recall", "fpr"],
    "equalopportunity": ["recall"],
}


def metric(
    *, direction: Direction, bounds: tuple[float, float]
) -> Callable[[Callable[..., Any]], Metric]:
    """Turn a formula over `tp, fp, fn, tn` into a metric that is accepted wherever a name is.

    `direction` is "maximize" or "minimize", and `bounds` is the lowest and highest value. The
    formula gets NumPy arrays of any shape, and must work on them elementwise. The function's
    name works too, as in `require="markedness>=0.5"`, and so it cannot be a built-in metric's.

    >>> import cutline
    >>> @cutline.metric(direction="maximize", bounds=(-1, 1))
    ... def markedness(tp, fp, fn, tn):
    ...     return tp / (tp + fp) + tn / (tn + fn) - 1
    >>> cutline.Confusion.from_counts(tp=3, fp=1, fn=1, tn=3).metric(markedness)
    0.5
    """
    if direction not in ("maximize", "minimize"):
        raise InputError(f"direction is {quoted(direction)}. Use 'maximize' or 'minimize'.")
    ends = [float(as_number(end, "Each of bounds")) for end in np.ravel(bounds)]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(f"bounds is {quoted(bounds)}. Give the lowest and the highest value.")

    def wrap(formula: Callable[..., Any]) -> Metric:
        name = getattr(formula, "__name__", "formula")
        if built_in(name.lower(), 1, 1) is not None:
            raise InputError(f"{name} is a built-in metric. Give your function another name.")
        made = CountMetric(name, formula, direction, (ends[0], ends[1]))
        problem = f"{name} must take arrays tp, fp, fn, tn and work elementwise, as np.where does"
        try:
            shape = np.shape(made(*np.arange(1.0, 25.0).reshape(4, 2, 3)))
        except (TypeError, ValueError) as error:
            raise InputError(f"{problem}: {error}") from error
        if shape != (2, 3):
            raise InputError(f"{problem}, but it changed their shape.")
        _USERS[name] = made
        return made

    return wrap


def resolve(name: str | Metric, cost_fp: float = 1.0, cost_fn: float = 1.0) -> Metric:
    """The metric that a name such as `f2`, `partial_auc@0.1` or `recall_weighted` stands for."""
    if isinstance(name, Metric):
        return name
    if not isinstance(name, str):
        raise InputError(
            f"{quoted(name)} is not a metric. Give a name, or wrap a formula with cutline.metric."
        )
    if (found := _USERS.get(name) or built_in(name.strip().lower(), cost_fp, cost_fn)) is not None:
        return found
    base, _, average = name.strip().rpartition("_")
    found = _USERS.get(base) or built_in(base.lower(), cost_fp, cost_fn)
    if found is not None and average in _AVERAGES:
        return _averaged(found, average)
    if match := re.fullmatch(r"([^@]+)@([^:]*):(.*)", name.strip()):
        return _at_limit(resolve(match[1], cost_fp, cost_fn), match[2].lower(), match[3])
    letters = re.sub(r"[\W_]", "", name.lower().replace("lr-", "nlr"))
    for ours, others in _OTHER_NAMES.items():
        if letters in others:
            raise InputError(f"There is no metric {quoted(name)}. Use {ours!r}.")
    for idea, metrics in _FAIRNESS.items():
        if re.match(idea, letters):
            limit = (
                ("min_ratio", 0.8) if letters.endswith(("ratio", "impact")) else ("max_gap", 0.05)
            )
            raise InputError(
                f"{quoted(name)} compares groups, which the gate does. Name their column in "
                f"{option('by')}, and pass {option(limit[0], dict.fromkeys(metrics, limit[1]))}."
            )
    known = [*METRICS, *ALIASES, "f2", "f0.5", "partial_auc@0.1", "top_k_accuracy@5", *_USERS]
    known += ["net_benefit@0.1", "recall@specificity:0.9", "precision@top:100"]
    raise InputError(f"There is no metric {quoted(name)}. {suggestion(name, known)}")


def _at_limit(measured: Metric, held: str, number: str) -> Metric:
    number, _, average = number.partition("_")
    name = f"{measured.name}@{held}:{number}"
    if not isinstance(measured, CountMetric) or measured.average:
        raise InputError(f"In {quoted(name)}, put a plain metric of counts before the @.")
    if (limit := points.LIMITS.get(held)) is None:
        raise InputError(f"In {quoted(name)}, put one of {listing(points.LIMITS, 10)} after the @.")
    if not re.fullmatch(r"[1-9]\d{0,14}" if limit.counted else _NUMBER, number) or (
        float(number) > 1 and not limit.counted
    ):
        wanted = "a number of rows, such as 100" if limit.counted else "a share: 0.9 for 90%"
        raise InputError(f"In {quoted(name)}, the limit must be {wanted}.")
    found = points.at_limit(name, measured, limit, float(number))
    return _averaged(found, average) if average else found


def _averaged(metric: Metric, average: str) -> Metric:
    if isinstance(metric, OrdinalKappa) or (metric is formulas.kappa and average == "weighted"):
        raise InputError(
            f"{metric.name}_{average} would be an average over the classes, and is neither of "
            "Cohen's weighted kappas. For those, use 'kappa_linear' or 'kappa_quadratic'."
        )
    known = average in _AVERAGES and (average != "ovo" or metric is areas.roc_auc)
    if (isinstance(metric, RowMetric) and average != "macro") or not known:
        raise InputError(f"{metric.name} has no {average} average. Use {metric.name!r} itself.")
    return replace(metric, name=f"{metric.name}_{average}", average=average)


def built_in(name: str, cost_fp: float, cost_fn: float) -> Metric | None:
    if name == "cost":
        costs = {"cost_fp": cost_fp, "cost_fn": cost_fn}
        for key, value in costs.items():
            if not 0 <= as_number(value, key) < math.inf:
                raise InputError(f"{key} is {value}, but a cost is a finite number, 0 or more.")
        formula = partial(formulas.cost.formula, **costs)
        return replace(formulas.cost, formula=formula, bounds=(0.0, max(costs.values()) or 1.0))
    if name == formulas.reviewed.name:
        return formulas.reviewed
    if name in METRICS or name in ALIASES:
        return METRICS.get(name) or ALIASES[name]
    if match := re.fullmatch(f"net_benefit@{_NUMBER}", name):
        if not 0 < float(match[1]) < 1:
            raise InputError(f"In {name!r}, the risk must be between 0 and 1. Write 0.1 for 10%.")
        return risks.net_benefit(name, float(match[1]))
    if (match := re.fullmatch(f"f{_NUMBER}", name)) and float(match[1]) > 0:
        formula = partial(formulas.f1.formula, beta=float(match[1]))
        return replace(formulas.f1, name=name, formula=formula)
    if match := re.fullmatch(f"partial_auc@{_NUMBER}", name):
        if not 0 < float(match[1]) <= 1:
            raise InputError(f"In {name!r}, the false-positive rate must be over 0 and at most 1.")
        return areas.partial_auc(name, float(match[1]))
    if match := re.fullmatch(r"top_k_accuracy@([1-9]\d{0,8})", name):
        return areas.top_k_accuracy(name, int(match[1]))
    return None
