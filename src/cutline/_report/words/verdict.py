"""The verdict, in three or four plain sentences."""

import math
from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings import models
from cutline._analysis.records import Finding, ModelResult, Review
from cutline._analysis.verdict import Standing
from cutline._data.slicing import from_period
from cutline._errors import joined, listing, option
from cutline._inference.distributions import rounded_up
from cutline._inference.estimates import wants_bins
from cutline._policy.plan import Plan
from cutline._report.words import figure, interval, p_text, percent, some_names
from cutline._report.words.checks import confirmation_sentence
from cutline._report.words.findings import sentence, sentences
from cutline._report.words.spelling import averaged, updated

_SENTENCES, _WHEN_CONFIRMING = 4, 6


def verdict_sentences(result: Evaluation, standing: Standing) -> tuple[list[str], list[str]]:
    """Which model, at what threshold, what to expect and how sure; and what has no room."""
    verdict, plan = result.verdict, result.plan
    if verdict.best is None or verdict.expected is None:
        if standing.qualified or not plan.limits:
            return [f"No model is best: {verdict.metric} is undefined."], []
        verb = "can guarantee" if plan.guarantee else "meets"
        return [f"No model is best: none {verb} {joined(map(str, plan.limits))}."], []
    best = result.models[verdict.best]
    clauses = list(filter(None, [_threshold(result, best), _expectation(result, best)]))
    rest = list(filter(None, [_how_sure(result, standing), *_extras(result, standing)]))
    if clauses and len(clauses) + len(rest) >= _SENTENCES:
        clauses = ["; ".join(clauses)]
    middle = [f"{clause[0].upper()}{clause[1:]}." for clause in clauses]
    texts = [_which(result, standing), *middle, *rest]
    most = _WHEN_CONFIRMING if plan.confirming else _SENTENCES
    return [*texts[:most], *filter(None, [_since(result)])], texts[most:]


def _which(result: Evaluation, standing: Standing) -> str:
    best, *others = standing.ranked
    metric, estimate = result.verdict.metric, result.best_estimate
    score = f"{averaged(result, metric)} {figure(estimate.value)}"
    if not math.isnan(estimate.low):
        score += f" ({100 * result.level:g}% interval {interval(estimate)})"
    if (runs := len(result.entrants[best])) > 1:
        score += f", the mean of {runs} runs"
    name = updated(result, best)
    if len(result.models) == 1:
        return f"{name} has {score}."
    if not others:
        why = "qualifies" if result.plan.limits else f"has a {metric}"
        if any(x.source == "infeasible" for x in (result.models[best].thresholds or {}).values()):
            why = "meets what is required for so many labels"
        return f"{name} is best, as the only model that {why}, with {score}."
    if standing.trade_offs:
        return f"{name} comes first, with {score}, but it is not better in every way."
    rivals = result.verdict.contenders[1:]
    if tied := [name for name in rivals if standing.leads[name].value == 0]:
        return f"{some_names([best, *tied])} tie at {score}."
    return f"{name} {'looks' if rivals else 'is'} best, with {score}."


def _rule(plan: Plan) -> str:
    assert plan.objective is not None
    rule = f"the {'best' if plan.objective.sign > 0 else 'least'} {plan.objective.name}"
    return f"{rule} with {joined(map(str, plan.requirements))}" if plan.requirements else rule


