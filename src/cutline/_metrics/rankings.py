"""The two states of a ranking, exact and in bins, and what its scores must be for a metric."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.numbers import as_number, as_numbers, common_dtype, complete
from cutline._errors import InputError, option
from cutline._kernels import score_loops, sorting, tensors
from cutline._kernels.sorting import Side
from cutline._kernels.threads import each
from cutline._metrics import areas
from cutline._metrics.levels import Counts, Levels, count_below
from cutline._metrics.metric import Metric, RiskMetric, ScoreMetric
from cutline._types import Array

Sides = Sequence[Side]
"""The positives, then the negatives."""
HARD_LABELS = ({0, 1}, {-1, 1})


def sorted_sides(flags: Array, scores: Array, weights: Array | None) -> Sides:
    """The two sides of validated rows."""
    if type(scores) is not np.ndarray:
        return tensors.sorted_sides(flags, scores, weights)
    return sorting.sorted_sides(flags, scores, weights)


def _kernels(sides: Sides) -> Any:
    return sorting if type(sides[0].scores) is np.ndarray else tensors


def side_areas(sides: Sides) -> tuple[float, float]:
    """AUC and average precision of two sides that have rows, where it can be without a table."""
    (pos, weights), (neg, _) = sides
    if weights is not None and type(pos) is np.ndarray:
        return score_loops.weighted_areas(*sides[0], *sides[1])
    if weights is not None:
        levels = side_levels(sides)
        return float(areas.roc_auc(levels)), float(areas.average_precision(levels))
    won, precision = _kernels(sides).areas(pos, neg)
    return won / (len(pos) * len(neg)), precision / len(pos)


def side_levels(sides: Sides) -> Levels:
    return Levels(*_kernels(sides).merge(*sides))


def _on_host(sides: Sides) -> Sides:
    return [Side(*map(tensors.to_host, side)) for side in sides]


class Exact:
    """A ranking's state that keeps every score. `Bins` is the other kind."""

    __slots__ = ("_tree",)

    def __init__(self, tree: Any):
        # The two sides, or two such trees. Merging waits for the first read, so that adding up
        # any number of batches takes one sort.
        self._tree = tree

    def merged(self, other: "Exact | Bins") -> "Exact | Bins":
        return Exact((self._tree, other._tree)) if isinstance(other, Exact) else other.merged(self)

    def sides(self) -> Sides:
        if not isinstance(self._tree[0], Side):
            self._tree = _merged(self._tree)
        return self._tree  # type: ignore[no-any-return]

    def on_host(self) -> Sides:
        return _on_host(self.sides())

    def __reduce__(self) -> tuple[Any, ...]:
        # On the host, since the process that loads it may have another GPU, or none.
        return Exact, (self.on_host(),)

    def levels(self) -> Levels:
        return side_levels(self.sides())

    def counts(self, threshold: float) -> Counts:
        def above_and_below(side: Side) -> tuple[float, float]:
            below = count_below(side.scores, threshold)
            if side.weights is None:
                return len(side.scores) - below, below
            return float(side.weights[below:].sum()), float(side.weights[:below].sum())

        (tp, fn), (fp, tn) = map(above_and_below, self.sides())
        return Counts(tp, fp, fn, tn)


def _merged(tree: Any) -> Sides:
    leaves, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node[0], Side):
            leaves.append(node)
        else:
            waiting.extend(node)
    if any(type(pos.scores) is not np.ndarray for pos, _ in leaves):
        if len({(type(pos.scores), str(pos.scores.device)) for pos, _ in leaves}) == 1:
            return [tensors.joined([leaf[k] for leaf in leaves]) for k in (0, 1)]
        leaves = list(map(_on_host, leaves))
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


