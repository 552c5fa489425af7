"""What a worker and the store tell each other.

A URL is offered as a Link, comes back claimed as a Ticket, and is settled by an Outcome.
A worker sends these in a Batch, and each Batch is answered by a Grant.
Times are on the worker's own monotonic clock.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypedDict

from crawlproj.urls import fingerprint

KEY_SIZE = 8
"""Packed links name their targets by this many leading bytes of the fingerprint."""


class Skip(StrEnum):
    """Why a URL was not fetched."""

    SCOPE = "scope"
    DENY = "deny"
    ALLOW = "allow"
    ASSET = "asset"
    LOGOUT = "logout"
    TOO_LONG = "too_long"
    RULES = "rules"
    NOFOLLOW = "nofollow"
    ERROR_PAGE = "error_page"
    ROBOTS = "robots"
    PRIVATE = "private"
    MIDDLEWARE = "middleware"
    DEPTH = "depth"
    MAX_PER_HOST = "max_per_host"
    MAX_PER_LEVEL = "max_per_level"
    TRAP = "trap"
    SUSPECT = "suspect"


class Probe(TypedDict, total=False):
    """A request that tests for a trap, and gets no record."""

    url: str
    parts: list[tuple[str, int]]
    """For a page that is asked for twice: what was new in its first answer."""
    family: str
    """For a made-up URL: the pattern of the suspects that wait for the answer."""
    links: int
    """For a made-up URL: how many links a real page of that family has."""


class Extra(TypedDict, total=False):
    """What few URLs need beyond their address. Stored as JSON."""

    seed: bool
    """A seed, or where one redirects."""
    guessed: bool
    """The seed was given without a scheme."""
    hops: int
    """Redirects that led here."""
    via: list[str]
    """The URLs that redirected here."""
    cookie: bool
    """One of them has set a cookie."""
    respelled: bool
    """One of them is this very page, which has a row already."""
    embedded: bool
    """An image, style sheet or script of a page."""
    sitemap: bool
    """A sitemap that the crawler asked for by itself, or the robots.txt that names them."""
    probe: Probe
    trial: bool
    """It is named like a file, and gets a record only if it turns out to be a page."""
    request: dict[str, Any]
    """A Request of the user's."""
    again: bool
    """Fetched once more for that Request's callback, as a plain link had got there first."""
    check: list[str]
    """It starts a cookie check, which has these URLs."""


def fingerprint_of(url: str, extra: Extra) -> bytes:
    """Requests differ by method and body too, and a respelled page from its other spellings."""
    payload = extra.get("request", {})
    variant = "".join(payload.get(key, "") for key in ("method", "body", "unique"))
    variant += "sitemap" if "sitemap" in extra else ""
    return fingerprint(url, variant + url if "respelled" in extra else variant)


@dataclass(slots=True)
class Link:
    url: str
    fingerprint: bytes
    skip: Skip | None = None
    step: int = 1
    """The depth that it adds."""
    pattern: str | None = None
    """The family of a link from a page without news."""
    extra: Extra | None = None
    waits: bool = False
    """It is a suspect, to be fetched when its host has nothing else."""


def probe_link(probe: Probe, unique: str) -> Link:
    url = probe["url"]
    return Link(url, fingerprint(url, f"probe {unique}"), step=0, extra={"probe": probe})


@dataclass(slots=True)
class Evidence:
    """What a page or a probe says about traps."""

    news: float = 0
    probe: Probe | None = None
    """A made-up URL of the page's kind, if the page has led to more suspects."""
    has_new_names: bool = False
    is_endless: bool = False
    """The site has answered a made-up URL like a real one."""
    noise: dict[str, int] | None = None
    """The places in the markup that have changed between two answers for one URL."""


