"""CSV that opens rightly in a spreadsheet, and in which nothing runs as a formula."""

import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import orjson
from scrapy.exporters import CsvItemExporter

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
        self._columns: dict[str, None] = {}
        self._held_back: IO[bytes] | None = None
        self._rows = 0
        # The system's temporary folder may be far smaller than the disk that takes the feed.
        path = Path(str(getattr(file, "name", "")))
        self._folder = path.parent if path.is_file(follow_symlinks=False) else None

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        value = super(CsvItemExporter, self).serialize_field(field, name, value)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
            return self._joiner.join(value)
        if isinstance(value, list | tuple | dict):
            return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
        return value

    def start_exporting(self) -> None:
        if fields := self.fields_to_export:
            self._write_header(fields.values() if isinstance(fields, Mapping) else fields)
        else:
            # The header needs the keys of all the items, so the rows wait in a file.
            self._held_back = TemporaryFile(dir=self._folder)  # noqa: SIM115

    def export_item(self, item: Any) -> None:
        fields = self.get_serialized_fields(item, default_value="", include_empty=True)
        cells = [(name, self._defused(value)) for name, value in fields]
        if self._held_back:
            row = dict(cells)
            self._columns |= dict.fromkeys(row)
            self._rows += 1
            pickle.dump(row, self._held_back)
        else:
            self.csv_writer.writerow(cell for _, cell in cells)

    def finish_exporting(self) -> None:
        if self._held_back:
            with self._held_back as rows:
                rows.seek(0)
                self._write_header(self._columns)
                for _ in range(self._rows):
                    self.csv_writer.writerow(map(pickle.load(rows).get, self._columns))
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
