"""Resampling a sample's models together, so that one draw serves every model, pair and metric."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.distributions import deviation
from cutline._inference.methods.influences import row_costs
from cutline._inference.methods.resampling import (
    Bundles,
    Draws,
    InStrata,
    Omissions,
    Totals,
    coarse_cuts,
)
from cutline._inference.request import Chooser, Request
from cutline._inference.samples.ranked import Ranked
from cutline._inference.samples.sample import Sample
from cutline._inference.samples.tables import view_counts
from cutline._kernels.threads import in_turn
from cutline._metrics.levels import NEGATIVE, POSITIVE, Counts, Levels
from cutline._metrics.metric import Metric, OrdinalKappa, RowMetric, ScoreMetric, mean_terms
from cutline._metrics.outcomes import Flagging, OutcomeLevels
from cutline._progress import tracked
from cutline._types import Array

# A view's resamples take about the time and memory of this many rows.
_TALLY_ROWS = 100_000
_BLOCK = 500
# So many pilots, with standard errors so many times a resample's, reach about six of those.
_PILOTS, _PILOT_NOISE = 32, 3
_FINEST = 256


class Rechosen(NamedTuple):
    """One threshold, chosen again in each resample."""

    tables: Array
    """By cell and resample. NaN where no threshold was allowed."""
    originals: Array
    """The same, of all the rows at each resample's threshold."""
    thresholds: Array
    """Of the resamples in which one was allowed."""

    @classmethod
    def of(cls, outcomes: OutcomeLevels, tables: Array, cuts: Array) -> "Rechosen":
        levels = outcomes.rows
        originals = np.where(cuts >= 0, outcomes.at(cuts).cells, np.nan)
        return cls(tables, originals, levels.thresholds()[cuts[cuts >= 0] - levels.first_cut])


def optimism(
    rechosen: Sequence[Rechosen], formula: Callable[[Array], Array], ratio: bool = False
) -> Array:
    """How much better a formula of the thresholds' cells is in the resamples that chose them.

    A `ratio` is infinite in the luckiest, so it is taken of their mean tables, on the log scale.
    """

    def values(cells: Sequence[Array]) -> Array:
        if ratio:
            means = [np.nansum(each, axis=1, keepdims=True) for each in cells]
            return np.asarray(np.log(formula(np.stack(means, axis=-1))))
        # In blocks, since a thousand labels' resamples are large.
        blocks = [slice(k, k + _BLOCK) for k in range(0, cells[0].shape[1], _BLOCK)]
        return np.concatenate([formula(np.stack([x[:, at] for x in cells], -1)) for at in blocks])

    there = values([each.tables for each in rechosen])
    here = values([each.originals for each in rechosen])
    known = np.isfinite(more := there - here)
    return np.asarray(np.sum(more, axis=0, where=known) / np.maximum(known.sum(axis=0), 1))


class Resampled(NamedTuple):
    """One model in every resample. Resamples run along the last axis."""

    values: dict[Metric, Array]
    by_view: dict[Metric, Array]
    rechosen: list[Rechosen]


def resample(sample: Sample, request: Request) -> dict[str, Resampled]:
    """With `request.bootstrap`, every metric; with `request.choosers`, every threshold."""
    # Each view is resampled on few levels, which lie closest together near its thresholds.
    cuts: dict[str, list[Array]] = {}
    for name in sorted(sample.outputs) if sample.task.thresholded else ():
        views = list(sample.rankings(name))
        thresholds = request.thresholds.get(name, ())
        choosers = () if request.bootstrap else request.choosers.get(name, ())
        cuts[name] = []
        for k, view in enumerate(views):
            held = list(map(view.levels.cut, thresholds[k :: len(views)]))
            kept = coarse_cuts(view.levels, *held)
            if choosers:
                kept = _contending(view, kept, held, choosers[k :: len(views)])
            cuts[name].append(kept)
    # Made one at a time, since keeping every model's would take more memory than this takes time.
    cells = (
        sample.ranked(name, k).coarse_cells(kept)
        for name in cuts
        for k, kept in enumerate(cuts[name])
    )
    # A stream's models are resampled apart. With one seed, cells that merely have the same number
    # would get the same bundles, and the models' thresholds would move together.
    apart = sum(int(np.sum(sample.design.count * sample.ranked(x).cell)) for x in sample.tops)
    bundles = Bundles(sample, cells if cuts else outputs(sample), request.seed + apart)
    names = list(sample.outputs)
    drawn = Draws(bundles.count, request.resamples, request.seed)
    # Several models share the draws, which one alone need not hold.
    blocks = list(drawn) if len(names) > 1 else tracked(drawn, "Resampling")

    def of_model(name: str) -> Resampled:
        own = sample.of_model(name)
        dealt = InStrata(bundles, own.design, sample.design) if own.design.strata else bundles
        return _Model(own, name, request, dealt, cuts.get(name, ())).resampled(blocks)

    # A few models at a time, so that only their tallies are held.
    size = max(sample.design.entries, _TALLY_ROWS) * len(sample.task.view_labels)
    waiting = names if len(names) == 1 else tracked(names, "Resampling")
    found = in_turn(of_model, waiting, size, fewest=2)
    return dict(zip(names, found, strict=True))


