"""Filling in the words of what was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.verdict import Standing
from cutline._policy.notes import Note
from cutline._report.forwarding import forwardable_notes
from cutline._report.verdict import verdict_sentences
from cutline._report.warnings import warnings

Found = TypeVar("Found", Evaluation, Gated)


def worded(found: Evaluation, standing: Standing, notes: Sequence[Note]) -> Evaluation:
    said, remarks = verdict_sentences(found, standing)
    verdict = replace(found.verdict, text=" ".join(said))
    return _warned(replace(found, verdict=verdict, remarks=remarks), notes)


def worded_gate(gated: Gated, notes: Sequence[Note]) -> Gated:
    return _warned(gated, notes)


def _warned(result: Found, notes: Sequence[Note]) -> Found:
    return replace(
        result,
        warnings=(*result.warnings, *warnings(notes)),
        forwarded_warnings=(*result.warnings, *warnings(forwardable_notes(result, notes))),
    )
