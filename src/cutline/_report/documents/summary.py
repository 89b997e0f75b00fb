"""The short summary, for a terminal and for a notebook."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.findings import models, slices
from cutline._analysis.records import Slice
from cutline._errors import FLAGS, Doubt
from cutline._report import picks
from cutline._report.blocks import Block, Items, Rows, Table, Text
from cutline._report.documents import tables
from cutline._report.names import LONGEST, shortened
from cutline._report.rendering.text import fits, notebook, terminal, width
from cutline._report.words import plural
from cutline._report.words.findings import method_notes, sentences
from cutline._report.words.rows import describe_rows, population
from cutline._report.words.spelling import readable

_MODELS, _SLICES, _CLASSES, _WEAK, _METRICS, _WARNINGS = 15, 10, 5, 3, 12, 10
_PERIODS, _IN_MATRIX = 13, 8
_FEW_LINES, _MOST_LINES = 25, 50
_VERDICT_LINES, _LINES_OF_A_NOTE = 10, 4
_FAILURES, _CALM = {"shortfall", "possible_shortfall", "reversal"}, {"no_gap", "no_change"}


def in_terminal(result: Evaluation | Gated, *blocks: Block) -> str:
    fitted = [_narrow(result, x) if isinstance(x, Table) else shortened(result, x) for x in blocks]
    return terminal(readable(result, fitted))


def _narrow(result: Evaluation | Gated, table: Any) -> Any:
    """A slice or a lone model has the room that two estimates leave beside it.

    A class stands beside three, and several models beside each other, so they have less.
    """
    roomy = max(width() - 2 * len("0.0050 (0.0040 to 0.0060)  "), LONGEST)
    return shortened(result, table, LONGEST, roomy)


def summary(result: Evaluation) -> str:
    """Notes go from the last one up. Only if the first few would still not fit do tables go: the
    matrix first, and then the others from the last one up."""
    laid_out = partial(in_terminal, result)
    about = population(result) + (" Scores were binned." if result.binned else "")
    rows = _narrow(result, tables.confusion(result, result.leader, _IN_MATRIX))
    matrix = laid_out(Table(rows)) if result.verdict.best is not None and fits(rows) else ""
    details = list(map(laid_out, _details(result, fitted=True)))
    verdict = _capped(laid_out(Items(result.lines)), _VERDICT_LINES)
    parts = [laid_out(Items(_doubts(result)[:3])), verdict, laid_out(Table(_models(result), about))]
    parts += [matrix, laid_out(Items(method_notes(result))), *details]
    spelled = readable(result, shortened(result, _notes(result)))
    notes = [_capped(terminal([Items([note])]), _LINES_OF_A_NOTE) for note in spelled]

    def text(noted: int) -> str:
        last = [*notes[:noted], terminal([Text(_rest(result, len(notes) - noted))])]
        return "\n\n".join([*filter(None, parts), "\n".join(last)])

    few = len(result.models) <= 3 and len(result.slices or ()) <= _SLICES and not result.times
    noted = len(notes)
    while noted > 2 and text(noted).count("\n") >= (_FEW_LINES if few else _MOST_LINES):
        noted -= 1
    for table in [matrix, *reversed(details)]:
        if text(noted).count("\n") >= _MOST_LINES:
            parts.remove(table)
    return text(noted if text(noted).count("\n") < _MOST_LINES else 0)


def notebook_summary(result: Evaluation) -> str:
    """Here there is room for every interval, and for the comparisons."""
    blocks = [
        Items([*_doubts(result), result.verdict.text, *_notes(result)[:10], describe_rows(result)]),
        Table(tables.ranking(result, picks.main_metrics(result)), most=_MODELS),
        Table(tables.differences(result, picks.main_pairs(result, 6), result.verdict.metric)),
        Table(tables.confusion(result, result.leader, _IN_MATRIX)),
    ]
    return notebook(readable(result, [*blocks, *_details(result, fitted=False)]))


def _capped(text: str, most: int) -> str:
    lines = text.split("\n")
    return text if len(lines) <= most else "\n".join(lines[:most]) + " …"


def _fitted(
    result: Evaluation, table: Callable[[Sequence[str], int], Rows], metrics: Sequence[str]
) -> Rows:
    """With as many intervals as fit, and without the last metrics that nobody asked for."""
    wanted = {*result.plan.asked, *picks.required_metrics(result)}
    needed = max((k + 1 for k, name in enumerate(metrics) if name in wanted), default=1)
    for kept in range(len(metrics), needed - 1, -1):
        for intervals in range(kept, 0, -1):
            if fits(_narrow(result, rows := table(metrics[:kept], intervals))):
                return rows
    return table(metrics[:needed], 1)


def _models(result: Evaluation) -> Rows:
    metrics = picks.main_metrics(result)[:_METRICS]
    # What was asked of a few models has its intervals, with a row for each metric if need be.
    if result.plan.asked and len(result.models) <= (1 if result.slices else 3):
        whole = _narrow(result, tables.ranking(result, metrics))
        if fits(tables.turned(whole)) and not fits(whole):
            return tables.turned(whole)
    return _fitted(result, lambda *shown: tables.ranking(result, *shown)[: 1 + _MODELS], metrics)


def _tabled_slices(result: Evaluation) -> list[Slice]:
    """The worst of those that are no periods, and then the latest periods in their order."""
    others = [piece for piece in result.slices or () if piece.by not in result.times]
    periods = [piece for by in result.times for piece in result.columns[by][-_PERIODS:]]
    return [*picks.worst_first(result, others)[:_SLICES], *periods[:_PERIODS]]


def _details(result: Evaluation, fitted: bool) -> list[Table]:
    """The leading model's band, worst slices, weak slices and weakest classes."""
    worst, sliced = _tabled_slices(result), []

    def worst_rows(metrics: Sequence[str], intervals: int | None = None) -> Rows:
        rows = tables.slices(result, worst, metrics, intervals)
        rows[0][0] = f"{result.leader} by {rows[0][0]}"
        return rows

    if worst and (metrics := picks.slice_metrics(result)[:_METRICS]):
        sliced = _fitted(result, worst_rows, metrics) if fitted else worst_rows(metrics)
    answers, weak = tables.answers(result)[: 1 + _WEAK], tables.weak_slices(result)[: 1 + _WEAK]
    classes = tables.classes(result, result.leader, _CLASSES, brief=True)
    return [Table(rows) for rows in (tables.band(result), answers, sliced, weak, classes) if rows]


