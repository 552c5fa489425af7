"""A file of seed URLs: one per line, or one column of a table that a spreadsheet saved.

Messages name a line and never quote it, since a URL may hold a password.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from crawlproj.errors import InputError

_LIST = "\x1f"  # A delimiter that no file holds, so that each line is one cell.
_URL = re.compile(
    r"""(?:https?://(?:[^\s/?#]*@)?(?:[^\s/?#@:,;|"<>()\[\]\\]++|\[[0-9a-f:.]+\])(?::\d{1,5})?"""
    # Without a scheme it takes more to tell a host from a word, a number or an email address.
    r"|(?://)?(?:[^\s/?#@:,;|]+:[^\s/?#@]*@)?(?:(?:(?:[\w-]++\.)+[^\W\d_][\w-]++\.?|localhost"
    r"|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\])(?::\d{1,5})?|[^\W\d][\w-]*+:\d{2,5}))"
    r"(?:[/?#](?:(?! https?://)[^\0\t\r\n\udc80-\udcff])*+)?",
    re.IGNORECASE,
)
_MEANT_AS_URL = re.compile(r"(?i)[^\s,;|]*(?::/|//|\0)|https?\b|www\.")
_URL_TITLE = re.compile(r"(?i)(?:(?:seed|start|page)[ _-]?)?ur[li]s?$|seeds?$")
_VAGUE_TITLE = re.compile(r"(?i)(?:.*[ _])?(?:url|link|address|(?:web)?site|domain|page)(?:e?s)?\b")
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff\x1a"

type _Row = tuple[int, list[str]]  # Its first line's number, and its cells.


class SeedFile:
    """Streams the URLs as typed. A bad row raises InputError when the iteration reaches it."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():  # A pipe could not be read a second time.
            raise InputError(f"{path}: not a regular file")
        self._path, self._is_csv = path, path.suffix.lower() == ".csv"
        self.passed_over = 0
        """Blank lines, comments, titles and rows with an empty URL cell, in the last iteration."""
        samples = {delimiter: self._sample(delimiter) for delimiter in (_LIST, *"\t;,|")}
        self._delimiter = max(samples, key=lambda delimiter: self._fit(*samples[delimiter]))
        self._header, rows = samples[self._delimiter]
        self._column = self._url_column(rows) if rows else 0
        if self._is_csv and self._delimiter == _LIST and not self._header:
            for number in (number for number, cells in samples[","][1] if cells[1:]):
                raise self._refusal(number, "the comma may end the URL; add a header or quotes")

    def __iter__(self) -> Iterator[str]:
        self.passed_over, found, past_titles = 0, False, False
        for number, cells in self._rows(self._delimiter):
            cell = cells[self._column] if self._column < len(cells) else ""
            if self._delimiter == _LIST and " " in cell and _URL.fullmatch(cell.split()[0]):
                raise self._refusal(number, "a space in the URL; write %20, or start a new line")
            if _URL.fullmatch(cell):
                if self._header and any(cells[len(self._header) :]):
                    raise self._refusal(number, "more cells than the header has; quote the URL")
                found = past_titles = True
                yield cell
            elif self._holds_no_seed(cell, cells, past_titles):
                self.passed_over += 1
                past_titles |= bool(cells) and cells == self._header
            elif re.search("[\0\udc80-\udcff]", cell):
                raise self._refusal(number, "this is not UTF-8 text; save the file as UTF-8")
            else:
                what = "this" if self._delimiter == _LIST else f"column {self._column + 1}"
                cause = f"{what} is not an http or https URL; correct the line or start it with #"
                raise self._refusal(number, cause)
        if not found:
            raise InputError(f"{self._path}: there is no URL in it")

    def _rows(self, delimiter: str) -> Iterator[_Row]:
        number = 1
        try:
            # Bytes that are not UTF-8 matter only in a URL, and are refused there.
            with self._path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                lines = (line.rstrip(" \n") + "\n" for line in file)
                reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
                for row in reader:
                    cells = [cell.strip(_INVISIBLE) for cell in row]
                    if cells and delimiter == _LIST:
                        cells = [re.split(r"\s#", cells[0])[0].rstrip()]
                    # "#,URL" is a header whose first column numbers the rows.
                    is_comment = cells and re.match("#.|```" if cells[1:] else "#|```", cells[0])
                    yield number, [] if is_comment else cells
                    number = reader.line_num + 1
        except OSError as error:
            raise InputError(f"{self._path}: cannot be read: {error.strerror}") from None
        except csv.Error:
            raise self._refusal(number, "a quoted cell is open, or a cell is too long") from None

    def _sample(self, delimiter: str) -> tuple[list[str], list[_Row]]:
        """The header, if there is one, and the first rows with a URL."""
        header: list[str] = []
        rows: list[_Row] = []
        with suppress(InputError):  # The delimiter is wrong, or the iteration will say what is.
            for number, cells in islice(
                (row for row in self._rows(delimiter) if any(row[1])), 1000
            ):
                if any(map(_URL.fullmatch, cells)):
                    rows.append((number, cells))
                elif not (rows or any(map(_URL_TITLE.match, header)) or _has_url(cells)):
                    header = cells
        spans_rows = rows and len(header) == len(rows[0][1])
        return header if spans_rows or any(map(_URL_TITLE.match, header)) else [], rows

    def _fit(self, header: list[str], rows: list[_Row]) -> tuple[int, ...]:
        """How well a delimiter fits. Commas occur in URLs too, so in a tie the file is a list."""
        widths = {len(cells) for _, cells in rows}
        is_titled = any(map(_URL_TITLE.match, header)) and (len(header) > 1) == (widths != {1})
        if widths == {1}:
            return sum(" " not in cells[0] for _, cells in rows), is_titled, False, False
        is_table = is_titled or 1 not in widths
        return is_table * len(rows), is_titled, len(header) > 1, self._is_csv and len(widths) == 1

    def _url_column(self, rows: list[_Row]) -> int:
        urls = [
            (n, cell) for _, cells in rows for n, cell in enumerate(cells) if _URL.fullmatch(cell)
        ]
        columns, titles = {n for n, _ in urls}, list(enumerate(self._header))
        # File names and "Node.js" look like hosts, so a scheme counts for more than a vague title.
        for sign, cells in ((_URL_TITLE, titles), (_MEANT_AS_URL, urls), (_VAGUE_TITLE, titles)):
            columns = columns & {n for n, cell in cells if sign.match(cell)} or columns
        if len(columns) > 1:
            names = " and ".join(str(n + 1) for n in sorted(columns))
            cause = f'columns {names} hold URLs; put the title "url" above the one to crawl'
            raise self._refusal(rows[0][0], cause)
        return columns.pop()

    def _holds_no_seed(self, cell: str, cells: list[str], past_titles: bool) -> bool:
        if not cell:
            # A URL further along is another column's, unless the row is out of step.
            return len(cells) == len(self._header) or not _has_url(cells)
        return cells == self._header or not (past_titles or _MEANT_AS_URL.match(cell))

    def _refusal(self, number: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {number}: {cause}")


def _has_url(cells: list[str]) -> bool:
    return any(map(_MEANT_AS_URL.match, cells))
