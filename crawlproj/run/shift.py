"""A worker's time under one lease: its frontier, and the waiting that goes with it.

When the lease is lost the whole shift is dropped, with all that it had not committed.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Response

from crawlproj.errors import FetchError
from crawlproj.frontier.frontier import Frontier, Question, Start, names_sitemaps
from crawlproj.frontier.hosts import Host, Permit
from crawlproj.frontier.politeness import UNRESOLVED, retry_after
from crawlproj.frontier.robots import Robots
from crawlproj.frontier.robots_cache import RobotsCache
from crawlproj.model import Grant, Outcome
from crawlproj.run.checks import Checks
from crawlproj.run.headers import header
from crawlproj.run.outcomes import Outcomes
from crawlproj.run.redirects import Redirects
from crawlproj.run.visit import Postponed, SlotTaken, Visit
from crawlproj.urls import host_of, origin_of, resolve

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl

logger = logging.getLogger(__name__)

_PAUSE_WORTH_SAYING = 10


class Shift:
    def __init__(self, crawl: Crawl, nudge: Callable[[], None]) -> None:
        """`nudge` is called when something may be ready to start, or to commit."""
        self.crawl, self._nudge = crawl, nudge
        config, options = crawl.config, crawl.options
        self.frontier = Frontier(
            config.politeness,
            RobotsCache(config.robots_agent),
            obey_robots=config.obey_robots,
            needs_request=crawl.earlier.needs_request
            if crawl.earlier and options.max_age
            else None,
        )
        self.checks = Checks(self)
        redirects = Redirects(
            crawl.territory,
            limit=config.redirects,
            sitemaps=options.sitemap,
            move=self._move,
            say=crawl.say,
        )
        self._outcomes = Outcomes(crawl.spider, crawl.territory, redirects, traps=options.traps)
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting: set[asyncio.Future[Permit]] = set()
        self.safe_until = 0.0
        """No request is sent later than this, as the lease may have passed to another worker."""
        self.witness: str | None = None
        self.answered_at = float("-inf")
        self._ended = False

    def accept(self, grant: Grant) -> None:
        if [move for move in grant.moves if self.crawl.territory.move(*move)]:
            self._outcomes.offers.forget()
        self.witness = self.witness or grant.witness
        self.frontier.accept(grant)

    def _move(self, seed: str, target: str) -> None:
        territory = self.crawl.territory
        was_inside = target in territory.scope
        if territory.move(seed, target):
            self.frontier.outgoing.moves.append((seed, target))
            self._outcomes.offers.forget()
            if seed and not was_inside and target in territory.scope:
                self.crawl.say(f"{seed} redirects to {target}, so the scope moves there.")

    def add_root(self, request: Request, number: int) -> None:
        link = self._outcomes.root(request, number)
        self._move("", link.url)
        self.frontier.outgoing.roots.append(link)
        self.frontier.needs_store_at = 0.0

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crawl.fail(error)
        self._nudge()

    # Starting

    def next_visit(self) -> Visit | None:
        while (now := time.monotonic()) < self.safe_until and (work := self.frontier.next(now)):
            if isinstance(work, Question):
                self._spawn(self._answer(work))
            elif names_sitemaps(work.ticket):
                self._list_sitemaps(work, now)
            else:
                return Visit(self, work, work.ticket, work.url)
        return None

    async def _answer(self, question: Question) -> None:
        host = question.host
        try:
            if host.slot.name[0] == UNRESOLVED:
                self.frontier.learn_slot(host, await self.checks.slot_of(host.info.name))
            else:
                await self.checks.admit(host, question.ticket, question.url)
        except Exception as error:
            # Postponed, or refused by one of the user's middlewares.
            self.rest(host, f"robots.txt: {str(error) or type(error).__name__}")
        self.frontier.resume(host, time.monotonic())

    def _list_sitemaps(self, start: Start, now: float) -> None:
        outcome = Outcome(start.ticket)
        rules = self.frontier.robots.get(origin_of(start.url), now)
        if isinstance(rules, Robots):
            named = (resolve(sitemap, start.url) for sitemap in rules.sitemaps or ["/sitemap.xml"])
            self._outcomes.add_listed(start.ticket, [], list(filter(None, named)), outcome)
        self.frontier.settle(start.host, outcome, now)

    async def permit(self, url: str) -> Permit:
        """Wait until the URL's slot lets a request without a ticket through."""
        host = host_of(url)
        slot_name = await self.checks.slot_of(host)
        if self._ended:
            raise Postponed("the worker has stopped")
        future: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()

        def grant(permit: Permit) -> None:
            self.frontier.timetable.end_permit(permit) if future.done() else future.set_result(
                permit
            )

        slot = self.frontier.ask_permit(slot_name, host, grant)
        self._waiting.add(future)
        self._nudge()
        # Two workers may each hold the slot that the other waits for. Chance breaks the tie.
        lease_by = time.monotonic() + random.uniform(3, 8)
        try:
            while not future.done():
                now = time.monotonic()
                if slot.pace.ready_at > now + self.crawl.plan.longest_wait:
                    raise Postponed(f"{host} has asked for a long pause")
                if not slot.leased and now > lease_by and now < self.safe_until:
                    raise SlotTaken(f"another worker is busy with {host}")
                await asyncio.wait([future], timeout=1)
            return future.result()
        finally:
            self._waiting.discard(future)
            if future.cancel():
                slot.prerequisites.remove(grant)

    # During the request

    def sending(self, permit: Permit) -> None:
        now, starting = time.monotonic(), permit.slot.starting
        if now >= self.safe_until or not self.frontier.timetable.sending(permit, now):
            raise Postponed("the slot has closed")
        if starting and permit.slot.pace.rule.concurrency > 1:
            self._nudge()

    def answered(self, permit: Permit, url: str, response: Response, visit: Visit | None) -> None:
        now, status, pace = time.monotonic(), response.status, permit.slot.pace
        sent_at = now if permit.sent_at is None else permit.sent_at
        pace.answered(status, now - sent_at, sent_at)
        if status == 429 or (status == 503 and b"Retry-After" in response.headers):
            asked = header(response, b"Retry-After")
            seconds = retry_after(asked, header(response, b"Date"), time.time())
            if seconds and seconds >= _PAUSE_WORTH_SAYING and now >= pace.paused_until:
                self.crawl.say(f"{host_of(url)} asks for a pause of {seconds:.0f} s.")
            self.frontier.pause(permit.slot, seconds, now)
        if host := visit.start.host if visit else self.frontier.host(host_of(url)):
            is_page = visit is not None or url == host.info.state.witness
            host.answered(url, status, sent_at, page=is_page)
        self.answered_at = now
        self.witness = self.frontier.outgoing.witness = origin_of(url)

    # Ending a visit: exactly one of these takes its ticket.

    def settle(self, visit: Visit) -> None:
        if visit.postponed:
            self.postpone(visit)
        elif not visit.over:
            visit.over = True
            self.frontier.settle(visit.start.host, self._outcomes.of(visit), time.monotonic())

    def postpone(self, visit: Visit) -> None:
        """Let the ticket go again when its slot allows, at no cost to its retries."""
        if not visit.over:
            visit.over, now = True, time.monotonic()
            self.frontier.set_aside(visit.start.host, now)
            self.frontier.put_back(visit.start.host, visit.ticket, now)
            self._nudge()

    async def fails_for_good(self, visit: Visit, error: FetchError, retries: int) -> bool:
        """False if the ticket is taken care of: it will be tried again, or its host is down."""
        host, ticket = visit.start.host, visit.ticket
        if self.checks.falls_back(host, ticket, visit.url, error):
            self.postpone(visit)
            return False
        may_be_down = host.failed(ticket)
        if ticket.attempts >= retries:
            # A retry was made only once the host had shown that it is up.
            if retries or await self._blames_url(visit, error):
                return True
            self.postpone(visit)
            return False
        logger.info("Retrying %s: %s", visit.url, error)
        visit.over = True
        ticket.attempts += 1
        self.frontier.set_aside(host, time.monotonic())
        self._spawn(self._retry(visit, error, may_be_down, is_last=ticket.attempts == retries))
        return False

    async def _retry(
        self, visit: Visit, error: FetchError, may_be_down: bool, is_last: bool
    ) -> None:
        host, ticket, failed_at = visit.start.host, visit.ticket, time.monotonic()
        is_up = not may_be_down or await self._blames_url(visit, error)
        if is_up:
            await asyncio.sleep(backoff(ticket.attempts))
            if is_last and not may_be_down and host.served_at < failed_at:
                is_up = await self._blames_url(visit, error)
        if not is_up:
            ticket.attempts = 0
        self.frontier.put_back(host, ticket, time.monotonic())

    async def _blames_url(self, visit: Visit, error: FetchError) -> bool:
        """Holds the host back while it is checked, and rests it if it is down."""
        host = visit.start.host
        if host.is_resting(time.monotonic()):
            return False
        host.checks += 1
        is_status = error.status is not None and error.status >= 400
        try:
            is_up = await self.checks.blames_url(host, visit.url, answered=is_status)
        except Postponed:
            is_up = False
        # Where no page was ever good, nothing has shown that a run of error statuses is over.
        if is_up and (host.info.state.witness or not is_status):
            host.recovered()
        elif not is_up:
            self.rest(host, str(error))
            visit.ticket.doubted = host.info.state.rests > 1
        self.frontier.resume(host, time.monotonic())
        self._nudge()
        return is_up

    def rest(self, host: Host, trouble: str, *, until_next_run: bool = False) -> None:
        now = time.monotonic()
        if not host.is_resting(now):
            if host.info.down_since is None and host.info.state.witness and not until_next_run:
                self.crawl.say(f"{host.info.name} is down ({trouble}). Its URLs stay queued.")
            logger.info("Resting %s: %s", host.info.name, trouble)
            host.rest(trouble, now, until_next_run=until_next_run)

    def stop(self) -> None:
        """Start nothing more. What is in flight may finish."""
        self.frontier.stopping = True
        for task in self._tasks:
            task.cancel()

    def end(self) -> None:
        self.stop()
        self._ended, self.safe_until = True, 0.0
        for future in self._waiting:
            if not future.done():
                future.set_exception(Postponed("the worker has stopped"))


def backoff(attempt: int) -> float:
    """Seconds to wait after that many failed attempts."""
    return float(min(2 ** (attempt - 1), 60))
