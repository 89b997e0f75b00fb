"""Excel workbooks: choosing the sheet, and reading it."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any

from cutline._columns.limits import check_memory
from cutline._columns.text import folded
from cutline._errors import InputError, listing, option, quoted, suggestion
from cutline._files.arrow import from_texts
from cutline._files.batches import Cells, numbered
from cutline._files.converted import as_cell
from cutline._files.header import TOP_LINES, Headed

# A formula that a program wrote, and that no spreadsheet has worked out since.
_UNCOMPUTED = re.compile(
    rb'<c( r="\w+")(?![^>]* t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ERROR = re.compile(rb' t="e"([^>]*(?<!/)>(?:[^<]|<(?!/?(?:\w+:)?[cv]\b))*+<(?:\w+:)?v>)[^<]*')
_NO_VALUE = "(a formula with no stored value)"
_SMALLER = "Delete stray cells, or save it as CSV."


class Sheet(Headed):
    def __init__(self, title: str, name: str, rows: list[list[Any]], asked: Sequence[str] | None):
        self.sheet = name
        self._rows = [[as_cell(value) or "" for value in row] for row in rows]
        # The header is found as in a CSV file that has one line for each row.
        top = io.StringIO()
        for row in self._rows[:TOP_LINES]:
            csv.writer(top, lineterminator="\n").writerow(re.sub("[\r\n]", " ", x) for x in row)
        super().__init__(title, top.getvalue(), asked, ",")

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        below = range(self.header.lines, len(self._rows))
        # A row of empty cells is only padding, unless there is one column to write out again.
        padded = not verbatim or len(self.names) > 1
        numbers = [k + 1 for k in below if not padded or "".join(self._rows[k]).strip(" \t")]
        rows = [self._rows[number - 1] for number in numbers]
        columns = {}
        for name in names:
            position = self.position(name)
            texts = [row[position] or None for row in rows]
            if _NO_VALUE in texts:
                raise InputError(
                    f"{self.title_of(name)} holds a formula with no stored value at row "
                    f"{numbers[texts.index(_NO_VALUE)]}. Open the workbook in a spreadsheet, and "
                    "save it."
                )
            columns[name] = from_texts(texts)
        total = self.total_in(rows[-1], rows[:-1]) if rows else None
        yield Cells(columns, numbered("row", numbers), 1.0, total)


def open_workbook(
    path: str, title: str, sheet: str | None, asked: Sequence[str] | None, strict: bool
) -> Sheet:
    """The named sheet, or the only one that holds the columns asked for."""
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(_prepared(path, title))
        names = [x for x in book.sheet_names if sheet is None or folded(x) == folded(str(sheet))]
        if strict and not names:
            advice = suggestion(sheet, book.sheet_names)
            raise InputError(f"{title} has no sheet {quoted(sheet)}. {advice}")
        sheets = {name: _filled(book.get_sheet_by_name(name)) for name in names or book.sheet_names}
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{title} is not an Excel workbook, or is truncated ({error}). Save it again."
        ) from None

    wanted = set(map(folded, asked or ())) - {""}

    def rank(rows: list[list[Any]]) -> tuple[int, int]:
        """The names that one row holds, and then whether it is a table, notes or empty."""
        filled = ([str(as_cell(cell)) for cell in row if cell != ""] for row in rows)
        top = list(islice(filter(None, filled), 100))
        found = max((len(wanted.intersection(map(folded, row))) for row in top), default=0)
        return found, min(max(map(len, top), default=0), 2)

    ranks = {name: rank(rows) for name, rows in sheets.items()}
    best = max(ranks.values())
    name, *others = (name for name in ranks if ranks[name] == best)
    if others and any(best):
        raise InputError(
            f"{title} has the sheets {listing([name, *others])}. Choose one, as in "
            f"{option('sheet', name)}."
        )
    title = f"{title}, sheet {quoted(name)}," if len(book.sheet_names) > 1 else title
    return Sheet(title, name, sheets[name], asked)


def _filled(sheet: Any) -> list[list[Any]]:
    """Its rows, with each merged cell's value in all the rows that it spans."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1] if column < len(rows[0] if rows else ()) else ():
            # A title that spans rows has nothing beside it.
            row[column] = rows[first][column] if any(cell != "" for cell in row) else ""
    return rows


def _prepared(path: str, title: str) -> io.BytesIO:
    """A copy that fits in memory, in which each cell such as #N/A is a no-break space.

    That is missing but is not padding. Calamine would give an empty cell, and skip a row of them.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as out:
        size = sum(part.file_size for part in archive.infolist())
        check_memory(4 * size, f"{title}, unpacked,", _SMALLER)
        for name in archive.namelist():
            data = archive.read(name)
            if "sheets/" in name:
                _check_extent(data, title)
                data = _ERROR.sub(rb' t="str"\1&#160;', data)
                data = _UNCOMPUTED.sub(rb'<c\1 t="str"><v>%s</v></c>' % _NO_VALUE.encode(), data)
            out.writestr(name, data)
    copy.seek(0)
    return copy


def _check_extent(xml: bytes, title: str) -> None:
    """A sheet is loaded as a full grid, so that one cell far away costs as much as all between."""
    rows, letters = 0, set()
    for cell in re.finditer(rb' r="([A-Z]{1,3})(\d{1,9})"[^>]{0,99}(?<!/)>', xml):
        letters.add(cell[1])
        rows = max(rows, int(cell[2]))
    last = max(letters, key=lambda name: (len(name), name), default=b"")
    columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(last)))
    what = f"{title}, with {rows:,} rows by {columns:,} columns,"
    check_memory(80 * rows * columns, what, _SMALLER)
