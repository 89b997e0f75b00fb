"""Sorted scores, which give the counts at any threshold."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cutline._api.confusion import Confusion, merged_labels, merged_positive, two_by_two
from cutline._columns import labels as encoding
from cutline._columns.arrays import Origin
from cutline._columns.numbers import as_number, as_numbers, as_share, complete, paired_weights
from cutline._columns.tensors import scored_rows
from cutline._errors import InputError, warn
from cutline._kernels import tensors
from cutline._markup import notebook_table
from cutline._metrics import areas, rankings
from cutline._metrics.levels import Counts, class_weights
from cutline._metrics.metric import CountMetric, Metric, ScoreMetric, why_undefined
from cutline._metrics.rankings import Bins, Exact, Sides, check_probabilities, sorted_sides
from cutline._metrics.registry import resolve
from cutline._types import Array, Label

if TYPE_CHECKING:
    from cutline._inference.estimates import Estimate

_TRUE, _SCORE = Origin("y_true"), Origin("y_score")
_Classes = tuple[Label, ...]


class Ranking:
    """Each class's scores, sorted: the counts at every threshold, and the metrics over them.

    Build one with `from_scores`. Rankings are immutable and add up.

    >>> batches = [([0, 1], [0.1, 0.2]), ([0, 1], [0.7, 0.8])]
    >>> sum(Ranking.from_scores(y, s) for y, s in batches).metric("roc_auc")
    0.75
    """

    __slots__ = ("_labels", "_positive", "_state", "_stated")

    def __init__(self, labels: _Classes, positive: Label, stated: bool, state: Exact | Bins):
        self._labels, self._positive, self._stated, self._state = labels, positive, stated, state

    @classmethod
    def from_scores(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        positive: Label | None = None,
        weights: Any = None,
        thresholds: Any = None,
    ) -> "Ranking":
        """Rank the rows by score. A higher score must mean more likely positive.

        With `thresholds`, only the counts between them are kept, so that a sum of any number of
        batches stays the same size. Counts at them are exact; for the rest, see `error_bound`.

        >>> Ranking.from_scores(["ok", "ill", "ok"], [0.2, 0.9, 0.4], positive="ill").at(0.3).fp
        1
        """
        stated = encoding.plain(positive)
        if type(y_score) is np.ndarray or not (rows := scored_rows(y_true, y_score, weights)):
            labels, label, sides = _host_sides(y_true, y_score, stated, weights)
        else:
            seen, truth, scores, weights = rows
            labels = tuple(map(encoding.plain, seen))
            label = encoding.positive_class(stated, labels, "y_true")
            flags = truth == label if label in labels else truth != truth
            sides = sorted_sides(flags, scores, weights)
        if _are_hard_labels(sides):
            warn(rankings.hard_labels_warning("y_score"))
        state = Exact(sides) if thresholds is None else _bins(sides, thresholds)
        return cls(labels, label, stated is not None, state)

    def metric(
        self,
        name: str | Metric,
        *,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> float:
        """A metric of the whole ranking. Count metrics need a threshold: see `at`.

        `prevalence` reweights the classes to that share of positives. Undefined is NaN, and warns.

        >>> Ranking.from_scores([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1]).metric("ks")
        0.5
        """
        metric, share = _of_scores(resolve(name, cost_fp, cost_fn), prevalence)
        usual = metric is areas.roc_auc or (metric is areas.average_precision and share is None)
        if usual and isinstance(self._state, Exact):
            pos, neg = sides = self._state.sides()
            if len(pos.scores) and len(neg.scores):
                return rankings.side_areas(sides)[metric is areas.average_precision]
        levels = self._state.levels()
        extent = levels if isinstance(self._state, Exact) else self._state.binned().extent
        check_probabilities(metric, extent, "y_score")
        if math.isnan(value := float(metric(levels.at_prevalence(share)))):
            warn(why_undefined(metric, levels.counts(0)))
        return value

    def estimate(
        self,
        name: str | Metric,
        *,
        level: float = 0.95,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        prevalence: float | None = None,
    ) -> "Estimate":
        """`metric` with its standard error and interval, as `evaluate` gives them.

        Weights are sampling weights. With `thresholds`, the totals must be counts of rows.

        >>> auc = Ranking.from_scores([1, 0, 1, 0] * 9, [4, 3, 2, 1] * 9).estimate("roc_auc")
        >>> round(auc.value, 2), round(auc.se, 2)
        (0.75, 0.09)
        """
        from cutline._analysis.alone import of_ranking

        metric, share = _of_scores(resolve(name, cost_fp, cost_fn), prevalence, "estimate")
        self.metric(metric, prevalence=share)  # For its errors and warnings.
        state = self._state.binned() if isinstance(self._state, Bins) else self._state.on_host()
        return of_ranking(state, metric, as_share(level, "level"), share)

    def error_bound(self, name: str | Metric, *, prevalence: float | None = None) -> float:
        """The farthest that `metric(name)` can be from its exact value: 0 without `thresholds`.

        >>> ranking = Ranking.from_scores([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.9], thresholds=[0.5])
        >>> ranking.metric("roc_auc"), round(ranking.error_bound("roc_auc"), 6)
        (0.75, 0.25)
        """
        metric, share = _of_scores(resolve(name), prevalence)
        if not isinstance(self._state, Bins):
            return 0.0
        binned = self._state.binned()
        check_probabilities(metric, binned.extent, "y_score")
        scale = class_weights(binned.levels.positives, binned.levels.negatives, share)
        with np.errstate(all="ignore"):
            return binned.error_bound(metric, scale)

    def at(self, threshold: float) -> Confusion:
        """The confusion matrix when rows with `score >= threshold` are predicted positive.

        The comparison is exact. The float32 nearest to 0.7 is under it, so 0.7 does not flag that.

        >>> Ranking.from_scores([1, 0, 1, 0], [0.5, 0.5, 0.9, 0.1]).at(0.5).metric("recall")
        1.0
        """
        counts = self._state.counts(as_number(threshold, "threshold"))
        return two_by_two(counts, self._labels, self._positive if self._stated else None)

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

        By default those are infinity, and then every distinct score from the highest down.

        >>> ranking = Ranking.from_scores([1, 0, 1], [0.9, 0.5, 0.2])
        >>> [values.tolist() for values in ranking.curve("fpr", "recall")]
        [[0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.5, 1.0], [inf, 0.9, 0.5, 0.2]]
        """
        share = None if prevalence is None else as_share(prevalence, "prevalence")
        if thresholds is None and isinstance(self._state, Bins):
            thresholds = self._state.thresholds()
        counts, thresholds = rankings.counts_at(self._state.levels(), thresholds)
        if isinstance(self._state, Bins):
            self._state.binned().check_exact(thresholds)
        axes = []
        for name in (x, y):
            if not isinstance(metric := resolve(name, cost_fp, cost_fn), CountMetric):
                raise InputError(f"{metric.name} has no value at a threshold. Use .metric().")
            axes.append(values := metric.binary(*counts.at_prevalence(share)))
            if len(values) and np.isnan(values[0]) and np.isnan(values).all():
                warn(why_undefined(metric, Counts(*(count[-1] for count in counts))))
        return axes[0], axes[1], thresholds

    def __add__(self, other: "Ranking") -> "Ranking":
        if not isinstance(other, Ranking):
            return NotImplemented
        merged_positive(self._positive, other._positive)
        labels = merged_labels(self._labels, other._labels)
        encoding.check_two(labels, "The sum of these rankings")
        stated = self._stated or other._stated
        # Settled again from all the labels: an empty part takes 1 where the others have True.
        positive = encoding.positive_class(self._positive if stated else None, labels, "The sum")
        return Ranking(labels, positive, stated, self._state.merged(other._state))

    def __radd__(self, other: Literal[0]) -> "Ranking":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _repr_html_(self) -> str:
        levels = self._state.levels()
        rows = [
            ["Ranking", f"positive: {self._positive}"],
            ["positives", f"{levels.positives:,.12g}"],
            ["negatives", f"{levels.negatives:,.12g}"],
        ]
        for metric in (areas.roc_auc, areas.average_precision):
            value, bound = f"{metric(levels):.3f}", self.error_bound(metric)
            rows.append([metric.name, f"{value} ± {bound:.2g}" if bound > 0 else value])
        return notebook_table([], rows)

    def __repr__(self) -> str:
        pos, neg, _, _ = self._state.counts(-math.inf)
        return f"<Ranking of {pos:,.12g} positives ({self._positive!r}) and {neg:,.12g} negatives>"


