"""What is learnt about an attempt on its way through the downloader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.content.media import Kind as MediaKind
from crawlproj.errors import Error
from crawlproj.frontier.frontier import Attempt
from crawlproj.model import Archiver, Capture, Kind
from crawlproj.store.reader import StoredVisit
from crawlproj.urls import resolve
from crawlproj.worker.session import LeaseSession

REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Fetched(NamedTuple):
    """A response as the middlewares leave it: decompressed, and with its type and charset known."""

    status: int
    headers: dict[bytes, list[bytes]]
    """By their names in title case."""
    body: bytes
    media: MediaKind = MediaKind.BINARY
    encoding: str = ""

    def values(self, name: bytes) -> list[str]:
        return [value.decode("latin-1") for value in self.headers.get(name, ())]

    def header(self, name: bytes) -> str:
        """The last value, or an empty string."""
        values = self.headers.get(name)
        return values[-1].decode("latin-1") if values else ""


class Rendering(NamedTuple):
    """What a browser has added to a page's record."""

    size: int
    encoding: str
    """These two are of the page before its scripts ran."""
    links: Sequence[str]
    """Those that its HTML does not tell, such as hash routes."""
    not_loaded: Sequence[str]
    still_growing: bool
    screenshot: str | None


@dataclass(slots=True, eq=False)
class Download:
    """One attempt's notes. Each is written by one component, and read for the record."""

    session: LeaseSession
    attempt: Attempt

    fetched_at: float = 0.0
    sent_at: float | None = None
    """On the monotonic clock. None if the response came from a cache or an earlier crawl."""
    elapsed: float | None = None
    body_skipped: bool = False
    location: str | None = None
    """Where the response redirects."""
    sets_cookie: bool = False
    archive: Archiver | None = None
    captures: list[Capture] | None = None
    offline: bool = False
    """An outside link got no answer, and neither did a site that had answered before."""
    previous: StoredVisit | None = None
    unchanged: bool = False
    """The previous record stands, by a 304 or by its age."""
    rendering: Rendering | None = None
    error: Error | None = None
    """A failure that leaves the page readable."""

    @property
    def is_carried(self) -> bool:
        """The previous record stands without a request."""
        return self.attempt.permit is None and self.attempt.error is None

    @property
    def may_be_sitemap(self) -> bool:
        route = self.attempt.ticket.route
        return route.kind is Kind.SITEMAP or (route.kind is Kind.SEED and not route.request)

    @property
    def is_likely_sitemap(self) -> bool:
        """Then it is downloaded even as an archive, up to the size that its standard allows."""
        url, kind = self.attempt.url, self.attempt.ticket.route.kind
        if kind is Kind.SEED:
            return "sitemap" in url.lower() or url.endswith((".gz", ".xml"))
        return kind is Kind.SITEMAP


def redirect_target(location: bytes, base: str) -> str | None:
    """Where a Location header leads, if to an http or https URL."""
    try:
        return resolve(location.decode(), base)
    except UnicodeDecodeError:
        # Browsers pass the bytes on as they are.
        return resolve("".join(chr(b) if b < 128 else f"%{b:02X}" for b in location), base)
