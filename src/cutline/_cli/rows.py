"""`cutline apply` and `cutline sample`: a file's rows with added columns, in bounded memory."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from cutline._api.decision import Decision
from cutline._api.sample import SampleSpec, drawn, ids_of
from cutline._cli.flags import ApplySpec
from cutline._columns.labels import Labels
from cutline._data.columns import STRATUM, WEIGHT, as_list
from cutline._data.fetching import read_columns, requests
from cutline._data.opening import kept_to
from cutline._errors import InputError, option, quoted
from cutline._files.batches import File
from cutline._files.opening import open_file, open_output
from cutline._files.output import is_open_as
from cutline._files.writer import RowWriter
from cutline._inference.distributions import critical
from cutline._metrics.noise import wilson
from cutline._policy.deciding import Answers, answers, column_names, wanted_from
from cutline._progress import tracked_shares
from cutline._records import json_key
from cutline._report.names import short
from cutline._report.rendering.text import paragraph
from cutline._report.words import percent, plural
from cutline._tasks.answers import confidence
from cutline._types import Array, Label

# A share is far from the expected one if it is beyond chance, and also this many times off.
_FAR = 1.2


def apply(saved: Path, source: str, out: Path, options: ApplySpec) -> None:
    decision, ids, missing = Decision.load(saved), as_list(options.id), options.missing
    if missing not in ("error", "drop"):
        raise InputError(f"{option('missing')} is {quoted(missing)}. Use 'error' or 'drop'.")
    labels, deciding = decision._actions, decision._policy(False).acts
    alike = decision.task != "multilabel" and len(set(map(type, labels))) == 1
    added: dict[str, type] = {"probability": float} if decision.calibration else {}
    added |= {"decision": type(labels[0]) if alike else str} if deciding else {}
    rows = decided = 0
    counts = np.zeros(size := len(labels), np.int64)
    with open_output(out, [source, saved]) as target:
        asked = [*column_names(decision, options.scores).values(), *ids]
        file = open_file(source, asked, options.sheet, options.encoding, options.header)
        kept_to(file, options.where)
        wanted = wanted_from(file, decision, options.scores)
        with closing(RowWriter(file, ids, added, target.buffer, out.suffix)) as writer:
            batches = file.batches(requests(wanted), writer.copied)
            for batch in tracked_shares(batches, lambda batch: batch.done, "Reading"):
                answered = answers(decision, read_columns(batch, wanted), missing)
                columns: list[Labels | Array] = [_decisions(answered, labels)] if deciding else []
                if decision.calibration:
                    # Of the positive class or, with many, of the most probable.
                    probabilities = np.where(answered.missing, np.nan, confidence(answered.output))
                    columns.insert(0, probabilities)
                writer.write(batch.copied, columns)
                codes = answered.codes[..., ~answered.missing]
                counts += codes.sum(1, int) if codes.ndim > 1 else np.bincount(codes, None, size)
                rows += batch.rows
                decided += codes.shape[-1]
    by_label = dict(zip(map(json_key, labels), counts.tolist(), strict=True))
    tally = [f"{short(label)} {count:,}" for label, count in by_label.items()][:20]
    if decided < rows:
        tally.append(f"no decision {rows - decided:,}")
    text = f"Decided {rows:,} rows: {', '.join(tally)}."
    if not deciding:
        text = f"Wrote the probabilities of {decided:,} of {rows:,} rows."
    _tell(text, writer, out, [*file.notes, *islice(_drift(decision, by_label, decided), 10)])


def _decisions(answered: Answers, labels: Sequence[Label]) -> Labels:
    """Several labels make a JSON list."""
    codes = answered.codes
    if codes.ndim > 1:
        patterns, codes = np.unique(codes.T, axis=0, return_inverse=True)
        lists = ([labels[k] for k in np.flatnonzero(pattern).tolist()] for pattern in patterns)
        labels = [json.dumps(given, ensure_ascii=False) for given in lists]
    codes = np.where(answered.missing, len(labels), codes.ravel().astype(np.int32))
    return Labels(codes, (*labels, None))


def _drift(decision: Decision, counts: Mapping[str, int], rows: int) -> Iterator[str]:
    z = critical(1 - 0.01 / max(len(decision.shares), 1))
    why = "The scores or the population may have drifted, so confirm the decision on labelled rows."
    weighted = decision.sampling.get("weights", WEIGHT) != WEIGHT
    if decision.prevalence or weighted or "frequency" in decision.sampling:
        why += " What was expected is of the reweighted rows, so a sample of them differs anyway."
    for label, expected in decision.shares.items() if rows else ():
        share = counts.get(label, 0) / rows
        low, high = wilson(share, rows, z)
        usual = expected["value"]
        odds = (share + 1e-12) * (1 - usual + 1e-12) / ((1 - share + 1e-12) * (usual + 1e-12))
        if (low > expected["high"] or high < expected["low"]) and not 1 / _FAR < odds < _FAR:
            yield (
                f"{percent(share)} of the rows got the decision {label}, which is far from the "
                f"expected {percent(usual)} ({percent(expected['low'])} to "
                f"{percent(expected['high'])}). {why}"
            )


def sample(source: str, out: Path, options: SampleSpec) -> None:
    with open_output(out, [source]) as target:
        asked, added = options.reading.names(), {STRATUM: int, WEIGHT: float}
        file = open_file(source, asked, options.sheet, options.encoding, options.header)
        if out.is_file() and _is_labelled(out, file):
            raise InputError(
                f"{quoted(str(out))} is a sample that has been labelled. Write to another file."
            )
        kept_to(file, options.where)
        writer = RowWriter(file, as_list(options.id), added, target.buffer, out.suffix)
        with closing(writer):
            rows = drawn(file, options)
            if options.id is not None:
                ids_of(file, writer.copied[0], rows.row)
            strata, codes = np.unique(rows.stratum, return_inverse=True)
            columns = Labels(codes, tuple(strata.tolist())), rows.weight
            writer.write(file.rows_at(rows.row, writer.copied), columns)
    text = (
        f"Chose {len(rows.row):,} of {rows.weight.sum():,.0f} rows, from {rows.stratum.max():,} "
        f"strata. Add a column of labels, keep {STRATUM} and {WEIGHT}, and evaluate that file"
    )
    text += "." if options.id is None else f" beside the pool, with --id {options.id}."
    _tell(text, writer, out, file.notes)


def _is_labelled(out: Path, pool: File) -> bool:
    """To top up, people run the command again, and by then its file may hold their labels."""
    try:
        earlier = open_file(str(out), [STRATUM], None, None)
        names = [name for name in earlier.names if name not in (STRATUM, WEIGHT)]
        if not (names and earlier.has(STRATUM)):
            return False
        if not all(map(pool.has, names)):
            return True
        cells = zip(earlier.top(names), pool.top(list(map(pool.find, names))), strict=True)
    except InputError:
        return False
    return any(any(old) and not any(new) for old, new in cells)


def _tell(text: str, writer: RowWriter, out: Path, warnings: Iterable[str]) -> None:
    if writer.marked:
        text += f" Marked {plural(writer.marked, 'cell')} as text for spreadsheets."
    # Standard output may be where the rows went.
    typer.echo(paragraph(text), err=is_open_as(out, 1))
    for warning in warnings:
        typer.echo(paragraph(f"Warning: {warning}", "  "), err=True)
