"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 0.5
_showing = False


def tracked(items: Collection[T], description: str) -> Iterator[T]:
    """The items, with a bar on standard error once they have taken half a second."""
    global _showing
    remaining, done = iter(items), 0
    # Only the outermost loop gets a bar.
    if _showing or sys.stderr is None or not sys.stderr.isatty():
        yield from remaining
        return
    _showing, start = True, time.monotonic()
    try:
        for item in remaining:
            yield item
            done += 1
            if time.monotonic() - start > _PATIENCE and done < len(items):
                from rich.console import Console
                from rich.progress import Progress

                with Progress(console=Console(stderr=True), transient=True) as bar:
                    task = bar.add_task(description, total=len(items), completed=done)
                    for later in remaining:
                        yield later
                        bar.advance(task)
    finally:
        _showing = False
