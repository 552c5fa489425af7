"""Moves a request's bytes over our HTTP client.

Scrapy's handlers rewrite URLs, cannot refuse a private address, and do not say when a request is
written, which is when the delay begins.
"""

from base64 import b64decode
from functools import cache, lru_cache, partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import NotSupported, StopDownload
from scrapy.http import BodyFileResponse, Response
from scrapy.responsetypes import responsetypes
from twisted.python.failure import Failure

from crawlproj.content.media import Kind as MediaKind
from crawlproj.content.media import media_type
from crawlproj.documents.formats import may_be_document
from crawlproj.engine.exceptions import for_scrapy
from crawlproj.engine.internals import ReceivedHeaders, header_pairs, is_heard
from crawlproj.engine.meta import ON_SEND, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import FetchError
from crawlproj.model import Kind
from crawlproj.net.client import Reply
from crawlproj.net.heads import Head
from crawlproj.net.proxies import parse_proxy
from crawlproj.urls import resolve
from crawlproj.worker.download import Download

_MAY_BE_A_SITEMAP = ("gzip", "octet-stream")
_UNSUPPORTED = {"bindaddress", "proxy_headers"}
_address = lru_cache(maxsize=1024)(ip_address)


@cache
def _with_reply(cls: Any) -> Any:
    """A subclass whose `reply` has the reason phrase, and the headers in the order they came."""
    return type(cls.__name__, (cls,), {"__slots__": ("reply",), "__module__": __name__})


class HttpHandler(BaseDownloadHandler):
    """The download handler for http and https."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        parts = parts_of(crawler)
        self._client, self._config = parts.client, parts.config
        self._wants_documents = parts.arguments.documents
        # A cache would later pass a body that was skipped off as empty.
        self._wants_all = parts.arguments.assets or crawler.settings.getbool("HTTPCACHE_ENABLED")
        # Only a user's middleware can see a response before DecodingMiddleware gives it a class.
        self._is_typed = bool(crawler.settings["DOWNLOADER_MIDDLEWARES"])

    async def download_request(self, request: Request) -> Response:
        download, meta, config = download_of(request), request.meta, self._config
        is_as_linked = download and download.attempt.url == request.url
        # A hash route is the browser's business.
        url = request.url.partition("#")[0] if is_as_linked else resolve(request.url)
        assert url
        for key in _UNSUPPORTED.intersection(meta):
            raise NotSupported(f"meta[{key!r}] needs one of Scrapy's own DOWNLOAD_HANDLERS")
        headers, proxy = header_pairs(request), meta.get("proxy")
        if proxy:
            proxy = _with_login(proxy, request.headers.get(b"Proxy-Authorization"))
        if proxy or b"Proxy-Authorization" in dict.keys(request.headers):
            headers = [pair for pair in headers if pair[0].lower() != "proxy-authorization"]
        is_watched = is_heard(signals.headers_received, signals.bytes_received)
        watcher = _Watcher(self.crawler, request) if is_watched else None
        try:
            reply = await self._client.fetch(
                url,
                method=request.method,
                headers=headers,
                body=request.body,
                proxy=proxy,
                timeout=meta.get("download_timeout") or config.timeout,
                max_size=meta.get("download_maxsize", config.max_size) or 1 << 62,
                wants_body=partial(self._wants_body, download),
                on_send=meta[ON_SEND],
                watcher=watcher,
            )
        except FetchError as error:
            raise for_scrapy(error) from None
        if download:
            download.body_skipped = reply.body is None
        response = _response(request, reply, is_typed=self._is_typed)
        if watcher and (stop := watcher.stop):
            response.flags.append("download_stopped")
            if stop.fail:
                stop.response = response
                raise stop
        return response

    def _wants_body(self, download: Download | None, content_type: str) -> bool:
        name, kind = media_type(content_type)
        if download and download.attempt.ticket.route.kind is Kind.OUTSIDE:
            return False
        if kind is not MediaKind.BINARY or download is None or self._wants_all:
            return True
        if self._wants_documents and may_be_document(name):
            return True
        route = download.attempt.ticket.route
        if route.request or route.kind in (Kind.SITEMAP, Kind.EMBEDDED):
            return True
        return name.endswith(_MAY_BE_A_SITEMAP) and download.is_likely_sitemap


def _response(request: Request, reply: Reply, *, is_typed: bool) -> Response:
    address = _address(reply.address) if reply.address else None
    headers, body = ReceivedHeaders.of(reply.named), reply.body or b""
    response: Response
    if file := request.meta.get("body_file"):
        Path(file).write_bytes(body)
        response = BodyFileResponse(request.url, reply.status, body_file=file)
    else:
        cls: Any = Response
        if is_typed:
            cls = responsetypes.from_args(headers, request.url, body=body)
        response = _with_reply(cls)(request.url, reply.status, None, body)
        response.reply = reply
    response.headers = headers
    response.protocol, response.ip_address = reply.version, address
    response.certificate = reply.certificate
    return response


@lru_cache(maxsize=4096)
def _with_login(proxy: str, authorization: bytes | None) -> str:
    """Scrapy keeps a proxy's login in a header, and the client wants it in the URL."""
    proxy = parse_proxy(proxy)
    if not authorization or "@" in proxy:
        return proxy
    user, _, password = b64decode(authorization.split()[-1]).partition(b":")
    return proxy.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@")


class _Watcher:
    """Sends the signals about a response as it arrives. A receiver may stop the download."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler, self._request = crawler, request
        self.stop: StopDownload | None = None

    def head(self, head: Head) -> bool:
        length = head.last(b"Content-Length")
        return self._send(
            signals.headers_received,
            headers=ReceivedHeaders.of(head.named),
            body_length=int(length) if length.isdecimal() else None,
        )

    def data(self, data: bytes) -> bool:
        return self._send(signals.bytes_received, data=data)

    def _send(self, signal: object, **named: Any) -> bool:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **named
        ):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                self.stop = result.value
        return self.stop is None
