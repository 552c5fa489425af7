"""Each assumption of crawlproj/engine/internals.py, checked against the installed Scrapy."""

import asyncio
import inspect
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

import pytest
import scrapy.http.request
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request, Spider, cmdline, signals
from scrapy.core import engine, scraper, spidermw
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.exceptions import _InvalidOutput
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.linkextractors import lxmlhtml
from scrapy.settings import Settings
from scrapy.spiders import CrawlSpider, Rule, XMLFeedSpider

from crawlproj.engine import internals


def test_a_signal_is_heard_only_while_something_is_connected():
    signal, heard = object(), []
    manager = internals.Signals(object())

    def receiver():
        heard.append(True)

    assert not internals.is_heard(signal)
    manager.connect(receiver, signal)
    manager.send_catch_log(signal)
    manager.disconnect(receiver, signal)
    assert heard == [True]
    assert not internals.is_heard(signal)
    assert signals.item_scraped is not signal


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (DownloaderMiddlewareManager._count_response_size, "self response request"),
        (
            spidermw.SpiderMiddlewareManager._scrape_failure_async,
            "self scrape_func failure request",
        ),
        (
            spidermw.SpiderMiddlewareManager.scrape_response_async,
            "self scrape_func response request",
        ),
        (cmdline._get_commands_dict, "settings inproject"),
        (DownloadHandlers._get_handler, "self handler_id"),
        (scraper.Scraper.call_spider_async, "self result request"),
        (scraper.Scraper._handle_spider_error, "self exc request response"),
    ],
)
def test_the_methods_that_we_call_or_replace_take_these_parameters(function, parameters):
    assert list(inspect.signature(function).parameters) == parameters.split()


def test_headers_are_a_dict_of_lists():
    received = Response("http://a/")
    received.headers = internals.ReceivedHeaders.of({b"Set-Cookie": [b"a=1", b"b=2"]})
    received.headers["x-new"] = "1"
    other = Response("http://a/", headers=Headers({"set-cookie": ["a=1", "b=2"], "x-new": "1"}))
    for response in (received, other):
        assert response.headers.getlist("SET-COOKIE") == [b"a=1", b"b=2"]
        assert internals.header_values(response, b"X-New") == [b"1"]
        assert internals.header_lists(response).keys() == {b"Set-Cookie", b"X-New"}
    request = Request("http://a/", headers={"Accept": ["a", "b"], "Gone": None})
    assert internals.header_pairs(request) == [("Accept", "a, b")]


def test_the_engine_waits_for_a_request_in_progress_and_lets_others_be_awaited():
    async def download(request):
        return f"answer to {request.url}"

    async def scenario():
        slot = engine._Slot.__new__(engine._Slot)
        slot.inprogress, slot.closing = set(), None
        crawler = SimpleNamespace(engine=SimpleNamespace(_slot=slot, download_async=download))
        with internals.InProgress(crawler, Request("http://a/")):
            return len(slot.inprogress), await Request("http://a/b"), slot

    count, answer, slot = asyncio.run(scenario())
    assert (count, answer, slot.inprogress) == (1, "answer to http://a/b", set())


def test_scrapy_binds_logins_to_an_origin_and_a_proxy_by_these_keys():
    meta = {"http_user": "ann", "http_pass": "x", internals.AUTH_ORIGIN: "http://a"}
    for url, is_sent in (("http://a/", True), ("http://b/", False)):
        request = Request(url, meta=meta)
        HttpAuthMiddleware().process_request(request)
        assert (b"Authorization" in request.headers) == is_sent
    request = Request("http://a/", meta={"proxy": "http://ann:x@proxy:1"})
    HttpProxyMiddleware().process_request(request)
    assert request.meta[internals.AUTH_PROXY] == "http://proxy:1"


def test_the_default_callback_of_each_kind_of_spider():
    kinds = (Spider, CrawlSpider, XMLFeedSpider)
    assert [internals.default_callback(kind("x")) for kind in kinds] == [
        "parse",
        "_parse",
        "_parse",
    ]


def test_a_crawl_spider_handles_pages_in_two_methods():
    class Watching(internals.RuleSpider):
        rules = (Rule(),)

        def on_page(self, response, by_rule, arguments):
            return bool(by_rule), arguments

    spider = Watching("x")
    response = HtmlResponse("http://a/", body=b"<a href=b>b</a>", request=Request("http://a/"))
    (request,) = spider._requests_to_follow(response)
    assert spider._parse(response, key=1) == (False, {"key": 1})
    assert request.callback(response.replace(request=request)) == (True, {})


def test_only_a_spider_whose_start_a_command_has_replaced_is_inspected():
    assert internals.is_inspected(None)
    assert not internals.is_inspected(Spider("x"))


def test_links_and_requests_are_escaped_as_before_with_the_cache(monkeypatch):
    def urls():
        body = "<a href='/ä b?q=ö'>x</a>".encode("latin-1")
        response = HtmlResponse("http://a/", body=body, encoding="latin-1")
        links = lxmlhtml.LxmlLinkExtractor().extract_links(response)
        return [link.url for link in links], Request("http://a/?ö", encoding="latin-1").url

    before = urls()
    for module in (lxmlhtml, scrapy.http.request):
        monkeypatch.setattr(module, "safe_url_string", module.safe_url_string)
    internals.remember_safe_urls()
    assert urls() == urls() == before == (["http://a/%C3%A4%20b?q=%F6"], "http://a/?%F6")


class _Scripted:
    """A middleware that does at each step what it is told to, and notes that it was called."""

    def __init__(self, acts, calls):
        self._acts, self._calls = acts, calls

    def _act(self, step, unchanged):
        self._calls.append((self._acts, step))
        match self._acts[step]:
            case "raise":
                raise KeyError(step)
            case "await":
                return asyncio.sleep(0, unchanged)
            case act:
                others = {"response": Response("http://b/"), "request": Request("http://c/")}
                return (others | {"pass": unchanged, "nonsense": 0})[act]

    def process_request(self, request):
        return self._act(0, None)

    def process_response(self, request, response):
        return self._act(1, response)

    def process_exception(self, request, exception):
        return self._act(2, None)


_ACTS = st.sampled_from(["pass", "pass", "await", "raise", "response", "request", "nonsense"])


@given(st.lists(st.tuples(_ACTS, _ACTS, _ACTS), max_size=4))
def test_middlewares_are_called_as_scrapy_calls_them(scripts):
    async def download(request):
        return Response(request.url)

    async def outcome(manager):
        calls, settings = [], Settings({"DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True})
        middlewares = [_Scripted(acts, calls) for acts in scripts]
        built = manager(*middlewares, crawler=SimpleNamespace(settings=settings))
        try:
            return calls, repr(await built.download_async(download, Request("http://a/")))
        except (KeyError, _InvalidOutput) as error:
            return calls, type(error)

    with patch("scrapy.core.downloader.middleware._process_pending_io", AsyncMock()):
        ours = asyncio.run(outcome(internals.DownloaderMiddlewares))
        assert ours == asyncio.run(outcome(DownloaderMiddlewareManager))


def test_default_headers_yield_to_any_spelling_and_are_not_shared():
    defaults = Headers({"Accept": "a", "User-Agent": "b"})
    request = Request("http://a/", headers={"user-agent": None})
    internals.add_missing_headers(request, defaults)
    assert internals.header_pairs(request) == [("Accept", "a")]
    request.headers.appendlist("Accept", "c")
    assert defaults.getlist("Accept") == [b"a"]
