"""Sends and takes cookies.

Scrapy's middleware keeps them for one run of one process, and its jar has no size limit and
visits every domain on every request. Here they belong to the job.
"""

import logging
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.python import to_unicode

from crawlproj.engine.internals import header_values
from crawlproj.engine.meta import COOKIES_SENT, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.net.sessions import CookieJars
from crawlproj.urls import resolve

logger = logging.getLogger(__name__)


class CookiesMiddleware:
    """`cookiejar` and `dont_merge_cookies` work as in Scrapy. A Cookie header is added to."""

    def __init__(self, jars: CookieJars, *, takes_cookies: bool, debug: bool) -> None:
        self._jars, self._takes_cookies, self._debug = jars, takes_cookies, debug

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        if not (parts.config.cookies or parts.arguments.cookies):
            raise NotConfigured
        debug = crawler.settings.getbool("COOKIES_DEBUG")
        return cls(parts.jars, takes_cookies=parts.config.cookies, debug=debug)

    def process_request(self, request: Request) -> None:
        meta = request.meta
        if COOKIES_SENT in meta:
            # This is a copy of a request that has been here, such as a retry.
            own, sent = meta.pop(COOKIES_SENT)
            if request.headers.get(b"Cookie") == sent:
                request.headers[b"Cookie"] = own
        if meta.get("dont_merge_cookies") or not (self._jars or request.cookies):
            return
        if (url := resolve(request.url)) is None:
            return
        if request.cookies:
            self._jars.receive(_jar_of(request), url, _as_set_cookie(request.cookies))
        if cookies := self._jars.header_for(_jar_of(request), url):
            own = request.headers.get(b"Cookie")
            sent = b"; ".join(filter(None, [own, cookies.encode(errors="surrogateescape")]))
            request.headers[b"Cookie"], meta[COOKIES_SENT] = sent, (own, sent)
            if self._debug:
                logger.debug("Sending cookies to: %s\nCookie: %s", request, cookies)

    def process_response(self, request: Request, response: Response) -> Response:
        values = header_values(response, b"Set-Cookie")
        if values and self._takes_cookies and not request.meta.get("dont_merge_cookies"):
            self._jars.receive(_jar_of(request), resolve(request.url) or request.url, values)
            if download := download_of(request):
                download.sets_cookie = True
            if self._debug:
                logger.debug("Received cookies from: %s\nSet-Cookie: %s", response, values)
        return response


def _jar_of(request: Request) -> str:
    key = request.meta.get("cookiejar")
    return "" if key is None else repr(key)


def _as_set_cookie(cookies: Any) -> list[str]:
    if isinstance(cookies, dict):
        cookies = [{"name": name, "value": value} for name, value in cookies.items()]
    return [
        f"{_text(cookie['name'])}={_text(cookie['value'])}; Path={_text(cookie.get('path', '/'))}"
        + (f"; Domain={_text(cookie['domain'])}" if cookie.get("domain") else "")
        + ("; Secure" if cookie.get("secure") else "")
        for cookie in cookies
    ]


def _text(value: object) -> str:
    return to_unicode(value, errors="surrogateescape") if isinstance(value, bytes) else str(value)
