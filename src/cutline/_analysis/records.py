"""The parts of a result. Their attributes mirror the JSON; one that does not apply is None."""

from dataclasses import field
from typing import Any

from cutline._inference.estimates import Estimate
from cutline._policy.choice import Threshold
from cutline._records import Frozen, Record
from cutline._types import Label
from cutline._version import VERSION


class TableCounts(Record):
    """The confusion matrix of two classes, as observed."""

    tp: float
    fp: float
    fn: float
    tn: float


class Gradient(Record):
    """How much F1 gains from precision, and from recall. The larger one holds F1 back."""

    precision: float
    recall: float


class Rank(Record):
    """A model's place by the deciding metric. Every model's interval holds at once."""

    value: int
    low: int
    high: int


class ReviewCounts(TableCounts):
    """The rows that a band decides, and those that it leaves."""

    positives_reviewed: float
    negatives_reviewed: float

    @property
    def by_action(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The positives and then the negatives that are ruled out, reviewed and ruled in."""
        positives = self.fn, self.positives_reviewed, self.tp
        return positives, (self.tn, self.negatives_reviewed, self.fp)


class Review(Record):
    """Under `low` is negative, and from `high` on is positive. Where lower is positive, up to
    `low` is positive, and over `high` is negative."""

    low: float
    high: float
    share: Estimate
    counts: ReviewCounts
    _texts: tuple[str, str] = field(compare=False)
    """The two ends, as they are shown."""


class Abstention(Record):
    """An answer is given from the confidence `low` on."""

    low: float
    share: Estimate
    """Of the rows that go to review."""
    accuracy: Estimate
    """Of the answers that are given."""


class Update(Record):
    """What recalibration does to the log odds, or for many classes to the logits."""

    intercept: float | None = None
    slope: float | None = None
    temperature: float | None = None


class ModelResult(Record):
    """What was measured for one model."""

    metrics: Frozen[str, Estimate]
    rank: Rank | None = None
    answered: float | None = None
    """The share of all the rows that have a usable prediction, if it is under 1."""
    counts: TableCounts | None = None
    cells: tuple[tuple[Label, Label | None, float], ...] | None = None
    """The truth, the prediction and the rows. A prediction of None is no answer."""
    classes: Frozen[Label, Frozen[str, Estimate]] | None = None
    f1_gradient: Gradient | None = None
    at_half: Frozen[str, float] | None = None
    threshold: Threshold | None = None
    review: Review | Abstention | None = None
    calibration: Update | None = None
    uncalibrated: Frozen[str, Estimate] | None = None
    """The metrics of its probabilities before that update."""
    thresholds: Frozen[Label, Threshold] | None = None
    """With several labels, each one's."""
    runs: Frozen[str, Frozen[str, float]] | None = None
    """Each run's own values."""
    gaps: Frozen[str, Estimate] | None = None
    """In a slice: its values less the reference's."""

    @property
    def _band(self) -> Review | None:
        return self.review if isinstance(self.review, Review) else None


class Comparison(Record):
    """Model `a` against model `b`, on the same rows."""

    a: str
    b: str
    mcnemar_p: float | None = None
    dominance: str | None = None
    crossings: tuple[float, ...] | None = None
    dominance_shown: str | None = None
    differences: Frozen[str, Estimate]


class Lead(Record):
    """A range over which one model costs least."""

    model: str
    low: float
    high: float


class Verdict(Record):
    """The answer. `best` is None when no model qualifies."""

    metric: str
    best: str | None
    contenders: tuple[str, ...]
    """The best model, and then those that the data cannot rule out."""
    expected: float | None = None
    interval: tuple[float, float] | None = None
    """Of the best model's metric, allowing for having picked that model."""
    rows_needed: int | None = None
    text: str
    best_by_prevalence: tuple[Lead, ...] | None = None
    best_by_cost_ratio: tuple[Lead, ...] | None = None


class Slice(Record):
    """The rows that share one value of one column, at the models' overall thresholds."""

    by: str
    value: Label
    rows: int
    labelled: int | None = None
    prevalence: float | None = None
    _prevalence: Estimate | None = None
    prevalence_gap: Estimate | None = None
    too_small: bool
    models: Frozen[str, ModelResult]
    comparisons: tuple[Comparison, ...]


class WeakSlice(Record):
    """Rows where a model does worse than on the rest. Other rows found it than measured its gap."""

    rule: Frozen[str, str]
    rows: int
    model: str
    metric: str
    gap: Estimate


class Finding(Record):
    """A conclusion or a warning. docs/findings.md says what each kind's keys hold."""

    kind: str
    text: str = ""
    model: str | None = None
    metric: str | None = None
    by: str | None = None
    value: Any = None
    until: Label | None = None
    label: Label | None = None
    estimate: Estimate | None = None
    _ends: tuple[float, ...] = ()
    """The values before and after a change, or the lowest and the highest slice's."""
    _limit: str = ""
    """The requirement that a slice falls short of."""


class Judge(Record):
    """A stand-in for the truth."""

    metrics: Frozen[str, Estimate]
    """Against the truth."""
    alone: Frozen[str, Frozen[str, float]]
    """By model and metric: the values if it were taken for the truth."""
    answered: float | None = None
    """The share of the rows on which it gave a verdict, if that is under 1."""


class Evaluated(Record):
    """Everything that an evaluation found."""

    schema: int = 1
    version: str = VERSION
    task: str
    options: Frozen[str, Any] = field(default_factory=Frozen, compare=False)
    rows: int
    labelled: int | None = None
    """How many of the rows have a truth, if not all do."""
    clusters: int | None = None
    dropped: int
    labels: tuple[Label, ...]
    positive: Label | None = None
    prevalence: float | None = None
    assumed_prevalence: float | None = None
    warnings: tuple[str, ...]
    models: Frozen[str, ModelResult]
    comparisons: tuple[Comparison, ...]
    verdict: Verdict
    judge: Judge | None = None
    slices: tuple[Slice, ...] | None = None
    weak_slices: tuple[WeakSlice, ...] | None = None
    checks: "tuple[Check, ...] | None" = None
    """Of a saved decision's requirements."""


class Where(Record):
    """A slice."""

    by: str
    value: Label


class Check(Record):
    """Whether `estimate` is shown to be on the `bound` side of `limit`.

    For a margin, the estimate is the candidate's metric minus the baseline's. For a gap it is the
    slice's minus the other's, and the bound is "within" the limit either way. For a ratio it is the
    slice's over the other's.
    """

    metric: str
    kind: str
    slice: Where | None = None
    against: Label | None = None
    """For a gap or a ratio: the other slice."""
    label: Label | None = None
    """With several labels, the one that is checked. Without it, the check is on their pool."""
    bound: str
    limit: float
    estimate: Estimate
    outcome: str
    rows_needed: int | None = None
    _values: tuple[float, ...] = ()
    """For a margin: the candidate's own value, and the baseline's."""


class Judgement(Record):
    """All of a gate's checks, and what they come to."""

    schema: int = 1
    version: str = VERSION
    task: str
    options: Frozen[str, Any] = field(default_factory=Frozen, compare=False)
    labelled: int | None = None
    outcome: str
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
