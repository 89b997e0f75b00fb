"""A file's bytes as text, a block of whole lines at a time."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cutline._errors import InputError, quoted
from cutline._inputs.limits import MAX_LINE

BLOCK = 1 << 24
_NARROW, _WIDE = ["utf_8", "cp1252", "gb18030"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class Block(NamedTuple):
    text: str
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
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Try 'utf-8' or 'cp1252'."
        ) from None


def _encoding(data: bytes, title: str) -> str:
    from charset_normalizer import from_bytes

    if 20 * data[:4096].count(0) > len(data[:4096]):
        sample, known = data[:4096], _WIDE
    else:
        # A few accents among a million digits would be missed, so show just the lines with them.
        lines = (line for line in io.BytesIO(data) if not line.isascii())
        sample, known = b"".join(islice(lines, 200)), _NARROW
    matches = from_bytes(sample, cp_isolation=known, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise _not_text(title)

    def doubt(match: Any) -> tuple[float, ...]:
        # Valid UTF-8 is so by design, however unusual its letters. On a tie, keep the ASCII
        # letters: GB18030 would swallow the one after an accent.
        letters = len(str(match).encode("ascii", "ignore"))
        return "utf_8" not in match.could_be_from_charset, match.chaos, -match.coherence, -letters

    return min(matches, key=doubt).encoding


def _not_text(title: str) -> InputError:
    return InputError(
        f"{title} is not text, Parquet or an Excel workbook. Save it as one of those; or, if it is "
        "text, give its encoding with encoding='utf-16' or the like."
    )


def text_blocks(
    path: str, title: str, encoding: str | None, longest: float = MAX_LINE, step: int | None = None
) -> Iterator[Block]:
    """Every line ends in a line feed. A quoted cell is not split across blocks."""
    pending, lines, size = "", 0, os.path.getsize(path)
    with open(path, "rb") as raw:
        try:
            for piece, last in _decoded(_unzipped(raw), title, encoding, step or BLOCK):
                text = pending + piece if lines or pending else piece.lstrip("\ufeff")
                if (at := text.find("\0")) >= 0:
                    line = lines + text.count("\n", 0, at) + 1
                    raise _not_text(f"{title} holds a NUL character at line {line:,}, so it")
                _check_lines(text, title, lines, longest)
                if len(text) > 1_000_000 and text.isspace():
                    raise InputError(
                        f"{title} is blank for over 1,000,000 characters near line {lines:,}. "
                        "Delete the blank lines."
                    )
                if last:
                    yield Block(text if text.endswith("\n") else text + "\n", 1.0)
                    return
                end = _last_break(text)
                text, pending = text[:end], text[end:]
                lines += count_lines(text)
                if text:
                    yield Block(text, raw.tell() / (size + 1))
        except UnicodeError as error:
            lines += getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"{title} is not {getattr(error, 'encoding', encoding)} text at "
                f"line {lines + 1:,}. "
                "Give its encoding, such as encoding='cp1252', or save it as UTF-8."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{title} is truncated or damaged ({error}). Copy it again.") from None


def first_text(path: str, title: str, encoding: str | None) -> str:
    """Enough of the start to tell what kind of file it is."""
    with open(path, "rb") as raw, suppress(EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
        for text, _ in _decoded(_unzipped(raw), title, encoding, 4096):
            return text.lstrip("\ufeff")
    return ""


def _unzipped(raw: io.BufferedReader) -> Any:
    return gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw


def _decoded(stream: Any, title: str, codec: str | None, size: int) -> Iterator[tuple[str, bool]]:
    """Pieces of the text, and whether each is the last."""
    newlines, decoder = io.IncrementalNewlineDecoder(None, translate=True), None
    # Reading on to a line's end keeps its last character whole.
    while data := stream.read(size) + stream.readline(MAX_LINE):
        # Until there is more than ASCII, the encoding does not matter and cannot be told.
        if decoder is None and (codec or not data.isascii() or b"\0" in data[:4096]):
            decoder = codecs.getincrementaldecoder(codec or _encoding(data, title))()
        last = not stream.peek(1)
        yield newlines.decode(decoder.decode(data, last) if decoder else data.decode(), last), last


def _last_break(text: str) -> int:
    """Just past the last line feed outside quotes; or the very last, if quotes do not pair up."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    while quotes % 2 and last - end < 100_000 and end:
        before = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', before, end), before
    return end if end and not quotes % 2 else last


def _check_lines(text: str, title: str, lines: int, longest: float) -> None:
    start = 0
    while len(text) - start > longest:
        if (found := text.rfind("\n", start, start + int(longest) + 1)) < 0:
            line = lines + text.count("\n", 0, start) + 1
            raise InputError(
                f"Line {line:,} of {title} is over the limit of {longest:,} characters. "
                "Is it a table, with a line for each row?"
            )
        start = found + 1
