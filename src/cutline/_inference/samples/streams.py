"""The same groups from a stream: one pass counts each model in bins, and one more each pair.

Values, thresholds and each model's own errors come from its fine bins. A pair's joint cells would
be too many at that grain, so its variances come from a few hundred levels of each model.
With probabilities of many classes, the same passes do all that for each class against the rest.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.limits import ALL_PAIRS, MAX_BINNED_CELLS, check_limit
from cutline._data.rows import Output, Rows
from cutline._data.slicing import Slices
from cutline._data.streaming.sketch import Edges, Extent
from cutline._data.streaming.stream import View, by_view, in_view
from cutline._errors import quoted
from cutline._inference.methods.resampling import coarse_cuts
from cutline._inference.samples.design import Design, Weights
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Group, Sample, Thresholds, part
from cutline._kernels import bin_loops
from cutline._kernels.counting import tally
from cutline._metrics.rankings import binnable
from cutline._tasks import task_of
from cutline._types import Array

_WIDE = np.dtype(">i4")
Names = tuple[str, ...]
By = str | None
"""A column to slice by, or None for all the rows."""
Lows = Mapping[str, Array]
"""For each model with scores, the lowest score of each of its levels, in ascending order."""
# Up to this many rows times models, the joint cells of all the models fit in memory, and serve
# every pair at once.
_JOINT_CODES = 1 << 23
# With many classes, each slice's other rows are measured afresh, which takes the slices' square.
_MOST_SLICES = 100


class Sums(NamedTuple):
    """Rows collapsed into cells, which add up across chunks and then stand in for the rows.

    For each combination of codes, it has its rows and, with weights, their sum and squares.
    """

    keys: Array
    values: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, data: Rows, by: By, coded: Sequence[tuple[Array, int]]) -> "Sums":
        """By slice of this column, or as one group; then by class; then by each column of codes."""
        rows = len(data.truth)
        slices = Slices(np.zeros(rows, np.uint8), (0,)) if by is None else data.by[by]
        group = slices.codes, len(slices.values)
        codes, shape = zip(group, (data.truth, max(len(data.labels), 2)), *coded, strict=True)
        if math.prod(shape) < 2**63:
            keys: Array = slices.codes.astype(np.int32 if math.prod(shape) < 2**31 else np.int64)
            for column, size in zip(codes[1:], shape[1:], strict=True):
                keys *= size
                keys += column
        else:
            # Too many for one integer. With the high byte first, bytes sort as it would.
            keys = np.stack(codes, axis=1).astype(_WIDE).view(f"V{4 * len(codes)}").ravel()
        design = Design.of(len(keys), data.weights, data.frequency, None)
        return cls._collapsed(keys, [design.count, *(design.weights or ())], shape)

    @classmethod
    def _collapsed(
        cls, keys: Array, values: Sequence[Array | None], shape: tuple[int, ...]
    ) -> "Sums":
        known, size = None, math.prod(shape)
        if size > 8 * len(keys):
            known, keys = np.unique(keys, return_inverse=True)
            size = len(known)
        keys = keys.astype(np.int32, copy=False)
        sums = np.array([tally(keys, weights, size) for weights in values])
        cells = cls(np.arange(size) if known is None else known, sums, shape)
        # Where the rows could fill every cell, the empty ones stay, since whole tables add quickly.
        return cells if size <= len(keys) else cells._filled()

    def _filled(self) -> "Sums":
        filled = np.flatnonzero(self.values[0] > 0)
        return Sums(self.keys[filled], self.values.take(filled, axis=1), self.shape)

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        if len(self.keys) == len(other.keys) == math.prod(self.shape):
            return self._replace(values=self.values + other.values)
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
        keys, values, _ = self._filled()
        columns = (
            keys.view(_WIDE).reshape(-1, len(self.shape)).T
            if keys.dtype.kind == "V"
            else np.unravel_index(keys, self.shape)
        )
        group, truth, *rest = (column.astype(np.int32) for column in columns)
        ends = group.searchsorted([0, self.shape[0]] if whole else np.arange(self.shape[0] + 1))
        for cells in map(slice, ends[:-1], ends[1:]):
            count, *weights = (sums[cells].copy() for sums in values)
            yield (
                Design(len(count), count, Weights(*weights) if weights else None),
                group[cells],
                truth[cells].astype(np.uint8 if self.shape[1] == 2 else np.int32),
                [codes[cells] for codes in rest],
            )


def _count(
    data: Rows, edges: Mapping[str, Array], sets: Sequence[Names], columns: Sequence[By]
) -> dict[Any, Any]:
    """A chunk's joint cells for each set of models, and the extent of each model's bins."""
    extents: dict[Any, Any] = {}
    coded = {}
    for name in {name for names in sets for name in names}:
        scores, predicted = data.outputs[name]
        if scores is None:
            coded[name] = np.asarray(predicted), len(data.labels) + 1
            continue
        codes = bin_loops.locate(edges[name], binnable(scores, quoted(name)))
        coded[name] = codes, len(edges[name]) + 1
        if (name,) in sets:
            extents[name] = Extent.of(codes, scores, len(edges[name]) + 1)
    cells = product(columns, sets)
    return extents | {(by, s): Sums.of(data, by, [coded[name] for name in s]) for by, s in cells}


def _count_pairs(data: Rows, lows: Lows, fewer: Lows, pairs: Sequence[Names]) -> dict[Any, Any]:
    edges, of_slices = ({name: low[1:] for name, low in grain.items()} for grain in (lows, fewer))
    slices = _count(data, of_slices, pairs, list(data.by)) if data.by else {}
    return slices | _count(data, edges, pairs, [None])


@dataclass(frozen=True)
class ByClass(Sample):
    """Predicted labels, with each class's probabilities in bins, on entries of their own."""

    classes: Sequence[Group] = ()
    slices: Sequence[Sequence[Array]] = ()
    """To be taken apart: each entry's slice in this sample, and then in those of each class."""

    @classmethod
    def beside(
        cls, sample: Sample, classes: Sequence[Group], slices: Sequence[Sequence[Array]] = ()
    ) -> Sample:
        if not classes:
            return sample
        return cls(sample.task, sample.design, sample.outputs, classes=classes, slices=slices)

    @cached_property
    def scored(self) -> list[str]:
        return [name for sample in self.classes[0].samples for name in sample.outputs]

    def ranked(self, name: str, view: int = 0) -> Ranked:
        return self.classes[view].holding(name).ranked(name)

    def take(self, entries: Array) -> Sample:
        """The entries must be whole slices."""
        (own,), *of_classes = self.slices
        kept = np.unique(own[entries])
        classes = [
            part(group.samples, [np.flatnonzero(np.isin(codes, kept)) for codes in slices])
            for group, slices in zip(self.classes, of_classes, strict=True)
        ]
        return self.beside(super().take(entries), classes)


