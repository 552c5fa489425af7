"""The cookies that sites have set, so that a login holds across runs, workers and machines."""

from crawlproj.model import StoredCookie
from crawlproj.store.database import Database, Reply
from crawlproj.store.log import after_rows
from crawlproj.store.urls import Urls

_MOST_READ = 100_000
"""More than a worker's jar holds."""


class CookieTable:
    """One worker's view of the `cookies` table."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known = 0
        self._written: dict[str, str] = {}

    def ask_news(self) -> Reply:
        query = (
            "SELECT number, key, data FROM cookies WHERE number > ? ORDER BY number DESC LIMIT ?"
        )
        return self._db.ask(query, self._known, _MOST_READ, plain=False)

    def exchange(self, urls: Urls, asked: Reply, changed: list[StoredCookie]) -> list[StoredCookie]:
        """Store the worker's changes. Returns the others' changes that it has not seen."""
        job, latest, news = urls.job, dict(changed), []
        for number, key, data in reversed(asked()):
            self._known = number
            if key not in latest and self._written.get(key) != data:
                news.append(StoredCookie(key, data))
        urls.log.append(
            "cookies",
            "key text, number int, data text",
            [(key, n, latest[key]) for n, key in enumerate(latest, job.cookies + 1)],
            "ON CONFLICT (key) DO UPDATE SET number = excluded.number, data = excluded.data",
            number=after_rows("cookies", job.cookies),
        )
        job.cookies += len(latest)
        self._written = latest
        return news
