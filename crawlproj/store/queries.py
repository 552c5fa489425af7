"""What summaries, recrawls and the commands ask of the store. Nothing here writes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from crawlproj.model import Kind, Route, Skip
from crawlproj.store.clock import job_time
from crawlproj.store.database import Database
from crawlproj.store.job_row import load_job
from crawlproj.store.schema import DONE, JobState
from crawlproj.store.urls import halves

_VISITS_AT_ONCE = 2000
_URL = (
    "SELECT u.key, u.url, u.host, u.depth, u.state, u.reason, u.attempts, u.pattern, r.url,"
    " v.start, v.length, v.notes FROM urls u LEFT JOIN visits v ON v.id = u.id"
    " LEFT JOIN urls r ON r.id = u.referer"
)


class KnownUrl(NamedTuple):
    """A URL's row, with where it was found and where its record is."""

    key: int
    url: str
    host: str
    depth: int
    state: int
    reason: str | None
    attempts: int
    pattern: str | None
    referer: str | None
    start: int | None
    """Where its record is, if it has one."""
    length: int | None
    notes: str | None


class Visited(NamedTuple):
    """A URL that is done."""

    key: int
    url: str
    host: str
    depth: int
    start: int | None
    """None for a sitemap that the crawler asked for by itself."""


class PackedLinks(NamedTuple):
    """A visit's notes as JSON, and the keys of its links."""

    notes: str | None
    credited: bytes
    beside: bytes


class Unvisited(NamedTuple):
    """A URL that is queued, or was skipped for a reason."""

    key: int
    url: str
    depth: int
    reason: str | None
    is_outside: bool


def url_by_fingerprint(db: Database, fingerprint: bytes) -> KnownUrl | None:
    rows = db.run(f"{_URL} WHERE u.key = ? AND u.tail = ?", *halves(fingerprint))
    return KnownUrl(*rows[0]) if rows else None


def url_by_text(db: Database, url: str) -> KnownUrl | None:
    """Reads the whole table. Only this finds a request with a method or body of its own."""
    rows = db.run(f"{_URL} WHERE u.url = ? ORDER BY u.id LIMIT 1", url)
    return KnownUrl(*rows[0]) if rows else None


def visited(db: Database, job: JobState) -> Iterator[Visited]:
    """In the order of the records."""
    columns = "u.key, u.url, u.host, u.depth, v.start FROM visits v JOIN urls u ON u.id = v.id"
    return map(Visited._make, of_each_visit(db, job, columns))


def packed_links(db: Database, job: JobState) -> Iterator[PackedLinks]:
    """In the same order as `visited`."""
    return map(PackedLinks._make, of_each_visit(db, job, "notes, credited, beside FROM visits v"))


def unvisited(db: Database) -> Iterator[Unvisited]:
    """The links out of the site that were not checked, and the URLs that robots.txt forbids."""
    outside = f"(coalesce(extra, '') LIKE ? OR coalesce(reason, '') = '{Skip.FOLDER}')"
    rows = db.run(
        f"SELECT key, url, depth, reason, {outside} FROM urls"
        f" WHERE state <> {DONE} AND (reason = '{Skip.ROBOTS}' OR {outside}) ORDER BY id",
        *[f'%"{Kind.OUTSIDE}":true%'] * 2,
    )
    return map(Unvisited._make, rows)


def of_each_visit(db: Database, job: JobState, selection: str) -> Iterator[Any]:
    query = f"SELECT {selection} WHERE v.number > ? AND v.number <= ? ORDER BY v.number"
    for first in range(0, job.visits, _VISITS_AT_ONCE):
        yield from db.run(query, first, min(first + _VISITS_AT_ONCE, job.visits))


def count_urls(db: Database, oldest: str) -> list[tuple[str, int, int, str | None, int, int, int]]:
    """Host, depth, state, reason, the number of URLs, of the failed, and of the good but old."""
    good = "status < 400 AND error IS NULL"
    return db.run(
        f"SELECT host, depth, state, reason, count(*), 0, 0 FROM urls WHERE state <> {DONE}"
        " GROUP BY host, depth, state, reason"
    ) + db.run(
        f"SELECT u.host, depth, state, reason, count(*), sum(CASE WHEN {good} THEN 0 ELSE 1 END),"
        f" sum(CASE WHEN {good} AND fetched_at <= ? THEN 1 ELSE 0 END)"
        " FROM visits v JOIN urls u ON u.id = v.id WHERE start IS NOT NULL"
        " GROUP BY u.host, depth, state, reason",
        oldest,
    )


def waiting_hosts(db: Database, only: str | None = None) -> dict[str, str]:
    """Why each host with queued URLs is being left alone, if it is; the fullest first."""
    job = load_job(db)
    now, troubles = job_time(db, job), {}
    slot = "gate" if job.format == 1 else "slot"
    for name, state, ready_at, delay in db.run(
        "SELECT h.name, h.state, g.ready_at, g.delay FROM hosts h"
        f" LEFT JOIN {slot}s g ON g.name = h.{slot} WHERE h.waiting + h.claimed > 0"
        + (" AND h.name = ?" if only else " ORDER BY h.waiting DESC"),
        *([only] if only else []),
    ):
        if trouble := orjson.loads(state).get("trouble"):
            troubles[name] = trouble
        elif ready_at and ready_at > now + 2 * delay + 1:
            troubles[name] = "it has asked for a pause"
    return troubles


def has_robots(db: Database, origin: str) -> bool:
    return bool(db.run("SELECT 1 FROM robots WHERE origin = ?", origin))


def robots_files(db: Database, most: int) -> list[bytes]:
    return [body for (body,) in db.run("SELECT body FROM robots LIMIT ?", most)]


def moves(db: Database, after: int = 0) -> list[tuple[str, str]]:
    """Seeds that have redirected, and where to."""
    return db.run("SELECT seed, target FROM moves WHERE number > ? ORDER BY number", after)


def settled_seeds(db: Database) -> list[tuple[str, int, Any, int, int]]:
    """The first few that were fetched or skipped: URL, state, reason, and the record's place."""
    rows = db.run(
        "SELECT extra, url, state, reason, start, length FROM urls u"
        f" LEFT JOIN visits v ON v.id = u.id WHERE depth = 0 AND state >= {DONE}"
        " ORDER BY u.id LIMIT 50"
    )
    return [row[1:] for row in rows if Route.from_json(row[0]).kind is Kind.SEED]


def skipped(db: Database, job: JobState) -> Iterator[tuple[str, str]]:
    """Each URL that was skipped, with the reason."""
    query = (
        "SELECT id, url, reason FROM urls WHERE id > ? AND id <= ? AND reason IS NOT NULL"
        " ORDER BY id LIMIT ?"
    )
    # Ids have gaps, so each batch starts after the last row of the one before.
    last = 0
    while rows := db.run(query, last, job.urls, _VISITS_AT_ONCE):
        yield from (row[1:] for row in rows)
        last = rows[-1][0]
