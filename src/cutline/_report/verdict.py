"""The verdict, in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from cutline._decision.assess import Evaluation
from cutline._decision.plan import Plan
from cutline._decision.power import wants_bins
from cutline._decision.reported import OperatingPoint
from cutline._decision.verdict import Standing
from cutline._errors import joined, listing
from cutline._report.clinical import calibration_sentences
from cutline._report.decisions import band_sentence, checks_sentence
from cutline._report.rows import class_metric, weakest_first
from cutline._report.words import averaged, figure, interval, p_text, percent, shown, some_names
from cutline._results.records import Comparison, Estimate, ModelResult, Threshold
from cutline._types import Label

# F1 scores this close are "nearly the same", if precision and recall each differ by the second.
_SAME_F1, _OPPOSITE = 0.02, 0.05
_MOST_TIED = 100


def verdict_text(findings: Evaluation, standing: Standing, plan: Plan) -> str:
    """What a reader should know about the winner."""
    verdict, ranked, metric = findings.verdict, standing.ranked, findings.verdict.metric
    if verdict.best is None or verdict.expected is None:
        if standing.qualified or not plan.limits:
            return f"No model is best: {metric} is undefined."
        needs = joined(map(str, plan.limits))
        return f"No model is best: none {'can guarantee' if plan.guarantee else 'meets'} {needs}."
    best, rivals = findings.models[verdict.best], verdict.contenders[1:]
    gaps = standing.leads
    sentences = [_trade_off(findings, standing) or _standing(ranked, gaps, findings)]
    sentences += checks_sentence(findings)
    sentences += islice(calibration_sentences(findings), 3)
    sentences += _runs_or_rows(findings, standing, next(iter(gaps.values()), None))
    if any(wants_bins(gaps[name]) for name in rivals):
        sentences.append("The bins add to that doubt, so use more of them.")
    elif verdict.rows_needed is not None:
        sentences.append(
            f"So would about {verdict.rows_needed:,} rows."
            if standing.runs_needed
            else f"If its lead is real, about {verdict.rows_needed:,} rows would show it."
        )
    if figure(verdict.expected) != figure(best.metrics[metric].value):
        luck = "Allowing for the luck of winning, expect" if gaps else "Expect"
        sentences.append(
            f"{luck} {averaged(metric, findings.macro)} {figure(verdict.expected)} on new rows."
        )
    sentences += _operating_point(best, findings.points.get(verdict.best), plan)
    if findings.task == "multilabel":
        sentences += _each_label(findings, best, plan)
    if gaps:
        sentences += filter(None, [curves_sentence(findings, standing.against_best[ranked[1]])])
    return " ".join(sentences + ([] if plan.preset else _f1_ties(findings.points, ranked)[:2]))


def best_estimate(findings: Evaluation) -> Estimate:
    """The best model's deciding metric, with the interval that allows for having picked it."""
    verdict = findings.verdict
    assert verdict.best is not None
    assert verdict.interval is not None
    own = findings.models[verdict.best].metrics[verdict.metric]
    return replace(own, low=verdict.interval[0], high=verdict.interval[1])


def _runs_or_rows(findings: Evaluation, standing: Standing, gap: Estimate | None) -> list[str]:
    """Where the doubt comes from: in the lead over the second model, or else in the one value."""
    verdict = findings.verdict
    assert verdict.best is not None
    estimate = gap or findings.models[verdict.best].metrics[verdict.metric]
    if estimate.se_runs is None or not estimate.se > 0:
        return []
    share = (estimate.se_runs / estimate.se) ** 2
    sentences = [
        f"Of the variance of {'that lead' if gap else 'that mean'}, {share:.0%} is scatter between "
        f"the runs, and {1 - share:.0%} comes from the rows that they share."
    ]
    if len(verdict.contenders) > 1 and standing.runs_needed is not None:
        sentences.append(
            f"If it is real, about {standing.runs_needed:,} runs of each would show it."
        )
    elif len(verdict.contenders) > 1 and verdict.rows_needed is None:
        sentences.append("To show such a lead would take both more runs and more rows.")
    elif gap is None:
        sentences.append(f"More {'runs' if share > 0.5 else 'rows'} would narrow it most.")
    return sentences


def _each_label(findings: Evaluation, model: ModelResult, plan: Plan) -> list[str]:
    thresholds, classes = model.thresholds or dict[Label, Threshold](), model.classes
    assert classes is not None
    sentences, needs = [], joined(map(str, plan.requirements))
    lacking = [label for label, each in thresholds.items() if each.source == "infeasible"]
    if plan.objective is not None and any(each.source == "chosen" for each in thresholds.values()):
        sentences.append(f"Each label has its own threshold ({_rule(plan)}).")
    if lacking and needs:
        verb = "guarantee" if plan.guarantee else "meet"
        sentences.append(f"It cannot {verb} {needs} for {listing(lacking)}.")
    if kind := next(filter(None, (each.guaranteed for each in thresholds.values())), None):
        sentences.append(
            _guarantee(kind, plan, f" for all the {'other ' * bool(lacking)}labels at once")
        )
    weakest, metric = weakest_first(findings, classes)[0], class_metric(findings, classes)
    if metric in classes[weakest]:
        found = shown(classes[weakest][metric])
        sentences.append(f"Its weakest label is {weakest}, with {metric} {found}.")
    return sentences


def _rule(plan: Plan) -> str:
    assert plan.objective is not None
    needs = joined(map(str, plan.requirements))
    most = "best" if plan.objective.sign > 0 else "least"
    return f"the {most} {plan.objective.name}{needs and f' with {needs}'}"


