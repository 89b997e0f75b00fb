"""Sorted scores, which give the counts at any threshold."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from cutline._core import areas
from cutline._core.confusion import Confusion, merged_labels, merged_positive, two_by_two
from cutline._core.levels import Counts, Levels, count_below
from cutline._core.metric import Metric, why_undefined
from cutline._core.registry import resolve
from cutline._errors import InputError, warn
from cutline._inputs import labels as encoding
from cutline._inputs.arrays import Origin
from cutline._inputs.numbers import (
    as_number,
    as_numbers,
    as_share,
    common_dtype,
    complete,
    paired_weights,
)
from cutline._kernels import sorting
from cutline._kernels.sorting import Side
from cutline._kernels.threads import each
from cutline._markup import notebook_table
from cutline._types import Array, Label

_TRUE, _SCORE = Origin("y_true"), Origin("y_score")


class Ranking:
    """Each class's scores, sorted: the counts at every threshold, and the metrics over them.

    Build one with `from_scores`. Rankings are immutable and add up.

    >>> import cutline
    >>> batches = [([0, 1], [0.1, 0.2]), ([0, 1], [0.7, 0.8])]
    >>> sum(cutline.Ranking.from_scores(y, s) for y, s in batches).metric("roc_auc")
    0.75
    """

    __slots__ = ("_labels", "_positive", "_state", "_stated")

    def __init__(self, labels: tuple[Label, ...], positive: Label, stated: bool, state: Any):
        self._labels, self._positive, self._stated = labels, positive, stated
        # Either the positive and the negative side, or the states of two rankings still to be
        # merged. Merging waits for the first read, so that adding up n batches takes one sort.
        self._state = state

    @classmethod
    def from_scores(
        cls, y_true: Any, y_score: Any, *, positive: Label | None = None, weights: Any = None
    ) -> "Ranking":
        """Rank the rows by score. A higher score must mean more likely positive.

        >>> Ranking.from_scores(["ok", "ill", "ok"], [0.2, 0.9, 0.4], positive="ill").at(0.3).fp
        1
        """
        truth, column = encoding.as_labels(y_true, _TRUE), as_numbers(y_score, _SCORE)
        weights = paired_weights(y_true, y_score, weights, truth.codes, column.values, "y_score")
        encoding.complete_labels(truth, _TRUE)
        plain = weights is None and column.missing is None
        scores = column.values if plain else complete(column, _SCORE)
        if weights is not None and not weights.all():
            kept = weights > 0
            truth, scores, weights = truth.take(kept), scores[kept], weights[kept]
        encoding.check_two(truth.values, "y_true")
        label = encoding.positive_class(encoding.plain(positive), truth.values, "y_true")
        sides = sorted_sides(truth.flags(label), scores, weights)
        ends = {s.item(k) for s, _ in sides if len(s) for k in (0, -1)}
        # NaN sorts last, so looking for it there saves a pass over the rows.
        if any(map(math.isnan, ends)):
            complete(column, _SCORE)
        if ends in HARD_LABELS and np.isin(scores, list(ends)).all():
            warn(hard_labels_warning("y_score"))
        return cls(truth.values, label, positive is not None, sides)

    def metric(
        self,
        name: str | Metric,
        *,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> float:
        """A metric of the whole ranking. Count metrics need a threshold: see `at`.

        `prevalence` reweights the classes to that share of positives. An undefined value is NaN,
        with a warning.

        >>> Ranking.from_scores([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1]).metric("ks")
        0.5
        """
        metric = resolve(name, cost_fp, cost_fn)
        if metric.kind == "counts":
            raise InputError(
                f"{metric.name} needs a threshold. Use .at(threshold).metric({metric.name!r})."
            )
        if metric.average is not None:
            raise InputError(f"{metric.name} averages over classes. Use cutline.evaluate.")
        share = None if prevalence is None else as_share(prevalence, "prevalence")
        pos, neg = self._sides()
        m, n = len(pos.scores), len(neg.scores)
        if pos.weights is None and m and n:
            # The two usual metrics come straight from the sides, with no table in between.
            if metric is areas.roc_auc:
                return sorting.areas(pos.scores, neg.scores)[0] / (m * n)
            if metric is areas.average_precision and share is None:
                return sorting.areas(pos.scores, neg.scores)[1] / m
        levels = self._levels()
        check_probabilities(metric, levels, "y_score")
        if math.isnan(value := float(metric(levels.at_prevalence(share)))):
            warn(why_undefined(metric.name, levels.counts(0), metric.kind))
        return value

    def at(self, threshold: float) -> Confusion:
        """The confusion matrix when rows with `score >= threshold` are predicted positive.

        >>> Ranking.from_scores([1, 0, 1, 0], [0.5, 0.5, 0.9, 0.1]).at(0.5).metric("recall")
        1.0
        """
        threshold = as_number(threshold, "threshold")
        (tp, fn), (fp, tn) = (_above_and_below(side, threshold) for side in self._sides())
        negative = next((label for label in self._labels if label != self._positive), None)
        stated = self._positive if self._stated else None
        return two_by_two(Counts(tp, fp, fn, tn), negative, self._positive, stated)

    def curve(
        self,
        x: str | Metric,
        y: str | Metric,
        *,
        thresholds: Any = None,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> tuple[Array, Array, Array]:
        """Two count metrics, and the thresholds at which they were taken.

        By default those are infinity, which flags nothing, and then every distinct score from the
        highest down. Given `thresholds` keep their order. An undefined point is NaN.

        >>> ranking = Ranking.from_scores([1, 0, 1], [0.9, 0.5, 0.2])
        >>> [values.tolist() for values in ranking.curve("fpr", "recall")]
        [[0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.5, 1.0], [inf, 0.9, 0.5, 0.2]]
        """
        metrics = [resolve(name, cost_fp, cost_fn) for name in (x, y)]
        for metric in metrics:
            if metric.kind != "counts":
                raise InputError(f"{metric.name} has no value at a threshold. Use .metric().")
        share = None if prevalence is None else as_share(prevalence, "prevalence")
        counts, thresholds = counts_at(self._levels(), thresholds)
        first, second = (metric.binary(*counts.at_prevalence(share)) for metric in metrics)
        for metric, values in zip(metrics, (first, second), strict=True):
            if len(values) and np.isnan(values[0]) and np.isnan(values).all():
                warn(why_undefined(metric.name, Counts(*(count[-1] for count in counts))))
        return first, second, thresholds

    def _levels(self) -> Levels:
        return Levels(*sorting.merge(*self._sides()))

    def _sides(self) -> Sequence[Side]:
        state = self._state
        if not isinstance(state[0], Side):
            leaves, waiting = [], [state]
            while waiting:
                node = waiting.pop()
                if isinstance(node[0], Side):
                    leaves.append(node)
                else:
                    waiting.extend(node)
            self._state = state = _merged(leaves)
        return state  # type: ignore[no-any-return]

    def __add__(self, other: "Ranking") -> "Ranking":
        if not isinstance(other, Ranking):
            return NotImplemented
        merged_positive(self._positive, other._positive)
        labels = merged_labels(self._labels, other._labels)
        encoding.check_two(labels, "The sum of these rankings")
        encoding.check_positive(self._positive, labels)
        stated = self._stated or other._stated
        return Ranking(labels, self._positive, stated, (self._state, other._state))

    def __radd__(self, other: Literal[0]) -> "Ranking":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Ranking, (self._labels, self._positive, self._stated, self._sides())

    def _repr_html_(self) -> str:
        levels = self._levels()
        rows = [
            ["positives", f"{levels.positives:,.12g}"],
            ["negatives", f"{levels.negatives:,.12g}"],
        ]
        rows += [[m.name, f"{m(levels):.3f}"] for m in (areas.roc_auc, areas.average_precision)]
        return notebook_table([], [["Ranking", f"positive: {self._positive}"], *rows])

    def __repr__(self) -> str:
        pos, neg = (len(side.scores) for side in self._sides())
        return f"<Ranking of {pos:,} positives ({self._positive!r}) and {neg:,} negatives>"


HARD_LABELS = ({0, 1}, {-1, 1})


def hard_labels_warning(name: str) -> str:
    """The warning for scores that take only the values of labels."""
    return (
        f"{name} holds only two values, which look like hard labels rather than scores. Its "
        "curves have a single point: pass the model's scores, or treat these as predictions."
    )


def check_probabilities(metric: Metric, levels: Levels, name: str) -> None:
    """Refuse a metric of probabilities for scores that are not."""
    if metric.kind == "probability" and not levels.are_probabilities:
        raise InputError(
            f"{metric.name} needs probabilities, but {name} runs from {levels.scores[-1]} to "
            f"{levels.scores[0]}. Convert the scores yourself: cutline never assumes logits."
        )


def counts_at(levels: Levels, thresholds: Any) -> tuple[Counts, Array]:
    """The tables at these thresholds, or at every one if None, and the thresholds as an array."""
    if thresholds is None:
        return levels.counts(slice(levels.first_cut, None)), levels.thresholds()
    origin = Origin("thresholds")
    listed = [thresholds] if np.isscalar(thresholds) else thresholds
    if getattr(listed, "dtype", None) == np.dtype(object):
        # What `Levels.thresholds` gives for long integers: they stay exact beside infinity.
        given = np.array([as_number(value, "Each threshold") for value in listed], object)
    else:
        given = complete(as_numbers(listed, origin), origin).copy()
    return levels.counts(levels.cuts(given)), given


def sorted_sides(flags: Array, scores: Array, weights: Array | None) -> Sequence[Side]:
    """The positive and the negative side of validated rows."""
    shares = (None, None) if weights is None else sorting.split(flags, weights)
    sides = list(map(Side, sorting.split(flags, scores), shares))
    return each(sorting.sort_side, sides, len(scores))


def _above_and_below(side: Side, threshold: float) -> tuple[float, float]:
    below = count_below(side.scores, threshold)
    if side.weights is None:
        return len(side.scores) - below, below
    return side.weights[below:].sum(), side.weights[:below].sum()


def _merged(leaves: Sequence[Sequence[Side]]) -> Sequence[Side]:
    arrays = [side.scores for leaf in leaves for side in leaf if len(side.scores)]
    dtype = common_dtype(arrays)
    weighted = any(leaf[0].weights is not None for leaf in leaves)

    def gather(k: int) -> Side:
        sides = [leaf[k] for leaf in leaves]
        scores = np.concatenate([side.scores for side in sides], dtype=dtype, casting="unsafe")
        if not weighted:
            return sorting.sort_side(Side(scores, None))
        weights = [np.ones(len(s)) if w is None else w for s, w in sides]
        return sorting.sort_side(Side(scores, np.concatenate(weights)))

    return each(gather, (0, 1), sum(map(len, arrays)))
