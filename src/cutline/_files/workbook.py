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
_NO_VALUE = "(a formula with no stored value)"


class Sheet(Headed):
    def __init__(self, title: str, name: str, rows: list[list[Any]], asked: Sequence[str] | None):
        self.sheet = name
        self._rows = [[as_cell(value) or "" for value in row] for row in rows]
        # The header is found as in a CSV file that has one line for each row.
        flattened = (
            [re.sub("[\r\n]", " ", cell) for cell in row] for row in self._rows[:TOP_LINES]
        )
        csv.writer(top := io.StringIO(), lineterminator="\n").writerows(flattened)
        super().__init__(title, top.getvalue(), asked, ",")

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        below = range(self.header.lines, len(self._rows))
        # A row of empty cells is only padding, unless there is one column to write out again.
        padded = not verbatim or len(self.names) > 1
        numbers = [k + 1 for k in below if not padded or "".join(self._rows[k]).strip(" \t")]
        rows = [self._rows[number - 1] for number in numbers]
        positions = {name: self.position(name) for name in names}
        for name, k in positions.items():
            if lacking := [n for n, row in zip(numbers, rows, strict=True) if row[k] == _NO_VALUE]:
                raise InputError(
                    f"{self.title_of(name)} holds a formula with no stored value at row "
                    f"{lacking[0]}. Open the workbook in a spreadsheet, and save it."
                )
        columns = {
            name: from_texts([row[k] or None for row in rows]) for name, k in positions.items()
        }
        total = self.total_in(rows[-1], rows[:-1]) if rows else None
        yield Cells(columns, numbered("row", numbers), 1.0, total)


def open_workbook(
    path: str, title: str, sheet: str | None, asked: Sequence[str] | None, strict: bool
) -> Sheet:
    """The named sheet, or the only one that holds the columns asked for."""
    import python_calamine

    try:
        with _errors_as_gaps(path) if _survey(path, title) else open(path, "rb") as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        names = [
            name for name in book.sheet_names if sheet is None or folded(name) == folded(str(sheet))
        ]
        if not (names := names or ([] if strict else book.sheet_names)):
            raise InputError(
                f"{title} has no sheet {quoted(sheet)}. {suggestion(sheet, book.sheet_names)}"
            )
        sheets = {name: _filled(book.get_sheet_by_name(name)) for name in names}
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
    name, *others = (name for name in names if ranks[name] == best)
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


def _errors_as_gaps(path: str) -> io.BytesIO:
    """A copy in which each cell such as #N/A is a no-break space: missing, but not padding.

    Calamine gives such a cell as an empty one, so that a row of them would be skipped.
    """
    error = re.compile(rb' t="e"([^>]*(?<!/)>(?:[^<]|<(?!/?(?:\w+:)?[cv]\b))*+<(?:\w+:)?v>)[^<]*')
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
        for name in archive.namelist():
            data = archive.read(name)
            if "sheets/" in name:
                data = error.sub(rb' t="str"\1&#160;', data)
                data = _UNCOMPUTED.sub(rb'<c\1 t="str"><v>%s</v></c>' % _NO_VALUE.encode(), data)
            out.writestr(name, data)
    copy.seek(0)
    return copy


def _survey(path: str, title: str) -> bool:
    """Refuse a workbook that is too large, and say whether any cell holds an error or no value.

    A sheet is loaded as a full grid, so that one cell far away costs as much as all between.
    """
    fix, errors = "Delete stray cells, or save it as CSV.", False
    with zipfile.ZipFile(path) as archive:
        check_memory(
            4 * sum(part.file_size for part in archive.infolist()), f"{title}, unpacked,", fix
        )
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            rows, columns, data = 0, 0, b""
            with archive.open(member) as xml:
                while more := xml.read(1 << 22):
                    data = data[-200:] + more
                    errors = errors or b' t="e"' in data or bool(_UNCOMPUTED.search(data))
                    found = re.findall(rb' r="([A-Z]{1,3})(\d{1,9})"[^>]{0,99}(?<!/)>', data)
                    rows = max(rows, max((int(row) for _, row in found), default=0))
                    for letters in {letters for letters, _ in found}:
                        number = sum((c - 64) * 26**k for k, c in enumerate(reversed(letters)))
                        columns = max(columns, number)
                    what = f"{title}, with {rows:,} rows by {columns:,} columns,"
                    check_memory(80 * rows * columns, what, fix)
    return errors
