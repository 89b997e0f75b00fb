"""Choosing the reader for a path, by what the file holds and not by its name."""

import glob
import os
import re
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from cutline._columns.limits import check_memory
from cutline._errors import InputError, option, quoted
from cutline._files.batches import File
from cutline._files.converted import Json
from cutline._files.decoding import BLOCK, Saved, check_encoding, members, unpacked, unpacking
from cutline._files.delimited import Delimited
from cutline._files.header import Headed
from cutline._files.output import is_open_as
from cutline._files.parquet import Arrays, Parquet
from cutline._files.pieces import Pieces, is_parquet, pieces_of
from cutline._files.workbook import open_workbook

_TABLE_LOGS = {"Delta": "_delta_log/", "Hudi": ".hoodie/", "Iceberg": "metadata/*.metadata.json*"}
_CONVERT = "Save it as CSV or Parquet, as in pandas.read_{}(path).to_csv('predictions.csv')."
_UNPACK = "Unpack it, and name the file inside."
_PIPE = "Pipe a query in: {} -csv -header FILE 'select * from TABLE' | cutline evaluate -"
# By how they start, once any compression that is read has been taken off.
_UNREAD = {
    rb"(?i)(\s*%.*\n)*\s*@relation\s": (
        "an ARFF file",
        "Keep the lines after @data, and put the attributes' names above them as a CSV header.",
    ),
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": ("a Stata file", _CONVERT.format("stata")),
    rb"\$FL[23]": ("an SPSS file", _CONVERT.format("spss")),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS file", _CONVERT.format("sas")),
    rb"ARROW1\0|FEA1\0": ("a Feather (Arrow) file", _CONVERT.format("feather")),
    rb"(RD[AX][23]\n)?X\n\0\0\0": ("an R data file", "Save it with write.csv."),
    rb"\x80[\x04\x05]\x95|\x80[\x02\x03][c\]}(]": (
        "a pickle, which could run code",
        "Save it as CSV or Parquet.",
    ),
    rb"SQLite format 3\0": ("an SQLite database", _PIPE.format("sqlite3")),
    rb"(?s:.{8})DUCK": ("a DuckDB database", _PIPE.format("duckdb")),
    rb"\x89HDF": ("an HDF5 file", _CONVERT.format("hdf")),
    rb"\xd0\xcf\x11\xe0": ("an .xls workbook, or one with a password", "Save it as plain .xlsx."),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"\xff\x06\0\0sNaPpY": ("compressed with Snappy", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[ \0]": ("a 7z, RAR or tar archive", _UNPACK),
    rb"PAR1\x15|PK\x03\x04|\x93NUMPY": ("a compressed Parquet, Excel or NumPy file", _UNPACK),
}


def open_file(
    path: str,
    asked: Sequence[str],
    sheet: str | None,
    encoding: str | None,
    header: bool = True,
    strict: bool = True,
) -> File:
    """`-` is standard input. `asked` are the column names that mark the header row. Unless it is
    `strict`, a workbook need not have that sheet."""
    title = "standard input" if path == "-" else quoted(path)
    check_encoding(encoding)

    def read(path: str, title: str) -> File:
        file = _by_content(path, title, asked if header else None, sheet, encoding, strict)
        if not header and not isinstance(file, Headed):
            raise InputError(f"{title} names its own columns. Leave out {option('header', False)}.")
        return file

    return _opened(path, title, read)


def _opened(path: str, title: str, read: Callable[[str, str], File]) -> File:
    try:
        if path != "-" and (os.path.isdir(path) or _is_pattern(path)):
            return _in_pieces(path, title, read)
        if path != "-" and os.path.isfile(path):
            return read(path, title)
        with ExitStack() as cleanup:
            # A pipe can be read only once, and a reader needs to look at the top first.
            copy = os.path.join(cleanup.enter_context(tempfile.TemporaryDirectory()), "input")
            pipe = sys.stdin.buffer if path == "-" else cleanup.enter_context(open(path, "rb"))
            with open(copy, "wb") as out:
                while data := pipe.read(BLOCK):
                    check_memory(2 * (out.tell() + len(data)), title, "Save it to a file first.")
                    out.write(data)
            file = read(copy, title)
            weakref.finalize(file, cleanup.pop_all().close)
            return file
    except OSError as error:
        raise InputError(f"Cannot read {title}: {error.strerror}.") from error


def _is_pattern(path: str) -> bool:
    return glob.escape(path) != path and not os.path.exists(path)


def _in_pieces(path: str, title: str, read: Callable[[str, str], File]) -> File:
    if not (paths := pieces_of(path)):
        raise InputError(f"There is no file in {title}, or like it. Name a file.")
    root = path if os.path.isdir(path) else os.path.dirname(re.split(r"[*?\[]", path)[0]) or "."
    here = Path(root).resolve()
    inside = (
        filter(Path.is_dir, here.rglob("*")) if root == path else (Path(x).parent for x in paths)
    )
    for folder in dict.fromkeys([here, *here.parents, *inside]):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{title} holds {kind} data, whose files include deleted rows. In Python, pass "
                    f"the table itself, as in spark.read.format({kind.lower()!r}).load(path); or "
                    "save its rows as Parquet."
                )
    if all(map(is_parquet, paths)):
        return Parquet(title, paths, root)
    # A worker that had no rows leaves an empty part.
    return Pieces(
        title, [read(x, quoted(x)) for x in list(filter(os.path.getsize, paths)) or paths]
    )


def is_input(path: Path, source: str) -> bool:
    """Whether opening the source reads this very file, by whatever name."""
    if source == "-":
        return is_open_as(path, 0)
    files = pieces_of(source) if os.path.isdir(source) or _is_pattern(source) else [source]
    return any(os.path.exists(file) and path.samefile(file) for file in files)


def _magic(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(4)


def _by_content(
    path: str,
    title: str,
    asked: Sequence[str] | None,
    sheet: str | None,
    encoding: str | None,
    strict: bool,
) -> File:
    magic = _magic(path)
    if magic == b"PAR1":
        return Parquet(title, [path])
    if magic == b"\x93NUM":
        return Arrays(title, path, {})
    with unpacking(title), open(path, "rb") as raw:
        if magic == b"PK\x03\x04":
            with zipfile.ZipFile(path) as archive:
                sizes = {member.filename: member.file_size for member in members(archive)}
            if "[Content_Types].xml" in sizes or "mimetype" in sizes:
                return open_workbook(path, title, sheet, asked, strict)
            if sizes and all(name.endswith(".npy") for name in sizes):
                return Arrays(title, path, sizes)
        start = unpacked(raw, title).read(1 << 16)
    for pattern, (kind, fix) in _UNREAD.items():
        if re.match(pattern, start):
            raise InputError(f"{title} is {kind}. {fix.replace('FILE', title)}")
    saved = Saved(path, title, encoding)
    text = saved.top().lstrip()
    # Broken JSON is known only by its name.
    if re.match(r'\[\s*[\[{\]]|\{\s*["}]', text) or (text and path.endswith((".json", ".jsonl"))):
        lines = text[0] != "[" and re.search(r"\}[ \t]*\n\s*\{", text)
        return Json(saved, asked or (), whole=not lines)
    return Delimited(saved, asked)