def _threshold(result: Evaluation, model: ModelResult) -> str:
    plan, threshold = result.plan, model.threshold
    lower = threshold is not None and threshold.side == "<="
    if model._band is not None:
        scores = "updated probabilities" if model.calibration else "scores"
        return _band(model._band, scores, lower, chosen=bool(plan.band and plan.band.rule_in))
    if model.thresholds:
        sources = {label: threshold.source for label, threshold in model.thresholds.items()}
        lacking = [label for label, source in sources.items() if source == "infeasible"]
        clauses = []
        if "chosen" in sources.values():
            clauses.append(f"each label has its own threshold ({_rule(plan)})")
        needs = joined(map(str, plan.requirements))
        if any(requirement.label is not None for requirement in plan.requirements):
            needs = "what is required"
        if needs and (given := [label for label, source in sources.items() if source == "given"]):
            clauses.append(f"the threshold given for {listing(given)} was not chosen for {needs}")
        if lacking and needs:
            verb = "guarantee" if plan.guarantee else "meet"
            clauses.append(f"it cannot {verb} {needs} for {listing(lacking)}")
        return ", but ".join([*clauses[:1], *filter(None, [", and ".join(clauses[1:])])])
    if threshold is None or (threshold.value is None and not threshold.runs):
        return ""
    which = "each run's own threshold" if threshold.runs else f"threshold {threshold._text}"
    if plan.abstaining:
        low = "each run's own" if threshold.runs else threshold._text
        what = "an updated" if model.calibration else "a"
        if not (share := model.metrics["reviewed"].value):
            return f"answer from {what} confidence of {low} on, which every row here has"
        return f"answer from {what} confidence of {low} on, and review the other {percent(share)}"
    side = ", flagging scores at or below it" if lower else ""
    which += " on the updated probabilities" if model.calibration else ""
    if threshold.source == "chosen":
        counts = model.counts
        if counts is not None and (left := counts.fn + counts.tn) <= (counts.tp + counts.fp) / 100:
            side += ", which flags nearly every row" if left else ", which flags every row"
        return f"use {which} ({_rule(plan)}){side}"
    if (point := result.points.get(result.leader)) is None:
        return ""
    first, second = (point.recall, point.specificity) if plan.preset else point[:2]
    names = _usual(plan)
    return f"at {which}{side}, {names[0]} is {figure(first)} and {names[1]} {figure(second)}"


def _band(review: Review, scores: str, lower: bool, chosen: bool) -> str:
    low, high = review._texts
    if review.low == review.high:
        why = "one threshold meets both requirements" if chosen else "the two ends are one"
        side = "below" if lower else "above"
        return f"{why}, so no row needs review: flag {scores} at or {side} {low}"
    ruled_out = f"over {high}" if lower else f"under {low}"
    ruled_in = f"up to {low}" if lower else f"from {high} on"
    rest = f"review the {percent(review.share.value)} between"
    return f"rule out {scores} {ruled_out}, rule in those {ruled_in}, and {rest}"


def _usual(plan: Plan) -> tuple[str, str]:
    return ("sensitivity", "specificity") if plan.preset else ("precision", "recall")


def _expectation(result: Evaluation, model: ModelResult) -> str:
    verdict, plan = result.verdict, result.plan
    expected = dict((model.threshold and model.threshold.expected) or ())
    if result.recent:
        expected = {name: each.value for name, each in result.recent.metrics.items()}
    names = [*(() if plan.band else _usual(plan)), *(need.metric.name for need in plan.limits)]
    figures = {name: figure(expected[name]) for name in names if name in expected}
    if figure(verdict.expected or 0) != figure(model.metrics[verdict.metric].value):
        figures[averaged(result, verdict.metric)] = figure(verdict.expected or 0)
    values = joined(f"{name} {value}" for name, value in figures.items())
    if values and result.recent:
        values += f", going by the periods since {result.recent.since}"
        known = (need for need in plan.limits if need.metric.name in expected)
        if unmet := [str(need) for need in known if not need.met(expected[need.metric.name])]:
            values += f", which no longer meets {joined(unmet)}"
    if (guarantee := next(models.guarantees(result), None)) is None:
        if result.recent and plan.guarantee:
            return f"expect {values}; since the rows have changed, nothing is guaranteed"
        if model.threshold is not None and model.threshold.source == "chosen":
            confirm = f"{values and f'expect {values}, but '}confirm it on new rows"
            return f"expect {values}" if result.recent and values else confirm
        return values and f"on new rows, expect {values}"
    scope = " for these runs" if model.runs else ""
    if model.thresholds:
        count, labels = len(models.guaranteed_labels(result)), len(model.thresholds)
        scope = f" for {'all' if count == labels else f'{count} of'} the {labels} labels"
        scope += " at once" if count > 1 else ""
    sure = f"{joined(guarantee.value)} guaranteed{scope} with {percent(plan.level)} confidence"
    if guarantee.kind == "asymptotic_guarantee":
        sure += ", asymptotically (for weights, strata, clusters or folds)"
    return f"on new rows, expect {values}, with {sure}" if values else f"on new rows, it has {sure}"


