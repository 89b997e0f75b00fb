"""The long summary."""

from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult, Verdict
from cutline._columns.limits import ALL_PAIRS
from cutline._report.clinical import benefit_sentences
from cutline._report.crossings import curves_sentence
from cutline._report.decisions import band_rows
from cutline._report.groups import findings_in, weak_rows, weak_text
from cutline._report.names import Namer
from cutline._report.picks import by_column, main_pairs, slice_metrics, slice_model
from cutline._report.rows import (
    class_rows,
    describe_rows,
    difference_rows,
    leaderboard_rows,
    model_rows,
    names_in,
    slice_rows,
)
from cutline._report.terminal import paragraph, table, warning_lines
from cutline._report.words import amount, answer

_MOST_CLASSES, _MOST_IN_MATRIX, _MOST_PAIRS = 20, 10, 6
_MOST_SLICES, _MOST_RANKED, _MOST_DETAILED = 24, 30, 3


def full_summary(findings: Evaluation) -> str:
    """The verdict first, then the figures behind it."""
    return "\n\n".join(filter(None, _blocks(findings, names_in(findings))))


def _blocks(findings: Evaluation, named: Namer) -> Iterator[str]:
    yield paragraph(" ".join([findings.verdict.text, *findings.remarks]))
    yield warning_lines(findings.warnings)
    yield paragraph(describe_rows(findings))
    yield from _leaderboard(findings, named)
    yield table(model_rows(findings, named, _MOST_DETAILED))
    if "roc_auc" in next(iter(findings.models.values())).metrics and not findings.per_class:
        yield "roc_auc is the chance that a random positive outranks a random negative."
    best = findings.verdict.best
    if best is not None and (rows := band_rows(findings.models[best], best, named)):
        yield table(rows)
    for name in findings.order[: 1 if len(findings.models) > 3 else None]:
        if (model := findings.models[name]).classes is not None:
            yield from _classes(name, model, findings, named)
    pairs = main_pairs(findings, _MOST_PAIRS)
    if len(rows := difference_rows(findings, pairs, named, findings.verdict.metric)) > 1:
        yield table(rows)
    texts = [*(curves_sentence(findings, each) for each in pairs), *benefit_sentences(findings)]
    yield "\n".join(paragraph(text, "  ") for text in texts if text)
    yield _ranges_won(findings.verdict, named)
    for by, slices in by_column(findings).items():
        metrics = slice_metrics(findings)[: max(len(findings.plan.asked), 2)]
        rows = slice_rows(slices[:_MOST_SLICES], findings, named, metrics, len(metrics))
        yield f"{named(slice_model(findings))} by {named(by)}:\n{table(rows)}"
        if (more := len(slices) - _MOST_SLICES) > 0:
            yield f"The JSON has {more:,} more slices."
        yield paragraph(" ".join(findings_in(slices, findings)))
    yield paragraph(weak_text(findings))
    if rows := weak_rows(findings):
        yield table(rows)


def _leaderboard(findings: Evaluation, named: Namer) -> Iterator[str]:
    if rows := leaderboard_rows(findings, named):
        yield table(rows[: 1 + _MOST_RANKED])
    notes = ["The ranks' intervals all hold at once."] if rows else []
    if (more := len(findings.models) - _MOST_RANKED) > 0:
        notes.append(f"The JSON has {more:,} more models.")
    if len(findings.models) > ALL_PAIRS:
        notes.append(f"With over {ALL_PAIRS} models, only the pairs with the best are reported.")
    if len(findings.models) > _MOST_DETAILED:
        notes.append(f"Below are the first {_MOST_DETAILED} in detail; the JSON has them all.")
    yield paragraph(" ".join(notes))


def _ranges_won(verdict: Verdict, named: Namer) -> str:
    """Only where more than one model wins somewhere."""
    lines = []
    for title, won in (
        ("prevalence", verdict.best_by_prevalence),
        ("cost_fn / cost_fp", verdict.best_by_cost_ratio),
    ):
        if won is not None and len(won) > 1:
            parts = [
                f"{named(each.model)} {each.low:.3g} to {each.high:.3g}"
                for each in won[:_MOST_PAIRS]
            ]
            more = f"; {len(won) - len(parts):,} more in the JSON" * (len(won) > len(parts))
            lines.append(
                paragraph(f"Least cost on these rows, by {title}: {', '.join(parts)}{more}.", "  ")
            )
    return "\n".join(lines)


def _classes(name: str, model: ModelResult, findings: Evaluation, named: Namer) -> Iterator[str]:
    labels = findings.labels
    if len(labels) <= _MOST_IN_MATRIX and model.cells is not None:
        cells = {(truth, predicted): total for truth, predicted, total in model.cells}
        given = [*labels, *{p for _, p in cells if p is None}]
        rows = [[named(t), *(amount(cells.get((t, p), 0)) for p in given)] for t in labels]
        yield f"{named(name)}: rows are the truth, columns the prediction"
        yield table([["", *(named(answer(p)) for p in given)], *rows])
    if rows := class_rows(findings, name, _MOST_CLASSES, named, brief=True):
        what = "labels" if findings.task == "multilabel" else "classes"
        if len(labels) > _MOST_CLASSES:
            yield f"{named(name)}: the {len(rows) - 1} weakest {what}"
        elif model.cells is None:
            yield f"{named(name)}: its {what}" + ", the weakest first" * (what == "labels")
        yield table(rows)
