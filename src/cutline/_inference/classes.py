"""One model's metrics over many classes: their values, influences and resampled values."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Counts
from cutline._core.metric import Metric, mean_terms
from cutline._inference.ranked import Balance, Ranked
from cutline._inference.resampling import Bundles, coarse_cuts
from cutline._inference.sample import Sample
from cutline._inference.tables import Tables, gradient
from cutline._inputs.dataset import Model
from cutline._types import Array


class Averaged(NamedTuple):
    """A metric over all classes, with each entry's influence on it."""

    value: float
    influence: Array
    classes: Array | None = None
    """For a ranking: each class's value, variance and cautious value, as rows."""


class Classifier:
    """A model's output on some rows of many classes."""

    def __init__(self, model: Model, sample: Sample):
        assert model.predicted is not None
        self.scores, self.predicted, self.sample = model.scores, model.predicted, sample
        self.tables = Tables.of_classes(sample, self.predicted)
        self.counts = Counts(*self.tables.total)
        self.support = self.counts.tp + self.counts.fn

    @cached_property
    def ranked(self) -> list[Ranked]:
        """Each class's probability, against the rest."""
        return self._rankings(self.sample.total)

    def _rankings(self, total: Array | None) -> list[Ranked]:
        assert self.scores is not None
        return [Ranked.of(s, self.sample.truth == k, total) for k, s in enumerate(self.scores)]

    def _parts(self, metric: Metric) -> tuple[list[Ranked], Array | None]:
        """The rankings that a metric averages, and the factor by which they scale the weights."""
        assert self.scores is not None
        truth, total = self.sample.truth, self.sample.total
        if metric.average == "ovo":
            # The mean over pairs is one against the rest, with all classes weighing alike.
            factor = 1 / self.support[truth]
            return self._rankings(factor if total is None else factor * total), factor
        if metric.average == "micro":
            flags = np.arange(len(self.scores))[:, None] == truth
            total = None if total is None else np.tile(total, len(self.scores))
            levels, cell = Ranked.of(self.scores.ravel(), flags.ravel(), total)
            return [Ranked(levels, cell.reshape(flags.shape))], None
        return self.ranked, None

    def _losses(self, metric: Metric) -> Array:
        assert self.scores is not None
        assert metric.losses is not None
        given = self.scores[self.sample.truth, np.arange(len(self.predicted))].astype(np.float64)
        return metric.losses(given, self.scores)

    def measure(self, metric: Metric) -> Averaged:
        if metric.kind == "counts":
            return self._pooled(metric)
        if metric.kind == "ranking":
            return self._ranking(metric)
        losses = self._losses(metric)
        value = float(np.average(losses, weights=self.sample.total))
        return Averaged(value, (losses - value) / self.support.sum())

    def _pooled(self, metric: Metric) -> Averaged:
        pool, truth, predicted = metric.pool(), self.sample.truth, self.predicted
        terms = np.array(pool.terms(*self.counts))

        def moved(cells: Array) -> Any:
            """The value when only each class's own table is changed."""
            rest = (terms.sum(axis=1, keepdims=True) - terms)[:, None]
            return pool.combine(*(rest + np.array(pool.terms(*cells))))

        total = self.tables.total
        # An empty cell has no rows to be influential, and filling it may define a skipped class.
        tp, fp, fn, tn = np.where(total > 0, gradient(moved, total, self.tables.row_weights()), 0)
        wrong = (fn - tn)[truth] + (fp - tn)[predicted]
        influence = tn.sum() + np.where(truth == predicted, (tp - tn)[truth], wrong)
        return Averaged(float(pool(self.counts)), influence)

    def _ranking(self, metric: Metric) -> Averaged:
        sample, (parts, factor) = self.sample, self._parts(metric)
        truth, units = sample.truth, sample.class_units
        shares = self.support if metric.average == "weighted" else np.ones(len(parts))
        influence, classes = np.zeros(len(truth)), np.full((3, len(parts)), np.nan)
        for k, ranked in enumerate(parts):
            sizes = (units[k], sample.units - units[k] * (sample.cluster is None))
            sizes = (sample.units, sample.units) if metric.average == "micro" else sizes
            value, own = ranked.influence(metric, Balance(), sizes)
            if not np.isnan(value):
                own = own.reshape(-1, len(truth)).sum(axis=0)
                influence += shares[k] * own
                variance = sample.spread(own).variance if min(sizes) > 1 else np.nan
                classes[:, k] = value, variance, ranked.cautious(metric, Balance(), sample, value)
        top, bottom = (terms.sum() for terms in mean_terms(classes[0], shares))
        value = top / bottom
        if metric.average == "weighted":
            influence += np.nan_to_num(classes[0] - value)[truth]
        if factor is not None:
            # Each class's share is fixed, so that only differences within it count.
            influence *= factor
            totals = influence if sample.total is None else influence * sample.total
            influence -= sample.by_class(totals)[truth] * factor
        return Averaged(float(value), influence / bottom, classes)

    def columns(self) -> list[Array]:
        """Columns that tell this model's rows apart, for `Bundles`."""
        ranked = [] if self.scores is None else self.ranked
        return [self.sample.truth, self.predicted, *(each.cell for each in ranked)]

    def resampler(self, metric: Metric, bundles: Bundles) -> Callable[[Array], tuple[Array, Any]]:
        """From a block of draws to the metric's values, overall and by class."""
        truth, size = self.sample.truth, len(self.support)
        if metric.kind == "probability":
            zeros = np.zeros(len(truth), np.int32)
            top, bottom = bundles.tally(zeros, 1, self._losses(metric)), bundles.tally(zeros, 1)
            return lambda drawn: ((top(drawn) / bottom(drawn))[:, 0], None)
        miss = (truth != self.predicted) * np.int32(size)
        true, said = (bundles.tally(codes + miss, 2 * size) for codes in (truth, self.predicted))

        def counts(drawn: Array) -> Counts:
            (tp, fn), fp = np.split(true(drawn), 2, axis=1), said(drawn)[:, size:]
            total = (tp + fn).sum(axis=1, keepdims=True)
            return Counts(tp, fp, fn, np.maximum(total - tp - fp - fn, 0))

        def counted(drawn: Array) -> tuple[Array, Any]:
            tables = counts(drawn)
            return metric.pool()(tables), metric(*tables)

        if metric.kind == "counts":
            return counted
        (parts, factor), tallies = self._parts(metric), []
        for ranked in parts:
            rough = ranked.levels.coarsened(cuts := coarse_cuts(ranked.levels))
            tally = bundles.tally(ranked.zones(cuts), 2 * len(rough.scores), factor)
            tallies.append((tally, rough.scores, metric(ranked.levels) - metric(rough)))

        def ranking(drawn: Array) -> tuple[Array, Any]:
            each = np.stack([metric(t.levels(s, drawn)) + shift for t, s, shift in tallies], axis=1)
            shares = sum(counts(drawn)[::2]) if metric.average == "weighted" else 1.0
            top, bottom = (terms.sum(axis=1) for terms in mean_terms(each, shares))
            return top / bottom, each

        return ranking
