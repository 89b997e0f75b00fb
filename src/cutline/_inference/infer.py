"""Where a claim gets its interval and its p-value, from the same tests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import NONE, TIE, Contrast, holm, joined
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import ChoiceNoise, Claims, Gathered, Statistic, by_kind
from cutline._inference.methods.bootstrap import variances_of_differences
from cutline._inference.methods.hypotheses import (
    Combined,
    DifferenceTest,
    MomentTest,
    PercentileTest,
    Test,
    Textbook,
    WaldTest,
)
from cutline._inference.methods.score_test import ScoreTest, score_test
from cutline._inference.request import Request
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.tables import Tables
from cutline._kernels.threads import in_turn
from cutline._metrics import areas
from cutline._metrics.metric import CountMetric, Metric, ThresholdMetric
from cutline._metrics.outcomes import Flagging
from cutline._progress import tracked
from cutline._tasks.task import Task
from cutline._types import Array

# Testing a pair takes about the time and memory of this many rows.
_ROWS_A_PAIR = 100
_ROUNDING = 1e-4


class _Base(NamedTuple):
    """The test that a statistic's own evidence calls for, and what goes with it."""

    test: Test
    method: Any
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
        if len(kinds := by_kind(groups)) > 1:
            return joined(list(map(self.table, kinds))).ordered(self.request.metrics)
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
                flattered = self._flattery(metric, singles.model, singles.view, singles.value)
                optimism = np.subtract(*contrast.terms(singles.group, singles.model, flattered))
                statistic = statistic._replace(error_bound=bound, choice=choice, optimism=optimism)
            tables.append(self.infer(metric, statistic, value))
        return tables

    def _flattery(self, metric: Metric, model: Array, view: Array, value: Array) -> Array:
        """By chosen thresholds. A slice's rows had the same part in the choice as any others."""
        if metric not in self.request.optimism:
            return np.zeros(len(value))
        optimism = self.request.optimism[metric][model, view]
        if metric.ratio:
            return np.where(np.isfinite(value), -value * np.expm1(-optimism), 0)
        return np.asarray(optimism)

    def infer(
        self, metric: Metric, statistic: Statistic, value: Array | None = None
    ) -> EstimateTable:
        """A value is rejected when every test rejects it, so the interval is the hull of theirs,
        and the p-value their greatest. `value` stands in for one measured more coarsely."""
        contrast, request, level = statistic.contrast, self.request, self.level
        base = self._from_evidence(metric, statistic, value)
        value, zero = base.value, np.zeros(len(base.value))
        flattery = statistic.optimism
        if flattery is None:
            flattery = self._flattery(metric, contrast.model, contrast.view, value)
        optimism = base.optimism + flattery if request.allowing else zero
        # The value that the tests are about may itself be too high, or too low, by this much.
        bound = zero if statistic.error_bound is None else statistic.error_bound
        too_high, too_low = bound + np.maximum(optimism, 0), bound - np.minimum(optimism, 0)
        if request.allowing:
            further, se, method = self._further(metric, statistic, base, (too_high, -too_low))
        else:
            base = self._plainly(metric, statistic, base)
            further, se, method = [], base.se, np.full(len(value), base.method)

        null = np.clip(value, -too_low, too_high) if contrast.paired else None
        low, high, p = base.test.run(level, null)
        for applies, other in further:
            outcome = other.run(level, null)
            low = np.minimum(low, np.where(applies, outcome.low, np.inf))
            high = np.maximum(high, np.where(applies, outcome.high, -np.inf))
            p = np.maximum(p, np.where(applies, outcome.p, 0))
        down, up = value - low, high - value
        if metric.ratio and not contrast.paired and not isinstance(base.test, MomentTest):
            too_high = bound + (too_high - bound) * np.nan_to_num(low / value)
        floor, ceiling = metric.range(contrast.paired)
        low = np.minimum(np.maximum(low - too_high, floor), value)
        high = np.maximum(np.minimum(high + too_low, ceiling), value)
        # An infinite term leaves no slope to go by, and so rules nothing out.
        unbounded = np.isinf(value) & (np.isnan(low) | np.isnan(high))
        low, high = np.where(unbounded, floor, low), np.where(unbounded, ceiling, high)
        none = zero + np.nan
        if contrast.paired:
            # No difference is no evidence, even with no variance.
            same = np.abs(value) < TIE
            value = np.where(same, 0.0, value)
            low[same], high[same] = np.minimum(low[same], 0), np.maximum(high[same], 0)
            p = _rounded(np.where(unbounded | same, 1, p), (low > 0) | (high < 0), 1 - level)
        p = np.where(np.isnan(low), np.nan, p) if contrast.paired else none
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
            in_sample=contrast.involves(request.chosen) & isinstance(metric, ThresholdMetric),
            se_runs=none,
            se_rows=none,
        )

    def _from_evidence(self, metric: Metric, statistic: Statistic, value: Array | None) -> _Base:
        contrast, evidence = statistic.contrast, statistic.evidence
        inflation = self.request.inflation
        if isinstance(evidence, Combined):
            return _Base(evidence, "combined", evidence.value, evidence.se, evidence.degrees)
        if isinstance(evidence, Tables):
            counted = self._of_one_table(metric, contrast)
            score = score_test(
                counted, evidence, self.request.weighting, contrast.paired, inflation
            )
            return _Base(score, score.method, score.value, score.se, score.scale.degrees)
        one_view = contrast.view[0] != NONE or not self.task.per_class
        delong = one_view and metric.formula in (areas.roc_auc.formula, areas.gini.formula)
        moments = evidence._replace(
            value=evidence.value if value is None else value,
            se=evidence.se * inflation**0.5,
            inflation=evidence.inflation * inflation,
        )
        # Where no row has influence on either model, as at AUC 1, DeLong's test would be certain.
        published = delong & ((moments.se > 0) | (moments.value == 0))
        chance = getattr(metric, "chance", None)
        test = (
            DifferenceTest(moments, np.where(published, moments.uneven, 1))
            if contrast.paired
            else MomentTest(moments, metric.bounds if chance is None else (chance, np.inf))
        )
        method, optimism = "delong" if delong else "influence", np.nan_to_num(moments.optimism)
        return _Base(test, method, moments.value, moments.se, moments.degrees, optimism)

    def _of_one_table(self, metric: Metric, contrast: Contrast) -> CountMetric:
        assert isinstance(metric, CountMetric)
        one = self.task.one_table(metric) if contrast.view[0] == NONE else None
        return metric if one is None else one.metric

    def _further(
        self, metric: Metric, statistic: Statistic, base: _Base, slack: tuple[Array, Array]
    ) -> tuple[list[tuple[Any, Test]], Array, Array]:
        """The other tests, each with the claims that it applies to; and the se and the method."""
        request, contrast = self.request, statistic.contrast
        test, value, se, method = base.test, base.value, base.se, np.full(len(base.se), base.method)
        chosen = contrast.involves(request.chosen)
        further: list[tuple[Any, Test]] = []
        if (drawn := statistic.percentiles) is not None:
            # Where all resamples gave one value, as at a perfect score, they have nothing to add.
            varied = drawn.se > 1e-12
            # A difference's resamples give a p-value for 0 alone, so their ends take no slack.
            shift = np.array(slack) if contrast.paired else 0
            further.append((varied, PercentileTest(drawn, request.levels, shift)))
            se = np.where(varied, drawn.se * request.inflation**0.5, se)
            method = np.where(varied, "bootstrap", method)
        if statistic.choice is not None:
            wider = np.sqrt(self._variance_with_choice(metric, statistic.choice, se))
            further.append((chosen, WaldTest(value, wider, base.degrees)))
            se, method = np.where(chosen, wider, se), np.where(chosen, "bootstrap", method)
        if isinstance(test, MomentTest) and type(metric) is ThresholdMetric:
            # A chosen threshold steers clear of the largest amounts, which new rows will not.
            skew = np.hypot(np.maximum(test.moments.skew, 0), test.moments.up)
            further.append((chosen, test._replace(moments=test.moments._replace(skew=skew))))
        if isinstance(test, ScoreTest) and contrast.paired:
            further += [(True, test.leaning())] if np.isinf(metric.bounds[1]) else []
            further += [] if chosen.all() else [(~chosen, test.signs())]
        return further, se, method

    def _plainly(self, metric: Metric, statistic: Statistic, base: _Base) -> _Base:
        """With the test of `interval="wald"`, or of "standard"."""
        evidence, paired = statistic.evidence, statistic.contrast.paired
        se = base.se if base.degrees is None else np.where(np.isnan(base.degrees), np.nan, base.se)
        if self.request.interval == "wald":
            # A few runs leave the standard error itself in doubt, as other packages also allow.
            degrees = base.degrees if isinstance(evidence, Combined) else None
            return base._replace(test=WaldTest(base.value, se, degrees), method="wald", se=se)
        if isinstance(evidence, Combined):
            return base
        scale, scored = "wald", np.zeros(len(se), bool)
        if isinstance(evidence, Tables):
            counted = self._of_one_table(metric, statistic.contrast)
            plain = np.isinf(evidence.survey_degrees)
            se = se * np.sqrt(1 - plain / evidence.units)
            if (rate := counted.rate) is not None and counted.average is None:
                scale = "wald" if paired else "logit"
                whole = self.request.weighting == ClassWeighting()
                scored = plain & (rate.within_class or whole) & (rate.same_rows or not paired)
        elif not paired:
            if isinstance(metric, CountMetric) and self.task.one_table(metric) is not None:
                counted = self._of_one_table(metric, statistic.contrast)
                scale = "logit" if counted.rate is not None and counted.average is None else scale
            modelled = ~np.isnan(evidence.model_se + se)
            se = np.where(modelled, evidence.model_se * self.request.inflation**0.5, se)
        scale = "log" if metric.ratio and not paired else scale
        test = Textbook(WaldTest(base.value, se, evidence.survey_degrees), scale, base.test, scored)
        usual = "delong" if base.method == "delong" else scale
        return base._replace(test=test, method=np.where(scored, base.method, usual), se=se)

    def _variance_with_choice(self, metric: Metric, noise: ChoiceNoise, se: Array) -> Array:
        """Of differences at thresholds that another sample would have put elsewhere."""
        assert isinstance(metric, ThresholdMetric)
        tables = noise.tables.reshape(*noise.tables.shape[:-1], len(noise.units), -1)
        outcomes = self.request.weighting.outcomes(tables.transpose(0, 3, 1, 4, 2))
        pairs = noise.pairs[:, : len(se) // len(noise.units)]
        moved = variances_of_differences(self.task.pooled(metric, outcomes), *pairs)
        units, moved = noise.units.repeat(moved.shape[1]), moved.ravel()
        moved *= self.request.inflation
        if self.request.choosers:
            return np.asarray(np.fmax(moved * units / (units - 1), se**2))
        # A slice's rows have little say in the thresholds, so the two kinds of noise add.
        return np.asarray(se**2 + np.nan_to_num(moved))


def _rounded(p: Array, apart: Array, risk: float) -> Array:
    """Limits and p-values are found by separate iterations, whose last digits could disagree."""
    agreeing = np.where(apart, np.fmin(p, np.nextafter(risk, 0)), np.fmax(p, risk))
    return np.where(np.abs(agreeing - p) < _ROUNDING * risk, agreeing, p)
