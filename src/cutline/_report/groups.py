"""Gaps, drift and weak slices, in words and rows."""

import math
from collections.abc import Iterator, Sequence

from cutline._analysis.drift import Drift, drift, shortfalls
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Slice
from cutline._analysis.weak import MISSABLE_SHARE
from cutline._errors import joined
from cutline._inference.estimate import Estimate
from cutline._policy.notes import Note, PooledReference
from cutline._report.names import Namer, short
from cutline._report.picks import slice_metrics, slice_model, worst_first
from cutline._report.rows import Rows
from cutline._report.warnings import sentence
from cutline._report.words import averaged, figure, p_text, percent, shown, some_names

_MOST_GAPS = 3


def reference_name(findings: Evaluation, by: str) -> str:
    return str(findings.references.get(by, "the other rows"))


def findings_in(slices: Sequence[Slice], findings: Evaluation) -> Iterator[str]:
    """What a reader should know of one column's slices, for the model that they are tabled for."""
    by, model = slices[0].by, slice_model(findings)
    if by in findings.times and len(slices) > 1:
        yield from _drift(drift(slices, model, findings.level), model, findings)
    elif any(each.models[model].gaps for each in slices):
        yield _gaps(slices, model, findings)
    if Note(pooled := PooledReference(by), model) in findings.caveats:
        yield sentence(pooled)
    yield from shortfall_sentences(slices, findings)


def shortfall_sentences(slices: Sequence[Slice], findings: Evaluation) -> Iterator[str]:
    model, by = slice_model(findings), slices[0].by
    for requirement, clear, observed in shortfalls(slices, model, findings.plan.limits):

        def places(some: Sequence[Slice], name: str = requirement.metric.name) -> str:
            if by in findings.times:
                return _names(some)
            listed = worst_first(some, findings, name)
            return some_names(
                [f"{s.value} ({figure(s.models[model].metrics[name].value)})" for s in listed]
            )

        texts = [f"in {places(clear)}"] if clear else []
        texts += [f"in {places(observed)}, though that could be noise"] if observed else []
        scope = (
            " The guarantee is for all rows together, not for each slice." * findings.plan.guarantee
        )
        yield f"By {by}, {requirement} fails {'; and '.join(texts)}.{scope}"


def _names(slices: Sequence[Slice]) -> str:
    return some_names([str(each.value) for each in slices], 24)


def _gaps(slices: Sequence[Slice], model: str, findings: Evaluation) -> str:
    gaps = [
        (each, metric, gap)
        for each in slices
        for metric, gap in (each.models[model].gaps or dict[str, Estimate]()).items()
        # Of two slices, each one's gap is the other's turned round.
        if len(slices) > 2
        or sum(piece.rows for piece in slices) < findings.rows
        or each.by in findings.references
        or findings.plan.metric(metric).sign * gap.value < 0
        if (gap.p_adjusted or 0) * len(findings.plan.metrics) < 1 - findings.level
    ]
    against = reference_name(findings, slices[0].by)
    if not gaps:
        return (
            f"No slice of {slices[0].by} clearly differs from {against}, allowing for the number "
            "of tests."
        )
    gaps.sort(
        key=lambda each: (each[2].p_adjusted, findings.plan.metric(each[1]).sign * each[2].value)
    )
    # Each metric's clearest comes before any second one, and those that are tabled before others.
    firsts = {metric: k for k, (_, metric, _) in reversed(list(enumerate(gaps)))}
    tabled = slice_metrics(findings)
    order = sorted(
        range(len(gaps)), key=lambda k: (gaps[k][1] not in tabled, k != firsts[gaps[k][1]])
    )
    gaps = [gaps[k] for k in order]
    texts = [
        f"{averaged(metric, findings.macro)} in {each.value}, {_signed(gap)}"
        for each, metric, gap in gaps[:_MOST_GAPS]
    ]
    more = f"; and {len(gaps) - len(texts):,} more" * (len(gaps) > len(texts))
    return f"The clearest gaps by {slices[0].by}, from {against}: {'; '.join(texts)}{more}."


def _signed(gap: Estimate) -> str:
    return "+" * (gap.value > 0) + shown(gap)


def _drift(found: Drift, model: str, findings: Evaluation) -> Iterator[str]:
    def auc(each: Slice) -> float:
        return each.models[model].metrics["roc_auc"].value

    held = not (found.worse or found.better or math.isnan(found.hidden))
    bound = f"a typical period's roc_auc is at most {figure(found.hidden)} lower"
    if found.periods[-1] in found.better:
        yield f"The ranking got better: roc_auc is clearly higher in {_names(found.better)}."
    elif found.worse:
        worst = min(found.worse, key=auc)
        late = found.periods[0] not in found.worse
        yield (
            f"The ranking itself {'got' if late else 'was'} worse: roc_auc is clearly lower in "
            f"{_names(found.worse)}, down to {figure(auc(worst))}. No threshold can make up "
            "for that."
        )
    elif found.better and found.periods.index(found.better[-1]) < len(found.periods) / 3:
        yield f"The ranking itself got worse: roc_auc was clearly higher in {_names(found.better)}."
    elif found.better:
        yield f"The ranking changed: roc_auc is clearly higher in {_names(found.better)}."
    if found.shifted:
        shares = sorted(found.periods, key=lambda each: each.prevalence or 0)
        usable = [each for each in shares if not each.too_small or each in found.shifted]
        ends = sorted([usable[0], usable[-1]], key=found.periods.index)
        moved = " to ".join(f"{percent(each.prevalence or 0)} in {each.value}" for each in ends)
        yield (
            f"The share of positives moved, from {moved}"
            + f", while the ROC curve held: {bound}" * held
            + ". Precision changes with that share, so the threshold may need moving."
        )
    elif held and found.moved:
        yield (
            f"The scores shifted, which changed {joined(found.moved)}, while the ROC curve held: "
            f"{bound}. The threshold may need moving."
        )
    elif held:
        what = "the ranking" if findings.per_class else "the share of positives or the ranking"
        yield f"There is no clear drift in {what}: {bound}."


def weak_text(findings: Evaluation) -> str:
    if (search := findings.search) is None:
        return ""
    metric = averaged(findings.verdict.metric, findings.macro)
    among = f"{search.columns} columns and their pairs" if search.columns > 1 else "one column"
    if search.slices:
        return (
            f"Weak slices of {findings.verdict.best}, in {among}. Some rows found them, and "
            f"{search.tested_rows:,} others measured their gaps from the rest."
        )
    text = f"No weak slice was found in {among}."
    if not 0 < search.missable < findings.plan.rank_by.range(paired=True)[1] / 2:
        return f"{text} These rows are too few to rule out even a very weak one."
    return (
        f"{text} A gap of up to about {search.missable:.2g} in {metric} could have been missed in "
        f"{percent(MISSABLE_SHARE)} of the rows, and more in fewer."
    )


def weak_rows(findings: Evaluation, named: Namer = short) -> Rows:
    title = f"gap in {named(averaged(findings.verdict.metric, findings.macro))}"
    rows = [
        [
            " and ".join(_condition(named(name), named(text)) for name, text in each.rule.items()),
            f"{each.rows:,}",
            shown(each.gap),
            p_text(each.gap.p_adjusted),
        ]
        for each in findings.weak_slices or ()
    ]
    return [["where", "rows", title, "p, adjusted"], *rows] if rows else []


def _condition(name: str, text: str) -> str:
    return f"{name} {text}" if text.startswith(("<", ">=")) else f"{name} is {text}"
