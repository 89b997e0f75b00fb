"""The same groups from a stream: one pass counts each model in bins, and one more each pair.

Values, thresholds and each model's own errors come from its fine bins. A pair's joint cells would
be too many at that grain, so its variances come from a few hundred levels of each model.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from cutline._columns.limits import ALL_PAIRS, MAX_BINNED_CELLS, check_limit
from cutline._data.dataset import Dataset, Model
from cutline._data.streaming.sketch import Edges
from cutline._errors import quoted
from cutline._inference.cells import Sums, by_group
from cutline._inference.resampling import coarse_cuts
from cutline._inference.sample import Group, Sample, Thresholds
from cutline._kernels.binning import Extent, locate
from cutline._metrics.bins import binnable
from cutline._metrics.levels import Levels
from cutline._tasks import task_of
from cutline._types import Array

Names = tuple[str, ...]
By = str | None
"""A column to slice by, or None for all the rows."""
# Up to this many rows times models, the joint cells of all the models fit in memory, and serve
# every pair at once.
_JOINT_CODES = 1 << 23


def _count(
    data: Dataset, edges: Mapping[str, Array], sets: Sequence[Names], columns: Sequence[By]
) -> dict[Any, Any]:
    """A chunk's joint cells for each set of models, and the extent of each model's bins."""
    found: dict[Any, Any] = {}
    codes, sizes = {}, {}
    for name in {name for names in sets for name in names}:
        scores, predicted = data.models[name]
        if scores is None:
            codes[name], sizes[name] = np.asarray(predicted), len(data.labels) + 1
        else:
            codes[name], found[name] = locate(edges[name], binnable(scores, quoted(name)))
            sizes[name] = len(edges[name]) + 1
    return found | {
        (by, names): by_group(data, by, [codes[n] for n in names], [sizes[n] for n in names])
        for by in columns
        for names in sets
    }


def _count_pairs(
    data: Dataset, edges: Mapping[str, Array], fewer: Mapping[str, Array], pairs: Sequence[Names]
) -> dict[Any, Any]:
    slices = _count(data, fewer, pairs, list(data.by)) if data.by else {}
    return slices | _count(data, edges, pairs, [None])


class Streamed:
    def __init__(self, data: Dataset, given: Mapping[str, Sequence[Any]]):
        """`given` are the thresholds that are known already, at which counts must be exact."""
        self._stream = stream = data.stream
        slices = sum(len(column.values) for column in data.by.values())
        fix = "Evaluate them in memory, without bins."
        check_limit(len(data.models), ALL_PAIRS, "With bins, {} models are compared", fix)
        cells, what = (1 + slices) * stream.bins * len(stream.sketches), "Slices, bins and models"
        check_limit(cells, MAX_BINNED_CELLS, f"{what} multiply to {{}}", "Use fewer bins.")
        edges = {
            name: Edges.of(sketches, stream.bins, [*map(float, given.get(name, ()))])
            for name, sketches in stream.sketches.items()
        }
        # Predicted labels have so few joint cells that one pass can serve their pairs too.
        together = not edges and math.log2(len(data.labels) + 2) * (len(data.models) + 1) < 48
        self._sets = [tuple(data.models)] if together else [(name,) for name in data.models]
        trial = {name: each.trial for name, each in edges.items()}
        task = partial(_count, edges=trial, sets=self._sets, columns=[None, *data.by])
        self._counted, self.data = stream.total(task, data)
        for name, each in edges.items():
            self._settle(name, each)
        self.overall = next(self._groups(None, {}, {}))

    def _settle(self, name: str, edges: Edges) -> None:
        """Merge the bins that were only on trial."""
        counted = self._counted
        merged = edges.merged_bins(counted[None, (name,)].dense()[0])
        starts = np.flatnonzero(np.diff(merged, prepend=-1))
        low, high = counted[name]
        counted[name] = Extent(np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts))
        for by in [None, *self.data.by]:
            counted[by, (name,)] = counted[by, (name,)].recoded(merged)

    def groups(self, thresholds: Thresholds) -> Iterator[Group]:
        # Without scores or a threshold, a model has nothing to compare.
        scored = list(self._stream.sketches)
        usable = self.overall.samples[0].task.thresholded
        names = [n for n in self.data.models if n in scored or n in thresholds or not usable]
        pairs: list[Names] = list(combinations(names, 2)) if len(self._sets) > 1 else []
        if pairs and self.overall.samples[0].design.rows * len(names) <= _JOINT_CODES:
            pairs = [tuple(names)]
        lows: dict[str, Array] = {}
        fewer: dict[str, Array] = {}
        for name in scored if pairs else ():
            levels = self.overall.holding(name).ranked(name).levels
            focus = levels.cut(thresholds[name][0]) if name in thresholds else 0
            cuts = coarse_cuts(levels, focus)
            # There may be many slices, and their rows are fewer.
            kept = cuts if len(cuts) < 200 else np.unique([*cuts[::4], focus, cuts[-1]])
            lows[name], fewer[name] = _lowest_scores(levels, cuts), _lowest_scores(levels, kept)
        joint: dict[Any, Sums] = {}
        if pairs:
            edges = ({name: each[1:] for name, each in grain.items()} for grain in (lows, fewer))
            task = partial(_count_pairs, edges=next(edges), fewer=next(edges), pairs=pairs)
            counted = self._stream.total(task, self.data)[0]
            joint = {(by, p): counted[by, p] for by in [None, *self.data.by] for p in pairs}
        yield self.overall._replace(pairs=next(self._groups(None, joint, lows)).pairs)
        for by in self.data.by:
            yield from self._groups(by, joint, fewer)

    def _groups(
        self, by: By, joint: Mapping[Any, Sums], lows: Mapping[str, Array]
    ) -> Iterator[Group]:
        own = [self._own(by, names) for names in self._sets]
        pairs = [self._samples(sums, p, lows, {}) for (at, p), sums in joint.items() if at == by]
        for samples in zip(*own, strict=True):
            # One pair's cells at a time are ranked, and let go.
            yield Group([sample for sample, _ in samples], (next(each)[0] for each in pairs))

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        return [next(self._own(by, names, whole=True)) for names in self._sets]

    def _own(self, by: By, names: Names, whole: bool = False) -> Iterator[tuple[Sample, Array]]:
        extents = {name: self._counted[name] for name in self._stream.sketches}
        lows = {name: extent.low for name, extent in extents.items()}
        return self._samples(self._counted[by, names], names, lows, extents, whole)

    def _samples(
        self,
        sums: Sums,
        names: Names,
        lows: Mapping[str, Array],
        extents: Mapping[str, Extent],
        whole: bool = False,
    ) -> Iterator[tuple[Sample, Array]]:
        """With each entry's slice."""
        for design, slices, truth, codes in sums.groups(whole):
            coded = dict(zip(names, codes, strict=True))
            models = {
                name: Model(lows[name][code], None)
                if name in lows
                else Model(None, code.astype(truth.dtype))
                for name, code in coded.items()
            }
            tops = {
                n: extents[n].high[np.bincount(coded[n]).nonzero()[0][::-1]]
                for n in names
                if n in extents
            }
            yield Sample(task_of(replace(self.data, truth=truth)), design, models, tops), slices


def _lowest_scores(levels: Levels, cuts: Array) -> Array:
    """Of the stretches between these cuts, in ascending order."""
    return levels.coarsened(cuts).scores[::-1].astype(np.float64)
