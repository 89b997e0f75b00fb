"""The tables that the terminal, a notebook and the page all show, as rows of text."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison, ModelResult, Slice
from cutline._errors import quoted
from cutline._inference.estimate import Estimate
from cutline._policy.choice import Threshold
from cutline._records import count
from cutline._report.names import Namer, namer
from cutline._report.picks import (
    IN_ORDER,
    class_metric,
    metrics_of,
    required_metrics,
    slice_model,
    weakest_first,
)
from cutline._report.words import amount, averaged, figure, p_text, percent, shown
from cutline._types import Label

Rows = list[list[str]]


def describe_rows(findings: Evaluation) -> str:
    """What was evaluated, and how to read the table of models."""
    text = population(findings)
    if any(model.runs for model in findings.models.values()):
        text += " Those of a mean over runs include the variation between runs."
    if findings.macro:
        text += " A macro average weighs all classes alike, and can hide a weak one."
    bounds = [e.error_bound for m in findings.models.values() for e in m.metrics.values()]
    if far := max((bound for bound in bounds if bound and bound > 0), default=0):
        # With room for the rounding, which must not shrink a bound.
        within = f"{1.05 * far:.1e}"
        text += f" Scores were binned: counts are exact, and other values are within {within}."
    if any(model.threshold and model.threshold.expected for model in findings.models.values()):
        text += " Expected values are for new rows; the rest are measured on these."
    return text


def population(findings: Evaluation) -> str:
    """What was evaluated, how its rows were counted, and what the brackets are."""
    text = f"{findings.rows:,} {'weighted ' * findings.weighted}row{'s' * (findings.rows > 1)}"
    text += "" if findings.clusters is None else f" in {findings.clusters:,} clusters"
    brackets = f"In brackets are {percent(findings.level)} intervals."
    if findings.prevalence is None:
        kind = "labels" if findings.task == "multilabel" else "classes"
        return f"{text}, with {len(findings.labels):,} {kind}. {brackets}"
    text += f", {percent(findings.prevalence)} positive ({quoted(findings.positive)})"
    if findings.weighted:
        text += f" by weight and {percent(findings.positive_rows / findings.rows)} by rows"
    if findings.assumed_prevalence is not None:
        text += f". Metrics assume {percent(findings.assumed_prevalence)}; counts are as observed"
    return f"{text}. {brackets}"


def names_in(findings: Evaluation) -> Namer:
    """For a terminal."""
    values = (each.value for each in findings.slices or ())
    return namer([*findings.models, *findings.runs, *findings.labels, *values])


def ranking_rows(
    findings: Evaluation, named: Namer, metrics: Sequence[str], most: int, intervals: int
) -> Rows:
    """A row for each model, from the best down. The first few metrics have their intervals."""
    models = [findings.models[name] for name in findings.order[:most]]
    columns = {"model": list(map(named, findings.order[:most]))}
    if len(findings.models) > 2:
        columns["rank"] = list(map(_rank_text, models))
        if len(findings.verdict.contenders) > 1:
            columns["contender"] = [
                "yes" * (n in findings.verdict.contenders) for n in findings.order[:most]
            ]
    columns["review band" if findings.plan.band else "threshold"] = [
        _cut_text(model) for model in models
    ]
    for k, name in enumerate(metrics):
        cells = (model.metrics.get(name) for model in models)
        columns[named(averaged(name, findings.macro))] = [
            _cell(each, k < intervals) for each in cells
        ]
    if any(model.answered is not None for model in models):
        columns["answered"] = [figure(1 if m.answered is None else m.answered) for m in models]
    kept = [[title, *cells] for title, cells in columns.items() if any(cells)]
    return [list(row) for row in zip(*kept, strict=True)]


def _cell(estimate: Estimate | None, interval: bool) -> str:
    return shown(estimate) if interval or estimate is None else figure(estimate.value)


def _rank_text(model: ModelResult) -> str:
    return f"{r.value} ({r.low} to {r.high})" if (r := model.rank) else "none"


def _cut_text(model: ModelResult) -> str:
    lower = "<= " * (model.threshold is not None and model.threshold.side == "<=")
    if model.review is not None:
        return f"{model.review.low:.4g} to {model.review.high:.4g}"
    if model.threshold is None or model.threshold.value is None:
        return _threshold_text(model.threshold)
    # The verdict has the best model's in full.
    exact = repr(model.threshold.value)
    return lower + (exact if len(exact) <= 8 else f"~{model.threshold.value:.4g}")


def _holds_back(model: ModelResult) -> str:
    """Which of precision and recall F1 would gain more from."""
    if (slope := model.f1_gradient) is None or math.isnan(slope.precision):
        return ""
    if slope.precision == slope.recall:
        return "both alike"
    return "precision" if slope.precision > slope.recall else "recall"


def leaderboard_rows(findings: Evaluation, named: Namer) -> Rows:
    """A row for each model, from the best down. Two models need no such table."""
    verdict = findings.verdict
    if len(findings.models) < 3 or verdict.best is None:
        return []
    rows = [["model", "rank", named(averaged(verdict.metric, findings.macro)), "could be best"]]
    for name in findings.order:
        model = findings.models[name]
        mark = "yes" * (name in verdict.contenders)
        rows.append(
            [named(name), _rank_text(model), shown(model.metrics.get(verdict.metric)), mark]
        )
    return rows


def model_rows(
    findings: Evaluation, named: Namer, most: int, start: int = 0, asides: bool = True
) -> Rows:
    """A column for each model, from the best down. `asides` are figures that nobody asked for."""
    order = findings.order[start:most]
    models = [findings.models[name] for name in order]
    rows = [["", *map(named, order)]]

    def add(title: str, cell: Callable[[ModelResult], object]) -> None:
        if any(cells := [str(cell(model) or "") for model in models]):
            rows.append([title, *cells])

    add("runs", lambda m: m.runs and len(m.runs))
    add("threshold", lambda m: not m.review and _threshold_text(m.threshold))
    add("review band", lambda m: m.review and f"{m.review.low!r} to {m.review.high!r}")
    if any(m.threshold and m.threshold.side == "<=" for m in models):
        sides = {">=": "at or above", "<=": "at or below"}
        add("flags scores", lambda m: (t := m.threshold) and t.side and sides[t.side])
    add(
        "its plausible range",
        lambda m: (t := m.threshold) and t.range and "{:.4g} to {:.4g}".format(*t.range),
    )
    names = list(dict.fromkeys(name for m in models for name in m.metrics))
    brief = [
        n
        for n in names
        if n not in ("specificity", "mcc", "accuracy") or n == findings.verdict.metric
    ]

    def add_each(title: str, values: Callable[[ModelResult], Mapping[str, float] | None]) -> None:
        for name in brief:
            cells = [
                figure(each[name]) if each and name in each else "" for each in map(values, models)
            ]
            rows.extend([[title.format(named(name)), *cells]] if any(cells) else [])

    add_each("expected {}", lambda m: m.threshold.expected if m.threshold else None)
    for name in names:
        title = named(averaged(name, findings.macro))
        rows.append([title, *(shown(model.metrics.get(name)) for model in models)])
    deciding = findings.verdict.metric
    add(
        f"{named(deciding)}: se of runs, rows",
        lambda m: (
            (e := m.metrics.get(deciding))
            and e.se_runs is not None
            and f"{figure(e.se_runs)}, {figure(e.se_rows or 0)}"
        ),
    )
    clinical = findings.plan.preset is not None
    if (
        "fowlkes_mallows" not in names
        and asides
        and not clinical
        and not findings.points.keys().isdisjoint(order)
    ):
        points = map(findings.points.get, order)
        rows.append(
            ["geometric mean of P, R", *(figure(p.geometric_mean) if p else "" for p in points)]
        )
    if any(m.answered is not None for m in models):
        add("answered", lambda m: figure(1 if m.answered is None else m.answered))
    add("positives: tp / fn", lambda m: (c := m.counts) and f"{amount(c.tp)} / {amount(c.fn)}")
    add("negatives: fp / tn", lambda m: (c := m.counts) and f"{amount(c.fp)} / {amount(c.tn)}")
    if not asides:
        return rows
    add("F1 is held back by", _holds_back)
    add(
        "dF1/dP, dF1/dR",
        lambda m: (g := m.f1_gradient) and _holds_back(m) and f"{g.precision:.2f}, {g.recall:.2f}",
    )
    if any(m.at_half and m.threshold and m.threshold.value != 0.5 for m in models):
        add_each("{} at 0.5", lambda m: m.at_half)
    return rows


def difference_rows(
    findings: Evaluation, pairs: Sequence[Comparison], named: Namer, only: str | None = None
) -> Rows:
    """A row for each pair and metric, or for `only` one."""
    return [["difference", "metric", "estimate", "p", "p, adjusted"]] + [
        [
            f"{named(pair.a)} - {named(pair.b)}",
            named(averaged(metric, findings.macro)),
            *(shown(gap), p_text(gap.p), p_text(gap.p_adjusted)),
        ]
        for pair in pairs
        for metric, gap in pair.differences.items()
        if only in (None, metric)
    ]


def _threshold_text(threshold: Threshold | None) -> str:
    if threshold is None:
        return ""
    if threshold.value is None:
        return "each run's own" if threshold.runs else threshold.source
    return repr(threshold.value)


def class_rows(
    findings: Evaluation, name: str, most: int, named: Namer, brief: bool = False
) -> Rows:
    """A row for each class or, if there are too many, for the weakest. Labels are weakest first."""
    model, several = findings.models[name], findings.task == "multilabel"
    assert model.classes is not None
    if not (names := metrics_of(model.classes)):
        return []
    if several and brief:
        first = [*required_metrics(findings), class_metric(findings, model.classes), *names]
        names = list(dict.fromkeys(first))[:2]
    elif brief and most < IN_ORDER:
        first = [*findings.plan.asked, class_metric(findings, model.classes), "precision", "recall"]
        names = [each for each in dict.fromkeys([*first, *names]) if each in names][:3]
    labels, columns = list(model.classes), dict[str, Mapping[Label, str]]()
    if len(labels) > min(most, IN_ORDER) or several:
        labels = weakest_first(findings, model.classes)[:most]
    if model.thresholds:
        columns["threshold"] = {k: _threshold_text(each) for k, each in model.thresholds.items()}
    if several and not model.runs and (tables := findings.tables[name]) is not None:
        cells = zip(findings.labels, np.transpose(tables[:3]).tolist(), strict=True)
        columns["tp / fp / fn"] = {k: " / ".join(map(amount, map(count, n))) for k, n in cells}
    for metric in names:
        columns[named(metric)] = {k: shown(model.classes[k].get(metric)) for k in labels}
    rows = [[named(k), *(column.get(k, "") for column in columns.values())] for k in labels]
    return [["label" if several else "class", *columns], *rows]


def slice_rows(
    slices: Sequence[Slice],
    findings: Evaluation,
    named: Namer,
    metrics: Sequence[str],
    intervals: int,
) -> Rows:
    name, mixed = slice_model(findings), len({each.by for each in slices}) > 1
    titles = [named(averaged(metric, findings.macro)) for metric in metrics]
    rows = [
        [
            "slice" if mixed else named(slices[0].by),
            "rows",
            *["positive"] * (not findings.per_class),
            *titles,
            "",
        ]
    ]
    for each in slices:
        share = [] if each.prevalence is None else [percent(each.prevalence)]
        own = each.models[name].metrics
        cells = [_cell(own.get(metric), k < intervals) for k, metric in enumerate(metrics)]
        title = f"{named(each.by)}: " * mixed + named(each.value)
        rows.append([title, f"{each.rows:,}", *share, *cells, "too small" * each.too_small])
    return rows if any(each.too_small for each in slices) else [row[:-1] for row in rows]
