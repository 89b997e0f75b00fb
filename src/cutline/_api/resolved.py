"""The options as they were resolved, for the JSON. It gets forwarded, so it is given no data."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline._columns.labels import plain
from cutline._data.columns import as_list
from cutline._data.rows import Rows
from cutline._data.spec import EvaluateSpec, Spec
from cutline._metrics.metric import Metric
from cutline._policy.plan import Plan
from cutline._records import Frozen

ARRAY = "an array"
# These say how a file is written, and never change a result.
_LEFT_OUT = "data", "sheet", "encoding", "header", "pair_by_order", "id", "decision"
_SETTINGS = "threshold", "labels", "recode", "runs", "reference", "margins", "max_gap", "min_ratio"
_LISTS = "where", "metrics", "require", "abstain", "rule_out", "rule_in", "lower_is_positive"
_COLUMN_LISTS = {"scores", "predictions", "correct", "by", "search", "strata", "judge"}


def resolved(options: Spec, data: Rows, plan: Plan, chose: bool) -> Frozen[str, Any]:
    """Any that is None is left out. `chose` says whether a threshold was chosen."""
    given = vars(options) | options.costs | dict(data.implied)
    if data.clustered_by_id:
        given["clusters"] = options.id
    given["cross_validated"] = plan.cross_validated or None
    if not options.priced:
        given["cost_review"] = None
    # Only beside data can a list hold the names of columns. Any other is itself a column.
    naming = {"probabilities"}
    if options.data is not None:
        naming |= {*_COLUMN_LISTS, "truth"} if data.truth.ndim > 1 else _COLUMN_LISTS
    found = {}
    for name, value in given.items():
        if value is None or name in _LEFT_OUT:
            continue
        if name in _SETTINGS or name in _LISTS:
            found[name] = _setting(as_list(value) if name in _LISTS else value)
        else:
            found[name] = _columns(value, name in naming)
    if isinstance(options, EvaluateSpec):
        found["metrics"] = tuple(each.name for each in plan.metrics)
        found["rank_by"] = plan.rank_by.name
        if chose and plan.objective is not None and not options.reviews:
            found.setdefault("optimize", plan.objective.name)
    found |= {k: float(found[k]) for k in options.costs if isinstance(found.get(k), int)}
    if data.positive is not None:
        found["positive"] = data.positive
    return Frozen(found)


def _setting(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Frozen(
            ("others" if k is None else _setting(k), _setting(v)) for k, v in value.items()
        )
    if isinstance(value, Metric):
        return value.name
    if isinstance(value, list | tuple | range) or np.ndim(value):
        return tuple(map(_setting, value))
    return float(value) if isinstance(value, float) else plain(value)


def _columns(value: Any, listed: bool) -> Any:
    if isinstance(value, Mapping):
        return Frozen((str(name), _columns(each, False)) for name, each in value.items())
    if listed and all(map(np.isscalar, as_list(value))):
        return _setting(as_list(value))
    return _setting(value) if np.isscalar(value) or isinstance(value, Metric) else ARRAY


def file_names(data: Any) -> list[str]:
    return [os.path.basename(each) for each in as_list(data) if isinstance(each, str | os.PathLike)]
