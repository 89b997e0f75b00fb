"""Which model is best, which others the data cannot rule out, and where each one costs least."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured, qualified, ranking
from cutline._analysis.records import Comparison, Lead, ModelResult, Rank, Verdict
from cutline._analysis.risks import nearness
from cutline._inference.contrast import NONE, TIE
from cutline._inference.distributions import Scale, critical, rows_needed
from cutline._inference.estimates import Claim, Estimate, EstimateTable
from cutline._inference.methods.hypotheses import MANY_DEGREES
from cutline._inference.samples.unseen import POOLED_SLACK
from cutline._kernels import level_loops
from cutline._metrics.metric import Metric
from cutline._policy.outlook import expected_of_best
from cutline._policy.plan import Plan
from cutline._types import Array

_STRETCH = 32


class Standing(NamedTuple):
    verdict: Verdict
    """Without its text."""
    ranked: Sequence[str]
    """The models that qualify and have a value, the best first."""
    qualified: bool
    """Whether any model meets the requirements."""
    against_best: Mapping[str, Comparison]
    ranks: Mapping[str, Rank]
    leads: Mapping[str, Estimate]
    """By model: its difference from the best in the deciding metric, either way round."""
    trade_offs: Mapping[str, Metric]
    """The contenders that are clearly better than the best by another metric."""
    runs_needed: int | None = None
    """Of each of the two best, where more runs alone would settle it."""


def standing(
    results: Mapping[str, ModelResult], comparisons: Sequence[Comparison], measured: Measured
) -> Standing:
    plan, models = measured.plan, measured.models
    metric, risk = plan.rank_by, 1 - plan.level
    estimates = [result.metrics.get(metric.name) for result in results.values()]
    values = np.array([math.nan if each is None else each.value for each in estimates])
    fair = np.array([_fair(result, measured, k) for k, result in enumerate(results.values())])
    # Over many labels, chosen thresholds are sure to flatter a model against one that chose none.
    mixed = len({bool(each.in_sample) for each in estimates if each is not None}) > 1
    ranked_by = fair if mixed and measured.task.per_class and models.all_pairs else values
    if not (order := ranking(models, measured.policies, plan, ranked_by)):
        verdict = Verdict(metric=metric.name, best=None, contenders=(), text="")
        allowed = qualified(models, measured.policies, plan)
        return Standing(verdict, [], any(estimates[k] is not None for k in allowed), {}, {}, {}, {})
    best, *others = ranked = [models.names[k] for k in order]
    table = measured.tables[0].where(measured.tables[0].group == 0)
    deciding = nearness(table, metric, plan.level)
    with_best = deciding.where((deciding.model == order[0]) | (deciding.other == order[0]))
    records = with_best.records(measured.binned)
    leads = {
        models.names[k]: records[Claim(0, *sorted([order[0], k]))][metric.name] for k in order[1:]
    }

    variance, apart = _differences(measured, deciding, values)
    merit = metric.merit(ranked_by)
    trade_offs: dict[str, Metric] = {}
    for other in plan.together:
        better = _clearly_better(table, other, len(values), plan)
        trade_offs |= {models.names[k]: other for k in order if better[k, order[0]]}
        upsets = better & (merit[:, None] < merit)
        apart &= ~(upsets | upsets.T)
    among = np.ix_(order, order)
    ranks = dict(zip(ranked, _ranks(merit[order], apart[among]), strict=True))
    rivals = [name for name in others if name in trade_offs or ranks[name].low == 1]
    winner = results[best].metrics[metric.name]
    expected, interval = expected_of_best(
        winner, ranked_by[order], fair[order], variance[among], plan
    )

    strict = 1 - risk / max(math.comb(len(ranked), 2), 1)
    lasting = dict(zip(models.names, _lasting(measured, order[0]), strict=True))
    rows = measured.groups[0].rows
    needed = [
        _rows_to_settle(leads[name], lasting[name], rows, plan.level, strict) for name in rivals
    ]
    settled = None if None in needed or trade_offs else max(filter(None, needed), default=None)
    runs = None
    if rivals and leads[rivals[0]].se_runs:
        runs = _runs_to_settle(leads[rivals[0]], [results[best], results[rivals[0]]], plan, strict)
    verdict = Verdict(
        metric=metric.name,
        best=best,
        contenders=(best, *rivals),
        expected=expected,
        interval=interval,
        rows_needed=settled,
        text="",
    )
    ranks = ranks if len(results) > 1 else {}
    against_best = {c.b if c.a == best else c.a: c for c in comparisons if best in (c.a, c.b)}
    return Standing(verdict, ranked, True, against_best, ranks, leads, trade_offs, runs)


def _clearly_better(table: EstimateTable, metric: Metric, models: int, plan: Plan) -> Array:
    """For each two models, whether the first is."""
    pairs, found = nearness(table, metric, plan.level), np.zeros((models, models), bool)
    clear, lead = pairs.p_adjusted < 1 - plan.level, metric.sign * pairs.value
    found[pairs.model, pairs.other], found[pairs.other, pairs.model] = clear & [lead > 0, lead < 0]
    return found


def _fair(model: ModelResult, measured: Measured, number: int) -> float:
    """The deciding metric, without what thresholds gain from the rows that chose them."""
    metric = measured.plan.rank_by
    expected = (model.threshold and model.threshold.expected) or dict[str, float]()
    if not math.isnan(expected.get(metric.name, math.nan)):
        return expected[metric.name]
    value = model.metrics[metric.name].value if metric.name in model.metrics else math.nan
    if metric not in measured.request.optimism:
        return value
    optimism = measured.models.mean(measured.request.optimism[metric][:, NONE])[number]
    optimism /= POOLED_SLACK if measured.task.per_class else 1
    return float(value * np.exp(-optimism) if metric.ratio else value - optimism)


def _differences(measured: Measured, pairs: EstimateTable, values: Array) -> tuple[Array, Array]:
    """For each two models, by the deciding metric: their difference's variance, and whether the
    rows tell them apart."""
    variance, p = np.zeros((len(values),) * 2), np.ones((len(values),) * 2)
    if not measured.models.all_pairs:
        variance, p = _unreported(measured, values, pairs)
    for a, b in ((pairs.model, pairs.other), (pairs.other, pairs.model)):
        variance[a, b], p[a, b] = pairs.held_se**2, pairs.p_adjusted
    return np.nan_to_num(variance), p < 1 - measured.plan.level


def _of_runs(measured: Measured) -> Array:
    """Every run's deciding metric, and its optimism."""
    table = measured.by_run
    pooled = (table.other == NONE) & (table.view == NONE)
    table = table.where(pooled & (table.group == 0) & (table.metric == measured.plan.rank_by.name))
    columns = np.full((2, len(measured.data.outputs)), np.nan)
    columns[:, table.model] = table.value, table.optimism
    return columns


