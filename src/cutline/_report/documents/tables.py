"""The tables that the documents share, as rows of text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison, Finding, ModelResult, Slice
from cutline._errors import InputError
from cutline._inference.estimates import Estimate
from cutline._policy.band import REVIEW
from cutline._policy.choice import Threshold
from cutline._report.blocks import Rows
from cutline._report.charts import estimates
from cutline._report.picks import IN_ORDER, required_metrics
from cutline._report.words import amount, answer, figure, p_text, percent, shown
from cutline._report.words.findings import rule_text
from cutline._report.words.spelling import averaged
from cutline._types import Label

_RISKS = 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5


def headed(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Rows:
    """Without the columns that have nothing under their headings."""
    return turned(_filled(turned([headings, *rows])))


def turned(rows: Iterable[Sequence[str]]) -> Rows:
    return [list(column) for column in zip(*rows, strict=True)]


def _filled(rows: Rows) -> Rows:
    return [row for row in rows if any(row[1:])]


def _cells(model: ModelResult, metrics: Sequence[str], intervals: int | None = None) -> list[str]:
    """Where `intervals` is given, only so many metrics have theirs."""
    bare = metrics[intervals:] if intervals else ()
    known = ((name, model.metrics.get(name)) for name in metrics)
    return [figure(x.value) if x and name in bare else shown(x) for name, x in known]


def ranking(result: Evaluation, metrics: Sequence[str], intervals: int | None = None) -> Rows:
    """A row for each model, from the best down. Two models need no ranks."""
    rows, contenders = [], result.verdict.contenders
    shares = _answered(result)
    for name in result.order:
        model, rank, contends = result.models[name], "", ""
        if len(result.models) > 2:
            rank = f"{x.value} ({x.low} to {x.high})" if (x := model.rank) else "none"
            contends = "yes" if name in contenders and len(contenders) > 1 else ""
        cut, threshold = _cut(model), model.threshold
        if threshold and threshold.side == "<=" and cut == threshold._text:
            cut = f"<= {cut}"
        cells = _cells(model, metrics, intervals)
        rows.append([name, rank, contends, cut, *cells, shares.get(name, "")])
    cut, answered = _titles(result)
    titles = (averaged(result, name) for name in metrics)
    return headed(["model", "rank", "could be best", cut, *titles, answered], rows)


def models(result: Evaluation, names: Sequence[str], asides: bool = True) -> Rows:
    """A column for each of these models. `asides` are figures that nobody asked for."""
    figures = [_figures(result, name, asides) for name in names]
    return [["", *names], *_filled([[x, *(known[x] for known in figures)] for x in figures[0]])]


def _figures(result: Evaluation, name: str, asides: bool) -> dict[str, str]:
    """Every model has the same titles. One that does not apply to it has no text."""
    model, deciding = result.models[name], result.verdict.metric
    threshold = model.threshold or Threshold(source="given")
    metrics = dict.fromkeys(x for best in result.order for x in result.models[best].metrics)
    few = [x for x in metrics if x == deciding or x not in ("specificity", "mcc", "accuracy")]

    def plain(title: str, values: Mapping[str, float] | None) -> dict[str, str]:
        return {title.format(x): figure(values[x]) if values and x in values else "" for x in few}

    cut, answered = _titles(result)
    figures = {"runs": str(len(model.runs)) if model.runs else "", cut: _cut(model)}
    if any(x.threshold and x.threshold.side == "<=" for x in result.models.values()):
        sides = {">=": "at or above", "<=": "at or below", None: ""}
        figures["flags scores"] = sides[threshold.side]
    figures["its plausible range"] = " to ".join(f"{end:.4g}" for end in threshold.range or ())
    figures |= plain("expected {}", threshold.expected)
    figures |= {averaged(result, x): shown(model.metrics.get(x)) for x in metrics}
    before = dict(model.uncalibrated or ())
    figures |= {f"{x} before the update": shown(before.get(x)) for x in metrics}
    figures[f"{deciding}: se of runs, rows"] = _parts(model.metrics.get(deciding))
    if asides and "fowlkes_mallows" not in metrics and not result.plan.preset:
        point = result.points.get(name)
        figures["geometric mean of P, R"] = figure(point.geometric_mean) if point else ""
    figures[answered] = _answered(result).get(name, "")
    counts = model.counts
    figures["positives: tp / fn"] = _totals([counts.tp, counts.fn] if counts else ())
    figures["negatives: fp / tn"] = _totals([counts.fp, counts.tn] if counts else ())
    return figures | plain("{} at 0.5", model.at_half if asides and threshold.value != 0.5 else {})


def differences(result: Evaluation, pairs: Sequence[Comparison], only: str | None = None) -> Rows:
    """A row for each pair and metric, or for `only` one."""
    rows = []
    for pair in pairs:
        for name, gap in pair.differences.items():
            if only in (None, name):
                figures = shown(gap), p_text(gap.p), p_text(gap.p_adjusted)
                rows.append([f"{pair.a} - {pair.b}", averaged(result, name), *figures])
    return headed(["difference", "metric", "estimate", "p", "p, adjusted"], rows)


def band(result: Evaluation) -> Rows:
    if (review := result.models[result.leader]._band) is None:
        return []
    positives, negatives = review.counts.by_action
    rows = ["positives", *map(amount, positives)], ["negatives", *map(amount, negatives)]
    return [[result.leader, "ruled out", "reviewed", "ruled in"], *rows]


def answers(result: Evaluation) -> Rows:
    """Under `abstain`: the true classes, from the one whose answers are least often right."""
    given, wrong = Counter[Label](), Counter[Label]()
    for truth, said, rows in result.models[result.leader].cells or ():
        if result.plan.abstaining and said != REVIEW:
            given.update({truth: rows})
            wrong.update({truth: rows * (said != truth)})
    accuracy = {label: 1 - wrong[label] / rows for label, rows in given.items()}
    labels = sorted(given, key=accuracy.__getitem__)
    lines = ([str(k), amount(given[k]), amount(wrong[k]), figure(accuracy[k])] for k in labels)
    return headed(["weakest true class", "answered", "wrongly", "accuracy"], lines)


def classes(result: Evaluation, name: str, most: int, brief: bool = False) -> Rows:
    """A row for each class, or for the weakest of too many. Labels are weakest first."""
    model, several = result.models[name], result.task == "multilabel"
    known, thresholds = dict(model.classes or ()), dict(model.thresholds or ())
    metrics = list(dict.fromkeys(metric for own in known.values() for metric in own))
    if not metrics:
        return []
    if brief:
        first = required_metrics(result) if several else result.plan.asked
        wanted = [*first, result.class_metric(model), "precision", "recall", *metrics]
        metrics = [x for x in dict.fromkeys(wanted) if x in metrics][: 2 if several else 3]
    ordered = several or len(known) > min(most, IN_ORDER)
    counts = {}
    if several and not model.runs and (table := result.tables[name]) is not None:
        counts = dict(zip(result.labels, np.transpose([table.tp, table.fn, table.fp]), strict=True))
    rows = []
    for label in result.weakest_first(model)[:most] if ordered else known:
        cells = (shown(known[label].get(metric)) for metric in metrics)
        cut = _threshold(thresholds.get(label))
        rows.append([str(label), cut, _totals(counts.get(label, ())), *cells])
    title = "label" if several else "class"
    title = f"weakest {title}" if len(known) > most else title
    return headed([title, "threshold", "tp / fn / fp", *metrics], rows)


def confusion(result: Evaluation, name: str, most: int) -> Rows:
    """Of a model that has one table of at most so many classes."""
    model = result.models[name]
    if model.runs or model.review or len(result.labels) > most:
        return []
    try:
        matrix = estimates.confusion(result, name)
    except InputError:
        return []
    counts = zip(matrix.labels, matrix.counts, strict=False)
    corner = f"{name} predicts (weighted)" if result.weighted else f"{name} predicts"
    return [[corner, *matrix.labels], *([f"true {k}", *map(amount, row)] for k, row in counts)]


def most_confused(run: ModelResult) -> Rows:
    rows = ([str(truth), answer(said), amount(n)] for truth, said, n in estimates.confusions(run))
    return headed(["truth", "predicted", "rows"], rows)


def gaps(result: Evaluation, findings: Iterable[Finding]) -> Rows:
    rows = (
        [str(x.value), averaged(result, x.metric), shown(x.estimate), p_text(x.estimate.p_adjusted)]
        for x in findings
        if x.kind == "gap" and x.estimate is not None
    )
    return headed(["slice", "metric", "gap", "p, adjusted"], rows)


def worst_slices(result: Evaluation, by: str, metric: str) -> Rows:
    """Each contender's, among those that are large enough to judge."""
    rows, judged = [], [piece for piece in result.columns[by] if not piece.too_small]
    for name in result.verdict.contenders:
        known = [piece for piece in judged if metric in piece.models[name].metrics]
        if len(known) > 1:
            worst = min(known, key=lambda x: result.merit(x.models[name].metrics, metric))
            rows.append([name, str(worst.value), shown(worst.models[name].metrics[metric])])
    return [["model", "worst slice", averaged(result, metric)], *rows] if rows[1:] else []


