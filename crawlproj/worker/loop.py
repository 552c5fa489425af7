"""Keeps one process supplied with tickets, and its results committed."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from crawlproj.frontier.frontier import Attempt
from crawlproj.model import Batch
from crawlproj.net.sessions import CookieJars
from crawlproj.store.database import LeaseLost, StoreUnavailable
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.store.store import Store
from crawlproj.worker.control import Control
from crawlproj.worker.session import LeaseSession

logger = logging.getLogger(__name__)

COMMIT_INTERVAL = 0.1
_SHORTEST_INTERVAL = 0.01


class Engine(Protocol):
    """What carries attempts out."""

    def is_open(self) -> bool:
        """False while no attempt may start: before the start, during a pause, and at the end."""

    def run(self, session: LeaseSession, attempt: Attempt) -> None:
        """Start it. It must end in `session.finish`."""

    def drained(self) -> None:
        """No worker has anything left to do."""


class Worker:
    """The loop of one process: start what may go, and exchange results for new tickets."""

    _engine: Engine
    _task: asyncio.Task[None] | None = None

    def __init__(
        self,
        new_session: Callable[[Callable[[], None]], LeaseSession],
        open_store: Callable[[], Store],
        jars: CookieJars,
        control: Control,
        patience: float,
    ) -> None:
        self._new_session, self._open_store = new_session, open_store
        self._jars, self._control, self._patience = jars, control, patience
        self._thread = ThreadPoolExecutor(1, "store")
        self._store: Store | None = None
        self.session = new_session(self.nudge)
        self.counts: dict[str, int] = {}
        """The whole job's, as of the last exchange."""
        self.joined = asyncio.Event()
        """Set once the job's cookies and counts are known."""
        self._drained = False
        self._leaving = False
        self._due = asyncio.Event()
        self._commit_at = 0.0
        self._commit_timer: asyncio.TimerHandle | None = None
        self._wake_at = float("inf")
        self._nudged = False

    def start(self, engine: Engine) -> None:
        self._engine, self._loop = engine, asyncio.get_running_loop()
        self._task = asyncio.create_task(self._run())

    @property
    def drained(self) -> bool:
        outgoing = self.session.frontier.outgoing
        return self._drained and not (outgoing.roots or outgoing.started)

    def nudge(self) -> None:
        """Look for work on the event loop's next turn."""
        if not self._nudged:
            self._nudged = True
            self._loop.call_soon(self._wake)

    def _wake(self) -> None:
        self._nudged = False
        session = self.session
        is_open = self._engine.is_open()
        if self._control.is_stopping:
            session.stop()
        else:
            # Requests without a ticket go on, such as one that `start()` awaits.
            session.frontier.paused = not is_open
        while attempt := session.next_attempt():
            self._engine.run(session, attempt)
        self._set_timers()

    def _set_timers(self) -> None:
        frontier, now = self.session.frontier, time.monotonic()
        wake_at = frontier.timetable.wakes_at()
        if wake_at is not None and not now < self._wake_at <= wake_at:
            self._wake_at = wake_at
            # The loop's timers are rounded to milliseconds, and must not ring early.
            self._loop.call_later(max(0.0, wake_at - now) + 0.001, self._ring)
        self._commit_by(frontier.needs_store_at, now)

    def _ring(self) -> None:
        self._wake_at = float("inf")
        self.nudge()

    def _commit_by(self, moment: float, now: float) -> None:
        if moment < self._commit_at:
            self._commit_at = moment
            if self._commit_timer:
                self._commit_timer.cancel()
            self._commit_timer = self._loop.call_later(max(0.0, moment - now), self._due.set)

    async def _in_thread[T](self, function: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._thread, function)

    async def _run(self) -> None:
        try:
            await self._join()
            idle_wait = _SHORTEST_INTERVAL
            while not await self._commit():
                now, frontier = time.monotonic(), self.session.frontier
                self._commit_at = float("inf")
                # A worker that waits for the others' links, or for the end, asks soon at first.
                is_idle = not (self.counts.get("queued") or frontier.hosts())
                idle_wait = min(2 * idle_wait, COMMIT_INTERVAL) if is_idle else _SHORTEST_INTERVAL
                interval = idle_wait if is_idle else COMMIT_INTERVAL
                self._commit_by(min(now + interval, frontier.needs_store_at), now)
                if not self._leaving:
                    await self._due.wait()
        except Exception as error:
            self.session.end()
            self._control.fail(error)
        self.joined.set()

    async def _join(self) -> None:
        def join() -> None:
            if self._store:
                self._store.close()
            self._store = self._open_store()
            self._store.join()

        await self._control.patiently(lambda: self._in_thread(join), self._patience)

    async def _commit(self) -> bool:
        """True after the last one."""
        store, session, started = self._store, self.session, time.monotonic()
        assert store
        self._due.clear()
        self._commit_at = 0.0
        if not self._leaving:
            # A URL that robots.txt has just forbidden would go back, and wait out a long delay.
            self._wake()
        batch = session.frontier.take_batch(started, leaving=self._leaving)
        batch.cookies += self._jars.take_changes()
        self._drained = self._drained and not (batch.roots or batch.started)
        if batch.outcomes:
            self.nudge()  # There is room again.
        idle = session.outages.idle_hosts(started)
        try:
            grant = await self._in_thread(lambda: store.exchange(batch))
        except (LeaseLost, StoreUnavailable) as error:
            await self._rejoin(batch, error)
            return False
        if batch.leaving:
            return True
        session.safe_until = started + LEASE_SECONDS / 2
        self._jars.accept(grant.cookies)
        session.accept(grant)
        session.outages.check_idle(idle, has_room=len(grant.tickets) < batch.want)
        self.counts, self._drained = grant.counts, grant.drained
        self.joined.set()
        if grant.drained:
            self._engine.drained()
        self.nudge()
        return False

    async def _rejoin(self, unsent: Batch, error: Exception) -> None:
        """Drop the uncommitted pages, which are fetched again, but keep all that would be lost."""
        self.session.end()
        last = self.session.frontier.take_batch(time.monotonic(), leaving=True)
        self.session = self._new_session(self.nudge)
        self.session.frontier.outgoing = Batch(
            slots=[replace(slot, held=False) for slot in (*unsent.slots, *last.slots)],
            roots=unsent.roots + last.roots,
            started=unsent.started + last.started,
            moves=unsent.moves + last.moves,
            cookies=unsent.cookies,
        )
        logger.warning("Dropped the uncommitted pages: %r", error)
        await self._join()

    async def close(self) -> None:
        """Commit what is left, and give up the lease."""
        self.session.end()
        self._leaving = True
        self._due.set()
        if self._task:
            await self._task
        if self._store:
            with suppress(Exception):
                await self._in_thread(self._store.close)
        self._thread.shutdown()
