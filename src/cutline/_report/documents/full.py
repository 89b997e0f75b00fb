"""The long summary and the manuscript: the verdict first, and then the figures behind it."""

from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import net_benefits
from cutline._analysis.findings.slices import in_column
from cutline._columns.limits import ALL_PAIRS
from cutline._report import picks
from cutline._report.blocks import Document, Items, Section, Table, Text, warning_items
from cutline._report.documents.tables import Tables, describe_rows
from cutline._report.forwarding import forwardable
from cutline._report.names import short
from cutline._report.rendering.text import MOST_MARKDOWN_ROWS, markdown, terminal
from cutline._report.words.findings import curves_sentence, formula, search_text, sentences
from cutline._report.words.methods import methods
from cutline._report.words.outcomes import held_back
from cutline._report.words.spelling import readable

_CLASSES, _IN_MATRIX, _PAIRS, _SLICES, _RANKED, _DETAILED = 20, 10, 6, 24, 30, 3
_MANUSCRIPT_COLUMNS = 8


def full_summary(result: Evaluation) -> str:
    return terminal(readable(result, _summary(Tables.for_terminal(result))))


def manuscript(result: Evaluation) -> str:
    result = forwardable(result)
    text, references = methods(result)
    sections = {
        "Results": readable(result, _results(Tables(result)), for_a_paper=True),
        "Methods": [readable(result, Text(text), for_a_paper=True)],
        "References": [Items(references, numbered=True)],
    }
    return markdown(Section(title, blocks) for title, blocks in sections.items())


def _results(tables: Tables) -> Document:
    result, models = tables.result, tables.result.order[:_MANUSCRIPT_COLUMNS]
    yield Text(" ".join([result.verdict.text, *result.remarks]))
    yield Text(describe_rows(result))
    yield warning_items(result.warnings, MOST_MARKDOWN_ROWS)
    yield Table(tables.leaderboard(), "Leaderboard")
    yield Table(tables.models(models, asides=False), "Performance")
    yield Table(tables.differences(result.comparisons), "Differences")
    for name in models:
        yield Table(tables.classes(name, MOST_MARKDOWN_ROWS), f"{name}, by class")
    yield Table(tables.band(), "Review band")
    yield Table(tables.answers(MOST_MARKDOWN_ROWS), "Answers")
    rivals = (name for name in models[1:] if name in result.calibrations)
    yield Items([f"The update of {name} is {formula(result, name)}." for name in rivals])
    if result.wants_benefit:
        yield Table(tables.net_benefit(), "Net benefit")
        yield Text(" ".join(sentences(result, net_benefits(result))))
    metrics = picks.slice_metrics(result)[:_MANUSCRIPT_COLUMNS]
    for by, slices in result.columns.items():
        yield Table(tables.slices(slices, metrics), f"{result.leader}, by {by}")
        yield Text(" ".join(sentences(result, in_column(result, by))))
    yield Table(tables.weak_slices(), "Weak slices")
    yield Text(search_text(result))


def _summary(tables: Tables) -> Document:
    result, named = tables
    yield Items([*result.lines, *result.remarks])
    yield warning_items(result.warnings, 10)
    yield Text(describe_rows(result))
    yield Table(leaderboard := tables.leaderboard()[: 1 + _RANKED])
    yield Text(" ".join(_left_out(len(result.models), bool(leaderboard))))
    yield Table(tables.models(result.order[:_DETAILED]))
    if "roc_auc" in next(iter(result.models.values())).metrics and not result.per_class:
        yield Text("roc_auc is the chance that a random positive outranks a random negative.")
    yield Text(held_back(result))
    yield Table(tables.band() if result.verdict.best is not None else [])
    yield Table(tables.answers(_CLASSES))
    for name in result.order if len(result.order) <= _DETAILED else result.order[:1]:
        yield from _classes(tables, name)
    pairs = picks.main_pairs(result, _PAIRS)
    yield Table(tables.differences(pairs, result.verdict.metric))
    curves = filter(None, (curves_sentence(result, pair) for pair in pairs))
    yield Items([*curves, *sentences(result, net_benefits(result))])
    yield Items(list(_ranges_won(tables)))
    metrics = picks.slice_metrics(result)[: max(len(result.plan.asked), 2)]
    for by, slices in result.columns.items():
        title = f"{named(result.leader)} by {named(by)}:"
        yield Table(tables.slices(slices[:_SLICES], metrics), title)
        if len(slices) > _SLICES:
            yield Text(f"The JSON has {len(slices) - _SLICES:,} more slices.")
        yield Text(" ".join(sentences(result, in_column(result, by))))
    yield Text(search_text(result))
    yield Table(Tables(result, short).weak_slices())


def _left_out(models: int, ranked: bool) -> Iterator[str]:
    if ranked:
        yield "The ranks' intervals all hold at once."
    if models > _RANKED:
        yield f"The JSON has {models - _RANKED:,} more models."
    if models > ALL_PAIRS:
        yield f"With over {ALL_PAIRS} models, only the pairs with the best are reported."
    if models > _DETAILED:
        yield f"Below are the first {_DETAILED} in detail; the JSON has them all."


def _ranges_won(tables: Tables) -> Iterator[str]:
    """Only where more than one model wins somewhere."""
    verdict = tables.result.verdict
    ranges = {
        "prevalence": verdict.best_by_prevalence,
        "cost_fn / cost_fp": verdict.best_by_cost_ratio,
    }
    for title, leads in ranges.items():
        if leads is not None and len(leads) > 1:
            texts = [f"{tables.named(w.model)} {w.low:.3g} to {w.high:.3g}" for w in leads[:_PAIRS]]
            more = f"; {len(leads) - _PAIRS:,} more in the JSON" if len(leads) > _PAIRS else ""
            yield f"Least cost on these rows, by {title}: {', '.join(texts)}{more}."


def _classes(tables: Tables, name: str) -> Document:
    result, named = tables
    counted = result.models[name].cells is not None
    yield Table(tables.confusion(name, _IN_MATRIX))
    if rows := tables.classes(name, _CLASSES, brief=True):
        several = result.task == "multilabel"
        if len(result.labels) > _CLASSES:
            yield Text(
                f"{named(name)}: the {_CLASSES} weakest {'labels' if several else 'classes'}"
            )
        elif not counted:
            yield Text(
                f"{named(name)}: its {'labels, the weakest first' if several else 'classes'}"
            )
        yield Table(rows)
