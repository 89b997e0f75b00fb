"""`cutline.plan`."""

import math
from dataclasses import field
from typing import Any

from cutline._analysis import size
from cutline._columns.limits import check_limit
from cutline._columns.numbers import as_number, as_share
from cutline._errors import InputError, option
from cutline._metrics import areas
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric, Metric
from cutline._metrics.registry import resolve
from cutline._policy.guarantee import perfect_rows
from cutline._policy.plan import Requirement
from cutline._records import Record, to_json
from cutline._report.rendering.text import paragraph
from cutline._report.words import percent

# The cells of rates over one class, and of rates over the rows with one result.
_POSITIVES = {Cell.TP, Cell.FN}
_BY_CLASS = _POSITIVES, {Cell.FP, Cell.TN}
_BY_RESULT = {Cell.TP, Cell.FP}, {Cell.FN, Cell.TN}


class StudySize(Record):
    """`rows` or `positives` is None where it would take the prevalence to know it."""

    schema: int = 1
    metric: str
    rows: int | None
    positives: int | None
    _text: str = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON data.

        >>> import cutline
        >>> cutline.plan("recall", limit=0.9).to_dict()["positives"]
        29
        """
        return to_json(self)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return paragraph(self._text)


def plan(
    metric: str,
    *,
    value: float | None = None,
    prevalence: float | None = None,
    width: float | None = None,
    limit: float | None = None,
    level: float = 0.95,
    power: float = 0.8,
    flagged: float | None = None,
    baseline: float | None = None,
    correlation: float | None = None,
) -> StudySize:
    """The rows and positives that a study needs, for a rate or for `roc_auc`.

    `value` is what you expect the metric to be. Give the `width` that its interval is to have, a
    `limit` for the gate to pass with a chance of `power`, or a `baseline` to differ from. A `limit`
    without a `value` asks for the fewest rows from which a threshold can be guaranteed to meet it.

    >>> import cutline
    >>> cutline.plan("sensitivity", value=0.8, prevalence=0.1, width=0.14).rows
    1255
    """
    planned = resolve(metric)
    level, power = as_share(level, "level"), as_share(power, "power")
    given = {"value": value, "prevalence": prevalence, "width": width, "limit": limit}
    value, prevalence, width, limit, flagged, baseline = (
        None if number is None else as_share(number, option(name))
        for name, number in (given | {"flagged": flagged, "baseline": baseline}).items()
    )
    if [width, limit, baseline].count(None) != 2:
        raise InputError(
            f"Give one of {option('width')}, for an interval's full width; {option('limit')}, for "
            f"a gate to pass; and {option('baseline')}, for a difference to be shown."
        )
    if correlation is not None and baseline is None:
        raise InputError(f"{option('correlation')} is of two models. Add {option('baseline')}.")
    cells = _cells(planned)
    share, assumed = _share(planned, prevalence, flagged)
    if value and prevalence and cells in _BY_RESULT and value * share > _with_tp(cells, prevalence):
        raise InputError(
            f"With that prevalence and that share testing positive, {planned.name} cannot be "
            f"{value:g}. Correct one of the three."
        )
    if value is None:
        if limit is None or cells not in _BY_CLASS:
            raise InputError(f"Give {option('value')}: what you expect {planned.name} to be.")
        requirement = Requirement(planned, planned.sign, limit)
        count = int(perfect_rows(requirement, 1 - level))
        rows = size.holding(count, share, power)
        goal = (
            f"for one model's threshold to be guaranteed to give {requirement}. With as few as "
            f"{count:,} of that class, it is the threshold that gets them all right, so more give "
            "a better one."
        )
        if share < 1:
            goal += f" The rows hold that many {percent(power)} of the time."
    elif width is not None:
        rows_for = size.auc_width if planned is areas.roc_auc else size.rate_width
        rows = rows_for(value, share, width, level)
        goal = f"for a {percent(level)} interval {width:g} wide, if {planned.name} is {value:g}."
    elif limit is not None:
        rows, goal = _to_pass(Requirement(planned, planned.sign, limit), value, share, level, power)
    elif baseline is not None:
        rows, goal = _to_differ(planned, (value, baseline), correlation, share, level, power)

    if prevalence is None and cells == _POSITIVES:
        needs, total, positives = f"{rows:,} positives", None, rows
    elif prevalence is None:
        needs, total, positives = f"{rows:,} rows", rows, None
    else:
        guaranteed = value is None and cells == _POSITIVES
        positives = count if guaranteed else math.ceil(rows * prevalence - 1e-9)
        needs, total = f"{rows:,} rows, with {positives:,} positives,", rows
    text = f"It takes {needs} {goal}{assumed}"
    return StudySize(metric=planned.name, rows=total, positives=positives, _text=text)


def _cells(metric: Metric) -> set[Cell]:
    """Those that a rate is taken over. Any other metric has none."""
    if not isinstance(metric, CountMetric) or metric.rate is None or metric.average:
        return set()
    return {*metric.rate.hits, *metric.rate.misses}


def _with_tp(cells: set[Cell], share: float) -> float:
    """This share of the rows if the cells hold the true positives, or else the other rows'."""
    return share if Cell.TP in cells else 1 - share


