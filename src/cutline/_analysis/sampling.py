"""Which rows of a pool to label: strata from the models' outputs, and each one's share of labels.

Neither depends on the budget, and each row has a fixed place in its stratum's queue. So a larger
budget only adds rows.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cutline._errors import InputError, option
from cutline._types import Array

# Bands of a score, by the log odds of its rank less the threshold's, so that they suit any scale
# and any share of positives. Those under 0 are flagged. With each, about a label's deviation there.
_EDGES = np.array([-1, -0.4, 0, 0.4, 0.8, 1.3, 2, 3, 4])
_DEVIATIONS = np.array([0.15, 0.33, 0.5, 0.46, 0.32, 0.21, 0.12, 0.05, 0.014, 0.001])
_FIRST_UNFLAGGED = 3
# With slices, neighbouring bands are joined.
_COARSE = np.array([1, 1, 1, 4, 4, 4, 7, 7, 7, 7])
# The share that is taken to be flagged by a score with no threshold, unless it is a probability.
_USUAL_SHARE = 0.05
# These shares of the labels go to all rows alike, so that hidden positives can be found; and at
# least to the flagged rows, on which precision alone rests.
_UNIFORM, _FLAGGED = 0.2, 0.37
_CONFIDENCE_QUANTILES, _CLASSES, _CLASSES_WITH_CONFIDENCE, _PATTERNED = (0.15, 0.5), 12, 4, 3


class Outputs(NamedTuple):
    """What is known of some rows. Labels are numbered from 0, alike for all the columns."""

    scores: Array
    """With a row for each model, and higher for a positive."""
    answers: Array
    """With a row for each model that predicts a class."""
    confidence: Array
    """With a row for each of those that has probabilities: its highest."""
    judge: Array
    slices: Array


class Strata(NamedTuple):
    """With a place for each row."""

    code: Array
    deviation: Array
    """How much a label there tells, for its cost."""
    flagged: Array

    def crossed(self, codes: Array, size: int, factor: Array | float = 1.0) -> "Strata":
        return Strata(self.code * size + codes, self.deviation * factor, self.flagged)


class Stratifier:
    """Made from a random part of the pool, and then applied to all of it."""

    def __init__(self, part: Outputs, thresholds: list[float | None], sliced: bool):
        self._edges = [_edges(*each) for each in zip(part.scores, thresholds, strict=True)]
        self._bands = _COARSE if sliced else np.arange(len(_DEVIATIONS))
        self._highest = float(_DEVIATIONS.max())
        if len(part.answers):
            most = _CLASSES_WITH_CONFIDENCE if len(part.confidence) else _CLASSES
            sizes = np.bincount(part.answers[0])
            commonest = np.argsort(-sizes, kind="stable")[:most]
            self._classes = np.intersect1d(commonest, part.answers[0])
            shares = np.bincount(self._class_of(part.answers[0]), None, len(self._classes) + 1)
            # Two classes get as many labels each. More get them by the roots of their sizes.
            self._rarity = np.maximum(shares, 1.0) ** (-1 if len(self._classes) <= 2 else -0.5)
            self._highest *= self._rarity[:-1].max()
        if len(part.confidence):
            self._confidences = np.quantile(part.confidence.mean(axis=0), _CONFIDENCE_QUANTILES)
        codes = self._of_models(part).code
        self._codes = np.unique(codes)
        self._usual = np.array([np.bincount(part.judge[codes == k]).argmax() for k in self._codes])

    def __call__(self, rows: Outputs) -> Strata:
        strata = self._of_models(rows)
        place = np.minimum(self._codes.searchsorted(strata.code), len(self._codes) - 1)
        # Where the judge departs from its usual verdict, the label is as unsure as any.
        odd = rows.judge != self._usual[place]
        doubtful = np.where(odd, np.maximum(strata.deviation, self._highest), strata.deviation)
        strata = strata._replace(deviation=doubtful).crossed(odd, 2)
        return strata._replace(code=strata.code + (rows.slices.astype(np.int64) << 32))

    def _class_of(self, answers: Array) -> Array:
        place = np.minimum(self._classes.searchsorted(answers), len(self._classes) - 1)
        return np.where(self._classes[place] == answers, place, len(self._classes))

    def _of_models(self, rows: Outputs) -> Strata:
        size = len(rows.slices)
        strata = Strata(np.zeros(size, np.int64), np.full(size, 0.5), np.zeros(size, bool))
        if len(rows.scores):
            strata = self._of_scores(rows.scores)
        if not len(rows.answers):
            return strata
        classes = self._class_of(rows.answers[0])
        strata = strata.crossed(classes, len(self._classes) + 1, self._rarity[classes])
        band = np.full(size, 2)
        if len(rows.confidence):
            band = 1 + self._confidences.searchsorted(rows.confidence.mean(axis=0))
        band[(rows.answers != rows.answers[0]).any(axis=0)] = 0
        return strata.crossed(band, 4, np.array([1.5, 1, 0.7, 0.4])[band])

    def _of_scores(self, scores: Array) -> Strata:
        """No stratum lies across a threshold, as far as their number allows."""
        pairs = zip(self._edges, scores, strict=True)
        bands = np.array([(len(e) - e.searchsorted(x, "right")).astype(np.uint8) for e, x in pairs])
        flags = bands < _FIRST_UNFLAGGED
        votes = flags.sum(axis=0)
        # The model that is least sure of the common answer tells how sure that is.
        band = self._bands[np.where(votes > 0, bands.max(axis=0), bands.min(axis=0))]
        if len(scores) <= _PATTERNED:
            pattern = (1 << np.arange(len(scores))) @ flags
        else:
            pattern = 1 + 3 * votes // len(scores)
        disputed = (votes > 0) & (votes < len(scores))
        code = np.where(disputed, len(_DEVIATIONS) + pattern, band)
        return Strata(code, np.where(disputed, _DEVIATIONS.max(), _DEVIATIONS[band]), votes > 0)


def _edges(scores: Array, threshold: float | None) -> Array:
    """The bands' lowest scores, rising."""
    share = _USUAL_SHARE
    if threshold is not None:
        share = float(np.mean(scores >= threshold))
    elif scores.min() >= 0 and scores.max() <= 1:
        share = float(scores.mean())
    share = float(np.clip(share, 0.5 / len(scores), 1 - 0.5 / len(scores)))
    above = 1 / (1 + (1 / share - 1) * np.exp(-_EDGES))
    edges = np.quantile(scores, 1 - above, method="higher")
    if threshold is not None:
        edges = np.where(_EDGES < 0, np.maximum(edges, threshold), np.minimum(edges, threshold))
        edges[_EDGES == 0] = threshold
    return np.asarray(edges[::-1])


