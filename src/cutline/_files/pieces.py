"""Files that are the parts of one table, as a folder or a pattern names them."""

import glob
import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from cutline._errors import InputError, quoted
from cutline._files.batches import Cells, File, of_file
from cutline._files.parquet import Parquet

_TEXT = {".csv", ".tsv", ".jsonl", ".ndjson"}
_TABLE_LOGS = {"Delta": "_delta_log/", "Hudi": ".hoodie/", "Iceberg": "metadata/*.metadata.json*"}


def in_pieces(path: str) -> bool:
    return os.path.isdir(path) or (glob.escape(path) != path and not os.path.exists(path))


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return path.endswith((".parquet", ".pq")) or file.read(4) == b"PAR1"


def pieces_of(path: str) -> list[str]:
    """The files that are read for a folder or a pattern. Notes may lie beside a folder's data."""
    if not os.path.isdir(path):
        return sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    # Spark and Dask leave markers and checksums beside the data, under names like these.
    files = sorted(filter(os.path.isfile, map(str, Path(path).rglob("*"))))
    files = [x for x in files if not re.search(r"(^|/)[._]", Path(x).relative_to(path).as_posix())]
    text = [file for file in files if _TEXT.intersection(Path(file.lower()).suffixes)]
    return list(filter(_is_parquet, files)) or text or files


def open_pieces(path: str, title: str, read: Callable[[str, str], File]) -> File:
    """`read` opens one file, given its path and its title."""
    if not (paths := pieces_of(path)):
        raise InputError(f"There is no file in {title}, or like it. Name a file.")
    root = path if os.path.isdir(path) else os.path.dirname(re.split(r"[*?\[]", path)[0]) or "."
    here = Path(root).resolve()
    inside = here.glob("**/") if root == path else (Path(x).parent for x in paths)
    for folder in dict.fromkeys([here, *here.parents, *inside]):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{title} holds {kind} data, whose files include deleted rows. In Python, pass "
                    f"the table itself, as in spark.read.format({kind.lower()!r}).load(path); or "
                    "save its rows as Parquet."
                )
    if all(map(_is_parquet, paths)):
        return Parquet(title, paths, root)
    # A worker that had no rows leaves an empty part.
    filled = list(filter(os.path.getsize, paths)) or paths
    return Pieces(title, [read(part, quoted(part)) for part in filled])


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
        if names or self.separator:
            return super().schema(names)
        return pa.unify_schemas([file.schema(()) for file in self._files])

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        for number, file in enumerate(self._files):
            self.saved = file.saved
            with closing(file.cells(names, verbatim)) as parts:
                for cells in parts:
                    done = (number + cells.done) / len(self._files)
                    yield cells._replace(place=of_file(cells.place, file.title), done=done)
            self.notes = list(dict.fromkeys([*self.notes, *file.notes]))
