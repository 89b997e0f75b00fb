"""A review band, a guarantee, and the checks of a saved decision, in words and rows."""

from cutline._analysis.checks import OUTCOMES
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._errors import joined
from cutline._report.groups import shortfall_sentences
from cutline._report.names import Namer
from cutline._report.picks import by_column
from cutline._report.rows import Rows
from cutline._report.words import amount, figure, percent, shown, some_names

_OUTCOMES = {
    "pass": "still holds",
    "fail": "no longer holds",
    "undecided": "is neither shown to hold nor shown to be broken",
}


def band_clause(model: ModelResult) -> str:
    assert model.review is not None
    assert model.threshold is not None
    low, high, lower = model.review.low, model.review.high, model.threshold.side == "<="
    if low == high:
        side = "at or below" if lower else "at or above"
        return (
            f"one threshold meets both requirements, so no row needs review: flag scores {side} "
            f"{low!r}"
        )
    out, rule_in = (
        (f"over {high!r}", f"up to {low!r}") if lower else (f"under {low!r}", f"from {high!r} on")
    )
    return (
        f"rule out scores {out}, rule in those {rule_in}, and review the "
        f"{percent(model.review.share.value)} between"
    )


def guarantee_texts(findings: Evaluation) -> list[str]:
    """What the best model's guarantee promises, and then what it does not."""
    model, plan = findings.models.get(findings.verdict.best or ""), findings.plan
    cuts = [] if model is None else [model.threshold, *(model.thresholds or {}).values()]
    kinds = {each.guaranteed for each in cuts if each is not None} - {None}
    if not kinds:
        return []
    needs = joined(
        f"{r.metric.name} of at {'least' if r.side > 0 else 'most'} {r.limit:.12g}"
        for r in plan.limits
    )
    where = "this threshold" if len(cuts) == 1 and plan.band is None else "these thresholds"
    short_of = [
        text
        for slices in by_column(findings).values()
        for text in shortfall_sentences(slices, findings)
    ]
    return [
        f"At {where}, {findings.verdict.best} will give {needs} on future rows, with "
        f"{percent(plan.level)} confidence{'' if kinds == {'exact'} else ' in large samples'}.",
        "It does not cover any single slice, any other metric, or rows that come from another "
        "population or a later time.",
        *short_of,
    ]


def band_rows(model: ModelResult, name: str, named: Namer) -> Rows:
    if model.review is None:
        return []
    c = model.review.counts
    sides = {
        "positives": (c.fn, c.positives_reviewed, c.tp),
        "negatives": (c.tn, c.negatives_reviewed, c.fp),
    }
    rows = [[side, *map(amount, cells)] for side, cells in sides.items()]
    return [[named(name), "ruled out", "reviewed", "ruled in"], *rows]


def checks_sentence(findings: Evaluation) -> str | None:
    """Those on all the rows. A slice's are told with its column."""
    found = [
        f"{each.metric}{each.bound}{each.limit:.12g} {_OUTCOMES[each.outcome]}, at "
        f"{shown(each.estimate)}"
        for each in findings.checks or ()
        if each.slice is None and each.label is None
    ]
    alike: dict[str, list[str]] = {}
    for check in sorted(findings.checks or (), key=lambda check: OUTCOMES.index(check.outcome)):
        if check.slice is None and check.label is not None:
            claim = f"{check.metric}{check.bound}{check.limit:.12g} {_OUTCOMES[check.outcome]}"
            alike.setdefault(claim, []).append(f"{check.label} ({figure(check.estimate.value)})")
    found += [f"{claim} for {some_names(labels, 4)}" for claim, labels in alike.items()]
    return f"On these rows, the decision's {'; '.join(found)}." if found else None