class Queue(NamedTuple):
    """One stratum so far."""

    rows: int
    deviations: float
    """The sum over its rows."""
    flagged: bool
    positions: Array
    """Of the rows that are first in line."""
    tickets: Array
    """Theirs, rising."""


def tickets(positions: Array, seed: int, purpose: int) -> Array:
    """A random number for each row, whatever chunk it comes in: SplitMix64 of its position."""
    start = np.random.default_rng([seed, purpose]).integers(2**64, dtype=np.uint64)
    words = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + start
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(words ^ words >> np.uint64(31))


def queued(
    queues: dict[int, Queue], strata: Strata, positions: Array, seed: int, most: int
) -> None:
    """Add some rows to their strata, each of which keeps its first `most`."""
    order, drawn = strata.code.argsort(), tickets(positions, seed, 0)
    for rows in np.split(order, np.flatnonzero(np.diff(strata.code[order])) + 1):
        code = int(strata.code[rows[0]])
        empty = Queue(0, 0.0, bool(strata.flagged[rows[0]]), positions[:0], drawn[:0])
        old = queues.get(code, empty)
        early = rows if len(old.tickets) < most else rows[drawn[rows] < old.tickets[-1]]
        waiting = np.append(old.tickets, drawn[early])
        first = waiting.argsort()[:most]
        queues[code] = old._replace(
            rows=old.rows + len(rows),
            deviations=old.deviations + float(strata.deviation[rows].sum()),
            positions=np.append(old.positions, positions[early])[first],
            tickets=waiting[first],
        )


class Chosen(NamedTuple):
    row: Array
    stratum: Array
    weight: Array


def chosen(by_code: Mapping[int, Queue], budget: int, seed: int) -> Chosen:
    """Shuffled, and with the strata numbered at random, so that neither hints at a label."""
    queues = sorted(by_code.values(), key=lambda queue: queue.tickets[0])
    rows = np.array([queue.rows for queue in queues])
    if budget < len(queues):
        raise InputError(
            f"These rows fall in {len(queues):,} strata, each of which needs a label and should "
            f"have several. Raise {option('budget')} to {5 * len(queues):,}, or to at least "
            f"{len(queues):,}."
        )
    shares = _shares(queues, rows)
    # Each stratum gets two labels. Each further one goes where it lowers the variance most, which
    # is Neyman's allocation in whole numbers.
    stratum = np.repeat(np.arange(len(queues)), [len(queue.tickets) for queue in queues])
    n = np.concatenate([np.arange(len(queue.tickets)) for queue in queues])
    gains = np.where(n < 2, 4 - n, shares[stratum] / np.sqrt(np.maximum(n * (n + 1), 1)))
    taken = np.argsort(-gains, kind="stable")[:budget]
    stratum = stratum[taken]
    positions = np.concatenate([queue.positions for queue in queues])[taken]
    weights = (rows / np.bincount(stratum))[stratum]
    names = tickets(np.array([queue.positions[0] for queue in queues]), seed, 3).argsort().argsort()
    order = tickets(positions, seed, 1).argsort()
    return Chosen(positions[order], 1 + names[stratum[order]], weights[order])


def _shares(queues: list[Queue], rows: Array) -> Array:
    """Of the labels, by stratum."""
    deviations = np.array([queue.deviations for queue in queues])
    flagged = np.array([queue.flagged for queue in queues])
    shares = (1 - _UNIFORM) * deviations / deviations.sum()
    uniform = _UNIFORM * rows / rows.sum()
    has, wanted = shares[flagged].sum(), _FLAGGED - uniform[flagged].sum()
    if flagged.any() and wanted > has:
        shares *= np.where(flagged, wanted / has, (1 - _UNIFORM - wanted) / (1 - _UNIFORM - has))
    # Rounded, since chunks of other sizes add the same deviations in another order.
    return np.asarray((shares + uniform).round(12))