def _lasting(measured: Measured, best: int) -> Array:
    """In each model's gap to the best: how much of the runs' scatter more rows would leave."""
    if not measured.models.has_runs:
        return np.zeros(len(measured.models.names))
    values, apart = _of_runs(measured)[0], measured.groups[0].apart[measured.plan.rank_by]
    sources = measured.models.differences(values, apart)
    return np.asarray(np.fmax(1 - sources.own / sources.runs, 0)[best])


def _unreported(measured: Measured, values: Array, pairs: EstimateTable) -> tuple[Array, Array]:
    """The variances and Bonferroni's p-values of all pairs, too many for a full test of each.

    Their standard errors are stretched by as much as most of the full tests stretch theirs.
    """
    plan, group = measured.plan, measured.groups[0]
    runs, optimism = _of_runs(measured)
    optimism = measured.models.mean(optimism)
    a, b = np.indices((len(values), len(values)))
    sources = measured.models.differences(runs, group.apart[plan.rank_by])
    variance = sources.rows + np.maximum(sources.runs, sources.own)
    reach = np.where(pairs.value > 0, pairs.down, pairs.up)
    ratios = reach / (critical(plan.level) * pairs.held_se)
    stretch = max(np.quantile(np.append(ratios[np.isfinite(ratios)], 1), 0.9), 1)
    gap = values[a] - values[b]
    least = np.clip(np.sign(gap) * (gap - optimism[a] + optimism[b]), 0, np.abs(gap))
    units = MANY_DEGREES if group.simple else max(group.effective.effective_units[0] - 1, 1)
    scale = Scale(stretch**2, np.minimum(sources.degrees, units))
    p = np.where(variance > 0, scale.p(least / np.sqrt(variance)), 1)
    return variance, p * math.comb(len(values), 2)


def _ranks(merit: Array, apart: Array) -> list[Rank]:
    """From after those that are shown to be better, to before those that are shown to be worse.

    A true rank lies outside only if some pair is wrongly told apart, and the adjusted p-values
    limit the chance of that for all pairs together.
    """
    behind = merit[:, None] < merit - TIE
    columns = behind.sum(axis=1), (behind & apart).sum(axis=1), (behind & apart).sum(axis=0)
    return [
        Rank(value=1 + ahead, low=1 + better, high=len(merit) - worse)
        for ahead, better, worse in np.transpose(columns).tolist()
    ]


def _noise(gap: Estimate, level: float) -> tuple[float, float, float]:
    """A difference's size, and the standard errors from rows and runs that its test acts on."""
    distance = abs(gap.value) - (gap.error_bound or 0)  # More rows do not shrink that part.
    if gap.p == 1:
        return 0, gap.se, 0
    # With few errors the test is warier than the standard error suggests, and it decides.
    se = max(gap.se, distance / critical(1 - gap.p)) if gap.p and 1e-9 < gap.p < 0.99 else gap.se
    if not se > 0:
        se = (gap.high - gap.low) / 2 / critical(level)
    share = gap.se_runs / gap.se if gap.se_runs else 0
    return distance, se * max(1 - share**2, 0) ** 0.5, se * share


