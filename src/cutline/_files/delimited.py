"""CSV and its kin. Workbooks and JSON are put into this form too, so that one reader serves all."""

import os
import tempfile
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

from cutline._columns.sources import Wanted
from cutline._errors import option
from cutline._files import cells
from cutline._files.batches import Batch
from cutline._files.decoding import Block
from cutline._files.header import SEPARATORS, find_header
from cutline._files.piece import Piece, Text, WidePiece
from cutline._kernels.threads import each, workers

_BLOCKS_AT_ONCE = 8
# DuckDB's planning grows with the square of the columns.
_WIDEST = 2500


class Delimited(Text):
    """Text with a line for each row. Messages call a line `unit`, and count from `first`.

    It is `typed` if it was converted from a format that stores numbers as numbers.
    `asked` are the names that mark the header row, or None if there is no such row.
    """

    def __init__(
        self,
        title: str,
        blocks: Callable[[], Any],
        asked: Sequence[str] | None,
        *,
        typed: bool = False,
        unit: str = "line",
        first: int = 1,
        notes: list[str] | None = None,
    ):
        self.title, self._blocks, self.unit, self._first = title, blocks, unit, first
        self._typed, separators = typed, "," if typed else SEPARATORS
        with closing(blocks()) as opened:
            top = next(opened, Block("", 1)).text
        self.header = find_header(top, title, asked, separators, named=first == 0)
        self.names = self.header.names
        # Not a copy: an encoding may be detected only in a later block.
        self.notes = notes = [] if notes is None else notes
        if self.header.doubtful:
            notes.append(
                f"The first row of {title} was taken as its header. If "
                f"it is data, pass {option('header', False)}."
            )

    def batches(self, wanted: Wanted) -> Generator[Batch, None, None]:
        numbers = cells.Numbers(typed=self._typed, semicolons=self.header.separator == ";")
        line, blocks = self._first + self.header.lines, self._blocks()
        kind = WidePiece if len(self.names) > _WIDEST else Piece
        top = next(blocks)
        body = top._replace(text=top.text.split("\n", self.header.lines)[-1])
        with (
            tempfile.TemporaryDirectory() as folder,
            cells.connection() as database,
            closing(blocks),
        ):
            remaining, lines = chain([body], blocks), 0
            # DuckDB reads a block on one thread, so it is given several at a time.
            while taken := list(islice(remaining, min(workers(), _BLOCKS_AT_ONCE))):
                pieces = []
                for k, block in enumerate(taken):
                    path = os.path.join(folder, str(k))
                    pieces.append(kind(self, database.cursor(), path, block.text, line + lines))
                    lines += pieces[-1].lines
                found = each(lambda piece: piece.cells(wanted), pieces, len(taken[0].text))
                for piece, raw, block in zip(pieces, found, taken, strict=True):
                    yield piece.batch(raw, wanted, numbers, block.done)