class Streamed:
    def __init__(self, data: Rows, given: Mapping[str, Sequence[Any]]):
        """`given` are the thresholds that are known already, at which counts must be exact."""
        self._stream = stream = data.stream
        slices = sum(len(column.values) for column in data.by.values())
        fix = "Evaluate them in memory, without bins."
        check_limit(len(data.outputs), ALL_PAIRS, "With bins, {} models are compared", fix)
        if len(stream.sketches) > 1:
            check_limit(slices, _MOST_SLICES, "Probabilities in bins have {} slices", fix)
        cells = (1 + slices) * stream.bins * sum(map(len, stream.sketches.values()))
        what = "Slices, bins and models multiply to {}"
        check_limit(cells, MAX_BINNED_CELLS, what, "Use fewer bins.")
        views = {view: _Cells(data, view, given) for view in stream.sketches}
        tasks = {view: cells.counting() for view, cells in views.items()}
        counted, self.data = stream.total(partial(by_view, tasks=tasks), data)
        for view, cells in views.items():
            cells.settle(in_view(self.data, view), counted[view])
        self._views = views
        self.overall = _together(*(cells.overall for cells in views.values()))

    def groups(self, thresholds: Thresholds) -> Iterator[Group]:
        pairings = {view: cells.pairing(thresholds) for view, cells in self._views.items()}
        tasks = {view: task for view, task in pairings.items() if task}
        joint = self._stream.total(partial(by_view, tasks=tasks), self.data)[0] if tasks else {}
        groups = (cells.groups(joint.get(view, {})) for view, cells in self._views.items())
        return map(_together, *groups)

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        ((first, own), *rest), *views = (cells.sliced(by) for cells in self._views.values())
        classes = [Group([sample for sample, _ in view]) for view in views]
        slices = [[codes for _, codes in view] for view in views]
        return [(ByClass.beside(first, classes, [[own], *slices]), own), *rest]


def _together(group: Group, *classes: Group) -> Group:
    """The first sample carries every model's classes."""
    first, *rest = group.samples
    return group._replace(samples=[ByClass.beside(first, classes), *rest])