@dataclass(slots=True, eq=False)
class Ticket:
    id: int
    url: str
    host: str
    depth: int
    rank: float
    referer: str | None
    pattern: str | None
    attempts: int
    extra: Extra
    doubted: bool = False
    """Its host still seemed down when it failed, so other URLs are tried before it."""
    noise: dict[str, int] = field(default_factory=dict)
    """The places in its host's pages that are known to change by themselves."""

    def gets_record(self, record: dict[str, Any]) -> bool:
        """Whether this answer is a result of the crawl, which the user's code may see."""
        if "trial" in self.extra:
            is_page = record["links"] is not None and record["status"] < 300
            return bool(is_page or record["location"])
        return "sitemap" not in self.extra and "probe" not in self.extra


@dataclass(slots=True)
class Outcome:
    ticket: Ticket
    skip: Skip | None = None
    record: dict[str, Any] | None = None
    items: list[bytes] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    """Those that the store may not know yet."""
    credited: bytes = b""
    """Packed keys of the links that are followed and get credit, in page order."""
    uncredited: bytes = b""
    """Those of its rel=nofollow links."""
    beside: bytes = b""
    """Those that add no depth: its assets, or where it redirects."""
    evidence: Evidence | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """What a later crawl needs that the record lacks."""
    tallies: list[str] = field(default_factory=list)
    """Counters that the page adds one to."""
    archive: Callable[[], tuple[bytes, bytes]] | None = None
    """Makes its WARC response and request records."""

    def add_beside(self, link: Link) -> None:
        self.links.append(link)
        if link.skip is None:
            self.beside += link.fingerprint[:KEY_SIZE]


@dataclass(slots=True)
class HostState:
    """What is remembered of a host from one lease to the next."""

    answered: list[str] = field(default_factory=list)
    """The schemes over which it has ever answered."""
    witness: str | None = None
    """A page that it has served well."""
    https: bool = False
    """It has served a page over https."""
    no_tls: bool = False
    failures: int = 0
    """URLs that have failed since its last good answer."""
    rests: int = 0
    trouble: str | None = None
    """Why it is resting."""


@dataclass(slots=True)
class HostInfo:
    name: str
    slot: str
    state: HostState
    rest_until: float | None = None
    down_since: float | None = None


@dataclass(slots=True)
class SlotState:
    """Delays that the site, rather than the user, is the cause of."""

    asked: float = 0.0
    """By robots.txt."""
    slowdown: float = 0.0
    """After a 429."""
    throttle: float | None = None
    """From its latency."""


@dataclass(slots=True)
class SlotInfo:
    name: str
    state: SlotState
    ready_at: float
    held: bool
    """In a Batch, the worker keeps the lease; in a Grant, it has it."""
    delay: float = 0.0
    shared: bool = False
    """Several workers may use it at once."""


@dataclass(slots=True)
class RobotsFile:
    origin: str
    body: bytes
    fetched_at: float


@dataclass(slots=True)
class Batch:
    outcomes: list[Outcome] = field(default_factory=list)
    roots: list[Link] = field(default_factory=list)
    """Links that no page led to; their step is their depth."""
    returned: list[Ticket] = field(default_factory=list)
    hosts: list[HostInfo] = field(default_factory=list)
    slots: list[SlotInfo] = field(default_factory=list)
    robots: list[RobotsFile] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)
    """Seeds that have redirected, and where to."""
    witness: str | None = None
    """An origin that has just answered."""
    want: int = 0
    """How many more tickets the worker has use for."""
    load: dict[str, int] = field(default_factory=dict)
    """Tickets in hand for each slot that the worker holds or asks for."""
    known_robots: Container[str] = ()
    leaving: bool = False


@dataclass(slots=True)
class Grant:
    tickets: list[Ticket] = field(default_factory=list)
    hosts: list[HostInfo] = field(default_factory=list)
    slots: list[SlotInfo] = field(default_factory=list)
    robots: list[RobotsFile] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)
    witness: str | None = None
    workers: int = 1
    counts: dict[str, int] = field(default_factory=dict)
    more: bool = False
    """Asking again at once may bring more."""
    drained: bool = False
    """No worker has anything left that is worth waiting for."""
