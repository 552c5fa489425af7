"""The spider that crawls a site, and the base class for your own."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.spiders import CrawlSpider, Rule
from twisted.python.failure import Failure

from crawlproj.config.settings import apply_defaults
from crawlproj.engine.internals import Signals
from crawlproj.errors import CrawlFailed, Error, FetchError
from crawlproj.linkextractor import FastLinkExtractor
from crawlproj.model import Skip
from crawlproj.net.addresses import PrivateAddress
from crawlproj.run import subclass
from crawlproj.run.callbacks import Callbacks
from crawlproj.run.crawl import Crawl
from crawlproj.run.payloads import request_arguments
from crawlproj.run.visit import VISIT, Postponed, Visit, current_visit, visit_of

logger = logging.getLogger(__name__)

_SITEMAP_SIZE = 50 * 1024 * 1024


class SiteSpider(CrawlSpider):
    """Crawls from `-a seed=URL`. Override `parse_page` or set `rules` to scrape items."""

    name = "site"
    rules: Sequence[Rule] = (Rule(FastLinkExtractor(), follow=True),)  # type: ignore[arg-type]

    crawl: Crawl
    has_callbacks: bool
    """The spider has code of its own, so pipelines see its items and not the page records."""
    own_rules: bool
    """A rule or spider middleware needs a Request for each link. Otherwise they go in one batch."""
    has_own_start: bool
    has_middlewares: bool
    _callbacks: Callbacks | None
    _downloaded: dict[Visit, Response]

    def parse_page(self, response: Response) -> Any:
        """Called for each 2xx page that has no callback of its own. Yield items and requests."""
        return ()

    async def start(self) -> AsyncIterator[Any]:
        """The seeds, and `start_urls`, are in the store already."""
        return
        yield

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        apply_defaults(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        crawler.signals = Signals(crawler)
        declared = subclass.declared_arguments(cls, SiteSpider)
        own = subclass.own_arguments(cls, declared, kwargs)
        spider = super().from_crawler(crawler, *args, **own)
        subclass.check_start_urls(spider)
        middlewares = crawler.settings.getdict("SPIDER_MIDDLEWARES").values()
        spider.has_middlewares = any(order is not None for order in middlewares)
        spider.own_rules = spider.has_middlewares or not all(map(_is_plain, spider.rules))
        spider.has_callbacks = subclass.has_callbacks(spider, SiteSpider)
        spider.has_own_start = subclass.overrides(spider, SiteSpider, "start")
        spider._callbacks = Callbacks(spider) if spider.has_callbacks or spider.own_rules else None

        given = {name: value for name, value in kwargs.items() if name not in declared}
        own = {name: value for name, value in own.items() if name in declared}
        arguments = subclass.default_arguments(spider) | given
        spider.crawl = Crawl(crawler, spider, arguments, own, declared)
        if hasattr(spider, "allowed_domains"):
            spider.crawl.say("Warning: allowed_domains has no effect: use scope, allow or deny.")

        crawler.signals.connect(spider._blame_callback, signals.spider_error)
        crawler.signals.connect(spider._blame_callback, signals.item_error)
        spider._downloaded = {}
        if spider.has_middlewares:
            crawler.signals.connect(spider._keep_response, signals.response_received)
        return spider

    def request_for(self, visit: Visit) -> Request:
        extra = visit.ticket.extra
        meta = {VISIT: visit, "verbatim_url": True, "depth": visit.ticket.depth}
        arguments = {}
        if "request" in extra:
            meta = extra["request"].get("meta", {}) | meta
            arguments = request_arguments(extra["request"])
        if visit.is_likely_sitemap:
            meta["download_maxsize"] = max(_SITEMAP_SIZE, self.crawl.config.max_size)
        visit.request = Request(
            visit.url, callback=self._visited, errback=self._failed, meta=meta, **arguments
        )
        return visit.request

    # Scrapy calls one of these two. They are no generators, so that the visit is entered at once,
    # in the task whose context the handling of its output inherits.

    def _visited(self, response: Response, /, **cb_kwargs: Any) -> AsyncIterator[Any]:
        assert response.request
        visit = self._enter(response.request)
        self._downloaded.pop(visit, None)
        return self._page_output(visit, response)

    def _failed(self, failure: Failure) -> AsyncIterator[Any]:
        visit = self._enter(failure.request)  # type: ignore[attr-defined]
        return self._failure_output(visit, failure, self._downloaded.pop(visit, None))

    def _keep_response(self, response: Response, request: Request) -> None:
        """If `process_spider_input` raises, Scrapy hands the errback no response."""
        if visit := visit_of(request):
            self._downloaded[visit] = response

    def _enter(self, request: Request) -> Visit:
        """Scrapy has no signal for a response that is wholly handled, but it gives each one a
        task, which ends after the last of its items and requests, however they fare."""
        visit: Visit = request.meta[VISIT]
        current_visit.set(visit)
        task = asyncio.current_task()
        assert task
        task.add_done_callback(lambda _: self.crawl.settle(visit))
        return visit

    async def _page_output(self, visit: Visit, response: Response) -> AsyncIterator[Any]:
        self.crawler.stats.inc_value("response_received_count")
        reading = visit.reading = await self.crawl.reader.read(visit, response)
        extra = visit.ticket.extra
        if "sitemap" in extra:
            return
        if not self.own_rules and "callback" not in extra.get("request", ()):
            visit.follows = self._pick_links
        if self.has_middlewares and not self.has_callbacks:
            yield reading.record
        elif not self.has_callbacks:
            # Where a yield would lead, without its task and its seven generators.
            await self.crawler.engine.scraper.start_itemproc_async(
                reading.record, response=response
            )
        if self._callbacks:
            async for output in self._callbacks.on_response(visit, response):
                yield output

    def _pick_links(self, urls: list[str]) -> list[str]:
        extractors: list[Any] = [rule.link_extractor for rule in self.rules]
        if any(extractor.takes_all for extractor in extractors):
            return urls
        return [url for url in urls if any(extractor.matches(url) for extractor in extractors)]

    async def _failure_output(
        self, visit: Visit, failure: Failure, response: Response | None
    ) -> AsyncIterator[Any]:
        error, reader = failure.value, self.crawl.reader
        if isinstance(error, Postponed):
            visit.postponed = True
            return
        if response is not None:
            # A spider middleware has refused a page that was downloaded.
            visit.reading = await reader.read(visit, response)
            if not isinstance(error, IgnoreRequest):
                logger.error("A middleware failed on %s", visit.url, exc_info=error)
                visit.error = Error.CALLBACK
        elif isinstance(error, PrivateAddress | IgnoreRequest):
            logger.info("Skipped %s: %s", visit.url, error)
            visit.skip = Skip.PRIVATE if isinstance(error, PrivateAddress) else Skip.MIDDLEWARE
            return
        elif isinstance(error, FetchError):
            logger.info("Failed %s: %s: %s", visit.url, error.kind, error)
            visit.reading = reader.failure(visit, error.kind, error.status)
        else:
            logger.error("A middleware failed on %s", visit.url, exc_info=error)
            visit.reading = reader.failure(visit, Error.CALLBACK, None)
        if self._callbacks and self.has_callbacks:
            async for output in self._callbacks.on_failure(visit, failure):
                yield output
        elif "sitemap" not in visit.ticket.extra:
            yield visit.reading.record

    def _blame_callback(self, failure: Failure) -> None:
        visit = current_visit.get()
        if visit is None:
            # No page's record could tell of it, and requests or items have been lost.
            cause = f"{type(failure.value).__name__}: {failure.value}"
            self.crawl.fail(CrawlFailed(f"the spider's start() failed ({cause})"))
            return
        visit.error = Error.CALLBACK
        if visit.reading is None:
            visit.reading = self.crawl.reader.failure(visit, Error.CALLBACK, None)


def _is_plain(rule: Rule) -> bool:
    blank = vars(Rule(rule.link_extractor, follow=True))
    return type(rule.link_extractor) is FastLinkExtractor and vars(rule) == blank  # type: ignore[comparison-overlap]
