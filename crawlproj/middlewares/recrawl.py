"""With `since`: spares the download of a page that is carried forward, or has not changed."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.engine.meta import download_of
from crawlproj.engine.network import location_of
from crawlproj.engine.parts import parts_of
from crawlproj.worker.download import Download
from crawlproj.worker.previous import PreviousCrawl

_VALIDATORS = (("etag", b"If-None-Match"), ("modified", b"If-Modified-Since"))
_TEMPORARY = (302, 303, 307)
_SAMPLES = 6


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
        if stored and download.is_carried:
            return Response(request.url, 304)
        if stored and self._previous.can_reuse(stored):
            for note, name in _VALIDATORS:
                if note in stored.notes:
                    request.headers[name] = stored.notes[note]
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        if download is None or (stored := download.previous) is None:
            return response
        if response.status == 304:
            download.unchanged = download.is_carried or self._previous.can_reuse(stored)
        elif response.status == stored.record["status"] in _TEMPORARY and request.method == "GET":
            target, usual = location_of(response), stored.notes.get("varies")
            is_usual = target == stored.record["location"] or (
                usual and (target or "").startswith(usual)
            )
            if target and not is_usual and (usual := await _range_of_targets(download, target)):
                stored.notes["varies"] = usual
        return response


async def _range_of_targets(download: Download, target: str) -> str | None:
    """What a redirect's targets begin with, if it picks one for each request.

    Only asking again tells "a random page" from a redirect that has been edited.
    """
    if download.attempt.permit:
        download.session.end_permit(download.attempt.permit)
    for _ in range(_SAMPLES):
        other = (await download.session.outages.answer_of(download.attempt.url)).location
        if other is None:
            break
        if other != target:
            shared = next(target[:n] for n in range(len(target), -1, -1) if other[:n] == target[:n])
            return shared[: max(shared.rfind("/"), shared.find("?")) + 1]
    return None
