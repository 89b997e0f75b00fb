"""One model's curve, its simultaneous bands, and the summaries that pictures are drawn from."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import critical
from cutline._inference.methods.resampling import coarse_cuts
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Group, Sample
from cutline._kernels import level_loops
from cutline._metrics.levels import Levels, class_weights
from cutline._metrics.noise import wilson
from cutline._metrics.rankings import Binned
from cutline._types import Array

_ANGLES = np.linspace(0, math.pi / 2, 9)[:, None]
# Under 0.001, with room for rounding when it is drawn.
THINNING = 0.0009
# An axis that ends within this has a length that is finite, with margins too.
_FARTHEST = 1e305


def _simultaneous_critical(level: float, size: float) -> float:
    """How far a standardised empirical distribution strays anywhere (Miller and Siegmund, 1982)."""
    span, z = 2 * math.log(max(size, 2)), np.linspace(1.5, 9, 1501)
    chance = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) * (4 / z + (z - 1 / z) * span)
    return float(z[np.argmax(chance <= 1 - level)])


class Band(NamedTuple):
    """The least and greatest y that the true curve takes at each x."""

    x: Array
    low: Array
    high: Array


def curve_bands(
    levels: Levels, sizes: tuple[float, float], level: float, prevalence: float | None
) -> dict[str, Band]:
    """Bands for the ROC curve (recall by fpr) and the precision-recall curve (by recall).

    Each point of the ROC curve gets an ellipse whose axes are Wilson intervals, at a critical
    value that holds for all thresholds at once. The band is what the ellipses sweep.
    """
    # Half of the allowance goes to the skew of counts as small as those at a curve's ends.
    z = _simultaneous_critical((1 + level) / 2, min(sizes))
    tpr, fpr = _filled(levels.tp / levels.positives, levels.fp / levels.negatives)
    ups, rights = wilson(tpr, sizes[0], z), wilson(fpr, sizes[1], z)
    edges = []
    for side in (0, 1):
        x = (fpr + (rights[1 - side] - fpr) * np.cos(_ANGLES)).ravel().clip(0, 1)
        y = (tpr + (ups[side] - tpr) * np.sin(_ANGLES)).ravel().clip(0, 1)
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
        edges.append(
            (x, np.maximum.accumulate(y) if side else np.minimum.accumulate(y[::-1])[::-1])
        )
    grid = np.linspace(0, 1, 201)
    at = np.unique(np.concatenate([grid, np.geomspace(1e-4, 0.05, 30)]))
    roc = Band(at, np.interp(at, *edges[0], left=0), np.interp(at, *edges[1], right=1))

    recall = grid[1:]
    (x_low, y_low), (x_high, y_high) = edges
    most = np.append(x_low, 1)[y_low.searchsorted(recall, "right")]
    least = np.append(0, x_high)[y_high.searchsorted(recall - 1e-12)]
    share = prevalence or levels.positives / (levels.positives + levels.negatives)
    # Unless it is assumed, the prevalence is uncertain too. Both errors add on the log-odds scale.
    odds_reach = 0 if prevalence else critical(level) ** 2 * (1 / sizes[0] + 1 / sizes[1])
    middle = np.log(np.maximum(fpr[tpr.searchsorted(recall - 1e-12)], most * 1e-3))
    ends = [
        middle + s * np.sqrt((np.log(e) - middle) ** 2 + odds_reach)
        for s, e in ((1, most), (-1, least))
    ]
    low, high = (1 / (1 + np.exp(end) * (1 - share) / (share * recall)) for end in ends)
    return {"roc": roc, "pr": Band(recall, low, high)}


def _filled(tpr: Array, fpr: Array) -> tuple[Any, Any]:
    """The curve's corners, and points along the straight stretches that ties make."""
    along = np.union1d(tpr + fpr, np.linspace(0, 2, 401))
    return np.interp(along, tpr + fpr, tpr), np.interp(along, tpr + fpr, fpr)


