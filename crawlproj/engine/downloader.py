"""Scrapy's downloader without its slots: each request gets a permit from the frontier."""

import time

from scrapy import Request
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler
from twisted.internet.defer import Deferred

from crawlproj.engine.handler import on_send
from crawlproj.frontier.hosts import Permit
from crawlproj.run.crawl import crawl_of
from crawlproj.run.shift import Shift
from crawlproj.run.visit import VISIT, Postponed, Visit, visit_of
from crawlproj.urls import resolve


class Downloader:
    def __init__(self, crawler: Crawler) -> None:
        self._crawl = crawl_of(crawler)
        self.active: set[Request] = set()
        self.handlers = DownloadHandlers(crawler)
        self.middleware = build_from_crawler(DownloaderMiddlewareManager, crawler)

    def needs_backout(self) -> bool:
        """Never: the frontier gives out no more than the limits allow."""
        return False

    def close(self) -> None:
        """The handlers close when the engine stops."""

    def fetch(self, request: Request) -> Deferred[Response]:
        return deferred_from_coro(self._fetch(request))

    async def _fetch(self, first: Request) -> Response:
        visit, request = visit_of(first), first
        self.active.add(first)
        try:
            # A request that a middleware returns takes the place of the one that it was given.
            while isinstance(
                result := await self.middleware.download_async(self._download, request), Request
            ):
                request = result
                if visit:
                    visit.request, request.meta[VISIT] = request, visit
        except Postponed:
            if visit:
                visit.shift.postpone(visit)
            raise
        finally:
            self.active.remove(first)
            if visit:
                visit.request = first
                if visit.start.permit:
                    visit.shift.frontier.timetable.end_permit(visit.start.permit)
        if visit:
            result.request = first
        return result

    async def _download(self, request: Request) -> Response:
        visit = visit_of(request)
        if visit and visit.start.error:
            raise visit.start.error.with_traceback(None)
        if (
            visit
            and request.url == visit.url
            and (permit := visit.start.permit)
            and not permit.over
        ):
            return await self._send(request, visit.url, visit.shift, permit, visit)
        url = resolve(request.url)
        if url is None:
            raise IgnoreRequest(f"{request.url} is not an http or https URL")
        shift = visit.shift if visit else self._crawl.worker.shift
        if visit and visit.start.permit:
            shift.frontier.timetable.end_permit(visit.start.permit)
        is_exempt = request.meta.get("dont_obey_robotstxt") or not self._crawl.config.obey_robots
        if not is_exempt and not await shift.checks.allows(url):
            raise IgnoreRequest(f"robots.txt forbids {url}")
        while True:
            permit = await shift.permit(url)
            try:
                return await self._send(request, url, shift, permit, visit)
            except Postponed:
                continue

    async def _send(
        self, request: Request, url: str, shift: Shift, permit: Permit, visit: Visit | None
    ) -> Response:
        on_send.set(lambda: shift.sending(permit))
        started = time.monotonic()
        if visit:
            visit.fetched_at, visit.archive = time.time(), None
        # Naming the handler spares Scrapy a parse of the URL.
        meta, scheme = request.meta, url[: url.index(":")]
        meta.setdefault("download_handler", scheme)
        try:
            response = await self.handlers.download_request_async(request)
            if permit.sent_at is None:
                # Another handler than ours, which cannot say when it wrote the request.
                shift.frontier.timetable.sending(permit, time.monotonic())
            shift.answered(permit, url, response, visit)
            return response
        finally:
            shift.frontier.timetable.end_permit(permit)
            if meta["download_handler"] == scheme:
                del meta["download_handler"]
            elapsed = meta["download_latency"] = time.monotonic() - started
            if visit:
                visit.elapsed = elapsed
            else:
                self._crawl.worker.nudge()
