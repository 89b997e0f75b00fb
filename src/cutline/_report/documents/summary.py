"""The short summary, for a terminal and for a notebook."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings import models, slices
from cutline._errors import FLAGS, Doubt
from cutline._report import picks
from cutline._report.blocks import Block, Items, Rows, Table, Text, filled
from cutline._report.documents.tables import Tables, describe_rows, population
from cutline._report.names import short
from cutline._report.rendering.text import fits, notebook, terminal
from cutline._report.words import plural
from cutline._report.words.findings import method_notes, sentences
from cutline._report.words.spelling import readable

_MODELS, _SLICES, _CLASSES, _WEAK, _METRICS, _WARNINGS = 15, 10, 5, 3, 12, 10
_PERIODS, _IN_MATRIX = 13, 8
_FEW_LINES, _MOST_LINES = 25, 50
_VERDICT_LINES, _LINES_OF_A_NOTE = 10, 4
_FAILURES, _CALM = {"shortfall", "possible_shortfall"}, {"no_gap", "no_change"}


def summary(result: Evaluation) -> str:
    """Notes go from the last one up, and tables only if the first few would not fit otherwise."""

    def laid_out(block: Block) -> str:
        return terminal([readable(result, block)])

    tables = Tables.for_terminal(result)
    verdict = _capped(laid_out(Items(result.lines)), _VERDICT_LINES)
    about = population(result) + (" Scores were binned." if result.binned else "")
    doubts = [f"Warning: {text}" for text in result.warnings if isinstance(text, Doubt)]
    head = [laid_out(Items(doubts[:3]))] if doubts else []
    head += [verdict, laid_out(Table(_models(tables), about))]
    matrix = tables.confusion(result.leader, _IN_MATRIX) if result.verdict.best is not None else []
    head += [laid_out(Table(matrix))] if matrix and fits(matrix) else []
    head += [laid_out(Items(texts)) for texts in [method_notes(result)] if texts]
    details = [laid_out(table) for table in filled(_details(tables, fitted=True))]
    notes = [_capped(laid_out(Items([note])), _LINES_OF_A_NOTE) for note in _notes(result)]

    def text(tabled: int, noted: int) -> str:
        last = [*notes[:noted], terminal([Text(_rest(result, len(notes) - noted))])]
        return "\n\n".join([*head, *details[:tabled], "\n".join(last)])

    few = len(result.models) <= 3 and len(result.slices or ()) <= _SLICES and not result.times
    fewest = min(len(notes), 2)
    for noted in range(len(notes), fewest - 1, -1):
        if (page := text(len(details), noted)).count("\n") < (_FEW_LINES if few else _MOST_LINES):
            return page
    for tabled in range(len(details), -1, -1):
        if (page := text(tabled, fewest)).count("\n") < _MOST_LINES:
            return page
    return text(0, 0)


def notebook_summary(result: Evaluation) -> str:
    """Here there is room for every interval, and for the comparisons."""
    tables = Tables(result)
    ranking = tables.ranking(_MODELS, picks.main_metrics(result))
    pairs = tables.differences(picks.main_pairs(result, 6), result.verdict.metric)
    doubts = (f"Warning: {text}" for text in result.warnings if isinstance(text, Doubt))
    texts = Items([*doubts, result.verdict.text, *_notes(result)[:10], describe_rows(result)])
    matrix = Table(tables.confusion(result.leader, _IN_MATRIX))
    blocks = [texts, Table(ranking), Table(pairs), matrix, *_details(tables, fitted=False)]
    return notebook(readable(result, blocks))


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
            if fits(rows := table(metrics[:kept], intervals)):
                return rows
    return table(metrics[:needed], 1)


def _models(tables: Tables) -> Rows:
    result = tables.result
    metrics = picks.main_metrics(result)[:_METRICS]
    # What was asked of a few models has its intervals, with a row for each metric if need be.
    if result.plan.asked and len(result.models) <= (1 if result.slices else 3):
        whole = tables.ranking(_MODELS, metrics)
        turned = [list(column) for column in zip(*whole, strict=True)]
        if fits(turned) and not fits(whole):
            return turned
    return _fitted(result, partial(tables.ranking, _MODELS), metrics)


def _details(tables: Tables, fitted: bool) -> list[Table]:
    """The leading model's band, worst slices, weak slices and weakest classes."""
    result = tables.result
    worst = picks.tabled_slices(result, _SLICES, _PERIODS)

    def worst_rows(metrics: Sequence[str], intervals: int | None = None) -> Rows:
        rows = tables.slices(worst, metrics, intervals)
        rows[0][0] = f"{tables.named(result.leader)} by {rows[0][0]}"
        return rows

    sliced = []
    if worst and (metrics := picks.slice_metrics(result)[:_METRICS]):
        sliced = _fitted(result, worst_rows, metrics) if fitted else worst_rows(metrics)
    classes = tables.classes(result.leader, _CLASSES, brief=True)
    if classes and len(result.labels) > _CLASSES:
        classes[0][0] = f"weakest {classes[0][0]}"
    weak = Tables(result, short).weak_slices()[: 1 + _WEAK]
    return [Table(rows) for rows in (tables.band(), tables.answers(_WEAK), sliced, weak, classes)]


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
    warnings = [
        f"Warning: {text}" for text in result.warnings[:_WARNINGS] if not isinstance(text, Doubt)
    ]
    notes = [*warnings[:1], *sentences(result, failures), *warnings[1:3]]
    notes += [
        *sentences(result, others),
        *result.remarks,
        *sentences(result, [*calm, *rivals]),
        *warnings[3:],
    ]
    return list(dict.fromkeys(notes))


def _rest(result: Evaluation, notes: int) -> str:
    left = {
        "model": len(result.models) - _MODELS,
        "slice": len(result.slices or ()) - len(picks.tabled_slices(result, _SLICES, _PERIODS)),
        "note": notes + max(len(result.warnings) - _WARNINGS, 0),
    }
    more = ", ".join(plural(number, what) for what, number in left.items() if number > 0)
    how = "--full, --html or --json" if FLAGS else "summary(full=True) or to_html(path)"
    return f"Not shown: {more}. For more, use {how}." if more else f"For more, use {how}."
