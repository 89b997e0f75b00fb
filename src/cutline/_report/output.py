"""Writing files, so that a failed run never leaves half of one."""

import csv
import os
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
    target = Path(path)
    # A device or a pipe cannot be replaced, only written to.
    direct = target.exists() and not target.is_file()
    target = target if direct else target.resolve()
    draft = target if direct else target.with_name(f".cutline-{secrets.token_hex(8)}")
    try:
        with open(draft, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        if not direct:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {quoted(os.fspath(path))}: {error.strerror}.") from error
    finally:
        if not direct and draft.exists():
            draft.unlink()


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
