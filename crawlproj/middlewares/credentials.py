"""Adds `header.NAME` and a seed's login to the requests for the origins that may see them."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlproj.engine.parts import parts_of
from crawlproj.net.credentials import Credentials
from crawlproj.urls import origin_of, resolve

_ADDED = "crawlproj_credentials"


class CredentialsMiddleware:
    """A spider's own header of the same name wins."""

    def __init__(self, credentials: Credentials) -> None:
        if not credentials:
            raise NotConfigured
        self._by_origin = credentials.by_origin

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(parts_of(crawler).credentials)

    def process_request(self, request: Request) -> None:
        # A copy of a request, such as a redirect's, may be for another origin.
        for name in request.meta.pop(_ADDED, ()):
            request.headers.pop(name, None)
        url = resolve(request.url)
        if url and (headers := self._by_origin.get(origin_of(url))):
            added = request.meta[_ADDED] = [name for name in headers if name not in request.headers]
            for name in added:
                request.headers[name] = headers[name].encode(errors="surrogateescape")
