"""The `urls` table during one transaction. Every change of a URL's state is counted here."""

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from crawlproj.model import Link, Route, Skip
from crawlproj.store.database import Database
from crawlproj.store.job_row import JobRow
from crawlproj.store.log import Log
from crawlproj.store.plan import Plan
from crawlproj.store.schema import BACKLOG, CLAIMED, DONE, QUEUED, SKIPPED, JobState
from crawlproj.urls import host_of

_COLUMNS = "id key tail host url referer depth rank state reason worker attempts pattern extra"
_TYPES = "int int int text text int int real int text int int text text"
_SELECT = "SELECT " + ", ".join(f"u.{column}" for column in _COLUMNS.split())
_ROWS = f"ROWS({', '.join(map(' '.join, zip(_COLUMNS.split(), _TYPES.split(), strict=True)))})"
_COUNTERS = {QUEUED: "queued", BACKLOG: "queued", CLAIMED: "claimed", DONE: "done"}
WAITING = (Skip.SUSPECT, Skip.TRAP)
_FIRST = -1e18
_NEW = BACKLOG - 1
_LONG_QUEUE = 100_000
"""From here on, a commit's new URLs seldom share a page of the queue's index."""

halves = struct.Struct("<qq").unpack


def pack_keys(keys: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(keys)}q", *keys)


def unpack_keys(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}q", packed)


def rank_bonus(route: Route) -> float:
    """A Request's priority outweighs any depth."""
    return (route.asks("priority") or 0) * 1e6


@dataclass(slots=True, eq=False)
class Row:
    """A row of the `urls` table."""

    id: int
    key: int
    tail: int
    host: str
    url: str
    referer: int | None
    depth: int
    rank: float
    state: int
    reason: str | None
    worker: int | None
    attempts: int
    pattern: str | None
    extra: str | None

    def route(self) -> Route:
        return Route.from_json(self.extra)


@dataclass(slots=True)
class HostChange:
    """What one transaction adds to a host's counts."""

    waiting: int = 0
    claimed: int = 0
    fetched: int = 0
    lead: float = inf
    """The best rank that has joined its queue; minus infinity after any other change to that."""


