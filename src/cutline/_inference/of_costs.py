"""The mean of errors' own costs, as a value with influences."""

import numpy as np

from cutline._inference.moments import Linearised, Support
from cutline._inference.ranked import ClassWeighting
from cutline._inference.sample import Sample
from cutline._inference.unseen import Steps, typical_move
from cutline._kernels.counting import tally
from cutline._types import Array


def of_costs(sample: Sample, predicted: Array, weighting: ClassWeighting) -> Linearised:
    design, side, wrong = sample.design, sample.task.classes[0], ~sample.task.correct(predicted)
    assert design.costs is not None
    total, square = (np.ones(len(side)) if w is None else w for w in (design.total, design.square))
    totals, losses = sample.strata.totals, design.costs * wrong
    shares = np.array(weighting.weights(*totals), np.float64)
    shares /= shares @ totals
    paid = tally(side, total * losses, 2)
    value = float(shares @ paid)
    # At an assumed prevalence each side's share is fixed, so only differences within it count.
    centre = value if weighting.prevalence is None else (paid / totals)[side]
    influence = (losses - centre) * shares[side] * design.sample_correction
    # The costly rows that went right show what an unseen error may cost, and the reverse.
    moves = design.costs * shares[side]
    typical = [typical_move(total @ x, square @ x**2) for x in (moves * wrong, moves * ~wrong)]
    steps = Steps.of(np.array(typical), value, (0.0, np.inf))
    return Linearised(value, 0.0, steps, Support.of(design), influence)
