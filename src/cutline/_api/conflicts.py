"""What cannot be combined. This one table gives the errors, and the manual's list."""

from typing import NamedTuple

from cutline._api.options import EvaluateOptions, Options
from cutline._columns.limits import ALL_PAIRS
from cutline._data.dataset import Dataset
from cutline._errors import InputError, listing, option
from cutline._policy.band import REVIEW
from cutline._tasks import task_of

BAND = "a review band"
NO_BAND = "no review band"
NO_LIMIT = "no requirement"
FIXED = "a model whose every threshold is given"
MANY_CLASSES = "more than two classes"
SEVERAL_LABELS = "several labels"
ANY_LABELS = "predicted labels"
ONLY_LABELS = "predicted labels alone"
REVIEW_CLASS = f"a class named {REVIEW!r}"
MANY_MODELS = f"over {ALL_PAIRS} models"


class Conflict(NamedTuple):
    """Each entry is an option's name, or one of the phrases above."""

    these: tuple[str, ...]
    others: tuple[str, ...]
    reason: str


CONFLICTS = (
    Conflict(
        ("threshold", "optimize", "require", "prevalence", BAND),
        (MANY_CLASSES,),
        "It is for two classes. Leave it out.",
    ),
    Conflict(
        ("prevalence", BAND),
        (SEVERAL_LABELS,),
        "It is for two classes, but each label has its own. Leave it out.",
    ),
    Conflict(
        ("threshold", "optimize", "require"),
        ("rule_out", "rule_in"),
        "A review band chooses its own two thresholds. To confirm one, give only threshold.",
    ),
    Conflict(
        ("optimize", "require", "guarantee"),
        (FIXED,),
        "There is no threshold to choose: give one or the other. To check requirements at a fixed "
        "threshold, use gate.",
    ),
    Conflict(
        ("guarantee",),
        (NO_LIMIT,),
        "Add require, such as 'recall>=0.9'; or, for a fixed threshold, use gate.",
    ),
    Conflict(
        ("threshold", "optimize"),
        (ONLY_LABELS,),
        "They have no threshold to set or choose. Pass scores; rank_by picks the model.",
    ),
    Conflict(
        (BAND,),
        (ANY_LABELS, "bins", "runs", "run_column", "search", MANY_MODELS, REVIEW_CLASS),
        "Leave one of them out.",
    ),
    Conflict(("cost_review",), (NO_BAND,), "No row is reviewed. Add rule_out and rule_in."),
)


def check_conflicts(options: Options, data: Dataset, fixed: bool) -> None:
    """`fixed` says whether any model has all its thresholds given."""
    task = task_of(data)
    labelled = [output.scores is None for output in data.models.values()]
    # Elsewhere a requirement is only checked, and so conflicts with nothing.
    choosing = isinstance(options, EvaluateOptions) and options.decision is None
    facts = {
        "require": choosing and options.gives("require"),
        "bins": data.stream is not None,
        BAND: options.banded,
        NO_BAND: not options.banded,
        NO_LIMIT: not (options.gives("require") or options.banded),
        FIXED: fixed,
        MANY_CLASSES: not task.thresholded,
        SEVERAL_LABELS: task.thresholded and task.per_class,
        ANY_LABELS: any(labelled),
        ONLY_LABELS: all(labelled),
        REVIEW_CLASS: REVIEW in data.labels,
        MANY_MODELS: len(data.models) > ALL_PAIRS,
    }

    def holds(name: str) -> bool:
        return facts[name] if name in facts else options.gives(name)

    for these, others, reason in CONFLICTS:
        this, other = (next(filter(holds, names), None) for names in (these, others))
        if this and other:
            subject = BAND.capitalize() if this == BAND else option(this)
            what = f"{other}: {listing(data.labels)}" if other == MANY_CLASSES else option(other)
            raise InputError(f"{subject} cannot be used with {what}. {reason}")
