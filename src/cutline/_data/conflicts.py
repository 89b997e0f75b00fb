"""What cannot be combined. This one table gives the errors, and the manual's list."""

from collections.abc import Mapping
from typing import NamedTuple

from cutline._columns.limits import ALL_PAIRS
from cutline._data.spec import Spec
from cutline._errors import InputError, option

STREAM = "bins, Dask or Spark"
ENGINE = "Dask or Spark"
FILES = "several files"
TABLE_ID = "a table's id"
COSTS = "a column of costs"
BAND = "a review band"
NO_BAND = "no review band"
NO_LIMIT = "no requirement"
FIXED = "a model whose every threshold is given"
MANY_CLASSES = "more than two classes"
SEVERAL_LABELS = "several labels"
ANY_LABELS = "predicted labels"
ONLY_LABELS = "predicted labels alone"
REVIEW_CLASS = "a class named 'review'"
MANY_MODELS = f"over {ALL_PAIRS} models"
BINNED_CLASSES = "probabilities of many classes in bins"
BOOTSTRAP = "a bootstrap interval"
REPEATS = "repeats of cross-validation"
IDEAL = "ranking by a metric with an ideal value"


class Conflict(NamedTuple):
    """Each entry is an option's name, or one of the phrases above."""

    these: list[str]
    others: list[str]
    advice: str


CONFLICTS = (
    Conflict(
        ["truth", "scores", "predictions", "probabilities", "labels", "threshold", "optimize"],
        ["correct"],
        "It says only whether each answer was right. Give the one or the other.",
    ),
    Conflict(
        ["prevalence", "preset", "guarantee", "abstain", "calibrate", BAND, COSTS],
        ["correct"],
        "That has only an accuracy. To check it against a limit, use gate.",
    ),
    Conflict(
        ["strata", "judge", "correct"],
        [STREAM],
        "It needs the rows in memory. From a pool that is too large, draw a sample.",
    ),
    Conflict(["judge", "abstain", "calibrate"], [SEVERAL_LABELS], "Evaluate one label at a time."),
    Conflict(["abstain", "calibrate"], [STREAM], "It needs the rows in memory."),
    Conflict(
        ["optimize", "require", "prevalence", "preset", "cost_fn", "lower_is_positive", BAND],
        ["abstain"],
        "That answers as many rows as it can, of any class, and a wrong answer costs cost_fp.",
    ),
    Conflict(["abstain"], [REVIEW_CLASS], "Rename that class with recode."),
    Conflict(["calibrate"], [ONLY_LABELS], "They have no probability to update. Pass scores."),
    Conflict(["calibrate"], [REPEATS], "Each would get its own update. Give one repeat."),
    Conflict(
        [BAND, "search", COSTS, SEVERAL_LABELS, REPEATS], [STREAM], "It needs the rows in memory."
    ),
    Conflict(
        ["clusters", TABLE_ID],
        [STREAM],
        "The rows of a cluster, or of a repeated id, may lie in different chunks. Evaluate in "
        "memory.",
    ),
    Conflict(
        ["runs", "run_column", BOOTSTRAP],
        [BINNED_CLASSES],
        "It needs all of a row's probabilities together. Evaluate in memory.",
    ),
    Conflict(
        ["run_column"], [ENGINE], "Join it to the model's name in model_column, and use runs."
    ),
    Conflict(["run_column"], ["runs"], "They do the same. Keep one."),
    Conflict(["run_column", "model_column"], [FILES], "Join them first."),
    Conflict(
        ["threshold", "require"],
        [MANY_CLASSES],
        "It is for two classes. To answer only from some confidence on, use abstain.",
    ),
    Conflict(
        ["optimize", "prevalence", BAND, COSTS],
        [MANY_CLASSES],
        "It is for two classes. Leave it out.",
    ),
    Conflict(
        ["prevalence", BAND, COSTS],
        [SEVERAL_LABELS],
        "It is for two classes, but each label has its own. Leave it out.",
    ),
    Conflict(
        ["threshold", "optimize", "require"],
        ["rule_out", "rule_in"],
        "A review band chooses its own two thresholds. To confirm one, give only threshold.",
    ),
    Conflict(
        ["optimize", "require", "guarantee"],
        [FIXED],
        "There is no threshold to choose: give one or the other. To check requirements at a fixed "
        "threshold, use gate.",
    ),
    Conflict(["guarantee"], [NO_LIMIT], "Add require or, for a fixed threshold, use gate."),
    Conflict(
        ["threshold", "optimize"],
        [ONLY_LABELS],
        "They have no threshold to set or choose. Pass scores; rank_by picks the model.",
    ),
    Conflict(
        [BAND],
        [ANY_LABELS, "runs", "run_column", "search", MANY_MODELS, REVIEW_CLASS],
        "Leave one of them out.",
    ),
    Conflict(
        ["cost_review"], [NO_BAND], "No row is reviewed. Add rule_out and rule_in, or abstain."
    ),
    Conflict(
        [IDEAL], ["search", MANY_MODELS], "That takes one that is best at an end, as brier is."
    ),
)


def check_conflicts(spec: Spec, facts: Mapping[str, bool | str]) -> None:
    """`facts` are the phrases known to hold so far. A text stands for True, and adds to it."""

    def holds(name: str) -> bool:
        return bool(facts[name]) if name in facts else spec.gives(name)

    for these, others, advice in CONFLICTS:
        this, other = (next(filter(holds, names), None) for names in (these, others))
        if this and other:
            subject = this[0].upper() + this[1:] if " " in this else option(this)
            detail = f": {facts[other]}" if isinstance(facts.get(other), str) else ""
            raise InputError(f"{subject} cannot be used with {option(other)}{detail}. {advice}")
