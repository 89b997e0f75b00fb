"""Charts of slices and periods."""

from collections.abc import Mapping, Sequence

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.slices.heterogeneity import pooled
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.estimates import Estimate
from cutline._report.charts import COLORS, LIMIT, Axis, Chart, Mark, Style, whiskers
from cutline._report.charts.estimates import (
    MOST_MODELS,
    by_row,
    known_metric,
    row_axes,
    style_of,
    whisker,
)
from cutline._report.picks import worst_first
from cutline._report.words import amount, averaged, figure, p_text, percent, reference_name, shown

# So that the chart fits on a sheet of paper, though its names wrap.
_FOREST_ROWS = 24


def forest(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    """Of the leading model."""
    by, metric = _known_column(result, by), known_metric(result, metric)
    if (series := result.across.series.get((by, metric))) is None:
        raise InputError(
            f"{metric} was not pooled over {quoted(by)}. Ask for it, in two slices or more."
        )
    (mean, new), style = pooled(series, result.level), style_of(result, result.leader)
    slices = [
        s
        for s in worst_first(result, result.columns[by], metric)
        if metric in s.models[result.leader].metrics
    ]
    rows, marks = [], []
    for k, piece in enumerate(slices[:_FOREST_ROWS]):
        share = piece.prevalence
        events = "" if share is None else f"{amount(round(share * piece.rows))} of "
        rows.append(f"{piece.value} ({events}{piece.rows:,})")
        marks += whisker(piece.models[result.leader].metrics[metric], k + 0.2, style)
    marks += whisker(mean, len(rows) + 0.2, Style(COLORS[-1]))
    marks.append(Mark("line", new, [len(rows) + 1.2] * 2, Style(COLORS[1], (), 3)))
    name, counts = (
        averaged(result, metric),
        "rows" if result.prevalence is None else "positives out of its rows",
    )
    text = (
        f"The {name} of {result.leader} in each slice, the worst first, with its {counts} in "
        f"brackets and {percent(result.level)} intervals. "
        f"The pooled value is {shown(mean)}, and a new slice "
        f"like these should lie from {figure(new[0])} to {figure(new[1])}. The test of their "
        f"being alike has p {p_text(mean.p)}."
    )
    if len(slices) > len(rows):
        text += f" The first {len(rows)} of {len(slices):,} are drawn."
    axes = row_axes(
        name,
        [*rows, "pooled", "a new slice"],
        marks,
        [mean.value if (ideal := series.metric.ideal) is None else ideal],
    )
    return Chart(f"{metric} across {by}", text, *axes)


def slice_values(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    return _by_slice(result, _known_column(result, by), known_metric(result, metric), "metrics")


def slice_gaps(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    by, metric = _known_column(result, by), known_metric(result, metric)
    if not any(metric in (m.gaps or ()) for s in result.columns[by] for m in s.models.values()):
        raise InputError(f"There are no gaps in {metric} by {quoted(by)}. It takes two slices.")
    return _by_slice(result, by, metric, "gaps")


def slice_prevalence(result: Evaluation, by: str) -> Chart:
    shares = [piece._prevalence for piece in result.columns[by]]
    if by not in result.times or not any(shares):
        raise InputError("This chart is for two classes, over periods.")
    lines, axis = {None: shares}, "share of positives"
    return _over_time(
        result, by, lines, f"Share of positives by {by}", f"Each period's {axis}", axis, []
    )


def _known_column(result: Evaluation, by: str | None) -> str:
    if not result.columns:
        raise InputError("The result has no slices. Pass by= to evaluate.")
    if by is not None and by not in result.columns:
        raise InputError(
            f"The result is not sliced by {quoted(by)}. {suggestion(by, result.columns)}"
        )
    return by or next(iter(result.columns))


def _by_slice(result: Evaluation, by: str, metric: str, of: str) -> Chart:
    """Of the models' "metrics" or their "gaps"."""
    axis, against = averaged(result, metric), reference_name(result, by)
    if of == "gaps":
        title, text = f"Gaps by {by}", f"Each slice's {axis} less that of {against}"
        axis += f", less that of {against}"
        limits, dashed = [0.0], "One that reaches the dashed line could be noise."
    else:
        title, text = f"{metric} by {by}", f"Each model's {metric} in each slice"
        limits = [
            need.limit
            for need in result.plan.limits
            if need.metric.name == metric and not need.spared
        ]
        dashed = "The dashed line is required."
    slices = result.columns[by]
    rows = [
        (
            f"{piece.value} (too small to judge)" if piece.too_small else str(piece.value),
            {name: getattr(model, of) or {} for name, model in piece.models.items()},
        )
        for piece in (slices if by in result.times else worst_first(result, slices, metric))
    ]
    if by in result.times:
        names = result.order[:MOST_MODELS]
        lines = {name: [models[name].get(metric) for _, models in rows] for name in names}
        chart = _over_time(result, by, lines, title, text, axis, limits)
    else:
        rows = [(name, models) for name, models in rows if any(models.values())]
        chart = by_row(result, rows, metric, title, f"{text}, the worst first", axis, limits)
    return chart._replace(description=f"{chart.description} {dashed}") if limits else chart


def _over_time(
    result: Evaluation,
    by: str,
    lines: Mapping[str, Sequence[Estimate | None]] | Mapping[None, Sequence[Estimate | None]],
    title: str,
    text: str,
    axis: str,
    limits: Sequence[float],
) -> Chart:
    """Periods are placed by their dates, so that those without rows show as room."""
    times, slices = np.array(result.times[by], float), result.columns[by]
    start, end = times[0] - 0.5, times[-1] + 0.5
    marks = [Mark("line", [start, end], [y, y], LIMIT) for y in limits]
    for k, (name, estimates) in enumerate(lines.items()):
        style = Style(COLORS[-1]) if name is None else style_of(result, name)
        figures = [[e.value, e.low, e.high] if e else [np.nan] * 3 for e in estimates[: len(times)]]
        value, low, high = np.transpose(figures)
        x = times + 0.3 * ((k + 0.5) / len(lines) - 0.5)
        marks.append(whiskers(x, low, high, style))
        marks.append(Mark("line", x, value, style, name))
        if len(times) <= 60:
            marks.append(Mark("dots", x, value, style._replace(width=1.2)))
    # No more than five labels, evenly spaced in time.
    step = -(-(end - start) // 5)
    labelled = np.unique(times.searchsorted(np.arange(times[0], times[-1] + 1, step)))
    x_axis = Axis(by, start, end, [(times[k], str(slices[k].value)) for k in labelled])
    text += f", with {percent(result.level)} intervals."
    if len(slices) > len(times):
        text += " Rows without a date are not drawn."
    y_axis = Axis.around(axis, np.concatenate([mark.y for mark in marks]))
    return Chart(title, text, x_axis, y_axis, marks)
