"""With `since`: spares the download of a page that is young enough, or has not changed."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.engine.meta import download_of
from crawlproj.engine.parts import parts_of
from crawlproj.worker.previous import PreviousCrawl

_VALIDATORS = (("etag", b"If-None-Match"), ("modified", b"If-Modified-Since"))


class RecrawlMiddleware:
    """Answers from the previous crawl, or makes the request conditional."""

    def __init__(self, previous: PreviousCrawl | None) -> None:
        if previous is None:
            raise NotConfigured
        self._previous = previous

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(parts_of(crawler).previous)

    def process_request(self, request: Request) -> Response | None:
        download = download_of(request)
        if download is None:
            return None
        stored = download.previous = self._previous.visit(download.attempt.ticket)
        if stored is None or not self._previous.can_reuse(stored):
            return None
        if download.attempt.permit is None and download.attempt.error is None:
            return Response(request.url, 304)
        # An application's shell stays the same when what its scripts load has changed.
        if not stored.record["rendered"]:
            for note, name in _VALIDATORS:
                if note in stored.notes:
                    request.headers[name] = stored.notes[note]
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status == 304 and (download := download_of(request)) and download.previous:
            download.unchanged = self._previous.can_reuse(download.previous)
        return response
