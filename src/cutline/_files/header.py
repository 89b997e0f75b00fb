"""Finding the header row and the separator."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec, module_from_spec
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

from cutline._columns.limits import MAX_LINE
from cutline._columns.text import folded
from cutline._errors import InputError, listing, option
from cutline._files.batches import File

SEPARATORS = ",;\t| "
TOP_LINES = 200
"""The lines that are looked at. The header is in the first half of them."""
_ROLES = {"class", "meta"}
_FRACTION = re.compile(r"[-+]?\d+[.,]\d+(e[-+]?\d+| ?%)?", re.IGNORECASE)

# A module of its own, since the limit on a cell's length would otherwise be the whole process's.
_CSV: Any = find_spec("_csv")
csv = module_from_spec(_CSV)
_CSV.loader.exec_module(csv)
csv.field_size_limit(MAX_LINE)


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines: int
    """Up to and including the header."""
    doubtful: bool = False
    """Whether it could as well be a row of data."""


class Headed(File):
    """A table whose header row has to be found, and may have titles above it.

    `asked` are the names that mark that row, or None if there is no such row.
    """

    def __init__(self, title: str, top: str, asked: Sequence[str] | None, separators: str):
        self.title = title
        self.header = _find_header(top, title, asked, separators)
        self.names, self.binary = self.header.names, asked is None
        if self.header.doubtful:
            self.notes = [
                f"The first row of {title} was taken as its header. If it is data, pass "
                f"{option('header', False)}."
            ]

    def position(self, name: Any) -> int:
        if self.header.doubtful and str(name).isdigit() and name not in self.names:
            raise _no_header(self.title, self.names)
        return super().position(name)


def parsed(lines: Sequence[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each record's cells, and how many lines have been used by its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    with suppress(csv.Error):
        for cells in reader:
            # A no-break space alone is a workbook's #N/A, which is missing but is not padding.
            yield [cell if cell == "\xa0" else cell.strip() for cell in cells], reader.line_num


def _find_header(text: str, title: str, asked: Sequence[str] | None, separators: str) -> Header:
    """The row that holds most of the names asked for; with none, the first that heads a table."""
    # Wide rows are slow to try, and a few of them are enough.
    lines = [line + "\n" for line in text.split("\n", TOP_LINES)[:TOP_LINES]]
    lines = lines[: 4 + bisect_left(list(accumulate(map(len, lines))), 250_000)]
    if not text.strip(',"\n') or text.isspace():
        raise empty(title)
    if asked is None:
        return _numbered(lines, separators)
    wanted, best = set(map(folded, asked)) - {""}, None
    # Those that do not occur would all give the same rows, so one of them is enough.
    absent = [mark for mark in separators if not any(mark in line for line in lines)]
    for separator in (mark for mark in separators if mark not in absent[1:]):
        widths = Counter(len(cells) for cells, _ in parsed(lines, separator) if any(cells))
        usual, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        for start in range(min(len(lines), TOP_LINES // 2)):
            # Each line is tried afresh, so that a stray quote in a title cannot swallow the header.
            cells, used = next(parsed(lines[start : start + 10], separator), ([], 1))
            if cells and cells[0].startswith("#") and folded(cells[0]) not in wanted:
                cells = _uncommented(cells, separator, usual)
            if filled := sum(map(bool, cells)):
                found = len(wanted.intersection(map(folded, cells)))
                # pandas leaves its index unnamed.
                filled += len(cells) == usual == 2 and not cells[0]
                heads = usual > 1 and filled > 1 and 2 * filled >= usual
                rank = (
                    heads and found > 0,  # A title may hold some of the names too.
                    found,
                    heads and separator != " ",
                    heads and rows,
                    not any(map(_is_number, cells[:3])),
                    len(cells) >= usual and all(cells[1:usual]),
                    -start,
                )
                if best is None or rank > best[0]:
                    best = rank, Header(cells, separator, start + used), start
    if best is None:
        raise empty(title)
    _, header, start = best
    below = [cells for cells, _ in islice(parsed(lines[header.lines :], header.separator), 20)]
    if header.separator == "\t" and len(below) > 1 and _from_orange(*map(set, below[:2])):
        raise InputError(
            f"{title} has two more header rows, as Orange writes them: types at line "
            f"{header.lines + 1} and roles at line {header.lines + 2}. Delete lines "
            f"{header.lines + 1} and {header.lines + 2}."
        )
    body = list(filter(any, below))
    if _like_data(header.names, body):
        names = header.names
        above = [cells for cells, _ in parsed(lines[:start], header.separator)]
        above = [cells for cells in above if len(cells) == len(names) and _like_data(cells, body)]
        # pandas names columns 0, 1, 2 when it has nothing better.
        counted = names == list(map(str, range(len(names))))
        counted = counted and any(_FRACTION.fullmatch(cells[0]) for cells in body)
        numbers = all(map(_is_number, names))
        unfit = numbers and (len(set(names)) < len(names) or not all(map(str.isdigit, names)))
        if above or unfit or not (counted or wanted.intersection(map(folded, names))):
            raise _no_header(title, [*above, names][0])
        header = header._replace(doubtful=not counted)
    _check_above(lines[:start], header, title)
    return header._replace(names=_fitted(header.names, body, header.separator))


def _uncommented(cells: list[str], separator: str, width: int) -> list[str]:
    """`numpy.savetxt` puts a # and a space before its header."""
    if separator == " " and cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]
    named = len(cells) == width and re.fullmatch(r"# \S+", cells[0])
    return [cells[0][2:], *cells[1:]] if named else cells


