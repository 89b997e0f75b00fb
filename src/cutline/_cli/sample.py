"""`cutline sample`: the chosen rows of a file, with their strata and weights."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import numpy as np

from cutline._api.sample import SampleSpec, drawn, ids_of
from cutline._columns.labels import Labels
from cutline._data.columns import STRATUM, WEIGHT, as_list
from cutline._errors import InputError, quoted
from cutline._files.batches import File
from cutline._files.opening import open_file
from cutline._files.writer import RowWriter
from cutline._report.words import plural


def check_unlabelled(out: Path, pool: File) -> None:
    """To top up, people run the command again, and by then its file may hold their labels."""
    if not (out.is_file() and out.stat().st_size):
        return
    try:
        earlier = open_file(str(out), [STRATUM], None, None, True)
        names = [name for name in earlier.names if name not in (STRATUM, WEIGHT)]
        shared = list(filter(pool.has, names))
        cells = zip(earlier.top(shared), pool.top(list(map(pool.find, shared))), strict=True)
        filled = any(_has_any(old) and not _has_any(new) for old, new in cells) if shared else False
    except InputError:
        return
    if earlier.has(STRATUM) and (filled or len(shared) < len(names)):
        raise InputError(
            f"{quoted(str(out))} is a sample that has been labelled. Write to another file."
        )


def _has_any(cells: Sequence[Any]) -> bool:
    return any(cell not in (None, "") for cell in cells)


def write_sample(file: File, options: SampleSpec, out: IO[bytes], suffix: str) -> str:
    """Gives what to tell the user."""
    added = {STRATUM: int, WEIGHT: float}
    with closing(RowWriter(file, as_list(options.id), added, out, suffix)) as writer:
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
    if writer.marked:
        text += f" Marked {plural(writer.marked, 'cell')} as text for spreadsheets."
    return text
