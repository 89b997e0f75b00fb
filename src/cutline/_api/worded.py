"""Filling in the words of what was found."""

from collections.abc import Sequence
from dataclasses import replace

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.verdict import Standing
from cutline._policy.notes import Note
from cutline._report.verdict import verdict_sentences
from cutline._report.warnings import warnings


def worded(found: Evaluation, standing: Standing, notes: Sequence[Note]) -> Evaluation:
    said, remarks = verdict_sentences(found, standing)
    verdict = replace(found.verdict, text=" ".join(said))
    return replace(
        found, verdict=verdict, remarks=remarks, warnings=(*found.warnings, *warnings(notes))
    )


def worded_gate(gated: Gated, notes: Sequence[Note]) -> Gated:
    return replace(gated, warnings=(*gated.warnings, *warnings(notes)))
