"""Charts with a curve for each model or class: ROC, precision–recall, gain, lift, calibration."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._errors import InputError, joined, quoted, suggestion
from cutline._inference.curve import Curve
from cutline._metrics import formulas
from cutline._metrics.levels import Counts, Levels
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._policy.choice import Threshold
from cutline._policy.plan import Requirement
from cutline._records import count
from cutline._report import clinical
from cutline._report.chart import COLORS, FAINT, LIMIT, Axis, Chart, Mark, Style, between, steps
from cutline._report.crossings import notable_crossing
from cutline._report.estimates import check_model, style_number
from cutline._report.picks import weakest_first
from cutline._report.words import NO_CURVE, figure, percent, shown, term
from cutline._types import Label

MOST_CURVES, MOST_CLASS_CURVES = 20, 7
_MOST_CROSSINGS = 4


class Series(NamedTuple):
    """One line in a chart of curves: a model or one of its runs, or a class against the rest."""

    name: str
    number: int
    curve: Curve | None
    thin: Levels | None
    point: Counts | None
    metrics: Any
    threshold: Threshold | None
    style: Style


class Extras(NamedTuple):
    """What is drawn with the curves."""

    bands: bool = True
    intervals: bool = False
    thresholds: bool = False
    most: int = MOST_CURVES


_USUAL = Extras()


class Gallery:
    """A result's charts. With many classes, the curves are `model`'s, of all or one `label`."""

    def __init__(
        self,
        findings: Evaluation,
        model: str | None = None,
        label: Label | None = None,
        extras: Extras = _USUAL,
    ):
        self._extras = extras
        self.findings, self._curves, self._label = findings, findings.curves, label
        self.prevalence = findings.assumed_prevalence
        if model is not None:
            check_model(findings, model)
        if label is not None and not (findings.per_class and label in findings.labels):
            fix = suggestion(label, findings.labels) if findings.per_class else "Leave it out."
            raise InputError(f"There are no curves by the label {quoted(label)}. {fix}")
        models = findings.order if model is None else [model]
        self._runs = [run for name in models for run in findings.entrants.get(name, [name])]

    @cached_property
    def scored(self) -> str:
        """The run to draw when only one fits: the one asked for, or the best with scores."""
        names = {name for name, _ in self._curves}
        if (name := next((each for each in self._runs if each in names), None)) is None:
            raise InputError(NO_CURVE)
        return name

    @cached_property
    def series(self) -> list[Series]:
        findings, drawn = self.findings, {self.scored, *self._runs[: self._extras.most]}
        if findings.per_class:
            return self._classes()
        return [
            self._series(
                name, k, (name, findings.positive), run, 0, Style.nth(style_number(findings, name))
            )
            for k, (name, run) in enumerate(findings.runs.items())
            if name in drawn
        ]

    def _classes(self) -> list[Series]:
        findings, run = self.findings, self.findings.runs[self.scored]
        classes = dict(run.classes or ())
        if run.cells is not None:
            present = {truth for truth, _, _ in run.cells}
            classes = {label: each for label, each in classes.items() if label in present}
        drawn = list(classes) if self._label is None else [self._label]
        if len(drawn) > MOST_CLASS_CURVES or (len(drawn) > 1 and run.cells is None):
            drawn = weakest_first(findings, classes, "roc_auc")[:MOST_CLASS_CURVES]
        views = enumerate(map(findings.labels.index, drawn))
        return [
            self._series(str(label), k, (self.scored, label), run, view, Style.nth(k))
            for label, (k, view) in zip(drawn, views, strict=True)
        ]

    def _series(
        self,
        name: str,
        number: int,
        key: tuple[str, Any],
        run: ModelResult,
        view: int,
        style: Style,
    ) -> Series:
        curve, tables = self._curves.get(key), self.findings.tables[key[0]]
        cut = run.thresholds.get(key[1]) if run.thresholds else run.threshold
        marked = [cut.value, *(cut.range or ())] if cut and cut.value is not None else []
        marked += [run.review.low, run.review.high] if run.review else []
        thin = curve and curve.thinned(self.prevalence, [curve.scale(x) for x in marked])
        point = None
        if tables is not None and (marked or curve is None):
            point = Counts(*(count(cell[view]) for cell in tables))
        metrics = run.metrics if run.classes is None else run.classes[key[1]]
        return Series(name, number, curve, thin, point, metrics, cut, style)

    def _values(self, metric: Metric, counts: Counts) -> Any:
        return metric(*counts.at_prevalence(self.prevalence))

    def _lines(self, x: Metric, y: Metric, band: str = "", area: str = "") -> list[Mark]:
        """Each series' band, curve and operating point."""
        bands, marks = [], []
        banded = self._extras.bands and not self.findings.per_class
        banded &= len(self.series) <= clinical.MOST_BANDS
        for name, k, curve, thin, point, metrics, cut, style in self.series:
            if curve is not None and thin is not None:
                if banded and band and (found := curve.bands(self.findings.level, self.prevalence)):
                    bands.append(Mark("area", *between(*found[band]), style, role=f"{band}-band"))
                xy = self._values(x, thin.counts()), self._values(y, thin.counts())
                label = f"{name} ({figure(metrics[area].value)})" if area in metrics else name
                if area in metrics and self._extras.intervals:
                    label = f"{name}: {shown(metrics[area])}"
                across, up = steps(*xy) if band == "pr" else xy
                marks.append(Mark("line", across, up, style, label, f"{band}-{k}"))
            if point is not None:
                at = [self._values(x, point)], [self._values(y, point)]
                marks.append(Mark("dots", *at, style, None if curve else name, f"{band}-point-{k}"))
                if self._extras.thresholds and cut is not None and cut.value is not None:
                    marks.append(Mark("note", at[0][0], at[1][0], style, f" {cut.value:.4g}"))
        return bands + self._limits(x, y) + marks

    def _limits(self, x: Metric, y: Metric) -> list[Mark]:
        """A line for each requirement on either axis."""
        return [
            Mark(
                "line",
                ends if axis is x else [0, 1],
                [0, 1] if axis is x else ends,
                LIMIT,
                f"required: {each}",
            )
            for each in self.findings.plan.limits
            for axis in (x, y)
            if (ends := limit_ends(each, axis))
        ]

    def _caption(self, text: str, marks: list[Mark]) -> str:
        kinds, level = {mark.kind for mark in marks}, percent(self.findings.level)
        text += " Dots mark the thresholds." * ("dots" in kinds)
        text += f" A band holds the whole true curve with {level} confidence." * ("area" in kinds)
        left = 0 if self.findings.per_class else len(self._runs) - len(self.series)
        return text + f" The best {len(self.series)} are drawn." * (left > 0)

    def _title(self, title: str) -> str:
        if not self.findings.per_class:
            return title
        some = len(self.findings.labels) > len(self.series)
        if self.findings.task == "multilabel":
            return f"{title}, {f'the {len(self.series)} weakest labels' if some else 'by label'}"
        which = f"the {len(self.series)} weakest classes" if some else "each class"
        return f"{title}, {which} against the rest"

    def _areas(self, metric: str) -> str:
        return f" The legend gives {metric}." * any(metric in each.metrics for each in self.series)

    def roc(self) -> Chart:
        marks = [Mark("line", [0, 1], [0, 1], FAINT)]
        marks += self._lines(formulas.fpr, formulas.recall, "roc", "roc_auc")
        thin = {each.name: each.thin for each in self.series if each.thin is not None}
        for pair in self.findings.comparisons:
            # Curves that cross again and again are within noise of each other all the way.
            if (
                pair.crossings
                and len(pair.crossings) <= _MOST_CROSSINGS
                and {pair.a, pair.b} <= set(thin)
                and (len(thin) == 2 or notable_crossing(self.findings, pair))
            ):
                counts = thin[pair.a].counts()
                y = np.interp(pair.crossings, formulas.fpr(*counts), formulas.recall(*counts))
                marks.append(Mark("rings", pair.crossings, y, Style(COLORS[-1]), "curves cross"))
        x, y = (Axis.share(term(self.findings, each)) for each in ("false-positive rate", "recall"))
        text = f"{y.label.capitalize()} against {x.label}. Nearer the top left is better."
        return Chart(
            self._title("ROC curves"),
            self._caption(text, marks) + self._areas("roc_auc"),
            x,
            y,
            marks,
        )

    def precision_recall(self) -> Chart:
        marks = []
        for f1 in () if self.findings.plan.preset else (0.2, 0.4, 0.6, 0.8):
            recall = np.linspace(f1 / (2 - f1), 1, 60)
            precision = f1 * recall / (2 * recall - f1)
            marks += [
                Mark("line", recall, precision, FAINT),
                Mark("note", 1, precision[-1], FAINT, f"F1 {f1}"),
            ]
        marks += self._lines(formulas.recall, formulas.precision, "pr", "average_precision")
        x, y = (Axis.share(term(self.findings, each)) for each in ("recall", "precision"))
        title, text = f"PPV by {x.label}", f"PPV against {x.label}."
        if not self.findings.plan.preset:
            title = "Precision–recall curves"
            text = "Precision against recall, over lines of equal F1."
        text = self._caption(f"{text} Nearer the top right is better.", marks)
        text += self._areas("average_precision")
        return Chart(self._title(title), text, x, y, marks)

    def gain(self) -> Chart:
        marks = [
            Mark("line", [0, 1], [0, 1], FAINT),
            *self._lines(formulas.flagged, formulas.recall),
        ]
        text = "The share of positives found against the share of rows flagged."
        x, y = Axis.share("share flagged"), Axis.share(term(self.findings, "recall"))
        return Chart(self._title("Gain"), text, x, y, marks)

    def lift(self) -> Chart:
        marks = self._lines(formulas.flagged, formulas.lift)
        top = max(np.nanmax(np.append(mark.y, 1)) for mark in marks)
        text = "How many times commoner positives are among the flagged rows than among all rows."
        x, y = Axis.share("share flagged"), Axis.over("lift", 0, 1.05 * top)
        return Chart(self._title("Lift"), text, x, y, [Mark("line", [0, 1], [1, 1], FAINT), *marks])

    def one(self) -> Series:
        """For a chart that has room for only one."""
        if self.findings.task == "multiclass" and self._label is None:
            raise InputError(
                "This chart is for two classes. Pass label=, for one against the rest."
            )
        return next((each for each in self.series if each.name == self.scored), self.series[0])

    def calibration(self) -> Chart:
        curves = [
            (s.name, s.curve, s.style) for s in self.series if s.curve and s.curve.of_probabilities
        ]
        chart = clinical.calibration(self.findings, curves, self._extras.bands)
        return chart._replace(title=self._title(chart.title))

    def decision_curve(self) -> Chart:
        findings, some = self.findings, len(self._runs) < len(self.findings.runs)
        if some and findings.risks and findings.risks.keys().isdisjoint(self._runs):
            raise InputError(f"Net benefit needs probabilities, which {joined(self._runs)} lacks.")
        benefits = findings.benefits(runs=self._runs) if some else findings.decision_curves
        return clinical.decision_curve(findings, benefits, self._extras.bands)


def limit_ends(requirement: Requirement, axis: Metric) -> list[float]:
    """Twice its limit, on an axis of that rate or of the rest of it."""
    assert isinstance(axis, ThresholdMetric)
    rate = requirement.metric.rate if isinstance(requirement.metric, ThresholdMetric) else None
    if rate is None or axis.rate not in (rate, rate[::-1]):
        return []
    return [requirement.limit if rate == axis.rate else 1 - requirement.limit] * 2
