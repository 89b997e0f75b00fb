"""A review band: negative under one threshold, positive from another, and reviewed between.

Each end is an ordinary threshold with its own requirements, and is measured as one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._analysis.measure import Measured, measure, measure_at
from cutline._analysis.records import ModelResult, Review, ReviewCounts
from cutline._analysis.reported import Records
from cutline._data.dataset import Dataset, Model
from cutline._inference.contrast import NONE
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE
from cutline._inference.hypotheses import WaldTest
from cutline._inference.ranked import Ranked
from cutline._inference.sources import InMemory
from cutline._inference.statistic import joined
from cutline._metrics import formulas
from cutline._metrics.metric import Metric, ScoreMetric
from cutline._policy.choice import Choice, Threshold, allowed_cuts, choose
from cutline._policy.notes import Unmet
from cutline._policy.plan import Plan
from cutline._records import Frozen, count
from cutline._types import Array

REVIEWED = replace(formulas.flagged, name="reviewed")
# No function can have this name. The low end flags as few rows as it may, and the high as many.
_FEWEST = replace(formulas.flagged, name="flagged at one end")
_MOST = replace(_FEWEST, direction="maximize")
RULING_OUT = formulas.npv, formulas.recall, formulas.fnr, formulas.lr_neg
RULING_IN = (
    formulas.precision,
    formulas.specificity,
    formulas.fpr,
    formulas.lr_pos,
    formulas.lift,
    formulas.flagged,
)


def is_among(metric: Metric, metrics: Sequence[Metric]) -> bool:
    """Under whichever of its names."""
    plain = metric.average is None and metric is not REVIEWED
    return plain and any(metric.formula is each.formula for each in metrics)


def end_plans(plan: Plan) -> tuple[Plan, Plan]:
    """The low end's, and the high end's, which also has the metrics of scores."""
    assert plan.band is not None
    low = [each for each in plan.metrics if is_among(each, RULING_OUT)]
    high = [m for m in plan.metrics if is_among(m, RULING_IN) or isinstance(m, ScoreMetric)]
    total = len(plan.band.rule_out) + len(plan.band.rule_in)
    first, second = (
        replace(
            plan,
            metrics=(*metrics, objective),
            rank_by=objective,
            objective=objective,
            requirements=requirements,
            guarantees=plan.guarantees * total / max(len(requirements), 1),
            band=None,
        )
        for metrics, objective, requirements in zip(
            (low, high), (_FEWEST, _MOST), (plan.band.rule_out, plan.band.rule_in), strict=True
        )
    )
    return first, second


def _choose(ranked: Ranked, plans: Sequence[Plan], given: Sequence[Any]) -> list[Choice]:
    ends = [choose(ranked, x, True, plan, False) for x, plan in zip(given, plans, strict=True)]
    if lacking := [each for each in ends if each.infeasible]:
        return [lacking[-1], lacking[0]]
    if ends[0].value <= ends[1].value:
        return ends
    # The ends have passed each other, so one threshold may meet both, or two that are close.
    levels, (lows, highs) = ranked.levels, (allowed_cuts(ranked, plan) for plan in plans)
    if not len(highs := highs[highs <= lows[-1]]):
        finding = Unmet(plans[0].requirements + plans[1].requirements, _FEWEST)
        return [Choice(Threshold(source="infeasible"), finding=finding)] * 2
    lows = lows[lows.searchsorted(highs)]
    flagged = _FEWEST.at(levels.ledger().at_prevalence(plans[0].prevalence))
    between = flagged[lows] - flagged[highs]
    best = np.flatnonzero(between == between.min())
    # Of those that are as good, the middle one leaves room on both sides.
    values = [levels.threshold(cuts[best[len(best) // 2]]) for cuts in (lows, highs)]
    return [
        end._replace(value=value, record=end.record and replace(end.record, value=value))
        for end, value in zip(ends, values, strict=True)
    ]


def measure_any(data: Dataset, plan: Plan, levels: Sequence[float], curves: bool) -> Measured:
    """With a band or without."""
    if plan.band is None:
        return measure(data, plan, levels, curves)
    source, plans = InMemory(data), end_plans(plan)
    ranked = {name: source.overall.samples[0].ranked(name) for name in data.models}
    chosen = {
        n: _choose(each, plans, plan.band.given or (None, None)) for n, each in ranked.items()
    }
    low, high = (
        measure_at(
            data, source, {n: [c[k]] for n, c in chosen.items()}, plans[k], levels, curves and k > 0
        )
        for k in (0, 1)
    )
    share = _share(data, ranked, chosen, plan, levels)
    lacking = [k for k, ends in enumerate(chosen.values()) if ends[0].infeasible]

    margins = np.zeros(len(chosen))
    if plan.guarantee and len(chosen) > 1:
        plain = [replace(each, guarantee=False) for each in plans]
        unsure = {name: _choose(each, plain, (None, None)) for name, each in ranked.items()}
        margins += [
            _width(ranked[n], chosen[n], plan) - _width(ranked[n], unsure[n], plan) for n in chosen
        ]

    def merged(parts: Sequence[EstimateTable], level: float | None) -> EstimateTable:
        *ends, own = parts
        own = own.where(~np.isin(own.model, lacking) & ~np.isin(own.other, lacking))
        own = own._replace(in_sample=own.in_sample | bool(high.request.chosen))
        if level is not None and high.request.chosen:
            own = _with_choice(own, ends, margins, level, plan)
        table = joined(
            [each.where(each.metric != PREVALENCE.name) for each in (ends[0], own)] + ends[1:]
        )
        return table.where(table.metric != _FEWEST.name).ordered([PREVALENCE, *plan.metrics])

    three = low, high, share
    tables = [merged([each.tables[k] for each in three], level) for k, level in enumerate(levels)]
    gaps = [merged(parts, None) for parts in zip(*(each.gaps for each in three), strict=False)]
    return high._replace(tables=tables, by_run=tables[0], gaps=gaps, low_end=low)


def _width(ranked: Ranked, ends: Sequence[Choice], plan: Plan) -> float:
    cuts = np.array([0 if each.value is None else ranked.levels.cut(each.value) for each in ends])
    return float(
        np.subtract(*_FEWEST.at(ranked.levels.ledger(cuts).at_prevalence(plan.prevalence)))
    )


def _share(
    data: Dataset,
    ranked: Mapping[str, Ranked],
    chosen: Mapping[str, Sequence[Choice]],
    plan: Plan,
    levels: Sequence[float],
) -> Measured:
    """As the share flagged by models that flag the rows in their bands."""
    models = {}
    for name, ends in chosen.items():
        low, high = (ranked[name].flagged(np.inf if e.value is None else e.value) for e in ends)
        models[name] = Model(None, (low & ~high).view(np.uint8))
    bare = replace(plan, metrics=(REVIEWED,), rank_by=REVIEWED, objective=None, band=None)
    return measure(replace(data, models=models, negated=frozenset()), bare, levels, False)


def _with_choice(
    share: EstimateTable, ends: Sequence[EstimateTable], margins: Array, level: float, plan: Plan
) -> EstimateTable:
    """Other rows would have put each end elsewhere. Each is set by its own tail of the scores, so
    the variances of the two add up.

    `margins` is what each model's guarantee adds to its band. That can jump with a few rows, which
    no resample shows, so a difference must also be there without it.
    """
    if plan.interval != "wald":
        paired = share.other != NONE
        se = np.fmax(np.hypot(*(each.se[each.metric == _FEWEST.name] for each in ends)), share.se)
        values = np.array([share.value, share.value - margins[share.model] + margins[share.other]])
        lows, highs, ps = WaldTest(values, se).run(level, 0)
        low, high = lows.min(axis=0), highs.max(axis=0)
        p = np.where(values.prod(axis=0) < 0, 1, ps.max(axis=0))
        widened = share._replace(
            se=se,
            low=np.fmin(share.low, low).clip(-1),
            high=np.fmax(share.high, high).clip(max=1),
            p=np.fmax(share.p, p),
        )
        share = joined([share.where(~paired), widened.where(paired)])
    return share.readjusted(True)


class BandRecords(Records):
    def __init__(self, measured: Measured, plan: Plan):
        assert measured.low_end is not None
        low, high = end_plans(plan)
        super().__init__(measured, high)
        self._low = Records(measured.low_end, low)
        self.points.clear()

    def _run(self, group: int, model: int) -> ModelResult:
        name, record = self._names[model], replace(super()._run(group, model), at_half=None)
        low, high = self._low._run(group, model).threshold, record.threshold
        assert low is not None
        assert high is not None
        if high.value is None:
            return record
        outer, inner = (
            each._measured.groups[group].tallied[name].tables for each in (self._low, self)
        )
        assert outer is not None
        assert inner is not None
        cells = {"tp": inner.tp, "fp": inner.fp, "fn": outer.fn, "tn": outer.tn}
        cells["positives_reviewed"] = np.maximum(outer.tp - inner.tp, 0)
        cells["negatives_reviewed"] = np.maximum(outer.fp - inner.fp, 0)
        counts = ReviewCounts(**{cell: count(total[0]) for cell, total in cells.items()})
        first, last = sorted(each for each in (low.value, high.value) if each is not None)
        review = Review(low=first, high=last, share=record.metrics[REVIEWED.name], counts=counts)
        expected = {k: x for end in (low, high) for k, x in (end.expected or Frozen()).items()}
        expected.pop(_FEWEST.name, None)
        threshold = replace(
            high, value=None, range=None, at_range=None, expected=Frozen(expected) or None
        )
        return replace(record, threshold=threshold, review=review)
