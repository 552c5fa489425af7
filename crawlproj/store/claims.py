"""Hands a worker the best URLs of the hosts that may go, within the crawl's limits."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil

import orjson

from crawlproj.frontier.politeness import HORIZON
from crawlproj.model import (
    Batch,
    Grant,
    HostInfo,
    HostState,
    Kind,
    RobotsFile,
    Skip,
    SlotState,
    Ticket,
)
from crawlproj.store.leases import Clock, Leases
from crawlproj.store.schema import CLAIMED, QUEUED, SKIPPED
from crawlproj.store.urls import Row, Urls
from crawlproj.urls import site_of

_SKIPPED_AT_ONCE = 5000
_MOST_EXCLUDED = 256
_OUTSIDE_PATIENCE = 20.0
_WITH_SLOTS = "FROM hosts h LEFT JOIN slots g ON g.name = h.slot WHERE h.first IS NOT NULL"


@dataclass(slots=True)
class _Candidate:
    name: str
    slot: str
    waiting: int
    down_since: float | None
    state: str
    noise: str | None
    slot_state: str | None
    delay: float = 0.0


class Claim:
    """One worker's request for work, during one transaction."""

    def __init__(self, urls: Urls, leases: Leases, clock: Clock, batch: Batch) -> None:
        self._urls, self._leases, self._clock, self._batch = urls, leases, clock, batch
        self._limits = urls.plan.limits
        self._hosts: dict[str, _Candidate] = {}
        self.grant = Grant()

    def fill(self) -> Grant:
        job, grant, batch = self._urls.job, self.grant, self._batch
        allowed = job.pages_left(self._limits.pages) - job["claimed"]
        want = int(min(batch.want, self._fair_share(), allowed))
        rows = self._within_levels(self._choose())[:want] if want > 0 and job["queued"] else []
        hosts = {row.host: self._hosts[row.host] for row in rows}
        slots = {*batch.load, *(host.slot for host in hosts.values())}
        grant.slots = self._leases.acquire(slots, batch.load)
        for host in hosts.values():
            self._leases.expect_delay(host.slot, host.delay)
            state = HostState(**orjson.loads(host.state))
            since = None if host.down_since is None else self._clock.local(host.down_since)
            grant.hosts.append(HostInfo(host.name, host.slot, state, down_since=since))
        self._leases.flush()
        self._issue(rows)
        self._add_robots(list(hosts))
        self._urls.flush_hosts()
        return grant

    def _fair_share(self) -> int:
        """One worker must not hoard a short queue while the others stand idle."""
        job, plan = self._urls.job, self._urls.plan
        share = ceil((job["queued"] + job["claimed"]) / max(plan.workers, len(job.workers)))
        return max(share, plan.politeness.connections) - sum(self._batch.load.values())

    def _choose(self) -> list[Row]:
        """The best queued URLs of the best hosts, best first."""
        politeness, batch = self._urls.plan.politeness, self._batch
        load = Counter(batch.load)
        by_count: defaultdict[int, list[str]] = defaultdict(list)
        total = 0
        candidates = self._candidates()
        fetched, used = self._pages_by_site(candidates)
        for host in candidates:
            if total >= batch.want:
                break
            rule = politeness.rule_for(host.name)
            state = SlotState(**orjson.loads(host.slot_state or "{}"))
            count = min(politeness.most_tickets(rule, state) - load[host.slot], batch.want)
            if limit := self._limits.per_host:
                site = site_of(host.name)
                if fetched[site] >= limit:
                    self._skip(Skip.MAX_PER_HOST, host.name)
                count = min(count, limit - used[site])
                used[site] += max(0, min(count, host.waiting))
            if count > 0:
                host.delay = politeness.delay(rule, state)
                self._hosts[host.name] = host
                by_count[count].append(host.name)
                load[host.slot] += min(count, host.waiting)
                total += min(count, host.waiting)
        # Many hosts behind one slot may have hidden the others.
        self.grant.more |= 0 < total < batch.want <= len(candidates)
        rows = [row for count, names in by_count.items() for row in self._urls.best(names, count)]
        rows.sort(key=lambda row: (row.rank, row.id))
        if self._urls.plan.order.by_size:
            rows.sort(key=lambda row: -self._hosts[row.host].waiting)
        return rows

    def _pages_by_site(self, hosts: list[_Candidate]) -> tuple[Counter[str], Counter[str]]:
        """For max_per_host: the pages fetched, and those with the claimed ones."""
        sites = {site_of(host.name) for host in hosts} if self._limits.per_host else ()
        fetched, used = Counter[str](), Counter[str]()
        for name, done, claimed in self._urls.db.run(
            "SELECT h.name, fetched, claimed FROM ROWS(name text) r"
            " JOIN hosts h ON h.name = r.name",
            rows=[(prefix + site,) for site in sites for prefix in ("", "www.")],
        ):
            fetched[site_of(name)] += done
            used[site_of(name)] += done + claimed
        return fetched, used

    def _candidates(self) -> list[_Candidate]:
        politeness, load = self._urls.plan.politeness, self._batch.load
        most = politeness.most_tickets(politeness.default, SlotState())
        full = [slot for slot, tickets in load.items() if tickets >= most]
        full = [] if politeness.by_domain or politeness.local else full[:_MOST_EXCLUDED]
        found = self._urls.db.select_plain(
            "SELECT h.name, h.slot, h.waiting, h.down_since, h.state,"
            f" h.noise, g.state {_WITH_SLOTS} AND h.retry_at <= ?"
            " AND coalesce(g.ready_at, 0) <= ?"
            " AND coalesce(g.worker, ?) = ? AND h.slot NOT IN (SELECT slot FROM ROWS(slot text) r)"
            " ORDER BY h.rank, h.first LIMIT ?",
            self._clock.now,
            self._clock.now + HORIZON,
            self._leases.worker,
            self._leases.worker,
            self._batch.want + len(load) - len(full),
            rows=[(slot,) for slot in full or [""]],
        )
        return [_Candidate(*values) for values in found]

    def _within_levels(self, rows: list[Row]) -> list[Row]:
        limit, urls = self._limits.per_level, self._urls
        if not limit:
            return rows
        query = "SELECT depth, count(*) FROM urls WHERE worker IS NOT NULL GROUP BY depth"
        claimed = Counter(dict(urls.db.run(query)))
        kept = []
        for row in rows:
            fetched = urls.job.levels.get(str(row.depth), 0)
            if _is_no_page(row):
                kept.append(row)  # It is no page of the level at which it was named.
            elif fetched >= limit and row.state == QUEUED:
                urls.move(row, SKIPPED, Skip.MAX_PER_LEVEL)
                self._skip(Skip.MAX_PER_LEVEL, row.host, f"AND depth = {row.depth}")
            elif fetched + claimed[row.depth] < limit:
                claimed[row.depth] += 1
                kept.append(row)
        return kept

    def _skip(self, reason: Skip, host: str, condition: str = "") -> None:
        rest = f"FROM urls u WHERE host = ? AND state = {QUEUED} {condition} LIMIT ?"
        for row in self._urls.select(rest, host, _SKIPPED_AT_ONCE):
            if reason == Skip.MAX_PER_HOST or not _is_no_page(row):
                self._urls.move(row, SKIPPED, reason)
        self.grant.more = True

    def _issue(self, rows: list[Row]) -> None:
        urls = self._urls
        referers = dict(
            urls.db.select_plain(
                "SELECT u.id, u.url FROM ROWS(id int) r JOIN urls u ON u.id = r.id",
                rows=[(id_,) for id_ in {row.referer for row in rows} if id_],
            )
        )
        noise = {name: orjson.loads(host.noise or "{}") for name, host in self._hosts.items()}
        for row in rows:
            urls.move(row, CLAIMED)
            row.worker = self._leases.worker
            self.grant.tickets.append(
                Ticket(
                    row.id, row.url, row.host, row.depth, row.rank, referers.get(row.referer),
                    row.pattern, row.attempts, row.route(), noise=noise[row.host],
                )
            )  # fmt: skip

    def _add_robots(self, hosts: list[str]) -> None:
        known = self._batch.known_robots
        origins = (f"{scheme}://{host}" for host in hosts for scheme in ("http", "https"))
        for origin, body, fetched_at in self._urls.db.run(
            "SELECT b.origin, body, fetched_at FROM ROWS(origin text) r"
            " JOIN robots b ON b.origin = r.origin",
            rows=[(origin,) for origin in origins if origin not in known],
        ):
            if (moment := fetched_at + self._urls.job.clock_offset) <= self._clock.now + HORIZON:
                self.grant.robots.append(RobotsFile(origin, body, self._clock.local(moment)))