def _from_orange(types: set[str], roles: set[str]) -> bool:
    """Orange writes each column's type and role under its name."""
    # The type of a column of labels is the list of them, with spaces between.
    typed = types & {"continuous", "discrete", "string"} or any(" " in cell for cell in types)
    return bool(typed and roles & _ROLES) and roles <= {*_ROLES, "", "weight", "ignore"}


def empty(title: str) -> InputError:
    return InputError(f"{title} is empty. It needs a header row and then a row for each case.")


def _no_header(title: str, cells: Sequence[str]) -> InputError:
    return InputError(
        f"{title} has no header: its first row, {listing(cells, 4)}, looks like data. Pass "
        f"{option('header', False)}, and name the columns by number, from '1'."
    )


def _numbered(lines: Sequence[str], separators: str) -> Header:
    def rank(separator: str) -> tuple[bool, int, bool]:
        widths = [len(cells) for cells, _ in parsed(lines, separator) if any(cells)] or [0]
        # Commas and spaces are also found inside cells.
        return widths[0] > 1, widths.count(widths[0]), separator not in ", "

    separator = max(separators, key=rank)
    first = next((cells for cells, _ in parsed(lines, separator) if any(cells)), [""])
    return Header([str(k + 1) for k in range(len(first))], separator, 0)


def _like_data(cells: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether each cell is a number, or is written as one below it is, but for its digits."""
    shape = partial(re.compile(r"\d+").sub, "0")
    return all(
        _is_number(cell) or (cell and any(shape(cell) == shape(row[k]) for row in body if row[k:]))
        for k, cell in enumerate(cells)
    )


def _is_number(cell: str) -> bool:
    digits = cell.replace(",", "").replace(".", "").strip("+-%")
    return digits.isdigit() or bool(_FRACTION.fullmatch(cell))


def _check_above(lines: Sequence[str], header: Header, title: str) -> None:
    """What is above the header is skipped, so it had better not be data."""
    above = [
        line
        for cells, line in parsed(lines, header.separator)
        if len(cells) == len(header.names) and all(cells[1:]) and any(map(_is_number, cells))
    ]
    if len(above) > 2 and above[-1] == len(lines):
        raise InputError(
            f"{title} has its header at line {header.lines}, but what looks like data from line "
            f"{above[0]} on. Keep one table, with its header on top."
        )


def _fitted(names: list[str], body: list[list[str]], separator: str) -> list[str]:
    widths = set(map(len, body))
    if widths == {len(names) + 1}:
        # R's write.table leaves its row names out of the header. Only row names will do here:
        # unquoted decimal commas also make one cell more.
        first = {cells[0] for cells in body if not _FRACTION.fullmatch(cells[0])}
        named = len(first) == len(body) > 2 and any(cells[-1] for cells in body)
        split = separator == "," and all(
            any(_FRACTION.fullmatch(f"{a}.{b}") for a, b in pairwise(cells))
            and not any(map(_FRACTION.fullmatch, cells))
            for cells in body
        )
        return ["", *names] if named and not split else names
    while names and not names[-1] and widths and max(widths) < len(names):
        names = names[:-1]
    return names
