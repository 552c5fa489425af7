"""Downloads over our HTTP client. Credentials are added here, so no Request ever holds one."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.content.media import Kind, media_type
from crawlproj.net.client import Reply
from crawlproj.run.crawl import crawl_of
from crawlproj.run.headers import ReceivedHeaders, header_values
from crawlproj.run.visit import Visit, visit_of
from crawlproj.urls import origin_of, resolve

on_send: ContextVar[Callable[[], None]] = ContextVar("on_send")
"""What to call just before the request is written."""
chosen_proxy: ContextVar[str | None] = ContextVar("chosen_proxy", default=None)
"""Kept out of the request's meta, which users log and copy, since it may hold a password."""

_PRIVATE_HEADERS = ("Cookie", "Authorization", "Proxy-Authorization")
_NAMES_A_SECRET = re.compile(rb"pass|pwd|secret|token", re.IGNORECASE)
_MAY_BE_A_SITEMAP = ("gzip", "octet-stream")


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._crawl = crawl = crawl_of(crawler)
        self._config, self._cookies = crawl.config, crawl.territory.cookies
        self._credentials = crawl.territory.credentials.by_origin

    async def download_request(self, request: Request) -> Response:
        visit, meta, config = visit_of(request), request.meta, self._config
        url = visit.url if visit and visit.url == request.url else resolve(request.url)
        assert url
        headers = self._headers(request, url, visit)
        reply = await self._crawl.client.fetch(
            url,
            method=request.method,
            headers=list(headers.items()),
            body=request.body,
            proxy=chosen_proxy.get(),
            timeout=meta.get("download_timeout", config.timeout),
            max_size=meta.get("download_maxsize") or config.max_size,
            wants_body=partial(self._wants_body, visit),
            on_send=on_send.get(),
        )
        response = Response(
            request.url, reply.status, None, reply.body or b"", protocol=reply.version
        )
        response.headers = ReceivedHeaders.of(reply.named)
        if config.cookies and (cookies := header_values(response, b"Set-Cookie")):
            self._cookies.receive(url, cookies)
        if visit:
            visit.got_cookie = config.cookies and b"Set-Cookie" in reply.named
            visit.body_skipped = reply.body is None
            if self._crawl.options.warc:
                visit.archive = self._archiver(request, url, headers, reply, visit)
        return response

    def _headers(self, request: Request, url: str, visit: Visit | None) -> dict[str, str]:
        config, origin = self._config, origin_of(url)
        headers = dict(config.headers)
        # Other sites are not told where we found them.
        referer = visit.ticket.referer if visit and config.referer else None
        if referer and origin_of(referer) == origin:
            headers["Referer"] = referer
        if self._credentials:
            headers |= self._credentials.get(origin, {})
        for name, values in request.headers.items():
            headers[name.decode("latin-1").title()] = b", ".join(values).decode(
                errors="surrogateescape"
            )
        if request.cookies:
            self._cookies.receive(url, _as_set_cookie(request))
        if not request.meta.get("dont_merge_cookies") and (jar := self._cookies.header_for(url)):
            headers["Cookie"] = f"{headers['Cookie']}; {jar}" if "Cookie" in headers else jar
        return headers

    def _wants_body(self, visit: Visit | None, content_type: str) -> bool:
        name, kind = media_type(content_type)
        if kind is not Kind.BINARY or visit is None or self._crawl.options.assets:
            return True
        extra = visit.ticket.extra
        if "seed" in extra and name.endswith(_MAY_BE_A_SITEMAP):
            return visit.is_likely_sitemap
        return "sitemap" in extra or "request" in extra

    def _archiver(
        self, request: Request, url: str, sent: dict[str, str], reply: Reply, visit: Visit
    ) -> Callable[[], tuple[bytes, bytes]]:
        from crawlproj.store.warc import exchange

        private = (*_PRIVATE_HEADERS, *self._credentials.get(origin_of(url), ()))
        received = reply.headers
        if self._crawl.territory.logged_in:
            # A renewed session cookie is as good as the password.
            received = [pair for pair in received if pair[0].lower() != b"set-cookie"]
        return partial(
            exchange,
            url=url,
            date=datetime.fromtimestamp(visit.fetched_at, UTC),
            method=request.method,
            request_headers=[pair for pair in sent.items() if pair[0] not in private],
            request_body=b"" if _NAMES_A_SECRET.search(request.body) else request.body,
            version=reply.version,
            status=reply.status,
            reason=reply.reason,
            response_headers=received,
            body=reply.body,
            address=reply.address,
        )


def _as_set_cookie(request: Request) -> list[str]:
    cookies = request.cookies
    if isinstance(cookies, dict):
        return [f"{name!s}={value!s}; Path=/" for name, value in cookies.items()]
    return [
        f"{cookie['name']!s}={cookie['value']!s}; Path={cookie.get('path', '/')!s}"
        + (f"; Domain={cookie['domain']!s}" if "domain" in cookie else "")
        for cookie in cookies
    ]
