"""Charts of estimates and counts: ranks, differences, labels and the confusion matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.estimates import Estimate
from cutline._policy.band import REVIEW
from cutline._report.charts import COLORS, LIMIT, Axis, Chart, Heatmap, Mark, Style, between
from cutline._report.names import LONGEST_WRAPPED, namer
from cutline._report.picks import IN_ORDER, confusion_cells, main_pairs
from cutline._report.words import STRAY, amount, answer, averaged, percent, shown
from cutline._types import Label

MOST_MODELS = 8
_ROWS, _PAIRS = 30, 15
# Rows times models, so that a chart fits on a sheet of paper.
_WHISKERS = 72
# For a row that holds more than one name, each already shortened, so that none is cut twice.
_WHOLE = 1000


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


def whisker(estimate: Estimate, y: float, style: Style, label: str | None = None) -> list[Mark]:
    line = Mark("line", [estimate.low, estimate.high], [y, y], style, label)
    return [line, Mark("dots", [estimate.value], [y], Style(style.color, (), 1.4))]


def _block(ends: Sequence[float], row: int, style: Style, label: str | None = None) -> Mark:
    return Mark("block", *between(ends, [row - 0.05] * 2, [row + 0.3] * 2), style, label)


def row_axes(
    label: str,
    rows: Sequence[str],
    marks: Sequence[Mark],
    limits: Sequence[float] = (),
    most: int = LONGEST_WRAPPED,
) -> tuple[Axis, Axis, list[Mark]]:
    """For a chart of named rows, and its marks over a dashed line at each limit."""
    y = Axis.rows(rows, most)
    marks = [*(Mark("line", [x, x], [y.low, y.high], LIMIT) for x in limits), *marks]
    return Axis.around(label, np.concatenate([mark.x for mark in marks])), y, marks


def leaderboard(result: Evaluation) -> Chart:
    ranks = [(name, rank) for name in result.order if (rank := result.models[name].rank)]
    if not ranks:
        raise InputError("A leaderboard needs several models, and one at least that qualifies.")
    verdict, named = result.verdict, namer(result.models, LONGEST_WRAPPED)
    marks, rows = [], []
    for k, (name, rank) in enumerate(ranks[:_ROWS]):
        color, label = (0, "could be best") if name in verdict.contenders else (1, "ruled out")
        estimate = result.models[name].metrics[verdict.metric]
        marks += whisker(estimate, k + 0.2, Style(COLORS[color]), label)
        rows.append(f"{rank.value}. {named(name)} (rank {rank.low} to {rank.high})")
    metric = averaged(result, verdict.metric)
    text = (
        f"Each model's {metric}, with its {percent(result.level)} interval. The ranks come from "
        "paired tests, which can tell apart two models whose intervals overlap."
    )
    if len(ranks) > _ROWS:
        text += f" The best {_ROWS} of {len(ranks):,} are drawn."
    return Chart("Leaderboard", text, *row_axes(metric, rows, marks, most=_WHOLE))


def differences(result: Evaluation, metric: str | None = None) -> Chart:
    metric, named = known_metric(result, metric), namer(result.models, LONGEST_WRAPPED)
    pairs = [pair for pair in main_pairs(result, _PAIRS) if metric in pair.differences]
    if not pairs:
        raise InputError(f"No two models have {metric}, so there are no differences to draw.")
    marks, rows = [], [f"{named(pair.a)} − {named(pair.b)}" for pair in pairs]
    for k, pair in enumerate(pairs):
        marks += whisker(pair.differences[metric], k + 0.2, Style.nth(0))
    name = averaged(result, metric)
    text = (
        f"Paired differences in {name}, with {percent(result.level)} intervals. One that reaches "
        "the dashed line at 0 could be noise."
    )
    if len(result.comparisons) > 1:
        text += " The verdict is stricter, as it allows for the number of pairs."
    axes = row_axes(f"difference in {name}", rows, marks, [0], most=_WHOLE)
    return Chart("Differences between models", text, *axes)


def by_label(result: Evaluation) -> Chart:
    best = result.models[result.order[0]]
    if result.task != "multilabel" or not any((best.classes or {}).values()):
        raise InputError("The result has no metrics by label.")
    metric = result.class_metric(best)
    rows = [
        (str(label), {name: m.classes[label] for name, m in result.models.items() if m.classes})
        for label in result.weakest_first(best)
    ]
    text = f"Each model's {metric} for each label, the weakest first"
    return by_row(result, rows, metric, title=f"{metric} by label", text=text, axis=metric)


def by_row(
    result: Evaluation,
    rows: Sequence[tuple[str, Mapping[str, Mapping[str, Estimate]]]],
    metric: str,
    title: str,
    text: str,
    axis: str,
    limits: Sequence[float] = (),
) -> Chart:
    """In each named row, each model's estimate."""
    names, marks = result.order[:MOST_MODELS], []
    drawn = rows[: min(_ROWS, _WHISKERS // max(len(names), 3))]
    room = 0.42 + 0.03 * len(names)
    for place, name in enumerate(names):
        offset = 0.45 - room + room * (place + 0.5) / len(names)
        for row, (_, models) in enumerate(drawn):
            if (estimate := models[name].get(metric)) is not None:
                marks += whisker(estimate, row + offset, style_of(result, name), name)
    if not marks:
        raise InputError(f"No model has {metric} here, so there is nothing to draw.")
    text += f", with {percent(result.level)} intervals."
    if len(rows) > len(drawn):
        text += f" The first {len(drawn)} of {len(rows):,} are drawn."
    if len(result.models) > len(names):
        text += f" Only the best {len(names)} models are."
    return Chart(title, text, *row_axes(axis, [name for name, _ in drawn], marks, limits))


def winners(result: Evaluation, along: str) -> Chart:
    if along not in ("prevalence", "cost_ratio"):
        raise InputError(f"along is {quoted(along)}. Use 'prevalence' or 'cost_ratio'.")
    if not (leads := getattr(result.verdict, f"best_by_{along}")):
        raise InputError(
            "Ranges of winners need two feasible models of two classes, and costs over 0."
        )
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
    ranges = "; ".join(f"{lead.model} from {lead.low:.3g} to {lead.high:.3g}" for lead in leads[:8])
    text = f"On these rows: {ranges}{'; and more' if len(leads) > 8 else ''}."
    return Chart(f"Least cost, by {along.replace('_', ' ')}", text, x, Axis.rows(names), marks)


def errors_by_label(result: Evaluation, model: str | None = None) -> Chart:
    """With several labels, this stands for the confusion matrix. It is of the model's first run."""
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


def confusion(result: Evaluation, model: str | None = None, most: int = 120) -> Heatmap:
    """Of the model's first run."""
    name = runs_of(result, model)[0]
    run = result.runs[name]
    labels, cells = confusion_cells(result, run)
    if not cells:
        raise InputError(f"{quoted(name)} is infeasible, so it has no confusion matrix.")
    kept = (
        result.weakest_first(run)[:most]
        if len(labels) > IN_ORDER and run.classes
        else labels[:most]
    )
    if len(labels) > most:
        # Both classes of a confusion must be drawn for it to show.
        wrong = sorted((x for x in cells if x[0] != x[1]), key=lambda cell: -cell[2])
        known = set(labels)
        confused = (x for cell in wrong for x in cell[:2] if x is not None and x in known)
        kept = list(dict.fromkeys([*confused, *kept]))[:most]
    others = [other for other in (STRAY, None) if any(cell[1] is other for cell in cells)]
    others += [REVIEW] if result.plan.abstaining else []
    place = {label: k for k, label in enumerate([*kept, *others])}
    counts, totals = np.zeros((len(kept), len(place))), Counter[Label]()
    for truth, predicted, rows in cells:
        totals.update({truth: rows})
        if truth in place and predicted in place:
            counts[place[truth], place[predicted]] = rows
    text = (
        "Rows are the truth and columns the prediction. Blue is right and orange wrong; darker is "
        "a larger share of the row."
    )
    if IN_ORDER < len(labels) <= most and run.classes:
        text += " The weakest classes come first."
    text += " Grey is sent to review." * result.plan.abstaining
    if len(labels) > len(kept):
        text += f" Of {len(labels):,}, {len(kept)} are drawn: those of the largest confusions."
    if "accuracy" in run.metrics:
        of_answers = " among the answers given" if result.plan.abstaining else ""
        text += f" Accuracy{of_answers} is {shown(run.metrics['accuracy'])}."
    shares = counts / np.array([[totals[label] or 1] for label in kept])
    return Heatmap(
        f"{name}: confusion matrix",
        text,
        list(map(answer, place)),
        counts,
        shares,
        result.plan.abstaining,
    )
