"""One worker's share of the frontier: the tickets in hand, and which may go now.

The life of a URL: the store grants its ticket, which waits in its host's queue. `next` starts
it, with a permit at the host's slot. The permit ends with the download. The ticket is then settled,
given back, or set aside and put back for a retry. A batch takes the result to the store.

Invariants:
- No request starts without a permit from the timetable.
- Each ticket leaves through `settle` or `give_back`, once.
- Only slots that are ready, or nearly, are held; the store keeps all the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from crawlproj.frontier.health import Health
from crawlproj.frontier.hosts import Host, Permit, Slot
from crawlproj.frontier.politeness import HORIZON, TICKETS_PER_CONNECTION, UNRESOLVED, Politeness
from crawlproj.frontier.robots import Robots
from crawlproj.frontier.robots_cache import RobotsCache
from crawlproj.frontier.timetable import Timetable
from crawlproj.model import (
    Batch,
    Grant,
    HostInfo,
    Kind,
    Outcome,
    RobotsFile,
    SlotInfo,
    Ticket,
)
from crawlproj.urls import origin_of, path_of

_LONGEST_HOLD = 5.0
_MOST_LINKS = 16_000


class Forbidden(Exception):
    """robots.txt does not allow the URL."""


class Attempt(NamedTuple):
    """One try at one ticket. Without a permit, no request may be made for it."""

    ticket: Ticket
    host: Host
    url: str
    permit: Permit | None = None
    error: Exception | None = None
    """Why it cannot be requested: robots.txt forbids it, or its origin is out of reach."""


@dataclass(slots=True)
class Question:
    """The host is held back until its address, or this URL's robots.txt, is known."""

    host: Host
    ticket: Ticket
    url: str


