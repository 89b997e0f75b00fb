"""Resampling a sample's models together, so that one draw serves every model, pair and metric."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.ranked import Ranked
from cutline._inference.request import Request
from cutline._inference.resampling import Bundles, Draws, Omissions, Totals, coarse_cuts
from cutline._inference.sample import Sample
from cutline._inference.tables import view_counts
from cutline._kernels.threads import in_turn
from cutline._metrics.levels import Counts, Ledger, Levels
from cutline._metrics.metric import Metric, RowMetric, ScoreMetric, mean_terms
from cutline._progress import tracked
from cutline._types import Array

# A view's resamples take about the time and memory of this many rows.
_TALLY_ROWS = 100_000


class Rechosen(NamedTuple):
    """One view's threshold, chosen again in each resample."""

    tables: Array
    """By cell and resample. NaN where no threshold was allowed."""
    originals: Array
    """The same, of all the rows at each resample's threshold."""
    thresholds: Array
    """Of the resamples in which one was allowed."""

    @classmethod
    def of(cls, levels: Levels, tables: Array, cuts: Array) -> "Rechosen":
        originals = np.where(cuts >= 0, levels.ledger(cuts).cells, np.nan)
        return cls(tables, originals, levels.thresholds()[cuts[cuts >= 0] - levels.first_cut])


