"""The cookies that sites have set, so that a login holds across runs, workers and machines."""

from crawlproj.model import StoredCookie
from crawlproj.store.database import Database
from crawlproj.store.schema import JobState

_MOST_READ = 100_000
"""More than a worker's jar holds."""


class CookieTable:
    """One worker's view of the `cookies` table."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known = 0

    def exchange(self, job: JobState, changed: list[StoredCookie]) -> list[StoredCookie]:
        """Store the worker's changes. Returns the others' changes that it has not seen."""
        latest, news = dict(changed), []
        if self._known < job.cookies:
            query = "SELECT key, data FROM cookies WHERE number > ? ORDER BY number DESC LIMIT ?"
            rows = reversed(self._db.run(query, self._known, _MOST_READ))
            news = [StoredCookie(key, data) for key, data in rows if key not in latest]
        if latest:
            self._db.run(
                "INSERT INTO cookies SELECT * FROM ROWS(key text, number int, data text) r"
                " WHERE true ON CONFLICT (key) DO UPDATE"
                " SET number = excluded.number, data = excluded.data",
                rows=[(key, n, latest[key]) for n, key in enumerate(latest, job.cookies + 1)],
            )
        self._known = job.cookies = job.cookies + len(latest)
        return news
