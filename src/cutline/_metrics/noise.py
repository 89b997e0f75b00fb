"""How far chance moves a table of counts, and what that does to a formula of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cutline._types import Array

Formula = Callable[[Array], Array]
"""A function of a model's four cells, which run along the first axis."""


def gradient(formula: Formula, total: Array, unit: Any) -> Array:
    """By central differences, so that a formula needs no derivative written for it."""
    up = 1e-4 * (total + unit)
    down = np.minimum(up, total / 2)
    moved = total[:, None].repeat(8, axis=1)
    for cell in range(4):
        moved[cell, cell] += up[cell]
        moved[cell, 4 + cell] -= down[cell]
    values = formula(moved)
    return np.asarray((values[:4] - values[4:]) / (up + down))


def wilson(rate: Any, size: Any, z: Any) -> tuple[Any, Any]:
    """Wilson's (1927) score interval for a rate observed on `size` rows."""
    k = z * z / size
    reach = np.sqrt(k * rate * (1 - rate) + k * k / 4)
    return (rate + k / 2 - reach) / (1 + k), (rate + k / 2 + reach) / (1 + k)
