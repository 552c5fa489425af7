"""Crawls a link graph through the real frontier and store, with no network and a made-up clock."""

from collections.abc import Callable
from dataclasses import dataclass, field

import orjson

from crawlproj.frontier.frontier import Frontier
from crawlproj.frontier.orders import ORDERS
from crawlproj.frontier.politeness import Politeness, Rule
from crawlproj.frontier.robots_cache import RobotsCache
from crawlproj.frontier.seen import SeenCache
from crawlproj.items import RECORD_KEYS, TypedLine
from crawlproj.model import KEY_SIZE, Kind, Link, Outcome, Route
from crawlproj.store.files import PAGES, Files
from crawlproj.store.job_row import load_job
from crawlproj.store.leases import Clock
from crawlproj.store.plan import Limits, Plan
from crawlproj.store.schema import JobState
from crawlproj.store.setup import add_seeds, open_crawl, prepare_run
from crawlproj.store.sqlite import Sqlite
from crawlproj.store.store import Store
from crawlproj.urls import fingerprint

COMMIT_INTERVAL = 0.1


@dataclass
class Web:
    """Any URL that is not a key of `links` or `redirects` is a page without links."""

    seeds: list[str]
    links: dict[str, list[str]]
    redirects: dict[str, str] = field(default_factory=dict)
    nofollow: dict[str, list[str]] = field(default_factory=dict)
    """Each page's rel=nofollow links, which come after its others."""
    broken: set[str] = field(default_factory=set)
    """The URLs that answer 500."""
    has_items: bool = False
    """Each URL yields an item, which names it and its status."""
    content_hash: Callable = lambda url: None


def plan_for(order="bfs", *, connections=1, at_once=None, delay=0.0, **limits):
    """`at_once` is the most connections to one host."""
    rule = Rule(delay=delay, jitter=0.0, concurrency=at_once or connections)
    return Plan(
        order=ORDERS.get(order, order),
        politeness=Politeness(default=rule, connections=connections),
        limits=Limits(**limits),
    )


def seed_link(url):
    return Link(url, fingerprint(url), step=0, route=Route(Kind.SEED))


class _ExactClock(Clock):
    """The workers' own clocks show the made-up time."""

    def __init__(self, db, job):
        super().__init__(db, job)
        self._before = self._after = db.uptime()


class Replay:
    """One crawl. `connect` opens its database, and `latency` gives the seconds that a URL takes."""

    def __init__(self, web, plan, folder, *, connect=None, latency=lambda url: 0.01):
        self.web, self.plan, self.folder, self.latency = web, plan, folder, latency
        self._connect = connect or (lambda: Sqlite(folder / "store.sqlite"))
        self._connections = []
        self.now = 1000.0
        self.wall_error = 0.0
        """How far the database's wall clock is ahead of `now`."""
        self.requests = []
        """The time and URL of each, as the sites would log them."""
        self.db = self.connect()
        self.open(plan)

    def connect(self):
        db = self._connect()
        db.now, db.uptime = lambda: self.now + self.wall_error, lambda: self.now
        self._connections.append(db)
        return db

    def open(self, plan):
        """What a command does before its workers start. The earlier ones are taken for dead."""
        self.plan = plan
        open_crawl(self.db, plan, owner="replay", fresh=JobState())
        prepare_run(self.db, plan, self.folder, {"limits": repr(plan.limits)})
        add_seeds(self.db, plan, map(seed_link, self.web.seeds), "pages")

    def join(self, number=0):
        return Worker(self, number)

    def step(self, workers):
        """Lets each worker act once, and moves the clock to the next thing that happens."""
        for worker in workers:
            worker.land()
            worker.commit()
            worker.start()
        moments = [moment for worker in workers for moment in worker.next_moments()]
        self.now = max(self.now, min([self.now + COMMIT_INTERVAL, *moments]))

    def run(self, *workers, until=lambda: False):
        """Returns every URL requested so far, in order."""
        workers = workers or [self.join()]
        last_count, idle_since = 0, self.now
        while not (until() or all(worker.drained for worker in workers)):
            self.step(workers)
            if len(self.requests) > last_count:
                last_count, idle_since = len(self.requests), self.now
            assert self.now < idle_since + 100, "the crawl is stuck"
        return [url for _, url in self.requests]

    @property
    def job(self):
        return load_job(self.db)

    def records(self):
        Files(self.folder, self.db).copy_records()
        data = (self.folder / PAGES).read_bytes()[: self.job.lengths.get(PAGES, 0)]
        return [orjson.loads(line) for line in data.splitlines()]

    def close(self):
        for db in self._connections:
            db.close()


class Worker:
    """One that is no longer stepped is dead, or frozen."""

    def __init__(self, replay, number):
        self._replay, plan = replay, replay.plan
        self.store = Store(
            replay.connect(), replay.folder, plan, owner=f"replay/{number}", clock=_ExactClock
        )
        self.store.join()
        self.frontier = Frontier(
            plan.politeness, RobotsCache(lambda _: "replay"), obey_robots=False
        )
        self._offers = SeenCache(lambda url: None)
        self.flying = []
        """When each download under way ends, and its Attempt."""
        self.drained = False

    def commit(self, *, leaving=False):
        grant = self.store.exchange(self.frontier.take_batch(self._replay.now, leaving=leaving))
        self.frontier.accept(grant, self._replay.now)
        self.drained = grant.drained
        return grant

    def start(self):
        replay = self._replay
        while start := self.frontier.next(replay.now):
            assert self.frontier.timetable.sending(start.permit, replay.now)
            replay.requests.append((replay.now, start.url))
            self.flying.append((replay.now + replay.latency(start.url), start))

    def land(self):
        now = self._replay.now
        for ends_at, start in self.flying:
            if ends_at <= now:
                self.frontier.timetable.end_permit(start.permit)
                self.frontier.settle(start.host, self._outcome(start.ticket), now)
        self.flying = [flight for flight in self.flying if flight[0] > now]

    def next_moments(self):
        wakes_at = self.frontier.timetable.wakes_at()
        return [ends_at for ends_at, _ in self.flying] + ([wakes_at] if wakes_at else [])

    def _outcome(self, ticket):
        web, offers, url, depth = self._replay.web, self._offers, ticket.url, ticket.depth + 1
        target = web.redirects.get(url)
        status = 301 if target else 500 if url in web.broken else 200
        record = {"url": url, "status": status, "location": target}
        record["content_hash"] = web.content_hash(url)
        outcome = Outcome(ticket, record=dict.fromkeys(RECORD_KEYS) | record)
        if target:
            outcome.links = [Link(target, fingerprint(target), step=0)]
            outcome.beside = fingerprint(target)[:KEY_SIZE]
        else:
            credited, uncredited = web.links.get(url, []), web.nofollow.get(url, [])
            outcome.links = offers.offer(offers.news([*credited, *uncredited], depth), depth)
            outcome.credited, outcome.uncredited = offers.pack(credited), offers.pack(uncredited)
        if ticket.route.kind is Kind.SEED:
            outcome.tallies.append("reached")
        if web.has_items:
            outcome.items = [TypedLine(orjson.dumps([url, status]) + b"\n")]
            outcome.items[0].typed = f"{url} {status}"
        return outcome
