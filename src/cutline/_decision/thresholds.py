"""Choosing a threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline._core.levels import Ledger, Levels
from cutline._core.metric import ThresholdMetric
from cutline._decision.plan import Requirement
from cutline._types import Array

# Cuts are scored a block at a time, so that a formula's temporaries stay in the cache.
_BLOCK = 1 << 15
# Equal fractions can differ in their last bits, and must still count as a tie.
_TIE = 1e-14


def merit(ledger: Ledger, objective: ThresholdMetric, requirements: Sequence[Requirement]) -> Array:
    """The objective, higher being better; -inf where it is undefined or a requirement is broken."""
    values = objective.sign * objective.at(ledger)
    allowed = ~np.isnan(values)
    for requirement in requirements:
        allowed &= requirement.met(requirement.of(ledger))
    return np.where(allowed, values, -np.inf)


def best_cut(
    levels: Levels,
    objective: ThresholdMetric,
    requirements: Sequence[Requirement],
    prevalence: float | None,
    allowed: Array | None = None,
) -> Any:
    """The best cut, with the highest threshold on a tie; -1 if no cut is allowed."""
    cuts = len(levels.scores) + 1
    merits = np.empty((*levels.tp.shape[:-1], cuts))
    for start in range(0, cuts, _BLOCK):
        block = slice(start, start + _BLOCK)
        ledger = levels.ledger(block).at_prevalence(prevalence)
        merits[..., block] = merit(ledger, objective, requirements)
    merits[..., : levels.first_cut] = -np.inf
    if allowed is not None:
        merits[..., ~allowed] = -np.inf
    best = merits.max(axis=-1, keepdims=True)
    near = merits >= best - _TIE * np.abs(np.nan_to_num(best, posinf=0, neginf=0))
    return np.where(best[..., 0] > -np.inf, near.argmax(axis=-1), -1)
