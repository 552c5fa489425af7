"""A file of seed URLs: one per line, or one column of a table that a spreadsheet saved.

Messages name a line and never quote it, since a URL may hold a password.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

from crawlproj.errors import InputError

_SAMPLE_LINES = 1000
_LONGEST_LINE = 1 << 20
_DELIMITERS = "\t;,|"

_HOST_CHARACTER = r"""[^\s/?#@:,;|"<>()\[\]\\]"""
_PORT = r"(?::\d{1,5})?"
_URL = re.compile(
    rf"(?:https?://(?:[^\s/?#]*@)?(?:{_HOST_CHARACTER}++|\[[0-9a-f:.]+\]){_PORT}"
    # Without a scheme it takes more to tell a host from a word, a number or an email address.
    rf"|(?://)?(?:[^\s/?#@:,;|]+:[^\s/?#@]*@)?(?:(?:(?:[\w-]++\.)+[^\W\d_][\w-]++\.?|localhost"
    rf"|\d{{1,3}}(?:\.\d{{1,3}}){{3}}|\[[0-9a-f:.]+\]){_PORT}|[^\W\d][\w-]*+:\d{{2,5}}))"
    r"(?:[/?#][^\t\r\n]*)?",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_MEANT_AS_URL = re.compile(r"[^\s,;|]*(?::/|//)|https?\b|www\.", re.IGNORECASE)
_SPACE = re.compile(r"\s")
_TRAILING_COMMENT = re.compile(r"(?<!\s)\s++#.*")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff\x1a"

# Column titles, from the surest sign of the URL column to the weakest.
_TITLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^((seed|start|page)[ _-]?)?ur[li]s?$|^seeds?$",
        r"^(links?|address(es)?|web ?sites?|sites?|domains?|pages?|homepage|href|loc)$",
        r"(\b|_)(urls?|links?)(\b|_)",
    )
]

_Row = tuple[int, list[str]]  # Its first line's number, and its cells; none for a comment.


@dataclass(frozen=True)
class _Layout:
    delimiter: str = ""  # Empty for one URL per line.
    column: int = 0
    header: tuple[str, ...] = ()
    header_line: int = 0


class SeedFile:
    """Streams the URLs as typed. A bad row raises InputError when the iteration reaches it."""

    def __init__(self, path: Path, layout: _Layout) -> None:
        self.path = path
        self.passed_over = 0
        """Blank lines, comments, titles and rows with an empty URL cell, in the last iteration."""
        self._layout = layout

    def __iter__(self) -> Iterator[str]:
        layout = self._layout
        self.passed_over = 0
        started = False
        for number, cells in _rows(self.path, _lines(self.path), layout.delimiter):
            cell = cells[layout.column] if layout.column < len(cells) else ""
            if number <= layout.header_line or not cells:
                self.passed_over += 1
            elif _URL.fullmatch(cell):
                self._check(number, cell, cells)
                started = True
                yield cell
            elif self._holds_no_seed(cell, cells, started):
                self.passed_over += 1
            else:
                raise _refusal(self.path, number, self._why_not_a_url(cell))
        if not started:
            raise InputError(f"{self.path}: there is no URL in it")

    def _check(self, number: int, url: str, cells: list[str]) -> None:
        layout = self._layout
        if not url.isprintable() and _NOT_TEXT.search(url):
            raise _refusal(self.path, number, self._why_not_a_url(url))
        if " " in url and (not layout.delimiter or re.search(r" https?://", url)):
            cause = "a space inside the URL; give one URL per line, and write a space as %20"
            raise _refusal(self.path, number, cause)
        if layout.header and any(cells[len(layout.header) :]):
            cause = f"more cells than the header has; quote a cell that holds {layout.delimiter!r}"
            raise _refusal(self.path, number, cause)

    def _holds_no_seed(self, cell: str, cells: list[str], started: bool) -> bool:
        if not cell:
            # A URL further along is another column's, unless the row is out of step.
            in_step = len(cells) == len(self._layout.header)
            return in_step or not any(map(_SCHEME.match, cells))
        if started or self._layout.header:
            return tuple(cells) == self._layout.header
        return not _MEANT_AS_URL.match(cell) and "\0" not in cell

    def _why_not_a_url(self, cell: str) -> str:
        if _NOT_TEXT.search(cell):
            return "this is not UTF-8 text; save the file as UTF-8 text or as CSV UTF-8"
        what = f"column {self._layout.column + 1}" if self._layout.delimiter else "this"
        return f"{what} is not an http or https URL; correct the line or start it with #"


def read_seed_file(path: Path) -> SeedFile:
    """Work out the file's layout from its first lines. Raises InputError if they are unusable."""
    with closing(_lines(path)) as lines:
        body = dropwhile(lambda line: line[1].isspace() or _is_comment(line[1]), lines)
        sample = list(islice(body, _SAMPLE_LINES))
    seeds = SeedFile(path, _find_layout(path, sample))
    next(iter(seeds))  # Refuses a file with no URL now, not when it is first used.
    seeds.passed_over = 0
    return seeds


def _refusal(path: Path, number: int, cause: str) -> InputError:
    return InputError(f"{path}, line {number}: {cause}")


def _lines(path: Path) -> Generator[tuple[int, str]]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a regular file")
        # Bytes that are not UTF-8 matter only in a URL, and are refused there.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise _refusal(path, number, "the line is too long; give one URL per line")
                yield number, line
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _is_comment(line: str) -> bool:
    # "#,URL" is a header whose first column numbers the rows.
    is_header = line.startswith(("#,", "#;", "#\t"))
    return line.lstrip(_INVISIBLE).startswith(("#", "```")) and not is_header


