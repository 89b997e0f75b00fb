"""The verdict, in three or four plain sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._analysis.reported import OperatingPoint
from cutline._analysis.verdict import Standing
from cutline._errors import joined, listing
from cutline._inference.estimate import Estimate
from cutline._policy.plan import Plan
from cutline._policy.power import wants_bins
from cutline._report.clinical import calibration_sentences
from cutline._report.crossings import notable_crossing
from cutline._report.decisions import band_clause, checks_sentence
from cutline._report.picks import class_metric, weakest_first
from cutline._report.words import averaged, figure, interval, p_text, percent, shown, some_names

_SENTENCES = 4
# F1 scores this close are "nearly the same", if precision and recall each differ by the second.
_SAME_F1, _OPPOSITE = 0.02, 0.05
_MOST_TIED = 100


def verdict_sentences(findings: Evaluation, standing: Standing) -> tuple[list[str], list[str]]:
    """Which model, at what threshold, what to expect and how sure; and what there is no room
    for."""
    verdict, plan = findings.verdict, findings.plan
    if verdict.best is None or verdict.expected is None:
        if standing.qualified or not plan.limits:
            return [f"No model is best: {verdict.metric} is undefined."], []
        verb = "can guarantee" if plan.guarantee else "meets"
        return [f"No model is best: none {verb} {joined(map(str, plan.limits))}."], []
    best = findings.models[verdict.best]
    how, expect = _threshold(findings, best), _expectation(findings, best)
    sure, extras = _how_sure(findings, standing), list(filter(None, _extras(findings, standing)))
    middle = list(filter(None, [how, expect]))
    if len(middle) + len(sure) + len(extras) >= _SENTENCES and len(middle) == 2:
        middle = [f"{how}; {expect}"]
    middle = [f"{each[0].upper()}{each[1:]}." for each in middle]
    sentences = [_which(findings, standing), *middle, *sure, *extras]
    return sentences[:_SENTENCES], sentences[_SENTENCES:]


def best_estimate(findings: Evaluation) -> Estimate:
    """The best model's deciding metric, with the interval that allows for having picked it."""
    verdict = findings.verdict
    assert verdict.best is not None
    assert verdict.interval is not None
    own = findings.models[verdict.best].metrics[verdict.metric]
    return replace(own, low=verdict.interval[0], high=verdict.interval[1])


def _which(findings: Evaluation, standing: Standing) -> str:
    (best, *others), metric, own = standing.ranked, findings.verdict.metric, best_estimate(findings)
    score = f"{averaged(metric, findings.macro)} {figure(own.value)}"
    if not math.isnan(own.low):
        score += f" ({100 * findings.level:g}% interval {interval(own)})"
    if runs := findings.models[best].runs:
        score += f", the mean of {len(runs)} runs" * (len(runs) > 1)
    if len(findings.models) == 1:
        return f"{best} has {score}."
    if not others:
        why = "qualifies" if findings.plan.limits else f"has a {metric}"
        return f"{best} is best, as the only model that {why}, with {score}."
    if standing.trade_offs:
        return f"{best} comes first, with {score}, but it is not better in every way."
    if tied := [
        name for name in findings.verdict.contenders[1:] if standing.leads[name].value == 0
    ]:
        return f"{some_names([best, *tied])} tie at {score}."
    return f"{best} {'looks' if len(findings.verdict.contenders) > 1 else 'is'} best, with {score}."


def _rule(plan: Plan) -> str:
    assert plan.objective is not None
    needs = joined(map(str, plan.requirements))
    most = "best" if plan.objective.sign > 0 else "least"
    return f"the {most} {plan.objective.name}{needs and f' with {needs}'}"


