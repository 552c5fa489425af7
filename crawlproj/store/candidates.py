"""Chooses the hosts whose URLs a worker claims next. It locks nothing, so `Claim` checks again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

import orjson

from crawlproj.frontier.politeness import HORIZON
from crawlproj.model import Batch, SlotState
from crawlproj.store.plan import Plan
from crawlproj.store.urls import Urls
from crawlproj.urls import site_of

WITH_SLOTS = "FROM hosts h LEFT JOIN slots g ON g.name = h.slot WHERE h.first IS NOT NULL"
_MOST_EXCLUDED = 256


@dataclass(slots=True)
class Candidate:
    """A host that has queued URLs, and whose slot is about to open."""

    name: str
    slot: str
    rank: float
    waiting: int
    claimed: int
    fetched: int
    down_since: float | None
    state: str
    noise: str | None
    slot_state: str | None
    delay: float = 0.0
    count: int = 0
    """How many of its URLs the worker can use. It is 0 for a host that has reached its limit."""


@dataclass(slots=True)
class Choice:
    """The best hosts that may go."""

    hosts: dict[str, Candidate] = field(default_factory=dict)
    more: bool = False
    """Others may have been hidden behind these."""
    reach: float = -inf
    """A URL with a higher rank than this would not have changed the choice."""

    def slots(self) -> set[str]:
        return {host.slot for host in self.hosts.values()}

    def twins(self) -> set[str]:
        """Their names with and without www."""
        return {prefix + site_of(name) for name in self.hosts for prefix in ("", "www.")}


def ask_choice(urls: Urls, worker: int, batch: Batch, now: float) -> Callable[[], Choice]:
    urls.flush_hosts()
    job, plan, load = urls.job, urls.plan, batch.load
    if not (batch.want and job["queued"]) or job.pages_left(plan.limits.pages) <= job["claimed"]:
        return Choice
    politeness = plan.politeness
    most = politeness.most_tickets(politeness.default, SlotState())
    full = [slot for slot, tickets in load.items() if tickets >= most]
    full = [] if politeness.by_domain or politeness.local else full[:_MOST_EXCLUDED]
    reply = urls.db.ask(
        "SELECT h.name, h.slot, h.rank, h.waiting, h.claimed, h.fetched, h.down_since, h.state,"
        f" h.noise, g.state {WITH_SLOTS} AND h.retry_at <= ?"
        " AND coalesce(g.ready_at, 0) <= ?"
        " AND coalesce(g.worker, ?) = ? AND h.slot NOT IN (SELECT slot FROM ROWS(slot text) r)"
        " ORDER BY h.rank, h.first LIMIT ?",
        now,
        now + HORIZON,
        worker,
        worker,
        batch.want + len(load) - len(full),
        rows=[(slot,) for slot in full or [""]],
    )
    return lambda: _choose([Candidate(*values) for values in reply()], plan, batch)


def _choose(candidates: list[Candidate], plan: Plan, batch: Batch) -> Choice:
    politeness, limit = plan.politeness, plan.limits.per_host
    choice, load, total = Choice(), Counter(batch.load), 0
    for host in candidates:
        if total >= batch.want:
            break
        choice.reach = host.rank
        rule = politeness.rule_for(host.name)
        state = SlotState(**orjson.loads(host.slot_state or "{}"))
        count = min(politeness.most_tickets(rule, state) - load[host.slot], batch.want)
        if limit:
            count = min(count, limit - host.fetched - host.claimed)
        if count > 0 or 0 < limit <= host.fetched:
            host.count, host.delay = max(0, count), politeness.delay(rule, state)
            choice.hosts[host.name] = host
            load[host.slot] += min(host.count, host.waiting)
            total += min(host.count, host.waiting)
    if total < batch.want:
        choice.reach = inf
    # Many hosts behind one slot may have hidden the others.
    choice.more = 0 < total < batch.want <= len(candidates)
    return choice