def _rows(path: Path, numbered: Iterable[tuple[int, str]], delimiter: str) -> Iterator[_Row]:
    lines = iter(numbered)
    for number, line in lines:
        text = line.strip(_INVISIBLE)
        if not text or (text[0] in "#`" and (not delimiter or _is_comment(line))):
            yield number, []
        elif not delimiter:
            if "#" in text:
                text = _TRAILING_COMMENT.sub("", text)
            if text[0] == text[-1] == '"':
                text = text[1:-1].replace('""', '"').strip(_INVISIBLE)
            yield number, [text]
        else:
            if '"' in line:
                # A quoted cell may go on over the next lines.
                rest = chain([line], (following for _, following in lines))
                cells = _quoted_row(path, number, rest, delimiter)
            else:
                cells = line.split(delimiter)
            yield number, [cell.strip(_INVISIBLE) for cell in cells]


def _quoted_row(path: Path, number: int, lines: Iterator[str], delimiter: str) -> list[str]:
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    try:
        return next(csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise _refusal(path, number, "a quoted cell is not closed where it ends") from None


@dataclass
class _Table:
    """The sample as one delimiter splits it."""

    delimiter: str
    header: list[str]
    header_line: int
    rows: list[_Row]  # Only those with a URL.

    @property
    def is_titled(self) -> bool:
        return len(self.header) > 1 and any(map(_is_url_title, self.header))

    @property
    def evenness(self) -> int:
        """How many rows have the most common number of cells, if that is two or more."""
        widths = Counter(len(cells) for _, cells in self.rows if len(cells) > 1)
        return max(widths.values(), default=0)


def _is_url_title(cell: str) -> bool:
    return any(title.search(cell) for title in _TITLES)


def _split(path: Path, sample: list[tuple[int, str]], delimiter: str) -> _Table:
    rows: list[_Row] = []
    with suppress(InputError):  # The wrong delimiter, or the sample ends inside a cell.
        for row in _rows(path, sample, delimiter):
            rows.append(row)
    table = _Table(delimiter, [], 0, [])
    for number, cells in rows:
        if any(map(_URL.fullmatch, cells)):
            table.rows.append((number, cells))
        elif not table.rows and _may_be_header(cells, table.header):
            table.header, table.header_line = cells, number
    # A title that does not span the rows is no header.
    if table.rows and len(table.header) < _filled_width(table.rows[0][1]) and not table.is_titled:
        table.header, table.header_line = [], 0
    return table


def _may_be_header(cells: list[str], earlier: list[str]) -> bool:
    if not any(cells) or any(map(_MEANT_AS_URL.match, cells)):
        return False
    # The last line of titles is the header, unless one above it names the URL column.
    return not any(title.search(cell) for title in _TITLES[:2] for cell in earlier)


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _find_layout(path: Path, sample: list[tuple[int, str]]) -> _Layout:
    whole = {number: cells[0] for number, cells in _rows(path, sample, "") if cells}
    tables = [_split(path, sample, delimiter) for delimiter in _DELIMITERS]
    plausible = [table for table in tables if _is_table(path, table, whole)]
    if plausible:
        table = max(plausible, key=lambda table: (table.is_titled, table.evenness))
        column = _url_column(path, table)
        return _Layout(table.delimiter, column, tuple(table.header), table.header_line)
    first = next(iter(whole.values()), "")
    if path.suffix.lower() == ".csv" and not _TITLES[0].search(first):
        for number, line in sample:
            if "," in line and '"' not in line and _URL.fullmatch(whole.get(number, "")):
                cause = "the comma may end the URL or be part of it; add a header row or quotes"
                raise _refusal(path, number, cause)
    return _Layout()


def _is_table(path: Path, table: _Table, whole: dict[int, str]) -> bool:
    """Commas and semicolons occur in URLs too, so it takes more than their presence."""
    split = [number for number, cells in table.rows if len(cells) > 1]
    if not split:
        return False
    if len(table.header) > 1 and len(table.header) == len(table.rows[0][1]):
        return table.is_titled or table.evenness == len(table.rows)
    lines = (whole.get(number, "") for number in split)
    not_urls = sum(not _URL.fullmatch(line) or bool(_SPACE.search(line)) for line in lines)
    if 2 * not_urls > len(table.rows):
        return True
    if table.evenness < len(table.rows):
        return table.is_titled and 2 * len(split) > len(table.rows)
    single_column = any(map(_TITLES[0].search, whole.values()))
    return not_urls > 0 or table.is_titled or (path.suffix.lower() == ".csv" and not single_column)


def _url_column(path: Path, table: _Table) -> int:
    def columns_with(pattern: re.Pattern[str]) -> set[int]:
        return {
            index
            for _, cells in table.rows
            for index, cell in enumerate(cells)
            if _URL.fullmatch(cell) and pattern.match(cell)
        }

    def titled(title: re.Pattern[str]) -> set[int]:
        return {index for index, cell in enumerate(table.header) if title.search(cell)}

    candidates = columns_with(_URL)
    # File names and "Node.js" look like hosts, so a scheme counts for more than a vague title.
    for sign in (titled(_TITLES[0]), columns_with(_SCHEME), *map(titled, _TITLES[1:])):
        candidates = candidates & sign or candidates
    if len(candidates) > 1:
        columns = " and ".join(str(index + 1) for index in sorted(candidates))
        cause = f'columns {columns} hold URLs; put the title "url" above the one to crawl'
        raise _refusal(path, table.header_line or table.rows[0][0], cause)
    return candidates.pop()
