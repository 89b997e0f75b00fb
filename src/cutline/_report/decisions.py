"""A review band, and the checks of a saved decision, in words and rows."""

from cutline._decision.assess import Evaluation
from cutline._decision.plan import Plan
from cutline._errors import joined
from cutline._report.rows import Namer, Rows
from cutline._report.terminal import short
from cutline._report.words import amount, figure, percent, shown
from cutline._results.records import ModelResult

_OUTCOMES = {
    "pass": "still holds",
    "fail": "no longer holds",
    "undecided": "is neither shown to hold nor shown to be broken",
}


def band_sentence(model: ModelResult, plan: Plan) -> str:
    assert model.review is not None
    assert model.threshold is not None
    low, high, lower = model.review.low, model.review.high, model.threshold.side == "<="
    expected = model.threshold.expected or dict[str, float]()
    names = dict.fromkeys(each.metric.name for each in plan.limits)
    gives = joined(f"{name} {figure(expected[name])}" for name in names if name in expected)
    gives = gives and f", and expect {gives}"
    if low == high:
        side = "at or below" if lower else "at or above"
        return (
            f"One threshold meets both requirements, so no row needs review: flag scores {side} "
            f"{low!r}{gives}."
        )
    out, rule_in = (
        (f"over {high!r}", f"up to {low!r}") if lower else (f"under {low!r}", f"from {high!r} on")
    )
    return (
        f"Rule out scores {out}, rule in those {rule_in}, review the "
        f"{percent(model.review.share.value)} between{gives}."
    )


def band_rows(model: ModelResult, name: str, named: Namer = short) -> Rows:
    if model.review is None:
        return []
    c = model.review.counts
    sides = {
        "positives": (c.fn, c.positives_reviewed, c.tp),
        "negatives": (c.tn, c.negatives_reviewed, c.fp),
    }
    rows = [[side, *map(amount, cells)] for side, cells in sides.items()]
    return [[named(name), "ruled out", "reviewed", "ruled in"], *rows]


def checks_sentence(findings: Evaluation) -> list[str]:
    """Those on all the rows. A slice's are told with its column."""
    found = [
        f"{each.metric}{each.bound}{each.limit:.12g} {_OUTCOMES[each.outcome]}, at "
        f"{shown(each.estimate)}"
        for each in findings.checks or ()
        if each.slice is None
    ]
    return [f"On these rows, the decision's {'; '.join(found)}."] if found else []
