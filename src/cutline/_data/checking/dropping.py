"""Incomplete rows: refusing them, or dropping them and saying whom that leaves out."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cutline._columns import numbers
from cutline._columns.arrays import Column
from cutline._columns.labels import Labels, complete_labels
from cutline._columns.sources import Source
from cutline._data.checking.misread import check_score_codes
from cutline._data.checking.unlabelled import Unlabelled, unlabelled
from cutline._data.columns import FREQUENCY, MODEL_ARGUMENTS, TRUTH, Chunk, Key
from cutline._data.parts import is_name
from cutline._data.reading import Reading
from cutline._data.rows import Rows
from cutline._errors import option, quoted
from cutline._types import Array

Tally = dict[str, Any]
"""Counts of rows, in nested dicts so that those of chunks add up."""


def _rows_to_drop(
    key: Key, chunk: Chunk, reading: Reading, excused: Any, source: Source | None
) -> Array | None:
    """The rows that lack a value which they need, if any. Without `drop`, they are refused."""
    if reading.may_be_missing(key):
        return None
    column = chunk.columns[key]
    gaps = column.gaps() if isinstance(column, Labels) else numbers.gaps(column)
    if gaps is None or not (gaps := gaps & ~excused).any():
        return None
    label = key.argument in ("truth", "correct") and not reading.partly_labelled
    if reading.missing == "drop":
        if label:
            Unlabelled(source, chunk, reading, gaps).check_random()
        return gaps
    fix = (
        f"Fill those in, or pass {option('missing', 'drop')} to leave the rows out for all models."
    )
    if label:
        fix = Unlabelled(source, chunk, reading, gaps).advice()
        if is_name(name := reading.wanted.get(key)) and TRUTH in chunk.columns:
            # Dropping would also take out the cases that a model did not answer.
            where = f"If those rows are no cases, pass {option('where', f'{name}!=')}."
            fix = where if reading.missing == "wrong" else f"{fix} {where}"
    elif key.argument == "correct":
        fix = "Mark the same rows for every model."
    elif key.argument in ("predictions", "probability_of"):
        fix = f"{fix[:-1]}, or {option('missing', 'wrong')} to count them as wrong answers."
    if reading.missing == "wrong" and not label:
        fix += " Only a predicted label can count as wrong."
    raise chunk.origins[key].error(gaps, "has a missing value", fix)


def keep_usable_rows(chunk: Chunk, reading: Reading, source: Source | None = None) -> Tally:
    """Refuse or drop incomplete rows, and remove those of weight 0, in place."""
    columns, origins = chunk
    labels = chunk.keys_for("truth", "correct") if reading.partly_labelled else []
    empty: Any = unlabelled(chunk) if labels else np.False_
    # Where a sample's columns were joined to its pool, the other rows have no weight.
    weightless = numbers.gaps(columns[Key("weights")]) if Key("weights") in columns else None
    unsampled = np.False_ if weightless is None else empty & weightless
    if labels and empty.any():
        Unlabelled(source, chunk, reading, empty).check_random()
    gaps, truths = {}, chunk.keys_for("truth")
    # Each of several labels is measured on the rows where it is known.
    by_label = truths if truths[1:] and reading.missing == "drop" and not labels else []
    known = [~columns[key].where({None}) for key in by_label]
    for key in columns:
        excused = empty if key in labels else np.any(known, 0) if key in by_label else unsampled
        if key.argument == "scores":
            name = reading.wanted[asked := reading.asked(key)]
            check_score_codes(
                chunk, key, reading.renames.get(asked, ()), str(name if is_name(name) else key.name)
            )
        if (rows := _rows_to_drop(key, chunk, reading, excused, source)) is not None:
            gaps[key] = rows
    incomplete = reduce(np.logical_or, gaps.values(), np.zeros(chunk.rows, bool))
    tally = {"rows": chunk.rows, "dropped": int(np.count_nonzero(incomplete))}
    tally["unsampled"] = int(np.count_nonzero(unsampled))
    tally |= _causes(chunk, gaps, incomplete) if reading.missing == "drop" else {}
    kept = ~(incomplete | unsampled)
    for key in chunk.keys_for("weights", "frequency"):
        values = np.where(kept, columns[key].values, 0)
        columns[key] = Column(numbers.checked_weights(values, origins[key], whole=key == FREQUENCY))
    for key in chunk.keys_for("weights", "frequency"):
        kept &= columns[key].values > 0
    if not kept.all():
        left = chunk.among(kept)
        columns |= left.columns | {Key("positions"): Column(np.flatnonzero(kept))}
        origins |= left.origins
    checked = chunk.among(~unlabelled(chunk), labels) if labels else chunk
    for key in (key for key in columns if reading.holds_classes(key) and key not in by_label):
        complete_labels(checked.columns[key], checked.origins[key])
    return tally


def _causes(chunk: Chunk, gaps: Mapping[Key, Array], incomplete: Array) -> Tally:
    # With several labels, no one class is singled out.
    truth = chunk.columns.get(TRUTH)
    # The rows that each model lacks, with those that lack any other column under None.
    lacking: dict[str | None, Array] = {}
    for key, rows in gaps.items():
        model = key.model if key.argument in MODEL_ARGUMENTS else None
        lacking[model] = rows | lacking.get(model, False)
    alone = sum(lacking.values(), np.zeros(chunk.rows, np.int16)) == 1

    def by_class(which: Array) -> dict[Any, int]:
        if truth is None:
            return {}
        counts = np.bincount(truth.codes[which], minlength=len(truth.values)).tolist()
        return {k: n for k, n in zip(truth.values, counts, strict=True) if k is not None}

    return {
        "reasons": {chunk.origins[k].name: np.count_nonzero(rows) for k, rows in gaps.items()},
        "caused": {name: np.count_nonzero(lacking[name] & alone) for name in lacking if name},
        "classes dropped": by_class(incomplete),
        "classes kept": by_class(~incomplete),
    }


def with_dropped(data: Rows, tally: Tally) -> Rows:
    rivals = len(data.outputs) > 1 or any(model.scores is None for model in data.outputs.values())
    warnings = dropped_note(tally, rivals) + data.warnings
    return replace(data, dropped=data.dropped + tally["dropped"], warnings=warnings)


def dropped_note(tally: Tally, rivals: bool) -> list[str]:
    """The warning, if any. With `rivals`, or answers to refuse, a model can gain by its gaps."""
    if not (dropped := tally["dropped"]):
        return []
    why = "; ".join(f"{name}: {count:,}" for name, count in tally["reasons"].items())
    note = f"Dropped {dropped:,} of {tally['rows']:,} rows for missing values ({why})."
    signs = _uneven(Counter(tally["classes dropped"]), Counter(tally["classes kept"]))
    for name, count in tally["caused"].items():
        # A few rows in a thousand cannot move a result by much.
        if rivals and count > max(dropped / 2, tally["rows"] / 200, 1):
            signs.append(f"the model {quoted(name)} alone caused {count:,} of them")
    if signs:
        note += (
            f" That changes who is evaluated: {', and '.join(signs)}. Fill the values in or, to "
            f"count a missing predicted label as a mistake, pass {option('missing', 'wrong')}."
        )
    return [note]


def _uneven(dropped: Counter[Any], kept: Counter[Any]) -> list[str]:
    """The class that is most clearly commoner among the dropped rows, if any is."""
    lost, left = dropped.total(), kept.total()

    def evidence(label: Any) -> float:
        """The G statistic of that class against the others."""
        share = (dropped[label] + kept[label]) / (lost + left)
        cells = [(dropped[label], lost * share), (lost - dropped[label], lost * (1 - share))]
        cells += [(kept[label], left * share), (left - kept[label], left * (1 - share))]
        return 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen)

    # Odds half as high again, and beyond chance at about 1% for all the classes together.
    commoner = [k for k, n in dropped.items() if n * (left - kept[k]) > 1.5 * kept[k] * (lost - n)]
    label = max(commoner, key=evidence, default=None)
    if label is None or evidence(label) < 6 + 2 * math.log(len(dropped)):
        return []
    shares = f"{dropped[label] / lost:.0%} of the dropped rows and {kept[label] / left:.0%}"
    return [f"the class {quoted(label)} is {shares} of the rest"]
