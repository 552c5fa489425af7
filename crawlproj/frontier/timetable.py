"""The gates that a worker holds: which of them is next, and whether it may give a turn.

Invariants:
- No turn is given without a lease on the gate.
- A gate with a delay gives no turn until that long after its last request was written.
"""

from heapq import heappop, heappush
from itertools import count

from crawlproj.frontier.hosts import Gate, Turn
from crawlproj.frontier.politeness import Pace, Politeness

_ERRAND = (float("-inf"), 0)


class Timetable:
    def __init__(self, politeness: Politeness) -> None:
        self._politeness = politeness
        self.gates: dict[str, Gate] = {}
        self.workers = 1
        """In the whole crawl."""
        self._ready: list[tuple[tuple[float, int], int, Gate]] = []
        self._sleeping: list[tuple[float, int, Gate]] = []
        self._versions = count(1)
        self._connections = 0
        self._reserved: set[Gate] = set()

    def gate(self, name: str, host: str) -> Gate:
        """It obeys the strictest rule of its hosts."""
        rule = self._politeness.rule_for(host)
        gate = self.gates.get(name)
        if gate is None:
            gate = self.gates[name] = Gate(name, Pace(self._politeness, rule))
        gate.pace.obey(rule)
        return gate

    def schedule(self, gate: Gate) -> None:
        """Call after any change to what waits at the gate."""
        gate.version = next(self._versions)
        if not gate.leased:
            return
        if gate.errands:
            heappush(self._ready, (_ERRAND, gate.version, gate))
        elif host := gate.best_host():
            first = host.queue[0]
            heappush(self._ready, ((first.rank, first.id), gate.version, gate))

    def next_gate(self, now: float, *, only_errands: bool) -> Gate | None:
        """Lets errands go, and gives the gate with the best ticket while a connection is free."""
        sleeping, ready, limit = self._sleeping, self._ready, self._politeness.connections
        while sleeping and sleeping[0][0] <= now:
            _, version, gate = heappop(sleeping)
            if version == gate.version:
                self.schedule(gate)
        while ready and self._connections < limit:
            is_full = only_errands or self._connections + len(self._reserved) >= limit
            if is_full and ready[0][0] is not _ERRAND:
                break
            _, version, gate = heappop(ready)
            if version != gate.version:
                continue
            if not gate.errands:
                return gate
            if turn := self.turn(gate, now):
                gate.errands.popleft()(turn)
                self.schedule(gate)
        return None

    def wakes_at(self) -> float | None:
        return self._sleeping[0][0] if self._sleeping else None

    def reserve(self, gate: Gate) -> None:
        """Keep a connection for an errand that is about to ask.

        Otherwise all new hosts would be asked for robots.txt before any for a page, and their
        connections would have closed by then.
        """
        self._reserved.add(gate)

    def unreserve(self, gate: Gate) -> None:
        self._reserved.discard(gate)

    def turn(self, gate: Gate, now: float) -> Turn | None:
        pace = gate.pace
        most = pace.rule.concurrency // self.workers if self.is_shared(gate) else 0
        if gate.starting or gate.connections >= (most or pace.rule.concurrency):
            return None
        if pace.ready_at > now:
            heappush(self._sleeping, (pace.ready_at, gate.version, gate))
            return None
        gate.connections += 1
        gate.starting = pace.delay > 0
        self._connections += 1
        return Turn(gate)

    def is_shared(self, gate: Gate) -> bool:
        return not gate.pace.delay and 1 < self.workers <= gate.pace.rule.concurrency

    def sending(self, turn: Turn, now: float) -> bool:
        """False if the gate has closed while the connection was being made."""
        gate = turn.gate
        if now < gate.pace.paused_until or not gate.leased:
            return False
        turn.sent_at = now
        gate.pace.sent(now)
        if gate.starting:
            gate.starting = False
            self.schedule(gate)
        return True

    def end_turn(self, turn: Turn) -> None:
        if not turn.over:
            turn.over = True
            gate = turn.gate
            gate.starting = gate.starting and turn.sent_at is not None
            gate.connections -= 1
            self._connections -= 1
            self.schedule(gate)
