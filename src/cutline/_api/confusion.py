"""The confusion matrix."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cutline._columns import labels as encoding
from cutline._columns.arrays import Origin
from cutline._columns.numbers import as_share, as_weights, paired_weights
from cutline._columns.tensors import counted_pairs
from cutline._errors import InputError, listing, quoted, suggestion, warn
from cutline._kernels.counting import count_pairs
from cutline._markup import notebook_table
from cutline._metrics import metric as reasons
from cutline._metrics.levels import Cells, Counts, Levels
from cutline._metrics.metric import CountMetric, Metric, OrdinalKappa, ScoreMetric
from cutline._metrics.registry import resolve
from cutline._types import Array, Label

if TYPE_CHECKING:
    from cutline._inference.estimates import Estimate

_TRUE, _PREDICTED = Origin("y_true"), Origin("y_pred")
_AVERAGES = ("macro", "micro", "weighted", "none")


@dataclass(frozen=True, repr=False, eq=False)
class Confusion:
    """An immutable confusion matrix: rows are the truth, columns the prediction.

    Build one with `from_labels`, `from_counts` or `from_matrix`. Matrices add up, by label.

    >>> (Confusion.from_labels([1, 0], [1, 0]) + Confusion.from_labels([0], [1])).fp
    1
    """

    labels: tuple[Any, ...]
    """The classes, in the order of the rows and columns: as declared, or else sorted. None stands
    for a negative class that no row has named, until a matrix that names it is added."""
    positive: Label | None
    """The positive class, if one was stated."""
    _cells: Cells

    @classmethod
    def from_labels(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        positive: Label | None = None,
        labels: Any = None,
        weights: Any = None,
    ) -> "Confusion":
        """Count true against predicted labels. `labels` declares the classes and their order.

        >>> Confusion.from_labels(["cat", "dog", "dog"], ["cat", "cat", "dog"]).matrix.tolist()
        [[1, 0], [1, 1]]
        """
        if type(y_pred) is not np.ndarray and (few := counted_pairs(y_true, y_pred, weights)):
            # Should these few rows be refused, all of them go on below, to name the right place.
            with suppress(InputError):
                pairs, totals = few[:2], few[2]
                made = cls.from_labels(*pairs, positive=positive, labels=labels, weights=totals)
                total = made._cells.total.astype(totals.dtype)
                return replace(made, _cells=made._cells._replace(total=total))
        truth = encoding.as_labels(y_true, _TRUE)
        predicted = encoding.as_labels(y_pred, _PREDICTED)
        weights = paired_weights(y_true, y_pred, weights, truth.codes, predicted.codes, "y_pred")
        encoding.complete_labels(truth, _TRUE)
        encoding.complete_labels(predicted, _PREDICTED)
        origins = [_TRUE, _PREDICTED]
        if weights is not None and not weights.all():
            kept = weights > 0
            truth, predicted, weights = truth.take(kept), predicted.take(kept), weights[kept]
            origins = [_TRUE.among(kept), _PREDICTED.among(kept)]
        if labels is None:
            encoding.check_comparable(truth, predicted, origins[1])
            classes = encoding.in_order(truth.values + predicted.values)
        else:
            classes = encoding.declared_labels(labels)
            for column, origin in zip((truth, predicted), origins, strict=True):
                encoding.check_within(column, classes, origin, "Add it to labels, or correct it.")
        codes = truth.coded_as(classes), predicted.coded_as(classes)
        cells = Cells(*count_pairs(*codes, weights, len(classes)))
        return cls(classes, encoding.plain(positive), cells)

    @classmethod
    def from_counts(cls, *, tp: float, fp: float, fn: float, tn: float) -> "Confusion":
        """A two-class matrix from its four counts, with the labels 0 and 1.

        >>> Confusion.from_counts(tp=8, fp=2, fn=1, tn=89).metric("precision")
        0.8
        """
        for name, count in {"tp": tp, "fp": fp, "fn": fn, "tn": tn}.items():
            as_weights([count], Origin(name))
        return cls.from_matrix([[tn, fp], [fn, tp]])

    @classmethod
    def from_matrix(
        cls, matrix: Any, *, labels: Any = None, positive: Label | None = None
    ) -> "Confusion":
        """From a square table of counts. The labels default to 0, 1, 2 and so on.

        >>> Confusion.from_matrix([[5, 1], [2, 4]], labels=["ok", "ill"], positive="ill").tp
        4
        """
        table = np.asarray(matrix) if hasattr(matrix, "shape") else np.array(matrix, object)
        if table.ndim != 2 or table.shape[0] != table.shape[1]:
            raise InputError(f"matrix has shape {table.shape}. Pass a square table of counts.")
        size = len(table)
        classes = tuple(range(size)) if labels is None else encoding.declared_labels(labels)
        if len(classes) != size:
            raise InputError(f"matrix has {size} rows but labels has {len(classes)} labels.")
        origin = Origin("matrix", lambda at: f"row {at // size}, column {at % size}")
        totals = as_weights(table.ravel(), origin)
        if (totals == np.floor(totals)).all() and totals.sum() < 2**62:
            totals = table.ravel().astype(np.int64)
        cells = np.flatnonzero(totals)
        return cls(classes, encoding.plain(positive), Cells(*np.divmod(cells, size), totals[cells]))

    @property
    def matrix(self) -> Array:
        """A new array of the counts, in the order of `labels`."""
        matrix = np.zeros((len(self.labels),) * 2, self._cells.total.dtype)
        matrix[self._cells.truth, self._cells.prediction] = self._cells.total
        return matrix

    @property
    def tp(self) -> float:
        """Positives that were predicted positive."""
        return self._counts().tp  # type: ignore[no-any-return]

    @property
    def fp(self) -> float:
        """Negatives that were predicted positive."""
        return self._counts().fp  # type: ignore[no-any-return]

    @property
    def fn(self) -> float:
        """Positives that were predicted negative."""
        return self._counts().fn  # type: ignore[no-any-return]

    @property
    def tn(self) -> float:
        """Negatives that were predicted negative."""
        return self._counts().tn  # type: ignore[no-any-return]

    def _as_rows(self) -> dict[str, Any]:
        """As the arguments of an evaluation."""
        labels, (truth, prediction, total) = np.array(self.labels, object), self._cells
        data = {"truth": labels[truth], "prediction": labels[prediction], "rows": total}
        columns = {"truth": "truth", "predictions": "prediction", "frequency": "rows"}
        stated = {} if self.positive is None else {"positive": self.positive}
        return {"data": data, "labels": self._named, **columns, **stated}

    @property
    def _named(self) -> tuple[Label, ...]:
        return tuple(label for label in self.labels if label is not None)

    def _counts(self, either: bool = False) -> Counts:
        """`either` is for a metric that treats both classes alike, so that none need be stated."""
        positive = self.labels[-1] if either and self.labels and self.positive is None else None
        if positive is None:
            if self.positive is None and len(self.labels) > 2:
                raise InputError(
                    f"The matrix has {len(self.labels):,} classes, {listing(self.labels)}. Pass "
                    "average='macro', 'micro', 'weighted' or 'none', or state a positive class."
                )
            positive = encoding.positive_class(self.positive, self._named, "The matrix")
        code = self.labels.index(positive) if positive in self.labels else -1
        true, flagged = self._cells.truth == code, self._cells.prediction == code
        masks = true & flagged, ~true & flagged, true & ~flagged, ~(true | flagged)
        return Counts(*(self._cells.total[mask].sum().item() for mask in masks))

    def metric(
        self,
        name: str | Metric,
        *,
        average: str | None = None,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> Any:
        """A count metric: of the positive class, or averaged over the classes.

        `average` is "macro", "micro", "weighted", or "none" for a dict by label. `prevalence`
        reweights two classes to that share of positives. An undefined value is NaN, with a warning.

        >>> Confusion.from_labels(list("aabc"), list("abbc")).metric("recall", average="none")
        {'a': 0.5, 'b': 1.0, 'c': 1.0}
        """
        metric = resolve(name, cost_fp, cost_fn)
        share = None if prevalence is None else as_share(prevalence, "prevalence")
        if isinstance(metric, ScoreMetric) and metric.takes_labels and average is None:
            return float(metric(Levels.of_table(self._counts().at_prevalence(share))))
        if not isinstance(metric, CountMetric):
            raise InputError(f"{metric.name} needs scores, not labels. Use Ranking.from_scores.")
        if average is not None:
            if average not in _AVERAGES:
                raise InputError(f"average is {quoted(average)}. {suggestion(average, _AVERAGES)}")
            if isinstance(metric, OrdinalKappa):
                raise InputError(f"{metric.name} covers all the classes. Leave average out.")
            metric = replace(metric, average=average)
        if share is not None:
            if (classes := len(self.labels)) > 2:
                raise InputError(f"prevalence needs two classes, but there are {classes:,}.")
            reweighted = self._counts().at_prevalence(share)
            return two_by_two(reweighted, self._named, self.positive).metric(metric)
        if (counts := self._table_for(metric)) is None:
            return self._over_classes(metric)
        if math.isnan(value := float(metric(*counts))):
            warn(reasons.why_undefined(metric, counts))
        return value

    def estimate(
        self,
        name: str | Metric,
        *,
        average: Literal["macro", "micro", "weighted"] | None = None,
        level: float = 0.95,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> "Estimate":
        """`metric` with its standard error and interval. The cells must be counts of rows.

        >>> found = Confusion.from_counts(tp=45, fp=10, fn=5, tn=140).estimate("sensitivity")
        >>> round(found.low, 3), found.value, round(found.high, 3)
        (0.786, 0.9, 0.957)
        """
        from cutline._analysis.alone import of_matrix, of_table

        metric, level = resolve(name, cost_fp, cost_fn), as_share(level, "level")
        if isinstance(self.metric(metric, average=average, prevalence=prevalence), dict):
            raise InputError("estimate gives one value. For each class's, use cutline.evaluate.")
        metric = replace(metric, average=average or metric.average)
        if self._cells.total.dtype.kind == "f" and not (self._cells.total % 1).any():
            warn("These weights are taken as counts of rows. For sampling weights, use evaluate.")
        if (counts := self._table_for(metric)) is None:
            if len(self.labels) > 2:
                return of_matrix(self._cells, len(self.labels), metric, level)
            counts = self._counts(either=not prevalence)
        return of_table(counts, metric, level, prevalence)

    def _table_for(self, metric: Metric) -> Counts | None:
        """The one table that it is a formula of, unless it covers all the classes."""
        whole = isinstance(metric, CountMetric) and metric.whole
        if metric.average is not None or (whole and len(self.labels) > 2):
            return None
        return self._counts(either=bool(whole))

    def _over_classes(self, metric: CountMetric) -> float | dict[Label, float]:
        if isinstance(metric, OrdinalKappa):
            with np.errstate(all="ignore"):
                return float(metric.of_matrix(self.matrix))
        tables = self._cells.one_vs_rest(len(self.labels))
        if skipped := list(compress(self.labels, metric.undefined_classes(tables))):
            warn(reasons.why_skipped(metric, skipped))
        if metric.average == "none":
            return dict(zip(self.labels, metric(*tables).tolist(), strict=True))
        if math.isnan(value := float(metric.pool()(tables))) and not skipped:
            warn(reasons.why_pool_undefined(metric, tables))
        return value

    def __add__(self, other: "Confusion") -> "Confusion":
        if not isinstance(other, Confusion):
            return NotImplemented
        positive = merged_positive(self.positive, other.positive)
        named = merged_labels(self._named, other._named)
        renamed = [part._labels_among(named) for part in (self, other)]
        labels = next((order for order in renamed if None in order), named)
        index = {label: code for code, label in enumerate(labels)}
        parts = []
        for part, order in zip((self, other), renamed, strict=True):
            codes = np.array([index[label] for label in order], np.int32)
            truth, prediction, total = part._cells
            parts.append((codes[truth], codes[prediction], total))
        truth, prediction, total = map(np.concatenate, zip(*parts, strict=True))
        cells = Cells(*count_pairs(truth, prediction, total.astype(np.float64), len(labels)))
        cells = cells._replace(total=cells.total.astype(total.dtype))
        return Confusion(labels, positive, cells)

    def _labels_among(self, named: tuple[Label, ...]) -> tuple[Any, ...]:
        """The labels, with the negative class's name if it lacked one and these give it."""
        if None not in self.labels:
            return self.labels
        others = [label for label in named if label not in self.labels]
        if len(others) > 1 and self.fn:
            raise InputError(
                f"One part has only rows of {listing(self._named)}, and does not say which of "
                f"{listing(others)} its misses were taken for. Count it with from_labels."
            )
        return tuple(others[0] if label is None and others else label for label in self.labels)

    def __radd__(self, other: Literal[0]) -> "Confusion":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Confusion):
            return NotImplemented
        same = (self.labels, self.positive) == (other.labels, other.positive)
        return same and all(map(np.array_equal, self._cells, other._cells))

    def __hash__(self) -> int:
        return hash((self.labels, self.positive))

    def _repr_html_(self) -> str:
        if len(self.labels) > 20 or None in self.labels:
            return notebook_table([repr(self)])
        rows = zip(self.labels, self.matrix.tolist(), strict=True)
        body = [[label, *(f"{n:,}" for n in row)] for label, row in rows]
        return notebook_table([], [["truth \\ prediction", *self.labels], *body])

    def __str__(self) -> str:
        if None in self.labels or not 0 < len(self.labels) <= 8:
            return repr(self)
        from cutline._report.names import abbreviated
        from cutline._report.rendering.text import table
        from cutline._report.words import amount

        names = abbreviated(self.labels)
        rows = zip(names, self.matrix.tolist(), strict=True)
        return table([["predicted", *names], *([f"true {x}", *map(amount, y)] for x, y in rows)])

    def __repr__(self) -> str:
        if None in self.labels:
            return f"<Confusion of {self._named[0]!r} alone: tp={self.tp:,}, fn={self.fn:,}>"
        if len(self.labels) > 8:
            return f"<Confusion of {len(self.labels):,} classes, {self._cells.total.sum():,} rows>"
        stated = "" if self.positive is None else f", positive={self.positive!r}"
        return f"Confusion.from_matrix({self.matrix.tolist()}, labels={list(self.labels)}{stated})"


