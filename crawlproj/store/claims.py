"""Hands a worker the best URLs of the chosen hosts, within the crawl's limits."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import ceil
from operator import attrgetter

import orjson

from crawlproj.frontier.politeness import HORIZON
from crawlproj.model import Batch, Grant, HostInfo, HostState, Kind, RobotsFile, Skip, Ticket
from crawlproj.store.candidates import Choice
from crawlproj.store.leases import Clock, Leases
from crawlproj.store.schema import CLAIMED, QUEUED, SKIPPED
from crawlproj.store.urls import Row, Urls
from crawlproj.urls import host_of, site_of

_SKIPPED_AT_ONCE = 5000


class Claim:
    """One worker's request for work. All that it needs to know is asked at the start."""

    def __init__(self, urls: Urls, worker: int, batch: Batch, choice: Choice) -> None:
        self._urls, self._batch, self._hosts = urls, batch, choice.hosts
        self._limits = urls.plan.limits
        self.grant = Grant(more=choice.more)
        self._leases = Leases(urls.db, worker, {*batch.load, *choice.slots()})
        by_count = defaultdict[int, list[str]](list)
        for host in self._hosts.values():
            by_count[host.count].append(host.name)
        self._best = [urls.ask_best(names, count) for count, names in by_count.items() if count]
        origins = (f"{scheme}://{host}" for host in self._hosts for scheme in ("http", "https"))
        self._robots = urls.db.ask(
            "SELECT b.origin, body, fetched_at FROM ROWS(origin text) r"
            " JOIN robots b ON b.origin = r.origin",
            rows=[(origin,) for origin in origins if origin not in batch.known_robots],
            plain=False,
        )
        self._site_counts = urls.db.ask(
            "SELECT h.name, fetched, claimed FROM ROWS(name text) r"
            " JOIN hosts h ON h.name = r.name",
            rows=[(name,) for name in choice.twins()] if self._limits.per_host else [],
        )

    def fill(self, clock: Clock) -> Grant:
        job, grant, batch, leases = self._urls.job, self.grant, self._batch, self._leases
        allowed = job.pages_left(self._limits.pages) - job["claimed"]
        want = max(0, int(min(batch.want, self._fair_share(), allowed)))
        referers = {row: referer for reply in self._best for row, referer in reply()}
        rows = self._within_levels(self._within_sites(self._in_order(referers, clock)))[:want]
        hosts = {row.host: self._hosts[row.host] for row in rows}
        slots = {*batch.load, *(host.slot for host in hosts.values())}
        grant.slots = leases.acquire(slots, batch.load, clock)
        for host in hosts.values():
            leases.expect_delay(host.slot, host.delay)
            state = HostState(**orjson.loads(host.state))
            since = None if host.down_since is None else clock.local(host.down_since)
            grant.hosts.append(HostInfo(host.name, host.slot, state, down_since=since))
        leases.flush()
        noise = {name: orjson.loads(host.noise or "{}") for name, host in hosts.items()}
        for row in rows:
            self._urls.move(row, CLAIMED)
            row.worker = leases.worker
            grant.tickets.append(
                Ticket(
                    row.id, row.url, row.host, row.depth, row.rank, referers[row],
                    row.pattern, row.attempts, row.route(), noise=noise[row.host],
                )
            )  # fmt: skip
        for origin, body, fetched_at in self._robots():
            moment = fetched_at + job.clock_offset
            if host_of(origin) in hosts and moment <= clock.now + HORIZON:
                grant.robots.append(RobotsFile(origin, body, clock.local(moment)))
        self._urls.flush_hosts()
        return grant

    def _fair_share(self) -> int:
        """One worker must not hoard a short queue while the others stand idle."""
        job, plan = self._urls.job, self._urls.plan
        share = ceil((job["queued"] + job["claimed"]) / max(plan.workers, len(job.workers)))
        return max(share, plan.politeness.connections) - sum(self._batch.load.values())

    def _in_order(self, rows: Iterable[Row], clock: Clock) -> list[Row]:
        """Best first, less the hosts that another worker has taken since they were chosen."""
        hosts, by = self._hosts, clock.now + HORIZON
        taken = {name for name, host in hosts.items() if not self._leases.is_open(host.slot, by)}
        self.grant.more |= bool(taken)
        rows = sorted((row for row in rows if row.host not in taken), key=attrgetter("rank", "id"))
        if self._urls.plan.order.by_size:
            rows.sort(key=lambda row: -hosts[row.host].waiting)
        return rows

    def _within_sites(self, rows: list[Row]) -> list[Row]:
        """For max_per_host, which counts a name with and without www as one."""
        if not (limit := self._limits.per_host):
            return rows
        fetched, used = Counter[str](), Counter[str]()
        for name, done, claimed in self._site_counts():
            fetched[site_of(name)] += done
            used[site_of(name)] += done + claimed
        for name in self._hosts:
            if fetched[site_of(name)] >= limit:
                self._skip(Skip.MAX_PER_HOST, name)
        kept = []
        for row in rows:
            used[site := site_of(row.host)] += 1
            if used[site] <= limit:
                kept.append(row)
        return kept

    def _within_levels(self, rows: list[Row]) -> list[Row]:
        limit, urls = self._limits.per_level, self._urls
        if not (limit and rows):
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


def _is_no_page(row: Row) -> bool:
    route = row.route()
    return route.kind in (Kind.SITEMAP, Kind.OUTSIDE) or bool(route.trap_test)
