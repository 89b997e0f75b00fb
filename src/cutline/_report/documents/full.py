"""The long summary and the manuscript: the verdict first, and then the figures behind it."""

from typing import NamedTuple

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import net_benefits
from cutline._analysis.findings.slices import in_column
from cutline._columns.limits import ALL_PAIRS
from cutline._report import picks
from cutline._report.blocks import Document, Items, Section, Table, Text, warning_items
from cutline._report.documents import tables
from cutline._report.documents.summary import in_terminal
from cutline._report.forwarding import forwardable
from cutline._report.rendering.text import markdown
from cutline._report.words.findings import curves_sentence, formula, search_text, sentences
from cutline._report.words.methods import methods
from cutline._report.words.outcomes import held_back, least_cost, meanings
from cutline._report.words.rows import describe_rows
from cutline._report.words.spelling import readable

_IN_MATRIX, _PAIRS = 10, 6


class _Room(NamedTuple):
    warnings: int
    ranked: int
    detailed: int
    classes: int
    slices: int
    metrics: int
    """Of each slice, unless more were asked for."""


_TERMINAL = _Room(warnings=10, ranked=30, detailed=3, classes=20, slices=24, metrics=2)
_PAPER = _Room(warnings=300, ranked=300, detailed=8, classes=300, slices=300, metrics=8)


def full_summary(result: Evaluation) -> str:
    verdict = Items([*result.lines, *result.remarks])
    return in_terminal(result, verdict, *_results(result, _TERMINAL))


def manuscript(result: Evaluation) -> str:
    result = forwardable(result)
    text, references = methods(result)
    verdict = Text(" ".join([*result.lines, *result.remarks]))
    results = Section("Results", [verdict, *_results(result, _PAPER)])
    body = readable(result, [results, Section("Methods", [Text(text)])], for_a_paper=True)
    return markdown([*body, Section("References", [Items(references, numbered=True)])])


def _results(result: Evaluation, room: _Room) -> Document:
    """A paper has every difference, and none of the remarks that help one to explore."""
    names, paper, deciding = result.order[: room.detailed], room is _PAPER, result.verdict.metric
    yield warning_items(result.warnings, room.warnings)
    yield Text(describe_rows(result))
    if len(result.models) > 2 and result.verdict.best is not None:
        yield Table(tables.ranking(result, [deciding]), "Leaderboard", room.ranked)
        yield Text("The ranks' intervals all hold at once.")
    some = f" of the first {len(names)}" if len(result.models) > len(names) else ""
    yield Table(tables.models(result, names, asides=not paper), f"Performance{some}")
    if paper:
        yield Table(tables.differences(result, result.comparisons), "Differences", room.ranked)
    else:
        pairs = picks.main_pairs(result, _PAIRS)
        yield Items([text for text in (meanings(result, [deciding]), held_back(result)) if text])
        yield Table(tables.differences(result, pairs, deciding), "Differences")
        curves = (curves_sentence(result, pair) for pair in pairs)
        yield Items([*filter(None, curves), *least_cost(result)])
    if len(result.models) > ALL_PAIRS:
        yield Text(f"With over {ALL_PAIRS} models, only the pairs with the best are reported.")
    yield Table(tables.band(result), "Review band")
    yield Table(tables.answers(result), "Answers", room.classes)
    what = "labels" if result.task == "multilabel" else "classes"
    what = f"{room.classes} weakest {what}" if len(result.labels) > room.classes else what
    for name in names[:1] if some and not paper else names:
        yield Table(tables.confusion(result, name, 0 if paper else _IN_MATRIX))
        brief = result.task == "multilabel" and not paper
        yield Table(tables.classes(result, name, room.classes, brief), f"{name}: its {what}")
    rivals = (name for name in names[1:] if name in result.calibrations)
    yield Items([f"The update of {name} is {formula(result, name)}." for name in rivals])
    if result.wants_benefit:
        yield Table(tables.net_benefit(result), "Net benefit")
        yield Text(" ".join(sentences(result, net_benefits(result))))
    metrics = picks.slice_metrics(result)[: max(len(result.plan.asked), room.metrics)]
    for by, slices in result.columns.items():
        rows = tables.slices(result, slices, metrics)
        yield Table(rows, f"{result.leader}, by {by}", room.slices)
        yield Text(" ".join(sentences(result, in_column(result, by))))
    yield Text(search_text(result))
    yield Table(tables.weak_slices(result), "Weak slices")
