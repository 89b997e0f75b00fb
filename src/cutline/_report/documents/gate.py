"""A gate's outcome, and the table of checks that a confirmation's page shares with it."""

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.records import Check
from cutline._inference.estimates import wants_bins
from cutline._report.blocks import Document, Section, Table, Text, warning_items
from cutline._report.documents.tables import from_columns
from cutline._report.forwarding import forwardable_gate
from cutline._report.names import Namer, short
from cutline._report.rendering.text import markdown, notebook, terminal
from cutline._report.words import figure, percent, shown
from cutline._report.words.checks import claim, gate_sentences, worst_first
from cutline._report.words.spelling import readable

_CHECKS, _CHECKS_OF_LABELS = 60, 20


def gate_summary(gate: Gated, in_notebook: bool = False) -> str:
    blocks = [Text(f"{gate.outcome.upper()}: {gate_sentences(gate)}"), *_details(gate, 10)]
    return (notebook if in_notebook else terminal)(readable(gate, blocks))


def gate_comment(gate: Gated) -> str:
    """For a pull request. Its tally is of all the checks, since the outcome is."""
    blocks = [Text(gate_sentences(gate)), *_details(forwardable_gate(gate), _CHECKS)]
    return markdown([Section(f"cutline gate: {gate.outcome}", readable(gate, blocks))], level=3)


def _details(gate: Gated, most_warnings: int) -> Document:
    yield from check_blocks(gate, _CHECKS, short)
    for name in dict.fromkeys(check.metric for check in gate.checks if check.kind == "margin"):
        if name in gate.ideals:
            yield Text(f"The margin for {name} is on its distance from {gate.ideals[name]:g}.")
    if any(check.outcome == "undecided" and wants_bins(check.estimate) for check in gate.checks):
        yield Text("The bins widen an undecided check's interval, so use more of them.")
    yield warning_items(gate.warnings, most_warnings)


def check_blocks(result: Evaluation | Gated, most: int, named: Namer, title: str = "") -> Document:
    every = worst_first(result.checks or ())
    checks = every[: _CHECKS_OF_LABELS if any(c.label is not None for c in every) else most]
    places = (
        f"{named(c.slice.by)}: {named(c.slice.value)}" if c.slice else "all rows" for c in checks
    )
    columns = [
        ["outcome", *(check.outcome for check in checks)],
        ["check", *(claim(result, check, named) for check in checks)],
        ["where", *places],
        ["against", *("" if c.against is None else named(c.against) for c in checks)],
        ["candidate, baseline", *(", ".join(map(figure, c._values)) for c in checks)],
        [f"estimate ({percent(result.level)} interval)", *(shown(c.estimate) for c in checks)],
        [
            "labels needed" if result.labelled or "strata" in result.options else "rows needed",
            *map(_rows_needed, checks),
        ],
    ]
    yield Table(from_columns(columns), title, keys=3)
    if len(every) > len(checks):
        yield Text(f"The JSON has {len(every) - len(checks):,} more checks.", aside=True)


def _rows_needed(check: Check) -> str:
    if check.rows_needed is None:
        return ""
    value = abs(check.estimate.value) if check.kind == "gap" else check.estimate.value
    holding = (value > check.limit) == (check.bound == ">=")
    return f"{check.rows_needed:,} to {'pass' if holding else 'fail'}"
