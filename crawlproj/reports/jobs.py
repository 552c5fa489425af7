"""Opens a job for a command, and says what state it is in."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError
from crawlproj.store import queries
from crawlproj.store.clock import job_time
from crawlproj.store.database import StoreUnavailable
from crawlproj.store.files import PAGES
from crawlproj.store.folder import AT_LIMIT, FINISHED, UNREACHED
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.store.reader import JobReader

Record = dict[str, Any]

STATES = {
    "running": "still running",
    FINISHED: "finished",
    AT_LIMIT: "finished at a limit",
    UNREACHED: "no seed could be crawled",
    "stopped": "stopped before its end",
}
_MOST_REMEMBERED = 200_000


@contextmanager
def opened(folder: str, *, records_only: bool = False) -> Iterator[JobReader]:
    """The job as of its last commit, however far a running crawl gets meanwhile.

    Records never change, so reading only those spares the crawl a long transaction.
    """
    path = user_path(folder)
    with explaining_damage(path), closing(JobReader(path)) as reader:
        with reader.snapshot():
            if not records_only:
                yield reader
        if records_only:
            yield reader


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (StoreUnavailable, sqlite3.Error) as error:
        raise InputError(f"cannot read the store of {path}: {error}") from None
    except orjson.JSONDecodeError:
        raise _damaged(path) from None


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder / PAGES} is not as the crawl left it")


def state_of(reader: JobReader) -> str:
    """One of STATES. Trying the folder's lock instead could turn away a crawl that is starting."""
    job, alive_since = reader.job, job_time(reader.db, reader.job) - LEASE_SECONDS
    if any(heard_at > alive_since for _, heard_at in job.workers.values()):
        return "running"
    if ending := reader.folder.label.ending:
        return ending
    # A shared crawl may have been brought to its end from another machine.
    is_done = reader.db.holds_records and job["reached"] and not job["queued"] + job["claimed"]
    return FINISHED if is_done else "stopped"


def has_own_requests(reader: JobReader) -> bool:
    """A spider of the user's may ask for URLs that are not among any record's links."""
    return reader.job.identity.get("spider") != "site"


def visits(reader: JobReader) -> Iterator[tuple[queries.Visited, Record | None]]:
    """Every visit, with its record if it has one."""
    records = reader.records()
    for visit in queries.visited(reader.db, reader.job):
        if visit.start is None:
            yield visit, None
        elif (record := next(records, None)) is None:
            raise _damaged(reader.folder.path)
        else:
            yield visit, record


def is_good(record: Record) -> bool:
    return 200 <= (record["status"] or 0) < 300


class Memo[T](dict[str, T]):
    """A function of a link at the price of a dict look-up, since most links come up often."""

    def __init__(self, function: Callable[[str], T], spare: int = 0) -> None:
        self._function, self._capacity = function, _MOST_REMEMBERED + spare

    def __missing__(self, link: str) -> T:
        if len(self) >= self._capacity:
            self.clear()
        value = self[link] = self._function(link)
        return value
