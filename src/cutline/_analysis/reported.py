"""The records of each model, pair and slice."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis import records
from cutline._analysis.labels import labelled_rows, pool_rows
from cutline._analysis.measure import Measured, optimism_factor
from cutline._analysis.records import Comparison, ModelResult, Slice
from cutline._analysis.slices.gaps import prevalences
from cutline._data.slicing import plainest
from cutline._inference.contrast import NONE, REFERENCE, joined
from cutline._inference.curve import Orientation
from cutline._inference.estimates import Claim, Estimate
from cutline._inference.gather import PREVALENCE, gather
from cutline._inference.infer import Estimator
from cutline._inference.methods.score_test import mcnemar
from cutline._inference.samples.design import ClassSizes
from cutline._inference.samples.ranked import ClassWeighting
from cutline._inference.samples.sample import Group
from cutline._metrics import formulas
from cutline._metrics.levels import POSITIVE, Counts
from cutline._metrics.metric import CountMetric, RiskMetric, ThresholdMetric
from cutline._policy.band import REVIEW
from cutline._policy.choice import Threshold
from cutline._policy.outlook import with_outlook
from cutline._policy.policy import at_least
from cutline._records import Frozen, count
from cutline._tasks import task_of

# A slice is too small to judge with fewer rows or clusters than this in a class, or, when there
# are many classes, than three times this in all.
SMALL = 10


class OperatingPoint(NamedTuple):
    """At a model's threshold. Readers are told of these whether or not they asked for them."""

    precision: float
    recall: float
    f1: float
    geometric_mean: float
    specificity: float


_AT_POINT = (
    formulas.precision,
    formulas.recall,
    formulas.f1,
    formulas.fowlkes_mallows,
    formulas.specificity,
)


def _rescaled(record: Threshold, scale: Orientation) -> Threshold:
    if record.value is None:
        return record
    at_range = record.at_range and Frozen((k, scale.order(v)) for k, v in record.at_range.items())
    return replace(
        record,
        value=scale(record.value),
        side=scale.side,
        range=record.range and scale.range(record.range),
        at_range=at_range,
    )


def plain_threshold(measured: Measured, name: str, number: int) -> Any:
    """On the scores' own scale: the shortest decimal that flags the same rows as a long one."""
    policy, data = measured.policies[name], measured.data
    value = policy.thresholds[number]
    # With repeats, there are scores between those that are ranked.
    hidden = measured.plan.cross_validated and data.runs
    long = isinstance(value, float) and math.isfinite(value) and float(f"{value:.4g}") != value
    if long and not hidden:
        view = number * measured.task.per_class
        ranked = measured.overall.holding(name).ranked(name, view)
        highest = ranked.levels.scores if ranked.tops is None else ranked.tops
        below = highest[ranked.levels.cut(value) :][:1].tolist() or [value - abs(value) / 100]
        if data.labelling is not None:
            scores = (
                task_of(data.labelling.pool).view(data.labelling.pool.outputs[name], view).scores
            )
            below = [scores.max(where=~at_least(scores, value), initial=below[0])]
        if (record := policy.choices[number].record) is not None and record.source == "given":
            # The user knows this number, and would take a much shorter one for another.
            below = [max(below[0], value - abs(value) * 1e-6)]
        value = plainest(float(below[0]), value)
    return policy.orientation(value)


def _of_runs(runs: Mapping[str, Threshold | None]) -> Threshold | None:
    """One view's. Runs are seldom on one scale, so each keeps the threshold that it has."""
    known = {name: each for name, each in runs.items() if each is not None}
    if not known:
        return None
    sources, first = {each.source for each in known.values()}, next(iter(known.values()))
    if "infeasible" in sources:
        return Threshold(source="infeasible")
    values = Frozen((name, each.value) for name, each in known.items() if each.value is not None)
    outlooks = [each.expected or Frozen[str, float]() for each in known.values()]
    expected = Frozen(
        (name, fmean(each[name] for each in outlooks)) for name in min(outlooks, key=len)
    )
    same = len(set(values.values())) <= 1
    return Threshold(
        value=first.value if same else None,
        _plain=first._plain if same else None,
        side=first.side if len({each.side for each in known.values()}) == 1 else None,
        source="chosen" if "chosen" in sources else "given",
        guaranteed=first.guaranteed,
        expected=expected or None,
        runs=None if same else values,
    )


