"""Reads a job folder, also while its crawl runs, and changes nothing in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from crawlproj.errors import InputError
from crawlproj.model import Skip
from crawlproj.store.files import PAGES, Files, committed_lines
from crawlproj.store.folder import JobFolder
from crawlproj.store.schema import DONE, load_job
from crawlproj.store.urls import halves


@dataclass(slots=True)
class StoredVisit:
    record: dict[str, Any]
    notes: dict[str, Any]


class JobReader:
    """`job` and the records are those of the moment when it was opened."""

    def __init__(self, path: Path, *, store: str | None = None) -> None:
        self.folder = JobFolder.existing(path)
        self.db = self.folder.connect_first(store, read_only=True)
        with self.db.reading():
            if not self.db.has_tables():
                raise InputError(f"{path} holds no crawl yet")
            self._catch_up()
        try:
            self._pages = (path / PAGES).open("rb", buffering=0)
        except OSError as error:
            raise InputError(f"cannot read {path / PAGES}: {error.strerror}") from None

    def _catch_up(self) -> None:
        self.job = load_job(self.db)
        Files(self.folder.path, self.db).copy_records()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Inside, `job`, the records and every query show one and the same commit."""
        with self.db.reading():
            self._catch_up()
            path, crawl = self.folder.path, self.folder.label.crawl
            if self.db.holds_records and crawl and crawl != self.job.id:
                raise InputError(f"the store of {path} now holds another crawl")
            if (path / PAGES).stat().st_size < self.job.lengths.get(PAGES, 0):
                raise InputError(f"{path / PAGES} is shorter than the crawl left it")
            yield

    def lines(self, name: str = PAGES) -> Iterator[bytes]:
        return committed_lines(self.folder.path / name, self.job.lengths.get(name, 0))

    def records(self) -> Iterator[dict[str, Any]]:
        return map(orjson.loads, self.lines())

    def record_at(self, start: int, length: int) -> dict[str, Any]:
        self._pages.seek(start)
        record: dict[str, Any] = orjson.loads(self._pages.read(length))
        return record

    def visit(self, fingerprint: bytes) -> StoredVisit | None:
        for start, length, notes in self.db.run(
            "SELECT start, length, notes FROM urls u JOIN visits v ON v.id = u.id"
            f" WHERE key = ? AND tail = ? AND state = {DONE} AND start < ?",
            *halves(fingerprint),
            self.job.lengths.get(PAGES, 0),
        ):
            return StoredVisit(self.record_at(start, length), orjson.loads(notes or "{}"))
        return None

    def traps(self) -> list[tuple[str, int]]:
        """The patterns that were cut, with the number of URLs left, most first."""
        return self.db.run(
            f"SELECT pattern, count(*) FROM urls WHERE pattern IS NOT NULL AND state <> {DONE}"
            f" AND reason = '{Skip.TRAP}' GROUP BY pattern ORDER BY count(*) DESC, pattern"
        )

    def close(self) -> None:
        self._pages.close()
        self.db.close()