class _Cells:
    """One view's. It says what each pass is to count, and makes samples of what that gives."""

    def __init__(self, data: Rows, view: View, given: Mapping[str, Sequence[Any]]):
        self._data, self._one_class, stream = in_view(data, view), view is not None, data.stream
        self._edges = {
            name: Edges.of(
                stream.sketches[view][name], stream.bins, [*map(float, given.get(name, ()))]
            )
            for name, output in self._data.outputs.items()
            if output.scores is not None
        }
        names = tuple(self._data.outputs)
        # Predicted labels have so few joint cells that one pass can serve their pairs too.
        together = not self._edges and math.log2(len(data.labels) + 2) * (len(names) + 1) < 48
        self._sets = [names] if together else [(name,) for name in names]

    def counting(self) -> Callable[[Rows], Any]:
        trial = {name: edges.trial for name, edges in self._edges.items()}
        return partial(_count, edges=trial, sets=self._sets, columns=[None, *self._data.by])

    def settle(self, data: Rows, counted: dict[Any, Any]) -> None:
        self._data, self._counted = data, counted
        for name, edges in self._edges.items():
            self._merge(name, edges)
        self.overall = Group(next(self._groups(None, {}, {})).samples)

    def _merge(self, name: str, edges: Edges) -> None:
        """Merge the bins that were only on trial."""
        counted = self._counted
        merged = edges.merged_bins(counted[None, (name,)].dense()[0])
        starts = np.flatnonzero(np.diff(merged, prepend=-1))
        low, high = counted[name]
        counted[name] = Extent(np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts))
        for by in [None, *self._data.by]:
            counted[by, (name,)] = counted[by, (name,)].recoded(merged)

    def pairing(self, thresholds: Thresholds) -> Callable[[Rows], Any] | None:
        """What is left to count of pairs, if anything."""
        # Without scores or a threshold, a model has nothing to compare.
        scored = self._edges
        usable = self.overall.samples[0].task.thresholded
        names = [n for n in self._data.outputs if n in scored or n in thresholds or not usable]
        pairs: list[Names] = list(combinations(names, 2)) if len(self._sets) > 1 else []
        if pairs and self.overall.samples[0].design.rows * len(names) <= _JOINT_CODES:
            pairs = [tuple(names)]
        lows, fewer = {}, {}
        for name in scored if pairs else ():
            levels = self.overall.holding(name).ranked(name).levels
            focus = levels.cut(thresholds[name][0]) if name in thresholds else 0
            cuts = coarse_cuts(levels, focus)
            lows[name] = levels.coarsened(cuts).scores[::-1].astype(np.float64)
            # There may be many slices, or many classes.
            cuts = cuts if len(cuts) < 200 else np.unique([*cuts[::4], focus, cuts[-1]])
            fewer[name] = levels.coarsened(cuts).scores[::-1].astype(np.float64)
        self._pairs, self._fewer = pairs, fewer
        self._lows = fewer if self._one_class else lows
        return partial(_count_pairs, lows=self._lows, fewer=fewer, pairs=pairs) if pairs else None

    def groups(self, counted: Mapping[Any, Sums]) -> Iterator[Group]:
        joint = {cell: counted[cell] for cell in product([None, *self._data.by], self._pairs)}
        yield self.overall._replace(pairs=next(self._groups(None, joint, self._lows)).pairs)
        for by in self._data.by:
            yield from self._groups(by, joint, self._fewer)

    def _groups(self, by: By, joint: Mapping[Any, Sums], lows: Lows) -> Iterator[Group]:
        alone = [self._alone(by, names) for names in self._sets]
        pairs = [self._samples(sums, p, lows, {}) for (at, p), sums in joint.items() if at == by]
        for samples in zip(*alone, strict=True):
            # One pair's cells at a time are ranked, and let go.
            yield Group([sample for sample, _ in samples], (next(pair)[0] for pair in pairs))

    def sliced(self, by: str) -> list[tuple[Sample, Array]]:
        return [next(self._alone(by, names, whole=True)) for names in self._sets]

    def _alone(self, by: By, names: Names, whole: bool = False) -> Iterator[tuple[Sample, Array]]:
        lows = {name: self._counted[name].low for name in self._edges}
        highs = {name: self._counted[name].high for name in self._edges}
        return self._samples(self._counted[by, names], names, lows, highs, whole)

    def _samples(
        self, sums: Sums, names: Names, lows: Lows, highs: Mapping[str, Array], whole: bool = False
    ) -> Iterator[tuple[Sample, Array]]:
        """With each entry's slice."""
        for design, slices, truth, columns in sums.groups(whole):
            models, tops = {}, {}
            for name, codes in zip(names, columns, strict=True):
                if name in lows:
                    models[name] = Output(lows[name][codes], None)
                else:
                    models[name] = Output(None, codes.astype(truth.dtype))
                if name in highs:
                    tops[name] = highs[name][np.bincount(codes).nonzero()[0][::-1]]
            yield Sample(task_of(replace(self._data, truth=truth)), design, models, tops), slices
