"""CSV that opens rightly in a spreadsheet, and in which nothing runs as a formula."""

import re
from collections.abc import Iterable
from typing import IO, Any

from scrapy.exporters import CsvItemExporter

from crawlproj.exporters.rows import HeldRows, cell_text, column_names

_SIGN = r"[=+\-@＝＋－＠]"
_FORMULA = re.compile(rf"\s*{_SIGN}|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(?:[.,]\d+)*%?")


class SpreadsheetExporter(CsvItemExporter):
    """Scrapy's CSV exporter, with formulas defused and a column for every key of any item."""

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        # Without the mark, Excel reads UTF-8 as the system's legacy encoding.
        is_whole_file = file.seekable() and options.get("include_headers_line", True)
        if options.get("encoding") in (None, "utf-8") and is_whole_file:
            options["encoding"] = "utf-8-sig"
        self._joiner = options.get("join_multivalued", "\n")
        super().__init__(file, **options)  # type: ignore[arg-type]
        # A spreadsheet that splits at another separator does not see our quotes, so for it a new
        # cell begins after each such separator and after each line break.
        others = ",;\t".replace(self.csv_writer.dialect.delimiter, "")
        self._inner_formula = re.compile(rf'[{others}\r\n](?=(?:"|[^\S\t\r\n])*+{_SIGN})')
        self._file = file
        self._held_back: HeldRows | None = None

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        value = super(CsvItemExporter, self).serialize_field(field, name, value)
        return value if isinstance(value, int | float | None) else cell_text(value, self._joiner)

    def start_exporting(self) -> None:
        if fields := self.fields_to_export:
            self._write_header(column_names(fields))
        else:
            self._held_back = HeldRows(self._file)

    def export_item(self, item: Any) -> None:
        fields = self.get_serialized_fields(item, default_value="", include_empty=True)
        cells = [(name, self._defused(value)) for name, value in fields]
        if self._held_back:
            self._held_back.add(dict(cells))
        else:
            self.csv_writer.writerow(cell for _, cell in cells)

    def finish_exporting(self) -> None:
        if self._held_back:
            self._write_header(columns := self._held_back.columns)
            self.csv_writer.writerows(map(row.get, columns) for row in self._held_back.drain())
        super().finish_exporting()

    def _write_header(self, names: Iterable[str]) -> None:
        if names and self.include_headers_line:
            self.csv_writer.writerow(map(self._defused, names))

    def _defused(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        mark = "'" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else ""
        return mark + self._inner_formula.sub(r"\g<0>'", text)
