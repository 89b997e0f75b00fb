"""Compressed files and archives, read as the one file that they hold."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from cutline._errors import InputError, listing


@contextmanager
def unpacking(title: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kinds = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
        # gzip and bzip2 raise an OSError that has no number. zstd is imported only for its files.
        damaged = isinstance(error, OSError) and error.errno is None
        if damaged or isinstance(error, kinds) or type(error).__name__ == "ZstdError":
            raise InputError(f"{title} is truncated or damaged ({error}). Copy it again.") from None
        raise


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without the folders, and the hidden files that macOS adds."""
    return [each for each in archive.infolist() if re.search(r"(^|/)[^./][^/]*$", each.filename)]


def unpacked(raw: io.BufferedReader, title: str) -> Any:
    top = raw.peek(10)
    if top.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if re.match(rb"BZh\d1AY&SY", top):
        return bz2.open(raw)
    if top.startswith(b"\xfd7zXZ"):
        return lzma.open(raw)
    if top.startswith(b"\x28\xb5\x2f\xfd"):
        package = "compression" if sys.version_info >= (3, 14) else "backports"
        try:
            return import_module(f"{package}.zstd").open(raw)
        except ImportError:
            fix = "Unpack it with zstd -d, or install backports.zstd."
            raise InputError(f"{title} is compressed with zstd. {fix}") from None
    if not top.startswith(b"PK\x03\x04"):
        return raw
    if len(found := members(archive := zipfile.ZipFile(raw))) != 1:
        names = listing([each.filename for each in found])
        raise InputError(f"{title} is a zip archive of {names}. Unpack it, and name a file.")
    try:
        return archive.open(found[0])
    except RuntimeError:
        why = "is a zip archive with a password, or of a kind that is not read"
        raise InputError(f"{title} {why}. Unpack it first.") from None
