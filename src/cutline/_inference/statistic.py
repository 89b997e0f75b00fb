"""What the rows say about some claims, in a form that no longer needs the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from cutline._inference.bootstrap import deviation
from cutline._inference.combined import Combined
from cutline._inference.contrast import Contrast
from cutline._inference.distributions import percentile_ends
from cutline._inference.moments import Moments
from cutline._inference.tables import Tables
from cutline._types import Array

T = TypeVar("T")


class Percentiles(NamedTuple):
    """What is kept of a bootstrap."""

    se: Array
    ends: Array
    """The low and the high end, at each of the request's levels."""
    p: Array

    @classmethod
    def of(cls, draws: Array, levels: Sequence[float]) -> "Percentiles":
        """From draws by claim and resample."""
        beyond = np.minimum(np.sum(draws <= 0, axis=-1), np.sum(draws >= 0, axis=-1))
        # With no draw beyond 0 the interval leaves it out at any level, and the other test decides.
        p = 2 * (beyond + 1) / (np.sum(~np.isnan(draws), axis=-1) + 1) * (beyond > 0)
        ends = np.array([percentile_ends(draws, level) for level in levels])
        return cls(deviation(draws), ends, np.minimum(p, 1))


class ChoiceNoise(NamedTuple):
    """The models' tables at thresholds chosen again."""

    tables: Array
    """By cell, model, threshold and resample. Those of one sample follow those of another."""
    units: Array
    """Of each sample."""
    pairs: Array
    """The places of each pair's two models. All the samples have as many."""


class Statistic(NamedTuple):
    """One metric, for the claims of a contrast. Every array has the claims on its last axis."""

    contrast: Contrast
    evidence: Tables | Moments | Combined
    error_bound: Array | None = None
    """Under bins: how far each value can be from the exact one."""
    percentiles: Percentiles | None = None
    choice: ChoiceNoise | None = None
    optimism: Array | None = None
    """How much each value is flattered by thresholds that its rows chose."""


def joined(parts: Sequence[T]) -> T:
    """Named tuples of arrays as one, with each array's last axis extended."""
    return cast(T, _joined(parts))


def _joined(parts: Sequence[Any]) -> Any:
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts, axis=-1)
