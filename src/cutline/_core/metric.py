"""What a metric is, and how one spreads over many classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from cutline._core.levels import Counts, Levels
from cutline._errors import joined, listing
from cutline._types import Array, Label

Direction = Literal["maximize", "minimize"]
Kind = Literal["counts", "ranking", "probability"]


class Pool(NamedTuple):
    """A value for many classes: `combine` of the sums of `terms` over one-vs-rest tables."""

    terms: Callable[..., Sequence[Array]]
    combine: Callable[..., Array]

    def __call__(self, tables: Counts) -> Any:
        """The value of tables whose last axis runs over the classes."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.combine(*(np.sum(term, axis=-1) for term in self.terms(*tables)))


class Rate(NamedTuple):
    """A share of rows: which of tp, fp, fn and tn, by number, count for it and against it."""

    hits: tuple[int, ...]
    misses: tuple[int, ...]

    @property
    def within_class(self) -> bool:
        """Whether it involves one class only, and so does not depend on the prevalence."""
        return len({cell % 2 for cell in self.hits + self.misses}) == 1


@dataclass(frozen=True, repr=False, eq=False)
class Metric:
    """One formula, with its direction and range.

    A count metric's formula takes `tp, fp, fn, tn`; the others take `Levels`.
    """

    name: str
    formula: Callable[..., Any]
    direction: Direction
    bounds: tuple[float, float]
    kind: Kind = "counts"
    whole: Pool | None = None
    """Its own definition for many classes, where it has one. It then needs no positive class."""
    rate: Rate | None = None
    gradient: Callable[[Levels, float], tuple[Array, Array]] | None = None
    """For scores: from the levels and the value, the influence of a positive and of a negative."""
    cautious: Callable[[Levels, float], float] | None = None
    """For a metric that flatters small samples: without that bias, given a positive's weight."""
    losses: Callable[[Array, Array], Array] | None = None
    """For probabilities of many classes: each row's loss, from its true class's and from all."""
    average: str | None = None
    """The average that its name asks for, as in `f1_micro`."""

    def __call__(self, *arguments: Any) -> Any:
        if self.kind == "counts":
            arguments = tuple(np.asarray(count, np.float64) for count in arguments)
        # Undefined stays NaN: 0 would make an empty slice look like a bad model.
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*arguments)

    def __repr__(self) -> str:
        return f"<cutline metric {self.name}>"

    @property
    def sign(self) -> int:
        """The factor that makes higher better."""
        return 1 if self.direction == "maximize" else -1

    def range(self, paired: bool) -> tuple[float, float]:
        """The bounds of a value, or of a difference between two."""
        low, high = self.bounds
        return (low - high, high - low) if paired else self.bounds

    def pool(self) -> Pool:
        """A count metric for many classes: the average asked for, its own definition, or macro."""
        if self.average is None and self.whole is not None:
            return self.whole
        if self.average == "micro":
            return Pool(lambda *tables: tables, self)

        def terms(tp: Array, fp: Array, fn: Array, tn: Array) -> tuple[Array, Array]:
            return mean_terms(self(tp, fp, fn, tn), tp + fn if self.average == "weighted" else 1.0)

        return Pool(terms, np.divide)

    def skipped(self, tables: Counts, labels: Sequence[Label]) -> str | None:
        """The warning for the classes that this count metric's average leaves out, if any."""
        if self.average == "micro":
            return None
        if self.average is None and self.whole is not None:
            if self.name != "balanced_accuracy":
                return None
            return skipped_classes(self.name, np.where(tables.tp + tables.fn, 0, np.nan), labels)
        return skipped_classes(self.name, self(*tables), labels)

    def binary(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """A count metric of a two-class table: of the positive class, or averaged over both."""
        if self.average is None:
            return self(tp, fp, fn, tn)
        pairs = (tp, tn), (fp, fn), (fn, fp), (tn, tp)
        return self.pool()(Counts(*(np.stack(pair, axis=-1) for pair in pairs)))


def mean_terms(values: Array, weights: Any) -> tuple[Array, Array]:
    """The numerators and denominators of a weighted mean that skips undefined values."""
    defined = ~np.isnan(values)
    return np.where(defined, values * weights, 0.0), defined * weights


def why_undefined(name: str, counts: Counts, kind: Kind = "counts") -> str:
    """The warning for a value that is NaN on this table."""
    tp, fp, fn, tn = counts
    causes = {"there are no positives": tp + fn, "there are no negatives": fp + tn}
    if kind == "counts":
        causes["nothing was predicted positive (only one class was predicted)"] = tp + fp
        causes["nothing was predicted negative (only one class was predicted)"] = fn + tn
    empty = joined(cause for cause, total in causes.items() if total == 0)
    reason = (empty or "its formula gives no number") if sum(counts) else "there are no rows"
    return f"{name} is undefined: {reason}."


def why_pool_undefined(name: str, tables: Counts) -> str:
    """The warning for a value of many classes that is NaN."""
    true, predicted = (np.count_nonzero(tables.tp + wrong) for wrong in (tables.fn, tables.fp))
    reason = "only one class was predicted" if predicted == 1 else "only one class occurs"
    return f"{name} is undefined: {reason if true else 'there are no rows'}."


def skipped_classes(name: str, values: Array, labels: Sequence[Label]) -> str | None:
    """The warning for an average that leaves out classes, if it does."""
    skipped = [labels[k] for k in np.flatnonzero(np.isnan(values)).tolist()]
    if not skipped:
        return None
    return (
        f"{name} is undefined for {'class' if len(skipped) == 1 else 'classes'} "
        f"{listing(skipped)}, for lack of true or predicted rows; averages cover the others."
    )
