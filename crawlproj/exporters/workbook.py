"""Excel workbooks, in which text stays text and nothing is lost to a limit of the format."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from crawlproj.console import counted
from crawlproj.exporters.rows import TableExporter, cell_text, scratch_folder

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
LONGEST_CELL = 32_767
"""In UTF-16 units."""
_LARGEST_EXACT = 10**15
"""Excel keeps 15 digits of a number."""
_ROWS, _OVERFLOW = "Rows", "Overflow"
_CONTINUED = f"… [continued on the sheet {_OVERFLOW}]"


class XlsxItemExporter(TableExporter):
    """Writes items as a workbook. What does not fit goes on further sheets, and into `notes`."""

    def finish_exporting(self) -> None:
        from xlsxwriter import Workbook
        from xlsxwriter.exceptions import FileCreateError

        with TemporaryDirectory(prefix=".xlsx-", dir=scratch_folder(self.file)) as scratch:
            options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
            book = Workbook(self.file, options)
            self._fill(book)
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None

    def _fill(self, book: Any) -> None:
        columns = list(self.rows.columns)
        table = _Sheets(book, _ROWS, columns[:MOST_COLUMNS])
        table.add_sheet()
        overflow = _Sheets(book, _OVERFLOW, ("sheet", "row", "column", "text"))
        moved = 0
        for row in self.rows.drain():
            cells, rests = [], []
            for number, name in enumerate(columns):
                cell = _value(row.get(name))
                rest: Sequence[str | float | None] = ()
                if number >= MOST_COLUMNS:
                    rest = list(_pieces(cell)) if isinstance(cell, str) else [cell]
                elif isinstance(cell, str) and _units(cell) > LONGEST_CELL:
                    cell, *rest = _pieces(cell)
                    cell += _CONTINUED
                cells.append(cell)
                rests += [(name, piece) for piece in rest if piece is not None]
            sheet, number = table.append(cells[:MOST_COLUMNS])
            for name, piece in rests:
                overflow.append((sheet, number, name, piece))
            moved += len({name for name, _ in rests})
        if table.count > 1:
            self.notes.append(
                f"A sheet holds {MOST_ROWS:,} rows, so these are on {table.count} sheets."
            )
        if moved:
            self.notes.append(
                f"{counted(moved, 'cell')} did not fit in Excel's {LONGEST_CELL:,} characters or"
                f" {MOST_COLUMNS:,} columns. The rest of each is on the sheet {_OVERFLOW}."
            )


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

    def append(self, cells: Sequence[str | float | None]) -> tuple[str, int]:
        """Returns the sheet's name and the row's number, as Excel shows them."""
        if self._filled == MOST_ROWS:
            self.add_sheet()
        for column, cell in enumerate(cells):
            # The plain `write` would take some texts for formulas or links.
            if isinstance(cell, str):
                self._sheet.write_string(self._filled, column, cell)
            elif cell is not None:
                self._sheet.write(self._filled, column, cell)
        self._filled += 1
        return self._sheet.name, self._filled


def _value(value: Any) -> str | float | None:
    if value is None or (isinstance(value, int | float) and abs(value) < _LARGEST_EXACT):
        return value
    return cell_text(value, "\n") or None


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
