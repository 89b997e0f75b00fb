"""The parts of a result. Their attributes mirror the JSON; one that does not apply is None."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, NoReturn, TypeVar, dataclass_transform

from cutline._results.number import Number
from cutline._types import Label
from cutline._version import VERSION

K = TypeVar("K")
V = TypeVar("V")
R = TypeVar("R", bound="Record")


class Frozen(dict[K, V]):
    """A dict that cannot be changed. Unlike `MappingProxyType`, it pickles."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("Results are immutable. Use to_dict() for a copy to change.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (dict(self),)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Record:
    """Subclasses are frozen dataclasses. A field named with a leading `_` stays out of the JSON."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False)(cls)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in _items(self))
        return f"{type(self).__name__}({shown})"


def from_columns(kind: type[R], columns: Mapping[str, Iterable[Any]]) -> Iterator[R]:
    """Records from a column for every field, without a frozen dataclass's slow constructor."""
    for row in zip(*columns.values(), strict=True):
        vars(record := object.__new__(kind)).update(zip(columns, row, strict=True))
        yield record


def _items(record: Any) -> list[tuple[str, Any]]:
    # None is left out where it is the default: then it means "does not apply", not "undefined".
    return [
        (each.name, value)
        for each in fields(record)
        if not each.name.startswith("_")
        and not ((value := getattr(record, each.name)) is None and each.default is None)
    ]


def public_fields(record: Record, kind: type[Record]) -> dict[str, Any]:
    """The fields that the record has as one of this kind."""
    return {name: getattr(record, name) for name in kind.__annotations__}


def to_json(value: Any) -> Any:
    """Plain data that strict JSON can hold."""
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, Record):
        return {name: to_json(item) for name, item in _items(value)}
    if isinstance(value, dict):
        return {json_key(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value if value is None or isinstance(value, str | int) else to_json(float(value))


def json_key(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def count(total: Any) -> float:
    """A total as an int, unless weights have made it fractional."""
    return int(total) if float(total).is_integer() else float(total)


class Estimate(Record, Number):
    """A metric's value, standard error and interval. NaN where undefined.

    It also works as its value: in `float()`, formats, comparisons and arithmetic.
    """

    value: float
    se: float
    low: float
    high: float
    method: str
    error_bound: float | None = None
    """Under bins: the farthest that the value can be from the exact one."""
    in_sample: bool | None = None
    """True at a threshold that was chosen from the same rows."""
    se_runs: float | None = None
    se_rows: float | None = None
    """For a mean over runs: the parts of `se` that more runs, and only more rows, would shrink."""
    p: float | None = None
    p_adjusted: float | None = None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Estimate):
            return vars(self) == vars(other)
        return self.value == other if isinstance(other, Real) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.value)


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


class Threshold(Record):
    """A model's threshold, and where it came from: given, chosen or infeasible."""

    value: float | None = None
    side: str | None = None
    """A row is flagged if its score is ">=" the value or, where lower is positive, "<=" it."""
    source: str
    range: tuple[float, float] | None = None
    """Where the best threshold plausibly lies."""
    at_range: Frozen[str, tuple[float, float]] | None = None
    """Each count metric, on these rows, at the two ends of that range."""
    guaranteed: str | None = None
    expected: Frozen[str, float] | None = None
    """What each count metric should be on new rows."""
    runs: Frozen[str, float] | None = None
    """Each run's own threshold, where they differ."""


class Rank(Record):
    """A model's place by the deciding metric. Every model's interval holds at once."""

    value: int
    low: int
    high: int


class ReviewCounts(TableCounts):
    """The rows that a band decides, and those that it leaves."""

    positives_reviewed: float
    negatives_reviewed: float


class Review(Record):
    """Under `low` is negative, and from `high` on is positive. Where lower is positive, up to
    `low` is positive, and over `high` is negative."""

    low: float
    high: float
    share: Estimate
    counts: ReviewCounts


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
    review: Review | None = None
    thresholds: Frozen[Label, Threshold] | None = None
    """With several labels, each one's."""
    runs: Frozen[str, Frozen[str, float]] | None = None
    """Each run's own values."""
    gaps: Frozen[str, Estimate] | None = None
    """In a slice: its values less the reference's."""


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
    prevalence: float | None = None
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


class Findings(Record):
    """Everything that an evaluation found."""

    schema: int = 1
    version: str = VERSION
    task: str
    options: Frozen[str, Any] = field(default_factory=Frozen, compare=False)
    rows: int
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
    slice's minus the reference's, and the bound is "within" the limit either way.
    """

    metric: str
    kind: str
    slice: Where | None = None
    bound: str
    limit: float
    estimate: Estimate
    outcome: str
    rows_needed: int | None = None


class Judgement(Record):
    """All of a gate's checks, and what they come to."""

    schema: int = 1
    version: str = VERSION
    task: str
    options: Frozen[str, Any] = field(default_factory=Frozen, compare=False)
    outcome: str
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
