"""A gate's outcome, for a terminal and for a pull request."""

from collections import Counter
from collections.abc import Collection

from cutline._analysis.checks import OUTCOMES
from cutline._analysis.evaluation import Gated
from cutline._analysis.records import Check
from cutline._markup import literal, markdown_table, notebook_table
from cutline._policy.power import wants_bins
from cutline._report.forwarding import forwardable_gate
from cutline._report.names import short
from cutline._report.terminal import paragraph, table, warning_lines
from cutline._report.words import averaged, percent, shown

_MOST_CHECKS = 60


def _headline(gate: Gated) -> str:
    tally, total = Counter(check.outcome for check in gate.checks), len(gate.checks)
    against = "" if gate.baseline is None else f" against {gate.baseline}"
    counts = ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in OUTCOMES if tally[outcome])
    meaning = {
        "pass": "Every check is shown to hold.",
        "fail": "At least one check is shown to be broken, allowing for their number.",
        "undecided": "No check is shown to be broken, but not all are shown to hold.",
    }
    return (
        f"Checked {gate.candidate}{against} on {gate.rows:,} rows. {meaning[gate.outcome]} "
        f"Of {total:,} check{'s' * (total > 1)}: {counts}."
    )


def _row(check: Check, macro: Collection[str]) -> list[str]:
    metric = short(averaged(check.metric, macro))
    if check.label is not None:
        metric = f"{short(check.label)}: {short(check.metric)}"
    subject = f"{metric}{' - baseline' * (check.kind == 'margin')}"
    where = (
        "all rows"
        if check.slice is None
        else f"{short(check.slice.by)}: {short(check.slice.value)}"
    )
    value = abs(check.estimate.value) if check.kind == "gap" else check.estimate.value
    holding = (value > check.limit) == (check.bound == ">=")
    needed = (
        ""
        if check.rows_needed is None
        else f"{check.rows_needed:,} to {'pass' if holding else 'fail'}"
    )
    limit = f"{subject} {check.bound} {check.limit:.12g}"
    if check.kind == "gap":
        limit = f"{subject} gap within ±{check.limit:.12g}"
    return [check.outcome, limit, where, shown(check.estimate), needed]


def _rows(gate: Gated) -> tuple[list[list[str]], list[str]]:
    """The table, worst first, and a note on what it leaves out."""
    checks = sorted(gate.checks, key=lambda check: OUTCOMES.index(check.outcome))
    header = [
        "outcome",
        "check",
        "where",
        f"estimate ({percent(gate.level)} interval)",
        "rows needed",
    ]
    most = 20 if any(check.label is not None for check in checks) else _MOST_CHECKS
    rows = [header, *(_row(check, gate.macro) for check in checks[:most])]
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    more = len(checks) - most
    notes = [f"The JSON has {more:,} more checks."] if more > 0 else []
    for by in dict.fromkeys(c.slice.by for c in checks if c.kind == "gap" and c.slice):
        against = short(gate.references.get(by, "all the other rows"))
        notes.append(f"In {short(by)}, a gap is a slice's difference from {against}.")
    for name in dict.fromkeys(c.metric for c in checks if c.kind == "margin"):
        if name in gate.ideals:
            notes.append(f"The margin for {name} is on its distance from {gate.ideals[name]:g}.")
    if any(check.outcome == "undecided" and wants_bins(check.estimate) for check in checks):
        notes.append("The bins widen an undecided check's interval, so use more of them.")
    return rows, notes


def gate_text(gate: Gated) -> str:
    rows, notes = _rows(gate)
    headline = paragraph(f"{gate.outcome.upper()}: {_headline(gate)}")
    return "\n\n".join(filter(None, [headline, table(rows), *notes, warning_lines(gate.warnings)]))


def gate_notebook(gate: Gated) -> str:
    rows, notes = _rows(gate)
    return notebook_table([f"{gate.outcome.upper()}: {_headline(gate)}", *notes], rows)


def gate_markdown(gate: Gated) -> str:
    shared = forwardable_gate(gate)
    rows, notes = _rows(shared)
    blocks = [
        f"### cutline gate: {gate.outcome}",
        literal(_headline(gate)),
        markdown_table(rows),
        *map(literal, notes),
        "\n".join(f"- Warning: {literal(text)}" for text in shared.warnings[:_MOST_CHECKS]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
