"""A metric of scores, averaged over classes that were each counted in bins of their own.

A row's influence on the mean is the sum of those on every class, but the bins do not say which of
them belong to one row. So the variance is the most that it could be, however they belong together.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cutline._inference.contrast import Pairs
from cutline._inference.methods.influences import of_scores
from cutline._inference.methods.moments import Linearised, Moments, Support, moments
from cutline._inference.request import Request
from cutline._inference.samples.design import Design
from cutline._inference.samples.sample import Sample
from cutline._inference.samples.unseen import Steps, typical_move
from cutline._metrics.levels import POSITIVE
from cutline._metrics.metric import ScoreMetric
from cutline._types import Array


class ClassMeans(NamedTuple):
    """Of one metric, for some models."""

    own: Moments
    pairs: Moments
    views: Moments
    """By class and model."""
    bounds: Array
    """The error bounds, likewise."""


class _Class(NamedTuple):
    """For the models, and then for their pairs."""

    whole: tuple[Moments, Moments]
    positives: tuple[Moments, Moments]
    """From the influences of the class's own rows alone."""
    bounds: list[float]


def class_means(
    classes: Sequence[Sample], request: Request, pairs: Pairs
) -> Iterator[tuple[ScoreMetric, ClassMeans]]:
    """`classes` are samples of the same models and rows, each of one class against the rest."""
    design = classes[0].design
    lone = np.array([[sample.by_class.units[POSITIVE] == 1] for sample in classes])
    found = [dict(_of_class(sample, request, pairs)) for sample in classes]
    for metric in found[0]:
        whole, positives, bounds = zip(*(by_metric[metric] for by_metric in found), strict=True)
        views, view_pairs = map(_stacked, zip(*whole, strict=True))
        of_own, of_pairs = map(_stacked, zip(*positives, strict=True))
        means = [
            _mean(design, Moments(*model), lone[:, 0])
            for model in np.moveaxis(np.array(views), -1, 0)
        ]
        own, apart = moments(design, means, pairs)
        own = _widest(own, views, of_own, lone)
        apart = _widest(apart, view_pairs, of_pairs, lone)
        yield metric, ClassMeans(own, apart, views, np.array(bounds))


def _of_class(
    sample: Sample, request: Request, pairs: Pairs
) -> Iterator[tuple[ScoreMetric, _Class]]:
    design, positive = sample.design, sample.task.classes[0] == POSITIVE
    for metric, named in of_scores(sample, request):
        found = list(named.values())
        positives = [
            each._replace(
                influence=each.influence[:] * positive,
                jackknife=None if each.jackknife is None else each.jackknife[:] * positive,
                luck=0.0,
            )
            for each in found
        ]
        binned = (sample.ranked(name).binned for name in named)
        bounds = [0.0 if bins is None else bins.error_bound(metric) for bins in binned]
        whole = moments(design, found, pairs)
        yield metric, _Class(whole, moments(design, positives, pairs), bounds)


def _stacked(classes: Sequence[Moments]) -> Moments:
    """With the classes along the first axis."""
    return Moments(*np.stack(classes, axis=1))


def terms(values: Array, views: Moments) -> Array:
    """What each class adds to the mean of these. One that has no value is left out."""
    defined = ~np.isnan(views.value)
    return np.asarray(np.where(defined, values, 0) / defined.sum(axis=0))


def _lone_moves(views: Moments, lone: Array) -> Array:
    """A class's only row has no influence on that class's value, yet without it the class would
    drop out of the mean."""
    others = np.maximum(np.sum(~np.isnan(views.value), axis=0) - 1, 1)
    return np.asarray(
        np.nan_to_num(views.value - terms(views.value, views).sum(axis=0)) * lone / others
    )


def _mean(design: Design, views: Moments, lone: Array) -> Linearised:
    """One model's, with no influences."""
    moves = [terms(x, views) for x in (views.down, views.up, views.blind_down, views.blind_up)]
    steps = [typical_move(move.sum(), move @ move) for move in moves]
    return Linearised(
        value=terms(views.value, views).sum(),
        optimism=np.sum(terms(views.optimism, views) - _lone_moves(views, lone)),
        steps=Steps(*steps[:2]),
        support=Support.of(design),
        influence=np.zeros(design.entries),
        blind=Steps(*steps[2:]),
        heavy=views.heavy.mean(),
    )


def _widest(means: Moments, views: Moments, positives: Moments, lone: Array) -> Moments:
    """Standard deviations add at worst. But no row is a positive of two classes, so among the
    positives it is variances that add, which keeps the bound from growing with the classes."""

    def deviation(variance: Array, of_positives: Array, moves: Array | float) -> Array:
        own = terms(np.sqrt(of_positives), views) + moves
        rest = terms(np.sqrt(np.maximum(variance - of_positives, 0)), views)
        parted = np.linalg.norm(own, axis=0) + rest.sum(axis=0)
        return np.asarray(
            np.minimum(parted, np.sum(terms(np.sqrt(variance), views) + moves, axis=0))
        )

    se = deviation(views.se**2, positives.se**2, 0.0)
    variance = deviation(views.variance, positives.variance, np.abs(_lone_moves(views, lone))) ** 2
    # The skew is that of independent classes.
    squares = terms(np.sqrt(views.variance), views) ** 2
    skew = np.sum(terms(views.skew, views) * squares, axis=0) / np.maximum(
        squares.sum(axis=0), 1e-300
    )
    return means._replace(se=se, variance=variance, skew=skew)
