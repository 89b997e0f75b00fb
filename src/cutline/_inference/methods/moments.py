"""From each entry's influence on some statistics to the few numbers that a test needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import NO_PAIRS, Pairs
from cutline._inference.samples.design import Design, Influences, Strata, design_effect
from cutline._inference.samples.unseen import Steps
from cutline._types import Array


class Support(NamedTuple):
    """How much a statistic's variance rests on."""

    degrees: Any
    """NaN if that is too little for any interval."""
    worst: Any
    """The design effect, if the rows of a cluster were all alike."""

    @classmethod
    def of(cls, design: Design, sides: Strata | None = None) -> "Support":
        """Of a mean over all the rows or, given its sides, of a metric that compares the two."""
        whole = design.effective
        degrees = whole.effective_units[0] - 1
        if sides is None:
            worst = whole.effective_rows[0] / whole.effective_units[0]
            return cls(max(degrees, 1) if design.units > 1 else np.nan, worst)
        if sides.units.min() < 2:
            return cls(np.nan, 1.0)
        (m, n), rows = sides.effective_units.tolist(), (1 / sides.effective_rows).sum()
        welch = (1 / m + 1 / n) ** 2 / sum(1 / (k * k * max(k - 1, 1)) for k in (m, n))
        return cls(max(min(degrees, welch), 1), (1 / m + 1 / n) / rows)


class Linearised(NamedTuple):
    """One model's metric, with each entry's influence on it."""

    value: float
    optimism: float
    steps: Steps
    support: Support
    influence: Influences
    jackknife: Array | None = None
    """The same from deleting a row, where a class is so small that this differs."""
    views: "Moments | None" = None
    """Of each view's own value, if this is their mean."""
    luck: float = 0.0
    """The standard deviation of its optimism from sample to sample, which no influence shows."""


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
    simple: Array
    """1 where the rows are independent and weigh the same."""


def moments(
    design: Design, found: Sequence[Linearised], pairs: Pairs = NO_PAIRS
) -> tuple[Moments, Moments]:
    """Of each of these statistics, and of each pair's difference."""
    plain = spreads = design.spreads([each.influence for each in found], pairs)
    if any(each.jackknife is not None for each in found):
        spreads = design.spreads(
            [f.influence if f.jackknife is None else f.jackknife for f in found], pairs
        )
    rows = [(each.value, each.optimism, *each.steps, *each.support, each.luck**2) for each in found]
    value, optimism, down, up, degrees, worst, luck = np.array(rows).T

    def made(kind: int, worst: Array, luck: Array, **columns: Array) -> Moments:
        spread, inflation = spreads[kind], np.ones(len(worst))
        if design.cluster is not None:
            inflation = design_effect(spread.jackknife / spread.variance, spread.influential, worst)
        return Moments(
            se=np.sqrt(plain[kind].clustered),
            variance=spread.variance + luck,
            skew=spread.skew,
            inflation=inflation,
            simple=np.full(len(worst), float(design.simple)),
            **columns,
        )

    a, b = pairs
    singles = made(
        0, worst, luck, value=value, degrees=degrees, optimism=optimism, down=down, up=up
    )
    return singles, made(
        1,
        worst[a],
        luck[a] + luck[b],
        value=value[a] - value[b],
        degrees=degrees[a],
        optimism=optimism[a] - optimism[b],
        down=np.maximum(down[a], up[b]),
        up=np.maximum(up[a], down[b]),
    )
