"""Conclusions about the models, on all the rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Check, Comparison, Finding, Review
from cutline._analysis.verdict import Standing
from cutline._inference.estimates import Estimate
from cutline._metrics.levels import Counts
from cutline._policy.outlook import stretched
from cutline._policy.plan import Requirement
from cutline._records import Frozen
from cutline._types import Array, Label

# F1 scores this close are nearly the same, if precision and recall each differ by the second.
_SAME_F1, _OPPOSITE = 0.02, 0.05
_MOST_TIED = 100


def with_verdict(result: Evaluation, standing: Standing) -> Iterator[Finding]:
    """Those that the verdict may tell of, the most telling first."""
    if not standing.ranked:
        return
    best, *others = standing.ranked
    deciding = result.verdict.metric
    for rival, metric in standing.trade_offs.items():
        pair = standing.against_best[rival]
        lead = turned(best, pair, pair.differences[metric.name])
        yield Finding(kind="trade_off", model=rival, metric=metric.name, estimate=lead)
    for rival in result.verdict.contenders[1:]:
        if rival not in standing.trade_offs:
            lead = turned(best, standing.against_best[rival], standing.leads[rival])
            yield Finding(kind="tie", model=rival, metric=deciding, estimate=lead)
    yield from _miscalibrations(result)
    doubtful = standing.leads[others[0]] if others else result.best_estimate
    if doubtful.se_runs is not None and doubtful.se > 0:
        kind = "variance_of_lead" if others else "variance_of_mean"
        share = (doubtful.se_runs / doubtful.se) ** 2
        yield Finding(kind=kind, model=best, metric=deciding, value=share)
    model = result.models[best]
    if result.task == "multilabel" and model.classes:
        label, name = result.weakest_first(model)[0], result.class_metric(model)
        if (value := model.classes[label].get(name)) is not None:
            about = Finding(kind="weakest_label", model=best, metric=name)
            yield replace(about, label=label, estimate=value)
    if not result.plan.preset:
        yield from islice(_f1_ties(result, standing.ranked), 2)


def turned(first: str, pair: Comparison, difference: Estimate) -> Estimate:
    """A pair's difference, turned so that it is this model's value less the other's."""
    if pair.a == first:
        return difference
    low, high = -difference.high, -difference.low
    return replace(difference, value=0 - difference.value, low=low, high=high)


def _miscalibrations(result: Evaluation) -> Iterator[Finding]:
    """Allowing for the number of models, and for looking at both the level and the slope."""
    strict, told = 1 - (1 - result.level) / (2 * len(result.models)), set()
    for model, metric in product(result.order, result.plan.metrics):
        estimate = result.models[model].metrics.get(metric.name)
        if metric.ideal is None or estimate is None or metric.name in result.plan.watched:
            continue
        low, high = stretched(estimate, result.level, strict)
        of_slope = metric.name.startswith("calibration_slope")
        over, under = ("moderate", "extreme") if of_slope else ("low", "high")
        fault = over if estimate.value > metric.ideal else under
        # O:E and the intercept tell of the same fault, so the first of them will do.
        if (low > metric.ideal or high < metric.ideal) and (model, fault) not in told:
            told.add((model, fault))
            about = Finding(kind="miscalibration", model=model, metric=metric.name)
            yield replace(about, value=fault, estimate=estimate)


def _f1_ties(result: Evaluation, ranked: Sequence[str]) -> Iterator[Finding]:
    names = [name for name in ranked[:_MOST_TIED] if name in result.points]
    for a, b in product(names, names):
        if len(names) <= 3 or ranked[0] in (a, b):
            first, second = result.points[a], result.points[b]
            opposite = min(first.precision - second.precision, second.recall - first.recall)
            if abs(first.f1 - second.f1) <= _SAME_F1 and opposite >= _OPPOSITE:
                yield Finding(kind="f1_tie", model=a, metric="f1", value=b)


def crossings(result: Evaluation, pairs: Iterable[Comparison]) -> Iterator[Finding]:
    """Only those that are beyond noise, or that lie where the best model's threshold does."""
    for pair in pairs:
        if pair.crossings and pair.dominance_shown == "cross":
            yield Finding(kind="crossing", model=pair.a, value=pair.b)
        elif pair.crossings and result.verdict.best in (pair.a, pair.b):
            threshold = result.models[result.leader].threshold
            curve = result.curves.get((result.leader, result.positive))
            if threshold is None or threshold.value is None or curve is None:
                continue
            levels = curve.levels
            fpr = levels.fp[levels.cut(curve.scale(threshold.value))] / levels.negatives
            if any(abs(place - fpr) <= min(fpr, 1 - fpr) / 10 for place in pair.crossings):
                yield Finding(kind="crossing_at_threshold", model=pair.a, value=pair.b)


def guarantees(result: Evaluation) -> Iterator[Finding]:
    """The best model's, if it has one. Rows that have changed are no guide to future ones."""
    model = result.models[result.leader]
    thresholds = [model.threshold, *(model.thresholds or {}).values()]
    kinds = {threshold.guaranteed for threshold in thresholds if threshold} - {None}
    if kinds and result.verdict.best is not None and result.recent is None:
        kind = "guarantee" if kinds == {"exact"} else "asymptotic_guarantee"
        yield Finding(kind=kind, model=result.leader, value=tuple(map(str, guaranteed(result))))


