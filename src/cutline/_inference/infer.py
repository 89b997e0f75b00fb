"""The one place where a claim gets its interval and its p-value, from the same tests."""

from typing import Any, NamedTuple

import numpy as np

from cutline._inference.bootstrap import variances_of_differences
from cutline._inference.combined import Combined
from cutline._inference.contrast import NONE
from cutline._inference.distributions import sign_test
from cutline._inference.hypotheses import DifferenceTest, MomentTest, PercentileTest, Test, WaldTest
from cutline._inference.ranked import ClassWeighting
from cutline._inference.request import Request
from cutline._inference.score_test import ScoreTest
from cutline._inference.statistic import ChoiceNoise, Statistic
from cutline._inference.tables import Tables
from cutline._metrics import areas, formulas
from cutline._metrics.levels import Counts, Ledger
from cutline._metrics.metric import CountMetric, Metric, ThresholdMetric
from cutline._tasks.task import OneTable, Task
from cutline._types import Array


class Inferred(NamedTuple):
    """A column for each, with a place for each claim."""

    value: Array
    se: Array
    low: Array
    high: Array
    method: Array
    error_bound: Array
    p: Array
    """NaN except for a difference."""
    held_se: Array
    """The standard error with the thresholds held where they are."""
    down: Array
    up: Array
    """How far the tests reach from the value, before any bias is allowed for."""
    optimism: Array


def infer(
    metric: Metric,
    statistic: Statistic,
    task: Task,
    request: Request,
    level: float,
    value: Array | None = None,
) -> Inferred:
    """A value is rejected when every test rejects it, so the interval is the hull of theirs, and
    the p-value their greatest. `value` stands in for one that was measured more coarsely."""
    contrast = statistic.contrast
    base = _from_evidence(metric, statistic, task, request, value)
    value, se, method, optimism = base.value, base.se, base.method, base.optimism
    further: list[tuple[Any, Test]] = []
    if (drawn := statistic.percentiles) is not None:
        # Where all resamples gave one value, as at a perfect score, they have nothing to add.
        varied = drawn.se > 1e-12
        further.append((varied, PercentileTest(drawn, request.levels, value - base.measured)))
        se, method = np.where(varied, drawn.se, se), np.where(varied, "bootstrap", method)
    if (noise := statistic.choice) is not None:
        assert isinstance(metric, ThresholdMetric)
        chosen = contrast.involves(request.chosen)
        wider = np.sqrt(_variance_with_choice(metric, noise, se, task, request))
        further.append((chosen, WaldTest(value, wider, base.degrees)))
        se, method = np.where(chosen, wider, se), np.where(chosen, "bootstrap", method)
    test = base.test
    if isinstance(test, ScoreTest) and contrast.paired and np.isinf(metric.bounds[1]):
        further.append((True, test.leaning()))
    if request.interval == "wald":
        se = base.se + 0 * (0 if base.degrees is None else base.degrees)
        # A few runs leave the standard error itself in doubt, as other packages also allow.
        test = WaldTest(value, se, base.degrees if isinstance(test, Combined) else None)
        further, optimism, method = [], 0, np.full(len(se), "wald")

    # The value that the tests are about may itself be too high, or too low, by this much.
    bound = np.zeros(len(value)) if statistic.error_bound is None else statistic.error_bound
    too_high, too_low = bound + np.maximum(optimism, 0), bound - np.minimum(optimism, 0)
    null = np.clip(value, -too_low, too_high) if contrast.paired else None
    low, high, p = test.run(level, null)
    for applies, other in further:
        outcome = other.run(level, null)
        low = np.minimum(low, np.where(applies, outcome.low, np.inf))
        high = np.maximum(high, np.where(applies, outcome.high, -np.inf))
        p = np.maximum(p, np.where(applies, outcome.p, 0))
    reach = value - low, high - value, optimism + np.zeros(len(value))
    floor, ceiling = metric.range(contrast.paired)
    low = np.minimum(np.maximum(low - too_high, floor), value)
    high = np.maximum(np.minimum(high + too_low, ceiling), value)
    # An infinite term leaves no slope to go by, and so rules nothing out.
    unbounded = np.isinf(value) & (np.isnan(low) | np.isnan(high))
    low, high = np.where(unbounded, floor, low), np.where(unbounded, ceiling, high)
    p = np.where(unbounded, 1, p)
    p = _reconciled(p, value, low, high, level) if contrast.paired else np.nan * value
    se = np.where(np.isnan(low), np.nan, se)
    return Inferred(value, se, low, high, method, bound, p, base.se, *reach)


