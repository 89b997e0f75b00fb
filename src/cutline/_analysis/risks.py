"""Scores as risks: which are probabilities, which are clearly off, and their net benefit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline._analysis.alone import estimated, two_classes
from cutline._data.rows import Output
from cutline._errors import InputError, listing, option, quoted
from cutline._inference.contrast import NONE, holm, pairs_of
from cutline._inference.distributions import Scale, critical
from cutline._inference.estimates import EstimateTable
from cutline._inference.samples.design import Design, Weights
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Group, Sample
from cutline._metrics.levels import Levels
from cutline._metrics.metric import Metric, RiskMetric
from cutline._metrics.rankings import check_probabilities
from cutline._metrics.risks import net_benefit
from cutline._policy.plan import Plan
from cutline._types import Array

Improbable = Mapping[str, Levels | None]
"""By model: its scores, or None if they are positive when low."""
# The two intervals that a difference in nearness is made of each leave out a tail.
_BOTH_TAILS = 1.1


def improbable(overall: Group, negated: frozenset[str], plan: Plan) -> Improbable:
    """The models that metrics of probabilities leave out. Each of those must have one left."""
    wanted = [metric for metric in plan.metrics if isinstance(metric, RiskMetric)]
    if not wanted or not overall.samples[0].task.thresholded:
        return {}
    found: dict[str, Levels | None] = {}
    models = {name: model for sample in overall.samples for name, model in sample.outputs.items()}
    scored = [name for name, model in models.items() if model.scores is not None]
    for name in scored:
        for ranked in overall.holding(name).rankings(name):
            levels = ranked.levels if ranked.binned is None else ranked.binned.extent
            if name in negated or not levels.are_probabilities:
                found[name] = None if name in negated else levels
    for metric in wanted:
        if found and len(found) == len(models if metric.takes_labels else scored):
            refuse(metric, found)
    return found


def refuse(metric: Metric, models: Improbable) -> None:
    for name, levels in models.items():
        if levels is not None:
            check_probabilities(metric, levels, quoted(name))
    raise InputError(
        f"{metric.name} needs probabilities of the positive class, but "
        f"{option('lower_is_positive')} names {listing(models)}. Leave the metric out or, for a "
        "probability of the other class, pass 1 minus it."
    )


def nearness(table: EstimateTable, metric: Metric, level: float) -> EstimateTable:
    """The pairs' rows of one metric. If it has an ideal, they compare the distances from that.

    With a and b measured from the ideal, |a| - |b| is as large as the smaller of a - b and a + b,
    and has the sign of their product. So it is shown to differ from 0 only if both are.
    """
    table = table.where((table.metric == metric.name) & (table.view == NONE))
    pairs, own = table.where(table.other != NONE), table.where(table.other == NONE)
    if metric.ideal is None or not len(pairs.value):
        return pairs
    place = np.zeros((own.group.max() + 1, own.model.max() + 1), np.intp)
    place[own.group, own.model] = np.arange(len(own.group))
    a, b = (own.where(place[pairs.group, k]) for k in (pairs.model, pairs.other))
    total = a.value + b.value - 2 * metric.ideal
    se = np.sqrt(np.maximum(2 * a.se**2 + 2 * b.se**2 - pairs.se**2, 0))
    # The sum's reach is as many of its standard errors as theirs are of their own.
    down, up = (
        np.fmax(se / (a.se + b.se), 0.1) * np.abs(a.value + b.value - first - second)
        for first, second in ((a.low, b.low), (a.high, b.high))
    )
    u = pairs.value + _BOTH_TAILS * (np.array([pairs.low, pairs.high]) - pairs.value)[:, None]
    v = total + _BOTH_TAILS * np.array([-down, up])
    corners = np.sign(u * v) * np.minimum(np.abs(u), np.abs(v))
    p = np.maximum(pairs.p, Scale().p(critical(level) * total / np.where(total > 0, down, up)))
    return pairs._replace(
        value=np.abs(a.value - metric.ideal) - np.abs(b.value - metric.ideal),
        se=np.where(np.abs(pairs.value) < np.abs(total), pairs.se, se),
        low=corners.min(axis=(0, 1)),
        high=corners.max(axis=(0, 1)),
        p=p,
        p_adjusted=holm(p, pairs.group),
    )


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


def benefit(ranked: Ranked, thresholds: Array, plan: Plan) -> Benefit:
    metrics = [net_benefit(repr(risk), risk) for risk in thresholds.tolist()]
    sample = _collapsed(ranked, thresholds)
    interval = "auto" if plan.interval == "bootstrap" else plan.interval
    options = {"interval": interval, "inflation": plan.inflation, "pairs": pairs_of(2)}
    table = estimated(sample, metrics, plan.level, plan.prevalence, **options)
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
    models = {"model": Output(scores, None), "all": Output(np.ones(len(keys)), None)}
    sample = Sample.of(two_classes(side == 0), fewer, models)
    return replace(sample, tops={} if ranked.tops is None else {"model": ranked.tops[cuts[:-1]]})
