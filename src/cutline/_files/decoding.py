"""A file's bytes, unpacked if they are compressed, as text, a block of whole lines at a time."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cutline._columns.limits import MAX_LINE
from cutline._errors import InputError, listing, option, quoted

BLOCK = 1 << 24
_NARROW, _WIDE = ["cp1252", "gb18030"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class Block(NamedTuple):
    text: str
    line: int
    """The number of its first line."""
    done: float
    """The share of the file that has been read."""


def count_lines(text: str) -> int:
    """Several times faster than `text.count`."""
    # In pieces that stay in the cache.
    pieces = (text[k : k + 65_536].encode(errors="replace") for k in range(0, len(text), 65_536))
    return sum(int(np.count_nonzero(np.frombuffer(piece, np.uint8) == 10)) for piece in pieces)


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, TypeError):
        fix = "Try 'utf-8' or 'cp1252'."
        raise InputError(f"There is no encoding {quoted(encoding)}. {fix}") from None


class Saved:
    """A file of text, perhaps compressed, which can be read more than once."""

    def __init__(self, path: str, title: str, encoding: str | None):
        self._path, self.title, self._encoding = path, title, encoding
        self._size = os.path.getsize(path)
        self.notes: list[str] = []
        self.guessed: str | None = None
        """The encoding, if it is only a guess."""

    def _detect(self, data: bytes) -> str:
        from charset_normalizer import from_bytes

        if wide := 20 * data[:4096].count(0) > len(data[:4096]):
            sample = data[:4096]
        else:
            # A few accents among a million digits would be missed, so show just their cells.
            lines = islice((line for line in io.BytesIO(data) if not line.isascii()), 200)
            cells = re.split(rb"[,;\t\r\n]", b"".join(lines))
            sample = b" ".join(cell for cell in cells if not cell.isascii())
            with suppress(UnicodeError):
                # Text that is valid as UTF-8 is so by design, however unusual its letters.
                sample.decode()
                return "utf_8"
        known = _WIDE if wide else _NARROW
        match = from_bytes(
            sample, cp_isolation=known, threshold=100, preemptive_behaviour=False
        ).best()
        if match is None:
            raise _not_text(self.title)
        if not match.encoding.startswith("utf_16") and not self.guessed:
            self.guessed = match.encoding
            self.notes += [
                f"{self.title} is not valid UTF-8, and was read as {match.encoding}. If its "
                "names or labels are garbled, name its encoding, as in "
                f"{option('encoding', 'cp1251')}; {option('encoding', 'utf-8')} finds a stray byte."
            ]
        return match.encoding

    def _decoded(self, stream: Any, size: int, verbatim: bool) -> Iterator[tuple[str, bool]]:
        """Pieces of the text, and whether each is the last."""
        decoder = newlines = None
        # Reading on to a line's end keeps its last character whole.
        while data := stream.read(size) + stream.readline(MAX_LINE):
            # Until there is more than ASCII, the encoding does not matter and cannot be told.
            if decoder is None and (self._encoding or not data.isascii() or b"\0" in data[:4096]):
                decoder = codecs.getincrementaldecoder(self._encoding or self._detect(data))()
            if newlines is None:
                # Blocks are cut at line feeds, so a file that has none cannot keep its line ends.
                newlines = io.IncrementalNewlineDecoder(None, not verbatim or b"\n" not in data)
            last = not stream.peek(1)
            text = decoder.decode(data, last) if decoder else data.decode()
            yield newlines.decode(text, last), last

    def top(self) -> str:
        """Enough of the start to tell what kind of text it is: two lines at least."""
        text = ""
        with open(self._path, "rb") as raw, unpacking(self.title), suppress(UnicodeError):
            for piece, _ in islice(self._decoded(unpacked(raw, self.title), 4096, False), 2):
                text += piece
        return text.lstrip("\ufeff")

    def blocks(
        self, longest: float = MAX_LINE, step: int | None = None, verbatim: bool = False
    ) -> Generator[Block, None, None]:
        """A quoted cell is not split across blocks. Lines end in a line feed, unless `verbatim`."""
        pending, lines, title = "", 0, self.title
        with open(self._path, "rb") as raw, unpacking(title):
            stream = unpacked(raw, title)
            try:
                for piece, last in self._decoded(stream, step or BLOCK, verbatim):
                    text = pending + piece if lines or pending else piece.lstrip("\ufeff")
                    if (at := text.find("\0")) >= 0:
                        line = lines + text.count("\n", 0, at) + 1
                        raise _not_text(f"{title} holds a NUL character at line {line:,}, so it")
                    _check_lines(text, title, lines, longest)
                    if last:
                        pending = text
                        break
                    end = _last_break(text)
                    text, pending = text[:end], text[end:]
                    if text:
                        yield Block(text, lines + 1, min(raw.tell(), self._size) / (self._size + 1))
                    lines += count_lines(text)
            except UnicodeError as error:
                lines += getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
                raise InputError(
                    f"{title} is not {getattr(error, 'encoding', self._encoding)} text at line "
                    f"{lines + 1:,}. Correct that line; or give its encoding, such as "
                    f"{option('encoding', 'cp1252')}, or save it as UTF-8."
                ) from None
            if os.fstat(raw.fileno()).st_size < self._size:
                raise shrank(title)
        yield Block(pending if pending.endswith("\n") else pending + "\n", lines + 1, 1.0)


def shrank(title: str) -> InputError:
    return InputError(f"{title} became shorter while it was read. Wait until it is written.")


def _not_text(title: str) -> InputError:
    return InputError(
        f"{title} is not text, Parquet or an Excel workbook. Save it as one of those; or, if it is "
        f"text, give its encoding with {option('encoding', 'utf-16')} or the like."
    )


def _last_break(text: str) -> int:
    """Just past the last line feed outside quotes; or the very last, if quotes do not pair up."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    while quotes % 2 and last - end < 100_000 and end:
        before = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', before, end), before
    return end if end and not quotes % 2 else last