def guaranteed_labels(result: Evaluation) -> list[Label]:
    thresholds = result.models[result.leader].thresholds or Frozen()
    return [label for label, threshold in thresholds.items() if threshold.guaranteed]


def guaranteed(result: Evaluation) -> list[Requirement]:
    """Of the limits, those that the best model has a guarantee of for some label."""
    labels = guaranteed_labels(result)
    return [need for need in result.plan.limits if not labels or any(map(need.applies, labels))]


def of_judge(result: Evaluation) -> Iterator[Finding]:
    """How often it is right, and what it alone would claim of the best model and of any other that
    it would put first."""
    if result.judge is None:
        return
    accuracy = result.judge.metrics["accuracy"]
    yield Finding(kind="judge", metric="accuracy", value=result.judge.answered, estimate=accuracy)
    metric = result.plan.rank_by
    alone = {n: x[metric.name] for n, x in result.judge.alone.items() if metric.name in x}
    if result.leader in alone:
        favourite = max(alone, key=lambda name: metric.merit(alone[name]))
        for name in dict.fromkeys([result.leader, favourite]):
            claimed = Finding(kind="judge_alone", model=name, metric=metric.name, value=alone[name])
            yield replace(claimed, estimate=result.models[name].metrics[metric.name])


def of_update(result: Evaluation) -> Iterator[Finding]:
    """The best model's, and what it did to each metric of probabilities."""
    model = result.models[result.leader]
    if model.calibration is None:
        return
    yield Finding(kind="calibration", model=result.leader, value=model.calibration)
    for metric, before in (model.uncalibrated or Frozen()).items():
        about = Finding(kind="recalibrated", model=result.leader, metric=metric, value=before.value)
        yield replace(about, estimate=model.metrics[metric])


def of_check(check: Check, model: str | None) -> Finding:
    by, value = (check.slice.by, check.slice.value) if check.slice else (None, None)
    about = Finding(kind=f"check_{check.outcome}", model=model, metric=check.metric)
    return replace(about, by=by, value=value, label=check.label, estimate=check.estimate)


def net_benefits(result: Evaluation) -> Iterator[Finding]:
    """The ranges of risk thresholds at which a model beats both treating all and treating none."""
    if result.wants_benefit:
        for name, curve in result.decision_curves.items():
            ahead, clear = (_stretches(curve.threshold, x) for x in (curve.ahead, curve.clear))
            yield Finding(kind="net_benefit", model=name, value=Frozen(ahead=ahead, clear=clear))


def _stretches(thresholds: Array, marked: Array) -> tuple[tuple[float, float], ...]:
    """The first and last threshold of each run of marked ones."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return tuple((float(thresholds[start]), float(thresholds[stop - 1])) for start, stop in edges)


class Cases(NamedTuple):
    """Out of `round_number` cases or, with many classes or labels, true labels."""

    tp: int
    fp: int
    positives: int
    recall: float
    expected: bool
    """Whether they are those to expect on new rows, since these rows chose the threshold."""


def prevalence(result: Evaluation) -> float:
    return result.assumed_prevalence or result.prevalence or 0.5


def round_number(result: Evaluation) -> int:
    """Enough cases to hold some twenty positives."""
    share = prevalence(result)
    return 1000 if share >= 0.02 else 10_000 if share >= 0.002 else 100_000


def cases(result: Evaluation) -> Cases | None:
    """Over all its views and runs. None if it has no threshold."""
    total = round_number(result)
    if not result.labels:
        right = result.best_estimate.value
        return Cases(round(total * right), 0, total, right, False)
    tables = [result.tables[run] for run in result.entrants[result.leader]]
    if any(table is None for table in tables):
        return None
    table = Counts(*np.mean(np.array(tables, float), axis=0).sum(axis=-1))
    tp, fp, fn, tn = table.at_prevalence(result.assumed_prevalence)
    positives, negatives = tp + fn, fp + tn
    model = result.models[result.leader]
    rates = dict((not model.review and model.threshold and model.threshold.expected) or ())
    if result.recent is not None and not model.review:
        rates = {name: each.value for name, each in result.recent.metrics.items()}
    recall = rates.get("recall", rates.get("sensitivity", math.nan))
    fpr = 1 - rates.get("specificity", math.nan)
    if expected := not math.isnan(recall + fpr):
        tp, fp = recall * positives, fpr * negatives
    whole = positives if result.per_class else positives + negatives
    recall = tp / positives if positives else math.nan
    tp, fp, positives = (round(total * rows / (whole or 1)) for rows in (tp, fp, positives))
    return Cases(tp, fp, positives, recall, expected)


def band_cases(result: Evaluation, review: Review) -> list[list[int]]:
    """The positives and then the negatives that are ruled out, reviewed and ruled in."""
    sides, share = np.array(review.counts.by_action), prevalence(result)
    shares = sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300) * [[share], [1 - share]]
    return list(np.round(round_number(result) * shares).astype(int).tolist())
