"""What a metric is, and how one spreads over many classes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cutline._errors import joined, listing
from cutline._metrics.levels import Cell, Counts, Levels
from cutline._metrics.outcomes import Flagging, Outcomes
from cutline._types import Array, Label

Direction = Literal["maximize", "minimize"]


class Pool(NamedTuple):
    """A value for many classes: `combine` of the sums of `terms` over one-vs-rest tables."""

    terms: Callable[..., Sequence[Array]]
    combine: Callable[..., Array]

    def __call__(self, tables: Counts) -> Any:
        """The value of tables whose last axis runs over the classes."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.combine(*(np.sum(term, axis=-1) for term in self.terms(*tables)))


class Rate(NamedTuple):
    """A share of rows: the cells that count for it, and those that count against it."""

    hits: tuple[Cell, ...]
    misses: tuple[Cell, ...]

    @property
    def within_class(self) -> bool:
        """Whether it involves one class only, and so does not depend on the prevalence."""
        return len({cell.side for cell in self.hits + self.misses}) == 1

    @property
    def same_rows(self) -> bool:
        """Whether it is taken over the same rows for every model."""
        cells = {*self.hits, *self.misses}
        return cells == {cell.complement for cell in cells}

    @property
    def monotone(self) -> bool:
        """Whether it moves only one way with the threshold: it is the share flagged, or not."""
        return set(self.misses) == {cell.complement for cell in self.hits} and (
            len({cell.flagged for cell in self.hits}) == 1
        )


