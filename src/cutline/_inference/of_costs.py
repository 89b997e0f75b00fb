"""The mean of what each row's action costs, as a value with influences."""

import numpy as np

from cutline._inference.moments import Linearised, Support
from cutline._inference.ranked import ClassWeighting
from cutline._inference.sample import Sample
from cutline._inference.unseen import Steps, typical_move
from cutline._kernels.counting import tally
from cutline._metrics.outcomes import Action
from cutline._types import Array


def row_costs(sample: Sample, actions: Array) -> Array:
    errors, *reviews = sample.amounts
    costs = errors * ~sample.task.correct(actions)
    return np.asarray(
        np.where(actions[0] == Action.REVIEW, reviews[0], costs) if reviews else costs
    )


def of_costs(sample: Sample, actions: Array, weighting: ClassWeighting) -> Linearised:
    design = sample.design
    side = sample.task.classes[0]
    total, square = (np.ones(len(side)) if w is None else w for w in (design.total, design.square))
    totals = sample.strata.totals
    shares = np.array(weighting.weights(*totals), np.float64)
    shares /= shares @ totals
    costs = row_costs(sample, actions)
    paid = tally(side, total * costs, 2)
    value = float(shares @ paid)
    # At an assumed prevalence each side's share is fixed, so only differences within it count.
    centre = value if weighting.prevalence is None else (paid / totals)[side]
    influence = (costs - centre) * shares[side] * design.sample_correction
    # An unseen error may cost as much as those that were seen, or as the rows that went right.
    wrong = ~sample.task.correct(actions)
    moves = np.where(wrong, costs, np.max(sample.amounts, axis=0)) * shares[side]
    cell = side + 2 * wrong.view(np.uint8)
    typical = typical_move(tally(cell, total * moves, 4), tally(cell, square * moves**2, 4))
    steps = Steps.of(np.array([typical[2:].max(), typical.max()]), value, (0.0, np.inf))
    return Linearised(value, 0.0, steps, Support.of(design), influence)
