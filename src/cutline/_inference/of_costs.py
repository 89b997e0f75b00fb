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
    # An unseen error may cost as much as those that were seen, or as the rows that went right.
    moves, cell = design.costs * shares[side], side + 2 * wrong.view(np.uint8)
    typical = typical_move(*(tally(cell, x, 4) for x in (total * moves, square * moves**2)))
    steps = Steps.of(np.array([typical[2:].max(), typical.max()]), value, (0.0, np.inf))
    return Linearised(value, 0.0, steps, Support.of(design), influence)
