"""Where estimates gather, by group of rows and by model or pair, on their way into records."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._decision.results import Comparison, Estimate, Frozen, ModelResult
from cutline._inference.intervals import Measured, holm
from cutline._inference.sample import Sample

Key = tuple[Any, ...]
"""One model's name, or a pair's two."""


class Part(NamedTuple):
    """What was found on one group of rows: all of them, or a slice."""

    sample: Sample
    models: Frozen[str, ModelResult]
    comparisons: tuple[Comparison, ...]
    notes: list[tuple[str, str]]
    """Warnings, each with the model that it is about."""
    hull: Sequence[tuple[str, float, float]] = ()
    """For all the rows: the winner between each two slopes of the ROC plane."""


class Board:
    """`board[group, key]` is the estimates by metric, in the order in which they were posted."""

    def __init__(self, binned: bool) -> None:
        self._binned = binned
        self._estimates: dict[tuple[int, Key], dict[str, Estimate]] = defaultdict(dict)

    def __getitem__(self, where: tuple[int, Key]) -> Frozen[str, Estimate]:
        return Frozen(self._estimates[where])

    def post(
        self, metric: str, keys: Sequence[Key], measured: Measured, chosen: Collection[str] = ()
    ) -> None:
        """Add estimates of shape (groups, keys). `chosen` names the models that are in sample."""
        arrays = [np.atleast_2d(array) for array in measured.arrays()]
        paired = len(keys[0]) == 2
        columns = [
            array.T.tolist() for array in (*arrays, holm(arrays[-2]) if paired else arrays[0])
        ]
        for k, key in enumerate(keys):
            in_sample = any(name in chosen for name in key) or None
            for group, row in enumerate(zip(*(column[k] for column in columns), strict=True)):
                value, se, low, high, method, p, bound, adjusted = row
                self._estimates[group, key][metric] = Estimate(
                    value=value,
                    se=se,
                    low=low,
                    high=high,
                    method=method,
                    error_bound=bound if self._binned else None,
                    in_sample=in_sample,
                    p=p if paired else None,
                    p_adjusted=adjusted if paired else None,
                )


def lacking_intervals(metrics: Frozen[str, Estimate], sample: Sample) -> list[str]:
    """The warning for values that have no interval, if any."""
    names = [n for n, e in metrics.items() if math.isnan(e.low) and not math.isnan(e.value)]
    units = "rows" if sample.cluster is None else "clusters"
    reason = f"it takes at least two {units} of each class involved"
    return [f"There is no interval for {', '.join(names)}: {reason}."] if names else []