def _threshold(findings: Evaluation, model: ModelResult) -> str:
    plan, cut = findings.plan, model.threshold
    if model.review is not None:
        return band_clause(model)
    if model.thresholds:
        lacking = [label for label, each in model.thresholds.items() if each.source == "infeasible"]
        chosen = any(each.source == "chosen" for each in model.thresholds.values())
        clauses = [f"each label has its own threshold ({_rule(plan)})"] if chosen else []
        if lacking and (needs := joined(map(str, plan.requirements))):
            clauses.append(
                f"it cannot {'guarantee' if plan.guarantee else 'meet'} {needs} for "
                f"{listing(lacking)}"
            )
        return ", but ".join(clauses)
    if cut is None or not (cut.value is not None or cut.runs):
        return ""
    which = "each run's own threshold" if cut.runs else f"threshold {cut.value!r}"
    lower = ", flagging scores at or below it" * (cut.side == "<=")
    if cut.source != "chosen":
        point, names = findings.points.get(findings.verdict.best or ""), _usual(plan)
        if point is None:
            return ""
        values = (
            (point.recall, point.specificity) if plan.preset else (point.precision, point.recall)
        )
        return (
            f"at {which}{lower}, {names[0]} is {figure(values[0])} and {names[1]} "
            f"{figure(values[1])}"
        )
    every = ""
    if (c := model.counts) is not None and c.fn + c.tn <= (c.tp + c.fp) / 100:
        every = f", which flags {'nearly ' * (c.fn + c.tn > 0)}every row"
    return f"use {which} ({_rule(plan)}){lower}{every}"


def _usual(plan: Plan) -> tuple[str, str]:
    return ("sensitivity", "specificity") if plan.preset else ("precision", "recall")


def _expectation(findings: Evaluation, model: ModelResult) -> str:
    verdict, plan, cuts = (
        findings.verdict,
        findings.plan,
        [model.threshold, *(model.thresholds or {}).values()],
    )
    expected = dict((model.threshold and model.threshold.expected) or ())
    names = [*_usual(plan) * (plan.band is None), *(each.metric.name for each in plan.limits)]
    figures = {name: figure(expected[name]) for name in names if name in expected}
    if figure(verdict.expected or 0) != figure(model.metrics[verdict.metric].value):
        figures[averaged(verdict.metric, findings.macro)] = figure(verdict.expected or 0)
    text = joined(f"{name} {x}" for name, x in figures.items())
    kinds = [each.guaranteed for each in cuts if each is not None and each.guaranteed]
    if not kinds and model.threshold is not None and model.threshold.source == "chosen":
        return f"{text and f'expect {text}, but '}confirm it on new rows"
    text = text and f"on new rows, expect {text}"
    if not kinds:
        return text
    scope = " for these runs" * bool(model.runs)
    if model.thresholds:
        scope = f" for all the {'other ' * (len(kinds) < len(model.thresholds))}labels at once"
    limit = "" if kinds[0] == "exact" else ", asymptotically (for weights or clusters)"
    sure = (
        f"{joined(map(str, plan.limits))} guaranteed{scope} with {percent(plan.level)} "
        f"confidence{limit}"
    )
    return f"{text}, with {sure}" if text else f"on new rows, it has {sure}"


def _how_sure(findings: Evaluation, standing: Standing) -> list[str]:
    verdict, (best, *others) = findings.verdict, standing.ranked
    if not others:
        return []
    if standing.trade_offs:
        return [_trade_off(findings, standing)]
    second, gap, rivals = others[0], standing.leads[others[0]], verdict.contenders[1:]
    if gap.value == 0:
        rest = [name for name in rivals if standing.leads[name].value != 0]
        return [f"The data cannot rule out {some_names(rest)} either."] if rest else []
    name = "adjusted p" if len(findings.models) > 2 else "p"
    p = "" if math.isnan(gap.p_adjusted or 0) else f" ({name} {p_text(gap.p_adjusted or 0)})"
    lead = f"{best} leads {second} by {figure(abs(gap.value))}{p}"
    first, runner_up = (findings.models[n].metrics[verdict.metric].value for n in (best, second))
    if findings.plan.rank_by.merit(runner_up) > findings.plan.rank_by.merit(first):
        lead = f"{second} does better on these rows, but only as they chose its thresholds"
    if not rivals:
        return [f"{lead}, which is more than chance."]
    more = [
        f"{n:,} {what}"
        for n, what in ((standing.runs_needed, "runs of each"), (verdict.rows_needed, "rows"))
        if n
    ]
    settle = f", and about {' or '.join(more)} would show such a lead" if more else ""
    if gap.se_runs is not None and not more:
        settle = ", and to show such a lead would take both more runs and more rows"
    if any(wants_bins(standing.leads[name]) for name in rivals):
        settle = ", and the bins add to that doubt, so use more of them"
    return [f"The data cannot rule out {some_names(rivals)}: {lead}{settle}."]


