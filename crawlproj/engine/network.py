"""The requests that the crawler makes for itself, sent through Scrapy's downloader."""

import asyncio
from urllib.parse import urlsplit

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.misc import build_from_crawler, load_object

from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.internals import header_values, is_heard
from crawlproj.engine.meta import OUTSIDE, OWN
from crawlproj.errors import FetchError
from crawlproj.frontier.health import Answer
from crawlproj.net import resolver
from crawlproj.net.addresses import fixed_addresses
from crawlproj.net.client import Client
from crawlproj.worker.download import REDIRECTS, redirect_target
from crawlproj.worker.network import Document

_MOST_DOWNLOADED = 32 * 1024 * 1024


def location_of(response: Response) -> str | None:
    """Where a redirect leads, if it is one, and to an http or https URL."""
    if response.status in REDIRECTS and (values := header_values(response, b"Location")):
        return redirect_target(values[-1], response.url) if values[-1] else None
    return None


def answer_of(response: Response) -> Answer:
    is_cached = header_values(response, b"Age") not in ([], [b"0"])
    location = location_of(response)
    path = urlsplit(response.url).path if location else ""
    return Answer(response.status, location, is_cached, path)


class EngineNetwork:
    """The worker's Network."""

    def __init__(self, crawler: Crawler, client: Client, *, uses_proxy: bool) -> None:
        self._crawler, self._client, self._uses_proxy = crawler, client, uses_proxy

    async def get(self, url: str, *, retry: bool, outside: bool = False) -> Document:
        meta = {
            OWN: True,
            "verbatim_url": True,
            "allow_offsite": True,
            "dont_obey_robotstxt": True,
            "dont_redirect": True,
            "dont_retry": not retry,
            "dont_cache": not retry,
            "download_maxsize": _MOST_DOWNLOADED,
            **({OUTSIDE: True} if outside else {}),
        }
        request = Request(url, callback=NO_CALLBACK, meta=meta)
        try:
            response = await self._crawler.engine.download_async(request)
        except Exception as error:
            raise fetch_error_of(error) or error from None
        if url.endswith("/robots.txt") and is_heard(signals.robots_parsed):
            self._announce_robots(request, response)
        return Document(answer_of(response), response.body)

    def _announce_robots(self, request: Request, response: Response) -> None:
        crawler = self._crawler
        kind = load_object(crawler.settings["ROBOTSTXT_PARSER"])
        parser = build_from_crawler(kind, crawler, response.body)
        crawler.signals.send_catch_log(
            signals.robots_parsed, robotparser=parser, request=request, response=response
        )

    async def address_of(self, host: str) -> str | None:
        try:
            # Behind a proxy, a look-up would tell our resolver what we crawl.
            return None if self._uses_proxy else await self._client.address_of(host)
        except FetchError:
            return None

    async def can_resolve(self, host: str) -> bool:
        try:
            if not (self._uses_proxy or fixed_addresses(host)):
                await asyncio.to_thread(resolver.look_up, host)
        except OSError:
            return False
        return True
