"""A gate's outcome, and the table of checks that a confirmation's page shares with it."""

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.records import Check
from cutline._inference.estimates import wants_bins
from cutline._report.blocks import Document, Section, Table, Text, warning_items
from cutline._report.documents.summary import in_terminal
from cutline._report.documents.tables import headed
from cutline._report.forwarding import forwardable_gate
from cutline._report.rendering.text import markdown, notebook
from cutline._report.words import figure, percent, shown
from cutline._report.words.checks import claim, gate_sentences, worst_first
from cutline._report.words.spelling import readable

_CHECKS, _CHECKS_OF_LABELS = 60, 20


def gate_summary(gate: Gated, in_notebook: bool = False) -> str:
    blocks = [Text(f"{gate.outcome.upper()}: {gate_sentences(gate)}"), *_details(gate, 10)]
    return notebook(readable(gate, blocks)) if in_notebook else in_terminal(gate, *blocks)


def gate_comment(gate: Gated) -> str:
    """For a pull request. Its tally is of all the checks, since the outcome is."""
    blocks = [Text(gate_sentences(gate)), *_details(forwardable_gate(gate), _CHECKS)]
    return markdown([Section(f"cutline gate: {gate.outcome}", readable(gate, blocks))], level=3)


def _details(gate: Gated, most_warnings: int) -> Document:
    yield check_table(gate, _CHECKS)
    for name in dict.fromkeys(check.metric for check in gate.checks if check.kind == "margin"):
        if name in gate.ideals:
            yield Text(f"The margin for {name} is on its distance from {gate.ideals[name]:g}.")
    if any(check.outcome == "undecided" and wants_bins(check.estimate) for check in gate.checks):
        yield Text("The bins widen an undecided check's interval, so use more of them.")
    yield warning_items(gate.warnings, most_warnings)


def check_table(result: Evaluation | Gated, most: int, title: str = "") -> Table:
    rows, checks = [], worst_first(result.checks or ())
    for check in checks:
        where = f"{check.slice.by}: {check.slice.value}" if check.slice else "all rows"
        against = "" if check.against is None else str(check.against)
        figures = ", ".join(map(figure, check._values)), shown(check.estimate), _rows_needed(check)
        rows.append([check.outcome, claim(result, check), where, against, *figures])
    needed = "labels needed" if result.labelled or "strata" in result.options else "rows needed"
    estimate = f"estimate ({percent(result.level)} interval)"
    headings = "outcome", "check", "where", "against", "candidate, baseline", estimate, needed
    by_label = any(check.label is not None for check in checks)
    return Table(headed(headings, rows), title, _CHECKS_OF_LABELS if by_label else most, keys=3)


def _rows_needed(check: Check) -> str:
    if check.rows_needed is None:
        return ""
    value = abs(check.estimate.value) if check.kind == "gap" else check.estimate.value
    holding = (value > check.limit) == (check.bound == ">=")
    return f"{check.rows_needed:,} to {'pass' if holding else 'fail'}"
