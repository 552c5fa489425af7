"""How fast a site may be asked. Hosts that share one delay go through one slot."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz

from crawlproj.frontier.domains import registered_domain
from crawlproj.model import SlotState
from crawlproj.urls import name_of

POLITENESS_KEYS = ("host", "domain", "ip")
UNRESOLVED = "?"
"""Starts the slot name of a host whose address is not known yet."""

HORIZON = 0.25
"""Tickets are claimed this long before their slot opens."""
TICKETS_PER_CONNECTION = 8
_LEAST_SLOWDOWN = 0.25
_MOST_SLOWDOWN = 60.0
_RECOVERY = 0.9


@dataclass(frozen=True, slots=True)
class Rule:
    """The delay and the number of connections that the user allows a host."""

    delay: float = 1.0
    jitter: float = 0.5
    concurrency: int = 1


@dataclass(frozen=True, slots=True)
class Throttle:
    """The AUTOTHROTTLE settings."""

    start_delay: float
    max_delay: float
    target_concurrency: float


@dataclass(frozen=True, kw_only=True)
class Politeness:
    """Which hosts share a delay, and the rule for each."""

    default: Rule = Rule()
    by_domain: Mapping[str, Rule] = field(default_factory=dict)
    local: str | None = None
    """The name of a host that is read from a folder, and needs no delay."""
    key: str = "host"
    throttle: Throttle | None = None
    connections: int = 64
    """Over all hosts."""

    def slot_of(self, host: str) -> str:
        name = name_of(host)
        if self.key == "ip":
            return UNRESOLVED + name
        return registered_domain(name) if self.key == "domain" else name.removeprefix("www.")

    def rule_for(self, host: str) -> Rule:
        """That of the nearest listed domain."""
        if self.local and name_of(host).removeprefix("www.") == self.local:
            return Rule(0.0, 0.0, self.connections)
        name = name_of(host) if self.by_domain else ""
        while name and name not in self.by_domain:
            name = name.partition(".")[2]
        return self.by_domain[name] if name else self.default

    def delay(self, rule: Rule, state: SlotState) -> float:
        delay = max(rule.delay, state.asked, state.slowdown)
        if self.throttle is None:
            return delay
        return max(delay, self.throttle.start_delay if state.throttle is None else state.throttle)

    def most_tickets(self, rule: Rule, state: SlotState) -> int:
        """Few tickets in hand keep the order exact; more keep fast connections busy."""
        if rule.concurrency == 1 or self.delay(rule, state):
            return rule.concurrency
        return rule.concurrency * TICKETS_PER_CONNECTION


class Pace:
    """When one slot's next request may start."""

    def __init__(self, politeness: Politeness, rule: Rule) -> None:
        self._politeness = politeness
        self.rule = rule
        self.state = SlotState()
        self.ready_at = self.paused_until = float("-inf")
        self.delay = politeness.delay(rule, self.state)

    def adopt(self, state: SlotState, ready_at: float) -> None:
        """Take in what the store knows, where it is stricter."""
        own = self.state
        own.asked = max(own.asked, state.asked)
        if ready_at > self.ready_at:
            self.ready_at = ready_at
            own.slowdown = max(own.slowdown, state.slowdown)
        if own.throttle is None:
            own.throttle = state.throttle
        self._update()

    def obey(self, rule: Rule) -> None:
        if rule.delay > self.rule.delay or rule.concurrency < self.rule.concurrency:
            delay = max(rule.delay, self.rule.delay)
            self.rule = Rule(delay, rule.jitter, min(rule.concurrency, self.rule.concurrency))
            self._update()

    def ask_for(self, delay: float, now: float) -> bool:
        """Take the delay of a robots.txt, and say whether it slows the slot."""
        if delay <= self.state.asked:
            return False
        self.state.asked = delay
        self._update()
        self.ready_at = max(self.ready_at, now + delay)
        return delay > self.rule.delay

    def sent(self, now: float) -> None:
        if self.delay:
            gap = self.delay * (1 + self.rule.jitter * random.random())
            self.ready_at = max(self.ready_at, now + gap)

    def answered(self, status: int, latency: float, sent_at: float) -> None:
        state, throttle = self.state, self._politeness.throttle
        if not (state.slowdown or throttle):
            return
        if status < 400 and sent_at >= self.paused_until:
            state.slowdown *= _RECOVERY
            if state.slowdown < _LEAST_SLOWDOWN / 10:
                state.slowdown = 0.0
        if throttle:
            current = throttle.start_delay if state.throttle is None else state.throttle
            target = latency / throttle.target_concurrency
            # Error pages are quick to make, so they never speed the crawl up.
            if status < 400 or target > current:
                state.throttle = min(max(target, (current + target) / 2), throttle.max_delay)
        self._update()
        self.ready_at = max(self.ready_at, sent_at + self.delay)

    def pause(self, seconds: float | None, now: float) -> None:
        # Requests that were in flight together are refused together, and slow it once.
        if now >= self.paused_until:
            self.state.slowdown = min(max(2 * self.delay, _LEAST_SLOWDOWN), _MOST_SLOWDOWN)
            self._update()
        wait = max(self.delay, 1.0 if seconds is None else seconds)
        self.paused_until = max(self.paused_until, now + wait)
        self.ready_at = max(self.ready_at, self.paused_until)

    def _update(self) -> None:
        self.delay = self._politeness.delay(self.rule, self.state)


def retry_after(value: str, server_date: str, wall_clock: float) -> float | None:
    """The seconds that a Retry-After header asks for. A date is read on the server's clock."""
    value = value.strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 365 * 86_400.0)
    until = _timestamp(value)
    return None if until is None else max(0.0, until - (_timestamp(server_date) or wall_clock))


def _timestamp(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return mktime_tz(parts) if parts else None
    except ValueError, OverflowError:
        return None
