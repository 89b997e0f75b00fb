"""Choosing a threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._metrics.levels import Ledger, Levels
from cutline._metrics.metric import ThresholdMetric
from cutline._policy.plan import Requirement
from cutline._types import Array

# Cuts are scored a block at a time, so that a formula's temporaries stay in the cache.
_BLOCK = 1 << 15
# Equal fractions can differ in their last bits, and must still count as a tie.
_TIE = 1e-14


def merit(ledger: Ledger, objective: ThresholdMetric, requirements: Sequence[Requirement]) -> Array:
    """The objective, higher being better; -inf where it is undefined or a requirement is broken."""
    values = np.fmax(objective.sign * objective.at(ledger), -np.inf)
    for requirement in requirements:
        values = np.where(requirement.met(requirement.of(ledger)), values, -np.inf)
    return np.asarray(values)


def best_cut(
    levels: Levels,
    objective: ThresholdMetric,
    requirements: Sequence[Requirement],
    prevalence: float | None,
    allowed: Array | None = None,
) -> Any:
    """The best cut, with the highest threshold on a tie; -1 if no cut is allowed."""

    def merits(start: int) -> Array:
        block = slice(start, start + _BLOCK)
        found = merit(levels.ledger(block).at_prevalence(prevalence), objective, requirements)
        found[..., : max(levels.first_cut - start, 0)] = -np.inf
        if allowed is not None:
            found[..., ~allowed[block]] = -np.inf
        return found

    starts = range(0, len(levels.scores) + 1, _BLOCK)
    only = merits(0) if len(starts) == 1 else None
    tops = np.array([(merits(k) if only is None else only).max(axis=-1) for k in starts])
    best = tops.max(axis=0)
    near = best - _TIE * np.abs(np.where(np.isinf(best), 0, best))
    # Only a block that holds a best cut is scored again.
    block, cut = (tops >= near).argmax(axis=0), np.full(np.shape(best), -1)
    for k in set(np.ravel(block).tolist()):
        first = ((merits(starts[k]) if only is None else only) >= near[..., None]).argmax(axis=-1)
        cut = np.where((block == k) & (best > -np.inf), starts[k] + first, cut)
    return cut
