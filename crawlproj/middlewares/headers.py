"""Scrapy's middlewares for the headers of every request, with each header encoded only once."""

from collections.abc import Iterable
from functools import lru_cache

from scrapy import Request
from scrapy.downloadermiddlewares import defaultheaders, useragent
from scrapy.http import Headers

from crawlproj.engine.internals import add_missing_headers


class DefaultHeadersMiddleware(defaultheaders.DefaultHeadersMiddleware):
    """Adds DEFAULT_REQUEST_HEADERS."""

    def __init__(self, headers: Iterable[tuple[str, str]]) -> None:
        super().__init__(headers)
        self._defaults = Headers()
        for name, value in headers:
            self._defaults.setdefault(name, value)

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        add_missing_headers(request, self._defaults)


class UserAgentMiddleware(useragent.UserAgentMiddleware):
    """Adds USER_AGENT."""

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        if self.user_agent:
            add_missing_headers(request, _naming(self.user_agent))


@lru_cache(maxsize=1)
def _naming(agent: str) -> Headers:
    return Headers({"User-Agent": agent})
