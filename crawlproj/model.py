"""What a worker and the store tell each other.

A URL is offered as a Link, comes back claimed as a Ticket, and is settled by an Outcome.
A worker sends these in a Batch, and each Batch is answered by a Grant.
Times are on the worker's own monotonic clock.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

import orjson

from crawlproj.urls import fingerprint, origin_of

KEY_SIZE = 8
"""Packed links name their targets by this many leading bytes of the fingerprint."""
OUTSIDE_NOTE = "outside"
"""The key of an outside link's answer in its visit's notes."""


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
    BUSY = "busy"
    FOLDER = "folder"
    SITEMAPS_FIRST = "sitemaps_first"


class TrapTest(TypedDict, total=False):
    """A request that tests for a trap, and gets no record."""

    url: str
    parts: list[tuple[str, int]]
    """For a page that is asked for twice: what was new in its first answer."""
    family: str
    """For a made-up URL: the pattern of the suspects that wait for the answer."""
    links: int
    """For a made-up URL: how many links a real page of that family has."""


class Kind(StrEnum):
    """How a URL was reached. The target of a redirect has the kind of its source."""

    LINK = "link"
    """A page's link, or a request of the spider's."""
    SEED = "seed"
    SITEMAP = "sitemap"
    """A sitemap that the crawler asked for by itself, or the robots.txt that names them."""
    EMBEDDED = "embedded"
    """An image, style sheet or script of a page."""
    OUTSIDE = "outside"
    """A link that leaves the scope. It is only asked whether it exists."""


@dataclass(frozen=True, slots=True)
class Route:
    """How a stored URL was reached, and how to ask for it. Most have the default, PLAIN."""

    kind: Kind = Kind.LINK
    request: Mapping[str, Any] | None = None
    """What a Request of the spider's has beyond its URL."""
    guessed: bool = False
    """The seed was given without a scheme."""
    hops: int = 0
    """The number of redirects, or of sitemap indexes, that led here."""
    via: Sequence[str] = ()
    """The URLs that redirected here."""
    statuses: Sequence[int] = ()
    """What each of them answered."""
    cookie: bool = False
    """One of them has set a cookie."""
    respelled: bool = False
    """One of them is this very page, which has a row already."""
    check: Sequence[str] = ()
    """It starts a cookie check, which has these URLs."""
    trap_test: TrapTest | None = None
    speculative: bool = False
    """Its address was only read out of a script, so the site may well not have it."""
    trial: bool = False
    """It is named like a file, and gets a record only if it turns out to be a page."""
    again: bool = False
    """It is fetched once more for a callback, as another request had got there first."""

    def asks(self, key: str) -> Any:
        """A part of the spider's Request, such as its `method`. None if it has the default."""
        return self.request.get(key) if self.request else None

    def to_json(self) -> str | None:
        """Only what differs from the default. The kind is a key, as in `{"seed":true}`."""
        if self is PLAIN:
            return None
        values = {name: value for name in _DETAILS if (value := getattr(self, name))}
        if self.kind is not Kind.LINK:
            values[self.kind.value] = True
        return orjson.dumps(values).decode() if values else None

    @classmethod
    def from_json(cls, text: str | None) -> Route:
        if not text:
            return PLAIN
        values = orjson.loads(text)
        kind = next((kind for kind in Kind if kind in values), Kind.LINK)
        return cls(kind, **{name: values[name] for name in _DETAILS if name in values})


PLAIN = Route()
_UNRECORDED = (Kind.SITEMAP, Kind.OUTSIDE)
_DETAILS = [detail.name for detail in fields(Route)[1:]]


def fingerprint_of(url: str, route: Route) -> bytes:
    """Requests differ by method and body too, and a respelled page from its other spellings."""
    if key := route.asks("fingerprint"):
        return fingerprint(f"{origin_of(url)}/", key + (route.asks("unique") or ""))
    variant = "".join(route.asks(part) or "" for part in ("method", "body", "unique"))
    variant += route.kind if route.kind in _UNRECORDED else ""
    return fingerprint(url, variant + url if route.respelled else variant)


@dataclass(slots=True)
class Link:
    """A URL as it is offered to the store."""

    url: str
    fingerprint: bytes
    skip: Skip | None = None
    step: int = 1
    """The depth that it adds."""
    pattern: str | None = None
    """The family of a link from a page without news."""
    route: Route = PLAIN
    insists: bool = False
    """Its callback must see the page, even if a plain link or a seed has got there first."""
    waits: bool = False
    """It is a suspect, to be fetched when its host has nothing else."""


def link_for_test(test: TrapTest, unique: str) -> Link:
    url = test["url"]
    return Link(url, fingerprint(url, f"test {unique}"), step=0, route=Route(trap_test=test))