def two_by_two(counts: Counts, seen: tuple[Label, ...], stated: Label | None) -> Confusion:
    """The matrix of one table, whose rows had the labels `seen`."""
    if not seen and stated is None:
        return Confusion.from_labels([], [])
    positive = encoding.positive_class(stated, seen, "The matrix")
    negative = next((label for label in seen if label != positive), None)
    if negative is None and seen and isinstance(positive, bool):
        # Only a boolean implies its opposite: that of 1 may be 0 or -1.
        negative = not positive
    labels = encoding.in_order([negative, positive])
    if negative is None and (isinstance(positive, str) or positive > 0):
        labels = labels[::-1]  # Where 0 or -1 would be, so that `matrix` keeps its layout.
    tp, fp, fn, tn = counts
    totals = np.array([tn, fp, fn, tp] if labels[0] == negative else [tp, fn, fp, tn])
    cells = np.flatnonzero(totals)
    return Confusion(labels, stated, Cells(*np.divmod(cells, 2), totals[cells]))


def merged_labels(a: tuple[Label, ...], b: tuple[Label, ...]) -> tuple[Label, ...]:
    """The labels of two parts together. An order that covers both is kept."""
    if set(b) <= set(a):
        return a
    if set(a) <= set(b):
        return b
    if isinstance(a[0], str) != isinstance(b[0], str):
        raise InputError(
            f"One part has the labels {listing(a)} and another {listing(b)}, so they cannot be "
            "added. Write all labels the same way, as numbers or as text."
        )
    return encoding.in_order(a + b)


def merged_positive(a: Label | None, b: Label | None) -> Label | None:
    """The positive class of two parts together."""
    if a is not None and b is not None and a != b:
        raise InputError(
            f"One part has the positive class {quoted(a)} and another {quoted(b)}, so they "
            "cannot be added. Pass the same positive= to both."
        )
    return b if a is None else a
