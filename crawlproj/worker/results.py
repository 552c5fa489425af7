"""What an attempt has brought, before it is made into an Outcome."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from crawlproj.items import PageRecord
from crawlproj.model import Link, Route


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
    speculative: dict[str, list[str]] = field(default_factory=dict)
    """What was read out of scripts and handlers, by its Role."""
    listed: bool = False
    """The links are a sitemap's."""
    sitemaps: list[str] = field(default_factory=list)
    html: Callable[[], str] | None = None
    rows: list[Any] = field(default_factory=list)
    """The items that `each` makes of the page."""
    notes: dict[str, Any] = field(default_factory=dict)
    tallies: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Scraped:
    """What the spider has made of a response or a failure."""

    items: list[bytes] = field(default_factory=list)
    """As JSON lines."""
    followed: dict[str, Callable[[], Route]] = field(default_factory=dict)
    """Links that it follows. Few are new, so a link's route is made only when it is needed."""
    requests: list[Link] = field(default_factory=list)
    """Those that are more than a link, such as forms."""
    keeps_redirect: bool = False
    """A callback has taken the redirect, which is not followed."""
    callback: str | None = None
    """The name of the callback that got the response."""
    raised: bool = False