def _guarantee(kind: str, plan: Plan, scope: str = "") -> str:
    limit = "" if kind == "exact" else ", asymptotically (for weights or clusters)"
    return (
        f"On future data, {joined(map(str, plan.limits))} is guaranteed{scope} with "
        f"{percent(plan.level)} confidence{limit}."
    )


def _trade_off(findings: Evaluation, standing: Standing) -> str | None:
    """Where a contender is clearly better than the best in one of the metrics that go together."""
    if not standing.trade_offs:
        return None
    best, (rival, metric) = standing.ranked[0], next(iter(standing.trade_offs.items()))

    def lead(name: str, first: str, second: str) -> str:
        values = (figure(findings.models[each].metrics[name].value) for each in (first, second))
        p = p_text(standing.against_best[rival].differences[name].p_adjusted)
        return f"the higher {name} ({' against '.join(values)}, p {p})"

    deciding = findings.verdict.metric
    own = next((each.name for each in findings.plan.together if each.name != metric.name), deciding)
    return (
        f"Neither {best} nor {rival} is better in every way: {best} has {lead(own, best, rival)}, "
        f"and {rival} {lead(metric.name, rival, best)}. By {deciding}, {best} comes first, with "
        f"{shown(best_estimate(findings))}, but the choice depends on which error matters more."
    )


def _standing(ranked: Sequence[str], gaps: Mapping[str, Estimate], findings: Evaluation) -> str:
    best, metric = ranked[0], findings.verdict.metric
    models, rivals = findings.models, findings.verdict.contenders[1:]
    own = best_estimate(findings)
    score = f"{averaged(metric, findings.macro)} {figure(own.value)}"
    if not math.isnan(own.low):
        score += f" ({100 * findings.level:g}% interval {interval(own)})"
    if runs := models[best].runs:
        score += f", the mean of {len(runs)} runs" * (len(runs) > 1)
    if len(models) == 1:
        return f"{best} has {score}."
    if len(ranked) == 1:
        return f"{best} is best, as the only model that qualifies, with {score}."
    if tied := [name for name in rivals if gaps[name].value == 0]:
        rest = [name for name in rivals if name not in tied]
        also = f" The data cannot rule out {some_names(rest)} either." if rest else ""
        return f"{some_names([best, *tied])} tie at {score}.{also}"
    second, gap = ranked[1], gaps[ranked[1]]
    name = "adjusted p" if len(models) > 2 else "p"
    p = "" if math.isnan(gap.p_adjusted or 0) else f" ({name} {p_text(gap.p_adjusted or 0)})"
    lead = f"It leads {second} by {figure(abs(gap.value))}{p}."
    merit = findings.plan.rank_by.merit
    if merit(models[second].metrics[metric].value) > merit(own.value):
        lead = f"{second} does better on these rows, but only as they chose its thresholds."
    if rivals:
        doubt = f"but the data cannot rule out {some_names(rivals)}"
        return f"{best} looks best, with {score}, {doubt}. {lead}"
    return f"{best} is best, with {score}. {lead}"


def _operating_point(model: ModelResult, point: OperatingPoint | None, plan: Plan) -> list[str]:
    if (threshold := model.threshold) is None or plan.objective is None:
        return []
    sentences = []
    if model.review is not None:
        return [band_sentence(model, plan)] + [
            _guarantee(kind, plan) for kind in filter(None, [threshold.guaranteed])
        ]
    if threshold.source == "chosen":
        expected = threshold.expected or dict[str, float]()
        usual = ["sensitivity", "specificity"] if plan.preset else ["precision", "recall"]
        named = [*usual, *(each.metric.name for each in plan.requirements)]
        gives = joined(f"{n} {figure(expected[n])}" for n in dict.fromkeys(named) if n in expected)
        which = "each run's own threshold" if threshold.runs else f"threshold {threshold.value!r}"
        sentences.append(f"Use {which} ({_rule(plan)}){gives and f', and expect {gives}'}.")
        if (c := model.counts) is not None and c.fn + c.tn <= (c.tp + c.fp) / 100:
            sentences.append(f"It flags {'nearly ' * (c.fn + c.tn > 0)}every row.")
    elif threshold.value is not None and point is not None:
        gives = f"precision is {figure(point.precision)} and recall {figure(point.recall)}"
        if plan.preset:
            gives = (
                f"sensitivity is {figure(point.recall)} and specificity {figure(point.specificity)}"
            )
        sentences.append(f"At threshold {threshold.value!r}, {gives}.")
    if threshold.side == "<=":
        sentences.insert(1, "Rows at or below it are flagged.")
    if threshold.guaranteed is not None:
        sentences.append(
            _guarantee(threshold.guaranteed, plan, " for these runs" * bool(model.runs))
        )
    elif threshold.source == "chosen":
        sentences.append("These rows chose that threshold, so confirm it on new rows.")
    return sentences


def curves_sentence(findings: Evaluation, comparison: Comparison) -> str | None:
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
    lead, times = findings.dominance[a, b], len(comparison.crossings)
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


def _f1_ties(points: Mapping[str, OperatingPoint], ranked: Sequence[str]) -> list[str]:
    known = [(name, points[name]) for name in ranked[:_MOST_TIED] if name in points]
    return [
        f"F1 cannot choose between {a} and {b} ({figure(fa)} and {figure(fb)}): {a} has the "
        f"better precision ({figure(pa)} against {figure(pb)}) and {b} the better recall "
        f"({figure(rb)} against {figure(ra)}). Decide which error costs more."
        for a, (pa, ra, fa, *_) in known
        for b, (pb, rb, fb, *_) in known
        if abs(fa - fb) <= _SAME_F1 and min(pa - pb, rb - ra) >= _OPPOSITE
    ]
