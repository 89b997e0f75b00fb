"""What a reader should be warned of, as data. `_report` puts each into words."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from cutline._metrics.levels import Counts
from cutline._metrics.metric import Metric
from cutline._policy.plan import Requirement
from cutline._types import Label


class HardLabels(NamedTuple):
    """The scores take only the values of labels."""


class Backwards(NamedTuple):
    """The scores clearly run the other way than was said."""

    negated: bool = False


class MissedInFloat32(NamedTuple):
    threshold: float


class StrayLabels(NamedTuple):
    """Predicted, but no class of the truth."""

    labels: Sequence[Label]
    named: bool = True


class Undefined(NamedTuple):
    metric: Metric
    table: Counts


class PoolUndefined(NamedTuple):
    metric: Metric
    tables: Counts


class SkippedClasses(NamedTuple):
    metric: Metric
    labels: Sequence[Label]


class NoInterval(NamedTuple):
    metrics: Sequence[str]
    clustered: bool


class FewUnits(NamedTuple):
    """So few clusters, or heavy rows, make up a class that no method is sure to hold."""

    clustered: bool
    effective: float | None
    """Not given for a slice, so that one warning can serve many."""


class Degenerate(NamedTuple):
    """A chosen threshold has hardly any rows on one side of it."""

    flagged: int
    rows: int


class FlagsAll(NamedTuple):
    """So few labels stand for the low scores that a guarantee has to flag nearly all of them."""


class Unmet(NamedTuple):
    """No threshold is allowed. Where that is for the requirements, the nearest and its values."""

    requirements: Sequence[Requirement]
    objective: Metric
    values: Sequence[float] = ()
    nearest: Any = None
    """None for predicted labels."""
    given: bool = False
    """Whether the values are instead those of a threshold that the user gave."""


class TooFewRows(NamedTuple):
    """A requirement that takes this many rows even if none goes against it."""

    requirement: Requirement
    fewest: float
    simple: bool


class NoGuarantee(NamedTuple):
    requirements: Sequence[Requirement]
    level: float
    offers: Sequence[Requirement]
    """Easier ones, each of which would be granted with the rest."""
    obstacle: TooFewRows | Unmet | int
    """An int is the number of such rows that would do."""


class NoPositives(NamedTuple):
    """A label that no row has."""


class NeverFlagged(NamedTuple):
    """Labels that have no threshold, while others have."""

    labels: Sequence[Label]
    key: Label
    """What names the first of them in `threshold`, and leaves other models' as they are."""


class PooledReference(NamedTuple):
    """The AUC of a slice's other rows is far from the mean of their slices' own."""

    by: str


class NotProbabilities(NamedTuple):
    metrics: Sequence[str]


class CertainAndWrong(NamedTuple):
    """A risk of 0 for a positive, or of 1 for a negative."""

    rows: int
    """All those with a risk of 0 or 1."""


class IdleCosts(NamedTuple):
    """Costs were given that decide nothing."""


class IdleBaseline(NamedTuple):
    name: str


Problem: TypeAlias = (
    HardLabels
    | Backwards
    | MissedInFloat32
    | StrayLabels
    | Undefined
    | PoolUndefined
    | SkippedClasses
    | NoInterval
    | FewUnits
    | Degenerate
    | FlagsAll
    | Unmet
    | NoGuarantee
    | NoPositives
    | NeverFlagged
    | PooledReference
    | NotProbabilities
    | CertainAndWrong
    | IdleCosts
    | IdleBaseline
)


class Note(NamedTuple):
    finding: Problem
    model: str | None = None
    where: tuple[str, Label] | None = None
    """The slice's column and value."""
    label: Label | None = None
    """With several labels, the one that it is about."""