def _rows_to_settle(
    gap: Estimate, lasting: float, rows: int, level: float, strict: float
) -> int | None:
    distance, of_rows, of_runs = _noise(gap, level)
    shrinking = (of_rows**2 + (1 - lasting) * of_runs**2) ** 0.5
    return rows_needed(distance, shrinking, rows, strict, lasting**0.5 * of_runs)


def _runs_to_settle(
    gap: Estimate, two: Sequence[ModelResult], plan: Plan, strict: float
) -> int | None:
    distance, of_rows, of_runs = _noise(gap, plan.level)
    sizes = np.array([len(model.runs or [0]) for model in two])
    shares = np.array([model.metrics[plan.rank_by.name].se_runs or 0 for model in two]) ** 2
    # As many runs of each would give the same variance.
    return rows_needed(distance, of_runs, float(shares @ sizes / shares.sum()), strict, of_rows)


def _corners(x: Array, y: Array) -> Array:
    """Of points in ascending order, those on the upper convex hull."""
    out = np.empty(len(x), np.int64)
    return out[: level_loops.upper_hull(x.astype(np.float64), y.astype(np.float64), out)]


def _near_hull(x: Array, y: Array) -> Array:
    """Of a curve that never falls, the stretches that reach the hull of all the stretches' ends."""
    ends = np.append(np.arange(0, len(x) - 1, _STRETCH), len(x) - 1)
    rough = ends[_corners(x[ends], y[ends])]
    reach = y[ends[1:]] >= np.interp(x[ends[:-1]], x[rough], y[rough]) * (1 - 1e-12)
    return np.flatnonzero(np.append(True, reach.repeat(_STRETCH))[: len(x)])


def _owners(measured: Measured, names: Sequence[str]) -> dict[tuple[float, ...], list[str]]:
    """The corners (fp, tp) of these models' hulls, each with the models that have it."""
    positives, negatives = measured.groups[0].by_class.totals
    owners: dict[tuple[float, ...], list[str]] = {}
    for name in sorted(names):
        sample = measured.overall.holding(name)
        levels = sample.ranked(name).levels
        cuts = slice(levels.first_cut, None) if name in sample.scored else slice(1, 2)
        fp, tp = levels.fp[cuts], levels.tp[cuts]
        near = _near_hull(fp, tp)
        kept = near[_corners(fp[near], tp[near])]
        # Under a judge, each model has its own estimate of the classes' sizes.
        scales = negatives / levels.negatives, positives / levels.positives
        for point in np.column_stack([fp[kept], tp[kept]]) * scales:
            # Rounded, since each model adds up the same weights in its own order.
            owners.setdefault(tuple(float(f"{x:.12g}") for x in point), []).append(name)
    return owners


def _winners(owners: Mapping[tuple[float, ...], list[str]]) -> tuple[list[str], Array]:
    """Who is best as a line of equal cost gets flatter, and the slopes, in tp for each fp, that
    bound their ranges. Where models tie, as when flagging nothing is best, the neighbouring winner
    keeps the range."""
    fp, tp = np.transpose(sorted(owners))
    kept = _corners(fp, tp)
    slopes = np.array([np.inf, *np.maximum(np.diff(tp[kept]) / np.diff(fp[kept]), 0), 0])
    falling = slopes[:-1] > slopes[1:]
    tied = [owners[fp[corner], tp[corner]] for corner in kept[falling]]
    winners: list[str] = []
    starts = []
    for k, (names, steepest) in enumerate(zip(tied, slopes[:-1][falling], strict=True)):
        if not winners or winners[-1] not in names:
            winners.append(max(names, key=lambda name: [name in later for later in tied[k:]]))
            starts.append(steepest)
    return winners, np.array([*starts, 0.0])


def ranges_won(measured: Measured) -> dict[str, Any]:
    """The verdict's fields for who costs least where, among the feasible models."""
    plan, totals = measured.plan, measured.groups[0].by_class.totals
    names = [name for name, x in measured.policies.items() if x.acts and not x.reviews]
    if measured.task.per_class or measured.models.has_runs:
        return {}
    if plan.costs is None or len(names) < 2 or not totals.all():
        return {}
    winners, slopes = _winners(_owners(measured, names))

    def leads(bounds: Array) -> tuple[Lead, ...]:
        ranges = zip(winners, pairwise(bounds.tolist()), strict=True)
        return tuple(Lead(model=name, low=low, high=high) for name, (low, high) in ranges)

    # Equal costs lie on lines of slope (1 - prevalence) / prevalence * cost_fp / cost_fn.
    (positives, negatives), (cost_fp, cost_fn) = totals, plan.costs
    slopes *= negatives / positives
    odds = negatives / positives if plan.prevalence is None else 1 / plan.prevalence - 1
    won = {"best_by_cost_ratio": leads(odds / slopes)}
    if cost_fp and cost_fn:
        won["best_by_prevalence"] = leads(1 / (1 + slopes * cost_fn / cost_fp))
    return won