def _contending(
    ranked: Ranked, cuts: Array, held: Sequence[int], choosers: Sequence[Chooser]
) -> Array:
    """Of these cuts, the two ends and the stretch in which a resample may put a threshold.

    That is where any lands in a pilot with far more noise than a resample has. Amounts can be too
    skewed for such a pilot.
    """
    if len(cuts) > len(ranked.levels.scores) or ranked.amounts:
        return cuts
    rough, sizes = ranked.levels.coarsened(cuts), ranked.by_class
    total = np.column_stack([rough.pos, rough.neg])
    # As if the rows of a cluster were all alike.
    effect = _PILOT_NOISE**2 * np.fmax(sizes.effective_rows / sizes.effective_units, 1)
    unit = np.nan_to_num(ranked.coarse_squares(cuts).reshape(-1, 2) / total * effect, nan=1)
    drawn = np.random.default_rng(0).gamma(total / unit, unit, (_PILOTS, *total.shape))
    pilots = OutcomeLevels(Levels.of(rough.scores, drawn[..., POSITIVE], drawn[..., NEGATIVE]))
    chosen = np.array([choose(pilots) for choose in choosers])
    if chosen.min() < 0:
        return cuts
    near = cuts[max(chosen.min() - 1, 0) : chosen.max() + 2]
    # Far finer steps than a threshold's own error are of no use. What the rows chose stays.
    firsts = np.unique((near - near[0]) * _FINEST // (np.ptp(near) + 1), return_index=True)[1]
    return np.unique([0, *near[firsts], *held, cuts[-1]])


def without_each(
    sample: Sample, slices: Array, count: int, request: Request
) -> dict[str, Resampled]:
    """Every model's values with one slice at a time left out, in the place of resamples."""
    request = replace(request, interval="bootstrap", choosers={})
    rankings = len(sample.outputs) * len(sample.task.view_labels)
    found = {}
    for name in sample.outputs:
        own = sample.of_model(name)
        omissions = Omissions(own.design, slices, count, rankings)
        found[name] = _Model(own, name, request, omissions).resampled(omissions.blocks())
    return found


def outputs(sample: Sample) -> Iterator[Array]:
    """Integer columns that tell apart any entries that differ."""
    yield sample.task.classes[0]
    for _, (scores, predicted) in sorted(sample.outputs.items()):
        yield from () if predicted is None else np.atleast_2d(predicted)
        for row in () if scores is None else np.atleast_2d(scores):
            yield (row.astype(np.float64) + 0).view(np.uint64)


class _View(NamedTuple):
    outcomes: OutcomeLevels
    """Of all the rows, on the coarse levels."""
    tallies: Sequence[Totals]
    """Of the rows, and then of each amount."""
    shifts: dict[ScoreMetric, float]
    """Coarse levels move a metric a little, and every resample of it by as much."""


class _Model:
    """One model's tallies, and what the blocks of resamples have given so far."""

    def __init__(
        self,
        sample: Sample,
        name: str,
        request: Request,
        bundles: Bundles | InStrata | Omissions,
        cuts: Sequence[Array] = (),
    ):
        self._sample = sample
        self._task = sample.task
        self._name = name
        self._request = request
        self._bundles = bundles
        self._choosers = request.choosers.get(name, ())
        self._blocks: dict[Any, list[Array]] = defaultdict(list)
        self._tables: dict[Flagging, Totals] = {}
        # The metrics that are means over the rows, totalled by side.
        self._means: dict[Metric, Totals] = {}
        self._ranked: dict[str | None, list[ScoreMetric]] = defaultdict(list)
        if request.bootstrap:
            self._tally_metrics()
        averages = {*self._ranked, None} if self._choosers else set(self._ranked)
        self._views = {average: list(self._tally_views(average, cuts)) for average in averages}

    def _tally_metrics(self) -> None:
        sample, request, tally = self._sample, self._request, self._bundles.tally
        output = sample.outputs[self._name]
        side = np.zeros(sample.design.entries, np.int32)
        if not self._task.per_class:
            side += self._task.classes[0]
        self._rows = tally(side, 2)
        for metric in request.score_metrics:
            if self._name not in request.having(metric, sample):
                continue
            if isinstance(metric, RowMetric) and self._task.own_losses:
                self._means[metric] = tally(side, 2, self._task.losses(metric, output))
            else:
                self._ranked[metric.own_ranking].append(metric)
        if (policy := request.policies.get(self._name)) is None:
            return
        actions = policy.act(output)
        for priced in request.cost_metrics:
            self._means[priced] = tally(side, 2, row_costs(sample, actions))
        if self._task.per_class and any(isinstance(x, OrdinalKappa) for x in request.metrics):
            size = len(self._task.labels)
            self._matrix = tally(self._task.truth.astype(np.int32) * size + actions, size**2)
        for flagging in {counted.flagging for counted in request.count_metrics}:
            size = 4 * len(self._task.view_labels) + 1
            self._tables[flagging] = tally(self._task.cells(actions, flagging), size)
            if self._task.per_class:
                self._correct = tally(side, 1, 1.0 * self._task.correct(actions))

    def _tally_views(self, average: str | None, kept: Sequence[Array]) -> Iterator[_View]:
        sample, weigh = self._sample, self._request.weighting.levels
        factors = [sample.class_balance if average == "ovo" else None, *sample.amounts]
        for k, ranked in enumerate(sample.rankings(self._name, average)):
            cuts = kept[k] if kept and average is None else self._bundles.cuts(ranked.levels)
            coarse = ranked.outcomes.coarsened(cuts)
            cells = ranked.coarse_cells(cuts).reshape(-1, sample.design.entries)
            size = 2 * len(coarse.rows.scores)
            shifts = {
                metric: metric(weigh(ranked.levels)) - metric(weigh(coarse.rows))
                for metric in self._ranked.get(average, ())
            }
            if ranked.known is not None:
                factors = [1.0 * ranked.known.reshape(cells.shape)]
            yield _View(coarse, [self._bundles.tally(cells, size, x) for x in factors], shifts)

    def resampled(self, blocks: Iterable[Array]) -> Resampled:
        for drawn in blocks:
            if self._tables or self._means:
                self._add_totals(drawn)
            for average, views in self._views.items():
                self._add_rankings(drawn, average, views)
        whole = {key: np.concatenate(parts, axis=-1) for key, parts in self._blocks.items()}
        values = {key: draws for key, draws in whole.items() if isinstance(key, Metric)}
        by_view = {m: whole[m, "by view"] for m in values if (m, "by view") in whole}
        rechosen = [
            Rechosen.of(view.outcomes, whole[k, "tables"], whole[k, "cuts"])
            for k, view in zip(range(len(self._choosers)), cycle(self._views.get(None, ())))
        ]
        return Resampled(values, by_view, rechosen)

    def _add_totals(self, drawn: Array) -> None:
        weighting = self._request.weighting
        sides = self._rows(drawn)
        rows = sides.sum(axis=1)
        tables = {
            flagging: weighting.counts(
                view_counts(tally(drawn), rows[:, None], self._task.per_class)
            )
            for flagging, tally in self._tables.items()
        }
        for metric in self._request.count_metrics if tables else ():
            if (one := self._task.one_table(metric)) is not None and one.of_correct:
                right = self._correct(drawn)[:, 0]
                pooled = one.metric(right, 0, np.maximum(rows - right, 0), 0)
            elif isinstance(metric, OrdinalKappa) and self._task.per_class:
                pooled = metric.of_matrix(
                    self._matrix(drawn).reshape(len(rows), len(self._task.labels), -1)
                )
            else:
                pooled = self._task.pool(metric)(tables[metric.flagging])
            self._keep(metric, pooled, metric(*tables[metric.flagging]))
        weights = np.transpose(weighting.weights(*sides.T))
        for mean, tally in self._means.items():
            self._blocks[mean].append((tally(drawn) * weights).sum(1) / (sides * weights).sum(1))

    def _add_rankings(self, drawn: Array, average: str | None, views: Sequence[_View]) -> None:
        metrics = self._ranked.get(average, ())
        values = np.empty((len(metrics), drawn.shape[1], len(views)))
        support = []
        for k, view in enumerate(views):
            levels, *amounts = (x.levels(view.outcomes.rows.scores, drawn) for x in view.tallies)
            # A view of the stack would keep all of it.
            support.append(levels.positives.copy())
            for row, metric in zip(values, metrics, strict=True):
                row[:, k] = metric(self._request.weighting.levels(levels)) + view.shifts[metric]
            for number in range(k, len(self._choosers), len(views)) if average is None else ():
                cuts = self._choosers[number](OutcomeLevels(levels, amounts))
                tables = np.vstack([_tables(totals, cuts) for totals in (levels, *amounts)])
                self._blocks[number, "tables"].append(tables)
                self._blocks[number, "cuts"].append(cuts)
        for row, metric in zip(values, metrics, strict=True):
            shares = np.transpose(support) if metric.average == "weighted" else 1.0
            top, bottom = (terms.sum(axis=1) for terms in mean_terms(row, shares))
            self._keep(metric, top / bottom, row)

    def _keep(self, metric: Metric, pooled: Array, by_view: Array) -> None:
        self._blocks[metric].append(pooled)
        if self._task.per_class:
            self._blocks[metric, "by view"].append(by_view.T)


def _tables(levels: Levels, cuts: Array) -> Array:
    """Each resample's table at its own cut."""
    rows = np.arange(len(cuts))
    tp, fp = levels.tp[rows, cuts], levels.fp[rows, cuts]
    counts = Counts(tp, fp, levels.positives - tp, levels.negatives - fp)
    return np.where(cuts >= 0, counts, np.nan)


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
