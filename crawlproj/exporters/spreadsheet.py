"""The feed format `csv`."""

from collections.abc import Iterable
from contextlib import closing
from typing import IO, Any

from scrapy.exporters import CsvItemExporter

from crawlproj.exporters.csv_file import Cells
from crawlproj.exporters.rows import HeldRows, cell_text, column_names


class SpreadsheetExporter(CsvItemExporter):
    """Scrapy's CSV exporter, with formulas defused and a column for every key of any item."""

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        # Without the mark, Excel reads UTF-8 as the system's legacy encoding.
        is_whole_file = file.seekable() and options.get("include_headers_line", True)
        if options.get("encoding") in (None, "utf-8") and is_whole_file:
            options["encoding"] = "utf-8-sig"
        self._joiner = options.get("join_multivalued", "\n")
        super().__init__(file, **options)  # type: ignore[arg-type]
        self._cell = Cells(self.csv_writer.dialect.delimiter).of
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
        cells = [(name, self._cell(value)) for name, value in fields]
        if self._held_back:
            self._held_back.add(dict(cells))
        else:
            self.csv_writer.writerow(cell for _, cell in cells)

    def finish_exporting(self) -> None:
        if self._held_back:
            with closing(self._held_back) as rows:
                self._write_header(rows.columns)
                self.csv_writer.writerows(map(row.get, rows.columns) for row in rows)
        super().finish_exporting()

    def _write_header(self, names: Iterable[str]) -> None:
        if names and self.include_headers_line:
            self.csv_writer.writerow(map(self._cell, names))
