"""Excel workbooks, in which text stays text and nothing is lost to a limit of the format."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import ZipFile

from crawlproj.console import counted
from crawlproj.exporters.rows import Row, cell_text, scratch_folder

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
LONGEST_CELL = 32_767
"""In UTF-16 units."""
_LARGEST_EXACT = 10**15
"""Excel keeps 15 digits of a number."""
_LEVEL = 1
_ROWS, _OVERFLOW = "Rows", "Overflow"
_CONTINUED = f"… [continued on the sheet {_OVERFLOW}]"


def write_workbook(file: IO[bytes], columns: list[str], rows: Iterable[Row]) -> list[str]:
    """What does not fit goes on further sheets, and the notes say so."""
    from xlsxwriter import Workbook

    with TemporaryDirectory(prefix=".xlsx-", dir=scratch_folder(file)) as scratch:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        notes = _fill(book, columns, rows)
        _close(book)
    return notes


def _close(book: Any) -> None:
    from xlsxwriter import exceptions, workbook

    # XlsxWriter has no option for the level, and zlib's default takes as long as all the rest.
    workbook.ZipFile = partial(ZipFile, compresslevel=_LEVEL)
    try:
        book.close()
    except exceptions.FileCreateError as error:
        raise error.args[0] from None
    finally:
        workbook.ZipFile = ZipFile


def _fill(book: Any, columns: list[str], rows: Iterable[Row]) -> list[str]:
    table = _Sheets(book, _ROWS, columns[:MOST_COLUMNS])
    table.add_sheet()
    overflow = _Sheets(book, _OVERFLOW, ("sheet", "row", "column", "text"))
    numbers = {name: number for number, name in enumerate(columns)}
    moved = 0
    for row in rows:
        cells, rests = [], []
        for name, value in row.items():
            if value is None or (cell := _value(value)) == "":
                continue
            rest: Sequence[str | float] = ()
            if numbers[name] >= MOST_COLUMNS:
                rest = list(_pieces(cell)) if isinstance(cell, str) else [cell]
            else:
                if isinstance(cell, str) and _units(cell) > LONGEST_CELL:
                    cell, *rest = _pieces(cell)
                    cell += _CONTINUED
                cells.append((numbers[name], cell))
            if rest:
                rests += [(name, piece) for piece in rest]
                moved += 1
        sheet, number = table.append(cells)
        for name, piece in rests:
            overflow.append(enumerate((sheet, number, name, piece)))
    notes = []
    if table.count > 1:
        notes.append(f"A sheet holds {MOST_ROWS:,} rows, so these are on {table.count} sheets.")
    if moved:
        notes.append(
            f"{counted(moved, 'cell')} did not fit in Excel's {LONGEST_CELL:,} characters or"
            f" {MOST_COLUMNS:,} columns. The rest of each is on the sheet {_OVERFLOW}."
        )
    return notes


class _Sheets:
    """A table that goes on in a new sheet, under the same header, when one is full."""

    def __init__(self, book: Any, name: str, header: Sequence[str]) -> None:
        self._book, self._name, self._header = book, name, header
        self._bold = book.add_format({"bold": True})
        self._filled = MOST_ROWS
        self.count = 0

    def add_sheet(self) -> None:
        self.count += 1
        name = f"{self._name} {self.count}" if self.count > 1 else self._name
        self._sheet = self._book.add_worksheet(name)
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, max(0, len(self._header) - 1), 24)
        for column, title in enumerate(self._header):
            self._sheet.write_string(0, column, str(title), self._bold)
        self._filled = 1

    def append(self, cells: Iterable[tuple[int, str | float]]) -> tuple[str, int]:
        """Each cell has its column. Returns the sheet's name and the row's number, from 1."""
        if self._filled == MOST_ROWS:
            self.add_sheet()
        for column, cell in cells:
            # The plain `write` would take some texts for formulas or links.
            if isinstance(cell, str):
                self._sheet.write_string(self._filled, column, cell)
            else:
                self._sheet.write(self._filled, column, cell)
        self._filled += 1
        return self._sheet.name, self._filled


def _value(value: Any) -> str | float:
    if isinstance(value, int | float) and abs(value) < _LARGEST_EXACT:
        return value
    return value if type(value) is str else cell_text(value, "\n")


def _units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "replace")) // 2


def _pieces(text: str) -> Iterator[str]:
    """Each fits in a cell, with room for the remark that it is continued."""
    room, start = LONGEST_CELL - len(_CONTINUED), 0
    while piece := text[start : start + room]:
        if _units(piece) > room:
            piece = piece[: room // 2]
        start += len(piece)
        yield piece
