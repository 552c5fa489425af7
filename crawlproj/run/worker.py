"""Keeps one process supplied with tickets, and its results committed."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from crawlproj.model import Batch, Link, SlotInfo
from crawlproj.run.shift import Shift
from crawlproj.run.visit import Visit
from crawlproj.store.database import LeaseLost, StoreUnavailable
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.store.store import Store

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl

logger = logging.getLogger(__name__)
T = TypeVar("T")

COMMIT_INTERVAL = 0.1


class Worker:
    def __init__(self, crawl: Crawl, wake_engine: Callable[[], None]) -> None:
        self._crawl, self._wake_engine = crawl, wake_engine
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "store")
        self._store: Store | None = None
        self.shift = Shift(crawl, self.nudge)
        self.counts: dict[str, int] = {}
        self._drained = False
        self._leaving = False
        self._due = asyncio.Event()
        self._commit_at = 0.0
        self._commit_timer: asyncio.TimerHandle | None = None
        self._wake_at = float("inf")
        self._nudged = False
        self._task = asyncio.create_task(self._run())

    @property
    def drained(self) -> bool:
        return self._drained and not self.shift.frontier.outgoing.roots

    def next_visit(self) -> Visit | None:
        visit = self.shift.next_visit()
        if visit is None:
            self._set_timers()
        return visit

    def settle(self, visit: Visit) -> None:
        frontier = visit.shift.frontier
        if frontier.is_crowded:
            self.nudge()
        visit.shift.settle(visit)
        if frontier.needs_store_at < self._commit_at:
            self._set_timers()

    def nudge(self) -> None:
        """Have the engine ask for a request. By itself it does so only after a download."""
        if not self._nudged:
            self._nudged = True
            self._loop.call_soon(self._wake)

    def _wake(self) -> None:
        self._nudged = False
        if self._crawl.is_stopping():
            self.shift.stop()
            self.next_visit()
        else:
            self._wake_engine()

    def _set_timers(self) -> None:
        frontier, now = self.shift.frontier, time.monotonic()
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

    async def _in_thread(self, function: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._thread, function)

    async def _run(self) -> None:
        try:
            await self._crawl.patiently(lambda: self._in_thread(self._join))
            while not await self._commit():
                now = time.monotonic()
                self._commit_at = float("inf")
                self._commit_by(min(now + COMMIT_INTERVAL, self.shift.frontier.needs_store_at), now)
                if not self._leaving:
                    await self._due.wait()
        except Exception as error:
            self.shift.end()
            self._crawl.fail(error)

    def _join(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._crawl.open_store()
        self._store.join()

    async def _commit(self) -> bool:
        """True after the last one."""
        store, shift, started = self._store, self.shift, time.monotonic()
        assert store
        self._due.clear()
        self._commit_at = 0.0
        batch = shift.frontier.take_batch(started, leaving=self._leaving)
        self._drained = self._drained and not batch.roots
        if batch.outcomes:
            self.nudge()  # There is room again.
        try:
            grant = await self._in_thread(lambda: store.exchange(batch))
        except (LeaseLost, StoreUnavailable) as error:
            return await self._rejoin(batch, error)
        if batch.leaving:
            return True
        shift.safe_until = started + LEASE_SECONDS / 2
        shift.accept(grant)
        self.counts, self._drained = grant.counts, grant.drained
        self.nudge()
        return False

    async def _rejoin(self, unsent: Batch, error: Exception) -> bool:
        """Drop the uncommitted work, which is fetched again, but keep what sites asked of us."""
        now = time.monotonic()
        self.shift.end()
        last = self.shift.frontier.take_batch(now, leaving=True)
        slots: list[SlotInfo] = [*unsent.slots, *last.slots]
        roots: list[Link] = [*unsent.roots, *last.roots]
        self.shift = Shift(self._crawl, self.nudge)
        for slot in slots:
            slot.held = False
        moves = [*unsent.moves, *last.moves]
        self.shift.frontier.outgoing = Batch(slots=slots, roots=roots, moves=moves)
        logger.warning("Dropped the uncommitted pages: %r", error)
        await self._crawl.patiently(lambda: self._in_thread(self._join))
        return False

    async def close(self) -> None:
        """Commit what is left, and give up the lease."""
        self.shift.end()
        self._leaving = True
        self._due.set()
        await self._task
        if self._store:
            with suppress(Exception):
                await self._in_thread(self._store.close)
        self._thread.shutdown()
