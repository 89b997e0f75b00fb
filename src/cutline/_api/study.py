"""`cutline.plan`."""

import math
from dataclasses import field
from typing import Any

from cutline._analysis import size
from cutline._columns.numbers import as_share
from cutline._errors import InputError, option
from cutline._metrics import areas
from cutline._metrics.levels import Cell
from cutline._metrics.metric import CountMetric, Metric
from cutline._metrics.registry import resolve
from cutline._policy.guarantee import perfect_rows
from cutline._policy.plan import Requirement
from cutline._records import Record, to_json
from cutline._report.terminal import paragraph
from cutline._report.words import percent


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
) -> StudySize:
    """The rows and positives that a study needs, for a rate or for `roc_auc`.

    `value` is what you expect the metric to be. With `width`, its interval is to be that wide from
    end to end. With `limit`, the gate is to pass that limit with a chance of `power`. A `limit`
    without a `value` asks for the fewest rows from which a threshold can be guaranteed to meet it.
    For precision and NPV, `flagged` is the share that tests positive; by default the prevalence.

    >>> import cutline
    >>> study = cutline.plan("sensitivity", value=0.8, prevalence=0.1, width=0.14)
    >>> study.rows, study.positives
    (1255, 126)
    """
    found, level, power = resolve(metric), as_share(level, "level"), as_share(power, "power")
    given = {"value": value, "prevalence": prevalence, "width": width, "limit": limit}
    value, prevalence, width, limit, flagged = (
        None if x is None else as_share(x, option(name))
        for name, x in (given | {"flagged": flagged}).items()
    )
    if (width is None) == (limit is None):
        raise InputError(
            f"Give one of {option('width')}, for an interval's full width, and {option('limit')}, "
            "for a gate to pass."
        )
    share, assumed = _share(found, prevalence, flagged)
    by_result = len({cell.flagged for cell in _cells(found)}) == 1
    right = prevalence and (prevalence if Cell.TP in _cells(found) else 1 - prevalence)
    if by_result and value and right and value * share > right:
        raise InputError(
            f"With that prevalence and that share testing positive, {found.name} cannot be "
            f"{value:g}. Correct one of the three."
        )
    if value is None:
        count, goal = _to_guarantee(found, limit, level)
        rows, positives = size.holding(count, share, power), count
        goal += f" The rows hold that many {percent(power)} of the time." * (share < 1)
    else:
        rows, goal = _to_measure(found, value, share, width, limit, level, power)
    of_positives = _cells(found) == {Cell.TP, Cell.FN}
    if value is not None or not of_positives:
        positives = math.ceil(rows * (prevalence or 1) - 1e-9)
    known = prevalence is not None
    counts = {"rows": rows if known or not of_positives else None}
    counts["positives"] = positives if known or of_positives else None
    needs = ", with ".join(f"{n:,} {name}" for name, n in counts.items() if n is not None)
    text = f"It takes {needs}{',' * known} {goal}{assumed}"
    return StudySize(
        metric=found.name, rows=counts["rows"], positives=counts["positives"], _text=text
    )


def _cells(metric: Metric) -> set[Cell]:
    if not isinstance(metric, CountMetric) or metric.rate is None or metric.average:
        return set()
    return {*metric.rate.hits, *metric.rate.misses}


def _share(metric: Metric, prevalence: float | None, flagged: float | None) -> tuple[float, str]:
    """Of the rows that a rate is taken over, or of the positives for the AUC; and any
    assumption."""
    cells = _cells(metric)
    if metric is not areas.roc_auc and len(cells) not in (2, 4):
        raise InputError(
            f"plan covers roc_auc and rates, such as sensitivity and ppv, but not {metric.name}."
        )
    if len(cells) == 4 or (cells == {Cell.TP, Cell.FN} and prevalence is None):
        return 1.0, ""
    if flagged is not None and len({cell.flagged for cell in cells}) == 1:
        return flagged if Cell.TP in cells else 1 - flagged, ""
    if prevalence is None:
        raise InputError(f"{metric.name} needs {option('prevalence')}, the share of positives.")
    if not cells:
        return prevalence, " That assumes a symmetric, binormal ROC curve."
    if len({cell.side for cell in cells}) == 1:
        return prevalence if Cell.TP in cells else 1 - prevalence, ""
    assumed = f" That is if {percent(prevalence)} test positive; set it with {option('flagged')}."
    return prevalence if Cell.TP in cells else 1 - prevalence, assumed


def _to_guarantee(metric: Metric, limit: float | None, level: float) -> tuple[int, str]:
    if limit is None or _cells(metric) not in ({Cell.TP, Cell.FN}, {Cell.FP, Cell.TN}):
        raise InputError(f"Give {option('value')}: what you expect {metric.name} to be.")
    requirement = Requirement(metric, metric.sign, limit)
    count = int(perfect_rows(requirement, 1 - level))
    return count, (
        f"for one model's threshold to be guaranteed to give {requirement}. With as few as "
        f"{count:,} of that class, it is the threshold that gets them all right, so more give a "
        "better one."
    )


def _to_measure(
    metric: Metric,
    value: float,
    share: float,
    width: float | None,
    limit: float | None,
    level: float,
    power: float,
) -> tuple[int, str]:
    auc = metric is areas.roc_auc
    if limit is None:
        assert width is not None
        rows = (size.auc_width if auc else size.rate_width)(value, share, width, level)
        return (
            rows,
            f"for a {percent(level)} interval {width:g} wide, if {metric.name} is {value:g}.",
        )
    requirement = Requirement(metric, metric.sign, limit)
    if not requirement.slack(value) > 0:
        raise InputError(
            f"If {metric.name} is {value:g}, no number of rows can show {requirement}. Give a "
            f"{option('limit')} that the value is clear of."
        )
    good, bound = (value, limit) if metric.sign > 0 else (1 - value, 1 - limit)
    rows = (size.auc_limit if auc else size.rate_limit)(good, share, bound, level, power)
    return rows, (
        f"for the gate to pass {requirement} {percent(power)} of the time, if {metric.name} is "
        f"{value:g}."
    )
