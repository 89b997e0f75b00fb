"""Choosing the reader for a path, by what the file holds and not by its name."""

import os
import re
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TextIO

from cutline._columns.limits import check_memory
from cutline._errors import InputError, option, quoted
from cutline._files.batches import File
from cutline._files.converted import Json
from cutline._files.decoding import BLOCK, Saved, check_encoding, members, unpacked, unpacking
from cutline._files.delimited import Delimited
from cutline._files.header import Headed
from cutline._files.output import is_open_as, replacing
from cutline._files.parquet import Arrays, Parquet
from cutline._files.pieces import in_pieces, open_pieces, pieces_of
from cutline._files.workbook import open_workbook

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

    try:
        if path != "-" and in_pieces(path):
            return open_pieces(path, title, read)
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


def open_output(path: Path, sources: Sequence[object]) -> AbstractContextManager[TextIO]:
    """It may not replace a file that opening one of the sources reads, by whatever name."""
    for source in map(str, filter(None, sources)) if os.path.isfile(path) else ():
        files = filter(os.path.exists, pieces_of(source) if in_pieces(source) else [source])
        if is_open_as(path, 0) if source == "-" else any(map(path.samefile, files)):
            raise InputError(f"{quoted(str(path))} is the input. Write to another file.")
    return replacing(path)


def _by_content(
    path: str,
    title: str,
    asked: Sequence[str] | None,
    sheet: str | None,
    encoding: str | None,
    strict: bool,
) -> File:
    with unpacking(title), open(path, "rb") as raw:
        magic = raw.peek(4)[:4]
        if magic == b"PAR1":
            return Parquet(title, [path])
        if magic == b"\x93NUM":
            return Arrays(title, path, {})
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
