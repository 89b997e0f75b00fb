"""Weak slices: found on one part of the rows, and measured and tested on the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured, measure
from cutline._analysis.records import WeakSlice
from cutline._analysis.slices.search import Facet, Rule, holds, suspects
from cutline._data.rows import Rows
from cutline._data.slicing import Slices
from cutline._inference.contrast import NONE, REFERENCE, holm
from cutline._inference.distributions import critical
from cutline._inference.estimates import Claim, EstimateTable
from cutline._inference.gather import gather
from cutline._inference.infer import Estimator
from cutline._inference.methods.bootstrap import outputs
from cutline._inference.methods.resampling import canonical_order
from cutline._inference.request import Request
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Group, InMemory, Sample
from cutline._kernels.counting import tally
from cutline._metrics.metric import RiskMetric
from cutline._policy.plan import Plan
from cutline._records import Frozen
from cutline._types import Array

_IN, _OUT, _ASIDE = range(3)
_MOST, _SHORTLIST = 5, 12
# Beyond these, more rows cost more time than they add power.
_FINDING_ROWS, _TESTING_ROWS = 60_000, 300_000
# Chance alone puts the worst of thousands of slices about this many standard errors out. A
# further slice that is not even so far out would only take a share of the others' significance.
_BY_CHANCE = 3.5
MISSABLE_SHARE = 0.05
# From this many standard errors, a slice is usually found even where the search's ranges do not
# fit it. Set by simulation.
_FOUND_FROM = 8.0


class Search(NamedTuple):
    slices: tuple[WeakSlice, ...]
    missable: float = np.nan
    """About the largest gap that could have gone unfound, in `MISSABLE_SHARE` of the rows."""
    tested_rows: int = 0
    columns: int = 0


def search(measured: Measured, best: str) -> Search:
    plan = measured.plan
    data, metric = measured.data.keeping([best]), plan.rank_by
    sample = replace(measured.overall.samples[0], outputs=data.outputs)
    if measured.task.two_classes and not isinstance(metric, RiskMetric):
        # Otherwise a slice would look weak merely for having fewer positives, or more.
        positives, negatives = sample.by_class.totals
        share = plan.prevalence or positives / (positives + negatives)
        plan = replace(plan, prevalence=share, balanced=True) if 0 < share < 1 else plan
    finding, testing = _parts(data, sample, plan.seed)
    if not (finding.truth.size and testing.truth.size):
        return Search((), columns=len(data.search))
    facets = {name: Facet(column) for name, column in sorted(finding.search.items())}
    rules, se = _find(finding, facets, measured, plan)
    tested = _rows(testing, np.ones(testing.truth.shape[-1], bool))
    found = Search((), _FOUND_FROM * se / MISSABLE_SHARE**0.5, tested, len(data.search))
    if not rules:
        return found
    sides = [(~_held(rule, facets, testing)).view(np.uint8) for rule in rules]
    gaps = _gaps(testing, sides, measured, plan)
    gaps = gaps._replace(p_adjusted=holm(gaps.p, 0 * gaps.group))
    records, slices, earlier = gaps.records(False), [], np.zeros(len(sides[0]), bool)
    for k in np.lexsort((metric.sign * gaps.value / gaps.se, gaps.p_adjusted)):
        rule, side = rules[gaps.group[k]], sides[gaps.group[k]]
        if not _weak(gaps.value[k], gaps.p_adjusted[k], plan):
            continue
        if (earlier & (side == _IN)).any():
            # It may be weak only for the rows that it shares with a clearer one.
            own = _gaps(testing, [np.where(earlier, np.uint8(_ASIDE), side)], measured, plan)
            if not _weak(own.value, own.p, plan).any():
                continue
        earlier |= side == _IN
        gap = replace(records[Claim(gaps.group[k], 0, REFERENCE)][metric.name], in_sample=None)
        texts = Frozen((name, facets[name].text(span)) for name, span in rule.items())
        rows = _rows(data, _held(rule, facets, data))
        slices.append(WeakSlice(rule=texts, rows=rows, model=best, metric=metric.name, gap=gap))
    return found._replace(slices=tuple(slices))


def _weak(gap: Any, p: Any, plan: Plan) -> Any:
    return (p < 1 - plan.level) & (plan.rank_by.sign * gap < 0)


def _rows(data: Rows, held: Array) -> int:
    return int(held.sum() if data.frequency is None else data.frequency @ held)


def _held(rule: Rule, facets: Mapping[str, Facet], data: Rows) -> Array:
    return holds(rule, facets, {name: facets[name].codes(data.search[name]) for name in rule})


def _parts(data: Rows, sample: Sample, seed: int) -> list[Rows]:
    """At random, by whole clusters, and whatever the order of the rows."""
    design, random = sample.design, np.random.default_rng([seed, 3])
    shares = [min(0.5, most / design.entries) for most in (_FINDING_ROWS, _TESTING_ROWS)]
    if design.cluster is not None:
        place = (random.permutation(design.units) / design.units)[design.cluster]
        parts = place < shares[0], place >= 1 - shares[1]
        return [data.take(np.flatnonzero(part)) for part in parts]
    columns = (
        each.codes if isinstance(each, Slices) else each.astype(np.float32).view(np.uint32)
        for _, each in sorted(data.search.items())
    )
    order = canonical_order(sample, [*np.atleast_2d(data.truth), *outputs(sample), *columns])
    if data.frequency is None:
        dealt = order[random.permutation(len(order))]
        ends = np.cumsum([round(share * len(order)) for share in shares])
        return [data.take(np.sort(part)) for part in np.split(dealt, ends)[:2]]
    # The rows that one line stands for are dealt one by one.
    counts = np.empty((len(order), 3))
    counts[order] = random.multinomial(data.frequency[order].astype(np.int64), [*shares, 0])
    return [replace(data, frequency=part).take(np.flatnonzero(part)) for part in counts.T[:2]]


def _find(
    data: Rows, facets: Mapping[str, Facet], measured: Measured, plan: Plan
) -> tuple[list[Rule], float]:
    """The worst slice, then the worst of the rows that are left, and so on. With them, the metric's
    standard error on these rows. A model with runs is searched by the first of them."""
    name, metric = min(data.outputs), plan.rank_by
    sample = InMemory(replace(data, outputs={name: data.outputs[name]})).overall.samples[0]
    # Unless they are balanced, the classes keep the weights that all the rows give them.
    weighting = ClassWeighting(plan.prevalence)
    if plan.prevalence and not plan.balanced:
        weighting = ClassWeighting(fixed=weighting.weights(*measured.groups[0].by_class.totals))
    request = Request(
        names=[name],
        metrics=[metric],
        policies=measured.request.policies,
        weighting=weighting,
        improbable=measured.request.improbable,
    )
    codes = {column: facet.codes(data.search[column]) for column, facet in facets.items()}
    rules: list[Rule] = []
    se, every = np.nan, codes

    def distinct(rule: Rule) -> bool:
        """Neither it nor any earlier one lies mostly within the other."""
        own, *earlier = (holds(each, facets, every) for each in (rule, *rules))
        return all(2 * np.sum(own & each) <= min(own.sum(), each.sum()) for each in earlier)

    while len(rules) < _MOST and sample.design.entries:
        ranked = sorted(suspects(facets, codes, sample, request), key=lambda each: -each[0])
        listed = list(islice((rule for _, rule in ranked if distinct(rule)), _SHORTLIST))
        held = [holds(rule, facets, codes) for rule in listed]
        own = _estimates([sample, *(sample.take(np.flatnonzero(each)) for each in held)], request)
        se = se if rules else float(own.high[0] - own.low[0]) / 2 / critical(0.95)
        # A slice's own error is small where it is tiny and all wrong, and that of other rows where
        # it is weak. Their mean suits both.
        share = np.array([each.mean() for each in held])
        noise = np.sqrt((own.se[1:] ** 2 + own.se[0] ** 2 / share) / 2 * (1 - share))
        z = np.nan_to_num(metric.sign * (own.value[0] - own.value[1:]) / noise, posinf=0)
        if not listed or z.max() <= (_BY_CHANCE if rules else 0):
            break
        # Of rules that are nearly as good, one column is easier to act on than two.
        k = int(np.argmax(z - [0.5 * len(rule) for rule in listed]))
        rules.append(listed[k])
        sample = sample.take(left := np.flatnonzero(~held[k]))
        codes = {column: each[left] for column, each in codes.items()}
    return rules, se


def _estimates(samples: Sequence[Sample], request: Request) -> EstimateTable:
    groups = [gather(k, Group([each]), request) for k, each in enumerate(samples)]
    table = Estimator(samples[0].task, request, 0.95).table(groups)
    return table.where(table.view == NONE)


def _gaps(data: Rows, sides: Sequence[Array], measured: Measured, plan: Plan) -> EstimateTable:
    """For each way to part the rows, the gap of those that are in, with its number as its group."""
    kept = [k for k, each in enumerate(sides) if tally(each, None, 3)[:_ASIDE].all()]
    by = {str(k): Slices(sides[k], tuple(range(sides[k].max() + 1))) for k in kept}
    policies = {name: measured.policies[name].fixed() for name in data.outputs}
    references = dict.fromkeys(by, _OUT)
    fixed = replace(plan, metrics=(plan.rank_by,), requirements=(), references=references)
    found = measure(replace(data, by=by), fixed, policies, [plan.level])
    if not found.gaps:
        return found.tables[0].where(np.empty(0, np.intp))
    gaps, groups = found.gaps[0], [(NONE, NONE), *((int(k), side) for k, side in found.slices)]
    number, side = np.array(groups)[gaps.group].T
    return gaps._replace(group=number).where((gaps.metric == plan.rank_by.name) & (side == _IN))
