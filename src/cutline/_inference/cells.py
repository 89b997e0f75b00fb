"""Rows collapsed into cells, which add up across chunks and then stand in for the rows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cutline._data.dataset import Dataset
from cutline._inference.design import Design, Weights
from cutline._types import Array

_WIDE = np.dtype(">i4")


class Sums(NamedTuple):
    """For each combination of codes: its rows and, with weights, their sum and squares."""

    keys: Array
    values: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, codes: Sequence[Array], shape: Sequence[int], data: Dataset) -> "Sums":
        keys: Array = np.zeros(len(data.truth), np.int64)
        if math.prod(shape) < 2**63:
            for column, size in zip(codes, shape, strict=True):
                keys *= size
                keys += column
        else:
            # Too many for one integer. With the high byte first, bytes sort as it would.
            keys = np.stack(codes, axis=1).astype(_WIDE).view(f"V{4 * len(codes)}").ravel()
        design = Design.of(len(keys), data.weights, data.frequency, None)
        values = [design.count, *(design.weights or ())]
        return cls._collapsed(keys, values, tuple(shape))

    @classmethod
    def _collapsed(
        cls, keys: Array, values: Sequence[Array | None], shape: tuple[int, ...]
    ) -> "Sums":
        known = None
        if math.prod(shape) > 4 * len(keys):
            known, keys = np.unique(keys, return_inverse=True)
        sums = np.array([np.bincount(keys, each) for each in values], np.float64)
        filled = sums[0].nonzero()[0]
        return cls(filled if known is None else known, sums[:, filled], shape)

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        values = np.hstack([self.values, other.values])
        return self._collapsed(np.append(self.keys, other.keys), list(values), self.shape)

    def dense(self) -> Array:
        """The total weight of every combination."""
        totals = self.values[min(len(self.values) - 1, 1)]
        return np.bincount(self.keys, totals, np.prod(self.shape)).reshape(self.shape)

    def recoded(self, lookup: Array) -> "Sums":
        """With the last code replaced by its place in the lookup."""
        rest, last = np.divmod(self.keys, self.shape[-1])
        return self._collapsed(rest * self.shape[-1] + lookup[last], list(self.values), self.shape)

    def groups(self, whole: bool = False) -> Iterator[tuple[Design, Array, Array, list[Array]]]:
        """For each value of the first code, or once for the whole: the cells as entries, their
        first codes, their classes, and the rest."""
        columns = (
            self.keys.view(_WIDE).reshape(-1, len(self.shape)).T
            if self.keys.dtype.kind == "V"
            else np.unravel_index(self.keys, self.shape)
        )
        group, truth, *rest = (each.astype(np.int32) for each in columns)
        ends = group.searchsorted([0, self.shape[0]] if whole else np.arange(self.shape[0] + 1))
        for part in map(slice, ends[:-1], ends[1:]):
            count, *weights = (each[part].copy() for each in self.values)
            yield (
                Design(len(count), count, Weights(*weights) if weights else None),
                group[part],
                truth[part].astype(np.uint8 if self.shape[1] == 2 else np.int32),
                [each[part] for each in rest],
            )


def by_group(data: Dataset, by: str | None, codes: Sequence[Array], sizes: Sequence[int]) -> Sums:
    """Sums by slice of this column, or as one group; then by class; then by the codes."""
    group = (
        (np.zeros(len(data.truth), np.uint8), 1)
        if by is None
        else (data.by[by].codes, len(data.by[by].values))
    )
    return Sums.of(
        [group[0], data.truth, *codes], [group[1], max(len(data.labels), 2), *sizes], data
    )
