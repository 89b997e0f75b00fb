"""Change over periods: a trend, a step or a dip, each a contrast of the periods' estimates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.records import Finding
from cutline._analysis.slices.series import Series
from cutline._data.slicing import Slices
from cutline._inference.contrast import NO_PAIRS, NONE
from cutline._inference.distributions import Scale
from cutline._inference.estimates import Claim, Estimate
from cutline._inference.gather import gather
from cutline._inference.infer import Estimator
from cutline._inference.samples.sample import part
from cutline._records import Frozen
from cutline._types import Array, Label

# A metric's risk of a false alarm is split among the shapes like this.
_TREND, _STEP, _DIP = 0.5, 0.35, 0.15
# Neighbouring steps are so alike that even a thousand count as about this many tests.
_MOST_STEPS, _WIDTHS, _MOST_CHANGES = 60, 12, 3
# A shape fits better for each period that it may name, by about this much in z squared.
_FOR_A_DATE = 1.0
_OF_ONE_CLASS = "recall", "sensitivity", "fnr", "specificity", "fpr"


class _Shape(NamedTuple):
    early: Array
    late: Array
    """The weights on the periods that give the value before, and the value after."""
    share: float
    tests: int = 1
    start: int | None = None
    end: int | None = None
    """For a dip, its last period."""


class Recent(NamedTuple):
    """The periods since the best model, or the rows, last changed."""

    by: str
    periods: range
    since: Label
    metrics: Frozen[str, Estimate]
    """The best model's, with values that allow for any choice of threshold."""
    deciding: Mapping[str, float]
    """Each model's deciding metric."""


def _window(each: Series, starts: Array, ends: Array, share: float, most: int) -> _Shape:
    """Of these stretches of periods, the one that differs most clearly from the rest."""
    size, total = each.size, each.size.sum()
    sizes, sums = (np.append(0, x.cumsum()) for x in (size, size * each.value))
    held = sizes[ends] - sizes[starts]
    k = np.argmax(
        (sums[ends] - sums[starts] - held * sums[-1] / total) ** 2 / (held * (total - held))
    )
    inside = (starts[k] <= np.arange(len(size))) & (np.arange(len(size)) < ends[k])
    early, late = (size * side / (size @ side) for side in (~inside, inside))
    end = int(ends[k]) - 1 if ends[k] < len(size) else None
    return _Shape(early, late, share, min(len(starts), most), int(starts[k]), end)


