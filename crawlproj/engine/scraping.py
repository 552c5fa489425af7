"""Calls the spider, and sorts what it yields into the page's items, links and requests."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.engine import internals
from crawlproj.engine.parts import parts_of
from crawlproj.engine.payloads import Unstorable
from crawlproj.engine.pipelines import Pipelines
from crawlproj.engine.requests import Requests
from crawlproj.frontier.seen import SeenCache
from crawlproj.items import PageRecord
from crawlproj.model import Link, fingerprint_of
from crawlproj.urls import resolve
from crawlproj.worker.download import Download
from crawlproj.worker.network import Postponed
from crawlproj.worker.results import Scraped

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Source:
    """Where an output of the spider's comes from, and where it is collected."""

    scraped: Scraped
    place: str
    """Tells a `dont_filter` request from its like on other pages, and is the same in any run."""
    depth: int = -1
    """-1 outside any page."""
    seen: SeenCache | None = None
    request: Request | None = None
    """As the middlewares left it."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """As the spider wrote it."""
    result: Response | Failure | None = None
    is_scheduled: bool = False
    """The engine has sent `request_scheduled` already."""

    @classmethod
    def of(cls, download: Download, request: Request, scraped: Scraped) -> Self:
        ticket = download.attempt.ticket
        stored = ticket.route.request or {}
        return cls(scraped, str(ticket.id), ticket.depth, download.session.seen, request, stored)


class Scraping:
    """Stands in for Scrapy's Scraper, which does not say what page an output belongs to."""

    def __init__(self, crawler: Crawler) -> None:
        parts, pipelines = parts_of(crawler), crawler.engine.scraper.itemproc
        assert isinstance(pipelines, Pipelines)
        self._crawler, self._pipelines, self._requests = crawler, pipelines, Requests(crawler)
        self._control, self._filter = parts.control, parts.link_filter
        self._depth_limit = parts.config.depth_limit
        self._all_are_links = not parts.profile.is_site_spider
        self._most_at_once = max(1, crawler.settings.getint("CONCURRENT_ITEMS"))
        self._unstorable_seen: set[bytes] = set()

    async def take_record(
        self, record: PageRecord, result: Response | Failure, scraped: Scraped
    ) -> None:
        """A spider without callbacks has its page records for items."""
        scraped.raised |= not await self._pipelines.process_record(record, result)

    async def take_rows(self, rows: list[Any], response: Response, scraped: Scraped) -> None:
        """The rows of `each` are items, as if a callback had yielded them."""
        for row in rows:
            scraped.raised |= not await self._pipelines.process(row, response, scraped.items)

    async def scrape(self, result: Response | Failure, request: Request, source: Source) -> None:
        """Raises Postponed if a request that the spider awaits has to wait for another run."""
        source.result = result
        running: set[asyncio.Task[None]] = set()

        def refused(error: BaseException | None) -> None:
            # A rule's errback swallows the exception, which would leave no trace.
            if not isinstance(error, IgnoreRequest):
                logger.error("A middleware failed on %s", request.url, exc_info=error)
                source.scraped.raised = True

        try:
            async for output in await internals.spider_output(
                self._crawler, result, request, refused
            ):
                if work := self._sort(output, source):
                    task = asyncio.Task(work, loop=asyncio.get_running_loop(), eager_start=True)
                    if task.done():
                        task.result()
                    else:
                        running.add(task)
                if len(running) >= self._most_at_once:
                    done, running = await asyncio.wait(running, return_when="FIRST_COMPLETED")
                    await asyncio.gather(*done)
        except Postponed:
            raise
        except Exception as error:
            # An errback may hand its failure back, which is then no fault of the spider's.
            if not (isinstance(result, Failure) and error is result.value):
                source.scraped.raised |= not isinstance(error, CloseSpider)
                internals.report_spider_error(self._crawler, error, request, result)
        finally:
            if running:
                await asyncio.wait(running)
                await asyncio.gather(*running)

    async def take(self, output: Any, source: Source) -> None:
        if work := self._sort(output, source):
            await work

    def _sort(self, output: Any, source: Source) -> Coroutine[Any, Any, None] | None:
        """Returns what is left to do for the output."""
        if not isinstance(output, Request):
            return None if output is None else self._take_item(output, source)
        if not (source.is_scheduled or self._may_schedule(output)):
            return None
        try:
            self._take_request(output, source)
        except Unstorable as reason:
            return self._fetch_now(output, source, reason)
        return None

    async def _take_item(self, item: Any, source: Source) -> None:
        if not await self._pipelines.process(item, source.result, source.scraped.items):
            source.scraped.raised = True

    def _may_schedule(self, request: Request) -> bool:
        if not internals.is_heard(signals.request_scheduled):
            return True
        answers = self._crawler.signals.send_catch_log(
            signals.request_scheduled,
            request=request,
            spider=self._crawler.spider,
            dont_log=IgnoreRequest,
        )
        failures = (answer.value for _, answer in answers if isinstance(answer, Failure))
        return not any(isinstance(failure, IgnoreRequest) for failure in failures)

    def _take_request(self, request: Request, source: Source) -> None:
        scraped, meta, seen = source.scraped, request.meta, source.seen
        url = resolve(request.url)
        if url is None:
            raise Unstorable("it is not an http or https URL")
        route_of = partial(self._requests.route_of, request, source.request, source.stored)
        is_link = self._all_are_links or "rule" in meta
        if seen and is_link and self._requests.is_plain(request):
            if url not in scraped.followed and seen.news([url], source.depth + 1):
                route = route_of()
                scraped.followed[url] = lambda: route
            else:
                scraped.followed.setdefault(url, route_of)
                self._crawler.stats.inc_value("dupefilter/filtered")
                self._crawler.signals.send_catch_log(
                    signals.request_dropped, request=request, spider=self._crawler.spider
                )
            return
        is_start = source.depth < 0
        place = source.place if is_start else f"{source.place} {len(scraped.requests)}"
        route = route_of(place=place, is_start=is_start)
        step = -source.depth if meta.get("depth_reset") else 1
        insists = bool(route.asks("callback")) and request.method == "GET"
        scraped.requests.append(
            Link(url, fingerprint_of(url, route), step=step, route=route, insists=insists)
        )

    async def _fetch_now(self, request: Request, source: Source, reason: Unstorable) -> None:
        """A request that cannot be stored becomes part of its page, and is committed with it."""
        crawler, url, depth = self._crawler, resolve(request.url), source.depth + 1
        if url is None and "rule" in request.meta and not self._all_are_links:
            return  # Scrapy's own link extractor lets file: and ftp: links through.
        key = crawler.request_fingerprinter.fingerprint(request)
        is_repeat = key in self._unstorable_seen and not request.dont_filter
        is_refused = url and depth and self._filter.judge_request(url)
        if is_repeat or is_refused or 0 < self._depth_limit < depth:
            logger.info("Skipped %s: it is a repeat, out of scope or too deep", request)
            return
        if request.url.startswith("file:") and depth and not _is_local(source):
            logger.info("Skipped %s: a site's page may not lead to a local file", request)
            return
        self._unstorable_seen.add(key)
        self._control.say_once(
            f"A request cannot be stored ({reason}). Each such is fetched as part of the page that"
            " made it, and gets no record."
        )
        request.meta["depth"] = depth
        result: Response | Failure
        try:
            result = await crawler.engine.download_async(request)
        except Postponed:
            self._unstorable_seen.discard(key)
            raise
        except Exception as error:
            self._control.say(f"Failed {request}: {error}")
            result = Failure(error)  # type: ignore[no-untyped-call]
        sent = (result.request if isinstance(result, Response) else None) or request
        place = f"{source.place} {key.hex()}"
        child = replace(source, place=place, depth=depth, request=sent, stored={}, seen=None)
        await self.scrape(result, sent, replace(child, is_scheduled=False))


def _is_local(source: Source) -> bool:
    return source.request is not None and source.request.url.startswith("file:")
