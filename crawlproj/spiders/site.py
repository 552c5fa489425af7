"""The spider that crawls a site, and the base class for your own."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response, TextResponse
from scrapy.settings import BaseSettings
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.spiders import CrawlSpider, Rule
from twisted.python.failure import Failure

from crawlproj.config import apply_defaults
from crawlproj.errors import Error, FetchError
from crawlproj.frontier.messages import Skip
from crawlproj.linkextractor import FastLinkExtractor
from crawlproj.net.addresses import PrivateAddress
from crawlproj.options import ARGUMENTS
from crawlproj.run.crawl import Crawl
from crawlproj.run.payloads import request_arguments
from crawlproj.run.visit import VISIT, Postponed, Visit, current_visit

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
    """Its rules need a Request for each link. Otherwise a page's links go in one batch."""

    has_own_start: bool

    def parse_page(self, response: Response) -> Any:
        """Called for each 2xx page that has no callback of its own. Yield items and requests."""
        return ()

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        apply_defaults(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        declared = cls._declared_arguments()
        own = {name: kwargs.pop(name) for name in declared if name in kwargs}
        spider = super().from_crawler(crawler, *args, **own)
        spider.own_rules = not all(map(_is_plain, spider.rules))
        spider.has_callbacks = any(rule.callback for rule in spider.rules) or any(
            getattr(cls, name) is not getattr(SiteSpider, name)
            for name in ("parse_page", "parse_start_url", "start")
        )
        spider.has_own_start = cls.start is not SiteSpider.start
        # A subclass may give any argument a default, as an attribute.
        defaults = {name: getattr(spider, name) for name in ARGUMENTS if hasattr(spider, name)}
        spider.crawl = Crawl(crawler, spider, defaults | kwargs, own, declared)
        for signal in (signals.spider_error, signals.item_error):
            crawler.signals.connect(spider._blame_callback, signal)
        return spider

    @classmethod
    def _declared_arguments(cls) -> set[str]:
        """A subclass declares one as a class attribute, or as a parameter of `__init__`."""
        names: set[str] = set()
        for subclass in cls.__mro__:
            if subclass not in SiteSpider.__mro__:
                names |= {name for name, value in vars(subclass).items() if not callable(value)}
                names |= inspect.get_annotations(subclass).keys()
                if "__init__" in vars(subclass):
                    parameters = inspect.signature(subclass).parameters.values()
                    names |= {
                        p.name
                        for p in parameters
                        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
                    }
        return {name for name in names - set(ARGUMENTS) if not hasattr(SiteSpider, name)}

    async def start(self) -> AsyncIterator[Any]:
        """The seeds, and `start_urls`, are in the store already."""
        return
        yield

    def request_for(self, visit: Visit) -> Request:
        extra = visit.ticket.extra
        meta = {VISIT: visit, "verbatim_url": True, "depth": visit.ticket.depth}
        arguments = {}
        if "request" in extra:
            meta = extra["request"].get("meta", {}) | meta
            arguments = request_arguments(extra["request"])
        if "sitemap" in extra or ("seed" in extra and "sitemap" in visit.url.lower()):
            meta["download_maxsize"] = max(_SITEMAP_SIZE, self.crawl.config.max_size)
        visit.request = Request(
            visit.url, callback=self._visited, errback=self._failed, meta=meta, **arguments
        )
        return visit.request

    def _enter(self, request: Request) -> Visit:
        """Scrapy has no signal for a response that is wholly handled, but it gives each one a
        task, which ends after the last of its items and requests, however they fare."""
        visit: Visit = request.meta[VISIT]
        current_visit.set(visit)
        task = asyncio.current_task()
        assert task
        task.add_done_callback(lambda _: self.crawl.settle(visit))
        return visit

    def _visited(self, response: Response, **cb_kwargs: Any) -> AsyncIterator[Any]:
        assert response.request
        return self._page_output(self._enter(response.request), response, cb_kwargs)

    async def _page_output(
        self, visit: Visit, response: Response, cb_kwargs: dict[str, Any]
    ) -> AsyncIterator[Any]:
        self.crawler.stats.inc_value("response_received_count")
        reading = visit.reading = await self.crawl.reader.read(visit, response)
        extra = visit.ticket.extra
        if "sitemap" in extra:
            return
        if not self.own_rules and "callback" not in extra.get("request", ()):
            visit.follows = self._pick_links
        if not self.has_callbacks:
            yield reading.record
        if (self.has_callbacks or self.own_rules) and not reading.record["location"]:
            async for output in self._callback_output(visit, response, cb_kwargs):
                yield output

    def _pick_links(self, urls: list[str]) -> list[str]:
        extractors: list[Any] = [rule.link_extractor for rule in self.rules]
        if any(extractor.takes_all for extractor in extractors):
            return urls
        return [url for url in urls if any(extractor.matches(url) for extractor in extractors)]

    async def _callback_output(
        self, visit: Visit, response: Response, cb_kwargs: dict[str, Any]
    ) -> AsyncIterator[Any]:
        extra = visit.ticket.extra
        payload = extra.get("request", {})
        if not self._handles(response):
            failure = Failure(HttpError(response, f"HTTP {response.status}"))  # type: ignore[no-untyped-call]
            failure.request = response.request  # type: ignore[attr-defined]
            async for output in self._errback_output(visit, failure):
                yield output
            return
        calls: list[Callable[..., Any] | None] = []
        name = payload.get("callback")
        # CrawlSpider's own callback for its rules runs the rule's, and follows links if it says so.
        by_rule = "rule" in response.meta and hasattr(CrawlSpider, name or "")
        is_page = isinstance(response, TextResponse) and "embedded" not in extra
        if name is None or (by_rule and self.rules[response.meta["rule"]].callback is None):
            if is_page and self.crawl.reader.wants(visit.url):
                calls.append(self.parse_page)
            if "seed" in extra:
                calls.append(self.parse_start_url)
        if name:
            calls.append(getattr(self, name))
        error = None
        for call in [*calls, None]:
            follow = call is None and name is None and self.own_rules
            arguments = cb_kwargs if call != self.parse_start_url else {}
            try:
                async for output in self._run(call, response, arguments, follow):
                    yield output
            except Exception as raised:
                # The page's links are still followed.
                error = error or raised
        if error:
            raise error

    def _run(
        self, call: Any, argument: Any, cb_kwargs: dict[str, Any], follow: bool = False
    ) -> AsyncIterator[Any]:
        """Scrapy's way to call a callback of any kind: plain, generator or async."""
        return self.parse_with_rules(argument, call, cb_kwargs, follow)

    def _handles(self, response: Response) -> bool:
        meta, status, settings = response.meta, response.status, self.settings
        return (
            200 <= status < 300
            or meta.get("handle_httpstatus_all", settings.getbool("HTTPERROR_ALLOW_ALL"))
            or status
            in meta.get("handle_httpstatus_list", getattr(self, "handle_httpstatus_list", ()))
            or str(status) in map(str, settings.getlist("HTTPERROR_ALLOWED_CODES"))
        )

    def _failed(self, failure: Failure) -> AsyncIterator[Any]:
        return self._failure_output(self._enter(failure.request), failure)  # type: ignore[attr-defined]

    async def _failure_output(self, visit: Visit, failure: Failure) -> AsyncIterator[Any]:
        error = failure.value
        if isinstance(error, Postponed):
            visit.postponed = True
            return
        if isinstance(error, PrivateAddress | IgnoreRequest) and not isinstance(error, HttpError):
            logger.info("Skipped %s: %s", visit.url, error)
            visit.skip = Skip.PRIVATE if isinstance(error, PrivateAddress) else Skip.MIDDLEWARE
            return
        if isinstance(error, FetchError):
            logger.info("Failed %s: %s: %s", visit.url, error.kind, error)
            visit.reading = self.crawl.reader.failure(visit, error.kind, error.status)
        else:
            logger.error("A middleware failed on %s", visit.url, exc_info=error)
            visit.reading = self.crawl.reader.failure(visit, Error.CALLBACK, None)
        if self.has_callbacks:
            async for output in self._errback_output(visit, failure):
                yield output
        elif "sitemap" not in visit.ticket.extra:
            yield visit.reading.record

    async def _errback_output(self, visit: Visit, failure: Failure) -> AsyncIterator[Any]:
        if name := visit.ticket.extra.get("request", {}).get("errback"):
            async for output in self._run(getattr(self, name), failure, {}):
                if not isinstance(output, Failure):
                    yield output

    def _blame_callback(self, failure: Failure) -> None:
        if visit := current_visit.get():
            visit.postponed |= isinstance(failure.value, Postponed)
            visit.error = Error.CALLBACK
            if visit.reading is None:
                visit.reading = self.crawl.reader.failure(visit, Error.CALLBACK, None)


def _is_plain(rule: Rule) -> bool:
    blank = vars(Rule(rule.link_extractor, follow=True))
    return type(rule.link_extractor) is FastLinkExtractor and vars(rule) == blank  # type: ignore[comparison-overlap]
