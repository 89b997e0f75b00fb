"""Whether one ROC curve encloses another: in these rows, and beyond noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cutline._kernels.threads import in_turn
from cutline._inference.contrast import Pairs
from cutline._inference.distributions import critical
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Group, Sample
from cutline._kernels import label_loops, level_loops
from cutline._kernels.counting import dense_table
from cutline._metrics.levels import Levels
from cutline._types import Array

# Two curves are compared where (fpr + tpr) / 2 takes these values. Unlike fpr alone, that rises
# along every part of a curve, so the comparison is as steady on steep parts as on flat ones.
_GRID = np.linspace(0, 1, 26)


class Dominance(NamedTuple):
    """How the curves of models a and b lie."""

    first: int
    """Who leads at the lowest false-positive rates: 1 for a, -1 for b, 0 for neither."""
    crossings: tuple[float, ...]
    shown: str
    """Who is ahead somewhere beyond noise: "a", "b", "cross" or "undecided"."""

    @property
    def observed(self) -> str:
        return "cross" if self.crossings else {1: "a", -1: "b", 0: "equal"}[self.first]

    def stretches(self, side: int) -> list[tuple[float, float]]:
        """The ranges of false-positive rate in which this side is not behind."""
        ends = [0.0, *self.crossings, 1.0]
        start = int(side != self.first)
        return list(zip(ends[start:-1:2], ends[start + 1 :: 2], strict=True))


def compare_curves(
    sample: Sample, group: Group, pairs: Pairs, level: float, inflation: float
) -> Iterator[tuple[tuple[str, str], Dominance]]:
    """For these pairs of the sample's models with scores. The sample gives the noise, and
    the group's own samples the curves."""
    if not len(pairs[0]) or not sample.by_class.totals.all():
        return
    influences = {name: _influence_on_recall(sample.ranked(name)) for name in sample.scored}
    own = {name: group.holding(name).ranked(name) for name in sample.scored}
    recalls = {name: _recalls(ranked) for name, ranked in own.items()}
    degrees = max(sample.by_class.effective_units.min() - 1, 1)
    z = critical(1 - (1 - level) / (len(_GRID) - 2), degrees) * inflation**0.5
    z = z if sample.by_class.units.min() > 1 else math.inf
    named = np.array(sample.scored, object)[np.transpose(pairs)].tolist()

    def variance(pair: list[str]) -> Array:
        return _variance_of_gap(influences[pair[0]], influences[pair[1]], sample)

    for (a, b), spread in zip(named, in_turn(variance, named, sample.design.entries), strict=True):
        reach = z * np.sqrt(spread)
        ahead, behind = ((recalls[i][0] - recalls[j][1] > reach).any() for i, j in ((a, b), (b, a)))
        shown = "cross" if ahead and behind else "a" if ahead else "b" if behind else "undecided"
        one, two = own[a].levels, own[b].levels
        first, crossings = level_loops.lead_changes(one.fp, one.tp, two.fp, two.tp)
        yield (a, b), Dominance(first, tuple(crossings), shown)


class _GridInfluence(NamedTuple):
    """The entries' influences on a curve's recall at each point of the grid."""

    cell: Array
    """Each entry's row in `influence`."""
    influence: Array
    variance: Array
    """Were the rows independent."""
    floor: Array
    """The squared influence of one more row, which sets a floor under the variance."""


def _cuts_at_grid(levels: Levels) -> Array:
    cuts = np.empty(len(_GRID) - 2, np.int64)
    level_loops.cuts_along(levels.tp, levels.fp, _GRID[1:-1], cuts)
    return cuts


def _influence_on_recall(ranked: Ranked) -> _GridInfluence:
    levels = ranked.levels
    totals = np.array([levels.positives, levels.negatives])
    after = _cuts_at_grid(levels)
    cuts = np.array(sorted({0, len(levels.scores), *(after - 1).tolist(), *after.tolist()}))
    recall = levels.tp[cuts] / totals[0]
    along = recall / 2 + levels.fp[cuts] * (0.5 / totals[1])
    tpr = np.interp(_GRID, along, recall)
    rates = np.array([tpr, 2 * _GRID - tpr])[:, 1:-1]
    # How much of the curve's advance here is upwards decides which side's noise matters.
    steep = (tpr[2:] - tpr[:-2]) / (4 * _GRID[1])
    pull = np.array([1 - steep, -steep])
    # Rows that tie across a point count as flagged in part.
    width = np.maximum(along[1:] - along[:-1], 1e-300)[:, None]
    flagged = np.minimum(np.maximum((_GRID[1:-1] - along[:-1, None]) / width, 0), 1)
    influence = (flagged[:, None] - rates) * (pull / totals[:, None])
    floor = ((pull / ranked.by_class.effective_rows[:, None]) ** 2).sum(axis=0)
    cell, influence = ranked.coarse_cells(cuts), influence.reshape(-1, len(floor))
    variance = ranked.coarse_squares(cuts) @ influence**2
    return _GridInfluence(cell, influence, variance, floor)


def _variance_of_gap(a: _GridInfluence, b: _GridInfluence, sample: Sample) -> Array:
    design = sample.design
    if design.cluster is None:
        shape = len(a.influence), len(b.influence)
        joint = dense_table(a.cell, b.cell, design.square, shape)
        variance = a.variance + b.variance - 2 * (a.influence * (joint @ b.influence)).sum(axis=0)
    else:
        gaps, cluster = np.zeros((design.units, len(a.floor))), design.cluster.astype(np.int64)
        for each, influence in ((a, a.influence), (b, -b.influence)):
            label_loops.add_rows(cluster, each.cell.astype(np.int64), design.totals, influence, gaps)
        gaps *= np.reshape(design.deletion, (-1, 1))
        variance = np.einsum("ck,ck->k", gaps, gaps)
    return np.asarray(np.maximum(variance, 0) + (a.floor + b.floor) / 2)


def _recalls(ranked: Ranked) -> tuple[Array, Array]:
    """The least and greatest recall at each point. They differ inside a bin of several scores,
    where the curve may take any path."""
    levels = ranked.levels
    at, (positives, negatives) = 2 * _GRID[1:-1], (levels.positives, levels.negatives)
    after = _cuts_at_grid(levels)
    ends = np.array([after - 1, after])
    (left, right), (bottom, top) = levels.fp[ends] / negatives, levels.tp[ends] / positives
    straight = bottom + (top - bottom) * (at - bottom - left) / (top + right - bottom - left)
    if ranked.tops is None:
        return straight, straight
    mixed = ranked.tops[after - 1] > levels.scores[after - 1]
    least, most = np.maximum(bottom, at - right), np.minimum(top, at - left)
    return np.where(mixed, least, straight), np.where(mixed, most, straight)
