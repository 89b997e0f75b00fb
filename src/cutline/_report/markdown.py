"""An evaluation for a manuscript."""

import re
from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._markup import literal, markdown_table
from cutline._report import picks, rows
from cutline._report.clinical import benefit_sentences, wants_benefit
from cutline._report.decisions import band_rows
from cutline._report.forwarding import forwardable
from cutline._report.groups import findings_in, weak_rows, weak_text
from cutline._report.methods import methods
from cutline._report.words import figure, percent

_MOST_ROWS, _MOST_COLUMNS = 300, 8
_RISKS = 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5


def manuscript(findings: Evaluation) -> str:
    return "\n\n".join(filter(None, _blocks(forwardable(findings)))) + "\n"


def _text(text: str) -> str:
    # At the start of a paragraph, a name could begin a list or a quotation.
    return re.sub(r"^\s*(\d*)([-+>]|(?<=\d)[.)])", r"\1\\\2", literal(text))


def _table(title: str, table: rows.Rows) -> Iterator[str]:
    if len(table) > 1:
        yield f"### {literal(title)}"
        yield markdown_table(table[: 1 + _MOST_ROWS])
    if len(table) > 1 + _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of {len(table) - 1:,} rows."


def _blocks(findings: Evaluation) -> Iterator[str]:
    yield "## Results"
    yield _text(" ".join([findings.verdict.text, *findings.remarks]))
    yield _text(rows.describe_rows(findings))
    yield "\n".join(f"- Warning: {literal(text)}" for text in findings.warnings[:_MOST_ROWS])
    yield from _table("Leaderboard", rows.leaderboard_rows(findings, str))
    yield from _table("Performance", rows.model_rows(findings, str, _MOST_COLUMNS, asides=False))
    yield from _table("Differences", rows.difference_rows(findings, findings.comparisons, str))
    for name in findings.order[:_MOST_COLUMNS] if findings.per_class else ():
        yield from _table(f"{name}, by class", rows.class_rows(findings, name, _MOST_ROWS, str))
    best = picks.slice_model(findings)
    yield from _table("Review band", band_rows(findings.models[best], best, str))
    if wants_benefit(findings):
        yield from _table("Net benefit", _benefit_rows(findings))
        yield _text(" ".join(benefit_sentences(findings)))
    for by, slices in picks.by_column(findings).items():
        metrics = picks.slice_metrics(findings)[:_MOST_COLUMNS]
        title = f"{picks.slice_model(findings)}, by {by}"
        yield from _table(title, rows.slice_rows(slices, findings, str, metrics, len(metrics)))
        yield _text(" ".join(findings_in(slices, findings)))
    yield from _table("Weak slices", weak_rows(findings, str))
    yield _text(weak_text(findings))
    text, references = methods(findings)
    yield "## Methods"
    yield re.sub(r"\\\[(\d)\\\]", r"[\1]", literal(text))
    yield "## References" * bool(references)
    yield "\n".join(f"{k}. {each}" for k, each in enumerate(references, 1))


def _benefit_rows(findings: Evaluation) -> rows.Rows:
    curves = findings.decision_curves
    first, table = next(iter(curves.values())), [["risk threshold", *curves, "treat all"]]
    for k, risk in enumerate(first.threshold.tolist()):
        if risk in _RISKS:
            cells = (
                f"{figure(each.value[k])} ({figure(each.low[k])} to {figure(each.high[k])})"
                for each in curves.values()
            )
            table.append([percent(risk), *cells, figure(first.treat_all[k])])
    return table