def _review_counts(high: Counts, low: Counts) -> records.ReviewCounts:
    cells = {"tp": high.tp, "fp": high.fp, "fn": low.fn, "tn": low.tn}
    cells["positives_reviewed"] = np.maximum(low.tp - high.tp, 0)
    cells["negatives_reviewed"] = np.maximum(low.fp - high.fp, 0)
    return records.ReviewCounts(**{cell: count(total[0]) for cell, total in cells.items()})


def _uncalibrated(measured: Measured) -> dict[Claim, Frozen[str, Estimate]]:
    """The metrics of probabilities, before the updates."""
    risks = [metric for metric in measured.plan.metrics if isinstance(metric, RiskMetric)]
    if not (risks and measured.data.uncalibrated):
        return {}
    sample = replace(measured.overall.samples[0], outputs=measured.data.uncalibrated, held_out={})
    request = replace(measured.request.singly(risks, measured.plan.prevalence), policies={})
    gathered = gather(0, Group([sample]), request)
    return Estimator(measured.task, request, measured.plan.level).table([gathered]).records(False)


class Records:
    """Makes each group's."""

    def __init__(self, measured: Measured):
        self._measured = measured
        self._task = measured.task
        self._models = measured.models
        self._names = list(measured.data.outputs)
        self._estimates = self._by_run = measured.tables[0].records(measured.binned)
        if measured.models.has_runs:
            self._by_run = measured.by_run.records(measured.binned)
        self._gaps = measured.gaps[0].records(measured.binned) if measured.gaps else {}
        self._mcnemar = self._mcnemar_p()
        self._uncalibrated = _uncalibrated(measured)
        self._prevalences: Mapping[Claim, Mapping[str, Estimate]] = {}
        if measured.groups[0].prevalence is not None:
            shares = prevalences(measured.groups, self._task, measured.request, measured.plan.level)
            self._prevalences = shares.records(False)
        self._thresholds = {
            name: measured.policies[name].by_view(list(self._settled(name, number)))
            for number, name in enumerate(self._names)
        }
        self._at_half: dict[str, list[Frozen[str, float]]] = {}
        self.points: dict[str, list[OperatingPoint]] = {}
        for name, policy in measured.policies.items():
            if not (self._task.per_class or policy.reviews):
                self._add_points(name)

    def _add_points(self, name: str) -> None:
        """In each group: at the model's threshold and, for probabilities, at 0.5."""
        measured = self._measured
        sample = measured.overall.holding(name)
        tallied = [group.tallied[name] for group in measured.groups]
        counted = [metric for metric in measured.plan.metrics if isinstance(metric, CountMetric)]
        probable = sample.ranked(name).levels.are_probabilities and name in sample.scored
        if probable and counted and name not in measured.data.negated:
            keys = [metric.name for metric in counted]
            rows = self._values(counted, [each.at_half for each in tallied])
            self._at_half[name] = [Frozen(zip(keys, row, strict=True)) for row in rows]
        if tallied[0].tables is not None:
            rows = self._values(_AT_POINT, [each.tables for each in tallied])
            self.points[name] = list(map(OperatingPoint._make, rows))

    def _settled(self, name: str, number: int) -> Iterator[Threshold | None]:
        """Each of a run's thresholds."""
        measured, task = self._measured, self._task
        policy = measured.policies[name]
        for k, choice in enumerate(policy.choices):
            record = choice.record
            if choice.chosen:
                view = k if task.per_class else NONE
                optimism = {
                    metric: measured.request.optimism[metric][number, view]
                    for metric in filter(task.of_each_view, measured.plan.metrics)
                    if isinstance(metric, ThresholdMetric) and policy.depends_on(k, metric)
                }
                sample, again = measured.overall.holding(name), measured.groups[0].rechosen[name][k]
                factor = optimism_factor(sample, name)
                record = with_outlook(choice, sample.ranked(name, view), again, optimism, factor)
            if record is not None and record.value is not None:
                record = replace(record, _plain=plain_threshold(measured, name, k))
            yield record and _rescaled(record, policy.orientation)

    def _values(self, metrics: Sequence[CountMetric], tables: list[Any]) -> Any:
        """For each group's table, each metric."""
        cells = np.reshape(tables, (-1, 4)).T
        overall = ClassWeighting(self._measured.plan.prevalence).counts(Counts(*cells[:, :1]))
        slices = self._measured.request.weighting.counts(Counts(*cells[:, 1:]))
        weighted = np.hstack([overall, slices])
        return np.transpose([metric.binary(*weighted) for metric in metrics]).tolist()

    def _mcnemar_p(self) -> dict[tuple[int, ...], float]:
        """Left out at chosen thresholds, where the test calls equal models different too often."""
        groups = self._measured.groups
        if not (parts := [each for group in groups for each in group.discordance]):
            return {}
        contrast, tables = (joined(column) for column in zip(*parts, strict=True))
        p = mcnemar(tables, np.array([group.simple for group in groups])[contrast.group])
        fixed = ~contrast.involves(self._measured.request.chosen)
        claims = np.transpose(contrast)[fixed].tolist()
        return dict(zip(map(tuple, claims), p[fixed].tolist(), strict=True))

    def prevalence(self, sizes: ClassSizes) -> float | None:
        totals = sizes.totals
        return float(totals[POSITIVE] / totals.sum()) if self._task.two_classes else None

    def runs(self, group: int) -> Frozen[str, ModelResult]:
        """Of each of the dataset's models."""
        return Frozen((name, self._run(group, k)) for k, name in enumerate(self._names))

    def models(self, group: int, runs: Frozen[str, ModelResult]) -> Frozen[str, ModelResult]:
        """Of the field, from those."""
        panels = self._measured.data.runs
        return Frozen(
            (name, self._panel(group, k, {run: runs[model] for run, model in panels[name].items()}))
            if name in panels
            else (name, runs[name])
            for k, name in enumerate(self._models.names)
        )

    def _fields(
        self,
        estimates: Mapping[Claim, Frozen[str, Estimate]],
        claim: Claim,
        thresholds: Sequence[Threshold | None],
    ) -> dict[str, Any]:
        """What a model has, whether or not it is a mean over runs."""
        if claim.group:
            # A guarantee, a range and an expectation are about all the rows, never about a slice.
            thresholds = [
                each
                and Threshold(
                    value=each.value, side=each.side, source=each.source, _plain=each._plain
                )
                for each in thresholds
            ]
        if not self._task.per_class:
            return {"metrics": estimates[claim], "threshold": thresholds[0]}
        labels = self._task.view_labels
        classes = Frozen((name, estimates[claim._replace(view=k)]) for k, name in enumerate(labels))
        by_label = Frozen((k, each) for k, each in zip(labels, thresholds, strict=False) if each)
        return {
            "metrics": estimates[claim],
            "classes": classes or None,
            "thresholds": by_label or None,
        }

    def _run(self, group: int, model: int) -> ModelResult:
        name, labels = self._names[model], self._task.labels
        policy = self._measured.policies[name]
        tallied = self._measured.groups[group].tallied[name]
        fields = self._fields(self._by_run, Claim(group, model), self._thresholds[name])
        if tallied.matrix is not None:
            cells = zip(*(column.tolist() for column in tallied.matrix), strict=True)
            answers = (*labels, REVIEW if policy.reviews else None)
            fields["cells"] = tuple((labels[t], answers[p], count(n)) for t, p, n in cells)
        if name in self.points and tallied.tables is not None:
            counts = {cell: count(n[0]) for cell, n in tallied.tables._asdict().items()}
            by_precision, by_recall = formulas.f1_gradient(*self.points[name][group][:2])
            fields["counts"] = records.TableCounts(**counts)
            if self._measured.plan.preset is None:
                fields["f1_gradient"] = records.Gradient(precision=by_precision, recall=by_recall)
        if tallied.with_review is not None and tallied.tables is not None:
            low, high = policy.saved
            plain = [plain_threshold(self._measured, name, k) for k in range(2)]
            fields["review"] = records.Review(
                low=low,
                high=high,
                _texts=(repr(min(plain)), repr(max(plain))),
                share=fields["metrics"][formulas.reviewed.name],
                counts=_review_counts(tallied.tables, tallied.with_review),
            )
        if self._measured.plan.abstaining and policy.acts:
            share, accuracy = (fields["metrics"][metric] for metric in ("reviewed", "accuracy"))
            fields["review"] = records.Abstention(low=policy.saved, share=share, accuracy=accuracy)
        if not group and (update := self._measured.data.calibrations.get(name)):
            line = {"intercept": update.intercept, "slope": update.slope}
            fields["calibration"] = records.Update(**line, temperature=update.temperature)
            fields["uncalibrated"] = self._uncalibrated.get(Claim(0, model))
        if not group and (share := self._measured.data.answered.get(name, 1)) < 1:
            fields["answered"] = float(share)
        at_half = self._at_half[name][group] if name in self._at_half else None
        return ModelResult(at_half=at_half, **fields)

    def _panel(self, group: int, number: int, runs: Mapping[str, ModelResult]) -> ModelResult:
        values = Frozen(
            (name, Frozen((metric, each.value) for metric, each in run.metrics.items()))
            for name, run in runs.items()
        )
        if len(runs) == 1:
            return replace(*runs.values(), runs=values)
        models = self._measured.data.runs[self._models.names[number]].values()
        views = zip(*(self._thresholds[model] for model in models), strict=True)
        thresholds = [_of_runs(dict(zip(runs, view, strict=True))) for view in views]
        answered = fmean(1 if run.answered is None else run.answered for run in runs.values())
        fields = self._fields(self._estimates, Claim(group, number), thresholds)
        return ModelResult(runs=values, answered=answered if answered < 1 else None, **fields)

    def comparisons(self, group: int) -> tuple[Comparison, ...]:
        names, models = self._models.names, self._models
        # McNemar's test is between two models, and so between no means over runs.
        only_run = np.where(models.sizes == 1, models.starts, NONE).tolist()

        def comparison(a: int, b: int) -> Comparison:
            curves = self._measured.groups[group].dominance.get((names[a], names[b]))
            return Comparison(
                a=names[a],
                b=names[b],
                mcnemar_p=self._mcnemar.get(Claim(group, only_run[a], only_run[b])),
                dominance=curves and curves.observed,
                crossings=curves and curves.crossings,
                dominance_shown=curves and curves.shown,
                differences=self._estimates[Claim(group, a, b)],
            )

        return tuple(map(comparison, *(each.tolist() for each in self._measured.pairs)))

    def slice(self, number: int) -> Slice:
        (by, value), group = self._measured.slices[number - 1], self._measured.groups[number]
        small = (
            group.by_class.units.min() < SMALL
            if self._task.two_classes
            else group.units < 3 * SMALL
        )
        models, shift = dict(self.models(number, self.runs(number))), None
        for k, (name, model) in enumerate(models.items()):
            gaps = dict(self._gaps.get(Claim(number, k, REFERENCE), ()))
            shift = gaps.pop(PREVALENCE.name, shift)
            models[name] = replace(model, gaps=Frozen(gaps) or None)
        return Slice(
            by=by,
            value=value,
            rows=pool_rows(self._measured, number),
            labelled=labelled_rows(self._measured, number),
            prevalence=self.prevalence(group.by_class),
            too_small=bool(small),
            _prevalence=self._prevalences.get(Claim(number, 0), {}).get(PREVALENCE.name),
            prevalence_gap=shift,
            models=Frozen(models),
            comparisons=self.comparisons(number),
        )
