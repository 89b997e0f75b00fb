"""The checks of a gate or of a saved decision, in words."""

from collections import Counter
from collections.abc import Iterable

from cutline._analysis.checks import OUTCOMES
from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.records import Check
from cutline._report.words import figure, plural, shown, some_names
from cutline._report.words.rows import sampled
from cutline._report.words.spelling import averaged

_OF_GATE = {
    "pass": "Every check is shown to hold.",
    "fail": "At least one check is shown to be broken, allowing for their number.",
    "undecided": "No check is shown to be broken, but not all are shown to hold.",
}
_OF_DECISION = {
    "pass": "holds",
    "fail": "does not hold",
    "undecided": "is neither shown to hold nor shown to be broken",
}


def worst_first(checks: Iterable[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: OUTCOMES.index(check.outcome))


def claim(result: Evaluation | Gated, check: Check) -> str:
    subject = averaged(result, check.metric)
    if check.label is not None:
        subject = f"{check.label}: {check.metric}"
    if check.kind == "gap":
        return f"{subject} gap within ±{check.limit:.12g}"
    subject += {"margin": " - baseline", "ratio": " ratio"}.get(check.kind, "")
    return f"{subject} {check.bound} {check.limit:.12g}"


def check_sentence(result: Evaluation | Gated, check: Check) -> str:
    where = f"Where {check.slice.by} is {check.slice.value}" if check.slice else "On all the rows"
    where += "" if check.against is None else f", against {check.against}"
    outcome = {"pass": "passes", "fail": "fails", "undecided": "is undecided"}[check.outcome]
    return f"{where}, the check {claim(result, check)} {outcome}, at {shown(check.estimate)}."


def gate_sentences(gate: Gated) -> str:
    tally = Counter(check.outcome for check in gate.checks)
    counts = ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in OUTCOMES if tally[outcome])
    against = "" if gate.baseline is None else f" against {gate.baseline}"
    labelled = "" if gate.labelled is None else f", of which {gate.labelled:,} are labelled"
    return (
        f"Checked {gate.candidate}{against} on {gate.rows:,} rows{labelled}. "
        f"{_OF_GATE[gate.outcome]} Of {plural(len(gate.checks), 'check')}: {counts}.{sampled(gate)}"
    )


def confirmation_sentence(result: Evaluation) -> str:
    """Of the checks on all the rows. A slice's are told with its column."""

    def told(check: Check) -> str:
        return f"{check.metric}{check.bound}{check.limit:.12g} {_OF_DECISION[check.outcome]}"

    checks = [check for check in result.checks or () if check.slice is None]
    clauses = [f"{told(c)}, at {shown(c.estimate)}" for c in checks if c.label is None]
    labels: dict[str, list[str]] = {}
    for check in worst_first(check for check in checks if check.label is not None):
        labels.setdefault(told(check), []).append(f"{check.label} ({figure(check.estimate.value)})")
    clauses += [f"{text} for {some_names(names, 4)}" for text, names in labels.items()]
    whose = "" if len(result.models) == 1 else f" and for {result.plan.confirming}"
    return f"On these rows{whose}, the decision's {'; '.join(clauses)}." if clauses else ""
