"""With `render`: runs a downloaded page's scripts in a browser.

The page is never fetched twice. What it loads is fetched by the crawler, like any request, and
with `warc=yes` is committed to the archive together with the page.
"""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from xxhash import xxh3_128

from crawlproj.browser.browser import Browser
from crawlproj.browser.rendering import Rendered, RenderOptions
from crawlproj.browser.subrequests import Subrequest, Subresponse
from crawlproj.content.charset import encoding_label
from crawlproj.content.scripts import needs_scripts
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.meta import ARCHIVE, OWN, REQUEUE, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import Error, FetchError, OutputError
from crawlproj.model import PLAIN, Archiver, Capture, Kind
from crawlproj.net.addresses import PrivateAddress
from crawlproj.store.files import save_screenshot
from crawlproj.urls import resolve
from crawlproj.worker.download import Download, Rendering
from crawlproj.worker.network import Postponed, SlotTaken

logger = logging.getLogger(__name__)

_PAGES = (Kind.LINK, Kind.SEED)
"""Sites that route in the browser answer a missing sitemap or asset with their application."""
_CACHED = "crawlproj_cached"
"""In a request's meta, the response from the browser's cache that answers it."""


@dataclass(frozen=True, slots=True)
class _Archived(Subresponse):
    """A response with its WARC records, which every page that uses it offers to the store."""

    capture: Capture


class RenderMiddleware:
    """Replaces a page's body by what a browser makes of it."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        arguments = self._arguments = parts.arguments
        if arguments.render == "never":
            raise NotConfigured
        self._crawler, self._control, self._filter = crawler, parts.control, parts.link_filter
        self._timeout = parts.config.timeout
        whole = arguments.warc or arguments.screenshots
        self._browser = Browser(
            user_agent=parts.config.headers.get("User-Agent", ""),
            options=RenderOptions(whole, arguments.wait, arguments.screenshots),
        )
        crawler.signals.connect(self._browser.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Response | None:
        """Spares the site a second request for an asset or a frame that the browser has loaded."""
        download = download_of(request)
        if download is None or download.attempt.error or _CACHED in request.meta:
            return None
        route = download.attempt.ticket.route
        is_file = route.kind is Kind.EMBEDDED or route.speculative
        if not (is_file or route is PLAIN):
            return None
        cached = await self._browser.cache.get(request.url.partition("#")[0])
        if cached is None or not (is_file or cached.status == 200):
            return None
        request.meta[_CACHED] = cached
        # The site may have set newer cookies since.
        headers = [pair for pair in cached.headers if pair[0].lower() != "set-cookie"]
        return Response(request.url, cached.status, headers, cached.body)

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        download = download_of(request)
        if download is None or download.rendering:
            return response
        url, route = download.attempt.url, download.attempt.ticket.route
        served = request.meta.get(_CACHED) or _subresponse(request, response, download.archive)
        if isinstance(served, _Archived):
            download.archive, download.captures = None, [served.capture._replace(part="response")]
        if route.kind is Kind.EMBEDDED and not download.body_skipped:
            self._browser.cache.put(url, served)
        is_page = isinstance(response, HtmlResponse) and 200 <= response.status < 300
        if not (is_page and route.kind in _PAGES):
            return response
        assert isinstance(response, HtmlResponse)
        if not (self._arguments.render == "always" or "#" in url or needs_scripts(response.body)):
            return response
        waits: list[Postponed] = []
        try:
            rendered = await self._browser.render(
                url,
                served,
                encoding=encoding_label(response.encoding),
                fetch=partial(self._fetch, download, waits),
                timeout=self._timeout,
            )
        except FetchError as error:
            logger.info("Could not render %s: %s", url, error)
            download.error = error.kind
            return response
        if waits:
            return request.replace(meta={REQUEUE: waits[0]})
        if any("#" in link for link in rendered.links):
            # All its hash routes start from this response.
            self._browser.cache.put(url.partition("#")[0], served)
        body = rendered.html.encode(errors="replace")
        try:
            await self._keep(download, response, rendered, body)
        except OutputError as error:
            self._control.fail(error)
            return request.replace(meta={REQUEUE: Postponed(str(error))})
        return response.replace(body=body, encoding="utf-8")

    async def _keep(
        self, download: Download, response: HtmlResponse, rendered: Rendered, body: bytes
    ) -> None:
        """Notes what the record and the archive need."""
        url, screenshot = download.attempt.url, None
        if rendered.waited_in_vain:
            logger.info("%s never showed %s", url, self._arguments.wait)
            download.error = download.error or Error.WAIT
        if rendered.still_growing:
            logger.info("%s was still growing when scrolling ended", url)
        if download.captures:
            from crawlproj.store.warc import resource

            hide = self._control.hide
            dom = resource(f"urn:dom:{hide(url)}", datetime.now(UTC), body)
            download.captures.append(Capture(_key(b"dom", url.encode(), body), (dom, b""), "dom"))
            download.captures += [
                each.capture for each in rendered.loaded if isinstance(each, _Archived)
            ]
        if rendered.screenshot:
            folder = self._control.folder.path
            screenshot = await asyncio.to_thread(save_screenshot, folder, url, rendered.screenshot)
        download.rendering = Rendering(
            size=len(response.body),
            encoding=response.encoding,
            links=rendered.links,
            # As assets, these are tried once more, and get a record or a reason.
            not_loaded=rendered.not_loaded if self._arguments.warc else (),
            still_growing=rendered.still_growing,
            screenshot=screenshot,
        )

    async def _fetch(
        self, download: Download, waits: list[Postponed], wanted: Subrequest
    ) -> Subresponse | None:
        url = resolve(wanted.url)
        if url is None or self._filter.judge_anywhere(url):
            return None
        archives: list[Archiver | None] = [None]
        request = Request(
            url,
            callback=NO_CALLBACK,
            method=wanted.method,
            headers=wanted.headers,
            body=wanted.body,
            meta={
                OWN: True,
                ARCHIVE: archives.append,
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
        return _subresponse(request, response, archives[-1])


def _subresponse(request: Request, response: Response, archive: Archiver | None) -> Subresponse:
    status, headers, body = response.status, response.headers.to_tuple_list(), response.body
    if archive is None:
        return Subresponse(status, headers, body)
    asked = f"{request.method} {request.url.partition('#')[0]} {status} {len(request.body)} "
    key = _key(asked.encode(), request.body, response.headers.get(b"Location") or b"", body)
    return _Archived(status, headers, body, Capture(key, archive()))


def _key(*parts: bytes) -> bytes:
    digest = xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.digest()
