"""Charts of estimates and counts: ranks, differences, labels and the confusion matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.estimates import Estimate
from cutline._policy.band import REVIEW
from cutline._report.charts import COLORS, LIMIT, Axis, Chart, Heatmap, Mark, Style, between
from cutline._report.picks import IN_ORDER, main_pairs
from cutline._report.words import STRAY, amount, answer, percent, shown
from cutline._report.words.outcomes import ranges_won
from cutline._report.words.spelling import averaged
from cutline._types import Label

_ROWS, _PAIRS = 30, 15
# Rows times models, so that a chart fits on a sheet of paper.
_WHISKERS = 72


class Whisker(NamedTuple):
    estimate: Estimate | None
    style: Style
    label: str | None = None


class Caption(NamedTuple):
    title: str
    text: str
    axis: str
    limits: Sequence[float] = ()
    """Where to draw a dashed line."""


# A name, and what lies side by side under it.
Row = tuple[str, Sequence[Whisker]]


def runs_of(result: Evaluation, model: str | None = None) -> list[str]:
    """Those of one model or else of all, from the best down. A run may also be named itself."""
    if model is None:
        return [run for name in result.order for run in result.entrants[name]]
    if model not in (known := {**result.models, **result.runs}):
        raise InputError(f"There is no model {quoted(model)}. {suggestion(model, known)}")
    return list(result.entrants.get(model, [model]))


def known_metric(result: Evaluation, name: str | None) -> str:
    known = {metric: None for model in result.models.values() for metric in model.metrics}
    if name is not None and name not in known:
        raise InputError(f"The result has no metric {quoted(name)}. {suggestion(name, known)}")
    return result.verdict.metric if name is None else name


def style_of(result: Evaluation, model: str) -> Style:
    """The same in every chart. Of more models than colours, the best few each have their own."""
    names = enumerate(result.models if len(result.models) <= len(COLORS) else result.order)
    return next(Style.nth(k) for k, name in names if model in (name, *result.entrants[name]))


def each_model(result: Evaluation, metric: str, known: Mapping[str, Any]) -> list[Whisker]:
    """Of the best few. `known` has each model's estimates, or None."""
    estimates = {name: (known[name] or {}).get(metric) for name in result.order[: len(COLORS)]}
    return [Whisker(x, style_of(result, name), name) for name, x in estimates.items()]


