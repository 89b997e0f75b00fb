"""How the command ends when it has no result. The code is never 1, which is the gate's "fail"."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from cutline._errors import InputError
from cutline._markup import printable

EXITS = {"bad input": 2, "error": 4, "interrupt": 130}
# Other input would not help with these.
_FAULTS = errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOSPC, errno.EPIPE


def unwind_on_signals() -> None:
    """Let a request to stop unwind the stack, which removes drafts and temporary files."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        sys.exit(128 + number)

    for number in signal.Signals:
        ignored = signal.getsignal(number) == signal.SIG_IGN
        if number.name in ("SIGHUP", "SIGINT", "SIGTERM") and not ignored:
            signal.signal(number, stop)


@contextmanager
def exiting() -> Iterator[None]:
    """Turn whatever the block raises into a message and an exit code."""
    try:
        yield
    except SystemExit as error:
        # Typer exits with 1 when its help meets a closed pipe.
        if error.code == 1 and isinstance(error.__context__, BrokenPipeError):
            _exit("error", "Cannot write standard output: Broken pipe.")
        raise
    except KeyboardInterrupt:
        sys.exit(EXITS["interrupt"])
    except MemoryError:
        _exit("bad input", "Out of memory. Use fewer rows.")
    except InputError as error:
        fault = getattr(error.__cause__, "errno", None) in _FAULTS
        _exit("error" if fault else "bad input", str(error))
    except BaseException as error:
        detail = " ".join(f"{type(error).__name__}: {error}".split())
        _exit("error", f"cutline stopped on an unexpected {detail[:300]}")


def show(text: object) -> None:
    """Print on standard output, which may be a full disk or a closed pipe."""
    text = str(text)
    try:
        typer.echo(text)
    except OSError as error:
        _exit("error", f"Cannot write standard output: {error.strerror}.")


def _exit(reason: str, message: str) -> NoReturn:
    with suppress(OSError):
        typer.echo("\n".join(map(printable, f"Error: {message}".split("\n"))), err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python would try the buffered text again as it ends, complain, and exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(EXITS[reason])
