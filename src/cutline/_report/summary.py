"""The short summary that `print(result)` and the command show."""

import math
from collections.abc import Callable, Iterator, Mapping

from cutline._decision.results import Comparison, Findings, ModelResult, Slice, Verdict
from cutline._decision.verdict import curves_sentence
from cutline._decision.words import amount, figure, p_text, percent, shown
from cutline._errors import quoted
from cutline._report.terminal import paragraph, short, table, warning_lines

_MOST_CLASSES, _MOST_IN_MATRIX, _MOST_PAIRS = 20, 10, 6
_MOST_SLICES = 24


def summary(findings: Findings) -> str:
    """The verdict first, then the figures behind it."""
    return "\n\n".join(filter(None, _blocks(findings)))


def _blocks(findings: Findings) -> Iterator[str]:
    yield paragraph(findings.verdict.text)
    yield warning_lines(findings.warnings)
    intervals = f"In brackets are {percent(findings._level)} intervals."
    if any(model.threshold and model.threshold.expected for model in findings.models.values()):
        intervals += " Expected values are for new rows; the rest are measured on these."
    yield paragraph(f"{describe_rows(findings)} {intervals}")
    yield _models(findings)
    if "roc_auc" in next(iter(findings.models.values())).metrics and findings.positive is not None:
        yield "roc_auc is the chance that a random positive outranks a random negative."
    best = findings.verdict.best
    for name, model in findings.models.items():
        if model.classes is not None and (name == best or len(findings.models) <= 3):
            yield from _classes(name, model, findings)
    pairs = [c for c in findings.comparisons if len(findings.models) <= 4 or best in (c.a, c.b)]
    yield _differences(pairs, findings.verdict.metric)
    sentences = [text for c in pairs if (text := curves_sentence(c))]
    new = [text for text in sentences if text not in findings.verdict.text]
    yield "\n".join(paragraph(text, "  ") for text in new[:_MOST_PAIRS])
    yield _ranges_won(findings.verdict)
    for by in dict.fromkeys(each.by for each in findings.slices or ()):
        yield from _slices([each for each in findings.slices or () if each.by == by], findings)


def _ranges_won(verdict: Verdict) -> str:
    """Only where more than one model wins somewhere."""
    lines = []
    for title, won in (
        ("prevalence", verdict.best_by_prevalence),
        ("cost_fn / cost_fp", verdict.best_by_cost_ratio),
    ):
        if won is not None and len(won) > 1:
            parts = [
                f"{short(each.model)} {each.low:.3g} to {each.high:.3g}"
                for each in won[:_MOST_PAIRS]
            ]
            more = f"; {len(won) - len(parts):,} more in the JSON" * (len(won) > len(parts))
            lines.append(paragraph(f"Least cost by {title}: {', '.join(parts)}{more}.", "  "))
    return "\n".join(lines)


def _differences(pairs: list[Comparison], metric: str) -> str:
    rows = [
        [
            f"{short(pair.a)} - {short(pair.b)}",
            shown(gap),
            p_text(gap.p),
            p_text(gap.p_adjusted),
        ]
        for pair in pairs
        if (gap := pair.differences.get(metric)) is not None
    ]
    return table([["difference", short(metric), "p", "p, adjusted"], *rows]) if rows else ""


def _slices(slices: list[Slice], findings: Findings) -> Iterator[str]:
    """One model, so that drift can be read down the columns."""
    name = findings.verdict.best or next(iter(findings.models))
    first = findings.verdict.metric
    metrics = [
        m
        for m in dict.fromkeys([first, "roc_auc", "f1", *findings.models[name].metrics])
        if m in findings.models[name].metrics
    ]
    binary = findings.positive is not None
    rows = [[short(slices[0].by), "rows", *["positive"] * binary, *map(short, metrics[:2]), ""]]
    for each in slices[:_MOST_SLICES]:
        share = [] if each.prevalence is None else [percent(each.prevalence)]
        cells = [shown(each.models[name].metrics[metric]) for metric in metrics[:2]]
        mark = "too small to judge" if each.too_small else ""
        rows.append([short(each.value), f"{each.rows:,}", *share, *cells, mark])
    yield f"{short(name)} by {short(slices[0].by)}:\n{table(rows)}"
    if (more := len(slices) - _MOST_SLICES) > 0:
        yield f"The JSON has {more:,} more slices."


