"""Calls a subclass's own code for a visit, as Scrapy would have for the request that it wrote."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Response, TextResponse
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.spiders import CrawlSpider
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from crawlproj.run.visit import Postponed, Visit

if TYPE_CHECKING:
    from crawlproj.spiders.site import SiteSpider

logger = logging.getLogger(__name__)

Call = Callable[[], Any]


class Callbacks:
    def __init__(self, spider: SiteSpider) -> None:
        self._spider = spider

    async def on_response(self, visit: Visit, response: Response) -> AsyncIterator[Any]:
        assert visit.reading and response.request
        if visit.reading.record["location"]:
            if not (response.meta.get("dont_redirect") or self._asks_for_status(response)):
                return
            visit.keeps_redirect = True
        request = self._as_written(response.request, visit)
        if self._handles(response):
            calls = list(self._calls(visit, request, response))
        else:
            failure = Failure(HttpError(response, f"HTTP {response.status}"))  # type: ignore[no-untyped-call]
            failure.request = request  # type: ignore[attr-defined]
            calls = _errback(request, failure)
        async for output in _outputs(calls, visit):
            yield output

    async def on_failure(self, visit: Visit, failure: Failure) -> AsyncIterator[Any]:
        request = self._as_written(failure.request, visit)  # type: ignore[attr-defined]
        async for output in _outputs(_errback(request, failure), visit):
            yield output

    def _as_written(self, request: Request, visit: Visit) -> Request:
        """Puts the user's callbacks back in place of ours, so that a copy of it works."""
        payload = visit.ticket.extra.get("request", {})
        for role in ("callback", "errback"):
            setattr(
                request, role, getattr(self._spider, payload[role]) if role in payload else None
            )
        return request

    def _calls(self, visit: Visit, request: Request, response: Response) -> Iterator[Call]:
        spider, callback, arguments = self._spider, request.callback, request.cb_kwargs
        if not self._has_own_callback(request):
            if self._is_page(visit, response):
                yield partial(spider.parse_page, response, **arguments)
            if "seed" in visit.ticket.extra:
                start = spider.parse_start_url
                yield partial(spider.parse_with_rules, response, start, arguments, follow=False)
        if callback:
            yield partial(callback, response, **arguments)
        elif spider.own_rules:
            yield partial(spider.parse_with_rules, response, None, {}, follow=True)

    def _has_own_callback(self, request: Request) -> bool:
        if request.callback is None:
            return False
        # A rule's request has one of CrawlSpider's, which calls the rule's and follows links.
        if "rule" in request.meta and hasattr(CrawlSpider, request.callback.__name__):
            return self._spider.rules[request.meta["rule"]].callback is not None
        return True

    def _is_page(self, visit: Visit, response: Response) -> bool:
        assert visit.reading
        return (
            isinstance(response, TextResponse)
            and not visit.reading.listed
            and "embedded" not in visit.ticket.extra
            and self._spider.crawl.reader.wants(visit.url)
        )

    def _asks_for_status(self, response: Response) -> bool:
        meta, usual = response.meta, getattr(self._spider, "handle_httpstatus_list", ())
        statuses = meta.get("handle_httpstatus_list", usual)
        return bool(meta.get("handle_httpstatus_all")) or response.status in statuses

    def _handles(self, response: Response) -> bool:
        """Whether the status is for the callback, rather than the errback."""
        settings = self._spider.settings
        return (
            200 <= response.status < 300
            or self._asks_for_status(response)
            or settings.getbool("HTTPERROR_ALLOW_ALL")
            or response.status in map(int, settings.getlist("HTTPERROR_ALLOWED_CODES"))
        )


def _errback(request: Request, failure: Failure) -> list[Call]:
    return [partial(request.errback, failure)] if request.errback else []


async def _outputs(calls: list[Call], visit: Visit) -> AsyncIterator[Any]:
    """An exception waits until the other calls are made, so that links are still followed."""
    held: Exception | None = None
    for call in calls:
        try:
            async for output in _iterate(call()):
                yield output
        except Postponed:
            # An awaited request has to wait, so the whole page is done again later.
            visit.postponed = True
            return
        except Exception as error:
            if held:
                logger.exception("Another callback failed on %s", visit.url)
            held = held or error
    if held:
        raise held


async def _iterate(result: Any) -> AsyncIterator[Any]:
    """What a callback of any kind gives. CrawlSpider's way loses what precedes an exception."""
    if inspect.iscoroutine(result):
        result = await result
    if isinstance(result, AsyncIterator):
        async for output in result:
            yield output
    elif not isinstance(result, Failure):
        for output in arg_to_iter(result):
            yield output
