"""With `warc=yes`: keeps each page's request and response for the archive, less any secrets."""

from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.config.secrets import PUBLIC_HEADERS, Secrets
from crawlproj.engine.internals import header_pairs
from crawlproj.engine.meta import ARCHIVE, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.net.sessions import CookieJars
from crawlproj.store.warc import exchange


class WarcMiddleware:
    """It comes before decompression, so the archive has the bytes that the site sent."""

    def __init__(self, secrets: Secrets, jars: CookieJars, *, logged_in: bool) -> None:
        self._secrets, self._jars, self._logged_in = secrets, jars, logged_in

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        if not parts.arguments.warc:
            raise NotConfigured
        return cls(parts.secrets, parts.jars, logged_in=parts.link_filter.logged_in)

    def process_request(self, request: Request) -> None:
        """If the URL is asked for again and that fails, the earlier answer is not its record's."""
        if download := download_of(request):
            download.archive = None

    def process_response(self, request: Request, response: Response) -> Response:
        download, keep = download_of(request), request.meta.get(ARCHIVE)
        if not (download or keep):
            return response
        hide = self._secrets.hide
        if reply := getattr(response, "reply", None):
            reason, received = reply.reason, list(reply.headers)
        else:
            is_known = response.status in HTTPStatus
            reason = HTTPStatus(response.status).phrase if is_known else ""
            received = [(k, value) for k, values in response.headers.items() for value in values]
        if self._logged_in or self._jars.logged_in:
            # A renewed session cookie is as good as the password.
            received = [pair for pair in received if pair[0].lower() != b"set-cookie"]
        if self._secrets:
            received = [(k, hide(v.decode("latin-1")).encode("latin-1")) for k, v in received]
        sent = (pair for pair in header_pairs(request) if PUBLIC_HEADERS.fullmatch(pair[0]))
        archive = partial(
            exchange,
            url=hide((download.attempt.url if download else request.url).partition("#")[0]),
            date=datetime.fromtimestamp(download.fetched_at, UTC)
            if download and download.fetched_at
            else datetime.now(UTC),
            method=request.method,
            request_headers=[(name, hide(value)) for name, value in sent],
            # No name of a field can be trusted to tell a password from a search. But a replay
            # tells a script's requests apart by their bodies.
            request_body=hide(request.body.decode("latin-1")).encode("latin-1") if keep else b"",
            version=response.protocol or "HTTP/1.1",
            status=response.status,
            reason=reason,
            response_headers=received,
            body=None if download and download.body_skipped else response.body,
            address=str(response.ip_address) if response.ip_address else None,
        )
        if download:
            download.archive = archive
        elif keep:
            keep(archive)
        return response
