"""Workers, the slots that they hold, and what becomes of both when a worker dies."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import orjson

from crawlproj.model import HostInfo, SlotInfo, SlotState
from crawlproj.store.clock import job_time, read_clock
from crawlproj.store.database import Database
from crawlproj.store.schema import QUEUED, JobState, to_json
from crawlproj.store.urls import Urls

LEASE_SECONDS = 15.0
_NEVER = 1e18


class Clock:
    """Converts between the job's time and this worker's, erring late either way."""

    def __init__(self, db: Database, job: Callable[[], JobState]) -> None:
        """`job` is called once the clock is read, as both answers come in one round trip."""
        before, read, self._after = time.monotonic(), read_clock(db), time.monotonic()
        self._before = min(before + db.lag, self._after)
        offset = job().clock_offset
        self.now = job_time(db, job(), read)
        self.has_jumped = job().clock_offset != offset
        self.exact: dict[float, float] = {}
        """The moments that were shared. Read back, they need no allowance for a round trip."""

    def shared(self, moment: float) -> float:
        shared = moment - self._before + self.now
        self.exact[shared] = moment
        return min(max(0.0, shared), _NEVER)

    def local(self, moment: float) -> float:
        return self.exact.get(moment, moment - self.now + self._after)


@dataclass(slots=True)
class SlotRow:
    """A row of the `slots` table."""

    name: str
    worker: int | None = None
    shared: int = 0
    ready_at: float = 0.0
    delay: float = 0.0
    state: str = "{}"


class Leases:
    """Some rows of the `slots` table, during one transaction of one worker."""

    def __init__(self, db: Database, worker: int, names: Iterable[str]) -> None:
        self._db, self.worker, self._names = db, worker, set(names)
        self._changed: set[str] = set()
        self._reply = db.ask(
            "SELECT g.name, worker, shared, ready_at, delay, state"
            " FROM ROWS(name text) r JOIN slots g ON g.name = r.name",
            rows=[(name,) for name in self._names],
        )

    @cached_property
    def _rows(self) -> dict[str, SlotRow]:
        stored = {values[0]: SlotRow(*values) for values in self._reply()}
        return {name: stored.get(name) or SlotRow(name) for name in self._names}

    def is_open(self, name: str, by: float) -> bool:
        row = self._rows[name]
        return row.worker in (None, self.worker) and row.ready_at <= by

    def report(self, slots: list[SlotInfo], clock: Clock) -> None:
        for info in slots:
            row = self._rows[info.name]
            mine = row.worker == self.worker
            row.ready_at = max(row.ready_at, clock.shared(info.ready_at))
            if mine or info.delay > row.delay:
                row.delay, row.state = float(info.delay), to_json(info.state)
            row.shared = int(info.shared and (mine or bool(row.shared)))
            if mine and (row.shared or not info.held):
                row.worker = None
            self._changed.add(info.name)
        self.flush()

    def acquire(
        self, names: Collection[str], held: Collection[str], clock: Clock
    ) -> list[SlotInfo]:
        """Lease what is free. Nothing is said of a slot in `held` that is open and ours alone.

        A slot of ours may have been closed by its former users, when a site asked them to pause.
        """
        infos = []
        for name in names:
            row = self._rows[name]
            if row.worker == self.worker and name in held and row.ready_at <= clock.now:
                continue
            if row.worker is None and not row.shared:
                row.worker = self.worker
                self._changed.add(name)
            state = SlotState(**orjson.loads(row.state))
            usable = row.worker == self.worker or bool(row.shared)
            ready_at = clock.local(row.ready_at)
            infos.append(SlotInfo(name, state, ready_at, usable, row.delay, bool(row.shared)))
        return infos

    def expect_delay(self, name: str, delay: float) -> None:
        """Should this worker die, its successor waits that long."""
        row = self._rows[name]
        if row.worker == self.worker and delay > row.delay:
            row.delay = float(delay)
            self._changed.add(name)

    def flush(self) -> None:
        rows = [self._rows[name] for name in self._changed]
        self._changed.clear()
        self._db.run(
            "INSERT INTO slots SELECT * FROM"
            " ROWS(name text, worker int, shared int, ready_at real, delay real, state text) r"
            " WHERE true ON CONFLICT (name) DO UPDATE SET worker = excluded.worker,"
            " shared = excluded.shared, ready_at = excluded.ready_at, delay = excluded.delay,"
            " state = excluded.state",
            rows=[(r.name, r.worker, r.shared, r.ready_at, r.delay, r.state) for r in rows],
        )


def save_hosts(db: Database, hosts: list[HostInfo], clock: Clock) -> None:
    db.run(
        "UPDATE hosts SET slot = r.slot, state = r.state, down_since = r.down_since,"
        " retry_at = coalesce(r.retry_at, hosts.retry_at)"
        " FROM ROWS(name text, slot text, state text, retry_at real, down_since real) r"
        " WHERE hosts.name = r.name",
        rows=[
            (
                info.name,
                info.slot,
                to_json(info.state),
                None if info.retry_at is None else clock.shared(info.retry_at),
                None if info.down_since is None else clock.shared(info.down_since),
            )
            for info in hosts
        ],
    )


def dismiss(urls: Urls, worker: int, now: float) -> None:
    """Take back all that a worker held. It may have sent a request a moment ago."""
    del urls.job.workers[str(worker)]
    urls.flush()
    for row in urls.select("FROM urls u WHERE worker = ?", worker):
        urls.move(row, QUEUED)
    urls.db.run(
        "UPDATE slots SET worker = NULL,"
        " ready_at = CASE WHEN ready_at > ? + delay THEN ready_at ELSE ? + delay END"
        " WHERE worker = ?",
        now,
        now,
        worker,
    )
    if not urls.job.workers:
        # The next run may have a delay.
        urls.db.run("UPDATE slots SET shared = 0 WHERE shared = 1")
