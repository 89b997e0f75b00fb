"""What the page and the Markdown may hold, since they get forwarded.

They are made from the copies that this module gives, so no table or chart has to take care. A copy
names no label that only a model gives, and has no figure of a slice that is a few people.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.records import Check, ModelResult, Slice
from cutline._analysis.slices.series import FEWEST_ROWS
from cutline._errors import quoted
from cutline._policy.notes import Note, SkippedClasses, StrayLabels
from cutline._records import Frozen
from cutline._report.words import STRAY, plural
from cutline._types import Label


def _hidden(result: Evaluation | Gated) -> list[tuple[str, Label]]:
    """The slices that are too small to show, by their columns and values."""
    return [place for place, rows in result.sizes.items() if rows < FEWEST_ROWS]


def _checks(result: Evaluation | Gated) -> tuple[Check, ...]:
    hidden = set(_hidden(result))
    return tuple(
        x
        for x in result.checks or ()
        if not x.slice or hidden.isdisjoint({(x.slice.by, x.slice.value), (x.slice.by, x.against)})
    )


def _warnings(result: Evaluation | Gated) -> tuple[str, ...]:
    left_out = (
        f"This report leaves out {plural(slices, 'slice')} of {quoted(by)} with under "
        f"{FEWEST_ROWS} rows. The JSON has every slice."
        for by, slices in Counter(by for by, _ in _hidden(result)).items()
    )
    return *left_out, *result.forwarded_warnings


def forwardable_notes(result: Evaluation | Gated, notes: Sequence[Note]) -> Iterator[Note]:
    hidden, strays = set(_hidden(result)), _strays(result, notes)
    for note in notes:
        if note.where in hidden:
            continue
        match note.finding:
            case StrayLabels(labels) if not strays.isdisjoint(labels):
                yield note._replace(finding=StrayLabels(labels, named=False))
            case SkippedClasses(metric, labels):
                if classes := [label for label in labels if label not in strays]:
                    yield note._replace(finding=SkippedClasses(metric, classes))
            case _:
                yield note


def forwardable_gate(gate: Gated) -> Gated:
    return replace(gate, checks=_checks(gate), warnings=_warnings(gate))


def forwardable(result: Evaluation) -> Evaluation:
    hidden, strays = set(_hidden(result)), _strays(result)
    warnings = _warnings(result)
    if warnings == result.warnings and not strays and not result.weak_slices:
        return result  # With the curves that it has worked out already.
    times = {}
    for by, periods in result.times.items():
        shown = [place not in hidden for place in result.sizes if place[0] == by]
        times[by] = list(compress(periods, shown))
    slices = (piece for piece in result.slices or () if (piece.by, piece.value) not in hidden)
    return replace(
        result,
        labels=tuple(label for label in result.labels if label not in strays),
        models=_without_strays(result.models, strays),
        runs=_without_strays(result.runs, strays),
        slices=tuple(_without_gaps(s) if _hides_gap(result, s) else s for s in slices),
        times={by: periods for by, periods in times.items() if periods},
        weak_slices=tuple(weak for weak in result.weak_slices or () if weak.rows >= FEWEST_ROWS),
        checks=_checks(result),
        warnings=warnings,
    )


def _strays(result: Evaluation | Gated, notes: Sequence[Note] = ()) -> set[Label]:
    """The labels that the truth does not have, and that the user did not declare."""
    untrue: set[Label] = set()
    if isinstance(result, Gated):
        strays = (note.finding for note in notes if isinstance(note.finding, StrayLabels))
        untrue = {label for finding in strays for label in finding.labels}
    elif result.task == "multiclass":
        cells = next((run.cells for run in result.runs.values() if run.cells), ())
        untrue = set(result.labels) - {truth for truth, _, _ in cells} if cells else untrue
    elif result.prevalence == 1:
        untrue = set(result.labels) - {result.positive}
    # The command gives them as text.
    declared = set(map(str, result.options.get("labels", ())))
    return {label for label in untrue if str(label) not in declared}


def _without_strays(
    models: Mapping[str, ModelResult], strays: Collection[Label]
) -> Frozen[str, ModelResult]:
    """All stray answers are counted as one."""
    kept = dict(models)
    for name, model in models.items():
        if model.classes is None:
            continue
        totals = defaultdict[tuple[Label, Label | None], float](int)
        for truth, predicted, rows in model.cells or ():
            totals[truth, STRAY if predicted in strays else predicted] += rows
        kept[name] = replace(
            model,
            cells=model.cells and tuple((*cell, rows) for cell, rows in totals.items()),
            classes=Frozen(item for item in model.classes.items() if item[0] not in strays),
        )
    return Frozen(kept)


def _hides_gap(result: Evaluation, piece: Slice) -> bool:
    """A gap gives away the figure of what it is measured from."""
    if piece.by in result.references:
        return result.sizes[piece.by, result.references[piece.by]] < FEWEST_ROWS
    return (result.labelled or result.rows) - result.sizes[piece.by, piece.value] < FEWEST_ROWS


def _without_gaps(piece: Slice) -> Slice:
    models = Frozen((name, replace(model, gaps=None)) for name, model in piece.models.items())
    return replace(piece, models=models, prevalence_gap=None)