def _share(metric: Metric, prevalence: float | None, flagged: float | None) -> tuple[float, str]:
    """The share of rows that a rate is taken over, or of positives; and what that assumes."""
    cells = _cells(metric)
    if metric is not areas.roc_auc and len(cells) not in (2, 4):
        raise InputError(
            f"plan covers roc_auc and rates, such as sensitivity and ppv, but not {metric.name}. "
            "For any other metric, evaluate a pilot sample: the verdict and the gate then give "
            "the rows that are needed."
        )
    if len(cells) == 4 or (cells == _POSITIVES and prevalence is None):
        return 1.0, ""
    if flagged is not None and cells in _BY_RESULT:
        return _with_tp(cells, flagged), ""
    if prevalence is None:
        raise InputError(f"{metric.name} needs {option('prevalence')}, the share of positives.")
    if not cells:
        return prevalence, (
            f" That assumes normal scores, {size.SPREAD:g} times as spread in the smaller class; "
            "with equal spreads, fewer would do."
        )
    assumed = f" That is if {percent(prevalence)} test positive; set it with {option('flagged')}."
    return _with_tp(cells, prevalence), "" if cells in _BY_CLASS else assumed


def _to_pass(
    requirement: Requirement, value: float, share: float, level: float, power: float
) -> tuple[int, str]:
    metric, limit = requirement.metric, requirement.limit
    expected = f"{metric.name} is {value:g}"
    if not requirement.slack(value) > 0:
        raise InputError(
            f"If {expected}, no number of rows can show {requirement}. Give a "
            f"{option('limit')} that the value is clear of."
        )
    if metric.sign < 0:
        value, limit = 1 - value, 1 - limit
    rows_for = size.auc_limit if metric is areas.roc_auc else size.rate_limit
    goal = f"for the gate to pass {requirement} {percent(power)} of the time, if {expected}."
    return rows_for(value, share, limit, level, power), goal


def _to_differ(
    metric: Metric,
    values: tuple[float, float],
    given: float | None,
    share: float,
    level: float,
    power: float,
) -> tuple[int, str]:
    name, gap = option("correlation"), abs(values[0] - values[1])
    correlation = 0.0 if given is None else as_number(given, name)
    if not gap:
        raise InputError(f"No number of rows can show a difference of 0. Change {option('value')}.")
    if not -1 < correlation < 1:
        raise InputError(f"{name} is {correlation:g}. Give a number between -1 and 1.")
    if metric is areas.roc_auc:
        rows, what = size.auc_difference(values, correlation, share, level, power), "scores"
    elif _cells(metric) in _BY_RESULT:
        raise InputError(
            f"plan cannot compare {metric.name}, which each model takes over other rows. It "
            "compares roc_auc, sensitivity, specificity and accuracy."
        )
    elif gap - 1e-12 <= size.discordance(values, correlation) <= min(sum(values), 2 - sum(values)):
        rows, what = size.rate_difference(values, correlation, share, level, power), "answers"
    else:
        raise InputError(
            f"Rates of {values[0]:g} and {values[1]:g} cannot have a correlation of "
            f"{correlation:g}. Give a {name} nearer to 0."
        )
    check_limit(rows, size.MOST_ROWS, "That would take {} rows", "Ask for less.")
    goal = (
        f"to show a difference in {metric.name} {percent(power)} of the time, if it is "
        f"{values[0]:g} against {values[1]:g} on the same rows, and the two models' {what} have a "
        f"correlation of {correlation:g}."
    )
    return rows, f"{goal} Most have more, and so need fewer: set {name}." if given is None else goal
