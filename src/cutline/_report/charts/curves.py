"""Charts with a curve for each model or class: ROC, precision–recall, gain, lift, calibration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import crossings
from cutline._errors import InputError, joined, quoted, suggestion
from cutline._inference.calibration import grouped, smooth
from cutline._inference.curve import Curve
from cutline._inference.estimates import Estimate
from cutline._metrics.formulas import flagged, fpr, lift, precision, recall
from cutline._metrics.levels import Counts, Levels
from cutline._metrics.metric import CountMetric, ThresholdMetric
from cutline._metrics.risks import calibration_intercept, calibration_slope, oe_ratio
from cutline._policy.choice import Threshold
from cutline._records import count
from cutline._report import charts
from cutline._report.charts import COLORS, FAINT, GUIDE, LIMIT, Axis, Chart, Mark, Style, between
from cutline._report.charts.estimates import runs_of, style_of
from cutline._report.words import NO_CURVE, NO_PROBABILITIES, figure, percent, shown
from cutline._report.words.spelling import term
from cutline._types import Label

_CLASS_CURVES, _BANDS, _GROUPED, _CROSSINGS, _BARS = 7, 2, 4, 4, 50
_DIAGONAL = Mark("line", [0, 1], [0, 1], FAINT)
_QUICK_LEVELS = 200_000
_OF_CALIBRATION = {oe_ratio: "O:E", calibration_intercept: "intercept", calibration_slope: "slope"}


class Series(NamedTuple):
    """One line in a chart of curves: a model or one of its runs, or a class against the rest."""

    name: str
    number: int
    curve: Curve | None
    thin: Levels | None
    point: Counts | None
    metrics: Mapping[str, Estimate]
    threshold: Threshold | None
    style: Style
    label: Label | None = None


@dataclass
class Gallery:
    """A result's curves. With many classes they are those of one `model`'s classes."""

    result: Evaluation
    model: str | None = None
    bands: bool = True
    intervals: bool = False
    thresholds: bool = False
    most: int = 20

    def __post_init__(self) -> None:
        self._runs = runs_of(self.result, self.model)

    @cached_property
    def _scored(self) -> str:
        """The run to draw when only one fits: the one asked for, or the best with scores."""
        if self.result.plan.abstaining:
            raise InputError("Under abstain, the one curve is that of cutline.plot.thresholds.")
        names = {name for name, _ in self.result.curves}
        for run in self._runs:
            if run in names:
                return run
        raise InputError(NO_CURVE)

    @cached_property
    def series(self) -> list[Series]:
        result, drawn = self.result, {self._scored, *self._runs[: self.most]}
        if not result.per_class:
            runs = enumerate(result.runs)
            return [self._series(k, name, result.positive) for k, name in runs if name in drawn]
        run = result.runs[self._scored]
        present = {truth for truth, _, _ in run.cells} if run.cells else set(result.labels)
        in_order = run.cells and len(present) <= _CLASS_CURVES
        order = result.labels if in_order else result.weakest_first(run)
        labels = [label for label in order if label in present]
        return [self._series(k, self._scored, x) for k, x in enumerate(labels[:_CLASS_CURVES])]

    def _series(self, number: int, name: str, label: Any) -> Series:
        result, run = self.result, self.result.runs[name]
        curve, table = result.curves.get((name, label)), result.tables[name]
        threshold = run.thresholds.get(label) if run.thresholds else run.threshold
        marked = []
        if threshold is not None and threshold.value is not None:
            marked += [threshold.value, *(threshold.range or ())]
        if run._band is not None:
            marked += [run._band.low, run._band.high]
        thin = curve and curve.thinned(result.assumed_prevalence, [curve.scale(x) for x in marked])
        point = None
        if table is not None and (marked or curve is None):
            view = result.labels.index(label) if result.per_class else 0
            point = Counts(*(count(cell[view]) for cell in table))
        drawn = number, curve, thin, point
        if run.classes is None:
            return Series(name, *drawn, run.metrics, threshold, style_of(result, name))
        return Series(str(label), *drawn, run.classes[label], threshold, Style.nth(number), label)

    def one(self, label: Label | None = None) -> Series:
        """For a chart that has room for only one."""
        result = self.result
        if label is None and result.task == "multiclass":
            fix = "Pass label=, for one against the rest."
            raise InputError(f"This chart is for two classes. {fix}")
        if label is None:
            return next((x for x in self.series if x.name == self._scored), self.series[0])
        if not (result.per_class and label in result.labels):
            fix = suggestion(label, result.labels) if result.per_class else "Leave it out."
            raise InputError(f"There are no curves by the label {quoted(label)}. {fix}")
        return self._series(0, self._scored, label)

    def _banded(self, names: Sequence[str]) -> Sequence[str]:
        """More than two bands would turn to mud, so of more curves only the best has one."""
        if len(names) <= _BANDS:
            return names
        return [] if self.result.per_class else [min(names, key=self._runs.index)]

    def _lines(self, x: CountMetric, y: CountMetric, role: str = "", area: str = "") -> list[Mark]:
        """Each series' band, curve and operating point, and the requirements on either axis."""
        result, prevalence = self.result, self.result.assumed_prevalence
        curved = [series.name for series in self.series if series.curve is not None]
        banded = self._banded(curved) if role and self.bands and not result.per_class else ()
        behind, marks = [], []
        for name, k, curve, thin, point, metrics, threshold, style, _ in self.series:
            if curve is not None and name in banded:
                bands = curve.bands(result.level, prevalence, result.plan.inflation)
                if role in bands:
                    behind.append(Mark("area", *between(*bands[role]), style, role=f"{role}-band"))
            if thin is not None:
                label = name
                if value := metrics.get(area):
                    label += f": {shown(value)}" if self.intervals else f" ({figure(value.value)})"
                counts = thin.counts().at_prevalence(prevalence)
                across, up = x(*counts), y(*counts)
                if role == "pr":
                    across, up = charts.steps(across, up)
                marks.append(Mark("line", across, up, style, label, f"{role}-{k}"))
            if point is not None:
                across, up = (metric(*point.at_prevalence(prevalence)) for metric in (x, y))
                entry = None if curve else name
                marks.append(Mark("dots", [across], [up], style, entry, f"{role}-point-{k}"))
                if self.thresholds and threshold is not None and threshold.value is not None:
                    marks.append(Mark("note", across, up, style, f" {threshold._text}"))
        behind += [Mark("line", [at, at], [0, 1], LIMIT, text) for at, text in required(result, x)]
        behind += [Mark("line", [0, 1], [at, at], LIMIT, text) for at, text in required(result, y)]
        return behind + marks

    def _chart(self, title: str, text: str, x: Axis, y: Axis, marks: list[Mark]) -> Chart:
        """With what its title and caption must say of the series that it has."""
        result, drawn = self.result, len(self.series)
        level = percent(result.level)
        if any(mark.kind == "area" for mark in marks):
            whose = "Each" if drawn <= _BANDS else "The best model's"
            text += f" {whose} band holds the whole true curve with {level} confidence."
        if not result.per_class:
            text += f" The best {drawn} are drawn." if len(self._runs) > drawn else ""
            return Chart(title, text, x, y, marks)
        some = len(result.labels) > drawn
        which = f"{f'the {drawn} weakest classes' if some else 'each class'} against the rest"
        if result.task == "multilabel":
            which = f"the {drawn} weakest labels" if some else "by label"
        return Chart(f"{self._scored}: {title}, {which}", text, x, y, marks)

    def _key(self, area: str) -> str:
        """What the dots and the legend's figures are."""
        text, band = "", self.result.plan.band
        if any(series.point for series in self.series):
            text += f" Dots mark the {'end of each band that rules in' if band else 'thresholds'}."
        if any(area in series.metrics for series in self.series):
            text += f" The legend gives {area}."
        return text

    def roc(self) -> Chart:
        result, marks = self.result, [_DIAGONAL, *self._lines(fpr, recall, "roc", "roc_auc")]
        thin = {series.name: series.thin for series in self.series if series.thin is not None}
        for pair in result.comparisons:
            # Curves that cross again and again are within noise of each other all the way.
            if not pair.crossings or len(pair.crossings) > _CROSSINGS:
                continue
            if {pair.a, pair.b} <= set(thin) and (len(thin) == 2 or any(crossings(result, [pair]))):
                counts = thin[pair.a].counts()
                y = np.interp(pair.crossings, fpr(*counts), recall(*counts))
                marks.append(Mark("rings", pair.crossings, y, Style(COLORS[-1]), "curves cross"))
        x, y = (Axis.share(term(self.result, word)) for word in ("false-positive rate", "recall"))
        text = f"{y.label.capitalize()} against {x.label}. Nearer the top left is better."
        return self._chart("ROC curves", text + self._key("roc_auc"), x, y, marks)

    def precision_recall(self) -> Chart:
        x, y = (Axis.share(term(self.result, word)) for word in ("recall", "precision"))
        title, text, marks = f"PPV by {x.label}", f"PPV against {x.label}.", []
        if not self.result.plan.preset:
            title = "Precision–recall curves"
            text = "Precision against recall, over lines of equal F1."
            for f1 in (0.2, 0.4, 0.6, 0.8):
                across = np.linspace(f1 / (2 - f1), 1, 60)
                up = f1 * across / (2 * across - f1)
                marks.append(Mark("line", across, up, FAINT))
                marks.append(Mark("note", 1, up[-1], FAINT, f"F1 {f1}"))
        marks += self._lines(recall, precision, "pr", "average_precision")
        text += f" Nearer the top right is better.{self._key('average_precision')}"
        return self._chart(title, text, x, y, marks)

    def gain(self) -> Chart:
        marks = [_DIAGONAL, *self._lines(flagged, recall)]
        text = "The share of positives found against the share of rows flagged."
        x, y = Axis.share("share flagged"), Axis.share(term(self.result, "recall"))
        return self._chart("Gain", text, x, y, marks)

    def lift(self) -> Chart:
        marks = [Mark("line", [0, 1], [1, 1], FAINT), *self._lines(flagged, lift)]
        top = np.nanmax(np.concatenate([mark.y for mark in marks]))
        text = "How many times commoner positives are among the flagged rows than among all rows."
        x, y = Axis.share("share flagged"), Axis.over("lift", 0, 1.05 * top)
        return self._chart("Lift", text, x, y, marks)

    @np.errstate(all="ignore")
    def calibration(self) -> Chart:
        drawn = [(s, s.curve) for s in self.series if s.curve and s.curve.of_probabilities]
        if not drawn:
            raise InputError(NO_PROBABILITIES)
        result, banded = self.result, self._banded([series.name for series, _ in drawn])
        level, share, inflation = result.level, result.assumed_prevalence, result.plan.inflation
        lines = [smooth(c, level, share, inflation) for _, c in drawn]
        groups = [
            grouped(c.levels.at_prevalence(share), c.deflated(inflation), level) for _, c in drawn
        ]
        top = min(1.05 * max(np.nanmax([c.risk, c.observed]) for c in lines + groups), 1) or 1
        marks = [Mark("line", [0, top], [0, top], Style(GUIDE, (), 1))]
        for (series, curve), line, dots in zip(drawn, lines, groups, strict=True):
            style = series.style
            if series.name in banded:
                if self.bands:
                    marks.append(Mark("area", *between(line.risk, line.low, line.high), style))
                low, high = np.clip([dots.low, dots.high], 0, top)
                marks.append(charts.whiskers(dots.risk, low, high, style))
                marks += _risks_by_outcome(curve.levels, top, style)
            if len(drawn) <= _GROUPED:
                small = style._replace(width=1.1)
                marks.append(Mark("dots", dots.risk[::-1], dots.observed[::-1], small))
            marks.append(Mark("line", line.risk, line.observed, style, self._legend(series, curve)))
        x, y = (term(result, word) for word in ("probability", "share of positives"))
        text = f"The {y} by {x}, smoothed. Honest probabilities lie on the diagonal."
        if len(drawn) <= _GROUPED:
            text += " Dots are groups of rows."
        if banded:
            text += (
                f" Upright lines are the groups' {percent(level)} intervals. The bars show the "
                "risks of the positives above their line, and of the negatives below it."
            )
        title = "Calibration after the update" if result.calibrations else "Calibration"
        y_axis = Axis.over(y, 0, top)._replace(low=-0.22 * top)
        return self._chart(title, text, Axis.over(x, 0, top), y_axis, marks)

    def _legend(self, series: Series, curve: Curve) -> str:
        """With the statistics of calibration.

        They are worked out here only where that is exact, and quicker than the rest of the page.
        """
        result, figures = self.result, []
        exact = not (result.binned or result.calibrations)
        for metric, name in _OF_CALIBRATION.items():
            if metric.name in series.metrics:
                figures.append(f"{name} {series.metrics[metric.name].value:z.2f}")
            elif exact and (metric is oe_ratio or len(curve.levels.scores) <= _QUICK_LEVELS):
                value = metric(curve.levels.at_prevalence(result.assumed_prevalence))
                figures += [f"{name} {value:z.2f}"] if np.isfinite(value) else []
        return f"{series.name}: {', '.join(figures)}" if figures else series.name

    def decision_curve(self) -> Chart:
        result, some = self.result, len(self._runs) < len(self.result.runs)
        if some and result.risks and result.risks.keys().isdisjoint(self._runs):
            raise InputError(f"Net benefit needs probabilities, which {joined(self._runs)} lacks.")
        curves = result.benefits(runs=self._runs) if some else result.decision_curves
        first = next(iter(curves.values()))
        highest = np.fmax.reduce([first.treat_all, *(curve.value for curve in curves.values())])
        end = min(1.15 * first.threshold[highest > 0].max(initial=first.threshold[0]), 1)
        top, kept = 1.08 * max(highest.max(), 1e-3), first.threshold <= end
        risks, marks = first.threshold[kept], []

        def visible(values: Any) -> Any:
            return np.maximum(values[kept], -0.6 * top)

        for name, curve in curves.items():
            style = style_of(result, name)
            if self.bands and name in self._banded(list(curves)):
                band = between(risks, visible(curve.low), visible(curve.high))
                marks.append(Mark("area", *band, style))
            marks.append(Mark("line", risks, visible(curve.value), style, name))
        dashed = Style(GUIDE, (6, 4), 1.6)
        marks.append(Mark("line", risks, visible(first.treat_all), dashed, "treat all"))
        marks.append(Mark("line", [0, end], [0, 0], Style(COLORS[-1], (), 1), "treat none"))
        text = (
            "The net benefit of treating those whose risk is at or above each threshold. A model "
            "is of use where it is above both treating all and treating none."
        )
        if self.bands:
            text += f" Shading gives the {percent(result.level)} interval at each threshold."
        x, y = Axis.over("risk threshold", 0, end), Axis.over("net benefit", -top / 5, top)
        return Chart("Decision curve", text, x, y, marks)


