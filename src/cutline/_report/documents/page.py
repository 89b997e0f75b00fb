"""The page, from what every reader needs to what only some do."""

from collections.abc import Callable, Mapping, Sequence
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
from cutline._report.documents.gate import check_blocks
from cutline._report.documents.tables import Tables, describe_rows
from cutline._report.forwarding import forwardable
from cutline._report.rendering.html import html
from cutline._report.words import amount, answer, shown, some_names
from cutline._report.words.findings import curves_sentence, search_text, sentences
from cutline._report.words.methods import methods
from cutline._report.words.outcomes import held_back, meanings, opening
from cutline._report.words.spelling import readable

# Past these, the page says what it leaves out, and the JSON has the rest.
_MODELS, _DETAILED, _CURVES, _SCORED, _SIDE_BY_SIDE, _PAIRS = 200, 32, 8, 2, 4, 30
_SLICES, _CLASSES, _IN_HEATMAP, _CONFUSED = 300, 1000, 20, 15
_HARMS = "change", "shortfall", "weak_slice"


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
        "sections": filled(_sections(result)),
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
        return some_names([f"{key}: {_option(item)}" for key, item in value.items()], 12)
    if isinstance(value, list | tuple):
        return some_names(list(map(_option, value)), 30)
    return "missing" if value is None else str(value)


def _charts(*makers: Callable[[], Chart | Heatmap]) -> Charts:
    """Those that apply to this result."""
    drawn = []
    for chart in makers:
        with suppress(InputError):
            drawn.append(chart())
    return Charts(drawn)


def _sections(result: Evaluation) -> Document:
    tables, gallery = Tables(result), Gallery(result, most=_CURVES)
    scored = bool(result.curves) and not result.per_class
    band = Table(tables.band(), "What the band does with these rows", sortable=False)
    yield Section("The review band", [band], "review")
    checks = check_blocks(result, _SLICES, str, "Each requirement")
    yield Section("Checks of the decision", checks, "checks")
    yield Section("Leaderboard" if len(result.models) > 2 else "Models", _models(tables), "models")
    if result.plan.preset == "risk":
        yield from _risks(gallery, scored)
    if scored:
        yield Section("Curves and the threshold", _curves(gallery), "curves")
    if result.plan.abstaining:
        matrix = partial(estimates.confusion, result, most=_IN_HEATMAP)
        drawn = _charts(partial(scores.abstention, result), matrix)
        answers = Table(tables.answers(_CLASSES), "Answers by class, the least often right first")
        yield Section("Answers", [drawn, answers], "answers")
    elif result.per_class and result.labels:
        yield Section("Labels", [_charts(partial(estimates.by_label, result))], "labels")
        what = "label by label" if result.task == "multilabel" else "class by class"
        for k, name in enumerate(result.order[:_SIDE_BY_SIDE], 1):
            yield Section(f"{name}, {what}", _classes(tables, name), f"classes-{k}")
    elif not result.per_class:
        runs = _first_runs(result, _SIDE_BY_SIDE, scored=False)
        matrices = _charts(*(partial(estimates.confusion, result, run) for run in runs))
        yield Section("Predicted labels", [matrices], "matrices")
    for k, by in enumerate(result.columns, 1):
        yield Section(f"By {by}", _slices(tables, by), f"slices-{k}")
    weak: Document = [Text(search_text(result)), Table(tables.weak_slices(), "Weak slices")]
    yield Section("Weak slices", weak, "weak")
    if result.plan.preset != "risk":
        yield from _risks(gallery, scored)
    if scored:
        yield Section("Scores", _scores(gallery), "scores")
    winners = (partial(estimates.winners, result, by) for by in ("prevalence", "cost_ratio"))
    yield Section("Where each model wins", [_charts(*winners)], "winners")


def _models(tables: Tables) -> Document:
    result, count = tables.result, len(tables.result.models)
    metrics = picks.main_metrics(result)
    yield Text(describe_rows(result))
    yield Table(tables.ranking(_MODELS, metrics), "The models, from the best down")
    aside, drawn = meanings(result, metrics), [partial(estimates.differences, result)]
    if count > 2:
        aside += " The ranks' intervals all hold at once."
        drawn.insert(0, partial(estimates.leaderboard, result))
    if count > _MODELS:
        aside += f" The JSON has all {count:,} models."
    yield Text(f"{aside} {held_back(result) if 'f1' in metrics else ''}".strip(), aside=True)
    yield _charts(*drawn)
    starts = range(0, min(count, _DETAILED), _SIDE_BY_SIDE)
    groups = (tables.models(result.order[start : start + _SIDE_BY_SIDE]) for start in starts)
    details = (Table(rows, "Metrics of each model", sortable=False) for rows in groups)
    some = f", for the best {_DETAILED}" if count > _DETAILED else ""
    yield Section(f"Every figure of each model{some}", details)
    tests = tables.differences(picks.main_pairs(result, _PAIRS), result.verdict.metric)
    yield Section("Tests of the differences", [Table(tests, "Paired differences")])


