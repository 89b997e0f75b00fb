"""`cutline sample`: the chosen rows of a file, with their strata and weights."""

from contextlib import closing
from typing import IO

import numpy as np

from cutline._api.sample import SampleSpec, drawn, ids_of
from cutline._columns.labels import Labels
from cutline._data.columns import STRATUM, WEIGHT, as_list
from cutline._files.batches import File
from cutline._files.writer import RowWriter
from cutline._report.words import plural


def write_sample(file: File, options: SampleSpec, out: IO[bytes], suffix: str) -> str:
    """Gives what to tell the user."""
    added = {STRATUM: int, WEIGHT: float}
    with closing(RowWriter(file, as_list(options.id), added, out, suffix)) as writer:
        rows = drawn(file, options)
        if options.id is not None:
            ids_of(file, writer.copied[0], rows.row)
        distinct = (np.unique(each, return_inverse=True) for each in (rows.stratum, rows.weight))
        columns = [Labels(codes, tuple(values.tolist())) for values, codes in distinct]
        writer.write(file.rows_at(rows.row, writer.copied), columns)
    text = (
        f"Chose {len(rows.row):,} of {rows.weight.sum():,.0f} rows, from {rows.stratum.max():,} "
        f"strata. Add a column of labels, keep {STRATUM} and {WEIGHT}, and evaluate that file"
    )
    text += "." if options.id is None else f" beside the pool, with --id {options.id}."
    if writer.marked:
        text += f" Marked {plural(writer.marked, 'cell')} as text for spreadsheets."
    return text
