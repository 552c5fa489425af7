"""With `render`: runs a downloaded page's scripts in a browser.

The page is never fetched twice. What it loads is fetched by the crawler, like any request.
"""

import logging

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from crawlproj.browser.browser import Browser, Subrequest, Subresponse
from crawlproj.content.scripts import needs_scripts
from crawlproj.errors import Error, FetchError
from crawlproj.middlewares.base import Component
from crawlproj.net.addresses import PrivateAddress
from crawlproj.run.crawl import Crawl
from crawlproj.run.visit import Postponed, SlotTaken, Visit, visit_of
from crawlproj.urls import resolve

logger = logging.getLogger(__name__)

_NO_PAGES = {"sitemap", "embedded"}
"""Sites that route in the browser answer a missing one of these with their application."""


class RenderMiddleware(Component):
    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        if crawl.options.render == "never":
            raise NotConfigured
        self._always = crawl.options.render == "always"
        self._browser = Browser(user_agent=crawl.config.headers.get("User-Agent", ""))
        crawl.crawler.signals.connect(self._browser.close, signals.spider_closed)

    async def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if not (visit and isinstance(response, HtmlResponse) and 200 <= response.status < 300):
            return response
        if visit.ticket.extra.keys() & _NO_PAGES:
            return response
        if not (self._always or needs_scripts(response.body)):
            return response
        try:
            rendered = await self._browser.render(
                visit.url,
                html=response.text,
                headers=response.headers.to_tuple_list(),
                fetch=lambda wanted: self._fetch(wanted, visit),
                timeout=self.crawl.config.timeout,
            )
        except FetchError as error:
            logger.info("Could not render %s: %s", visit.url, error)
            visit.error = error.kind
            return response
        if visit.postponed:
            raise Postponed("a script's request had to wait")
        visit.unrendered = (len(response.body), response.encoding)
        visit.navigations = rendered.navigations
        return response.replace(body=rendered.html.encode(errors="replace"), encoding="utf-8")

    async def _fetch(self, wanted: Subrequest, visit: Visit) -> Subresponse | None:
        url = resolve(wanted.url)
        if url is None or self.crawl.territory.filter.judge_anywhere(url):
            return None
        request = Request(
            url,
            callback=NO_CALLBACK,
            method=wanted.method,
            headers=wanted.headers,
            body=wanted.body,
            meta={
                "verbatim_url": True,
                "dont_redirect": True,
                "dont_retry": wanted.method != "GET",
            },
        )
        try:
            response = await self.crawl.crawler.engine.download_async(request)
        except (FetchError, PrivateAddress, IgnoreRequest) as error:
            logger.info("%s could not load %s: %s", visit.url, url, error)
            if isinstance(error, Postponed):
                # Its host has asked for a long pause, unless it is the crawl that is stopping.
                visit.error = Error.RENDER
                visit.postponed |= isinstance(error, SlotTaken) or self.crawl.is_stopping()
            return None
        return Subresponse(response.status, response.headers.to_tuple_list(), response.body)
