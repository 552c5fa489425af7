"""A spider's items: their JSON lines, and beside them what JSON loses of some."""

from collections.abc import Iterable, Iterator

from crawlproj.items import TypedLine
from crawlproj.store.database import Database
from crawlproj.store.files import ITEMS, Files
from crawlproj.store.log import after_bytes
from crawlproj.store.urls import Urls

_AT_ONCE = 1000


def write_items(urls: Urls, files: Files, lines: list[bytes]) -> None:
    finish, typed = urls.job.lengths.get(ITEMS, 0), []
    place = after_bytes(ITEMS, finish)
    for line in lines:
        finish += len(line)
        if isinstance(line, TypedLine):
            typed.append((finish, line.typed))
    urls.log.append("typed_items", "finish int, item text", typed, finish=place)
    files.append_lines(urls.job, urls.log, ITEMS, lines)
    urls.job.count("items", len(lines))


def with_typed_forms(db: Database, lines: Iterable[bytes]) -> Iterator[tuple[bytes, str | None]]:
    """Each line of items.jsonl, and its typed form if it has one."""
    query = "SELECT finish, item FROM typed_items WHERE finish >= ? ORDER BY finish LIMIT ?"
    typed: dict[int, str] = {}
    finish, has_more = 0, True
    for line in lines:
        finish += len(line)
        if has_more and not typed:
            typed = dict(db.run(query, finish, _AT_ONCE))
            has_more = len(typed) == _AT_ONCE
        yield line, typed.pop(finish, None)
