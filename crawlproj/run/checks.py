"""Requests that the crawler makes for itself: robots.txt, a cookie, and whether a host is down."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawlproj.errors import Error, FetchError
from crawlproj.frontier.hosts import FAILURES_IN_A_ROW, Host, is_failure
from crawlproj.frontier.politeness import UNRESOLVED
from crawlproj.frontier.robots import Robots
from crawlproj.model import RobotsFile, Ticket
from crawlproj.net.addresses import PrivateAddress
from crawlproj.net.client import NoTls
from crawlproj.run.headers import location_of
from crawlproj.urls import host_of, origin_of, path_of

if TYPE_CHECKING:
    from crawlproj.run.shift import Shift

logger = logging.getLogger(__name__)
T = TypeVar("T")

_ROBOTS_REDIRECTS = 5
_ROBOTS_KEPT = 512 * 1024 + 1
_ROBOTS_DOWNLOADED = 32 * 1024 * 1024


class Checks:
    def __init__(self, shift: Shift) -> None:
        self._shift, self._frontier, self._crawl = shift, shift.frontier, shift.crawl
        self._running: dict[tuple[str, str], asyncio.Task[Any]] = {}
        self._without_robots: set[str] = set()

    async def _once(self, key: tuple[str, str], check: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Those who ask the same at the same time share one request."""
        if key not in self._running:
            task = self._running[key] = asyncio.create_task(check())
            task.add_done_callback(lambda _: self._running.pop(key))
        result: T = await self._running[key]
        return result

    async def _get(self, url: str, *, retry: bool) -> Response:
        meta = {
            "verbatim_url": True,
            "dont_obey_robotstxt": True,
            "dont_retry": not retry,
            "dont_cache": not retry,
            "download_maxsize": _ROBOTS_DOWNLOADED,
        }
        request = Request(url, callback=NO_CALLBACK, meta=meta)
        return await self._crawl.crawler.engine.download_async(request)

    async def slot_of(self, host: str) -> str:
        crawl = self._crawl
        slot = crawl.config.politeness.slot_of(host)
        if slot[0] != UNRESOLVED:
            return slot
        if held := self._frontier.host(host):
            slot = held.info.slot
        try:
            # Behind a proxy, a look-up would tell our resolver what we crawl.
            if slot[0] == UNRESOLVED and not crawl.uses_proxy:
                return await crawl.client.address_of(slot[1:])
        except FetchError:
            pass
        return slot.removeprefix(UNRESOLVED)

    # robots.txt

    async def allows(self, url: str) -> bool:
        """For a request that did not come through the frontier."""
        origin = origin_of(url)
        rules = self._frontier.robots.get(origin, time.monotonic())
        if rules is None and origin not in self._without_robots:
            try:
                rules = await self._robots(origin)
            except FetchError:
                self._without_robots.add(origin)
        return isinstance(rules, Robots) and rules.allows(path_of(url))

    async def admit(self, host: Host, ticket: Ticket, url: str) -> None:
        """Fetch the robots.txt that a ticket waits for, or settle what its failure means."""
        origin = origin_of(url)
        try:
            await self._robots(origin, retry=not self._may_fall_back(ticket, url))
        except PrivateAddress as refusal:
            self._frontier.robots.add_unreachable(origin, refusal, time.monotonic())
        except FetchError as error:
            if self.falls_back(host, ticket, url, error):
                return
            is_up = _has_answered(host, url) and not host.info.state.witness
            if error.status is not None or is_up:
                self._shift.rest(host, f"robots.txt: {error}", until_next_run=True)
            elif not _has_answered(host, url) and await self._network_is_up(host):
                self._frontier.robots.add_unreachable(origin, error, time.monotonic())
            else:
                self._shift.rest(host, str(error))

    async def _robots(self, origin: str, *, retry: bool = True) -> Robots:
        return await self._once(("robots", origin), lambda: self._fetch_robots(origin, retry))

    async def _fetch_robots(self, origin: str, retry: bool) -> Robots:
        url: str | None = f"{origin}/robots.txt"
        body = b""
        for _ in range(_ROBOTS_REDIRECTS + 1):
            assert url
            response = await self._get(url, retry=retry)
            if is_failure(response.status) and not retry:
                return await self._fetch_robots(origin, retry=True)
            if is_failure(response.status) and response.status != 408:
                raise FetchError(Error.CONNECT, f"HTTP {response.status}", status=response.status)
            if not (url := location_of(response)):
                body = response.body[:_ROBOTS_KEPT] if 200 <= response.status < 300 else b""
                break
        if path_of(response.url) == "/robots.txt" and origin_of(response.url) != origin and not url:
            await self._learn(origin_of(response.url), body)
        return await self._learn(origin, body)

    async def _learn(self, origin: str, body: bytes) -> Robots:
        now, host = time.monotonic(), host_of(f"{origin}/")
        file = RobotsFile(origin, body, now)
        rules, slower = self._frontier.learn_robots(file, await self.slot_of(host), now)
        if slower:
            self._crawl.say(
                f"{host} asks for {rules.delay:g} s between requests in its robots.txt."
            )
        return rules

    # Seeds without a scheme

    def _may_fall_back(self, ticket: Ticket, url: str) -> bool:
        guessed = "guessed" in ticket.extra and url.startswith("https:")
        has_secret = self._crawl.config.headers.keys() & {"Authorization", "Cookie"}
        return guessed and not (has_secret or self._crawl.territory.logged_in)

    def falls_back(self, host: Host, ticket: Ticket, url: str, error: FetchError) -> bool:
        """Switch the seed to http if the error shows that no TLS is spoken there."""
        no_tls = isinstance(error, NoTls) or error.kind in (Error.CONNECT, Error.TIMEOUT)
        if no_tls and self._may_fall_back(ticket, url) and not _has_answered(host, url):
            host.info.state.no_tls = host.changed = True
            self._crawl.say(f"{host.info.name} does not answer over https. Trying http.")
            return True
        return False

    # Cookies

    async def fetch_cookie(self, check: list[str]) -> None:
        """Pass a site's cookie check. If that fails, the page that needs it will show as much."""
        for url in check:
            await self._status(url)

    # Outages

    async def blames_url(self, host: Host, url: str, *, answered: bool) -> bool:
        """Whether a failure is the URL's own, rather than an outage of its host or of our network.

        A page that was good before must answer again; and well, if the failure was an HTTP
        status, as `answered` says. robots.txt is a poor witness: it is often served separately.
        """
        if not _has_answered(host, url):
            return await self._network_is_up(host)
        state = host.info.state
        if answered and not state.witness:
            # A crawl that has reached nothing starts afresh anyway, and need not wait.
            has_results = self._crawl.worker.counts.get("reached")
            return not (has_results and state.failures >= FAILURES_IN_A_ROW)
        status = await self._status(state.witness or f"{origin_of(url)}/robots.txt")
        return status is not None and not (answered and is_failure(status))

    async def _network_is_up(self, failing: Host) -> bool:
        shift = self._shift
        # After the wait for a retry, so recent an answer is later than the first failure.
        is_recent = self._crawl.config.retries and shift.answered_at > time.monotonic() - 0.5
        if is_recent and not failing.info.state.rests:
            return True
        return bool(shift.witness and await self._status(f"{shift.witness}/robots.txt"))

    async def _status(self, url: str) -> int | None:
        async def ask() -> int | None:
            try:
                return (await self._get(url, retry=False)).status
            except FetchError, PrivateAddress:
                return None

        return await self._once(("status", url), ask)


def _has_answered(host: Host, url: str) -> bool:
    return url.partition(":")[0] in host.info.state.answered