def _doubts(result: Evaluation) -> list[str]:
    return [f"Warning: {text}" for text in result.warnings if isinstance(text, Doubt)]


def _notes(result: Evaluation) -> list[str]:
    """What would change a decision, the most pressing first."""
    sliced = [f for by in islice(result.columns, 8) for f in slices.in_column(result, by)]
    failures = [f for f in sliced if f.kind in _FAILURES]
    calm = [f for f in sliced if f.kind in _CALM]
    others = [f for f in sliced if f.kind not in _FAILURES | _CALM]
    rivals = [f for f in others if f.model not in (None, result.leader)]
    others = [f for f in others if f.model in (None, result.leader)]
    if not result.weak_slices:
        others += slices.weak_slices(result)
    others += islice(models.net_benefits(result), 3)
    warnings = [f"Warning: {x}" for x in result.warnings[:_WARNINGS] if not isinstance(x, Doubt)]
    notes = [*warnings[:1], *sentences(result, failures), *warnings[1:3]]
    notes += [*sentences(result, others), *result.remarks, *sentences(result, [*calm, *rivals])]
    return list(dict.fromkeys([*notes, *warnings[3:]]))


def _rest(result: Evaluation, notes: int) -> str:
    left = {
        "model": len(result.models) - _MODELS,
        "slice": len(result.slices or ()) - len(_tabled_slices(result)),
        "note": notes + max(len(result.warnings) - _WARNINGS, 0),
    }
    more = ", ".join(plural(number, what) for what, number in left.items() if number > 0)
    how = "--full, --html or --json" if FLAGS else "summary(full=True) or to_html(path)"
    return f"Not shown: {more}. For more, use {how}." if more else f"For more, use {how}."
