"""What is claimed: one model's value, or one model's minus another's."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from cutline._types import Array

T = TypeVar("T")
NONE, REFERENCE = -1, -2
# Values that are nearer than this differ only by the order in which they were added up.
TIE = 1e-14
Pairs = tuple[Array, Array]
"""The first and the second of each."""
NO_PAIRS: Pairs = np.empty(0, np.intp), np.empty(0, np.intp)


@cache
def pairs_of(models: int) -> Pairs:
    """All of them, in the order of `itertools.combinations`."""
    first, second = np.triu_indices(models, 1)
    return first, second


class Contrast(NamedTuple):
    """Claims of one kind, as columns. Those of one group make up a family of tests."""

    group: Array
    """0 for all the rows, and then the slices."""
    model: Array
    other: Array
    """The model whose value is subtracted; `REFERENCE` for its own on other rows; or `NONE`."""
    view: Array
    """The one class that the claim is about, or `NONE` for their pool."""

    @classmethod
    def of(cls, group: int, model: Any, other: Any = NONE, view: Any = NONE) -> "Contrast":
        columns = np.empty((4, np.broadcast(model, view).size), np.intp)
        columns[0], columns[1], columns[2], columns[3] = group, model, other, view
        return cls(*columns)

    @property
    def paired(self) -> bool:
        return bool(self.other[0] != NONE)

    def involves(self, models: Sequence[int]) -> Array:
        """Which claims are about any of these."""
        # The last two places serve `REFERENCE` and `NONE`.
        marked = np.zeros(
            max(self.model.max(initial=0), self.other.max(initial=0), *models) + 3, bool
        )
        marked[list(models)] = True
        return np.asarray(marked[self.model] | marked[self.other])

    def terms(self, group: Array, model: Array, values: Array) -> tuple[Array, Array]:
        """From a value for each group and model: those of each pair's two models."""
        table = np.empty((group[-1] + 1, model.max() + 1), values.dtype)
        table[group, model] = values
        return table[self.group, self.model], table[self.group, self.other]


def holm(p: Array, family: Array, all_pairs: bool = True) -> Array:
    """Holm's (1979) adjustment within each family. NaNs stay, and do not count as tests.

    Without `all_pairs`, these are the pairs with the best model. The rows picked that one, so all
    the other pairs count as tests too.
    """
    adjusted, known = np.full(len(p), np.nan), np.flatnonzero(~np.isnan(p))
    order = known[np.lexsort((p[known], family[known]))]
    _, starts, sizes = np.unique(family[order], return_index=True, return_counts=True)
    tests = sizes if all_pairs else sizes * (sizes + 1) // 2
    which = np.arange(len(sizes)).repeat(sizes)
    scaled = np.minimum(p[order] * ((tests + starts)[which] - np.arange(len(order))), 1)
    # Complex numbers are ordered by their real parts first, so each family starts afresh.
    adjusted[order] = np.maximum.accumulate(which + 1j * scaled).imag
    return adjusted


def joined(parts: Sequence[T]) -> T:
    """Named tuples of arrays as one, with each array's last axis extended."""
    return cast(T, _joined(parts))


def _joined(parts: Sequence[Any]) -> Any:
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts, axis=-1)