@dataclass(slots=True)
class Evidence:
    """What a page, or the answer to a TrapTest, says about traps."""

    news: float = 0
    test: TrapTest | None = None
    """A made-up URL of the page's kind, if the page has led to more suspects."""
    has_new_names: bool = False
    is_endless: bool = False
    """The site has answered a made-up URL like a real one."""
    noise: dict[str, int] | None = None
    """The places in the markup that have changed between two answers for one URL."""


@dataclass(slots=True, eq=False)
class Ticket:
    """A URL that the store has handed to one worker."""

    id: int
    url: str
    host: str
    depth: int
    rank: float
    referer: str | None
    pattern: str | None
    attempts: int
    route: Route
    demotion: float = 0.0
    """Added to its rank when it is given back, so that other URLs are tried before it."""
    noise: dict[str, int] = field(default_factory=dict)
    """The places in its host's pages that are known to change by themselves."""

    def gets_record(self, record: dict[str, Any]) -> bool:
        """Whether this answer is a result of the crawl, which the user's code may see."""
        if self.route.trial:
            is_page = record["links"] is not None and record["status"] < 300
            return bool(is_page or record["location"])
        return self.route.kind not in _UNRECORDED and not self.route.trap_test


type Archiver = Callable[[], tuple[bytes, bytes]]
"""Makes the WARC records of a response and its request."""


class Capture(NamedTuple):
    """WARC records that several pages may bring. The first with a key is the one that is kept."""

    key: bytes
    members: tuple[bytes, bytes]
    part: str | None = None
    """Set if they are the page's own: its `response`, or its `dom` after scripts have run."""


@dataclass(slots=True)
class Outcome:
    """All that one URL adds to the job. It is committed whole, or not at all."""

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
    archive: Archiver | None = None
    captures: Sequence[Capture] = ()
    """In a crawl that renders, these take the place of `archive`."""

    def add_beside(self, link: Link) -> None:
        self.links.append(link)
        if link.skip is None:
            self.beside += link.fingerprint[:KEY_SIZE]


@dataclass(slots=True)
class HostState:
    """What is remembered of a host from one lease to the next."""

    answered: list[str] = field(default_factory=list)
    """The schemes over which it has ever answered."""
    first_good: str | None = None
    """The first page that it has served well: often a home page, and so often cached."""
    last_good: list[str] = field(default_factory=list)
    """The latest two after that."""
    https: bool = False
    """It has served a page over https."""
    no_tls: bool = False
    streak: int = 0
    """Faults since its last good answer."""
    backoffs: int = 0
    parked: bool = False
    """It has never answered, and gets a last try when the rest of the crawl is done."""
    trouble: str | None = None
    """Why it is left alone."""


@dataclass(slots=True)
class HostInfo:
    """A host's row in the store."""

    name: str
    slot: str
    state: HostState
    retry_at: float | None = None
    """When its back-off ends."""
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
    """A slot's row in the store. A slot is whatever shares one delay."""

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
    """An origin's robots.txt, which all workers share."""

    origin: str
    body: bytes
    fetched_at: float


class StoredCookie(NamedTuple):
    """A cookie that a site has set, which all workers and later runs share."""

    key: str
    """Its jar, domain, path and name."""
    data: str


class StartOutput(NamedTuple):
    """What the spider's `start()` has made that belongs to no page."""

    number: int | None
    """Its place in the output of `start()`, by which a later run's copy is known."""
    items: list[bytes]


@dataclass(slots=True)
class Batch:
    """What a worker sends in one exchange."""

    outcomes: list[Outcome] = field(default_factory=list)
    roots: list[Link] = field(default_factory=list)
    """Links that no page led to; their step is their depth."""
    started: list[StartOutput] = field(default_factory=list)
    cookies: list[StoredCookie] = field(default_factory=list)
    returned: list[Ticket] = field(default_factory=list)
    hosts: list[HostInfo] = field(default_factory=list)
    slots: list[SlotInfo] = field(default_factory=list)
    robots: list[RobotsFile] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)
    """Seeds that have redirected, and where to."""
    live_origin: str | None = None
    """An origin that has just answered."""
    want: int = 0
    """How many more tickets the worker has use for."""
    load: dict[str, int] = field(default_factory=dict)
    """Tickets in hand for each slot that the worker holds or asks for."""
    known_robots: Container[str] = ()
    leaving: bool = False


@dataclass(slots=True)
class Grant:
    """The store's answer to a Batch."""

    tickets: list[Ticket] = field(default_factory=list)
    hosts: list[HostInfo] = field(default_factory=list)
    slots: list[SlotInfo] = field(default_factory=list)
    robots: list[RobotsFile] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)
    cookies: list[StoredCookie] = field(default_factory=list)
    """Those that other workers have stored since the last Grant."""
    live_origin: str | None = None
    workers: int = 1
    counts: dict[str, int] = field(default_factory=dict)
    more: bool = False
    """Asking again at once may bring more."""
    drained: bool = False
    """No worker has anything left that is worth waiting for."""
