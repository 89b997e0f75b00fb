"""Means over rows and over classes."""

from typing import Any

import numpy as np

from cutline._types import Array


def share(part: Any, whole: Any) -> float:
    """A weighted mean from its two sums. Negative weights can cancel the second."""
    if whole == 0:
        raise ZeroDivisionError("The weights add up to 0, so there is no mean. Check their signs.")
    return float(part / whole)


def mean(values: Array, weights: Array | None, normalize: bool = True) -> float:
    """The weighted mean or, without `normalize`, the weighted sum."""
    if weights is None:
        return float(values.mean() if normalize else values.sum())
    total = (values * weights).sum()
    return share(total, weights.sum()) if normalize else float(total)


def mean_of_defined(values: Array, weights: Array | None) -> float:
    """The mean of the values that are not NaN. Weights that add up to 0 are ignored."""
    if (undefined := np.isnan(values)).any():
        values, weights = values[~undefined], None if weights is None else weights[~undefined]
    if not len(values):
        return np.nan
    return mean(values, weights if weights is not None and weights.sum() else None)
