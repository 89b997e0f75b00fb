"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from operator import length_hint
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 0.5
_showing = False


def tracked(items: Iterable[T], description: str) -> Iterator[T]:
    """Items that have a length, with a bar on standard error once they have taken half a second."""
    done, total = count(1), length_hint(items, 1)
    return tracked_shares(items, lambda _: next(done) / total, description)


def tracked_shares(
    items: Iterable[T], share: Callable[[T], float], description: str
) -> Iterator[T]:
    """The same, for items that each know how much of the work is done with them."""
    global _showing
    remaining = iter(items)
    # Only the outermost loop gets a bar.
    if _showing or sys.stderr is None or not sys.stderr.isatty():
        yield from remaining
        return
    _showing, start = True, time.monotonic()
    try:
        for item in remaining:
            done = share(item)
            yield item
            if time.monotonic() - start > _PATIENCE and done < 1:
                from rich.console import Console
                from rich.progress import Progress

                with Progress(console=Console(stderr=True), transient=True) as bar:
                    task = bar.add_task(description, total=1)
                    for later in remaining:
                        done = share(later)
                        yield later
                        bar.update(task, completed=done)
    finally:
        _showing = False