class _Base(NamedTuple):
    """The test that a statistic's own evidence calls for, and what goes with it."""

    test: Test
    value: Array
    measured: Array
    se: Array
    degrees: Any
    optimism: Any
    method: Array


def _from_evidence(
    metric: Metric, statistic: Statistic, task: Task, request: Request, value: Array | None
) -> _Base:
    contrast, evidence = statistic.contrast, statistic.evidence
    optimism = 0.0 if statistic.optimism is None else statistic.optimism
    if isinstance(evidence, Combined):
        value, method = evidence.value, np.full(len(evidence.se), "combined")
        return _Base(evidence, value, value, evidence.se, evidence.degrees, optimism, method)
    if isinstance(evidence, Tables):
        assert isinstance(metric, CountMetric)
        one = task.one_table(metric) if contrast.view[0] == NONE else OneTable(metric)
        assert one is not None
        score = score_test(one.metric, evidence, request.weighting, contrast.paired)
        method = np.full(len(score.se), score.method)
        return _Base(
            score, score.value, score.value, score.se, score.scale.degrees, optimism, method
        )
    one_view = contrast.view[0] != NONE or not task.per_class
    delong = one_view and metric.formula is areas.roc_auc.formula
    moments = evidence if value is None else evidence._replace(value=value)
    # Where no row has influence on either model, as at AUC 1, DeLong's test would be certain.
    published = delong & (evidence.simple > 0) & ((evidence.se > 0) | (moments.value == 0))
    return _Base(
        DifferenceTest(moments, published)
        if contrast.paired
        else MomentTest(moments, metric.bounds),
        moments.value,
        evidence.value,
        evidence.se,
        evidence.degrees,
        optimism + np.nan_to_num(evidence.optimism),
        np.full(len(evidence.se), "delong" if delong else "influence"),
    )


def _variance_with_choice(
    metric: ThresholdMetric, noise: ChoiceNoise, se: Array, task: Task, request: Request
) -> Array:
    """Of differences at thresholds that another sample would have put elsewhere."""
    tables = noise.tables.reshape(*noise.tables.shape[:-1], len(noise.units), -1)
    ledger = request.weighting.ledger(Ledger.of(tables.transpose(0, 3, 1, 4, 2)))
    values = task.pooled(metric, ledger)
    moved = variances_of_differences(values, *noise.pairs[:, : len(se) // len(noise.units)])
    units, moved = noise.units.repeat(moved.shape[1]), moved.ravel()
    if request.choosers:
        return np.asarray(np.fmax(moved * units / (units - 1), se**2))
    # A slice's rows have little say in the thresholds, so the two kinds of noise add.
    return np.asarray(se**2 + np.nan_to_num(moved))


def _reconciled(p: Array, value: Array, low: Array, high: Array, level: float) -> Array:
    """Limits and p-values are found by separate iterations, whose last digits could disagree."""
    # No difference is no evidence, even with no variance.
    none = np.abs(value) < 1e-14
    low[none], high[none] = np.minimum(low[none], 0), np.maximum(high[none], 0)
    apart, risk = (low > 0) | (high < 0), 1 - level
    p = np.where(apart, np.fmin(p, np.nextafter(risk, 0)), np.fmax(np.where(none, 1, p), risk))
    return np.where(np.isnan(low), np.nan, p)


def score_test(
    metric: CountMetric, tables: Tables, weighting: ClassWeighting, paired: bool = False
) -> ScoreTest:
    rate = metric.rate if metric.average is None and not paired else None
    if rate is not None and weighting != ClassWeighting() and not rate.within_class:
        rate = None

    def formula(cells: Array) -> Any:
        return metric.binary(*weighting.counts(Counts(*cells)))

    return ScoreTest(formula, tables, paired, rate)


def mcnemar(statistic: Statistic, simple: Array) -> Array:
    """Exact where rows are independent and equal; otherwise the score test that it stands for."""
    discordance = statistic.evidence
    assert isinstance(discordance, Tables)
    total = discordance.total
    # By whether the first model is wrong, whether the second is, and side, of which there is one.
    rows = np.round(total * total.sum(axis=0) / discordance.square.sum(axis=0)).reshape(2, 2, 2, -1)
    exact = sign_test(rows[0, 1, 0], rows[1, 0, 0])
    if simple.all():
        return np.asarray(exact)
    test = ScoreTest(lambda cells: formulas.recall(*cells), discordance, paired=True)
    p = np.where(np.abs(test.value) < 1e-14, 1 + 0 * test.se, test.run(0.95, 0 * test.value).p)
    return np.asarray(np.where(simple, exact, p))
