"""Charts of estimates and counts: differences, slices, winners and the confusion matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.estimate import Estimate
from cutline._records import count
from cutline._report.chart import COLORS, LIMIT, Axis, Chart, Heatmap, Mark, Style, between
from cutline._report.names import namer
from cutline._report.picks import IN_ORDER, class_metric, main_pairs, weakest_first
from cutline._report.words import STRAY, amount, answer, averaged, percent, shown
from cutline._types import Label

MOST_ROWS, MOST_MODELS, MOST_CLASSES = 30, 8, 120
MOST_PAIRS = 15
# Rows times models, so that a chart fits on a sheet of paper.
_MOST_WHISKERS = 72


def check_model(findings: Evaluation, name: str) -> None:
    if name not in (known := {**findings.models, **findings.runs}):
        raise InputError(f"There is no model {quoted(name)}. {suggestion(name, known)}")


def known_metric(findings: Evaluation, name: str | None) -> str:
    known = {metric: None for model in findings.models.values() for metric in model.metrics}
    if name is not None and name not in known:
        raise InputError(f"The result has no metric {quoted(name)}. {suggestion(name, known)}")
    return findings.verdict.metric if name is None else name


def style_number(findings: Evaluation, model: str) -> int:
    """The same in every chart. Of more models than colours, the best few each have their own."""
    models = findings.models if len(findings.models) <= len(COLORS) else findings.order
    return next(k for k, name in enumerate(models) if model in (name, *findings.entrants[name]))


def _whisker(estimate: Estimate, y: float, style: Style, label: str | None = None) -> list[Mark]:
    line = Mark("line", [estimate.low, estimate.high], [y, y], style, label)
    return [line, Mark("dots", [estimate.value], [y], Style(style.color, (), 1.4))]


def leaderboard(findings: Evaluation) -> Chart:
    metric, contenders = findings.verdict.metric, findings.verdict.contenders
    ranked = [(n, rank) for n in findings.order if (rank := findings.models[n].rank) is not None]
    if not ranked:
        raise InputError("A leaderboard needs several models, and one at least that qualifies.")
    marks, rows, named = [], [], namer(findings.models, 20)
    for k, (name, rank) in enumerate(ranked[:MOST_ROWS]):
        style, label = (0, "could be best") if name in contenders else (1, "ruled out")
        marks += _whisker(
            findings.models[name].metrics[metric], k + 0.2, Style(COLORS[style]), label
        )
        rows.append(f"{rank.value}. {named(name)} (rank {rank.low} to {rank.high})")
    some = f" The best {len(rows)} of {len(ranked):,} are drawn." * (len(ranked) > len(rows))
    title = averaged(metric, findings.macro)
    text = (
        f"Each model's {title}, with its {percent(findings.level)} interval. The ranks come from "
        f"paired tests, which can tell apart two models whose intervals overlap.{some}"
    )
    x = Axis.around(title, np.concatenate([mark.x for mark in marks]))
    return Chart("Leaderboard", text, x, Axis.rows(rows), marks)


def differences(findings: Evaluation, metric: str | None = None) -> Chart:
    metric, named = known_metric(findings, metric), namer(findings.models, 18)
    gaps = [
        (f"{named(p.a)} − {named(p.b)}", p.differences[metric])
        for p in main_pairs(findings, MOST_PAIRS)
        if metric in p.differences
    ]
    if not gaps:
        raise InputError(f"No two models have {metric}, so there are no differences to draw.")
    y = Axis.rows([name for name, _ in gaps])
    marks = [Mark("line", [0, 0], [y.low, y.high], LIMIT)]
    for k, (_, gap) in enumerate(gaps):
        marks += _whisker(gap, k + 0.2, Style.nth(0))
    text = (
        f"Paired differences in {averaged(metric, findings.macro)}, with "
        f"{percent(findings.level)} intervals. One that "
        "reaches the dashed line at 0 could be noise."
    )
    if len(findings.comparisons) > 1:
        text += " The verdict is stricter, as it allows for the number of pairs."
    x = Axis.around(
        f"difference in {averaged(metric, findings.macro)}",
        np.concatenate([mark.x for mark in marks]),
    )
    return Chart("Differences between models", text, x, y, marks)


def by_label(findings: Evaluation) -> Chart:
    classes = {name: model.classes or dict[Any, Any]() for name, model in findings.models.items()}
    if findings.task != "multilabel" or not any((best := classes[findings.order[0]]).values()):
        raise InputError("The result has no metrics by label.")
    metric = class_metric(findings, best)
    rows = [
        (str(label), {name: each[label] for name, each in classes.items()})
        for label in weakest_first(findings, best)
    ]
    text = f"Each model's {metric} for each label, the weakest first"
    return by_row(findings, f"{metric} by label", text, metric, metric, rows)


def by_row(
    findings: Evaluation,
    title: str,
    text: str,
    metric: str,
    axis: str,
    rows: Sequence[tuple[str, Mapping[str, Mapping[str, Estimate]]]],
) -> Chart:
    """In each named row, each model's estimate."""
    names, marks = (
        [(style_number(findings, name), name) for name in findings.order[:MOST_MODELS]],
        [],
    )
    drawn = rows[: min(MOST_ROWS, _MOST_WHISKERS // max(len(names), 3))]
    for place, (k, name) in enumerate(names):
        room = 0.42 + 0.03 * len(names)
        offset = 0.45 - room + room * (place + 0.5) / len(names)
        for row, (_, models) in enumerate(drawn):
            if (estimate := models[name].get(metric)) is not None:
                marks += _whisker(estimate, row + offset, Style.nth(k), name)
    text += f", with {percent(findings.level)} intervals."
    text += f" The first {len(drawn)} of {len(rows):,} are drawn." * (len(rows) > len(drawn))
    text += f" Only the best {len(names)} models are." * (len(findings.models) > len(names))
    if not marks:
        raise InputError(f"No model has {metric} here, so there is nothing to draw.")
    x = Axis.around(axis, np.concatenate([mark.x for mark in marks]))
    return Chart(title, text, x, Axis.rows([name for name, _ in drawn]), marks)


def winners(findings: Evaluation, along: str) -> Chart:
    if along not in ("prevalence", "cost_ratio"):
        raise InputError(f"along is {quoted(along)}. Use 'prevalence' or 'cost_ratio'.")
    if not (won := getattr(findings.verdict, f"best_by_{along}")):
        raise InputError(
            "Ranges of winners need two feasible models of two classes, and costs over 0."
        )
    names, marks = [name for name in findings.models if any(lead.model == name for lead in won)], []
    for lead in won:
        ends = np.array([lead.low, lead.high])
        ends = ends if along == "prevalence" else np.log10(ends.clip(1e-3, 1e3))
        row, style = names.index(lead.model), Style.nth(style_number(findings, lead.model))
        marks.append(
            Mark("block", *between(ends, np.full(2, row - 0.05), np.full(2, row + 0.3)), style)
        )
    ticks = [(float(k), f"{10.0**k:g}") for k in (-2, -1, 0, 1, 2)]
    x = Axis.share("share of positives")
    x = x if along == "prevalence" else Axis("cost of a miss / cost of a false alarm", -3, 3, ticks)
    ranges = "; ".join(f"{lead.model} from {lead.low:.3g} to {lead.high:.3g}" for lead in won[:8])
    text = f"On these rows: {ranges}{'; and more' * (len(won) > 8)}."
    return Chart(f"Least cost, by {along.replace('_', ' ')}", text, x, Axis.rows(names), marks)


def _cells(
    findings: Evaluation, model: ModelResult
) -> tuple[Sequence[Label], Sequence[tuple[Label, Label | None, float]]]:
    if model.counts is None:
        return findings.labels, model.cells or ()
    yes = findings.positive
    assert yes is not None
    no, c = next((label for label in findings.labels if label != yes), f"not {yes}"), model.counts
    return (yes, no), [(yes, yes, c.tp), (yes, no, c.fn), (no, yes, c.fp), (no, no, c.tn)]


def _run(findings: Evaluation, name: str | None) -> str:
    """Counts are those of one run: a model's first, unless it is named."""
    check_model(findings, name := name or findings.order[0])
    return name if name in findings.runs else findings.entrants[name][0]


def errors_by_label(findings: Evaluation, name: str | None = None) -> Chart:
    """With several labels, this stands for the confusion matrix."""
    name = _run(findings, name)
    if (tables := findings.tables[name]) is None:
        raise InputError(f"{quoted(name)} is infeasible, so it has no counts.")
    labels = weakest_first(findings, findings.runs[name].classes or {})[:MOST_ROWS]
    kinds, marks, rows = (
        {"found": tables.tp, "missed": tables.fn, "false alarms": tables.fp},
        [],
        [],
    )
    for row, view in enumerate(map(findings.labels.index, labels)):
        counts = [count(each[view]) for each in kinds.values()]
        edges = np.cumsum([0, *counts]) / (sum(counts) or 1)
        for k, kind in enumerate(kinds):
            outline = between(edges[k : k + 2], np.full(2, row - 0.05), np.full(2, row + 0.3))
            marks.append(Mark("block", *outline, Style(COLORS[(0, 1, 4)[k]]), kind))
        rows.append(f"{findings.labels[view]} ({' / '.join(map(amount, counts))})")
    text = "For each label, the weakest first: the rows found, missed and falsely flagged."
    x = Axis.share("share of the rows that have the label or are flagged")
    return Chart(f"{name}: errors by label", text, x, Axis.rows(rows), marks)


def confusion(findings: Evaluation, name: str | None = None, most: int = MOST_CLASSES) -> Heatmap:
    name = _run(findings, name)
    labels, cells = _cells(findings, findings.runs[name])
    if not cells:
        raise InputError(f"{quoted(name)} is infeasible, so it has no confusion matrix.")
    totals = Counter[Label]()
    for truth, _, total in cells:
        totals.update({truth: total})
    ordered = len(labels) > IN_ORDER
    kept = weakest_first(findings, findings.runs[name].classes or {})[:most] if ordered else labels
    index = {label: k for k, label in enumerate(kept)}
    columns: dict[Label | None, int] = dict(index.items())
    for other in (STRAY, None):
        if any(predicted is other for _, predicted, _ in cells):
            columns[other] = len(columns)
    counts = np.zeros((len(index), len(columns)))
    for truth, predicted, total in cells:
        if truth in index and predicted in columns:
            counts[index[truth], columns[predicted]] = total
    some = " The weakest classes come first." * ordered
    some += f" Of {len(labels):,}, {len(kept)} are drawn." * (len(labels) > len(kept))
    text = (
        "Rows are the truth and columns the prediction. Blue is right and orange wrong; darker is "
        f"a larger share of the row.{some}"
    )
    if (accuracy := findings.runs[name].metrics.get("accuracy")) is not None:
        text += f" Accuracy is {shown(accuracy)}."
    shares = counts / np.array([[totals[label] or 1] for label in index])
    return Heatmap(
        f"{name}: confusion matrix", text, [str(answer(label)) for label in columns], counts, shares
    )
