"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Protocol, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_PATIENCE = 0.5
_showing = False


class Counted(Protocol[T_co]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T_co]: ...


def tracked(items: Counted[T], description: str) -> Iterator[T]:
    """The items, with a bar on standard error once they have taken half a second."""
    done = count(1)
    return tracked_shares(items, lambda _: next(done) / len(items), description)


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
