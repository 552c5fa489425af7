"""Sends each request through a proxy, if any is set, and blames a proxy only for its own faults."""

import asyncio
import logging
import time
from base64 import b64encode
from typing import Self
from urllib.parse import unquote_to_bytes
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.config.settings import Config
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.internals import AUTH_PROXY
from crawlproj.engine.meta import CHOSEN_PROXY, REQUEUE
from crawlproj.engine.parts import parts_of
from crawlproj.errors import CrawlFailed, Error, FetchError
from crawlproj.net.proxies import ProxyPool, environment_proxy, parse_proxy
from crawlproj.worker.control import Control
from crawlproj.worker.network import Postponed, retry_wait

logger = logging.getLogger(__name__)

_LAST_CHANCES = 3


class _Rotation:
    """A pool, and how near it is to being given up."""

    def __init__(self, config: Config, control: Control, proxies: tuple[str, ...]) -> None:
        base, cap = config.proxy_backoff
        self._control, self._size = control, len(set(proxies))
        self._pool = ProxyPool(proxies, backoff_base=base, backoff_cap=cap)
        self._failing: set[str] = set()
        """Those that have failed since any last worked. A short back-off must not hide it."""
        self._last_failure = ""
        self._chances_used = 0
        self._all_dead = asyncio.Lock()

    def _working(self) -> str | None:
        return self._pool.choose(time.monotonic()) if len(self._failing) < self._size else None

    async def choose(self) -> str:
        """With every proxy dead, all are tried a few more times before the crawl fails."""
        if proxy := self._working():
            return proxy
        async with self._all_dead:
            while not (proxy := self._working()):
                if self._chances_used >= _LAST_CHANCES:
                    self._control.fail(CrawlFailed(f"no proxy works ({self._last_failure})"))
                if self._control.is_stopping:
                    raise Postponed("no proxy works")
                self._chances_used += 1
                await asyncio.sleep(retry_wait(self._chances_used))
                self._failing.clear()
                self._pool.choose(float("inf"))
            return proxy

    def succeeded(self, proxy: str) -> None:
        self._pool.succeeded(proxy)
        self._failing.clear()
        self._chances_used = 0

    def failed(self, proxy: str, error: FetchError) -> None:
        logger.info("Backing off from a proxy: %s", error)
        self._pool.failed(proxy, time.monotonic())
        self._failing.add(proxy)
        self._last_failure = str(error)


class ProxyMiddleware:
    """Sets `meta["proxy"]`, with its login in a header, as Scrapy's download handlers expect."""

    def __init__(self, config: Config, control: Control) -> None:
        self._config, self._control = config, control
        self._given = _Rotation(config, control, tuple(config.proxies)) if config.proxies else None
        self._from_environment: dict[str, _Rotation] = {}
        # A response may also come from a cache or an earlier crawl, and then says nothing of them.
        self._sent: WeakKeyDictionary[Request, tuple[_Rotation, str]] = WeakKeyDictionary()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        # A user's own middleware or callback may still name a proxy in a request's meta.
        may_name_one = parts.profile.runs_own_code or crawler.settings["DOWNLOADER_MIDDLEWARES"]
        if not (parts.config.uses_proxy or may_name_one):
            raise NotConfigured
        return cls(parts.config, parts.control)

    def _rotation_for(self, url: str) -> _Rotation | None:
        if self._given or not self._config.uses_proxy:
            return self._given
        proxy = environment_proxy(url)
        if proxy and proxy not in self._from_environment:
            self._from_environment[proxy] = _Rotation(self._config, self._control, (proxy,))
        return self._from_environment[proxy] if proxy else None

    async def process_request(self, request: Request) -> Request | None:
        meta = request.meta
        if CHOSEN_PROXY in meta and meta.pop(CHOSEN_PROXY) == meta.get("proxy"):
            del meta["proxy"]  # This is a copy of a request that has been here.
        if own := meta.get("proxy"):
            _set_proxy(request, parse_proxy(own))
        elif rotation := self._rotation_for(request.url):
            try:
                proxy = await rotation.choose()
            except Postponed as postponed:
                return request.replace(meta={REQUEUE: postponed})
            self._sent[request] = (rotation, proxy)
            meta[CHOSEN_PROXY] = _set_proxy(request, proxy)
        elif meta.pop(AUTH_PROXY, None):
            request.headers.pop(b"Proxy-Authorization", None)
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if sent := self._sent.pop(request, None):
            rotation, proxy = sent
            rotation.succeeded(proxy)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        sent, error = self._sent.pop(request, None), fetch_error_of(exception)
        if sent and error and error.kind is Error.PROXY:
            rotation, proxy = sent
            rotation.failed(proxy, error)
            return request.copy()
        return None


def _set_proxy(request: Request, proxy: str) -> str:
    """Users log and copy a request's meta, so the login is kept out of it."""
    scheme, _, rest = proxy.partition("://")
    login, _, address = rest.rpartition("@")
    public = request.meta["proxy"] = f"{scheme}://{address}"
    if login:
        user, _, password = login.partition(":")
        token = b64encode(unquote_to_bytes(f"{user}:{password}"))
        request.headers[b"Proxy-Authorization"] = b"Basic " + token
    elif request.meta.get(AUTH_PROXY, public) != public:
        request.headers.pop(b"Proxy-Authorization", None)
    request.meta[AUTH_PROXY] = public
    return public
