"""Conclusions, in words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings import models
from cutline._analysis.findings.slices import harms, weak_slices
from cutline._analysis.records import Comparison, Finding
from cutline._analysis.slices.weak import MISSABLE_SHARE
from cutline._data.columns import WEIGHT
from cutline._errors import joined, option
from cutline._metrics.areas import EPSILON
from cutline._policy.notes import PooledReference
from cutline._policy.plan import Requirement
from cutline._report import picks
from cutline._report.words import figure, interval, p_text, percent, shown, signed, some_names
from cutline._report.words.spelling import averaged, reference_name
from cutline._report.words.warnings import warning

Ranges = Sequence[tuple[float, float]]
# How many gaps or changes a sentence names, and a gain that is not worth a move.
_MOST, _LITTLE = 3, 0.05
_SHARES = {"prevalence": "the share of positives", "flagged": "the share flagged"}
_DOUBTS = {"shortfall": "fails", "possible_shortfall": "may fail, or be missed by chance,"}


def sentence(result: Evaluation, finding: Finding) -> str:
    """The words for one conclusion by itself."""
    model, by, value = finding.model or "", finding.by or "", finding.value
    metric, estimate = averaged(result, finding.metric), shown(finding.estimate)
    match finding.kind:
        case "tie":
            lead = f"the {metric} of {result.leader} differs from its own by {estimate}"
            return f"The data cannot rule out {model}: {lead}."
        case "trade_off":
            return _trade_off(result, model, finding.metric or "")
        case "variance_of_lead" | "variance_of_mean":
            parts = f"{value:.0%} is scatter between the runs"
            parts += f", and {1 - value:.0%} comes from the rows that they share"
            if finding.kind == "variance_of_lead":
                return f"Of the variance of that lead, {parts}."
            more = "runs" if value > 0.5 else "rows"
            return f"Of the variance of that mean, {parts}, so more {more} would narrow it most."
        case "weakest_label":
            return f"Its weakest label is {finding.label}, with {finding.metric} {estimate}."
        case "f1_tie":
            a, b = result.points[model], result.points[value]
            return (
                f"F1 cannot choose between {model} and {value} ({figure(a.f1)} and "
                f"{figure(b.f1)}): {model} has the better precision ({figure(a.precision)} against "
                f"{figure(b.precision)}) and {value} the better recall ({figure(b.recall)} against "
                f"{figure(a.recall)}), so decide which error costs more."
            )
        case "crossing" | "crossing_at_threshold":
            cross = f"The ROC curves of {model} and {value} cross"
            if finding.kind == "crossing":
                return f"{cross}, beyond noise: {_leads(result, model, value, 1)}."
            return f"{cross} near that threshold, so there neither has a lead."
        case "guarantee" | "asymptotic_guarantee":
            needs = joined(map(_in_words, models.guaranteed(result)))
            where = "these thresholds" if result.per_class or result.plan.band else "this threshold"
            when = "" if finding.kind == "guarantee" else " in large samples"
            confidence = f"{percent(result.level)} confidence{when}"
            text = f"At {where}, {model} will give {needs} on future rows, with {confidence}."
            covered = models.guaranteed_labels(result)
            if covered and (rest := [x for x in result.labels if x not in covered]):
                only = f"This is only for {some_names(covered, 12)}."
                text += f" {only} Nothing is guaranteed for {some_names(rest, 12)}."
            return f"{text} {beside_guarantee(result)}".rstrip()
        case "calibration":
            verb = "The decision updates" if result.plan.confirming else "Update"
            return f"{verb} {model} by {formula(result, model)}."
        case "judge":
            over = "" if result.labels else " over all the models' answers"
            some = "" if value is None else f", on the {percent(value)} that it gave a verdict for"
            return f"Against the labels, the judge has accuracy {estimate}{over}{some}."
        case "judge_alone":
            lead = f"say that {model} has" if model == result.leader else f"put {model} first, at"
            return f"The judge alone would {lead} {metric} {figure(value)}; it has {estimate}."
        case "net_benefit":
            beats = f"{model} beats both treating all and treating none at"
            if not value["ahead"]:
                return f"{beats} no risk threshold."
            ahead, clear = (_widest(value[key], 2, percent) for key in ("ahead", "clear"))
            sure = f"clearly at {clear}" if clear else "nowhere clearly"
            return f"{beats} risk thresholds of {ahead}; {sure}."
        case "gap":
            against = reference_name(result, by)
            return f"A clear gap by {by}, from {against}: {_gap(result, finding)}."
        case "no_gap":
            none = f"No slice of {by} is shown to differ from {reference_name(result, by)}"
            if value is None:
                return f"{none}, though some are too small to test."
            return f"{none}, though a gap in {metric} of up to {figure(value)} is left open."
        case "pooled_reference":
            return warning(PooledReference(by))
        case "weak_slice":
            gap = f"its gap in {metric} from the other rows is {estimate}"
            return f"Where {rule_text(value)}, {model} is weak: {gap}."
        case "no_weak_slice":
            none = f"No weak slice was found in {_searched(result)}."
            if value is None:
                return f"{none} These rows are too few to rule out even a very weak one."
            return (
                f"{none} A gap of up to about {value:.2g} in {metric} could have been missed in "
                f"{percent(MISSABLE_SHARE)} of the rows, and more in fewer."
            )
        case "no_change":
            return f"By {by}, no change is shown, {_unseen(metric, finding)}."
        case "score_drift":
            shift = f"The scores shifted (PSI {value:.2f}), so the threshold may need moving."
            return f"{shift} No change in the ranking is shown, {_unseen(metric, finding)}."
        case "prevalence_drift":
            moves = "Precision moves with the class balance, so the threshold may need moving."
            if result.models[result.leader].counts is None:
                moves = "The right risks move with the class balance."
            return f"{moves} No change within the classes is shown, {_unseen(metric, finding)}."
        case "as_expected":
            doubt = f"though {metric} could be up to {figure(value)} worse"
            return f"No shortfall from what the decision expected is shown, {doubt}."
        case "keep_threshold":
            return _keep_threshold(metric, value)
        case "better_threshold":
            return _better_threshold(metric, finding)
    return _SHARED[finding.kind](result, [finding])


def sentences(result: Evaluation, findings: Iterable[Finding]) -> list[str]:
    """For a reader. Neighbours on one topic share a sentence."""
    texts = []
    topics = groupby(findings, lambda f: (_SHARED.get(f.kind), f.model, f.by, f._limit))
    for (words, *_), group in topics:
        alike = list(group)
        texts += [words(result, alike)] if words else [sentence(result, one) for one in alike]
    return texts


def beside_guarantee(result: Evaluation) -> str:
    """Why an interval that is shown may reach past what is guaranteed."""
    sure = any(models.guarantees(result)) and not result.per_class
    for need in models.guaranteed(result) if sure else ():
        estimate = result.models[result.leader].metrics[need.metric.name]
        if need.slack(end := estimate.low if need.side > 0 else estimate.high) < 0:
            return (
                f"The interval of {need.metric.name} reaches {figure(end)}, past the guaranteed "
                f"{need.limit:.12g}, because it is two-sided, while a guarantee is one-sided."
            )
    return ""


def _worths(result: Evaluation, worths: Sequence[Finding]) -> str:
    labels = result.labelled or result.rows
    texts = [f"{worth.value:,} for {averaged(result, worth.metric)}" for worth in worths]
    texts[0] = texts[0].replace(" for ", " labels for ", 1)
    helped = result.judge is not None and result.options.get("weights") != WEIGHT
    text = (
        f"{labels:,} labels and the {'judge' if helped else 'strata'} are worth about "
        f"{joined(texts)}, against labels drawn at random and used alone."
    )
    poor = worths[0].metric == "roc_auc" and worths[0].value < labels
    if poor and len(result.verdict.contenders) > 1:
        text += f" They would tell the models apart better with {option('rank_by', 'f1')}."
    return text


def formula(result: Evaluation, model: str) -> str:
    """As any language or spreadsheet would take it."""
    update = result.calibrations[model]
    clipped = update.least is not None and update.least > EPSILON
    if update.temperature is not None:
        x = "logit" if update.least is None else "ln(p)"
        text = f"exp({x} / {update.temperature:.6g}) for each class, over their sum"
        return text + (f", with p at least {update.least:.6g}" if clipped else "")
    x = "score" if update.least is None else "ln(p / (1 - p))"
    if result.inputs[model].argument == "probabilities":
        x = "(the positive class's logit - the other's)"
    line = f"{update.intercept:.6g} {'-' if update.negated else '+'} {update.slope:.6g} * {x}"
    text = f"risk = 1 / (1 + exp(-({line})))"
    return text + (f", with p kept {update.least:.6g} from 0 and from 1" if clipped else "")


def _recalibrated(result: Evaluation, moves: Sequence[Finding]) -> str:
    texts = (f"{move.metric} from {figure(move.value)} to {_value(move)}" for move in moves)
    how = "On these rows" if result.plan.confirming else "Cross-fitted"
    return f"{how}, that takes {joined(texts)}."


def method_notes(result: Evaluation) -> list[str]:
    """What few labels were worth, what to make of a judge, an update or a guarantee."""
    worths = (finding for finding in result.conclusions if finding.kind == "labels_worth")
    topics = worths, models.of_judge(result), models.of_update(result)
    texts = [" ".join(sentences(result, topic)) for topic in topics]
    return list(filter(None, [*texts, beside_guarantee(result)]))


def _in_words(need: Requirement) -> str:
    whose = " for the other labels" if need.spared else ""
    whose = whose if need.label is None else f" for {need.label}"
    side = "least" if need.side > 0 else "most"
    return f"{need.metric.name} of at {side} {need.limit:.12g}{whose}"


def _value(finding: Finding) -> str:
    assert finding.estimate is not None
    return figure(finding.estimate.value)


def _trade_off(result: Evaluation, rival: str, its_metric: str) -> str:
    (pair,) = (pair for pair in result.comparisons if {pair.a, pair.b} == {rival, result.leader})

    def lead(metric: str, first: str, second: str) -> str:
        values = (figure(result.models[name].metrics[metric].value) for name in (first, second))
        p = p_text(pair.differences[metric].p_adjusted)
        return f"{first} has the higher {metric} ({' against '.join(values)}, p {p})"

    others = (metric.name for metric in result.plan.together if metric.name != its_metric)
    of_best = lead(next(others, result.verdict.metric), result.leader, rival)
    of_rival = lead(its_metric, rival, result.leader)
    return f"Choose by which error matters more: {of_best}, while {of_rival}."


def _miscalibration(result: Evaluation, faults: Sequence[Finding]) -> str:
    texts = (
        f"too {fault.value} ({fault.metric} {_value(fault)}, from {interval(fault.estimate)})"
        for fault in faults
        if fault.estimate is not None
    )
    text = f"{faults[0].model} is clearly miscalibrated: its risks are {' and '.join(texts)}"
    done = result.options.get("calibrate") == "logistic" or result.task == "multilabel"
    done = done or result.plan.confirming is not None
    return f"{text}." if done else f"{text}, which {option('calibrate', 'logistic')} would update."


def _gap(result: Evaluation, gap: Finding) -> str:
    return f"{averaged(result, gap.metric)} in {gap.value}, {signed(gap.estimate)}"


def _gaps(result: Evaluation, gaps: Sequence[Finding]) -> str:
    # Harm comes first. Then each metric's worst comes before any second one.
    worst, by = {gap.metric: gap for gap in reversed(gaps)}, gaps[0].by or ""
    gaps = sorted(gaps, key=lambda gap: (not harms(result, gap), gap is not worst[gap.metric]))
    texts = [_gap(result, gap) for gap in gaps[:_MOST]]
    if len(gaps) > _MOST:
        which = " that do harm" if harms(result, gaps[-1]) else ""
        texts.append(f"and {len(gaps) - _MOST:,} more{which}")
    return f"Clear gaps by {by}, from {reference_name(result, by)}: {'; '.join(texts)}."


def _reversals(result: Evaluation, found: Sequence[Finding]) -> str:
    first = found[0]
    places = [f"{x.value[1]} in {x.value[0]}, at {shown(x.estimate)}" for x in found]
    return (
        f"By {first.by}, the {averaged(result, first.metric)} of {first.model} is clearly "
        f"behind that of {some_names(places, 3)}."
    )


def _shortfalls(result: Evaluation, shortfalls: Sequence[Finding]) -> str:
    first, places = shortfalls[0], []
    for kind, doubt in _DOUBTS.items():
        values = {short.value: _value(short) for short in shortfalls if short.kind == kind}
        if values and first.by in result.times:
            places.append(f"{doubt} in {some_names(values, 24)}")
        elif values:
            failing = [piece for piece in result.columns[first.by or ""] if piece.value in values]
            worst = (piece.value for piece in picks.worst_first(result, failing, first.metric))
            places.append(f"{doubt} in {some_names(f'{x} ({values[x]})' for x in worst)}")
    text = f"By {first.by}, {first._limit} {'; and '.join(places)}."
    if result.plan.guarantee and not result.recent:
        text += " The guarantee is for all rows together, not for each slice."
    return text


def _searched(result: Evaluation) -> str:
    columns = result.search.columns if result.search else 0
    return f"{columns} columns and their pairs" if columns > 1 else "one column"


def search_text(result: Evaluation) -> str:
    """What goes above the table of weak slices, or in its place."""
    if result.search is None or not result.search.slices:
        return " ".join(sentences(result, weak_slices(result)))
    return (
        f"Weak slices of {result.verdict.best}, in {_searched(result)}. Some rows found them, and "
        f"{result.search.tested_rows:,} others measured their gaps from the rest."
    )


def rule_text(rule: Mapping[str, str]) -> str:
    return " and ".join(
        f"{column} {values}" if values.startswith(("<", ">=")) else f"{column} is {values}"
        for column, values in rule.items()
    )


def curves_sentence(result: Evaluation, pair: Comparison) -> str:
    """How two ROC curves lie in these rows, and how much of that is beyond noise."""
    a, b, sure = pair.a, pair.b, pair.dominance_shown
    if pair.crossings is None:
        return ""
    if pair.dominance == "equal":
        return f"The ROC curves of {a} and {b} are the same."
    if pair.dominance != "cross":
        outer, inner = (a, b) if pair.dominance == "a" else (b, a)
        doubt = "beyond noise" if sure == pair.dominance else "though that could be noise"
        return f"The ROC curve of {outer} encloses that of {inner}, {doubt}."
    often = {1: "once", 2: "twice"}.get(len(pair.crossings), f"{len(pair.crossings):,} times")
    text = f"The ROC curves of {a} and {b} cross {often}"
    if sure in ("a", "b"):
        outer, inner, side = (a, b, -1) if sure == "a" else (b, a, 1)
        rates = _widest(result.dominance[a, b].stretches(side), 2)
        text += f". Where {inner} leads, at false-positive rates {rates}, it could be noise"
        text += f"; {outer}'s lead is not."
    else:
        doubt = "beyond noise" if sure == "cross" else "which could be noise"
        text += f", {doubt}: {_leads(result, a, b, 2)}."
    if (auc := pair.differences.get("roc_auc")) is not None and auc.value:
        text += f" By area, {a if auc.value > 0 else b} is ahead."
    return text


def _leads(result: Evaluation, a: str, b: str, most: int) -> str:
    first, second = (_widest(result.dominance[a, b].stretches(side), most) for side in (1, -1))
    return f"{a} leads at false-positive rates {first}, and {b} at {second}"


def _widest(ranges: Ranges, most: int, number: Callable[[float], str] = "{:.3g}".format) -> str:
    widest = sorted(ranges, key=lambda ends: ends[0] - ends[1])[:most]
    text = " and ".join(" to ".join(dict.fromkeys(map(number, ends))) for ends in sorted(widest))
    return f"{text} (plus {len(ranges) - most:,} narrower)" if len(ranges) > most > 1 else text


def _moved(result: Evaluation, change: Finding) -> str:
    name, (before, after) = change.metric or "", change._ends
    number = percent if name in _SHARES else figure
    subject = _SHARES.get(name) or averaged(result, name)
    verb = "rose" if after > before else "fell"
    when = "over the periods" if change.value is None else f"from {change.value} on"
    if change.until is not None:
        when = f"in {' to '.join(dict.fromkeys(map(str, (change.value, change.until))))}"
    return f"{subject} {verb} from {number(before)} to {number(after)} {when}"


def _changes(result: Evaluation, found: Sequence[Finding]) -> str:
    """Of one model, or of the rows themselves."""
    first, *others = found
    if first.model is None:
        return f"By {first.by}, {_moved(result, first)}."
    texts = [f"{_moved(result, first)}, by {signed(first.estimate)}"]
    texts += [_moved(result, change) for change in others[: _MOST - 1]]
    text = f"By {first.by}, {first.model} changed: {'; '.join(texts)}."
    if rest := dict.fromkeys(change.metric for change in found[_MOST:]):
        text += f" It also changed in {some_names(rest)}."
    if any(x.metric == "roc_auc" and x._ends[1] < x._ends[0] and x.until is None for x in found):
        text += " No threshold can make up for a worse ranking."
    return text


def _unseen(metric: str, finding: Finding) -> str:
    trend, last = map(figure, finding._ends)
    return f"though {metric} could have moved by up to {trend}, and by {last} in the last period"


def _heterogeneities(result: Evaluation, found: Sequence[Finding]) -> str:
    first, *others = found
    assert first.estimate is not None
    metric, p = averaged(result, first.metric), p_text(first.estimate.p_adjusted)
    text = (
        f"By {first.by}, the {metric} of {first.model} differs by more than chance, from "
        f"{' to '.join(map(figure, first._ends))} (adjusted p {p})."
    )
    # Of so few, a mean and a range for a new one would say next to nothing.
    if len(result.columns[first.by or ""]) > _MOST:
        new = " to ".join(map(figure, first.value))
        text += f" Pooled, it is {shown(first.estimate)}; in a new slice like these, expect {new}."
    if others:
        text += f" It also differs in {some_names([x.metric for x in others])}."
    return text


def _below_expected(result: Evaluation, found: Sequence[Finding]) -> str:
    first, *others = found
    (then, now), metric = map(figure, first._ends), averaged(result, first.metric)
    also = f", and also in {some_names([x.metric for x in others], 4)}" if others else ""
    return (
        f"{first.model} falls short of what the decision expected in {metric}, at {now} against "
        f"{then}, a change of {signed(first.estimate)}{also}."
    )


def _keep_threshold(metric: str, gain: float | None) -> str:
    chosen = "the one that these rows would choose"
    if not gain:
        return f"Keep the threshold: {chosen} gains nothing in {metric}."
    most = f"{figure(gain)} in {metric}"
    if gain > _LITTLE:
        few = "These rows are too few to say whether to move the threshold."
        return f"{few} That could gain up to {most}."
    return f"Keep the threshold: no other is shown to do better, and {chosen} gains at most {most}."


def _better_threshold(metric: str, found: Finding) -> str:
    where = f"threshold to {found.value!r}"
    if isinstance(found.value, Mapping):
        where = "thresholds to " + some_names(f"{x!r} for {k}" for k, x in found.value.items())
    effect = f"on new rows, that should change {metric} by {signed(found.estimate)}"
    if not found._limit:
        return f"Move the {where}: {effect}."
    price = "Other rates will pay for that, so evaluate the new threshold before you ship it."
    return f"Move the {where} to meet {found._limit} again: {effect}. {price}"


_SHARED: dict[str, Callable[[Evaluation, Sequence[Finding]], str]] = {
    "miscalibration": _miscalibration,
    "gap": _gaps,
    "reversal": _reversals,
    "labels_worth": _worths,
    "recalibrated": _recalibrated,
    "change": _changes,
    "heterogeneity": _heterogeneities,
    "below_expected": _below_expected,
    **dict.fromkeys(_DOUBTS, _shortfalls),
}
