"""Charts of slices: their values, their gaps, and both over time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult, Slice
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.estimate import Estimate
from cutline._report.chart import COLORS, LIMIT, Axis, Chart, Mark, Style
from cutline._report.estimates import MOST_MODELS, by_row, known_metric, style_number
from cutline._report.groups import reference_name
from cutline._report.picks import by_column, worst_first
from cutline._report.words import averaged, percent

Picker = Callable[[ModelResult], Mapping[str, Estimate]]


def _column(findings: Evaluation, by: str | None) -> list[Slice]:
    columns = by_column(findings)
    if not columns:
        raise InputError("The result has no slices. Pass by= to evaluate.")
    if by is not None and by not in columns:
        raise InputError(f"The result is not sliced by {quoted(by)}. {suggestion(by, columns)}")
    return columns[by or next(iter(columns))]


def slices(findings: Evaluation, by: str | None, metric: str | None) -> Chart:
    groups, metric = _column(findings, by), known_metric(findings, metric)
    limits = [each.limit for each in findings.plan.limits if each.metric.name == metric]
    words = f"{metric} by {groups[0].by}", f"Each model's {metric} in each slice"
    chart = _chart(
        findings,
        groups,
        metric,
        *words,
        averaged(metric, findings.macro),
        limits,
        lambda m: m.metrics,
    )
    return chart._replace(
        description=chart.description + " The dashed line is required." * bool(limits)
    )


def gaps(findings: Evaluation, by: str | None, metric: str | None) -> Chart:
    groups, metric = _column(findings, by), known_metric(findings, metric)
    if not any(metric in (m.gaps or ()) for each in groups for m in each.models.values()):
        raise InputError(
            f"There are no gaps in {metric} by {quoted(groups[0].by)}. It takes two slices."
        )
    against, name = reference_name(findings, groups[0].by), averaged(metric, findings.macro)
    words = f"Gaps by {groups[0].by}", f"Each slice's {name} less that of {against}"
    chart = _chart(
        findings,
        groups,
        metric,
        *words,
        f"{name}, less that of {against}",
        [0],
        lambda m: m.gaps or {},
    )
    return chart._replace(
        description=f"{chart.description} One that reaches the dashed line could be noise."
    )


def _chart(
    findings: Evaluation,
    groups: Sequence[Slice],
    metric: str,
    title: str,
    text: str,
    axis: str,
    limits: Sequence[float],
    pick: Picker,
) -> Chart:
    if groups[0].by in findings.times:
        lines = [
            (
                name,
                Style.nth(style_number(findings, name)),
                [pick(each.models[name]).get(metric) for each in groups],
            )
            for name in findings.order[:MOST_MODELS]
        ]
        return _over_time(findings, groups, title, text, axis, limits, lines)
    rows = [
        (
            f"{each.value}{' (too small to judge)' * each.too_small}",
            {name: pick(model) for name, model in each.models.items()},
        )
        for each in worst_first(groups, findings, metric)
        if any(map(pick, each.models.values()))
    ]
    chart = by_row(findings, title, f"{text}, the worst first", metric, axis, rows)
    marks = [Mark("line", [x, x], [chart.y.low, chart.y.high], LIMIT) for x in limits]
    marks += chart.marks
    return chart._replace(
        x=Axis.around(axis, np.concatenate([[], *(m.x for m in marks)])), marks=marks
    )


def prevalence(findings: Evaluation, by: str) -> Chart:
    groups = _column(findings, by)
    if by not in findings.times or findings.per_class:
        raise InputError("This chart is for two classes, over periods.")
    line = None, Style(COLORS[-1]), [each.prevalence_gap for each in groups]
    axis = f"share of positives, less that of {reference_name(findings, by)}"
    return _over_time(
        findings, groups, f"Share of positives by {by}", f"Each period's {axis}", axis, [0], [line]
    )


def _over_time(
    findings: Evaluation,
    groups: Sequence[Slice],
    title: str,
    text: str,
    axis: str,
    limits: Sequence[float],
    lines: Sequence[tuple[str | None, Style, Sequence[Estimate | None]]],
) -> Chart:
    """Periods are placed by their dates, so that those without rows show as room."""
    times = np.array(findings.times[groups[0].by], float)
    ends = [times[0] - 0.5, times[-1] + 0.5]
    marks = [Mark("line", ends, [y, y], LIMIT) for y in limits]
    for k, (name, style, estimates) in enumerate(lines):
        figures = [[e.value, e.low, e.high] if e else [np.nan] * 3 for e in estimates[: len(times)]]
        value, low, high = np.transpose(figures)
        x = times + 0.3 * ((k + 0.5) / len(lines) - 0.5)
        bars = (
            np.column_stack([x, x, x * np.nan]).ravel(),
            np.column_stack([low, high, low * np.nan]).ravel(),
        )
        marks += [
            Mark("line", *bars, Style(style.color, (), 0.9)),
            Mark("line", x, value, style, name),
        ]
        marks += [Mark("dots", x, value, style._replace(width=1.2))] * (len(times) <= 60)
    # No more than five labels, evenly spaced in time.
    step = -(-(times[-1] - times[0] + 1) // 5)
    shown = np.unique(times.searchsorted(np.arange(times[0], times[-1] + 1, step)))
    x_axis = Axis(groups[0].by, *ends, [(times[k], str(groups[k].value)) for k in shown])  # type: ignore[call-arg]
    text += f", with {percent(findings.level)} intervals."
    text += " Rows without a date are not drawn." * (len(groups) > len(times))
    return Chart(
        title, text, x_axis, Axis.around(axis, np.concatenate([m.y for m in marks])), marks
    )
