"""A job folder for Python programs: its records, items and skipped URLs."""

from collections.abc import Iterator
from os import PathLike, fspath
from typing import Any, NamedTuple, cast

import orjson

from crawlproj.config.seeds import parse_seed
from crawlproj.items import Record
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.reports.jobs import opened, state_of
from crawlproj.store import queries
from crawlproj.store.files import ITEMS
from crawlproj.urls import fingerprint


class Skipped(NamedTuple):
    """A URL that was not fetched."""

    url: str
    reason: Skip
    explanation: str


class Job:
    """Each call reads the job as of its last commit, so it is safe while the crawl runs."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        """Raises InputError if it is no job folder."""
        self._folder = fspath(folder)
        with opened(self._folder):
            pass

    @property
    def state(self) -> str:
        """running, finished, limit, unreached or stopped."""
        with opened(self._folder) as reader:
            return state_of(reader)

    @property
    def counts(self) -> dict[str, int]:
        """Of pages, redirects, failed, queued and items."""
        with opened(self._folder) as reader:
            counts = {name: reader.job[name] for name in ("pages", "redirects", "failed", "items")}
            return counts | {"queued": reader.job["queued"] + reader.job["claimed"]}

    def records(self) -> Iterator[Record]:
        with opened(self._folder, records_only=True) as reader:
            yield from cast("Iterator[Record]", reader.records())

    def items(self) -> Iterator[dict[str, Any]]:
        with opened(self._folder, records_only=True) as reader:
            yield from map(orjson.loads, reader.lines(ITEMS))

    def record(self, url: str) -> Record | None:
        """The URL's record under any of its spellings, if it has one."""
        with opened(self._folder) as reader:
            visit = reader.visit(fingerprint(parse_seed(url, "url").url))
            return cast("Record", visit.record) if visit else None

    def skipped(self) -> Iterator[Skipped]:
        with opened(self._folder) as reader:
            for url, reason in queries.skipped(reader.db, reader.job):
                yield Skipped(url, Skip(reason), SKIPS[reason][1])
