"""Undoes compression, and gives a response the type and charset that its bytes bear out."""

from scrapy import Request
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse

from crawlproj.content.charset import choose_encoding, python_codec
from crawlproj.content.compression import decompress
from crawlproj.content.media import Kind, kind_of, media_type
from crawlproj.errors import FetchError
from crawlproj.middlewares.base import Component
from crawlproj.run.headers import header, header_values
from crawlproj.run.visit import visit_of

_CLASSES = {Kind.HTML: HtmlResponse, Kind.XML: XmlResponse, Kind.TEXT: TextResponse}


class DecodingMiddleware(Component):
    def process_response(self, request: Request, response: Response) -> Response:
        content_type = header(response, b"Content-Type")
        body = self._inflate(request, response, content_type)
        kind = kind_of(content_type, body)
        if kind is Kind.BINARY:
            return response if body is response.body else response.replace(body=body)
        decoded = _CLASSES[kind](
            response.url,
            response.status,
            body=body,
            flags=response.flags,
            protocol=response.protocol,
            encoding=python_codec(choose_encoding(body, content_type)),
        )
        decoded.headers = response.headers
        return decoded

    def _inflate(self, request: Request, response: Response, content_type: str) -> bytes:
        labels = header_values(response, b"Content-Encoding")
        if labels:
            del response.headers[b"Content-Encoding"]
        # A download that is meant to be compressed stays so, unless it may be a sitemap.
        sniff = media_type(content_type)[1] is not Kind.BINARY or _may_be_sitemap(request)
        limit = request.meta.get("download_maxsize") or self.crawl.config.max_size
        try:
            return decompress(response.body, ",".join(labels), limit, sniff=sniff)
        except FetchError as error:
            if response.status >= 300:
                return b""  # The status is the answer, whatever became of its page.
            error.status = response.status
            raise


def _may_be_sitemap(request: Request) -> bool:
    visit = visit_of(request)
    return visit is None or visit.may_be_sitemap
