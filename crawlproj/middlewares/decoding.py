"""Undoes compression, and gives a response the type and charset that its bytes bear out.

Scrapy's middleware believes the headers, which are often wrong.
"""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import BodyFileResponse, HtmlResponse, Response, TextResponse, XmlResponse

from crawlproj.content.charset import choose_encoding, python_codec
from crawlproj.content.compression import decompress
from crawlproj.content.media import Kind, kind_of, media_type
from crawlproj.engine.internals import header_values
from crawlproj.engine.meta import OWN, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import FetchError

_CLASSES = {Kind.HTML: HtmlResponse, Kind.XML: XmlResponse, Kind.TEXT: TextResponse}


class DecodingMiddleware:
    """Handles gzip, deflate, Brotli and zstd, and every charset of the web."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(parts_of(crawler).config.max_size)

    def process_response(self, request: Request, response: Response) -> Response:
        if isinstance(response, BodyFileResponse):
            return response
        content_type = b"".join(header_values(response, b"Content-Type")[-1:]).decode("latin-1")
        body = self._inflate(request, response, content_type)
        kind = kind_of(content_type, body)
        # A class of another package's carries more than we could copy.
        is_foreign = not type(response).__module__.startswith(("scrapy.", "crawlproj."))
        if kind is Kind.BINARY or is_foreign:
            return response if body is response.body else response.replace(body=body)
        decoded = _CLASSES[kind](
            response.url,
            response.status,
            body=body,
            flags=response.flags,
            request=response.request,
            certificate=response.certificate,
            ip_address=response.ip_address,
            protocol=response.protocol,
            encoding=python_codec(choose_encoding(body, content_type, response.url)),
        )
        decoded.headers = response.headers
        return decoded

    def _inflate(self, request: Request, response: Response, content_type: str) -> bytes:
        labels = b",".join(header_values(response, b"Content-Encoding")).decode("latin-1")
        if labels:
            del response.headers[b"Content-Encoding"]
        # A download that is meant to be compressed stays so, unless it may be a sitemap.
        sniff = media_type(content_type)[1] is not Kind.BINARY or _may_be_sitemap(request)
        limit = request.meta.get("download_maxsize") or self._max_size
        try:
            return decompress(response.body, labels, limit, sniff=sniff)
        except FetchError as error:
            if response.status >= 300:
                return b""  # The status is the answer, whatever became of its page.
            error.status = response.status
            raise


def _may_be_sitemap(request: Request) -> bool:
    download = download_of(request)
    return download.may_be_sitemap if download else OWN in request.meta
