"""Where a claim gets its interval and its p-value, from the same tests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import NONE, holm, joined
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import ChoiceNoise, Claims, Gathered, Statistic
from cutline._inference.methods.bootstrap import variances_of_differences
from cutline._inference.methods.hypotheses import (
    Combined,
    DifferenceTest,
    MomentTest,
    PercentileTest,
    Test,
    WaldTest,
)
from cutline._inference.methods.score_test import ScoreTest, score_test
from cutline._inference.request import Request
from cutline._inference.samples.tables import Tables
from cutline._kernels.threads import in_turn
from cutline._metrics import areas
from cutline._metrics.metric import CountMetric, Metric, ThresholdMetric
from cutline._metrics.outcomes import Flagging
from cutline._progress import tracked
from cutline._tasks.task import OneTable, Task
from cutline._types import Array

# Testing a pair takes about the time and memory of this many rows.
_ROWS_A_PAIR = 100


class _Base(NamedTuple):
    """The test that a statistic's own evidence calls for, and what goes with it."""

    test: Test
    method: str
    value: Array
    se: Array
    degrees: Any
    optimism: Any = 0.0


class Estimator(NamedTuple):
    """Makes estimates at one confidence level."""

    task: Task
    request: Request
    level: float

    def table(self, groups: Sequence[Gathered]) -> EstimateTable:
        """Each metric is worked out for all the groups at once."""
        noise = [part for group in groups for part in group.choice_noise]
        choice = joined(noise) if noise else None
        metrics = tracked(self.request.metrics, "Estimating")
        size = _ROWS_A_PAIR * len(groups) * len(self.request.pairs[0])
        by_metric = in_turn(lambda metric: self._of_metric(metric, groups, choice), metrics, size)
        parts = [part for tables in by_metric for part in tables]
        return joined(parts).ordered(self.request.metrics) if parts else EstimateTable.empty()

    def _of_metric(
        self, metric: Metric, groups: Sequence[Gathered], choice: ChoiceNoise | None
    ) -> list[EstimateTable]:
        # Resampled ends of a band can cross, so the band itself allows for the choice of its width.
        if not isinstance(metric, ThresholdMetric) or metric.flagging is Flagging.REVIEW:
            choice = None
        tables: list[EstimateTable] = []
        for claims in Claims:
            parts = [
                part for group in groups for part in group.statistics.get((metric, claims), ())
            ]
            if not parts:
                continue
            statistic, value = joined(parts), None
            contrast = statistic.contrast
            if claims is Claims.PAIRS:
                # A pair may have been counted more coarsely than its two models were.
                singles = tables[0]
                value = np.subtract(*contrast.terms(singles.group, singles.model, singles.value))
                bound = np.add(*contrast.terms(singles.group, singles.model, singles.error_bound))
                statistic = statistic._replace(error_bound=bound, choice=choice)
            if (optimism := self.request.optimism.get(metric)) is not None:
                # A slice's rows had the same part in the choice as any others.
                other = optimism[contrast.other, NONE] if contrast.paired else 0
                optimism = optimism[contrast.model, contrast.view] - other
                statistic = statistic._replace(optimism=optimism)
            tables.append(self.infer(metric, statistic, value))
        return tables

    def infer(
        self, metric: Metric, statistic: Statistic, value: Array | None = None
    ) -> EstimateTable:
        """A value is rejected when every test rejects it, so the interval is the hull of theirs,
        and the p-value their greatest. `value` stands in for one measured more coarsely."""
        contrast, request, level = statistic.contrast, self.request, self.level
        base = self._from_evidence(metric, statistic, value)
        test, value, se = base.test, base.value, base.se
        method = np.full(len(se), base.method)
        optimism = np.zeros(len(se)) + base.optimism
        if statistic.optimism is not None:
            optimism += statistic.optimism
        chosen = contrast.involves(request.chosen)
        further: list[tuple[Any, Test]] = []
        if (drawn := statistic.percentiles) is not None:
            # Where all resamples gave one value, as at a perfect score, they have nothing to add.
            varied = drawn.se > 1e-12
            measured = value if isinstance(statistic.evidence, Tables) else statistic.evidence.value
            further.append((varied, PercentileTest(drawn, request.levels, value - measured)))
            se, method = np.where(varied, drawn.se, se), np.where(varied, "bootstrap", method)
        if statistic.choice is not None:
            wider = np.sqrt(self._variance_with_choice(metric, statistic.choice, se))
            further.append((chosen, WaldTest(value, wider, base.degrees)))
            se, method = np.where(chosen, wider, se), np.where(chosen, "bootstrap", method)
        if isinstance(test, ScoreTest) and contrast.paired and np.isinf(metric.bounds[1]):
            further.append((True, test.leaning()))
        if request.interval == "wald":
            se = (
                base.se
                if base.degrees is None
                else np.where(np.isnan(base.degrees), np.nan, base.se)
            )
            # A few runs leave the standard error itself in doubt, as other packages also allow.
            test = WaldTest(value, se, base.degrees if isinstance(test, Combined) else None)
            further, optimism, method = [], np.zeros(len(se)), np.full(len(se), "wald")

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
        down, up = value - low, high - value
        floor, ceiling = metric.range(contrast.paired)
        low = np.minimum(np.maximum(low - too_high, floor), value)
        high = np.maximum(np.minimum(high + too_low, ceiling), value)
        # An infinite term leaves no slope to go by, and so rules nothing out.
        unbounded = np.isinf(value) & (np.isnan(low) | np.isnan(high))
        low, high = np.where(unbounded, floor, low), np.where(unbounded, ceiling, high)
        none = np.full(len(value), np.nan)
        p = (
            _reconciled(np.where(unbounded, 1, p), value, low, high, level)
            if contrast.paired
            else none
        )
        return EstimateTable(
            **contrast._asdict(),
            metric=np.full(len(value), metric.name, object),
            value=value,
            se=np.where(np.isnan(low), np.nan, se),
            low=low,
            high=high,
            method=method,
            error_bound=bound,
            p=p,
            held_se=base.se,
            down=down,
            up=up,
            optimism=optimism,
            p_adjusted=holm(p, contrast.group, request.all_pairs) if contrast.paired else none,
            in_sample=chosen & isinstance(metric, ThresholdMetric),
            se_runs=none,
            se_rows=none,
        )

    def _from_evidence(self, metric: Metric, statistic: Statistic, value: Array | None) -> _Base:
        contrast, evidence = statistic.contrast, statistic.evidence
        if isinstance(evidence, Combined):
            return _Base(evidence, "combined", evidence.value, evidence.se, evidence.degrees)
        if isinstance(evidence, Tables):
            assert isinstance(metric, CountMetric)
            one = (self.task.one_table(metric) if contrast.view[0] == NONE else None) or OneTable(
                metric
            )
            score = score_test(one.metric, evidence, self.request.weighting, contrast.paired)
            return _Base(score, score.method, score.value, score.se, score.scale.degrees)
        one_view = contrast.view[0] != NONE or not self.task.per_class
        delong = one_view and metric.formula is areas.roc_auc.formula
        moments = evidence if value is None else evidence._replace(value=value)
        # Where no row has influence on either model, as at AUC 1, DeLong's test would be certain.
        published = delong & (moments.simple > 0) & ((moments.se > 0) | (moments.value == 0))
        test = (
            DifferenceTest(moments, published)
            if contrast.paired
            else MomentTest(moments, metric.bounds)
        )
        method, optimism = "delong" if delong else "influence", np.nan_to_num(moments.optimism)
        return _Base(test, method, moments.value, moments.se, moments.degrees, optimism)

    def _variance_with_choice(self, metric: Metric, noise: ChoiceNoise, se: Array) -> Array:
        """Of differences at thresholds that another sample would have put elsewhere."""
        assert isinstance(metric, ThresholdMetric)
        tables = noise.tables.reshape(*noise.tables.shape[:-1], len(noise.units), -1)
        outcomes = self.request.weighting.outcomes(tables.transpose(0, 3, 1, 4, 2))
        pairs = noise.pairs[:, : len(se) // len(noise.units)]
        moved = variances_of_differences(self.task.pooled(metric, outcomes), *pairs)
        units, moved = noise.units.repeat(moved.shape[1]), moved.ravel()
        if self.request.choosers:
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
