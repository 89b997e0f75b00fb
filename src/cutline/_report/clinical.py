"""Calibration and net benefit, in words and charts."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from cutline._analysis.benefit import Benefit, stretches
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.risks import Miscalibration, miscalibrated
from cutline._errors import InputError, joined
from cutline._inference.calibration import grouped, smooth
from cutline._inference.curve import Curve
from cutline._report.chart import COLORS, GUIDE, Axis, Chart, Mark, Style, between
from cutline._report.estimates import style_number
from cutline._report.words import given, percent, term

NO_PROBABILITIES = (
    "Calibration needs probabilities, but no model's scores are within 0 to 1 and positive when "
    "high."
)
MOST_BANDS = 4
_BARS, _MOST_STRETCHES = 50, 2


def calibration_sentences(findings: Evaluation) -> Iterator[str]:
    """One for each model that is clearly off, from the best down."""
    models = {name: findings.models[name] for name in findings.order}
    for name, (*faults,) in groupby(miscalibrated(models, findings.plan), lambda each: each.model):
        # O:E and the intercept tell of the same fault, so the first of them will do.
        kinds = {_fault(each): each for each in reversed(faults)}
        texts = [f"{fault} ({x.metric.name} {given(x.estimate)})" for fault, x in kinds.items()]
        yield f"{name} is clearly miscalibrated: its risks are {' and '.join(texts[::-1])}."


def _fault(found: Miscalibration) -> str:
    assert found.metric.ideal is not None
    above = found.estimate.value > found.metric.ideal
    if found.metric.name.startswith("calibration_slope"):
        return "too moderate" if above else "too extreme"
    return "too low" if above else "too high"


def wants_benefit(findings: Evaluation) -> bool:
    asked = any(each.name.startswith("net_benefit@") for each in findings.plan.metrics)
    return bool(findings.risks) and (asked or findings.plan.preset == "risk")


def benefit_sentences(findings: Evaluation) -> Iterator[str]:
    for name, each in findings.decision_curves.items() if wants_benefit(findings) else ():
        if not each.ahead.any():
            yield f"{name} beats both treating all and treating none at no risk threshold."
            continue
        clear = f"clearly at {_ranges(each, each.clear)}" if each.clear.any() else "nowhere clearly"
        yield (
            f"{name} beats both treating all and treating none at risk thresholds of "
            f"{_ranges(each, each.ahead)}; {clear}."
        )


def _ranges(benefit: Benefit, marked: np.ndarray) -> str:
    found = stretches(benefit.threshold, marked)
    widest = sorted(sorted(found, key=lambda ends: ends[0] - ends[1])[:_MOST_STRETCHES])
    texts = [" to ".join(dict.fromkeys(map(percent, ends))) for ends in widest]
    return joined(texts + ["some others"] * (len(found) > len(widest)))


def decision_curve(findings: Evaluation, benefits: Mapping[str, Benefit], bands: bool) -> Chart:
    first = next(iter(benefits.values()))
    useful = np.any([each.value > 0 for each in benefits.values()], axis=0) | (first.treat_all > 0)
    end = min(1.15 * first.threshold[useful].max(initial=first.threshold[0]), 1)
    top = 1.08 * max(first.treat_all[0], *(each.value.max() for each in benefits.values()), 1e-3)
    kept, floor = first.threshold <= end, -top / 5
    x, marks, banded = first.threshold[kept], list[Mark](), bands and len(benefits) <= MOST_BANDS

    def visible(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(values[kept], 3 * floor))

    for name, each in benefits.items():
        style = Style.nth(style_number(findings, name))
        marks += [Mark("area", *between(x, visible(each.low), visible(each.high)), style)] * banded
        marks.append(Mark("line", x, visible(each.value), style, name))
    marks += [
        Mark("line", x, visible(first.treat_all), Style(GUIDE, (), 1.6), "treat all"),
        Mark("line", [0, end], [0, 0], Style(COLORS[-1], (), 1), "treat none"),
    ]
    text = (
        "The net benefit of treating those whose risk is at or above each threshold. A model is of "
        "use where it is above both treating all and treating none."
    ) + f" Shading gives the {percent(findings.level)} interval at each threshold." * banded
    x_axis, y_axis = Axis.over("risk threshold", 0, end), Axis.over("net benefit", floor, top)
    return Chart("Decision curve", text, x_axis, y_axis, marks)


def calibration(
    findings: Evaluation, curves: Sequence[tuple[str, Curve, Style]], bands: bool
) -> Chart:
    if not curves:
        raise InputError(NO_PROBABILITIES)
    level, share, few = findings.level, findings.assumed_prevalence, len(curves) <= MOST_BANDS
    with np.errstate(all="ignore"):
        lines = [smooth(curve.ranked, level, share) for _, curve, _ in curves]
        groups = [grouped(c.levels.at_prevalence(share), c.sizes, level) for _, c, _ in curves]
    top = min(1.05 * max(np.nanmax([each.risk, each.observed]) for each in lines + groups), 1) or 1
    marks = [Mark("line", [0, top], [0, top], Style(GUIDE, (), 1))]
    for (name, curve, style), line, dots in zip(curves, lines, groups, strict=True):
        if few:
            marks += [Mark("area", *between(line.risk, line.low, line.high), style)] * bands
            marks += [
                Mark("dots", dots.risk[::-1], dots.observed[::-1], style._replace(width=1.1)),
                _spread(curve, top, style),
            ]
        marks.append(Mark("line", *line[:2], style, name))
    x, y = (term(findings, each) for each in ("probability", "share of positives"))
    text = f"The {y} by {x}, smoothed. Honest probabilities lie on the diagonal."
    text += " Dots are groups of rows, and the bars below show where the rows lie." * few
    text += f" A band holds the whole curve with {percent(level)} confidence." * (few and bands)
    y_axis = Axis.over(y, 0, top)._replace(low=-0.14 * top)
    return Chart("Calibration", text, Axis.over(x, 0, top), y_axis, marks)


def _spread(curve: Curve, top: float, style: Style) -> Mark:
    """A histogram in the room under the axis's 0."""
    levels, edges = curve.levels, np.linspace(0, top, _BARS + 1)
    cuts = np.array([len(levels.scores), *levels.cuts(edges[1:-1]), 0])
    rows = -np.diff(levels.tp[cuts] + levels.fp[cuts])
    heights = np.concatenate([[0], (rows / rows.max()).repeat(2), [0]])
    return Mark("line", edges.repeat(2), top * (0.12 * heights - 0.14), Style(style.color, (), 0.9))
