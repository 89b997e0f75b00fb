"""Metrics as values with influences: of costs, of pooled counts, and of scores."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from cutline._inference.methods.hypotheses import reach_of
from cutline._inference.methods.moments import Linearised, Moments, Support, alone
from cutline._inference.request import Request
from cutline._inference.samples.design import ClassSizes, Design, Influences
from cutline._inference.samples.ranked import ClassWeighting, Ranked
from cutline._inference.samples.sample import Sample
from cutline._inference.samples.tables import Tables
from cutline._inference.samples.unseen import OPTIMISM_FACTOR, UNSEEN_ROWS, Steps, typical_move
from cutline._kernels.counting import tally
from cutline._kernels.threads import in_turn
from cutline._metrics.levels import POSITIVE, Cell, Counts
from cutline._metrics.metric import (
    CountMetric,
    OrdinalKappa,
    RiskMetric,
    RowMetric,
    ScoreMetric,
    mean_terms,
)
from cutline._metrics.noise import gradient
from cutline._types import Array

# A class with this many rows and no prediction is taken to be one that the model never gives.
_NEVER_PREDICTED = 30
# By cell: how a table changes with a hit turned miss, a miss turned hit, and a false alarm.
_ONE_ANSWER = np.array([[-1, 1, 0], [0, 0, 1], [1, -1, 0], [0, 0, -1]])[..., None]


def row_costs(sample: Sample, actions: Array) -> Array:
    errors, *reviews = sample.amounts
    costs = errors * ~sample.task.correct(actions)
    return np.asarray(
        np.where(sample.task.reviewed(actions), reviews[0], costs) if reviews else costs
    )


def of_costs(sample: Sample, actions: Array, weighting: ClassWeighting) -> Linearised:
    design = sample.design
    side = sample.task.classes[0]
    total, square = (np.ones(len(side)) if w is None else w for w in (design.total, design.square))
    totals = sample.by_class.totals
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


def of_table(
    design: Design, metric: CountMetric, weighting: ClassWeighting, cell: Array, flip: int = 1
) -> Linearised:
    """From each entry's `Cell`, for what joint tables cannot show. Another label
    would move an entry to the cell that differs from its own in the bit `flip`."""
    total, square = (
        1.0 * np.bincount(cell, weights, 4) for weights in (design.total, design.square)
    )
    count = np.ones(len(cell)) if design.count is None else design.count
    weights = 1.0 if design.row_weights is None else design.row_weights

    def formula(cells: Array) -> Any:
        return metric.binary(*weighting.counts(Counts(*cells)))

    # A row that another model answers otherwise is likely to weigh what a flagged one does.
    unit = square[:2].sum() / total[:2].sum() if total[:2].any() else square.sum() / total.sum()
    value, slopes = float(formula(total)), gradient(formula, total, unit)
    answers = unit * (slopes[:2] - slopes[2:]) * (total[:2] + total[2:] > 0)
    answer = np.abs(answers).max()
    flipped = (slopes[cell ^ flip] - slopes[cell]) * weights
    moves = np.maximum([-flipped, flipped], 0)
    moves = np.maximum(typical_move(moves @ count, moves**2 @ count), answer)
    # Strata foretell which of two models is right, and a row against them may favour the other.
    foretold = 1.0 if design.strata is None else design.strata.unlabelled.max()
    reversal = abs(answers[0] - answers[1]) if flip == 1 else 2 * answer
    between = answer + foretold * max(reversal - answer, 0)
    # A heavy row is too much of its cell for a slope to say what the value is without it.
    left = np.maximum(total[:, None] - weights * (cell == np.arange(4)[:, None]), 0)
    deleted = (value - formula(left)) / weights
    return Linearised(
        value=value,
        optimism=0.0,
        steps=Steps.of(moves, value, metric.bounds),
        support=Support.of(design),
        influence=slopes[cell] * design.sample_correction,
        jackknife=np.where(np.isfinite(deleted), deleted, slopes[cell]),
        between=Steps(between, between),
    )


def of_ordinal(sample: Sample, metric: OrdinalKappa, predicted: Array) -> Linearised:
    design, truth, size = sample.design, sample.task.truth, len(sample.task.labels)
    shares = np.zeros((size, size))
    np.add.at(shares, (truth, predicted), design.totals / (whole := design.totals.sum()))
    value, distances = float(metric.of_matrix(shares)), metric.distances(size)
    by_truth, by_answer = distances @ shares.sum(axis=0), shares.sum(axis=1) @ distances
    by_chance = shares.sum(axis=1) @ by_truth
    # By cell, as Fleiss, Cohen and Everitt (1969) have it.
    slopes = (
        ((1 - value) * (by_truth[:, None] + by_answer - by_chance) - distances) / by_chance / whole
    )
    # An unseen row's answer may be any other that the model gives.
    weights, unit = (
        np.outer(shares.sum(axis=1), shares.sum(axis=0)),
        whole / design.effective.effective_rows[0],
    )
    moves = np.maximum([-slopes, slopes], 0) * unit
    steps = typical_move(*(np.sum(weights * moves**k, axis=(1, 2)) for k in (1, 2)))
    influence = slopes[truth, predicted] * design.sample_correction
    return Linearised(
        value, 0.0, Steps.of(steps, value, metric.bounds), Support.of(design), influence
    )


def strata_effect(design: Design, found: Linearised, step: float, z: float) -> float:
    """The factor on a table's variance. Strata take away some of what was seen, but nothing of what
    unseen rows with this step would add."""
    both = design.centred(found.influence, design), found.influence
    within, plain = (design.spreads([influence])[0].jackknife[0] for influence in both)
    unseen = step * reach_of(z, within, step)
    return float(np.fmin((within + unseen) / (plain + unseen), 1))


class Pooled:
    """One model's tables under one metric's pool."""

    def __init__(self, sample: Sample, metric: CountMetric, outcomes: Array, tables: Tables):
        self._sample, self._metric, self._outcomes = sample, metric, outcomes
        self._pool, self._tables, self._unit = sample.task.pool(metric), tables, tables.unit
        self._terms = np.array(self._pool.terms(*tables.total))
        self._sums = self._terms.sum(axis=1, keepdims=True)
        self._value = float(self._pool.combine(*self._sums[:, 0]))

    def linearised(self, closed: Any, allowing: bool) -> Linearised:
        """`closed` marks the views that can flag no row, seen or unseen."""
        design, total = self._sample.design, self._tables.total
        # An empty cell has no rows to be influential, and filling it may define a skipped class.
        slopes = np.where(total > 0, gradient(self._moved, total, self._unit), 0)
        influence = self._by_entry(slopes)
        if not allowing:
            influence *= design.sample_correction
            return Linearised(self._value, 0.0, Steps(0.0, 0.0), Support.of(design), influence)
        deleted = self._deleted()
        # Where a row's deletion leaves no value, its influence has to do.
        deleted = np.where(np.isfinite(deleted), deleted, influence)
        mean, others = np.average(deleted, weights=design.total), 1 - 1 / design.rows
        optimism = -OPTIMISM_FACTOR * mean * self._sample.by_class.totals.sum() * others
        return Linearised(
            value=self._value,
            optimism=optimism,
            steps=self._steps(closed),
            support=Support.of(design),
            influence=influence * design.sample_correction,
            jackknife=(deleted - mean) * others * design.sample_correction,
            luck=optimism / 2,
        )

    def _moved(self, cells: Array) -> Any:
        """The value when only each view's own table is changed."""
        rest = (self._sums - self._terms)[:, None]
        return self._pool.combine(*(rest + np.array(self._pool.terms(*cells))))

    def _by_entry(self, by_cell: Array) -> Array:
        """From what each cell of each view adds."""
        named = np.where(np.arange(4)[:, None] == Cell.TN, 0, by_cell)
        beyond = np.append((named - by_cell[Cell.TN]).T, 0)
        return np.asarray(by_cell[Cell.TN].sum() + beyond[self._outcomes].sum(axis=0))

    def _deleted(self) -> Array:
        """For each entry: what the value loses without one of its rows, over that row's weight."""
        total, weights = self._tables.total, self._sample.design.row_weights
        row = np.where(total > 0, np.minimum(self._tables.square / total, total), 0)
        left = total[:, None] - np.eye(4)[..., None] * row
        left *= left > 1e-9 * total[:, None]
        lost = self._terms[:, None] - np.array(self._pool.terms(*left))
        terms = np.array([self._by_entry(np.where(total > 0, each / row, 0)) for each in lost])
        weight = 1.0 if weights is None else weights
        return np.asarray(
            (self._value - self._pool.combine(*(self._sums - weight * terms))) / weight
        )

    def _steps(self, closed: Any) -> Steps:
        """One changed answer moves a row in its own view, and in one of the others."""
        total = self._tables.total
        changed = np.maximum(total[:, None] + _ONE_ANSWER * self._unit[Cell.FN], 0)
        missed, found, alarmed = np.nan_to_num(self._moved(changed) - self._value)
        # A class that is never predicted counts as 0, though one lucky answer would make that 1.
        rows = total[Cell.FN] / self._unit[Cell.FN]
        given_up = np.isnan(self._metric(*total)) & (rows >= _NEVER_PREDICTED)
        found, alarmed = np.where(given_up | closed, 0, [found, alarmed])
        moves = np.abs(np.where(total[Cell.TP] > 0, missed, found)) + np.abs(np.median(alarmed))
        support = total[Cell.TP] + total[Cell.FN]
        move = typical_move(support @ moves, support @ moves**2)
        typical = Steps.of(np.array([move, move]), self._value, self._metric.bounds)
        return Steps(*np.maximum(typical, self._steps_of_one_view()))

    def _steps_of_one_view(self) -> Steps:
        """A view whose few answers are all right, or all wrong, shows no variance. The rows that
        its empty cell may still hold count in full, however large the other views are."""
        tp, fp, fn, _ = total = self._tables.total
        empty = np.array(
            [(tp == 0) & (fp > 0) & (fn > 0), (fp == 0) & (tp > 0), (fn == 0) & (tp > 0)]
        )
        added = UNSEEN_ROWS * np.eye(4)[:, :3, None] * self._unit[:, None]
        moves = np.nan_to_num(self._moved(total[:, None] + added) - self._value) * empty
        return Steps(-moves.min(initial=0) / UNSEEN_ROWS, moves.max(initial=0) / UNSEEN_ROWS)


