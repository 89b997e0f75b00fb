"""One model's curve, and the small summaries of it that pictures are drawn from."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.bands import Band, curve_bands
from cutline._inference.ranked import Ranked
from cutline._inference.resampling import coarse_cuts
from cutline._inference.sample import Group, Sample
from cutline._kernels import level_loops
from cutline._metrics.bins import Binned
from cutline._metrics.levels import Levels, class_weights
from cutline._types import Array

# Under 0.001, with room for rounding when it is drawn.
THINNING = 0.0009
# An axis that ends within this has a length that is finite, with margins too.
_FARTHEST = 1e305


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
    """A model's ranking, and how many independent rows its positives and negatives are worth."""

    ranked: Ranked
    sizes: tuple[float, float]
    scale: Orientation = Orientation()
    """Every score and threshold that a curve takes or gives is on the ranked scale."""

    @classmethod
    def of(cls, ranked: Ranked, negated: bool = False) -> "Curve":
        return cls(ranked, ranked.effective_sizes(), Orientation(negated))

    @property
    def levels(self) -> Levels:
        return self.ranked.levels

    @property
    def binned(self) -> Binned | None:
        return self.ranked.binned

    @property
    def of_probabilities(self) -> bool:
        return (self.binned or self.levels).are_probabilities and not self.scale.negated

    def bands(self, level: float, prevalence: float | None) -> dict[str, Band]:
        """The simultaneous bands of the curves "roc" and "pr"; none for too few rows."""
        if not all(size > 1.001 for size in self.sizes):
            return {}
        rough = self.levels.coarsened(coarse_cuts(self.levels))
        with np.errstate(all="ignore"):
            return curve_bands(rough, self.sizes, level, prevalence)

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
            (name, label): Curve.of(each.ranked(name, k), name in negated)
            if each.task.thresholded
            else (each, k)
            for each in group.samples
            for name in each.scored
            for k, label in enumerate(each.task.view_labels)
        }

    def __getitem__(self, key: tuple[str, Any]) -> Curve:
        if isinstance(source := self._sources[key], Curve):
            return source
        with np.errstate(all="ignore"):
            return Curve.of(source[0].ranked(key[0], source[1]))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)