def _risks_by_outcome(levels: Levels, top: float, style: Style) -> Iterator[Mark]:
    """Two histograms back to back, in the room under the axis's 0. Each has its own scale."""
    edges = np.linspace(0, top, _BARS + 1)
    cuts = np.array([len(levels.scores), *levels.cuts(edges[1:-1]), 0])
    for totals, sign in ((levels.tp, 1), (levels.fp, -1)):
        rows = -np.diff(totals[cuts])
        x, heights = charts.bars(edges, rows / (rows.max() or 1))
        yield Mark("line", x, top * (0.09 * sign * heights - 0.12), Style(style.color, (), 0.9))
        yield Mark("note", top, top * (0.045 * sign - 0.12), FAINT, "pos." if sign > 0 else "neg.")


def required(
    result: Evaluation, axis: CountMetric, label: Label | None = None
) -> Iterator[tuple[float, str]]:
    """The place and legend of each requirement on an axis's rate, or on the rest of it."""
    for need in result.plan.limits:
        rate = need.metric.rate if isinstance(need.metric, ThresholdMetric) else None
        asked = need.label is None if label is None else need.applies(label)
        if rate is not None and asked and axis.rate in (rate, rate[::-1]):
            yield need.limit if rate == axis.rate else 1 - need.limit, f"required: {need}"