class Binned(NamedTuple):
    """Levels that each stand for a bin, under its lowest score, with the bins' highest scores."""

    levels: Levels
    tops: Array

    @property
    def extent(self) -> Levels:
        """With the highest score and the lowest. A bin goes by its lowest, which hides its top."""
        return self.levels._replace(scores=np.append(self.tops[:1], self.levels.scores[-1:]))

    @property
    def are_probabilities(self) -> bool:
        return self.extent.are_probabilities

    def check_exact(self, thresholds: Any) -> None:
        """Refuse a threshold that has rows of one bin on both sides of it."""
        given = np.asarray(thresholds, np.float64).ravel()
        below = self.levels.cuts(given)
        inside = given <= np.append(self.tops, np.nan)[below]
        if inside.any():
            raise InputError(
                f"The scores were counted in bins, and {given[inside.argmax()].item()!r} lies "
                "inside one, so its counts are not known. Give it as a threshold before counting."
            )

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """A range of the bins' thresholds, with the bins at its ends, which hold untried ones."""
        levels, mixed = self.levels, np.append(self.tops > self.levels.scores, False)
        bottom, top = levels.cut(low), levels.cut(high)
        bottom, top = bottom + int(mixed[bottom]), top - int(top > 1 and mixed[top - 1])
        return levels.threshold(bottom), levels.threshold(top)

    def error_bound(self, metric: ScoreMetric, scale: tuple[Any, Any] = (1.0, 1.0)) -> float:
        """The farthest that the metric of the scores themselves can be from that of the bins."""
        levels, mixed = self.levels.scaled(*scale), self.tops > self.levels.scores
        value = float(metric(levels))
        if not mixed.any() or np.isnan(value):
            return 0 * value
        if metric.binning is not None:
            ends = [value + metric.binning(levels, self.tops)]
        elif isinstance(metric, RiskMetric):
            ends = [metric(each) for each in self._extremes(metric, levels, value)]
        else:
            ends = [metric(self._split(levels, *up)) for up in ((True, ~mixed), (~mixed, True))]
        if metric.formula is areas.average_precision.formula:
            # Positives that do not tie, or that weigh little, count for less than as one group.
            before, rows = levels.tp[:-1], levels.tp[:-1] + levels.fp[1:]
            least = np.where(levels.fp[1:] > 0, before / np.where(rows > 0, rows, 1), 1)
            whole = levels.tp[1:] / (levels.tp[1:] + levels.fp[1:])
            ends.append(np.sum(levels.pos * np.where(mixed, least, whole)) / levels.positives)
        far = float(np.abs(np.array(ends) - value).max())
        # The margin is for rounding in the sums.
        return far + 1e-14 if far > 1e-15 else 0.0 * far

    def _extremes(self, metric: ScoreMetric, levels: Levels, value: float) -> list[Levels]:
        """With each class in each bin at the end that raises the metric, and that lowers it."""
        slopes = metric.gradient(self._split(levels, False, False), value, np.ones(2))
        raising = (slopes[0::2] > slopes[1::2]).T
        return [self._split(levels, *up) for up in (raising, ~raising)]

    def _split(self, levels: Levels, positives: Any, negatives: Any) -> Levels:
        """With each class at the very top of the marked bins, and the bottom of the rest."""
        tp, fp = levels.tp.repeat(2)[1:], levels.fp.repeat(2)[1:]
        for totals, up in ((tp, positives), (fp, negatives)):
            totals[1::2] = np.where(up, totals[1::2], totals[:-1:2])
        return Levels(np.column_stack([self.tops, levels.scores]).ravel(), tp, fp)


class Bins(NamedTuple):
    """A ranking's state of fixed size. `totals` has a row for the positives and the negatives."""

    edges: Array
    totals: Array
    low: Array
    high: Array

    def merged(self, other: object) -> "Bins":
        if not isinstance(other, Bins) or not np.array_equal(self.edges, other.edges):
            raise InputError(
                "These rankings were counted at different thresholds, so they cannot be added. "
                "Pass the same thresholds= to every batch."
            )
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Bins(self.edges, self.totals + other.totals, low, high)

    def binned(self) -> Binned:
        filled = np.flatnonzero(self.low <= self.high)[::-1]
        return Binned(Levels.of(self.low[filled], *self.totals[:, filled]), self.high[filled])

    def levels(self) -> Levels:
        return self.binned().levels

    def counts(self, threshold: float) -> Counts:
        levels, _ = binned = self.binned()
        binned.check_exact(threshold)
        counts = np.array(levels.counts(levels.cut(threshold)))
        whole = not (counts % 1).any() and counts.max() < 2**53
        return Counts(*(counts.astype(np.int64) if whole else counts).tolist())

    def thresholds(self) -> Array:
        """The edges from the highest down, between thresholds that flag no row and every row."""
        thresholds = self.edges
        if self.high.max() < np.inf:
            thresholds = np.append(thresholds, np.inf)
        if self.totals[:, 0].any():
            thresholds = np.append(thresholds, -np.inf)
        return np.unique(thresholds)[::-1]


def binnable(scores: Array, name: str) -> Array:
    """The scores, provided that float64 edges can tell them all apart."""
    if scores.dtype not in (np.float32, np.float64):
        raise InputError(
            f"{name} is too precise ({scores.dtype}) for bins. Round it to float64 first."
        )
    return scores


def missed_in_float32(levels: Levels, thresholds: Array) -> float | None:
    """A threshold such as 0.7 that leaves out many scores which also print as 0.7."""
    if levels.scores.dtype.kind != "f" or thresholds.dtype.kind != "f":
        return None
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    upper, lower = (levels.counts(levels.cuts(each)) for each in (thresholds, rounded))
    many = (lower.tp - upper.tp > levels.positives / 1000) | (
        lower.fp - upper.fp > levels.negatives / 1000
    )
    for given, near in zip(thresholds[many].tolist(), rounded[many], strict=True):
        if float(str(near)) == given and levels.threshold(levels.cut(float(near))) == float(near):
            return float(given)
    return None


def hard_labels_warning(name: str) -> str:
    """The warning for scores that take only the values of labels."""
    return (
        f"{name} holds only two values, which look like hard labels rather than scores. Its "
        "curves have a single point: pass the model's scores, or treat these as predictions."
    )


def check_probabilities(metric: Metric, levels: Levels, name: str) -> None:
    """Refuse a metric of probabilities for scores that are not."""
    if isinstance(metric, RiskMetric) and not levels.are_probabilities:
        raise InputError(
            f"{metric.name} needs probabilities, but {name} runs from {levels.scores[-1]} to "
            f"{levels.scores[0]}. cutline never assumes logits. Convert the scores, or pass "
            f"{option('calibrate', 'logistic')} to evaluate."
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
