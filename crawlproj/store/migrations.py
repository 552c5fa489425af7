"""Brings a store that an earlier release wrote up to today's format.

A crawl migrates its store when it opens it, in one transaction. The commands that only read a job
change nothing, so their queries must work on every format.
"""

import orjson

from crawlproj.store.database import Database
from crawlproj.store.schema import COOKIES_TABLE, FORMAT, check_format, to_json

_STEPS = {
    1: (
        "ALTER TABLE gates RENAME TO slots",
        "ALTER TABLE hosts RENAME COLUMN gate TO slot",
        "ALTER TABLE hosts DROP COLUMN novel",
        "ALTER TABLE hosts ADD COLUMN noise TEXT",
        "DROP TABLE budgets",
        "CREATE TABLE families (pattern TEXT PRIMARY KEY, host TEXT NOT NULL,"
        " waiting SMALLINT NOT NULL, account TEXT NOT NULL)",
        "CREATE INDEX families_host ON families (host)",
        # What was cut as a trap is judged anew.
        "INSERT INTO families SELECT pattern, min(host), 1, '{}' FROM urls"
        " WHERE pattern IS NOT NULL AND reason = 'trap' GROUP BY pattern",
        """UPDATE hosts SET state = replace(replace(replace(state,
        '"witness":', '"first_good":'), '"failures":', '"streak":'), '"rests":', '"backoffs":')""",
        COOKIES_TABLE,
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
