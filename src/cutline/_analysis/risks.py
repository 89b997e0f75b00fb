"""Which models give probabilities, and which of those are clearly off."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cutline._analysis.records import ModelResult
from cutline._errors import InputError, listing, option, quoted
from cutline._inference.contrast import NONE, holm
from cutline._inference.distributions import Scale, critical
from cutline._inference.estimate import Estimate
from cutline._inference.estimates import EstimateTable
from cutline._inference.sample import Group
from cutline._metrics.checks import check_probabilities
from cutline._metrics.levels import Levels
from cutline._metrics.metric import Metric, RiskMetric
from cutline._policy.plan import Plan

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
    models = {name: model for sample in overall.samples for name, model in sample.models.items()}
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


class Miscalibration(NamedTuple):
    model: str
    metric: Metric
    estimate: Estimate


def miscalibrated(models: Mapping[str, ModelResult], plan: Plan) -> Iterator[Miscalibration]:
    """Allowing for the number of models, and for looking at both the level and the slope."""
    stretch = critical(1 - (1 - plan.level) / (2 * len(models))) / critical(plan.level)
    for name, model in models.items():
        for metric in plan.metrics:
            if metric.ideal is not None and (own := model.metrics.get(metric.name)) is not None:
                low, high = (own.value + stretch * (x - own.value) for x in (own.low, own.high))
                if low > metric.ideal or high < metric.ideal:
                    yield Miscalibration(name, metric, own)