def _of_scores(
    metric: Metric, prevalence: float | None, method: str = "metric"
) -> tuple[ScoreMetric, float | None]:
    if not isinstance(metric, ScoreMetric):
        raise InputError(
            f"{metric.name} needs a threshold. Use .at(threshold).{method}({metric.name!r})."
        )
    if metric.average is not None:
        raise InputError(f"{metric.name} averages over classes. Use cutline.evaluate.")
    return metric, None if prevalence is None else as_share(prevalence, "prevalence")


def _host_sides(y_true: Any, y_score: Any, positive: Any, weights: Any) -> tuple[Any, Label, Sides]:
    truth, column = encoding.as_labels(y_true, _TRUE), as_numbers(y_score, _SCORE)
    weights = paired_weights(y_true, y_score, weights, truth.codes, column.values, "y_score")
    encoding.complete_labels(truth, _TRUE)
    plain = weights is None and column.missing is None
    scores = column.values if plain else complete(column, _SCORE)
    if weights is not None and not weights.all():
        kept = weights > 0
        truth, scores, weights = truth.take(kept), scores[kept], weights[kept]
    encoding.check_two(truth.values, "y_true")
    label = encoding.positive_class(positive, truth.values, "y_true")
    sides = sorted_sides(truth.flags(label), scores, weights)
    # NaN sorts last, so looking for it there saves a pass over the rows.
    for side, _ in sides:
        if len(side) and math.isnan(side[-1]):
            complete(column, _SCORE)
    return truth.values, label, sides


def _are_hard_labels(sides: Sides) -> bool:
    pos = sides[0].scores
    if len(pos) and pos[0].item() not in (-1, 0, 1):
        return False
    ends = {s[k].item() for s, _ in sides if len(s) for k in (0, -1)}
    return ends in rankings.HARD_LABELS and all(
        ((s == 1) | (s == min(ends))).all() for s, _ in sides
    )


def _bins(sides: Sides, thresholds: Any) -> Bins:
    origin = Origin("thresholds")
    listed = [thresholds] if np.isscalar(thresholds) else thresholds
    given = complete(as_numbers(listed, origin), origin)
    edges = np.unique(rankings.binnable(given, "thresholds").astype(np.float64))
    if type(sides[0].scores) is np.ndarray:
        rankings.binnable(sides[0].scores, "y_score")
    return Bins(edges, *tensors.bin_sides(edges, sides))
