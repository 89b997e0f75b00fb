"""`cutline apply`: a file's rows, each with its decision, in bounded memory."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import IO, NamedTuple

import numpy as np

from cutline._api.decision import Decision
from cutline._columns.labels import Labels
from cutline._data.columns import WEIGHT
from cutline._data.fetching import read_columns, requests
from cutline._errors import InputError, option, quoted
from cutline._files.batches import File
from cutline._files.writer import RowWriter
from cutline._inference.distributions import critical
from cutline._metrics.noise import wilson
from cutline._policy.deciding import Answers, answers, wanted_from
from cutline._progress import tracked_shares
from cutline._records import json_key
from cutline._report.names import short
from cutline._report.words import percent, plural
from cutline._tasks.answers import confidence
from cutline._types import Array, Label

# A share is far from the expected one if it is beyond chance, and also this many times off.
_FAR = 1.2


class Applied(NamedTuple):
    rows: int
    missing: int
    counts: dict[str, int]
    """By decision; with several labels, the rows that are given each."""
    marked: int

    def __str__(self) -> str:
        counts = [f"{short(label)} {count:,}" for label, count in self.counts.items()][:20]
        if self.missing:
            counts.append(f"no decision {self.missing:,}")
        text = f"Decided {self.rows:,} rows: {', '.join(counts)}."
        if not self.counts:
            text = f"Wrote the probabilities of {self.rows - self.missing:,} of {self.rows:,} rows."
        if self.marked:
            text += f" Marked {plural(self.marked, 'cell')} as text for spreadsheets."
        return text


def apply(
    decision: Decision,
    file: File,
    out: IO[bytes],
    suffix: str,
    score: str | None,
    ids: Sequence[str],
    missing: str,
) -> Applied:
    if missing not in ("error", "drop"):
        raise InputError(f"{option('missing')} is {quoted(missing)}. Use 'error' or 'drop'.")
    labels, wanted = decision._actions, wanted_from(file, decision, score)
    alike = decision.task != "multilabel" and len(set(map(type, labels))) == 1
    deciding = decision._policy(False).acts
    added: dict[str, type] = {"probability": float} if decision.calibration else {}
    added |= {"decision": type(labels[0]) if alike else str} if deciding else {}
    rows = undecided = 0
    counts = np.zeros(len(labels), np.int64)
    with closing(RowWriter(file, ids, added, out, suffix)) as writer:
        batches = file.batches(requests(wanted), writer.copied)
        for batch in tracked_shares(batches, lambda batch: batch.done, "Reading"):
            answered = answers(decision, read_columns(batch, wanted), missing)
            columns: list[Labels | Array] = [_as_column(answered, labels)] if deciding else []
            if decision.calibration:
                columns.insert(0, _probabilities(answered))
            writer.write(batch.copied, columns)
            rows += len(answered.missing)
            undecided += int(answered.missing.sum())
            codes = answered.codes[..., ~answered.missing]
            counts += codes.sum(1, int) if codes.ndim > 1 else np.bincount(codes, None, len(labels))
    by_label = dict(zip(map(json_key, labels), counts.tolist(), strict=True))
    return Applied(rows, undecided, by_label if deciding else {}, writer.marked)


def _probabilities(answered: Answers) -> Array:
    """Of the positive class or, with many, of the most probable."""
    return np.where(answered.missing, np.nan, confidence(answered.output))


def _as_column(answered: Answers, labels: Sequence[Label]) -> Labels:
    """Several labels make a JSON list."""
    codes = answered.codes
    if codes.ndim > 1:
        patterns, codes = np.unique(codes.T, axis=0, return_inverse=True)
        lists = ([labels[k] for k in np.flatnonzero(pattern).tolist()] for pattern in patterns)
        labels = [json.dumps(given, ensure_ascii=False) for given in lists]
    codes = np.where(answered.missing, len(labels), codes.ravel().astype(np.int32))
    return Labels(codes, (*labels, None))


def drift_warnings(decision: Decision, applied: Applied) -> Iterator[str]:
    rows = applied.rows - applied.missing
    z = critical(1 - 0.01 / max(len(decision.shares), 1))
    why = "The scores or the population may have drifted, so confirm the decision on labelled rows."
    weighted = (
        decision.sampling.get("weights", WEIGHT) != WEIGHT or "frequency" in decision.sampling
    )
    if decision.prevalence or weighted:
        why += " What was expected is of the reweighted rows, so a sample of them differs anyway."
    for label, expected in decision.shares.items() if rows else ():
        share = applied.counts.get(label, 0) / rows
        low, high = wilson(share, rows, z)
        usual = expected["value"]
        odds = (share + 1e-12) * (1 - usual + 1e-12) / ((1 - share + 1e-12) * (usual + 1e-12))
        if (low > expected["high"] or high < expected["low"]) and not 1 / _FAR < odds < _FAR:
            yield (
                f"{percent(share)} of the rows got the decision {label}, which is far from the "
                f"expected {percent(usual)} ({percent(expected['low'])} to "
                f"{percent(expected['high'])}). {why}"
            )
