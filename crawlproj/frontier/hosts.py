"""The hosts and slots that a worker holds, and when a host counts as down."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlproj.frontier.politeness import Pace
from crawlproj.model import HostInfo, Ticket
from crawlproj.urls import with_scheme

FAILURES_IN_A_ROW = 5
NEXT_RUN = float("inf")
_LONGEST_REST = 600.0


@dataclass(slots=True, eq=False)
class Slot:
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
    info: HostInfo
    slot: Slot
    queue: deque[Ticket] = field(default_factory=deque)
    tickets: int = 0
    """All that the worker has for it."""
    checks: int = 0
    """Questions that must be answered before any more of its URLs go."""
    served_at: float = float("-inf")
    """When the last request that it answered well was sent."""
    changed: bool = False

    def address(self, ticket: Ticket) -> str:
        """The URL to ask for. Seeds and redirects name their scheme on purpose."""
        state, url, extra = self.info.state, ticket.url, ticket.extra
        if state.no_tls and extra.get("guessed"):
            return with_scheme(url, "http")
        if state.https and url[4] == ":" and "hops" not in extra and "seed" not in extra:
            return with_scheme(url, "https")
        return url

    def answered(self, url: str, status: int, sent_at: float, *, page: bool) -> None:
        state = self.info.state
        scheme = "https" if url[4] == "s" else "http"
        if scheme not in state.answered:
            state.answered.append(scheme)
            self.changed = True
        if is_failure(status) or not page:
            return
        self.served_at = max(self.served_at, sent_at)
        if state.rests and status < 300:
            state.witness = url  # The old one may be broken for good.
        if state.failures or state.rests:
            self.recovered()
        if status < 300 and (state.witness is None or (scheme == "https" and not state.https)):
            state.witness = url
            state.https = scheme == "https"
            self.changed = True

    def failed(self, ticket: Ticket) -> bool:
        """Count a failure, and say whether the host may be down."""
        state = self.info.state
        state.failures += ticket.attempts == 0
        self.changed = True
        return state.failures >= FAILURES_IN_A_ROW or state.rests > 0

    def recovered(self) -> None:
        state = self.info.state
        state.failures = state.rests = 0
        state.trouble = self.info.down_since = None
        self.changed = True

    def rest(self, trouble: str, now: float, *, until_next_run: bool = False) -> None:
        info = self.info
        if info.down_since is None:
            info.down_since, info.state.rests = now, 0
        info.state.rests += 1
        info.state.trouble = trouble
        info.state.no_tls = info.state.no_tls and bool(info.state.answered)
        wait = min(2.0 ** min(info.state.rests, 16), _LONGEST_REST)
        info.rest_until = NEXT_RUN if until_next_run else now + wait
        self.changed = True

    def is_resting(self, now: float) -> bool:
        return self.info.rest_until is not None and self.info.rest_until > now


@dataclass(slots=True, eq=False)
class Permit:
    """Leave to make one request through a slot."""

    slot: Slot
    sent_at: float | None = None
    over: bool = False


def is_failure(status: int) -> bool:
    """Whether asking again may give another answer."""
    return status >= 500 or status in (408, 429)
