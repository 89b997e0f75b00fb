"""Which model is best, in plain words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from cutline._decision.board import Part
from cutline._decision.dominance import Leads
from cutline._decision.hull import leads
from cutline._decision.outlook import expected_of_best
from cutline._decision.plan import Plan
from cutline._decision.results import Comparison, Estimate, ModelResult, Verdict
from cutline._decision.words import figure, interval, p_text, percent, rounded
from cutline._errors import joined
from cutline._inference.intervals import quantile

# F1 scores this close are "nearly the same", if precision and recall each differ by the second.
_SAME_F1, _OPPOSITE = 0.02, 0.05


def make_verdict(part: Part, plan: Plan) -> Verdict:
    """Rank the models, and say what a reader should know about the winner."""
    metric, models = plan.rank_by, part.models
    # Requirements exclude a model; a merely undefined objective leaves its ranking metrics good.
    values = {
        name: model.metrics[metric.name].value
        for name, model in models.items()
        if metric.name in model.metrics and (model._feasible or not plan.requirements)
    }
    ranked = [name for name, value in values.items() if not math.isnan(value)]
    ranked.sort(key=lambda name: -metric.sign * values[name])
    if not ranked:
        needs = joined(map(str, plan.requirements))
        reason = (
            f"none {'can guarantee' if plan.guarantee else 'meets'} {needs}"
            if needs and not values
            else f"{metric.name} is undefined"
        )
        text = f"No model is best: {reason}."
        return Verdict(metric=metric.name, best=None, contenders=(), text=text)
    best, *others = ranked
    pairs = {frozenset((each.a, each.b)): each for each in part.comparisons}
    gaps = {name: pairs[frozenset((best, name))].differences[metric.name] for name in others}
    rivals = [name for name, gap in gaps.items() if not (gap.p_adjusted or 0) < 1 - plan.level]
    tests = math.comb(len(ranked), 2)
    needed = [_rows_to_settle(gaps[name], part.sample.rows, plan.level, tests) for name in rivals]
    rows = None if None in needed else max(filter(None, needed), default=None)
    expected = expected_of_best(ranked, models, part.comparisons, plan)
    sentences = [_standing(ranked, rivals, gaps, models, plan)]
    if any(wants_bins(gaps[name]) for name in rivals):
        sentences.append("The bins add to that doubt, so use more of them.")
    elif rows is not None:
        sentences.append(f"If its lead is real, about {rows:,} rows would show it.")
    if figure(expected) != figure(values[best]):
        luck = "Allowing for the luck of winning, expect" if others else "Expect"
        sentences.append(f"{luck} {metric.name} {figure(expected)} on new rows.")
    sentences += _operating_point(models[best], plan)
    if others:
        sentences += filter(None, [curves_sentence(pairs[frozenset(ranked[:2])])])
    sentences += _f1_ties(models, ranked)[:2]
    return Verdict(
        metric=metric.name,
        best=best,
        contenders=(best, *rivals),
        expected=expected,
        rows_needed=rows,
        text=" ".join(sentences),
        **_ranges_won(part, plan),
    )


def _ranges_won(part: Part, plan: Plan) -> dict[str, Any]:
    """Equal costs lie on lines of slope (1 - prevalence) / prevalence * cost_fp / cost_fn."""
    if not part.hull:
        return {}
    (cost_fp, cost_fn), (negatives, positives) = plan.costs, part.sample.class_totals
    odds = negatives / positives if plan.prevalence is None else 1 / plan.prevalence - 1
    won = {"best_by_cost_ratio": leads(part.hull, lambda slope: odds / slope)}
    if cost_fp and cost_fn:
        won["best_by_prevalence"] = leads(
            part.hull, lambda slope: 1 / (1 + slope * cost_fn / cost_fp)
        )
    return won


def wants_bins(estimate: Estimate) -> bool:
    """Whether the bins, and not only the sampling, make its interval wide."""
    return (estimate.error_bound or 0) > estimate.se / 2


def rows_needed(distance: float, se: float, rows: int, level: float) -> int | None:
    """The rows in all at which this distance would be shown four times in five."""
    if not (distance > 1e-12 and 0 <= se < math.inf):
        return None
    z = quantile(level) + quantile(0.6)
    return rounded(max(rows * (z * se / distance) ** 2, rows + 1))


def _rows_to_settle(gap: Estimate, rows: int, level: float, tests: int) -> int | None:
    # With few errors the interval is wider than the standard error suggests, and it decides.
    bound = gap.error_bound or 0  # More rows do not shrink this part.
    se = max(gap.se, ((gap.high - gap.low) / 2 - bound) / quantile(level))
    return rows_needed(abs(gap.value) - bound, se, rows, 1 - (1 - level) / tests)


def _standing(
    ranked: Sequence[str],
    rivals: Sequence[str],
    gaps: Mapping[str, Estimate],
    models: Mapping[str, ModelResult],
    plan: Plan,
) -> str:
    best, metric = ranked[0], plan.rank_by.name
    own = models[best].metrics[metric]
    score = f"{metric} {figure(own.value)}"
    if not math.isnan(own.low):
        score += f" ({100 * plan.level:g}% interval {interval(own)})"
    if len(models) == 1:
        return f"{best} has {score}."
    if len(ranked) == 1:
        return f"{best} is best, as the only model that qualifies, with {score}."
    if tied := [name for name in rivals if gaps[name].value == 0]:
        rest = [name for name in rivals if name not in tied]
        also = f" The data cannot rule out {joined(rest)} either." if rest else ""
        return f"{joined([best, *tied])} tie at {score}.{also}"
    second, gap = ranked[1], gaps[ranked[1]]
    name = "adjusted p" if len(models) > 2 else "p"
    p = "" if math.isnan(gap.p_adjusted or 0) else f" ({name} {p_text(gap.p_adjusted or 0)})"
    lead = f"It leads {second} by {figure(abs(gap.value))}{p}."
    if rivals:
        doubt = f"but the data cannot rule out {joined(rivals)}"
        return f"{best} looks best, with {score}, {doubt}. {lead}"
    return f"{best} is best, with {score}. {lead}"


def _operating_point(model: ModelResult, plan: Plan) -> list[str]:
    threshold, needs = model.threshold, joined(map(str, plan.requirements))
    if threshold is None or model._balance is None:
        return []
    sentences = []
    if threshold.source == "chosen":
        expected = threshold.expected or dict[str, float]()
        named = ["precision", "recall", *(each.metric.name for each in plan.requirements)]
        gives = joined(f"{n} {figure(expected[n])}" for n in dict.fromkeys(named) if n in expected)
        most = "best" if plan.objective.sign > 0 else "least"
        how = f"the {most} {plan.objective.name}{needs and f' with {needs}'}"
        sentences.append(
            f"Use threshold {threshold.value!r} ({how}){gives and f', and expect {gives}'}."
        )
        if model.counts is not None and not (model.counts.fn or model.counts.tn):
            sentences.append("It flags every row.")
    elif threshold.value is not None:
        precision, recall, _ = map(figure, model._balance)
        sentences.append(
            f"At threshold {threshold.value!r}, precision is {precision} and recall {recall}."
        )
    if threshold.guaranteed is not None:
        limit = (
            "" if threshold.guaranteed == "exact" else ", asymptotically (for weights or clusters)"
        )
        sentences.append(
            f"On future data, {needs} is guaranteed with {percent(plan.level)} confidence{limit}."
        )
    elif threshold.source == "chosen":
        sentences.append("These rows chose that threshold, so confirm it on new rows.")
    return sentences


def curves_sentence(comparison: Comparison) -> str | None:
    """How two ROC curves lie in these rows, and how much of that is beyond noise."""
    a, b, shown = comparison.a, comparison.b, comparison.dominance_shown
    if comparison.crossings is None:
        return None
    if comparison.dominance == "equal":
        return f"The ROC curves of {a} and {b} are the same."
    if comparison.dominance != "cross":
        outer, inner = (a, b) if comparison.dominance == "a" else (b, a)
        sure = "beyond noise" if shown == comparison.dominance else "though that could be noise"
        return f"The ROC curve of {outer} encloses that of {inner}, {sure}."
    lead, times = Leads(comparison._first_lead, comparison.crossings), len(comparison.crossings)
    often = {1: "once", 2: "twice"}.get(times, f"{times:,} times")
    start = f"The ROC curves of {a} and {b} cross {often}"
    area = ""
    if (auc := comparison.differences.get("roc_auc")) is not None and auc.value:
        area = f" By area, {a if auc.value > 0 else b} is ahead."
    if shown in ("a", "b"):
        outer, inner, side = (a, b, -1) if shown == "a" else (b, a, 1)
        return (
            f"{start}. Where {inner} leads, at false-positive rates "
            f"{_ranges(lead.stretches(side))}, it could be noise; {outer}'s lead is not.{area}"
        )
    return (
        f"{start}, {'beyond noise' if shown == 'cross' else 'which could be noise'}: {a} leads at "
        f"false-positive rates {_ranges(lead.stretches(1))}, and {b} at "
        f"{_ranges(lead.stretches(-1))}.{area}"
    )


def _ranges(stretches: list[tuple[float, float]]) -> str:
    widest = sorted(sorted(stretches, key=lambda ends: ends[0] - ends[1])[:2])
    words = [" to ".join(dict.fromkeys(f"{end:.3g}" for end in ends)) for ends in widest]
    rest = len(stretches) - len(widest)
    return " and ".join(words) + (f" (plus {rest:,} narrower)" if rest else "")


def _f1_ties(models: Mapping[str, ModelResult], ranked: Sequence[str]) -> list[str]:
    balances = [(name, balance) for name in ranked if (balance := models[name]._balance)]
    return [
        f"F1 cannot choose between {a} and {b} ({figure(fa)} and {figure(fb)}): {a} has the "
        f"better precision ({figure(pa)} against {figure(pb)}) and {b} the better recall "
        f"({figure(rb)} against {figure(ra)}). Decide which error costs more."
        for a, (pa, ra, fa) in balances
        for b, (pb, rb, fb) in balances
        if abs(fa - fb) <= _SAME_F1 and min(pa - pb, rb - ra) >= _OPPOSITE
    ]
