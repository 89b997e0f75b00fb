"""The page, from what every reader needs to what only some do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import crossings, guarantees, net_benefits
from cutline._analysis.findings.slices import harms, in_column, shortfalls, weak_slices
from cutline._errors import InputError
from cutline._report import picks
from cutline._report.blocks import Charts, Document, Section, Sliders, Table, Text, filled
from cutline._report.charts import Chart, Heatmap, estimates, scores, slices
from cutline._report.charts.curves import Gallery
from cutline._report.documents import tables
from cutline._report.documents.gate import check_table
from cutline._report.forwarding import forwardable
from cutline._report.names import shortened
from cutline._report.rendering.html import html
from cutline._report.words import shown, some_names
from cutline._report.words.findings import curves_sentence, search_text, sentences
from cutline._report.words.methods import methods
from cutline._report.words.outcomes import held_back, meanings, opening
from cutline._report.words.rows import describe_rows
from cutline._report.words.spelling import readable

# Past these, the page says what it leaves out, and the JSON has the rest.
_MODELS, _DETAILED, _CURVES, _SCORED, _SIDE_BY_SIDE, _PAIRS = 200, 32, 8, 2, 4, 30
_SLICES, _CLASSES, _IN_HEATMAP, _CONFUSED = 300, 1000, 20, 15
_Maker = Callable[[], Chart | Heatmap]
_HARMS = "change", "shortfall", "reversal", "weak_slice"


def page(result: Evaluation, files: Sequence[str]) -> str:
    result = forwardable(result)
    options = {"cutline": result.version, "data": list(files), **result.options}
    failures = (short for by in result.columns for short in shortfalls(result, by))
    guarantee = sentences(result, guarantees(result))
    parts = {
        "opening": opening(result),
        "guarantee": guarantee and [*guarantee, *sentences(result, failures)],
        "harms": _harms(result),
        "warnings": result.warnings,
        "meaning": meanings(result, [result.verdict.metric]),
        "sections": list(filled(_sections(result))),
        "methods": methods(result, charts=True),
    }
    given = {name: _option(value) for name, value in options.items() if value != []}
    return html(result=result, options=given, **readable(result, parts))


def charts(result: Evaluation) -> list[Chart | Heatmap]:
    """All that the page has, in its order."""
    sections = (x for x in filled(_sections(forwardable(result))) if isinstance(x, Section))
    blocks = (block for section in sections for block in section.content)
    return [readable(result, x) for b in blocks if isinstance(b, Charts) for x in b.content]


def _harms(result: Evaluation) -> list[str]:
    """What the first screen must name of the slices: a change, a shortfall, a gap, a weakness."""
    found = (each for by in islice(result.columns, 8) for each in in_column(result, by))
    own = [each for each in (*found, *weak_slices(result)) if each.model == result.leader]
    harmful = [x for x in own if x.kind in _HARMS or (x.kind == "gap" and harms(result, x))]
    if any(guarantees(result)):
        # The guarantee's own box tells of these.
        harmful = [x for x in harmful if x.kind != "shortfall"]
    return sentences(result, sorted(harmful, key=lambda each: each.kind != "change"))[:4]


def _option(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{key}: {_option(item)}" for key, item in value.items()]
        return some_names(pairs, 12) if len(pairs) > 12 else ", ".join(pairs)
    if isinstance(value, list | tuple):
        return some_names(map(_option, value), 30)
    return "missing" if value is None else str(value)


def _charts(result: Evaluation, *makers: _Maker) -> Charts:
    """Those that apply to this result."""
    drawn = []
    for chart in makers:
        with suppress(InputError):
            drawn.append(chart())
    return Charts(shortened(result, drawn))


def _sections(result: Evaluation) -> Document:
    gallery, drawn = Gallery(result, most=_CURVES), partial(_charts, result)
    band = Table(tables.band(result), "What the band does with these rows", sortable=False)
    yield Section("The review band", [band], "review")
    checks = check_table(result, _SLICES, "Each requirement")
    yield Section("Checks of the decision", [checks], "checks")
    yield Section("Leaderboard" if len(result.models) > 2 else "Models", _models(result), "models")
    if result.plan.preset == "risk":
        yield from _risks(gallery)
    if scored := result.curves and not result.per_class:
        yield Section("Curves and the threshold", _curves(gallery), "curves")
    if result.plan.abstaining:
        curve = partial(scores.abstention, result)
        matrix = partial(estimates.confusion, result, most=_IN_HEATMAP)
        title = "Answers by class, the least often right first"
        answers = Table(tables.answers(result), title, _CLASSES)
        yield Section("Answers", [drawn(curve, matrix), answers], "answers")
    elif result.per_class and result.labels:
        yield Section("Labels", [drawn(lambda: estimates.by_label(result))], "labels")
        what = "label by label" if result.task == "multilabel" else "class by class"
        for k, name in enumerate(result.order[:_SIDE_BY_SIDE], 1):
            yield Section(f"{name}, {what}", _classes(result, name), f"classes-{k}")
    elif not result.per_class:
        runs = _first_runs(result, _SIDE_BY_SIDE, scored=False)
        matrices = drawn(*(partial(estimates.confusion, result, run) for run in runs))
        yield Section("Predicted labels", [matrices], "matrices")
    for k, by in enumerate(result.columns, 1):
        yield Section(f"By {by}", _slices(result, by), f"slices-{k}")
    weak = Table(tables.weak_slices(result), "Weak slices")
    yield Section("Weak slices", [Text(search_text(result)), weak], "weak")
    if result.plan.preset != "risk":
        yield from _risks(gallery)
    if scored:
        yield Section("Scores", _scores(gallery), "scores")
    winners = (partial(estimates.winners, result, by) for by in ("prevalence", "cost_ratio"))
    yield Section("Where each model wins", [drawn(*winners)], "winners")


def _models(result: Evaluation) -> Document:
    count, metrics = len(result.models), picks.main_metrics(result)
    yield Text(describe_rows(result))
    yield Table(tables.ranking(result, metrics), "The models, from the best down", _MODELS)
    aside, drawn = meanings(result, metrics), [partial(estimates.differences, result)]
    if count > 2:
        aside += " The ranks' intervals all hold at once."
        drawn.insert(0, partial(estimates.leaderboard, result))
    yield Text(f"{aside} {held_back(result) if 'f1' in metrics else ''}".strip(), aside=True)
    yield _charts(result, *drawn)
    starts = range(0, min(count, _DETAILED), _SIDE_BY_SIDE)
    groups = (tables.models(result, result.order[k : k + _SIDE_BY_SIDE]) for k in starts)
    details = (Table(rows, "Metrics of each model", sortable=False) for rows in groups)
    some = f", for the best {_DETAILED}" if count > _DETAILED else ""
    yield Section(f"Every figure of each model{some}", details)
    tests = tables.differences(result, picks.main_pairs(result, _PAIRS), result.verdict.metric)
    yield Section("Tests of the differences", [Table(tests, "Paired differences")])


def _curves(gallery: Gallery) -> Document:
    result = gallery.result
    yield Sliders(scores.sliders(gallery))
    yield _charts(result, gallery.roc, gallery.precision_recall)
    pairs = picks.main_pairs(result, _PAIRS)
    with_best = (pair for pair in pairs if result.verdict.best in (pair.a, pair.b))
    yield Text(" ".join(sentences(result, crossings(result, with_best))[:2]))
    texts = (Text(curves_sentence(result, pair), aside=True) for pair in pairs)
    yield Section("Where the curves cross", texts)


def _first_runs(result: Evaluation, most: int, scored: bool) -> list[str]:
    """Of the best few models, those with scores or those without."""
    runs = [result.entrants[name][0] for name in result.order[:most]]
    return [run for run in runs if ((run, result.positive) in result.curves) == scored]


def _scores(gallery: Gallery) -> Document:
    result, drawn = gallery.result, {series.name: series for series in gallery.series}
    runs = _first_runs(result, _CURVES, scored=True)
    for run in runs if len(runs) == 3 else runs[:_SCORED]:
        if series := drawn.get(run):
            both = scores.thresholds(result, series), scores.distributions(result, series)
            yield Charts(shortened(result, both))


def _risks(gallery: Gallery) -> Document:
    result = gallery.result
    if not result.per_class:
        yield Section("Calibration", [_charts(result, gallery.calibration)], "calibration")
    if result.wants_benefit:
        text = Text(" ".join(sentences(result, net_benefits(result))))
        yield Section("Net benefit", [text, _charts(result, gallery.decision_curve)], "benefit")


def _classes(result: Evaluation, name: str) -> Document:
    run, gallery = result.entrants[name][0], Gallery(result, name)
    if run != name:
        aside = f"The charts are of its first run, {run}, and the table of the mean over its runs."
        yield Text(aside, aside=True)
    yield _charts(result, lambda: estimates.errors(result, name, _IN_HEATMAP))
    yield Table(tables.most_confused(result.runs[run])[: 1 + _CONFUSED], "Most confused")
    yield _charts(result, gallery.roc, gallery.precision_recall)
    ordered = len(result.labels) > picks.IN_ORDER or result.task == "multilabel"
    title = "The weakest first" if ordered else "Each class against the rest"
    yield Table(tables.classes(result, name, _CLASSES), title)


def _slices(result: Evaluation, by: str) -> Document:
    model, column, metrics = result.leader, result.columns[by], picks.slice_metrics(result)
    ordered = picks.worst_first(result, column)
    findings = list(in_column(result, by))
    texts = sentences(result, findings)
    if metrics and (judged := sum(not piece.too_small for piece in column)) > 1:
        among = "Of the slices large enough to judge, " if judged < len(column) else ""
        value = f"{metrics[0]} {shown(ordered[0].models[model].metrics[metrics[0]])}"
        texts.insert(0, f"{among}{model} does worst in {ordered[0].value}, with {value}.")
    yield Text(" ".join(texts))
    yield _charts(result, *_slice_charts(result, by, metrics))
    title = f"Clear gaps of {model}, the most harm first"
    yield Table(tables.gaps(result, findings), title, _SLICES)
    if metrics:
        yield Table(tables.worst_slices(result, by, metrics[0]), "Each contender's worst slice")
    listed = column if by in result.times else ordered
    yield Table(tables.slices(result, listed, metrics), f"{model} in each slice", _SLICES)


def _slice_charts(result: Evaluation, by: str, metrics: Sequence[str]) -> Iterator[_Maker]:
    """Of the main metrics, and of those that changed or that differ."""
    found = [x.metric for x in result.across.findings if (x.by, x.model) == (by, result.leader)]
    if by in result.times:
        for name in dict.fromkeys([*metrics[:2], "roc_auc", "precision", *found[:3]]):
            yield partial(slices.slice_values, result, by, name)
        yield partial(slices.slice_prevalence, result, by)
        return
    if metrics:
        yield partial(slices.slice_values, result, by, metrics[0])
        yield partial(slices.slice_gaps, result, by, metrics[0])
    if len(result.columns[by]) > 3:
        for name in islice(dict.fromkeys([result.verdict.metric, *found]), 2):
            yield partial(slices.forest, result, by, name)
