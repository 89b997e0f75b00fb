"""The decision curve: each model's net benefit, beside treating all and treating none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._data.dataset import Model
from cutline._inference.alone import estimated, two_classes
from cutline._inference.contrast import NONE, pairs_of
from cutline._inference.design import Design, Weights
from cutline._inference.ranked import Ranked
from cutline._inference.sample import Sample
from cutline._metrics.risks import net_benefit
from cutline._types import Array


class Benefit(NamedTuple):
    """One model's, with a place for each risk threshold."""

    threshold: Array
    value: Array
    low: Array
    high: Array
    treat_all: Array
    clear: Array
    """Whether the intervals show it to beat both."""

    @property
    def ahead(self) -> Array:
        return np.asarray(self.value > np.maximum(self.treat_all, 0) + 1e-12)


def usual_thresholds(prevalence: float) -> Array:
    """Hundredths and, where positives are rare, thousandths up to where those take over."""
    finer = np.arange(1, 30 if prevalence < 0.03 else 1) / 1000
    return np.union1d(finer, np.arange(1, 100) / 100)


def benefit(
    ranked: Ranked, thresholds: Array, level: float, prevalence: float | None, interval: str
) -> Benefit:
    metrics = [net_benefit(repr(risk), risk) for risk in thresholds.tolist()]
    sample = _collapsed(ranked, thresholds)
    interval = "wald" if interval == "wald" else "auto"
    table = estimated(sample, metrics, level, prevalence, pairs_of(2), interval)
    own, everyone = (table.where((table.model == k) & (table.other == NONE)) for k in (0, 1))
    lead = table.where(table.other != NONE)
    clear = (own.low > 0) & (lead.low > 0)
    return Benefit(thresholds, own.value, own.low, own.high, everyone.value.round(14) + 0.0, clear)


def _collapsed(ranked: Ranked, thresholds: Array) -> Sample:
    """Rows that no threshold tells apart are one entry, so that a hundred cost what one does."""
    levels, design = ranked.levels, ranked.design
    cuts, last = levels.cuts(thresholds), len(levels.scores)
    # A bin that holds a threshold stays by itself.
    cuts = np.unique(np.minimum([0, *cuts, *(cuts + 1), last], last))
    cell, size = ranked.coarse_cells(cuts), 2 * (len(cuts) - 1)
    keys = cell if design.cluster is None else design.cluster.astype(np.int64) * size + cell
    keys, entry = np.unique(keys, return_inverse=True)
    count, *weights = (np.bincount(entry, w) * 1.0 for w in (design.count, *(design.weights or ())))
    cluster = None if design.cluster is None else (keys // size).astype(np.int32)
    fewer = Design(len(keys), count, Weights(*weights) if weights else None, cluster)
    level, side = np.divmod(keys % size, 2)
    scores = levels.coarsened(cuts).scores.astype(np.float64)[level]
    models = {"model": Model(scores, None), "all": Model(np.ones(len(keys)), None)}
    sample = Sample.of(two_classes(side == 0), fewer, models)
    return (
        sample if ranked.tops is None else replace(sample, tops={"model": ranked.tops[cuts[:-1]]})
    )


def stretches(thresholds: Array, marked: Array) -> Sequence[tuple[float, float]]:
    """The first and last threshold of each run of marked ones."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return [(float(thresholds[start]), float(thresholds[stop - 1])) for start, stop in edges]
