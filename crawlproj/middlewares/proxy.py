"""Sends each request through a proxy, if any is set, and blames a proxy only for its own faults."""

import asyncio
import logging
import time
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.engine.handler import chosen_proxy
from crawlproj.errors import CrawlFailed, Error, FetchError
from crawlproj.middlewares.base import Component
from crawlproj.net.proxies import ProxyPool, environment_proxy, parse_proxy
from crawlproj.run.crawl import Crawl
from crawlproj.run.shift import backoff
from crawlproj.run.visit import Postponed

logger = logging.getLogger(__name__)

_LAST_CHANCES = 3


class _Rotation:
    """A pool, and how near it is to being given up."""

    def __init__(self, crawl: Crawl, proxies: tuple[str, ...]) -> None:
        base, cap = crawl.config.proxy_backoff
        self._crawl, self._size = crawl, len(set(proxies))
        self._pool = ProxyPool(proxies, backoff_base=base, backoff_cap=cap)
        self._failing: set[str] = set()
        """Those that have failed since any last worked. Short rests must not hide that all have."""
        self._last_failure = ""
        self._chances_used = 0
        self._all_dead = asyncio.Lock()

    def _working(self) -> str | None:
        return self._pool.choose(time.monotonic()) if len(self._failing) < self._size else None

    async def choose(self) -> str:
        """With every proxy dead, their rests are cut short a few times before the crawl fails."""
        if proxy := self._working():
            return proxy
        async with self._all_dead:
            while not (proxy := self._working()):
                if self._chances_used >= _LAST_CHANCES:
                    self._crawl.fail(CrawlFailed(f"no proxy works ({self._last_failure})"))
                if self._crawl.is_stopping():
                    raise Postponed("no proxy works")
                self._chances_used += 1
                await asyncio.sleep(backoff(self._chances_used))
                self._failing.clear()
                self._pool.choose(float("inf"))
            return proxy

    def succeeded(self, proxy: str) -> None:
        self._pool.succeeded(proxy)
        self._failing.clear()
        self._chances_used = 0

    def failed(self, proxy: str, error: FetchError) -> None:
        logger.info("Resting a proxy: %s", error)
        self._pool.failed(proxy, time.monotonic())
        self._failing.add(proxy)
        self._last_failure = str(error)


class ProxyMiddleware(Component):
    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        # A user's own middleware or callback may still name a proxy in a request's meta.
        if not (crawl.uses_proxy or crawl.runs_user_code):
            raise NotConfigured
        self._given = _Rotation(crawl, tuple(crawl.proxies)) if crawl.proxies else None
        self._from_environment: dict[str, _Rotation] = {}
        # A response may also come from a cache or an earlier crawl, and then says nothing of them.
        self._sent: WeakKeyDictionary[Request, tuple[_Rotation, str]] = WeakKeyDictionary()

    def _rotation_for(self, url: str) -> _Rotation | None:
        if self._given or not self.crawl.uses_proxy:
            return self._given
        proxy = environment_proxy(url)
        if proxy and proxy not in self._from_environment:
            self._from_environment[proxy] = _Rotation(self.crawl, (proxy,))
        return self._from_environment[proxy] if proxy else None

    async def process_request(self, request: Request) -> None:
        proxy = None
        if own := request.meta.get("proxy"):
            proxy = parse_proxy(own)
        elif rotation := self._rotation_for(request.url):
            proxy = await rotation.choose()
            self._sent[request] = (rotation, proxy)
        chosen_proxy.set(proxy)

    def process_response(self, request: Request, response: Response) -> Response:
        if sent := self._sent.pop(request, None):
            rotation, proxy = sent
            rotation.succeeded(proxy)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        sent = self._sent.pop(request, None)
        if sent and isinstance(exception, FetchError) and exception.kind is Error.PROXY:
            rotation, proxy = sent
            rotation.failed(proxy, exception)
            return request.copy()
        return None
