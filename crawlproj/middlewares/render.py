"""With `render`: runs a downloaded page's scripts in a browser.

The page is never fetched twice. What it loads is fetched by the crawler, like any request.
"""

import logging
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from crawlproj.browser.browser import Browser, Subrequest, Subresponse
from crawlproj.content.scripts import needs_scripts
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.meta import OWN, REQUEUE, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import Error, FetchError
from crawlproj.model import Kind
from crawlproj.net.addresses import PrivateAddress
from crawlproj.urls import resolve
from crawlproj.worker.download import Download, Rendering
from crawlproj.worker.network import Postponed, SlotTaken

logger = logging.getLogger(__name__)

_PAGES = (Kind.LINK, Kind.SEED)
"""Sites that route in the browser answer a missing sitemap or asset with their application."""


class RenderMiddleware:
    """Replaces a page's body by what a browser makes of it."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        if parts.arguments.render == "never":
            raise NotConfigured
        self._crawler, self._control, self._filter = crawler, parts.control, parts.link_filter
        self._always, self._timeout = parts.arguments.render == "always", parts.config.timeout
        self._browser = Browser(user_agent=parts.config.headers.get("User-Agent", ""))
        crawler.signals.connect(self._browser.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        download = download_of(request)
        if not (download and isinstance(response, HtmlResponse) and 200 <= response.status < 300):
            return response
        if download.attempt.ticket.route.kind not in _PAGES or download.rendering:
            return response
        if not (self._always or needs_scripts(response.body)):
            return response
        waits: list[Postponed] = []
        try:
            rendered = await self._browser.render(
                download.attempt.url,
                html=response.text,
                headers=response.headers.to_tuple_list(),
                fetch=lambda wanted: self._fetch(wanted, download, waits),
                timeout=self._timeout,
            )
        except FetchError as error:
            logger.info("Could not render %s: %s", download.attempt.url, error)
            download.error = error.kind
            return response
        if waits:
            return request.replace(meta={REQUEUE: waits[0]})
        download.rendering = Rendering(len(response.body), response.encoding, rendered.navigations)
        return response.replace(body=rendered.html.encode(errors="replace"), encoding="utf-8")

    async def _fetch(
        self, wanted: Subrequest, download: Download, waits: list[Postponed]
    ) -> Subresponse | None:
        url = resolve(wanted.url)
        if url is None or self._filter.judge_anywhere(url):
            return None
        request = Request(
            url,
            callback=NO_CALLBACK,
            method=wanted.method,
            headers=wanted.headers,
            body=wanted.body,
            meta={
                OWN: True,
                "verbatim_url": True,
                "dont_redirect": True,
                "dont_retry": wanted.method != "GET",
            },
        )
        try:
            response = await self._crawler.engine.download_async(request)
        except Exception as error:
            is_refusal = isinstance(error, PrivateAddress | IgnoreRequest | Postponed)
            if not (is_refusal or fetch_error_of(error)):
                raise
            logger.info("%s could not load %s: %s", download.attempt.url, url, error)
            if isinstance(error, Postponed):
                # Its host has asked for a long pause, unless it is the crawl that is stopping.
                download.error = Error.RENDER
                if isinstance(error, SlotTaken) or self._control.is_stopping:
                    waits.append(error)
            return None
        return Subresponse(response.status, response.headers.to_tuple_list(), response.body)
