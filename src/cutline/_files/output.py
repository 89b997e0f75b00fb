"""Writing files, so that a failed run never leaves half of one."""

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from cutline._errors import InputError, quoted


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A new file that takes the place of `path` only if the block succeeds."""
    name, draft = os.fspath(path), None
    try:
        with _naming(name):
            if (descriptor := _descriptor(name)) is not None:
                # The shell has opened it, and has chosen between > and >>.
                raw = _Output(os.dup(descriptor), name)
            elif os.path.exists(name) and not os.path.isfile(name):
                # A device or a pipe cannot be replaced, only written to.
                raw = _Output(name, name)
            else:
                target = Path(os.path.realpath(name))
                draft = target.with_name(f".cutline-{secrets.token_hex(8)}")
                raw = _Output(draft, name)
        with io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace", "") as file:
            yield file
        if draft is not None:
            with _naming(name):
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
    finally:
        if draft is not None and os.path.exists(draft):
            draft.unlink()


class _Output(io.FileIO):
    """A file that names itself in its errors, since several may be open at once."""

    def __init__(self, file: int | str | Path, title: str) -> None:
        self._title = title
        super().__init__(file, "w")

    def write(self, data: Any, /) -> int:
        with _naming(self._title):
            return super().write(data)

    def close(self) -> None:
        with _naming(self._title):
            super().close()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {quoted(name)}: {error.strerror}.") from error


def _descriptor(name: str) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", name)
    candidates = [int(numbered[1])] if numbered else [1, 2]
    return next((number for number in candidates if is_open_as(name, number)), None)


def is_open_as(path: str | Path, descriptor: int) -> bool:
    """Whether the descriptor is open on this very file."""
    try:
        return os.path.samestat(os.stat(path), os.fstat(descriptor))
    except OSError:
        return False


def write_csv(columns: Mapping[str, Any], file: TextIO) -> None:
    """Write a dict of columns. Numbers read back exactly, and an undefined one is left empty."""
    writer = csv.writer(file)
    writer.writerow(columns)
    for start in range(0, len(next(iter(columns.values()))), 65_536):
        block = [column[start : start + 65_536].tolist() for column in columns.values()]
        writer.writerows(zip(*(map(_cell, column) for column in block), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run such a name as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value
