"""An item exporter for a format that needs all the rows before it can write the first."""

from contextlib import closing
from typing import IO, Any, ClassVar

from scrapy.exporters import BaseItemExporter

from crawlproj.exporters.rows import HeldRows, WriteTable, column_names


class TableExporter(BaseItemExporter):
    """Writes its file at the end, with a column for every key of any item."""

    write_table: ClassVar[WriteTable]

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(**options)
        self.file = file
        self.notes: list[str] = []
        """Sentences on what the format could not hold as it was."""

    def start_exporting(self) -> None:
        self._rows = HeldRows(self.file, column_names(self.fields_to_export))

    def export_item(self, item: Any) -> None:
        self._rows.add(dict(self.get_serialized_fields(item, include_empty=True)))

    def finish_exporting(self) -> None:
        with closing(self._rows) as rows:
            self.notes = type(self).write_table(self.file, list(rows.columns), rows)
