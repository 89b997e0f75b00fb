"""Choosing the reader for a path, by what the file holds and not by its name."""

import glob
import os
import re
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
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
from cutline._files.workbook import open_workbook

_TABLE_LOGS = {"Delta": "_delta_log/", "Hudi": ".hoodie/", "Iceberg": "metadata/*.metadata.json*"}
_CONVERT = "Save it as CSV or Parquet, as in pandas.read_{}(path).to_csv('predictions.csv')."
_UNPACK = "Unpack it, and name the file inside."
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
    rb"\x89HDF": ("an HDF5 file", _CONVERT.format("hdf")),
    rb"\xd0\xcf\x11\xe0": ("an .xls workbook, or one with a password", "Save it as plain .xlsx."),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"\xff\x06\0\0sNaPpY": ("compressed with Snappy", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[ \0]": ("a 7z, RAR or tar archive", _UNPACK),
    rb"PAR1\x15|PK\x03\x04|\x93NUMPY": ("a compressed Parquet, Excel or NumPy file", _UNPACK),
}


def open_file(
    path: str, asked: Sequence[str], sheet: str | None, encoding: str | None, header: bool = True
) -> File:
    """`-` is standard input. `asked` are the column names that mark the header row."""
    title = "standard input" if path == "-" else quoted(path)
    check_encoding(encoding)
    file = _opened(path, title, asked if header else None, sheet, encoding)
    if not header and not isinstance(file, Headed):
        raise InputError(f"{title} names its own columns. Leave out {option('header', False)}.")
    return file


def _opened(
    path: str, title: str, asked: Sequence[str] | None, sheet: str | None, encoding: str | None
) -> File:
    try:
        if path != "-" and os.path.isdir(path):
            return _folder(path, title)
        if path != "-" and os.path.isfile(path):
            return _by_content(path, title, asked, sheet, encoding)
        with ExitStack() as cleanup:
            # A pipe can be read only once, and a reader needs to look at the top first.
            copy = os.path.join(cleanup.enter_context(tempfile.TemporaryDirectory()), "input")
            pipe = sys.stdin.buffer if path == "-" else cleanup.enter_context(open(path, "rb"))
            with open(copy, "wb") as out:
                while data := pipe.read(BLOCK):
                    check_memory(2 * (out.tell() + len(data)), title, "Save it to a file first.")
                    out.write(data)
            file = _by_content(copy, title, asked, sheet, encoding)
            weakref.finalize(file, cleanup.pop_all().close)
            return file
    except OSError as error:
        raise InputError(f"Cannot read {title}: {error.strerror}.") from error


def _folder(path: str, title: str) -> File:
    here = Path(path).resolve()
    for folder in (here, *here.parents, *filter(Path.is_dir, here.rglob("*"))):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{title} holds {kind} data, whose files include deleted rows. In Python, pass "
                    f"the table itself, as in spark.read.format({kind.lower()!r}).load(path); or "
                    "save its rows as Parquet."
                )
    paths = parquet_files(path)
    if not paths:
        raise InputError(f"{title} is a folder with no Parquet files. Name a file.")
    return Parquet(title, paths, path)


def parquet_files(folder: str) -> list[str]:
    """The files that are read when a folder is named."""
    paths = []
    for path in Path(folder).rglob("*"):
        # Spark and Dask leave markers and checksums beside the data, under names like these.
        hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        if hidden or not path.is_file():
            continue
        if path.suffix in (".parquet", ".pq") or _magic(str(path)) == b"PAR1":
            paths.append(str(path))
    return sorted(paths)


def is_input(path: Path, source: str) -> bool:
    """Whether opening the source reads this very file, by whatever name."""
    if source == "-":
        return is_open_as(path, 0)
    files = parquet_files(source) if os.path.isdir(source) else [source]
    return any(os.path.exists(file) and path.samefile(file) for file in files)


def _magic(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(4)


def _by_content(
    path: str, title: str, asked: Sequence[str] | None, sheet: str | None, encoding: str | None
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
                return open_workbook(path, title, sheet, asked)
            if sizes and all(name.endswith(".npy") for name in sizes):
                return Arrays(title, path, sizes)
        start = unpacked(raw, title).read(1 << 16)
    for pattern, (kind, fix) in _UNREAD.items():
        if re.match(pattern, start):
            raise InputError(f"{title} is {kind}. {fix}")
    saved = Saved(path, title, encoding)
    text = saved.top().lstrip()
    # Broken JSON is known only by its name.
    if re.match(r'\[\s*[\[{\]]|\{\s*["}]', text) or (text and path.endswith((".json", ".jsonl"))):
        lines = text[0] != "[" and re.search(r"\}[ \t]*\n\s*\{", text)
        return Json(saved, asked or (), whole=not lines)
    return Delimited(saved, asked)