@dataclass(frozen=True, repr=False, eq=False)
class Metric:
    """One formula, with its direction and range."""

    name: str
    formula: Callable[..., Any]
    direction: Direction
    bounds: tuple[float, float]
    _: KW_ONLY
    average: str | None = None
    """The average that its name asks for, as in `f1_micro`."""
    ideal: float | None = None
    """Its best value, if that is neither end. The direction is then that of the distance to it."""
    ratio: bool = False
    """Whether it moves by factors, and so is at home on the log scale."""
    undefined: str = "its formula gives no number"
    """Why it may have no value, though both classes have rows."""

    def __call__(self, *arguments: Any) -> Any:
        # Undefined stays NaN: 0 would make an empty slice look like a bad model.
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*arguments)

    def __repr__(self) -> str:
        return f"<cutline metric {self.name}>"

    @property
    def sign(self) -> int:
        """The factor that makes higher better."""
        return 1 if self.direction == "maximize" else -1

    def merit(self, values: Any) -> Any:
        """Higher is better."""
        return self.sign * (values if self.ideal is None else abs(values - self.ideal))

    @property
    def own_ranking(self) -> str | None:
        """Its average, if that ranks the rows otherwise than class by class."""
        return self.average if self.average in ("micro", "ovo", "top") else None

    def described(self) -> Self:
        """Without its formulas, for a result, which must pickle."""
        formulas: dict[str, Any] = {k: None for k, each in vars(self).items() if callable(each)}
        return replace(self, **formulas)

    def is_among(self, metrics: "Iterable[Metric]") -> bool:
        """Whether it is one of these, under whichever name, and no average of it."""
        return self.average is None and any(self.formula is other.formula for other in metrics)

    def range(self, paired: bool) -> tuple[float, float]:
        """The bounds of a value, or of a difference between two."""
        low, high = self.bounds
        return (low - high, high - low) if paired else self.bounds


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ThresholdMetric(Metric):
    """A formula of `Outcomes`. It has a value at each threshold, and so can choose one."""

    rate: Rate | None = None
    flagging: Flagging = Flagging.POSITIVE

    def at(self, outcomes: Outcomes) -> Any:
        """Of two classes."""
        return self(outcomes)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CountMetric(ThresholdMetric):
    """A formula of `tp, fp, fn, tn`."""

    whole: Pool | None = None
    """Its own definition for many classes, where it has one. It then needs no positive class."""

    def at(self, outcomes: Outcomes) -> Any:
        return self.binary(*outcomes.table(self.flagging))

    def __call__(self, *counts: Any) -> Any:
        return super().__call__(*(np.asarray(count, np.float64) for count in counts))

    def pool(self, true_classes_only: bool = False) -> Pool:
        """For many classes: the average asked for, its own definition, or the macro average."""
        if self.average is None and self.whole is not None:
            return self.whole
        if self.average == "micro":
            return Pool(lambda *tables: tables, self)

        def terms(tp: Array, fp: Array, fn: Array, tn: Array) -> tuple[Array, Array]:
            equally = 1.0 * (tp + fn > 0) if true_classes_only else 1.0
            weights = tp + fn if self.average == "weighted" else equally
            return mean_terms(self._term(Counts(tp, fp, fn, tn)), weights)

        return Pool(terms, np.divide)

    def _term(self, tables: Counts) -> Array:
        """Each class's part in an average.

        A value that only the predictions leave undefined, as the precision of a class that is never
        predicted, counts as 0. Were it skipped, giving up on a hard class would raise the average.
        """
        values: Array = self(*tables)
        undefined = np.isnan(values)
        if self.direction == "minimize" or not undefined.any():
            return values
        positives = tables.tp + tables.fn
        negatives = tables.fp + tables.tn
        definable = ~np.isnan(self(positives, negatives, positives, negatives))
        return np.where(undefined & definable & (positives > 0), max(self.bounds[0], 0), values)

    def undefined_classes(self, tables: Counts) -> Array:
        """Which of the classes that it averages have no value of their own."""
        if self.average is None and self.name == "balanced_accuracy":
            return np.asarray(tables.tp + tables.fn == 0)
        averaged = self.average != "micro" and (self.average is not None or self.whole is None)
        return np.asarray(np.isnan(self(*tables)) & averaged)

    def binary(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """For a two-class table: of the positive class, or averaged over both."""
        if self.average is None:
            return self(tp, fp, fn, tn)
        pairs = (tp, tn), (fp, fn), (fn, fp), (tn, tp)
        return self.pool()(Counts(*(np.stack(pair, axis=-1) for pair in pairs)))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OrdinalKappa(CountMetric):
    """Cohen's weighted kappa, where an error weighs its distance in the classes' order."""

    power: int

    def distances(self, classes: int) -> Array:
        return np.asarray(np.abs(np.subtract.outer(*[np.arange(classes * 1.0)] * 2)) ** self.power)

    def of_matrix(self, matrix: Array) -> Any:
        """The last two axes are the truth and the prediction."""
        distances, rows = self.distances(matrix.shape[-1]), matrix.sum(axis=(-2, -1))
        by_chance = np.sum(matrix.sum(axis=-1) @ distances * matrix.sum(axis=-2), axis=-1) / rows
        return 1 - np.sum(matrix * distances, axis=(-2, -1)) / by_chance


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreMetric(Metric):
    """A formula of `Levels`."""

    gradient: Callable[[Levels, float, Array], Array]
    """From the levels, the value and each side's row weight: by level and side, the influence of
    a row there."""
    optimism: Callable[[Levels, float, Array], float] | None = None
    """From the same: how much too high it may be in a sample, beyond what influences show."""
    luck: float = 0.5
    """How much that varies from sample to sample, as a share of it."""
    binning: Callable[[Levels, Array], float] | None = None
    """From bins and their highest scores: the error that comes of parting one class in a bin."""
    unseen: tuple[float, float] | None = None
    """What one more negative can take from its sum over rows, and one more positive add, though
    no row that was seen does."""
    chance: float | None = None
    """The value that ever more errors lead to, for a metric that has no bound there."""
    model_se: Callable[[Levels], float] | None = None
    """For a regression's coefficient: its standard error if the regression is the right model."""
    takes_labels: bool = False
    """Whether predicted labels have a value, as the scores 1 and 0."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RiskMetric(ScoreMetric):
    """One that needs scores that are probabilities."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RowMetric(RiskMetric):
    """The mean of a loss on each row."""

    losses: Callable[[Array, Array], Array]
    """With many classes: each row's loss, from its true class's probability and from all."""


def mean_terms(values: Array, weights: Any) -> tuple[Array, Array]:
    """The numerators and denominators of a weighted mean that skips undefined values."""
    defined = ~np.isnan(values)
    return np.where(defined, values * weights, 0.0), defined * weights


def why_undefined(metric: Metric, counts: Counts) -> str:
    """The warning for a value that is NaN on this table."""
    tp, fp, fn, tn = counts
    causes = {"there are no positives": tp + fn, "there are no negatives": fp + tn}
    if isinstance(metric, CountMetric):
        causes["nothing was predicted positive (only one class was predicted)"] = tp + fp
        causes["nothing was predicted negative (only one class was predicted)"] = fn + tn
    empty = joined(cause for cause, total in causes.items() if total == 0)
    reason = (empty or metric.undefined) if sum(counts) else "there are no rows"
    return f"{metric.name} is undefined: {reason}."


def why_pool_undefined(metric: Metric, tables: Counts) -> str:
    """The warning for a value of many classes that is NaN."""
    true, predicted = (np.count_nonzero(tables.tp + wrong) for wrong in (tables.fn, tables.fp))
    reason = "only one class was predicted" if predicted == 1 else "only one class occurs"
    return f"{metric.name} is undefined: {reason if true else 'there are no rows'}."


def why_skipped(metric: Metric, skipped: Sequence[Label]) -> str:
    """The warning for an average over these undefined classes."""
    return (
        f"{metric.name} is undefined for {'class' if len(skipped) == 1 else 'classes'} "
        f"{listing(skipped)}, for lack of true or predicted rows. In an average, a true class that "
        "is never predicted counts as 0, and any other is left out."
    )
