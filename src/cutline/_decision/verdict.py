"""Which model is best, in plain words."""

import math
from collections.abc import Mapping, Sequence

from cutline._decision.dominance import Leads
from cutline._decision.plan import Plan
from cutline._decision.results import Comparison, ModelResult, Verdict
from cutline._errors import joined

# F1 scores this close are "nearly the same", if precision and recall each differ by the second.
_SAME_F1, _OPPOSITE = 0.02, 0.05


def figure(value: float) -> str:
    """A measured number for reading: three decimals, or more where three would mislead."""
    if math.isnan(value):
        return "undefined"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.6g}" if 0.9995 <= value < 1 else f"{value:,.3f}"


def make_verdict(
    models: Mapping[str, ModelResult], comparisons: Sequence[Comparison], plan: Plan
) -> Verdict:
    """Rank the models, and say what a reader should know about the winner."""
    metric = plan.rank_by
    # Requirements exclude a model; a merely undefined objective leaves its ranking metrics good.
    values = {
        name: model.metrics[metric.name].value
        for name, model in models.items()
        if metric.name in model.metrics and (model._feasible or not plan.requirements)
    }
    ranked = [name for name, value in values.items() if not math.isnan(value)]
    ranked.sort(key=lambda name: -metric.sign * values[name])
    needs = joined(map(str, plan.requirements))
    if not ranked:
        reason = f"none meets {needs}" if needs and not values else f"{metric.name} is undefined"
        return Verdict(metric=metric.name, best=None, text=f"No model is best: {reason}.")
    best = ranked[0]
    score = f"{metric.name} {figure(values[best])}"
    if len(models) == 1:
        sentences = [f"{best} has {score}."]
    elif len(ranked) == 1:
        sentences = [f"{best} is best, as the only model that qualifies, with {score}."]
    elif values[ranked[1]] == values[best]:
        sentences = [f"{joined(n for n in ranked if values[n] == values[best])} tie at {score}."]
    else:
        runner_up = f"{figure(values[ranked[1]])} for {ranked[1]}"
        sentences = [f"{best} is best, with {score} against {runner_up}."]
    sentences += _operating_point(models[best], plan)
    for comparison in comparisons:
        if {comparison.a, comparison.b} == set(ranked[:2]):
            sentences += filter(None, [curves_sentence(comparison)])
    sentences += _f1_ties(models, ranked)[:2]
    return Verdict(metric=metric.name, best=best, text=" ".join(sentences))


def _operating_point(model: ModelResult, plan: Plan) -> list[str]:
    if model.threshold is None or model.threshold.value is None or model._balance is None:
        return []
    how = ""
    if model.threshold.source == "chosen":
        subject = f" with {joined(map(str, plan.requirements))}" if plan.requirements else ""
        how = f" (the best {plan.objective.name}{subject})"
    precision, recall, _ = map(figure, model._balance)
    where = f"At threshold {model.threshold.value!r}{how}"
    return [f"{where}, precision is {precision} and recall {recall}."]


def curves_sentence(comparison: Comparison) -> str | None:
    """How two observed ROC curves lie."""
    a, b = comparison.a, comparison.b
    if comparison.crossings is None:
        return None
    if comparison.dominance == "equal":
        return f"The ROC curves of {a} and {b} are the same."
    if comparison.dominance != "cross":
        outer, inner = (a, b) if comparison.dominance == "a" else (b, a)
        return f"The ROC curve of {outer} encloses that of {inner}."
    leads, times = Leads(comparison._first_lead, comparison.crossings), len(comparison.crossings)
    often = {1: "once", 2: "twice"}.get(times, f"{times:,} times")
    area = ""
    if (auc := comparison.differences.get("roc_auc")) is not None and auc.value:
        area = f" By area, {a if auc.value > 0 else b} is ahead."
    return (
        f"The ROC curves of {a} and {b} cross {often}: {a} leads at false-positive rates "
        f"{_ranges(leads.stretches(1))}, and {b} at {_ranges(leads.stretches(-1))}.{area}"
    )


def _ranges(stretches: list[tuple[float, float]]) -> str:
    widest = sorted(sorted(stretches, key=lambda ends: ends[0] - ends[1])[:2])
    words = [f"{low:.3g} to {high:.3g}" for low, high in widest]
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
