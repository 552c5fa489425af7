"""Scrapy's downloader without its slots, since two owners of politeness would disagree.

Every request passes the middlewares, and then needs a permit from the frontier.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotSupported
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler
from twisted.internet.defer import Deferred

from crawlproj.config.refusals import own_handlers
from crawlproj.engine.internals import DownloaderMiddlewares, Handlers, header_values, is_heard
from crawlproj.engine.meta import DOWNLOAD, ON_SEND, OWN, PAGE, REQUEUE, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.engine.stats import DownloadStats
from crawlproj.frontier.allowed_domains import AllowedDomains
from crawlproj.frontier.hosts import Permit
from crawlproj.frontier.politeness import retry_after
from crawlproj.urls import host_of, name_of, resolve
from crawlproj.worker.download import Download
from crawlproj.worker.network import Postponed, SlotTaken
from crawlproj.worker.session import LeaseSession

_SIGNALS = (
    signals.request_reached_downloader,
    signals.response_downloaded,
    signals.request_left_downloader,
)


class Downloader:
    """Takes a request through the middlewares to a download handler."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        self._worker, self._client, self._jars = parts.worker, parts.client, parts.jars
        self._scope, self._obey_robots = parts.link_filter.scope, parts.config.obey_robots
        self._uses_proxy, self._patience = parts.config.uses_proxy, parts.config.patience
        self._announce = partial(crawler.signals.send_catch_log, spider=crawler.spider)
        keeps_stats = crawler.settings.getbool("DOWNLOADER_STATS")
        self._stats = DownloadStats(crawler.stats) if keeps_stats else None
        self._own_handlers = own_handlers(crawler.settings)
        self.active: set[Request] = set()
        self.handlers = Handlers(crawler)
        self.middleware = build_from_crawler(DownloaderMiddlewares, crawler)
        self._unsent: set[Download] = set()
        """Attempts that hold a permit, but have not left the middlewares."""

    def needs_backout(self) -> bool:
        """Never: the frontier gives out no more than the limits allow."""
        return False

    def close(self) -> None:
        """The handlers close when the engine stops."""

    def fetch(self, request: Request) -> Deferred[Response]:
        """For a request without a ticket. It may have a copy of a page's meta."""
        request.meta.pop(DOWNLOAD, None)
        request.meta.pop(PAGE, None)
        is_media = request.callback is NO_CALLBACK and OWN not in request.meta
        return deferred_from_coro((self._patiently if is_media else self.download)(request))

    async def _patiently(self, request: Request) -> Response:
        """A media pipeline takes any exception for the file's failure, and never asks again."""
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            with suppress(SlotTaken):
                return await self.download(request)
        return await self.download(request)

    async def download(self, first: Request, download: Download | None = None) -> Response:
        """A request that a middleware returns takes the place of the one that it was given."""
        request = first
        self.active.add(first)
        if download:
            self._unsent.add(download)
        try:
            while True:
                if download:
                    request.meta[DOWNLOAD] = download
                result = await self.middleware.download_async(self._download, request)
                if isinstance(result, Response):
                    result.request = result.request or request
                    return result
                if postponed := result.meta.pop(REQUEUE, None):
                    raise postponed
                request = result
        finally:
            self.active.discard(first)
            if download:
                self._unsent.discard(download)
                first.meta.pop(DOWNLOAD, None)
                request.meta.pop(DOWNLOAD, None)
                _release(download)

    async def _download(self, request: Request) -> Response:
        download, meta = download_of(request), request.meta
        if request.method not in ("GET", "HEAD") and OWN not in meta:
            self._jars.note_login()
        if download:
            self._unsent.discard(download)
            _, _, url, permit, error = download.attempt
            if error:
                raise error.with_traceback(None)
            if permit and not permit.over and request.url == url and "delay" not in meta:
                return await self._send(request, url, download.session, permit, download)
            _release(download)
        if delay := meta.pop("delay", None):
            await asyncio.sleep(float(delay))
        if (target := resolve(request.url)) is None:
            if self._uses_proxy and not request.url.startswith(("data:", "file:")):
                raise NotSupported("only http and https go through a proxy")
            return await self.handlers.download_request_async(request)
        session = download.session if download else self._worker.session
        await self._worker.joined.wait()
        if not (download and target == download.attempt.url):
            await self._check_allowed(request, target, session)
        while True:
            # A middleware may be waiting for this request, with the permit that it needs.
            while self._unsent:
                _release(self._unsent.pop())
            permit = await session.permit(target)
            try:
                return await self._send(request, target, session, permit, download)
            except Postponed:
                continue

    async def _check_allowed(self, request: Request, url: str, session: LeaseSession) -> None:
        meta = request.meta
        may_leave = request.dont_filter or meta.get("allow_offsite") or OWN in meta
        if isinstance(self._scope, AllowedDomains) and not may_leave and url not in self._scope:
            raise IgnoreRequest(f"{url} is outside allowed_domains")
        is_exempt = meta.get("dont_obey_robotstxt") or not self._obey_robots
        if not is_exempt and not await session.prerequisites.allows(url):
            raise IgnoreRequest(f"robots.txt forbids {url}")

    async def _send(
        self,
        request: Request,
        url: str,
        session: LeaseSession,
        permit: Permit,
        download: Download | None,
    ) -> Response:
        meta, scheme, started = request.meta, url[: url.index(":")], time.monotonic()
        is_own = scheme in self._own_handlers and "download_handler" not in meta
        if download:
            download.fetched_at, download.sent_at = time.time(), started
        if is_watched := is_heard(*_SIGNALS):
            self._announce(signals.request_reached_downloader, request=request)
        try:
            if is_own:
                meta[ON_SEND] = partial(session.sending, permit)
            else:
                await self._client.check(name_of(host_of(url)), has_proxy=bool(meta.get("proxy")))
                session.check_permit(permit)
            if self._stats:
                self._stats.sent(request)
            response = await self.handlers.fetch(request, scheme if is_own else None)
            if self._stats:
                self._stats.received(response)
            session.answered(permit, url, response.status, started)
            if response.status in (429, 503):
                _pause(session, permit, url, response)
            if is_watched:
                self._announce(signals.response_downloaded, response=response, request=request)
            return response
        except Exception as error:
            if self._stats:
                self._stats.failed(error)
            raise
        finally:
            if is_own:
                del meta[ON_SEND]
            else:
                session.note_sent(permit)
            session.end_permit(permit)
            elapsed = meta["download_latency"] = time.monotonic() - started
            if download:
                download.elapsed = elapsed
            if is_watched:
                self._announce(signals.request_left_downloader, request=request)


def downloader_of(crawler: Crawler) -> Downloader:
    return cast("Downloader", crawler.engine.downloader)


def _release(download: Download) -> None:
    if download.attempt.permit:
        download.session.end_permit(download.attempt.permit)


def _pause(session: LeaseSession, permit: Permit, url: str, response: Response) -> None:
    asked, date = (
        b"".join(header_values(response, name)[-1:]).decode("latin-1")
        for name in (b"Retry-After", b"Date")
    )
    if asked or response.status == 429:
        session.pause(permit, url, retry_after(asked, date, time.time()))
