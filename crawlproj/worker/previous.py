"""The crawl that `since` names, and how today's pages compare with it."""

import time
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from crawlproj.errors import InputError
from crawlproj.frontier.health import is_failure
from crawlproj.model import Kind, Link, Route, Ticket, fingerprint_of
from crawlproj.store import queries
from crawlproj.store.reader import JobReader, StoredVisit
from crawlproj.worker.results import Reading

_LEFTOVERS_AT_ONCE = 5000


class PreviousCrawl:
    """Gives each URL's record in that crawl, and says whether it may stand or has changed."""

    def __init__(
        self, path: Path, *, max_age: float, extraction: dict[str, str], needs_bodies: bool
    ) -> None:
        try:
            self._reader = JobReader(path)
        except InputError as error:
            raise InputError(f"-a since: {error}") from None
        # The store's thread needs a connection of its own.
        self._lister = JobReader(path)
        self._max_age = max_age
        self.crawl_id = self._reader.job.id
        self.area = tuple(map(self._reader.job.identity.get, ("seed", "scope")))
        self.comparable = self._reader.job.extraction == extraction
        """Its records were made as ours are."""
        self.obstacle: str | None = None
        """Why none of its records can stand in for a download."""
        if not self.comparable:
            self.obstacle = "The extraction arguments have changed"
        elif needs_bodies:
            self.obstacle = "An archive, `each` or a spider's own code needs the pages themselves"
        self.visit = lru_cache(maxsize=64)(self._visit)

    def _visit(self, ticket: Ticket) -> StoredVisit | None:
        if ticket.route.kind is Kind.SITEMAP:
            return None
        return self._reader.visit(fingerprint_of(ticket.url, ticket.route))

    def can_reuse(self, visit: StoredVisit) -> bool:
        record = visit.record
        is_whole = not record["error"] and record["status"] < 400 and "listed" not in visit.notes
        return is_whole and not self.obstacle

    def needs_request(self, ticket: Ticket) -> bool:
        visit = self.visit(ticket)
        if visit is None or not self.can_reuse(visit):
            return True
        fetched_at = datetime.fromisoformat(visit.record["fetched_at"]).timestamp()
        return time.time() - fetched_at >= self._max_age

    def change(self, visit: StoredVisit | None, reading: Reading) -> str | None:
        now = reading.record
        visit = _last_answer(visit)
        was = visit.record if visit else None
        if now["status"] in (404, 410):
            return "gone" if was and was["status"] < 300 else None
        if now["status"] >= 400:
            was_good = was and was["status"] < 400
            return "changed" if was_good and not is_failure(now["status"]) else None
        if visit is None or was is None or was["status"] >= 400:
            return "new"
        if now["location"] or was["location"]:
            return "same" if now["location"] == was["location"] else "changed"
        if not self.comparable:
            return "same" if reading.notes.get("body") == visit.notes.get("body") else "changed"
        if reading.notes.get("rows") != visit.notes.get("rows"):
            return "changed"
        # Fields are content too, wherever on the page they stand.
        keys = ("content_hash", *reading.notes.get("fields", ()))
        return "same" if all(now[key] == was.get(key) for key in keys) else "changed"

    def remember(self, visit: StoredVisit | None, reading: Reading) -> None:
        """A page that fails for now keeps what the next crawl needs to compare it."""
        now = reading.record
        if (now["error"] or is_failure(now["status"])) and (last := _last_answer(visit)):
            keys = ("status", "location", "content_hash", *last.notes.get("fields", ()))
            reading.notes["last"] = [{key: last.record.get(key) for key in keys}, last.notes]

    def leftovers(self, position: int) -> tuple[list[Link], int]:
        """Its good pages, a few at a time, so that those no longer linked are asked for too."""
        last = min(position + _LEFTOVERS_AT_ONCE, self._lister.job.visits)
        links = []
        for url, depth, stored in queries.good_pages(self._lister.db, position, last):
            was = Route.from_json(stored)
            if not (was.asks("method") or was.asks("unique")):
                route = Route(
                    Kind.EMBEDDED if was.kind is Kind.EMBEDDED else Kind.LINK, was.request
                )
                links.append(Link(url, fingerprint_of(url, route), step=depth, route=route))
        return links, last

    def close(self) -> None:
        self._reader.close()
        self._lister.close()


def _last_answer(visit: StoredVisit | None) -> StoredVisit | None:
    if visit and (visit.record["error"] or is_failure(visit.record["status"])):
        return StoredVisit(*visit.notes["last"]) if "last" in visit.notes else None
    return visit
