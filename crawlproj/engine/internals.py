"""All that leans on what Scrapy does not document. tests/engine/test_internals.py checks each."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import cached_property, lru_cache, partial
from importlib import import_module
from itertools import chain
from types import CoroutineType, MethodType
from typing import Any, Self

from pydispatch import dispatcher
from scrapy import Request, Spider, signals
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.exceptions import _InvalidOutput
from scrapy.http import Headers, Response
from scrapy.http import request as request_module
from scrapy.http.request import _active_crawler
from scrapy.linkextractors import lxmlhtml
from scrapy.signalmanager import SignalManager
from scrapy.spiders import CrawlSpider
from scrapy.statscollectors import StatsCollector
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.python import global_object_name
from scrapy.utils.trackref import object_ref
from twisted.python.failure import Failure
from w3lib.url import safe_url_string

type Answers = list[tuple[Callable[..., Any], Any]]

AUTH_ORIGIN = "_auth_origin"
"""The meta key by which Scrapy keeps `http_pass` from following a redirect to another origin."""
AUTH_PROXY = "_auth_proxy"
"""The meta key that says for which proxy a Proxy-Authorization header is meant."""
_CLOSING = (EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED)


class Signals(SignalManager):
    """Sends nothing where nobody listens, which saves seven dispatches for each page."""

    def send_catch_log(self, signal: object, **kwargs: Any) -> Answers:
        return super().send_catch_log(signal, **kwargs) if is_heard(signal) else []

    async def send_catch_log_async(self, signal: object, **kwargs: Any) -> Answers:
        return await super().send_catch_log_async(signal, **kwargs) if is_heard(signal) else []


def is_heard(*any_of: object) -> bool:
    for by_signal in dispatcher.connections.values():
        if not by_signal.keys().isdisjoint(any_of) or dispatcher.Any in by_signal:
            return True
    return False


def counter(stats: StatsCollector) -> Callable[..., None]:
    """Its `inc_value`, less a check for deprecated arguments that costs more than the counting."""
    return MethodType(type(stats).inc_value, stats)


def stop_tracking_objects() -> None:
    """Scrapy lists each live request and response, for code that looks for leaks."""
    object_ref.__new__ = lambda cls, *_, **__: object.__new__(cls)  # type: ignore[method-assign]


class Handlers(DownloadHandlers):
    """Can call our own handler without parsing the URL, or guarding against a user's mistakes."""

    def fetch(self, request: Request, own_scheme: str | None) -> Awaitable[Response]:
        handler = own_scheme and self._get_handler(own_scheme)
        if handler and not request.meta.get("body_file"):
            return handler.download_request(request)
        return self.download_request_async(request)


class DownloaderMiddlewares(DownloaderMiddlewareManager):
    """Spends nothing on a middleware that has passed a request or a response on as it was.

    Nor does it track the size of responses, since the frontier bounds those in hand.
    """

    def _count_response_size(self, response: Response, request: Request) -> None:
        pass

    def _steps(self, name: str) -> list[tuple[int, Any, Any]]:
        """Each method's place among the middlewares, the method, and what to call for it."""
        with_spider = self._mw_methods_requiring_spider
        return [
            (
                n,
                method,
                partial(self._handle_mw_method, method) if method in with_spider else method,
            )
            for n, method in enumerate(self.methods[name])
            if method
        ]

    @cached_property
    def _on_request(self) -> list[tuple[int, Any, Any]]:
        return self._steps("process_request")

    @cached_property
    def _on_response(self) -> list[tuple[int, Any, Any]]:
        return self._steps("process_response")

    async def _process_request(
        self, request: Request, download_func: Callable[[Request], Coroutine[Any, Any, Response]]
    ) -> Response | Request:
        for _, method, call in self._on_request:
            result = call(request=request)
            if result is not None and (result := await _awaited(result, method)) is not None:
                return _checked(result, method)
        return await download_func(request)

    async def _process_response(
        self, response: Response | Request, request: Request, index: int = 0
    ) -> Response | Request:
        for place, method, call in self._on_response:
            if isinstance(response, Request):
                break
            if place < index:
                continue
            try:
                result = call(request=request, response=response)
                if result is not response:
                    result = await _awaited(result, method)
            except Exception as error:
                if not self._response_exceptions:
                    raise
                response, index = await self._process_exception(error, request, place + 1)
            else:
                response = response if result is response else _checked(result, method)
        return response


async def _awaited(result: Any, method: Any) -> Any:
    if isinstance(result, Response):
        return result
    if type(result) is not CoroutineType:
        result = ensure_awaitable(result, _warn=global_object_name(method))
    return await result


def _checked(result: Any, method: Any) -> Response | Request:
    if isinstance(result, (Response, Request)):
        return result
    raise _InvalidOutput(f"Middleware {method.__qualname__} may not return {type(result)}")


class ReceivedHeaders(Headers):
    """A response's headers by their names in title case, so that finding one needs no search."""

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key.title(), value)

    @classmethod
    def of(cls, named: dict[bytes, list[bytes]]) -> Self:
        headers = cls()
        dict.update(headers, named)
        return headers