def slices(
    result: Evaluation,
    pieces: Sequence[Slice],
    metrics: Sequence[str],
    intervals: int | None = None,
) -> Rows:
    """Of the leading model."""
    rows, mixed = [], len({piece.by for piece in pieces}) > 1
    for piece in pieces:
        name = f"{piece.by}: {piece.value}" if mixed else str(piece.value)
        sizes = [f"{size:,}" if size else "" for size in (piece.rows, piece.labelled)]
        share = "" if piece.prevalence is None else percent(piece.prevalence)
        cells = _cells(piece.models[result.leader], metrics, intervals)
        rows.append([name, *sizes, share, *cells, "too small" if piece.too_small else ""])
    title, titles = "slice" if mixed else pieces[0].by, (averaged(result, x) for x in metrics)
    return headed([title, "rows", "labelled", "positive", *titles, ""], rows)


def weak_slices(result: Evaluation) -> Rows:
    rows = (
        [rule_text(weak.rule), f"{weak.rows:,}", shown(weak.gap), p_text(weak.gap.p_adjusted)]
        for weak in result.weak_slices or ()
    )
    gap = f"gap in {averaged(result, result.verdict.metric)}"
    return headed(["where", "rows", gap, "p, adjusted"], rows)


def net_benefit(result: Evaluation) -> Rows:
    curves, rows = result.decision_curves, []
    first = next(iter(curves.values()))
    for k in np.flatnonzero(np.isin(first.threshold, _RISKS)):
        figures = ((x.value[k], x.low[k], x.high[k]) for x in curves.values())
        cells = ("{} ({} to {})".format(*map(figure, three)) for three in figures)
        rows.append([percent(first.threshold[k]), *cells, figure(first.treat_all[k])])
    return headed(["risk threshold", *curves, "treat all"], rows)


def _totals(totals: Iterable[float]) -> str:
    return " / ".join(map(amount, totals))


def _parts(estimate: Estimate | None) -> str:
    if estimate is None or estimate.se_runs is None:
        return ""
    return f"{figure(estimate.se_runs)}, {figure(estimate.se_rows or 0)}"


def _titles(result: Evaluation) -> tuple[str, str]:
    """For `_cut` and for `_answered`."""
    cut = "review band" if result.plan.band else "threshold"
    return cut, "usable" if result.plan.abstaining else "answered"


def _answered(result: Evaluation) -> dict[str, str]:
    """By model; empty if all of them answered every row."""
    shares = {name: model.answered for name, model in result.models.items()}
    if all(share is None for share in shares.values()):
        return {}
    return {name: figure(1 if share is None else share) for name, share in shares.items()}


def _threshold(threshold: Threshold | None) -> str:
    if threshold is None:
        return ""
    if threshold.value is None:
        return "each run's own" if threshold.runs else threshold.source
    return threshold._text


def _cut(model: ModelResult) -> str:
    return " to ".join(model._band._texts) if model._band else _threshold(model.threshold)