def _how_sure(result: Evaluation, standing: Standing) -> str:
    best, *others = standing.ranked
    if not others:
        return ""
    if trade_offs := _drawn(result, "trade_off"):
        return sentence(result, trade_offs[0])
    verdict, second = result.verdict, others[0]
    gap, rivals = standing.leads[second], verdict.contenders[1:]
    if gap.value == 0:
        rest = [name for name in rivals if standing.leads[name].value != 0]
        return f"The data cannot rule out {some_names(rest)} either." if rest else ""
    lead = f"{best} leads {second} by {figure(abs(gap.value))}"
    if not math.isnan(p := gap.p_adjusted or 0):
        lead += f" ({'adjusted p' if len(result.models) > 2 else 'p'} {p_text(p)})"
    merits = [result.merit(result.models[name].metrics, verdict.metric) for name in (best, second)]
    if merits[1] > merits[0]:
        lead = f"{second} does better on these rows, but only as they chose its thresholds"
    if not rivals:
        return f"{lead}, which is more than chance."
    runs = f"{standing.runs_needed:,} runs of each" if standing.runs_needed else ""
    if any(wants_bins(standing.leads[name]) for name in rivals):
        lead += ", and the bins add to that doubt, so use more of them"
    elif more := list(filter(None, [runs, rows_to_settle(result)])):
        lead += f", and about {' or '.join(more)} would show such a lead"
    elif gap.se_runs is not None:
        lead += ", and to show such a lead would take both more runs and more rows"
    elif standing.verdict.rows_needed:
        lead += ", and more labels would show it only if the true lead is larger, as it may be"
    return f"The data cannot rule out {some_names(rivals)}: {lead}."


def rows_to_settle(result: Evaluation) -> str:
    """The verdict's `rows_needed` or, where labels are what is short, how many more."""
    if not (needed := result.verdict.rows_needed):
        return ""
    if "strata" not in result.options and result.labelled is None:
        return f"{needed:,} rows"
    return f"{rounded_up(max(needed - (result.labelled or result.rows), 1), 2):,} more labels"


def _extras(result: Evaluation, standing: Standing) -> Iterator[str]:
    """The most telling first."""
    yield confirmation_sentence(result)
    saved = _drawn(result, "below_expected", "better_threshold", "as_expected", "keep_threshold")
    yield from sentences(result, saved)
    if faults := sentences(result, _drawn(result, "miscalibration")):
        yield "; ".join(fault.removesuffix(".") for fault in faults[:3]) + "."
        yield from faults[3:]
    extras = _drawn(result, "variance_of_lead", "variance_of_mean", "weakest_label")
    runner_up = [standing.against_best[name] for name in standing.ranked[1:2]]
    extras += [*models.crossings(result, runner_up), *_drawn(result, "f1_tie")]
    yield from sentences(result, extras)


def _since(result: Evaluation) -> str:
    """What all the rows together no longer tell."""
    if result.recent is None:
        return ""
    by, _, first, _, deciding = result.recent
    merits = {name: result.plan.rank_by.merit(x) for name, x in deciding.items() if x == x}
    ahead = max(merits, key=merits.__getitem__, default=result.leader)
    where = option("where", from_period(by, first))
    text = f"The rows have changed, so evaluate again with {where}."
    if ahead == result.leader or result.leader not in merits:
        return text
    values = " against ".join(figure(deciding[name]) for name in (ahead, result.leader))
    metric = averaged(result, result.verdict.metric)
    return f"Since {first}, {ahead} is ahead, with {metric} {values}. {text}"


def _drawn(result: Evaluation, *kinds: str) -> list[Finding]:
    return [finding for finding in result.conclusions if finding.kind in kinds]
