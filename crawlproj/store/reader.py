"""Reads a job folder, also while its crawl runs, and changes nothing in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import orjson

from crawlproj.errors import InputError
from crawlproj.model import Skip
from crawlproj.store import queries
from crawlproj.store.files import ITEMS, PAGES, Files, committed_lines
from crawlproj.store.folder import JobFolder
from crawlproj.store.job_row import load_job
from crawlproj.store.schema import DONE
from crawlproj.store.urls import halves


@dataclass(slots=True)
class StoredVisit:
    """A URL's record, and the notes that were kept beside it."""

    record: dict[str, Any]
    notes: dict[str, Any]


class JobReader:
    """`job` and the records are those of the moment when it was opened."""

    def __init__(self, path: Path, *, store: str | None = None) -> None:
        self.folder = JobFolder.existing(path)
        self.db = self.folder.connect_first(store, read_only=True)
        self._open: dict[str, IO[bytes] | OSError] = {}
        self._edition = 0
        if not self.db.has_tables():
            raise InputError(f"{path} holds no crawl yet")
        with self._at_latest_commit():
            self._file(PAGES)

    @contextmanager
    def _at_latest_commit(self) -> Iterator[None]:
        """A retry replaces the files, so they are held open from before the transaction began."""
        files = Files(self.folder.path, self.db)
        while True:
            with self.db.reading():
                self.job = load_job(self.db)
                files.copy_records()
                if self.job.edition != self._edition:
                    self._close_files()
                    self._edition = self.job.edition
                unopened = {PAGES, *self.job.lengths.keys() & {ITEMS}} - self._open.keys()
                if not unopened:
                    yield
                    return
            for name in unopened:
                try:
                    self._open[name] = files.open_to_read(self.job, name)
                except OSError as error:
                    self._open[name] = error

    def _file(self, name: str) -> IO[bytes]:
        if isinstance(file := self._open[name], OSError):
            raise InputError(f"cannot read {self.folder.path / name}: {file.strerror}")
        return file

    def _close_files(self) -> None:
        while self._open:
            if not isinstance(file := self._open.popitem()[1], OSError):
                file.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Inside, `job`, the records and every query show one and the same commit."""
        with self._at_latest_commit():
            path, crawl = self.folder.path, self.folder.label.crawl
            if self.db.holds_records and crawl and crawl != self.job.id:
                raise InputError(f"the store of {path} now holds another crawl")
            if os.fstat(self._file(PAGES).fileno()).st_size < self.job.lengths.get(PAGES, 0):
                raise InputError(f"{path / PAGES} is shorter than the crawl left it")
            yield

    def lines(self, name: str = PAGES, start: int = 0) -> Iterator[bytes]:
        length = self.job.lengths.get(name, 0)
        return committed_lines(self._file(name), length, start) if length > start else iter(())

    def records(self) -> Iterator[dict[str, Any]]:
        return map(orjson.loads, self.lines())

    def record_at(self, start: int, length: int) -> dict[str, Any]:
        record: dict[str, Any] = orjson.loads(os.pread(self._file(PAGES).fileno(), length, start))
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

    def notes(self, key: str) -> Iterator[tuple[int, Any]]:
        """What the visits have noted under `key`, each with the visit's place in their order."""
        for number, (notes, _, _) in enumerate(queries.packed_links(self.db, self.job)):
            if notes and (value := orjson.loads(notes).get(key)) is not None:
                yield number, value

    def robots(self, origin: str) -> bytes:
        """The site's robots.txt, which is empty if it has none."""
        rows = self.db.run("SELECT body FROM robots WHERE origin = ?", origin)
        return bytes(rows[0][0]) if rows else b""

    def traps(self) -> list[tuple[str, int]]:
        """The patterns that were cut, with the number of URLs left, most first."""
        return self.db.run(
            f"SELECT pattern, count(*) FROM urls WHERE pattern IS NOT NULL AND state <> {DONE}"
            f" AND reason = '{Skip.TRAP}' GROUP BY pattern ORDER BY count(*) DESC, pattern"
        )

    def close(self) -> None:
        self._close_files()
        self.db.close()
