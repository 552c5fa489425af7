"""One attempt at one URL, from the frontier through Scrapy and back."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from crawlproj.errors import Error
from crawlproj.frontier.frontier import Start
from crawlproj.items import PageRecord
from crawlproj.model import Skip, Ticket
from crawlproj.store.reader import StoredVisit

if TYPE_CHECKING:
    from crawlproj.run.shift import Shift

VISIT = "crawlproj_visit"
"""The one key in a request's meta that holds the crawler's own state."""


class Postponed(IgnoreRequest):
    """There is no verdict on the URL for now. It stays queued."""


class SlotTaken(Postponed):
    """Another worker holds the slot that a request needs."""


@dataclass(slots=True)
class Reading:
    """What was found in a response. All URLs are resolved."""

    record: PageRecord
    links: list[str] = field(default_factory=list)
    """Those that the page lets us follow."""
    uncredited: list[str] = field(default_factory=list)
    forbidden: list[str] = field(default_factory=list)
    """Those of a page that says nofollow."""
    embeds: list[str] = field(default_factory=list)
    listed: bool = False
    """The links are a sitemap's."""
    sitemaps: list[str] = field(default_factory=list)
    html: Callable[[], str] | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    tallies: list[str] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Visit:
    shift: Shift
    start: Start
    ticket: Ticket
    url: str
    request: Request | None = None
    """The one being downloaded for it. A copy of its meta does not make a request its own."""
    over: bool = False
    """The ticket has left its hands."""

    fetched_at: float = 0.0
    elapsed: float | None = None
    got_cookie: bool = False
    body_skipped: bool = False
    archive: Callable[[], tuple[bytes, bytes]] | None = None
    earlier: StoredVisit | None = None
    unchanged: bool = False
    """The earlier record stands, by a 304 or by its age."""
    unrendered: tuple[int, str] | None = None
    """The size and encoding of the page before its scripts ran."""
    navigations: list[str] = field(default_factory=list)

    reading: Reading | None = None
    follows: Callable[[list[str]], list[str]] | None = None
    """Picks the links to follow, where the rules can do so without a Request for each."""
    keeps_redirect: bool = False
    """The user's callback takes the redirect, which is not followed."""
    requests: list[Request] = field(default_factory=list)
    items: list[bytes] = field(default_factory=list)
    error: Error | None = None
    """A failure that leaves the page readable."""
    skip: Skip | None = None
    postponed: bool = False

    @property
    def cookie_check(self) -> list[str]:
        """The URLs by way of which the page has come back, if it has."""
        via = self.ticket.extra.get("via", [])
        return via[via.index(self.url) + 1 :] if self.url in via else []

    @property
    def may_be_sitemap(self) -> bool:
        return "seed" in self.ticket.extra or "sitemap" in self.ticket.extra

    @property
    def is_likely_sitemap(self) -> bool:
        """Then it is downloaded even as an archive, up to the size that its standard allows."""
        if "seed" in self.ticket.extra and "sitemap" not in self.ticket.extra:
            return "sitemap" in self.url.lower() or self.url.endswith((".gz", ".xml"))
        return self.may_be_sitemap


current_visit: ContextVar[Visit | None] = ContextVar("current_visit", default=None)
"""Set for the spider's callback, and inherited by the tasks that handle its output."""


def visit_of(request: Request) -> Visit | None:
    visit: Visit | None = request.meta.get(VISIT)
    return visit if visit and visit.request is request else None
