"""Charts along one model's scores: its metrics by threshold, and each class's distribution."""

import math
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._errors import joined
from cutline._metrics import formulas
from cutline._report.chart import COLORS, LIMIT, Axis, Chart, Mark, Style, between, steps
from cutline._report.curves import Series, limit_ends
from cutline._types import Array


def thresholds(findings: Evaluation, series: Series) -> Chart:
    curve, thin = series.curve, series.thin
    assert curve is not None
    assert thin is not None
    marks, scores = _threshold_marks(findings, series, 1), curve.scale(thin.scores.astype(float))
    drawn = [formulas.precision, formulas.recall, formulas.f1]
    if findings.plan.preset:
        drawn = [formulas.ALIASES["sensitivity"], formulas.specificity]
    for k, metric in enumerate(drawn):
        values = metric(*thin.counts(slice(1, None)).at_prevalence(findings.assumed_prevalence))
        marks.append(Mark("line", *steps(scores, values), Style.nth(k), metric.name))
    span = curve.scale.range(curve.span())
    marks += [
        Mark("line", span, ends, LIMIT, f"required: {each}")
        for each in findings.plan.limits
        for metric in drawn
        if (ends := limit_ends(each, metric))
    ]
    text = f"The {joined(each.name for each in drawn)} of {series.name} at each threshold."
    label = "threshold" + ", flagging scores at or below it" * curve.scale.negated
    x = Axis.over(label, *span)
    return Chart(f"{series.name}: metrics by threshold", text, x, Axis.share("value"), marks)


def distributions(findings: Evaluation, series: Series) -> Chart:
    curve = series.curve
    assert curve is not None
    edges, *shares = curve.histogram()
    top, marks = 1.05 * float(np.max(shares)), list[Mark]()
    for k, (label, share) in enumerate(zip(("negatives", "positives"), shares[::-1], strict=True)):
        outline = curve.scale(edges).repeat(2), _closed(share)
        marks += [
            Mark("area", *outline, Style.nth(k)),
            Mark("line", *outline, Style.nth(k), label),
        ]
    marks += [mark for mark in _threshold_marks(findings, series, top) if mark.kind == "line"]
    text = f"The scores of {series.name} in each class. The less they overlap, the better."
    x = Axis.over("score", *curve.scale.range((edges[0], edges[-1])))
    y = Axis.over("share of the class", 0, top)
    return Chart(f"{series.name}: scores by class", text, x, y, marks)


def _threshold_marks(findings: Evaluation, series: Series, top: float) -> list[Mark]:
    cut, marks = series.threshold, []
    ranges: dict[str, Any] = {"plausible range": cut and not cut.guaranteed and cut.range}
    if (run := findings.runs.get(series.name)) and run.review:
        ranges["review band"] = run.review.low, run.review.high
    if series.curve and (certified := findings.certified.get(series.name)) is not None:
        levels, span, (sure,) = series.curve.levels, series.curve.span(), certified.nonzero()
        if sure[-1] - sure[0] == len(sure) - 1:
            ends = np.clip([float(levels.threshold(k)) for k in sure[[0, -1]]], *span)
            ranges["guaranteed thresholds"] = tuple(series.curve.scale(ends))
    for label, found in ranges.items():
        if found:
            outline = between(np.array(found, float), np.zeros(2), np.full(2, top))
            marks.append(Mark("area", *outline, Style("#555555"), label))
    if cut is not None and cut.value is not None and math.isfinite(cut.value):
        style = Style(COLORS[-1], (), 1.2)
        marks.append(
            Mark("line", [cut.value] * 2, [0, top], style, "threshold", f"cut-{series.number}")
        )
    return marks


def _closed(heights: Array) -> Array:
    return np.concatenate([[0], heights.repeat(2), [0]])
