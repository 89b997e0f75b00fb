"""Rows that would pass for cases: a row of totals, and a repeated header."""

import re
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.sources import Wanted
from cutline._columns.text import Role
from cutline._errors import InputError, quoted
from cutline._files.batches import Batch, File
from cutline._files.header import SEPARATORS, parsed

_TOTALS = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|合计|总计):?", re.IGNORECASE
)


def check_total(
    file: File, text: str, separator: str, place: str, raw: list[Any], wanted: Wanted
) -> None:
    """The text's last row, at `place`, may have sums that happen to be a label and a score."""
    tail = text.rstrip("\n" + SEPARATORS).rpartition("\n")[2]
    row, _ = next(parsed([tail], separator), (list[str](), 0))
    k, cell = next(((k, cell) for k, cell in enumerate(row) if cell), (0, ""))
    if not _TOTALS.fullmatch(cell) or text.count(cell) > 1 or k >= len(file.names):
        return
    # In a column that is not used, such as one of words, the rest of the row has to agree.
    if any(
        name == file.names[k] or _ends_in_total(each, role)
        for (name, role), each in zip(wanted, raw, strict=True)
    ):
        raise InputError(
            f"{file.title_of(file.names[k])} holds {quoted(cell)} at {place}, which looks like a "
            "totals row. Delete that row."
        )


def _ends_in_total(column: Any, role: Role) -> bool:
    """Whether the last cell is the sum of the numbers above it, or a class that none above is."""
    if role == "numbers":
        with np.errstate(all="ignore"):
            return bool(np.isclose(column[0][-1], column[0][:-1].sum(), rtol=0.01))
    cells = column.codes if isinstance(column, Labels) else column
    return role == "classes" and cells[-1] not in cells[:-1]


def check_repeats(file: File, batch: Batch, wanted: Wanted) -> None:
    """Among labels alone, a repeated header would pass for a class."""
    pairs = [
        (name, c)
        for (name, _), c in zip(wanted, batch.columns, strict=True)
        if isinstance(c, Labels)
    ]
    if len(pairs) > 1 and all(name in column.values for name, column in pairs):
        repeats = np.all([column.where({name}) for name, column in pairs], axis=0)
        if repeats.any():
            name = pairs[0][0]
            origin = Origin(file.title_of(name), batch.place, counted=False)
            problem = f"holds {quoted(name)}, a repeated header,"
            raise origin.error(repeats, problem, "Delete that line.")
