"""Brings a store that an earlier release wrote up to today's format.

A crawl migrates its store when it opens it, in one transaction. The commands that only read a job
change nothing, so their queries must work on every format.
"""

from collections.abc import Callable
from itertools import batched

import orjson

from crawlproj.model import Route, fingerprint_of
from crawlproj.store.database import Database
from crawlproj.store.schema import (
    BACKLOG_INDEX,
    CAPTURES_TABLE,
    COOKIES_TABLE,
    FORMAT,
    LOCKS_TABLE,
    PENDING_TABLE,
    TYPED_ITEMS_TABLE,
    check_format,
    to_json,
)
from crawlproj.store.urls import halves, pack_keys, unpack_keys


def _fingerprint_session_ids(db: Database) -> None:
    """Format 1 left a long `sid` out of a URL's fingerprint, so its pages would come again."""
    keys = {}
    for id_, url, key, extra in db.run(
        "SELECT id, url, key, extra FROM urls WHERE lower(url) LIKE ?", "%?%s%id=%"
    ):
        route = Route.from_json(extra)
        new_key, tail = halves(fingerprint_of(url, route))
        if new_key != key and not (route.again or route.asks("method")):
            db.run("UPDATE urls SET key = ?, tail = ? WHERE id = ?", new_key, tail, id_)
            keys[key] = new_key
    visits = db.run("SELECT count(*) FROM visits")[0][0] if keys else 0
    for numbers in batched(range(1, visits + 1), 1000, strict=False):
        query = (
            "SELECT number, credited, uncredited, beside FROM visits WHERE number BETWEEN ? AND ?"
        )
        rows = [
            (number, *(pack_keys([keys.get(k, k) for k in unpack_keys(each)]) for each in packed))
            for number, *packed in db.run(query, numbers[0], numbers[-1])
        ]
        db.run(
            "UPDATE visits SET credited = r.credited, uncredited = r.uncredited, beside = r.beside"
            " FROM ROWS(number int, credited bytes, uncredited bytes, beside bytes) r"
            " WHERE visits.number = r.number",
            rows=rows,
        )


def _reopen_families(db: Database) -> None:
    """What was cut as a trap is judged anew."""
    found = db.run(
        "SELECT DISTINCT pattern FROM urls WHERE pattern IS NOT NULL AND reason = 'trap'"
    )
    db.run(
        "INSERT INTO families SELECT pattern, host, 1, '{}' FROM ROWS(pattern text, host text) r",
        rows=[(pattern, pattern.partition("/")[0]) for (pattern,) in found],
    )


def _key_by_host(db: Database) -> None:
    if db.holds_records:
        db.run("UPDATE visits SET host = u.host FROM urls u WHERE u.id = visits.id")
        db.run(
            "ALTER TABLE visits DROP CONSTRAINT visits_pkey, DROP CONSTRAINT visits_id_key,"
            " ADD PRIMARY KEY (number BY_HOST), ADD UNIQUE (id BY_HOST)"
        )
        db.run("ALTER TABLE urls DROP CONSTRAINT urls_pkey, ADD PRIMARY KEY (id BY_HOST)")
        db.run("DROP INDEX urls_seen")
        db.run("CREATE UNIQUE INDEX urls_seen ON urls (key, tail BY_HOST)")


_STEPS: dict[int, tuple[str | Callable[[Database], None], ...]] = {
    1: (
        "ALTER TABLE gates RENAME TO slots",
        "ALTER TABLE hosts RENAME COLUMN gate TO slot",
        "ALTER TABLE hosts RENAME COLUMN rest_until TO retry_at",
        "ALTER TABLE hosts DROP COLUMN novel",
        "ALTER TABLE hosts ADD COLUMN noise TEXT",
        "DROP TABLE budgets",
        "CREATE TABLE families (pattern TEXT, host TEXT NOT NULL, waiting SMALLINT NOT NULL,"
        " account TEXT NOT NULL, PRIMARY KEY (pattern, host))",
        "CREATE INDEX families_host ON families (host)",
        _reopen_families,
        """UPDATE hosts SET state = replace(replace(replace(state,
        '"witness":', '"first_good":'), '"failures":', '"streak":'), '"rests":', '"backoffs":')""",
        COOKIES_TABLE,
        TYPED_ITEMS_TABLE,
        CAPTURES_TABLE,
        LOCKS_TABLE,
        PENDING_TABLE,
        BACKLOG_INDEX,
        "ALTER TABLE job ADD COLUMN worker BIGINT",
        "CREATE UNIQUE INDEX job_worker_key ON job (worker)",
        "ALTER TABLE visits ADD COLUMN host TEXT",
        _fingerprint_session_ids,
        _key_by_host,
    ),
}
"""The statements and functions that lead from each format to the next."""


def migrate(db: Database) -> None:
    """Needs the lock on the whole crawl."""
    job = orjson.loads(db.run("SELECT state FROM job WHERE state LIKE ?", '{"format":%')[0][0])
    check_format(job["format"], "the store")
    for number in range(job["format"], FORMAT):
        for step in _STEPS[number]:
            if isinstance(step, str):
                db.run(step)
            else:
                step(db)
        db.run("UPDATE job SET state = ?", to_json(job | {"format": number + 1}))
