"""A worker's time under one lease: its frontier, and the waiting that goes with it.

When the lease is lost the whole session is dropped, with all that it had not committed.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from crawlproj.content.suspects import Suspects
from crawlproj.frontier.frontier import Attempt, Frontier, Question
from crawlproj.frontier.hosts import Permit
from crawlproj.frontier.seen import SeenCache
from crawlproj.model import Grant, Kind, Link, Outcome, Skip
from crawlproj.store.plan import Plan
from crawlproj.urls import host_of, origin_of
from crawlproj.worker.control import Control
from crawlproj.worker.network import Network, Postponed, Retry, SlotTaken
from crawlproj.worker.outages import Outages
from crawlproj.worker.prerequisites import Prerequisites
from crawlproj.worker.seeding import Seeding

logger = logging.getLogger(__name__)

_PAUSE_WORTH_SAYING = 10
_LAST = 1e5
"""Added to a rank, it puts the URL behind all others of its priority."""


class LeaseSession:
    """Starts attempts, gives out permits, and takes each attempt's result."""

    def __init__(
        self,
        frontier: Frontier,
        network: Network,
        plan: Plan,
        seeding: Seeding,
        control: Control,
        *,
        has_secrets: bool,
        nudge: Callable[[], None],
    ) -> None:
        """`nudge` is called when something may be ready to start, or to commit."""
        self.frontier, self._plan, self._seeding = frontier, plan, seeding
        self._control, self._nudge = control, nudge
        self.seen = SeenCache(seeding.filter.judge)
        self.suspects = Suspects(self.seen)
        self.outages = Outages(frontier, network, plan, spawn=self._spawn, say=control.say)
        self.prerequisites = Prerequisites(
            frontier, network, self.outages, plan, has_secrets=has_secrets, say=control.say
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting: set[asyncio.Future[Permit]] = set()
        self.safe_until = 0.0
        """No request is sent later than this, as the lease may have passed to another worker."""
        self._ended = False

    def accept(self, grant: Grant) -> None:
        if [move for move in grant.moves if self._seeding.move(*move)]:
            self.seen.forget()
        self.outages.live_origin = self.outages.live_origin or grant.live_origin
        self.outages.reached = bool(grant.counts.get("reached"))
        self.frontier.accept(grant, time.monotonic())

    def move_seed(self, seed: str, target: str) -> None:
        scope = self._seeding.scope
        was_inside = target in scope
        if self._seeding.move(seed, target):
            self.frontier.outgoing.moves.append((seed, target))
            self.seen.forget()
            if seed and not was_inside and target in scope:
                self._control.say(f"{seed} redirects to {target}, so the scope moves there.")

    def add_root(self, link: Link, *, is_start: bool) -> None:
        """A request from outside any page. Those of `start()`, and the very first, are seeds.

        The URL of any other may come from a page, so it opens no scope, address or credentials.
        """
        if is_start or not self._seeding.has_seeds:
            link = replace(link, route=replace(link.route, kind=Kind.SEED))
            self.move_seed("", link.url)
        else:
            link.skip = self._seeding.judge_stored(link.url, link.route, Skip.SCOPE)
        self.frontier.outgoing.roots.append(link)
        self.frontier.needs_store_at = 0.0
        self._nudge()

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._control.fail(error)
        self._nudge()

    # Starting

    def next_attempt(self) -> Attempt | None:
        while (now := time.monotonic()) < self.safe_until and (work := self.frontier.next(now)):
            if not isinstance(work, Question):
                return work
            self._spawn(self.prerequisites.answer(work))
        return None

    async def permit(self, url: str) -> Permit:
        """Wait until the URL's slot lets a request without a ticket through."""
        host = host_of(url)
        self._seeding.trust_first(url)
        slot_name = await self.prerequisites.slot_of(host)
        if self._ended:
            raise Postponed("the worker has stopped")
        future: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()

        def grant(permit: Permit) -> None:
            self.end_permit(permit) if future.done() else future.set_result(permit)

        slot = self.frontier.ask_permit(slot_name, host, grant)
        self._waiting.add(future)
        self._nudge()
        # Two workers may each hold the slot that the other waits for. Chance breaks the tie.
        lease_by = time.monotonic() + random.uniform(3, 8)
        try:
            while not future.done():
                now = time.monotonic()
                if slot.pace.ready_at > now + self._plan.longest_wait:
                    raise Postponed(f"{host} has asked for a long pause")
                # One without tickets, as during `start()`, is in nobody's way and can wait on.
                if not slot.leased and lease_by < now < self.safe_until and self.frontier.hosts():
                    raise SlotTaken(f"another worker is busy with {host}")
                await asyncio.wait([future], timeout=1)
            return future.result()
        finally:
            self._waiting.discard(future)
            if future.cancel():
                slot.prerequisites.remove(grant)

    # During a request

    def check_permit(self, permit: Permit) -> None:
        now, slot = time.monotonic(), permit.slot
        if not (slot.leased and slot.pace.paused_until <= now < self.safe_until):
            raise Postponed("the slot has closed")

    def note_sent(self, permit: Permit) -> None:
        """Other handlers than ours cannot say when they wrote a request, so its end counts."""
        self.frontier.timetable.sending(permit, time.monotonic())

    def sending(self, permit: Permit) -> None:
        """Call just before the request is written. The delay counts from here."""
        now, starting = time.monotonic(), permit.slot.starting
        if now >= self.safe_until or not self.frontier.timetable.sending(permit, now):
            raise Postponed("the slot has closed")
        if starting and permit.slot.pace.rule.concurrency > 1:
            self._nudge()

    def answered(self, permit: Permit, url: str, status: int, started: float) -> None:
        now = time.monotonic()
        sent_at = permit.sent_at or started
        permit.slot.pace.answered(status, now - sent_at, sent_at)
        if host := self.frontier.host(host_of(url)):
            host.health.answered(url)
        self.outages.live_origin = self.frontier.outgoing.live_origin = origin_of(url)

    def pause(self, permit: Permit, url: str, seconds: float | None) -> None:
        """The site has asked for it, by a 429 or Retry-After."""
        now = time.monotonic()
        if seconds and seconds >= _PAUSE_WORTH_SAYING and now >= permit.slot.pace.paused_until:
            self._control.say(f"{host_of(url)} asks for a pause of {seconds:.0f} s.")
        self.frontier.pause(permit.slot, seconds, now)

    def end_permit(self, permit: Permit) -> None:
        if not permit.over:
            self.frontier.timetable.end_permit(permit)
            self._nudge()

    @contextmanager
    def aside(self, attempt: Attempt) -> Iterator[None]:
        """Lets the host's next URLs start during slow work on a response that has no links."""
        self.frontier.set_aside(attempt.host, time.monotonic())
        self._nudge()
        try:
            yield
        finally:
            self.frontier.take_up(attempt.host)

    # Ending

    def finish(self, attempt: Attempt, result: Outcome | Postponed) -> None:
        """Every attempt ends here, once: with an outcome to commit, or back in the queue."""
        now, host, ticket = time.monotonic(), attempt.host, attempt.ticket
        if attempt.permit:
            self.frontier.timetable.end_permit(attempt.permit)
        if isinstance(result, Outcome):
            self.frontier.settle(host, result, now)
        else:
            self.frontier.set_aside(host, now)
            if isinstance(result, Retry):
                logger.info("Retrying %s: %s", attempt.url, result)
                ticket.attempts += 1
                self._spawn(self._retry(attempt, result))
            else:
                self.frontier.put_back(host, ticket, now)
        self._nudge()

    async def _retry(self, attempt: Attempt, retry: Retry) -> None:
        await asyncio.sleep(retry.wait)
        if retry.is_last:
            # The later the last try, the likelier that the fault has passed.
            attempt.ticket.demotion = _LAST
            self.frontier.give_back(attempt.host, attempt.ticket)
        else:
            self.frontier.put_back(attempt.host, attempt.ticket, time.monotonic())

    def stop(self) -> None:
        """Start nothing more. What is in flight may finish."""
        self.frontier.stopping = True
        self.outages.stop(self.frontier.hosts())
        for task in self._tasks:
            task.cancel()

    def end(self) -> None:
        self.stop()
        self._ended, self.safe_until = True, 0.0
        for future in self._waiting:
            if not future.done():
                future.set_exception(Postponed("the worker has stopped"))
