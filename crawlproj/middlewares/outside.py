"""With `external`: asks another site for a link's status, and shows it nothing of ours."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.config.secrets import PUBLIC_HEADERS
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.meta import OUTSIDE, download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import Error, FetchError
from crawlproj.urls import is_nearby, origin_of
from crawlproj.worker.download import Download

_JAR = "other sites"
_TOO_MANY_REQUESTS = 429
_NO_ANSWER = (Error.DNS, Error.CONNECT, Error.TLS)


class OutsideMiddleware:
    """Takes credentials off the request, and confirms a failed HEAD by a GET."""

    def __init__(self) -> None:
        self._answering: str | None = None
        """The origin on the internet that has answered last."""
        self._offline: dict[str, bool] = {}
        """For each origin that gave no answer, whether our own network was down then."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not parts_of(crawler).arguments.external:
            raise NotConfigured
        return cls()

    def process_request(self, request: Request) -> None:
        if OUTSIDE in request.meta:
            # The job's own jar may hold a browser's cookies for any site.
            request.meta["cookiejar"] = _JAR
            for name in list(request.headers):
                if name == b"Referer" or not PUBLIC_HEADERS.fullmatch(name.decode("latin-1")):
                    del request.headers[name]

    def process_response(self, request: Request, response: Response) -> Response | Request:
        if "download_latency" in request.meta and not is_nearby(request.url):
            self._answering = origin_of(request.url)
        if OUTSIDE in request.meta and response.status == _TOO_MANY_REQUESTS:
            request.meta["dont_retry"] = True
        elif OUTSIDE in request.meta and request.method == "HEAD" and response.status >= 400:
            return request.replace(method="GET")
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        download, error = download_of(request), fetch_error_of(exception)
        if OUTSIDE not in request.meta or not (download and error):
            return None
        if download.attempt.error:
            request.meta["dont_retry"] = True  # Its host has had its tries, for robots.txt.
        elif request.method == "HEAD":
            return request.replace(method="GET")
        if error.kind in _NO_ANSWER and not error.status and not is_nearby(request.url):
            download.offline = await self._is_offline(download, error)
        return None

    async def _is_offline(self, download: Download, error: FetchError) -> bool:
        origin = origin_of(download.attempt.url)
        if self._answering and not (download.attempt.error and origin in self._offline):
            answer = await download.session.outages.ask_network(self._answering, error.kind)
            self._offline[origin] = answer.status is None
        return self._offline.get(origin, False)
