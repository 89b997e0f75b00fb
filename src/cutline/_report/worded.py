"""Filling in the words of what was found."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.findings import conclusions, models
from cutline._analysis.records import Finding
from cutline._analysis.verdict import Standing
from cutline._policy.notes import Note
from cutline._report.forwarding import forwardable_notes
from cutline._report.words.checks import check_sentence, gate_sentences
from cutline._report.words.findings import sentence
from cutline._report.words.spelling import readable
from cutline._report.words.verdict import verdict_sentences
from cutline._report.words.warnings import warning, warnings

Judged = TypeVar("Judged", Evaluation, Gated)


def worded(result: Evaluation, standing: Standing, notes: Sequence[Note]) -> Evaluation:
    drawn = *models.with_verdict(result, standing), *result.conclusions
    result = replace(result, conclusions=drawn)
    lines, remarks = readable(result, verdict_sentences(result, standing))
    verdict = replace(result.verdict, text=" ".join(lines))
    return warned(replace(result, verdict=verdict, lines=lines, remarks=remarks), notes)


def warned(result: Judged, notes: Sequence[Note]) -> Judged:
    """Notes hold formulas, which a result may not, so they get their words at once."""
    cautions: list[Finding] = [_caution(note) for note in notes]
    forwarded: list[str] = warnings(map(_caution, forwardable_notes(result, notes)))
    return replace(
        result,
        cautions=(*(Finding(kind="input", text=text) for text in result.warnings), *cautions),
        warnings=(*result.warnings, *warnings(cautions)),
        forwarded_warnings=(*result.warnings, *forwarded),
    )


def _caution(note: Note) -> Finding:
    metric = getattr(note.finding, "metric", None)
    by, value = note.where or (None, None)
    return Finding(
        kind=re.sub("(?<!^)(?=[A-Z])", "_", type(note.finding).__name__).lower(),
        text=warning(note.finding, note.label),
        model=note.model,
        metric=metric and metric.name,
        by=by,
        value=value,
        label=note.label,
    )


def findings(result: Evaluation | Gated) -> Iterator[Finding]:
    """The verdict, the other conclusions, the checks, and then the warnings."""
    if isinstance(result, Gated):
        checked: str | None = result.candidate
        text = gate_sentences(result)
        yield Finding(kind="verdict", text=text, model=checked, value=result.outcome)
    else:
        verdict, checked = result.verdict, result.plan.confirming
        best = Finding(kind="verdict", text=verdict.text, model=verdict.best, metric=verdict.metric)
        yield best if verdict.best is None else replace(best, estimate=result.best_estimate)
        for conclusion in conclusions(result):
            yield replace(conclusion, text=readable(result, sentence(result, conclusion)))
    for check in result.checks or ():
        yield replace(models.of_check(check, checked), text=check_sentence(result, check))
    for caution in result.cautions:
        yield replace(caution, text=warnings([caution])[0])