class Urls:
    """Rows are changed in memory, and written by `flush`. Queries see only what was flushed."""

    def __init__(
        self, db: Database, plan: Plan, worker: int = 0, locks: Collection[str] | None = None
    ) -> None:
        self.db, self.plan, self._worker = db, plan, worker
        self.locks = locks
        """The names that the transaction has locked. None stands for the whole crawl."""
        self._job_row = JobRow(db, None if locks is None else worker)
        self.has_backlog = plan.order.by_depth and not (plan.order.by_size or db.has_named_locks)
        """Other orders need each URL in its host's queue, and so do locks on single hosts."""
        self.log = Log(db, is_deferred=locks is not None)
        self.credit: dict[int, float] = {}
        """By key, what this transaction's links do to ranks. A new URL takes its own at once."""
        self._flushes = 0
        self.hosts: defaultdict[str, HostChange] = defaultdict(HostChange)
        self.suspects: Counter[str] = Counter()
        """How many have joined each family."""
        self._loaded: dict[int, Row] = {}
        self._new: dict[int, Row] = {}
        self._moved: dict[int, Row] = {}
        self._edited: dict[int, Row] = {}

    @cached_property
    def job(self) -> JobState:
        """The first use waits for the database, so ask the transaction's other questions first."""
        return self._job_row.job

    @cached_property
    def _id_class(self) -> tuple[int, int]:
        """A step and a remainder. Workers that add URLs side by side each take every nth id."""
        workers = list(self.job.workers)
        return (1, 0) if self.locks is None else (len(workers), workers.index(str(self._worker)))

    def select(self, rest: str, *parameters: Any, rows: Any = None) -> list[Row]:
        """`rest` goes on from FROM, and calls the table `u`."""
        return self._rows(self.db.select_plain(f"{_SELECT} {rest}", *parameters, rows=rows))

    def _rows(self, found: Iterable[Sequence[Any]]) -> list[Row]:
        known = self._loaded.setdefault
        return [known(values[0], Row(*values)) for values in found]

    def where_in(self, column: str, values: Iterable[int]) -> list[Row]:
        return self.ask_in(column, values)()

    def ask_in(self, column: str, values: Iterable[int]) -> Callable[[], list[Row]]:
        """`where_in`, asked ahead. It is asked again if a flush has outdated the answer."""
        query = f"{_SELECT} FROM ROWS(value int) r JOIN urls u ON u.{column} = r.value"
        rows, flushes = [(value,) for value in values], self._flushes
        reply = self.db.ask(query, rows=rows)
        return lambda: self._rows(
            reply() if flushes == self._flushes else self.db.select_plain(query, rows=rows)
        )

    def ask_best(
        self, hosts: Sequence[str], most: int
    ) -> Callable[[], list[tuple[Row, str | None]]]:
        """Each host's first queued URLs, with the URLs of their referers."""
        reply = self.db.ask(
            f"{_SELECT}, p.url FROM ROWS(name text) r JOIN urls u ON u.id AMONG[SELECT q.id"
            f" FROM urls q WHERE q.host = r.name AND q.state = {QUEUED} ORDER BY q.rank, q.id"
            " LIMIT ?] LEFT JOIN urls p ON p.id = u.referer",
            most,
            rows=[(host,) for host in hosts],
        )

        def best() -> list[tuple[Row, str | None]]:
            found = reply()
            rows = self._rows(values[:-1] for values in found)
            return [(row, values[-1]) for row, values in zip(rows, found, strict=True)]

        return best

    def add(self, link: Link, depth: int, referer: int | None) -> Row:
        step, remainder = self._id_class
        self.job.urls += 1 + (remainder - self.job.urls - 1) % step
        rank = self.plan.order.first_rank(depth, seed=referer is None and not depth)
        if link.route.trap_test:
            depth, rank = 0, _FIRST
        key, tail = halves(link.fingerprint)
        rank -= rank_bonus(link.route)
        if (effect := self.credit.pop(key, None)) is not None:
            rank = rank + effect if self.plan.order.additive else effect
        row = Row(
            self.job.urls, key, tail, host_of(link.url), link.url, referer, depth, float(rank),
            _NEW, None, None, 0, link.pattern, link.route.to_json(),
        )  # fmt: skip
        self._new[row.id] = self._loaded[row.id] = row
        self.place(row, link.skip, waits=link.waits)
        return row

    def place(self, row: Row, skip: str | None = None, *, waits: bool = False) -> None:
        """Queue a URL, unless a verdict or the depth limit says otherwise, or it is a suspect."""
        if skip is None:
            if 0 < self.plan.limits.depth < row.depth:
                skip = Skip.DEPTH
            elif self.plan.goes_first and not (
                self.job.sitemaps_read or self.plan.goes_first(row.url, row.route())
            ):
                skip = Skip.SITEMAPS_FIRST
            elif self.plan.traps and row.pattern and row.reason in WAITING:
                return
            elif self.plan.traps and row.pattern and waits:
                skip = Skip.SUSPECT
                self.suspects[row.pattern] += 1
        self.move(row, SKIPPED if skip else BACKLOG if self._can_wait(row) else QUEUED, skip)

    def _can_wait(self, row: Row) -> bool:
        """A suspect's family must see it in the queue."""
        is_long = self.has_backlog and self.job["queued"] >= _LONG_QUEUE
        return is_long and row.state in (_NEW, BACKLOG) and not row.pattern

    def move(self, row: Row, state: int, reason: str | None = None) -> None:
        if (state, reason) == (row.state, row.reason):
            return
        self._count(row, -1)
        row.state, row.reason, row.worker = state, reason and str(reason), None
        self._count(row, 1)
        self._moved[row.id] = row

    def edited(self, row: Row) -> None:
        """Anything but its state has changed."""
        self._edited[row.id] = row
        if row.state == QUEUED:
            self.reranked(row.host)

    def reranked(self, host: str) -> None:
        self.hosts[host].lead = -inf

    def _count(self, row: Row, amount: int) -> None:
        state = row.state
        if state == QUEUED:
            host = self.hosts[row.host]
            host.waiting += amount
            is_newest = amount > 0 and row.id == self.job.urls and row.id in self._new
            host.lead = min(host.lead, row.rank if is_newest else -inf)
        elif state == CLAIMED:
            self.hosts[row.host].claimed += amount
        if state != _NEW:
            self.job.count(_COUNTERS.get(state) or f"skipped:{row.reason}", amount)

    def flush(self) -> None:
        run, new, edited = self.db.run, self._new, self._edited
        self._flushes += bool(self._moved or edited)
        run(f"INSERT INTO urls SELECT * FROM {_ROWS} r", rows=_values(new.values()))
        run(
            "UPDATE urls SET state = r.state, reason = r.reason, worker = r.worker"
            " FROM ROWS(id int, state int, reason text, worker int) r WHERE urls.id = r.id",
            rows=[
                (row.id, row.state, row.reason, row.worker)
                for row in self._moved.values()
                if row.id not in new
            ],
        )
        run(
            "UPDATE urls SET url = r.url, referer = r.referer, depth = r.depth, rank = r.rank,"
            f" attempts = r.attempts, pattern = r.pattern, extra = r.extra FROM {_ROWS} r"
            " WHERE urls.id = r.id",
            rows=_values(row for row in edited.values() if row.id not in new),
        )
        for rows in (self._loaded, new, self._moved, edited):
            rows.clear()

    def flush_hosts(self) -> None:
        """Bring the counts and ranks of the hosts up to date with their URLs."""
        self.flush()
        assert self.locks is None or all(host in self.locks for host in self.hosts)
        slot_of = self.plan.politeness.slot_of
        self.db.run(
            "INSERT INTO hosts (name, slot, waiting, claimed, fetched) SELECT * FROM"
            " ROWS(name text, slot text, waiting int, claimed int, fetched int) r"
            " WHERE true ON CONFLICT (name) DO UPDATE SET"
            " waiting = hosts.waiting + excluded.waiting,"
            " claimed = hosts.claimed + excluded.claimed,"
            " fetched = hosts.fetched + excluded.fetched",
            rows=[
                (name, slot_of(name), change.waiting, change.claimed, change.fetched)
                for name, change in self.hosts.items()
            ],
        )
        by_size = self.plan.order.by_size
        rank = "-hosts.waiting" if by_size else "q.rank"
        # Most new URLs only join the back of a queue, which then need not be looked at.
        self.db.run(
            f"UPDATE hosts SET (rank, first) = (SELECT {rank}, q.id FROM urls q"
            f" WHERE q.host = hosts.name AND q.state = {QUEUED} ORDER BY q.rank, q.id LIMIT 1)"
            " FROM ROWS(name text, lead real) r"
            " WHERE hosts.name = r.name AND coalesce(r.lead < hosts.rank, true)",
            rows=[
                (name, -inf if by_size else change.lead)
                for name, change in self.hosts.items()
                if change.lead < inf
            ],
        )
        self.hosts.clear()

    def close(self) -> None:
        """Write all that is left, before the commit."""
        self.flush_hosts()
        self._job_row.job = self.job
        self._job_row.save()
        self.log.close()


def _values(rows: Iterable[Row]) -> list[tuple[Any, ...]]:
    return [
        (
            r.id, r.key, r.tail, r.host, r.url, r.referer, r.depth, r.rank,
            r.state, r.reason, r.worker, r.attempts, r.pattern, r.extra,
        )
        for r in rows
    ]  # fmt: skip