def describe_rows(findings: Findings) -> str:
    """One or two sentences on what was evaluated."""
    if findings.prevalence is None:
        return (
            f"{findings.rows:,} rows in {len(findings.labels):,} classes. Metrics are macro "
            "averages, except those of the whole matrix: accuracy, mcc and kappa."
        )
    text = (
        f"{findings.rows:,} row{'s' * (findings.rows > 1)}, {percent(findings.prevalence)} positive"
    )
    text += f" ({quoted(findings.positive)})."
    if findings.assumed_prevalence is not None:
        text += f" Metrics assume {percent(findings.assumed_prevalence)}; counts are as observed."
    return text


def holds_back(model: ModelResult) -> str:
    """Which of precision and recall F1 would gain more from."""
    if (slope := model.f1_gradient) is None or math.isnan(slope.precision):
        return ""
    if slope.precision == slope.recall:
        return "both alike"
    return "precision" if slope.precision > slope.recall else "recall"


def _models(findings: Findings) -> str:
    models = findings.models.values()
    rows = [["", *map(short, findings.models)]]

    def add(title: str, cell: Callable[[ModelResult], object]) -> None:
        if any(cells := [str(cell(model) or "") for model in models]):
            rows.append([title, *cells])

    add(
        "threshold",
        lambda m: (t := m.threshold) and (t.source if t.value is None else repr(t.value)),
    )
    add(
        "  plausibly",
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
            rows.extend([[title.format(short(name)), *cells]] if any(cells) else [])

    add_each("expected {}", lambda m: m.threshold.expected if m.threshold else None)
    for name in names:
        rows.append([short(name), *(shown(model.metrics.get(name)) for model in models)])
    if "fowlkes_mallows" not in names:
        add("geometric mean of P, R", lambda m: (b := m._balance) and figure((b[0] * b[1]) ** 0.5))
    add("positives: tp, fn", lambda m: (c := m.counts) and f"{amount(c.tp)}  {amount(c.fn)}")
    add("negatives: fp, tn", lambda m: (c := m.counts) and f"{amount(c.fp)}  {amount(c.tn)}")
    add("F1 is held back by", holds_back)
    add(
        "dF1/dP, dF1/dR",
        lambda m: (g := m.f1_gradient) and holds_back(m) and f"{g.precision:.2f}  {g.recall:.2f}",
    )
    if any(m.at_half and m.threshold and m.threshold.value != 0.5 for m in models):
        add_each("{} at 0.5", lambda m: m.at_half)
    return table(rows)


def _classes(name: str, model: ModelResult, findings: Findings) -> Iterator[str]:
    assert model.classes is not None
    labels = findings.labels
    if len(labels) <= _MOST_IN_MATRIX:
        cells = {(truth, predicted): total for truth, predicted, total in model.cells or ()}
        rows = [[short(t), *(amount(cells.get((t, p), 0)) for p in labels)] for t in labels]
        yield f"{short(name)}: rows are the truth, columns the prediction"
        yield table([["", *map(short, labels)], *rows])
    classes = list(model.classes.items())
    if not (names := list(classes[0][1])):
        return
    if len(classes) > _MOST_CLASSES:
        by = "f1" if "f1" in names else names[0]
        classes = [item for item in classes if not math.isnan(item[1][by].value)]
        classes = sorted(classes, key=lambda item: item[1][by].value)[:_MOST_CLASSES]
        yield f"{short(name)}: the {len(classes)} classes with the lowest {short(by)}"
    rows = [[short(label), *map(shown, metrics.values())] for label, metrics in classes]
    yield table([["class", *map(short, names)], *rows])
