"""From each entry's influence on some statistics to the few numbers that a test needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import NO_PAIRS, Pairs
from cutline._inference.samples.design import ClassSizes, Design, Influences, design_effect
from cutline._inference.samples.unseen import Steps
from cutline._types import Array


class Support(NamedTuple):
    """How much a statistic's variance rests on."""

    degrees: Any
    """NaN if that is too little for any interval."""
    worst: Any
    """The design effect, if the rows of a cluster were all alike."""
    uneven: Any
    """How far weights and clusters take it from plain rows: from 0 to 1."""

    @classmethod
    def of(cls, design: Design, sides: ClassSizes | None = None) -> "Support":
        """Of a mean over all the rows or, given its sides, of a metric that compares the two."""
        whole = design.effective
        degrees = whole.effective_units[0] - 1
        if sides is None:
            worst = whole.effective_rows[0] / whole.effective_units[0]
            return cls(max(degrees, 1) if design.units > 1 else np.nan, worst, 1.0)
        if sides.units.min() < 2:
            return cls(np.nan, 1.0, 1.0)
        (m, n), rows = sides.effective_units.tolist(), (1 / sides.effective_rows).sum()
        welch = (1 / m + 1 / n) ** 2 / sum(1 / (k * k * max(k - 1, 1)) for k in (m, n))
        uneven = max(1 - np.min(sides.effective_units / sides.rows), 0)
        return cls(max(min(degrees, welch), 1), (1 / m + 1 / n) / rows, uneven)


class Linearised(NamedTuple):
    """One model's metric, with each entry's influence on it."""

    value: float
    optimism: float
    steps: Steps
    support: Support
    influence: Influences
    jackknife: Influences | None = None
    """The same from deleting a row, where a class is so small that this differs."""
    views: "Moments | None" = None
    """Of each view's own value, if this is their mean."""
    luck: float = 0.0
    """The standard deviation of its optimism from sample to sample, which no influence shows."""
    blind: Steps | None = None
    """For a smooth metric of scores: the steps of a row that the model is blind to."""
    heavy: float = 0.0
    """How far an unseen row may outweigh the others, from 0 to 1."""
    model_se: float = np.nan
    """A regression's own, where a textbook would use it."""
    between: Steps | None = None
    """Its steps in a difference, where those are not its own."""

    def centred(self, own: Design, shared: Design) -> "Linearised":
        """Within any strata of the model's own design."""
        if own.strata is None:
            return self
        tested = self.influence if self.jackknife is None else self.jackknife
        influence = own.centred(self.influence, shared, for_se=True)
        return self._replace(influence=influence, jackknife=own.centred(tested, shared))


class Moments(NamedTuple):
    """What a test needs of the influences, with a place for each claim."""

    value: Array
    se: Array
    variance: Array
    """Were the rows independent. `inflation` is the design effect on it."""
    skew: Array
    inflation: Array
    degrees: Array
    optimism: Array
    down: Array
    up: Array
    """The steps of an unseen row."""
    blind_down: Array
    blind_up: Array
    heavy: Array
    model_se: Array
    uneven: Array
    survey_degrees: Array


def alone(design: Design, found: Linearised) -> Moments:
    return moments(design, [found.centred(design, design)])[0]


def moments(
    design: Design, found: Sequence[Linearised], pairs: Pairs = NO_PAIRS
) -> tuple[Moments, Moments]:
    """Of each of these statistics, and of each pair's difference."""
    plain = spreads = design.spreads([each.influence for each in found], pairs)
    if any(each.jackknife is not None for each in found):
        spreads = design.spreads(
            [f.influence if f.jackknife is None else f.jackknife for f in found], pairs
        )
    rows = [
        (f.value, f.optimism, f.luck**2, f.blind is not None, *f.steps, *(f.blind or f.steps))
        for f in found
    ]
    value, optimism, luck, smooth, down, up, blind_down, blind_up = np.array(rows).T
    degrees, worst, uneven = np.array([each.support for each in found]).T

    def made(kind: int, of: Array | slice, luck: Array, **columns: Array) -> Moments:
        spread, inflation, sizes = spreads[kind], np.ones(len(luck)), 1.0
        if design.cluster is not None:
            observed = spread.jackknife / spread.variance
            inflation = design_effect(observed, spread.influential, worst[of])
            if design.strata is not None:
                # That clusters differ in their strata does not make unseen errors keep together.
                together = design_effect(1, spread.influential, worst[of])
                sizes, inflation = np.maximum(inflation / together, 1), np.fmin(inflation, together)
        return Moments(
            se=np.sqrt(plain[kind].clustered),
            variance=spread.variance * sizes + luck,
            skew=spread.skew,
            inflation=inflation,
            degrees=degrees[of],
            heavy=np.array([each.heavy for each in found])[of],
            model_se=np.array([each.model_se for each in found])[of],
            uneven=uneven[of],
            survey_degrees=np.full(len(luck), design.survey_degrees),
            **columns,
        )

    steps = {"down": down, "up": up, "blind_down": blind_down, "blind_up": blind_up}
    singles = made(0, slice(None), luck, value=value, optimism=optimism, **steps)
    # What an unseen row, or luck, does to both models cancels as much as the seen rows' effects do.
    # Of a smooth metric's luck, half is enough for a difference. Set by simulation.
    a, b = pairs
    if all(f.between is not None for f in found):
        down, up = blind_down, blind_up = np.array([f.between for f in found]).T
    left = np.fmin(spreads[1].variance / (spreads[0].variance[a] + spreads[0].variance[b]), 1)
    share = np.where(smooth[a] * smooth[b], np.sqrt(left), 1)
    return singles, made(
        1,
        a,
        (luck[a] + luck[b]) * left * np.where(smooth[a], 0.5, 1),
        value=value[a] - value[b],
        optimism=optimism[a] - optimism[b],
        down=np.maximum(down[a], up[b]) * share,
        up=np.maximum(up[a], down[b]) * share,
        blind_down=np.maximum(blind_down[a], blind_up[b]),
        blind_up=np.maximum(blind_up[a], blind_down[b]),
    )