def _shapes(each: Series, column: Slices) -> list[_Shape]:
    times = np.array(column.times, float)[each.slices]
    count, weights = len(times), each.size / each.size.sum()
    cuts = np.arange(1, count)
    step = _window(each, cuts, 0 * cuts + count, _STEP, _MOST_STEPS)
    if count == 2:
        return [step._replace(share=1)]
    centred = times - weights @ times
    slope = weights * centred / (weights @ centred**2)
    trend = _Shape(weights + slope * centred[0], weights + slope * centred[-1], _TREND)
    widths = np.unique(np.geomspace(1, count // 2, _WIDTHS).round()).astype(int)
    starts, ends = np.hstack([(cuts[:-width], cuts[width:]) for width in widths])
    return [trend, step, _window(each, starts, ends, _DIP, len(starts))]


def _estimate(each: Series, shape: _Shape, share: float, level: float) -> Estimate:
    """Late minus early. The interval allows for having picked the periods."""
    weights, degrees = shape.late - shape.early, each.degrees
    value, variance = float(weights @ each.value), each.variance(weights)
    if each.lone:
        # Each period is one cluster, so only their scatter shows how much those vary.
        precision, degrees = 1 / each.pooled_se**2, max(len(weights) - 2, 1)
        scatter = precision @ (each.value - np.average(each.value, weights=each.size)) ** 2
        variance *= max((scatter - value**2 / (weights**2 @ (1 / precision))) / degrees, 1)
    scale, se = Scale(degrees=degrees), variance**0.5
    p = float(scale.p(value / se)) if se > 0 else 1.0
    # Where no row is in error, the periods' own intervals say what is left open.
    open_ = 0 if se > 0 else float(np.average(each.high - each.low, weights=each.size))
    reach = float(scale.critical(1 - (1 - level) / shape.tests)) * se + open_
    low, high = np.clip([value - reach, value + reach], *each.metric.range(paired=True)).tolist()
    adjusted = min(p * shape.tests / (shape.share * share), 1.0)
    return Estimate(value=value, se=se, low=low, high=high, method="wald", p=p, p_adjusted=adjusted)


def changes(
    measured: Measured, by: str, tests: Iterable[tuple[Series, float]], best: int
) -> list[Finding]:
    """The best model's come first, then those of the rows; and of a model's those that do harm."""
    column, plan, names = measured.data.by[by], measured.plan, measured.models.names
    changed, calm = [], []
    for each, share in tests:
        about = Finding(kind="change", model=names[each.model], metric=each.metric.name, by=by)
        if each.of_rows:
            about = replace(about, model=None, metric="prevalence")
        shown = list(islice(_shown(about, each, column, share, plan.level), _MOST_CHANGES))
        changed += shown
        if not shown and about.model == names[best]:
            calm.append(_left_open(about, each, column, plan.level))

    def place(change: Finding) -> tuple[int, bool, bool]:
        harm = False
        if change.model is not None and change.metric != "flagged":
            before, after = map(plan.metric(change.metric or "").merit, change._ends)
            harm = after < before
        return [names[best], None, *names].index(change.model), not harm, change.until is not None

    changed.sort(key=place)
    return [*changed, *_causes(measured, by, best, changed, calm)]


def _shown(
    about: Finding, each: Series, column: Slices, share: float, level: float
) -> Iterator[Finding]:
    """The clearest change, and then any that it would hide: beside a dip, or after a step."""
    while len(each.slices) > 1:
        shapes = _shapes(each, column)
        estimates = [_estimate(each, shape, share, level) for shape in shapes]
        if not (p := min(x.p_adjusted or 0 for x in estimates)) < 1 - level:
            return
        shape, estimate = max(zip(shapes, estimates, strict=True), key=lambda x: _fit(each, x[0]))
        ends = np.clip(np.array([shape.early, shape.late]) @ each.value, *each.metric.bounds)
        start, end = (k and column.values[each.slices[k]] for k in (shape.start, shape.end))
        estimate = replace(estimate, p_adjusted=p)
        yield replace(about, value=start, until=end, estimate=estimate, _ends=tuple(ends.tolist()))
        if shape.start is None:
            return
        each = each.take(np.flatnonzero(shape.late if shape.end is None else shape.early))


def _left_open(about: Finding, each: Series, column: Slices, level: float) -> Finding:
    """From the first period to the last, and in the last alone, which often has few rows yet."""
    last = np.array([len(each.slices) - 1])
    shapes = _shapes(each, column)[0], _window(each, last, last + 1, 1, 1)
    trend, latest = (_estimate(each, shape, 1, level) for shape in shapes)
    ends = max(-trend.low, trend.high), max(-latest.low, latest.high)
    return replace(about, value=max(ends), estimate=replace(trend, p_adjusted=None), _ends=ends)


def _fit(each: Series, shape: _Shape) -> float:
    weights = shape.late - shape.early
    dates = (shape.start is not None) + 3 * (shape.end is not None)
    z_squared = (weights @ each.value) ** 2 / (weights**2 @ each.pooled_se**2)
    return float(z_squared - _FOR_A_DATE * dates)


def _causes(
    measured: Measured, by: str, best: int, changed: Sequence[Finding], calm: Sequence[Finding]
) -> Iterator[Finding]:
    """What the best model's changes come to, each with what the rows leave open of its ranking."""
    name = measured.models.names[best]
    moved = {each.metric: each for each in reversed(changed) if each.model in (name, None)}
    ranking = next((each for each in calm if each.metric == "roc_auc"), None)
    if not moved:
        yield from (replace(x, kind="no_change") for x in calm[:1])
    elif "roc_auc" in moved or not measured.task.two_classes:
        return
    elif rates := [moved[metric] for metric in _OF_ONE_CLASS if metric in moved]:
        if ranking is not None:
            psi = _psi(measured, by, measured.models.runs[best][0], rates[0])
            yield replace(ranking, kind="score_drift", value=psi)
    elif "prevalence" in moved:
        held = ranking or next((each for each in calm if each.metric in _OF_ONE_CLASS), None)
        if held is not None:
            yield replace(held, kind="prevalence_drift")


def _periods(measured: Measured, change: Finding) -> tuple[range, range]:
    """Those before it, and those in it. Of a trend, the first and the last third."""
    column = measured.data.by[change.by or ""]
    count = len(column.times or ())
    if change.value is None:
        return range(third := max(count // 3, 1)), range(count - third, count)
    start = column.values.index(change.value)
    end = count if change.until is None else column.values.index(change.until) + 1
    return range(start), range(start, end)


def _psi(measured: Measured, by: str, run: str, change: Finding) -> float:
    """The population stability index of the scores, in the tenths of those from before."""
    sample, codes = next(x for x in measured.source.sliced(by) if run in x[0].outputs)
    scores, weights = np.asarray(sample.outputs[run].scores), sample.design.totals
    early, late = (np.isin(codes, periods) for periods in _periods(measured, change))
    order = scores[early].argsort()
    totals = weights[early][order].cumsum()
    edges = scores[early][order[totals.searchsorted(np.arange(1, 10) / 10 * totals[-1])]]
    tenth = np.unique(edges).searchsorted(scores)
    # Half a row in each keeps the logarithm finite.
    counts = [np.bincount(tenth[x], weights[x], 10) + weights.min() / 2 for x in (early, late)]
    before, after = (each / each.sum() for each in counts)
    return float((after - before) @ np.log(after / before))


def recent(measured: Measured, best: int, changed: Sequence[Finding]) -> Recent | None:
    """After a change, older rows no longer say what to expect."""
    names = measured.models.names
    own = [x for x in changed if x.kind == "change" and x.model in (None, names[best])]
    if not own:
        return None
    # The clearest is dated best. A change in the model counts before one in the rows.
    clearest = min(own, key=lambda x: (x.model is None, x.estimate and x.estimate.p))
    by, start = clearest.by or "", 0
    for change in own:
        if (change.by, change.metric) == (by, clearest.metric):
            during = _periods(measured, change)[1]
            start = max(start, during.start if change.until is None else during.stop)
    periods = range(start, len(measured.data.by[by].times))
    samples, codes = zip(*measured.source.sliced(by), strict=True)
    group = part(samples, [np.flatnonzero(np.isin(each, periods)) for each in codes])
    request = replace(measured.request, pairs=NO_PAIRS, alternatives={}, gaps=False)
    gathered = gather(0, group, request)
    estimator = Estimator(measured.task, request, measured.plan.level)
    table = estimator.table([gathered])
    table = table.where(table.view == NONE)
    if measured.models.has_runs:
        apart = {metric: each[None] for metric, each in gathered.apart.items()}
        table = measured.models.over_runs(table, apart, estimator)
    fair = np.where(table.in_sample, table.value - table.optimism, table.value)
    found, name = table._replace(value=fair).records(measured.binned), measured.plan.rank_by.name
    models = {model: found[Claim(0, k)] for k, model in enumerate(names)}
    deciding = {model: each[name].value for model, each in models.items() if name in each}
    return Recent(by, periods, measured.data.by[by].values[start], found[Claim(0, best)], deciding)
