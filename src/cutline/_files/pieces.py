"""Files that are the parts of one table, as a folder or a pattern names them."""

import glob
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa

from cutline._errors import InputError, quoted
from cutline._files.batches import Cells, File

_TEXT = {".csv", ".tsv", ".jsonl", ".ndjson"}


def is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return path.endswith((".parquet", ".pq")) or file.read(4) == b"PAR1"


def pieces_of(path: str) -> list[str]:
    """The files that are read for a folder or a pattern. Notes may lie beside a folder's data."""
    if not os.path.isdir(path):
        return sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    # Spark and Dask leave markers and checksums beside the data, under names like these.
    files = sorted(
        str(file)
        for file in Path(path).rglob("*")
        if file.is_file()
        and not any(x.startswith((".", "_")) for x in file.relative_to(path).parts)
    )
    text = [file for file in files if _TEXT.intersection(Path(file.lower()).suffixes)]
    return list(filter(is_parquet, files)) or text or files


class Pieces(File):
    """Each has its own header, and all have the same columns."""

    def __init__(self, title: str, files: Sequence[File]):
        self.title, self._files = title, files
        first = files[0]
        self.names, self.separator, self.binary = first.names, first.separator, first.binary
        for file in files:
            # JSON leaves out a key that has no value, so its parts need only share some.
            odd = [x for a, b in ((first, file), (file, first)) for x in a.names if not b.has(x)]
            if odd and (first.separator or not any(map(first.has, file.names))):
                raise InputError(
                    f"{title} is not one table, since only one of {first.title} and {file.title} "
                    f"has a column {quoted(odd[0])}. Name the parts by a pattern, such as "
                    "'part-*.csv', in quotes."
                )
            self.names = [*self.names, *(x for x in odd if x not in self.names)]

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return (
            super().schema(names)
            if names or self.separator
            else pa.unify_schemas([file.schema(()) for file in self._files])
        )

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        for number, file in enumerate(self._files):
            self.saved = file.saved
            with closing(file.cells(names, verbatim)) as parts:
                for cells in parts:
                    done = (number + cells.done) / len(self._files)
                    yield cells._replace(place=partial(_place, cells.place, file.title), done=done)
            self.notes = list(dict.fromkeys([*self.notes, *file.notes]))


def _place(place: Callable[[int], str], title: str, at: int) -> str:
    return f"{place(at)} of {title}"