class Frontier:
    """Decides which of a worker's tickets may start, and collects what became of them."""

    def __init__(
        self,
        politeness: Politeness,
        robots: RobotsCache,
        *,
        obey_robots: bool = True,
        needs_request: Callable[[Ticket], bool] | None = None,
    ) -> None:
        self._politeness = politeness
        self.robots = robots
        self._obey_robots = obey_robots
        self._needs_request = needs_request
        self.timetable = Timetable(politeness)
        self._hosts: dict[str, Host] = {}
        self._started = 0
        self._links = 0
        self._in_hand = 0
        """About how many tickets could go now, or are under way."""
        limit = politeness.connections
        self._window = 1 if limit == 1 else limit * TICKETS_PER_CONNECTION
        self.stopping = False
        """No more tickets start, but prerequisites of those that have started still go."""
        self.paused = False
        """The same, for a while."""
        self.outgoing = Batch()
        self.needs_store_at = float("inf")
        """When the next batch should leave if no connection is to stand idle."""

    # Starting

    def next(self, now: float) -> Attempt | Question | None:
        while slot := self.timetable.next_slot(
            now, only_prerequisites=self.stopping or self.paused or self.is_crowded
        ):
            if work := self._take(slot, now):
                return work
        return None

    @property
    def is_crowded(self) -> bool:
        """Responses that wait for the spider, and links that wait for the store, take memory."""
        return self._started >= 2 * self._politeness.connections or self._links > _MOST_LINKS

    def _take(self, slot: Slot, now: float) -> Attempt | Question | None:
        host = slot.best_host()
        if host is None:
            return None
        ticket = host.queue[0]
        url = host.address(ticket)
        permit = error = None
        if self._needs_request is None or self._needs_request(ticket):
            rules = self.robots.get(origin_of(url), now)
            if slot.name[0] == UNRESOLVED or (rules is None and self._needs_robots(ticket)):
                host.checks += 1
                if slot.name[0] != UNRESOLVED:
                    self.timetable.reserve(slot)
                self.timetable.schedule(slot)
                return Question(host, ticket, url)
            if isinstance(rules, Exception):
                error = rules
            elif not names_sitemaps(ticket):
                if rules and self._obey_robots:
                    slot.pace.ask_for(rules.delay, now)
                    if not rules.allows(path_of(url)):
                        self._begin(host)
                        return Attempt(ticket, host, url, error=Forbidden())
                slot.vetted = True
                if (permit := self.timetable.permit(slot, now)) is None:
                    return None
        self._begin(host)
        return Attempt(ticket, host, url, permit, error)

    def _needs_robots(self, ticket: Ticket) -> bool:
        return self._obey_robots or names_sitemaps(ticket)

    def _begin(self, host: Host) -> None:
        host.queue.popleft()
        self._started += 1
        self.timetable.schedule(host.slot)

    def ask_permit(self, slot_name: str, host: str, prerequisite: Callable[[Permit], None]) -> Slot:
        """Have `prerequisite` called when the slot lets a request without a ticket through."""
        slot = self.timetable.slot(slot_name, host)
        slot.prerequisites.append(prerequisite)
        self.timetable.unreserve(slot)
        self.timetable.schedule(slot)
        if not slot.leased:
            self.needs_store_at = 0.0
        return slot

    def pause(self, slot: Slot, seconds: float | None, now: float) -> None:
        slot.pace.pause(seconds, now)
        self.needs_store_at = 0.0

    def host(self, name: str) -> Host | None:
        return self._hosts.get(name)

    def hosts(self) -> list[Host]:
        return list(self._hosts.values())

    # Questions

    def learn_robots(self, file: RobotsFile, slot_name: str, now: float) -> tuple[Robots, bool]:
        """Also says whether the file slows the crawl."""
        self.outgoing.robots.append(file)
        rules = self.robots.add(file)
        slot = self.timetable.slots.get(slot_name)
        slower = bool(slot and self._obey_robots and slot.pace.ask_for(rules.delay, now))
        if slower:
            self.needs_store_at = 0.0
        return rules, slower

    def learn_slot(self, host: Host, slot_name: str) -> None:
        """The host's tickets go back, to be claimed again under the slot of its address."""
        host.info.slot = slot_name
        host.health.changed = True
        self._give_back_queue(host)

    def resume(self, host: Host, now: float) -> None:
        """One of the host's checks is over."""
        host.checks -= 1
        self.timetable.unreserve(host.slot)
        if host.health.is_backing_off(now):
            self._give_back_queue(host)
        self.timetable.schedule(host.slot)

    # Ending

    def settle(self, host: Host, outcome: Outcome, now: float) -> None:
        self.outgoing.outcomes.append(outcome)
        self._links += len(outcome.links)
        if self._links > _MOST_LINKS // 2:
            self.needs_store_at = 0.0
        host.tickets -= 1
        self.set_aside(host, now)

    def set_aside(self, host: Host, now: float) -> None:
        """A started ticket makes room for others. Unless settled, it is put or given back."""
        self._started -= 1
        slot = host.slot
        slot.load -= 1
        self._in_hand -= 1
        if slot.load <= self._most_tickets(slot) // 2 and self._in_hand <= self._window // 2:
            due = max(now, slot.pace.ready_at - HORIZON / 2)
            self.needs_store_at = min(self.needs_store_at, due)

    def take_up(self, host: Host) -> None:
        """Undo `set_aside`."""
        self._started += 1
        host.slot.load += 1
        self._in_hand += 1

    def put_back(self, host: Host, ticket: Ticket, now: float) -> None:
        if host.health.is_backing_off(now):
            self.give_back(host, ticket)
        else:
            host.queue.appendleft(ticket)
            host.slot.load += 1
            self.timetable.schedule(host.slot)

    def give_back(self, host: Host, ticket: Ticket) -> None:
        self.outgoing.returned.append(ticket)
        host.tickets -= 1
        self.needs_store_at = 0.0

    def _give_back_queue(self, host: Host, keep: int = 0) -> None:
        while len(host.queue) > keep:
            host.slot.load -= 1
            self.give_back(host, host.queue.pop())

    # The store

    def take_batch(self, now: float, *, leaving: bool = False) -> Batch:
        """Everything since the last batch. Hosts and slots with nothing left are let go."""
        self._in_hand = 0
        batch = self.outgoing
        for slot in list(self.timetable.slots.values()):
            pace = slot.pace
            for host in list(slot.hosts):
                # A ticket that waits for robots.txt may turn out to need no request.
                is_far_off = pace.ready_at > now + _LONGEST_HOLD and not host.checks
                unusable = is_far_off or not slot.leased
                if unusable or pace.delay:
                    self._give_back_queue(host, 0 if unusable else self._most_tickets(slot))
                if host.health.changed:
                    host.health.changed = False
                    batch.hosts.append(_copy(host.info))
                if not (host.tickets or host.checks):
                    slot.hosts.remove(host)
                    del self._hosts[host.info.name]
            held = bool(slot.hosts or slot.prerequisites or slot.connections) and not leaving
            if slot.leased or pace.paused_until > now:
                self._report(slot, held, now)
            if held:
                batch.load[slot.name] = slot.load
                # A slot that cannot go must not keep others from getting tickets.
                if pace.ready_at <= now + HORIZON:
                    stalled = any(host.checks for host in slot.hosts)
                    most = TICKETS_PER_CONNECTION if stalled else slot.load
                    self._in_hand += min(slot.load, most)
            else:
                slot.leased = False
                del self.timetable.slots[slot.name]
        batch.want = 0 if leaving or self.stopping else max(0, self._window - self._in_hand)
        batch.known_robots = self.robots
        batch.leaving = leaving
        self.outgoing, self._links = Batch(), 0
        self.needs_store_at = float("inf")
        return batch

    def _report(self, slot: Slot, held: bool, now: float) -> None:
        pace = slot.pace
        shared = slot.vetted and self.timetable.is_shared(slot)
        # While the lease lasts, the store needs only what a successor could not work out.
        news = (pace.delay, pace.paused_until, shared)
        if news != slot.reported or not held:
            slot.reported = news
            ready_at = max(pace.ready_at, now + pace.delay) if slot.starting else pace.ready_at
            info = SlotInfo(slot.name, replace(pace.state), ready_at, held, pace.delay, shared)
            self.outgoing.slots.append(info)

    def accept(self, grant: Grant, now: float) -> None:
        self.timetable.workers = grant.workers
        self._in_hand += len(grant.tickets)
        for file in grant.robots:
            self.robots.add(file)
        for info in grant.hosts:
            if info.name not in self._hosts:
                slot = self.timetable.slot(info.slot, info.name)
                self._hosts[info.name] = host = Host(info, slot, Health(info))
                slot.hosts.append(host)
        for ticket in grant.tickets:
            host = self._hosts[ticket.host]
            host.tickets += 1
            has_moved = host.info.slot != host.slot.name
            if host.health.changed and (host.health.is_backing_off(now) or has_moved):
                # It was backed off from or moved while the batch was under way.
                self.give_back(host, ticket)
            else:
                host.queue.append(ticket)
                host.slot.load += 1
        for lease in grant.slots:
            slot = self.timetable.slots.get(lease.name) or self.timetable.slot(
                lease.name, lease.name
            )
            slot.leased = lease.held
            slot.vetted = slot.vetted or lease.shared
            slot.pace.adopt(lease.state, lease.ready_at)
            self.timetable.schedule(slot)
        for slot in {self._hosts[info.name].slot for info in grant.hosts}:
            self.timetable.schedule(slot)
        if grant.more:
            self.needs_store_at = 0.0

    def _most_tickets(self, slot: Slot) -> int:
        return min(self._politeness.most_tickets(slot.pace.rule, slot.pace.state), self._window)


def names_sitemaps(ticket: Ticket) -> bool:
    """Whether the ticket stands for the sitemaps that a robots.txt names."""
    return ticket.route.kind is Kind.SITEMAP and ticket.url.endswith("/robots.txt")


def _copy(info: HostInfo) -> HostInfo:
    """The store's thread gets a copy. Health replaces the state's lists, and never edits them."""
    return replace(info, state=replace(info.state))
