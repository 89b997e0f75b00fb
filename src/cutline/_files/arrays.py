"""NumPy's files: an .npz has a column for each array, and an .npy is one column."""

import json
import os
import zipfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin, check_lengths, is_missing
from cutline._columns.limits import check_memory
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import Wanted
from cutline._columns.text import Role
from cutline._errors import InputError, quoted
from cutline._files.advice import labels_of, not_a_number
from cutline._files.batches import Batch, File
from cutline._files.packing import unpacking
from cutline._types import Array

_BATCH_ROWS = 1 << 20


class Arrays(File):
    """`members` are those of an .npz. A row of a 2-D array is a list."""

    def __init__(self, title: str, path: str, members: list[zipfile.ZipInfo]):
        self.title, self._path, self._zipped = title, path, bool(members)
        self.names = [each.filename.removesuffix(".npy") for each in members] or [Path(path).stem]
        size = sum(each.file_size for each in members) or os.path.getsize(path)
        check_memory(size, f"{title}, unpacked,", "Save it as Parquet.")

    def _load(self, name: str) -> Array:
        try:
            with unpacking(self.title), open(self._path, "rb") as file:
                loaded = np.load(file, allow_pickle=False)
                array: Array = loaded[name] if self._zipped else loaded
        except InputError:
            raise
        except (ValueError, MemoryError) as error:
            why = "is truncated or damaged. Save it again."
            if "pickle" in str(error):
                why = "holds pickled objects, which could run code. Save it after .astype(str)."
            raise InputError(f"{self.title_of(name)} {why}") from None
        if not array.ndim or array.dtype.names:
            raise InputError(
                f"{self.title_of(name)} is not an array of values, one for each row. Save each "
                "column as its own array, as in numpy.savez(path, y=y, score=score)."
            )
        return array[:, 0] if array.shape[1:] == (1,) else array

    def batches(self, wanted: Wanted) -> Generator[Batch, None, None]:
        arrays = {name: self._load(name) for name, _ in wanted}
        check_lengths({self.title_of(name): len(array) for name, array in arrays.items()})
        rows = max(len(arrays[wanted[0][0]]), 1)
        for start in range(0, rows, _BATCH_ROWS):
            place = Origin("", lambda at: f"row {at + 1}").from_row(start).place
            batch = Batch([], place, min((start + _BATCH_ROWS) / rows, 1), {})
            for name, role in wanted:
                origin = Origin(self.title_of(name), place, counted=False)
                part = arrays[name][start : start + _BATCH_ROWS]
                batch.columns.append(_column(name, part, origin, role))
            yield batch


def _column(name: str, values: Array, origin: Origin, role: Role) -> Any:
    if values.dtype.kind in "SM":
        values = values.astype(str)
    if values.ndim > 1:
        values = np.array([json.dumps(row, default=str) for row in values.tolist()], object)
        if role == "numbers" and len(values):
            why, fix = not_a_number(name, values[0], throughout=True)
            raise origin.error(np.ones(1, bool), f"holds {quoted(values[0])}, {why},", fix)
    if role == "ids":
        return np.array(["" if is_missing(each) else str(each) for each in values.tolist()], object)
    return (
        as_numbers(values, origin) if role == "numbers" else labels_of(name, values, origin, role)
    )