def _check_lines(text: str, title: str, lines: int, longest: float) -> None:
    if len(text) > 1_000_000 and text.isspace():
        raise InputError(
            f"{title} is blank for over 1,000,000 characters near line {lines:,}. "
            "Delete the blank lines."
        )
    start = 0
    while len(text) - start > longest:
        if (found := text.rfind("\n", start, start + int(longest) + 1)) < 0:
            line = lines + text.count("\n", 0, start) + 1
            raise InputError(
                f"Line {line:,} of {title} is over the limit of {longest:,} characters. "
                "Is it a table, with a line for each row?"
            )
        start = found + 1


@contextmanager
def unpacking(title: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        # gzip, bzip2 and zstd raise an OSError that has no number.
        if getattr(error, "errno", None) is not None:
            raise
        raise InputError(f"{title} is truncated or damaged ({error}). Copy it again.") from None


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without the folders, and the hidden files that macOS adds."""
    return [file for file in archive.infolist() if re.search(r"(^|/)[^./][^/]*$", file.filename)]


def unpacked(raw: io.BufferedReader, title: str) -> Any:
    top = raw.peek(10)
    if top.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if re.match(rb"BZh\d1AY&SY", top):
        return bz2.open(raw)
    if top.startswith(b"\xfd7zXZ"):
        return lzma.open(raw)
    if top.startswith(b"\x28\xb5\x2f\xfd"):
        return io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
    if not top.startswith(b"PK\x03\x04"):
        return raw
    archive = zipfile.ZipFile(raw)
    if len(files := members(archive)) != 1:
        names = listing([file.filename for file in files])
        raise InputError(f"{title} is a zip archive of {names}. Unpack it, and name a file.")
    try:
        return archive.open(files[0])
    except RuntimeError:
        why = "is a zip archive with a password, or of a kind that is not read"
        raise InputError(f"{title} {why}. Unpack it first.") from None
