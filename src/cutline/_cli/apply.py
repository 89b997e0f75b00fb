"""`cutline apply`: a file's rows, each with its decision, in bounded memory."""

import csv
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import duckdb
import numpy as np

from cutline._api.deciding import Answers, answers, choices, wanted_from
from cutline._api.decision import Decision
from cutline._columns.text import folded
from cutline._data.chunks import batched
from cutline._errors import InputError, option, quoted
from cutline._files import cells
from cutline._files.batches import File
from cutline._files.delimited import Delimited
from cutline._files.output import csv_line
from cutline._files.parquet import Parquet
from cutline._inference.distributions import critical
from cutline._metrics.noise import wilson
from cutline._records import json_key
from cutline._report.words import percent
from cutline._types import Array

COLUMN = "decision"
# A share is far from the expected one if it is beyond chance, and also this many times off.
_FAR = 1.2


class Applied(NamedTuple):
    rows: int
    missing: int
    counts: dict[str, int]
    """By decision; with several labels, the rows that are given each."""


def apply(
    decision: Decision,
    file: File,
    out: IO[bytes],
    suffix: str,
    *,
    score: str | None,
    ids: Sequence[str],
    missing: str,
) -> Applied:
    """Writes Parquet, TSV or CSV, by the suffix. A single Parquet file's columns keep their
    types."""
    if missing not in ("error", "drop"):
        raise InputError(f"{option('missing')} is {quoted(missing)}. Use 'error' or 'drop'.")
    if suffix not in ("", ".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise InputError(f"apply cannot write {suffix} files. Name a .csv, .tsv or .parquet file.")
    kept = [file.find(name) for name in ids] or list(file.names)
    if COLUMN in map(folded, kept):
        raise InputError(
            f"{file.title} has a column {COLUMN!r} already. Rename it, or write only "
            f"{option('id')}."
        )
    if isinstance(file, Delimited) and len(file.names) == 1:
        # With one column, a row of empty cells is a missing score.
        file.padded = False
    parquet = file.whole if isinstance(file, Parquet) else None
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(decided := os.path.join(folder, "decided"))
        result = os.path.join(folder, "result")
        applied = _decide(decision, file, decided, score, [] if parquet else kept, missing)
        places = [file.position(name) for name in kept] if parquet else range(len(kept))
        try:
            header = _combine(
                decision, decided, parquet, dict(zip(places, kept, strict=True)), result, suffix
            )
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot write the rows of {file.title}: {reason}") from None
        with open(result, "rb") as written:
            out.write(header)
            shutil.copyfileobj(written, out)
    return applied


def _decide(
    decision: Decision,
    file: File,
    folder: str,
    score: str | None,
    kept: Sequence[str],
    missing: str,
) -> Applied:
    """Write a line for each row: its decision, and then its cells in these columns.

    Each batch has its own file, since DuckDB keeps all that it has read of one.
    """
    labels, rows, empty = choices(decision), 0, 0
    counts = np.zeros(len(labels), np.int64)
    for k, (chunk, others) in enumerate(batched(file, wanted_from(file, decision, score), kept)):
        found = answers(decision, chunk, missing)
        rows, empty = rows + chunk.rows, empty + int(found.missing.sum())
        known = found.codes[..., ~found.missing]
        counts += (
            known.sum(axis=1, dtype=np.int64)
            if known.ndim > 1
            else np.bincount(known, None, len(labels))
        )
        _write(os.path.join(folder, f"{k:09}"), *_texts(found, labels), others)
    return Applied(rows, empty, dict(zip(map(json_key, labels), counts.tolist(), strict=True)))


def _write(path: str, texts: list[str], codes: Array, others: list[Array]) -> None:
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow("h" * (1 + len(others)))
        if others:
            writer.writerows(zip(np.array(texts, object)[codes], *others, strict=True))
        else:
            lines = np.array(['"' + text.replace('"', '""') + '"\n' for text in texts], object)
            out.write("".join(lines[codes].tolist()))


def _texts(found: Answers, labels: Sequence[Any]) -> tuple[list[str], Array]:
    """The distinct decisions, and each row's. Several labels make a JSON list."""
    texts, codes = list(map(str, labels)), found.codes
    if codes.ndim > 1:
        patterns, codes = np.unique(codes.T, axis=0, return_inverse=True)
        texts = [
            json.dumps([labels[k] for k in np.flatnonzero(p).tolist()], ensure_ascii=False)
            for p in patterns
        ]
    return [*texts, ""], np.where(found.missing, len(texts), codes.ravel().astype(np.int32))


def _combine(
    decision: Decision,
    decided: str,
    parquet: str | None,
    names: dict[int, str],
    result: str,
    suffix: str,
) -> bytes:
    """Write the rows, and give the header that text needs. Columns go by number in the query."""
    width, paths = (
        1 if parquet else 1 + len(names),
        {"decided": os.path.join(cells.literal_path(decided), "*")},
    )
    rows = (
        f"read_csv($decided, columns={{{', '.join(f'c{k}: VARCHAR' for k in range(width))}}}, "
        "auto_detect=false, header=true, delim=',', quote='\"', escape='\"', new_line='\\n', "
        "parallel=false, hive_partitioning=false, max_line_size=16000000, buffer_size=16777216)"
    )
    if parquet:
        rows += " POSITIONAL JOIN read_parquet($parquet, hive_partitioning=false)"
        paths["parquet"] = cells.literal_path(parquet)
    terms, header = [*(f"#{k + 2}" for k in names), "#1"], [*names.values(), COLUMN]
    with cells.connection() as database:
        # One thread keeps the rows in order without holding any back.
        database.execute("SET threads = 1")
        if suffix in (".parquet", ".pq"):
            kinds = set(map(type, choices(decision))) if decision.task != "multilabel" else {str}
            terms[-1] += (
                "::BOOLEAN" * (kinds == {bool})
                + "::BIGINT" * (kinds == {int})
                + "::DOUBLE" * (kinds == {float})
            )
            aliases = (name.replace('"', '""') or f"column{k}" for k, name in enumerate(header))
            terms = [f'{term} AS "{alias}"' for term, alias in zip(terms, aliases, strict=True)]
            how, first = "FORMAT parquet", ""
        else:
            separator = "\t" if suffix == ".tsv" else ","
            types = database.execute(
                f"DESCRIBE SELECT {', '.join(terms)} FROM {rows}", paths
            ).fetchall()
            terms = [
                _as_text(term) if each[1] == "VARCHAR" else term
                for term, each in zip(terms, types, strict=True)
            ]
            how, first = (
                f"FORMAT csv, HEADER false, DELIMITER '{separator}'",
                csv_line(header, separator),
            )
        query, target = f"SELECT {', '.join(terms)} FROM {rows}", result.replace("'", "''")
        database.execute(f"COPY ({query}) TO '{target}' ({how})", paths)
    return first.encode(errors="backslashreplace")


def _as_text(cell: str) -> str:
    """A spreadsheet would run some text as a formula. A negative number is none."""
    formula = rf"regexp_matches({cell}, '^\s*[=+@-]')"
    number = rf"regexp_full_match({cell}, '(?i)\s*[-+]([\d.,\s]*(e[-+]?\d+)?\s*%?|inf(inity)?)')"
    return f"CASE WHEN {formula} AND NOT {number} THEN '''' || {cell} ELSE {cell} END"


def drift_warnings(decision: Decision, applied: Applied) -> Iterator[str]:
    rows, z = applied.rows - applied.missing, critical(1 - 0.01 / max(len(decision.shares), 1))
    for label, expected in decision.shares.items() if rows else ():
        share = applied.counts.get(label, 0) / rows
        low, high = wilson(share, rows, z)
        usual = expected["value"]
        odds = (share + 1e-12) * (1 - usual + 1e-12) / ((1 - share + 1e-12) * (usual + 1e-12))
        if (low > expected["high"] or high < expected["low"]) and not 1 / _FAR < odds < _FAR:
            yield (
                f"{percent(share)} of the rows got the decision {label}, which is far from the "
                f"expected {percent(usual)} ({percent(expected['low'])} to "
                f"{percent(expected['high'])}). The scores or the population may have drifted, so "
                "confirm the decision on labelled rows."
            )