def optimism(views: Sequence[Rechosen], formula: Callable[[Ledger], Array]) -> Array:
    """How much better a formula of the views' tables is in the resamples that chose them."""
    there, here = (
        formula(Ledger.of(np.stack(each, axis=-1))) for each in list(zip(*views, strict=True))[:2]
    )
    known = np.isfinite(more := there - here)
    mean = np.sum(more, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    return np.asarray(mean)


class Resampled(NamedTuple):
    """One model in every resample. Resamples run along the last axis."""

    values: dict[Metric, Array]
    by_view: dict[Metric, Array]
    rechosen: list[Rechosen]


class _Coarse(NamedTuple):
    """A ranking on few levels, which is what gets resampled."""

    ranked: Ranked
    cuts: Array

    @classmethod
    def near(cls, ranked: Ranked, threshold: Any) -> "_Coarse":
        focus = None if threshold is None else ranked.levels.cut(threshold)
        return cls(ranked, coarse_cuts(ranked.levels, focus))

    def cells(self) -> Array:
        """Made afresh, since keeping every model's would take more memory than this takes time."""
        return self.ranked.coarse_cells(self.cuts)


def resample(
    sample: Sample, request: Request, predictions: Mapping[str, Array]
) -> dict[str, Resampled]:
    """With `request.bootstrap`, every metric; with `request.choosers`, every threshold."""
    kept: dict[str, list[_Coarse]] = {}
    for name in sorted(sample.models) if sample.task.thresholded else ():
        thresholds = request.thresholds.get(name) or [None] * len(sample.task.view_labels)
        kept[name] = list(map(_Coarse.near, sample.rankings(name), thresholds))
    keys = (view.cells() for views in kept.values() for view in views) if kept else outputs(sample)
    bundles = Bundles(sample.design, keys, request.seed)
    names = list(sample.models)
    drawn = Draws(bundles.count, request.resamples, request.seed)
    # Several models share the draws, which one alone need not hold.
    blocks = list(drawn) if len(names) > 1 else tracked(drawn, "Resampling")

    def of_model(name: str) -> Resampled:
        model = _Model(sample, name, request, bundles, kept.pop(name, []), predictions.get(name))
        for block in blocks:
            model.add(block)
        return model.finished()

    # A few models at a time, so that only their tallies are held.
    size = max(sample.design.entries, _TALLY_ROWS) * len(sample.task.view_labels)
    waiting = names if len(names) == 1 else tracked(names, "Resampling")
    found = in_turn(of_model, waiting, size, fewest=2)
    return dict(zip(names, found, strict=True))


def without_each(
    sample: Sample, slices: Array, count: int, request: Request
) -> dict[str, Resampled]:
    """Every model's values with one slice at a time left out, in the place of resamples."""
    request = replace(request, interval="bootstrap", choosers={})
    omissions, found = (
        Omissions(sample.design, slices, count, len(sample.models) * len(sample.task.view_labels)),
        {},
    )
    predictions = sample.predictions(request.thresholds)
    for name in sample.models:
        model = _Model(sample, name, request, omissions, [], predictions.get(name))
        for block in omissions.blocks():
            model.add(block)
        found[name] = model.finished()
    return found


def outputs(sample: Sample) -> Iterator[Array]:
    """Integer columns that tell apart any entries that differ."""
    yield sample.task.classes[0]
    for _, (scores, predicted) in sorted(sample.models.items()):
        yield from () if predicted is None else np.atleast_2d(predicted)
        for row in () if scores is None else np.atleast_2d(scores):
            yield (row.astype(np.float64) + 0).view(np.uint64)


class _View(NamedTuple):
    levels: Levels
    tally: Totals
    shifts: dict[ScoreMetric, float]
    """Coarse levels move a metric a little, and every resample of it by as much."""
    costs: Totals | None


class _Model:
    """One model's tallies, and what the blocks of resamples have given so far."""

    def __init__(
        self,
        sample: Sample,
        name: str,
        request: Request,
        bundles: Bundles | Omissions,
        kept: list[_Coarse],
        predicted: Array | None,
    ):
        self._task, self._weighting = sample.task, request.weighting
        self._found: dict[Any, list[Array]] = defaultdict(list)
        self._choosers = request.choosers.get(name, ())
        self._counted = request.count_metrics if request.bootstrap and predicted is not None else ()
        self._losses: dict[Metric, Totals] = {}
        self._ranked: dict[str | None, list[ScoreMetric]] = defaultdict(list)
        one = np.zeros(sample.design.entries if request.bootstrap else 0, np.int32)
        for metric in request.score_metrics if request.bootstrap else ():
            if name not in request.having(metric, sample):
                continue
            if isinstance(metric, RowMetric) and self._task.own_losses:
                losses = self._task.losses(metric, sample.models[name])
                self._losses[metric] = bundles.tally(one, 1, losses)
            else:
                self._ranked[metric.own_ranking].append(metric)
        self._priced = request.cost_metrics if request.bootstrap and predicted is not None else []
        if self._priced and predicted is not None:
            outcomes = self._task.outcomes(predicted)
            self._ledger = [bundles.tally(outcomes, 4, x) for x in (None, sample.design.costs)]
        if self._counted or self._losses:
            self._whole = bundles.tally(one, 1)
        if self._counted and predicted is not None:
            size = 4 * len(self._task.view_labels) + 1
            self._outcomes = bundles.tally(self._task.outcomes(predicted), size)
            if self._task.per_class:
                self._correct = bundles.tally(one, 1, 1.0 * self._task.correct(predicted))

        def views(average: str | None) -> Iterator[_View]:
            factor = sample.class_balance if average == "ovo" else None
            for k, ranked in enumerate(sample.rankings(name, average)):
                cuts = kept[k].cuts if kept and average is None else bundles.cuts(ranked.levels)
                levels, cell = ranked.levels.coarsened(cuts), ranked.coarse_cells(cuts)
                tally = bundles.tally(
                    cell.reshape(-1, sample.design.entries), 2 * len(levels.scores), factor
                )
                metrics, weigh = self._ranked.get(average, ()), self._weighting.levels
                shifts = {m: m(weigh(ranked.levels)) - m(weigh(levels)) for m in metrics}
                costs = levels.costs and bundles.tally(
                    cell, 2 * len(levels.scores), sample.design.costs
                )
                yield _View(levels, tally, shifts, costs)

        self._views = {
            each: list(views(each)) for each in {*self._ranked, *[None] * bool(self._choosers)}
        }

    def add(self, drawn: Array) -> None:
        found = self._found
        if self._counted:
            tables = self._weighting.counts(view_counts(self._outcomes(drawn), self._whole(drawn)))
            for counted in self._counted:
                if (one := self._task.one_table(counted)) is not None and one.of_correct:
                    right, whole = self._correct(drawn)[:, 0], self._whole(drawn)[:, 0]
                    pooled = one.metric(right, 0, np.maximum(whole - right, 0), 0)
                else:
                    pooled = self._task.pool(counted)(tables)
                self._keep(counted, pooled, counted(*tables))
        for priced in self._priced:
            ledger = Ledger(*(Counts(*each(drawn).T) for each in self._ledger))
            found[priced].append(priced.at(self._weighting.ledger(ledger)))
        for metric, tally in self._losses.items():
            found[metric].append((tally(drawn) / self._whole(drawn))[:, 0])
        for average, views in self._views.items():
            metrics = self._ranked.get(average, ())
            values, support = np.empty((len(metrics), drawn.shape[1], len(views))), []
            for k, view in enumerate(views):
                levels = view.tally.levels(view.levels.scores, drawn)
                support.append(levels.positives)
                for row, metric in zip(values, metrics, strict=True):
                    row[:, k] = metric(self._weighting.levels(levels)) + view.shifts[metric]
                if average is None and self._choosers:
                    costs = None if view.costs is None else view.costs.levels(levels.scores, drawn)
                    self._choose_again(k, levels._replace(costs=costs))
            for row, metric in zip(values, metrics, strict=True):
                shares = np.transpose(support) if metric.average == "weighted" else 1.0
                top, bottom = (terms.sum(axis=1) for terms in mean_terms(row, shares))
                self._keep(metric, top / bottom, row)

    def _keep(self, metric: Metric, pooled: Array, by_view: Array) -> None:
        self._found[metric].append(pooled)
        if self._task.per_class:
            self._found[metric, "by view"].append(by_view.T)

    def _choose_again(self, k: int, levels: Levels) -> None:
        cuts = self._choosers[k](levels)
        self._found[k, "tables"].append(_tables(levels, cuts))
        self._found[k, "cuts"].append(cuts)

    def finished(self) -> Resampled:
        whole = {key: np.concatenate(blocks, axis=-1) for key, blocks in self._found.items()}
        values = {key: each for key, each in whole.items() if isinstance(key, Metric)}
        rechosen = [
            Rechosen.of(view.levels, whole[k, "tables"], whole[k, "cuts"])
            for k, view in enumerate(self._views[None] if self._choosers else ())
        ]
        by_view = {m: whole[m, "by view"] for m in values if (m, "by view") in whole}
        return Resampled(values, by_view, rechosen)


def _tables(levels: Levels, cuts: Array) -> Array:
    """Each resample's table at its own cut."""
    rows = np.arange(len(cuts))
    tp, fp = levels.tp[rows, cuts], levels.fp[rows, cuts]
    counts = Counts(tp, fp, levels.positives - tp, levels.negatives - fp)
    found = np.where(cuts >= 0, counts, np.nan)
    return found if levels.costs is None else np.vstack([found, _tables(levels.costs, cuts)])


def deviation(draws: Array) -> Any:
    """The standard deviation of the finite draws along the last axis."""
    known = np.isfinite(draws)
    count = known.sum(axis=-1)
    mean = np.sum(draws, axis=-1, where=known, keepdims=True) / count[..., None]
    squares = np.sum((draws - mean) ** 2, axis=-1, where=known)
    return np.sqrt(np.where(count > 1, squares / (count - 1), np.nan))


def variances_of_differences(draws: Array, a: Array, b: Array) -> Array:
    """From draws by model and resample, on the last two axes: that of each of these pairs.

    Each pair counts the resamples in which both are finite.
    """
    if len(a) < 2 * draws.shape[-2]:
        gaps = deviation(draws[..., a, :] - draws[..., b, :]) ** 2
        return np.asarray(np.where(gaps < 1e-24, 0, gaps))
    known = 1.0 * np.isfinite(draws)
    x = np.where(known, draws, 0)
    x -= known * x.sum(axis=-1, keepdims=True) / np.maximum(known.sum(axis=-1, keepdims=True), 1)
    count, sums, squares = (each @ known.mT for each in (known, x, x * x))
    apart = squares + squares.mT - 2 * x @ x.mT - (sums - sums.mT) ** 2 / count
    apart *= apart > 1e-12 * (squares + squares.mT)
    return np.where(count > 1, apart / (count - 1), np.nan)[..., a, b]
