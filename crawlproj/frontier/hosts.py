"""The hosts and slots that a worker holds."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlproj.frontier.health import Health
from crawlproj.frontier.politeness import Pace
from crawlproj.model import HostInfo, Kind, Ticket
from crawlproj.urls import with_scheme


@dataclass(slots=True, eq=False)
class Slot:
    """Whatever shares one delay and one limit on connections: by default, a host."""

    name: str
    pace: Pace
    leased: bool = False
    hosts: list[Host] = field(default_factory=list)
    prerequisites: deque[Callable[[Permit], None]] = field(default_factory=deque)
    """Requests without a ticket that wait for a permit, such as those for robots.txt."""
    connections: int = 0
    starting: bool = False
    """A request has its permit but is not written yet, so the gap has not begun."""
    version: int = 0
    """Only its latest entry in the timetable's heaps counts."""
    load: int = 0
    """Tickets that are queued or started, but not those that wait for a retry."""
    vetted: bool = False
    """A page was let through, so a Crawl-delay would be known by now."""
    reported: tuple[object, ...] = ()

    def best_host(self) -> Host | None:
        best = None
        for host in self.hosts:
            if host.queue and not host.checks:
                first = host.queue[0]
                if best is None or (first.rank, first.id) < (best.queue[0].rank, best.queue[0].id):
                    best = host
        return best


@dataclass(slots=True, eq=False)
class Host:
    """A host for which the worker has tickets."""

    info: HostInfo
    slot: Slot
    health: Health
    queue: deque[Ticket] = field(default_factory=deque)
    tickets: int = 0
    """All that the worker has for it."""
    checks: int = 0
    """Questions that must be answered before any more of its URLs go."""

    def address(self, ticket: Ticket) -> str:
        """The URL to ask for. Seeds and redirects name their scheme on purpose."""
        state, url, route = self.info.state, ticket.url, ticket.route
        if state.no_tls and route.guessed:
            return with_scheme(url, "http")
        if state.https and url[4] == ":" and not route.hops and route.kind is not Kind.SEED:
            return with_scheme(url, "https")
        return url


@dataclass(slots=True, eq=False)
class Permit:
    """Permission to make one request through a slot."""

    slot: Slot
    sent_at: float | None = None
    over: bool = False
