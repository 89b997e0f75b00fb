"""Charts of slices and periods."""

from dataclasses import replace

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.slices.heterogeneity import pooled
from cutline._errors import InputError, quoted, suggestion
from cutline._report.charts import COLORS, LIMIT, Axis, Chart, Mark, Style, estimates, whiskers
from cutline._report.charts.estimates import Caption, Whisker, intervals, known_metric
from cutline._report.picks import worst_first
from cutline._report.words import figure, p_text, percent, shown
from cutline._report.words.spelling import averaged, reference_name

# So that the chart fits on a sheet of paper, though its names wrap.
_FOREST_ROWS = 24


def forest(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    """Of the leading model."""
    by, metric = _known_column(result, by), known_metric(result, metric)
    if (series := result.across.series.get((by, metric))) is None:
        fix = "Ask for it, in two slices or more."
        raise InputError(f"{metric} was not pooled over {quoted(by)}. {fix}")
    mean, (low, high) = pooled(series, result.level)
    rows, style = [], estimates.style_of(result, result.leader)
    for piece in worst_first(result, result.columns[by], metric):
        if estimate := piece.models[result.leader].metrics.get(metric):
            share = piece.prevalence
            events = "" if share is None else f"{round(share * piece.rows):,} of "
            rows.append((f"{piece.value} ({events}{piece.rows:,})", [Whisker(estimate, style)]))
    name = averaged(result, metric)
    counts = "rows" if result.prevalence is None else "positives out of its rows"
    some = f"{_FOREST_ROWS} of {len(rows):,} slices" if rows[_FOREST_ROWS:] else "each slice"
    text = (
        f"The {name} of {result.leader} in {some}, the worst first, with its {counts} in brackets. "
        f"The pooled value is {shown(mean)}, and a new slice like these should lie from "
        f"{figure(low)} to {figure(high)}. The test of their being alike has p {p_text(mean.p)}."
    )
    new = Whisker(replace(mean, value=np.nan, low=low, high=high), Style(COLORS[1], (), 3))
    rows[_FOREST_ROWS:] = ("pooled", [Whisker(mean, Style(COLORS[-1]))]), ("a new slice", [new])
    limit = mean.value if series.metric.ideal is None else series.metric.ideal
    return intervals(result, Caption(f"{metric} across {by}", text, name, [limit]), rows, len(rows))


def slice_values(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    by, metric = _known_column(result, by), known_metric(result, metric)
    limits = [x.limit for x in result.plan.limits if x.metric.name == metric and not x.spared]
    text = f"Each model's {metric} in each slice."
    text += " The dashed line is required." if limits else ""
    caption = Caption(f"{metric} by {by}", text, averaged(result, metric), limits)
    return _by_slice(result, caption, by, metric, "metrics")


def slice_gaps(result: Evaluation, by: str | None, metric: str | None) -> Chart:
    by, metric = _known_column(result, by), known_metric(result, metric)
    if not any(metric in (m.gaps or ()) for s in result.columns[by] for m in s.models.values()):
        raise InputError(f"There are no gaps in {metric} by {quoted(by)}. It takes two slices.")
    axis = f"{averaged(result, metric)}, less that of {reference_name(result, by)}"
    text = f"Each slice's {axis}. One that reaches the dashed line could be noise."
    return _by_slice(result, Caption(f"Gaps by {by}", text, axis, [0]), by, metric, "gaps")


def slice_prevalence(result: Evaluation, by: str) -> Chart:
    shares = [[Whisker(piece._prevalence, Style(COLORS[-1]))] for piece in result.columns[by]]
    if not any(piece._prevalence for piece in result.columns[by]):
        raise InputError("This chart is for two classes.")
    title, axis = f"Share of positives by {by}", "share of positives"
    return _over_time(result, Caption(title, f"Each period's {axis}.", axis), by, shares)


def _known_column(result: Evaluation, by: str | None) -> str:
    if not result.columns:
        raise InputError("The result has no slices. Pass by= to evaluate.")
    if by is not None and by not in result.columns:
        fix = suggestion(by, result.columns)
        raise InputError(f"The result is not sliced by {quoted(by)}. {fix}")
    return by or next(iter(result.columns))


def _by_slice(result: Evaluation, caption: Caption, by: str, metric: str, of: str) -> Chart:
    """Of the models' "metrics" or their "gaps"."""
    rows, slices = [], result.columns[by]
    for piece in slices if by in result.times else worst_first(result, slices, metric):
        known = {name: getattr(model, of) for name, model in piece.models.items()}
        name = f"{piece.value} (too small to judge)" if piece.too_small else str(piece.value)
        if by in result.times or any(known.values()):
            rows.append((name, estimates.each_model(result, metric, known)))
    if by in result.times:
        return _over_time(result, caption, by, [row for _, row in rows])
    return intervals(result, caption._replace(text=f"{caption.text} The worst come first."), rows)


def _over_time(
    result: Evaluation, caption: Caption, by: str, periods: list[list[Whisker]]
) -> Chart:
    """Periods are placed by their dates, so that those without rows show as room."""
    title, text, axis, limits = caption
    times, slices = np.array(result.times[by], float), result.columns[by]
    start, end = times[0] - 0.5, times[-1] + 0.5
    marks = [Mark("line", [start, end], [y, y], LIMIT) for y in limits]
    for k, (_, style, name) in enumerate(periods[0]):
        line = (period[k].estimate for period in periods[: len(times)])
        figures = [[e.value, e.low, e.high] if e else [np.nan] * 3 for e in line]
        value, low, high = np.transpose(figures)
        x = times + 0.3 * ((k + 0.5) / len(periods[0]) - 0.5)
        marks += [whiskers(x, low, high, style), Mark("line", x, value, style, name)]
        if len(times) <= 60:
            marks.append(Mark("dots", x, value, style._replace(width=1.2)))
    # No more than five labels, evenly spaced in time.
    step = -(-(end - start) // 5)
    labelled = np.unique(times.searchsorted(np.arange(times[0], times[-1] + 1, step)))
    x_axis = Axis(by, start, end, [(times[k], str(slices[k].value)) for k in labelled])
    text += f" Upright lines are {percent(result.level)} intervals."
    if len(slices) > len(times):
        text += " Rows without a date are not drawn."
    y_axis = Axis.around(axis, np.concatenate([mark.y for mark in marks]))
    return Chart(title, text, x_axis, y_axis, marks)
