"""Takes what comes from outside any page: the output of `start()`, and `engine.crawl` requests."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import count
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from crawlproj.engine.internals import InProgress
from crawlproj.engine.parts import parts_of
from crawlproj.engine.scraping import Scraping, Source
from crawlproj.errors import CrawlFailed
from crawlproj.model import Link, StartOutput, fingerprint_of
from crawlproj.worker.results import Scraped

logger = logging.getLogger(__name__)


class StartMiddleware:
    """The outermost spider middleware. Requests become seeds, and items are written once."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        self._crawler, self._worker, self._control = crawler, parts.worker, parts.control
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        numbers, requests, scraping = count(), count(), Scraping(self._crawler)
        try:
            async for output in start:
                place = f"start {next(requests)}" if isinstance(output, Request) else "start"
                await self._take(scraping, output, place, next(numbers))
                await asyncio.sleep(0)  # A long list must not hold up the crawl.
        except CloseSpider:
            raise
        except Exception as error:
            # No page's record could tell of it, and requests or items have been lost.
            cause = f"{type(error).__name__}: {error}"
            self._control.fail(CrawlFailed(f"the spider's start() failed ({cause})"))
            raise
        return
        yield

    def add(self, request: Request) -> None:
        taking = self._take(Scraping(self._crawler), request, secrets.token_hex(8), None)
        task = asyncio.Task(taking, loop=asyncio.get_running_loop(), eager_start=True)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _take(self, scraping: Scraping, output: Any, place: str, number: int | None) -> None:
        scraped = Scraped()
        with InProgress(self._crawler, Request("about:start", meta={"verbatim_url": True})):
            await scraping.take(output, Source(scraped, place, is_scheduled=number is None))
        if scraped.raised:
            self._control.fail(CrawlFailed("what start() gave failed; crawl.log has the cause"))
            return
        links = scraped.requests
        for url, route_of in scraped.followed.items():
            route = route_of()
            links.append(Link(url, fingerprint_of(url, route), route=route))
        session = self._worker.session
        for link in links:
            session.add_root(replace(link, step=0), is_start=number is not None)
        if scraped.items:
            session.frontier.outgoing.started.append(StartOutput(number, scraped.items))