def _is_no_page(row: Row) -> bool:
    route = row.route()
    return route.kind in (Kind.SITEMAP, Kind.OUTSIDE) or bool(route.trap_test)


def worth_waiting(urls: Urls, now: float) -> bool:
    """Whether a host with queued URLs will be ready within the crawl's patience."""
    plan = urls.plan
    # Until some host has answered, there is no outage to sit out: the seeds are simply dead.
    outage = plan.patience if urls.job.live_origin else -1.0
    return bool(
        urls.db.run(
            f"SELECT 1 {_WITH_SLOTS} AND coalesce(g.ready_at, 0) <= ?"
            " AND (h.retry_at <= ? OR h.retry_at <= coalesce(h.down_since, ?) + ?) LIMIT 1",
            now + plan.longest_wait,
            now,
            now,
            outage,
        )
    )


def skip_busy_sites(urls: Urls, now: float) -> None:
    """Give up the outside links for which the crawl would have to wait long."""
    for row in urls.select(
        "FROM hosts h JOIN slots g ON g.name = h.slot JOIN urls u ON u.host = h.name"
        f" AND u.state = {QUEUED} WHERE h.first IS NOT NULL AND g.ready_at > ?",
        now + _OUTSIDE_PATIENCE + 2 * urls.plan.politeness.default.delay,
    ):
        if row.route().kind is Kind.OUTSIDE:
            urls.move(row, SKIPPED, Skip.BUSY)
    urls.flush_hosts()


def unpark_hosts(urls: Urls, now: float) -> bool:
    """Let the hosts that have never answered have their last try. False if there are none."""
    return bool(urls.job["queued"]) and bool(
        urls.db.run(
            "UPDATE hosts SET retry_at = 0"
            " WHERE first IS NOT NULL AND retry_at > ? AND state LIKE ? RETURNING name",
            now,
            '%"parked":true%',
        )
    )
