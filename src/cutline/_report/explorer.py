"""What the page's sliders need: exact counts at each position, for each model that has a
threshold."""

from typing import Any

import numpy as np

from cutline._errors import joined
from cutline._records import count
from cutline._report.curves import Gallery, Series
from cutline._report.names import namer


def explorer(gallery: Gallery) -> dict[str, Any] | None:
    findings, named = gallery.findings, namer(gallery.findings.runs, 36)
    models = [
        {"name": named(each.name), "index": each.number, **_positions(gallery, each)}
        for each in gallery.series
    ]
    order = [run for name in findings.order for run in findings.entrants[name]]
    offered = sorted(
        (each for each, model in zip(gallery.series, models, strict=True) if model.get("offered")),
        key=lambda each: order.index(each.name),
    )
    if not offered or (thin := offered[0].thin) is None:
        return None
    return {
        "models": models,
        "offered": [(each.number, named(each.name)) for each in offered],
        "prevalence": findings.assumed_prevalence or findings.prevalence,
        "assumed": findings.assumed_prevalence is not None,
        "positives": count(thin.positives),
        "negatives": count(thin.negatives),
        "guaranteed": joined(map(str, findings.plan.limits)) if findings.certified else None,
    }


def _positions(gallery: Gallery, series: Series) -> dict[str, Any]:
    curve, thin, point = series.curve, series.thin, series.point
    if curve is None or thin is None:
        return {"tp": [point.tp], "fp": [point.fp], "start": 0} if point else {"tp": [], "fp": []}
    tp, fp, *_ = (
        [*map(count, each.round(6).tolist())] for each in thin.counts(slice(thin.first_cut, None))
    )
    found: dict[str, Any] = {"tp": tp, "fp": fp, "curve": True}
    if series.threshold is None or (value := series.threshold.value) is None:
        return found
    thresholds = thin.thresholds()
    texts = [repr(each) for each in curve.scale(thresholds).tolist()]
    start = max(thin.cut(curve.scale(value)) - thin.first_cut, 0)
    texts[start] = repr(value)
    if (certified := gallery.findings.certified.get(series.name)) is not None:
        found["sure"] = "".join(np.where(certified[curve.levels.cuts(thresholds)], "1", "0"))
    span, lower = curve.scale.range(curve.span()), curve.scale.negated
    return found | {
        "offered": True,
        "thresholds": texts,
        "start": start,
        "span": span,
        "lower": lower,
    }
