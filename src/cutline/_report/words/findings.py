"""Conclusions, in words."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import (
    guaranteed,
    guaranteed_labels,
    guarantees,
    of_judge,
    of_update,
)
from cutline._analysis.findings.slices import harms, weak_slices
from cutline._analysis.records import Comparison, Finding
from cutline._analysis.slices.weak import MISSABLE_SHARE
from cutline._data.columns import WEIGHT
from cutline._errors import joined, option
from cutline._metrics.areas import EPSILON
from cutline._policy.notes import PooledReference
from cutline._policy.plan import Requirement
from cutline._report import picks
from cutline._report.words import (
    across,
    averaged,
    figure,
    interval,
    p_text,
    percent,
    plural,
    reference_name,
    shown,
    some_names,
)
from cutline._report.words.warnings import warning

_MOST_GAPS = 3
_DOUBTS = {
    "shortfall": "fails",
    "possible_shortfall": "may fail, or be missed by chance,",
}


def sentence(result: Evaluation, finding: Finding) -> str:
    """The words for one conclusion by itself."""
    model, by, value = finding.model or "", finding.by or "", finding.value
    metric, estimate = averaged(result, finding.metric or ""), shown(finding.estimate)
    match finding.kind:
        case "tie":
            return (
                f"The data cannot rule out {model}: the {metric} of {result.leader} differs from "
                f"its own by {estimate}."
            )
        case "trade_off":
            return _trade_off(result, model, finding.metric or "")
        case "variance_of_lead":
            return f"Of the variance of that lead, {_variance(value)}."
        case "variance_of_mean":
            advice = f"more {'runs' if value > 0.5 else 'rows'} would narrow it most"
            return f"Of the variance of that mean, {_variance(value)}, so {advice}."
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
            needs = joined(map(_in_words, guaranteed(result)))
            where = "these thresholds" if result.per_class or result.plan.band else "this threshold"
            when = "" if finding.kind == "guarantee" else " in large samples"
            confidence = f"{percent(result.level)} confidence{when}"
            text = f"At {where}, {model} will give {needs} on future rows, with {confidence}."
            covered = guaranteed_labels(result)
            if covered and (rest := [str(x) for x in result.labels if x not in covered]):
                only = f"This is only for {some_names(list(map(str, covered)), 12)}."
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
            sure = f"clearly at {_risks(value['clear'])}" if value["clear"] else "nowhere clearly"
            return f"{beats} risk thresholds of {_risks(value['ahead'])}; {sure}."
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
            return f"Where {rule_text(value.items())}, {model} is weak: {gap}."
        case "no_weak_slice":
            none = f"No weak slice was found in {_searched(result)}."
            if value is None:
                return f"{none} These rows are too few to rule out even a very weak one."
            return (
                f"{none} A gap of up to about {value:.2g} in {metric} could have been missed in "
                f"{percent(MISSABLE_SHARE)} of the rows, and more in fewer."
            )
        case "no_change" | "score_drift" | "prevalence_drift":
            return across.cause(result, finding)
        case "as_expected" | "better_threshold" | "keep_threshold":
            return across.threshold_advice(result, finding)
        case kind if kind in _SHARED:
            return _SHARED[kind](result, [finding])
    raise ValueError(f"There are no words for a finding of kind {finding.kind!r}.")


def sentences(result: Evaluation, findings: Iterable[Finding]) -> list[str]:
    """For a reader. Neighbours on one topic share a sentence."""
    texts = []
    for (words, *_), group in groupby(
        findings, lambda f: (_SHARED.get(f.kind), f.model, f.by, f._limit)
    ):
        alike = list(group)
        texts += [words(result, alike)] if words else [sentence(result, one) for one in alike]
    return texts


def beside_guarantee(result: Evaluation) -> str:
    """Why an interval that is shown may reach past what is guaranteed."""
    metrics = result.models[result.leader].metrics
    for need in guaranteed(result) if any(guarantees(result)) and not result.per_class else ():
        estimate = metrics[need.metric.name]
        if need.slack(end := estimate.low if need.side > 0 else estimate.high) < 0:
            return (
                f"The interval of {need.metric.name} reaches {figure(end)}, past the guaranteed "
                f"{need.limit:.12g}, because it is two-sided, while a guarantee is one-sided."
            )
    return ""


def _worths(result: Evaluation, worths: Sequence[Finding]) -> str:
    first, *others = (f"{w.value:,}{{}} for {averaged(result, w.metric or '')}" for w in worths)
    figures = joined([first.format(" labels"), *(text.format("") for text in others)])
    labels = plural(result.labelled or result.rows, "label")
    helped = result.judge is not None and result.options.get("weights") != WEIGHT
    text = (
        f"{labels} and the {'judge' if helped else 'strata'} are worth about {figures}, against "
        "labels drawn at random and used alone."
    )
    poor = worths[0].metric == "roc_auc" and worths[0].value < (result.labelled or result.rows)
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
    topics = worths, of_judge(result), of_update(result)
    texts = [" ".join(sentences(result, topic)) for topic in topics]
    return list(filter(None, [*texts, beside_guarantee(result)]))


def _in_words(need: Requirement) -> str:
    whose = " for the other labels" if need.spared else ""
    whose = whose if need.label is None else f" for {need.label}"
    return (
        f"{need.metric.name} of at {'least' if need.side > 0 else 'most'} {need.limit:.12g}{whose}"
    )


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


def _variance(share: float) -> str:
    return (
        f"{share:.0%} is scatter between the runs, and {1 - share:.0%} comes from the rows that "
        "they share"
    )


def _gap(result: Evaluation, gap: Finding) -> str:
    sign = "+" if gap.estimate is not None and gap.estimate.value > 0 else ""
    return f"{averaged(result, gap.metric or '')} in {gap.value}, {sign}{shown(gap.estimate)}"


def _gaps(result: Evaluation, gaps: Sequence[Finding]) -> str:
    # Harm comes first. Then each metric's worst comes before any second one.
    worst, by = {gap.metric: gap for gap in reversed(gaps)}, gaps[0].by or ""
    gaps = sorted(gaps, key=lambda gap: (not harms(result, gap), gap is not worst[gap.metric]))
    texts = [_gap(result, gap) for gap in gaps[:_MOST_GAPS]]
    if len(gaps) > _MOST_GAPS:
        which = " that do harm" if harms(result, gaps[-1]) else ""
        texts.append(f"and {len(gaps) - _MOST_GAPS:,} more{which}")
    return f"Clear gaps by {by}, from {reference_name(result, by)}: {'; '.join(texts)}."


def _shortfalls(result: Evaluation, shortfalls: Sequence[Finding]) -> str:
    first, places = shortfalls[0], []
    for kind, doubt in _DOUBTS.items():
        values = {short.value: _value(short) for short in shortfalls if short.kind == kind}
        if values and first.by in result.times:
            places.append(f"{doubt} in {_periods(values)}")
        elif values:
            failing = [piece for piece in result.columns[first.by or ""] if piece.value in values]
            worst = (piece.value for piece in picks.worst_first(result, failing, first.metric))
            places.append(
                f"{doubt} in {some_names([f'{name} ({values[name]})' for name in worst])}"
            )
    text = f"By {first.by}, {first._limit} {'; and '.join(places)}."
    if result.plan.guarantee and not result.recent:
        text += " The guarantee is for all rows together, not for each slice."
    return text


def _periods(names: Iterable[object]) -> str:
    return some_names(list(map(str, names)), 24)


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


def rule_text(conditions: Iterable[tuple[str, str]]) -> str:
    return " and ".join(
        f"{column} {values}" if values.startswith(("<", ">=")) else f"{column} is {values}"
        for column, values in conditions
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
        rates = _rates(result.dominance[a, b].stretches(side), 2)
        text += (
            f". Where {inner} leads, at false-positive rates {rates}, it could be noise; "
            f"{outer}'s lead is not."
        )
    else:
        doubt = "beyond noise" if sure == "cross" else "which could be noise"
        text += f", {doubt}: {_leads(result, a, b, 2)}."
    if (auc := pair.differences.get("roc_auc")) is not None and auc.value:
        text += f" By area, {a if auc.value > 0 else b} is ahead."
    return text


def _leads(result: Evaluation, a: str, b: str, most: int) -> str:
    first, second = (_rates(result.dominance[a, b].stretches(side), most) for side in (1, -1))
    return f"{a} leads at false-positive rates {first}, and {b} at {second}"


def _widest(
    ranges: Sequence[tuple[float, float]], most: int, number: Callable[[float], str]
) -> list[str]:
    widest = sorted(ranges, key=lambda ends: ends[0] - ends[1])[:most]
    return [" to ".join(dict.fromkeys(map(number, ends))) for ends in sorted(widest)]


def _rates(ranges: Sequence[tuple[float, float]], most: int) -> str:
    text = " and ".join(_widest(ranges, most, "{:.3g}".format))
    return f"{text} (plus {len(ranges) - most:,} narrower)" if len(ranges) > most > 1 else text


def _risks(ranges: Sequence[tuple[float, float]]) -> str:
    texts = _widest(ranges, 2, percent)
    return joined([*texts, "some others"] if len(ranges) > 2 else texts)


_SHARED: dict[str, Callable[[Evaluation, Sequence[Finding]], str]] = {
    "miscalibration": _miscalibration,
    "gap": _gaps,
    "labels_worth": _worths,
    "recalibrated": _recalibrated,
    "change": across.changes,
    "heterogeneity": across.heterogeneities,
    "below_expected": across.below_expected,
    **dict.fromkeys(_DOUBTS, _shortfalls),
}