def header_lists(response: Response) -> dict[bytes, list[bytes]]:
    """The values of each header, by its name in title case."""
    headers = response.headers
    if type(headers) is ReceivedHeaders:
        return dict.copy(headers)
    return {name.title(): values for name, values in dict.items(headers)}


def header_values(response: Response, name: bytes) -> list[bytes]:
    """Give `name` in title case."""
    headers = response.headers
    if type(headers) is ReceivedHeaders:
        return dict.get(headers, name) or []
    return headers.getlist(name)


def header_pairs(request: Request) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), b", ".join(values).decode(errors="surrogateescape"))
        for name, values in dict.items(request.headers)
        if values
    ]


def header_bytes(headers: Headers) -> int:
    """About their size on the wire."""
    return len(b"  ".join(chain(dict.keys(headers), *dict.values(headers))))


def add_missing_headers(request: Request, defaults: Headers) -> None:
    headers = request.headers
    present = set(map(bytes.lower, dict.keys(headers)))
    for name, values in dict.items(defaults):
        if name.lower() not in present:
            dict.__setitem__(headers, name, values.copy())


def remember_safe_urls() -> None:
    """Scrapy escapes each link twice, on every page that has it: a quarter of a CrawlSpider's time.

    The function is pure, so a cache changes no result.
    """
    cached = lru_cache(maxsize=20_000)(safe_url_string)
    for module in (lxmlhtml, request_module):
        vars(module)["safe_url_string"] = lambda url, encoding: cached(url, encoding)


def load_only_command(name: str, module: str) -> None:
    """Scrapy imports every command before it runs one, which is a tenth of a crawl's start-up."""
    from scrapy import cmdline

    vars(cmdline)["_get_commands_dict"] = lambda *_, **__: {name: import_module(module).Command()}


def drop_feed_warning(crawler: Crawler) -> None:
    """Scrapy's commands say that no feed will be written, as its FeedExporter is no extension."""
    receivers = dispatcher.getReceivers(crawler, signals.engine_started)
    for receiver in list(dispatcher.liveReceivers(receivers)):
        if getattr(receiver, "__name__", "") == "_warn_if_feeds_unused":
            crawler.signals.disconnect(receiver, signals.engine_started)


def is_closing(crawler: Crawler) -> bool:
    return crawler.engine.state in _CLOSING


def wake_engine(crawler: Crawler) -> None:
    """Have it check whether the spider is idle. By itself it does so every 5 seconds."""
    if crawler.engine.running and (slot := crawler.engine._slot):
        slot.nextcall.schedule()


class InProgress:
    """Inside, the engine does not finish closing, and the task can `await` a Request."""

    __slots__ = ("_request", "_slot")

    def __init__(self, crawler: Crawler, request: Request) -> None:
        slot = crawler.engine._slot
        assert slot
        self._slot, self._request = slot, request
        _active_crawler.set(crawler)

    def __enter__(self) -> None:
        self._slot.add_request(self._request)

    def __exit__(self, *_: object) -> None:
        self._slot.remove_request(self._request)


async def spider_output(
    crawler: Crawler,
    result: Response | Failure,
    request: Request,
    refused: Callable[[BaseException | None], None],
) -> AsyncIterator[Any]:
    """Call the request's callback or errback, inside the spider middlewares.

    `refused` hears of an exception by which one of them keeps a response from the callback.
    """
    scraper = crawler.engine.scraper

    def call(given: Response | Failure, request: Request) -> Any:
        if given is not result and isinstance(given, Failure) and request.errback:
            refused(given.value)
        return scraper.call_spider_async(given, request)

    if isinstance(result, Failure):
        return await scraper.spidermw._scrape_failure_async(call, result, request)
    return await scraper.spidermw.scrape_response_async(call, result, request)


def report_spider_error(
    crawler: Crawler, error: Exception, request: Request, result: Response | Failure
) -> None:
    """Log it, count it and send `spider_error`; or close the spider, if it is a CloseSpider."""
    crawler.engine.scraper._handle_spider_error(error, request, result)


def default_callback(spider: Spider) -> str:
    """The name of the method that gets a request without a callback."""
    return "parse" if type(spider)._parse is Spider._parse else "_parse"


def is_inspected(spider: Spider | None) -> bool:
    """True under `scrapy shell`, `fetch`, `parse` and `check`, which are no crawls.

    The shell has no spider yet when add-ons load, and the others replace its `start`.
    """
    return spider is None or spider.start.__module__.startswith("scrapy.commands.")


class RuleSpider(CrawlSpider):
    """A CrawlSpider that sends all it would handle by itself to one method."""

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        return self.on_page(response, None, kwargs)

    def _callback(self, response: Response, **cb_kwargs: Any) -> Any:
        def by_rule() -> Any:
            return CrawlSpider._callback(self, response, **cb_kwargs)

        if self._rules[response.meta["rule"]].callback:
            return by_rule()
        return self.on_page(response, by_rule, cb_kwargs)

    def on_page(
        self, response: Response, by_rule: Callable[[], Any] | None, arguments: dict[str, Any]
    ) -> Any:
        """For a response with no callback. `by_rule` does what the rule that led here would."""
        raise NotImplementedError