class Orientation(NamedTuple):
    """Between the user's scores and those that are ranked, which are always positive when high."""

    negated: bool = False

    def __call__(self, values: Any) -> Any:
        """Scores or thresholds on the other scale, in either direction."""
        # Subtracting never gives -0.0.
        return 0 - values if self.negated else values

    def order(self, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        """What belongs to a range's two ends, with the other scale's lower end first."""
        return pair[::-1] if self.negated else pair

    def range(self, ends: tuple[Any, Any]) -> tuple[Any, Any]:
        return self.order((self(ends[0]), self(ends[1])))

    @property
    def side(self) -> str:
        return "<=" if self.negated else ">="


class Curve(NamedTuple):
    """A model's ranking, as pictures and tables need it."""

    ranked: Ranked
    scale: Orientation = Orientation()
    """Every score and threshold that a curve takes or gives is on the ranked scale."""

    @property
    def levels(self) -> Levels:
        return self.ranked.levels

    @property
    def binned(self) -> Binned | None:
        return self.ranked.binned

    @property
    def of_probabilities(self) -> bool:
        return (self.binned or self.levels).are_probabilities and not self.scale.negated

    def deflated(self, inflation: float) -> tuple[float, float]:
        """The classes' effective sizes, where variances are larger by this factor."""
        positives, negatives = self.ranked.effective_sizes
        return positives / inflation, negatives / inflation

    def bands(
        self, level: float, prevalence: float | None, inflation: float = 1
    ) -> dict[str, Band]:
        """The simultaneous bands of the curves "roc" and "pr"; none for too few rows."""
        sizes = self.deflated(inflation)
        if not all(size > 1.001 for size in sizes):
            return {}
        rough = self.levels.coarsened(coarse_cuts(self.levels))
        with np.errstate(all="ignore"):
            return curve_bands(rough, sizes, level, prevalence)

    def thinned(self, prevalence: float | None, thresholds: Iterable[Any] = ()) -> Levels:
        """A few thousand of the cuts, with exact counts, these thresholds' among them.

        Between two that are kept, recall, fpr and precision stay within `THINNING`.
        """
        levels = self.levels
        on, off = class_weights(levels.positives, levels.negatives, prevalence)
        kept = level_loops.thin(levels.tp, levels.fp, float(on), float(off), THINNING)
        return levels.coarsened(np.unique([*kept, *map(levels.cut, thresholds)]))

    def span(self) -> tuple[float, float]:
        """The scores worth drawing: the finite ones, less a far tail of one in 500 of a class."""
        scores, tp, fp = levels = self.levels
        tails = np.array([0.002, 0.998])
        inner = [levels.quantile_cuts(side, tails) - 1 for side, t in enumerate((tp, fp)) if t[-1]]
        ends = scores[np.clip([0, len(scores), *np.ravel(inner)], 0, len(scores) - 1)].astype(float)
        if not (self.levels.are_probabilities or ends[2:].min() == ends[2:].max()):
            ends = ends[2:]
        if not np.isfinite(ends).all():
            ends = np.append(scores[np.isfinite(scores)], 0.0)[: max(np.isfinite(scores).sum(), 1)]
        ends = ends.clip(-_FARTHEST, _FARTHEST)
        low, high = float(ends.min()), float(ends.max())
        room = max(abs(low), abs(high)) * 1e-9 if high > low else max(abs(low) / 10, 0.5)
        return (low, high) if high - low > room else (low - room, high + room)

    def histogram(self, bins: int = 30) -> tuple[Array, Array, Array]:
        """The edges, and each bin's share of positives and of negatives, tails included."""
        edges = np.linspace(*self.span(), bins + 1)
        cuts = [len(self.levels.scores), *map(self.levels.cut, edges[1:-1].tolist()), 0]
        pos, neg = (-np.diff(t[cuts]) / (t[-1] or 1) for t in (self.levels.tp, self.levels.fp))
        return edges, pos, neg


class Curves(Mapping[tuple[str, Any], Curve]):
    """By the model's name and the class that counts as positive.

    Where a sample does not keep its rankings, as with many classes, each is made when it is read.
    """

    def __init__(self, group: Group, negated: Collection[str] = ()):
        self._sources: dict[tuple[str, Any], Curve | tuple[Sample, int]] = {
            (name, label): Curve(each.ranked(name, k), Orientation(name in negated))
            if each.task.thresholded
            else (each, k)
            for each in group.samples
            for name in each.scored
            for k, label in enumerate(each.task.view_labels)
        }

    def __getitem__(self, key: tuple[str, Any]) -> Curve:
        if isinstance(source := self._sources[key], Curve):
            return source
        return Curve(source[0].ranked(key[0], source[1]))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)
