"""The crawl that `since` names, and how today's pages compare with it."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.changes.version import extractor_version
from crawlproj.config.arguments import Arguments
from crawlproj.errors import InputError
from crawlproj.model import Kind, Link, Route, Ticket, fingerprint_of
from crawlproj.store.folder import JobFolder
from crawlproj.store.reader import JobReader, StoredVisit
from crawlproj.worker.results import Reading

if TYPE_CHECKING:
    from crawlproj.changes.copies import KnownPage
    from crawlproj.changes.selection import Selection

_LEFTOVERS_AT_ONCE = 5000


class PreviousCrawl:
    """Gives each URL's last answer, and says whether it may stand or has changed."""

    def __init__(self, path: Path, arguments: Arguments, *, needs_bodies: bool) -> None:
        # A crawl without `since` need not load these.
        from crawlproj.changes import compare, copies, handover

        self._handover = handover
        try:
            self.copies = copies.Copies(path)
        except InputError as error:
            raise InputError(f"-a since: {error}") from None
        # The store's thread needs a connection of its own.
        self._lister = copies.Copies(path)
        self._listed: tuple[int, Iterator[KnownPage]] | None = None
        job, extraction = self.copies.reader.job, arguments.extraction()
        self.path, self.crawl_id = path, job.id
        self.area = tuple(map(job.identity.get, ("seed", "scope")))
        self._max_age, self._extractor = arguments.max_age, extractor_version(extraction)
        ignore = arguments.ignore and arguments.ignore.pattern
        self._comparer = compare.Comparer(job.extraction, extraction, ignore)
        self.obstacle: str | None = None
        """Why none of its records can stand in for a download."""
        if job.extraction != extraction:
            self.obstacle = "The extraction arguments have changed"
        elif needs_bodies:
            self.obstacle = "An archive, `each` or a spider's own code needs the pages themselves"
        if self.obstacle and arguments.revisit:
            self.close()
            raise InputError(f"-a revisit cannot carry pages forward. {self.obstacle}.")
        self.selection: Selection | None = None
        """With `revisit`, the known pages that this run asks for."""
        self.visit = lru_cache(maxsize=64)(self._visit)

    def _visit(self, ticket: Ticket) -> StoredVisit | None:
        if ticket.route.kind is Kind.SITEMAP or ticket.route.trap_test:
            return None
        return self.copies.get(fingerprint_of(ticket.url, ticket.route))

    def needs_request(self, ticket: Ticket) -> bool:
        """If not, the page's copy is carried forward."""
        copy = self.visit(ticket)
        if copy is None or self.obstacle or "links" not in copy.record:
            return True
        if self.selection and fingerprint_of(ticket.url, ticket.route) not in self.selection:
            return False
        if not _is_good(copy) or "kept" in copy.notes:
            return True
        fetched_at = datetime.fromisoformat(copy.record["fetched_at"]).timestamp()
        return time.time() - fetched_at >= self._max_age

    def can_reuse(self, copy: StoredVisit) -> bool:
        """Whether the same body would give the same record."""
        record = copy.record
        if self.obstacle or copy.notes.get("extractor") != self._extractor or not _is_good(copy):
            return False
        # An application's shell stays the same when what its scripts load has changed. A header
        # that said noindex may be withdrawn, which a 304 does not show.
        return not (record["rendered"] or record["noindex"])

    def judge(self, copy: StoredVisit | None, reading: Reading) -> None:
        """Sets the record's `change`."""
        record, notes = reading.record, reading.notes
        if copy and record["location"] and "varies" in copy.notes:
            notes["varies"] = copy.notes["varies"]
        change, _ = self._comparer.compare(copy, StoredVisit(record, notes))
        record["change"] = change and change.value
        if change:
            reading.tallies.append(f"change:{change}")
        if copy and change not in (None, "same"):
            notes["changed"] = True

    def leftovers(self, position: int) -> tuple[list[Link], int]:
        """Its good pages, a few at a time, so that those no longer linked are asked for too."""
        if self._listed is None or self._listed[0] != position:
            self._listed = position, islice(self._lister.pages(), position, None)
        pages = list(islice(self._listed[1], _LEFTOVERS_AT_ONCE))
        self._listed = position + len(pages), self._listed[1]
        links = []
        for page in pages:
            was = Route.from_json(page.extra)
            is_repeatable = not (page.is_fleeting or was.asks("method") or was.asks("unique"))
            if page.status < 300 and is_repeatable:
                kind = Kind.LINK if was.kind is Kind.SEED else was.kind
                route = Route(kind, was.request)
                key = fingerprint_of(page.url, route)
                links.append(Link(page.url, key, step=page.depth, route=route))
        return links, position + len(pages)

    def take_back(self, folder: Path) -> None:
        """For a job that goes on, undoes `hand_over`."""
        self._handover.take_back(folder)

    def hand_over(self, reader: JobReader, folder: JobFolder, store: str | None) -> int:
        """Returns how many of today's answers were taken for an outage."""
        return self._handover.hand_over(self.copies, reader, folder, store)

    def close(self) -> None:
        # Only the connection that was opened first can remove SQLite's log files.
        self._lister.close()
        self.copies.close()


def _is_good(copy: StoredVisit) -> bool:
    record = copy.record
    return not record["error"] and record["status"] < 400 and "listed" not in copy.notes
