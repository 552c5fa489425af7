"""Sends each request through a proxy, if any is set, and blames a proxy only for its own faults."""

import asyncio
import logging
import time

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.errors import CrawlFailed, Error, FetchError
from crawlproj.handlers.http import chosen_proxy
from crawlproj.middlewares.base import Component
from crawlproj.net.proxies import ProxyPool, environment_proxy, parse_proxy
from crawlproj.run.crawl import Crawl
from crawlproj.run.shift import backoff
from crawlproj.run.visit import Postponed

logger = logging.getLogger(__name__)

_LAST_CHANCES = 3


class ProxyMiddleware(Component):
    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        # A user's own middleware or callback may still name a proxy in a request's meta.
        if not (crawl.uses_proxy or crawl.runs_user_code):
            raise NotConfigured
        self._proxies = tuple(crawl.proxies)
        self._pools: dict[tuple[str, ...], ProxyPool] = {}
        self._all_dead = asyncio.Lock()
        self._chances_used = 0
        self._last_failure = ""

    def _pool(self, request: Request) -> ProxyPool | None:
        proxies = self._proxies
        if not proxies and self.crawl.uses_proxy and (proxy := environment_proxy(request.url)):
            proxies = (proxy,)
        if not proxies or request.meta.get("proxy"):
            return None
        if proxies not in self._pools:
            base, cap = self.crawl.config.proxy_backoff
            self._pools[proxies] = ProxyPool(proxies, backoff_base=base, backoff_cap=cap)
        return self._pools[proxies]

    async def process_request(self, request: Request) -> None:
        if pool := self._pool(request):
            chosen_proxy.set(pool.choose(time.monotonic()) or await self._last_chance(pool))
        else:
            own = request.meta.get("proxy")
            chosen_proxy.set(parse_proxy(own) if own else None)

    async def _last_chance(self, pool: ProxyPool) -> str:
        """With every proxy dead, cut their rests short a few times before giving up."""
        async with self._all_dead:
            while not (proxy := pool.choose(time.monotonic())):
                if self._chances_used >= _LAST_CHANCES or self.crawl.is_stopping():
                    if self._chances_used >= _LAST_CHANCES:
                        self.crawl.fail(CrawlFailed(f"no proxy works ({self._last_failure})"))
                    raise Postponed("no proxy works")
                self._chances_used += 1
                await asyncio.sleep(backoff(self._chances_used))
                pool.choose(float("inf"))
            return proxy

    def process_response(self, request: Request, response: Response) -> Response:
        if (pool := self._pool(request)) and (proxy := chosen_proxy.get()):
            pool.succeeded(proxy)
            self._chances_used = 0
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        pool, proxy = self._pool(request), chosen_proxy.get()
        if pool and proxy and isinstance(exception, FetchError) and exception.kind is Error.PROXY:
            logger.info("Resting a proxy: %s", exception)
            self._last_failure = str(exception)
            pool.failed(proxy, time.monotonic())
            return request.copy()
        return None
