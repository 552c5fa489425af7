"""Brings a store that an earlier release wrote up to today's format.

A crawl migrates its store when it opens it, in one transaction. The commands that only read a job
change nothing, so their queries must work on every format.
"""

import orjson

from crawlproj.store.database import Database
from crawlproj.store.schema import FORMAT, check_format, to_json

_STEPS = {
    1: (
        "ALTER TABLE gates RENAME TO slots",
        "ALTER TABLE hosts RENAME COLUMN gate TO slot",
    ),
}
"""The statements that lead from each format to the next."""


def migrate(db: Database) -> None:
    """Needs the write lock."""
    job = orjson.loads(db.run("SELECT state FROM job")[0][0])
    check_format(job["format"], "the store")
    for number in range(job["format"], FORMAT):
        for statement in _STEPS[number]:
            db.run(statement)
        db.run("UPDATE job SET state = ?", to_json(job | {"format": number + 1}))