def _trade_off(findings: Evaluation, standing: Standing) -> str:
    """A contender is clearly better than the best in one of the metrics that go together."""
    best, (rival, metric) = standing.ranked[0], next(iter(standing.trade_offs.items()))

    def lead(name: str, first: str, second: str) -> str:
        values = (figure(findings.models[each].metrics[name].value) for each in (first, second))
        p = p_text(standing.against_best[rival].differences[name].p_adjusted)
        return f"{first} has the higher {name} ({' against '.join(values)}, p {p})"

    others = (each.name for each in findings.plan.together if each.name != metric.name)
    own = lead(next(others, findings.verdict.metric), best, rival)
    return f"Choose by which error matters more: {own}, while {lead(metric.name, rival, best)}."


def _extras(findings: Evaluation, standing: Standing) -> Iterator[str | None]:
    """The most telling first."""
    best, *others = standing.ranked
    yield checks_sentence(findings)
    if faults := list(calibration_sentences(findings)):
        yield "; ".join(each.removesuffix(".") for each in faults[:3]) + "."
        yield from faults[3:]
    yield _runs_or_rows(
        standing.leads[others[0]] if others else best_estimate(findings), bool(others)
    )
    if findings.task == "multilabel" and (classes := findings.models[best].classes):
        weakest, metric = weakest_first(findings, classes)[0], class_metric(findings, classes)
        if metric in classes[weakest]:
            yield (
                f"Its weakest label is {weakest}, with {metric} {shown(classes[weakest][metric])}."
            )
    yield notable_crossing(findings, standing.against_best[others[0]]) if others else None
    yield from () if findings.plan.preset else _f1_ties(findings.points, standing.ranked)[:2]


def _runs_or_rows(estimate: Estimate, lead: bool) -> str | None:
    """Where the doubt comes from: in the lead over the second model, or else in the one value."""
    if estimate.se_runs is None or not estimate.se > 0:
        return None
    share = (estimate.se_runs / estimate.se) ** 2
    advice = "" if lead else f", so more {'runs' if share > 0.5 else 'rows'} would narrow it most"
    return (
        f"Of the variance of that {'lead' if lead else 'mean'}, {share:.0%} is scatter between the "
        f"runs, and {1 - share:.0%} comes from the rows that they share{advice}."
    )


def _f1_ties(points: Mapping[str, OperatingPoint], ranked: Sequence[str]) -> list[str]:
    known = [(name, points[name]) for name in ranked[:_MOST_TIED] if name in points]
    return [
        f"F1 cannot choose between {a} and {b} ({figure(fa)} and {figure(fb)}): {a} has the "
        f"better precision ({figure(pa)} against {figure(pb)}) and {b} the better recall "
        f"({figure(rb)} against {figure(ra)}), so decide which error costs more."
        for a, (pa, ra, fa, *_) in known
        for b, (pb, rb, fb, *_) in known
        if len(known) <= 3 or ranked[0] in (a, b)
        if abs(fa - fb) <= _SAME_F1 and min(pa - pb, rb - ra) >= _OPPOSITE
    ]