def of_scores(
    sample: Sample, request: Request
) -> Iterator[tuple[ScoreMetric, dict[str, Linearised]]]:
    """Each metric of scores, for every model that has it."""
    having = {metric: request.having(metric, sample) for metric in request.score_metrics}
    ranked = []
    for metric in filter(having.get, having):
        if isinstance(metric, RowMetric) and sample.task.own_losses:
            yield metric, {name: _of_losses(sample, metric, name) for name in having[metric]}
        else:
            ranked.append(metric)

    def shared(metric: ScoreMetric) -> tuple[str, str]:
        """Rankings that are not kept get one pass. Otherwise, a metric at a time is leaner."""
        return metric.own_ranking or "", metric.name if sample.task.thresholded else ""

    for _, (*batch,) in groupby(sorted(ranked, key=shared), shared):
        names = having[batch[0]]
        of_model = partial(_of_rankings, sample, metrics=batch, request=request, last=names[-1])
        by_model = list(
            in_turn(of_model, names, sample.design.entries * len(sample.task.view_labels))
        )
        for metric, found in zip(batch, zip(*by_model, strict=True), strict=True):
            yield metric, dict(zip(names, found, strict=True))
        del by_model, found


def _of_losses(sample: Sample, metric: RowMetric, name: str) -> Linearised:
    sample = sample.of_model(name)
    design, model, whole = sample.design, sample.outputs[name], sample.by_class.totals.sum()
    losses = sample.task.losses(metric, model)
    value, sums = float(np.average(losses, weights=design.total)), np.zeros((2, 2))
    weights = np.array(
        [np.ones(len(losses)) if w is None else w for w in (design.total, design.square)]
    )
    assert model.scores is not None
    for start in range(0, design.entries, step := max(2**18 // len(model.scores), 1)):
        # Each row's loss under every label that it might have had.
        scores = model.scores[:, start : start + step].astype(np.float64)
        moves = (metric.losses(scores, scores) - value) / whole
        for k, each in enumerate(np.maximum([-moves, moves], 0)):
            powers = [each.sum(axis=0), (each**2).sum(axis=0)]
            sums[k] += np.sum(powers * weights[:, start : start + step], axis=1)
    influence = (losses - value) / whole * design.sample_correction
    steps = Steps.of(typical_move(*sums.T), value, metric.bounds)
    return Linearised(value, 0.0, steps, Support.of(design), influence, blind=steps)


def _of_rankings(
    sample: Sample, name: str, metrics: Sequence[ScoreMetric], request: Request, last: str
) -> list[Linearised]:
    """The mean over views. Each view is ranked once, for all the metrics, and then let go."""
    sample, average = sample.of_model(name), metrics[0].average
    if average in ("micro", "top") or not sample.task.per_class:
        (only,) = sample.rankings(name, average)
        # Slopes take twice the memory of their influences, so they go before any more are made.
        # The last model's can stay, which spares holding both.
        spare = name == last and sample.design.simple and average is None
        return [_of_ranking(only, metric, request, sample.design, spare) for metric in metrics]
    means = [_MeanOverViews(sample, metric) for metric in metrics]

    def of_view(rank: Callable[[], Ranked]) -> list[tuple[Linearised, Moments, Array, ClassSizes]]:
        ranked = rank()
        found = [_of_ranking(ranked, metric, request, sample.design) for metric in metrics]
        return [(v, alone(sample.design, v), ranked.side, ranked.by_class) for v in found]

    for by_metric in in_turn(of_view, sample.rankers(name, average), sample.design.entries):
        for mean, found in zip(means, by_metric, strict=True):
            mean.add(*found)
    return [mean.finished() for mean in means]


def _of_ranking(
    ranked: Ranked,
    metric: ScoreMetric,
    request: Request,
    design: Design,
    keep_slopes: bool = False,
) -> Linearised:
    value, slopes = ranked.slopes(metric, request.weighting)
    steps, blind, optimism = Steps(0.0, 0.0), None, 0.0
    if request.allowing:
        steps, blind = ranked.steps(metric, request.weighting, value, slopes)
        optimism = ranked.optimism(metric, request.weighting, value)
    luck = optimism * metric.luck
    if metric.average == "micro" or type(metric) is RiskMetric:
        # A micro average ranks each entry once for each view.
        stacked = ranked.influence(slopes, [design.units] * 2)[:]
        influence: Influences = stacked.reshape(-1, design.entries).sum(0)
    else:
        influence = ranked.influence(slopes, ranked.by_class.units)
        influence = influence if keep_slopes else influence[:]
    found = Linearised(value, optimism, steps, Support.of(design), influence)
    found = found._replace(luck=luck, blind=blind, heavy=ranked.heavy(request.weighting))
    plain = design.weights is None and design.simple and request.weighting == ClassWeighting()
    if metric.model_se and request.interval == "standard" and plain and metric.average is None:
        found = found._replace(model_se=metric.model_se(ranked.levels))
    if metric.average == "micro" or isinstance(metric, RiskMetric):
        return found
    support = Support.of(design, ranked.by_class)
    return found._replace(support=support, jackknife=ranked.deleted(influence))


class _MeanOverViews:
    def __init__(self, sample: Sample, metric: ScoreMetric):
        self._sample, self._metric, self._views = sample, metric, list[Moments]()
        self._shares, self._alone = list[float](), list[tuple[int, Array]]()
        self._luck = 0.0
        # The sums of the views' influences, and of what leverage adds to them.
        self._influences = np.zeros((2, sample.design.entries))
        # At the views' positives: the sums of their values, and of 1.
        self._values, self._members = np.zeros((2, sample.design.entries))

    def add(self, view: Linearised, own: Moments, side: Array, sizes: ClassSizes) -> None:
        weighted, total = self._metric.average == "weighted", sizes.totals[POSITIVE]
        self._shares.append(total if weighted else 1.0)
        if not np.isnan(view.value):
            plain = view.influence[:]
            self._influences[0] += plain * total if weighted else plain
            if view.jackknife is not None:
                self._influences[1] += (view.jackknife[:] - plain) * self._shares[-1]
            self._luck += (view.luck * self._shares[-1]) ** 2
            if weighted:
                self._members += (positive := side == POSITIVE)
                self._values += positive * view.value
            elif sizes.units[POSITIVE] == 1:
                self._alone.append((len(self._views), np.flatnonzero(side == POSITIVE)))
        self._views.append(own)

    def finished(self) -> Linearised:
        sample, views = self._sample, Moments(*np.hstack(self._views))
        terms, shares = mean_terms(views.value, np.array(self._shares))
        whole = shares.sum()
        value, influence = float(terms.sum() / whole), self._influences.cumsum(axis=0)
        influence += self._values - np.nan_to_num(value) * self._members
        if self._metric.average == "ovo":
            influence = np.array([_within_classes(sample, each) for each in influence])
        influence /= whole
        optimism, (influence, jackknife) = shares @ views.optimism / whole, influence
        for k, entries in self._alone:
            # A class's only unit has no influence on that class's value, yet without it the
            # class would drop out of the mean.
            moved = (views.value[k] - value) / max(whole - 1, 1)
            jackknife[entries] += moved / sample.design.totals[entries].sum()
            optimism -= moved
        moves = np.array([views.down, views.up, views.blind_down, views.blind_up]) * shares / whole
        moves = typical_move(moves.sum(axis=1), (moves**2).sum(axis=1))
        return Linearised(
            value,
            optimism,
            Steps(*moves[:2]),
            Support.of(sample.design),
            influence,
            jackknife,
            views,
            self._luck**0.5 / whole,
            Steps(*moves[2:]),
            float(views.heavy.mean()),
        )


def _within_classes(sample: Sample, influence: Array) -> Array:
    """With all classes weighing alike, only differences within a class count."""
    balance, total, classes = sample.class_balance, sample.design.total, sample.task.classes[0]
    influence = influence * balance
    sums = np.bincount(classes, influence if total is None else influence * total)
    return np.asarray(influence - sums[classes] * balance)
