"""Along one model's scores: its metrics by threshold, each class's scores, and the sliders."""

import math
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Abstention
from cutline._errors import joined
from cutline._metrics import formulas
from cutline._metrics.formulas import flagged, precision
from cutline._records import count
from cutline._report.charts import COLORS, LIMIT, Axis, Chart, Mark, Style, bars, between, steps
from cutline._report.charts.curves import Gallery, Series, required
from cutline._report.charts.estimates import runs_of, style_of
from cutline._report.names import shortened

# With so few distinct confidences, a line would suggest thresholds that do not exist.
_FEW_POINTS = 30


def thresholds(result: Evaluation, series: Series) -> Chart:
    curve, thin = series.curve, series.thin
    assert curve is not None
    assert thin is not None
    metrics = [formulas.precision, formulas.recall, formulas.f1]
    if result.plan.preset:
        metrics = [formulas.ALIASES["sensitivity"], formulas.specificity]
    scores, span = curve.scale(thin.scores.astype(float)), curve.scale.range(curve.span())
    counts = thin.counts(slice(1, None)).at_prevalence(result.assumed_prevalence)
    marks = [*_ranges(result, series), *_threshold(series, 1)]
    for k, metric in enumerate(metrics):
        marks.append(Mark("line", *steps(scores, metric(*counts)), Style.nth(k), metric.name))
        for at, legend in required(result, metric, series.label):
            marks.append(Mark("line", span, [at, at], LIMIT, legend))
    text = f"The {joined(metric.name for metric in metrics)} of {series.name} at each threshold."
    label = "threshold, flagging scores at or below it" if curve.scale.negated else "threshold"
    x = Axis.over(label, *span)
    return Chart(f"{series.name}: metrics by threshold", text, x, Axis.share("value"), marks)


def distributions(result: Evaluation, series: Series) -> Chart:
    curve = series.curve
    assert curve is not None
    edges, positives, negatives = curve.histogram()
    top, marks = 1.05 * float(np.max([positives, negatives])), []
    for k, (label, shares) in enumerate({"negatives": negatives, "positives": positives}.items()):
        outline = bars(curve.scale(edges), shares)
        marks += [Mark("area", *outline, Style.nth(k)), Mark("line", *outline, Style.nth(k), label)]
    text = f"The scores of {series.name} in each class. The less they overlap, the better."
    label = "updated probability" if result.calibrations else "score"
    x = Axis.over(label, *curve.scale.range((edges[0], edges[-1])))
    y = Axis.over("share of the class", 0, top)
    return Chart(f"{series.name}: scores by class", text, x, y, marks + _threshold(series, top))


def abstention(result: Evaluation, model: str | None = None) -> Chart:
    limits = [need for need in result.plan.limits if need.metric.name == "accuracy"]
    marks = [Mark("line", [0, 1], [need.limit] * 2, LIMIT, f"required: {need}") for need in limits]
    for (name, _), curve in result.curves.items():
        if name not in runs_of(result, model)[: len(COLORS)]:
            continue
        thin, style = curve.thinned(None), style_of(result, name)
        share, accuracy = flagged(*thin.counts()), precision(*thin.counts())
        # Accuracy jumps about among the first few answers, and one that is no class is never given.
        shown = (share >= 0.02) & (np.append(np.inf, thin.scores) > -np.inf)
        marks.append(Mark("line", share[shown], accuracy[shown], style, name))
        if np.count_nonzero(shown) <= _FEW_POINTS:
            marks.append(Mark("rings", share[shown], accuracy[shown], style))
        if isinstance(at := result.runs[name].review, Abstention):
            marks.append(Mark("dots", [1 - at.share.value], [at.accuracy.value], style))
    text = (
        "The accuracy of the answers that are given, as less confident ones are let in. Dots mark "
        "the thresholds. Nearer the top right is better."
    )
    y = Axis.around("accuracy", np.concatenate([[1.0], *(mark.y for mark in marks)]))
    return Chart("Accuracy by the share answered", text, Axis.share("share answered"), y, marks)


def _ranges(result: Evaluation, series: Series) -> list[Mark]:
    ranges: dict[str, Any] = {}
    if series.threshold and series.threshold.range and not series.threshold.guaranteed:
        ranges["plausible range"] = series.threshold.range
    if (run := result.runs.get(series.name)) and run._band:
        ranges["review band"] = run._band.low, run._band.high
    if (curve := series.curve) and (certified := result.certified.get(series.name)) is not None:
        (sure,) = certified.nonzero()
        if sure[-1] - sure[0] == len(sure) - 1:
            ends = [float(curve.levels.threshold(cut)) for cut in sure[[0, -1]]]
            ranges["guaranteed thresholds"] = curve.scale(np.clip(ends, *curve.span()))
    return [
        Mark("area", *between(np.array(ends, float), [0, 0], [1, 1]), Style("#555555"), label)
        for label, ends in ranges.items()
    ]


def _threshold(series: Series, top: float) -> list[Mark]:
    value = series.threshold.value if series.threshold else None
    if value is None or not math.isfinite(value):
        return []
    style = Style(COLORS[-1], (), 1.2)
    return [Mark("line", [value, value], [0, top], style, "threshold", f"cut-{series.number}")]


def sliders(gallery: Gallery) -> dict[str, Any]:
    """Exact counts at each position, for the models that have a threshold. Empty if none has."""
    result = gallery.result
    models = {x.name: {"index": x.number, **_stops(result, x)} for x in gallery.series}
    ranked = (run for run in runs_of(result) if "span" in models.get(run, ()))
    if not (offered := shortened(result, [(models[run]["index"], run) for run in ranked])):
        return {}
    return {
        "models": list(models.values()),
        "offered": offered,
        "prevalence": result.assumed_prevalence or result.prevalence,
        "assumed": result.assumed_prevalence is not None,
        "guaranteed": joined(map(str, result.plan.limits)) if result.certified else None,
    }


def _stops(result: Evaluation, series: Series) -> dict[str, Any]:
    curve, thin, point = series.curve, series.thin, series.point
    if curve is None or thin is None:
        if point is None:
            return {"tp": [], "fp": []}
        sides = {"positives": point.tp + point.fn, "negatives": point.fp + point.tn}
        return {"tp": [point.tp], "fp": [point.fp], "start": 0, **sides}
    counts = thin.counts(slice(thin.first_cut, None))
    # Weights may be on any scale.
    digits = max(9 - math.ceil(math.log10(thin.positives + thin.negatives)), 6)
    tp, fp = ([*map(count, cell.round(digits).tolist())] for cell in (counts.tp, counts.fp))
    stops: dict[str, Any] = {"tp": tp, "fp": fp, "curve": True}
    # Under a judge, each model has its own estimate of these.
    stops |= {"positives": tp[-1], "negatives": fp[-1]}
    if series.threshold is None or (value := series.threshold.value) is None:
        return stops
    texts = list(map(repr, curve.scale(thin.thresholds()).tolist()))
    start = max(thin.cut(curve.scale(value)) - thin.first_cut, 0)
    texts[start] = series.threshold._text
    if (certified := result.certified.get(series.name)) is not None:
        stops["sure"] = "".join(np.where(certified[curve.levels.cuts(thin.thresholds())], "1", "0"))
    span = curve.scale.range(curve.span())
    return stops | {"thresholds": texts, "start": start, "span": span, "lower": curve.scale.negated}