def _curves(gallery: Gallery) -> Document:
    result = gallery.result
    yield Sliders(scores.sliders(gallery))
    yield Charts([gallery.roc(), gallery.precision_recall()])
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
            yield Charts([scores.thresholds(result, series), scores.distributions(result, series)])


def _risks(gallery: Gallery, scored: bool) -> Document:
    if scored:
        yield Section("Calibration", [_charts(gallery.calibration)], "calibration")
    if gallery.result.wants_benefit:
        text = Text(" ".join(sentences(gallery.result, net_benefits(gallery.result))))
        yield Section("Net benefit", [text, Charts([gallery.decision_curve()])], "benefit")


def _classes(tables: Tables, name: str) -> Document:
    result = tables.result
    run, gallery = result.entrants[name][0], Gallery(result, name)
    if run != name:
        aside = f"The charts are of its first run, {run}, and the table of the mean over its runs."
        yield Text(aside, aside=True)
    if result.task == "multilabel":
        yield _charts(partial(estimates.errors_by_label, result, name))
    else:
        yield Charts([estimates.confusion(result, name, _IN_HEATMAP)])
        wrong = [cell for cell in result.runs[run].cells or () if cell[0] != cell[1]]
        wrong.sort(key=lambda cell: -cell[2])
        rows = [[str(truth), answer(said), amount(n)] for truth, said, n in wrong[:_CONFUSED]]
        yield Table(rows and [["truth", "predicted", "rows"], *rows], "Most confused")
    yield _charts(gallery.roc, gallery.precision_recall)
    ordered = len(result.labels) > picks.IN_ORDER or result.task == "multilabel"
    title = "The weakest first" if ordered else "Each class against the rest"
    yield Table(tables.classes(name, _CLASSES), title)


def _slices(tables: Tables, by: str) -> Document:
    result, model = tables.result, tables.result.leader
    column, metrics = result.columns[by], picks.slice_metrics(result)
    ordered = picks.worst_first(result, column)
    findings = list(in_column(result, by))
    texts = sentences(result, findings)
    if metrics and (judged := sum(not piece.too_small for piece in column)) > 1:
        among = "Of the slices large enough to judge, " if judged < len(column) else ""
        value = f"{metrics[0]} {shown(ordered[0].models[model].metrics[metrics[0]])}"
        texts.insert(0, f"{among}{model} does worst in {ordered[0].value}, with {value}.")
    yield Text(" ".join(texts))
    if by in result.times:
        changed = (x.metric for x in result.across.findings if (x.by, x.model) == (by, model))
        names = dict.fromkeys(
            [*metrics[:2], "roc_auc", "precision", *islice(filter(None, changed), 3)]
        )
        drawn = [partial(slices.slice_values, result, by, name) for name in names]
        yield _charts(*drawn, partial(slices.slice_prevalence, result, by))
    elif metrics:
        yield _charts(
            *(partial(f, result, by, metrics[0]) for f in (slices.slice_values, slices.slice_gaps))
        )
    if by not in result.times and len(column) > 3:
        differing = (x.metric for x in result.across.findings if (x.by, x.model) == (by, model))
        names = dict.fromkeys([result.verdict.metric, *islice(filter(None, differing), 2)])
        yield _charts(*(partial(slices.forest, result, by, name) for name in list(names)[:2]))
    gaps = [each for each in findings if each.kind == "gap"]
    yield Table(tables.gaps(gaps[:_SLICES]), f"Clear gaps of {model}, the most harm first")
    if metrics:
        yield Table(tables.worst_slices(column, metrics[0]), "Each contender's worst slice")
    listed = column if by in result.times else ordered
    yield Table(tables.slices(listed[:_SLICES], metrics), f"{model} in each slice")
    if len(column) > _SLICES:
        yield Text(f"The JSON has all {len(column):,} slices.", aside=True)
