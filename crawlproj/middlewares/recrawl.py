"""With `since`: spares the download of a page that is young enough, or has not changed."""

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.middlewares.base import Component
from crawlproj.run.crawl import Crawl
from crawlproj.run.visit import visit_of

_VALIDATORS = (("etag", b"If-None-Match"), ("modified", b"If-Modified-Since"))


class RecrawlMiddleware(Component):
    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        if crawl.earlier is None:
            raise NotConfigured
        self._earlier = crawl.earlier

    def process_request(self, request: Request) -> Response | None:
        visit = visit_of(request)
        if visit is None:
            return None
        earlier = visit.earlier = self._earlier.visit(visit.ticket)
        if earlier is None or not self._earlier.can_reuse(earlier):
            return None
        if visit.start.permit is None and visit.start.error is None:
            return Response(request.url, 304)
        # An application's shell stays the same when what its scripts load has changed.
        if not earlier.record["rendered"]:
            for note, name in _VALIDATORS:
                if note in earlier.notes:
                    request.headers[name] = earlier.notes[note]
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status == 304 and (visit := visit_of(request)) and visit.earlier:
            visit.unchanged = self._earlier.can_reuse(visit.earlier)
        return response
