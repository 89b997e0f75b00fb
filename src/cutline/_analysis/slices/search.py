"""Looking through columns and their pairs for rows that pull a metric down.

Each row's influence says how much it does. Summed over every range and pair of ranges, that
gives a short list at the cost of a count for each pair of columns.
"""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import combinations
from typing import TypeAlias

import numpy as np

from cutline._data.slicing import MISSING, Slices, plainest, range_name
from cutline._inference.gather import entry_influences
from cutline._inference.request import Request
from cutline._inference.samples.sample import Sample
from cutline._kernels.counting import tally
from cutline._types import Array

_RANGES, _VALUES = 10, 24
"""A measurement is cut into this many ranges, and up to so many values are told apart."""
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _LARGEST_SHARE = 20, 5, 0.6


class Facet:
    """One column in a few bins, and the sets of bins that a rule may name."""

    def __init__(self, column: Slices | Array):
        self._edges: list[float] | None = None
        if isinstance(column, Slices):
            self._bins, self._names, ordered = _of_slices(column)
        else:
            self._edges, self._names = _of_numbers(column)
            ordered = len(self._edges) + 1
        self.size = len(self._names) + 1
        # The last bin is for the values that are too rare to name.
        self.spans = [(k, k) for k in range(self.size - 1)] + list(combinations(range(ordered), 2))
        # A range with two ends must be a little worse to be preferred to one with one.
        self.plainness = np.array([0.95 if 0 < a < b < ordered - 1 else 1 for a, b in self.spans])
        bins = np.arange(self.size)
        self.members = np.array([self.holds(k, bins) for k in range(len(self.spans))], float)

    def codes(self, column: Slices | Array) -> Array:
        if isinstance(column, Slices):
            return np.asarray(self._bins[column.codes])
        codes = np.isnan(column) * np.uint8(len(self._names) - 1)
        # Comparisons are quicker than a search among so few.
        for edge in self._edges or ():
            codes += column >= np.float64(edge)
        return np.asarray(codes)

    def holds(self, span: int, codes: Array) -> Array:
        first, last = self.spans[span]
        return np.asarray((codes >= first) & (codes <= last))

    def text(self, span: int) -> str:
        first, last = self.spans[span]
        if first == last:
            return " to ".join(dict.fromkeys(self._names[first]))
        if self._edges is not None:
            return range_name(self._edges, first, last)
        return f"{self._names[first][0]} to {self._names[last][-1]}"


def _of_numbers(column: Array) -> tuple[list[float], list[tuple[str, ...]]]:
    """The edges and the bins' names, of which the last is that of missing values."""
    values = np.sort(column[~np.isnan(column)]).astype(np.float64)
    distinct = values[np.append(True, values[1:] != values[:-1])[: len(values)]]
    if len(distinct) <= _VALUES:
        names = [f"{each:.15g}" for each in distinct] or ["any"]
        return distinct[1:].tolist(), [(name,) for name in (*names, MISSING)]
    edges = set()
    for k in range(1, _RANGES):
        # A round number within half a percentile of the place.
        low, high = (values[int(len(values) * (k / _RANGES + off))] for off in (-0.005, 0.005))
        above = distinct[min(distinct.searchsorted(low, "right"), len(distinct) - 1)]
        if low < (high := max(high, above)):
            edges.add(plainest(float(low), float(high)))
    cuts = sorted(edges)
    return cuts, [*((range_name(cuts, k, k),) for k in range(len(cuts) + 1)), (MISSING,)]


def _of_slices(column: Slices) -> tuple[Array, list[tuple[str, ...]], int]:
    """Each slice's bin, the first and last name in each bin, and how many bins are in order."""
    count, names = len(column.values), list(map(str, column.values))
    if not column.ordered:
        commonest = np.argsort(-tally(column.codes, None, count), kind="stable")[:_VALUES]
        bins = np.full(count, len(commonest), np.uint8)
        bins[commonest] = np.arange(len(commonest))
        return bins, [(names[k],) for k in commonest], 0
    known = count - (column.values[-1] == MISSING)
    parts = np.array_split(np.arange(known), max(min(known, _VALUES), 1))
    bins = np.append(np.arange(len(parts)).repeat(list(map(len, parts))), len(parts))
    spans = [(names[part[0]], names[part[-1]]) for part in parts if len(part)]
    return bins.astype(np.uint8), [*spans, (MISSING,)], len(spans)


Rule: TypeAlias = Mapping[str, int]
"""One or two columns, each with one of its facet's spans."""


def holds(rule: Rule, facets: Mapping[str, Facet], codes: Mapping[str, Array]) -> Array:
    return reduce(np.logical_and, (facets[n].holds(span, codes[n]) for n, span in rule.items()))


def suspects(
    facets: Mapping[str, Facet], codes: Mapping[str, Array], sample: Sample, request: Request
) -> Iterator[tuple[float, Rule]]:
    """For each column and each pair: the worst rule, with about how many standard errors worse."""
    weights, counts = sample.design.total, sample.design.count
    # Signed, so that a pull downwards is bad.
    influence = request.metrics[0].sign * np.nan_to_num(entry_influences(sample, request))
    influence = influence * (1 if weights is None else weights)
    side, sides = np.zeros(sample.design.entries, np.uint8), 1
    if request.weighting.prevalence is not None:
        # The classes are balanced, so each counts by itself.
        side, sides = sample.task.classes
    noise = tally(side, influence**2 / (1 if counts is None else counts), sides)[:, None, None]
    whole, mean = tally(side, weights, sides), tally(side, influence, sides)
    influence = influence - (mean / whole)[side] * (1 if weights is None else weights)
    sided: dict[str, Array] = {name: each * np.int32(sides) + side for name, each in codes.items()}
    for names in [*combinations(facets, 1), *combinations(facets, 2)]:
        first: Array
        first, last = np.ones((1, 1)), facets[names[-1]].members
        cell = sided[names[-1]]
        if len(names) == 2:
            first = facets[names[0]].members
            cell = cell + codes[names[0]] * np.int32(last.shape[1] * sides)
        rows, pull = (_summed(cell, each, first, last, sides) for each in (counts, influence))
        held = rows if weights is counts else _summed(cell, weights, first, last, sides)
        share = held / whole[:, None, None]
        z = (pull / share).sum(axis=0) / np.sqrt((noise * (1 / share - 1)).sum(axis=0))
        usable = (rows.sum(axis=0) >= _FEWEST_ROWS) & (rows.min(axis=0) >= _FEWEST_OF_A_CLASS)
        z = np.where(usable & (held.sum(axis=0) <= _LARGEST_SHARE * whole.sum()) & (z < 0), z, 0)
        z *= reduce(np.multiply.outer, (facets[name].plainness for name in names))
        if (worst := z.min()) < 0:
            spans = np.unravel_index(z.argmin(), z.shape)[-len(names) :]
            yield -float(worst), dict(zip(names, map(int, spans), strict=True))


def _summed(cell: Array, values: Array | None, first: Array, last: Array, sides: int) -> Array:
    """By side, and by a span of each column."""
    shape = first.shape[1], last.shape[1], sides
    table = tally(cell, values, math.prod(shape)).reshape(shape).transpose(2, 0, 1)
    return np.asarray(first @ table @ last.T)
