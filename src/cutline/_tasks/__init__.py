"""Kinds of problem, each made of two-class views."""

from cutline._data.rows import Rows
from cutline._tasks.answers import Answers
from cutline._tasks.binary import Binary
from cutline._tasks.correct import Correct
from cutline._tasks.multiclass import Multiclass
from cutline._tasks.multilabel import Multilabel
from cutline._tasks.task import Task


def task_of(data: Rows) -> Task:
    """The one place that tells the kinds apart."""
    kind: type[Task] = Binary
    if data.abstaining:
        kind = Answers
    elif not data.labels:
        kind = Correct
    elif data.positive is None:
        kind = Multilabel if data.truth.ndim > 1 else Multiclass
    return kind(data.labels, data.positive, data.truth, not data.answered)