def intervals(result: Evaluation, caption: Caption, rows: Sequence[Row], most: int = 24) -> Chart:
    """Estimates in named rows."""
    title, text, axis, limits = caption
    if not any(whisker.estimate for _, whiskers in rows for whisker in whiskers):
        raise InputError(f"No model has {axis} here, so there is nothing to draw.")
    lanes = len(rows[0][1])
    drawn = rows[: min(most, _WHISKERS // lanes)]
    y, room = Axis.rows([name for name, _ in drawn]), 0.42 + 0.03 * lanes
    marks = [Mark("line", [x, x], [y.low, y.high], LIMIT) for x in limits]
    for row, (_, whiskers) in enumerate(drawn):
        for lane, (estimate, style, label) in enumerate(whiskers):
            at = row + 0.45 - room + room * (lane + 0.5) / lanes
            if estimate is not None:
                marks.append(Mark("line", [estimate.low, estimate.high], [at, at], style, label))
                marks.append(Mark("dots", [estimate.value], [at], Style(style.color, (), 1.4)))
    text += f" Lines are {percent(result.level)} intervals."
    if len(rows) > len(drawn):
        text += f" The first {len(drawn)} of {len(rows):,} are drawn."
    if 1 < lanes < len(result.models):
        text += f" Only the best {lanes} models are."
    return Chart(title, text, Axis.around(axis, [x for mark in marks for x in mark.x]), y, marks)


def leaderboard(result: Evaluation) -> Chart:
    verdict, rows = result.verdict, []
    for name in result.order:
        if rank := result.models[name].rank:
            color, label = (0, "could be best") if name in verdict.contenders else (1, "ruled out")
            line = Whisker(result.models[name].metrics[verdict.metric], Style(COLORS[color]), label)
            rows.append((f"{rank.value}. {name} (rank {rank.low} to {rank.high})", [line]))
    if not rows:
        raise InputError("A leaderboard needs several models, and one at least that qualifies.")
    metric = averaged(result, verdict.metric)
    text = (
        f"Each model's {metric}. The ranks come from paired tests, which can tell apart two models "
        "whose intervals overlap."
    )
    return intervals(result, Caption("Leaderboard", text, metric), rows, _ROWS)


def differences(result: Evaluation, metric: str | None = None) -> Chart:
    metric = known_metric(result, metric)
    pairs = [pair for pair in main_pairs(result, _PAIRS) if metric in pair.differences]
    if not pairs:
        raise InputError(f"No two models have {metric}, so there are no differences to draw.")
    rows = [(f"{x.a} − {x.b}", [Whisker(x.differences[metric], Style.nth(0))]) for x in pairs]
    axis = f"difference in {averaged(result, metric)}"
    text = f"Each paired {axis}. One that reaches the dashed line at 0 could be noise."
    if len(result.comparisons) > 1:
        text += " The verdict is stricter, as it allows for the number of pairs."
    return intervals(result, Caption("Differences between models", text, axis, [0]), rows)


def by_label(result: Evaluation) -> Chart:
    if result.task != "multilabel":
        raise InputError("The result has no metrics by label.")
    best, rows = result.models[result.order[0]], []
    metric = result.class_metric(best)
    for label in result.weakest_first(best):
        known = {name: x.classes and x.classes[label] for name, x in result.models.items()}
        rows.append((str(label), each_model(result, metric, known)))
    text = f"Each model's {metric} for each label, the weakest first."
    return intervals(result, Caption(f"{metric} by label", text, metric), rows)


def _block(ends: Sequence[float], row: int, style: Style, label: str | None = None) -> Mark:
    return Mark("block", *between(ends, [row - 0.05] * 2, [row + 0.3] * 2), style, label)


def winners(result: Evaluation, along: str) -> Chart:
    if along not in ("prevalence", "cost_ratio"):
        raise InputError(f"along is {quoted(along)}. Use 'prevalence' or 'cost_ratio'.")
    if not (leads := getattr(result.verdict, f"best_by_{along}")):
        needs = "two feasible models of two classes, and costs over 0"
        raise InputError(f"Ranges of winners need {needs}.")
    x, ends = Axis.share("share of positives"), np.array([[w.low, w.high] for w in leads])
    if along == "cost_ratio":
        ticks = [(float(k), f"{10.0**k:g}") for k in (-2, -1, 0, 1, 2)]
        x = Axis("cost of a miss / cost of a false alarm", -3, 3, ticks)
        ends = np.log10(ends.clip(1e-3, 1e3))
    names = [name for name in result.models if any(lead.model == name for lead in leads)]
    marks = [
        _block(won, names.index(lead.model), style_of(result, lead.model))
        for lead, won in zip(leads, ends, strict=True)
    ]
    text = f"On these rows: {ranges_won(leads)}."
    return Chart(f"Least cost, by {along.replace('_', ' ')}", text, x, Axis.rows(names), marks)


def errors(result: Evaluation, model: str | None, most: int = 120) -> Chart | Heatmap:
    """Of the model's first run. With several labels, bars stand for the confusion matrix."""
    if result.task != "multilabel":
        return confusion(result, model, most)
    name = runs_of(result, model)[0]
    if (table := result.tables[name]) is None:
        raise InputError(f"{quoted(name)} is infeasible, so it has no counts.")
    kinds = {"found": COLORS[0], "missed": COLORS[1], "false alarms": COLORS[4]}
    marks, rows = [], []
    for row, label in enumerate(result.weakest_first(result.runs[name])[:_ROWS]):
        counts = [cell[result.labels.index(label)] for cell in (table.tp, table.fn, table.fp)]
        edges = np.cumsum([0, *counts]) / (sum(counts) or 1)
        for k, (kind, color) in enumerate(kinds.items()):
            marks.append(_block(edges[k : k + 2], row, Style(color), kind))
        rows.append(f"{label} ({' / '.join(map(amount, counts))})")
    text = "For each label, the weakest first: the rows found, missed and falsely flagged."
    x = Axis.share("share of the rows that have the label or are flagged")
    return Chart(f"{name}: errors by label", text, x, Axis.rows(rows), marks)


def confusions(run: ModelResult) -> list[tuple[Label, Label | None, float]]:
    """Each truth and wrong prediction's total, the largest first."""
    return sorted((x for x in run.cells or () if x[0] != x[1]), key=lambda cell: -cell[2])


def confusion(result: Evaluation, model: str | None = None, most: int = 120) -> Heatmap:
    """Of the model's first run. Of two classes, the positive comes first."""
    name = runs_of(result, model)[0]
    run, reviews = result.runs[name], result.plan.abstaining
    labels, cells = list(result.labels), run.cells
    if (c := run.counts) is not None and (yes := result.positive) is not None:
        no = next((label for label in labels if label != yes), f"not {yes}")
        labels = [yes, no]
        cells = (yes, yes, c.tp), (yes, no, c.fn), (no, yes, c.fp), (no, no, c.tn)
    if not cells:
        raise InputError(f"{quoted(name)} is infeasible, so it has no confusion matrix.")
    text = (
        "Rows are the truth and columns the prediction. Blue is right and orange wrong; darker is "
        "a larger share of the row."
    )
    kept = result.weakest_first(run) if len(labels) > IN_ORDER and run.classes else labels
    if len(labels) > most:
        # Both classes of a confusion must be drawn for it to show.
        known = {label: label for label in labels}
        confused = (known[x] for cell in confusions(run) for x in cell[:2] if x in known)
        kept = list(dict.fromkeys([*confused, *kept]))[:most]
        text += f" Of {len(labels):,}, {most} are drawn: those of the largest confusions."
    elif kept is not labels:
        text += " The weakest classes come first."
    others = [other for other in (STRAY, None) if any(cell[1] is other for cell in cells)]
    if reviews:
        others.append(REVIEW)
        text += " Grey is sent to review."
    place = {label: k for k, label in enumerate([*kept, *others])}
    counts, totals = np.zeros((len(kept), len(place))), Counter[Label]()
    for truth, predicted, rows in cells:
        totals.update({truth: rows})
        if truth in place and predicted in place:
            counts[place[truth], place[predicted]] = rows
    if "accuracy" in run.metrics:
        of_answers = " among the answers given" if reviews else ""
        text += f" Accuracy{of_answers} is {shown(run.metrics['accuracy'])}."
    shares = counts / np.array([[totals[label] or 1] for label in kept])
    names = list(map(answer, place))
    return Heatmap(f"{name}: confusion matrix", text, names, counts, shares, reviews)
