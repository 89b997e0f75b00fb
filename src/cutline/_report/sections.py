"""The page's sections, from what a reader needs first to what only some do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from cutline._analysis.checks import OUTCOMES
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Slice
from cutline._errors import InputError
from cutline._report import clinical, estimates, groups, picks, rows, scores, slices
from cutline._report.crossings import curves_sentence, notable_crossing
from cutline._report.curves import Extras, Gallery
from cutline._report.decisions import band_rows
from cutline._report.explorer import explorer
from cutline._report.outcomes import meanings
from cutline._report.words import amount, answer, shown

# Past these, the page says what it leaves out, and the JSON has the rest.
_MODELS, _DETAILED, _CURVES, _SCORED, _SIDE_BY_SIDE = 200, 32, 8, 2, 4
_SLICES, _CLASSES, _IN_HEATMAP, _CONFUSED = 300, 1000, 20, 15


class Block(NamedTuple):
    kind: Literal["text", "aside", "table", "fixed table", "charts", "details", "explorer"]
    content: Any
    title: str = ""


class Section(NamedTuple):
    name: str
    """For links to it."""
    title: str
    blocks: Sequence[Block]


def sections(findings: Evaluation) -> list[Section]:
    gallery = Gallery(findings, extras=Extras(most=_CURVES))
    scored = bool(findings.curves) and not findings.per_class
    found: list[tuple[str, str, Iterable[Block]]] = [
        ("review", "The review band", _band(findings)),
        ("checks", "Checks of the decision", _checks(findings)),
        ("models", "Leaderboard" if len(findings.models) > 2 else "Models", _models(findings)),
        ("curves", "Curves and the threshold", _curves(gallery) if scored else ()),
        ("matrices", "Predicted labels", () if findings.per_class else _matrices(findings)),
        ("labels", "Labels", [_charts(_if_any(estimates.by_label, findings))]),
    ]
    for k, name in enumerate(findings.order[:_SIDE_BY_SIDE] if findings.per_class else ()):
        what = "label by label" if findings.task == "multilabel" else "class by class"
        found.append((f"classes-{k + 1}", f"{name}, {what}", _classes(findings, name)))
    for k, (by, own) in enumerate(picks.by_column(findings).items()):
        found.append((f"slices-{k + 1}", f"By {by}", _slices(findings, own)))
    weak = (
        Block("text", groups.weak_text(findings)),
        Block("table", groups.weak_rows(findings, str), "Weak slices"),
    )
    risks: list[tuple[str, str, Iterable[Block]]] = [
        ("calibration", "Calibration", [_charts(scored and _if_any(gallery.calibration))]),
        ("benefit", "Net benefit", _benefit(gallery)),
    ]
    at = 3 if findings.plan.preset == "risk" else len(found) + 1
    found.append(("weak", "Weak slices", weak))
    found[at:at] = risks
    winners = (_if_any(estimates.winners, findings, by) for by in ("prevalence", "cost_ratio"))
    found += [
        ("scores", "Scores", _scores(gallery) if scored else ()),
        ("winners", "Where each model wins", [_charts(*winners)]),
    ]
    kept = (
        (name, title, [each for each in blocks if each.content]) for name, title, blocks in found
    )
    return [Section(*each) for each in kept if each[2]]


def _if_any(chart: Callable[..., Any], *arguments: Any) -> Any:
    """The chart, or None where it does not apply to this result."""
    with suppress(InputError):
        return chart(*arguments)
    return None


def _charts(*charts: Any) -> Block:
    return Block("charts", list(filter(None, charts)))


def _band(findings: Evaluation) -> Iterator[Block]:
    name = picks.slice_model(findings)
    yield Block(
        "fixed table",
        band_rows(findings.models[name], name, str),
        "What the band does with these rows",
    )


def _checks(findings: Evaluation) -> Iterator[Block]:
    checks = sorted(findings.checks or (), key=lambda check: OUTCOMES.index(check.outcome))
    table = [
        [
            f"{'' if each.label is None else f'{each.label}: '}"
            f"{each.metric} {each.bound} {each.limit:.12g}",
            "all rows" if each.slice is None else f"{each.slice.by}: {each.slice.value}",
            *(each.outcome, shown(each.estimate)),
        ]
        for each in checks[: 20 if any(c.label is not None for c in checks) else _SLICES]
    ]
    yield Block(
        "table", table and [["check", "where", "outcome", "estimate"], *table], "Each requirement"
    )


def _models(findings: Evaluation) -> Iterator[Block]:
    metrics, count = picks.main_metrics(findings), len(findings.models)
    yield Block("text", rows.describe_rows(findings))
    yield Block(
        "table",
        rows.ranking_rows(findings, str, metrics, _MODELS, len(metrics)),
        "The models, from the best down",
    )
    notes = [meanings(metrics), "The ranks' intervals all hold at once." * (count > 2)]
    notes.append(f"The JSON has all {count:,} models." * (count > _MODELS))
    yield Block("aside", " ".join(filter(None, notes)))
    board = count > 2 and _if_any(estimates.leaderboard, findings)
    yield _charts(board, _if_any(estimates.differences, findings))
    details = [
        Block(
            "fixed table",
            rows.model_rows(findings, str, start + _SIDE_BY_SIDE, start),
            "Metrics of each model",
        )
        for start in range(0, min(count, _DETAILED), _SIDE_BY_SIDE)
    ]
    yield Block(
        "details",
        details,
        "Every figure of each model" + f", for the best {_DETAILED}" * (count > _DETAILED),
    )
    pairs = picks.main_pairs(findings, 30)
    if len(tests := rows.difference_rows(findings, pairs, str, findings.verdict.metric)) > 1:
        yield Block(
            "details", [Block("table", tests, "Paired differences")], "Tests of the differences"
        )


def _curves(gallery: Gallery) -> Iterator[Block]:
    findings = gallery.findings
    yield Block("explorer", explorer(gallery))
    yield _charts(gallery.roc(), gallery.precision_recall())
    pairs = picks.main_pairs(findings, 30)
    notable = (
        notable_crossing(findings, pair)
        for pair in pairs
        if findings.verdict.best in (pair.a, pair.b)
    )
    yield Block("text", " ".join(list(filter(None, notable))[:2]))
    texts = [Block("aside", text) for pair in pairs if (text := curves_sentence(findings, pair))]
    yield Block("details", texts, "Where the curves cross")


def _first_runs(findings: Evaluation, most: int) -> list[str]:
    return [findings.entrants[name][0] for name in findings.order[:most]]


def _matrices(findings: Evaluation) -> Iterator[Block]:
    labelled = (
        n
        for n in _first_runs(findings, _SIDE_BY_SIDE)
        if (n, findings.positive) not in findings.curves
    )
    yield _charts(*(_if_any(estimates.confusion, findings, name) for name in labelled))


def _scores(gallery: Gallery) -> Iterator[Block]:
    findings = gallery.findings
    names = [n for n in _first_runs(findings, _CURVES) if (n, findings.positive) in findings.curves]
    drawn = {each.name: each for each in gallery.series}
    for one in (drawn[name] for name in names[: _SCORED + (len(names) == 3)] if name in drawn):
        yield _charts(scores.thresholds(findings, one), scores.distributions(findings, one))


def _benefit(gallery: Gallery) -> Iterator[Block]:
    if clinical.wants_benefit(gallery.findings):
        yield Block("text", " ".join(clinical.benefit_sentences(gallery.findings)))
        yield _charts(gallery.decision_curve())


def _classes(findings: Evaluation, name: str) -> Iterator[Block]:
    drawn, gallery = findings.entrants[name][0], Gallery(findings, name)
    if drawn != name:
        yield Block(
            "aside",
            f"The charts are of its first run, {drawn}, and the table of the mean over its runs.",
        )
    if findings.task == "multilabel":
        yield _charts(_if_any(estimates.errors_by_label, findings, name))
    else:
        yield _charts(estimates.confusion(findings, name, _IN_HEATMAP))
        wrong = sorted(
            (c for c in findings.runs[drawn].cells or () if c[0] != c[1]), key=lambda c: -c[2]
        )
        table = [[str(truth), str(answer(said)), amount(n)] for truth, said, n in wrong[:_CONFUSED]]
        yield Block("table", table and [["truth", "predicted", "rows"], *table], "Most confused")
    yield _charts(_if_any(gallery.roc), _if_any(gallery.precision_recall))
    ordered = len(findings.labels) > picks.IN_ORDER or findings.task == "multilabel"
    title = "The weakest first" if ordered else "Each class against the rest"
    yield Block("table", rows.class_rows(findings, name, _CLASSES, str), title)


def _slices(findings: Evaluation, own: Sequence[Slice]) -> Iterator[Block]:
    by, model, metrics = own[0].by, picks.slice_model(findings), picks.slice_metrics(findings)
    ordered = picks.worst_first(own, findings)
    judged = sum(not piece.too_small for piece in own)
    among = "Of the slices large enough to judge, " * (judged < len(own))
    worst = [
        f"{among}{model} does worst in {ordered[0].value}, with {name} "
        f"{shown(ordered[0].models[model].metrics[name])}."
        for name in metrics[:1]
        if judged > 1
    ]
    yield Block("text", " ".join([*worst, *groups.findings_in(own, findings)]))
    if by in findings.times:
        drawn = dict.fromkeys([*metrics[:2], "roc_auc", "precision"])
        charts = [_if_any(slices.slices, findings, by, name) for name in drawn]
        yield _charts(*charts, _if_any(slices.prevalence, findings, by))
    elif metrics:
        yield _charts(
            *(_if_any(chart, findings, by, metrics[0]) for chart in (slices.slices, slices.gaps))
        )
    listed = own if by in findings.times else ordered
    yield Block(
        "table",
        rows.slice_rows(listed[:_SLICES], findings, str, metrics, len(metrics)),
        f"{model} in each slice",
    )
    yield Block("aside", f"The JSON has all {len(own):,} slices." * (len(own) > _SLICES))
