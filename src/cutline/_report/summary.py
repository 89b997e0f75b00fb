"""The short summary that `print(result)` and the command show."""

from collections.abc import Collection, Iterator

from cutline._decision.assess import Evaluation
from cutline._inputs.limits import ALL_PAIRS
from cutline._markup import notebook_table
from cutline._report.clinical import benefit_sentences
from cutline._report.decisions import band_rows
from cutline._report.groups import findings_in, weak_rows, weak_text
from cutline._report.rows import (
    class_rows,
    describe_rows,
    leaderboard_rows,
    model_rows,
    slice_model,
    slice_rows,
)
from cutline._report.terminal import paragraph, short, table, warning_lines
from cutline._report.verdict import curves_sentence
from cutline._report.words import amount, answer, averaged, p_text, shown
from cutline._results.records import Comparison, ModelResult, Slice, Verdict

_MOST_CLASSES, _MOST_IN_MATRIX, _MOST_PAIRS = 20, 10, 6
_MOST_SLICES, _MOST_RANKED, _MOST_DETAILED = 24, 30, 3


def summary(findings: Evaluation) -> str:
    """The verdict first, then the figures behind it."""
    return "\n\n".join(filter(None, _blocks(findings)))


def notebook(findings: Evaluation) -> str:
    """The verdict and the table of models, as HTML."""
    warnings = [f"Warning: {text}" for text in findings.warnings[:5]]
    return notebook_table(
        [findings.verdict.text, *warnings, describe_rows(findings)], model_rows(findings)
    )


def _blocks(findings: Evaluation) -> Iterator[str]:
    yield paragraph(findings.verdict.text)
    yield warning_lines(findings.warnings)
    yield paragraph(describe_rows(findings))
    yield from _leaderboard(findings)
    yield table(model_rows(findings, most=_MOST_DETAILED))
    if "roc_auc" in next(iter(findings.models.values())).metrics and not findings.per_class:
        yield "roc_auc is the chance that a random positive outranks a random negative."
    best = findings.verdict.best
    if best is not None and (rows := band_rows(findings.models[best], best)):
        yield table(rows)
    for name in findings.order[: 1 if len(findings.models) > 3 else None]:
        if (model := findings.models[name]).classes is not None:
            yield from _classes(name, model, findings)
    pairs = [c for c in findings.comparisons if len(findings.models) <= 4 or best in (c.a, c.b)]
    place = {name: k for k, name in enumerate(findings.order)}
    pairs = sorted(pairs, key=lambda pair: place[pair.a] + place[pair.b])[:_MOST_PAIRS]
    yield _differences(pairs, findings.verdict.metric, findings.macro)
    sentences = [text for c in pairs if (text := curves_sentence(findings, c))]
    new = [text for text in sentences if text not in findings.verdict.text]
    yield "\n".join(paragraph(text, "  ") for text in new)
    yield "\n".join(paragraph(text, "  ") for text in benefit_sentences(findings))
    yield _ranges_won(findings.verdict)
    for by in dict.fromkeys(each.by for each in findings.slices or ()):
        yield from _slices([each for each in findings.slices or () if each.by == by], findings)
    yield paragraph(weak_text(findings))
    if rows := weak_rows(findings):
        yield table(rows)


def _leaderboard(findings: Evaluation) -> Iterator[str]:
    if rows := leaderboard_rows(findings):
        yield table(rows[: 1 + _MOST_RANKED])
    notes = ["The ranks' intervals all hold at once."] if rows else []
    if (more := len(findings.models) - _MOST_RANKED) > 0:
        notes.append(f"The JSON has {more:,} more models.")
    if len(findings.models) > ALL_PAIRS:
        notes.append(f"With over {ALL_PAIRS} models, only the pairs with the best are reported.")
    if len(findings.models) > _MOST_DETAILED:
        notes.append(f"Below are the first {_MOST_DETAILED} in detail; the JSON has them all.")
    yield paragraph(" ".join(notes))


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
            lines.append(
                paragraph(f"Least cost on these rows, by {title}: {', '.join(parts)}{more}.", "  ")
            )
    return "\n".join(lines)


def _differences(pairs: list[Comparison], metric: str, macro: Collection[str]) -> str:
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
    return (
        table([["difference", short(averaged(metric, macro)), "p", "p, adjusted"], *rows])
        if rows
        else ""
    )


def _slices(slices: list[Slice], findings: Evaluation) -> Iterator[str]:
    rows = slice_rows(slices[:_MOST_SLICES], findings, 2)
    yield f"{short(slice_model(findings))} by {short(slices[0].by)}:\n{table(rows)}"
    if (more := len(slices) - _MOST_SLICES) > 0:
        yield f"The JSON has {more:,} more slices."
    yield paragraph(" ".join(findings_in(slices, findings)))


def _classes(name: str, model: ModelResult, findings: Evaluation) -> Iterator[str]:
    labels = findings.labels
    if len(labels) <= _MOST_IN_MATRIX and model.cells is not None:
        cells = {(truth, predicted): total for truth, predicted, total in model.cells or ()}
        given = [*labels, *{p for _, p in cells if p is None}]
        rows = [[short(t), *(amount(cells.get((t, p), 0)) for p in given)] for t in labels]
        yield f"{short(name)}: rows are the truth, columns the prediction"
        yield table([["", *(short(answer(p)) for p in given)], *rows])
    if rows := class_rows(findings, name, _MOST_CLASSES, brief=True):
        what = "labels" if findings.task == "multilabel" else "classes"
        if len(labels) > _MOST_CLASSES:
            yield f"{short(name)}: the {len(rows) - 1} weakest {what}"
        elif model.cells is None:
            yield f"{short(name)}: its {what}" + ", the weakest first" * (what == "labels")
        yield table(rows)
