"""CSV that opens rightly in a spreadsheet, and in which nothing runs as a formula."""

import csv
import re
from codecs import BOM_UTF8, getwriter
from collections.abc import Iterable
from typing import IO, Any

from crawlproj.exporters.rows import Row, cell_text

_SIGN = r"[=+\-@＝＋－＠]"
_FORMULA = re.compile(rf"\s*{_SIGN}|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(?:[.,]\d+)*%?")


class Cells:
    """Turns values into the cells of a file with that delimiter."""

    def __init__(self, delimiter: str = ",") -> None:
        # A spreadsheet that splits at another separator does not see our quotes, so for it a new
        # cell begins after each such separator and after each line break.
        others = ",;\t".replace(delimiter, "")
        self._inner_formula = re.compile(rf'[{others}\r\n](?=(?:"|[^\S\t\r\n])*+{_SIGN})')

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = value if type(value) is str else cell_text(value, "\n")
        mark = "'" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else ""
        return mark + self._inner_formula.sub(r"\g<0>'", text)


def write_csv(file: IO[bytes], columns: list[str], rows: Iterable[Row]) -> list[str]:
    # Without the mark, Excel reads UTF-8 as the system's legacy encoding.
    file.write(BOM_UTF8)
    writer, cell = csv.writer(getwriter("utf-8")(file)), Cells().of
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, map(row.get, columns)) for row in rows)
    return []
