"""The slots that a worker holds: which of them is next, and whether it may give a permit.

Invariants:
- No permit is given without a lease on the slot.
- A slot with a delay gives no permit until that long after its last request was written.
"""

from heapq import heappop, heappush
from itertools import count

from crawlproj.frontier.hosts import Permit, Slot
from crawlproj.frontier.politeness import Pace, Politeness

_PREREQUISITE = (float("-inf"), 0)


class Timetable:
    """Gives out permits, within each slot's delay and the limits on connections."""

    def __init__(self, politeness: Politeness) -> None:
        self._politeness = politeness
        self.slots: dict[str, Slot] = {}
        self.workers = 1
        """In the whole crawl."""
        self._ready: list[tuple[tuple[float, int], int, Slot]] = []
        self._sleeping: list[tuple[float, int, Slot]] = []
        self._versions = count(1)
        self._connections = 0
        self._reserved: set[Slot] = set()

    def slot(self, name: str, host: str) -> Slot:
        """It obeys the strictest rule of its hosts."""
        rule = self._politeness.rule_for(host)
        slot = self.slots.get(name)
        if slot is None:
            slot = self.slots[name] = Slot(name, Pace(self._politeness, rule))
        slot.pace.obey(rule)
        return slot

    def schedule(self, slot: Slot) -> None:
        """Call after any change to what waits at the slot."""
        slot.version = next(self._versions)
        if not slot.leased:
            return
        if slot.prerequisites:
            heappush(self._ready, (_PREREQUISITE, slot.version, slot))
        elif host := slot.best_host():
            first = host.queue[0]
            heappush(self._ready, ((first.rank, first.id), slot.version, slot))

    def next_slot(self, now: float, *, only_prerequisites: bool) -> Slot | None:
        """Start the prerequisites that are due, and return the slot with the best ticket."""
        sleeping, ready, limit = self._sleeping, self._ready, self._politeness.connections
        while sleeping and sleeping[0][0] <= now:
            _, version, slot = heappop(sleeping)
            if version == slot.version:
                self.schedule(slot)
        while ready and self._connections < limit:
            is_full = only_prerequisites or self._connections + len(self._reserved) >= limit
            if is_full and ready[0][0] is not _PREREQUISITE:
                break
            _, version, slot = heappop(ready)
            if version != slot.version:
                continue
            if not slot.prerequisites:
                return slot
            if permit := self.permit(slot, now):
                slot.prerequisites.popleft()(permit)
                self.schedule(slot)
        return None

    def wakes_at(self) -> float | None:
        return self._sleeping[0][0] if self._sleeping else None

    def reserve(self, slot: Slot) -> None:
        """Keep a connection for a prerequisite that is about to ask.

        Otherwise all new hosts would be asked for robots.txt before any for a page, and their
        connections would have closed by then.
        """
        self._reserved.add(slot)

    def unreserve(self, slot: Slot) -> None:
        self._reserved.discard(slot)

    def permit(self, slot: Slot, now: float) -> Permit | None:
        pace = slot.pace
        most = pace.rule.concurrency // self.workers if self.is_shared(slot) else 0
        if slot.starting or slot.connections >= (most or pace.rule.concurrency):
            return None
        if pace.ready_at > now:
            heappush(self._sleeping, (pace.ready_at, slot.version, slot))
            return None
        slot.connections += 1
        slot.starting = pace.delay > 0
        self._connections += 1
        return Permit(slot)

    def is_shared(self, slot: Slot) -> bool:
        return not slot.pace.delay and 1 < self.workers <= slot.pace.rule.concurrency

    def sending(self, permit: Permit, now: float) -> bool:
        """False if the slot has closed while the connection was being made."""
        slot = permit.slot
        if now < slot.pace.paused_until or not slot.leased:
            return False
        permit.sent_at = now
        slot.pace.sent(now)
        if slot.starting:
            slot.starting = False
            self.schedule(slot)
        return True

    def end_permit(self, permit: Permit) -> None:
        if not permit.over:
            permit.over = True
            slot = permit.slot
            slot.starting = slot.starting and permit.sent_at is not None
            slot.connections -= 1
            self._connections -= 1
            self.schedule(slot)
