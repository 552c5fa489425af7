"""CSV that opens rightly in a spreadsheet, and in which nothing runs as a formula."""

import re
from typing import IO, Any

import orjson
from scrapy.exporters import CsvItemExporter

LONGEST_CELL = 32_767
"""UTF-16 units. Excel breaks a longer cell over several rows."""

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(?:[.,]\d+)*%?")


class SpreadsheetExporter(CsvItemExporter):
    def __init__(self, file: IO[bytes], **options: Any) -> None:
        # Without the mark, Excel reads UTF-8 as the system's legacy encoding.
        if options.get("encoding") in (None, "utf-8") and file.seekable():
            options["encoding"] = "utf-8-sig"
        super().__init__(file, **options)  # type: ignore[arg-type]
        self.cells_cut = 0

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            value = "\n".join(value)
        elif isinstance(value, list | dict):
            value = orjson.dumps(value).decode()
        if not isinstance(value, str):
            return value
        if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
            value = f"'{value}"
        if (
            len(value) > LONGEST_CELL // 2
            and len(units := value.encode("utf-16-le")) > 2 * LONGEST_CELL
        ):
            self.cells_cut += 1
            value = units[: 2 * LONGEST_CELL - 2].decode("utf-16-le", "ignore") + "…"
        return value
